"""Recognises tables that have a row for each event or edge, which are not corpora."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jaxembed.errors import InputError, named
from jaxembed.host.printing import printable
from jaxembed.io.delimited import normalize_label

_KEY = "(id|no|number|key|code|name)?"
_GROUP_LABEL = re.compile(f"(user|session|order|customer|visitor|invoice|transaction|member){_KEY}")
_ITEM_LABEL = re.compile(f"(item|product|movie|track|song|sku|stock|page|asin|artist|book){_KEY}")
_ENDPOINT_LABEL = re.compile(f"(source|target|src|dst|dest|from|to|node[12ab])(node)?{_KEY}")


def are_event_labels(labels: Iterable[str]) -> bool:
    """Returns whether a header names a user, session or order, and an item."""
    labels = list(map(normalize_label, labels))
    return all(any(map(pattern.fullmatch, labels)) for pattern in (_GROUP_LABEL, _ITEM_LABEL))


def are_edge_labels(labels: Iterable[str]) -> bool:
    """Returns whether a header names the two ends of an edge."""
    return sum(bool(_ENDPOINT_LABEL.fullmatch(normalize_label(label))) for label in labels) > 1


def refuse_event_log(sample: Mapping[Any, Sequence[Any]], has_text: bool, source: object) -> None:
    """Raises `InputError` if the columns of `sample` are those of an event log or an edge list.

    If a column `has_text`, only labels are evidence, and only if a session or order repeats.
    """
    columns = {
        str(name): [cell for cell in cells if isinstance(cell, str | int) and cell != ""]
        for name, cells in sample.items()
    }
    repeating = [name for name, cells in columns.items() if len(set(cells)) < len(cells)]
    has_groups = any(_GROUP_LABEL.fullmatch(normalize_label(name)) for name in repeating)
    is_log = are_event_labels(columns) and (has_groups or not has_text)
    is_graph, may_be_baskets = are_edge_labels(columns) and not has_text, False
    if not has_text and len(columns) > 1 and all(map(str.isdecimal, columns)):
        values = [set(cells) for cells in columns.values()]
        is_graph = not values[0].isdisjoint(values[1])
        is_log = not is_graph and next(iter(columns)) in repeating
        may_be_baskets = is_graph and not values[-1].isdisjoint(values[0])
    if is_log or is_graph:
        kind = "an event log, with a row for each event" if is_log else "an edge list"
        line = "the items of one session or order" if is_log else "one random walk"
        advice = f"write {line} on each line instead"
        if may_be_baskets:
            advice += f", or if each row is a basket, give {named('input_format', 'baskets')}"
        if has_text:
            advice += f", or if a column holds text, give it as {named('text_column')}"
        listing = printable(", ".join(list(columns)[:8]))
        raise InputError(f"{source}: is {kind} (columns {listing}), which is not read; {advice}")
