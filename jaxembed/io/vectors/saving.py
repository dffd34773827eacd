"""Saves vectors in the format that the file's suffix names."""

import functools
import logging
import re

from jaxembed.errors import InputError, named
from jaxembed.host.embeddings import Embeddings
from jaxembed.io import files, outputs
from jaxembed.io.native import SUFFIX as NATIVE
from jaxembed.io.text import decode, encode
from jaxembed.io.vectors import binary, native, text
from jaxembed.io.vectors.loading import Vectors, check_finite, load
from jaxembed.io.vectors.names import format_of
from jaxembed.io.vectors.rows import MAX_WIDTH, Rows
from jaxembed.io.vectors.spreadsheets import SAMPLE_LINES

_log = logging.getLogger(__name__)
_UNUSUAL = re.compile("[ \t\n\r\v\f\0\ufeff\ud800-\udfff]")


def save(embeddings: Vectors, path: files.PathLike) -> None:
    """Writes a vector file. It appears whole or not at all.

    Args:
        embeddings: The table.
        path: The file. Its suffix names the format: `.vec`, `.txt`, `.csv`, `.bin` or
            `.safetensors`. All but the last may be followed by `.gz`, `.bz2`, `.xz` or `.zst`.

    >>> jaxembed.save(jaxembed.Embeddings(["cat"], [[0.5, 2]]), "cat.vec")
    >>> open("cat.vec").read()
    '1 2\\ncat 0.5 2\\n'
    """
    if files.paths_among(embeddings):
        raise InputError("expected a table and then a file's name, not the name first")
    outputs.write_files({path: writer(load(embeddings), path)})


def writer(table: Embeddings, path: files.PathLike, suffix: str | None = None) -> outputs.Writer:
    """Checks a table, and gives the function that writes it. `suffix` overrides that of `path`."""
    suffix = suffix or format_of(path)
    check_finite(table, path)
    if table.width > MAX_WIDTH:
        raise InputError(f"{path}: rows are wider than the limit of {MAX_WIDTH:,}")
    unusual = check_words(table.words, path, suffix)
    if suffix == NATIVE:
        return native.writer(table)
    if any(re.search("[ \ud800-\udfff]", word) for word in unusual):
        _log.info("%s: some words hold spaces or invalid UTF-8; gensim will not load it", path)
    if table.flattened:
        model, factors = table.flattened
        way_back = f"{named('input_model', model)} {named('factors', factors)}"
        _log.warning(
            f"{path}: only {NATIVE} records {model} coordinates; undo them with {way_back}"
        )
    if table.subwords or (table.tokenizer and table.tokenizer.phrases):
        lost = "subwords" if table.subwords else "the phrases to join in other text"
        _log.warning(f"{path}: holds only the words' rows; {NATIVE} also keeps {lost}")
    if table.edges is not None:
        _log.warning(
            f"{path}: cannot hold the hierarchy's edges, so is_a, broader and narrower will answer "
            f"from its vectors alone; {NATIVE} keeps them"
        )
    if suffix == ".bin":
        return functools.partial(binary.write, rows=Rows(table.words, table.vectors))
    terminated = {word: word + "\t" for word in unusual if not text.reads_back(encode(word), False)}
    words = [terminated.get(word, word) for word in table.words] if terminated else table.words
    rows = Rows(words, table.vectors)
    return functools.partial(text.write, rows=rows, header=suffix != ".csv")


def check_holds_subwords(path: files.PathLike) -> None:
    """Refuses, before they are fitted, an output that would lose subwords."""
    if format_of(path) != NATIVE:
        raise InputError(f"{path}: cannot hold {named('subwords')}; end the name in {NATIVE}")


def check_words(words: list[str], path: files.PathLike, suffix: str | None = None) -> list[str]:
    """Refuses words that could not be read back from `path`, and gives the other unusual ones."""
    suffix = suffix or format_of(path)
    if len(set(words)) < len(words):
        raise InputError(f"{path}: the words repeat, so rows would be lost on reading")
    if suffix == ".csv" and not text.starts_plainly(
        [word.encode(errors="replace") for word in words[:SAMPLE_LINES]]
    ):
        raise InputError(f"{path}: words such as {words[0]!r} need a header to read back; use .vec")
    if all(words) and not _UNUSUAL.search("".join(words)):
        return []
    unusual = [word for word in words if not word or _UNUSUAL.search(word)]
    for word in unusual:
        if not _reads_back(word, suffix, first=word == words[0]):
            raise InputError(
                f"{path}: the word {word!r} would not read back; rename it, or use {NATIVE}"
            )
    return unusual


def _reads_back(word: str, suffix: str, *, first: bool) -> bool:
    try:
        raw = encode(word)
    except UnicodeEncodeError:
        return False
    if decode(raw) != word:
        return False
    if suffix == ".bin":
        return b" " not in raw and not raw.startswith((b"\r", b"\n"))
    if suffix not in (NATIVE, ".csv") and b"\t" not in raw and raw == raw.strip():
        raw = raw.replace(b" ", b"_")  # The writer ends a word such as `Windows 10` with a tab.
    return suffix == NATIVE or text.reads_back(raw, first and suffix == ".csv")
