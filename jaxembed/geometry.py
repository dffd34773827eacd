"""Operations on a table's rows that depend on whether it is Euclidean or hyperbolic.

`get` gives them for one geometry, so that the code which uses them need not know which it is.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Real

from jaxembed import lorentz
from jaxembed.core import affine
from jaxembed.core.affine import Projection
from jaxembed.core.factors import join, split
from jaxembed.options import GeometryName

_Vectors = Float[Array, "... width"]
_Scalars = Float[Array, "..."]


class Geometry(NamedTuple):
    """The operations of one geometry. They broadcast over all axes but a row's own.

    Attributes:
        dual: Negates any time coordinates, so that `dual(x) @ y` is the geometry's inner product.
        normalize: Prepares rows so that their inner product is their `similarity`.
        complete: Computes any time coordinates from the other coordinates.
        retract: Scales Euclidean rows to length 1, and completes hyperbolic ones.
        similarity: The cosine of two rows, or `-cosh(distance)` summed over the factors.
        score: What a query shows: the cosine, or the distance `arccosh(mean cosh(distance))`.
        measure: The name of that score: `cosine` or `distance`.
        centroid: `centroid(rows, weights)` is their weighted mean; the origin if all weights are 0.
        analogy: `a` is to `b` as `c` is to `analogy(a, b, c)`.
        analogy_weights: For each factor, the weights of the normalised three in that point.
        signed_sum: `signed_sum(rows, signs)` is the point like the rows with sign 1 and unlike
            those with -1.
        from_tangent: Turns tangent vectors at the origin into rows.
        to_tangent: Turns rows into tangent vectors at the origin.
        time_coordinates: How many numbers of a row are time coordinates; 0 in Euclidean space.
    """

    dual: Callable[[_Vectors], _Vectors]
    normalize: Callable[[_Vectors], _Vectors]
    complete: Callable[[_Vectors], _Vectors]
    retract: Callable[[_Vectors], _Vectors]
    similarity: Callable[[_Vectors, _Vectors], _Scalars]
    score: Callable[[_Vectors, _Vectors], _Scalars]
    measure: str
    centroid: Callable[[_Vectors, _Scalars], _Vectors]
    analogy: Callable[[_Vectors, _Vectors, _Vectors], _Vectors]
    analogy_weights: Callable[[_Vectors, _Vectors, _Vectors], Float[Array, "... factors 3"]]
    signed_sum: Callable[[_Vectors, _Scalars], _Vectors]
    from_tangent: Callable[[Array], _Vectors]
    to_tangent: Callable[[_Vectors], Array]
    time_coordinates: int


@functools.cache
def get(name: GeometryName, factors: int = 1) -> Geometry:
    """Gives the operations of a geometry.

    Args:
        name: `euclidean` or `lorentz`.
        factors: How many hyperboloids lie side by side in a row.

    Returns:
        The operations. They can be a static argument of `jit`.

    >>> flat = geometry.get("euclidean")
    >>> print(flat.score(jnp.array([2.0, 0.0]), jnp.array([0.0, 5.0])), flat.measure)
    0.0 cosine
    """
    return {"euclidean": _euclidean, "lorentz": _hyperboloids}[name](factors)


def unit(rows: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
    """Scales rows to length 1.

    Args:
        rows: Any vectors.

    Returns:
        The scaled rows. A row of zeros stays zero.

    >>> print(geometry.unit(jnp.array([3.0, 4.0])))
    [0.6 0.8]
    """
    squared = jnp.sum(rows * rows, axis=-1, keepdims=True)
    # XLA rewrites the gradient of a quotient one way for one device, and another for several.
    return rows * lax.rsqrt(jnp.where(squared > 0, squared, 1))


@functools.partial(jax.jit, static_argnames="space")
def transform(
    projection: Projection, rows: Float[Array, "*batch before"], space: Geometry
) -> Float[Array, "*batch after"]:
    """Applies an affine map to rows, and keeps them in their geometry.

    Args:
        projection: The map, such as one side of an alignment.
        rows: Euclidean rows are scaled to length 1 before and after the map.
        space: Their geometry.

    Returns:
        The mapped rows. A row of zeros stays zero.

    >>> swap = jaxembed.Projection(jnp.eye(2)[::-1], offset=jnp.zeros(2))
    >>> print(geometry.transform(swap, jnp.array([3.0, 4.0]), geometry.get("euclidean")))
    [0.8 0.6]
    """
    mapped = space.retract(affine.apply(projection, space.normalize(rows)))
    return jnp.where(rows.any(axis=-1, keepdims=True), mapped, 0)


def _euclidean(factors: int) -> Geometry:
    def cosine(x: _Vectors, y: _Vectors) -> _Scalars:
        return jnp.sum(unit(x) * unit(y), axis=-1)

    def mean(rows: _Vectors, weights: Real[Array, "..."]) -> _Vectors:
        weight = jnp.sum(weights, axis=-1, keepdims=True)
        return _weighted_sum(rows, weights) / jnp.where(weight > 0, weight, 1)

    def analogy_weights(a: _Vectors, b: _Vectors, c: _Vectors) -> Float[Array, "... 1 3"]:
        return jnp.broadcast_to(jnp.array([-1, 1, 1], a.dtype), (*a.shape[:-1], 1, 3))

    return Geometry(
        dual=lambda rows: rows,
        normalize=unit,
        complete=lambda rows: rows,
        retract=unit,
        similarity=cosine,
        score=cosine,
        measure="cosine",
        centroid=mean,
        analogy=lambda a, b, c: unit(b) - unit(a) + unit(c),
        analogy_weights=analogy_weights,
        signed_sum=lambda rows, signs: _weighted_sum(unit(rows), signs),
        from_tangent=lambda rows: rows,
        to_tangent=lambda rows: rows,
        time_coordinates=0,
    )


def _hyperboloids(factors: int) -> Geometry:
    points = functools.partial(split, factors=factors)
    dual = functools.partial(lorentz.flip_time, factors=factors)
    complete = functools.partial(lorentz.project, factors=factors)

    def from_tangent(tangents: Float[Array, "... flat"]) -> _Vectors:
        return join(lorentz.from_tangent(points(tangents)))

    def to_tangent(rows: _Vectors) -> Float[Array, "... flat"]:
        return join(lorentz.to_tangent(points(rows)))

    def score(x: _Vectors, y: _Vectors) -> _Scalars:
        half_chords = jnp.sinh(lorentz.distance(points(x), points(y)) / 2)
        return 2 * jnp.arcsinh(lorentz.root(jnp.mean(half_chords**2, axis=-1)))

    def centroid(rows: _Vectors, weights: Real[Array, "..."]) -> _Vectors:
        empty = jnp.all(weights == 0, axis=-1, keepdims=True)
        members = points(complete(jnp.where((weights == 0)[..., None], 0, rows))).swapaxes(-2, -3)
        return join(lorentz.centroid(members, jnp.where(empty, 1, weights)[..., None, :]))

    def analogy_weights(a: _Vectors, b: _Vectors, c: _Vectors) -> Float[Array, "... factors 3"]:
        return lorentz.analogy_weights(points(a), points(b), points(c))

    def analogy(a: _Vectors, b: _Vectors, c: _Vectors) -> _Vectors:
        three = jnp.stack(jnp.broadcast_arrays(points(a), points(b), points(c)), axis=-2)
        return complete(join(_weighted_sum(three, analogy_weights(a, b, c))))

    def signed_sum(rows: _Vectors, signs: _Scalars) -> _Vectors:
        # Dividing keeps the result about as far from the origin as the rows are.
        surplus = jnp.maximum(signs.sum(axis=-1, keepdims=True), 1)
        return from_tangent(_weighted_sum(to_tangent(rows), signs) / surplus)

    return Geometry(
        dual=dual,
        normalize=lambda rows: rows,
        complete=complete,
        retract=complete,
        similarity=lambda x, y: -jnp.cosh(lorentz.distance(points(x), points(y))).sum(axis=-1),
        score=score,
        measure="distance",
        centroid=centroid,
        analogy=analogy,
        analogy_weights=analogy_weights,
        signed_sum=signed_sum,
        from_tangent=from_tangent,
        to_tangent=to_tangent,
        time_coordinates=factors,
    )


def _weighted_sum(rows: Float[Array, "... count width"], weights: Array) -> _Vectors:
    return jnp.sum(weights[..., None] * rows, axis=-2)
