import subprocess
import sys

import numpy as np
import pytest
from corpora import hyperboloid_points

from jaxembed import ConvertOptions, Embeddings, InputError, convert, load, save, similarity
from jaxembed.cli import main

TABLE = Embeddings(list("abcde"), hyperboloid_points(5, 6, 2), "lorentz", 2, np.arange(5, 0, -1))


@pytest.mark.parametrize(
    ("model", "length"), [("ball", lambda r: np.tanh(r / 2)), ("tangent", abs)]
)
def test_coordinates_follow_their_definition_and_convert_back(tmp_path, monkeypatch, model, length):
    monkeypatch.chdir(tmp_path)
    save(TABLE, "h.csv")
    assert main(f"convert --input h.csv --output m.bin --model {model} --limit 4".split()) == 0
    points = TABLE.vectors[:4].reshape(8, 3)
    ways = points[:, :2] / np.linalg.norm(points[:, :2], axis=1, keepdims=True)
    wanted = ways * length(np.arccosh(points[:, 2:]))
    np.testing.assert_allclose(load("m.bin").vectors, wanted.reshape(4, 4), atol=1e-5)
    back = convert(
        "m.bin", options=ConvertOptions(model="hyperboloid", input_model=model, factors=2)
    )
    assert (back.words, back.space) == (list("abcd"), TABLE.space)
    np.testing.assert_allclose(back.vectors, TABLE.vectors[:4], atol=1e-6)


@pytest.mark.parametrize("model", ["ball", "tangent"])
def test_a_native_file_records_its_coordinates_and_the_origin_survives(tmp_path, caplog, model):
    rows = np.vstack([np.zeros(6), [0, 0, 1, 0, 0, 1], TABLE.vectors[2:]])
    table = Embeddings(TABLE.words, rows, "lorentz", 2, TABLE.counts)
    convert(table, path := tmp_path / "v.safetensors", model=model, limit=4)
    assert "1 word without a vector" in caplog.text
    assert load(path).flattened == (model, 2)
    back = convert(path, model="hyperboloid")
    assert (back.words, back.space, back.counts.tolist()) == (list("bcd"), TABLE.space, [4, 3, 2])
    np.testing.assert_allclose(back.vectors, rows[1:4], atol=1e-6)
    with pytest.raises(InputError, match="records its own coordinates"):
        convert(path, model="hyperboloid", input_model=model)


def test_ball_coordinates_are_never_ranked_by_cosine(tmp_path, caplog):
    convert(TABLE, path := tmp_path / "v.safetensors", model="ball")
    assert similarity(path, "a", "b") == pytest.approx(similarity(TABLE, "a", "b"), abs=1e-5)
    convert(path, tmp_path / "v.vec")
    assert "undo them with `input_model='ball'` `factors=2`" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "ball"}, "`input_model`"),
        ({"model": "hyperboloid"}, "`input_model`"),
        ({"model": "tangent", "input_model": "ball"}, "'far' lies outside"),
        ({"model": "hyperboloid", "input_model": "tangent"}, "'far' is too far out"),
        ({"model": "ball", "input_model": "tangent", "factors": 3}, "`factors=3`"),
    ],
)
def test_what_cannot_be_converted_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        convert(
            Embeddings(["near", "far"], [[0.1, 0], [200, 0]]), options=ConvertOptions(**options)
        )


def test_a_change_of_format_does_not_load_jax(tmp_path):
    save(TABLE, tmp_path / "a.vec")
    flags = "-X importtime -m jaxembed convert --input a.vec --output b.safetensors"
    result = subprocess.run([sys.executable, *flags.split()], cwd=tmp_path, capture_output=True)
    assert b"jaxlib" not in result.stderr
    assert load(tmp_path / "b.safetensors").space == TABLE.space
