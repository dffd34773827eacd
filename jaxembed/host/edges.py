"""A hierarchy's direct edges between the rows of a table, and their transitive closure."""

import functools

import numpy as np
from jaxtyping import Bool, Int

from jaxembed.errors import InputError
from jaxembed.host.taxonomy import Ids, from_edges

# Each edge is the row of a child and the row of its parent.
Edges = Int[np.ndarray, "_edges 2"]


class Closure:
    """The transitive closure of `edges`, queried by row index.

    Raises `InputError`, which starts with `source_name`, if the edges form a cycle.
    """

    def __init__(self, edges: Edges, words: list[str], source_name: str = "`edges`") -> None:
        self._taxonomy, self._row_of_node = from_edges(edges, words, source_name)
        self._node_of_row = np.argsort(self._row_of_node)

    @functools.cached_property
    def descendant_counts(self) -> Int[np.ndarray, " rows"]:
        """The number of descendants of each row."""
        return self._taxonomy.descendant_counts[self._node_of_row]

    def contains_pairs(self, rows: Ids, ancestor_rows: Ids) -> Bool[np.ndarray, " pairs"]:
        """Returns whether each of `ancestor_rows` is an ancestor of the same item of `rows`."""
        nodes, ancestors = self._node_of_row[rows], self._node_of_row[ancestor_rows]
        keys = nodes * len(self._taxonomy) + ancestors
        return self._pair_keys.searchsorted(keys, "right") > self._pair_keys.searchsorted(keys)

    def get_ancestors(self, row: int) -> Ids:
        """Returns the rows of all ancestors of `row`."""
        return self._row_of_node[self._taxonomy.ancestors_of(self._node_of_row[row])]

    def get_descendants(self, row: int) -> Ids:
        """Returns the rows of all descendants of `row`."""
        node, (descendants, starts) = self._node_of_row[row], self._descendant_index
        return self._row_of_node[descendants[starts[node] : starts[node + 1]]]

    def list_pairs(self) -> Edges:
        """Returns every pair of a row and one of its ancestors."""
        return self._row_of_node[np.c_[self._taxonomy.owners, self._taxonomy.ancestors]]

    def compute_direct_edges(self) -> Edges:
        """Returns the transitive reduction."""
        return self._row_of_node[self._taxonomy.compute_direct_edges()]

    @functools.cached_property
    def _pair_keys(self) -> Ids:
        return self._taxonomy.owners * len(self._taxonomy) + self._taxonomy.ancestors

    @functools.cached_property
    def _descendant_index(self) -> tuple[Ids, Ids]:
        taxonomy = self._taxonomy
        keys = np.sort(taxonomy.ancestors.astype(np.int64) * len(taxonomy) + taxonomy.owners)
        return keys % len(taxonomy), np.r_[0, np.cumsum(taxonomy.descendant_counts)]


def validate_edges(edges: object, row_count: int) -> Edges:
    """Returns `edges` as int32, or raises `InputError` unless they are pairs of row indices."""
    array = np.asarray(edges)
    if array.shape[1:] != (2,) or array.dtype.kind not in "iu":
        raise InputError(
            f"`edges` must be integers of shape (edge_count, 2); got {array.dtype} of shape "
            f"{array.shape}"
        )
    if array.size and not 0 <= array.min() <= array.max() < row_count:
        raise InputError(
            f"`edges` must be row indices from 0 to {row_count - 1}; got {array.min()} to "
            f"{array.max()}"
        )
    return array.astype(np.int32, copy=False)


def select_edges(edges: Edges, row_count: int, rows: slice | Ids) -> Edges:
    """Returns the edges between `rows`, renumbered. A path through removed rows becomes an edge."""
    old_rows = np.arange(row_count)[rows]
    new_row = np.full(row_count, -1)
    distinct_rows, first_indices = np.unique(old_rows, return_index=True)
    new_row[distinct_rows] = first_indices
    is_kept = new_row[edges] >= 0
    if not np.any(is_kept[:, 0] & ~is_kept[:, 1]):  # No kept row loses an ancestor.
        return new_row[edges[is_kept[:, 0]]]
    labels = [f"row {row}" for row in range(max(row_count, len(old_rows)))]
    pairs = new_row[Closure(edges, labels[:row_count]).list_pairs()]
    kept_pairs = pairs[(pairs >= 0).all(axis=1)]
    return Closure(kept_pairs, labels[: len(old_rows)]).compute_direct_edges()
