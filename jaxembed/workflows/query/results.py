"""What queries give back. Each prints as its command does."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import in_columns, shown_as_printed
from jaxembed.host.words import Word

Words = Word | Iterable[Word]


class Neighbor(NamedTuple):
    """A word that a query found.

    Attributes:
        word: The word.
        score: Its cosine or hyperbolic distance, a translation's similarity or CSLS, or the
            vectors' is-a score.
    """

    word: str
    score: float


@shown_as_printed
class Ranking(list[Neighbor]):
    """The answers to one query: a list, best first.

    Attributes:
        query: What was asked, in the spellings that matched, with a mark on words that were built.
        measure: What the scores are.
    """

    def __init__(self, found: Iterable[Neighbor], query: str, measure: str) -> None:
        super().__init__(found)
        self.query, self.measure = query, measure

    def __str__(self) -> str:
        return in_columns([[self.query, self.measure], *self])


@shown_as_printed
class Matches(dict[Word, list[Neighbor]]):
    """The answers for several words: a dict from each word, as it was asked, to a list, best first.

    Attributes:
        kind: What the answers are: `neighbour`, `translation`, `broader` or `narrower`.
        measure: What the scores are.
        matched: For each word that matched another spelling, that spelling.
        built: The words whose vectors were built from subwords.
    """

    def __init__(
        self, found: Mapping[Any, list[Neighbor]], kind: str, measure: str, table: Embeddings
    ) -> None:
        super().__init__(found)
        self.kind, self.measure = kind, measure
        asked = table.vectors_of(self)
        self.built = list(itertools.compress(self, asked.built))
        self._unknown = set(itertools.compress(self, ~asked.known))
        rows = zip(self, asked.rows.tolist(), strict=True)
        self.matched = {w: table.words[r] for w, r in rows if r >= 0 and table.words[r] != str(w)}

    def __str__(self) -> str:
        shown = {word: f"{spelling} (for {word})" for word, spelling in self.matched.items()}
        shown |= {word: f"{word} (built)" for word in self.built}
        lines = (
            [shown.get(word, word), *each]
            for word, found in self.items()
            for each in found
            or [Neighbor("(no vector)" if word in self._unknown else "(none)", math.nan)]
        )
        return in_columns([["word", self.kind, self.measure], *lines])
