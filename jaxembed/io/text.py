"""Reads text in chunks, and converts between its bytes and strings without losing any."""

import codecs
from collections.abc import Iterator
from typing import IO

from jaxembed.errors import InputError
from jaxembed.io import kinds
from jaxembed.io.files import PathLike

WHITESPACE = b" \t\n\r\v\f"


def decode(text: bytes) -> str:
    """Decodes UTF-8, so that invalid bytes survive a round trip through `encode`."""
    return text.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    """Gives back the bytes that `decode` was given."""
    return text.encode("utf-8", "surrogateescape")


def read_chunks(
    file: IO[bytes], path: PathLike, *, size: int, ends: bytes, unit: str, longest: int = 0
) -> Iterator[bytes]:
    """Reads text in chunks of about `size` bytes that stop after one of the bytes `ends`.

    The BOM is gone and every line ends in LF. A `unit` (the text between two ends) of more than
    `longest` bytes, by default `size`, may be refused.
    """
    longest = longest or size
    kinds.refuse_foreign(data := file.read(size), path)
    data = data.removeprefix(codecs.BOM_UTF8)
    while more := file.read(size):
        stop = len(data) - data.endswith(b"\r")  # Its LF may be in the next chunk.
        cut = max(data.rfind(end, 0, stop) for end in ends) + 1
        if cut:
            yield with_line_feeds(data[:cut])
        elif len(data) > longest:
            raise InputError(f"{path}: a {unit} is longer than the limit of {longest:,} bytes")
        data = data[cut:] + more
    if data:
        yield with_line_feeds(data)


def with_line_feeds(text: bytes) -> bytes:
    """Turns CRLF and CR into LF."""
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
