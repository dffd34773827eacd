"""Times whole processes and prints Markdown tables."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

JAXEMBED = [sys.executable, "-m", "jaxembed"]

# These pin OpenBLAS to an older, slower kernel on some machines, which would handicap the peers.
_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
figures = os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss, sum(usage[:2])
print("", *figures, file=sys.stderr)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # Peak resident memory.
    stdout: str
    cpu_seconds: float


def run(*command: object, timeout: float | None = None, status: int = 0) -> Run:
    """Runs a command to its end, which must have this exit status."""
    arguments = [*(["timeout", str(timeout)] if timeout else []), *map(str, command)]
    measured = [sys.executable, "-S", "-c", _MEASURE, *arguments]
    result = subprocess.run(measured, capture_output=True, text=True, env=_ENVIRONMENT)
    ended, seconds, kilobytes, cpu_seconds = map(float, result.stderr.split()[-4:])
    if timeout and ended == 124:
        raise TimeoutError(f"{arguments} did not end within {timeout} s")
    if ended != status:
        raise RuntimeError(f"{arguments} failed: {result.stderr[-999:]}")
    return Run(seconds, kilobytes / 1024, result.stdout, cpu_seconds)


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print_header(title, *columns)
    for row in rows:
        print_row(row)


def make_tables(parts: Mapping[str, tuple[Any, ...]], chosen: Iterable[str]) -> None:
    """A part is a function from a scratch folder to rows, and then the columns' names."""
    for name in chosen:
        rows, *columns = parts[name]
        with tempfile.TemporaryDirectory() as folder:
            table(name.capitalize(), columns, rows(Path(folder)))


def median_run(repeats: int, *command: object) -> Run:
    return sorted(run(*command) for _ in range(repeats))[repeats // 2]


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Sequence[object]) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def random_pairs(nodes: int, second_parents: float = 0) -> np.ndarray:
    """A hierarchy, in which each node's parents are drawn evenly from the nodes before it."""
    generator, children = np.random.default_rng(7), np.arange(1, nodes)
    children = np.r_[children, children[generator.random(nodes - 1) < second_parents]]
    return np.c_[children, generator.integers(children)]
