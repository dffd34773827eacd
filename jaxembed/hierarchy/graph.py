"""A hierarchy as arrays, with random draws from it and sums along its tree."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Integer, UInt32

from jaxembed import segments
from jaxembed.core.gather import take

Nodes = Int[Array, "..."]


class Graph(NamedTuple):
    """A hierarchy's ancestors, and the tree of one parent for each node.

    The number after the last node is the *top*, which stands above all roots.

    Attributes:
        jumps: For each node and the top, its parent, its ancestor 2 up, 4 up and so on.
        ancestors: The first node's ancestors in ascending order, then the second's, and so on.
        starts: Where each node's begin, and where the last one's end.
        children: The first node's children in the tree, then the second's, and last the top's.
        child_starts: Where each one's begin, and where the top's end.
        strides: Falling powers of two, enough to search any node's ancestors.
        extra_parents: The direct parents outside the tree, one node after another.
        extra_starts: The index at which each node's begin, and the last one's end.
    """

    jumps: Int[Any, "doublings tops"]
    ancestors: Int[Any, " pairs"]
    starts: Int[Any, " tops"]
    children: Int[Any, " nodes"]
    child_starts: Int[Any, " bounds"]
    strides: Int[Any, " halvings"]
    extra_parents: Int[Any, " extra_edges"]
    extra_starts: Int[Any, " tops"]

    @property
    def parents(self) -> Int[Array, " nodes"]:
        """Each node's parent in the tree, or the top for a root."""
        return jnp.asarray(self.jumps)[0, :-1]


def graph(
    parents: Integer[np.ndarray, " nodes"],
    ancestors: Integer[np.ndarray, " pairs"],
    starts: Integer[np.ndarray, " tops"],
    edges: Integer[np.ndarray, "edges 2"] | None = None,
) -> Graph:
    """Arranges a hierarchy for training. It runs in NumPy, since the shapes depend on the depth.

    Args:
        parents: One parent of each node, or the number of nodes for a root.
        ancestors: Each node's ancestors in ascending order, one node after another.
        starts: Where each node's begin, and where the last one's end.
        edges: Each node with each of its direct parents, which training favours over its other
            ancestors. By default only `parents` count as direct.

    Returns:
        The graph.

    >>> pets = jaxembed.read_hierarchy([("cat", "pet"), ("dog", "pet")])
    >>> print(pets.names, hierarchy.graph(*pets.arrays).children)
    ['pet', 'cat', 'dog'] [1 2 0]
    """
    halvings = int(np.diff(starts).max()).bit_length()
    jumps = [np.r_[parents, len(parents)]]
    while len(jumps) < halvings:
        jumps.append(jumps[-1][jumps[-1]])
    children = np.argsort(parents, kind="stable")
    child_starts = np.searchsorted(parents[children], np.arange(len(parents) + 2))
    arrays = jumps, ancestors, starts, children, child_starts, 2 ** np.arange(halvings)[::-1]
    extra = np.zeros((0, 2), int) if edges is None else edges[parents[edges[:, 0]] != edges[:, 1]]
    extra = extra[np.argsort(extra[:, 0], kind="stable")]
    extra_starts = np.searchsorted(extra[:, 0], np.arange(len(parents) + 1))
    return Graph._make(np.asarray(a, np.int32) for a in (*arrays, extra[:, 1], extra_starts))


def from_above(graph: Graph, values: Float[Array, "nodes width"]) -> Float[Array, "nodes width"]:
    """Adds to each node's values those of its ancestors in the tree."""
    padded = jnp.pad(values, [(0, 1), (0, 0)])
    return lax.scan(lambda sums, up: (sums + take(sums, up), None), padded, graph.jumps)[0][:-1]


def from_below(graph: Graph, values: Float[Array, "nodes width"]) -> Float[Array, "nodes width"]:
    """Adds to each node's values those of its descendants in the tree."""

    def add(sums: Array, up: Nodes) -> tuple[Array, None]:
        return sums + segments.segment_sum(sums, up[:-1], len(sums)), None

    return lax.scan(add, values, graph.jumps)[0]


def spans(
    graph: Graph, widths: Float[Array, " nodes"]
) -> tuple[Float[Array, " nodes"], Float[Array, " nodes"]]:
    """Lays subtrees side by side on a line, where each node takes up a whole number of places.

    Gives where each subtree starts, and its width. A node's own width is split between its ends.
    """
    totals = from_below(graph, widths[:, None])[:, 0]
    parents = graph.parents
    before = jnp.pad(jnp.cumsum(take(totals, graph.children).astype(jnp.int32)), (1, 0))
    eldest = take(before, take(graph.child_starts, parents))
    offsets = jnp.zeros_like(parents).at[graph.children].set(before[:-1]) - eldest
    margins = take(jnp.pad(widths, (0, 1)), parents) / 2
    return from_above(graph, (offsets + margins)[:, None])[:, 0], totals


def any_ancestor(graph: Graph, nodes: Nodes, luck: UInt32[Array, "..."], *, top: bool) -> Nodes:
    """Draws an ancestor of each node. A root gets the top, and with `top` any node may."""
    first, size = _extent(graph.starts, nodes)
    place = below(luck, jnp.maximum(size + top, 1))
    found = take(graph.ancestors, jnp.minimum(first + place, len(graph.ancestors) - 1))
    return jnp.where(place < size, found, len(graph.children))


def draw_extra_parents(graph: Graph, random_bits: UInt32[Array, " nodes"]) -> Nodes:
    """Draws a direct parent outside the tree for each node. One without gets its tree parent."""
    if not len(graph.extra_parents):
        return graph.parents
    start, size = _extent(graph.extra_starts, jnp.arange(len(random_bits)))
    index = start + below(random_bits, jnp.maximum(size, 1))
    drawn = take(graph.extra_parents, jnp.minimum(index, len(graph.extra_parents) - 1))
    return jnp.where(size > 0, drawn, graph.parents)


def any_child(graph: Graph, nodes: Nodes, luck: UInt32[Array, "..."]) -> Nodes:
    """Draws a child of each node or of the top. A leaf gets itself."""
    first, size = _extent(graph.child_starts, nodes)
    place = jnp.minimum(first + below(luck, jnp.maximum(size, 1)), len(graph.children) - 1)
    return jnp.where(size > 0, take(graph.children, place), nodes)


def are_ancestors(graph: Graph, others: Int[Array, "count nodes"]) -> Bool[Array, "count nodes"]:
    """Whether each of `others` is an ancestor of its column's node, by binary search."""
    first, stop = graph.starts[:-1], graph.starts[1:]

    def ancestor_at(places: Nodes) -> Nodes:
        found = take(graph.ancestors, jnp.clip(places, 0, len(graph.ancestors) - 1))
        return jnp.where(places < stop, found, len(first))

    def halve(places: Nodes, stride: Nodes) -> tuple[Nodes, None]:
        return places + stride * (ancestor_at(places + stride - 1) < others), None

    places, _ = lax.scan(halve, jnp.broadcast_to(first, others.shape), graph.strides)
    return ancestor_at(places) == others


def below(luck: UInt32[Array, "..."], size: Nodes | int) -> Nodes:
    """Draws a number from 0 to just below `size`, which must be positive."""
    return lax.rem(*jnp.broadcast_arrays(luck, jnp.uint32(size))).astype(jnp.int32)


def _extent(starts: Any, nodes: Nodes) -> tuple[Nodes, Nodes]:
    first = take(starts, nodes)
    return first, take(starts, nodes + 1) - first
