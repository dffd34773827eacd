"""Maps that keep distances: rotations of Euclidean space and isometries of hyperbolic space."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxembed import lorentz
from jaxembed.cca import Weights
from jaxembed.core import linalg
from jaxembed.core.factors import split
from jaxembed.core.linalg import check_pairs, matmul
from jaxembed.errors import InputError


@jax.jit
def fit(
    x: Float[Array, "pairs x_width"], y: Float[Array, "pairs y_width"], *, weights: Weights = None
) -> Float[Array, "x_width y_width"]:
    """Finds the rotation that takes rows closest to their partners. Nothing is centred.

    Args:
        x: One row for each pair.
        y: Their partners.
        weights: How much each pair counts.

    Returns:
        The orthogonal `w` that minimises the weighted sum of `|x w - y|^2`. With unequal widths,
        the shorter of its sides is orthonormal and it maximises `<x w, y>`.

    >>> print(procrustes.fit(jnp.eye(2), jnp.array([[0.0, 3.0], [2.0, 0.0]])))
    [[0. 1.]
     [1. 0.]]
    """
    check_pairs([x, y], weights)
    u, _, v = linalg.svd(linalg.cross(x, y if weights is None else y * weights[:, None]))
    return matmul(u, v.T)


@jax.jit
def fit_lorentz(
    x: Float[Array, "pairs x_width"], y: Float[Array, "pairs y_width"], *, weights: Weights = None
) -> Float[Array, "x_width y_width"]:
    """Finds a map of hyperbolic space that keeps distances and takes points near their partners.

    Both sets move so that their centroids are at the origin, where a rotation aligns their tangent
    vectors. The result then moves out to the centroid of `y`.

    Args:
        x: One point for each pair.
        y: Their partners. They may be wider than `x`, but not narrower.
        weights: How much each pair counts.

    Returns:
        The matrix `w` of the map `x @ w`.

    >>> x = lorentz.from_tangent(jnp.array([[0.0], [1.0]]))
    >>> y = lorentz.from_tangent(jnp.array([[0.5], [1.5]]))
    >>> print(lorentz.to_tangent(x @ procrustes.fit_lorentz(x, y)).T)
    [[0.5 1.5]]
    """
    check_pairs([x, y], weights)
    if x.shape[1] > y.shape[1]:
        raise InputError("no isometry takes a hyperbolic space into a narrower one")
    x_centre, y_centre = lorentz.centroid(x, weights), lorentz.centroid(y, weights)
    x_inward, y_inward = (_boost(-lorentz.flip_time(centre)) for centre in (x_centre, y_centre))
    tangents = lorentz.to_tangent(matmul(x, x_inward)), lorentz.to_tangent(matmul(y, y_inward))
    rotation = jnp.pad(fit(*tangents, weights=weights), (0, 1)).at[-1, -1].set(1)
    return matmul(matmul(x_inward, rotation), _boost(y_centre))


@functools.partial(jax.jit, static_argnames="factors")
def fit_product(
    x: Float[Array, "pairs x_width"],
    y: Float[Array, "pairs y_width"],
    factors: int,
    *,
    weights: Weights = None,
) -> Float[Array, "x_width y_width"]:
    """Does what `fit_lorentz` does for several factors: each goes onto the one that it fits best.

    Args:
        x: One row of points for each pair.
        y: Their partners.
        factors: How many hyperboloids a row holds. Static under `jit`.
        weights: How much each pair counts.

    Returns:
        The matrix `w` of the map `x @ w`.

    >>> x = geometry.get("lorentz", 2).from_tangent(jnp.array([[0.0, 0.0], [1.0, 2.0]]))
    >>> swapped = jnp.roll(x, 2, axis=1)
    >>> print(procrustes.fit_product(x, swapped, 2).argmax(axis=1))
    [2 3 0 1]
    """
    if factors == 1:
        return fit_lorentz(x, y, weights=weights)
    from optax.assignment import hungarian_algorithm  # A slow import that only products need.

    xs, ys = (split(rows, factors).swapaxes(0, 1) for rows in (x, y))

    def attempt(source: Float[Array, "pairs a"], target: Float[Array, "pairs b"]) -> tuple:
        isometry = fit_lorentz(source, target, weights=weights)
        cosh_distances = -lorentz.inner(matmul(source, isometry), target)
        return isometry, jnp.average(cosh_distances, weights=weights)

    isometries, costs = jax.lax.map(lambda source: jax.vmap(attempt, (None, 0))(source, ys), xs)
    chosen = jnp.zeros_like(costs).at[hungarian_algorithm(costs)].set(1, unique_indices=True)
    return (isometries * chosen[..., None, None]).swapaxes(1, 2).reshape(x.shape[1], y.shape[1])


def _boost(point: Float[Array, " ambient"]) -> Float[Array, "ambient ambient"]:
    """The translation that takes the origin to `point`; it is symmetric."""
    through = point + lorentz.origin(len(point), point.dtype)
    metric = lorentz.flip_time(jnp.eye(len(point), dtype=point.dtype))
    return metric + jnp.outer(through, through) / through[-1]
