"""Splits a command into a worker, and a supervisor that reports how the worker ended.

JAX aborts a process that loses its peers, with a page of native log, and has no setting against
that. Only another process can turn this into one line and an exit status.
"""

import contextlib
import io
import mmap
import os
import re
import signal
import sys
import threading
from typing import IO

from jaxembed.errors import InputError
from jaxembed.workflows.runtime import signals, stderr
from jaxembed.workflows.runtime.cluster import LostPeerError

# What a worker can report, besides an exit status.
JOINING, WORKING, LOST = 255, 254, 253

_ABOUT_PEERS = re.compile(b"coordination|gloo|grpc|distributed service", re.I)


class Report:
    """A number that the worker sets, and that the supervisor reads once the worker has ended."""

    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, 1)
        self.set(JOINING)

    def get(self) -> int:
        """Gives the number."""
        return self._shared[0]

    def set(self, state: int) -> None:
        """Replaces the number, unless it already says how the worker ends."""
        if state == JOINING or self.get() in (JOINING, WORKING):
            self._shared[0] = state


def split(cannot_join: InputError) -> Report:
    """Forks, and returns in the worker, which has the signals to stop blocked.

    The supervisor waits for it, and then exits with the reported status or raises an error.
    """
    report, (log, log_end), (lifeline, lifeline_end) = Report(), os.pipe(), os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals.get_stop_signals())
    if not (worker := os.fork()):
        os.close(log)
        os.close(lifeline_end)
        threading.Thread(target=_follow, args=[lifeline], daemon=True).start()
        sys.stdout = _divert(sys.stdout, os.open(os.devnull, os.O_WRONLY))  # Gloo chats there.
        sys.stderr = _divert(sys.stderr, log_end)
        stderr.ignore_write_errors()
        return report
    os.close(log_end)
    os.close(lifeline)
    caught = []

    def forward(number: int, _: object) -> None:
        caught.append(number)
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, number)

    for number in signals.get_stop_signals():
        signal.signal(number, forward)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    withheld = _relay(log, report)
    ending, state = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]), report.get()
    if state < LOST:
        sys.exit(state)
    if caught:
        sys.exit(128 + caught[0])
    if state == JOINING:
        raise cannot_join
    if state == LOST or (ending == -signal.SIGABRT and withheld):  # By JAX, or by Gloo.
        raise LostPeerError
    sys.stderr.buffer.write(withheld)
    cause = signal.strsignal(-ending) if ending < 0 else f"status {ending}"
    raise InputError(f"this process's worker ended abruptly ({cause})")


def _follow(lifeline: int) -> None:
    """Ends the worker if the supervisor is killed."""
    os.read(lifeline, 1)
    os._exit(1)


def _divert(stream: IO[str], target: int) -> IO[str]:
    """Sends what native code writes to a stream to `target`, and gives Python's way to the old."""
    assert isinstance(stream, io.TextIOWrapper)
    descriptor = os.dup(stream.fileno())
    kept = open(descriptor, "w", 1, stream.encoding, stream.errors, closefd=False)  # noqa: SIM115
    os.dup2(target, stream.fileno())
    os.close(target)
    return kept


def _relay(log: int, report: Report) -> bytes:
    """Passes on the worker's native log until that turns to its peers, and gives the rest."""
    withheld = bytearray()
    with open(log, "rb") as lines:
        for line in lines:
            if withheld or _ABOUT_PEERS.search(line):
                withheld += line
            elif report.get() == WORKING:
                sys.stderr.buffer.write(line)
                sys.stderr.flush()
    return bytes(withheld)
