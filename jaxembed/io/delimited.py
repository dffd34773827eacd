"""The one reader of delimited text: quoting, delimiters, headers and the choice of columns."""

import collections
import contextlib
import csv
import io
import itertools
import logging
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from jaxembed.errors import InputError, named
from jaxembed.host.printing import counted, printable

_log = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # The line number at which a record starts, and its cells.

SAMPLE_ROW_COUNT = 1000
NULLS = frozenset(["NULL", "null", "None", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "\\N"])
# Wider than what parses, so that a malformed number is reported and not taken for a word.
NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,]*(e[-+]?\d*)?%?|nan|inf|infinity)", re.I | re.ASCII)
TOTAL = re.compile(r"((grand )?total|sum|mean|average):?", re.IGNORECASE)
COMMENT = re.compile(r' *"?(#+( |$)|##|```)')
_DIGITS = re.compile(rf"^(?:{NUMBER.pattern})$|\d+", re.I)  # Masked, d1 and d23 look alike.
_MAX_CELL_LENGTH = 64 << 20
_MAX_INFERRED_COLUMNS = 100
_MAX_TITLE_ROWS = 10
_DIALECT: dict[str, Any] = {"strict": True, "skipinitialspace": True}
_EXCEL_HINT = re.compile(r"sep=([,;|\t])$")


class Table(NamedTuple):
    """Data rows under their header's `labels`. `is_certain` if evidence told the two apart."""

    name: str
    labels: list[str]
    rows: list[Row]
    is_certain: bool = True

    def get_column(self, index: int) -> list[str]:
        """Returns a column's cells, with an empty string for each row that is too short."""
        return [cells[index] if index < len(cells) else "" for _, cells in self.rows]

    def get_label(self, index: int) -> str:
        """Returns a column's normalized label, or an empty string."""
        return normalize_label("".join(self.labels[index : index + 1]))

    def find_columns(self, columns: str | None = None) -> list[int]:
        """Returns the indices of comma-separated labels or numbers, or else of all data columns."""
        width = max(len(cells) for _, cells in self.rows)
        filled = [i for i in range(width) if any(any(row[i : i + 1]) for _, row in self.rows)]
        if not columns:  # A data frame's index has no label.
            has_index = len(filled) > 2 and self.labels[:1] in ([""], ["Unnamed: 0"])
            return [index for index in filled if index or not has_index][:_MAX_INFERRED_COLUMNS]
        indices = {label.lower(): i for i, label in enumerate(self.labels)}
        indices |= {str(index + 1): index for index in filled}
        found = [indices.get(column.strip().lower(), -1) for column in columns.split(",")]
        if -1 in found or len(set(found)) < len(found):
            problem = f"{named('columns', columns)} does not match distinct columns"
            raise self.build_error(problem, "give their labels, or their numbers from 1")
        return found

    def log_columns(self, indices: Sequence[int]) -> None:
        """Logs which columns are read, if others are skipped."""
        if skipped_count := len(set(self.find_columns()) - set(indices)):
            names = ", ".join(self.labels[i] if self.get_label(i) else str(i + 1) for i in indices)
            _log.info(printable(f"{self.name}: reads the columns {names}; skips {skipped_count}"))

    def build_error(self, problem: str, advice: str) -> InputError:
        """Returns an error that shows the first rows as they were parsed."""
        rows = [cells for cells in [self.labels, *(cells for _, cells in self.rows[:3])] if cells]
        shown = " ".join(repr([cell[:30] for cell in cells[:10]]) for cells in rows[:3])
        return InputError(f"{self.name}: {problem}; {advice}. First rows: {shown}")

    def build_header_error(self) -> InputError:
        """Returns the error for a first row that could be a header or data."""
        advice = f"give {named('header', True)} or {named('header', False)}"
        return self.build_error(f"line {self.rows[0][0]} could be a header or data", advice)


def iterate_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Decodes chunks of whole lines lazily. Invalid UTF-8 is kept, as by `text.decode`."""
    for chunk in chunks:
        yield from io.TextIOWrapper(io.BytesIO(chunk), "utf-8", "surrogateescape", "\n")


def take_sample(lines: Iterator[str]) -> list[str]:
    """Consumes and returns the first lines, up to a bounded number and total length."""
    sample, length = list[str](), 0
    while len(sample) < SAMPLE_ROW_COUNT and length < 1 << 20 and (line := next(lines, "")):
        sample.append(line)
        length += len(line)
    return sample


def parse_rows(
    lines: Iterable[str], delimiter: str, name: object, *, comments: bool = False
) -> Iterator[Row]:
    """Splits lines into records, quoted as in RFC 4180. With `comments`, those stay one cell."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
    lines, line_number, pending = iter(lines), 1, list[str]()
    line_reader = csv.reader(iter(pending.pop, None), delimiter=delimiter[0], **_DIALECT)
    while line := next(lines, ""):
        line_count = 1
        if line_number == 1:
            is_fenced = line.startswith("```")  # As copied from Markdown.
        if (is_fenced and line.startswith("```")) or (line_number == 1 and _EXCEL_HINT.match(line)):
            cells = []
        elif comments and COMMENT.match(line):
            cells = [line.removesuffix("\n")]
        elif '"' not in line or delimiter[1:]:
            cells = split(line, delimiter)
        else:
            pending[:] = [line.strip() if delimiter == " " else line]
            try:
                cells = next(line_reader)
            except (IndexError, csv.Error):  # The record spans lines, or a quote is text.
                lines, lookahead = itertools.tee(lines)
                cells, line_count = _split_quoted(line, lookahead, delimiter, (name, line_number))
                del lookahead  # It would keep every later line in memory.
                collections.deque(itertools.islice(lines, line_count - 1), maxlen=0)
        yield line_number, cells
        line_number += line_count


def split(line: str, delimiter: str) -> list[str]:
    """Splits a line whose quotation marks are text. A space stands for any ASCII whitespace."""
    text = line.removesuffix("\n")
    return re.findall(r"\S+", text, re.ASCII) if delimiter == " " else text.split(delimiter)


def _split_quoted(
    line: str, lookahead: Iterator[str], delimiter: str, location: tuple[object, int]
) -> tuple[list[str], int]:
    """Returns the cells of the record that starts at `line`, and how many lines it spans."""
    reader = csv.reader(itertools.chain([line], lookahead), delimiter=delimiter, **_DIALECT)
    try:
        cells = next(reader)
        # TSV writers often quote nothing, so a cell that holds whole records is two stray quotes.
        has_records = delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells)
        if delimiter != " " and not has_records:
            return cells, reader.line_num
    except csv.Error as error:
        is_word = line.startswith('"' + delimiter)  # Vocabularies have the word `"`.
        if delimiter in ",;" and not is_word and (reader.line_num > 1 or line.count('"') % 2):
            raise InputError("{}, line {}: a quote is not closed".format(*location)) from error
    return [re.sub(r'\A *"([^"]*)" *\Z', r"\1", cell) for cell in split(line, delimiter)], 1


def trim_row(row: Row) -> Row:
    """Strips ASCII whitespace from each cell, and removes trailing empty cells."""
    cells = [cell.strip(" \t\n\r\v\f") for cell in row[1]]
    while cells and not cells[-1]:
        cells.pop()
    return row[0], cells


def infer_delimiter(
    lines: Sequence[str], candidates: Iterable[str], name: object, min_cells: int = 2
) -> str | None:
    """Returns the candidate that splits most `lines` equally, among those that split half."""
    if hint := _EXCEL_HINT.match("".join(lines[:1])):
        return hint[1]
    decimal_comma = re.compile(r"([;\t|] *[-+]?\d+),(?=\d+([;\t|]|\s*$))")
    lines = [decimal_comma.sub(r"\1.", line).rstrip() + "\n" for line in lines if line.strip()]
    agreement: dict[str, float] = {}
    for delimiter in candidates:
        rows: list[list[str]] = []
        with contextlib.suppress(InputError):  # The sample may end inside a quoted cell.
            rows.extend(cells for _, cells in parse_rows(lines, delimiter, name))
        wide = [cells for cells in rows if len(cells) >= min_cells]
        # A wrong delimiter cuts quoted cells, which leaves unpaired quotation marks.
        widths = [len(cells) for cells in wide if not any(cell.count('"') % 2 for cell in cells)]
        if 2 * len(wide) >= len(rows) > 0:
            agreement[delimiter] = widths.count(statistics.mode(widths or [0])) / len(rows)
    best = max(agreement, key=agreement.__getitem__, default=None)
    if best == ";" and agreement.get(",") == agreement[";"] and re.search(r",\S", "".join(lines)):
        cause = f"both commas and semicolons split every row, as in {lines[0][:60]!r}"
        raise InputError(f"{name}: {cause}; add a header line that has only the delimiter")
    return best


def split_header(
    rows: list[Row],
    name: str,
    header: bool | None,
    score_labels: Callable[[list[str], set[str]], float],
    columns: str | None = None,
    min_cells: int = 2,
) -> Table:
    """Removes the header, and titles above it or with fewer than `min_cells` cells.

    The evidence is the user's `header` or a label among their `columns`, else the cells' types plus
    `score_labels` of a row and its cells that recur below: positive for a header.
    """
    top = [[cell.strip() for cell in cells] for _, cells in rows[:_MAX_TITLE_ROWS]]
    labels = [label.strip().lower() for label in [columns or "", *(columns or "").split(",")]]
    requested = {label for label in labels if label and not label.isdecimal()}
    scores, sizes = list[float](), [sum(map(bool, cells)) for cells in top]
    for index, cells in enumerate(top):
        # Concatenated files repeat their header, so equal rows are no evidence.
        below = Table(name, [], [row for row in rows[index + 1 :] if row[1] != rows[index][1]])
        cells_below = itertools.chain.from_iterable(row for _, row in below.rows)
        recurring = set(cells).intersection(cells_below) - {""}
        score = _score_types(cells, recurring, below) + score_labels(cells, recurring)
        scores.append(score if requested.isdisjoint(map(str.lower, cells)) else 100)
        if scores[-1] < 0 or (index and not scores[-1] and sizes[index] == sizes[index - 1] > 1):
            break
    min_cells = min(min_cells, get_usual_width(rows))
    start = next((i for i, s in enumerate(scores) if s < 0 or len(top[i]) >= min_cells), 0)
    # Rows above a header are titles or group labels, which have another number of cells.
    found = [i for i in range(start, len(scores)) if scores[i] > 0]
    found = [i for i in found if all(scores[j] > 0 or sizes[j] != sizes[i] for j in range(i))]
    if not (rows and (header or (header is None and found))):
        return Table(name, [], rows[start:], header is False or any(scores[start : start + 1]))
    index = max(found, key=scores.__getitem__, default=start)
    body = [row for row in rows[index + 1 :] if row[1] != rows[index][1] or sizes[index] < 2]
    return Table(name, top[index], body)


def _score_types(cells: list[str], recurring: set[str], below: Table) -> float:
    """Scores text above numbers or dates as a header, and an id above similar ones as data."""
    sample = below._replace(rows=below.rows[:200])
    differs, matches, is_above_text = False, False, not cells[0]
    for index, cell in enumerate(cells[:_MAX_INFERRED_COLUMNS]):
        column = list(filter(None, map(str.strip, sample.get_column(index))))
        shape, *shapes = (_DIGITS.sub("0", value[:100]) for value in [cell, *column])
        is_label = shape != "0" and cell not in NULLS | recurring and bool(cell or index == 0)
        has_dates = "0" not in shape and min((s.count("0") for s in shapes), default=0) > 2
        differs |= is_label and (has_dates or is_numeric(column, 0.9))
        matches |= "0" in shape and 2 * shapes.count(shape) > len(shapes)
        is_above_text |= shape == "0" and bool(column) and not is_numeric(column)
    return differs - matches + 5 * (is_above_text and is_counting(cells))


def is_counting(cells: Sequence[str]) -> bool:
    """Returns whether the last cells count from 0 or 1, as a data frame's default labels do."""
    tail = list(itertools.dropwhile(lambda cell: not cell.isdecimal(), cells))
    return len(tail) > 1 and any(tail == [str(i + n) for i in range(len(tail))] for n in (0, 1))


def is_numeric(cells: Iterable[str], min_fraction: float = 0.5) -> bool:
    """Returns whether over `min_fraction` of the first non-null cells are numbers."""
    values = [c for c in itertools.islice(cells, SAMPLE_ROW_COUNT) if c and c not in NULLS]
    return sum(bool(NUMBER.fullmatch(cell)) for cell in values) > min_fraction * len(values)


def get_usual_width(rows: Sequence[Row]) -> int:
    """Returns the median number of cells in the first rows."""
    return statistics.median_high([len(cells) for _, cells in rows[:SAMPLE_ROW_COUNT]] or [0])


def normalize_label(label: str) -> str:
    """Maps `Parent ID`, `parent_id` and `parentId` to `parentid`."""
    return re.sub(r"[\W_]", "", label[:100]).lower()


def strip_float_suffix(cell: str) -> str:
    """Maps `12.0` to `12`, since pandas writes integer ids so in a column with missing values."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def log_skipped_rows(rows: Sequence[Row], read_line_numbers: Collection[int], name: object) -> None:
    """Logs how many of `rows` were not read as data."""
    if len(rows) > len(read_line_numbers):
        skipped = {line_number for line_number, _ in rows}.difference(read_line_numbers)
        what = f"{counted(len(skipped), 'line')} of titles, headers, comments or totals"
        _log.info(f"{name}: skips {what}, from line {min(skipped)}")
