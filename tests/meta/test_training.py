import jax
import numpy as np
import pytest
from corpora import unit

from jaxembed import MetaOptions, meta

KEY = jax.random.key(0)
GENERATOR = np.random.default_rng(0)
SOURCES = tuple(np.float32(GENERATOR.normal(size=(9, width))) for width in (3, 5, 2))
PRESENT = GENERATOR.random((9, 3)) < 0.7
init, loss, epoch, step = (
    jax.jit(f, static_argnames="options") for f in (meta.init, meta.loss, meta.epoch, meta.step)
)


@pytest.mark.parametrize(
    ("method", "count"), [("dae", 361_200), ("cae", 541_200), ("aae", 361_200)]
)
def test_parameter_counts_match_the_paper(method, count):
    options = MetaOptions.preset("paper", method=method)
    params = init(KEY, [np.zeros((1, 300), np.float32)] * 2, options).params
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == count
    assert np.std(params["encoders_0"]["kernel"]) == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("kind", ["squared", "cosine"])
@pytest.mark.parametrize("method", ["daeme", "caeme", "aaeme"])
def test_loss_and_encoding_match_a_hand_computation(method, kind):
    options = MetaOptions(
        method=method,
        loss=kind,
        dimension=4,
        loss_weights=(1, 2, 5),
        agreement_weight=3,
        start="random",
    )
    shapes = init(KEY, SOURCES, options).params
    params = jax.tree.map(lambda leaf: np.float32(GENERATOR.normal(size=leaf.shape)), shapes)
    inputs = [source * (source > -1) for source in SOURCES]

    def layer(name, rows):
        return np.float64(rows) @ params[name]["kernel"] + params[name]["bias"]

    codes = [np.maximum(layer(f"encoders_{i}", inputs[i]), 0) for i in range(3)]
    encoded = unit(sum(codes)) if method == "aaeme" else np.hstack(codes)
    reconstruction = agreement = 0
    for word in range(9):
        for i in np.flatnonzero(PRESENT[word]):
            decoded = layer(f"decoders_{i}", (codes[i] if method == "daeme" else encoded)[word])
            clean = SOURCES[i][word]
            error = (
                1 - unit(decoded) @ unit(clean)
                if kind == "cosine"
                else np.sum((decoded - clean) ** 2)
            )
            reconstruction += (1, 2, 5)[i] * error / 9
            for j in np.flatnonzero(PRESENT[word, :i]):
                agreement += 3 * np.sum((codes[i][word] - codes[j][word]) ** 2) / 9

    found = loss(params, inputs, meta.Batch(SOURCES, PRESENT), options)
    total = reconstruction + agreement * (method == "daeme")
    assert tuple(found) == pytest.approx((total, reconstruction), rel=1e-5)
    np.testing.assert_allclose(meta.encode(params, inputs, options), encoded, atol=1e-5)


def test_masking_is_fresh_at_its_rate_and_leaves_the_rest_alone():
    ones = [np.ones((500, 101), np.float32), np.ones((500, 60), np.float32)]
    first, second = (np.hstack(meta.masked(jax.random.key(n), ones, 0.2)) for n in (0, 1))
    assert set(np.unique(first)) == {0, 1}
    assert first.mean() == pytest.approx(0.8, abs=0.01)
    assert np.mean(first * second) == pytest.approx(0.64, abs=0.01)
    assert np.mean(first[:, :80] * first[:, 81:]) == pytest.approx(0.64, abs=0.01)


def test_a_step_goes_from_masked_inputs_to_clean_targets_and_an_epoch_repeats_it():
    options = MetaOptions(method="caeme", noise=0.5, shares=1)
    state, data = init(KEY, SOURCES, options), meta.Batch(SOURCES, PRESENT)
    wanted = loss(
        state.params, meta.masked(jax.random.split(KEY, 1)[0], SOURCES, 0.5), data, options
    )
    assert step(KEY, state, data, 0.1, options)[1].total == pytest.approx(float(wanted.total))

    batches = np.array([[0, 4, 8], [2, 2, 1]])
    scanned, _ = epoch(KEY, state, data, batches, 0.01, options)
    for key, rows in zip(jax.random.split(KEY), batches, strict=True):
        batch = meta.Batch(tuple(source[rows] for source in SOURCES), PRESENT[rows])
        state, _ = step(key, state, batch, 0.01, options)
    for found, stepped in zip(*map(jax.tree.leaves, (scanned.params, state.params)), strict=True):
        np.testing.assert_allclose(found, stepped, atol=1e-4)


def test_shares_give_the_gradient_of_the_whole_batch():
    options, data = (
        MetaOptions(method="daeme", noise=0, start="random"),
        meta.Batch(SOURCES, PRESENT),
    )
    state = init(KEY, SOURCES, options)
    whole, parts = (step(KEY, state, data, 0.1, options.replace(shares=n)) for n in (1, 3))
    np.testing.assert_allclose(parts[1], whole[1], rtol=1e-5)
    for found, wanted in zip(
        *(jax.tree.leaves(x[0].optimizer) for x in (parts, whole)), strict=True
    ):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-9)
