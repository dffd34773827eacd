"""The vector that a derived table builds equals the mapped vector that its source builds."""

import dataclasses

import numpy as np
import pytest
from corpora import hyperboloid_error, inflected, rotation

import jaxembed
from jaxembed import Embeddings, InputError, MissingWordError, SubwordLayer, Subwords, ngram_hashes
from jaxembed.meta.autoencoders import ACTIVATIONS

BASE = inflected(stems=100)
UNSEEN = [f"{BASE.words[0]}ish", f"un{BASE.words[6]}", "xyzzy"]
PAIRS = list(zip(BASE.words, BASE.words, strict=True))


def make_table(kind, seed, factors=0):
    """Returns an off-centre rotation of `BASE`, with random n-grams of the given `kind`."""
    generator = np.random.default_rng(seed)
    flat = np.float32(BASE.vectors @ rotation(12, seed) + generator.normal(size=12) / 2) / 5
    hashes = np.unique(ngram_hashes(BASE.words)[0])
    ngrams = generator.standard_normal((len(hashes), 12), np.float32)
    subwords = {"own": Subwords(ngrams, 3, 6, hashes, 0.7), "fasttext": Subwords(ngrams, 3, 6)}
    table = Embeddings(BASE.words, flat)
    if factors:
        table = jaxembed.convert(table, input_model="tangent", model="hyperboloid", factors=factors)
    return dataclasses.replace(table, subwords=subwords.get(kind))


def materialize_rows(table):
    """Returns `table` with rows for the words of `UNSEEN` that it can build, and no subwords."""
    return dataclasses.replace(table.with_built(UNSEEN), subwords=None)


def assert_same_vectors(actual, expected):
    words = [word for word in UNSEEN if word in expected]
    assert len(words) >= 2
    assert actual.vectors_of(UNSEEN).built.tolist() == [word in words for word in UNSEEN]
    np.testing.assert_allclose(actual[words], expected[words], atol=2e-5)


@pytest.mark.parametrize(
    ("factors", "settings"),
    [(0, {"method": "cca", "ratio": 0.5}), (0, {"method": "procrustes"}), (1, {}), (3, {})],
)
def test_align_and_apply_map_subwords(factors, settings, tmp_path):
    tables = {"source": make_table("own", 1, factors), "target": make_table("fasttext", 2, factors)}
    output = tmp_path / "out.safetensors"
    jaxembed.align(*tables.values(), PAIRS, output=output, self_learning=0, force=True, **settings)
    saved = jaxembed.load_map(tmp_path / "out.map.safetensors")
    for side, table in tables.items():
        expected = jaxembed.apply(saved, materialize_rows(table), side=side)
        assert_same_vectors(jaxembed.load(tmp_path / f"out.{side}.safetensors"), expected)
        assert_same_vectors(mapped := jaxembed.apply(saved, table, side=side), expected)
        assert not factors or hyperboloid_error(mapped[UNSEEN[:2]], factors) < 1e-5


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "gcca"},
        {"method": "average"},
        {"method": "aaeme", "epochs": 1},
        {"method": "caeme", "epochs": 1, "activation": "sigmoid", "source_noise": 0.1},
    ],
    ids=lambda settings: settings["method"],
)
def test_combine_and_apply_encode_subwords(settings, tmp_path):
    # Only source 2 builds "xyzzy", source 3 builds nothing, and source 1 has a lower weight.
    tables = [make_table("own", 1, 3).head(200), make_table("fasttext", 2), make_table(None, 3)]
    result = jaxembed.combine(tables, output=tmp_path / "out.safetensors", **settings)
    expected = jaxembed.apply(result.encoder, list(map(materialize_rows, tables)))
    assert_same_vectors(jaxembed.load(tmp_path / "out.safetensors"), expected)
    assert_same_vectors(jaxembed.apply(tmp_path / "out.encoder.safetensors", tables), expected)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_match_the_autoencoders(activation):
    subwords = make_table("fasttext", 1).subwords
    actual = jaxembed.MappedSubwords((subwords,), (SubwordLayer(activation),)).build(UNSEEN)
    expected = ACTIVATIONS[activation](subwords.build(UNSEEN))
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_maps_compose_and_a_word_without_ngrams_stays_missing(tmp_path, caplog):
    source, target = make_table("own", 1), make_table(None, 2)
    aligned = jaxembed.align(source, target, PAIRS, method="procrustes")
    combined = jaxembed.combine([aligned.source, target], output=tmp_path / "out.safetensors")
    rows = jaxembed.apply(aligned.map, materialize_rows(source))
    table = jaxembed.load(tmp_path / "out.safetensors")
    assert_same_vectors(table, jaxembed.apply(combined.encoder, [rows, target]))
    with pytest.raises(MissingWordError, match="xyzzy"):
        table["xyzzy"]
    jaxembed.apply(aligned.map, source, output=tmp_path / "out.vec")
    assert "also keeps subwords" in caplog.text


def test_an_unknown_layer_is_refused():
    with pytest.raises(InputError, match="unknown or incomplete operation 'affine'"):
        jaxembed.MappedSubwords((make_table("own", 1).subwords,), (SubwordLayer("affine"),))
