"""Refuses work that cannot fit in memory, and returns freed memory to the system."""

import contextlib
import ctypes
import functools
import os

from jaxembed.errors import InputError
from jaxembed.host import cgroups


@functools.cache
def capacity() -> int:
    """Bytes of memory: the machine's, or a container's or batch job's if that is less."""
    limits = [2**63]
    with contextlib.suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    limits += [
        size for (size,) in cgroups.limits("memory", ["memory.max"], ["memory.limit_in_bytes"])
    ]
    return min(limits)


def trim_heap() -> None:
    """Returns freed pages to the system. glibc would keep them for the thread that freed them."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # Other C libraries lack it.
        ctypes.CDLL(None).malloc_trim(0)


def require(numbers: int, what: str, advice: str) -> None:
    """Refuses `what`, which holds so many float32 numbers at once, if they do not fit."""
    if 4 * numbers > (found := capacity()):
        needed = f"{4 * numbers / 1e9:,.1f} GB of memory, and there are {found / 1e9:,.1f}"
        raise InputError(f"{what} would need {needed}; {advice}")
