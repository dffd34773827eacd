"""gensim's and pandas's objects go in and come out."""

import subprocess
import sys
import types

import numpy as np
import pandas as pd
import pytest
from corpora import hyperboloid_points

import jaxembed
from jaxembed import Embeddings, InputError, load, to_frame, to_gensim

WORDS, ROWS = ["cat", "dog", "null"], [[1, 0], [0.5, 2], [-1, 4]]
FRAME = pd.DataFrame(ROWS, WORDS)
CURVED = Embeddings(WORDS, hyperboloid_points(3, 6, 2), "lorentz", 2)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.reset_index(),
        pd.DataFrame(ROWS, [5, 3, 9]).assign(token=WORDS),
        pd.DataFrame({"word": WORDS, "vector": ROWS}),
        pd.DataFrame({"vector": list(np.array(ROWS))}, WORDS),
        pd.concat([FRAME, 2 * FRAME]),
    ],
    ids=["index", "column", "filtered", "lists", "arrays", "repeats"],
)
def test_frames_as_people_hold_them(frame):
    assert (load(frame).words, load(frame).vectors.tolist()) == (WORDS, ROWS)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (pd.DataFrame(ROWS), "has no words"),
        (FRAME.reset_index().assign(tag="noun"), r"text in \['index', 'tag'\]"),
        (FRAME.assign(tag="noun"), r"text in \['tag'\]"),
        (FRAME.replace(4, np.nan), "'null' has NaN"),
        (pd.DataFrame(ROWS, ["a", None, "b"]), "a string or an integer"),
    ],
)
def test_a_frame_that_could_be_misread_is_refused(frame, cause):
    with pytest.raises(InputError, match=cause):
        load(frame)


def test_a_frame_round_trips_with_its_geometry_and_integer_words():
    back = load(to_frame(CURVED))
    assert (back.words, back.space) == (WORDS, CURVED.space)
    assert np.array_equal(back.vectors, CURVED.vectors)
    assert load(pd.DataFrame(ROWS).rename_axis("id")).words == ["0", "1", "2"]


@pytest.mark.gensim
def test_gensims_model_round_trips_with_real_counts_only(tmp_path):
    from gensim.models import KeyedVectors, Word2Vec

    model = Word2Vec([[3, 8, 3, 3, 8, 3]], vector_size=4, min_count=1, epochs=1)
    table = load(model)
    assert (table.words, table.counts.tolist()) == (["3", "8"], [4, 2])
    keyed = to_gensim(table)
    assert (keyed["8"].tolist(), keyed.get_vecattr("8", "count")) == (model.wv[8].tolist(), 2)
    jaxembed.save(keyed, tmp_path / "v.vec")
    assert load(KeyedVectors.load_word2vec_format(tmp_path / "v.vec")).counts is None


@pytest.mark.gensim
def test_gensim_never_gets_points_on_a_hyperboloid(caplog):
    lengths = np.linalg.norm(to_gensim(CURVED).vectors.reshape(6, 2), axis=1)
    np.testing.assert_allclose(np.cosh(lengths), CURVED.vectors.reshape(6, 3)[:, 2], rtol=1e-5)
    assert "tangent vectors" in caplog.text


def test_functions_take_one_or_several_foreign_tables():
    ratings = [("cat", "dog", 9), ("cat", "null", 1)]
    assert jaxembed.evaluate(FRAME, similarity=ratings).similarity[0].mean == 1
    both = jaxembed.evaluate(
        [FRAME, types.SimpleNamespace(index_to_key=list(FRAME.index), vectors=FRAME.to_numpy())],
        similarity=ratings,
    ).similarity
    assert [report.mean for report in both] == [1, 1]


def test_neither_library_is_needed():
    code = """
import sys, jaxembed
sys.modules.update(gensim=None, pandas=None)
jaxembed.to_frame(jaxembed.load(jaxembed.Embeddings(["a"], [[1]])))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.endswith("InputError: this needs pandas; install it\n")
