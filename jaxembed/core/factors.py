"""Rows that hold a point of each of several hyperboloids, side by side, each with its time last.

`split` gives the points an axis of their own. The other functions keep rows flat, because a CPU is
slow on a short last axis.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxembed.core.linalg import matmul, row_sums


def split(rows: Float[Array, "*batch width"], factors: int) -> Float[Array, "*batch factors point"]:
    """Cuts each row into its points."""
    return rows.reshape(*rows.shape[:-1], factors, -1)


def join(points: Float[Array, "*batch factors point"]) -> Float[Array, "*batch width"]:
    """Lays each row's points side by side again."""
    return points.reshape(*points.shape[:-2], -1)


def is_time(width: int, factors: int) -> Bool[np.ndarray, " width"]:
    """Marks a row's time coordinates. On a CPU a mask is free, where slicing copies the rows."""
    return np.arange(1, width + 1) % (width // factors) == 0


def total(rows: Float[Array, "*batch width"], factors: int) -> Float[Array, "*batch factors"]:
    """Sums the numbers of each point."""
    if factors == 1:
        return rows.sum(axis=-1, keepdims=True)
    return matmul(rows, jnp.asarray(_membership(rows.shape[-1], factors), rows.dtype))


def totals(
    *arrays: Float[Array, "*batch width"], factors: int
) -> list[Float[Array, "*batch factors"]]:
    """Gives the `total` of each array, in one pass where that is faster."""
    if factors == 1:
        return [sums[..., None] for sums in row_sums(*arrays)]
    return [total(rows, factors) for rows in arrays]


def spread(values: Float[Array, "*batch factors"], width: int) -> Float[Array, "*batch columns"]:
    """Gives each point's value to all its columns, in a shape that broadcasts against the rows."""
    if (factors := values.shape[-1]) == 1:
        return values
    return matmul(values, jnp.asarray(_membership(width, factors), values.dtype).T)


def _membership(width: int, factors: int) -> Float[np.ndarray, "width factors"]:
    return np.eye(factors).repeat(width // factors, axis=0)
