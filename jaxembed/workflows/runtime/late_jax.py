"""Stands for JAX, and imports it at first use, so that a run can read its input meanwhile."""

import contextlib
import importlib
import sys
import threading
from collections.abc import Iterator
from typing import Any


def is_imported() -> bool:
    """Whether anything has begun to import JAX."""
    return "jax" in sys.modules


@contextlib.contextmanager
def starting() -> Iterator[None]:
    """Imports JAX and starts its devices on another thread, during work that needs neither."""

    def start() -> None:
        with contextlib.suppress(Exception):  # The first use raises it again.
            importlib.import_module("jax").devices()

    thread = threading.Thread(target=start)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def __getattr__(name: str) -> Any:
    return getattr(importlib.import_module("jax"), name)
