"""Is-a queries on a hierarchy's table: exact from its edges, or else from its vectors alone."""

import logging
import weakref
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxembed.errors import InputError
from jaxembed.host import distances
from jaxembed.host.edges import Closure
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.words import listed
from jaxembed.io.native import SUFFIX as NATIVE
from jaxembed.io.vectors.loading import Vectors
from jaxembed.options import LoadOptions, RelativeOptions
from jaxembed.workflows.convert import convert
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.query.pairs import WordPairs, look_up_pairs
from jaxembed.workflows.query.results import Matches, Neighbor, Words

_log = logging.getLogger(__name__)

# The magnitude of `is_a` where the edges overrule the vectors: the least that four decimals show.
_OVERRULED_SCORE = 1e-4
_warned_tables = weakref.WeakSet[Embeddings]()


class IsAAnswers(NamedTuple):
    """The answers to is-a queries.

    Attributes:
        answers: Whether each pair's first term is a kind of its second.
        vector_scores: The score of each pair by the vectors alone.
        is_exact: Whether `answers` come from stored edges.
    """

    answers: Bool[np.ndarray, " pairs"]
    vector_scores: Float[np.ndarray, " pairs"]
    is_exact: bool

    @property
    def scores(self) -> Float[np.ndarray, " pairs"]:
        """`vector_scores`, changed where necessary to be positive exactly for a yes."""
        overruled = np.where(self.answers, _OVERRULED_SCORE, -_OVERRULED_SCORE)
        return np.where(self.answers == (self.vector_scores > 0), self.vector_scores, overruled)


def is_a(
    vectors: Vectors,
    narrow: Words,
    broad: Words,
    options: LoadOptions | None = None,
    *,
    vectors_only: bool = False,
    **settings: Any,
) -> float | Float[np.ndarray, " pairs"]:
    """Scores whether one term is a kind of another. Above 0 means yes.

    The sign is exact if the table has its hierarchy's edges, as a native file does.

    Args:
        vectors: A hierarchy's table, as for `load`.
        narrow: The term that may be a descendant, or a sequence of them.
        broad: The term that may be its ancestor, or a sequence of them. Two sequences are paired
            item by item, and one term is paired with every item of a sequence.
        options: How to read the table.
        vectors_only: Whether to ignore the edges, and return the vectors' own score.
        **settings: Any field of `LoadOptions`.

    Returns:
        The radius of `narrow`, less the larger of their distance and the radius of `broad`; or
        0.0001 or -0.0001 where the edges overrule that. An array, if either term is a sequence.

    >>> table = jaxembed.embed_hierarchy({"cat": "pet", "dog": "pet", "pet": "animal"})
    >>> jaxembed.is_a(table, "cat", "animal") > 0 > jaxembed.is_a(table, "animal", "cat")
    True
    >>> print(jaxembed.is_a(table, ["cat", "animal", "dog"], "pet") > 0)
    [ True False  True]
    """
    table = open_hierarchy(vectors, LoadOptions.of(options, **settings))
    pairs = look_up_pairs(table, narrow, broad)
    scores = answer_pairs(table, pairs, vectors_only=vectors_only).scores
    return float(scores[0]) if pairs.is_scalar else scores


def broader(
    vectors: Vectors,
    words: Words,
    options: RelativeOptions | None = None,
    *,
    vectors_only: bool = False,
    **settings: Any,
) -> Matches:
    """Finds each term's ancestors: exactly if the table has edges, or else by the vectors.

    Args:
        vectors: A hierarchy's table, as for `load`.
        words: One term or several.
        options: How many to list, and how to read the table.
        vectors_only: Whether to ignore the edges.
        **settings: Any field of `RelativeOptions`, such as `top=3`.

    Returns:
        A dict from each term to those for which `is_a` says yes, the most specific first, each
        with the vectors' own score.

    >>> table = jaxembed.embed_hierarchy({"cat": "pet", "dog": "pet", "pet": "animal"})
    >>> [found.word for found in jaxembed.broader(table, "dog")["dog"]]
    ['pet', 'animal']
    """
    options = RelativeOptions.of(options, **settings)
    return _find_relatives(vectors, words, options, upward=True, vectors_only=vectors_only)


def narrower(
    vectors: Vectors,
    words: Words,
    options: RelativeOptions | None = None,
    *,
    vectors_only: bool = False,
    **settings: Any,
) -> Matches:
    """Finds each term's descendants: exactly if the table has edges, or else by the vectors.

    Args:
        vectors: A hierarchy's table, as for `load`.
        words: One term or several.
        options: How many to list, and how to read the table.
        vectors_only: Whether to ignore the edges.
        **settings: Any field of `RelativeOptions`, such as `top=3`.

    Returns:
        A dict from each term to those for which `is_a` says yes, the most general first, each
        with the vectors' own score.

    >>> table = jaxembed.embed_hierarchy({"cat": "pet", "dog": "pet", "pet": "animal"})
    >>> sorted(found.word for found in jaxembed.narrower(table, "pet")["pet"])
    ['cat', 'dog']
    """
    options = RelativeOptions.of(options, **settings)
    return _find_relatives(vectors, words, options, upward=False, vectors_only=vectors_only)


def answer_pairs(table: Embeddings, pairs: WordPairs, *, vectors_only: bool) -> IsAAnswers:
    """Answers, for each pair, whether its first term is a kind of its second."""
    points = distances.Points.of(pairs.lookup.vectors, table.factors)
    scores = distances.score_is_a_pairs(points, pairs.indices)
    closure = _get_closure(table, pairs.lookup.built, vectors_only=vectors_only)
    if closure is None:
        return IsAAnswers(scores > 0, scores, is_exact=False)
    rows = pairs.lookup.rows[pairs.indices]
    answers = np.where((rows >= 0).all(axis=1), closure.contains_pairs(*rows.T), scores > 0)
    return IsAAnswers(answers, scores, is_exact=bool(np.all(rows >= 0)))


def is_a_scores(
    narrow: distances.Rows, broad: distances.Rows, factors: int
) -> Float[np.ndarray, "..."]:
    """Computes the vectors' is-a score for pairs of rows."""
    return distances.score_is_a(*(distances.Points.of(rows, factors) for rows in (narrow, broad)))


def open_hierarchy(vectors: Vectors, options: LoadOptions) -> Embeddings:
    """Opens a table for these queries, with a warning if its answers would mean little."""
    table = open_table(vectors, options)
    if table.flattened and table.edges is not None:
        table = convert(table, model="hyperboloid")
    if table.geometry != "lorentz":
        raise InputError("the vectors are Euclidean; only hyperbolic ones say what is broader")
    if not table.deep and table.edges is None:
        _log.warning(
            "these are no vectors of `hierarchy`; those from text say little of what is broader"
        )
    return table


def _get_closure(
    table: Embeddings, is_built: Bool[np.ndarray, " words"], *, vectors_only: bool
) -> Closure | None:
    """Returns the closure to answer from, if any, and warns of answers that may be inexact."""
    if vectors_only:
        return None
    if table.edges is None and table not in _warned_tables:
        _warned_tables.add(table)
        _log.warning(
            "the table has no edges, so answers come from its vectors alone and may be wrong; "
            f"`hierarchy` stores the edges in a {NATIVE} output"
        )
    if table.edges is not None and is_built.any():
        _log.warning("answers for words built from subwords come from the vectors alone")
    return table.closure


def _find_relatives(
    vectors: Vectors, words: Words, options: RelativeOptions, *, upward: bool, vectors_only: bool
) -> Matches:
    table, words = open_hierarchy(vectors, options), listed(words)
    lookup = table.vectors_of(words, required=True)
    closure = _get_closure(table, lookup.built, vectors_only=vectors_only)
    queries = distances.Points.of(lookup.vectors, table.factors)
    ruler = distances.Ruler(table.vectors, table.factors)
    radii, relatives = ruler.points.excess_from_origin, {}
    needs_search = lookup.built | (closure is None)
    views = ruler.views(queries.at(needs_search))
    for index, word in enumerate(words):
        query = queries.at(slice(index, index + 1))
        if closure and not needs_search[index]:
            get_relatives = closure.get_ancestors if upward else closure.get_descendants
            rows = get_relatives(int(lookup.rows[index]))
            # An ancestor always has more descendants, whatever the radii are.
            general_first = np.lexsort([rows, radii[rows], -closure.descendant_counts[rows]])
        else:
            own_radius = query.excess_from_origin
            narrow, broad = (own_radius, radii) if upward else (radii, own_radius)
            rows = np.flatnonzero((np.maximum(next(views), broad) < narrow) & table.filled)
            general_first = np.argsort(radii[rows], kind="stable")
        rows = rows[general_first[::-1] if upward else general_first][: options.top]
        others = ruler.points.at(rows)
        scores = distances.score_is_a(*((query, others) if upward else (others, query)))
        relatives[word] = list(map(Neighbor, map(table.words.__getitem__, rows), scores.tolist()))
    return Matches(relatives, "broader" if upward else "narrower", "vector_score", table)
