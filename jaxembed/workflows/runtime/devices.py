"""Chooses the devices that a run trains on."""

import functools
import logging
import math
import os
from typing import Any

from jaxembed.errors import InputError, named
from jaxembed.host import memory
from jaxembed.host.threads import core_count
from jaxembed.options import RunOptions
from jaxembed.workflows.runtime import cluster
from jaxembed.workflows.runtime import late_jax as jax

_log = logging.getLogger(__name__)

Devices = tuple[Any, ...]

# XLA reads this as it makes CPU devices. At 1 it has a thread for each, which suits small steps.
_THREADS = "PJRT_NPROC"


def make_cpu_devices(run: RunOptions, *, one_per_core: bool) -> None:
    """Tells JAX how many devices to make of the CPU, which a process that has peers must do.

    That is global and must precede importing JAX, so only commands do it.
    """
    if one_per_core:
        os.environ.setdefault(_THREADS, "1")
    os.environ["JAX_NUM_CPU_DEVICES"] = str(run.devices or (_cores(run) if one_per_core else 1))


def has_accelerator() -> bool:
    """Whether JAX runs on a GPU or TPU."""
    return jax.default_backend() != "cpu"


def check_count(run: RunOptions) -> None:
    """Refuses to train on more devices than there can be."""
    if run.devices and not _can_make() and run.devices > (found := jax.local_device_count()):
        hint = f"jax.config.update('jax_num_cpu_devices', {run.devices}) before using JAX"
        advice = "lower it" if has_accelerator() else f"lower it, or call {hint}"
        raise InputError(f"{named('devices')} is {run.devices}, but JAX has {found}; {advice}")


def choose(run: RunOptions, shares: int, numbers: int, *, one_per_core: bool = False) -> Devices:
    """Picks devices of all processes: by default, the fewest that do `shares` as fast as any.

    Args:
        run: May give their number, or limit the cores.
        shares: The most that have work.
        numbers: How many float32 numbers each further device takes room for.
        one_per_core: Whether a CPU is best used as a device for each core, or else as one.
    """
    offer = _cores(run) if one_per_core and _can_make() else jax.local_device_count()
    with cluster.together():
        check_count(run)
        if not has_accelerator():
            advice = f"lower {named('devices')}"
            memory.require((run.devices or 1) * numbers, "the devices", advice)
            room = memory.capacity() // (2 * 4 * numbers)  # In half of it.
            offer = max(1, min(offer, _cores(run), room))
    offered = sum(cluster.gather(run.devices or offer))
    useful = math.ceil(shares / math.ceil(shares / offered))
    counts = cluster.gather(run.devices or math.ceil(offer * useful / offered))
    if (total := sum(counts)) > shares:
        _log.warning(f"a step has work for {shares} of {total} devices; see {named('shares')}")
    if _can_make() and (one_per_core or total > jax.local_device_count()):
        return _own_cpu_devices(total, one_per_core)
    by_process = ([d for d in jax.devices() if d.process_index == n] for n in range(len(counts)))
    chosen = tuple(d for own, count in zip(by_process, counts, strict=True) for d in own[:count])
    if cluster.has_peers():
        cluster.link(chosen)
    return chosen


def _can_make() -> bool:
    return not has_accelerator() and not cluster.has_peers()


@functools.cache
def _own_cpu_devices(count: int, one_thread_each: bool) -> Devices:
    """Makes devices that the rest of the program never sees, so that no setting of JAX changes."""
    limited = one_thread_each and _THREADS not in os.environ
    if limited:
        os.environ[_THREADS] = "1"
    try:
        from jaxlib import xla_client

        client: Any = xla_client.make_cpu_client(num_devices=count)
        return tuple(client.devices())
    except (ImportError, AttributeError, TypeError) as error:  # All of `jaxlib` is private.
        devices = tuple(jax.devices()[:count])
        _log.warning(
            f"training on {len(devices)} of {count} CPU devices, since this jaxlib cannot make "
            f"more ({error}); set JAX_NUM_CPU_DEVICES={count} to use all"
        )
        return devices
    finally:
        if limited:
            del os.environ[_THREADS]


def _cores(run: RunOptions) -> int:
    return min(core_count(), run.threads or core_count())
