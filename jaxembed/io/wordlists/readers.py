"""Finds the words and ratings in a list's rows, by its header and by the vectors' vocabulary."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from jaxembed.errors import InputError, named
from jaxembed.io import delimited
from jaxembed.io.delimited import Row, Table

_WORD_LABEL = re.compile(
    r"(source|target|src|tgt|trg|word|term|item|node|translation|language|lang)(word|[\da-d])?"
    r"|[wl]\d|from|to|first|second|answer|expected|narrow|broad|child|parent|hyponym|hypernym"
    r"|english|german|deutsch|french|spanish|italian|portuguese|dutch|russian|chinese|japanese"
)
_RATING_LABEL = "(sim(ilarity|lex\\d*)?|rating|score|human|gold)"
# The number of the group that matches is the word's position in an entry.
_POSITION = re.compile(
    r"(1$|^a$|source|src|narrow|child|hyponym)|(2$|^b$)|(3$|^c$)"
    r"|(4$|^d$|target|tgt|trg|answer|expected|broad|parent|hypernym)"
)
_RATING = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?")

IsKnown = Callable[[str], bool]


class Kind(NamedTuple):
    """What each entry of a list holds: so many words, then so many ratings."""

    words: int
    ratings: int
    description: str


def is_section(cells: list[str], kind: Kind) -> bool:
    """Returns whether a row is a section title of an analogy file, such as `: capitals`."""
    return kind.words > 2 and next(filter(None, cells)).startswith(":")


def read_entries(
    rows: list[Row],
    name: str,
    kind: Kind,
    is_known: IsKnown,
    columns: str | None,
    header: bool | None,
) -> dict[int, tuple]:
    """Returns the words and any rating by line number. `is_known` tests the vocabulary."""
    cell_count, scorer = kind.words + kind.ratings, functools.partial(_score_labels, kind, is_known)
    table = delimited.split_header(rows, name, header, scorer, columns, cell_count)
    table = table._replace(rows=[row for row in table.rows if not is_section(row[1], kind)])
    if not table.rows:
        raise InputError(f"{name}: has only titles and headers")
    indices = table.find_columns(columns) if columns else _infer_columns(table, kind, is_known)
    if len(indices) != cell_count:
        is_ambiguous = not columns and len(table.find_columns()) > cell_count
        problem = "entries could be in several" if is_ambiguous else f"expected {cell_count}"
        advice = f"choose {kind.description} with {named('columns')}"
        raise table.build_error(f"{problem} columns", advice)
    table.log_columns(indices)
    return {
        row[0]: entry for row in table.rows if (entry := _parse_entry(row, indices, name, kind))
    }


def _score_labels(kind: Kind, is_known: IsKnown, cells: list[str], recurring: set[str]) -> float:
    labels = {cell for cell in cells if _WORD_LABEL.fullmatch(delimited.normalize_label(cell))}
    if is_section(cells, kind):
        return -1
    if kind.ratings:  # Without labels, two known words are a pair whose rating is malformed.
        is_pair = all(is_known(cell) and not delimited.NUMBER.fullmatch(cell) for cell in cells[:2])
        is_labelled = labels or re.fullmatch(_RATING_LABEL, delimited.normalize_label(cells[-1]))
        return 0.2 * len(labels) if is_labelled else -2 * (is_pair and len(cells) > 1)
    others = set(cells) - labels - {""}
    if not labels and all(re.fullmatch("[a-z]{2}", cell) for cell in others):
        return 1 - all(map(is_known, others))  # Language codes such as `it es` may be words too.
    return len(labels) - 2 * sum(map(is_known, others)) / kind.words


def _infer_columns(table: Table, kind: Kind, is_known: IsKnown) -> list[int]:
    """Returns the indices of the words and the rating, or a list of another length if in doubt."""
    sample = table._replace(rows=table.rows[:: len(table.rows) // 2000 + 1])
    cells = {i: list(filter(None, sample.get_column(i))) for i in sample.find_columns()}
    filled = [i for i in cells if 2 * len(cells[i]) >= len(sample.rows)]
    numeric = [i for i in filled if delimited.is_numeric(cells[i])]
    labelled = [i for i in filled if _WORD_LABEL.fullmatch(table.get_label(i))]
    textual = [i for i in filled if i not in numeric]
    words = next((each for each in (labelled, textual) if len(each) >= kind.words), filled)
    if len(words) > kind.words and words[0] in numeric:
        # Integer ids come first, unless the first of several varying columns numbers the rows.
        has_extra = sum(len(set(cells[i])) > 1 for i in words) > kind.words + kind.ratings
        words = (
            [] if has_extra and delimited.is_counting(table.get_column(0)) else words[: kind.words]
        )
    elif len(words) > kind.words:  # A category or a note has few distinct vocabulary words.
        counts = {i: sum(map(is_known, set(cells[i]))) for i in words}
        words = [i for i in words if 2 * counts[i] >= sorted(counts.values())[-kind.words]]
    positions = {i: m.lastindex or 0 for i in words if (m := _POSITION.search(table.get_label(i)))}
    words = sorted(words, key=positions.__getitem__) if len(positions) == len(words) else words
    ratings = [i for i in numeric if i not in words and kind.ratings]
    for pattern in f"{_RATING_LABEL}*(mean|average|avg){_RATING_LABEL}*", f"{_RATING_LABEL}+":
        ratings = [i for i in ratings if re.fullmatch(pattern, table.get_label(i))] or ratings
    if not table.labels:  # Published benchmarks put the rating directly after the words.
        ratings = [i for i in ratings if i > max(words, default=0)][:1] or ratings
    return words + ratings if len(words) == kind.words else []


def _parse_entry(row: Row, indices: list[int], name: str, kind: Kind) -> tuple:
    """Returns a row's words and rating, or an empty tuple for a total."""
    line_number, cells = row
    values = [cells[i] if i < len(cells) else "" for i in indices]
    words, ratings = values[: kind.words], [c.replace(",", ".") for c in values[kind.words :]]
    if len(cells) == 1 and len(cells[0].split()) > len(indices):  # A phrase that was not split.
        return (cells[0], *[""] * (kind.words - 1), *[0.0] * kind.ratings)
    if not words[-1] and (not cells[0] or delimited.TOTAL.fullmatch(cells[0])):
        return ()
    is_complete = (all(words) or kind.words == 2) and "\n" not in "".join(words)
    if not is_complete or not all(map(_RATING.fullmatch, ratings)):
        advice = f"; if it is a header, give {named('header', True)}" if line_number == 1 else ""
        cause = f"expected {kind.description}: {' '.join(cells)[:60]!r}"
        raise InputError(f"{name}, line {line_number}: {cause}{advice}")
    return (*words, *map(float, ratings))
