"""Runs work on threads ahead of its consumer, with a bounded number of results in memory."""

import collections
import contextvars
import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from jaxembed.host import cgroups

# Each worker holds a chunk in memory.
_DEFAULT_MAX_WORKERS = 8


def core_count() -> int:
    """Counts the cores that this process may run on, or a container's quota if that is less."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = cgroups.limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min([allowed or 1, *(math.ceil(time / period) for time, period in quotas if time > 0)])


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result]:
    """Like `map`, but on threads that run ahead. `Executor.map` would read all `items` first."""
    workers = min(workers or _DEFAULT_MAX_WORKERS, core_count())
    pending: collections.deque[Future[Result]] = collections.deque()
    with ThreadPoolExecutor(workers) as executor:
        for item in items:
            pending.append(executor.submit(contextvars.copy_context().run, function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
