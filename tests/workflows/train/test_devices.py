"""The table spread over devices: the same bytes on any number of them, and on any cores."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from corpora import topic_sentences

from jaxembed import (
    Embeddings,
    InputError,
    RunOptions,
    Sampler,
    SkipgramOptions,
    read_corpus,
    train_skipgram,
)
from jaxembed.host.threads import core_count
from jaxembed.options import layout
from jaxembed.workflows.runtime import cluster, compiling, devices, sharding
from jaxembed.workflows.train.sharded_trainer import ShardedTrainer

SMALL = SkipgramOptions(dimension=8, min_count=1, epochs=2)


def distinct_results(corpus, options, counts, **rest):
    runs = (train_skipgram(corpus, options, devices=n, progress=False, **rest) for n in counts)
    return len({trained.vectors.tobytes() for trained in runs})


@pytest.mark.parametrize(
    ("changes", "counts"),
    [({"shares": 8}, (1, 2, 3, 8)), ({"shares": 3, "factors": 2, "window_size": 9}, (1, 2, 4))],
    ids=str,
)
def test_any_number_of_devices_gives_the_same_bytes(monkeypatch, changes, counts):
    monkeypatch.setattr(layout, "_SPAN_IDS", 4000)
    assert distinct_results(topic_sentences(), SMALL.replace(**changes), counts) == 1


def test_more_devices_than_words_and_shares_give_the_same_bytes_from_given_vectors():
    text, options = [["a", "b", "c"]] * 9, SMALL.replace(geometry="euclidean", dimension=1)
    start = train_skipgram([["b", "d"]], options, progress=False)
    assert distinct_results(text, options, (1, 4), start_from=start) == 1


@pytest.fixture(params=["cpu", "gpu"])
def backend(request, monkeypatch):
    """Makes the CPU's devices run the code of this backend."""
    monkeypatch.setattr(compiling, "compile_spmd", compiling.compile_spmd.__wrapped__)
    monkeypatch.setattr(jax, "default_backend", lambda: request.param)
    return request.param


def test_an_exchange_buffer_that_overflows_grows_and_changes_no_byte(monkeypatch, backend):
    # All words are equally frequent, but nearly every share holds even rows or odd rows alone.
    even, odd = ([f"w{n:03}" for n in range(first, 600, 2)] for first in (0, 1))
    text = [sorted(even + odd), *[even] * 400, *[odd] * 400]
    monkeypatch.setattr(layout, "_POOL_SPANS", (1, 1))
    capacities, set_capacity = [], ShardedTrainer._set_capacity

    def record_capacity(trainer, capacity):
        capacities.append(capacity)
        set_capacity(trainer, capacity)

    monkeypatch.setattr(ShardedTrainer, "_set_capacity", record_capacity)
    options = SMALL.replace(t=0, shares=2, negative_group=4, blocks_per_share=4, epochs=1)
    one, two = (train_skipgram(text, options, devices=n, progress=False).vectors for n in (1, 2))
    # A CPU ignores the barriers that keep an accelerator's rounding equal.
    np.testing.assert_allclose(one, two, rtol=0, atol=0 if backend == "cpu" else 1e-3)
    assert capacities[1] < 128 <= capacities[2]


@pytest.mark.parametrize(("shares", "scale", "tolerance"), [(4, 1, 1e-3), (1, 9, 1e-2)])
def test_the_accelerators_code_gives_the_cpus_vectors_on_any_number_of_devices(
    monkeypatch, shares, scale, tolerance
):
    def train(count):
        options = SMALL.replace(shares=shares, blocks_per_share=32, scale=scale, epochs=1)
        return train_skipgram(topic_sentences(), options, devices=count, progress=False).vectors

    expected = train(1)
    monkeypatch.setattr(compiling, "compile_spmd", compiling.compile_spmd.__wrapped__)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    one, three = train(1), train(3)
    assert np.abs(one - expected).max() < tolerance
    np.testing.assert_array_equal(one, three)


def test_an_accelerator_warns_when_coordinates_leave_the_exact_range(monkeypatch, caplog):
    monkeypatch.setattr(devices, "has_accelerator", lambda: True)
    options = SMALL.replace(geometry="euclidean", epochs=1)
    train_skipgram(topic_sentences(), options, progress=False)
    assert "other bytes" not in caplog.text
    start = Embeddings(["a0"], np.eye(1, 8) * 30)
    train_skipgram(
        topic_sentences(), options, start_from=start, keep_start=0, start_lr=1e-6, progress=False
    )
    assert "exact only below 16" in caplog.text


def test_a_compiler_option_that_xla_lacks_costs_only_a_warning(monkeypatch, caplog):
    expected = train_skipgram(topic_sentences(), SMALL, progress=False).vectors
    assert "XLA rejects" not in caplog.text
    monkeypatch.setitem(compiling._CPU_OPTIONS, "xla_cpu_removed_option", True)
    monkeypatch.setattr(compiling, "compile_spmd", compiling.compile_spmd.__wrapped__)
    actual = train_skipgram(topic_sentences(), SMALL, progress=False).vectors
    assert "without the option xla_cpu_removed_option" in caplog.text
    np.testing.assert_array_equal(actual, expected)


def test_a_jaxlib_without_its_private_client_costs_only_devices(monkeypatch, caplog):
    expected = train_skipgram(topic_sentences(), SMALL, shares=8, devices=1, progress=False)
    monkeypatch.delattr("jaxlib.xla_client.make_cpu_client")
    monkeypatch.setattr(devices, "_own_cpu_devices", devices._own_cpu_devices.__wrapped__)
    actual = train_skipgram(topic_sentences(), SMALL, shares=8, devices=8, progress=False)
    assert "training on 4 of 8 CPU devices" in caplog.text
    np.testing.assert_array_equal(actual.vectors, expected.vectors)


def test_corpora_of_similar_sizes_compile_the_same_programs():
    def lower_programs(word_count, token_count):
        corpus = read_corpus([np.random.default_rng(0).integers(word_count, size=token_count)], 1)
        trainer = ShardedTrainer(Sampler(corpus, SMALL), SMALL.model, tuple(jax.devices()[:1]))
        return [each.compiled.result().as_text() for each in (trainer._subsample, trainer._train)]

    assert lower_programs(5000, 70_000) == lower_programs(5100, 80_000)


def test_a_program_that_enables_64_bits_gets_the_same_vectors():
    def trained():
        return train_skipgram(topic_sentences(), SMALL, shares=2, devices=2, progress=False).vectors

    wanted = trained()
    with jax.enable_x64():
        np.testing.assert_allclose(trained(), wanted, atol=1e-4, strict=True)


def test_no_device_holds_more_than_its_part_of_the_table(monkeypatch):
    corpus = read_corpus([np.arange(9000)], 1)
    options, on = SMALL.replace(dimension=600, shares=1, negative_group=2), tuple(jax.devices())
    sampler = Sampler(corpus, options.replace(blocks_per_share=2))
    trainer = ShardedTrainer(sampler, options.model, on)
    trainer.load_state(np.ones((9000, 600), "f"), 0)
    whole = 4 * 9000 * 600
    assert all(shard.data.nbytes < 0.26 * whole for shard in trainer._table.addressable_shards)
    used = trainer._train.compiled.result().memory_analysis()
    assert used.output_size_in_bytes + used.temp_size_in_bytes < whole / 2


@pytest.mark.parametrize(("count", "peers"), [(1, False), (4, False), (3, True)])
@pytest.mark.parametrize("rows", [2, 12, 13])
def test_rows_are_dealt_in_turn_and_come_back_in_order(rows, count, peers, monkeypatch):
    monkeypatch.setattr(cluster, "has_peers", lambda: peers)
    monkeypatch.setattr(sharding, "_ELEMENTS_PER_CHUNK", 18)
    table, on = np.arange(2.0 * rows, dtype="f").reshape(rows, 2), tuple(jax.devices()[:count])
    spread = sharding.shard_cyclic(table, 1 + rows // count, on)
    owned, owner = np.divmod(np.arange(rows), count)
    np.testing.assert_array_equal(np.asarray(spread)[owner, owned], table)
    np.testing.assert_array_equal(sharding.gather_cyclic(spread, rows, on), table)


def test_more_devices_than_there_are_cards_is_refused(corpus_file, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with pytest.raises(InputError, match="`devices` is 5, but JAX has 4"):
        train_skipgram(corpus_file, devices=5)


@pytest.mark.parametrize(
    ("cores", "shares", "wanted"), [(16, 16, 16), (12, 16, 8), (6, 16, 6), (64, 4, 4)]
)
def test_by_default_the_fewest_cores_that_are_as_fast_as_all_are_used(
    monkeypatch, cores, shares, wanted
):
    monkeypatch.setattr(devices, "core_count", lambda: cores)
    assert len(devices.choose(RunOptions(), shares, 1, one_per_core=True)) == wanted


def test_17m_tokens_have_work_for_8_cores_and_one_large_share_on_a_card():
    cpu, card = (
        layout.choose_layout(SMALL, 17_400_000, 7_300_000, accelerator=a) for a in (False, True)
    )
    assert cpu.shares == 8
    assert (card.shares, card.blocks) == (1, 512)


FRESH = """
import hashlib, json, os, sys
cores, count = json.loads(sys.argv[1])
if cores and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
import jax, jaxembed, numpy as np
from jaxembed.workflows.train.sharded_trainer import ShardedTrainer

used, start = [], ShardedTrainer.__init__
ShardedTrainer.__init__ = lambda *a: [used.append(len(a[3])), start(*a)][1]
before = dict(os.environ), dict(jax.config.values)
ids = np.append(np.arange(400_000), np.random.default_rng(0).zipf(1.3, 100_000) % 400_000)
options = jaxembed.SkipgramOptions.preset("minkowski", dimension=4, min_count=1, epochs=1, shares=3)
table = jaxembed.train_skipgram([ids], options, devices=count, progress=False)
counts, init = np.float32(table.counts), jax.jit(jaxembed.skipgram.init, static_argnums=3)
state = init(jax.random.key(0), counts, counts, options)
digest = hashlib.sha256(table.vectors.tobytes() + state.importance.tobytes()).hexdigest()
unchanged = before == (dict(os.environ), dict(jax.config.values)) and jax.device_count() == 1
print(json.dumps([digest, used[0], unchanged]))
"""


@pytest.mark.usefixtures("as_users_compile")
def test_a_fresh_interpreter_uses_all_cores_changes_no_setting_and_gives_the_bytes_of_one():
    environment = {name: value for name, value in os.environ.items() if name != "PJRT_NPROC"}

    def run(cores, count):
        command = [sys.executable, "-c", FRESH, json.dumps([cores, count])]
        return json.loads(subprocess.check_output(command, env=environment))

    one, every = run(1, 1), run(None, None)
    assert every == [one[0], min(core_count(), 3), True]
