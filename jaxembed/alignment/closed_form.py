"""Maps between two languages that are computed directly from pairs of translations."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxembed import cca, geometry, procrustes
from jaxembed.core import affine
from jaxembed.core.affine import Maps, Projection
from jaxembed.core.linalg import cross, matmul

_KEPT_VARIANCE = 0.97


@functools.partial(jax.jit, static_argnames=("components", "keep_target"))
def by_cca(
    x: Float[Array, "pairs x_width"],
    y: Float[Array, "pairs y_width"],
    weights: Float[Array, " pairs"],
    ridge: float,
    power: float,
    components: int,
    keep_target: bool,
) -> tuple[Maps, Float[Array, " components"]]:
    """Maps both languages onto the directions along which translations correlate most.

    Args:
        x: The source words' vectors. They are scaled to length 1 first.
        y: Their translations' vectors.
        weights: How much each pair counts.
        ridge: As for `cca.fit`.
        power: Each component is scaled by its correlation raised to this.
        components: How many to keep.
        keep_target: Whether to map the source on into the target's own space, by regression.

    Returns:
        The maps, for `geometry.transform`, and each component's correlation.

    >>> x = jax.random.normal(jax.random.key(0), (20, 3))
    >>> maps, correlations = alignment.by_cca(x, -x, jnp.ones(20), 0.0, 1.0, 2, False)
    >>> print(maps.source.matrix.shape, correlations)
    (3, 2) [1. 1.]
    """
    x, y = geometry.unit(x), geometry.unit(y)
    fit = cca.fit(x, y, weights=weights, ridge=ridge)
    correlations = fit.correlations[:components]
    scale = jnp.where(correlations > 1e-4, correlations**power, 0)
    source, target = (
        affine.centred(view.directions[:, :components] * scale, view.mean)
        for view in (fit.x, fit.y)
    )
    if not keep_target:
        return Maps(source, target), correlations
    variates = fit.y.transform(y)[:, :components]
    loadings = cross(variates * (weights / weights.sum())[:, None], y - fit.y.mean)
    return Maps(affine.compose(source, Projection(loadings, fit.y.mean)), None), correlations


@jax.jit
def strong_components(correlations: Float[Array, " components"], power: float) -> Int[Array, ""]:
    """Counts the components of `by_cca` that hold 97% of the variance. The rest only cost time.

    Args:
        correlations: As `by_cca` gave them.
        power: As `by_cca` was given it.

    Returns:
        How many of the first components to keep.

    >>> print(alignment.strong_components(jnp.array([0.9, 0.8, 0.1]), 1.0))
    2
    """
    variance = jnp.cumsum(correlations ** (2 * power))
    return jnp.sum(variance < _KEPT_VARIANCE * variance[-1]) + 1


@functools.partial(jax.jit, static_argnames="keep_target")
def by_rotation(
    x: Float[Array, "pairs x_width"],
    y: Float[Array, "pairs y_width"],
    weights: Float[Array, " pairs"],
    keep_target: bool,
) -> Maps:
    """Rotates the source language onto the target (orthogonal Procrustes).

    Args:
        x: The source words' vectors. They are scaled to length 1 first.
        y: Their translations' vectors.
        weights: How much each pair counts.
        keep_target: Whether to leave the target as it is. Otherwise both sides are centred first.

    Returns:
        The maps, for `geometry.transform`.

    >>> print(alignment.by_rotation(jnp.eye(2), jnp.eye(2)[::-1], jnp.ones(2), True).source.matrix)
    [[0. 1.]
     [1. 0.]]
    """
    x, y = geometry.unit(x), geometry.unit(y)
    fractions = 0 * weights if keep_target else weights / weights.sum()
    x_mean, y_mean = matmul(fractions, x), matmul(fractions, y)
    source = affine.centred(procrustes.fit(x - x_mean, y - y_mean, weights=weights), x_mean)
    return Maps(source, None if keep_target else Projection(jnp.eye(len(y_mean)), -y_mean))


@functools.partial(jax.jit, static_argnames="factors")
def by_isometry(
    x: Float[Array, "pairs x_width"],
    y: Float[Array, "pairs y_width"],
    weights: Float[Array, " pairs"],
    factors: int,
) -> Maps:
    """Moves a hyperbolic source language onto the target without changing its distances.

    Args:
        x: The source words' points.
        y: Their translations' points.
        weights: How much each pair counts.
        factors: How many hyperboloids a row holds.

    Returns:
        The maps, for `geometry.transform`. The target stays as it is.

    >>> x = lorentz.lift(jnp.array([[0.0], [1.0], [3.0]]))
    >>> print(alignment.by_isometry(x, x, jnp.ones(3), 1).source.matrix.diagonal())
    [1. 1.]
    """
    matrix = procrustes.fit_product(x, y, factors, weights=weights)
    return Maps(Projection(matrix, jnp.zeros_like(y[0])), None)
