"""Files that version 0.1.0 wrote still open, and its unfinished runs still resume.

`files/` holds small synthetic inputs (`corpus.txt`, `first.vec`, `second.vec`) and what 0.1.0 made
of them. `skipgram.vec` and `aaeme.vec` are the results of unbroken runs, and the two `.resume`
files are the same runs stopped after their second epoch. `files/3aa353d/` holds a skip-gram
run of that commit, finished and stopped halfway, and a stopped run with `start_from`. Never write
these files again: a later release adds its own.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from corpora import unit

import jaxembed
from jaxembed import MetaOptions, RunOptions, SkipgramOptions, load
from jaxembed.io import native
from jaxembed.io.vectors.names import OutputName
from jaxembed.options.base import option, options_class
from jaxembed.workflows.runtime.checkpoints import Checkpoint

FILES = Path(__file__).parent / "files"
SOURCES = [FILES / "first.vec", FILES / "second.vec"]


@pytest.fixture(autouse=True)
def beside_the_checkpoints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in FILES.glob("*.resume.safetensors"):
        shutil.copy(path, tmp_path)


def assert_as_released(found, name, tolerance=1e-5):
    wanted = load(FILES / name)
    assert (found.words, found.space) == (wanted.words, wanted.space)
    np.testing.assert_allclose(found.vectors, wanted.vectors, atol=tolerance)


def test_vectors_open_whole():
    table = load(FILES / "vectors.safetensors")
    assert_as_released(table, "vectors.vec", 0)
    tokens = (FILES / "corpus.txt").read_text().split()
    assert table.counts.tolist() == [tokens.count(word) for word in table.words]
    assert (table.geometry, table.factors) == ("lorentz", 2)


@pytest.mark.parametrize(("side", "table"), list(zip(["source", "target"], SOURCES, strict=True)))
def test_a_map_gives_what_it_gave(side, table):
    found = jaxembed.apply(FILES / "aligned.map.safetensors", table, side=side)
    assert_as_released(found, f"aligned.{side}.vec")


@pytest.mark.parametrize("method", ["gcca", "aaeme"])
def test_an_encoder_gives_what_it_gave(method):
    found = jaxembed.apply(FILES / f"{method}.encoder.safetensors", SOURCES)
    assert_as_released(found, f"{method}.vec")


def test_a_skipgram_run_resumes_to_the_released_result(caplog):
    with caplog.at_level("INFO", "jaxembed"):
        found = jaxembed.train_skipgram(
            FILES / "corpus.txt", output="skipgram.vec", run=RunOptions(resume=True)
        )
    assert "resuming from" in caplog.text
    # The objective is the same, but other negatives are drawn, and a capped step is shorter.
    assert_as_released(found, "skipgram.vec", 0.6)
    stopped = native.read(FILES / "skipgram.resume.safetensors", "checkpoint").arrays["vectors"]
    actual, expected = (x - stopped for x in (found.vectors, load(FILES / "skipgram.vec").vectors))
    assert np.vdot(actual, expected) > 0.98 * np.linalg.norm(actual) * np.linalg.norm(expected)
    assert np.linalg.norm(actual - expected) < 0.3 * np.linalg.norm(expected)


def test_the_second_releases_vectors_open_and_its_run_resumes(tmp_path, caplog):
    directory = FILES / "3aa353d"
    expected = load(directory / "skipgram.safetensors")
    assert_as_released(expected, "3aa353d/skipgram.vec", 0)
    assert expected.counts.sum() == 720
    checkpoint = shutil.copy(directory / "skipgram.vec.resume.safetensors", tmp_path)
    stopped = np.array(native.read(checkpoint, "checkpoint").arrays["vectors"])
    with caplog.at_level("INFO", "jaxembed"):
        actual = jaxembed.train_skipgram(
            FILES / "corpus.txt", output="skipgram.vec", resume=True, loss_log="loss.tsv"
        )
    assert "resuming from skipgram.vec.resume" in caplog.text
    assert len(np.loadtxt("loss.tsv", skiprows=1)) == 20
    assert (actual.words, actual.space) == (expected.words, expected.space)
    error, remaining = (np.linalg.norm(x - expected.vectors) for x in (actual.vectors, stopped))
    assert error < 0.1 * remaining


def test_the_second_releases_run_from_a_starting_table_resumes(tmp_path, caplog):
    shutil.copy(FILES / "3aa353d/continued.vec.resume.safetensors", tmp_path)
    trained = load(FILES / "3aa353d/skipgram.vec")
    words = ["unseen", *trained.words[:2:-1]]
    start = jaxembed.Embeddings(words, trained.vectors[:1:-1], "lorentz", trained.factors)
    with caplog.at_level("INFO", "jaxembed"):
        actual = jaxembed.train_skipgram(
            FILES / "corpus.txt", output="continued.vec", start_from=start, resume=True
        )
    assert "resuming from" in caplog.text
    assert actual.words == words + trained.words[:3]
    directions = [unit(rows[:, :-1]) for rows in (actual[words], start.vectors)]
    np.testing.assert_allclose(*directions, atol=0.05)


def test_an_autoencoder_resumes_to_the_released_result(caplog):
    with caplog.at_level("INFO", "jaxembed"):
        found = jaxembed.combine(
            SOURCES, MetaOptions(method="aaeme"), output="aaeme.vec", run=RunOptions(resume=True)
        )
    assert "resuming from" in caplog.text
    assert_as_released(found.embeddings, "aaeme.vec", 5e-3)
    losses = np.loadtxt(FILES / "aaeme.tsv", skiprows=1)[:, 1]
    np.testing.assert_allclose(found.losses, losses, rtol=1e-4)


def test_later_defaults_and_options_do_not_reach_a_released_checkpoint():
    @options_class
    class Later(SkipgramOptions):
        epochs: int = option(3, "A default that changed.")
        shift: float | None = option(6.0, "A derived default that became a number.")

    checkpoint = Checkpoint(OutputName("skipgram", ".vec"), RunOptions(resume=True))
    resumed = checkpoint.options(Later(checkpoint_interval=2))
    assert (resumed.epochs, resumed.shift, resumed.t, resumed.scale) == (5, 3, 500 / 720, 1)
    assert (resumed.learns_shift, resumed.decay, resumed.evening) == (False, 0, 0)
    assert resumed.checkpoint_interval == 2
    with pytest.raises(jaxembed.InputError, match=r"`scale` was 1\.0 and is now 10\.0"):
        checkpoint.options(Later(scale=10))
