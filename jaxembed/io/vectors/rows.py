"""What word2vec's text and binary formats have in common: the header, and gathering the rows."""

import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxembed.errors import InputError, named
from jaxembed.host import memory
from jaxembed.io.files import PathLike

_log = logging.getLogger(__name__)

MAX_WIDTH = 100_000


class Rows(NamedTuple):
    """Words and their numbers, as they stand in a file."""

    words: list[str]
    vectors: Float[np.ndarray, "words width"]


class Header(NamedTuple):
    """The sizes that a file's first line states."""

    rows: int
    width: int


def parse_header(line: bytes, path: PathLike, limit: int | None) -> Header | None:
    """Reads a `rows width` line, or gives None for any other line."""
    match = re.fullmatch(rb"\s*(\d{1,30})\s+(\d{1,30})\s*", line)
    if not match:
        return None
    header = Header(*map(int, match.groups()))
    check_width(header.width, path)
    what = f"{path}: the {header.rows:,} rows that its header promises"
    memory.require(min(header.rows, limit or header.rows) * header.width, what, _advice())
    return header


def check_width(width: int, path: PathLike) -> None:
    """Refuses rows that are empty or past the limit."""
    if not 0 < width <= MAX_WIDTH:
        raise InputError(
            f"{path}: the width of a row must be from 1 to {MAX_WIDTH:,}, not {width:,}"
        )


def check_row_count(
    header: Header, rows: Rows, path: PathLike, limit: int | None, skipped: int = 0
) -> None:
    """Refuses a file whose rows, with the `skipped` ones, are not as many as its header says."""
    found = len(rows.words) + skipped
    if found == header.rows + 1 and rows.words[-1:] == ["<unk>"]:
        _log.info("%s: its header does not count the last row, <unk>, as GloVe writes it", path)
    elif found not in (header.rows, limit):
        cause = "it may be cut off. Mend" if found < header.rows else "mend"
        raise InputError(
            f"{path}: the header promises {header.rows:,} rows but the file has {found:,}; "
            f"{cause} the header, or read the first rows with {named('limit')}"
        )


def collect_rows(parts: Iterable[Rows], width: int, path: PathLike) -> Rows:
    """Joins `parts` in a buffer that grows in place, so no header's claim is ever allocated."""
    words: list[str] = []
    numbers = bytearray()
    for part in parts:
        words += part.words
        memory.require(len(words) * width * 5 // 4, f"{path}: its rows", _advice())
        numbers += part.vectors.data
    return Rows(words, np.frombuffer(numbers, np.float32).reshape(-1, width))


def _advice() -> str:
    return f"read fewer with {named('limit')}"
