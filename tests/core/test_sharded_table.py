import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxembed.core import sharded_table

ROW_COUNT, WIDTH, STEP_COUNT, TOKEN_COUNT = 24, 3, 2, 48
PADDING = 2**31 - 1


def draw_ids(device_count):
    generator = np.random.default_rng(device_count)
    ids = generator.zipf(1.4, (device_count, STEP_COUNT, TOKEN_COUNT)) % ROW_COUNT
    return np.where(generator.random(ids.shape) < 0.1, PADDING, ids).astype(np.int32)


def run_on_shards(function, ids, table):
    shards = table.reshape(-1, len(ids), table.shape[1]).swapaxes(0, 1)
    return jax.tree.map(np.asarray, jax.pmap(function, "d")(ids, shards))


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("device_count", [1, 3, 4])
def test_an_exchange_equals_indexing_the_whole_table(device_count, backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    ids, axis_name = draw_ids(device_count), "d" if device_count > 1 else None
    table = np.arange(ROW_COUNT * WIDTH, dtype=np.float32).reshape(ROW_COUNT, WIDTH)

    def exchange(ids, shard):
        plans, _ = sharded_table.build_routing_plan(ids, len(shard), TOKEN_COUNT, axis_name)
        attributes = sharded_table.gather_attributes(shard, plans, axis_name)
        plan = jax.tree.map(lambda x: x[1], plans)
        buffer = sharded_table.gather_remote_rows(shard, plan, jnp.float32, axis_name)
        updated = sharded_table.scatter_add_updates(shard, 2 * buffer, plan, axis_name)
        return attributes.transpose(1, 2, 0), buffer[plan.slots], updated

    attributes, rows, updated = run_on_shards(exchange, ids, table)
    is_token = ids != PADDING
    counts = np.stack([(ids[:, step, :, None] == range(ROW_COUNT)).sum((0, 1)) for step in (0, 1)])
    np.testing.assert_array_equal(attributes[is_token][:, :-1], table[ids[is_token]])
    steps = np.nonzero(is_token)[1]
    np.testing.assert_array_equal(attributes[is_token][:, -1], counts[steps, ids[is_token]])
    np.testing.assert_array_equal(rows[is_token[:, 1]], table[ids[:, 1][is_token[:, 1]]])
    expected = table * (1 + 2 * counts[1, :, None])
    np.testing.assert_array_equal(updated.swapaxes(0, 1).reshape(table.shape), expected)


@pytest.mark.parametrize("capacity", [4, TOKEN_COUNT])
def test_slots_are_in_token_order_and_the_required_capacity_is_reported(capacity):
    ids = draw_ids(3)
    plan, required = run_on_shards(
        lambda ids, shard: sharded_table.build_routing_plan(ids, len(shard), capacity, "d"),
        ids,
        np.zeros((ROW_COUNT, 1)),
    )
    is_owner = (ids[..., None] % 3 == range(3)) & (ids[..., None] != PADDING)
    assert set(required) == {is_owner.sum(axis=2).max()}
    expected = ids % 3 * capacity + np.sum(is_owner * (is_owner.cumsum(axis=2) - 1), axis=-1)
    np.testing.assert_array_equal(plan.slots, np.where(ids == PADDING, 3 * capacity, expected))


@pytest.mark.parametrize("device_count", [2, 16])
def test_the_estimated_capacity_holds_skewed_draws(device_count):
    counts = 1 / np.arange(1, 5001)
    owners = np.random.default_rng(0).choice(5000, (500, 4096), p=counts / counts.sum())
    largest = max(np.bincount(step % device_count).max() for step in owners)
    assert largest <= sharded_table.estimate_capacity(counts, 4096, device_count) <= 1.3 * largest
