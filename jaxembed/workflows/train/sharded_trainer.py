"""Holds skip-gram's sharded table, and runs its two programs for each pool."""

import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxembed import skipgram
from jaxembed.core.sharded_table import estimate_capacity
from jaxembed.host import memory
from jaxembed.host.sampler import Pool, Sampler
from jaxembed.options import ModelOptions
from jaxembed.options.layout import Layout, round_up_size
from jaxembed.skipgram import sharded, trainer, update
from jaxembed.skipgram.sharded import Schedule, TrainCarry
from jaxembed.workflows.runtime import compiling, sharding
from jaxembed.workflows.runtime.compiling import Program
from jaxembed.workflows.runtime.devices import Devices, has_accelerator
from jaxembed.workflows.runtime.sharding import REPLICATED, SHARDED
from jaxembed.workflows.runtime.trees import floats

# Small vocabularies are padded to one shape, so that they share a compilation cache's entries.
_MIN_ROWS = 4096
_MAX_PADDED_ELEMENTS = 1 << 19
_MIN_IDS = 1 << 15
_CAPACITY_GROWTH = 1.25

Table = Float[np.ndarray, "words width"]


class ShardedTrainer:
    """Trains a sharded table on one pool after another. `load_state` must come first.

    Args:
        sampler: The corpus and its layout.
        options: The model's settings.
        devices: Those of all processes.
        rate_multipliers: A factor for each word's learning rate.
    """

    def __init__(
        self, sampler: Sampler, options: ModelOptions, devices: Devices, rate_multipliers: Any = 1
    ) -> None:
        corpus, layout, kept_counts = sampler.corpus, sampler.layout, sampler.kept_counts
        self._options, self._layout, self._devices = options, layout, devices
        self._word_count = len(corpus.words)
        min_rows = min(_MIN_ROWS, _MAX_PADDED_ELEMENTS // options.dimension)
        self._shard_size = math.ceil(round_up_size(max(self._word_count, min_rows)) / len(devices))
        importance, rate_scale = trainer.compute_word_weights(
            corpus.counts.astype(float), kept_counts, options, np.sum
        )
        weights = np.stack([importance, rate_scale * rate_multipliers], axis=1, dtype=np.float32)
        self._word_weights = sharding.shard_cyclic(weights, self._shard_size, devices)
        padding = 0, round_up_size(max(len(corpus.rows), _MIN_IDS), bits=1) - len(corpus.rows)
        lookups = np.pad(sampler.keep_of_id, padding), np.pad(corpus.rows, padding)
        self._lookups = sharding.replicate(lookups, devices)

        self._subsample = compile_subsampling(layout, len(lookups[0]), devices)
        self._local_tokens = math.ceil(layout.shares / len(devices)) * layout.blocks * layout.length
        self._set_capacity(estimate_capacity(kept_counts, self._local_tokens, len(devices)))

    def _set_capacity(self, capacity: float) -> None:
        self._capacity = min(round_up_size(math.ceil(capacity), bits=7), self._local_tokens)
        sizes = self._layout, self._shard_size, self._capacity
        self._train = compile_steps(self._options, *sizes, self._subsample.outputs, self._devices)

    def load_state(self, table: Table, shift: float) -> None:
        """Replaces the vectors, whose time columns are ignored, and the shift."""
        options = self._options
        self._table: Any = None  # The devices may have no room for two tables.
        self._table = sharding.shard_cyclic(
            table,
            self._shard_size,
            self._devices,
            lambda rows: update.round_to_grid(trainer.clear_time(rows, options), options),
        )
        self._totals, self._zero = sharding.replicate(
            (np.float32([shift, 0, 0]), np.int32(0)), self._devices
        )

    def fetch_table(self) -> Table:
        """Waits for the queued steps, and returns the vectors with time columns of 0."""
        return sharding.gather_cyclic(self._table, self._word_count, self._devices)

    def fetch_shift(self) -> Float[np.ndarray, ""]:
        """Waits for the queued steps, and returns the shift."""
        return sharding.copy_to_host(self._totals)[0, ...]

    def upload_pool(self, pool: Pool) -> tuple[Array, ...]:
        """Copies a pool to the devices. It involves no collective, so any thread may call it."""
        ids, hash_seeds = (sharding.shard_contiguous(x, self._devices) for x in pool[:2])
        return ids, hash_seeds, sharding.replicate(pool.order, self._devices)

    def subsample_pools(self, pools: Iterator[tuple[Array, ...]]) -> Iterator[skipgram.Blocks]:
        """Subsamples uploaded pools one ahead, so that reading a step count stalls no device."""
        self._train.compiled.result()  # So that the compiler's memory is free for the pools.
        memory.trim_heap()
        previous = None
        for pool in pools:
            current = self._subsample(*pool, *self._lookups)
            if previous is not None:
                yield previous
            previous = current
        if previous is not None:
            yield previous

    def train_pool(
        self, blocks: skipgram.Blocks, first_rate: float, last_rate: float, negatives: int
    ) -> Float[Array, "3"]:
        """Queues the pool's steps, at a linearly changing rate, and returns `TrainCarry.totals`."""
        sequences_per_step = self._layout.shares * self._layout.blocks
        step_count = math.ceil(sharding.copy_to_host(blocks.used) / sequences_per_step)
        schedule = Schedule(np.int32(step_count), *np.float32([first_rate, last_rate, negatives]))
        schedule = sharding.replicate(schedule, self._devices)
        carry, step = TrainCarry(self._totals, self._zero, self._zero), 0
        while step < step_count:
            for _ in range(step, step_count, get_steps_per_call()):
                self._table, carry = self._train(
                    self._table, self._word_weights, blocks, carry, schedule
                )
            if self._capacity == self._local_tokens:  # No overflow is possible.
                break
            step, required = sharding.copy_to_host((carry.step, carry.required_capacity))
            if required > self._capacity:
                self._set_capacity(_CAPACITY_GROWTH * required)
        self._totals = carry.totals
        return carry.totals


def get_steps_per_call() -> int:
    """A CPU's plans should stay in its cache, while an accelerator amortises their kernels."""
    return 24 if has_accelerator() else 8


def compile_subsampling(layout: Layout, id_count: int, devices: Devices) -> Program:
    """Starts to compile `sharded.subsample_pool`."""
    spans = len(devices), math.ceil(layout.spans / len(devices))
    in_specs = SHARDED, SHARDED, REPLICATED, REPLICATED, REPLICATED
    return Program(
        compiling.compile_spmd(sharded.subsample_pool, devices, layout, in_specs=in_specs),
        jax.ShapeDtypeStruct((*spans, layout.span + layout.ahead), np.int32),
        jax.ShapeDtypeStruct(spans, np.uint32),
        jax.ShapeDtypeStruct((layout.spans * layout.span_blocks,), np.int32),
        floats(id_count),
        jax.ShapeDtypeStruct((id_count,), np.int32),
    )


def compile_steps(
    options: ModelOptions,
    layout: Layout,
    shard_size: int,
    capacity: int,
    blocks: skipgram.Blocks,
    devices: Devices,
) -> Program:
    """Starts to compile `sharded.train_steps`, for pools shaped like `blocks`."""
    function = compiling.compile_spmd(
        sharded.train_steps,
        devices,
        *(options, layout, get_steps_per_call(), capacity),
        in_specs=(SHARDED, SHARDED, REPLICATED, REPLICATED, REPLICATED),
        out_specs=(SHARDED, REPLICATED),
        donate=True,
        fast_math=True,
    )
    table, weights = (floats(len(devices), shard_size, width) for width in (options.dimension, 2))
    integer: Any = jax.ShapeDtypeStruct((), np.int32)
    carry, schedule = TrainCarry(floats(3), integer, integer), Schedule(integer, *[floats()] * 3)
    return Program(function, table, weights, blocks, carry, schedule)


def batches(sampler: Sampler, epoch: int) -> Iterator[skipgram.Batch]:
    """Gives the batches of an epoch, for a training loop of your own.

    Args:
        sampler: The corpus and the sizes.
        epoch: Its number, from 0. Each is subsampled and shuffled differently.

    Returns:
        An iterator of batches for `skipgram.step`.

    >>> corpus = jaxembed.read_corpus([["a", "b", "a"]], min_count=1)
    >>> next(jaxembed.batches(jaxembed.Sampler(corpus, jaxembed.SkipgramOptions()), 0)).words.shape
    (1, 32, 32)
    """
    layout = sampler.layout
    lookups = jnp.asarray(sampler.keep_of_id), jnp.asarray(sampler.corpus.rows)
    for plan in sampler.plans(epoch):
        blocks = _subsample(*sampler.pool(plan), *lookups, layout)
        for index in range(int(skipgram.step_count(blocks, layout))):
            yield _batch_at(blocks, index, layout)


_subsample = jax.jit(skipgram.subsample, static_argnames="layout")
_batch_at = jax.jit(skipgram.batch_at, static_argnames="layout")
