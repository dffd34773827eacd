"""The two scripts against a float64 statement of the original's arithmetic."""

import numpy as np
import pytest
from corpora import qr_cca, two_languages, unit

import jaxembed
from jaxembed.cli import main

EN, DE, PAIRS = two_languages(noise=0.5)
X, Y = unit(EN.vectors), unit(DE.vectors)
A, B, _ = qr_cca(X[:200], Y[:200])


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    jaxembed.save(EN, "en.csv"), jaxembed.save(DE, "de.vec")
    # A later entry replaces the first; the rest tripped the original.
    entries = [("en500", "de0"), *PAIRS[:199], ("EN199", "De199"), ("unknown", "de3")]
    write("\n\n".join(f"{a} ||| {b}" for a, b in entries), "pairs")


def rows(path):
    table = np.loadtxt(path, dtype=str, delimiter=" ")
    return table[:, 0].tolist(), table[:, 1:].astype(float)


def test_project_vectors():
    assert main(["project_vectors", "en.csv", "de.vec", "pairs", "out", "0.4"]) == 0
    signs = np.sign(np.sum(np.loadtxt("out_orig1_projected.txt.trans") * A, axis=0))
    for number, table, vectors, matrix in [(1, EN, X, A * signs), (2, DE, Y, B * signs)]:
        path = f"out_orig{number}_projected.txt"
        np.testing.assert_allclose(np.loadtxt(f"{path}.trans"), matrix, atol=2e-3)
        words, found = rows(path)
        assert words == table.words
        np.testing.assert_allclose(
            found, unit((vectors - vectors.mean(0)) @ matrix[:, :5]), atol=1e-3
        )


@pytest.mark.parametrize("second", [[], ["out2"]])
def test_project_vectors_to_lang2(tmp_path, second):
    command = ["project_vectors_to_lang2", "en.csv", "de.vec", "pairs", "matrix", "out1", *second]
    assert main(command) == 0
    matrix = A @ np.linalg.inv(B)
    np.testing.assert_allclose(np.loadtxt("matrix"), matrix, atol=1e-4)
    assert rows("out1")[0] == EN.words
    np.testing.assert_allclose(rows("out1")[1], unit((X - X.mean(0)) @ matrix), atol=1e-4)
    assert len(list(tmp_path.iterdir())) == 5 + len(second)
    if second:
        np.testing.assert_allclose(rows("out2")[1], Y, atol=1e-6)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [(["1.5"], "at most 1"), (["0"], "above 0"), (["half"], "RATIO"), ([], "got 4 arguments")],
)
def test_bad_ratios(capsys, rest, cause):
    assert main(["project_vectors", "en.csv", "de.vec", "pairs", "out", *rest]) == 1
    assert cause in capsys.readouterr().err
