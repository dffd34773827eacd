"""Starts a table of word vectors, and trains it one batch at a time."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Real

from jaxembed import geometry, segments
from jaxembed.core import hashing, microbatches
from jaxembed.core.factors import is_time, join, split
from jaxembed.core.linalg import ordered_sum
from jaxembed.options import ModelOptions
from jaxembed.skipgram import radii, update
from jaxembed.skipgram.objective import Batch, StepMetrics

# A word that an epoch sees this often learns at exactly the learning rate.
_REFERENCE_COUNT = 100


class State(NamedTuple):
    """The table being trained, with what a step needs to know about each word.

    Attributes:
        coordinates: The one table, for centres, contexts and negatives. Its time columns are never
            read: `vectors` derives them, so no point can leave the hyperboloid. An accelerator's
            sums are deterministic if it holds multiples of `options.grid_spacing`.
        importance: A word's probability as a negative over its probability in a batch.
        rate_scale: A word's multiple of the learning rate.
        scratch: Working space for counting repeated words; its contents never matter.
        shift: The number that is added to every score.
    """

    coordinates: Float[Array, "words width"]
    importance: Float[Array, " words"]
    rate_scale: Float[Array, " words"]
    scratch: Int[Array, " words"]
    shift: Float[Array, ""]


class Info(NamedTuple):
    """What a step reports about each microbatch.

    Under an `axis_name`, a microbatch's values are 0 on all devices but one, so they can be summed.

    Attributes:
        loss: The mean loss for each pair. A CPU estimates it from the first sequence.
        pairs: The total weight of its pairs of a word and a context word.
    """

    loss: Float[Array, "*shares"]
    pairs: Float[Array, "*shares"]


def init(
    key: PRNGKeyArray,
    counts: Real[Array, " words"],
    kept_counts: Real[Array, " words"],
    options: ModelOptions,
) -> State:
    """Starts a table with the words scattered around the origin.

    Args:
        key: Decides the starting points.
        counts: How often each word occurs in the corpus; above 0.
        kept_counts: How often it is expected in an epoch's batches, after any subsampling.
        options: The model's settings. Static under `jit`.

    Returns:
        The state, for `step`.

    >>> options, counts = jaxembed.ModelOptions(dimension=3, negative_group=2), jnp.ones(4)
    >>> state = skipgram.init(jax.random.key(0), counts, counts, options)
    >>> state.coordinates.shape
    (4, 3)
    """
    counts, kept_counts = (jnp.asarray(x, jnp.float32) for x in (counts, kept_counts))
    normal = hashing.normal(key, jnp.arange(len(counts)), options.dimension)
    spatial = scale_initial_rows(normal, options)
    return State(
        update.round_to_grid(
            geometry.get(options.geometry, options.factors).complete(spatial), options
        ),
        *compute_word_weights(counts, kept_counts, options, ordered_sum),
        scratch=jnp.zeros(len(counts), jnp.int32),
        shift=jnp.float32(options.first_shift()),
    )


def scale_initial_rows(normal: Any, options: ModelOptions) -> Any:
    """Maps standard normal JAX or NumPy rows to initial rows, with time columns of 0."""
    rows = clear_time(normal, options) * (options.init_std_dev / math.sqrt(options.score_scale))
    if options.geometry == "lorentz":  # The exponential map at the origin.
        xp, tangents = rows.__array_namespace__(), split(rows, options.factors)
        norms = xp.maximum(xp.linalg.norm(tangents, axis=-1, keepdims=True), 1e-9)
        rows = join(tangents * (xp.sinh(norms) / norms))
    return rows


def compute_word_weights(
    counts: Any, kept_counts: Any, options: ModelOptions, compute_sum: Callable[[Any], Any]
) -> tuple[Any, Any]:
    """Returns `State.importance` and `State.rate_scale`, for JAX or NumPy float arrays."""
    rate_scale = (_REFERENCE_COUNT / kept_counts) ** options.rate_power
    power = options.distribution_power
    noise = kept_counts if power is None else counts**power
    return (noise / compute_sum(noise)) / (kept_counts / compute_sum(kept_counts)), rate_scale


def clear_time[Rows](rows: Rows, options: ModelOptions) -> Rows:
    """Returns JAX or NumPy rows with their time columns, if any, set to 0."""
    is_cleared = is_time(options.dimension, options.factors) & (options.geometry == "lorentz")
    return rows.__array_namespace__().where(is_cleared, 0, rows)  # type: ignore[attr-defined]


def vectors(state: State, options: ModelOptions) -> Float[Array, "words width"]:
    """Gives the words' vectors.

    Args:
        state: From `init` or `step`.
        options: The model's settings. Static under `jit`.

    Returns:
        A row for each word. Hyperbolic rows lie on their hyperboloids, with their radii evened out.

    >>> options, counts = jaxembed.ModelOptions(dimension=3, negative_group=2), jnp.ones(4)
    >>> state = skipgram.init(jax.random.key(0), counts, counts, options)
    >>> x = skipgram.vectors(state, options)
    >>> print(lorentz.inner(x, x))
    [-1. -1. -1. -1.]
    """
    if options.geometry == "euclidean":  # A cosine ignores the norm.
        return state.coordinates
    spatial = clear_time(jnp.asarray(state.coordinates), options)
    stretched = radii.compute_stretch(spatial, options.evening) * spatial
    return geometry.get(options.geometry, options.factors).complete(stretched)


def step(
    state: State,
    batch: Batch,
    learning_rate: float | Float[Array, ""],
    options: ModelOptions,
    *,
    negatives: float | Float[Array, ""] | None = None,
    axis_name: Hashable | None = None,
) -> tuple[State, Info]:
    """Trains on one batch: moves each of its words once, down the gradient of the batch's loss.

    Each token computes its own damped step, and a word moves to the mean of its tokens' results.
    The result does not depend on the number of devices.

    Args:
        state: From `init`. Donate it, or each step copies the table.
        batch: Has axes for microbatches, sequences and tokens. The sequences of a microbatch are
            a multiple of `options.negative_group`.
        learning_rate: The rate of this step.
        options: The model's settings. Static under `jit`.
        negatives: Overrides `options.number_negatives` without compiling again.
        axis_name: An axis of `pmap`, `shard_map` or `vmap`, whose devices divide the microbatches.
            Each is given the whole state and batch, and returns the whole new state.

    Returns:
        The new state, and each microbatch's loss.

    >>> options, counts = jaxembed.ModelOptions(dimension=3, negative_group=2), jnp.ones(4)
    >>> state = skipgram.init(jax.random.key(0), counts, counts, options)
    >>> batch = skipgram.Batch(jnp.array([[[0, 1], [2, 3]]]), reach=jnp.array([[[1, 0], [1, 0]]]))
    >>> state, info = jax.jit(skipgram.step, static_argnums=3)(state, batch, 0.04, options)
    >>> print(info.pairs)
    [4.]
    """
    if batch.words.ndim != 3:
        raise ValueError(
            f"a batch has shares, blocks and tokens, not the shape {batch.words.shape}"
        )
    negatives = options.number_negatives if negatives is None else negatives
    table, words = jnp.asarray(state.coordinates), batch.words
    counts, scratch = segments.occurrences(words, state.scratch)
    importance = state.importance.at[words].get(mode="fill", fill_value=0)
    tokens = update.Tokens(batch, importance, state.rate_scale[words], counts.astype(jnp.float32))

    def compute_updates(tokens: update.Tokens) -> tuple[Array, Array]:
        rows = clear_time(table.at[tokens.batch.words.ravel()].get(mode="clip"), options)
        rows = rows.astype(update.get_compute_dtype(table, options))
        return update.compute_row_updates(
            rows, tokens, state.shift, learning_rate, negatives, options
        )

    updates, stacked = microbatches.map_microbatches(compute_updates, tokens, axis_name)
    coordinates = table.at[words.ravel()].add(updates.reshape(words.size, -1).astype(table.dtype))
    metrics = StepMetrics(*stacked.T)
    shift = update.update_shift(state.shift, metrics, negatives, options)
    local = microbatches.get_local_indices(len(words), axis_name)
    is_local = jnp.isin(jnp.arange(len(words)), local)
    info = Info(
        *jnp.where(is_local, jnp.stack([metrics.estimate_loss(negatives), metrics.pairs]), 0)
    )
    return state._replace(coordinates=coordinates, scratch=scratch, shift=shift), info
