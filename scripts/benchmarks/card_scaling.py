"""Predicts skip-gram's speed on H100s from what its programs, compiled for them, would launch.

This is a model, and no measurement. It needs no card; see `h100.py`. It exits with status 1 if a
loop makes the host wait, or if the large table does not fit eight cards.
"""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unittest import mock

import h100
import jax
import numpy as np
from absl import app, flags
from harness import table

import jaxembed
from jaxembed.core.sharded_table import estimate_capacity
from jaxembed.host.corpus import Corpus
from jaxembed.host.sampler import keep_probability
from jaxembed.options.layout import Layout, choose_layout
from jaxembed.workflows.runtime.compiling import Program
from jaxembed.workflows.train import sharded_trainer

_MEMORY = flags.DEFINE_float("memory_rate", 2e12, "Bytes a second that kernels read or write.")
_FLOPS = flags.DEFINE_float("flops", 3e13, "Operations a second in small matrix products.")
_LAUNCH = flags.DEFINE_float("launch", 2e-6, "Seconds that each kernel costs besides.")
_LINK = flags.DEFINE_float("link_rate", 3e11, "Bytes a second that each card can send.")
_MEETING = flags.DEFINE_float("meeting", 1e-5, "Seconds that each collective costs besides.")


class Run(NamedTuple):
    """A corpus whose words follow Zipf's law, with default settings."""

    tokens: float
    words: int
    dimension: int = 100

    @property
    def options(self) -> jaxembed.SkipgramOptions:
        return jaxembed.SkipgramOptions(dimension=self.dimension)

    def compiled(self, cards: int) -> tuple[list[Program], Layout, float]:
        """Gives the programs, their layout, and the steps in a pool."""
        counts = 1 / np.arange(1, self.words + 1)
        counts *= self.tokens / counts.sum()
        tokens = int(self.tokens)
        kept = counts * keep_probability(counts, tokens, self.options.threshold(tokens))
        layout = choose_layout(self.options, tokens, kept.sum(), accelerator=True)
        pools = math.ceil(tokens / (layout.spans * layout.span))
        local_tokens = math.ceil(layout.shares / cards) * layout.blocks * layout.length
        capacity = min(math.ceil(estimate_capacity(kept, local_tokens, cards)), local_tokens)
        devices, sizes = h100.cards(cards), (math.ceil(self.words / cards), capacity)
        subsample = sharded_trainer.compile_subsampling(layout, self.words, devices)
        model = self.options.model
        train = sharded_trainer.compile_steps(model, layout, *sizes, subsample.outputs, devices)
        steps = kept.sum() / pools / (layout.shares * layout.blocks * layout.stride)
        return [subsample, train], layout, steps


def launches(programs: list[Program]) -> list[h100.Block]:
    entries = [h100.read(program.compiled.result().as_text()) for program in programs]
    if any(block.waits for entry in entries for block in entry.walk()):
        raise SystemExit("the host waits inside a program")
    return entries


def predicted(run: Run, cards: int) -> tuple[float, list[object]]:
    """Gives the corpus's words a second, and what one card does in a step."""
    programs, layout, steps = run.compiled(cards)
    call_counts = 1, math.ceil(steps / sharded_trainer.get_steps_per_call())
    calls = list(zip(launches(programs), call_counts, strict=True))

    def in_a_step(measure: object) -> float:
        return sum(count * entry.total(measure) for entry, count in calls) / steps

    kernels = in_a_step(lambda block: len(block.kernels))
    moved = in_a_step(lambda block: sum(k.read + k.written for k in block.kernels))
    flops = in_a_step(lambda block: sum(kernel.flops for kernel in block.kernels))
    meetings = in_a_step(lambda block: len(block.collectives))
    sent = in_a_step(lambda b: sum(max(c.given, c.result) for c in b.collectives)) * (1 - 1 / cards)
    seconds = kernels * _LAUNCH.value + moved / _MEMORY.value + flops / _FLOPS.value
    seconds += meetings * _MEETING.value + sent / _LINK.value
    step = f"{layout.shares} x {layout.blocks * layout.length:,}"
    per_token = moved * cards / (layout.shares * layout.blocks * layout.length)
    cells = (
        step,
        f"{kernels:.1f}",
        f"{per_token / 1e3:.1f}",
        f"{flops / 1e9:.1f}",
        round(sent / 1e6),
    )
    return layout.spans * layout.span / (steps * seconds), list(cells)


def speeds() -> Iterator[Sequence[object]]:
    for run, counts in (Run(17e6, 70_000), [1]), (Run(2e9, 10**6), [1, 2, 4, 8]):
        found = [predicted(run, cards) for cards in counts]
        for cards, (rate, cells) in zip(counts, found, strict=True):
            gain = f"{rate / found[0][0]:.1f}"
            yield f"{run.tokens:,.0f}", cards, *cells, round(rate / 1e6), gain


def memory(run: Run, cards: int) -> Iterator[Sequence[object]]:
    """A program's arguments include the table, which stays while the others run."""
    programs = run.compiled(cards)[0]
    names = "subsample", "train"
    analyses = (program.compiled.result().memory_analysis() for program in programs)
    held = dict(zip(names, map(h100.bytes_held, analyses), strict=True))
    yield from ((name, f"{size / 1e9:.1f}") for name, size in held.items())
    if sum(held.values()) > h100.BYTES:
        raise SystemExit("the table does not fit")


def host_rate() -> float:
    """Measures how many ids a second one of this machine's cores puts into pools."""
    ids = np.ones(1 << 27, np.int32)
    corpus = Corpus(ids, np.array([-1, 0]), ["a"], np.array([len(ids)]), len(ids))
    sampler, start = (
        jaxembed.Sampler(corpus, jaxembed.SkipgramOptions(t=0), accelerator=True),
        time.time(),
    )
    for plan in sampler.plans(0):
        sampler.pool(plan)
    return len(ids) / (time.time() - start)


@mock.patch.object(jax, "default_backend", mock.Mock(return_value="gpu"))
def main(_: Sequence[str]) -> None:
    print(f"One core prepares {host_rate() / 1e6:.0f} million words a second")
    each = "Kernels", "KB moved a token", "GFLOP", "MB sent"
    columns = "Tokens", "Cards", "Shares x tokens", *each, "Million words/s", "Gain"
    table("A step, on each card", columns, speeds())
    large = Run(1e11, 10**8, 300)
    table("100M words x 300, on each of 8 cards", ["Program", "GB"], memory(large, 8))


if __name__ == "__main__":
    app.run(main)
