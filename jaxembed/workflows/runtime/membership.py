"""Joins a command's process to those on other hosts, and leaves them without hanging."""

import _thread
import contextlib
import importlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from typing import NoReturn

from jaxembed.errors import InputError, named
from jaxembed.options import ClusterOptions
from jaxembed.workflows.runtime import cluster, network, signals, supervisor
from jaxembed.workflows.runtime import late_jax as jax

_log = logging.getLogger(__name__)

_UNWIND_TIMEOUT_SECONDS = 1  # For the main thread, after a signal.
_SHUTDOWN_TIMEOUT_SECONDS = 1  # For all processes to leave together.
# A peer may read or write for hours, and one that has died is noticed by other means.
_COLLECTIVE_TIMEOUT_FLAG = f"--xla_cpu_collective_timeout_seconds={7 * 24 * 3600}"

_report: supervisor.Report | None = None  # Set in a worker.


def join(options: ClusterOptions) -> None:
    """Connects to the other processes. `leave` must then end this one."""
    global _report
    _log.info("waiting for the other processes")
    hint = f"check {named('coordinator')}, {named('processes')} and {named('process_id')}"
    wait = named("join_timeout", options.join_timeout)
    causes = f"the address is unusable, or a process did not come within {wait}"
    _report = supervisor.split(InputError(f"cannot join the cluster: {causes}; {hint}"))
    threading.Thread(target=_heed_signals, args=[_report], daemon=True).start()
    _extend_collective_timeout()
    with contextlib.suppress(AttributeError):  # `signals.reclaim` also undoes its effect.
        jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        _initialize(options)
    except (ValueError, RuntimeError, OSError) as error:
        raise InputError(f"cannot join the cluster: {error}; {hint}") from error
    _report.set(supervisor.WORKING)


def _initialize(options: ClusterOptions) -> None:
    coordinator, process_id = network.detect_cluster(options)
    bind_address = None
    if coordinator and process_id == 0:
        bind_address = network.choose_bind_address(coordinator, detected=not options.coordinator)
    # Behind NAT, process 0 may be unable to reach its own public address.
    is_specific = bind_address and not bind_address.startswith(("0.0.0.0:", "[::]:"))
    jax.distributed.initialize(
        bind_address if is_specific else coordinator,
        options.processes,
        options.process_id,
        cluster_detection_method=None if options.detect_cluster else "deactivate",
        coordinator_bind_address=bind_address,
        initialization_timeout=options.join_timeout,
        heartbeat_timeout_seconds=options.peer_timeout,
        shutdown_timeout_seconds=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    cluster.given_process_id = process_id
    if coordinator:
        network.bind_cpu_collectives(coordinator, options.join_timeout)


def _extend_collective_timeout() -> None:
    """Adds the flag to `XLA_FLAGS`, if a child process survives it: an unknown flag aborts."""
    flags = f"{_COLLECTIVE_TIMEOUT_FLAG} {os.environ.get('XLA_FLAGS', '')}"
    command = [sys.executable, "-c", "import jax; jax.devices()"]
    environment = os.environ | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as probe:
        importlib.import_module("jax")  # Meanwhile.
    if probe.returncode:
        _log.warning(f"XLA rejects {_COLLECTIVE_TIMEOUT_FLAG}, so its default timeout applies")
    else:
        os.environ["XLA_FLAGS"] = flags


def leave(status: int) -> None:
    """Ends a process that has joined others, and those that are still at work. Else returns."""
    if _report:
        _end(_report, status)


def abandon() -> None:
    """Like `leave`, after a peer was lost. The supervisor then says so."""
    leave(supervisor.LOST)


def _end(report: supervisor.Report, status: int) -> NoReturn:
    joined = report.get() != supervisor.JOINING
    report.set(status)  # From here on, it does not matter how this process dies.
    with contextlib.suppress(Exception):
        if not status:
            cluster.gather(0)  # The others may still be at work, and need process 0 for it.
        signal.alarm(_SHUTDOWN_TIMEOUT_SECONDS + 2)
        if joined:
            jax.distributed.shutdown()  # JAX aborts the processes that do not call this in time.
    os._exit(status)


def _heed_signals(report: supervisor.Report) -> NoReturn:
    """Hands signals to the main thread, and ends the process if native code holds that up."""
    numbers = signals.get_stop_signals()
    number = signal.Signals(signal.sigwait(numbers))
    numbers -= signals.HANGUP
    if report.get() == supervisor.WORKING:
        _thread.interrupt_main(number)
        time.sleep(_UNWIND_TIMEOUT_SECONDS)
        # A signal to the whole group comes through the supervisor as well, and counts once.
        for repeated in signal.sigpending() & numbers:
            signal.sigwait([repeated])
        while signals.saving_first.is_set() and not signal.sigpending() & numbers:
            time.sleep(0.1)
    _end(report, 128 + number)
