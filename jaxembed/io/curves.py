"""Loss curves, as tab-separated text."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxembed.errors import InputError, named
from jaxembed.io import files, outputs
from jaxembed.io.text import decode

# Epochs done, and the mean loss since the row before.
Curve = Float[np.ndarray, "rows 2"]

_MOST_BYTES = 64 << 20
_HEADER = "epoch\tloss"


def writer(curve: Curve) -> outputs.Writer:
    """Gives the function that writes a curve."""
    return lambda file: np.savetxt(file, curve, "%.6g", "\t", header=_HEADER, comments="")


def numbered(values: Sequence[float] | np.ndarray) -> Curve:
    """Makes a curve of values, numbered from 1."""
    return np.column_stack([np.arange(1, len(values) + 1), values])


def read(path: files.PathLike) -> Curve:
    """Reads a curve that `writer` wrote."""
    with files.open_input(path) as file:
        header, *rows = decode(file.read(_MOST_BYTES)).removeprefix(
            "\ufeff"
        ).strip().splitlines() or [""]
        try:
            if header.split() != _HEADER.split() or not rows or file.read(1):
                raise ValueError("expected its header, and then rows")
            return np.loadtxt(rows, ndmin=2, usecols=(0, 1), comments=None)
        except ValueError as error:
            raise InputError(f"{path}: is not as {named('loss_log')} writes it: {error}") from error
