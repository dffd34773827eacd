"""RCSLS (Joulin et al. 2018): improves a map between languages by gradient descent.

Its loss is the same measure, CSLS, by which translations are later looked up.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxembed import bags, neighbors
from jaxembed.core import affine
from jaxembed.core.affine import Maps, Projection
from jaxembed.core.linalg import cross, matmul, row_sums
from jaxembed.geometry import unit

_MOMENTUM, _OFFSET_RATE, _RIVALS = 0.5, 2, 32


class Moments(NamedTuple):
    """What the optimiser remembers of the gradients of the corrections.

    Attributes:
        mean: Their running mean.
        squares: The sum of their squares.
        steps: How many there were.
    """

    mean: Maps
    squares: Maps
    steps: Float[Array, ""]


def loss(
    x: Float[Array, "pairs width"],
    y: Float[Array, "pairs width"],
    x_pool: Float[Array, "sources width"],
    y_pool: Float[Array, "targets width"],
) -> Float[Array, ""]:
    """Measures how poorly translations stand out from other near words. All rows have length 1.

    Args:
        x: Source words, in the shared space.
        y: Their translations.
        x_pool: The source words among which the neighbours of `y` are found.
        y_pool: The target words among which the neighbours of `x` are found.

    Returns:
        Minus the mean CSLS of the pairs.

    >>> x = jnp.eye(2)
    >>> print(rcsls.loss(x, x, x, x), rcsls.loss(x, x[::-1], x, x))
    -1.0 1.0
    """
    hubness = neighbors.hubness(x, y_pool) + neighbors.hubness(y, x_pool)
    return jnp.mean(hubness - 2 * jnp.sum(x * y, axis=1))


def no_moments(maps: Maps) -> Moments:
    """Gives the optimiser's state before the first call of `refine`.

    Args:
        maps: The maps to refine.

    Returns:
        Zeros.

    >>> maps = alignment.Maps(jaxembed.Projection(jnp.eye(2), jnp.zeros(2)), None)
    >>> print(rcsls.no_moments(maps).steps)
    0.0
    """
    width = len(maps.source.offset)
    zero = Projection(*(jnp.asarray(np.zeros(s, np.float32)) for s in [(width, width), (width,)]))
    zeros = Maps(zero, None if maps.target is None else zero)
    return Moments(zeros, zeros, jnp.asarray(np.zeros((), np.float32)))


@functools.partial(jax.jit, static_argnames="search_width")
def refine(
    maps: Maps,
    moments: Moments,
    x: Float[Array, "sources x_width"],
    y: Float[Array, "targets y_width"],
    pairs: Int[Array, "pairs 2"],
    rates: Float[Array, " steps"],
    search_width: int | None = None,
) -> tuple[Maps, Moments]:
    """Lowers `loss` by a few steps of Adam on an affine correction after each map.

    A search costs more than a step, so each word's 32 nearest rivals are found once, and each step
    picks the nearest ten of those. They go stale, so call it again after about five steps.

    Args:
        maps: A rough alignment of Euclidean spaces.
        moments: From `no_moments`, or from the call before.
        x: Frequent source words, before the map.
        y: Frequent target words.
        pairs: Translations, as rows of those two.
        rates: The learning rate of each step, from about 0.004 down.
        search_width: Finds rivals by so many first columns only, which is faster and nearly as good
            if those are CCA's strongest. Static under `jit`.

    Returns:
        The maps with the corrections built in, and the moments.

    >>> x = jnp.eye(2)
    >>> rough = alignment.Maps(jaxembed.Projection(x + 0.5, jnp.zeros(2)), None)
    >>> pairs, rates = jnp.array([[0, 0], [1, 1]]), jnp.array([0.01])
    >>> better, _ = rcsls.refine(rough, rcsls.no_moments(rough), x, x, pairs, rates)
    >>> print(better.source.matrix[0, 1] < 0.5)
    True
    """
    shared = [
        unit(rows) if m is None else affine.apply(m, unit(rows))
        for m, rows in zip(maps, (x, y), strict=True)
    ]
    # One rate suits any data once the rows that the corrections see have about unit length.
    sizes = [jnp.sqrt(_column_sums(rows**2).sum() / len(rows)) for rows in shared]
    shared = [rows / size for rows, size in zip(shared, sizes, strict=True)]
    x, y = (_directions(rows)[0][:, :search_width] for rows in shared)
    rivals = [
        neighbors.top_k(queries, keys, min(_RIVALS, len(keys))).rows
        for queries, keys in [(x[pairs[:, 0]], y), (y[pairs[:, 1]], x)]
    ]

    def step(state: tuple[Maps, Moments], rate: Array) -> tuple[tuple[Maps, Moments], None]:
        corrections, (mean, squares, steps) = state
        slopes, steps = _slopes(corrections, shared, pairs, rivals), steps + 1
        mean = jax.tree.map(lambda m, g: _MOMENTUM * m + (1 - _MOMENTUM) * g, mean, slopes)
        squares = jax.tree.map(lambda s, g: s + g**2, squares, slopes)
        rate *= jnp.sqrt(steps) / (1 - _MOMENTUM**steps)

        def moved(value: Array, mean: Array, squares: Array) -> Array:
            own = rate * (_OFFSET_RATE if value.ndim == 1 else 1)
            return value - own * mean * lax.rsqrt(squares + 1e-16)

        return (
            jax.tree.map(moved, corrections, mean, squares),
            Moments(mean, squares, steps),
        ), None

    identity = affine.identity(shared[0].shape[1])
    start = Maps(identity, None if maps.target is None else identity)
    (corrections, moments), _ = lax.scan(step, (start, moments), rates)
    return Maps._make(
        m and c and affine.compose(m, Projection(c.matrix, c.offset * size))
        for m, c, size in zip(maps, corrections, sizes, strict=True)
    ), moments


def _links(x: Array, y: Array, pairs: Array, rivals: list[Array]) -> list[bags.Bags]:
    """Writes `loss` as a weighted sum of cosines: gives each side's words their terms in it."""
    sources, targets = pairs.T
    near_y, near_x = _nearest(x[sources], y, rivals[0]), _nearest(y[targets], x, rivals[1])
    terms = [
        (sources, targets, -2.0),
        (sources[:, None], near_y, 1 / near_y.shape[1]),
        (near_x, targets[:, None], 1 / near_x.shape[1]),
    ]
    columns = zip(*(jnp.broadcast_arrays(*term) for term in terms), strict=True)
    of_x, of_y, weights = (jnp.concatenate([part.ravel() for part in c]) for c in columns)
    weights = weights[:, None] / len(pairs)
    return [bags.Bags(of_y[:, None], weights, of_x), bags.Bags(of_x[:, None], weights, of_y)]


def _nearest(queries: Array, keys: Array, rivals: Int[Array, "queries rivals"]) -> Array:
    scores = lax.map(lambda rows: row_sums(queries * keys[rows])[0], rivals.T).T
    _, places = lax.top_k(scores, min(neighbors.CSLS_NEIGHBORHOOD, len(keys)))
    return jnp.take_along_axis(rivals, places, axis=1)


def _slopes(corrections: Maps, shared: list[Array], pairs: Array, rivals: list[Array]) -> Maps:
    """The gradient of `loss`. JAX's own would store a row for each link."""
    sides = [
        _directions(rows if correction is None else affine.apply(correction, rows))
        for correction, rows in zip(corrections, shared, strict=True)
    ]

    links = _links(sides[0][0], sides[1][0], pairs, rivals)

    def of_side(side: int) -> Projection:
        (own, scale), (other, _) = sides[side], sides[1 - side]
        pull = bags.sums(other, links[side], len(own))
        slope = scale * (pull - own * row_sums(pull * own)[0][:, None])
        return Projection(cross(shared[side], slope), _column_sums(slope))

    return Maps(of_side(0), None if corrections.target is None else of_side(1))


def _directions(rows: Array) -> tuple[Array, Array]:
    """Scales rows to length 1, and also gives the factors."""
    (squares,) = row_sums(rows**2)
    scale = lax.rsqrt(jnp.where(squares > 0, squares, 1))[:, None]
    return rows * scale, scale


def _column_sums(rows: Array) -> Array:
    """A product, unlike a long `sum`, rounds alike on any number of cores."""
    return matmul(jnp.ones(len(rows), rows.dtype), rows)
