import dataclasses
import subprocess
import sys

import jax
import numpy as np
import pytest
from corpora import hyperboloid_error, hyperboloid_points, minkowski_signs, topic_sentences, unit

from jaxembed import (
    Embeddings,
    InputError,
    RunOptions,
    Sampler,
    SkipgramOptions,
    batches,
    find_neighbors,
    load,
    read_corpus,
    skipgram,
    train_skipgram,
)
from jaxembed.skipgram import update
from jaxembed.workflows.train import monitor
from jaxembed.workflows.train import skipgram as workflow
from jaxembed.workflows.train.sharded_trainer import ShardedTrainer
from jaxembed.workflows.train.training import draw_initial_table

SMALL = SkipgramOptions(dimension=8, epochs=3)


def train(corpus, options=SMALL, **rest):
    return train_skipgram(corpus, options, progress=False, **rest)


@pytest.fixture
def calls(monkeypatch):
    """The first and last rates and the negatives that each pool was trained with."""
    seen, run = [], ShardedTrainer.train_pool

    def recording(self, pool, *schedule):
        seen.append((schedule[:2], schedule[2]))
        return run(self, pool, *schedule)

    monkeypatch.setattr(ShardedTrainer, "train_pool", recording)
    return seen


@pytest.mark.parametrize(
    "options",
    [
        SMALL,
        SMALL.replace(factors=2, epochs=6),
        SMALL.replace(geometry="euclidean"),
        SMALL.replace(burnin_epochs=2),
        SkipgramOptions.preset("fast", dimension=8),
        SkipgramOptions.preset("minkowski", dimension=8, t=0, end_lr=0),
    ],
    ids=["default", "factors", "euclidean", "burn-in", "fast", "minkowski"],
)
def test_words_of_a_topic_end_up_nearer_than_any_others(options):
    trained = train(topic_sentences(), options)
    x = trained.vectors.astype(np.float64)
    if options.geometry == "lorentz":
        assert hyperboloid_error(x, options.factors) < 4e-7
        similarity = x @ (x * minkowski_signs(8, options.factors)).T
    else:
        similarity = (x / np.linalg.norm(x, axis=1, keepdims=True)) @ (
            x.T / np.linalg.norm(x, axis=1)
        )
    topics = np.array([word[0] for word in trained.words])
    same = topics[:, None] == topics
    assert similarity[same].min() > similarity[~same].max()


def test_the_seed_alone_decides_the_bytes(corpus_file):
    first = train(corpus_file).vectors.tobytes()
    assert train(iter(topic_sentences()), run=RunOptions(threads=1)).vectors.tobytes() == first
    assert train(corpus_file, SMALL.replace(seed=0)).vectors.tobytes() != first


def test_training_is_a_plain_loop_whose_rate_falls_step_by_step_even_within_one_line():
    line = [[word for sentence in topic_sentences() for word in sentence]]
    options = SMALL.replace(epochs=2, start_lr=0.1, end_lr=0.02, t=0)
    sampler = Sampler(read_corpus(line, 1), options)
    steps = [*batches(sampler, 0), *batches(sampler, 1)]
    state = skipgram.init(jax.random.key(1), sampler.corpus.counts, sampler.kept_counts, options)
    table = draw_initial_table(len(sampler.corpus.words), options)
    state = state._replace(coordinates=update.round_to_grid(table, options))
    step = jax.jit(skipgram.step, static_argnames="options")
    for batch, rate in zip(steps, np.linspace(0.1, 0.02, len(steps), endpoint=False), strict=True):
        state, _ = step(state, batch, rate, options)
    assert len(steps) > 20
    wanted = skipgram.vectors(state, options)
    np.testing.assert_allclose(train(line, options).vectors, wanted, atol=1e-3)


def test_counts_past_two_to_the_32_change_nothing_but_the_counts(monkeypatch, tmp_path, capsys):
    options, corpus = SMALL.replace(t=0.01, rate_power=0), read_corpus(topic_sentences(), 1)
    options = options.replace(shares=1)
    wanted = train(topic_sentences(), options)
    scaled = {"counts": corpus.counts << 30, "token_count": corpus.token_count << 30}
    monkeypatch.setattr(
        workflow, "read_corpus", lambda *_, **__: dataclasses.replace(corpus, **scaled)
    )
    train_skipgram([], options, output=tmp_path / "v.safetensors")
    found = load(tmp_path / "v.safetensors")
    np.testing.assert_allclose(found.vectors, wanted.vectors, atol=0.01)  # Rounding grows.
    assert found.counts.tolist() == [count * 2**30 for count in wanted.counts.tolist()]
    assert "100%" in capsys.readouterr().err


def test_training_starts_from_given_vectors_and_keeps_words_that_the_corpus_lacks(corpus_file):
    start = Embeddings(["unseen", "b3", "a0"], hyperboloid_points(3, 8), "lorentz")
    barely = train(corpus_file, SMALL.replace(start_lr=1e-10, even_out=0), start_from=start)
    assert (len(barely), barely.words[:3]) == (41, start.words)
    np.testing.assert_allclose([barely[word] for word in start.words], start.vectors, atol=1e-4)
    assert np.abs(barely["a1"][:-1]).max() < 0.1
    trained = train(corpus_file, start_from=start, keep_start=0)
    assert np.array_equal(trained["unseen"], start["unseen"])
    assert np.abs(trained["b3"] - start["b3"]).max() > 0.1


def test_the_loss_log_has_a_row_for_each_pool(corpus_file, tmp_path):
    train(corpus_file, loss_log=tmp_path / "loss.tsv")
    epochs, losses = np.loadtxt(tmp_path / "loss.tsv", skiprows=1).T
    assert epochs.tolist() == [1, 2, 3]
    assert losses[0] > losses[-1] > 0


@pytest.mark.parametrize(("negatives", "in_burn_in"), [(5, 1), (25, 2)])
def test_burn_in_comes_first_and_keeps_a_negative(calls, negatives, in_burn_in):
    options = SMALL.replace(burnin_epochs=1, burnin_lr=0.003, epochs=1, number_negatives=negatives)
    train(topic_sentences(), options)
    assert [count for rates, count in calls if any(rates)] == [in_burn_in, negatives]
    assert set(calls[0][0]) == {0.003}


@pytest.mark.parametrize("lines", [[["a", "b"]], [["a", "b", "c"], ["d", "e"]]])
def test_a_tiny_corpus_moves_every_word(tmp_path, lines):
    options = SMALL.replace(min_count=1, checkpoint_interval=3)
    trained = train(lines, options, output=tmp_path / "v")
    start = load(tmp_path / "v-after-000000-epochs.csv")
    assert (np.abs(trained.vectors - start.vectors).max(axis=1) > 1e-3).all()


def test_a_corpus_smaller_than_a_microbatch_does_not_diverge(tmp_path):
    text = "the cat sat on the mat the dog ran to the house it was a very good film"
    options = SkipgramOptions(dimension=8, epochs=100, min_count=1)
    train([text.split() * 4], options, loss_log=tmp_path / "loss.tsv")
    losses = np.loadtxt(tmp_path / "loss.tsv", skiprows=1)[:, 1]
    assert losses[-20:].mean() < losses[0]


def test_checkpoints_are_named_as_minkowskis_in_the_outputs_format(corpus_file, tmp_path):
    options = SMALL.replace(epochs=4, checkpoint_interval=2, burnin_epochs=1)
    trained = train(corpus_file, options, output=tmp_path / "v.1.vec.gz")
    names = [f"v.1-after-00000{n}-epochs.vec.gz" for n in (0, 2, 4)]
    assert sorted(path.name for path in tmp_path.glob("v*")) == [*names, "v.1.vec.gz"]
    first, middle, last = (load(tmp_path / name).vectors for name in names)
    assert np.array_equal(last, trained.vectors)
    assert not np.array_equal(middle, last)
    assert first[:, -1].max() > 1.01  # Burn-in has moved the points before checkpoint 0.


@pytest.mark.parametrize("geometry", ["lorentz", "euclidean"])
def test_divergence_stops_names_the_flag_and_keeps_good_files(corpus_file, write, geometry):
    output = write("earlier", "v.csv")
    wild = SMALL.replace(geometry=geometry, start_lr=1e4, damping=0, max_step_size=30)
    wild = wild.replace(t=0, negative_group=2, blocks_per_share=2)  # Many steps, little averaging.
    with pytest.raises(InputError, match=r"diverged.*`start_lr`"):
        train(corpus_file, wild.replace(checkpoint_interval=1), output=output)
    assert output.read_text() == "earlier"
    (checkpoint,) = output.parent.glob("v-after-*")
    assert np.abs(load(checkpoint).vectors).max() < 2


def test_vectors_that_end_no_better_than_chance_get_a_warning(corpus_file, caplog):
    train(corpus_file)
    assert "may be poor" not in caplog.text
    untrained = SMALL.replace(start_lr=1e-9)
    noise = topic_sentences(topics=1, words=40)
    for corpus, options in (
        (corpus_file, untrained),
        (corpus_file, untrained.replace(shift=3)),
        (noise, SMALL),
    ):
        caplog.clear()
        train(corpus, options)
        assert "may be poor; lower `start_lr`" in caplog.text


def test_subsampling_everything_away_is_an_error(corpus_file):
    with pytest.raises(InputError, match="raise `t`"):
        train(corpus_file, SMALL.replace(t=1e-15))


def test_an_output_that_cannot_hold_a_word_is_refused_before_training(tmp_path, calls):
    with pytest.raises(InputError, match="'new york'"):
        train([["new york", "city"]] * 5, output=tmp_path / "v.bin")
    assert not calls


def test_a_second_run_with_other_rates_and_seed_is_not_traced_again(corpus_file, monkeypatch):
    train(corpus_file)
    monkeypatch.setattr(skipgram.objective, "compute_gradients", None)
    assert len(train(corpus_file, SMALL.replace(seed=5, start_lr=0.01, epochs=1))) == 40


def test_a_perfect_run_with_a_wide_window_gets_no_warning(caplog, tmp_path, monkeypatch):
    monkeypatch.setitem(monitor._POOR_LOSS_RATIO, "fixed", 1)
    text = topic_sentences(300, length=100)
    trained = train(
        text,
        window_size=50,
        epochs=2,
        shift=3,
        number_negatives=10,
        scale=1,
        damping=0.1,
        loss_log=tmp_path / "loss",
    )
    assert np.loadtxt(tmp_path / "loss", skiprows=1)[-1, 1] > 3.35  # Chance, while it jitters.
    assert {word[0] for word, _ in find_neighbors(trained, "a0", top=9)["a0"]} == {"a"}
    assert "may be poor" not in caplog.text


@pytest.mark.parametrize(("geometry", "scale"), [("lorentz", 1), ("euclidean", 0.01)])
def test_starting_vectors_are_kept_while_new_words_are_learned(geometry, scale):
    first = train(topic_sentences(), geometry=geometry)
    old = [word for word in first if word != "b0"]
    start = Embeddings([word.upper() for word in old], first[old] * scale, geometry)
    found = train(topic_sentences(300, seed=1), geometry=geometry, start_from=start, seed=2)
    assert 0.98 < np.sum(unit(found[old]) * unit(start.vectors), axis=1).min() < 1
    assert 1 / 3 < np.abs(found[old]).mean() / np.abs(start.vectors).mean() < 3
    assert {word[0].lower() for word, _ in find_neighbors(found, "b0", top=9)["b0"]} == {"b"}


def cluster_purity(table, clusters):
    found = find_neighbors(table, table.words, top=10)
    same = [(int(a) - int(b)) % clusters == 0 for a, nearest in found.items() for b, _ in nearest]
    return np.mean(same)


@pytest.mark.parametrize(("dimension", "on_topic"), [(2, 0.9), (3, 0.6), (40, 0.3)])
def test_the_defaults_find_clusters_in_few_dimensions_and_among_noise(dimension, on_topic):
    generator = np.random.default_rng(0)
    words = generator.integers(300, size=(2000, 20))
    topical = words - words % 3 + generator.integers(3, size=(2000, 1))
    lines = np.where(generator.random(words.shape) < on_topic, topical, words)
    trained = train(lines, SkipgramOptions(dimension=dimension))
    assert cluster_purity(trained, 3) > 0.85


@pytest.mark.parametrize(("spread", "scale"), [(0.06, 19.8), (0.21, 1)])
def test_starting_vectors_far_from_the_origin_lower_the_scale(corpus_file, spread, scale):
    words = sorted({word for line in topic_sentences() for word in line})
    start = Embeddings(words, hyperboloid_points(40, 100, spread=spread), "lorentz")
    found, wanted = (
        train(corpus_file, dimension=100, epochs=1, start_from=start, scale=given)
        for given in (None, scale)
    )
    assert np.array_equal(found.vectors, wanted.vectors)
    assert not np.array_equal(found[words], start.vectors)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"geometry": "euclidean", "scale": 3}, "`scale` applies to hyperboloids"),
        ({"geometry": "euclidean", "even_out": 0.5}, "`even_out` applies to hyperboloids"),
        ({"shift": 1, "shift_rate": 0.5}, "`shift_rate` would have no effect"),
        ({"t": 1e-3, "t_count": 9}, "`t_count` would have no effect"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(corpus_file, settings, cause):
    with pytest.raises(InputError, match=cause):
        train(corpus_file, **settings)


def test_a_fresh_interpreter_starts_to_read_before_jax_is_imported():
    code = """if True:
        import sys, jaxembed
        def lines():
            print("jax" in sys.modules)
            yield from [["a", "b", "c"]] * 9
        print(jaxembed.train_skipgram(lines(), dimension=3, epochs=1, progress=False))
    """
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.splitlines() == ["False", "Embeddings(3 words x 3, lorentz)"]
