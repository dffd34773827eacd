"""Reads files of running text, and refuses text that cannot be split into words."""

import codecs
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from jaxembed.errors import InputError, named
from jaxembed.io import files
from jaxembed.io.corpus.tokens import Text
from jaxembed.io.text import WHITESPACE, decode, read_chunks
from jaxembed.options import TextOptions

_log = logging.getLogger(__name__)

CHUNK_BYTES = 4 << 20
LONGEST_RECORD = 64 << 20
SAMPLE_BYTES = 1 << 16
# More control bytes than this are no accident: the file is binary, or is UTF-16.
_CONTROL_BYTES, _CONTROL_FRACTION = 16, 0.01
# Longer than words are, in Chinese and Japanese, and in Thai, Lao, Burmese and Khmer.
_UNSPLIT = re.compile(
    "[\u3001-\u30ff\u3400-\u9fff\uff01-\uff1f]{10,}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{25,}"
)
_WIDEST_WRAP, _FULL_LINE = 132, 0.8
_SENTENCE_END = re.compile("[.!?]['\"\u2019\u201d)]*$")


def read_texts(path: files.PathLike, options: TextOptions, *, documents: bool) -> Iterator[bytes]:
    """Reads a file as UTF-8, in chunks that end between words, or between lines for `documents`."""
    return whole_lines(path, options) if documents else _decoded(path, options, WHITESPACE)


def align_to_lines(texts: Iterable[bytes], path: files.PathLike) -> Iterator[bytes]:
    """Moves the ends of chunks so that each ends in a line feed."""
    rest = b""
    for text in texts:
        complete, line_feed, rest = (rest + text).rpartition(b"\n")
        if len(rest) > LONGEST_RECORD:
            raise InputError(f"{path}: a line is longer than the limit of {LONGEST_RECORD:,} bytes")
        if line_feed:
            yield complete + line_feed
    if rest:
        yield rest + b"\n"


def whole_lines(path: files.PathLike, options: TextOptions) -> Iterator[bytes]:
    """Reads a file as UTF-8, in chunks that each end in a line feed."""
    texts = _decoded(path, options, b"\n\r")
    return (text if text.endswith(b"\n") else text + b"\n" for text in texts)


def checked(texts: Iterable[bytes], name: object, *, documents: bool) -> Iterator[Text]:
    """Makes chunks of one source's text. Unless it is `documents`, a blank line ends it."""
    wrapped, held = False, b""
    for number, text in enumerate(texts):
        if not number:
            sample = decode(text[:SAMPLE_BYTES])
            _check_split(sample, name)
            wrapped = not documents and _is_wrapped(sample)
        # Files joined end to end have a BOM where each began.
        text = text if text.isascii() else text.replace(codecs.BOM_UTF8, b"")
        if wrapped:  # Whether a line end is a wrap depends on what follows it.
            body = (text := held + text).rstrip()
            text, held = body, b"\n" * min(text.count(b"\n", len(body)), 2) or b" "
        yield Text(text, wrapped)
    if not documents:
        yield Text(b"\n\n", wrapped)


def _decoded(path: files.PathLike, options: TextOptions, ends: bytes) -> Iterator[bytes]:
    """Without an encoding the bytes are taken as they are, so those that are not UTF-8 stay."""
    name, _, errors = (options.encoding or "").partition(":")
    unit, longest = ("word", CHUNK_BYTES) if ends == WHITESPACE else ("line", LONGEST_RECORD)
    with files.open_input(path) as raw:
        file: Any = codecs.EncodedFile(raw, "utf-8", name, errors or "strict") if name else raw
        try:
            texts = read_chunks(file, path, size=CHUNK_BYTES, ends=ends, unit=unit, longest=longest)
            yield from _without_nuls(texts, path)
        except UnicodeError as error:
            raise InputError(f"{path}: is not {named('encoding', name)}: {error}") from error


def _without_nuls(texts: Iterator[bytes], path: files.PathLike) -> Iterator[bytes]:
    nuls = 0
    for text in texts:
        if b"\0" in text:
            controls = np.count_nonzero(np.frombuffer(text, np.uint8) < ord("\t"))
            if controls > max(_CONTROL_BYTES, _CONTROL_FRACTION * len(text)):
                raise InputError(
                    f"{path}: is binary or not UTF-8; if it is text, give its {named('encoding')}"
                )
            nuls, text = nuls + text.count(b"\0"), text.replace(b"\0", b" ")
        yield text
    if nuls:
        _log.warning("%s: %d NUL bytes are read as spaces", path, nuls)


def _check_split(text: str, name: object) -> None:
    if not text.isascii() and 2 * sum(map(len, _UNSPLIT.findall(text))) > len(
        "".join(text.split())
    ):
        raise InputError(
            f"{name}: the text is not split into words, as Chinese, Japanese and Thai are written "
            "without spaces; put spaces between its words first"
        )


def _is_wrapped(text: str) -> bool:
    """Whether lines are short and mostly end inside a sentence, as wrapped prose and verse do."""
    lines = [line.rstrip() for line in text.split("\n", 500)[:500]]
    followed = [(line, after) for line, after in itertools.pairwise(lines) if line and after]
    if not followed:
        return False
    width = sorted(len(line) for line, _ in followed)[len(followed) * 19 // 20]
    # Without blank lines between paragraphs, ragged lines are more likely a list of titles.
    full = 0 if len(followed) < sum(map(bool, lines)) - 2 else _FULL_LINE * width
    cut = sum(
        len(line) + 1 + len(after.split(None, 1)[0]) > full and not _SENTENCE_END.search(line[-4:])
        for line, after in followed
    )
    return width <= _WIDEST_WRAP and 2 * cut > len(followed)
