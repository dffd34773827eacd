"""Exact search among a table's rows: by cosine or hyperbolic distance, and by CSLS."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxembed import geometry, neighbors
from jaxembed.core import tiles
from jaxembed.core.linalg import matmul
from jaxembed.host import distances
from jaxembed.host.embeddings import Embeddings
from jaxembed.neighbors import CSLS_NEIGHBORHOOD, Neighbors
from jaxembed.workflows.runtime import repeatable
from jaxembed.workflows.runtime.chunked import map_chunks

Queries = Float[np.ndarray, "queries width"]
Mask = Bool[np.ndarray, "queries candidates"]

# Hubness among so many source words near it is a cheap lower bound on a word's among all.
_BOUND_WORDS, _BOUND_CHUNK = 2048, 256
_SPARE_CANDIDATES = 16
_SMALL_CHUNK = 64


class Index:
    """Keeps a table's rows on the device, to search. Rows of zeros are hidden.

    A table that lies far out is searched on the host instead, in float64.
    """

    def __init__(self, table: Embeddings) -> None:
        self._table, self._space = table, geometry.get(table.geometry, table.factors)
        self._ruler = distances.Ruler(table.vectors, table.factors) if table.far else None
        self._keys: Any = self._ruler or _normalized(table.vectors, self._space)
        self._hidden = np.where(table.filled, 0, -np.inf).astype(np.float32)
        self._chunk = 1

    def search(self, queries: Queries, k: int, bias: np.ndarray | float = 0) -> Neighbors:
        """Finds up to `k` rows with the largest similarity plus `bias`, as NumPy arrays."""
        if self._ruler:
            return _search_far(queries, self._ruler, self._hidden + bias, k)
        on_device = jax.device_put(np.float32(self._hidden + bias))
        fixed = self._keys, on_device, min(k, len(self._keys)), self._space
        size = self.chunk_for(len(queries)) if len(queries) > 1 else 1
        return map_chunks(lambda chunk: _search(chunk, *fixed), size, queries, label="searching")

    def hubness(self, queries: Queries) -> Float[np.ndarray, " queries"]:
        """Measures the mean similarity of each query to its nearest rows."""
        scores = np.asarray(self.search(queries, CSLS_NEIGHBORHOOD).scores)
        return scores.mean(axis=1, where=scores > -np.inf)

    def least_hubness(self, queries: Queries) -> Float[np.ndarray, " queries"]:
        """Gives lower bounds on `hubness`: similar queries share a search among rows near them."""
        table, bounds = self._table, np.empty(len(queries), np.float32)
        own, asked = (table.space.without_time(rows) for rows in (table.vectors, queries))
        chunks = np.split(_by_likeness(asked), range(_BOUND_CHUNK, len(asked), _BOUND_CHUNK))
        lengths = np.maximum(np.sqrt(np.einsum("rw,rw->r", own, own)), 1e-30)
        for batch in itertools.batched(chunks, _BOUND_CHUNK // 8):
            nearness = np.stack([asked[chunk].mean(axis=0) for chunk in batch]) @ own.T / lengths
            nearest = np.argpartition(nearness + self._hidden, -_BOUND_WORDS)[:, -_BOUND_WORDS:]
            found = [
                _hubness_among(
                    queries[np.resize(chunk, _BOUND_CHUNK)], self._keys, rows, self._space
                )
                for chunk, rows in zip(batch, nearest, strict=True)
            ]
            for chunk, each in zip(batch, found, strict=True):
                bounds[chunk] = np.asarray(each)[: len(chunk)]
        return bounds

    def chunk_for(self, count: int) -> int:
        """How many queries to search at a time. It never shrinks, to spare another compilation."""
        if count > self._chunk:
            self._chunk = _SMALL_CHUNK if count <= _SMALL_CHUNK else tiles.of_search().queries
        return self._chunk


class CslsIndex:
    """Ranks target rows by `CSLS = 2 similarity(x, y) - r(x) - r(y)`.

    `r(y)` needs a search of the whole source, so it starts as a lower bound and is made exact only
    for rows that then rank high. Once those at the top are exact, no other row can pass them.
    """

    def __init__(self, source: Embeddings, target: Embeddings) -> None:
        self._sources, self._targets, self._vectors = Index(source), Index(target), target.vectors
        bounded = source.filled.sum() > _BOUND_WORDS and not source.far
        measure = self._sources.least_hubness if bounded else self._sources.hubness
        self._hubness = measure(target.vectors)
        self._exact = np.full(len(target), not bounded)

    def search(self, queries: Queries, k: int) -> Neighbors:
        """Finds the `k` best target rows of each query, with their CSLS."""

        def doubts(exact: Mask, found: Neighbors, numbers: np.ndarray) -> tuple[Mask, Any]:
            return ~exact & (np.arange(exact.shape[1]) < k), found.scores[:, :k][:, -1]

        scores, rows = self._settle(queries, 2 * k + _SPARE_CANDIDATES, doubts)
        return Neighbors(2 * scores[:, :k] - self._targets.hubness(queries)[:, None], rows[:, :k])

    def place(self, queries: Queries, k: int, answers: Int[np.ndarray, " queries"]) -> Neighbors:
        """Finds where among the best `k` each answer is, far faster. Other places may be wrong."""
        self._make_exact(answers)

        def doubts(exact: Mask, found: Any, numbers: np.ndarray) -> tuple[Mask, Any]:
            ahead = ~np.logical_or.accumulate(found.rows == answers[numbers, None], axis=1)
            lacking = k - np.sum(ahead & exact, axis=1, keepdims=True)
            # Nothing matters past the answer, or past k rows that are surely ahead of it.
            matters = np.sum(ahead & (np.cumsum(exact, axis=1) < k), axis=1)
            lowest = found.scores[np.arange(len(exact)), np.minimum(matters, exact.shape[1] - 1)]
            listed = ~ahead[:, -1] & (lacking[:, 0] <= 0)
            doubtful = ahead & ~exact & (np.cumsum(~exact, axis=1) <= lacking)
            return doubtful, np.where(listed, np.inf, lowest)

        scores, rows = self._settle(queries, 4 * k, doubts)
        return Neighbors(scores[:, :k], rows[:, :k])

    def _settle(self, queries: Queries, depth: int, doubts: Callable[..., Any]) -> Neighbors:
        """Makes the candidates exact that `doubts` marks, until it marks none.

        It also gives the lowest score that matters. If a row that the search left out could reach
        that, the query is searched for again.
        """
        numbers = np.arange(len(queries))
        best: Any = None
        while len(numbers):
            found: Any = self._targets.search(queries[numbers], depth, -self._hubness / 2)
            left_out = np.where(depth < len(self._exact), found.scores[:, -1], -np.inf)
            similarities, rows = found.scores + self._hubness[found.rows] / 2, found.rows
            while (doubt := doubts(self._exact[found.rows], found, numbers))[0].any():
                doubtful, spare = found.rows[doubt[0]], found.rows[doubt[0].any(axis=1)].T
                self._make_exact(doubtful, spare.ravel())
                scores = similarities - self._hubness[rows] / 2
                order = np.argsort(-scores, axis=1, kind="stable")
                found = Neighbors._make(np.take_along_axis(a, order, 1) for a in (scores, rows))
            best = best or found
            best.scores[numbers], best.rows[numbers] = found
            numbers = numbers[left_out > doubt[1]]
        return best

    def _make_exact(self, rows: Int[np.ndarray, " rows"], spare: np.ndarray | None = None) -> None:
        """`spare` rows fill what would be padding, which can save another round."""
        rows = np.unique(rows[~self._exact[rows]])
        if spare is not None:
            spare = spare[~self._exact[spare] & ~np.isin(spare, rows)]
            spare = spare[np.sort(np.unique(spare, return_index=True)[1])]
            rows = np.append(rows, spare[: -len(rows) % self._sources.chunk_for(max(len(rows), 2))])
        if len(rows):
            self._hubness[rows] = self._sources.hubness(self._vectors[rows])
            self._exact[rows] = True


def scores_of(table: Embeddings, x: distances.Rows, y: distances.Rows) -> Any:
    """Gives the cosines or distances of rows in a table's geometry, accurately at any radius."""
    if table.far:
        return distances.between(x, y, table.factors)
    return repeatable.jit(geometry.get(table.geometry, table.factors).score)(x, y)


def _search_far(
    queries: Queries, ruler: distances.Ruler, bias: Float[np.ndarray, " keys"], k: int
) -> Neighbors:
    factors, k = ruler.points.time.shape[1], min(k, len(bias))
    found: Any = Neighbors._make(np.empty((len(queries), k), kind) for kind in (float, np.int32))
    for number, view in enumerate(ruler.views(distances.Points.of(queries, factors))):
        costs = view - bias / factors
        rows = np.flatnonzero(costs <= np.partition(costs, k - 1)[k - 1])
        rows = rows[np.argsort(costs[rows], kind="stable")[:k]]
        found.scores[number], found.rows[number] = -factors * (1 + costs[rows]), rows
    return found


@repeatable.with_static("space")
def _normalized(rows: Float[Array, "rows width"], space: geometry.Geometry) -> Array:
    return space.normalize(rows)


@repeatable.with_static("k", "space")
def _search(
    queries: Float[Array, "queries width"],
    keys: Float[Array, "keys width"],
    bias: Float[Array, " keys"],
    k: int,
    space: geometry.Geometry,
) -> Neighbors:
    return neighbors.top_k(space.dual(space.normalize(queries)), keys, k, bias=bias)


@repeatable.with_static("space")
def _hubness_among(queries: Array, keys: Array, rows: Array, space: geometry.Geometry) -> Array:
    scores = matmul(space.dual(space.normalize(queries)), keys[rows].T)
    return jax.lax.top_k(scores, CSLS_NEIGHBORHOOD)[0].mean(axis=1)


def _by_likeness(rows: Queries) -> Int[np.ndarray, " queries"]:
    """Orders rows so that similar ones come together, by halving them along their widest spread."""
    if len(rows) <= _BOUND_CHUNK:
        return np.arange(len(rows))
    sample = rows[:: math.ceil(len(rows) / _BOUND_CHUNK)]
    sample = sample - sample.mean(axis=0)
    axis = sample[0]
    for _ in range(4):
        axis = sample @ axis @ sample
        axis /= np.abs(axis).max() or 1
    order = np.argsort(rows @ axis)
    halves = np.split(order, [math.ceil(len(rows) / _BOUND_CHUNK) // 2 * _BOUND_CHUNK])
    return np.concatenate([half[_by_likeness(rows[half])] for half in halves])
