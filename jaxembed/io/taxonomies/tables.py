"""Finds the header and the child and parent columns of a hierarchy's table."""

import collections
import itertools
import logging
import re

from jaxembed.errors import InputError
from jaxembed.host.printing import some_of
from jaxembed.io import delimited
from jaxembed.io.delimited import Table
from jaxembed.io.taxonomies.edges import Edges
from jaxembed.io.wordlists.rows import clean_rows, split_rows

_log = logging.getLogger(__name__)

_NOUN = "(class|category|concept|term|node|type|tax|taxon|item|product|employee|source|target)?"
_KEY = "(e?s)?(id|code|key|name|label|uri|iri)?s?\\d?"
_PARENT = "parent|hypernym|broader|ancestor|super|isa|reportsto|(sub(class|type)|child|kind|part)of"
_CHILD = "child(ren)?|hyponym|narrower|descendant|sub|parentof"
_RANKS = {
    f"(id|has|direct|skos|rdfs)?{_NOUN}({_PARENT}){_NOUN}{_KEY}": 2,
    f"(manager|supervisor){_KEY}": 1,
    f"(id|has|direct|skos)?{_NOUN}({_CHILD}){_NOUN}{_KEY}": -1,
    f"(?=..)(unique)?{_NOUN}{_KEY}|(level|tier)\\d|path|lineage|relation|subject|object": 0,
}


def rank_label(label: str) -> int | None:
    """Ranks a label of parents above 0 and one of children below. An unknown one gets None."""
    label = delimited.normalize_label(label)
    return next((rank for pattern, rank in _RANKS.items() if re.fullmatch(pattern, label)), None)


def read_table(lines: list[str], name: str, columns: str | None, header: bool | None) -> Table:
    """Parses a file. Any word can name a node, but a node's name tends to recur."""
    rows, delimiter = split_rows(lines, name, 2)
    counts = collections.Counter(itertools.chain.from_iterable(cells for _, cells in rows))
    child_column = (columns or "1").partition(",")[0]

    def score_labels(cells: list[str], recurring: set[str]) -> float:
        ranks = {str(i): rank_label(c) for i, c in enumerate(cells, 1) if c not in recurring}
        # In the child's column, `parent` could name a leaf.
        has_parent = any(rank == 2 and number != child_column for number, rank in ranks.items())
        return 2 * has_parent + sum(r is not None for r in ranks.values()) / 2 - len(recurring)

    body = clean_rows(rows, lambda cell: counts[cell] > 1)
    if not (table := delimited.split_header(body, name, header, score_labels, columns)).rows:
        raise InputError(f"{name}: has only titles and headers")
    first, second, *_ = *table.rows[-1][1], ""
    if delimited.TOTAL.fullmatch(first) and counts[first] == 1 and not second and table.rows[1:]:
        table.rows.pop()
    for line_number, cells in table.rows if delimiter == " " else ():
        if " " in cells[0] and len(cells) == 1:
            advice = "separate them by a tab or comma if names hold spaces"
            raise table.build_error(f"line {line_number}: expected a child and its parent", advice)
    delimited.log_skipped_rows(rows, [line_number for line_number, _ in table.rows], name)
    return table


def infer_columns(table: Table, columns: dict[int, list[str]]) -> list[tuple[int, int]]:
    """Returns the pairs of child and parent columns that labels and shared names support best."""
    ranks = {index: rank_label(table.get_label(index)) or 0 for index in columns}
    pairs = [sorted(pair, key=ranks.__getitem__) for pair in itertools.combinations(columns, 2)]
    if len(pairs) < 2:
        return [(c, p) for c, p in pairs if ranks[c] < ranks[p] or not ranks[p]]
    textual = {index for index, cells in columns.items() if not delimited.is_numeric(cells)}

    def rate_pair(child: int, parent: int) -> tuple[int, ...]:
        link_count, is_textual = count_links(columns[child], columns[parent]), child in textual
        if ranks[parent] > max(ranks[child], 0):  # The child's column has the parents' names.
            is_key = is_textual or table.get_label(child).endswith("id")
            return ranks[parent], link_count, -ranks[child], is_key, is_textual
        # One shared number may be chance, as with a weight of 1.
        return 0, -ranks[child], link_count > (not is_textual), is_textual and parent in textual

    ratings = {(child, parent): rate_pair(child, parent) for child, parent in pairs}
    return [pair for pair, rating in ratings.items() if rating == max(ratings.values())]


def count_links(children: list[str], parents: list[str]) -> int:
    """Counts the distinct parents that are also children, other than only of themselves."""
    names = {parent for child, parent in zip(children, parents, strict=True) if parent != child}
    names |= set(map(delimited.strip_float_suffix, names))
    return len(names.intersection(children) - {""})


def resolve_missing_parents(edges: Edges, name: str) -> Edges:
    """Undoes what a missing parent does to an export: `NULL` for it, and `7.0` for the id 7."""
    children, parents = {child for child, _ in edges}, {parent for _, parent in edges}
    ids = {root: delimited.strip_float_suffix(root) for root in parents - children}
    replacements = {root: node for root, node in ids.items() if node in children}
    # NA is also a name, as of North America, unless every other parent has a row of its own.
    is_na_null = ids.keys() - replacements.keys() == {"NA"} != parents
    if nulls := sorted(n for n in ids.keys() & {*delimited.NULLS, "-1"} if n != "NA" or is_na_null):
        _log.info(f"{name}: reads the parent {some_of(nulls)} as none")
    replacements |= dict.fromkeys(nulls, "")
    return [(c, replacements.get(p, p)) for c, p in edges] if replacements else edges
