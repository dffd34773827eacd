import json

import jax
import numpy as np
import pytest
import safetensors.numpy
from corpora import rotation, unit

import jaxembed
from jaxembed import Embeddings, InputError, MetaOptions, combine, load, lorentz
from jaxembed.cli import main

GENERATOR = np.random.default_rng(0)
WORDS = [f"w{n}" for n in range(1500)]
MEANING = GENERATOR.normal(size=(1500, 5))
METHODS = ["gcca", "daeme", "caeme", "aaeme", "concat", "average", "svd"]
BRIEF = {method: {"epochs": 5} for method in METHODS[1:4]}


def source(width, scale, seed):
    """The shared meaning under noise of its own, off centre and at its own scale."""
    noisy = MEANING @ rotation(width, seed)[:5] + 0.4 * GENERATOR.normal(size=(1500, width))
    return Embeddings(WORDS, scale * (noisy + 1))


TABLES = [source(6, 1, 1), source(8, 30, 2), source(7, 0.1, 3)]
HOLED = [Embeddings(WORDS[:1400], TABLES[0].vectors[:1400]), *TABLES[1:]]


def cosines(vectors):
    return unit(vectors[:300]) @ unit(vectors[:300]).T


def faithfulness(vectors):
    return np.corrcoef(cosines(vectors).ravel(), cosines(MEANING).ravel())[0, 1]


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_encoder_reproduces_the_output_and_encodes_new_words(tmp_path, method):
    result = combine(HOLED, method=method, **BRIEF.get(method, {}), output=tmp_path / "out")
    written, saved = load(tmp_path / "out.vec"), tmp_path / "out.encoder.safetensors"
    assert written.words == WORDS
    assert jaxembed.apply(saved, HOLED).vectors.tobytes() == written.vectors.tobytes()
    new = jaxembed.apply(saved, [Embeddings(["new"], [table["w7"]]) for table in HOLED])
    np.testing.assert_allclose(new["new"], result.embeddings["w7"], atol=1e-5)
    with pytest.raises(InputError, match="one `inputs` for each"):
        jaxembed.apply(saved, HOLED[::-1])


@pytest.mark.parametrize("method", METHODS[:4])
def test_the_result_is_truer_to_the_meaning_than_any_source(method):
    best = max(faithfulness(table.vectors - table.vectors.mean(axis=0)) for table in TABLES)
    # A rectified code at length 1 has one degree of freedom less, which matters at width 5.
    activation = "linear" if method == "aaeme" else "relu"
    result = combine(TABLES, MetaOptions(method=method, dimension=5, activation=activation))
    assert faithfulness(result.embeddings.vectors) > best


def test_closed_forms_match_the_papers_definitions():
    rows = [unit(table.vectors) for table in TABLES]
    u, s, _ = np.linalg.svd(np.hstack(rows), full_matrices=False)
    wanted = {
        "concat": np.hstack(rows),
        "average": sum(np.pad(r, [(0, 0), (0, 8 - r.shape[1])]) for r in rows),
        "svd": (u * s)[:, :8],
    }
    for method, vectors in wanted.items():
        found = combine(TABLES, MetaOptions(method=method)).embeddings.vectors
        np.testing.assert_allclose(cosines(found), cosines(vectors), atol=1e-4)


@pytest.mark.parametrize("strength", [0, 0.8])
def test_partial_whitening_follows_its_formula(strength):
    def scaled(rows, power):
        u, s, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
        return u * s**power

    joined = np.hstack([unit(scaled(unit(table.vectors), 1 - strength)) for table in TABLES])
    found = combine(TABLES, whitening=strength).embeddings.vectors
    np.testing.assert_allclose(cosines(found), cosines(scaled(joined, 2)[:, :8]), atol=2e-3)
    with pytest.raises(InputError, match="no effect without `whiten`"):
        combine(TABLES, method="concat", whitening=0.5)


def test_an_autoencoder_trained_without_whole_sources_makes_up_for_them():
    masks = jaxembed.meta.masked(jax.random.key(0), [np.ones((4000, 2), "f")] * 2, 0.0, 0.5)
    kept = np.stack(masks).mean(axis=2)
    assert set(kept.sum(axis=0)) == {1, 2}
    assert kept.mean() == pytest.approx(0.625, abs=0.02)
    result = combine(TABLES, method="aaeme", source_noise=0.3, epochs=5)
    alone = result.encoder.apply([TABLES[0].head(9), TABLES[1], TABLES[2].head(9)])
    assert np.mean(np.sum(alone[WORDS] * result.embeddings[WORDS], axis=1)) > 0.7


def test_an_absent_source_is_predicted_not_zero():
    whole, holed = (combine(t, MetaOptions(method="concat")).embeddings for t in (TABLES, HOLED))
    predicted = holed.vectors[1400:, :6]
    assert np.mean(np.sum(unit(predicted) * unit(whole.vectors[1400:, :6]), axis=1)) > 0.85


def test_the_seed_decides_the_bytes_and_training_stops_by_itself():
    options = MetaOptions(method="aaeme", start="random", learning_rate=0.02, batch_size=64)
    first, again, other = (combine(HOLED, options.replace(seed=seed)) for seed in (1, 1, 2))
    assert first.embeddings.vectors.tobytes() == again.embeddings.vectors.tobytes()
    assert first.embeddings.vectors.tobytes() != other.embeddings.vectors.tobytes()
    assert 3 < len(first.losses) < 100
    assert min(first.losses) < 0.8 * first.losses[0]
    assert len(combine(HOLED, options.replace(patience=0, epochs=40)).losses) == 40


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, ["the", "Cat", "cat", "dog", "eel", "void"]),
        ({"vocabulary": "intersection"}, ["the", "Cat", "cat", "dog"]),
        ({"vocabulary": "intersection", "case": "exact"}, ["the", "dog"]),
    ],
)
def test_vocabulary_case_and_order(options, words):
    first = Embeddings(["the", "Cat", "dog", "void"], [[1, 0], [0, 1], [1, 1], [0, 0]])
    second = Embeddings(["the", "cat", "dog", "eel"], [[1], [2], [-1], [3]])
    assert (
        combine([first, second], MetaOptions(method="concat", **options)).embeddings.words == words
    )


def test_a_hyperbolic_source_enters_through_its_tangent_vectors():
    tangents = Embeddings(WORDS, TABLES[0].vectors / 3)
    points = lorentz.from_tangent(tangents.vectors.reshape(-1, 2, 3)).reshape(-1, 8)
    curved, flat = (
        combine([table, TABLES[1]]).embeddings.vectors
        for table in (Embeddings(WORDS, points, "lorentz", 2), tangents)
    )
    np.testing.assert_allclose(cosines(curved), cosines(flat), atol=1e-3)


def test_version_1_of_the_encoder_format_still_opens(write):
    entry = {"kind": "encoder", "version": 1, "method": "daeme", "dimension": None}
    entry |= {"vocabulary": "union", "case": "fold", "activation": "relu"}
    entry["sources"] = [{"geometry": "euclidean", "factors": 1, "width": 1}] * 2
    tensors = {"moments.mean": [0, 0], "moments.covariance": [[1, 0.75], [0.75, 1]]}
    tensors |= {"output.matrix": np.eye(2), "output.offset": [0, 0]}
    tensors |= {"whitening_0.matrix": [[-1]], "whitening_0.offset": [0]}
    for layer in ("encoders_0", "encoders_1", "decoders_0", "decoders_1"):
        tensors |= {f"{layer}.kernel": [[2]], f"{layer}.bias": [0]}
    tensors = {name: np.float32(value) for name, value in tensors.items()}
    path = write(safetensors.numpy.save(tensors, {"jaxembed": json.dumps(entry)}), "e.safetensors")
    found = jaxembed.apply(path, [Embeddings(["a"], [[-5]]), Embeddings(["b"], [[1]])])
    np.testing.assert_allclose(found.vectors, [[0.8, 0.6], [0.6, 0.8]], atol=1e-6)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jaxembed.save(HOLED[0], "a.vec"), jaxembed.save(HOLED[1], "b.bin")
    jaxembed.save(Embeddings(["x", "y"], np.eye(2)), "other.vec")
    return lambda rest: main(f"meta --output out.vec --input a.vec {rest}".split())


def test_the_command_scores_sources_and_result_on_the_same_pairs(command, write, capsys):
    write("w1 w2 1\nw1 w3 2\nw2 w3 3\nw1 w1450 4\n", "ratings")
    assert command("--input b.bin --similarity ratings --preset paper --method dae --epochs 2") == 0
    header, row = (line.split() for line in capsys.readouterr().out.splitlines())
    assert (header[-3:], row[:4], row.count("to")) == (
        ["a.vec", "b.bin", "daeme"],
        ["ratings", "3", "of", "4"],
        3,
    )
    assert len(load("out.vec")) == 1400
    assert MetaOptions.preset("paper", method="dae").source_weights(2) == (1, 5)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("", "at least two sources"),
        ("--input other.vec", "share 0 words"),
        ("--input b.bin --method cae --loss_weights 1,2,3", "needs 2 numbers"),
        ("--input b.bin --method cae --loss_weights 1,-2", "at least 0"),
        ("--input b.bin --method cae --loss_weights 1;2", "loss_weights"),
        ("--input b.bin --method cae --learning_rate 1e30", "lower --learning_rate"),
        ("--input b.bin --similarity out.vec", "replace an input"),
        ("--input b.bin --dimension 99", "at most 14"),
    ],
)
def test_a_mistake_gets_one_line_and_overwrites_nothing(command, write, capsys, rest, cause):
    earlier = write("earlier", "out.vec")
    assert command(rest) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert earlier.read_text() == "earlier"
    assert not list(earlier.parent.glob("*encoder*"))


@pytest.mark.parametrize("method", ["gcca", "concat", "aaeme"])
def test_a_small_source_costs_the_other_words_nothing(method):
    def faithfulness_with(*small):
        result = combine([*TABLES[:2], *small], method=method, **BRIEF.get(method, {}))
        return faithfulness(result.embeddings[WORDS])

    alone = faithfulness_with()
    assert all(faithfulness_with(TABLES[2].head(size)) > alone - 0.01 for size in (4, 100))


def test_sources_need_only_be_linked_by_pairs():
    parts = [TABLES[0].select(slice(700)), TABLES[1], TABLES[2].select(slice(800, None))]
    assert faithfulness(combine(parts, dimension=5).embeddings[WORDS]) > 0.8


def test_an_encoder_knows_swapped_sources_of_one_width():
    tables = [TABLES[0], source(6, 1, 7)]
    with pytest.raises(InputError, match="as source1 are those of source2; give the sources in"):
        jaxembed.apply(combine(tables).encoder, tables[::-1])
