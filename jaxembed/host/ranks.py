"""Ranks each node's ancestors among the other nodes, as Nickel and Kiela score a hierarchy."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxembed.host import distances
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.taxonomy import Ids, Taxonomy

Viewers = Int[np.ndarray, " viewers"]
# Some nodes in ascending order, and how far each is from one viewer, in any unit. They include the
# viewer, its ancestors and all that are as near as one of those.
View = tuple[Int[np.ndarray, " nodes"], Float[np.ndarray, " nodes"]]

_CHUNK = 64


class IsAMetrics(NamedTuple):
    """How well the vectors alone answer is-a queries about some nodes.

    Attributes:
        precision: The fraction of yes answers that are pairs of a node and an ancestor; 1 if none.
        recall: The fraction of such pairs that get a yes.
    """

    precision: float
    recall: float


def viewers(usable: Bool[np.ndarray, " nodes"], most: int) -> Viewers:
    """Gives the usable nodes, or if there are too many, a sample that is always the same."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(usable))[:most])


def by_distance(taxonomy: Taxonomy, table: Embeddings, viewers: Viewers) -> Iterator[View]:
    """Gives each viewer's view of a table that has a row for each node, in its own geometry."""
    chunks = np.split(viewers, range(_CHUNK, len(viewers), _CHUNK))
    if table.geometry == "euclidean":
        rows = table.vectors / np.linalg.norm(table.vectors, axis=1, keepdims=True)
        for chunk in chunks:
            yield from zip(itertools.repeat(np.arange(len(rows))), -rows[chunk] @ rows.T)
        return
    ruler = distances.Ruler(table.vectors, table.factors)
    for chunk in chunks:
        own, above = ruler.points.at(chunk), list(map(taxonomy.ancestors_of, chunk))
        places = np.repeat(np.arange(len(chunk)), list(map(len, above)))
        apart = distances.excess(own.at(places), ruler.points.at(np.hstack(above)))
        limits = np.zeros(len(chunk))
        np.maximum.at(limits, places, apart)
        nodes = np.flatnonzero(ruler.reached(own, limits))
        yield from zip(itertools.repeat(nodes), ruler.views(own, nodes))


def score(
    taxonomy: Taxonomy,
    viewers: Viewers,
    views: Iterable[View],
    get_filtered_nodes: Callable[[int], Ids] | None = None,
) -> tuple[float, float]:
    """Gives the mean rank over pairs, and the mean of the viewers' average precisions.

    An ancestor's rank is 1 plus the nodes that are as near or nearer, and are no ancestors.
    The nodes that `get_filtered_nodes` returns for a viewer do not count against it either.
    """
    passed = pairs = precision = 0.0
    for viewer, (nodes, view) in zip(viewers.tolist(), views, strict=True):
        ancestors = nodes.searchsorted(taxonomy.ancestors_of(viewer))
        wanted = np.sort(view[ancestors])
        view[ancestors] = view[nodes.searchsorted(viewer)] = np.inf
        if get_filtered_nodes:
            filtered = get_filtered_nodes(viewer)
            indices = np.minimum(nodes.searchsorted(filtered), len(nodes) - 1)
            view[indices[nodes[indices] == filtered]] = np.inf
        wrong = np.searchsorted(np.sort(view[view <= wanted[-1]]), wanted, "right")
        right = np.arange(1, len(wanted) + 1)
        passed, pairs = passed + wrong.sum(), pairs + len(wanted)
        precision += (right / (right + wrong)).sum() / len(right)
    return float(1 + passed / pairs), float(precision / len(viewers))


def compute_is_a_metrics(taxonomy: Taxonomy, table: Embeddings, query_nodes: Viewers) -> IsAMetrics:
    """Asks whether each of `query_nodes` is a kind of every node. `table` has a row per node."""
    ruler = distances.Ruler(table.vectors, table.factors)
    radii = ruler.points.excess_from_origin
    # A leaf's cap holds almost nothing, so a pass of `reached` leaves few candidates to measure.
    yes_count = correct_count = 0
    for chunk in np.split(query_nodes, range(_CHUNK, len(query_nodes), _CHUNK)):
        queries = ruler.points.at(chunk)
        candidates = np.flatnonzero(ruler.reached(queries, radii[chunk]))
        for node, view in zip(chunk.tolist(), ruler.views(queries, candidates), strict=True):
            answers = candidates[np.maximum(view, radii[candidates]) < radii[node]]
            yes_count += len(answers)
            correct_count += int(np.isin(answers, taxonomy.ancestors_of(node)).sum())
    pair_count = int(np.diff(taxonomy.starts)[query_nodes].sum())
    return IsAMetrics(correct_count / yes_count if yes_count else 1.0, correct_count / pair_count)
