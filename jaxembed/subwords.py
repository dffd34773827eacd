"""Fits vectors for character n-grams to a finished table, so that their sums predict its rows.

This is the bag of substrings of Zhao, Mudgal and Liang (2018), solved as a ridge regression.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxembed import bags, segments
from jaxembed.bags import Bags
from jaxembed.core.linalg import cross, matmul, ordered_sum
from jaxembed.geometry import unit

_State = tuple[Array, Array, Array, Array]


def fit(
    targets: Float[Array, "words width"],
    words: Bags,
    ngrams: Bags,
    count: int,
    importance: Float[Array, " words"] | None = None,
    ridge: float = 0.5,
    steps: int = 8,
) -> Float[Array, "count width"]:
    """Finds the n-grams' vectors for which `bags.sums(vectors, words)` comes nearest to `targets`.

    Each column is solved alone, by preconditioned conjugate gradients, so a wide table can be
    fitted a few columns at a time.

    Args:
        targets: A row for each word.
        words: Each word's bag of n-grams.
        ngrams: `bags.transposed(words)`.
        count: How many n-grams there are. Static under `jit`.
        importance: The weight of each word's squared error. By default 1.
        ridge: The weight of the vectors' squared lengths. Above 0.
        steps: How many steps to take. Static under `jit`.

    Returns:
        A row for each n-gram.

    >>> words = bags.pack(np.array([0, 0, 1]), np.ones(3), np.array([1, 2]))
    >>> targets = jnp.array([[1.0], [3.0]])
    >>> print(subwords.fit(targets, words, bags.transposed(words), 2, ridge=1e-6).T)
    [[1. 2.]]
    """
    weighted = ngrams.weights * (1 if importance is None else importance[ngrams.members])
    back = ngrams._replace(weights=jnp.asarray(weighted))
    squares = segments.segment_sum(jnp.sum(back.weights * ngrams.weights, 1), back.owners, count)
    scale = 1 / (squares[:, None] + ridge)

    def step(state: _State, _: None) -> tuple[_State, None]:
        vectors, residual, direction, before = state
        size = ordered_sum(scale * residual**2)
        direction = scale * residual + _ratio(size, before) * direction
        change = bags.sums(bags.sums(direction, words, len(targets)), back, count)
        change += ridge * direction
        rate = _ratio(size, ordered_sum(direction * change))
        return (vectors + rate * direction, residual - rate * change, direction, size), None

    residual = bags.sums(targets, back, count)
    zeros = jnp.zeros_like(residual)
    return lax.scan(step, (zeros, residual, zeros, zeros[0]), length=steps)[0][0]


def spread_out(
    rows: Float[Array, "words width"], importance: Float[Array, " words"], power: float = 0.2
) -> Float[Array, "words width"]:
    """Gives rows' directions without their mean, and with their strongest components damped.

    N-grams predict those components best, so a blend with the prediction would be left with them.

    Args:
        rows: Any vectors.
        importance: Each row's weight in the mean.
        power: Each principal component is divided by its variance to this power.

    Returns:
        Rows of length 1. A row of zeros stays zero.

    >>> print(subwords.spread_out(jnp.array([[1.0, 1.0], [1.0, -1.0]]), jnp.ones(2)).round(2) + 0)
    [[ 0.  1.]
     [ 0. -1.]]
    """
    filled, rows = rows.any(axis=1, keepdims=True), unit(rows)
    weights = importance[:, None] * filled
    rows = (rows - cross(weights, rows) / cross(weights, jnp.ones_like(weights))) * filled
    variances, axes = jnp.linalg.eigh(cross(rows, rows))
    damping = jnp.maximum(variances / jnp.maximum(variances[-1], 1e-30), 1e-4) ** -power
    return unit(matmul(rows, matmul(axes * damping, axes.T)))


def _ratio(above: Array, below: Array) -> Array:
    """A column that is solved already has nothing to divide by."""
    return jnp.where(below > 0, above / jnp.where(below > 0, below, 1), 0)
