"""Moves replicated and sharded arrays between the host and the devices.

The first axis of a sharded array has an entry for each device.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from jaxembed.workflows.runtime import cluster
from jaxembed.workflows.runtime.devices import Devices

AXIS_NAME = "devices"
SHARDED = jax.P(AXIS_NAME)
REPLICATED = jax.P()

_ELEMENTS_PER_CHUNK = 1 << 22
_ELEMENTS_PER_TRANSFORM = 1 << 17


def make_sharding(devices: Devices, spec: jax.P) -> jax.NamedSharding:
    """Returns the sharding of `SHARDED` or `REPLICATED` arrays on `devices`."""
    return jax.NamedSharding(jax.sharding.Mesh(devices, (AXIS_NAME,)), spec)


def replicate(tree: Any, devices: Devices) -> Any:
    """Copies host arrays, which are equal in all processes, to each device."""
    sharding = make_sharding(devices, REPLICATED)
    return jax.tree.map(
        lambda x: jax.make_array_from_process_local_data(sharding, np.asarray(x)), tree
    )


def copy_to_host(tree: Any) -> Any:
    """Copies replicated arrays to the host, where donation cannot overwrite them."""
    return jax.tree.map(lambda x: np.array(x.addressable_data(0)), tree)


def shard_contiguous(array: np.ndarray, devices: Devices) -> Array:
    """Gives each device a range of consecutive rows, padded with zeros."""
    size = math.ceil(len(array) / len(devices))
    padding = [(0, size * len(devices) - len(array))] + [(0, 0)] * (array.ndim - 1)
    shards = np.pad(array, padding) if len(array) % len(devices) else array
    shards = shards.reshape(len(devices), size, *array.shape[1:])
    return jax.make_array_from_callback(
        shards.shape, make_sharding(devices, SHARDED), shards.__getitem__
    )


def shard_cyclic(
    array: np.ndarray,
    size: int,
    devices: Devices,
    transform: Callable[[np.ndarray], np.ndarray] = lambda rows: rows,
) -> Array:
    """Copies row `r` to device `r % len(devices)`, and pads each shard to `size` rows with zeros.

    `transform` is applied to a chunk of rows at a time, which bounds the host's memory.
    """
    sharding, shape = make_sharding(devices, SHARDED), (len(devices), size, *array.shape[1:])
    chunk, shards = math.ceil(_ELEMENTS_PER_TRANSFORM / array[0].size), []
    for device, index in sharding.addressable_devices_indices_map(shape).items():
        rows = array[(index and index[0].start) or 0 :: len(devices)]
        shard = np.zeros((size, *array.shape[1:]), array.dtype)
        for start in range(0, len(rows), chunk):
            shard[: len(rows)][start : start + chunk] = transform(rows[start : start + chunk])
        shards.append(jax.device_put(shard[None], device).block_until_ready())
    return jax.make_array_from_single_device_arrays(shape, sharding, shards)


def gather_cyclic(shards: Array, row_count: int, devices: Devices) -> np.ndarray:
    """Inverts `shard_cyclic`. All processes must call it, and each gets all `row_count` rows."""
    device_count, size, *row_shape = shards.shape
    rows = np.empty((size, device_count, *row_shape), shards.dtype)
    if not cluster.has_peers():
        for shard in shards.addressable_shards:
            rows[:, shard.index[0]] = np.asarray(shard.data).swapaxes(0, 1)
    else:
        chunk = min(size, math.ceil(_ELEMENTS_PER_CHUNK / rows[0].size))
        sharding = make_sharding(devices, REPLICATED)
        gather = jax.jit(_slice_rows, static_argnums=2, out_shardings=sharding)
        for start in np.minimum(np.arange(0, size, chunk, dtype=np.int32), size - chunk):
            rows[start : start + chunk] = copy_to_host(gather(shards, start, chunk)).swapaxes(0, 1)
    return rows.reshape(-1, *row_shape)[:row_count]


def _slice_rows(shards: Array, start: Array, size: int) -> Array:
    return jax.lax.dynamic_slice_in_dim(shards, start, size, axis=1)
