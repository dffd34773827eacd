"""Answers queries by word, in the vectors' own geometry."""

import functools
import itertools
import logging
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxembed import geometry, neighbors
from jaxembed.errors import InputError
from jaxembed.host.printing import some_of
from jaxembed.host.words import Word, listed, spelt
from jaxembed.io.vectors.loading import Vectors
from jaxembed.options import AnalogyOptions, LoadOptions, NeighborOptions
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.query.pairs import look_up_pairs
from jaxembed.workflows.query.results import Matches, Neighbor, Ranking, Words
from jaxembed.workflows.query.search import Index, scores_of
from jaxembed.workflows.runtime import repeatable
from jaxembed.workflows.runtime.chunked import map_chunks

_log = logging.getLogger(__name__)

# Far from the origin, Minkowski products are coarse, so more rows are fetched and measured.
_SPARE_ROWS = 16
_CHUNK_ROWS = 1024


class Lookup:
    """Keeps a table on the device, so that many queries are fast.

    `neighbors`, `most_similar`, `analogy` and `similarity` take the arguments of the functions
    `find_neighbors`, `most_similar`, `analogy` and `similarity`, without the vectors.

    Args:
        vectors: A table, as for `load`.
        options: How to read it.
        **settings: Any field of `LoadOptions`.

    Attributes:
        table: The words and vectors.
        measure: What a score is: `cosine` or `distance`.

    >>> lookup = jaxembed.Lookup(jaxembed.Embeddings(["cat", "dog"], [[1, 0], [0.8, 0.6]]))
    >>> print(lookup.neighbors("cat"))
    word  neighbour  cosine
    cat   dog        0.8000
    """

    def __init__(
        self, vectors: Vectors, options: LoadOptions | None = None, **settings: Any
    ) -> None:
        self.table = open_table(vectors, LoadOptions.of(options, **settings))
        self._space = geometry.get(self.table.geometry, self.table.factors)
        self.measure = self._space.measure

    def neighbors(self, words: Words, top: int = NeighborOptions.top) -> Matches:
        """Finds the nearest other words of each word."""
        words = listed(words)
        asked = self.table.vectors_of(words, required=True)
        found = self.near(asked.vectors, top, asked.rows[:, None])
        return Matches(dict(zip(words, found, strict=True)), "neighbour", self.measure, self.table)

    def most_similar(
        self, positive: Words = (), negative: Words = (), top: int = NeighborOptions.top
    ) -> Ranking:
        """Finds the words that are like the `positive` ones and unlike the `negative` ones."""
        like, unlike = spelt(listed(positive)), spelt(listed(negative))
        if not like + unlike:
            raise InputError("give at least one positive or negative word")
        asked = self.table.vectors_of(like + unlike, required=True)
        signs = np.repeat(np.array([1, -1], np.float32), [len(like), len(unlike)])
        point = _signed_sum(asked.vectors, signs, self._space)
        (found,) = self.near(point[None], top, self._spellings(asked.rows[None]))
        terms = (
            f"{'+' if s > 0 else '-'} {self.table.shown(word)}"
            for s, word in zip(signs, like + unlike, strict=True)
        )
        query = " ".join(terms).removeprefix("+ ")
        return Ranking(found, query, self.measure)

    def analogy(
        self,
        a: Word,
        b: Word,
        c: Word,
        top: int = NeighborOptions.top,
        variant: int = AnalogyOptions.variant,
    ) -> Ranking:
        """Solves "a is to b as c is to ?"."""
        self.table.refuse_deep("analogies")
        asked = self.table.vectors_of(_ordered((a, b, c), variant), required=True)
        points = _analogy(asked.vectors[None], self._space)
        (found,) = self.near(points, top, self._spellings(asked.rows[None]))
        a, b, c = map(self.table.shown, (a, b, c))
        return Ranking(found, f"{a} : {b} = {c} :", self.measure)

    def similarity(self, a: Words, b: Words) -> float | Float[np.ndarray, " pairs"]:
        """Returns the cosine, or minus the hyperbolic distance, of one pair of words or of many."""
        pairs = look_up_pairs(self.table, a, b)
        if built := list(itertools.compress(pairs.words, pairs.lookup.built)):
            _log.info("built from subwords: %s", some_of(built))
        if not len(pairs.indices):
            return np.zeros(0)

        def score_chunk(indices: np.ndarray) -> Any:
            return scores_of(self.table, *pairs.lookup.vectors[indices.T])

        # Two chunk sizes, so that other pair counts need no further compilation.
        chunk_size = 1 if len(pairs.indices) == 1 else _CHUNK_ROWS
        scores = map_chunks(score_chunk, chunk_size, pairs.indices).astype(np.float64)
        scores = 0 - scores if self._space.time_coordinates else scores
        return float(scores[0]) if pairs.is_scalar else scores

    def near(
        self,
        points: Float[Any, "..."],
        top: int = NeighborOptions.top,
        without: Sequence[Sequence[int]] | np.ndarray | None = None,
    ) -> list[list[Neighbor]]:
        """Finds the nearest words of any points, such as documents' vectors.

        `without` lists, for each point, rows of the table to leave out. A point that is all zeros,
        as a document without a known word is, has no neighbours.
        """
        NeighborOptions(top=top)
        points = np.asarray(points, np.float32)
        if points.shape[1:] != (self.table.width,) or not np.isfinite(points).all():
            raise InputError(f"queries must be finite rows of {self.table.width} numbers")
        if not len(points):
            return []
        without = [()] * len(points) if without is None else without
        curved = self._space.time_coordinates > 0
        scores: Any
        rows: Any
        scores, rows = self._index.search(
            points, top + max(map(len, without)) + curved * _SPARE_ROWS
        )
        if curved:
            scores, rows = self._measured(points, rows, scores > -np.inf)
        words, scores = self.table.words, np.where(points.any(axis=1)[:, None], scores, np.nan)
        return [
            [
                Neighbor(words[row], score)
                for score, row in zip(*found, strict=True)
                if math.isfinite(score) and row not in left_out
            ][:top]
            for *found, left_out in zip(
                scores.tolist(), rows.tolist(), map(set, without), strict=True
            )
        ]

    def answers(
        self, questions: Iterable[Sequence[Word]], variant: int = AnalogyOptions.variant
    ) -> list[str | None]:
        """Gives the first word that `analogy` would give for each `(a, b, c)`, but far faster."""
        self.table.refuse_deep("analogies")
        order = _ordered(range(3), variant)
        place: dict[Word, int] = {}
        places = [[place.setdefault(word, len(place)) for word in three] for three in questions]
        terms = np.array(places, np.int32).reshape(-1, 3)[:, order]
        asked = self.table.vectors_of(place, required=True)
        if self.table.factors > 1 or self.table.far:
            size = min(len(terms), _CHUNK_ROWS)
            points = map_chunks(
                lambda part: _analogy(asked.vectors[part], self._space), size, terms
            )
            found = self.near(points, 1, self._spellings(asked.rows[terms]))
            return [best[0].word if best else None for best in found]
        # An analogy's point is a weighted sum of three words, and benchmarks reuse few words.
        classes = np.where(self.table.filled, self.table.folded_rows, -1).astype(np.int32)
        own = np.where(asked.built, -1, classes[asked.rows])
        best = _best_answers(asked.vectors, terms, self.table.vectors, own, classes, self._space)
        return [self.table.words[row] if row >= 0 else None for row in best.tolist()]

    @functools.cached_property
    def _index(self) -> Index:
        return Index(self.table)

    def _spellings(self, rows: Int[np.ndarray, "queries words"]) -> list[list[int]]:
        """Lists, for each query, the rows of its words in every case."""
        classes = self.table.folded_rows
        own = np.where(rows < 0, -1, classes[rows])  # A built word has no row.
        members = {c: np.flatnonzero(classes == c).tolist() for c in np.unique(own)}
        return [[row for c in query for row in members[c]] for query in own.tolist()]

    def _measured(
        self,
        points: Float[np.ndarray, "queries width"],
        rows: Int[np.ndarray, "queries k"],
        found: Bool[np.ndarray, "queries k"],
    ) -> tuple[Float[np.ndarray, "queries k"], Int[np.ndarray, "queries k"]]:
        """Sorts the rows that a search found by their accurate distances."""

        def chunk(points: np.ndarray, rows: np.ndarray) -> Any:
            return scores_of(self.table, points[:, None], self.table.vectors[rows])

        size = 1 if len(points) == 1 else max(1, 16 * _CHUNK_ROWS // rows.shape[1])
        distances = np.where(found, map_chunks(chunk, size, points, rows), np.inf)
        order = np.argsort(distances, axis=1, kind="stable")
        return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)


def _ordered(three: Sequence[Any], variant: int) -> list[Any]:
    """The second variant of an analogy is the first with `b` and `c` swapped."""
    a, b, c = three
    return [a, b, c] if AnalogyOptions(variant=variant).variant == 1 else [a, c, b]


@repeatable.with_static("space")
def _signed_sum(rows: Array, signs: Array, space: geometry.Geometry) -> Array:
    return space.signed_sum(rows, signs)


@repeatable.with_static("space")
def _analogy(rows: Float[Array, "questions 3 width"], space: geometry.Geometry) -> Array:
    return space.analogy(*rows.swapaxes(0, 1))


@repeatable.with_static("space")
def _best_answers(
    basis: Float[Array, "basis width"],
    terms: Int[Array, "questions 3"],
    table: Float[Array, "words width"],
    basis_classes: Int[Array, " basis"],
    classes: Int[Array, " words"],
    space: geometry.Geometry,
) -> Int[Array, " questions"]:
    basis, keys = space.normalize(basis), space.normalize(table)
    weights = space.analogy_weights(*basis[terms.T])[:, 0]
    return neighbors.best_for_sums(space.dual(basis), terms, weights, keys, basis_classes, classes)
