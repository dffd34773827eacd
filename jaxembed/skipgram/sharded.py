"""The per-device programs of skip-gram on a sharded table. They take the same steps as `step`."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jaxembed.core import microbatches, sharded_table
from jaxembed.core.linalg import row_sums
from jaxembed.options import ModelOptions
from jaxembed.options.layout import Layout
from jaxembed.skipgram import batching, update
from jaxembed.skipgram.objective import Batch, StepMetrics

# On an accelerator, each iteration launches a kernel to count.
_UNROLL = 8


class TrainCarry(NamedTuple):
    """The replicated state that is carried through the steps of one pool.

    Attributes:
        totals: The shift, the pool's loss so far summed over pairs, and the weight of those
            pairs. They share an array, so that one kernel updates them.
        step: The index of the next step.
        required_capacity: The largest exchange capacity that any planned step required.
    """

    totals: Float[Array, "3"]
    step: Int[Array, ""]
    required_capacity: Int[Array, ""]


class Schedule(NamedTuple):
    """A pool's step count, learning rates at its start and end, and negatives for each pair."""

    step_count: Int[Array, ""]
    first_rate: Float[Array, ""]
    last_rate: Float[Array, ""]
    negatives: Float[Array, ""]


def subsample_pool(
    ids: Int[Array, "spans size"],
    hash_seeds: UInt32[Array, " spans"],
    order: Int[Array, " blocks"],
    keep_of_id: Float[Array, " ids"],
    row_of_id: Int[Array, " ids"],
    layout: Layout,
    axis_name: Hashable | None,
) -> batching.Blocks:
    """Like `subsample`, but `ids` and `hash_seeds` hold only this device's spans."""
    local = batching.compact_spans(ids, hash_seeds, keep_of_id, row_of_id, layout)
    compacted = microbatches.gather_outputs(local, layout.spans, axis_name)
    return batching.shuffle_sequences(*compacted, order, layout)


def train_steps(
    table: Float[Array, "rows width"],
    word_weights: Float[Array, "rows 2"],
    blocks: batching.Blocks,
    carry: TrainCarry,
    schedule: Schedule,
    options: ModelOptions,
    layout: Layout,
    steps_per_call: int,
    capacity: int,
    axis_name: Hashable | None,
) -> tuple[Float[Array, "rows width"], TrainCarry]:
    """Plans and takes the pool's next `steps_per_call` steps. Steps past its last change nothing.

    `table` and `word_weights` are this device's shards, and `table` has time columns of 0.
    If the steps require more than `capacity`, none is taken and `carry.step` does not advance.
    """
    step_count, first_rate, last_rate, negatives = schedule
    steps = carry.step + jnp.arange(steps_per_call, dtype=jnp.int32)
    local = microbatches.get_local_indices(layout.shares, axis_name)
    batch = batching.slice_batches(blocks, steps, local, layout)
    plans, required = sharded_table.build_routing_plan(
        batch.words.reshape(steps_per_call, -1), len(table), capacity, axis_name
    )
    fits = required <= capacity
    batch = batch._replace(reach=batch.reach * fits)
    attributes = sharded_table.gather_attributes(word_weights, plans, axis_name)
    attributes = attributes.reshape(-1, *batch.words.shape)
    dtype = update.get_compute_dtype(table, options)

    def take_step(index: Int[Array, ""], state: tuple[Array, Array]) -> tuple[Array, Array]:
        table, (shift, loss_sum, pair_sum) = state
        plan, step_batch = jax.tree.map(lambda x: _take_index(x, index), (plans, batch))
        inputs = step_batch, _take_index(attributes, index, axis=1).swapaxes(0, 1)
        progress = ((carry.step + index) / step_count).astype(jnp.float32)
        rate = first_rate + (last_rate - first_rate) * progress

        def compute_updates(rows: Array, batch: Batch, attributes: Array) -> tuple[Array, Array]:
            importance, rate_scale, count = attributes
            importance = jnp.where(batch.words == batching.NO_WORD, 0, importance)
            tokens = update.Tokens(batch, importance, rate_scale, count)
            return update.compute_row_updates(rows, tokens, shift, rate, negatives, options)

        def run_microbatch(buffer: Array, inputs: Any) -> tuple[Array, Array]:
            slots = buffer.at[inputs[0]]
            rows = slots.get(mode="clip", wrap_negative_indices=False)
            updates, metrics = compute_updates(rows, *inputs[1:])
            return slots.set(updates, wrap_negative_indices=False), metrics

        buffer = sharded_table.gather_remote_rows(table, plan, dtype, axis_name)
        if axis_name is None and layout.shares == 1 and jax.default_backend() != "cpu":
            # Without a loop, the gather and the scatter fuse with the arithmetic.
            buffer, stacked = compute_updates(buffer, *jax.tree.map(lambda x: x[0], inputs))
            stacked = stacked[None]
        else:
            slots, active_count = plan.slots.reshape(len(local), -1), layout.shares - local[0]
            buffer, stacked = microbatches.scan(
                run_microbatch, buffer, (slots, *inputs), active_count
            )
        table = sharded_table.scatter_add_updates(table, buffer, plan, axis_name)
        metrics = StepMetrics(*microbatches.gather_outputs(stacked, layout.shares, axis_name).T)
        loss, pairs = row_sums(metrics.estimate_loss(negatives) * metrics.pairs, metrics.pairs)
        next_shift = update.update_shift(shift, metrics, negatives, options)
        return table, jnp.stack([next_shift, loss_sum + loss, pair_sum + pairs])

    totals = carry.totals * jnp.where(carry.step == 0, np.float32([1, 0, 0]), 1)
    if jax.default_backend() == "cpu":
        count = fits * jnp.minimum(step_count - carry.step, steps_per_call)
        table, totals = lax.fori_loop(0, count, take_step, (table, totals))
    else:  # A data-dependent trip count would synchronise the accelerator with the host.
        table, totals = lax.fori_loop(0, steps_per_call, take_step, (table, totals), unroll=_UNROLL)
    required = jnp.maximum(carry.required_capacity, required)
    return table, TrainCarry(totals, carry.step + fits * steps_per_call, required)


def _take_index(array: Array, index: Int[Array, ""], axis: int = 0) -> Array:
    return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)
