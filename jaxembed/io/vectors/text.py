"""Vectors as text: a word and its numbers on each line, with or without a `rows width` header."""

import codecs
import functools
import itertools
import logging
import re
from collections.abc import Iterator
from typing import IO, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int

from jaxembed.errors import InputError
from jaxembed.host.printing import counted
from jaxembed.host.threads import ordered_map
from jaxembed.io import arrow, files, outputs
from jaxembed.io.delimited import NUMBER
from jaxembed.io.text import decode, encode, read_chunks
from jaxembed.io.vectors import spreadsheets
from jaxembed.io.vectors.rows import Rows, check_row_count, check_width, collect_rows, parse_header

_log = logging.getLogger(__name__)

_CHUNK_BYTES = 4 << 20
_NUMBERS_PER_WRITE = 1 << 18
# A header, and then a word whose row has control characters or does not end in a number.
_BINARY = re.compile(
    rb"\d+ \d+\n\S+ (?=[^\n]{0,9}[^ -~\s])(?![^\n]*[\d.] *\n)|\d+ \d+\n\S+ [^\n]*[\0-\x08]"
)
_WHOLE_NUMBERS = re.compile(rb"[\d ]+")


class _Lines(NamedTuple):
    """Trimmed lines that are not blank, with their numbers and whether they were indented."""

    text: pa.Array
    numbers: Int[np.ndarray, " lines"]
    indented: Bool[np.ndarray, " lines"]

    def part(self, start: int, stop: int | None = None) -> "_Lines":
        return _Lines._make(field[start:stop] for field in self)

    def line(self, row: int) -> bytes:
        return bytes(self.text[int(row)].as_buffer())


def read(file: IO[bytes], path: files.PathLike, limit: int | None, labels: bool | None) -> Rows:
    """Parses up to `limit` rows, in chunks on several threads.

    `labels` says whether the first row labels the columns; None infers it.
    """
    texts, width = spreadsheets.normalize_text(_texts(file, path), str(path), labels)
    parts = itertools.starmap(_lines, texts)
    chunks = (lines for lines in parts if len(lines.numbers))
    first = next(chunks, None)
    if first is None:
        raise InputError(f"{path}: the file is empty")
    header = parse_header(first.line(0), path, limit)
    if header:
        width, first = header.width, first.part(1)
        if width == 1:
            _log.warning("%s: its first line is read as a header, though it could be a row", path)
    else:
        if not width:
            _refuse(first, 0, path, "expected a word and then numbers, with spaces between them")
        check_width(width, path)
    wanted = _at_most(itertools.chain([first], chunks), limit)
    wordless: list[int] = []
    parse = functools.partial(_parse, width, path, wordless)
    rows = collect_rows(ordered_map(parse, wanted), width, path)
    if wordless:
        what = f"{counted(len(wordless), 'row')} whose word is empty or whitespace"
        _log.warning("%s: skips %s, from line %d", path, what, min(wordless))
    if spreadsheets.ends_in_total(rows) and not (header and header.rows == len(rows.words)):
        _log.info("%s: skips the last row, which is a total", path)
        rows = Rows(rows.words[:-1], rows.vectors[:-1])
    if header:
        check_row_count(header, rows, path, limit, len(wordless))
    return rows


def write(file: IO[bytes], rows: Rows, *, header: bool) -> None:
    """Writes the shortest digits that read back as the same float32."""
    count, width = rows.vectors.shape
    if header:
        file.write(b"%d %d\n" % (count, width))
    size = max(1, _NUMBERS_PER_WRITE // width)
    parts = (
        Rows(rows.words[i : i + size], rows.vectors[i : i + size]) for i in range(0, count, size)
    )
    for text in ordered_map(_format, parts):
        file.write(text)


def matrix_writer(matrix: Float[np.ndarray, "rows width"]) -> outputs.Writer:
    """Gives the function that writes bare numbers, a row on each line."""
    return lambda file: file.write(b"".join(row + b"\n" for row in _number_texts(matrix)))


def reads_back(word: bytes, starts_file: bool) -> bool:
    """Whether `read` would give this word back unchanged."""
    return (
        b"" != word == word.strip()
        and not re.search(b"[\n\r\0]", word)
        and not (starts_file and word.startswith(codecs.BOM_UTF8))
        and not _hides_number(word)
    )


def starts_plainly(words: list[bytes]) -> bool:
    """Whether `read` would take a file without a header that starts so for words, as they are."""
    texts = list(map(decode, words))
    return not (spreadsheets.are_coordinates(texts) or spreadsheets.are_quoted(texts))


def _hides_number(word: bytes) -> bool:
    return any(NUMBER.fullmatch(decode(part)) for part in re.split(rb"[ \t]+", word)[1:])


def _number_texts(matrix: Float[np.ndarray, "rows width"]) -> list[bytes]:
    count, width = matrix.shape
    numbers = arrow.from_numpy(matrix.ravel()).cast(pa.string())
    bounds = arrow.from_numpy(np.arange(count + 1, dtype=np.int32) * width)
    space = arrow.strings(b" ", np.array([0, 1]))[0]
    joined = pc.binary_join(pa.ListArray.from_arrays(bounds, numbers), space)
    return joined.view(pa.binary()).to_pylist()


def _format(rows: Rows) -> bytes:
    texts = _number_texts(rows.vectors)
    # A row such as `2 5` or `word 0 1` would read back as a header.
    texts = [text + b".0" if _WHOLE_NUMBERS.fullmatch(text) else text for text in texts]
    return b"".join(b"%b %b\n" % row for row in zip(map(encode, rows.words), texts, strict=True))


def _texts(file: IO[bytes], path: files.PathLike) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, each with the number of its first."""
    number, text = 1, b""
    for text in read_chunks(file, path, size=_CHUNK_BYTES, ends=b"\n\r", unit="line"):
        if number == 1 and _BINARY.match(text):
            raise InputError(f"{path}: is word2vec binary; end its name in .bin")
        if b"\0" in text:
            raise InputError(
                f"{path}: is not UTF-8 text; save it as UTF-8, or give a binary or compressed "
                "file its suffix (.bin, .safetensors, .gz)"
            )
        yield number, text
        number += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    if text[-1:].strip():
        _log.warning("%s: has no final line end; if it was cut off, so was its last number", path)


def _lines(first_number: int, text: bytes) -> _Lines:
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    starts = np.r_[0, ends]
    lines = pc.ascii_trim_whitespace(arrow.strings(text, np.r_[starts, len(text)]))
    bounds = arrow.offsets(lines)
    filled = np.flatnonzero(np.diff(bounds))
    kept = arrow.strings(lines.buffers()[2], np.r_[bounds[filled], bounds[-1]])
    indented = np.frombuffer(text, np.uint8)[starts[filled]] <= ord(" ")
    return _Lines(kept, first_number + filled, indented)


def _at_most(chunks: Iterator[_Lines], limit: int | None) -> Iterator[_Lines]:
    for lines in chunks:
        if len(lines.numbers):
            yield lines.part(0, limit)
        if limit is not None and (limit := limit - len(lines.numbers)) <= 0:
            return


def _parse(width: int, path: files.PathLike, wordless: list[int], lines: _Lines) -> Rows:
    """Parses some lines. The numbers of those that have no word are added to `wordless`."""
    split = pc.ascii_split_whitespace(lines.text)
    fields, bounds = split.values, arrow.offsets(split)
    word_fields = np.diff(bounds) - width
    words = fields.take(arrow.from_numpy(bounds[:-1])).view(pa.binary()).to_pylist()
    blank = (word_fields == 0) & lines.indented
    for row in np.flatnonzero((word_fields != 1) & ~blank).tolist():
        words[row] = _word_with_spaces(lines, row, width, path)
    runs = np.stack([word_fields, np.full_like(word_fields, width)], axis=1).ravel()
    is_number = np.repeat(np.tile([False, True], len(words)), runs)
    numbers = arrow.strings(fields.buffers()[2], arrow.offsets(fields), is_number)
    values = _floats(numbers)
    if values is None:
        _refuse_number(numbers, bounds, lines, path)
    vectors = values[is_number].reshape(-1, width)
    if blank.any():
        wordless += lines.numbers[blank].tolist()
        words, vectors = list(itertools.compress(words, ~blank)), vectors[~blank]
    return Rows([decode(word) for word in words], vectors)


def _word_with_spaces(lines: _Lines, row: int, width: int, path: files.PathLike) -> bytes:
    line = lines.line(row)
    found = len(line.split()) - 1
    word = line.rsplit(None, width)[0]
    if found < width:
        _refuse(lines, row, path, f"expected {width} numbers, found {found}")
    if _hides_number(word) and word != line.partition(b"\t")[0].rstrip():  # A tab ends a word.
        cause = f"expected {width} numbers, found {found}; if the word has a space, replace it by _"
        _refuse(lines, row, path, cause)
    return word


def _floats(numbers: pa.Array) -> Float[np.ndarray, " fields"] | None:
    try:
        values = numbers.cast(pa.float32())
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    finite = pc.all(pc.is_finite(values), min_count=0).as_py()
    return arrow.to_numpy(values, np.float32) if finite else None


def _refuse_number(
    numbers: pa.Array, bounds: Int[np.ndarray, " bounds"], lines: _Lines, path: files.PathLike
) -> NoReturn:
    row = next(
        i for i, (a, b) in enumerate(itertools.pairwise(bounds)) if _floats(numbers[a:b]) is None
    )
    field = next(
        i for i in range(bounds[row], bounds[row + 1]) if _floats(numbers[i : i + 1]) is None
    )
    text = decode(bytes(numbers[field].as_buffer()))[:40]
    cause = "has a comma; use decimal points" if "," in text else "is not a finite float32 number"
    _refuse(lines, row, path, f"{text!r} {cause}")


def _refuse(lines: _Lines, row: int, path: files.PathLike, cause: str) -> NoReturn:
    raise InputError(f"{path}, line {lines.numbers[row]}: {cause}")
