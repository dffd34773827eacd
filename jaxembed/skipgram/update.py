"""Turns each token's gradient into an update of its row, and updates the shift.

The table and all updates are multiples of one power of two, the grid spacing. Their float32 sums
are then exact, so a plain scatter-add is a deterministic segment sum in any order.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxembed.core.factors import spread, totals
from jaxembed.core.linalg import row_sums
from jaxembed.options import ModelOptions
from jaxembed.skipgram import objective
from jaxembed.skipgram.objective import Batch, StepMetrics

Scalar = float | Float[Array, ""]

# The shift learns at its full rate from this separation up, and never below this fraction of it.
_FULL_RATE_SEPARATION = 0.03
_MIN_SHIFT_RATE = 0.02
# Below this scale, points lie so far out that rounding to 8 bits would move them noticeably.
_MIN_BFLOAT16_SCALE = 4


class Tokens(NamedTuple):
    """A batch, with each token's attributes.

    Attributes:
        batch: The words and their context lengths.
        importance: As in `State`, and 0 for padding.
        rate_scale: As in `State`.
        word_count: How often the token's word occurs in the whole step.
    """

    batch: Batch
    importance: Float[Array, "*shares blocks length"]
    rate_scale: Float[Array, "*shares blocks length"]
    word_count: Float[Array, "*shares blocks length"]


def round_to_grid[Values](values: Values, options: ModelOptions) -> Values:
    """Rounds a JAX or NumPy array to multiples of `options.grid_spacing`."""
    scaled: Any = values * (1 / options.grid_spacing)  # type: ignore[operator]
    return scaled.round() * options.grid_spacing


def get_compute_dtype(table: Array, options: ModelOptions) -> Any:
    """Returns the dtype in which rows are gathered and multiplied, and updates are sent."""
    is_near_origin = options.geometry == "euclidean" or options.score_scale >= _MIN_BFLOAT16_SCALE
    is_reduced = is_near_origin and jax.default_backend() != "cpu" and table.dtype == jnp.float32
    return jnp.bfloat16 if is_reduced else table.dtype


def compute_row_updates(
    rows: Float[Array, "size width"],
    tokens: Tokens,
    shift: Float[Array, ""],
    learning_rate: Scalar,
    negatives: Scalar,
    options: ModelOptions,
) -> tuple[Float[Array, "size width"], Float[Array, " metrics"]]:
    """Returns what each token of a microbatch adds to its row, and the stacked `StepMetrics`.

    `rows` are the tokens' rows, with time columns of 0. A token whose word occurs `n` times in the
    step estimates the word's gradient and Hessian as `n g` and `n h`, from its own. That gives the
    tangent step `v = rate n g / (1 + damping rate n h)`, capped in length. Without the damping,
    gradients that were all taken at the same point would overshoot together.

    The token adds `u + |u|^2 x / 2` to the spatial coordinates, with `u = v / (1 + a) / n` and
    `a = |v_time| / x_time`. That is the exponential map of `u` to second order. The divisor
    `1 + a` keeps the sum of `n` steps towards the origin from moving a word farther than `|v|`.
    """
    points = objective.lift_rows(rows.reshape(*tokens.word_count.shape, -1), options)
    ((spatial, time), hessian, pairs), metrics = objective.compute_gradients(
        points, tokens.batch, tokens.importance, shift, negatives, options
    )
    x = points.spatial.astype(spatial.dtype)
    if options.decay:
        decay = options.decay * tokens.rate_scale * pairs
        spatial, time = spatial - decay[..., None] * x, time + decay[..., None] * (1 - points.time)
        hessian += decay

    rate = learning_rate * tokens.rate_scale * tokens.word_count
    rate = (rate / (1 + options.damping * rate * hessian))[..., None]
    max_length = options.max_step_size / math.sqrt(options.score_scale)
    inner, squared_norm = totals(spatial * x, spatial**2, factors=options.factors)
    is_hyperbolic = options.geometry == "lorentz"
    if is_hyperbolic:  # The tangent vector is `direction + inner x`.
        inner -= time * points.time
        squared_norm = jnp.maximum(squared_norm - time**2 + inner**2, 0)
    rate = jnp.minimum(rate, max_length / jnp.sqrt(squared_norm))
    time_ratio = rate * abs(time / points.time + inner) if is_hyperbolic else 0
    rate /= (1 + time_ratio) * tokens.word_count[..., None]
    updates = spread(rate, x.shape[-1]) * spatial
    if is_hyperbolic:
        updates += spread(rate * (inner + rate * squared_norm / 2), x.shape[-1]) * x
    # A multiple of the spacing is still one after rounding to bfloat16.
    updates = round_to_grid(updates, options).astype(rows.dtype)
    return updates.reshape(rows.shape), jnp.stack(metrics, dtype=jnp.float32)


def update_shift(
    shift: Float[Array, ""], metrics: StepMetrics, negatives: Scalar, options: ModelOptions
) -> Float[Array, ""]:
    """Moves a learned shift towards the zero of its gradient, summed over all microbatches.

    A rising shift lets words spread, into structure and noise alike. So it is slow until the model
    separates pairs from negatives, which lets a weak pattern grow before the noise does.
    """
    if not options.learns_shift:
        return shift
    pairs, positive, negative = row_sums(
        metrics.pairs, metrics.positive_bias_grad, metrics.negative_bias_grad
    )
    # The mean probability of a pair, less that of a negative.
    separation = 1 - (positive + negative / negatives) / jnp.maximum(2 * pairs, 1e-9)
    speed = jnp.clip(separation / _FULL_RATE_SEPARATION, _MIN_SHIFT_RATE**0.5, 1) ** 2
    imbalance = (positive - negative) / jnp.maximum(positive + negative, 1e-9)
    return shift + options.shift_rate * speed * imbalance
