"""Canonical correlation analysis (CCA), as differentiable functions with static shapes.

Given two *views* of the same items, such as a word's vectors in two languages, CCA finds the
directions in each along which they correlate most. A row's coordinates along those directions are
its *variates*.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxembed.core import linalg
from jaxembed.core.linalg import check_pairs, matmul
from jaxembed.errors import InputError

Weights = Float[Array, " pairs"] | None
Ridge = float | Float[Array, ""]


class View(NamedTuple):
    """The map from one view's rows to their variates: `(rows - mean) @ directions`."""

    mean: Float[Array, " width"]
    directions: Float[Array, "width components"]

    def transform(self, rows: Float[Array, "... width"]) -> Float[Array, "... components"]:
        """Gives the variates of any rows of this view."""
        return matmul(rows - self.mean, self.directions)


class Result(NamedTuple):
    """What `fit` found, with the components in order of falling correlation.

    Attributes:
        x: The first view's map. The largest entry of each of its directions is positive.
        y: The second view's map.
        correlations: Of the two views' variates, in each component.
        rank: How many components the data span. Those after them are zero.
    """

    x: View
    y: View
    correlations: Float[Array, " components"]
    rank: Int[Array, ""]


class MultiviewResult(NamedTuple):
    """What `fit_multiview` found, with the components in order of falling agreement.

    Attributes:
        views: Each view's map. Their variates add up to the shared ones, which have unit variance
            without a ridge.
        agreement: 1 for a component that all views hold, 1 / views for one that only one holds, and
            less where they contradict each other.
    """

    views: tuple[View, ...]
    agreement: Float[Array, " components"]


class _White(NamedTuple):
    mean: Float[Array, " width"]
    whitener: Float[Array, "width width"]
    rows: Float[Array, "pairs width"]
    kept: Bool[Array, " width"]


@jax.jit
def fit(
    x: Float[Array, "pairs x_width"],
    y: Float[Array, "pairs y_width"],
    *,
    weights: Weights = None,
    ridge: Ridge = 0.0,
) -> Result:
    """Finds the directions along which paired rows correlate most.

    Without a ridge the variates have unit sample variance, as in MATLAB's `canoncorr`, and need
    many more pairs than columns to mean anything.

    Args:
        x: One row for each pair.
        y: Their partners.
        weights: How much each pair counts: at least 0, at any scale.
        ridge: Regularises: adds this multiple of a view's mean variance to its covariance's
            diagonal.

    Returns:
        Both views' maps and the correlations, for `min(x_width, y_width)` components.

    >>> x = jax.random.normal(jax.random.key(0), (20, 3))
    >>> print(cca.fit(x, 2 * x[:, ::-1] + 1).correlations)
    [1. 1. 1.]
    """
    first, second = _whiten([x, y], weights, ridge)
    u, correlations, v = linalg.svd(linalg.cross(first.rows, second.rows))
    rank = jnp.minimum(first.kept.sum(), second.kept.sum())
    x_directions, y_directions = matmul(first.whitener, u), matmul(second.whitener, v)
    factor = _signs(x_directions) * (live := jnp.arange(len(correlations)) < rank)
    return Result(
        View(first.mean, x_directions * factor),
        View(second.mean, y_directions * factor),
        jnp.where(correlations > 1, 1, correlations) * live,
        rank,
    )


@functools.partial(jax.jit, static_argnames="components")
def fit_multiview(
    views: Sequence[Float[Array, "pairs _"]],
    *,
    components: int | None = None,
    weights: Weights = None,
    ridge: Ridge = 0.0,
) -> MultiviewResult:
    """Finds what two or more views have in common (generalised CCA, in its MAXVAR form).

    Args:
        views: A matrix for each view, with a row for each item.
        components: How many to find; by default the narrowest view's width. Static under `jit`.
        weights: As for `fit`.
        ridge: As for `fit`.

    Returns:
        Each view's map, and how well the views agree on each component.

    >>> x = jax.random.normal(jax.random.key(0), (20, 3))
    >>> print(cca.fit_multiview([x, -x, 2 * x], components=2).agreement)
    [1. 1.]
    """
    widths = [view.shape[-1] for view in views]
    components = min(widths) if components is None else components
    if not 0 < components <= sum(widths):
        raise InputError(f"components must be from 1 to {sum(widths)}, not {components}")
    white = _whiten(views, weights, ridge)
    joined = jnp.concatenate([view.rows for view in white], axis=1)
    axes, variances, _ = linalg.svd(linalg.cross(joined, joined))
    axes, variances = axes[:, :components], variances[:components]
    live = variances > 1e-4
    axes = axes * live / jnp.sqrt(jnp.where(live, variances, 1))
    starts = [sum(widths[:number]) for number in range(1, len(widths))]
    directions = [
        matmul(w.whitener, a) for w, a in zip(white, jnp.split(axes, starts), strict=True)
    ]
    signs = _signs(jnp.concatenate(directions))
    fitted = (View(w.mean, d * signs) for w, d in zip(white, directions, strict=True))
    return MultiviewResult(tuple(fitted), variances * live / len(views))


@jax.jit
def whiten(rows: Float[Array, "pairs width"], *, ridge: Ridge = 0.0) -> View:
    """Finds directions along which one view's rows are uncorrelated and have unit variance.

    Args:
        rows: The data.
        ridge: As for `fit`.

    Returns:
        The map that whitens them.

    >>> x = jax.random.normal(jax.random.key(0), (20, 3))
    >>> print(cca.whiten(x).transform(x).std(axis=0, ddof=1))
    [1. 1. 1.]
    """
    (white,) = _whiten([rows], None, ridge)
    return View(white.mean, white.whitener)


def _whiten(
    views: Sequence[Float[Array, "pairs _"]], weights: Weights, ridge: Ridge
) -> list[_White]:
    check_pairs(views, weights)
    dtype = jnp.result_type(*views, jnp.float32)
    fractions = jnp.ones(len(views[0]), dtype) if weights is None else weights.astype(dtype)
    fractions = fractions / fractions.sum()
    # Unbiased for weights of any scale; the divisor is n - 1 when they are equal.
    unbiased = fractions / jnp.maximum(1 - jnp.sum(fractions**2), jnp.finfo(dtype).eps)
    root = jnp.where(fractions == 0, 0, jnp.sqrt(jnp.where(fractions == 0, 1, unbiased)))[:, None]

    def whiten(view: Float[Array, "pairs width"]) -> _White:
        mean = matmul(fractions, view)
        mean += matmul(fractions, view - mean)  # Removes the first sum's rounding.
        rows = root * (view - mean)
        variance = jnp.sum(rows**2) / view.shape[1]
        magnitude = jnp.linalg.norm(root * view, axis=0)
        whitener, kept = linalg.whitener(rows, ridge * variance, magnitude)
        return _White(mean, whitener, matmul(rows, whitener), kept)

    return [whiten(view.astype(dtype)) for view in views]


def _signs(directions: Float[Array, "width components"]) -> Float[Array, " components"]:
    return jnp.where(directions.max(axis=0) >= -directions.min(axis=0), 1, -1).astype(
        directions.dtype
    )
