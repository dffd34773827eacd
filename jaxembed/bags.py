"""Sums of a table's rows over bags of any size: a document's words, or a word's n-grams."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Integer, Real

from jaxembed import lorentz, segments
from jaxembed.core.factors import join, split
from jaxembed.core.gather import take

BLOCK = 8  # A CPU sums so many rows in one pass, without storing them.
_CACHED_BLOCKS = 512


class Bags(NamedTuple):
    """Weighted lists of row numbers, cut into blocks of equal size.

    Attributes:
        members: The row numbers.
        weights: Their weights; 0 where a block is not full.
        owners: The bag that each block belongs to.
    """

    members: Int[Any, "blocks block"]
    weights: Float[Any, "blocks block"]
    owners: Int[Any, " blocks"]


def pack(
    members: Integer[np.ndarray, " n"],
    weights: Real[np.ndarray, " n"],
    sizes: Integer[np.ndarray, " bags"],
    blocks: int | None = None,
) -> Bags:
    """Cuts bags into blocks. It runs in NumPy, since the shapes depend on the sizes.

    Args:
        members: The first bag's row numbers, then the second's, and so on.
        weights: A weight for each.
        sizes: How many each bag has.
        blocks: Pads to so many blocks, so that calls can share a compilation.

    Returns:
        The bags.

    >>> print(bags.pack(np.array([2, 0, 1]), np.ones(3), np.array([2, 1])).owners)
    [0 1]
    """
    each = -(-sizes // BLOCK)
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), each)
    owners = np.pad(owners, (0, (blocks or max(len(owners), 1)) - len(owners)))
    padding = BLOCK * each - sizes
    places = np.arange(len(members)) + np.repeat(np.cumsum(padding) - padding, sizes)
    packed = [np.zeros(BLOCK * len(owners), kind) for kind in (np.int32, np.float32)]
    packed[0][places], packed[1][places] = members, weights
    return Bags(packed[0].reshape(-1, BLOCK), packed[1].reshape(-1, BLOCK), owners)


def transposed(bags: Bags) -> Bags:
    """Lists, for each row, the bags that hold it. It runs in NumPy, as `pack` does.

    Args:
        bags: Bags of rows.

    Returns:
        A bag for each row, whose members are the numbers of `bags`, with the same weights.

    >>> print(bags.transposed(bags.pack(np.array([1, 1]), np.ones(2), np.array([1, 1]))).owners)
    [1]
    """
    members, weights = (np.ravel(array) for array in bags[:2])
    used = np.flatnonzero(weights)
    # Sorting each place with its member is several times faster than a stable argsort.
    order = np.sort(members[used].astype(np.int64) << 32 | used) & 0xFFFFFFFF
    return pack(np.asarray(bags.owners)[order // BLOCK], weights[order], np.bincount(members[used]))


def sums(table: Float[Array, "rows width"], bags: Bags, count: int) -> Float[Array, "count width"]:
    """Sums each bag's rows, with their weights. The bits are the same on every run.

    Args:
        table: The rows.
        bags: Their numbers and weights.
        count: How many bags there are. Static under `jit`.

    Returns:
        The sums; zeros for an empty bag.

    >>> packed = bags.pack(np.array([2, 0, 1]), np.ones(3), np.array([2, 1]))
    >>> print(bags.sums(jnp.array([[1.0], [2.0], [4.0]]), packed, 2).T)
    [[5. 2.]]
    """
    return _totals(lambda members, owners: take(table, members), bags, count)


def centroids(
    table: Float[Array, "rows width"], bags: Bags, count: int, factors: int = 1
) -> Float[Array, "count width"]:
    """Gives each bag's `lorentz.centroid`, as accurately as that does.

    Args:
        table: Points on hyperboloids.
        bags: Their numbers and weights.
        count: How many bags there are. Static under `jit`.
        factors: How many points lie side by side in a row. Static under `jit`.

    Returns:
        The centroids; the origin for an empty bag.

    >>> packed = bags.pack(np.array([0, 1]), np.ones(2), np.array([2]))
    >>> print(bags.centroids(jnp.array([[0.75, 1.25], [-0.75, 1.25]]), packed, 1))
    [[0. 1.]]
    """
    points = split(lorentz.project(table, factors), factors)
    total = split(sums(join(points), bags, count), factors)
    time = jnp.where(total[..., -1] > 0, total[..., -1], 1)
    mean = total[..., :-1] / time[..., None]

    def gap(members: Array, owners: Array) -> Array:
        own = take(points, members)
        apart = own[..., :-1] / own[..., -1:] - mean[owners]
        return 1 / own[..., -1] + own[..., -1] * jnp.sum(apart**2, axis=-1)

    gaps = _totals(gap, bags, count) / time
    return join(lorentz.lift(mean * lax.rsqrt(jnp.where(gaps > 0, gaps, 1))[..., None]))


def _totals(term: Callable[[Array, Array], Array], bags: Bags, count: int) -> Array:
    """Sums `term(members, owners)` over each bag, with the members' weights."""

    def block_sums(part: Bags) -> Array:
        columns = zip(part.members.T, part.weights.T, strict=True)
        terms = (term(members, part.owners) * weights[:, None] for members, weights in columns)
        return sum(terms, next(terms))

    def in_parts(bags: Bags) -> Array:
        """Keeps the blocks' sums in the cache."""
        size = min(_CACHED_BLOCKS, len(bags.owners))
        padding = [(0, -len(bags.owners) % size), (0, 0)]
        parts = Bags(*(jnp.pad(a, padding[: a.ndim]).reshape(-1, size, *a.shape[1:]) for a in bags))
        like = term(bags.members[:1, 0], bags.owners[:1])
        start = jnp.zeros_like(like, shape=(count, like.shape[1]))
        return lax.scan(lambda sums, p: (sums.at[p.owners].add(block_sums(p)), None), start, parts)[
            0
        ]

    def at_once(bags: Bags) -> Array:
        return segments.fixed_point_sum(block_sums(bags), bags.owners, count)

    return lax.platform_dependent(Bags(*map(jnp.asarray, bags)), cpu=in_parts, default=at_once)
