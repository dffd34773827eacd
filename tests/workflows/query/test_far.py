"""Tables at radii where float32 products are noise, against 60-digit arithmetic."""

import numpy as np
import pytest
from corpora import exact_distance
from scipy.stats import spearmanr

import jaxembed
from jaxembed import Embeddings, InputError


def clustered(radius, factors=1):
    """Points whose directions differ by anything from float32's rounding up."""
    generator = np.random.default_rng(0)
    spread = 10 ** generator.uniform(-7.5, 0, (60, 1, 1))
    ways = generator.normal(size=(factors, 4)) + spread * generator.normal(size=(60, factors, 4))
    radii = radius - generator.exponential(1, (60, factors, 1)) * (
        generator.random((60, 1, 1)) < 0.5
    )
    spatial = np.sinh(radii) * ways / np.linalg.norm(ways, axis=-1, keepdims=True)
    rows = np.concatenate([spatial, np.cosh(radii)], axis=-1).reshape(60, -1)
    return Embeddings([f"w{n}" for n in range(60)], rows, "lorentz", factors)


def distance(table, a, b):
    parts = zip(*(np.split(table[word], table.factors) for word in (a, b)), strict=True)
    return np.arccosh(np.mean([np.cosh(exact_distance(*pair)) for pair in parts]))


@pytest.mark.parametrize(("radius", "factors"), [(7.5, 1), (13, 2), (20, 1), (24, 1)])
def test_neighbours_are_exact(radius, factors):
    table = clustered(radius, factors)
    for word, found in jaxembed.find_neighbors(table, table.words[:8], top=5).items():
        wanted = sorted(distance(table, word, other) for other in table if other != word)[:5]
        assert [each.score for each in found] == pytest.approx(wanted, abs=1e-5)
        assert [distance(table, word, each.word) for each in found] == pytest.approx(
            wanted, abs=1e-5
        )
        assert jaxembed.similarity(table, word, found[0].word) == pytest.approx(
            -wanted[0], abs=1e-5
        )


def test_similarity_benchmarks_and_translations_are_exact():
    table = clustered(20)
    rated = [(f"w{n}", f"w{n + 1}", n % 7) for n in range(59)]
    wanted = spearmanr([-distance(table, a, b) for a, b, _ in rated], [r for _, _, r in rated])
    assert jaxembed.evaluate_similarity(table, rated).mean == pytest.approx(wanted.statistic)
    same = {word: word for word in table}
    assert jaxembed.evaluate_translation(table, table, same, retrieval="nearest").precision[1] == 1


@pytest.mark.parametrize("suffix", [".vec", ".csv", ".bin", ".safetensors"])
def test_every_format_keeps_every_bit(suffix, tmp_path):
    jaxembed.save(table := clustered(20), path := tmp_path / f"far{suffix}")
    assert jaxembed.load(path).space == table.space
    assert np.array_equal(jaxembed.load(path).vectors, table.vectors)


def test_tangent_coordinates_hold_them():
    table = clustered(20)
    back = jaxembed.convert(jaxembed.convert(table, model="tangent"), model="hyperboloid")
    np.testing.assert_allclose(back.vectors, table.vectors, rtol=1e-5)


@pytest.mark.parametrize(
    "work",
    [
        lambda table: jaxembed.convert(table, model="ball"),
        lambda table: jaxembed.convert(jaxembed.convert(table, model="tangent"), model="ball"),
        lambda table: jaxembed.analogy(table, "w0", "w1", "w2"),
        lambda table: jaxembed.evaluate_analogy(table, [table.words[:4]]),
        lambda table: jaxembed.align(table, table),
        lambda table: jaxembed.train_skipgram([table.words] * 9, dimension=5, start_from=table),
    ],
)
def test_work_that_would_give_noise_is_refused(work):
    with pytest.raises(InputError, match="reach radius 14"):
        work(clustered(14))


def test_words_are_drawn_inside_the_disc():
    (axes,) = jaxembed.plot_words(clustered(20), ["w0", "w1"], top=3).axes
    points = np.array([line.get_xydata()[0] for line in axes.lines if line.get_marker() == "o"])
    assert 0.5 < np.linalg.norm(points, axis=1).max() < 0.99
