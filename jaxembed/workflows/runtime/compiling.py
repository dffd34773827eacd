"""Compiles a function to run on several devices, and compiles in the background."""

import functools
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp

from jaxembed.workflows.runtime import cluster, repeatable
from jaxembed.workflows.runtime.devices import Devices
from jaxembed.workflows.runtime.sharding import AXIS_NAME, REPLICATED, SHARDED, make_sharding

_FAST_MATH = "xla_cpu_enable_fast_math"
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Splitting each small loop of a step over threads can halve its speed.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    # XLA aborts if a collective takes 40 s, as it does when a run is suspended.
    "xla_cpu_collective_call_terminate_timeout_seconds": 2**30,
}


@functools.lru_cache(maxsize=64)
def compile_spmd(
    function: Callable[..., Any],
    devices: Devices,
    *static: Hashable,
    in_specs: Any = REPLICATED,
    out_specs: Any = REPLICATED,
    donate: bool = False,
    fast_math: bool = False,
) -> Any:
    """Jits `function(*arrays, *static, axis_name=)` so that each device runs it.

    Args:
        function: The per-device program.
        devices: Those of all processes.
        *static: Its arguments that are not arrays.
        in_specs: `REPLICATED` or `SHARDED`, or a tuple with one for each argument. A sharded array
            has a leading axis of devices, which `function` does not see.
        out_specs: The same for the results.
        donate: Whether the first argument's memory is reused.
        fast_math: Whether a CPU may reorder sums to vectorise them. NaN and infinity still work.
    """

    def map_sharded(specs: Any, change: Callable[[Any], Any], arrays: Any) -> Any:
        return jax.tree.map(
            lambda spec, x: jax.tree.map(change, x) if spec == SHARDED else x, specs, arrays
        )

    def run_shard(_: Any, arrays: tuple[Any, ...]) -> Any:
        return function(*arrays, *static, axis_name=AXIS_NAME if len(devices) > 1 else None)

    def run_with_device_axis(_: Any, arrays: tuple[Any, ...]) -> Any:
        results = run_shard(_, map_sharded(in_specs, lambda x: x[0], arrays))
        return map_sharded(out_specs, lambda x: x[None], results)

    def run(*arrays: Any) -> Any:
        mapped: Callable[..., Any] = run_with_device_axis
        # `pmap` needs one mapped argument, so a dummy comes first.
        inputs = SHARDED, in_specs
        # Under `jit`, which the compiler options need, `pmap` stays on one host.
        if cluster.has_peers():
            mesh = make_sharding(devices, SHARDED).mesh
            mapped = jax.shard_map(
                mapped, mesh=mesh, in_specs=inputs, out_specs=out_specs, check_vma=False
            )
        elif len(devices) > 1:
            axes = jax.tree.map(lambda spec: 0 if spec == SHARDED else None, (inputs, out_specs))
            mapped = jax.pmap(
                run_shard, AXIS_NAME, in_axes=axes[0], out_axes=axes[1], devices=devices
            )
        return mapped(jnp.arange(len(devices)), arrays)

    run.__name__ = function.__name__  # For profiles and errors.
    shardings = jax.tree.map(lambda spec: make_sharding(devices, spec), (in_specs, out_specs))
    options = repeatable.get_compiler_options()
    if jax.default_backend() == "cpu":
        options = repeatable.filter_options(_CPU_OPTIONS | {_FAST_MATH: True})
        if not fast_math:
            options.pop(_FAST_MATH, None)
    return jax.jit(
        run,
        in_shardings=shardings[0],
        out_shardings=shardings[1],
        donate_argnums=(0,) if donate else (),
        compiler_options=options,
    )


class Program:
    """A jitted function, compiled on a background thread for arguments shaped like `examples`.

    Attributes:
        outputs: The shapes of its results, which are known at once.
        compiled: The future of the executable.
    """

    def __init__(self, function: Any, *examples: Any) -> None:
        lowered, executor = function.lower(*examples), ThreadPoolExecutor(1)
        self.outputs, self.compiled = lowered.out_info, executor.submit(lowered.compile)
        executor.shutdown(wait=False)

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled.result()(*arguments)
