"""Exact search for the keys that have the largest inner product with each query.

It scores a *tile* of queries and keys at a time, so memory does not grow with queries x keys. For
cosine or hyperbolic distance, search with `dual(normalize(queries))` among `normalize(keys)` from
`jaxembed.geometry`.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, Shaped

from jaxembed.core import tiles
from jaxembed.core.linalg import matmul
from jaxembed.errors import InputError
from jaxembed.segments import segment_sum

CSLS_NEIGHBORHOOD = 10
_GROUP, _HUBNESS_GROUPS = 32, 160


class Neighbors(NamedTuple):
    """The best keys of each query, best first.

    Attributes:
        scores: Their scores. Minus infinity means that no key was left to fill the place.
        rows: Their rows among the keys.
    """

    scores: Float[Array, "*queries k"]
    rows: Int[Array, "*queries k"]


@functools.partial(jax.jit, static_argnames="k")
def top_k(
    queries: Float[Array, "queries width"],
    keys: Float[Array, "keys width"],
    k: int,
    *,
    bias: Float[Array, " keys"] | None = None,
) -> Neighbors:
    """Finds each query's best keys.

    Args:
        queries: The vectors to search for.
        keys: The vectors to search among.
        k: How many to find. Static under `jit`.
        bias: Added to each key's scores. Minus infinity hides a key.

    Returns:
        The `k` largest values of `query @ key + bias`, and their keys' rows.

    >>> keys = jnp.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]])
    >>> print(*neighbors.top_k(keys[:1], keys, 2))
    [[1.  0.6]] [[0 2]]
    """
    if queries.ndim != 2 or keys.shape[1:] != queries.shape[1:] or not 0 < k <= len(keys):
        raise InputError(f"cannot find {k} of {keys.shape} keys for {queries.shape} queries")
    bias = jnp.zeros(len(keys), keys.dtype) if bias is None else bias
    found = lax.map(lambda tile: _search(tile, keys, bias, k), _cut(queries, tiles.of_search()))
    return Neighbors(*(field.reshape(-1, k)[: len(queries)] for field in found))


def hubness(
    queries: Float[Array, "queries width"],
    keys: Float[Array, "keys width"],
    neighborhood: int = CSLS_NEIGHBORHOOD,
    *,
    bias: Float[Array, " keys"] | None = None,
) -> Float[Array, " queries"]:
    """Measures how crowded the surroundings of each query are. A *hub* is near to many keys.

    Args:
        queries: The vectors to search for.
        keys: The vectors to search among.
        neighborhood: How many nearest keys count.
        bias: As for `top_k`. It only decides which keys are nearest.

    Returns:
        The mean score of each query's nearest keys: `r` in `CSLS = 2 score - r(x) - r(y)`.

    >>> keys = jnp.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]])
    >>> print(neighbors.hubness(keys, keys, 2))
    [0.8 0.9 0.9]
    """
    # Only the chosen keys are scored again with a gradient, which is far cheaper than the search's.
    found = top_k(*map(lax.stop_gradient, (queries, keys)), min(neighborhood, len(keys)), bias=bias)
    chosen = _take(jnp.asarray(keys), found.rows).mean(
        axis=1, where=found.scores[..., None] > -jnp.inf
    )
    return jnp.sum(queries * chosen, axis=1)


def csls_top_k(
    queries: Float[Array, "queries width"],
    keys: Float[Array, "keys width"],
    sources: Float[Array, "sources width"],
    k: int,
) -> Int[Array, "queries k"]:
    """Finds each query's best keys by CSLS, which marks down keys that are near to everything.

    Args:
        queries: The vectors to search for.
        keys: The vectors to search among.
        sources: Vectors of the queries' kind, among which each key's `hubness` is measured.
        k: How many to find. Static under `jit`.

    Returns:
        The rows of the best keys, best first.

    >>> keys = jnp.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]])
    >>> print(neighbors.csls_top_k(keys[:1], keys, keys, 2))
    [[0 2]]
    """
    return top_k(queries, keys, k, bias=-hubness(keys, sources) / 2).rows


@functools.partial(jax.jit, static_argnames="k")
def top_k_with_hubness(
    queries: Float[Array, "queries width"], keys: Float[Array, "keys width"], k: int
) -> tuple[Neighbors, Float[Array, " keys"]]:
    """Does what `top_k` does, and estimates each key's `hubness` from the same products.

    The queries are dealt into 160 groups, and only a group's best counts for a key. So the estimate
    is a little low when two of its nearest queries are in one group.

    Args:
        queries: The vectors to search for.
        keys: The vectors to search among.
        k: How many to find. Static under `jit`.

    Returns:
        Each query's best keys, and each key's hubness among the queries.

    >>> keys = jnp.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]])
    >>> print(neighbors.top_k_with_hubness(keys[:2], keys, 1)[1])
    [0.5 0.5 0.7]
    """
    count = min(len(queries), _HUBNESS_GROUPS)
    places = jnp.arange(math.ceil(len(queries) / count) * count).reshape(-1, count).T
    queries = jnp.asarray(queries)

    def search(group: Int[Array, " size"]) -> tuple[Neighbors, Float[Array, " keys"]]:
        # A group that is one short has its first query twice.
        scores = matmul(queries[jnp.where(group < len(queries), group, group[0])], keys.T)
        best, columns = _shortlist(scores, k)
        best, order = lax.top_k(best, k)
        return Neighbors(best, jnp.take_along_axis(columns, order, axis=1)), scores.max(axis=0)

    found, nearest = lax.map(search, places)
    found = Neighbors._make(field.swapaxes(0, 1).reshape(-1, k)[: len(queries)] for field in found)
    return found, lax.top_k(nearest.T, min(CSLS_NEIGHBORHOOD, count))[0].mean(axis=1)


def best_for_sums(
    basis: Float[Array, "basis width"],
    terms: Int[Array, "queries terms"],
    weights: Float[Array, "queries terms"],
    keys: Float[Array, "keys width"],
    basis_classes: Int[Array, " basis"],
    key_classes: Int[Array, " keys"],
) -> Int[Array, " queries"]:
    """Finds the best key for queries that are weighted sums of a few vectors, as analogies are.

    Only `basis` is multiplied by the keys, so this is fast when many queries use the same vectors.

    Args:
        basis: The vectors that the queries are made of.
        terms: Which of them each query uses.
        weights: With what weights.
        keys: The vectors to search among.
        basis_classes: A label for each basis vector, such as its word.
        key_classes: A label for each key. A key is passed over if its label is negative, or is that
            of one of the query's terms.

    Returns:
        The row of each query's best key, or -1 if none is left.

    >>> keys = jnp.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]])
    >>> words, terms = jnp.arange(3), jnp.array([[0, 1]])
    >>> print(neighbors.best_for_sums(keys, terms, jnp.ones((1, 2)), keys, words, words))
    [2]
    """
    size = min(len(keys), tiles.of_sums().keys)
    queries = [_cut(x, tiles.of_sums()).mT for x in (terms, weights)]
    countdown = jnp.arange(size, 0, -1, dtype=jnp.float32)

    def merge(best: Neighbors, first: Int[Array, ""]) -> tuple[Neighbors, None]:
        start = jnp.minimum(first, len(keys) - size)
        tile, classes = (lax.dynamic_slice_in_dim(x, start, size) for x in (keys, key_classes))
        hidden = (basis_classes[:, None] == classes) | (classes < 0)
        products = jnp.where(hidden, jnp.nan, matmul(basis, tile.T))  # NaN survives any sign.

        def search(part: list[Array]) -> Neighbors:
            sums = sum(
                w[:, None] * products.at[t].get(mode="clip") for t, w in zip(*part, strict=True)
            )
            sums = jnp.where(jnp.isnan(sums), -jnp.inf, sums)
            top = sums.max(axis=1)
            # On a CPU, two maxima are far faster than `argmax`.
            column = size - jnp.where(sums == top[:, None], countdown, 0).max(axis=1)
            return Neighbors(top, start + column.astype(jnp.int32))

        found = lax.map(search, queries)
        better = found.scores > best.scores
        return jax.tree.map(functools.partial(jnp.where, better), found, best), None

    shape = queries[0].shape[::2]
    nothing = Neighbors(jnp.full(shape, -jnp.inf, keys.dtype), jnp.full(shape, -1, jnp.int32))
    best, _ = lax.scan(merge, nothing, jnp.arange(0, len(keys), size, dtype=jnp.int32))
    return best.rows.ravel()[: len(terms)]


def _cut(queries: Shaped[Array, "queries n"], most: tiles.Tile) -> Shaped[Array, "tiles size n"]:
    """Cuts queries into the fewest tiles of one size, padded with zeros."""
    count = max(1, math.ceil(len(queries) / most.queries))
    size = math.ceil(len(queries) / count)
    padded = jnp.pad(queries, [(0, count * size - len(queries)), (0, 0)])
    return padded.reshape(count, size, queries.shape[1])


def _take(
    keys: Float[Array, "keys width"], rows: Int[Array, "queries k"]
) -> Float[Array, "queries k width"]:
    """`keys[rows]`, with a gradient that adds up repeated rows to the same bits on every run.

    It is put as the solution of `x = keys, y - x[rows] = 0`, because only a linear solve can be
    given its own transpose and keep both `jvp` and `vmap`.
    """
    ids, n = rows.ravel(), len(keys)
    solution = lax.custom_linear_solve(
        lambda xy: jnp.vstack([xy[:n], xy[n:] - xy[:n][ids]]),
        jnp.vstack([keys, jnp.zeros_like(keys[ids])]),
        solve=lambda _, b: jnp.vstack([b[:n], b[n:] + b[:n][ids]]),
        transpose_solve=lambda _, b: jnp.vstack([b[:n] + segment_sum(b[n:], ids, n), b[n:]]),
    )
    return solution[n:].reshape(*rows.shape, keys.shape[1])


def _search(
    queries: Float[Array, "queries width"],
    keys: Float[Array, "keys width"],
    bias: Float[Array, " keys"],
    k: int,
) -> Neighbors:
    count = math.ceil(len(keys) / tiles.of_search().keys)
    size = len(keys) if count == 1 else math.ceil(len(keys) / (count * _GROUP)) * _GROUP

    def merge(best: Neighbors, first: Int[Array, ""]) -> tuple[Neighbors, None]:
        # The last tile moves back to fit, and hides the keys that it then sees again.
        start = jnp.minimum(first, len(keys) - size)
        tile, tile_bias = (lax.dynamic_slice_in_dim(x, start, size) for x in (keys, bias))
        tile_bias = jnp.where(start + jnp.arange(size) >= first, tile_bias, -jnp.inf)
        scores, columns = _shortlist(matmul(queries, tile.T) + tile_bias, k)
        scores, order = lax.top_k(jnp.concatenate([best.scores, scores], axis=1), k)
        rows = jnp.concatenate([best.rows, start + columns], axis=1)
        return Neighbors(scores, jnp.take_along_axis(rows, order, axis=1)), None

    shape, dtype = (len(queries), k), jnp.result_type(queries, keys, bias)
    nothing = Neighbors(jnp.full(shape, -jnp.inf, dtype), jnp.zeros(shape, jnp.int32))
    return lax.scan(merge, nothing, jnp.arange(count, dtype=jnp.int32) * size)[0]


def _shortlist(scores: Float[Array, "queries keys"], k: int) -> Neighbors:
    """Narrows the keys down to the k groups with the best maxima, which hold the k best scores."""
    count, size = scores.shape
    groups = math.ceil(size / _GROUP)
    scores = jnp.pad(scores, [(0, 0), (0, groups * _GROUP - size)], constant_values=-jnp.inf)
    _, chosen = lax.top_k(scores.reshape(count, groups, _GROUP).max(axis=2), min(k, groups))
    members = jnp.take_along_axis(scores.reshape(count, groups, _GROUP), chosen[..., None], axis=1)
    columns = chosen[..., None] * _GROUP + jnp.arange(_GROUP, dtype=jnp.int32)
    return Neighbors(members.reshape(count, -1), columns.reshape(count, -1))
