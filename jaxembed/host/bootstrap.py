"""Rank correlation, and confidence intervals by resampling. JAX would compile for each length."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

RESAMPLES = 1000
_NUMBERS_AT_ONCE = 1 << 17


class Interval(NamedTuple):
    """A 95% confidence interval: the middle 95% of a score over resamples of its items."""

    low: float
    high: float


def interval(scores: Float[np.ndarray, " resamples"]) -> Interval:
    """Gives the middle 95% of the scores that are not NaN."""
    known = scores[~np.isnan(scores)]
    return Interval(
        *(np.quantile(known, [0.025, 0.975]).tolist() if len(known) else [math.nan] * 2)
    )


def fraction_interval(hits: int, total: int) -> Interval:
    """Gives the interval of the fraction `hits / total`. Resampling makes the hits binomial."""
    draws = np.random.default_rng(0).binomial(total, hits / max(total, 1), 10 * RESAMPLES)
    return interval(draws / (total or math.nan))


def spearman(x: Float[np.ndarray, " n"], y: Float[np.ndarray, " n"]) -> float:
    """Spearman's rank correlation. Ties get their mean rank, and a constant side gives NaN."""
    return float(_spearman(x, y, np.ones((len(x), 1), np.int64))[0])


def resampled_spearman(
    x: Float[np.ndarray, " n"], y: Float[np.ndarray, " n"], seed: int
) -> Float[np.ndarray, " resamples"]:
    """Gives `spearman` for many resamples of the pairs, chosen by their number and `seed`."""
    generator, count = np.random.default_rng(seed), len(x)
    size = min(max(_NUMBERS_AT_ONCE // max(count, 1), 1), RESAMPLES)

    def some() -> Float[np.ndarray, " size"]:
        drawn = generator.integers(max(count, 1), size=(count, size)) * size + np.arange(size)
        times = np.bincount(drawn.ravel(), minlength=count * size)
        return _spearman(x, y, times.reshape(count, size))

    return np.concatenate([some() for _ in range(0, RESAMPLES, size)])[:RESAMPLES]


def _spearman(
    x: Float[np.ndarray, " n"], y: Float[np.ndarray, " n"], times: Int[np.ndarray, "n samples"]
) -> Float[np.ndarray, " samples"]:
    """The correlation in each of several samples, which hold each pair so many `times`."""
    x, y = _centred_ranks(x, times), _centred_ranks(y, times)
    xy, xx, yy = (np.einsum("ns,ns->s", times * a, b) for a, b in [(x, y), (x, x), (y, y)])
    return xy / np.where(xx * yy > 0, np.sqrt(xx * yy), np.nan)


def _centred_ranks(
    values: Float[np.ndarray, " n"], times: Int[np.ndarray, "n samples"]
) -> Float[np.ndarray, "n samples"]:
    order = np.argsort(values)
    counted = np.pad(np.cumsum(times[order], axis=0), [(1, 0), (0, 0)])
    below, up_to = (np.searchsorted(values[order], values, side) for side in ("left", "right"))
    return (counted[below] + counted[up_to] - len(values)) / 2
