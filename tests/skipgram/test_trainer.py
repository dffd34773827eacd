import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from corpora import hyperboloid_error, minkowski_signs, unit
from jax.sharding import PartitionSpec as P

from jaxembed import (
    ModelOptions,
    Sampler,
    SkipgramOptions,
    batches,
    lorentz,
    read_corpus,
    skipgram,
)
from jaxembed.skipgram.objective import choose_negative_samples

WORDS, LENGTH, GROUP = 20, 8, 4
PLAIN = ModelOptions(
    dimension=6,
    window_size=3,
    number_negatives=3,
    distribution_power=0.5,
    init_std_dev=0.4,
    damping=0,
    rate_power=0,
    max_step_size=50,
    negative_group=GROUP,
    shift_rate=0,
    weight_decay=0,
    even_out=0,
)
COUNTS = np.arange(WORDS, 0, -1) * 7.0
KEPT = np.sqrt(COUNTS)
init, vectors = (jax.jit(f, static_argnames="options") for f in (skipgram.init, skipgram.vectors))
step = jax.jit(skipgram.step, static_argnames=("options", "axis_name"))


def start(options):
    return init(jax.random.key(0), jnp.asarray(COUNTS), jnp.asarray(KEPT), options)


def stepped(batch, rate, options):
    return vectors(step(start(options), batch, rate, options)[0], options)


def step_on(backend, monkeypatch, state, batch, rate, options):
    """Takes a step on the CPU, with the tiles and the precision of `backend`."""
    with monkeypatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: backend)
        return jax.jit(lambda *arrays: skipgram.step(*arrays, rate, options))(state, batch)


def random_batch(blocks=2 * GROUP, seed=0, shares=1, window=3):
    generator, shape = np.random.default_rng(seed), (shares, blocks, LENGTH + window - 3)
    words = generator.integers(WORDS - 2, size=shape)  # Two words stay out.
    return skipgram.Batch(
        jnp.asarray(words), jnp.asarray(generator.integers(window + 1, size=shape))
    )


def plain_loss(batch, options, scale):
    """The objective written pair by pair, as a function of the shift and each token's point."""
    words, reach, length = np.ravel(batch.words), np.ravel(batch.reach), batch.words.shape[-1]
    importance = (COUNTS**0.5 / np.sum(COUNTS**0.5)) / (KEPT / KEPT.sum())
    positives, pairs, window = [], np.zeros(len(words)), options.window_size
    for i, j in itertools.permutations(range(len(words)), 2):
        apart = abs(i - j)
        if i // length == j // length and apart <= reach[min(i, j)] and words[i] != words[j]:
            weight = 1 if options.window_weighting == "flat" else (window + 1 - apart) / window
            positives.append((i, j, weight))
            pairs[i] += weight
    samples = choose_negative_samples(len(words) // length, length, GROUP)
    negatives = [
        (i, j, 3 * (pairs[i] * importance[v] + pairs[j] * importance[u]) / (GROUP - 1))
        for i, u in enumerate(words)
        for j in samples[i // length // GROUP]
        if (v := words[j]) != u and i // length != j // length
    ]
    decays = options.weight_decay * pairs * (100 / KEPT[words]) ** options.rate_power
    flat = options.geometry == "euclidean"
    signs, own = (1, 0) if flat else (minkowski_signs(6, options.factors), -options.factors)

    def loss(table, shift):  # One row for each token.
        def terms(listed, label, others):
            first, second, weight = map(np.array, zip(*listed, strict=True))
            products = jnp.sum(table[first] * others[second] * signs, axis=1)
            scores = scale * (products - own) + own + shift
            return -jnp.sum(weight * jax.nn.log_sigmoid(label * scores))

        lengths = table[:, -1] if not flat else jnp.sum(table**2, axis=1) / 2
        decay = scale * jnp.sum(decays * lengths)
        return (
            terms(positives, 1, table) + terms(negatives, -1, jax.lax.stop_gradient(table)) + decay
        )

    def estimate_hessian(table, shift):
        hessian = decays.copy()
        for listed, label, multiplicity in (positives, 1, 2), (negatives, -1, 1):
            for i, j, weight in listed:
                product = np.sum(table[i] * table[j] * signs)
                score = scale * (product - own) + own + shift
                cosh = 1 if flat else product / own
                hessian[i] += multiplicity * weight * cosh / (1 + np.exp(label * score))
        return hessian

    return loss, estimate_hessian, pairs.sum()


@pytest.mark.parametrize(
    ("changes", "shift", "scale"),
    [
        ({"window_weighting": "flat"}, 3, 1),
        ({"scale": 4.0, "weight_decay": 0.3}, 3, 4),
        ({"factors": 2, "scale": 2.0}, 4, 2),
        ({"geometry": "euclidean", "shift": -1.0, "weight_decay": 0.3}, -1, 1),
        ({"window_size": 17}, 3, 1),
        ({"damping": 2.0, "rate_power": 0.25, "weight_decay": 0.1}, 3, 1),
        ({"damping": 0.5, "max_step_size": 0.3, "factors": 2, "scale": 2.0}, 4, 2),
    ],
    ids=str,
)
@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_a_word_moves_to_the_mean_of_its_tokens_damped_retracted_steps(
    changes, shift, scale, backend, monkeypatch
):
    options = PLAIN.replace(**changes)
    batch, rate = random_batch(window=options.window_size), 0.03 / options.window_size
    before, words = np.float64(start(options).coordinates), np.ravel(batch.words)
    state, info = step_on(backend, monkeypatch, start(options), batch, rate, options)
    loss, estimate_hessian, pairs = plain_loss(batch, options, scale)
    # The metric of the flatter space is `scale` times that of the unit hyperboloid.
    gradient = np.asarray(jax.jit(jax.grad(loss))(before[words], shift), np.float64) / scale
    counts = np.bincount(words)[words]
    rates = rate * counts * (100 / KEPT[words]) ** options.rate_power
    rates /= 1 + options.damping * rates * estimate_hessian(before[words], shift)
    if options.geometry == "euclidean":
        results = before[words] - rates[:, None] * gradient
    else:
        signs = minkowski_signs(6 // options.factors)
        x = before[words].reshape(-1, len(signs))
        v = (-rates[:, None] * gradient).reshape(x.shape) * signs
        v += (v * x * signs).sum(axis=1, keepdims=True) * x
        norm = np.sqrt((v * v * signs).sum(axis=1, keepdims=True)) + 1e-30
        v *= np.minimum(1, options.max_step_size / scale**0.5 / norm)
        v /= 1 + abs(v[:, -1:]) / x[:, -1:]
        curvature = (v * v * signs).sum(axis=1) / 2 / counts.repeat(options.factors)
        results = (x + v + curvature[:, None] * x).reshape(len(words), -1)
    expected = before.copy()
    np.add.at(expected, words, (results - before[words]) / counts[:, None])
    spatial = minkowski_signs(6, options.factors) > 0 if options.geometry == "lorentz" else ...
    is_bfloat16 = backend == "gpu" and (options.geometry == "euclidean" or scale >= 4)
    assert np.abs(expected - before).max() > 0.03
    actual = np.asarray(state.coordinates)
    np.testing.assert_allclose(
        actual[:, spatial], expected[:, spatial], atol=2e-3 if is_bfloat16 else 4e-5
    )
    np.testing.assert_array_equal(actual[-2:], before[-2:])
    assert info.pairs[0] == pytest.approx(pairs, rel=1e-4)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("changes", [{}, {"scale": 9}, {"geometry": "euclidean"}], ids=str)
def test_the_table_stays_on_the_grid_so_the_order_of_the_updates_cannot_matter(
    changes, backend, monkeypatch
):
    options, batch = PLAIN.replace(damping=0.5, **changes), random_batch(shares=5)
    forward, backward = (
        np.asarray(step_on(backend, monkeypatch, start(options), each, 0.1, options)[0].coordinates)
        for each in (batch, jax.tree.map(lambda x: x[::-1], batch))
    )
    assert not np.any(forward % options.grid_spacing)
    assert np.abs(forward - start(options).coordinates).max() > 0.1
    np.testing.assert_array_equal(forward, backward)


def test_a_tiny_initial_scale_is_not_rounded_away():
    options = PLAIN.replace(init_std_dev=1e-9)
    before, after = start(options).coordinates, stepped(random_batch(), 0.01, options)
    assert np.std(before[:, :-1]) == pytest.approx(1e-9, rel=0.3)
    assert np.mean(after[:-2, :-1] != before[:-2, :-1]) > 0.95


def test_weighted_tokens_of_real_batches_follow_the_power_of_the_counts():
    counts = [40_000, 10_000, 2_500]  # Their square roots are as 4 to 2 to 1.
    tokens = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], counts))
    options = SkipgramOptions(distribution_power=0.5, t=0.02, dimension=6)
    sampler = Sampler(read_corpus([tokens]), options)
    state = skipgram.init(jax.random.key(0), sampler.corpus.counts, sampler.kept_counts, options)
    drawn = np.concatenate([batch.words.ravel() for batch in batches(sampler, 0)])
    weights = np.bincount(drawn[drawn < 3]) * state.importance
    np.testing.assert_allclose(weights / weights.sum(), np.array([4, 2, 1]) / 7, rtol=0.04)


def test_a_sample_takes_one_token_from_each_block_and_from_different_columns():
    samples = choose_negative_samples(8, LENGTH, GROUP)
    assert (samples // LENGTH).tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert all(len(set(sample % LENGTH)) == GROUP for sample in samples)
    with pytest.raises(ValueError, match="multiple of negative_group"):
        choose_negative_samples(6, LENGTH, GROUP)


def test_the_shift_settles_at_the_log_odds_of_a_pair_when_all_points_coincide():
    options = PLAIN.replace(shift_rate=0.5, distribution_power=None)
    counts = jnp.ones(GROUP * LENGTH)
    state = init(jax.random.key(0), counts, counts, options.replace(init_std_dev=1e-9))
    reach = np.ones((1, GROUP, LENGTH), int)
    batch = skipgram.Batch(np.arange(GROUP * LENGTH).reshape(reach.shape), reach)
    pairs = np.tile([1] + [2] * (LENGTH - 2) + [1], GROUP)
    drawn = pairs[choose_negative_samples(GROUP, LENGTH, GROUP)].mean()
    for _ in range(60):
        state, _ = step(state, batch, 0.0, options)
    odds = 2 * pairs.mean() / (3 * (pairs.mean() + drawn))
    assert state.shift - 1 == pytest.approx(np.log(odds), abs=1e-4)
    for fixed in PLAIN, options.replace(shift=3.0):
        assert step(start(fixed), random_batch(), 0.1, fixed)[0].shift == 3


@pytest.mark.parametrize("factors", [1, 2])
def test_finished_words_keep_their_direction_and_move_towards_the_median_radius(factors):
    options = PLAIN.replace(factors=factors, even_out=0.75)
    state = start(options)
    state = state._replace(coordinates=state.coordinates.at[0].set(0).at[1].multiply(0.1))
    spatial = minkowski_signs(6, factors) > 0
    before, after = np.array(state.coordinates)[:, spatial], vectors(state, options)
    lengths = np.linalg.norm(before, axis=1, keepdims=True)
    wanted = 0.25 * lengths + 0.75 * np.sort(lengths, axis=0)[WORDS // 2]
    np.testing.assert_allclose(after[1:, spatial], unit(before[1:]) * wanted[1:], atol=1e-6)
    assert not after[0, spatial].any()
    assert hyperboloid_error(after, factors) < 4e-7


def test_by_default_a_word_that_stayed_nearer_the_origin_is_not_near_to_everything():
    options, counts = ModelOptions(init_std_dev=0.25), jnp.ones(2000)
    state = init(jax.random.key(0), counts, counts, options)
    state = state._replace(coordinates=state.coordinates.at[:5].multiply(0.85))

    def most_lists(options):
        points = np.asarray(vectors(state, options))
        nearest = np.argsort(points @ (points * -minkowski_signs(100)).T, axis=1)[:, 1:11]
        return np.bincount(nearest.ravel())[:5].max()

    assert 2 * most_lists(options) < most_lists(options.replace(even_out=0))


def test_starting_points_are_independent_and_normal():
    options = ModelOptions(geometry="euclidean", dimension=40, init_std_dev=2)
    one, other = (
        np.asarray(init(jax.random.key(seed), *jnp.ones((2, 5000)), options).coordinates)
        for seed in (0, 1)
    )
    assert scipy.stats.kstest(one.ravel() / 2, "norm").pvalue > 0.001
    columns = np.corrcoef(np.hstack([one[1:], one[:-1], other[1:]]).T)
    assert np.abs(columns - np.eye(120)).max() < 5 / 5000**0.5
    assert len(np.unique(np.vstack([one, other]), axis=0)) == 10_000


def test_loss_estimate_is_exact_when_all_points_coincide():
    state = start(PLAIN)._replace(coordinates=jnp.tile(lorentz.origin(6), (WORDS, 1)))
    loss = step(state, random_batch(), 0.1, PLAIN)[1].loss[0]
    assert loss == pytest.approx(np.logaddexp(0, -2) + 3 * np.logaddexp(0, 2), rel=1e-5)


@pytest.mark.parametrize(("factors", "shares"), [(1, 1), (3, 1), (1, 5)])
@pytest.mark.parametrize("others", [0, 0.05, 1], ids=["one word", "nearly one word", "mixed"])
def test_rows_stay_on_the_hyperboloid_and_within_the_cap(factors, shares, others):
    options = PLAIN.replace(factors=factors, max_step_size=0.25)
    state, generator = start(options), np.random.default_rng(0)
    for seed in range(20):
        batch = random_batch(seed=seed, shares=shares)
        batch = batch._replace(words=batch.words * (generator.random(batch.words.shape) < others))
        before, state = vectors(state, options), step(state, batch, 1.0, options)[0]
        after = vectors(state, options)
        points = (x.reshape(WORDS, factors, -1) for x in (before, after))
        assert lorentz.distance(*points).max() <= 0.25 * 1.005
        assert hyperboloid_error(after, factors) < 4e-7


def test_steps_that_cancel_leave_a_distant_word_at_its_radius():
    # Word 0 has one neighbour on either side, each far enough to pull at full strength.
    points = lorentz.project(np.float32([[0, 9, 0], [3, 9, 0], [-3, 9, 0]]))
    options, ones = PLAIN.replace(dimension=3, max_step_size=2), jnp.ones(3)
    state = skipgram.State(points, 0 * ones, ones, jnp.zeros(3, int), jnp.float32(-9))
    words = np.tile([[0, 1], [0, 2]], (1, 8 * GROUP, 1))
    moved = step(state, skipgram.Batch(words, np.int32(words == 0)), 9.0, options)[0].coordinates
    assert abs(moved[0, 0]) < 1e-4
    assert moved[0, 1] < 9  # Their midpoint is nearer the origin.


def test_euclidean_steps_are_capped():
    options = PLAIN.replace(geometry="euclidean", max_step_size=0.25)
    moved = stepped(random_batch(), 10.0, options) - start(options).coordinates
    assert 0.1 < np.linalg.norm(moved, axis=1).max() <= 0.25
    pair = skipgram.Batch(np.full((1, GROUP, LENGTH), WORDS), np.zeros((1, GROUP, LENGTH), int))
    pair.words[0, 0, :2], pair.reach[0, 0, 0] = (3, 4), 1
    moved = stepped(pair, 10.0, options) - start(options).coordinates
    np.testing.assert_allclose(np.linalg.norm(moved[3:5], axis=1), 0.25, rtol=1e-4)


def test_the_split_into_microbatches_does_not_change_the_step():
    options, batch = PLAIN.replace(damping=1.0, max_step_size=0.1), random_batch(GROUP, shares=4)
    whole = jax.tree.map(lambda x: x.reshape(1, -1, LENGTH), batch)
    actual, expected = (stepped(each, 0.05, options) for each in (batch, whole))
    assert np.abs(expected - start(options).coordinates).max() > 0.03
    np.testing.assert_allclose(actual, expected, atol=2e-5)


def test_a_row_past_the_table_is_no_token():
    words = np.full((1, GROUP, LENGTH), WORDS)
    words[0, 0, :2] = 3, 4
    batch = skipgram.Batch(words, np.int32(words == 3))
    moved = np.any(stepped(batch, 0.1, PLAIN)[:, :-1] != start(PLAIN).coordinates[:, :-1], axis=1)
    assert np.flatnonzero(moved).tolist() == [3, 4]


@pytest.mark.parametrize("mapper", ["pmap", "vmap", "shard_map"])
@pytest.mark.parametrize("members", [2, 3])
def test_members_of_an_axis_divide_the_shares_and_get_the_same_table(mapper, members):
    options = PLAIN.replace(damping=0.5, shift_rate=0.1)
    state, batch = start(options), random_batch(shares=4)
    wanted, info = step(state, batch, 0.05, options)

    def member(_, state, batch):
        state, info = skipgram.step(state, batch, 0.05, options, axis_name="d")
        return state.coordinates[None], info.pairs[None], state.shift[None]

    if mapper == "shard_map":
        mesh = jax.sharding.Mesh(jax.devices()[:members], ("d",))
        run = jax.shard_map(member, mesh=mesh, in_specs=P(), out_specs=P("d"), check_vma=False)
    else:
        run = getattr(jax, mapper)(member, axis_name="d", in_axes=(0, None, None))
    tables, pairs, shifts = (run if mapper == "pmap" else jax.jit(run))(
        np.arange(members), state, batch
    )
    for table in np.reshape(tables, (members, WORDS, -1)):
        np.testing.assert_allclose(table, wanted.coordinates, 0, 2e-5 * (mapper == "vmap"))
    np.testing.assert_allclose(pairs.sum(axis=0).ravel(), info.pairs, 1e-6)
    assert np.count_nonzero(pairs[0]) == 2
    np.testing.assert_allclose(shifts, wanted.shift, 1e-6 * (mapper == "vmap"))
    assert wanted.shift != state.shift


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("scale", [1, 9])
def test_accelerators_use_bfloat16_near_the_origin_and_else_full_float32(
    platform, scale, monkeypatch
):
    options = PLAIN.replace(scale=scale)
    state, batch = start(options), random_batch(shares=2)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    traced = jax.jit(lambda *arrays: skipgram.step(*arrays, 0.05, options)).trace(state, batch)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert sum("bf16" in line for line in products) == (2 if scale == 9 else 0)
    assert all("HIGHEST" in line or "bf16" in line for line in products)
    assert "f64" not in text
