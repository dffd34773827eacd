"""Lets the processes of a run on several hosts agree on what to do."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from jaxembed.errors import InputError, named
from jaxembed.workflows.runtime import late_jax as jax
from jaxembed.workflows.runtime import signals

# JAX's errors for a broken connection have no class of their own.
_BROKEN = re.compile("gloo|CoordinationService|nccl(Remote|System)Error|remote process", re.I)

# Set by a command that joins others. On TPUs, `jax.process_index()` follows the slice instead.
given_process_id: int | None = None


class LostPeerError(InputError):
    """Another process has ended or cannot be reached, so the run cannot go on."""

    def __init__(self) -> None:
        advice = f"start them all again with {named('resume', True)}"
        super().__init__(f"another process has stopped or is out of reach; {advice}")


def is_writer() -> bool:
    """Whether this is the one process that writes files."""
    return not has_peers() or get_process_id() == 0


def get_process_id() -> int:
    """Returns the id that this process was launched with, or else JAX's index for it."""
    return jax.process_index() if given_process_id is None else given_process_id


def has_peers() -> bool:
    """Whether other processes take part."""
    return jax.is_imported() and jax.process_count() > 1  # Joining them imports it.


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Makes all processes fail if one refuses its input in here, so that none waits for it."""
    if has_peers():
        _connect()
    try:
        yield
    except LostPeerError:
        raise
    except InputError:
        with contextlib.suppress(LostPeerError):  # This process's own mistake says more.
            gather(1 + get_process_id() if has_peers() else 1)
        raise
    if any(failed := gather(0)):
        raise InputError(f"process {min(filter(None, failed)) - 1} failed; its output says why")


def gather(number: int) -> list[int]:
    """Gives every process the numbers that all of them pass, each from 0 to 2^32 - 1."""
    return _connect()(number) if has_peers() else [int(number)]


@contextlib.contextmanager
def noticing_loss() -> Iterator[None]:
    """Turns JAX's errors for a broken connection into `LostPeerError`."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if isinstance(error, InputError) or not (_BROKEN.search(str(error)) and has_peers()):
            raise
        raise LostPeerError from error


@functools.cache
def link(devices: tuple[Any, ...]) -> Callable[[int], list[int]]:
    """Connects devices of all processes, and gives a function that gathers a number from each.

    Devices wait only 30 s for each other the first time, so this must precede any long work.
    """
    import numpy as np  # Late, since even `--help` imports this module.

    mesh = jax.sharding.Mesh(devices, ("devices",))
    apart, whole = (jax.NamedSharding(mesh, spec) for spec in (jax.P("devices"), jax.P()))
    spread: Any = jax.jit(lambda x: x, out_shardings=whole)

    @noticing_loss()
    def exchange(number: int) -> list[int]:
        own = jax.make_array_from_callback(
            (len(devices),), apart, lambda _: np.full(1, number, "u4")
        )
        return np.asarray(spread(own).addressable_data(0)).tolist()

    exchange(0)
    return exchange


@functools.cache
def _connect() -> Callable[[int], list[int]]:
    signals.reclaim()
    return link(tuple(jax.local_devices(process)[0] for process in range(jax.process_count())))
