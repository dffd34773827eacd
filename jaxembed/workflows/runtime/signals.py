"""Catches SIGINT, SIGTERM and SIGHUP, so that a run can be saved before it stops."""

import contextlib
import signal
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

# SIGHUP, which Windows lacks. It never counts as a second request to stop: a closing terminal
# sends it twice, and systemd sends it together with SIGTERM.
HANGUP = {number for number in signal.Signals if number.name == "SIGHUP"}

# Set while a signal must wait for all processes to save the run, however long that takes.
saving_first = threading.Event()


def get_stop_signals() -> set[signal.Signals]:
    """Returns the stop signals, except those ignored (as by nohup) or handled outside Python."""
    numbers = signal.SIGINT, signal.SIGTERM, *HANGUP
    return {number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)}


@contextlib.contextmanager
def unwind_on_stop() -> Iterator[None]:
    """Makes every stop signal raise, so that temporary files are removed.

    SIGINT raises `KeyboardInterrupt`, and the others `SystemExit` with 128 plus their number.
    """
    raised: list[BaseException] = []

    def raise_stop(number: int, _: object) -> None:
        raised.append(KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number))
        raise raised[-1]

    previous_handlers = {number: signal.signal(number, raise_stop) for number in _settable()}
    try:
        yield
    except Exception:
        if raised:  # An interrupted extension module reports another error, such as ImportError.
            raise raised[0] from None
        raise
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def reclaim() -> None:
    """Restores Python's handlers, since `jax.distributed.initialize` makes SIGTERM do nothing."""
    for number in _settable():
        signal.signal(number, signal.getsignal(number))


def _settable() -> set[signal.Signals]:
    return get_stop_signals() if threading.current_thread() is threading.main_thread() else set()


class Signals:
    """Catches the first signal to stop. A second SIGINT or SIGTERM acts at once.

    Attributes:
        caught: The number of the signal, or 0.
    """

    def __init__(self) -> None:
        self.caught = 0
        self._handlers: dict[int, Any] = {}

    @contextlib.contextmanager
    def catching(self, react: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Calls `react` when a signal comes, and holds the signal back until `deliver`."""

        def catch(number: int, _: object) -> None:
            if number not in HANGUP:
                self._release(keep=HANGUP)
            if not self.caught:
                self.caught = number
                react()

        for number in _settable():
            self._handlers[number] = signal.signal(number, catch)
        try:
            yield
        finally:
            saving_first.clear()
            self._release()

    def deliver(self, number: int) -> None:
        """Lets a signal do what it would have done."""
        self.caught = 0
        self._release()
        if callable(handler := signal.getsignal(number)):
            handler(number, None)  # Directly, since a worker has the signal blocked.
        else:
            signal.raise_signal(number)

    def _release(self, keep: Collection[int] = ()) -> None:
        for number in self._handlers.keys() - keep:
            # The default covers a nested call from `catch`.
            if (handler := self._handlers.pop(number, None)) is not None:
                signal.signal(number, handler)
