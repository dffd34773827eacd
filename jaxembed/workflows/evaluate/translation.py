"""Scores aligned tables on a test dictionary."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxembed.host import bootstrap, dictionary
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.words import fold
from jaxembed.io.wordlists.given import NamedPairs
from jaxembed.neighbors import Neighbors
from jaxembed.options.translate import Retrieval
from jaxembed.workflows.evaluate.scores import TranslationScore
from jaxembed.workflows.query.search import CslsIndex, Index
from jaxembed.workflows.query.spelling import CANDIDATES, by_spelling

_RANKS = 1, 5, 10


class Questions(NamedTuple):
    """A test dictionary's pairs as rows of two tables, and how many source words it has in all."""

    pairs: dictionary.RowPairs
    words: int


def score_translations(
    aligned: Sequence[tuple[Embeddings, Embeddings]],
    names: Sequence[str],
    test: NamedPairs,
    retrieval: Retrieval,
    spelling: bool,
) -> list[TranslationScore]:
    """Scores each source and target on the pairs that all of them cover."""
    pairs, file = test
    askable = [(s.with_built(word for word, _ in pairs), target) for s, target in aligned]
    words = max(as_questions(test, *tables).words for tables in askable)
    found = [t.find(pair[side] for pair in pairs) for ts in askable for side, t in enumerate(ts)]
    common = list(itertools.compress(pairs, np.min(found, axis=0) >= 0)), file
    return [
        score_questions(
            *ts,
            as_questions(common, *more)._replace(words=words),
            name,
            retrieval,
            more[0],
            spelling,
        )
        for ts, more, name in zip(aligned, askable, names, strict=True)
    ]


def as_questions(test: NamedPairs, source: Embeddings, target: Embeddings) -> Questions:
    """Looks up a test dictionary's words."""
    pairs, file = test
    rows = dictionary.match(pairs, source, target, file).rows
    words = [word for word, _ in pairs]
    found = zip(words, source.find(words).tolist(), strict=True)
    return Questions(rows, len({fold(word) if row < 0 else row for word, row in found}))


def score_questions(
    source: Embeddings,
    target: Embeddings,
    questions: Questions,
    name: str,
    retrieval: Retrieval = "csls",
    with_built: Embeddings | None = None,
    spelling: bool = False,
) -> TranslationScore:
    """Searches the whole target table for each question. Any of a word's translations is right.

    The questions may be rows of the source `with_built` words after its own.
    """
    source.space.check_same(target.space)
    rows, answers = questions.pairs.T
    asked = with_built or source
    queries, words = asked.vectors[rows], len(set(rows))
    index = Index(target) if retrieval == "nearest" else CslsIndex(source, target)
    if spelling or isinstance(index, Index):
        found = index.search(queries, CANDIDATES if spelling else max(_RANKS))
    else:
        found = index.place(queries, max(_RANKS), answers)

    def scored(found: Neighbors) -> TranslationScore:
        hits = (found.rows == answers[:, None]) & (found.scores > -np.inf)
        right = {k: len(set(rows[hits[:, :k].any(axis=1)])) for k in _RANKS}
        intervals = {k: bootstrap.fraction_interval(right[k], words) for k in _RANKS}
        precision = {k: right[k] / words for k in _RANKS}
        built = len(set(rows[rows >= len(source)]))
        return TranslationScore(precision, intervals, words, questions.words, name, built)

    if not spelling:
        return scored(found)
    again = by_spelling(found, [asked.words[row] for row in rows], target)
    return scored(found)._replace(with_spelling=scored(again))
