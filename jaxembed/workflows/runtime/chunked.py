"""Runs a jitted function over many rows, in chunks of one size: one compilation, bounded memory."""

import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxembed.workflows.runtime.progress import step_bar, wanted


def map_chunks(
    function: Callable[..., Any], size: int, *arrays: np.ndarray, out: Any = None, label: str = ""
) -> Any:
    """Computes `function(*arrays)` as NumPy arrays. It must treat each row on its own.

    The results go into `out` if it is given, which may be one of `arrays`. With a `label`, long
    work draws a bar on a terminal.
    """
    count = len(arrays[0])

    def start_chunk(start: int) -> Any:
        return function(*(_padded(array[start : start + size], size) for array in arrays))

    queued = start_chunk(0)
    if out is None:
        out = jax.tree.map(lambda leaf: np.empty((count, *leaf.shape[1:]), leaf.dtype), queued)
    starts = range(0, count, size)
    shown = bool(label and len(starts) > 1 and sys.stderr and sys.stderr.isatty())
    for start in step_bar(starts, label, len(starts), wanted.get()) if shown else starts:
        ready, queued = queued, start_chunk(start + size) if start + size < count else None
        for result, leaf in zip(jax.tree.leaves(out), jax.tree.leaves(ready), strict=True):
            result[start : start + size] = np.asarray(leaf)[: count - start]
    return out


def _padded(rows: np.ndarray, size: int) -> np.ndarray:
    missing = size - len(rows)
    return np.pad(rows, [(0, missing)] + [(0, 0)] * (rows.ndim - 1)) if missing else rows
