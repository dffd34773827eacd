"""Inner products of each token with some partner tokens, and weighted sums of those partners."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxembed.core.linalg import matmul, row_sums


class Vectors(NamedTuple):
    """Ambient vectors. Time is separate, so that it stays float32 when `spatial` is bfloat16.

    Attributes:
        spatial: Rows whose time columns are 0.
        time: One coordinate for each factor, and none in Euclidean space.
    """

    spatial: Float[Array, "sets size width"]
    time: Float[Array, "sets size factors"]


class Tile(NamedTuple):
    """Terms of the loss, with axes for sequences and tokens, and one for partners at `axis`.

    Attributes:
        weights: The weight of each term.
        products: The Minkowski or Euclidean product of its token and partner.
        combine: Given a coefficient for each term, sums each token's partners.
        dtype: The dtype of those coefficients.
        axis: 0 or -1.
    """

    weights: Float[Array, "*terms"]
    products: Float[Array, "*terms"]
    combine: Callable[[Array], Vectors]
    dtype: Any
    axis: int


def make_dense_tile(
    points: Vectors, partners: Vectors, weights: Float[Array, "sequences length partners"]
) -> Tile:
    """Pairs each set of `partners` with all tokens of its sequences, by matrix products."""
    dtype = points.time.dtype

    def multiply(x: Array, y: Array) -> Array:
        x = x.reshape(len(y), weights[..., 0].size // len(y), x.shape[-1])
        if y.dtype == dtype:  # An accelerator's default precision would round after time is known.
            product = matmul(x.astype(dtype), y)
        else:
            product = jnp.matmul(x, y, preferred_element_type=dtype)
        return product.reshape(*weights.shape[:2], y.shape[-1])

    def combine(coefficients: Array) -> Vectors:
        return Vectors(*(multiply(coefficients, y) for y in partners))

    spatial, time = (multiply(x, y.mT) for x, y in zip(points, partners, strict=True))
    return Tile(weights, spatial - time, combine, points.spatial.dtype, -1)


def make_band_tile(
    points: Vectors,
    words: Int[Array, "sequences length"],
    reach: Int[Array, "sequences length"],
    weight_by_distance: Float[np.ndarray, " window"],
) -> Tile:
    """Pairs each token with the other words in its window, by shifted slices of the sequences."""
    shape, size, window = words.shape, words.size, len(weight_by_distance)
    offsets = np.int32([*range(1, window + 1), *range(-1, -window - 1, -1)])
    first_offsets = np.minimum(offsets, 0)  # Those of each pair's first token.

    def pad(values: Array) -> Array:
        margins = [(window, window, 0), (0, 0, 0)][: values.ndim - 1]
        return lax.pad(lax.collapse(values, 0, 2), values.dtype.type(0), margins)

    def slice_shifted(padded: Array, offset: int, count: int = size) -> Array:
        return lax.slice_in_dim(padded, window + offset, window + offset + count)

    def stack_shifted(padded: Array, offsets: np.ndarray) -> Array:
        # One gather, since a concatenation compiles a kernel for each slice.
        axes = lax.GatherDimensionNumbers(tuple(range(1, 1 + padded.ndim)), (), (0,))
        starts, sizes = np.int32(window + offsets[:, None]), (size, *padded.shape[1:])
        return lax.gather(padded, starts, axes, sizes, mode="promise_in_bounds")

    padded = jax.tree.map(pad, points)
    # Each pair's product is computed once, at its first token, from `window` tokens earlier on.
    first, *others = (
        slice_shifted(padded.spatial, d - window, size + window) for d in range(window + 1)
    )
    listed = jnp.concatenate(row_sums(*(lax.mul(first, other) for other in others)))
    spatial = stack_shifted(listed, (abs(offsets) - 1) * (size + window) + first_offsets)
    times = stack_shifted(padded.time, offsets)
    products = spatial - row_sums(times * lax.collapse(points.time, 0, 2))[0]

    reach = pad(jnp.minimum(reach, np.arange(shape[1])[::-1]))
    is_pair = stack_shifted(reach, first_offsets) >= abs(offsets)[:, None]
    is_pair &= stack_shifted(pad(words), offsets) != words.ravel()
    weights = jnp.where(is_pair, np.tile(weight_by_distance, 2)[:, None], 0)

    def combine(coefficients: Array) -> Vectors:
        columns = coefficients.reshape(-1, size, 1)
        partners = (slice_shifted(padded.spatial, offset) for offset in offsets.tolist())
        spatial = functools.reduce(lax.add, map(lax.mul, jnp.unstack(columns), partners))
        (time,) = row_sums(columns * times, axis=0)
        return Vectors(*(x.reshape(*shape, x.shape[1]) for x in (spatial, time)))

    dtype = points.spatial.dtype
    return Tile(weights.reshape(-1, *shape), products.reshape(-1, *shape), combine, dtype, 0)
