"""Draws words and their neighbours."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxembed import geometry, reduction
from jaxembed.errors import InputError, named
from jaxembed.host.words import Word, listed
from jaxembed.io import files
from jaxembed.io.vectors.loading import Vectors, name_of, several
from jaxembed.options import PlotOptions
from jaxembed.workflows.plot import figures
from jaxembed.workflows.plot.figures import Mark
from jaxembed.workflows.query.lookup import Lookup
from jaxembed.workflows.query.results import Words
from jaxembed.workflows.query.search import scores_of
from jaxembed.workflows.query.unaligned import seem_unaligned
from jaxembed.workflows.runtime import repeatable

_MOST_WORDS = 500
# Words that are all nearer to each other than this would huddle at the centre of the disc.
_LEAST_SPREAD = 3.0
# At their true distances, a hierarchy's nodes would all lie on the rim.
_DEEP_SPREAD = 6.0


def plot_words(
    tables: Vectors | Iterable[Vectors],
    words: Words,
    output: files.PathLike | None = None,
    options: PlotOptions | None = None,
    **settings: Any,
) -> Any:
    """Draws words and their neighbours: on the Poincare disc, or flat for Euclidean vectors.

    Args:
        tables: A table, as for `load`, or several that are aligned. A word then comes from the
            first that has it, and its neighbours from each. Tables that seem unaligned are an
            error, unless `force` is set.
        words: One word or several.
        output: A `.png` or `.svg` file to save the picture in.
        options: How many neighbours to draw, and how to read the tables.
        **settings: Any field of `PlotOptions`, such as `top=3`.

    Returns:
        The matplotlib figure.

    >>> table = jaxembed.Embeddings(["cat", "dog", "car"], [[1, 0], [0.8, 0.6], [0, 1]])
    >>> figure = jaxembed.plot_words(table, "cat", top=1)
    """
    options, given, words = PlotOptions.of(options, **settings), several(tables), listed(words)
    options.refuse_unused(["columns", "header", "layout"], "without a hierarchy")
    if not 0 < len(words) * (1 + len(given) * options.top) <= _MOST_WORDS or not given:
        raise InputError(
            f"give from 1 to {_MOST_WORDS} words to draw, counting their {named('top')} neighbours"
        )
    figures.check_output(output, given)
    lookups = [Lookup(table, options) for table in given]
    first = lookups[0].table
    names = [name_of(table, number) for number, table in enumerate(given, 1)]
    for lookup, name in zip(lookups[1:], names[1:], strict=True):
        first.space.check_same(lookup.table.space)
        if not options.force and seem_unaligned(first, lookup.table):
            raise InputError(
                f"{names[0]} and {name} seem never to have been aligned, so distances between "
                f"them mean nothing; give the tables that align made, or add {named('force', True)}"
            )
    drawn = _marks(lookups, words, options.top)
    marks, rows = list(drawn), np.stack(list(drawn.values()))
    space = geometry.get(first.geometry, first.factors)
    if disc := space.time_coordinates > 0:
        farthest = max((lookup.table for lookup in lookups), key=lambda table: table.radius)
        distances = np.float32(scores_of(farthest, rows[:, None], rows))
        spread = float(distances.max()) or 1
        wanted = _DEEP_SPREAD if farthest.deep else max(spread, _LEAST_SPREAD)
        points = repeatable.jit(reduction.to_disc)(distances * (wanted / spread))
    else:
        points = repeatable.jit(reduction.to_plane)(repeatable.jit(space.normalize)(rows))
    return figures.words(marks, np.asarray(points), names, output, disc=disc)


def _marks(lookups: list[Lookup], words: list[Word], top: int) -> dict[Mark, np.ndarray]:
    """Gives each word to draw once, in the group of the first chosen word near it, with its row."""
    marks: dict[tuple[int, str], tuple[Mark, np.ndarray]] = {}
    for word in words:
        found = [each.table.vectors_of([word]) for each in lookups]
        number = int(np.argmax([2 * each.known[0] - each.built[0] for each in found]))
        table = lookups[number].table
        (row,), shown = table.vectors_of([word], required=True).vectors, table.shown(word)
        marks.setdefault((number, shown), (Mark(shown, len(marks), number, True), row))
    chosen, points = zip(*marks.values(), strict=True)
    for number, lookup in enumerate(lookups if top else []):
        own = [[lookup.table.index.get(m.word, -1)] if m.table == number else [] for m in chosen]
        for mark, near in zip(chosen, lookup.near(np.stack(points), top, own), strict=True):
            for word, _ in near:
                neighbor = Mark(word, mark.group, number, False), lookup.table[word]
                marks.setdefault((number, word), neighbor)
    return dict(marks.values())
