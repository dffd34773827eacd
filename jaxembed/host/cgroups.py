"""Reads the limits that Linux's control groups put on a container or a batch job."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP, _ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def limits(controller: str, newer: list[str], older: list[str]) -> Iterator[list[int]]:
    """Gives the numbers in these files, for this process's group and each around it that has some.

    Version 2 of control groups has the `newer` files, and version 1 the `older`.
    """
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                for group in own, *own.parents:
                    paths = (
                        _ROOT / controllers / group / f for f in (older if controllers else newer)
                    )
                    with contextlib.suppress(OSError, ValueError):  # No limit is `max`.
                        yield [int(word) for path in paths for word in path.read_text().split()]
