"""Scores vectors on analogy questions."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from jaxembed.errors import InputError
from jaxembed.host import bootstrap
from jaxembed.host.embeddings import Embeddings, WordVectors
from jaxembed.host.words import fold
from jaxembed.io.wordlists.given import Sections
from jaxembed.workflows.evaluate.scores import AnalogyReport, AnalogyScore
from jaxembed.workflows.query.lookup import Lookup


def score_analogies(
    tables: Sequence[Embeddings], names: Sequence[str], sections: Sections, variant: int
) -> list[AnalogyReport]:
    """Scores each table on the questions that all of them can be asked."""
    questions = [question for section in sections.values() for question in section]
    owner = np.repeat(np.arange(len(sections)), [len(section) for section in sections.values()])
    place = {word: n for n, word in enumerate(dict.fromkeys(itertools.chain(*questions)))}
    places = np.array([[place[word] for word in question] for question in questions])
    found = [table.vectors_of(place) for table in tables]
    # A search cannot find an answer that has no row.
    usable = [each.known[places].all(axis=1) & ~each.built[places[:, 3]] for each in found]
    covered = np.all(usable, axis=0)
    if not covered.any():
        example = " ".join(questions[0])
        raise InputError(
            f"the vectors cover none of the {len(questions):,} questions, such as {example!r}"
        )
    asked = [questions[n] for n in np.flatnonzero(covered)]
    wanted = [fold(question[3]) for question in asked]

    def report(table: Embeddings, words: WordVectors, table_name: str) -> AnalogyReport:
        answers = Lookup(table).answers((question[:3] for question in asked), variant)
        right = np.array(
            [a is not None and fold(a) == w for a, w in zip(answers, wanted, strict=True)]
        )
        marks = np.stack([right, words.built[places[covered]].any(axis=1)])
        scores = [
            _score(name, marks[:, owner[covered] == number], len(section))
            for number, (name, section) in enumerate(sections.items())
        ]
        return AnalogyReport(scores, _score("all", marks, len(questions)), table_name)

    return list(map(report, tables, found, names))


def _score(name: str, marks: Bool[np.ndarray, "2 asked"], questions: int) -> AnalogyScore:
    right, built = marks
    hits, found = int(right.sum()), len(right)
    interval = bootstrap.fraction_interval(hits, found)
    return AnalogyScore(
        name, hits / (found or math.nan), interval, found, questions, int(built.sum())
    )
