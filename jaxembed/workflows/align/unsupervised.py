"""Searches for a rotation between two languages, and tests it against null baselines.

A rotation's *gap* is the mean cosine distance from each source word to its nearest target word.
Even a wrong rotation lowers it, the more so with few rows or dimensions, so only its ratio to the
gap of a null baseline of the same size and width is evidence.
"""

import functools
import operator
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxembed import alignment, geometry, neighbors, procrustes
from jaxembed.core.affine import Maps, Projection
from jaxembed.core.linalg import matmul, ordered_sum
from jaxembed.errors import InputError, named
from jaxembed.host import chance
from jaxembed.host.dictionary import RowPairs
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.threads import ordered_map
from jaxembed.options import AlignOptions
from jaxembed.workflows.align.report import BlindSearch
from jaxembed.workflows.runtime import repeatable
from jaxembed.workflows.runtime.progress import step_bar

MIN_WORD_COUNT = 200
_QUANTILE_COUNT = 128
_NULL_ROTATION_COUNT = 3
_FINALIST_COUNT = 3
# The fractions of equal nearest neighbours above which two rotations are the same solution, and
# below which they are unrelated.
_MIN_AGREEMENT = 0.5
_MAX_UNRELATED_AGREEMENT = 0.1
# With fewer components, independent tables can match in coarse shape. A translation must then be
# nearer than a word's neighbour in its own table, which wide tables of real languages do not reach.
_MIN_COMPONENTS_FOR_SHAPE = 16
_MAX_SHUFFLED_GAP_RATIO = 1.5

Rows = Float[np.ndarray, "_words _components"]


class Stage(NamedTuple):
    """The size of a search, its whitening exponent, and the minimum lead over null rotations."""

    word_count: int
    component_count: int
    power: float
    round_count: int
    min_lead: float


# The second stage completes a partly correct rotation, but costs too much for every start.
_FIRST_STAGE = Stage(2560, 50, 0.0, 200, 0.1)
_SECOND_STAGE = Stage(5120, 120, 0.35, 300, 0.04)
# Compares finished maps, so it iterates no rounds.
COMPARISON_STAGE = _SECOND_STAGE._replace(component_count=512, round_count=0)


class Solution(NamedTuple):
    """A rotation, with each source word's nearest target word under it and their distance."""

    rotation: Float[np.ndarray, "components components"]
    nearest: Int[np.ndarray, " words"]
    distances: Float[np.ndarray, " words"]

    @property
    def gap(self) -> float:
        """The mean of `distances`."""
        return chance.compute_gap(self.distances)


_get_gap = operator.attrgetter("gap")


def find_pairs(
    tables: tuple[Embeddings, Embeddings],
    options: AlignOptions,
    progress: bool,
    seed_dictionaries: Sequence[RowPairs] = (),
) -> tuple[RowPairs, BlindSearch]:
    """Returns the mutual neighbours among frequent words under the best rotation, and its test.

    The best start from any of `seed_dictionaries` competes with the random starts.
    """
    search = Search(tables, _FIRST_STAGE, options.seed)
    solutions = [search.run_start(0)]
    run_null = functools.partial(search.run_null_rotation, solutions[0])
    nulls = list(ordered_map(run_null, range(_NULL_ROTATION_COUNT)))
    # Only one, because seeded starts can agree on a rotation that is only partly right.
    seeded = sorted(ordered_map(search.run_seeded_start, seed_dictionaries), key=_get_gap)[:1]
    solutions = sorted(solutions + seeded, key=_get_gap)
    later = ordered_map(search.run_start, range(1, options.starts))
    for solution in step_bar(later, "searching", options.starts - 1, progress):
        solutions = sorted([*solutions, solution], key=_get_gap)
        if _count_agreeing(solutions) > 1 and search.evaluate_best(solutions, nulls).succeeded:
            break
    report = search.evaluate_best(solutions, nulls)
    if not report.succeeded:
        search, previous = (
            Search(tables, _SECOND_STAGE, options.seed),
            nulls + solutions[:_FINALIST_COUNT],
        )
        continued = list(
            step_bar(
                ordered_map(search.continue_from, previous), "refining", len(previous), progress
            )
        )
        nulls, solutions = continued[: len(nulls)], sorted(continued[len(nulls) :], key=_get_gap)
        final = search.evaluate_best(solutions, nulls)
        report = final._replace(starts=report.starts, agreeing=report.agreeing)
    return search.match_pairs(solutions[0]), report


def _compute_agreement(first: Solution, second: Solution) -> float:
    return float(np.mean(first.nearest == second.nearest))


def _count_agreeing(ranked: list[Solution]) -> int:
    return sum(_compute_agreement(each, ranked[0]) > _MIN_AGREEMENT for each in ranked)


class Search:
    """Fits rotations between two languages' frequent words, in their principal components."""

    def __init__(self, tables: tuple[Embeddings, Embeddings], stage: Stage, seed: int) -> None:
        self._stage, self._seed, self._target = stage, seed, tables[1]
        count = min(stage.word_count, *(int(table.filled.sum()) for table in tables))
        if count < MIN_WORD_COUNT:
            advice = f"give a {named('pairs', flag='dictionary')}"
            raise InputError(f"{count} words are too few to align by their vectors alone; {advice}")
        self._rows = [np.flatnonzero(table.filled)[:count] for table in tables]
        self._component_count = min(stage.component_count, *(t.space.flat_width for t in tables))
        self._x, self._y = (
            self._reduce_rows(table.vectors[rows])
            for table, rows in zip(tables, self._rows, strict=True)
        )
        self._shuffled_cache: tuple[Solution, list[Solution]] | None = None

    def run_start(self, index: int) -> Solution:
        """Starts from similarity profiles, over a random number of words and components."""
        generator = np.random.default_rng([self._seed, 0, index])
        word_count, width = np.ceil(generator.uniform(0.5, 1, 2) * self._x.shape).astype(int)
        profiles = (_compute_profiles(side[:, :width], word_count) for side in (self._x, self._y))
        return self._iterate(_fit_profile_rotation(*profiles, self._x, self._y), generator)

    def run_seeded_start(self, pairs: RowPairs) -> Solution:
        """Starts from the rotation that fits `pairs`."""
        return self._iterate(self._fit_rotation(pairs), np.random.default_rng([self._seed, 3]))

    def run_null_rotation(self, solution: Solution, index: int) -> Solution:
        """Starts from `solution` with half of its axes reversed."""
        generator = np.random.default_rng([self._seed, 1, index])
        signs = generator.permutation(np.resize(np.float32([-1, 1]), len(solution.rotation)))
        return self._iterate(solution.rotation * signs, generator)

    def continue_from(self, solution: Solution) -> Solution:
        """Starts from the matches of an earlier stage's `solution`."""
        x, y = self._x[: len(solution.nearest)], self._y[solution.nearest]
        generator = np.random.default_rng([self._seed, 2])
        return self._iterate(repeatable.jit(procrustes.fit)(x, y), generator)

    def score_pairs(self, pairs: RowPairs) -> Solution:
        """Returns the rotation that fits `pairs`, without iterating."""
        return _make_solution(self._fit_rotation(pairs), self._x, self._y)

    def match_pairs(self, solution: Solution) -> RowPairs:
        """Returns the table rows of the mutual neighbours under `solution`."""
        rotation: Any = solution.rotation
        maps = Maps(Projection(rotation, 0 * rotation[0]), None)
        match = repeatable.jit(alignment.mutual_neighbors, "space")
        partners = np.asarray(match(maps, self._x, self._y, geometry.get("euclidean")).rows)
        return np.stack([self._rows[0], self._rows[1][partners]], axis=1)[partners >= 0]

    def evaluate_best(self, ranked: list[Solution], null_rotations: list[Solution]) -> BlindSearch:
        """Tests `ranked[0]`, whose gap must be significantly below that of every null baseline."""
        best = ranked[0]
        # In few dimensions a null rotation can converge to the best one, and is then no baseline.
        wrong = [s.gap for s in null_rotations if _compute_agreement(s, best) <= _MIN_AGREEMENT]
        reference = statistics.median(wrong or [chance.compute_gap(self._within_distances)])
        max_gap = reference * (1 - self._stage.min_lead)
        for distances in self._generate_null_distances(best, [*ranked, *null_rotations]):
            max_gap = min(max_gap, chance.compute_max_gap(best.distances, distances))
            if best.gap > max_gap:
                break
        lead, required_lead = 1 - best.gap / reference, 1 - max_gap / reference
        succeeded = best.gap <= max_gap
        return BlindSearch(len(ranked), _count_agreeing(ranked), lead, succeeded, required_lead)

    def _generate_null_distances(
        self, best: Solution, others: list[Solution]
    ) -> Iterator[Float[np.ndarray, " words"]]:
        """Yields each null baseline's distances, cheapest first."""
        unrelated = [s for s in others if _compute_agreement(s, best) < _MAX_UNRELATED_AGREEMENT]
        if unrelated:  # The best of many starts on noise is no better than the runner-up.
            yield min(unrelated, key=_get_gap).distances
        if self._component_count < _MIN_COMPONENTS_FOR_SHAPE:
            yield self._within_distances
        if self._shuffled_cache is None or self._shuffled_cache[0] is not best:

            def continue_on(y: Rows) -> Solution:
                return self._iterate(best.rotation, np.random.default_rng([self._seed, 4]), y)

            self._shuffled_cache = best, list(ordered_map(continue_on, self._shuffled_targets))
        yield from (solution.distances for solution in self._shuffled_cache[1])

    @functools.cached_property
    def _within_distances(self) -> Float[np.ndarray, " words"]:
        return _compute_within_distances(self._y)

    @functools.cached_property
    def _shuffled_targets(self) -> list[Rows]:
        """Copies of the target with independently shuffled columns, which model skewed noise.

        A copy whose words lie much farther apart than the target's is no model of it.
        """
        generator = np.random.default_rng([self._seed, 5])
        space, rows = self._target.space, self._target.vectors[self._rows[1]]
        max_gap, targets = _MAX_SHUFFLED_GAP_RATIO * chance.compute_gap(self._within_distances), []
        for in_principal_axes in (False, True):
            flat = chance.shuffle_columns(space.without_time(rows), generator, in_principal_axes)
            y = self._reduce_rows(space.with_time(flat), reference=rows)
            if chance.compute_gap(_compute_within_distances(y)) < max_gap:
                targets.append(y)
        return targets

    def _reduce_rows(self, rows: Rows, reference: Rows | None = None) -> Rows:
        reduce = repeatable.jit(alignment.principal_directions, "components", "space")
        space = geometry.get(self._target.geometry, self._target.factors)
        return np.asarray(reduce(rows, self._component_count, space, self._stage.power, reference))

    def _fit_rotation(self, pairs: RowPairs) -> jax.Array:
        """Fits the pairs whose words are both in this search, padded to one compiled shape."""
        inside = np.isin(pairs[:, 0], self._rows[0]) & np.isin(pairs[:, 1], self._rows[1])
        pairs = pairs[inside][: len(self._x)]
        x, y = np.zeros_like(self._x), np.zeros_like(self._y)
        x[: len(pairs)] = self._x[np.searchsorted(self._rows[0], pairs[:, 0])]
        y[: len(pairs)] = self._y[np.searchsorted(self._rows[1], pairs[:, 1])]
        return repeatable.jit(procrustes.fit)(x, y)

    def _iterate(
        self, start: Any, generator: np.random.Generator, y: Rows | None = None
    ) -> Solution:
        seed, y = generator.integers(2**32, dtype=np.uint32), self._y if y is None else y
        return _make_solution(_settle(seed, start, self._x, y, self._stage.round_count), self._x, y)


def _make_solution(rotation: jax.Array, x: Rows, y: Rows) -> Solution:
    scores, nearest = map(np.asarray, _find_nearest(rotation, x, y))
    return Solution(np.asarray(rotation), nearest[:, 0], 1 - scores[:, 0])


def _compute_within_distances(rows: Rows) -> Float[np.ndarray, " words"]:
    """Returns each row's cosine distance to its nearest other row."""
    return 1 - np.asarray(repeatable.jit(neighbors.top_k, "k")(rows, rows, 2).scores)[:, 1]


def _compute_profiles(rows: Rows, word_count: int) -> Float[np.ndarray, "words quantiles"]:
    """Returns each word's sorted similarities to the first `word_count`, which no rotation changes.

    NumPy sorts many times faster than XLA does on a CPU.
    """
    ordered = np.sort(rows @ rows[:word_count].T, axis=1)
    return ordered[:, np.linspace(0, word_count - 2, _QUANTILE_COUNT).astype(int)]


@repeatable.jit
def _fit_profile_rotation(
    x_profiles: jax.Array, y_profiles: jax.Array, x: jax.Array, y: jax.Array
) -> jax.Array:
    """Fits the rotation between words whose profiles are most similar."""
    both = [geometry.unit(each) for each in (x_profiles, y_profiles)]
    both = [geometry.unit(each - ordered_sum(each) / len(each)) for each in both]
    forward, backward = (neighbors.csls_top_k(a, b, a, 1)[:, 0] for a, b in [both, both[::-1]])
    return procrustes.fit(jax.numpy.vstack([x, x[backward]]), jax.numpy.vstack([y[forward], y]))


@repeatable.with_static("round_count")
def _settle(
    seed: jax.Array, start: jax.Array, x: jax.Array, y: jax.Array, round_count: int
) -> jax.Array:
    return alignment.settle(jax.random.key(seed), start, x, y, round_count)


@repeatable.jit
def _find_nearest(rotation: jax.Array, x: jax.Array, y: jax.Array) -> neighbors.Neighbors:
    return neighbors.top_k(matmul(x, rotation), y, 1)
