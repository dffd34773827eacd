"""Finds the column of records that holds their text, and how its cells spell any token lists."""

import ast
import functools
import json
import logging
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxembed.errors import InputError, named
from jaxembed.host.printing import printable, some_of
from jaxembed.host.words import is_word
from jaxembed.io import delimited
from jaxembed.io.corpus import event_logs

_log = logging.getLogger(__name__)

SAMPLE_ROWS = 200
# In order of precedence: a file of `text` and `comment` has its corpus in the first.
_TEXT_LABELS = (
    re.compile(
        r"((full|raw|clean|review|article)?text|content|body|sentence|paragraph|token)s?|basket|items"
    ),
    re.compile(r"(review|comment|abstract|message|tweet|post|article|feedback|utterance)s?"),
)
# These show that a row is a header, but not which column has the text.
_OTHER_LABEL = re.compile(r"id|label|title|doc|document|words|description|name|date|timestamp")
_DATE = re.compile(r".{,16}\b(\d\d?:\d\d|\d{4}-\d\d-\d\d)[\d\s:.+-]*(\w{,4}( \d{4})?)")
_MAX_LISTED_COLUMNS = 30
_LIST_START = re.compile(r"""\[\s*(['"].*|[-\d\s,]*)\]""", re.DOTALL)
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,\[\]]+""", re.DOTALL)

Sample = Mapping[Any, Sequence[Any]]


def sample_of(records: Sequence[Mapping[Any, Any]]) -> Sample:
    """Turns the first records into the first cells of each column."""
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def score_labels(cells: list[str], recurring: set[str]) -> float:
    """Returns a row's evidence for a header, for `delimited.split_header`."""
    labels = [delimited.normalize_label(cell) for cell in cells if cell not in recurring]
    other_count = sum(bool(_OTHER_LABEL.fullmatch(label)) for label in labels)
    return 2 * sum(map(is_text_label, labels)) + other_count - len(recurring)


def is_text_label(label: str) -> bool:
    """Returns whether a column's label is a known name for text or tokens."""
    return any(pattern.fullmatch(delimited.normalize_label(label)) for pattern in _TEXT_LABELS)


def choose(sample: Sample, text_column: str | None, source: object) -> Any:
    """Returns the key of `text_column`, or else of the one column that evidently holds text.

    Raises:
        InputError: If there is no such column, or several, or the table is an event log.
    """
    names = list(sample)
    if text_column is not None:
        keys = {str(n): name for n, name in enumerate(names, 1)} | {str(n): n for n in names}
        if text_column in keys:
            return keys[text_column]
        problem = f"has no column {some_of([text_column])}"
    else:
        found = _find_text_columns(sample)
        if not any(is_text_label(str(name)) for name in found):
            event_logs.refuse_event_log(sample, bool(found), source)
        if len(found) == 1:
            others = f", and skips {len(names) - 1} more" if names[1:] else ""
            _log.info(f"{source}: reads the column {some_of([str(found[0])])}{others}")
            return found[0]
        problem = (
            "its text could be in several columns" if found else "no column seems to hold text"
        )
    shown = [f"{name} ({reprlib.repr(next(iter(sample[name]), ''))})" for name in names]
    listing = ", ".join(shown[:_MAX_LISTED_COLUMNS]) + (
        ", ..." if shown[_MAX_LISTED_COLUMNS:] else ""
    )
    raise InputError(
        f"{source}: {problem}; give one as {named('text_column')}: {printable(listing) or 'none'}"
    )


def _find_text_columns(sample: Sample) -> list[Any]:
    """Returns the columns whose cells hold several words, or those of them with a known label."""
    sizes = {name: list(filter(None, map(_count_words, cells))) for name, cells in sample.items()}
    multiword = [name for name in sample if 2 * sum(n > 1 for n in sizes[name]) > len(sizes[name])]
    for pattern in _TEXT_LABELS:
        labelled = [n for n in sample if pattern.fullmatch(delimited.normalize_label(str(n)))]
        if confirmed := [name for name in labelled if max(sizes[name], default=0) > 1]:
            return confirmed
    labelled = [
        name for name in sample if is_text_label(str(name)) and (sizes[name] or not multiword)
    ]
    # Beside other columns, a few short values are categories or product names.
    return labelled + [
        name
        for name in multiword
        if len(sample) == 1 or max(sizes[name]) > 4 or not _is_categorical(sample[name])
    ]


def _is_categorical(cells: Sequence[Any]) -> bool:
    return all(isinstance(c, str) and "|" not in c for c in cells) and 4 * len(set(cells)) <= len(
        cells
    )


def list_reader(cells: Sequence[Any]) -> Callable[[str], list[str]] | None:
    """Returns the function that parses such cells, if they are token lists written as text."""
    texts = list({cell.strip() for cell in cells if isinstance(cell, str)} - {""})
    if 2 * len(list(filter(_LIST_START.fullmatch, texts))) > len(texts):
        return _bracketed
    joined = "\n".join(texts)
    for separator in "|;,":
        # Prose has a space after its punctuation, and far more spaces than separators.
        pattern = re.compile(re.escape(separator) + r"\S")
        is_dense = 2 * len(pattern.findall(joined)) > max(joined.count(" "), len(texts))
        is_common = 2 * sum(bool(pattern.search(text)) for text in texts) > len(texts)
        items = [item for text in texts for item in text.split(separator)]
        if is_dense or (is_common and (separator == "|" or 2 * len(set(items)) < len(items))):
            return functools.partial(_split_basket, separator)
    return None


def _split_basket(separator: str, text: str) -> list[str]:
    return [item.strip() for item in text.split(separator)]


def _bracketed(text: str) -> list[str]:
    """Reads a list as Python, NumPy or JSON print it."""
    items = _LIST_ITEM.findall(text)
    if not _LIST_START.fullmatch(text.strip()) or "..." in items:
        raise ValueError("is not a whole list of tokens, as most cells are")
    return [_unquoted(item) if item[0] in "'\"" else item for item in items]


def _unquoted(item: str) -> str:
    if "\\" not in item:
        return item[1:-1]
    try:  # Only JSON joins the two halves of an escaped emoji.
        return json.loads(item) if item[0] == '"' and "\\u" in item else ast.literal_eval(item)
    except SyntaxError as error:
        raise ValueError(f"has a broken escape in {item}") from error


def _count_words(cell: Any) -> int:
    """Counts the words or tokens at the start of a cell. A number or a timestamp has none."""
    if isinstance(cell, str):
        is_value = delimited.NUMBER.fullmatch(cell) or _DATE.fullmatch(cell[:100])
        return 0 if is_value else len(re.findall(r"[^\s,;|]+", cell[:1000]))
    if isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) == 1:
        return len(cell) + 1 if len(cell) and is_word(cell[0]) else 0
    return 0
