"""The loss of a microbatch, and its gradient at each token.

With `S` the logistic function and `s_ij` the score of two tokens,

    loss = - sum_ij m_ij log S(s_ij) - sum_ij n_ij log S(-s_ij).

Positives `m` pair the tokens of one sequence that lie within a window. Negatives `n` pair a token
with a sample of the corpus: one token from each other sequence of its group. Token `j` of the
sample has the importance weight `w_j`:

    n_ij = (sum_l m_il) w_j / (group size - 1).

Each token is weighted by `n_ij + n_ji` and the sample is held constant, which is unbiased. Both
sums are evaluated on `tiles`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxembed.core.factors import total
from jaxembed.core.gather import take
from jaxembed.core.linalg import row_sums
from jaxembed.options import ModelOptions
from jaxembed.skipgram.tiles import Tile, Vectors, make_band_tile, make_dense_tile

# Beyond this window, a CPU is faster with dense products, although most entries go unused.
_MAX_BAND_WINDOW = 10


class Batch(NamedTuple):
    """Sequences (`blocks`) of consecutive tokens, from unrelated positions in the corpus.

    A step's batch has one leading axis, of microbatches (`shares`).

    Attributes:
        words: Rows of the table. An index past its end is padding.
        reach: The context length: how many of the following tokens of its sequence each token
            pairs with. It is 0 at a line end, and for padding and overlap, so that each pair
            counts exactly once.
    """

    words: Int[Array, "*shares blocks length"]
    reach: Int[Array, "*shares blocks length"]


class StepMetrics(NamedTuple):
    """Sums over one microbatch.

    Attributes:
        pairs: The total weight of its pairs.
        positive_bias_grad: The positives' derivative by the shift, negated: at most `2 * pairs`.
        negative_bias_grad: The negatives' derivative by the shift.
        positive_loss: The loss of its positives; on a CPU, of the first sequence's only.
        positive_weight: Their total weight.
        negative_loss: The same for its negatives.
        negative_weight: Their total weight.
    """

    pairs: Float[Array, "*shares"]
    positive_bias_grad: Float[Array, "*shares"]
    negative_bias_grad: Float[Array, "*shares"]
    positive_loss: Float[Array, "*shares"]
    positive_weight: Float[Array, "*shares"]
    negative_loss: Float[Array, "*shares"]
    negative_weight: Float[Array, "*shares"]

    def estimate_loss(self, negatives: float | Float[Array, ""]) -> Float[Array, "*shares"]:
        """Returns the mean loss of a pair and its `negatives`."""
        positive = self.positive_loss / jnp.maximum(self.positive_weight, 1e-9)
        return positive + negatives * self.negative_loss / jnp.maximum(self.negative_weight, 1e-9)


class TokenGradients(NamedTuple):
    """The derivatives of the loss at each token.

    Attributes:
        direction: The negative gradient, with its index raised by the Minkowski metric.
        hessian_estimate: The second derivative along a geodesic: `sum |score_grad| cosh(distance)`.
        pairs: The total weight of the token's pairs.
    """

    direction: Vectors
    hessian_estimate: Float[Array, "sequences length"]
    pairs: Float[Array, "sequences length"]


def lift_rows(rows: Float[Array, "sequences length width"], options: ModelOptions) -> Vectors:
    """Computes the time coordinates of rows whose time columns are 0."""
    wide = rows.astype(jnp.promote_types(rows.dtype, jnp.float32))
    if options.geometry == "euclidean":
        return Vectors(rows, wide[..., :0])
    return Vectors(rows, jnp.sqrt(1 + total(wide**2, options.factors)))


def compute_gradients(
    points: Vectors,
    batch: Batch,
    importance: Float[Array, "sequences length"],
    shift: Float[Array, ""],
    negatives: float | Float[Array, ""],
    options: ModelOptions,
) -> tuple[TokenGradients, StepMetrics]:
    """Differentiates one microbatch's loss, with `negatives` negatives for each pair."""
    (words, reach), window, size = batch, options.window_size, options.negative_group
    samples: Any = choose_negative_samples(len(words), words.shape[1], size)
    is_cpu = jax.default_backend() == "cpu"

    def sample(values: Array) -> Array:
        return take(lax.collapse(values, 0, 2), samples)

    def broadcast_sample(values: Array) -> Array:
        return sample(values).repeat(size, axis=0)

    distance = np.arange(words.shape[1])
    by_distance: Any = np.clip(window + 1 - distance, 0, None) / window
    by_distance = np.float32(by_distance > 0 if options.window_weighting == "flat" else by_distance)
    by_distance *= 2  # A pair is a term of both its tokens.
    if is_cpu and window <= _MAX_BAND_WINDOW:
        positives = make_band_tile(points, words, reach, by_distance[1 : window + 1])
    else:
        offset = np.int32(distance - distance[:, None])
        is_pair = (offset <= reach[..., None]) & (-offset <= reach[:, None])
        is_pair &= words[..., None] != words[:, None]
        positives = make_dense_tile(points, points, jnp.where(is_pair, by_distance[abs(offset)], 0))
    pairs = row_sums(positives.weights, axis=positives.axis)[0] / 2

    weights = pairs[..., None] * broadcast_sample(importance)[:, None]
    weights += importance[..., None] * broadcast_sample(pairs)[:, None]
    is_unrelated = words[..., None] != broadcast_sample(words)[:, None]
    is_unrelated &= (jnp.arange(len(words)) % size)[:, None, None] != jnp.arange(size)
    weights = jnp.where(is_unrelated, weights * (-negatives / (size - 1)), 0)
    if is_cpu:
        tiles = [positives, make_dense_tile(points, jax.tree.map(sample, points), weights)]
    else:  # One tile for both sums launches fewer kernels.
        columns = jax.tree.map(lambda x: jnp.hstack([x, broadcast_sample(x)]), points)
        tiles = [make_dense_tile(points, columns, jnp.dstack([positives.weights, weights]))]
    score_grads, terms = zip(*(_differentiate_tile(t, shift, options) for t in tiles), strict=True)
    hessian, *metrics = _add_trees(terms)

    def sum_directions() -> Vectors:
        return _add_trees([t.combine(x) for t, x in zip(tiles, score_grads, strict=True)])

    if is_cpu:  # An opaque condition stores the sum. Fusion would compute it again for each use.
        direction = lax.cond(lax.optimization_barrier(True), sum_directions, lambda: points)
    else:
        direction = sum_directions()
    sums = row_sums(*map(jnp.ravel, [pairs, *metrics]))
    return TokenGradients(direction, hessian, pairs), StepMetrics(*sums)


def choose_negative_samples(count: int, length: int, size: int) -> Int[np.ndarray, "groups size"]:
    """Returns one token index in each of `count` sequences, in groups of `size` sequences.

    The indices run diagonally: in text with lines of equal length, a column holds one field only.
    """
    if count % size:
        raise ValueError(f"a batch of {count} blocks is not a multiple of negative_group {size}")
    sequence = np.arange(count, dtype=np.int32)
    return (sequence * length + sequence * max(length // size, 1) % length).reshape(-1, size)


def _differentiate_tile(tile: Tile, shift: Float[Array, ""], options: ModelOptions) -> tuple:
    """Differentiates `-sum |w_ij| log S(sign(w_ij) s_ij)`, where negatives have weights `w < 0`.

    Returns the negated derivatives by the scores, and each token's Hessian estimate and terms of
    `StepMetrics[1:]`.
    """
    products, scale = tile.products, options.score_scale
    weights = tile.weights.astype(products.dtype)
    # The offset keeps the score of a hyperbolic point with itself independent of the scale.
    scores = scale * products + (shift + (scale - 1) * options.factors)
    # The logistic function by `tanh`, which a CPU computes faster, and for both signs at once.
    rounded = ((weights - abs(weights) * jnp.tanh(scores / 2)) / 2).astype(tile.dtype)
    score_grad = rounded.astype(products.dtype)
    cosh = 1 if options.geometry == "euclidean" else jnp.maximum(products / -options.factors, 0)
    terms = [abs(score_grad) * cosh, jnp.maximum(score_grad, 0), jnp.maximum(-score_grad, 0)]

    if jax.default_backend() == "cpu":  # Logarithms are slow there, so it samples one sequence.
        weights, scores = (x[:, :1] if tile.axis == 0 else x[:1] for x in (weights, scores))
    # Not `softplus`, whose `log1p` does not vectorise on a CPU.
    losses = jnp.maximum(-jnp.sign(weights) * scores, 0) + jnp.log(1 + jnp.exp(-abs(scores)))
    for weight in jnp.maximum(weights, 0), jnp.maximum(-weights, 0):
        terms += [weight * losses, weight]
    return rounded, row_sums(*terms, axis=tile.axis)


def _add_trees[Tree](trees: Sequence[Tree]) -> Tree:
    return jax.tree.map(lambda first, *others: sum(others, first), *trees)
