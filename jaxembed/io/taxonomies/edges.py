"""The result of every hierarchy reader, and the checks that its structure is a hierarchy's."""

from jaxembed.errors import named
from jaxembed.host.printing import counted
from jaxembed.io.delimited import Table

Edges = list[tuple[str, str]]
"""Pairs of a child and its parent. An empty parent only declares the node."""


def describe_inversion(edges: Edges) -> str | None:
    """Returns why the edges seem to have the parent first, if they do."""
    children, parents = ({edge[index] for edge in edges if edge[1]} for index in (0, 1))
    root_count, leaf_count = len(parents - children), len(children - parents)
    if root_count > leaf_count and (root_count > 2 or not parents.isdisjoint(children)):
        return f"has {root_count:,} roots but only {counted(leaf_count, 'node')} without children"
    return None


def check_structure(edges: Edges, table: Table, child: int, parent: int) -> None:
    """Raises `InputError` if the edges from two unlabelled columns are unlike a hierarchy's."""
    as_read = named("columns", f"{child + 1},{parent + 1}")
    if problem := describe_inversion(edges):
        swapped = named("columns", f"{parent + 1},{child + 1}")
        raise table.build_error(problem, f"give {swapped} if they are swapped, else {as_read}")
    parents = {edge[1] for edge in edges} - {""}
    if len(parents) > len(edges) / 2 + 1 and parents.isdisjoint(edge[0] for edge in edges):
        problem = "is not a hierarchy, since no parent is a child and few parents recur"
        raise table.build_error(problem, f"give {as_read} to read it as pairs nevertheless")


def is_first_isolated(edges: Edges) -> bool:
    """Returns whether the first edge shares no node with the others, as a header would not."""
    nodes = set(edges[0]) - {""}
    return all(nodes.isdisjoint(edge) or edge == edges[0] for edge in edges) and len(set(edges)) > 1
