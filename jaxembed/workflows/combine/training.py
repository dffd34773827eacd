"""Trains an autoencoder until its held-out reconstruction stops improving."""

import logging
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxembed.errors import InputError, named
from jaxembed.meta import training
from jaxembed.options import MetaOptions, RunOptions
from jaxembed.workflows.runtime import compiling, devices, sharding
from jaxembed.workflows.runtime.checkpoints import Checkpoint

_log = logging.getLogger(__name__)

_HELD_OUT_FRACTION, _MOST_HELD_OUT = 0.05, 4096
_START_SAMPLE = 16_384
_LEAST_GAIN, _RATE_CUT = 0.01, 0.3


class Trained(NamedTuple):
    """The best parameters, and each epoch's loss on held-out words, or on all if there are none."""

    params: dict[str, Any]
    losses: list[float]


def train(
    sources: list[Float[np.ndarray, "words _"]],
    present: Bool[np.ndarray, "words sources"],
    options: MetaOptions,
    run: RunOptions,
    checkpoint: Checkpoint,
    inputs: Callable[[], dict[str, Any]],
) -> Trained:
    """Trains on standardised sources. `inputs` gives what the checkpoint recognises them by."""
    order = _generator(options, 0).permutation(np.flatnonzero(present.any(axis=1)))
    count = (
        min(math.ceil(_HELD_OUT_FRACTION * len(order)), _MOST_HELD_OUT) if options.patience else 0
    )
    held, used = order[:count], order[count:]
    size = min(options.batch_size, math.ceil(len(used) / options.shares) * options.shares)
    on = devices.choose(run, math.gcd(size, options.shares), sum(rows.size for rows in sources))
    data = training.Batch(*sharding.replicate((tuple(sources), present), on))
    seed = np.uint32(options.seed)
    # Settings that the loop alone uses would each cost a compilation.
    model = options.replace(seed=0, epochs=1, patience=0, learning_rate=1, batch_size=1)
    state = compiling.compile_spmd(_start, on, model)(seed, data, used[:_START_SAMPLE])
    best, losses = state.params, list[float]()

    def on_host() -> dict[str, Any]:
        return {"losses": np.array(losses), **sharding.copy_to_host({"state": state, "best": best})}

    if saved := checkpoint.begin(options, inputs, on_host):
        state, best = sharding.replicate((saved["state"], saved["best"]), on)
        losses = saved["losses"].tolist()

    epoch = compiling.compile_spmd(_epoch, on, model)
    for number in range(len(losses), options.epochs):
        stalls = _stalls(losses) if count else 0
        if count and stalls == options.patience:
            break
        rows = _generator(options, 1 + number).permutation(used)
        batches = np.resize(rows, (math.ceil(len(used) / size), size))
        rate = np.float32(options.learning_rate * _RATE_CUT**stalls)
        state, value = epoch(seed, np.uint32(number), state, data, batches, held, rate)
        total, loss = map(float, sharding.copy_to_host(value))
        if not math.isfinite(total):
            raise InputError(
                f"the loss is not finite in epoch {number + 1}; lower {named('learning_rate')}"
            )
        best = state.params if loss < min(losses, default=math.inf) or not count else best
        losses.append(loss)
        _log.info(f"epoch {number + 1}: {'held-out' if count else 'training'} loss {loss:.4f}")
        checkpoint.offer()
    checkpoint.trained()
    return Trained(jax.device_put(sharding.copy_to_host(best)), losses)


def _stalls(losses: list[float]) -> int:
    """Counts the epochs that barely improved on the best before them."""
    lowest = np.minimum.accumulate([math.inf, *losses])[:-1]
    return int(np.sum(losses > (1 - _LEAST_GAIN) * lowest))


def _generator(options: MetaOptions, number: int) -> np.random.Generator:
    return np.random.default_rng([options.seed, number])


def _start(
    seed: UInt32[Array, ""],
    data: training.Batch,
    sample: Int[Array, " rows"],
    options: MetaOptions,
    axis_name: Hashable | None,
) -> training.State:
    key = jax.random.split(jax.random.key(seed), 3)[0]
    return training.init(key, [rows[sample] for rows in data.sources], options)


def _epoch(
    seed: UInt32[Array, ""],
    number: UInt32[Array, ""],
    state: training.State,
    data: training.Batch,
    batches: Int[Array, "steps batch"],
    held: Int[Array, " rows"],
    rate: Float[Array, ""],
    options: MetaOptions,
    axis_name: Hashable | None,
) -> tuple[training.State, training.Loss]:
    _, noise_key, epoch_key = jax.random.split(jax.random.key(seed), 3)
    key = jax.random.fold_in(epoch_key, number)
    state, value = training.epoch(key, state, data, batches, rate, options, axis_name=axis_name)
    if len(held):
        held_out = jax.tree.map(lambda array: array[held], data)
        # The same noise every time, so that epochs can be compared.
        inputs = training.masked(noise_key, held_out.sources, options.noise, options.source_noise)
        value = training.loss(state.params, inputs, held_out, options)
    return state, value
