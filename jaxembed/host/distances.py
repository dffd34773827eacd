"""Hyperbolic distances in float64, for points too far out for float32 arithmetic.

Float32 stores such a point's direction well, but not the 1 that its time coordinate adds to its
length. So time is computed again from the other coordinates.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

# Past the first radius, float32 products misrank near points. Only hierarchies pass the second.
FAR, DEEP = 7.0, 12.0
# A Minkowski product below this fraction of its terms has lost too many digits.
_CANCELLED = 1e-9
_ROUNDING = 1e-13  # More than a product can be off by, as a fraction of its terms.
_NUMBERS_AT_ONCE, _NUMBERS_IN_CACHE = 1 << 20, 1 << 16

Rows = Float[np.ndarray, "... width"]
# `cosh(distance) - 1`, averaged over the factors. It sorts as distance does, and is cheaper.
Excess = Float[np.ndarray, "..."]


class Points(NamedTuple):
    """Rows on hyperboloids, split into their factors and made exact."""

    spatial: Float[np.ndarray, "... factors spatial"]
    time: Float[np.ndarray, "... factors"]

    @classmethod
    def of(cls, rows: Rows, factors: int) -> Self:
        """Takes a table's rows."""
        points = rows.reshape(*rows.shape[:-1], factors, rows.shape[-1] // factors)
        spatial = points[..., :-1].astype(np.float64)
        return cls(spatial, np.sqrt(1 + np.vecdot(spatial, spatial)))

    @property
    def excess_from_origin(self) -> Excess:
        """`cosh(radius) - 1` of each row."""
        return self.time.mean(axis=-1) - 1

    def at(self, rows: np.ndarray | slice) -> "Points":
        """Gives some rows."""
        return Points(self.spatial[rows], self.time[rows])


def excess(x: Points, y: Points) -> Excess:
    """Measures pairs of points by way of the ball, where no terms cancel. It broadcasts."""
    apart = x.spatial / (1 + x.time[..., None]) - y.spatial / (1 + y.time[..., None])
    return np.mean(np.vecdot(apart, apart) * (1 + x.time) * (1 + y.time), axis=-1) / 2


def as_distance(excess: Excess) -> Float[np.ndarray, "..."]:
    """Turns `cosh(distance) - 1` into the distance."""
    return 2 * np.arcsinh(np.sqrt(excess / 2))


def between(x: Rows, y: Rows, factors: int) -> Float[np.ndarray, "..."]:
    """Measures the distances between rows. It broadcasts."""
    return as_distance(excess(Points.of(x, factors), Points.of(y, factors)))


def score_is_a(narrow: Points, broad: Points) -> Float[np.ndarray, "..."]:
    """Returns `radius(narrow) - max(distance, radius(broad))`; positive is yes. It broadcasts."""
    limit = np.maximum(broad.excess_from_origin, excess(narrow, broad))
    return as_distance(narrow.excess_from_origin) - as_distance(limit)


def score_is_a_pairs(
    points: Points, pairs: Int[np.ndarray, "pairs 2"]
) -> Float[np.ndarray, " pairs"]:
    """Returns `score_is_a` for pairs of indices into `points`, in bounded memory."""
    size = max(_NUMBERS_IN_CACHE // math.prod(points.spatial.shape[1:]), 1)
    chunks = np.split(pairs, range(size, len(pairs), size))
    return np.concatenate([score_is_a(*map(points.at, chunk.T)) for chunk in chunks])


class Ruler:
    """Measures from any points to all rows of a table, to six digits, at a matrix product's speed.

    Attributes:
        points: The table's rows.
    """

    def __init__(self, rows: Float[np.ndarray, "rows width"], factors: int) -> None:
        self.points = spatial, time = Points.of(rows, factors)
        self._keys = np.c_[spatial.reshape(len(rows), -1), time, np.ones(len(rows))]

    def views(
        self, queries: Points, rows: np.ndarray | slice = slice(None)
    ) -> Iterator[Float[np.ndarray, " rows"]]:
        """Gives, for one query after another, `cosh(distance) - 1` to each row, or to some."""
        keys, points = self._keys[rows], self.points.at(rows)
        size, floors = max(_NUMBERS_AT_ONCE // len(keys), 4), _CANCELLED * points.time.max(axis=1)
        for start in range(0, len(queries.time), size):
            some = queries.at(slice(start, start + size))
            found = _duals(some) @ keys.T
            cancelled = found < some.time.max(axis=1, keepdims=True) * floors
            own, other = divmod(np.flatnonzero(cancelled), len(keys))
            found[own, other] = excess(some.at(own), points.at(other))
            yield from found

    def reached(self, queries: Points, limits: Excess) -> Bool[np.ndarray, " rows"]:
        """Marks the rows that may lie within some query's limit. It is far faster than `views`."""
        duals = _duals(queries._replace(time=queries.time * (1 - _ROUNDING)))
        duals[:, -1] -= limits * (1 + _CANCELLED)
        size = max(_NUMBERS_IN_CACHE // len(duals), 1)
        tiles = np.split(self._keys, range(size, len(self._keys), size))
        return np.concatenate([(duals @ tile.T).min(axis=0) for tile in tiles]) <= 0


def _duals(queries: Points) -> Float[np.ndarray, "queries terms"]:
    """Gives the rows whose products with a ruler's keys are `cosh(distance) - 1`."""
    count, factors = queries.time.shape
    spatial = queries.spatial.reshape(count, -1)
    return np.c_[-spatial, queries.time, np.full(count, -factors)] / factors
