"""Recognises rows that lie on hyperboloids, even if they were rounded or have their time first."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

# How far a time coordinate may be from what the others imply, as a fraction of it: if it was
# stored well, rounded to two decimals or to 16 bits, or rounded further still.
EXACT, ROUNDED, COARSE = 5e-4, 1e-2, 0.1
_MOST_ROWS = 2 / 3
# A random point fits a tolerance with about that probability. Toy tables must not fit by luck.
_LUCK = 1e-5
_SAMPLE_ROWS, _CHUNK_NUMBERS = 256, 1 << 18


class Fit(NamedTuple):
    """How a table's rows lie on hyperboloids.

    Attributes:
        factors: How many points a row holds.
        time_first: Whether each point has its time coordinate first, rather than last.
        tolerance: The first of `EXACT`, `ROUNDED` and `COARSE` that most rows keep.
    """

    factors: int
    time_first: bool
    tolerance: float


def errors(rows: Float[np.ndarray, "rows width"], factors: int) -> Float[np.ndarray, " rows"]:
    """Measures how far each row's worst time coordinate is off, as a fraction. Zero rows give 0."""
    size, parts = max(1, _CHUNK_NUMBERS // rows.shape[1]), []
    for start in range(0, len(rows), size):
        chunk = rows[start : start + size]
        time, implied = _times(chunk, factors)
        parts.append(np.abs(time / implied - 1).max(axis=1))
        odd = np.flatnonzero(parts[-1] == 1)
        parts[-1][odd] *= chunk[odd].any(axis=1)
    return np.concatenate(parts)


def recognise(rows: Float[np.ndarray, "rows width"], *, expected: bool = False) -> Fit | None:
    """Finds how most rows lie on hyperboloids, if they do.

    Unless that is `expected`, a loose fit counts only if there are enough rows to rule out luck.
    """
    sample, width = rows[:: math.ceil(len(rows) / _SAMPLE_ROWS)], rows.shape[1]
    sample = sample[sample.any(axis=1)]
    counts = [n for n in range(1, width // 2 + 1) if width % n == 0 and len(sample)]
    for tolerance in EXACT, ROUNDED, COARSE:
        for fit in (Fit(n, first, tolerance) for first in (False, True) for n in counts):
            points = time_last(sample, fit)
            fitting = points[errors(points, fit.factors) <= tolerance]
            if len(fitting) == len(points) and fit[1:] == (False, EXACT):
                return fit
            # Near the origin any column of ones would fit, so those points are no evidence.
            evidence = np.sum(_times(fitting, fit.factors)[0] > 1 + 2 * tolerance)
            sure = expected or evidence * math.log(tolerance) < math.log(_LUCK)
            if len(fitting) > _MOST_ROWS * len(points) and sure:
                return fit
    return None


def time_last(rows: Float[np.ndarray, "rows width"], fit: Fit) -> Float[np.ndarray, "rows width"]:
    """Moves each point's time coordinate to its end, if it is not there."""
    if not fit.time_first:
        return rows
    return np.roll(_points(rows, fit.factors), -1, axis=2).reshape(rows.shape)


def with_exact_time(
    rows: Float[np.ndarray, "rows width"], factors: int
) -> Float[np.ndarray, "rows width"]:
    """Gives a copy whose time coordinates are computed from the others."""
    points = _points(rows.copy(), factors)
    points[..., -1] = _times(rows, factors)[1]
    return points.reshape(rows.shape)


def _points(rows: np.ndarray, factors: int) -> Float[np.ndarray, "rows factors point"]:
    return rows.reshape(len(rows), factors, rows.shape[1] // factors)


def _times(rows: np.ndarray, factors: int) -> tuple[np.ndarray, np.ndarray]:
    """Gives each point's time coordinate, and the one that its other coordinates imply."""
    points = _points(rows, factors)
    spatial = points[..., :-1]
    return points[..., -1], np.sqrt(1 + np.einsum("rfp,rfp->rf", spatial, spatial))
