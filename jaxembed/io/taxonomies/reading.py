"""Reads a hierarchy from a file in any supported format, or from data in memory."""

import contextlib
import gc
import itertools
import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any

from jaxembed.errors import InputError
from jaxembed.host.taxonomy import Taxonomy, from_pairs
from jaxembed.host.words import listed
from jaxembed.io import delimited, files
from jaxembed.io.taxonomies import layouts, ontologies, paths, tables
from jaxembed.io.taxonomies.edges import Edges, describe_inversion
from jaxembed.io.wordlists import given, rows
from jaxembed.io.wordlists.readers import Kind
from jaxembed.options.hierarchy import HierarchyInputOptions, LayoutName

_log = logging.getLogger(__name__)

Hierarchy = Taxonomy | given.Dictionary

_NAME = "the hierarchy"
_MAX_MEBIBYTES = 256
_MAX_LINES = 5_000_000


def read_hierarchy(
    pairs: Hierarchy,
    columns: str | None = None,
    *,
    header: bool | None = None,
    layout: LayoutName = "auto",
) -> Taxonomy:
    """Reads and checks a hierarchy, and finds each node's ancestors.

    Args:
        pairs: A file: a table of children and parents, of paths or of triples, or OBO, N-Triples
            or NCBI's `nodes.dmp`. Or a frame or dict rows with such columns; rows of a child and
            its parent; or a dict from each child to its parent or parents. Further ancestors may
            be listed too. A root needs no pair, or may have an empty parent.
        columns: The columns of the child and the parent, as in `"2,1"`.
        header: Whether a file has a header. By default that is inferred.
        layout: How the columns encode parents, as in `HierarchyOptions`.

    Returns:
        The hierarchy, which every function that takes `pairs` takes too.

    Raises:
        InputError: If the input has no reading or several, or has a cycle.

    >>> jaxembed.read_hierarchy({"cat": "pet", "dog": "pet", "pet": "animal"})
    Taxonomy(4 nodes, 5 pairs with an ancestor)
    """
    options = HierarchyInputOptions(columns=columns, header=header, layout=layout)
    return read_taxonomy(pairs, options)


def read_taxonomy(pairs: Hierarchy, options: HierarchyInputOptions) -> Taxonomy:
    """Implements `read_hierarchy` for a workflow's options."""
    if isinstance(pairs, Taxonomy):
        return pairs
    for path in files.paths_among(pairs):
        return from_pairs(_read_file(path, options), str(path))
    options.refuse_unused(["header"], "on data in memory")
    if hasattr(pairs, "itertuples"):
        labels, records = list(pairs.columns), list(pairs.itertuples(index=False, name=None))  # type: ignore[union-attr]
    elif hasattr(pairs, "items"):
        labels, records = [], _flatten_mapping(pairs)
    elif (records := listed(pairs)) and all(isinstance(record, Mapping) for record in records):
        labels = list(dict.fromkeys(itertools.chain.from_iterable(records)))
        records = [[record.get(label) for label in labels] for record in records]
    else:
        labels = []
    if labels and records:
        body = [(n, [_format_cell(cell) for cell in row]) for n, row in enumerate(records, 1)]
        table = delimited.Table(_NAME, list(map(str, labels)), body)
        return from_pairs(layouts.read_edges(table, options), _NAME)
    options.refuse_unused(["layout"], "on pairs without column labels")
    cells = [list(map(_normalize_name, listed(record))) for record in records]
    edges = given.opened(cells, Kind(2, 0, "a child and its parent"), options.columns, _NAME).given
    if not hasattr(pairs, "items") and (problem := describe_inversion(edges)):
        _log.warning(f"{_NAME}: {problem}; each pair must have the child first")
    return from_pairs(edges, _NAME)


@contextlib.contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Collections would traverse millions of acyclic rows, which doubles the time to read them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_pause_garbage_collection()
def _read_file(path: files.PathLike, options: HierarchyInputOptions) -> Edges:
    lines, name = rows.read_lines(path, _MAX_MEBIBYTES, _MAX_LINES), str(path)
    return (
        ontologies.read_edges(lines, name, options)
        or paths.read_lines(lines, name, options)
        or layouts.read_edges(
            tables.read_table(lines, name, options.columns, options.header), options
        )
    )


def _flatten_mapping(parents: Any) -> list[Any]:
    """Returns a pair for each child and parent of a dict."""
    first = list(itertools.islice(parents.items(), 3))
    if len(first) == 2 and any(
        (tables.rank_label(str(k)) or 0) > 0 and listed(v)[1:] for k, v in first
    ):
        raise InputError(f"{_NAME}: looks like two columns; pass zip(children, parents)")
    return [(child, parent) for child, each in parents.items() for parent in listed(each) or [None]]


def _normalize_name(value: Any) -> Any:
    """Maps a missing value to an empty string, and a float id to its integer."""
    if isinstance(value, float):
        return "" if math.isnan(value) else int(value) if value.is_integer() else value
    return "" if value is None or str(value) == "<NA>" else value


def _format_cell(value: Any) -> str:
    """Formats a frame's cell as a CSV export would, with a list in brackets."""
    is_list = isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) == 1
    return (
        repr([str(_normalize_name(v)) for v in value]) if is_list else str(_normalize_name(value))
    )
