"""Hyperbolic rows are recognised or refused, and Euclidean ones are left alone."""

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from corpora import hyperboloid_error, hyperboloid_points

from jaxembed import Embeddings, InputError, load, save

WORDS = [f"w{n}" for n in range(40)]
STORED = {
    "3 decimals": lambda x: x.round(3),
    "2 decimals": lambda x: x.round(2),
    "float16": np.float16,
    "bfloat16": lambda x: x.astype(ml_dtypes.bfloat16),
}


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(rows, **options):
        save(Embeddings(WORDS[: len(rows)], rows), tmp_path / "v.vec")
        return load(tmp_path / "v.vec", **options)

    return reloaded


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("time_first", [False, True])
@pytest.mark.parametrize(("width", "factors"), [(3, 1), (100, 1), (16, 4)])
def test_rounded_and_time_first_rows_come_back(reloaded, width, factors, time_first, stored):
    points = hyperboloid_points(40, width, factors)
    rows = np.roll(points.reshape(40, factors, -1), time_first, axis=2).reshape(40, width)
    found = reloaded(STORED[stored](rows))
    assert found.space == ("lorentz", factors, width)
    np.testing.assert_allclose(found.vectors, points, atol=0.01, rtol=0.01)
    assert hyperboloid_error(found.vectors, factors) < 1.1e-3


def test_an_odd_row_is_named_and_left_out(reloaded, caplog):
    points = hyperboloid_points(40, 6)
    found = reloaded(np.vstack([points[:39], points.mean(axis=0)]))
    assert (found.geometry, found.words) == ("lorentz", WORDS[:39])
    assert "1 row on no hyperboloid: 'w39'" in caplog.text


def test_coarse_rows_are_refused_until_the_user_says_what_they_are(reloaded):
    rows = hyperboloid_points(40, 6).round(1)
    with pytest.raises(InputError, match="lie near hyperboloids"):
        reloaded(rows)
    assert hyperboloid_error(reloaded(rows, geometry="lorentz").vectors) < 1.1e-3
    assert np.array_equal(reloaded(rows, geometry="euclidean").vectors, rows)


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("width", [2, 3, 12])
def test_euclidean_rows_are_not_taken_for_points(reloaded, count, width):
    for seed in range(20):
        rows = np.random.default_rng(seed).normal(size=(count, width))
        for each in rows, abs(rows).round(1), np.c_[0.05 * rows + 0.05, np.ones(count)]:
            assert reloaded(each).geometry == "euclidean"


def test_nothing_can_be_called_hyperbolic_that_is_not(reloaded):
    rows = np.abs(np.random.default_rng(0).normal(size=(40, 16)))
    with pytest.raises(InputError, match="on no hyperboloid"):
        reloaded(rows, geometry="lorentz")
    with pytest.raises(InputError, match="not on the hyperboloid; each point needs its time last"):
        Embeddings(WORDS, rows, "lorentz")
    with pytest.raises(InputError, match="seem to have `factors=4`"):
        Embeddings(WORDS, hyperboloid_points(40, 16, 4), "lorentz")


def test_a_released_file_that_called_a_product_one_hyperboloid_opens_whole(write):
    entry = '{"factors": 1, "geometry": "lorentz", "kind": "vectors", "version": 1}'
    rows, words = hyperboloid_points(2, 6, 2), np.frombuffer(b"ab", np.uint8)
    tensors = {"vectors": rows, "words": words, "word_ends": np.array([1, 2])}
    found = load(write(safetensors.numpy.save(tensors, {"jaxembed": entry}), "a.safetensors"))
    assert (found.factors, found.vectors.tolist()) == (2, rows.tolist())
