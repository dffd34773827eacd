"""What `align` gives back. It prints as the command prints it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxembed.host.chance import HeldOut
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import in_columns, shown_as_printed
from jaxembed.workflows.align.maps import Map
from jaxembed.workflows.evaluate.scores import TranslationScore


class AlignSettings(NamedTuple):
    """The settings that a fit used, whether given or default; None if they did not apply.

    Attributes:
        ridge: CCA's.
        power: The power of its correlation that each CCA component is scaled by.
        rcsls_pairs: How many pairs RCSLS was trained on.
    """

    ridge: float | None = None
    power: float | None = None
    rcsls_pairs: int | None = None


class BlindSearch(NamedTuple):
    """How the search for a map went that had only the vectors to go by.

    Attributes:
        starts: How many were tried.
        agreeing: How many of them translate most frequent words as the best does, itself included.
        lead: The fraction by which the best brings words nearer to the other language's than wrong
            rotations do.
        succeeded: Whether `lead` reaches `required_lead`.
        required_lead: The lead at which it is significantly better than the null baselines. After a
            failure it is a lower bound, since the remaining baselines are not computed.
    """

    starts: int
    agreeing: int
    lead: float
    succeeded: bool
    required_lead: float

    def __str__(self) -> str:
        return (
            f"the best of {self.starts} starts, found by {self.agreeing}, leads wrong rotations by "
            f"{self.lead:.1%} and needs {self.required_lead:.1%}"
        )


@shown_as_printed
class AlignReport(NamedTuple):
    """How one source was aligned.

    Attributes:
        used: Distinct dictionary pairs that have vectors, or else the pairs that were guessed.
        dropped: Entries that have an unknown word or phrase.
        learned: Pairs that self-learning added.
        settings: The ridge, power and RCSLS's pairs.
        correlations: CCA's, shrunk by the ridge.
        held_out: How well a first closed form translates pairs that were kept out of it.
        test: The score on the test dictionary.
        test_overlap: Test words that the training dictionary holds too.
        source: The source table's name.
        search: The unsupervised search, if it ran. `held_out` is None if its map was kept.
        lead: With weak pairs, the fraction by which their map brings frequent words nearer to the
            other language's than a map from shuffled pairs does.
    """

    used: int
    dropped: int
    learned: int
    settings: AlignSettings
    correlations: Float[np.ndarray, " components"] | None
    held_out: HeldOut | None
    test: TranslationScore | None
    test_overlap: int | None
    source: str
    search: BlindSearch | None = None
    lead: float | None = None

    @property
    def held_out_precision(self) -> float:
        """The precision at 1 of `held_out`, or NaN."""
        return self.held_out.precision if self.held_out else math.nan

    def __str__(self) -> str:
        return in_columns(list(_lines(self)))


@shown_as_printed
class Alignment(NamedTuple):
    """Two languages in one space.

    Attributes:
        source: All the source's words, mapped.
        target: All the target's words, mapped.
        map: Maps more words of either language.
        report: How the map was fitted, and how well it does.
    """

    source: Embeddings
    target: Embeddings
    map: Map
    report: AlignReport

    def __str__(self) -> str:
        return str(self.report)


def _lines(report: AlignReport) -> Iterator[tuple[str, object]]:
    yield "source", report.source
    yield "pairs", f"{report.used} used, {report.dropped} dropped, {report.learned} learned"
    settings = report.settings._asdict().items()
    if used := [f"{name} {round(value, 3):g}" for name, value in settings if value is not None]:
        yield "settings", ", ".join(used)
    if (values := report.correlations) is not None:
        yield "correlations", f"{values[0]:.3f} to {values[-1]:.3f}, mean {values.mean():.3f}"
    if report.held_out:
        yield "held-out precision at 1", report.held_out
    if report.lead is not None:
        yield "lead over shuffled pairs", f"{report.lead:.1%}"
    if report.search:
        yield "search (not used)" if report.held_out else "search", report.search
    if test := report.test:
        covered = f"{test.found} of {test.words} covered, {report.test_overlap} trained on"
        yield "test words", covered
        yield from ((f"precision at {rank}", value) for rank, value in test.precision.items())
