"""Turns a pool of the corpus into batches, on the device: subsamples it and cuts it up."""

from collections.abc import Hashable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt8, UInt32

from jaxembed.core import hashing, microbatches
from jaxembed.options.layout import Layout
from jaxembed.skipgram.objective import Batch

NO_WORD = 2**31 - 1


class Blocks(NamedTuple):
    """What subsampling kept of a pool, and the order to train on it in.

    Block `b` of span `s` starts at that span's kept token `b * layout.stride`, and has the number
    `s * layout.span_blocks + b`.

    Attributes:
        words: Each span's kept tokens, as in `Batch`, and then padding.
        reach: Their reach, as in `Batch`.
        order: The numbers of the blocks that hold tokens, shuffled, and then padding.
        used: How many blocks hold tokens.
    """

    words: Int[Array, "spans padded"]
    reach: UInt8[Array, "spans padded"]
    order: Int[Array, " blocks"]
    used: Int[Array, ""]


def subsample(
    ids: Int[Array, "spans size"],
    salts: UInt32[Array, " spans"],
    order: Int[Array, " blocks"],
    keep_of_id: Float[Array, " ids"],
    row_of_id: Int[Array, " ids"],
    layout: Layout,
    *,
    axis_name: Hashable | None = None,
) -> Blocks:
    """Drops tokens at random, frequent words more often, and shuffles the blocks that remain.

    Args:
        ids: The pool's spans, each with the `layout.ahead` ids that follow it. Id 0 ends a line.
        salts: A random number for each span. With a token's position, it decides if it is kept.
        order: A permutation of the `spans * layout.span_blocks` block numbers.
        keep_of_id: The probability of keeping each id; 0 for line ends and for words that are not
            in the vocabulary.
        row_of_id: Each id's row in the table.
        layout: The sizes. Static under `jit`.
        axis_name: As for `step`.

    Returns:
        The blocks, for `step_count` and `batch_at`.

    >>> layout = skipgram.Layout(window=1, length=3, blocks=2, shares=1, span=4, ahead=1, spans=1)
    >>> ids, salts = jnp.array([[1, 2, 3, 0, 0]]), jnp.uint32([7])
    >>> keep, rows = jnp.array([0.0, 1.0, 1.0, 1.0]), jnp.array([-1, 0, 1, 2])
    >>> blocks = skipgram.subsample(ids, salts, jnp.arange(2), keep, rows, layout)
    >>> print(blocks.words[0, :3], blocks.used)
    [0 1 2] 2
    """
    # As many groups as a step has microbatches, so that the same devices are active.
    count = min(layout.shares, len(ids))
    compacted = microbatches.map_microbatches(
        lambda group: compact_spans(*group, keep_of_id, row_of_id, layout),
        (_split_evenly(ids, count), _split_evenly(salts, count)),
        axis_name,
    )
    words, reach, token_counts = (lax.collapse(x, 0, 2) for x in compacted)
    return shuffle_sequences(words, reach, token_counts, order, layout)


def compact_spans(
    ids: Int[Array, "spans size"],
    hash_seeds: UInt32[Array, " spans"],
    keep_of_id: Float[Array, " ids"],
    row_of_id: Int[Array, " ids"],
    layout: Layout,
) -> tuple[Int[Array, "spans padded"], UInt8[Array, "spans padded"], Int[Array, " spans"]]:
    """Returns `Blocks.words` and `Blocks.reach`, and each span's token count without lookahead."""
    position = jnp.arange(ids.shape[1], dtype=jnp.uint32)
    size = max(ids.shape[1], layout.span + layout.length)

    def compact_span(span: tuple[Int[Array, " size"], Array]) -> tuple[Array, Array, Array]:
        ids, hash_seed = span
        kept = hashing.uniform(hash_seed, position) < jnp.take(keep_of_id, ids, mode="clip")
        ranks = _count_cumulative(kept)
        line_stops = _find_suffix_minima(jnp.where(ids == 0, ranks, ranks[-1]))
        # The pairs of the lookahead are counted in the next span.
        reach = jnp.minimum(line_stops - ranks, layout.window) * (position < layout.span)
        return (
            _compress(kept, ranks, jnp.take(row_of_id, ids, mode="clip"), size, NO_WORD),
            _compress(kept, ranks, reach.astype(jnp.uint8), size, 0),
            ranks[layout.span - 1],
        )

    if jax.default_backend() == "cpu":  # One span fits a core's cache.
        return lax.map(compact_span, (ids, hash_seeds))
    return jax.vmap(compact_span)((ids, hash_seeds))


def shuffle_sequences(
    words: Int[Array, "spans padded"],
    reach: UInt8[Array, "spans padded"],
    token_counts: Int[Array, " spans"],
    order: Int[Array, " blocks"],
    layout: Layout,
) -> Blocks:
    """Completes the results of `compact_spans`, by moving empty sequences to the end of `order`."""
    span, sequence = _divide(order, layout.span_blocks)
    is_empty = sequence * layout.stride >= jnp.take(token_counts, span, mode="clip")
    used = lax.div(token_counts + (layout.stride - 1), np.int32(layout.stride)).sum(dtype=jnp.int32)
    return Blocks(words, reach, lax.sort_key_val(is_empty, order)[1], used)


def step_count(blocks: Blocks, layout: Layout) -> Int[Array, ""]:
    """Counts the batches that a pool fills.

    Args:
        blocks: From `subsample`.
        layout: The sizes. Static under `jit`.

    Returns:
        The count.

    >>> layout = skipgram.Layout(window=1, length=3, blocks=2, shares=1, span=4, ahead=1, spans=1)
    >>> ids, salts = jnp.array([[1, 2, 3, 0, 0]]), jnp.uint32([7])
    >>> keep, rows = jnp.array([0.0, 1.0, 1.0, 1.0]), jnp.array([-1, 0, 1, 2])
    >>> blocks = skipgram.subsample(ids, salts, jnp.arange(2), keep, rows, layout)
    >>> print(skipgram.step_count(blocks, layout))
    1
    """
    return -(-blocks.used // (layout.shares * layout.blocks))


def batch_at(blocks: Blocks, index: int | Int[Array, ""], layout: Layout) -> Batch:
    """Gives one of a pool's batches.

    The last one is filled up with earlier blocks, which serve as negatives but pair with nothing.
    The repeats pair too in a pool of fewer than `layout.min_blocks` blocks.

    Args:
        blocks: From `subsample`.
        index: Which batch, below `step_count`.
        layout: The sizes. Static under `jit`.

    Returns:
        The batch, for `step`.

    >>> layout = skipgram.Layout(window=1, length=3, blocks=2, shares=1, span=4, ahead=1, spans=1)
    >>> ids, salts = jnp.array([[1, 2, 3, 0, 0]]), jnp.uint32([7])
    >>> keep, rows = jnp.array([0.0, 1.0, 1.0, 1.0]), jnp.array([-1, 0, 1, 2])
    >>> blocks = skipgram.subsample(ids, salts, jnp.arange(2), keep, rows, layout)
    >>> print(skipgram.batch_at(blocks, 0, layout).words[0, 0])
    [0 1 2]
    """
    batches = slice_batches(blocks, jnp.reshape(index, 1), jnp.arange(layout.shares), layout)
    return jax.tree.map(lambda x: x[0], batches)


def slice_batches(
    blocks: Blocks, steps: Int[Array, " steps"], shares: Int[Array, " local"], layout: Layout
) -> Batch:
    """Returns the microbatches `shares` of each step. Those >= `layout.shares` are padding."""
    first = (steps[:, None] * layout.shares + shares) * layout.blocks
    indices = (first[..., None] + jnp.arange(layout.blocks)).astype(jnp.int32)
    wrapped = lax.rem(indices.ravel(), jnp.maximum(blocks.used, 1))
    span, sequence = _divide(jnp.take(blocks.order, wrapped, mode="clip"), layout.span_blocks)

    def slice_sequences(tokens: Array) -> Array:
        one = jax.vmap(lambda *start: lax.dynamic_slice(tokens, start, (1, layout.length)))
        return one(span, sequence * layout.stride).reshape(*indices.shape, -1).astype(jnp.int32)

    is_real = (shares < layout.shares)[:, None, None]
    # The pairs of the tokens in the overlap are counted in the next sequence.
    count = jnp.maximum(blocks.used, layout.min_blocks)
    is_counted = (np.arange(layout.length) < layout.stride) & (indices[..., None] < count)
    return Batch(
        jnp.where(is_real, slice_sequences(blocks.words), NO_WORD),
        jnp.where(is_real & is_counted, slice_sequences(blocks.reach), 0),
    )


def _count_cumulative(mask: Bool[Array, " n"]) -> Int[Array, " n"]:
    # A CPU compiles a scalar loop to one kernel, and `cumsum` to seven slower ones.
    if jax.default_backend() == "cpu":
        return lax.scan(lambda count, x: (count + x,) * 2, jnp.int32(0), mask)[1]
    return jnp.cumsum(mask, dtype=jnp.int32)


def _find_suffix_minima(values: Int[Array, " n"]) -> Int[Array, " n"]:
    if jax.default_backend() == "cpu":  # As in `_count_cumulative`.
        return lax.scan(lambda low, x: (lax.min(low, x),) * 2, values[-1], values, reverse=True)[1]
    return lax.cummin(values, reverse=True)


def _divide(values: Array, divisor: int) -> tuple[Array, Array]:
    """`divmod` of non-negative values, which traces and compiles faster than `jnp.divmod`."""
    quotient = lax.div(values, jnp.asarray(divisor, values.dtype))
    return quotient, values - quotient * divisor


def _compress(kept: Array, ranks: Array, values: Array, size: int, padding: int) -> Array:
    """Moves the `kept` values, whose running count is `ranks`, to the front of `size` elements."""
    # The others go to one extra element: a CPU would mispredict a branch that drops them.
    return jnp.full(1 + size, padding, values.dtype).at[kept * ranks].set(values, mode="clip")[1:]


def _split_evenly(array: Array, count: int) -> Array:
    padding = [(0, -len(array) % count)] + [(0, 0)] * (array.ndim - 1)
    return jnp.pad(array, padding).reshape(count, -1, *array.shape[1:])
