"""Turns results into text that is safe to show."""

import math
import re
from collections.abc import Sequence
from typing import Any, SupportsInt

# Control characters, stray bytes, line separators, and marks that reverse the text after them.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_MOST_LISTED = 5


def printable(text: str) -> str:
    """Escapes the characters that must not reach a terminal or a figure."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(number: SupportsInt, thing: str) -> str:
    """Writes `1 row` or `2,000 rows`."""
    return f"{int(number):,} {thing}{'' if number == 1 else 's'}"


def some_of(words: Sequence[str]) -> str:
    """Quotes the first few words, for a message."""
    quoted = [f"'{printable(word)}'" for word in words[:_MOST_LISTED]]
    return ", ".join(quoted + ["..."] * (len(words) > _MOST_LISTED))


def in_columns(lines: Sequence[Sequence[object]]) -> str:
    """Lays out lines of cells with their columns aligned."""
    cells = [[_cell(value) for value in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def shown_as_printed[Result: type](cls: Result) -> Result:
    """Makes a notebook show a class's instances as `print` does."""

    def show(self: object, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    setattr(cls, "_repr_pretty_", show)  # noqa: B010
    return cls


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.4f}"
    return printable(str(value))
