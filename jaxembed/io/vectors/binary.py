"""word2vec binary: a text header, then each word, a space and its little-endian float32s."""

import codecs
import math
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from jaxembed.errors import InputError
from jaxembed.io import files, kinds
from jaxembed.io.text import WHITESPACE, decode, encode
from jaxembed.io.vectors.rows import Rows, check_row_count, collect_rows, parse_header

_CHUNK_BYTES = 4 << 20
_START_BYTES = 512
_NUMBER_TEXT = b"0123456789+-.eE" + WHITESPACE
# The last bytes of floats that are 0, or between 1e-17 and 1e9 in size.
_USUAL_SIZES = bytes(n for n in range(256) if n % 128 == 0 or 0x24 <= n % 128 <= 0x4E)
_LONGEST_KEY = 1000
_MORE_OF_KEY = re.compile(rb"[^\0- ]{0,%d} " % _LONGEST_KEY)
_NEXT_KEY = re.compile(rb"[\r\n]*([^\0-\x08\n ]* |\Z)")
_NOT_TEXT = re.compile(rb"[\0-\x08]")


def read(file: IO[bytes], path: files.PathLike, limit: int | None) -> Rows:
    """Reads up to `limit` rows, with or without a newline after each."""
    start = file.read(_START_BYTES)
    kinds.refuse_foreign(start, path)
    line, _, start = start.removeprefix(codecs.BOM_UTF8).partition(b"\n")
    header = parse_header(line, path, limit)
    if not header:
        raise InputError(f"{path}: has no word2vec header; if it is text, name it .vec")
    numbers = start.partition(b" ")[2].partition(b"\n")[0]
    whole = len(numbers.split()) == header.width or len(numbers) > _START_BYTES / 2
    if whole and len(numbers) > 3 and not numbers.translate(None, _NUMBER_TEXT):
        raise InputError(f"{path}: holds text, not word2vec binary; name it .vec")
    parts = _parts(start, file, path, header.width, limit or math.inf)
    rows = collect_rows(parts, header.width, path)
    check_row_count(header, rows, path, limit)
    return rows


def write(file: IO[bytes], rows: Rows) -> None:
    """Writes the header and the rows, with a newline after each."""
    file.write(b"%d %d\n" % rows.vectors.shape)
    for word, vector in zip(rows.words, rows.vectors.astype("<f4", copy=False), strict=True):
        file.write(b"%b %b\n" % (encode(word), vector.tobytes()))


def _parts(
    data: bytes, file: IO[bytes], path: files.PathLike, width: int, wanted: float
) -> Iterator[Rows]:
    size, done, more = 4 * width, 0, b"?"
    has_newlines: bool | None = None  # word2vec ends each row in a newline, and gensim none.
    while done < wanted and more and len(data) <= _CHUNK_BYTES:
        data += (more := file.read(_CHUNK_BYTES))
        last = len(data) - size - bool(more) * (_LONGEST_KEY + 2)
        start, words, vectors = 0, [], []
        while done < wanted and 0 < (first := data.find(b" ", start) + 1) <= last:
            if has_newlines is None:
                has_newlines = _detect_newlines(data, first, size)
            if not has_newlines:
                is_blank = first == start + 1 and data[first] == ord(" ")
                first = _after_key(data, first + is_blank, size)
            elif data[first + size : first + size + 1] != b"\n" or _MORE_OF_KEY.match(data, first):
                if not (offsets := _find_terminated_vectors(data, first, size)):
                    cause = f"expected a newline after its {width} numbers; the file is damaged"
                    raise InputError(f"{path}, row {done + 1}: {cause}")
                first = _select_offset(data, offsets, size)
            if not has_newlines and _NOT_TEXT.search(data, start, first):
                cause = "its word is not text; the word before it may hold a space"
                raise InputError(f"{path}, row {done + 1}: {cause}. Save the vectors as text")
            key = data[start : first - 1]
            # A key may itself be a newline, as in spaCy's tables.
            words.append(decode(key.lstrip(b"\r\n") or key[has_newlines and done > 0 :]))
            vectors.append(data[first : (start := first + size)])
            done += 1
        data = data[start:]
        if words:
            matrix = np.frombuffer(b"".join(vectors), "<f4").astype(np.float32, copy=False)
            yield Rows(words, matrix.reshape(-1, width))
    if done < wanted and data.strip():
        raise InputError(f"{path}: ends inside a row; it is cut off, or is not word2vec binary")


def _detect_newlines(data: bytes, first: int, size: int) -> bool:
    """Returns whether the first row, whose first space ends at `first`, ends in a newline."""
    if _after_key(data, first, size) == first and data[first + size : first + size + 1] == b"\n":
        return True
    offsets = _find_terminated_vectors(data, first, size)
    return any(_has_usual_sizes(data, n, size) and n + size < len(data) for n in offsets)


def _find_terminated_vectors(data: bytes, first: int, size: int) -> list[int]:
    """Returns the offsets from `first` at which a key could end, if a newline ends the vector."""
    offsets, start = [], first
    while start + size <= len(data) and start - first <= _LONGEST_KEY:
        if data[start + size : start + size + 1] in b"\r\n":  # Or the end of the file.
            offsets.append(start)
        if not (more := _MORE_OF_KEY.match(data, start)):
            break
        start = more.end()
    return offsets


def _select_offset(data: bytes, offsets: list[int], size: int) -> int:
    """Prefers an offset that gives usual numbers, and then one that gives text as the next key."""
    return max(
        offsets,
        key=lambda n: (_has_usual_sizes(data, n, size), bool(_NEXT_KEY.match(data, n + size))),
    )


def _has_usual_sizes(data: bytes, start: int, size: int) -> bool:
    return not data[start + 3 : start + size : 4].translate(None, _USUAL_SIZES)


def _after_key(data: bytes, first: int, size: int) -> int:
    """Finds where a row's numbers start: past more of the key, if only that makes sense of them."""
    start = first
    while not _has_usual_sizes(data, start, size):
        more = _MORE_OF_KEY.match(data, start)
        if not more or (start := more.end()) + size > len(data):
            return first
    return start
