"""Progress bars on stderr."""

import contextvars
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import tqdm

# Whether work that is far from any `progress` argument may draw a bar.
wanted = contextvars.ContextVar("wanted", default=True)

_TRAINING_FORMAT = "{desc}{percentage:3.0f}%|{bar}| {rate_fmt}{postfix}, {remaining} left"


def word_bar(description: str, total: int | None, shown: bool, done: int = 0) -> Any:
    """Makes a bar that counts words. It redraws seldom when stderr is not a terminal."""
    return tqdm(
        desc=f"{description}: ",
        total=total,
        initial=done,
        unit=" words",
        unit_scale=True,
        bar_format=_TRAINING_FORMAT if total else "{desc}{n_fmt}{unit}, {rate_fmt}",
        mininterval=_redraw_seconds(),
        miniters=0,
        smoothing=0,
        delay=0 if total else 1,  # A quick refusal of the input stays one line.
        disable=not shown,
    )


def step_bar[Step](
    steps: Iterable[Step], description: str, total: int, shown: bool
) -> Iterator[Step]:
    """Goes through `steps`, with a bar that appears only if they take a few seconds."""
    yield from tqdm(
        steps,
        desc=f"{description}: ",
        total=total,
        bar_format="{desc}{percentage:3.0f}%|{bar}| {remaining} left",
        mininterval=_redraw_seconds(),
        delay=2,
        leave=False,
        disable=not shown,
    )


def _redraw_seconds() -> float:
    return 0.2 if sys.stderr and sys.stderr.isatty() else 10
