import collections

import jax
import numpy as np
import pytest

from jaxembed import Sampler, SkipgramOptions, batches, read_corpus, skipgram
from jaxembed.options import layout


def trained_pairs(corpus, options, epoch=0):
    pairs = collections.Counter()
    for batch in map(jax.device_get, batches(Sampler(corpus, options), epoch)):
        for share, block, position in zip(*np.nonzero(batch.reach), strict=True):
            words, reach = batch.words[share, block], batch.reach[share, block, position]
            assert position + reach < len(words)
            for other in words[position + 1 : position + 1 + reach]:
                pairs[corpus.words[words[position]], corpus.words[other]] += 1
    return pairs


def window_pairs(lines, window):
    return collections.Counter(
        (word, other)
        for line in lines
        for position, word in enumerate(line)
        for other in line[position + 1 : position + 1 + window]
    )


@pytest.mark.parametrize(("window", "span"), [(1, 3), (5, 17), (5, 54), (25, 64), (11, 10_000)])
def test_every_pair_is_trained_once_across_blocks_spans_pools_and_the_last_step(window, span):
    lengths = [*np.random.default_rng(span).integers(150, size=12), 0, 1, 2, 54]
    names = (f"w{n}" for n in range(10_000))
    lines = [[next(names) for _ in range(length)] for length in [2, *lengths]]
    options = SkipgramOptions(
        window_size=window, t=0, negative_group=2, blocks_per_share=2, shares=2
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "_SPAN_IDS", span)
        patch.setattr(layout, "_POOL_SPANS", (3, 3))
        assert trained_pairs(read_corpus(lines, 1), options) == window_pairs(lines, window)


def test_rare_words_are_removed_before_the_window_applies(monkeypatch):
    monkeypatch.setattr(layout, "_SPAN_IDS", 16)
    gap = [f"rare{n}" for n in range(700)]
    corpus = read_corpus([["a", *gap, "b"], ["b", "a"]], min_count=2)
    options = SkipgramOptions(window_size=1, t=0, negative_group=2, blocks_per_share=2)
    assert trained_pairs(corpus, options) == {("a", "b"): 1, ("b", "a"): 1}


def test_subsampling_keeps_the_originals_share_and_is_redrawn_each_epoch():
    corpus = read_corpus([["common"] * 90_000 + ["rare"] * 100 + ["middle"] * 9_900], 1)
    options = SkipgramOptions(window_size=1, t=1e-3)
    kept = collections.Counter()
    for (word, _), count in trained_pairs(corpus, options).items():
        kept[word] += count
    # word2vec.c keeps (sqrt(count / 100) + 1) * 100 of each, where 100 is t times the tokens.
    assert [kept["common"], kept["middle"]] == pytest.approx([3_100, 1_095], rel=0.08)
    assert kept["rare"] == 100
    assert trained_pairs(corpus, options, 1) != trained_pairs(corpus, options, 0)


def test_plans_cover_an_epoch_in_bounded_pools_past_two_to_the_31():
    corpus = read_corpus([["a", "b"]], 1)
    object.__setattr__(corpus, "ids", np.broadcast_to(np.int32(1), 2**33 + 5))
    plans = list(Sampler(corpus, SkipgramOptions()).plans(0))
    assert max(len(plan.spans) for plan in plans) <= 64
    starts = np.sort(np.concatenate([plan.spans for plan in plans]))
    np.testing.assert_array_equal(starts, np.arange(0, 2**33 + 5, layout._SPAN_IDS))
    assert [plan.start for plan in plans] + [1] == [0] + [plan.stop for plan in plans]


def test_draws_are_independent_along_a_span_and_between_spans():
    corpus = read_corpus([["a", "b"] * 40_000], 1)
    sampler = Sampler(corpus, SkipgramOptions())
    pool, size = sampler.pool(next(sampler.plans(0))), sampler.layout.span
    positions = np.broadcast_to(np.arange(pool.ids.shape[1]), pool.ids.shape)
    lookups = np.full(positions.shape[1], 0.3), positions[0]
    words = jax.jit(skipgram.subsample, static_argnums=5)(
        positions, *pool[1:], *lookups, sampler.layout
    ).words
    kept = np.array([np.isin(np.arange(size), span) for span in words[:2]])
    assert kept.mean() == pytest.approx(0.3, abs=0.01)
    for other in kept[1], *(np.roll(kept[0], lag) for lag in (1, 2, 5, 32)):
        assert np.mean(kept[0] & other) == pytest.approx(0.09, abs=0.007)


def test_default_steps_grow_with_the_corpus_and_are_larger_on_an_accelerator():
    def blocks_per_step(kept, accelerator):
        chosen = layout.choose_layout(SkipgramOptions(), 2 * kept, kept, accelerator=accelerator)
        assert chosen.spans * (chosen.span + chosen.ahead) < 2**28
        return chosen.shares * chosen.blocks

    sizes = [10, 10**7, 10**10]
    assert [blocks_per_step(n, False) for n in sizes] == [32, 256, 2048]
    assert [blocks_per_step(n, True) for n in sizes] == [32, 512, 262_144]
