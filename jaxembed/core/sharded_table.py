"""A table whose rows are sharded over a mapped axis, and exchanged by all-to-all in each step.

Of `D` devices, device `r % D` owns row `r` and stores it at index `r // D`, so rows in order of
frequency load all devices equally. Each token gets a slot in an exchange buffer, which carries its
row from the owner and its update back. Slots are in token order, so a CPU adds a row's updates in
the same order for any `D`.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Shaped

from jaxembed.core.gather import take
from jaxembed.core.microbatches import get_device_count

# Ranks are found by comparing all pairs in groups of this size, which vectorises.
_RANK_GROUP_SIZE = 16
# An epoch of Wikipedia on 2 to 16 devices needed 4 to 6.
_CAPACITY_STDDEVS = 7
# Indices are never negative, and wrapping them would cost a pass.
_CLIP: dict[str, Any] = {"mode": "clip", "wrap_negative_indices": False}
_DROP: dict[str, Any] = {"mode": "drop", "wrap_negative_indices": False}


class RoutingPlan(NamedTuple):
    """One device's part in the exchanges of some steps.

    Attributes:
        requests: The local rows that each device reads. Indices past the table are padding.
        slots: Each local token's index in the exchange buffer, or past its end for padding.
    """

    requests: Int[Array, "*steps devices capacity"]
    slots: Int[Array, "*steps tokens"]


def estimate_capacity(counts: Float[np.ndarray, " rows"], tokens: int, device_count: int) -> float:
    """Returns a likely bound on how many of a device's `tokens` have the same owner."""
    fraction = np.bincount(np.arange(len(counts)) % device_count, counts / counts.sum()).max()
    stddev = math.sqrt(tokens * fraction * max(1 - fraction, 0))
    return tokens * fraction + _CAPACITY_STDDEVS * stddev


def build_routing_plan(
    ids: Int[Array, "steps tokens"], row_count: int, capacity: int, axis_name: Hashable | None
) -> tuple[RoutingPlan, Int[Array, ""]]:
    """Assigns slots to the local tokens of several steps.

    Args:
        ids: Each token's row in the whole table. An id past the table is padding.
        row_count: The rows on each device.
        capacity: The slots for each pair of devices.
        axis_name: The devices' axis.

    Returns:
        The plan, and the capacity that it requires. It is invalid if that exceeds `capacity`.
    """
    device_count = get_device_count(axis_name)
    if axis_name is None:
        slots = jnp.broadcast_to(jnp.arange(ids.shape[1]), ids.shape)
        return RoutingPlan(ids[:, None], slots), jnp.int32(0)
    is_token, size = ids < row_count * device_count, device_count * capacity
    owners = jnp.where(is_token, lax.rem(ids, np.int32(device_count)), device_count)
    ranks = _rank_by_label(owners, device_count + 1)
    slots = jnp.where(is_token, owners * capacity + ranks, size)
    requests = jnp.full((len(ids), size), row_count, jnp.int32)
    requests = jax.vmap(lambda x, slots, rows: x.at[slots].set(rows, **_DROP))(
        requests, slots, lax.div(ids, np.int32(device_count))
    )
    requests = _exchange(requests.reshape(len(ids), device_count, capacity), axis_name, axis=1)
    required = lax.pmax(jnp.max(jnp.where(is_token, ranks + 1, 0)), axis_name)
    return RoutingPlan(requests, slots), required


def gather_attributes(
    attributes: Float[Array, "rows count"], plan: RoutingPlan, axis_name: Hashable | None
) -> Float[Array, "columns steps tokens"]:
    """Returns the `attributes` of each token's row, and then how often its step uses that row."""
    step_count, row_count = len(plan.requests), len(attributes)
    rows = jnp.minimum(plan.requests, row_count)  # Padding is counted in an extra row.
    cells = rows + (1 + row_count) * jnp.arange(step_count, dtype=rows.dtype)[:, None, None]
    counts = jnp.zeros(step_count * (1 + row_count), attributes.dtype).at[cells].add(1, **_CLIP)
    replies = jnp.stack([*(x.at[rows].get(**_CLIP) for x in attributes.T), take(counts, cells)])
    replies = _exchange(replies, axis_name, axis=2).reshape(len(replies), step_count, -1)
    if axis_name is None:
        return replies
    slots = jnp.minimum(plan.slots, replies.shape[2] - 1)
    slots += replies.shape[2] * jnp.arange(step_count, dtype=slots.dtype)[:, None]
    return jnp.stack([take(x.ravel(), slots) for x in replies])


def gather_remote_rows(
    table: Float[Array, "rows width"], plan: RoutingPlan, dtype: Any, axis_name: Hashable | None
) -> Float[Array, "slots width"]:
    """Sends each device the local rows that it requested, and returns the exchange buffer."""
    parts = [table.at[rows].get(**_CLIP).astype(dtype) for rows in _split(plan.requests)]
    return _exchange(jnp.concatenate(parts), axis_name)


def scatter_add_updates(
    table: Float[Array, "rows width"],
    updates: Float[Array, "slots width"],
    plan: RoutingPlan,
    axis_name: Hashable | None,
) -> Float[Array, "rows width"]:
    """Sends the exchange buffer's `updates` to their owners, and adds those of the local rows."""
    parts = _split(_exchange(updates, axis_name).reshape(*plan.requests.shape, -1))
    for rows, part in zip(_split(plan.requests), parts, strict=True):
        table = table.at[rows].add(part.astype(table.dtype), **_DROP)
    return table


def _split(array: Shaped[Array, "devices capacity ..."]) -> list[Array]:
    """A CPU sends each device's part separately, and would copy it out of a joined array."""
    is_cpu = jax.default_backend() == "cpu"
    return jnp.split(lax.collapse(array, 0, 2), len(array) if is_cpu else 1)


def _exchange(parts: Shaped[Array, "*shape"], axis_name: Hashable | None, axis: int = 0) -> Array:
    return parts if axis_name is None else lax.all_to_all(parts, axis_name, axis, axis, tiled=True)


def _rank_by_label(labels: Int[Array, "sets n"], label_count: int) -> Int[Array, "sets n"]:
    """Returns, for each element, how many earlier ones of its set have the same label."""
    size = math.gcd(labels.shape[1], _RANK_GROUP_SIZE)
    groups = labels.reshape(len(labels), -1, size).swapaxes(1, 2)
    sets, _, group_count = groups.shape
    is_earlier = np.tri(size, k=-1, dtype=bool)[..., None]
    within = jnp.sum((groups[:, :, None] == groups[:, None]) & is_earlier, axis=2, dtype=jnp.int32)
    cells = jnp.arange(sets * group_count).reshape(sets, 1, -1) * label_count + groups
    totals = jnp.zeros(sets * group_count * label_count, jnp.int32).at[cells].add(1, **_CLIP)
    before = jnp.cumsum(totals.reshape(sets, -1, label_count), axis=1).ravel() - totals
    return (take(before, cells) + within).swapaxes(1, 2).reshape(labels.shape)
