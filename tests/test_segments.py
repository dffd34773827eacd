import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxembed import segments


@pytest.mark.parametrize("total", [segments.segment_sum, segments.fixed_point_sum])
@pytest.mark.parametrize(("size", "distinct"), [(1, 1), (64, 1), (65, 3), (100, 12)])
@pytest.mark.parametrize("shape", [(), (3,)])
def test_sums_match_numpy_and_drop_ids_past_the_count(total, size, distinct, shape):
    generator = np.random.default_rng(size)
    ids = generator.integers(distinct, size=size)
    values = generator.integers(-99, 99, (size, *shape)).astype(np.float32)
    wanted = np.zeros((12, *shape))
    np.add.at(wanted, ids, values)
    np.testing.assert_array_equal(jax.jit(total, static_argnums=2)(values, ids, 10), wanted[:10])


def test_fixed_point_sums_ignore_order_and_keep_rare_words_beside_a_frequent_one():
    generator = np.random.default_rng(0)
    ids = np.append(np.zeros(4000, int), np.arange(1, 61))
    scales = np.append(np.full(4000, 1e3), np.logspace(-15, 30, 60))
    values = np.float32(generator.normal(size=(len(ids), 5)) * scales[:, None])
    values[:4000, 0] = np.abs(values).max(where=ids[:, None] == 0, initial=0)  # The largest sum.
    wanted = np.zeros((61, 5))
    np.add.at(wanted, ids, np.float64(values))
    found, order = segments.fixed_point_sum(values, ids, 61), generator.permutation(len(ids))
    assert np.array_equal(found, segments.fixed_point_sum(values[order], ids[order], 61))
    assert (np.abs(found - wanted).max(axis=1) < 1e-5 * np.abs(wanted).max(axis=1)).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_fixed_point_sums_do_not_hide_divergence(bad):
    found = segments.fixed_point_sum(np.float32([1, bad, 2, 0]), np.array([0, 0, 1, 2]), 3)
    np.testing.assert_array_equal(found, [np.nan, 2, 0])


def test_occurrences_ignore_the_scratch_and_ids_past_it():
    counts, _ = segments.occurrences(jnp.array([[2, 0, 9], [2, 2, 9]]), jnp.array([7, 7, 7]))
    assert counts.tolist() == [[3, 1, 1], [3, 3, 1]]
