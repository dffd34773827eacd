"""Fits the map for one pair of languages, and measures it on pairs that it was not fitted on."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxembed import alignment, geometry, rcsls
from jaxembed.alignment import Maps
from jaxembed.host import chance, dictionary
from jaxembed.host.dictionary import RowPairs
from jaxembed.host.embeddings import Embeddings
from jaxembed.options import AlignOptions
from jaxembed.workflows.align.report import AlignSettings
from jaxembed.workflows.runtime import repeatable
from jaxembed.workflows.runtime.progress import step_bar

_FOLDS, _ENOUGH_HELD_OUT, _MOST_HELD_OUT = 5, 40, 1000
# RCSLS does best from a map that is shrunk more than CCA alone would be. But shrinking a regression
# onto a kept target draws all words to its mean.
_RIDGE_BEFORE_RCSLS, _RIDGE_ONTO_TARGET = 5, 0.5
_SETTLED_FRACTION = 0.9  # Self-learning stops when a round finds this much of its pairs again.
AMPLE_PAIRS_PER_DIMENSION = 6  # With so many, one round of self-learning is enough.
# The surest learned pairs fill the dictionary up to so many, and add at least so many.
_FULL_DICTIONARY, _FEWEST_LEARNED = 5000, 3000
_RCSLS_PAIRS = 3000  # Beyond so many pairs, learned ones do RCSLS more harm than good.
_SEARCH_COMPONENTS = 160
_RESTART_COUNT = 2
_RESTART_FRACTION = 1 / 8
_RCSLS_SEARCHES, _RCSLS_STEPS, _RCSLS_RATE, _TUNED_WIDTH = 2, 5, 4.3e-3, 300

_by_cca = repeatable.jit(alignment.by_cca, "components", "keep_target")
_by_isometry = repeatable.jit(alignment.by_isometry, "factors")
_by_rotation = repeatable.jit(alignment.by_rotation, "keep_target")
_strong_components = repeatable.jit(alignment.strong_components)
_held_out_scores = repeatable.jit(alignment.held_out_scores, "space")
_refine = repeatable.jit(rcsls.refine, "search_width")
_mutual_neighbors = repeatable.jit(alignment.mutual_neighbors, "space")


class Fitted(NamedTuple):
    """The maps, and for the report how they came about."""

    maps: Maps
    settings: AlignSettings
    correlations: Float[np.ndarray, " components"] | None
    learned: int


class Recipe:
    """A method's two stages: `rehearse` measures it on held-out pairs, and `fit` uses all pairs.

    Args:
        source: The table to map.
        target: The table to map it to.
        pairs: The dictionary.
        options: The method and its settings.
        trusted: False for pairs that were guessed, which only start the search for better ones.
        progress: Whether to draw progress bars.
        initial_pairs: Pairs from the unsupervised search, which self-learning starts from.
        restart: Whether to restart self-learning from its surest pairs, which corrects the regions
            where a partly right map only confirms its own errors.
    """

    def __init__(
        self,
        source: Embeddings,
        target: Embeddings,
        pairs: RowPairs,
        options: AlignOptions,
        *,
        trusted: bool = True,
        progress: bool = False,
        initial_pairs: RowPairs | None = None,
        restart: bool = False,
    ) -> None:
        self._tables, self._pairs, self._options = (source, target), pairs, options
        self._space, self._progress = geometry.get(source.geometry, source.factors), progress
        self._flat, self._trusted = source.geometry == "euclidean", trusted
        self._frequent = [np.flatnonzero(t.filled)[: options.frequent_words] for t in self._tables]
        self._generator = np.random.default_rng(options.seed)
        self._refines = options.method in ("auto", "rcsls") and self._flat
        self._most_learned = max(_FULL_DICTIONARY - trusted * len(pairs), _FEWEST_LEARNED)
        # Every fit is padded to this many pairs, so that all share one compilation.
        room = min(self._most_learned, len(self._frequent[0])) * bool(options.rounds)
        self._size = len(pairs) + room if trusted else max(len(pairs), room)
        self._initial_pairs, self._restart = initial_pairs, restart
        self._learned: RowPairs | None = None

    def rehearse(self) -> chance.HeldOut:
        """Measures the closed form on held-out pairs, after any self-learning that it needs."""
        trials: list[chance.Trial] = []
        for training, held_out in self._folds():
            self._learned = self._bootstrapped(training)
            maps = self._closed_form(self._grown(training, self._learned))[0]
            trials.append(self._trial(maps, held_out))
            so_far = chance.judge(trials)
            # More folds make the figure surer, which is not worth more self-learning.
            if so_far.words >= _ENOUGH_HELD_OUT or (so_far.beats_chance and self._options.rounds):
                break
        return chance.judge(trials)

    def induce_pairs(self) -> RowPairs:
        """Returns the mutual neighbours among frequent words under the map, after self-learning."""
        return self._induce_from(self._pairs, self._get_learned_pairs())

    def induce_null_pairs(self) -> RowPairs:
        """Returns the null baseline of `induce_pairs`: the same steps on a shuffled dictionary."""
        order = self._generator.permutation(len(self._pairs))
        shuffled = np.stack([self._pairs[order, 0], self._pairs[np.roll(order, 1), 1]], axis=1)
        # Empty initial pairs keep out the words spelt alike, which could align the tables anyway.
        return self._induce_from(shuffled, self._bootstrapped(shuffled, shuffled[:0]))

    def score_dictionary(self) -> chance.HeldOut:
        """Scores the dictionary under the closed form of `initial_pairs` alone."""
        assert self._initial_pairs is not None
        maps = self._closed_form(self._initial_pairs[: self._most_learned])[0]
        return chance.judge([self._trial(maps, self._pairs[: 2 * _MOST_HELD_OUT])])

    def fit(self) -> Fitted:
        """Fits the maps on all pairs, going on from what any rehearsal learned."""
        pairs, options = self._pairs, self._options
        learned = self._get_learned_pairs()
        stages = bool(options.rounds) + self._refines * _RCSLS_SEARCHES
        done = step_bar(range(stages), "aligning", stages, self._progress)
        next(done, None)
        if options.rounds:
            learned = self._learn(self._grown(pairs, learned), options.frequent_words // 2)
            next(done, None)
        grown = self._grown(pairs, learned)
        maps, settings, correlations = self._closed_form(
            grown, rcsls_share=self._refines * _share(grown)
        )
        if options.method == "cca" and options.ratio is None and maps.target:
            kept = int(_strong_components(correlations, settings.power))
            maps, correlations = _first_components((maps, correlations), kept)
        if self._refines:
            surest = grown[: max(_RCSLS_PAIRS, self._trusted * len(pairs))]
            for maps in self._refined(maps, surest):  # noqa: B020, B007
                next(done, None)
            settings = settings._replace(rcsls_pairs=len(surest))
        count = len(grown) - self._trusted * len(pairs)
        return Fitted(maps, settings, correlations, count)

    def _get_learned_pairs(self) -> RowPairs:
        if self._learned is None:
            learned = self._bootstrapped(self._pairs, self._initial_pairs)
            for _ in range(_RESTART_COUNT if self._restart and self._options.rounds > 1 else 0):
                count = max(int(_RESTART_FRACTION * len(learned)), 2 * self._tables[0].width)
                learned = self._bootstrapped(self._pairs, learned[:count])
            self._learned = learned
        return self._learned

    def _induce_from(self, pairs: RowPairs, learned: RowPairs) -> RowPairs:
        return self._learn(self._grown(pairs, learned), self._options.frequent_words // 4)

    def _folds(self) -> Iterator[tuple[RowPairs, RowPairs]]:
        """Holds out the pairs of one fifth of the source words after another."""
        pairs = self._pairs
        words = self._generator.permutation(np.unique(pairs[:, 0]))
        count = max(1, min(len(words) // _FOLDS, _MOST_HELD_OUT))
        for start in range(0, min(_FOLDS * count, len(words)), count):
            held = np.isin(pairs[:, 0], words[start : start + count])
            # Another word with the same translation would give it away.
            training = pairs[~np.isin(pairs[:, 1], pairs[held, 1])]
            if len(training):
                yield training, pairs[held][: 2 * _MOST_HELD_OUT]

    def _trial(self, maps: Maps, held_out: RowPairs) -> chance.Trial:
        count = self._options.frequent_words // 4
        others = self._frequent[1][~np.isin(self._frequent[1], held_out[:, 1])]
        answers, places = np.unique(held_out[:, 1], return_inverse=True)
        candidates = np.concatenate([answers, others])[: max(count, len(answers))]
        x, y = self._rows(self._frequent[0][: count // 4 + 1], candidates)
        queries = self._tables[0].vectors[held_out[:, 0]]
        best, scores = jax.device_get(_held_out_scores(maps, queries, places, x, y, self._space))
        return chance.Trial(held_out[:, 0], places, best, scores, len(y))

    def _bootstrapped(self, pairs: RowPairs, initial_pairs: RowPairs | None = None) -> RowPairs:
        """Learns pairs, round after round, if the dictionary is small or guessed."""
        learned = pairs[:0] if initial_pairs is None else initial_pairs
        grown, width = self._grown(pairs, learned), self._tables[0].width
        rounds = self._options.rounds - 1  # The fit makes the last.
        if rounds < 1 or (self._trusted and len(self._pairs) >= AMPLE_PAIRS_PER_DIMENSION * width):
            return learned
        # Too few to start from alone.
        if initial_pairs is None and self._trusted and len(pairs) < width / 2:
            grown = self._grown(pairs, dictionary.identical_words(*self._tables))
        for _ in step_bar(range(rounds), "self-learning", rounds, self._progress):
            found = self._learn(grown, self._options.frequent_words // 4)
            repeated = len(found) + len(learned) - len(dictionary.distinct(np.r_[found, learned]))
            learned, grown = found, self._grown(pairs, found)
            if repeated >= _SETTLED_FRACTION * len(found):
                break
        return learned

    def _learn(self, pairs: RowPairs, words: int) -> RowPairs:
        """Finds the mutual neighbours among so many frequent words, surest first."""
        maps, _, correlations = self._closed_form(pairs, rcsls_share=1, to_search=True)
        if correlations is not None:
            maps = _first_components(maps, _SEARCH_COMPONENTS)
        sources, targets = (frequent[:words] for frequent in self._frequent)
        found = _mutual_neighbors(maps, *self._rows(sources, targets), self._space)
        scores, partners = map(np.asarray, found)
        order = np.argsort(-scores, kind="stable")[: np.sum(partners >= 0)]
        return np.stack([sources[order], targets[partners[order]]], axis=1)

    def _grown(self, pairs: RowPairs, learned: RowPairs) -> RowPairs:
        """Adds the first learned pairs of words that `pairs` lacks, or replaces guessed pairs."""
        if len(learned) and not self._trusted:
            return learned[: self._most_learned]
        new = ~np.isin(learned[:, 0], pairs[:, 0]) & ~np.isin(learned[:, 1], pairs[:, 1])
        return np.concatenate([pairs, learned[new][: self._most_learned]])

    def _closed_form(
        self, pairs: RowPairs, *, rcsls_share: float = 0, to_search: bool = False
    ) -> tuple[Maps, AlignSettings, np.ndarray | None]:
        options, source = self._options, self._tables[0]
        x, y = self._rows(*np.resize(pairs, (size := max(self._size, len(pairs)), 2)).T)
        weights = (np.arange(size) < len(pairs)).astype(np.float32)
        if not self._flat:
            return _by_isometry(x, y, weights, source.factors), AlignSettings(), None
        if options.method == "procrustes":
            return _by_rotation(x, y, weights, options.keep_target), AlignSettings(), None
        widths = x.shape[1], y.shape[1]
        keep_target = options.keep_target and not to_search  # Moving both finds better pairs.
        factor = _RIDGE_ONTO_TARGET if keep_target else _RIDGE_BEFORE_RCSLS
        default_ridge = factor**rcsls_share * max(widths) / len(pairs)
        ridge = default_ridge if options.ridge is None else options.ridge
        power = float(1 if options.power is None else options.power)
        components = math.ceil(round((options.ratio or 1) * min(widths), 6)) or 1
        maps, correlations = _by_cca(x, y, weights, ridge, power, components, keep_target)
        return maps, AlignSettings(ridge, power), np.asarray(correlations)

    def _refined(self, maps: Maps, pairs: RowPairs) -> Iterator[Maps]:
        """Gives the maps after each of RCSLS's searches and its steps."""
        count = self._options.frequent_words // 2
        rows = [np.union1d(own, f[:count]) for own, f in zip(pairs.T, self._frequent, strict=True)]
        places = np.stack(list(map(np.searchsorted, rows, pairs.T)), axis=1)
        x, y = jax.device_put(self._rows(*rows))
        # Each number of the matrix moves at the rate, so a wider one would change by more.
        rate = _RCSLS_RATE * min(1, _TUNED_WIDTH / len(maps.source.offset)) ** 0.5
        rate *= _share(pairs)
        rates = np.linspace(rate, 0, _RCSLS_SEARCHES * _RCSLS_STEPS, False, dtype=np.float32)
        moments = rcsls.no_moments(maps)
        for part in rates.reshape(_RCSLS_SEARCHES, -1):
            maps, moments = _refine(
                maps, moments, x, y, places, part, maps.target and _SEARCH_COMPONENTS
            )
            yield jax.block_until_ready(maps)

    def _rows(self, source_rows: np.ndarray, target_rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._tables[0].vectors[source_rows], self._tables[1].vectors[target_rows]


def _share(pairs: RowPairs) -> float:
    """How much of RCSLS's usual rate these pairs bear. Few are soon overfitted."""
    return min(1, len(pairs) / _RCSLS_PAIRS)


def _first_components(tree: Any, count: int) -> Any:
    return jax.tree.map(lambda array: np.asarray(array)[..., :count], tree)
