"""Brings sources to one scale, and predicts the vectors that a word lacks from its others."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxembed import cca, geometry
from jaxembed.core import affine
from jaxembed.core.affine import Projection
from jaxembed.core.linalg import cross, svd


class Moments(NamedTuple):
    """The mean and covariance of the sources side by side. The covariance includes a ridge."""

    mean: Float[Array, " joined"]
    covariance: Float[Array, "joined joined"]


@functools.partial(jax.jit, static_argnames=("space", "strength"))
def fit_whitening(
    rows: Float[Array, "words width"], space: geometry.Geometry, strength: float = 1.0
) -> Projection:
    """Fits the map that centres and whitens a source, so that none of its directions dominates.

    Each direction is divided by its standard deviation to the power `strength`.
    """
    flat = geometry.unit(space.to_tangent(rows))
    view = cca.whiten(flat, ridge=(flat.shape[1] / len(flat)) ** 2)  # Nil unless words are few.
    if strength == 1:
        return affine.centred(view.directions, view.mean)
    axes, scales, _ = svd(view.directions)
    return affine.centred(
        axes * jnp.where(scales > 1e-6 * scales[0], scales**strength, 0), view.mean
    )


@functools.partial(jax.jit, static_argnames="space")
def standardize(
    whitening: Projection | None, rows: Float[Array, "words width"], space: geometry.Geometry
) -> Float[Array, "words flat"]:
    """Makes a source's rows flat, applies any whitening, and scales them to length 1."""
    flat = space.to_tangent(rows)
    if whitening is None:
        return geometry.unit(flat)
    return geometry.transform(whitening, flat, geometry.get("euclidean"))


@jax.jit
def fit_moments(
    joined: Float[Array, "words joined"], known: Bool[Array, "words joined"]
) -> Moments:
    """Measures each source on the words that it has, and each two on those that both have.

    The covariance of two sources is shrunk towards zero as their overlap is small. That keeps the
    whole matrix valid, and keeps a few words from deciding for all.
    """
    count, width = joined.shape
    counts = known.sum(axis=0)
    mean = jnp.sum(joined, axis=0, where=known) / counts
    centred = jnp.where(known, joined - mean, 0) / jnp.sqrt(counts)
    covariance = cross(centred, centred)
    return Moments(mean, affine.with_ridge(covariance, 1e-3 + width / count))


@jax.jit
def fit_filler(moments: Moments, known: Bool[Array, " joined"]) -> Projection:
    """Fits the map that keeps the `known` columns and predicts the others by ridge regression."""
    given = moments.covariance * known[:, None]
    # The identity in the unknown columns keeps the shapes static, and gives them no slope.
    fit = affine.regression(given * known + jnp.diag(~known), given, moments.mean, moments.mean)
    return Projection(
        jnp.where(known, jnp.diag(known), fit.matrix), jnp.where(known, 0, fit.offset)
    )


def reliabilities(counts: Sequence[int]) -> tuple[float, ...]:
    """Gives the weight of sources with so many words: 1, unless under half as many as the largest.

    Otherwise the few words of a small source would stand apart from all others.
    """
    return tuple(min(1.0, 2 * count / max(counts)) for count in counts)


def split(joined: Array, widths: Sequence[int], axis: int = -1) -> tuple[Array, ...]:
    """Cuts sources that lie side by side apart again."""
    return tuple(jnp.split(joined, np.cumsum(widths[:-1]), axis=axis))
