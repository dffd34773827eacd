"""Matrix products at full precision, and decompositions whose gradients are always finite."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Real

from jaxembed.errors import InputError

Matrix = Float[Array, "m n"]
Svd = tuple[Float[Array, "m k"], Float[Array, " k"], Float[Array, "n k"]]

_FAN_IN = 16


def matmul(a: Real[Array, "... k"], b: Real[Array, "..."]) -> Float[Array, "..."]:
    """`a @ b` in true float32, where accelerators would round to 10 bits or fewer."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def cross(a: Float[Array, "rows m"], b: Float[Array, "rows n"]) -> Matrix:
    """`a.T @ b`: the sums, over the rows, of each column of one times each of the other."""
    return matmul(a.T, b)


@jax.custom_jvp
def svd(matrix: Matrix) -> Svd:
    """The singular value decomposition `u, s, v` with `matrix = u diag(s) v'` and `k = min(m, n)`.

    Among equal singular values the vectors are arbitrary, and JAX's own derivative is NaN. This one
    holds that freedom still, which is exact for anything that does not depend on it.
    """
    u, s, v_transposed = jnp.linalg.svd(matrix, full_matrices=False)
    return u, s, v_transposed.T


@svd.defjvp
def _svd_jvp(primals: tuple[Matrix], tangents: tuple[Matrix]) -> tuple[Svd, Svd]:
    u, s, v = svd(*primals)
    left, right = matmul(tangents[0], v), matmul(tangents[0].T, u)
    change = matmul(u.T, left)
    tolerance = 16 * jnp.finfo(s.dtype).eps * s[0]

    def reciprocal(x: Float[Array, "..."]) -> Float[Array, "..."]:
        return jnp.where(abs(x) > tolerance, 1 / jnp.where(abs(x) > tolerance, x, 1), 0)

    together = (change + change.T) * reciprocal(s - s[:, None]) / 2
    apart = (change - change.T) * reciprocal(s + s[:, None]) / 2
    # The second terms leave the span of the vectors, which only a longer side can do.
    u_change = matmul(u, together + apart) + (left - matmul(u, change)) * reciprocal(s)
    v_change = matmul(v, together - apart) + (right - matmul(v, change.T)) * reciprocal(s)
    return (u, s, v), (u_change, jnp.diag(change), v_change)


def whitener(
    rows: Float[Array, "n d"], ridge: float | Float[Array, ""], magnitude: Float[Array, " d"]
) -> tuple[Float[Array, "d d"], Bool[Array, " d"]]:
    """Finds the matrix `w` that makes the columns of `rows @ w` uncorrelated and of length 1.

    Forming `rows' rows` would square the condition number, so a QR decomposition finds a near
    answer. A Cholesky step on the nearly white rows then refines it, and carries the gradient.

    Args:
        rows: The data.
        ridge: Regularises the result, so that `w' (rows' rows + ridge I) w = I`.
        magnitude: The size that each column's rounding errors are relative to.

    Returns:
        `w`, and which of its columns are within the rank. The others are zero.
    """
    width = rows.shape[1]
    scale = lax.stop_gradient(jnp.sqrt(magnitude**2 + ridge))
    scale = jnp.where(scale > 0, scale, 1)
    stacked = jnp.concatenate([rows, jnp.sqrt(ridge) * jnp.eye(width, dtype=rows.dtype)])
    _, s, v = svd(jnp.linalg.qr(lax.stop_gradient(stacked) / scale, mode="r"))
    kept = s > 8 * jnp.finfo(s.dtype).eps * jnp.maximum(s[0], width**0.5)
    rough = jnp.where(kept, v / jnp.where(kept, s, 1), 0) / scale[:, None]

    white = matmul(rows, rough)
    gram = cross(white, white) + ridge * cross(rough, rough) + jnp.diag(~kept)
    factor = jnp.linalg.cholesky(gram)
    return lax.linalg.triangular_solve(factor, rough, lower=True, transpose_a=True), kept


def check_pairs(views: Sequence[Array], weights: Array | None) -> None:
    """Refuses matrices, and any weights, that do not have one row for each pair."""
    shapes = [view.shape for view in views] + ([] if weights is None else [(*weights.shape, 1)])
    if any(len(shape) != 2 or shape[0] != shapes[0][0] or 0 in shape for shape in shapes):
        raise InputError(f"expected matrices, and any weights, with one row a pair; got {shapes}")


def row_sums(*arrays: Float[Array, "..."], axis: int = -1) -> tuple[Float[Array, "..."], ...]:
    """Sums each array along `axis`. Those of one shape share a pass, fused with their producers."""
    sums: dict[int, Array] = {}
    for shape in dict.fromkeys(array.shape for array in arrays):
        group = {index: array for index, array in enumerate(arrays) if array.shape == shape}
        zeros = {index: np.zeros((), array.dtype) for index, array in group.items()}
        sums |= lax.reduce(group, zeros, _add_trees, [axis % len(shape)])
    return tuple(sums[index] for index in range(len(arrays)))


def _add_trees[Tree](x: Tree, y: Tree) -> Tree:
    return jax.tree.map(lax.add, x, y)


def ordered_sum(values: Float[Array, "count *rest"]) -> Float[Array, "*rest"]:
    """Sums the first axis in one order. A CPU splits a plain `sum` by the number of its threads."""
    while len(values) > 1:
        padded = jnp.pad(values, [(0, -len(values) % _FAN_IN)] + [(0, 0)] * (values.ndim - 1))
        values = functools.reduce(jnp.add, padded.reshape(_FAN_IN, -1, *values.shape[1:]))
    return values[0]
