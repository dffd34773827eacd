import numpy as np
import pytest
from corpora import hyperboloid_points, minkowski_signs, unit

from jaxembed import (
    Embeddings,
    TranslateOptions,
    evaluate_translation,
    neighbors,
    rcsls,
    translate,
)
from jaxembed.workflows.query import search


@pytest.mark.parametrize(
    ("queries", "keys", "k"),
    [(1, 1, 1), (3, 70, 70), (515, 99, 4), (5, 8193, 10), (2, 20_000, 300)],
)
def test_top_k_is_exact_across_blocks(queries, keys, k):
    generator = np.random.default_rng(keys)
    x, y, bias = (np.float32(generator.normal(size=s)) for s in [(queries, 3), (keys, 3), keys])
    found = neighbors.top_k(x, y, k, bias=bias)
    scores = np.float64(x) @ y.T + bias
    np.testing.assert_allclose(found.scores, -np.sort(-scores)[:, :k], atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(scores, found.rows, 1), found.scores, atol=1e-5)
    assert all(len(set(rows)) == k for rows in found.rows.tolist())


@pytest.mark.parametrize("count", [7, 160, 1001])
def test_one_pass_gives_exact_neighbours_and_nearly_exact_hubness(count):
    x, y = (np.float32(unit(np.random.default_rng(n).normal(size=(n, 8)))) for n in (count, 90))
    found, hubness = neighbors.top_k_with_hubness(x, y, 3)
    np.testing.assert_array_equal(found.rows, np.argsort(-x @ y.T)[:, :3])
    shortfall = np.sort(y @ x.T)[:, -10:].mean(axis=1) - hubness
    assert shortfall.min() > -1e-6
    assert shortfall.mean() < (0.01 if count > 160 else 1e-6)


def plain_csls(similarity):
    hub = [np.sort(s)[:, -10:].mean(axis=1) for s in (similarity, similarity.T)]
    return 2 * similarity - hub[0][:, None] - hub[1]


@pytest.mark.parametrize("retrieval", ["csls", "nearest"])
@pytest.mark.parametrize(("geometry", "factors"), [("euclidean", 1), ("lorentz", 2)])
def test_lazy_search_equals_brute_force(monkeypatch, geometry, factors, retrieval):
    monkeypatch.setattr(search, "_BOUND_WORDS", 12)
    monkeypatch.setattr(search, "_SPARE_CANDIDATES", 1)
    generator = np.random.default_rng(0)
    x, y = (hyperboloid_points(n, 6, factors, seed=n) for n in (900, 800))
    scores = unit(x) @ unit(y).T if factors == 1 else np.float64(x) @ (y * minkowski_signs(6, 2)).T
    scores = plain_csls(scores) if retrieval == "csls" else scores
    order = np.argsort(-scores)
    source = Embeddings([f"s{n}" for n in range(900)], x, geometry, factors)
    target = Embeddings([f"t{n}" for n in range(800)], y, geometry, factors)
    options = TranslateOptions(top=3, retrieval=retrieval)

    found = translate(source, target, ["s5", "S700", "absent"], options)
    assert found["absent"] == []
    for word, row in [("s5", 5), ("S700", 700)]:
        assert [t.word for t in found[word]] == [f"t{n}" for n in order[row, :3]]
        assert [t.score for t in found[word]] == pytest.approx(
            scores[row, order[row, :3]], abs=1e-5
        )

    places = generator.choice([0, 1, 4, 5, 9, 10, 39, 40, 500], size=(300, 2))
    pairs = [(f"s{n}", f"t{order[n, place]}") for n in range(300) for place in places[n]]
    score = evaluate_translation(source, target, [*pairs, ("absent", "t0")], options)
    assert score.precision == {k: np.mean(places.min(axis=1) < k) for k in (1, 5, 10)}
    assert (score.found, score.words) == (300, 301)


@pytest.mark.parametrize("retrieval", ["csls", "nearest"])
def test_a_zero_row_is_nobodys_neighbour(retrieval):
    source = Embeddings(["a", "blank"], [[1, 0], [0, 0]])
    target = Embeddings(["zero", "far"], [[0, 0], [-1, 0]])
    found = translate(source, target, ["a", "blank"], TranslateOptions(retrieval=retrieval))
    assert found == {"a": [("far", -1 if retrieval == "nearest" else 0)], "blank": []}


def test_the_rcsls_loss_is_minus_the_mean_csls():
    x, y = (np.float32(unit(np.random.default_rng(seed).normal(size=(50, 4)))) for seed in (0, 1))
    wanted = -np.diag(plain_csls(x @ y.T))[:20].mean()
    assert rcsls.loss(x[:20], y[:20], x, y) == pytest.approx(wanted, abs=1e-5)


def test_spelling_ranks_again_and_is_scored_apart():
    source = Embeddings(["nation", "dog"], [[1, 0], [0, 1]])
    target = Embeddings(["volk", "Natión", "hund"], [[1, 0], [1, 0.1], [0, 1]])
    plain, spelt = (
        translate(source, target, "nation", retrieval="nearest", top=2, spelling=spelling)["nation"]
        for spelling in (False, True)
    )
    assert [each.word for each in plain + spelt] == ["volk", "Natión", "Natión", "volk"]
    assert spelt[0].score == pytest.approx(plain[1].score + 0.2)
    score = evaluate_translation(
        source, target, {"nation": "Natión", "dog": "hund"}, spelling=True, retrieval="nearest"
    )
    assert (score.precision[1], score.with_spelling.precision[1]) == (1 / 2, 1)
    assert "precision at 1, with spelling" in str(score)
