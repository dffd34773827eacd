"""The scores that benchmarks give. Each prints as the `evaluate` command prints it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxembed.host.bootstrap import Interval
from jaxembed.host.printing import in_columns, shown_as_printed


class SimilarityScore(NamedTuple):
    """A table's score on one similarity benchmark.

    Attributes:
        benchmark: Its name.
        spearman: The rank correlation of the table's similarities with the ratings; NaN if too few
            pairs were found.
        interval: Its 95% confidence interval.
        found: The pairs whose words both have vectors. Only these are scored.
        pairs: All pairs.
        built: The pairs among those found that have a word built from subwords.
    """

    benchmark: str
    spearman: float
    interval: Interval
    found: int
    pairs: int
    built: int = 0


@shown_as_printed
class SimilarityReport(NamedTuple):
    """A table's scores on several similarity benchmarks.

    Attributes:
        scores: One for each benchmark.
        mean: The mean of those that are not NaN.
        mean_interval: Its 95% confidence interval.
        weighted: Their mean weighted by pairs found, as minkowski's authors report it.
        weighted_interval: Its 95% confidence interval.
        vectors: The table's name.
    """

    scores: list[SimilarityScore]
    mean: float
    mean_interval: Interval
    weighted: float
    weighted_interval: Interval
    vectors: str

    def __str__(self) -> str:
        return side_by_side([self])


class HypernymyReport(SimilarityReport):
    """A `SimilarityReport` that correlates `is_a` scores with ratings of "is a kind of"."""


@shown_as_printed
class HierarchyScore(NamedTuple):
    """How well a table puts each node's ancestors before all other nodes. Both are 1 at best.

    Attributes:
        mean_rank: Over all pairs of a node and an ancestor, 1 plus the other nodes that are nearer.
        mean_average_precision: MAP, the mean over nodes of the precision at each ancestor.
        found: The nodes that have vectors. Only these are ranked.
        nodes: All nodes.
        vectors: The table's name.
    """

    mean_rank: float
    mean_average_precision: float
    found: int
    nodes: int
    vectors: str

    def __str__(self) -> str:
        return side_by_side([self])


class AnalogyScore(NamedTuple):
    """A table's score on one section of analogy questions.

    Attributes:
        section: Its name.
        accuracy: The fraction of right answers; NaN if no question was found.
        interval: Its 95% confidence interval.
        found: The questions whose four words all have vectors. Only these are scored.
        questions: All questions.
        built: The questions among those found that have a word built from subwords.
    """

    section: str
    accuracy: float
    interval: Interval
    found: int
    questions: int
    built: int = 0


@shown_as_printed
class AnalogyReport(NamedTuple):
    """A table's scores on analogy questions: for each section, and over all of them.

    Attributes:
        sections: A score for each section.
        total: The score over all questions.
        vectors: The table's name.
    """

    sections: list[AnalogyScore]
    total: AnalogyScore
    vectors: str

    def __str__(self) -> str:
        return side_by_side([self])


@shown_as_printed
class TranslationScore(NamedTuple):
    """How well two aligned tables translate the words of a test dictionary.

    Attributes:
        precision: For 1, 5 and 10, the fraction of words with a right translation among so many.
        intervals: Their 95% confidence intervals.
        found: The words that have a vector, and a translation with one. Only these are scored.
        words: All distinct source words.
        vectors: The source table's name.
        built: The words among those found that were built from subwords.
        with_spelling: If asked for, the score when spelling counts too. The others never use it.
    """

    precision: dict[int, float]
    intervals: dict[int, Interval]
    found: int
    words: int
    vectors: str
    built: int = 0
    with_spelling: "TranslationScore | None" = None

    def __str__(self) -> str:
        return side_by_side([self])


@shown_as_printed
class Evaluation(NamedTuple):
    """What `evaluate` found: for each kind of benchmark that it was given, each table's scores."""

    similarity: list[SimilarityReport]
    analogy: list[AnalogyReport]
    translation: list[TranslationScore]
    hierarchy: list[HierarchyScore]
    hypernymy: list[HypernymyReport]

    def __str__(self) -> str:
        return "\n\n".join(side_by_side(reports) for reports in self._asdict().values() if reports)


def side_by_side(reports: Sequence[Any]) -> str:
    """Lays out reports of one kind, with a line for each benchmark and a column for each table."""
    kind, items, lines_of = _KINDS[type(reports[0])]
    lines = [[kind, f"{items} found", *(report.vectors for report in reports)]]
    for across in zip(*map(lines_of, reports), strict=True):
        name, _, _, found, total, _ = across[0]
        cells = (_cell(score, interval, built) for _, score, interval, _, _, built in across)
        lines.append([name, f"{found} of {total}", *cells])
    return in_columns(lines)


def _cell(score: float, interval: Interval | None, built: int) -> str:
    if interval is None:
        return f"{score:,.4f}"
    text = "-" if math.isnan(score) else "{:.4f} ({:.3f} to {:.3f})".format(score, *interval)
    return f"{text}, {built} with built words" if built else text


# Each line is a name, a score and its interval, the items found of all, and those with built words.
def _similarity_lines(report: SimilarityReport) -> list[tuple]:
    coverage = [sum(column) for column in zip(*(s[3:] for s in report.scores), strict=True)]
    mean = "mean", report.mean, report.mean_interval, *coverage
    weighted = "weighted by pairs", report.weighted, report.weighted_interval, *coverage
    return [*report.scores, *([mean, weighted] if len(report.scores) > 1 else [])]


def _analogy_lines(report: AnalogyReport) -> list[tuple]:
    return [*report.sections, *([report.total] if len(report.sections) > 1 else [])]


def _translation_lines(score: TranslationScore) -> list[tuple]:
    coverage = score.found, score.words, score.built
    return [
        (f"precision at {rank}{how}", precision, each.intervals[rank], *coverage)
        for how, each in [("", score), (", with spelling", score.with_spelling)]
        if each
        for rank, precision in each.precision.items()
    ]


def _hierarchy_lines(score: HierarchyScore) -> list[tuple]:
    named = zip(("mean rank", "MAP"), score, strict=False)
    return [(*each, None, score.found, score.nodes, 0) for each in named]


_KINDS: dict[type, tuple[str, str, Any]] = {
    SimilarityReport: ("similarity", "pairs", _similarity_lines),
    HypernymyReport: ("hypernymy", "pairs", _similarity_lines),
    HierarchyScore: ("hierarchy", "nodes", _hierarchy_lines),
    AnalogyReport: ("analogy", "questions", _analogy_lines),
    TranslationScore: ("translation", "words", _translation_lines),
}
