"""Decides which parts of the corpus each pool holds, and draws its random numbers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt32

from jaxembed.host.corpus import LINE_END, Corpus
from jaxembed.options import SkipgramOptions
from jaxembed.options.layout import Layout, choose_layout


class Plan(NamedTuple):
    """Which spans make one pool.

    Attributes:
        epoch: The epoch, from 0.
        number: The pool's place in it, from 0.
        spans: Where each span starts in the corpus's ids.
        start: The fraction of the epoch that is done before the pool.
        stop: The fraction that is done after it.
    """

    epoch: int
    number: int
    spans: Int[np.ndarray, " spans"]
    start: float
    stop: float


class Pool(NamedTuple):
    """A pool's ids and random numbers: the first three arguments of `skipgram.subsample`."""

    ids: Int[np.ndarray, "spans size"]
    salts: UInt32[np.ndarray, " spans"]
    order: Int[np.ndarray, " blocks"]


def keep_probability(
    counts: Int[np.ndarray, " words"], token_count: int, threshold: float
) -> Float[np.ndarray, " words"]:
    """How likely subsampling keeps a word of frequency `f`: `sqrt(t / f) + t / f`, or 1."""
    ratio = threshold * token_count / counts
    return np.minimum(1, np.sqrt(ratio) + ratio) if threshold > 0 else np.ones(len(counts))


class Sampler:
    """Cuts each epoch of a corpus into pools, in random order.

    A pool follows from the seed, its epoch and its number alone, so a run can resume at any.

    Args:
        corpus: From `read_corpus`.
        options: The seed, the window, the subsampling and the size of a step.
        accelerator: Whether to choose the larger default steps of a GPU or TPU.
        layout: Sizes to use in place of those that would be chosen.

    Attributes:
        kept_counts: How often each word is expected in an epoch, after subsampling.
        keep_of_id: The probability that subsampling keeps each id.
        layout: The sizes of pools and batches.
        pool_count: How many pools an epoch has.

    >>> corpus = jaxembed.read_corpus([["a", "b", "a"]], min_count=1)
    >>> print(jaxembed.Sampler(corpus, jaxembed.SkipgramOptions()).kept_counts)
    [2. 1.]
    """

    def __init__(
        self,
        corpus: Corpus,
        options: SkipgramOptions,
        *,
        accelerator: bool = False,
        layout: Layout | None = None,
    ) -> None:
        self.corpus, self._seed = corpus, options.seed % 2**32
        threshold = options.threshold(corpus.token_count)
        keep = keep_probability(corpus.counts, corpus.token_count, threshold)
        self.kept_counts = keep * corpus.counts
        self.keep_of_id = np.where(corpus.rows >= 0, keep[corpus.rows], 0).astype(np.float32)
        self.layout = layout or choose_layout(
            options, len(corpus.ids), self.kept_counts.sum(), accelerator=accelerator
        )
        self.pool_count = math.ceil(len(corpus.ids) / (self.layout.span * self.layout.spans))

    def plans(self, epoch: int) -> Iterator[Plan]:
        """Gives the plans of an epoch's pools, which together cover the corpus once."""
        total, span = len(self.corpus.ids), self.layout.span
        spans = self._generator(epoch, 0).permutation(np.arange(0, total, span))
        done = 0
        for number, part in enumerate(np.array_split(spans, self.pool_count)):
            size = int(np.minimum(total - part, span).sum())
            yield Plan(epoch, number, part, done / total, (done + size) / total)
            done += size

    def pool(self, plan: Plan) -> Pool:
        """Gathers a pool. It only copies ids, so that it keeps up with any device."""
        layout, generator = self.layout, self._generator(plan.epoch, 1 + plan.number)
        ids = np.full((layout.spans, layout.span + layout.ahead), LINE_END, np.int32)
        for row, start in zip(ids, plan.spans.tolist(), strict=False):
            span = self.corpus.ids[start : start + len(row)]
            row[: len(span)] = span
        salts = generator.integers(2**32, size=layout.spans, dtype=np.uint32)
        order = generator.permutation(layout.spans * layout.span_blocks).astype(np.int32)
        return Pool(ids, salts, order)

    def _generator(self, epoch: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, epoch, number])
