import collections
import dataclasses
import itertools

import numpy as np
import pytest
from corpora import hyperboloid_points, topic_sentences

import jaxembed
from jaxembed import Embeddings, InputError, SkipgramOptions, load
from jaxembed.io.vectors import native
from jaxembed.workflows.train.warm_start import inherit_options

TEXT = topic_sentences()
TEXT_COUNTS = collections.Counter(itertools.chain.from_iterable(TEXT))
START = Embeddings(
    ["unseen", "b3", "a0"], hyperboloid_points(3, 8), "lorentz", counts=[2**40, 9, 0]
)


def train(corpus, start, **settings):
    settings = {"epochs": 1, "progress": False} | settings
    return jaxembed.train_skipgram(corpus, start_from=start, **settings)


def test_rows_keep_their_indices_and_counts_accumulate_in_every_output(tmp_path):
    result = train(TEXT, START, output=tmp_path / "v.safetensors", checkpoint_interval=1)
    new_words = [word for word, _ in TEXT_COUNTS.most_common() if word not in START.index]
    expected_counts = TEXT_COUNTS + collections.Counter({"unseen": 2**40, "b3": 9})
    snapshots = [load(path) for path in sorted(tmp_path.glob("v-after-*"))]
    for table in result, *snapshots:
        assert table.words == START.words + new_words
        assert dict(zip(table.words, table.counts, strict=True)) == expected_counts
        assert np.array_equal(table.vectors[0], START.vectors[0])
    np.testing.assert_allclose(snapshots[0].vectors[:3], START.vectors, atol=0.02)
    assert np.array_equal(snapshots[1].vectors, result.vectors)


@pytest.mark.parametrize(
    "corpus",
    [[["w0", "w1", "w4000", "new"]] * 5, [["W0", "W1", "w4000", "new"]] * 5],
    ids=["same case", "other case"],
)
def test_a_few_lines_leave_the_documents_of_a_table_without_counts_unchanged(corpus):
    start = Embeddings([f"w{n}" for n in range(5000)], hyperboloid_points(5000, 8), "lorentz")
    documents = ["w0 W1 w2000", "W0 w4000 w3", "w1 w2 w77"]
    result = train(corpus, start)
    before, after = (jaxembed.embed_documents(table, documents) for table in (start, result))
    np.testing.assert_allclose(after, before, atol=0.1)
    assert result.counts[result.index["new"]] == 5


def test_lower_cased_prose_trains_the_rows_of_a_cased_table():
    start = dataclasses.replace(START, words=["Paris", "Apple", "apple"])
    result = train(["An apple, in Paris."] * 6, start)
    assert result.words == ["Paris", "Apple", "apple", "an", "in"]
    assert result.counts.tolist() == [2**40 + 6, 9, 6, 6, 6]
    assert result.tokenizer is None


def test_known_words_below_min_count_are_counted_but_not_trained():
    result = train([*TEXT, ["unseen", "unseen", "stranger"]], START)
    assert (result.counts[0], "stranger" in result) == (2**40 + 2, False)
    assert np.array_equal(result.vectors[0], START.vectors[0])


def test_a_row_of_zeros_is_trained_at_its_index():
    start = Embeddings(["a0", "b0"], [[0] * 8, [1] * 8])
    result = train(TEXT, start)
    assert (result.words[:2], len(result), result.space) == (start.words, 40, start.space)
    assert result.filled.all()


@pytest.mark.parametrize("preset", [None, "minkowski"])
def test_the_space_is_inherited_in_place_of_defaults_and_presets(preset):
    start = Embeddings(["a"], hyperboloid_points(1, 12, 3), "lorentz", 3)
    options = inherit_options(SkipgramOptions.preset(preset, epochs=2), start)
    assert options == SkipgramOptions.preset(preset, epochs=2, dimension=12, factors=3)


@pytest.mark.parametrize("setting", [{"dimension": 100}, {"geometry": "euclidean"}, {"factors": 2}])
def test_another_space_is_refused(setting):
    with pytest.raises(InputError, match=f"lorentz rows of 8.*leave out `{next(iter(setting))}="):
        train(TEXT, START, **setting)


@pytest.fixture(scope="module")
def with_subwords():
    table = Embeddings(sorted(TEXT_COUNTS), hyperboloid_points(40, 8), "lorentz")
    return jaxembed.convert(table, subwords=True, shortest_ngram=2, longest_ngram=4)


def test_the_loss_of_held_rows_is_not_blamed_on_the_run(with_subwords, caplog):
    train(TEXT, with_subwords, start_lr=1e-9)
    assert "may be poor" not in caplog.text
    train(TEXT, with_subwords, start_lr=1e-9, keep_start=0)
    assert "may be poor" in caplog.text


def test_subwords_are_kept_while_the_rows_stay_and_refitted_once_they_move(with_subwords):
    assert train(TEXT, with_subwords).subwords is with_subwords.subwords
    for settings in {"keep_start": 0}, {"subwords": True}:
        result = train(TEXT, with_subwords, **settings)
        plain = dataclasses.replace(result, subwords=None)
        expected = jaxembed.convert(plain, subwords=True, shortest_ngram=2, longest_ngram=4)
        assert np.array_equal(result.subwords.vectors, expected.subwords.vectors)


@pytest.mark.parametrize("settings", [{}, {"subwords": False}])
def test_a_resumed_run_keeps_or_drops_subwords_as_it_began(with_subwords, settings, tmp_path):
    output = tmp_path / "v.safetensors"
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(native, "writer")
        with pytest.raises(AttributeError):
            train(TEXT, with_subwords, output=output, **settings)
    assert (tmp_path / "v.safetensors.resume.safetensors").exists()
    train(TEXT, with_subwords, output=output, resume=True)
    assert (load(output).subwords is None) == bool(settings)
