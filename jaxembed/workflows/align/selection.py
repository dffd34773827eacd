"""Chooses between a dictionary and the unsupervised search, and tests the result."""

import logging
from typing import NamedTuple

import numpy as np

from jaxembed.errors import named
from jaxembed.host import chance
from jaxembed.host.dictionary import RowPairs
from jaxembed.host.embeddings import Embeddings
from jaxembed.options import AlignOptions
from jaxembed.workflows.align import unsupervised
from jaxembed.workflows.align.recipe import AMPLE_PAIRS_PER_DIMENSION, Recipe
from jaxembed.workflows.align.report import BlindSearch

_log = logging.getLogger(__name__)

# Held-out words resemble the training words, so with few of them a map can pass the held-out test
# and still be wrong for the rest of the vocabulary. A dictionary that is not ample is *weak* below
# either bound.
_MIN_STRONG_WORD_COUNT = 200
_MIN_STRONG_PRECISION = 0.1
# With this many words per dimension the pairs determine the map, and the held-out test suffices.
_DETERMINING_WORDS_PER_DIMENSION = 2
# A map with a smaller lead over its null baseline may be only partly right.
_CLEAR_LEAD = 0.1
# With fewer words, a correct dictionary may not be significantly better than chance.
_MIN_TESTABLE_WORD_COUNT = 20


class Selection(NamedTuple):
    """The recipe to fit, the evidence for it, and the cause and advice if that is insufficient."""

    recipe: Recipe
    pair_count: int
    held_out: chance.HeldOut | None = None
    lead: float | None = None
    search: BlindSearch | None = None
    failure: str | None = None


def has_too_few_words(pairs: RowPairs) -> bool:
    """Returns whether either side of `pairs` has under two distinct rows."""
    return _count_words(pairs) < 2


class Selector:
    """Selects the pairs that one source's map is fitted on.

    Args:
        tables: The source and the target.
        pairs: The dictionary, or the words spelt alike.
        trusted: Whether `pairs` is a dictionary.
        name: The source's name, for notes.
        options: The method and its settings.
        progress: Whether to draw progress bars.
    """

    def __init__(
        self,
        tables: tuple[Embeddings, Embeddings],
        pairs: RowPairs,
        trusted: bool,
        name: str,
        options: AlignOptions,
        progress: bool,
    ) -> None:
        self._tables, self._pairs, self._trusted, self._name = tables, pairs, trusted, name
        self._options, self._progress = options, progress
        self._width = min(table.space.flat_width for table in tables)

    def select_recipe(self) -> Selection:
        """Tests the pairs, and also runs the search if they are weak or were guessed wrongly."""
        if has_too_few_words(self._pairs):
            return self._select_without_pairs()
        recipe = self._make_recipe(self._pairs, self._trusted)
        held_out = recipe.rehearse()
        selection = Selection(recipe, len(self._pairs), held_out)
        if not held_out.beats_chance:
            if not self._trusted and self._options.starts:
                return self._select_without_pairs()
            cause = f"its held-out precision at 1 is {held_out}"
            selection = selection._replace(failure=self._add_advice(cause))
        if not self._is_weak(held_out):
            return selection
        return self._select_with_weak_pairs(selection)

    def _is_weak(self, held_out: chance.HeldOut) -> bool:
        word_count = _count_words(self._pairs)
        row_count = min(int(table.filled.sum()) for table in self._tables)
        if row_count < unsupervised.MIN_WORD_COUNT:  # Neither null baseline can be measured.
            return False
        if word_count >= AMPLE_PAIRS_PER_DIMENSION * self._width:
            return False
        imprecise = held_out.beats_chance and held_out.precision < _MIN_STRONG_PRECISION
        return word_count < _MIN_STRONG_WORD_COUNT or imprecise

    def _select_without_pairs(self) -> Selection:
        _log.info(
            f"{self._name}: words spelt alike do not serve, so it is aligned by the vectors alone"
        )
        pairs, search = unsupervised.find_pairs(self._tables, self._options, self._progress)
        failure = (
            None if search.succeeded else self._add_advice(f"{search}, so it could be by chance")
        )
        return Selection(
            self._make_recipe(pairs, False, search), len(pairs), search=search, failure=failure
        )

    def _select_with_weak_pairs(self, selection: Selection) -> Selection:
        """Judges maps by their gap over all frequent words, which needs no held-out pairs."""
        options = self._options
        comparison = unsupervised.Search(self._tables, unsupervised.COMPARISON_STAGE, options.seed)
        induced = selection.recipe.induce_pairs()
        solution = comparison.score_pairs(induced)
        if not selection.failure:
            null = comparison.score_pairs(selection.recipe.induce_null_pairs())
            lead = 1 - solution.gap / null.gap
            selection = selection._replace(lead=lead)
            significant = solution.gap <= chance.compute_max_gap(solution.distances, null.distances)
            if significant and lead >= _CLEAR_LEAD:
                return selection
            if not self._is_sufficient(lead, significant):
                cause = (
                    f"the map from {len(self._pairs)} pairs leads one from shuffled pairs by "
                    f"{lead:.1%}, which could be by chance"
                )
                selection = selection._replace(failure=self._add_advice(cause))
        if not options.starts:
            return selection
        _log.info(
            f"{self._name}: {len(self._pairs)} pairs are weak evidence, so the unsupervised search "
            f"runs too; {named('starts', 0)} skips it"
        )
        seeds = self._pairs, induced
        found, search = unsupervised.find_pairs(self._tables, options, self._progress, seeds)
        if not search.succeeded:
            return selection._replace(search=search)
        recipe = self._make_recipe(self._pairs, self._trusted, search, found)
        if self._trusted and not self._is_consistent(agreement := recipe.score_dictionary()):
            failure = (
                "the vectors alone give a map that contradicts the dictionary, on which its "
                f"precision at 1 is {agreement}; correct the {named('pairs', flag='dictionary')}, "
                "or omit it"
            )
            return selection._replace(failure=selection.failure and failure)
        if (
            not selection.failure
            and solution.gap <= comparison.score_pairs(recipe.induce_pairs()).gap
        ):
            _log.info(f"{self._name}: the pairs gave the better map")
            return selection._replace(search=search)
        _log.info(f"{self._name}: the unsupervised search gave the better map")
        return Selection(recipe, len(self._pairs), search=search)

    def _is_sufficient(self, lead: float, significant: bool) -> bool:
        """Returns whether weak pairs pass without a clear lead, should the search do no better."""
        word_count = _count_words(self._pairs)
        if word_count >= _DETERMINING_WORDS_PER_DIMENSION * self._width:
            return True
        # Self-learning from an underdetermined map can reach a wrong optimum that has a small lead.
        if self._options.rounds and word_count < self._width:
            return False
        return significant and lead >= unsupervised.COMPARISON_STAGE.min_lead

    @staticmethod
    def _is_consistent(agreement: chance.HeldOut) -> bool:
        untestable = agreement.words < _MIN_TESTABLE_WORD_COUNT
        return agreement.beats_chance or (
            untestable and agreement.preference >= chance.MIN_PREFERENCE
        )

    def _make_recipe(
        self,
        pairs: RowPairs,
        trusted: bool,
        search: BlindSearch | None = None,
        initial_pairs: RowPairs | None = None,
    ) -> Recipe:
        return Recipe(
            *self._tables,
            pairs,
            self._options,
            trusted=trusted,
            progress=self._progress,
            initial_pairs=initial_pairs,
            restart=search is not None and search.lead < _CLEAR_LEAD,
        )

    def _add_advice(self, cause: str) -> str:
        advice = "check the dictionary, or add to it" if self._trusted else "give a dictionary"
        return f"{cause}; {advice}"


def _count_words(pairs: RowPairs) -> int:
    return min(len(np.unique(rows)) for rows in pairs.T)
