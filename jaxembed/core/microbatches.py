"""Runs a fixed number of microbatches, so that results do not depend on the device count."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int


def get_device_count(axis_name: Hashable | None) -> int:
    """Returns the size of the mapped axis, or 1 without one."""
    return 1 if axis_name is None else lax.axis_size(axis_name)


def get_local_indices(count: int, axis_name: Hashable | None) -> Int[Array, " local"]:
    """Returns the microbatch indices assigned to this device. Indices >= `count` are padding."""
    local_count = math.ceil(count / get_device_count(axis_name))
    device_index = 0 if axis_name is None else lax.axis_index(axis_name)
    return device_index * local_count + jnp.arange(local_count)


def gather_outputs[Outputs](outputs: Outputs, count: int, axis_name: Hashable | None) -> Outputs:
    """Returns the outputs of all `count` microbatches, given this device's."""
    if axis_name is not None:
        # The caller then sums them in a fixed order, which `psum` would not.
        outputs = lax.all_gather(outputs, axis_name, tiled=True)
    return jax.tree.map(lambda x: x[:count], outputs)


def map_microbatches[Inputs, Outputs](
    function: Callable[[Inputs], Outputs], inputs: Inputs, axis_name: Hashable | None
) -> Outputs:
    """Like `lax.map`, divided among devices. Each is given all inputs and returns all outputs."""
    count = len(jax.tree.leaves(inputs)[0])
    indices = get_local_indices(count, axis_name)
    local = jax.tree.map(lambda x: jnp.asarray(x)[jnp.minimum(indices, count - 1)], inputs)
    _, outputs = scan(lambda _, x: (None, function(x)), None, local, count - indices[0])
    return gather_outputs(outputs, count, axis_name)


def scan[Carry, Inputs, Outputs](
    function: Callable[[Carry, Inputs], tuple[Carry, Outputs]],
    carry: Carry,
    inputs: Inputs,
    active_count: int | Int[Array, ""],
) -> tuple[Carry, Outputs]:
    """Like `lax.scan`, but the body compiles to the same arithmetic for any iteration count.

    A CPU skips the iterations from `active_count` on, whose outputs are then zero. An accelerator
    runs them, since a data-dependent trip count would synchronise it with the host.
    """
    if jax.default_backend() != "cpu":
        # XLA inlines a single iteration, and might then round it differently.
        def run_isolated(carry: Carry, inputs: Inputs) -> tuple[Carry, Outputs]:
            return lax.optimization_barrier(function(lax.optimization_barrier(carry), inputs))

        return lax.scan(run_isolated, carry, inputs)

    function, length = jax.jit(function), len(jax.tree.leaves(inputs)[0])  # Traced once.

    def get_inputs(index: int | Int[Array, ""]) -> Inputs:
        return jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, index, keepdims=False), inputs)

    # Inputs are sliced an iteration ahead: a dynamic slice that fuses into its users keeps them
    # from vectorising, and changes their rounding.
    def run_iteration(index: Int[Array, ""], state: tuple[Carry, Inputs, Outputs]) -> Any:
        carry, current, outputs = state
        carry, output = function(carry, current)
        outputs = jax.tree.map(
            lambda stack, x: lax.dynamic_update_index_in_dim(stack, x, index, 0), outputs, output
        )
        return carry, get_inputs(index + 1), outputs

    # A CPU drops barriers before it fuses, so an opaque trip count keeps one iteration a loop.
    count = lax.optimization_barrier(jnp.clip(active_count, 0, length))
    first = get_inputs(0)
    shapes = jax.eval_shape(function, carry, first)[1]
    outputs = jax.tree.map(lambda s: jnp.zeros((length, *s.shape), s.dtype), shapes)
    carry, _, outputs = lax.fori_loop(0, count, run_iteration, (carry, first, outputs))
    return carry, outputs
