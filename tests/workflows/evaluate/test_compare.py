import itertools
import math

import numpy as np
import pytest
from corpora import hyperboloid_points, minkowski_signs, two_languages
from scipy import stats
from scipy.spatial import distance

from jaxembed import (
    Embeddings,
    InputError,
    evaluate,
    evaluate_analogy,
    evaluate_similarity,
    save,
)
from jaxembed.cli import main
from jaxembed.host import bootstrap

WORDS = list("abcdefgh")
PAIRS = list(itertools.combinations(range(8), 2))
RATINGS = np.random.default_rng(0).integers(5, size=len(PAIRS))  # With many ties.
TEXT = "".join(
    f"{WORDS[i].upper()} {WORDS[j]} {r}\n" for (i, j), r in zip(PAIRS, RATINGS, strict=True)
)


@pytest.mark.parametrize(
    ("geometry", "factors"), [("euclidean", 1), ("lorentz", 1), ("lorentz", 2)]
)
def test_scores_match_scipy_in_the_tables_own_geometry(write, geometry, factors):
    x = hyperboloid_points(8, 6, factors, spread=1.5).astype(np.float64)
    if geometry == "euclidean":
        values = [-distance.cosine(x[i], x[j]) for i, j in PAIRS]
    else:
        values = [x[i] @ (x[j] * minkowski_signs(6, factors)) for i, j in PAIRS]
    table = Embeddings(WORDS, x, geometry, factors)
    (score,) = evaluate_similarity(table, write(TEXT + "a unknown 3\n")).scores
    assert score.spearman == pytest.approx(stats.spearmanr(values, RATINGS)[0], abs=1e-12)
    assert (score.found, score.pairs) == (28, 29)


def test_means_weigh_by_pairs_and_skip_undefined_scores(write, tmp_path):
    table = Embeddings(WORDS[:4], [[1, 0], [1, 1], [0, 1], [-1, 0]])
    write("a b 3\na c 2\na d 1\n", "agrees"), write("a b 1\na c 2\n", "opposes")
    write("a b 1\na z 2\n", "too-few")
    report = evaluate_similarity(table, tmp_path)
    assert math.isnan(report.scores[2].spearman)
    assert (report.mean, report.weighted) == pytest.approx((0, 0.2))


def test_tables_are_compared_on_shared_pairs_and_zero_rows_count_as_missing(write):
    vectors = np.random.default_rng(0).normal(size=(8, 3))
    holed = Embeddings(WORDS, vectors * (np.arange(8) != 0)[:, None])
    reports = evaluate([Embeddings(WORDS[:7], vectors[:7]), holed], similarity=write(TEXT))[0]
    assert reports[0].scores == reports[1].scores
    assert reports[0].scores[0].found == 15


def test_no_coverage_is_an_error(write):
    with pytest.raises(InputError, match="cover none"):
        evaluate_similarity(Embeddings(["x"], [[1]]), write(TEXT))


def test_intervals_match_scipys_bootstrap():
    generator = np.random.default_rng(0)
    x = generator.normal(size=60)
    y = np.round(x + generator.normal(size=60))
    settings = {"method": "percentile", "n_resamples": 1500, "rng": 0}
    wanted = stats.bootstrap([x, y], lambda x, y: stats.spearmanr(x, y)[0], paired=True, **settings)
    found = bootstrap.interval(bootstrap.resampled_spearman(x, y, 0))
    assert found == pytest.approx(wanted.confidence_interval, abs=0.025)
    wanted = stats.bootstrap([np.arange(200) < 50], np.mean, **settings).confidence_interval
    assert bootstrap.fraction_interval(50, 200) == pytest.approx(wanted, abs=0.011)


@pytest.mark.gensim
def test_analogy_accuracy_by_section_and_similarity_are_gensims(write):
    from gensim.models import KeyedVectors

    generator = np.random.default_rng(0)
    roots = generator.normal(size=(300, 8))
    plurals = roots + generator.normal(0, 0.3, roots.shape) + 0.5
    words = [f"{kind}{n}" for kind in ("one", "many") for n in range(300)]
    table, theirs = Embeddings(words, np.vstack([roots, plurals])), KeyedVectors(8)
    theirs.add_vectors(words, table.vectors)
    rows = [f"One{a} many{a} one{b} MANY{b}\n" for a, b in generator.integers(310, size=(400, 2))]
    path = write("".join([": first\n", *rows[:150], ": second part\n", *rows[150:]]))
    report = evaluate_analogy(table, path)
    sections = theirs.evaluate_word_analogies(path)[1]
    for score, wanted in zip([*report.sections, report.total], sections, strict=True):
        assert score.found == len(wanted["correct"]) + len(wanted["incorrect"]) < score.questions
        assert 0.1 < score.accuracy == len(wanted["correct"]) / score.found < 0.9
    assert [score.section for score in report.sections] == ["first", "second part"]
    path = write("".join(f"one{n}\tmany{n % 7}\t{n % 5}\n" for n in range(50)))
    assert evaluate_similarity(table, path).mean == pytest.approx(
        theirs.evaluate_word_pairs(path)[1][0]
    )


def test_translations_are_compared_on_shared_pairs(write, tmp_path, monkeypatch, capsys):
    en, de, pairs = two_languages(50)
    monkeypatch.chdir(tmp_path)
    for name, table in {
        "all": en,
        "half": en.head(25),
        "de": Embeddings(de.words, en.vectors),
    }.items():
        save(table, f"{name}.vec")
    write("".join(f"{a} {b}\n" for a, b in pairs), "pairs")
    flags = "evaluate --vectors all.vec --vectors half.vec --target de.vec --translation pairs"
    assert main(flags.split()) == 0
    row = " ".join(capsys.readouterr().out.splitlines()[1].split())
    assert row == "precision at 1 25 of 50" + " 1.0000 (1.000 to 1.000)" * 2
