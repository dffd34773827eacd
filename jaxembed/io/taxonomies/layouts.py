"""Chooses among the ways that a table encodes a hierarchy: pairs, lists, paths or triples."""

import re

from jaxembed.errors import InputError, named
from jaxembed.io.delimited import Table
from jaxembed.io.taxonomies import parent_lists, paths, tables, triples
from jaxembed.io.taxonomies.edges import Edges, check_structure, is_first_isolated
from jaxembed.options.hierarchy import HierarchyInputOptions

_CHILDREN_LABEL = re.compile(r"children|(child|narrower|sub)\w+(?<!s)s|hyponyms")


def read_edges(table: Table, options: HierarchyInputOptions) -> Edges:
    """Returns the edges of the one reading that the table's labels and contents support.

    Raises:
        InputError: If no reading remains, or several do. It names the options that decide.
    """
    edges = _read_layout(table, options)
    if edges and not table.is_certain and is_first_isolated(edges):
        raise table.build_header_error()
    return edges


def _read_layout(table: Table, options: HierarchyInputOptions) -> Edges:
    layout, is_given = options.layout, bool(options.columns)
    indices = table.find_columns(options.columns)
    if layout == "auto" and (edges := triples.read_edges(table, indices if is_given else [])):
        return edges
    if layout == "paths" or (layout == "auto" and is_given and len(indices) != 2):
        return paths.read_columns(table, indices, required=True)
    columns = {index: table.get_column(index) for index in indices}
    if is_given or (layout == "lists" and not table.labels):
        pairs = [(indices[0], index) for index in indices[1:]]
    else:
        pairs = _add_parent_columns(table, columns, tables.infer_columns(table, columns))
    link_count = sum(tables.count_links(columns[child], columns[parent]) for child, parent in pairs)
    is_linked = 2 * link_count > len({cell for _, parent in pairs[:1] for cell in columns[parent]})
    is_labelled = any(tables.rank_label(table.get_label(i)) for pair in pairs for i in pair)
    if layout == "auto" and not is_linked and (edges := paths.read_columns(table, indices)):
        return edges
    if len(indices) < 2:
        advice = "separate each child from its parent by a tab or comma, or write paths as a > b"
        raise table.build_error("expected 2 columns", advice)
    # Without labels or shared names, only the convention of the first two columns is left.
    is_evident = len(pairs) == 1 and (link_count or list(pairs[0]) == indices[:2])
    is_declared = is_given or is_labelled or layout == "lists"
    if len({child for child, _ in pairs}) != 1 or not (is_evident or is_declared):
        advice = (
            f"choose them as in {named('columns', '1,2')}, or give {named('layout', 'lists')} if "
            f"all columns after the first hold parents, or {named('layout', 'paths')} if they "
            "hold the levels from the root"
        )
        raise table.build_error("the child and parent could be in several columns", advice)
    edges = _read_pairs(table, columns, pairs, layout)
    if not is_given and not is_labelled:
        check_structure(edges, table, *pairs[0])
    return edges


def _add_parent_columns(
    table: Table, columns: dict[int, list[str]], pairs: list[tuple[int, int]]
) -> list[tuple[int, int]]:
    """Adds the other columns of parents, as with `parent1` and `parent2`."""
    if len(pairs) != 1 or (rank := tables.rank_label(table.get_label(pairs[0][1]))) != 2:
        return pairs
    child, parent = pairs[0]
    stem = table.get_label(parent).rstrip("0123456789")
    others = [
        i for i in columns if i not in pairs[0] and tables.rank_label(table.get_label(i)) == rank
    ]
    return pairs + [
        (child, index)
        for index in others
        if table.get_label(index).rstrip("0123456789") == stem
        or tables.count_links(columns[child], columns[index])
    ]


def _read_pairs(
    table: Table, columns: dict[int, list[str]], pairs: list[tuple[int, int]], layout: str
) -> Edges:
    child, parents = pairs[0][0], [parent for _, parent in pairs]
    table.log_columns([child, *parents])
    has_child_lists = bool(_CHILDREN_LABEL.fullmatch(table.get_label(child)))
    for (line_number, _), cell in zip(table.rows, columns[child], strict=True):
        if not (cell or has_child_lists) or ("\n" in cell and "," in cell):
            cause = "a quote spans several records" if cell else "the child's cell is empty"
            raise InputError(f"{table.name}, line {line_number}: {cause}")
    edges = [edge for i in parents for edge in zip(columns[child], columns[i], strict=True)]
    if has_child_lists:
        inverted = parent_lists.split_parents([(p, c) for c, p in edges], table, child, layout)
        edges = [(c, p) if c else (p, "") for p, c in inverted]
    else:
        edges = parent_lists.split_parents(edges, table, parents[0], layout)
    if any("\n" in child or "\n" in parent for child, parent in edges):  # A wrapped name.
        edges = [(child.replace("\n", " "), parent.replace("\n", " ")) for child, parent in edges]
    return tables.resolve_missing_parents(edges, table.name)
