"""The loop of a skip-gram run, over a corpus that has been read."""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from jaxembed.errors import named
from jaxembed.host import hyperboloids, memory
from jaxembed.host.corpus import Corpus
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.sampler import Plan, Sampler
from jaxembed.host.threads import ordered_map
from jaxembed.io import curves, text
from jaxembed.io.vectors import saving
from jaxembed.options import RunOptions, SkipgramOptions
from jaxembed.options.layout import Layout
from jaxembed.skipgram import Blocks, radii
from jaxembed.skipgram.trainer import scale_initial_rows
from jaxembed.workflows.runtime import checkpoints, devices
from jaxembed.workflows.train.monitor import Monitor, Totals, diverged
from jaxembed.workflows.train.schedule import Epoch, epochs_of
from jaxembed.workflows.train.sharded_trainer import ShardedTrainer, Table
from jaxembed.workflows.train.warm_start import WarmStart

_log = logging.getLogger(__name__)

_MAX_COORDINATE = 1e16  # Beyond it, a squared norm may overflow float32.
_ELEMENTS_PER_CHUNK = 1 << 17
_MEASURED_SPANS = 8  # For the loss of the finished table.


def draw_initial_table(word_count: int, options: SkipgramOptions) -> Table:
    """Draws a table like `skipgram.init`'s on the host, which spares compiling a program."""
    generator = np.random.default_rng(options.seed % 2**32).spawn(1)[0]  # Not the sampler's.
    table = generator.standard_normal((word_count, options.dimension), np.float32)
    for chunk in np.array_split(table, math.ceil(table.size / _ELEMENTS_PER_CHUNK)):
        chunk[:] = scale_initial_rows(chunk, options)
    return table


class Training:
    """One run, from its starting vectors to its last epoch.

    Attributes:
        words: The result's words, in row order.
    """

    def __init__(
        self,
        corpus: Corpus,
        start: Embeddings | None,
        options: SkipgramOptions,
        checkpoint: checkpoints.Checkpoint,
        rare_counts: np.ndarray | int = 0,
    ) -> None:
        self._corpus, self._checkpoint, self._rare_counts = corpus, checkpoint, rare_counts
        self._start = start and WarmStart(start, corpus, options)
        saved = checkpoint.saved_setting("layout")
        self._sampler = Sampler(
            corpus, options, accelerator=devices.has_accelerator(), layout=saved and Layout(**saved)
        )
        # Repeating a few lines would move a starting table's rows. Version 1 repeated nothing.
        if not saved and (start or checkpoint.saved_setting("options")):
            self._sampler.layout = self._sampler.layout._replace(min_blocks=0)
        self._options = options.replace(
            scale=options.scale or (self._start.scale if self._start else options.score_scale),
            shift=None if options.learns_shift else options.first_shift(),
            weight_decay=options.decay,
            even_out=options.evening,
            t=options.threshold(corpus.token_count),
            shares=self._sampler.layout.shares,
            blocks_per_share=self._sampler.layout.blocks,
        )
        self.words = self._start.words if self._start else corpus.words
        self._rate_multipliers = self._start.rate_multipliers if self._start else 1
        self._elements_per_device = self._check_memory()

    def train(
        self, run: RunOptions, snapshots: dict[int, str], progress: bool
    ) -> tuple[Embeddings, curves.Curve]:
        """Trains, and gives the vectors and the loss curve.

        `snapshots` names the files to write after so many epochs, not counting burn-in.
        """
        options, sampler, checkpoint = self._options, self._sampler, self._checkpoint
        epochs, tokens = epochs_of(options), self._corpus.token_count
        if self._start:
            self._start.log_summary()
        chosen = devices.choose(
            run, sampler.layout.shares, self._elements_per_device, one_per_core=True
        )
        trainer = ShardedTrainer(sampler, options.model, chosen, self._rate_multipliers)
        trainer.load_state(*self._make_initial_state())
        monitor = Monitor(tokens)

        def get_state() -> dict[str, np.ndarray]:
            history = monitor.history()  # First, so that a diverged table is never saved.
            shift = {"shift": trainer.fetch_shift()} if options.learns_shift else {}
            return {"history": history, "vectors": trainer.fetch_table(), **shift}

        def write_snapshot(epochs_done: int, epoch: Epoch) -> None:
            if path := snapshots.get(epochs_done - options.burnin_epochs):
                table = self._make_embeddings(trainer.fetch_table(), epoch)
                checkpoints.write({path: saving.writer(table, path)})

        def prepare_pools(plans: Iterable[Plan]) -> Iterator[Blocks]:
            # One thread cannot copy ids as fast as an accelerator trains on them.
            workers = 4 * len(chosen) if devices.has_accelerator() else 1
            pools = ordered_map(
                lambda plan: trainer.upload_pool(sampler.pool(plan)), plans, workers
            )
            return trainer.subsample_pools(pools)

        def measure_loss() -> Totals:
            plan = next(sampler.plans(0))
            (blocks,) = prepare_pools([plan._replace(spans=plan.spans[:_MEASURED_SPANS])])
            return trainer.train_pool(blocks, 0, 0, epochs[-1].negatives)

        settings = {
            "layout": sampler.layout._asdict(),
            "drops_subwords": bool(self._start and not self._start.table.subwords),
        }
        if saved := checkpoint.begin(options, self._inputs, get_state, **settings):
            trainer.load_state(saved["vectors"], float(saved.get("shift", options.first_shift())))
            monitor.restore(saved["history"])
        else:
            write_snapshot(0, epochs[0])

        all_plans = (plan for epoch in epochs for plan in sampler.plans(epoch.number))
        plans, prefetched = itertools.tee(itertools.islice(all_plans, len(monitor.history()), None))
        with monitor.showing(len(epochs) * tokens, progress):
            for plan, blocks in zip(plans, prepare_pools(prefetched), strict=True):
                epoch = epochs[plan.epoch]
                rates = epoch.rate(plan.start), epoch.rate(plan.stop)
                monitor.add(epoch, plan.stop, trainer.train_pool(blocks, *rates, epoch.negatives))
                if plan.stop == 1 and snapshots:
                    monitor.history()
                    write_snapshot(plan.epoch + 1, epoch)
                checkpoint.offer()
                if not devices.has_accelerator():  # Page faults would slow an accelerator.
                    self._corpus.release_pages()
                    memory.trim_heap()
            # If `keep_start` holds most tokens' rows, the loss rates the start and not this run.
            is_held = np.sum(sampler.kept_counts * (self._rate_multipliers - 0.5)) < 0
            measure = None if is_held else measure_loss
            curve = monitor.finish(epochs[-1], measure, learns_shift=options.learns_shift)
        memory.trim_heap()
        table = self._make_embeddings(trainer.fetch_table(), epochs[-1])
        checkpoint.trained()
        return table, curve

    def _make_initial_state(self) -> tuple[Table, float]:
        options = self._options
        table = draw_initial_table(len(self._corpus.words), options)
        if self._start:
            return table, self._start.overwrite_rows(table, self._sampler.kept_counts, options)
        return table, options.first_shift()

    def _inputs(self) -> dict[str, Any]:
        """What a checkpoint recognises this run's data by."""
        words = self._corpus.words
        if self._start:  # In the order of released checkpoints, which is not the output's.
            corpus_words = set(words)
            words = words + [word for word in self._start.table.words if word not in corpus_words]
        spellings = np.frombuffer(text.encode("\n".join(words)), np.uint8)
        start = checkpoints.checksum(self._start.table.vectors) if self._start else None
        return {
            "the corpus's length": self._corpus.token_count,
            "the corpus's checksum": checkpoints.checksum(self._corpus.ids, spellings),
            "the starting vectors' checksum": start,
        }

    def _check_memory(self) -> int:
        """Raises `InputError` if the run cannot fit. Returns the elements that a device adds."""
        options, layout = self._options, self._sampler.layout
        table, tokens = len(self.words) * options.dimension, layout.blocks * layout.length
        microbatch = tokens * (6 * options.dimension + 3 * (layout.length + options.negative_group))
        exchange_buffers = 2 * layout.shares * tokens * options.dimension
        advice = f"lower {named('dimension')}, or raise {named('min_count')}"
        memory.require(2 * table, "the vectors", advice)
        if not devices.has_accelerator():
            names = ", ".join(map(named, ["shares", "blocks_per_share", "negative_group"]))
            advice = f"lower {names} or {named('dimension')}"
            memory.require(table + exchange_buffers + microbatch, "a step", advice)
        # Subsampling's lookups and three subsampled pools are replicated.
        return microbatch + 4 * len(self._corpus.rows) + 4 * layout.spans * layout.span

    def _make_embeddings(self, table: Table, epoch: Epoch) -> Embeddings:
        options, start = self._options, self._start
        largest, bound = max(table.max(), -table.min()), 2**24 * options.grid_spacing
        if not largest < _MAX_COORDINATE:
            raise diverged(epoch)
        if largest >= bound and devices.has_accelerator():
            _log.warning(
                f"coordinates reach {largest:.3g}, but an accelerator's sums are exact only below "
                f"{bound:g}; the vectors are valid, but another run may give other bytes"
            )
        if options.geometry == "lorentz":
            table *= radii.compute_stretch(table, options.evening * self._rate_multipliers)
            table = hyperboloids.with_exact_time(table, options.factors)
        if start:
            return start.merge_rows(table, self._rare_counts)
        space, corpus = (options.geometry, options.factors), self._corpus
        return Embeddings(self.words, table, *space, corpus.counts, tokenizer=corpus.tokenizer)
