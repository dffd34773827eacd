"""Affine maps of rows: a matrix, then an offset."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxembed.core.linalg import matmul


class Projection(NamedTuple):
    """The affine map `rows @ matrix + offset`."""

    matrix: Float[Array, "before after"]
    offset: Float[Array, " after"]


class Maps(NamedTuple):
    """The projections that take two languages into one space. None leaves the target as it is."""

    source: Projection
    target: Projection | None


def identity(width: int) -> Projection:
    """The map that changes nothing."""
    return Projection(jnp.eye(width, dtype=jnp.float32), jnp.zeros(width, jnp.float32))


def apply(
    projection: Projection, rows: Float[Array, "*batch before"]
) -> Float[Array, "*batch after"]:
    """Maps the rows."""
    return matmul(rows, projection.matrix) + projection.offset


def compose(first: Projection, second: Projection) -> Projection:
    """The map that applies `first` and then `second`."""
    return Projection(matmul(first.matrix, second.matrix), apply(second, first.offset))


def centred(matrix: Float[Array, "before after"], mean: Float[Array, " before"]) -> Projection:
    """The map that subtracts `mean` and then multiplies by `matrix`."""
    return Projection(matrix, -matmul(mean, matrix))


def with_ridge(covariance: Float[Array, "x x"], ridge: float) -> Float[Array, "x x"]:
    """Adds `ridge` times the mean variance to the diagonal, so that the matrix can be inverted."""
    width = len(covariance)
    return covariance + (ridge * jnp.trace(covariance) / width + 1e-12) * jnp.eye(width)


def regression(
    x_covariance: Float[Array, "x x"],
    cross_covariance: Float[Array, "x y"],
    x_mean: Float[Array, " x"],
    y_mean: Float[Array, " y"],
) -> Projection:
    """The map that predicts `y` from `x` with the least squared error, given their moments."""
    slopes = jnp.linalg.solve(x_covariance, cross_covariance)
    return Projection(slopes, y_mean - matmul(x_mean, slopes))
