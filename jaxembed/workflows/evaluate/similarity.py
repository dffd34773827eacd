"""Scores vectors against people's similarity ratings."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from jaxembed.errors import InputError
from jaxembed.host import bootstrap
from jaxembed.host.bootstrap import Interval
from jaxembed.host.embeddings import Embeddings
from jaxembed.io.wordlists.given import RatedPair
from jaxembed.workflows.evaluate.scores import SimilarityReport, SimilarityScore
from jaxembed.workflows.query.search import scores_of

# For each pair: its score, or NaN if a word has no vector; and whether a word was built.
Measured = tuple[Float[np.ndarray, " pairs"], Bool[np.ndarray, " pairs"]]


def score_pairs(
    tables: Sequence[Embeddings], names: Sequence[str], benchmarks: dict[str, list[RatedPair]]
) -> list[SimilarityReport]:
    """Scores each table on the pairs that all of them cover."""
    pairs = [pair for rated in benchmarks.values() for pair in rated]
    return correlated([similarities(table, pairs) for table in tables], names, benchmarks)


def correlated(
    measured: Sequence[Measured], names: Sequence[str], benchmarks: dict[str, list[RatedPair]]
) -> list[SimilarityReport]:
    """Correlates several tables' scores of all the benchmarks' pairs with their ratings."""
    pairs = [pair for rated in benchmarks.values() for pair in rated]
    ratings = np.array([rating for _, _, rating in pairs])
    owner = np.repeat(np.arange(len(benchmarks)), [len(rated) for rated in benchmarks.values()])
    scored, built = zip(*measured, strict=True)
    covered = ~np.isnan(scored).any(axis=0)
    if not covered.any():
        raise InputError(
            f"the vectors cover none of the {len(pairs):,} benchmark pairs, such as "
            f"{pairs[0][0]!r} and {pairs[0][1]!r}; check the language and the columns"
        )

    def report(
        values: Float[np.ndarray, " pairs"], built: np.ndarray, table: str
    ) -> SimilarityReport:
        scores, resampled = [], []
        for number, (name, rated) in enumerate(benchmarks.items()):
            found = covered & (owner == number)
            x, y = values[found], ratings[found]
            resampled.append(bootstrap.resampled_spearman(x, y, number))
            interval = bootstrap.interval(resampled[-1])
            coverage = len(x), len(rated), int(built[found].sum())
            scores.append(SimilarityScore(name, bootstrap.spearman(x, y), interval, *coverage))
        mean = _average(scores, resampled, [1] * len(scores))
        return SimilarityReport(
            scores, *mean, *_average(scores, resampled, [s.found for s in scores]), table
        )

    return list(map(report, scored, built, names))


def _average(
    scores: list[SimilarityScore], resampled: list[np.ndarray], weights: list[int]
) -> tuple[float, Interval]:
    values = np.array([score.spearman for score in scores])
    if not (known := ~np.isnan(values)).any():
        return math.nan, Interval(math.nan, math.nan)
    fractions = np.array(weights)[known] / np.sum(weights, where=known)
    return float(fractions @ values[known]), bootstrap.interval(
        fractions @ np.array(resampled)[known]
    )


def similarities(table: Embeddings, pairs: list[RatedPair]) -> Measured:
    """Measures how alike each pair's words are."""
    first = table.vectors_of(pair[0] for pair in pairs)
    second = table.vectors_of(pair[1] for pair in pairs)
    found = scores_of(table, first.vectors, second.vectors)
    found = -found if table.geometry == "lorentz" else found
    return np.where(first.known & second.known, found, np.nan), first.built | second.built
