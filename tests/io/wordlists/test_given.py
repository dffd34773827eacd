"""Dictionaries and benchmarks in memory give what their files give."""

import numpy as np
import pandas as pd
import pytest

from jaxembed import Embeddings, InputError, evaluate_analogy, evaluate_similarity
from jaxembed.io.wordlists import given as wordlists

TABLE = Embeddings([1, 2, 3, 4], [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1]])
RATED = [(1, 2, 9.0), (1, 3, 4.5), (2, 4, 1)]
PAIRS = [("cat", "katze"), ("cat", "kater"), ("7", "sieben")]


def as_pairs(dictionary):
    return wordlists.opened(dictionary, wordlists.PAIRS, None).entries([])


@pytest.mark.parametrize(
    "given",
    [
        PAIRS,
        iter(PAIRS),
        np.array(PAIRS),
        {"cat": ["katze", "kater"], 7: "sieben"},
        [{"en": a, "de": b} for a, b in PAIRS],
        pd.DataFrame(PAIRS, columns=["en", "de"]),
        pd.DataFrame(PAIRS).set_index(0)[1],
    ],
    ids=type,
)
def test_dictionaries(given):
    assert as_pairs(given) == PAIRS


@pytest.mark.parametrize(
    "given",
    [
        RATED,
        iter(RATED),
        {(a, b): rating for a, b, rating in RATED},
        {"mine": RATED},
        [{"a": a, "b": b, "score": rating} for a, b, rating in RATED],
        pd.DataFrame(RATED),
        [pd.DataFrame(RATED)],
        pd.DataFrame(RATED).set_index([0, 1])[2],
    ],
    ids=type,
)
def test_ratings(given):
    (score,) = evaluate_similarity(TABLE, given).scores
    assert (score.spearman, score.found) == (pytest.approx(0.5), 3)


def test_named_benchmarks_may_mix_files_and_rows(write):
    report = evaluate_similarity(TABLE, {"file": write("1 2 1\n1 3 2\n"), "rows": RATED[:2]})
    assert [score[:2] for score in report.scores] == [("file", -1), ("rows", 1)]


def test_analogies():
    right, wrong = [(1, 2, 3, 4)], pd.DataFrame([(1, 2, 3, 1)])
    report = evaluate_analogy(TABLE, {"right": right, "wrong": wrong})
    assert [score[:2] for score in report.sections] == [("right", 1), ("wrong", 0)]
    assert evaluate_analogy(TABLE, right).total.accuracy == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: as_pairs({"en": ["a", "b"], "de": ["c", "d"]}), "looks like two columns"),
        (lambda: as_pairs(pd.DataFrame(RATED)), "choose the frame's columns"),
        (lambda: as_pairs([("a", "b"), ("c", np.nan)]), "entry 2 must be a pair"),
        (lambda: as_pairs([]), "is empty"),
        (lambda: evaluate_similarity(TABLE, [(1, 2, np.nan)]), "two words and a rating"),
        (lambda: evaluate_analogy(TABLE, RATED), "entry 1 must be four words"),
    ],
)
def test_what_could_be_misread_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
