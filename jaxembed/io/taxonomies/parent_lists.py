"""Splits cells that list several parents, as in `a|b`, `a, b` or `['a', 'b']`."""

import logging
import re

from jaxembed.errors import named
from jaxembed.host.printing import counted
from jaxembed.io import delimited
from jaxembed.io.delimited import Table
from jaxembed.io.taxonomies.edges import Edges

_log = logging.getLogger(__name__)

_SEPARATORS = ["|", ";", "\n", ",", " "]
# Lists as Python, JSON and PostgreSQL print them.
_BRACKETS = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)
_BRACKETED_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,][^,]*)""")
_PLURAL_LABEL = re.compile(r".*((parent|id|ancestor|nym|genre|tag)s|classes|categories|children)")


def split_parents(edges: Edges, table: Table, parent_index: int, layout: str) -> Edges:
    """Returns an edge for each listed parent. A cell that is itself a child is never split.

    Raises:
        InputError: If cells could be lists, but nothing in the table confirms it.
    """
    children = {child for child, _ in edges}
    unresolved = {parent for _, parent in edges} - children - {""}
    if layout == "pairs" or not unresolved:
        return edges
    if all(map(_BRACKETS.fullmatch, unresolved - delimited.NULLS)):
        lists = {cell: _parse_brackets(cell) for cell in unresolved - delimited.NULLS}
    else:
        is_plural = bool(_PLURAL_LABEL.fullmatch(table.get_label(parent_index)))
        lists = _find_lists(edges, children, unresolved, table, layout == "lists", is_plural)
    if not lists:
        return edges
    _log.info(f"{table.name}: reads {counted(len(lists), 'distinct cell')} as lists of nodes")
    return [(child, parent) for child, cell in edges for parent in lists.get(cell, [cell]) or [""]]


def _parse_brackets(cell: str) -> list[str]:
    return ["".join(groups).strip() for groups in _BRACKETED_ITEM.findall(cell[1:-1])]


def _find_lists(
    edges: Edges,
    children: set[str],
    unresolved: set[str],
    table: Table,
    is_declared: bool,
    is_plural: bool,
) -> dict[str, list[str]]:
    """Returns the parts of each cell, for the first separator that the other cells confirm."""
    for separator in _SEPARATORS:
        lists = {
            cell: [part for part in map(str.strip, cell.split(separator)) if part]
            for cell in unresolved
            if separator in cell
        }
        # "Food, Drink" is a name if Food is one of its children.
        names = {cell for child, cell in edges if child in lists.get(cell, ())} if lists else set()
        if not (lists := {cell: parts for cell, parts in lists.items() if cell not in names}):
            continue
        parts = [part for each in lists.values() for part in each]
        if separator == " ":  # Many names consist of words that are names too.
            return lists if children >= set(parts) and " " not in "".join(children) else {}
        known = children | unresolved
        is_confirmed = 2 * sum(known >= set(each) for each in lists.values()) >= len(lists)
        if is_declared or is_confirmed or (is_plural and separator != ","):
            return lists
        is_shared = len(set(parts)) < 0.75 * len(parts)
        if is_plural or is_shared or (separator != "," and not known.isdisjoint(parts)):
            problem = f"cells with {separator!r} could be lists, paths or names"
            choices = ", ".join(named("layout", each) for each in ("lists", "paths", "pairs"))
            raise table.build_error(problem, f"give one of {choices}")
    return {}
