"""Continues a table: what a run inherits from `start_from`, and how its result is merged back."""

import dataclasses
import logging
import math

import numpy as np
from jaxtyping import Float, Int

from jaxembed.errors import InputError, named
from jaxembed.host.corpus import Corpus
from jaxembed.host.counts import estimate_counts, has_counts
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import counted
from jaxembed.options import SkipgramOptions
from jaxembed.options.subwords import LONGEST_NGRAM

_log = logging.getLogger(__name__)

# The usual lengths of trained rows, without time coordinates: Euclidean, and hyperbolic.
_TRAINED_LENGTH, _LENGTH_AT_SCALE_ONE = 3, 1.75
# If trained rows keep a lower mean cosine with their initial values, the n-grams are stale.
_MIN_COSINE_FOR_SUBWORDS = 0.9

Rows = Float[np.ndarray, "words width"]


def inherit_options(options: SkipgramOptions, start: Embeddings) -> SkipgramOptions:
    """Fills in the space and n-gram lengths of `start`, in place of defaults and presets.

    Raises:
        InputError: If `options` explicitly sets another geometry, dimension or factor count.
    """
    space = {"geometry": start.geometry, "dimension": start.width, "factors": start.factors}
    given = options.given
    if conflicts := [named(n, given[n]) for n in space if given.get(n, space[n]) != space[n]]:
        raise InputError(
            f"{named('start_from')} holds {start.space}, which training cannot change; "
            f"leave out {' and '.join(conflicts)}"
        )
    options = options.replace(**space)
    has_lengths = given.keys() & {"shortest_ngram", "longest_ngram"}
    return enable_subwords(options, start) if options.subwords and not has_lengths else options


def enable_subwords(options: SkipgramOptions, start: Embeddings) -> SkipgramOptions:
    """Returns `options` for fitting subwords, with the n-gram lengths of any that `start` has."""
    source = start.subwords
    return options.replace(
        subwords=True,
        shortest_ngram=min(source.shortest, LONGEST_NGRAM) if source else options.shortest_ngram,
        longest_ngram=min(source.longest, LONGEST_NGRAM) if source else options.longest_ngram,
    )


class RareCounts:
    """Counts the starting table's words that occur too rarely in the corpus to be trained.

    Attributes:
        by_row: Their count at each row of the table.
    """

    def __init__(self, table: Embeddings | None, min_count: int) -> None:
        self._table, self._min_count = table, min_count
        self.by_row = np.zeros(len(table) if table else 0, np.int64)

    def record(self, spellings: list[str], counts: Int[np.ndarray, " ids"]) -> None:
        """Takes the corpus's counts, as `read_corpus` passes them to `on_counts`."""
        if self._table:
            ids = np.flatnonzero((counts > 0) & (counts < self._min_count))
            rows = self._table.find([spellings[index] for index in ids.tolist()])
            np.add.at(self.by_row, rows[rows >= 0], counts[ids[rows >= 0]])


class WarmStart:
    """Maps between a starting table and the rows of a corpus, which are in frequency order.

    Attributes:
        table: The starting table.
        words: The result's words: those of `table` at their indices, then the new ones.
        scale: The default scale, or a lower one if the vectors lie too far out for it.
        rate_multipliers: The factor of each corpus word's learning rate and radius shrinkage.
    """

    def __init__(self, table: Embeddings, corpus: Corpus, options: SkipgramOptions) -> None:
        self.table, self._corpus, self._length = table, corpus, table.usual_length
        self._initial = table.vectors_of(corpus.words, build=False)
        self._output_rows = self._assign_output_rows()
        is_new = self._output_rows >= len(table)
        self.words = table.words + [corpus.words[row] for row in np.flatnonzero(is_new)]
        # That `auto` split this corpus into words says nothing about the table's vocabulary.
        is_overridden = options.tokenizer != "auto" or corpus.tokenizer.phrases
        self._tokenizer = corpus.tokenizer if is_overridden else table.tokenizer
        self.rate_multipliers = 1 - options.keep_start * self._initial.known
        self.scale, self._stretch = options.score_scale, 1.0
        if self._length and table.geometry == "lorentz":
            # Steep, so that a table trained at the default scale gets that again.
            self.scale = min(self.scale, max((_LENGTH_AT_SCALE_ONE / self._length) ** 4, 1.0))
        elif self._length and options.keep_start:
            # Words could not be kept at another length. A power of two can be undone exactly.
            self._stretch = 2.0 ** round(math.log2(_TRAINED_LENGTH / self._length))

    def log_summary(self) -> None:
        """Logs how many rows are trained and added, and whether counts are estimated."""
        new_count = len(self.words) - len(self.table)
        estimate = "; it has no counts, so they are estimated from its row order"
        _log.info(
            f"{named('start_from')}: trains {len(self._corpus.words) - new_count:,} of its "
            f"{counted(len(self.table), 'row')} and appends {counted(new_count, 'new word')}"
            f"{'' if has_counts(self.table) else estimate}"
        )

    def overwrite_rows(
        self, rows: Rows, kept_counts: np.ndarray, options: SkipgramOptions
    ) -> float:
        """Writes the starting vectors into the random `rows`, and returns a shift to suit them."""
        initial = self._initial
        np.multiply(initial.vectors, self._stretch, out=rows, where=initial.known[:, None])
        known_fraction = np.average(initial.known, weights=kept_counts)
        return options.first_shift(known_fraction**0.5 * self._length)

    def merge_rows(self, trained: Rows, rare_counts: np.ndarray | int) -> Embeddings:
        """Returns the starting table with the corpus's `trained` rows, which are rescaled in place.

        Subwords are dropped if the rows have moved too far for them.
        """
        trained /= self._stretch
        table, padding = self.table, (0, len(self.words) - len(self.table))
        vectors = np.pad(table.vectors, (padding, (0, 0)))
        vectors[self._output_rows] = trained
        counts = np.pad(np.round(estimate_counts(table)).astype(np.int64) + rare_counts, padding)
        # A new spelling, such as `The`, takes over lookups from the row that it was copied from.
        # It inherits that row's count too, or documents would weight it as a rare word.
        known = self._initial.known
        counts[self._output_rows[known]] = counts[self._initial.rows[known]]
        counts[self._output_rows] += self._corpus.counts
        return dataclasses.replace(
            table,
            words=self.words,
            vectors=vectors,
            counts=counts,
            tokenizer=self._tokenizer,
            subwords=table.subwords if table.subwords and self._fits_subwords(trained) else None,
        )

    def _assign_output_rows(self) -> Int[np.ndarray, " words"]:
        """Returns the result's row for each corpus word."""
        table, matched_rows = self.table, self._initial.rows
        rows = np.array([table.index.get(word, -1) for word in self._corpus.words])
        if self._corpus.tokenizer.name == "words":
            # The tokenizer lower-cased the text, so `paris` is the table's `Paris`.
            candidates = np.flatnonzero(
                (matched_rows >= 0) & (rows < 0) & ~np.isin(matched_rows, rows)
            )
            unique_rows, first = np.unique(matched_rows[candidates], return_index=True)
            rows[candidates[first]] = unique_rows
        is_new = rows < 0
        rows[is_new] = len(table) + np.arange(is_new.sum())
        return rows

    def _fits_subwords(self, trained: Rows) -> bool:
        known, space = self._initial.known, self.table.space
        before, after = (space.without_time(x[known]) for x in (self._initial.vectors, trained))
        norms = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
        cosines = np.einsum("rw,rw->r", before, after) / np.maximum(norms, 1e-30)
        return cosines.sum() >= _MIN_COSINE_FOR_SUBWORDS * len(cosines)
