"""Reads a whole dictionary, benchmark or hierarchy file as rows, and removes its comments."""

import io
import logging
import statistics
from collections.abc import Callable

from jaxembed.errors import InputError
from jaxembed.host.words import STRAY_BYTE
from jaxembed.io import delimited, files
from jaxembed.io.delimited import NUMBER, Row
from jaxembed.io.text import decode, read_chunks

_log = logging.getLogger(__name__)


def read_lines(path: files.PathLike, max_mebibytes: int, max_lines: int) -> list[str]:
    """Returns all lines of a file."""
    data, line_count = bytearray(), 0
    with files.open_input(path) as file:
        for chunk in read_chunks(file, path, size=1 << 20, ends=b"\n\r", unit="line"):
            data += chunk
            line_count += chunk.count(b"\n")
            if b"\0" in chunk:
                raise InputError(f"{path}: is not UTF-8 text; save it as CSV or text, in UTF-8")
            if len(data) > max_mebibytes << 20 or line_count > max_lines:
                raise InputError(f"{path}: exceeds {max_mebibytes} MiB or {max_lines:,} lines")
    text = decode(bytes(data)).replace("\ufeff", "")  # Concatenated files have a BOM in each.
    if not text.isascii() and (stray := STRAY_BYTE.search(text)):
        line = text.count("\n", 0, stray.start()) + 1
        _log.warning(f"{path}, line {line}: is not UTF-8, so words may not match; save it as UTF-8")
    return io.StringIO(text).readlines()


def split_rows(lines: list[str], name: str, min_cells: int) -> tuple[list[Row], str]:
    """Returns the non-blank rows, trimmed, and the delimiter. It is a space if no other fits."""
    sample = [
        line for line in lines[: delimited.SAMPLE_ROW_COUNT] if not delimited.COMMENT.match(line)
    ]
    found = (delimited.infer_delimiter(sample, c, name, min_cells) for c in (["|||", "\t"], ";,|"))
    delimiter = next(filter(None, found), " ")
    parsed = map(delimited.trim_row, delimited.parse_rows(lines, delimiter, name, comments=True))
    if not (rows := [row for row in parsed if row[1][1:] or "".join(row[1]).strip(',;"')]):
        raise InputError(f"{name}: the file has no rows")
    if delimiter == " ":  # A row with extra words holds a phrase, which cannot be split.
        counts = (sum(not NUMBER.fullmatch(cell) for cell in cells) for _, cells in rows[:2000])
        limit = max(statistics.median_low(counts), 2 if min_cells < 4 else min_cells)
        for _, cells in rows:
            if cells[limit:] and sum(not NUMBER.fullmatch(cell) for cell in cells) > limit:
                cells[:] = [" ".join(cells)]
    return rows, delimiter


def clean_rows(rows: list[Row], is_known: Callable[[str], bool]) -> list[Row]:
    """Removes comments, and splits single cells that `is_known` shows to use another delimiter."""
    width = delimited.get_usual_width(rows)
    # Hashtags start data rows if such rows have the usual width, and are many or have known cells.
    tagged = [cells for _, cells in rows if cells[0].startswith("#") and len(cells) == width > 1]
    has_hashtags = 2 * len(tagged) > len(rows) or any(any(map(is_known, row)) for row in tagged)
    cleaned = []
    for row in rows:
        line_number, cells = row
        if cells[0].startswith(("#", "```")) and not (has_hashtags and len(cells) == width):
            continue
        if len(cells) == 1 and not is_known(cells[0]):
            splits = (delimited.split(cells[0], delimiter) for delimiter in "\t;,| ")
            confirmed = (s for s in splits if len(s) == width and any(map(is_known, s)))
            row = line_number, next(confirmed, cells)
        cleaned.append(row)
    return cleaned
