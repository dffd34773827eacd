"""Vector text as spreadsheets and data frames save it: titles, column labels, commas and quotes."""

import itertools
import logging
import re
from collections.abc import Iterator

import numpy as np

from jaxembed.errors import InputError, named
from jaxembed.host.printing import counted
from jaxembed.io import delimited
from jaxembed.io.delimited import NUMBER, Row, Table
from jaxembed.io.text import encode
from jaxembed.io.vectors.rows import Rows

_log = logging.getLogger(__name__)

Chunks = Iterator[tuple[int, bytes]]
"""Runs of whole lines, each with the line number of its first."""

SAMPLE_LINES = 20
_CELLS_PER_CHUNK = 1 << 18
_CELL = re.compile(r'[^\s,;"\[\]]+', re.ASCII)
_QUOTED = re.compile(r'\s*"(?:[^"]|"")*+"')
_WORD_LABEL = re.compile(r"|(word|token|term|label|index|id|node|item|key|name)s?")


def normalize_text(chunks: Chunks, name: str, header: bool | None) -> tuple[Chunks, int]:
    """Returns the rows as word2vec text without titles and labels, and the first row's width.

    Text that is already so is passed on unparsed. `header` says whether columns have labels.
    """
    chunks, lookahead = itertools.tee(chunks)
    lines = list(itertools.islice(delimited.iterate_lines(t for _, t in lookahead), 200))
    if not (numeric := list(filter(_has_number, lines))):
        return chunks, 0
    # An indented line may be a row whose word is whitespace.
    first_line = next((line for line in numeric if line[:1].strip()), numeric[0])
    delimiter = _infer_delimiter(lines, numeric[:SAMPLE_LINES], first_line, name)
    if delimiter:
        rows = delimited.parse_rows(delimited.iterate_lines(t for _, t in chunks), delimiter, name)
    else:
        rows = enumerate((delimited.split(line, " ") for line in lines), 1)
    rows, sample = itertools.tee(row for row in map(delimited.trim_row, rows) if row[1])
    table = _split_labels(list(itertools.islice(sample, 2 * SAMPLE_LINES)), name, header, delimiter)
    start, first = table.rows[0]
    if table.labels:
        _log.info(f"{name}: skips {counted(start - 1, 'line')} of titles and labels")
    has_sizes = len(first) == 2 and "".join(first).isdecimal()
    if are_coordinates(table.get_column(0)[:SAMPLE_LINES]) and not has_sizes:
        advice = f"convert it with a {named('word_list')}, or add a line of its rows and width"
        raise InputError(f"{name}: has only numbers and no words; {advice}")
    if not delimiter:
        rest = ((max(n, start), text.split(b"\n", max(start - n, 0))[-1]) for n, text in chunks)
        return rest, _count_numbers(lines[start - 1] if table.labels else first_line)
    word_index = _find_word_column(table)
    width = len(_join_numbers(first[word_index + 1 :]).split())
    return _format_rows((row for row in rows if row[0] >= start), word_index, width), width


def are_coordinates(words: list[str]) -> bool:
    """Returns whether a file's first "words" are really its first column of numbers."""
    is_signed = any(re.search(r"^-|^0\.|e[-+]", word) for word in words)
    has_decimals = 2 * sum("." in word for word in words) > len(words)
    return all(map(NUMBER.fullmatch, words)) and has_decimals and is_signed


def are_quoted(lines: list[str]) -> bool:
    """Returns whether several lines all begin with a word in quotes, as R writes them."""
    return len(lines) > 1 and all(map(_QUOTED.match, lines))


def ends_in_total(rows: Rows) -> bool:
    """Returns whether the last row is called a total, and is the sum or the mean of the others."""
    if len(rows.words) < 3 or not delimited.TOTAL.fullmatch(rows.words[-1]):
        return False
    total = rows.vectors[:-1].sum(axis=0, dtype=np.float64)
    both = total, total / (len(rows.words) - 1)
    return any(np.allclose(rows.vectors[-1], each, 0.01, 0.01 * abs(each).max()) for each in both)


def _count_numbers(line: str) -> int:
    """Counts the whitespace-separated numbers that end a line. A tab ends a word such as `A 1`."""
    word, tab, rest = line.partition("\t")
    ends_word = tab and not re.search(r" [-+]?\d*\.\d", word)
    fields = rest.split() if ends_word else delimited.split(line, " ")[1:]
    return len(list(itertools.takewhile(NUMBER.fullmatch, reversed(fields))))


def _has_number(line: str) -> bool:
    return any(NUMBER.fullmatch(cell[0]) for cell in _CELL.finditer(line))


def _infer_delimiter(lines: list[str], numeric: list[str], line: str, name: str) -> str | None:
    """Returns None for word2vec text, whose words may hold any delimiter or quote."""
    top = next(filter(str.strip, lines))
    is_labelled = top != numeric[0] or delimited.is_counting(top.split())
    if (is_labelled or are_quoted(numeric)) and re.search(r'\t.*\t|\t"?\[', line):
        return "\t"
    if not _count_numbers(line) or re.search(r'\s[-+.\d]+[,;]\s|[,;]"?\[\s*[-+.]?\d', line):
        return delimited.infer_delimiter(lines[lines.index(line) :], ";,", name)
    return " " if are_quoted(numeric) else None


def _split_labels(rows: list[Row], name: str, header: bool | None, delimiter: str | None) -> Table:
    """Removes the leading rows that have no numbers, or that only number the columns."""

    def score_labels(cells: list[str], recurring: set[str]) -> float:
        cells = [*map(delimited.strip_float_suffix, cells)] if delimiter else cells
        if not delimited.is_counting(cells):
            return -10
        is_named = any(_WORD_LABEL.fullmatch(cell.lower()) for cell in cells)
        has_decimals = delimiter and cells[3:] and "." in "".join(rows[-1][1][1:])
        return 10 if is_named or has_decimals else -10

    titles = list(itertools.takewhile(lambda row: not _has_number(" ".join(row[1])), rows[:-1]))
    body = rows[len(titles) :]
    header = header if body[1:] and not (titles and header) else False
    table = delimited.split_header(body, name, header, score_labels, min_cells=0)
    return Table(name, table.labels or (titles[-1][1] if titles else []), table.rows or body)


def _find_word_column(table: Table) -> int:
    """Returns 1 if a data frame's row numbers come before the words, and otherwise 0."""
    first, second, third = (table.get_column(i) for i in range(3))
    has_text = not any(NUMBER.fullmatch(c.strip()) or c[:1] == "[" for c in second[:3])
    has_integers = all(map(str.isdecimal, second)) and "." in "".join(third)
    is_id = has_integers and not re.fullmatch(r"|.*\d|x", table.get_label(1))
    if (
        all(map(str.isdecimal, first))
        and (has_text or (is_id and not table.get_label(0)))
        and all(third)
    ):
        _log.info(f"{table.name}: skips the first column, which numbers the rows")
        return 1
    if is_id:
        problem = f"the column {table.labels[1]!r} seems to be no coordinate"
        raise table.build_error(problem, "keep only the words and their numbers")
    return 0


def _join_numbers(cells: list[str]) -> str:
    """Joins a row's numbers with spaces. They may be one list in brackets."""
    text = " ".join(cells)
    return " ".join(re.findall(r"[^\s,\[\]]+", text)) if text.lstrip()[:1] == "[" else text


def _format_rows(rows: Iterator[Row], word_index: int, width: int) -> Chunks:
    """Writes each row at its own line number, so that errors name the file's lines."""
    while batch := list(itertools.islice(rows, _CELLS_PER_CHUNK // (width + 1) + 1)):
        lines = [""] * (batch[-1][0] - batch[0][0] + 1)
        for line_number, cells in batch:
            word, *numbers = cells[word_index:] or cells
            lines[line_number - batch[0][0]] = f"{word}\t{_join_numbers(numbers)}"
        yield batch[0][0], encode("\n".join(lines))
