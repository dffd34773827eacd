"""From raw text to trained vectors."""

import dataclasses
import logging
from typing import Any

from jaxembed.errors import InputError, named
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.ngrams import check_shared
from jaxembed.io import curves, files, outputs
from jaxembed.io.corpus import sources
from jaxembed.io.corpus.reading import read_corpus
from jaxembed.io.corpus.sources import Source
from jaxembed.io.vectors import saving
from jaxembed.io.vectors.loading import Vectors
from jaxembed.io.vectors.names import OutputName
from jaxembed.options import RunOptions, SkipgramOptions
from jaxembed.options.subwords import TRAINED_BLEND
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.runtime import cluster, late_jax
from jaxembed.workflows.runtime.checkpoints import Checkpoint, write
from jaxembed.workflows.runtime.progress import word_bar
from jaxembed.workflows.train import warm_start

_log = logging.getLogger(__name__)


def train_skipgram(
    corpus: Source,
    options: SkipgramOptions | None = None,
    *,
    output: files.PathLike | None = None,
    start_from: Vectors | None = None,
    loss_log: files.PathLike | None = None,
    run: RunOptions | None = None,
    progress: bool = True,
    **settings: Any,
) -> Embeddings:
    """Trains word vectors on text, by skip-gram with negative sampling.

    Args:
        corpus: Files, folders or patterns, of text or of records. Or in memory: strings, token
            lists, dict rows or a frame. It is read once. Tokens are strings or integers.
        options: The settings that decide the result.
        output: Where to save the vectors, and beside them the unfinished run. A name without a
            vector suffix is a prefix, and gets `.csv`.
        start_from: Vectors to train further. Their rows keep their indices, new words come last
            and counts accumulate. Their space, tokenizer, phrases and subwords are inherited.
        loss_log: Where to save the loss curve.
        run: Devices and resuming, which never change the result.
        progress: Whether to draw progress bars on stderr.
        **settings: Any field of `SkipgramOptions` or `RunOptions`, such as `dimension=21`.
            `preset="fast"` takes half the time, and `preset="minkowski"` gives the original's.

    Returns:
        The vectors, with the words' counts. New words are in order of falling frequency.

    >>> text = [["the", "cat", "sat"], ["the", "dog", "sat"]] * 5
    >>> jaxembed.train_skipgram(text, dimension=8, progress=False)
    Embeddings(4 words x 8, lorentz)
    """
    run = RunOptions.take(run, settings)
    options = SkipgramOptions.of(options, **settings)
    if not options.burnin_epochs and "burnin_epochs" not in options.given:
        options.refuse_unused(["burnin_lr"], f"without {named('burnin_epochs')}")
    if options.t is not None:
        options.refuse_unused(["t_count"], f"with {named('t')}")
    if options.shift is not None:
        options.refuse_unused(["shift_rate"], f"with {named('shift')}")
    if start_from is None:
        options.refuse_unused(["keep_start"], f"without {named('start_from')}")
    name = None if output is None or outputs.is_stream(output) else OutputName.of(output, ".csv")
    final = name.vectors() if name else output
    if final and options.subwords:
        saving.check_holds_subwords(final)
    progress = progress and cluster.is_writer()
    with cluster.together():
        found = sources.find(corpus)
        options.refuse_unused(["encoding"] * (not found.paths), "on data in memory")
        checkpoint = Checkpoint(name, run)
        # Before the checkpoint's options are filled in, which all count as given.
        drops_subwords = options.given.get("subwords") is False
        drops_subwords |= bool(checkpoint.saved_setting("drops_subwords"))
        options = checkpoint.options(options)
        snapshots = _snapshot_paths(name, options)
        checkpoint.check_paths([final, loss_log, *snapshots.values()], [*found.paths, start_from])
        start = None
        if start_from is not None:
            start = open_table(start_from)
            start.refuse_deep("training on text")
            if start.subwords and drops_subwords:
                start = dataclasses.replace(start, subwords=None)
            options = warm_start.inherit_options(options, start)
        rare_counts = warm_start.RareCounts(start, options.min_count)
        with late_jax.starting(), word_bar("reading", None, progress) as bar:
            text = read_corpus(
                found,
                options.min_count,
                run.threads,
                bar.update,
                options=options,
                split_like=start.tokenizer if start else None,
                on_counts=rare_counts.record,
            )
        from jaxembed.workflows.train.training import Training  # Needs JAX.

        training = Training(text, start, options, checkpoint, rare_counts.by_row)
        if options.subwords:
            check_shared(training.words, options.shortest_ngram, options.longest_ngram)
        if final:
            saving.check_words(training.words, final)
    _log.info(f"{text.token_count:,} tokens, {len(text.words):,} words in the vocabulary")
    with checkpoint.guarding():
        table, curve = training.train(run, snapshots, progress)
        if start and start.subwords and not (table.subwords or options.subwords):
            _log.info("the trained rows have moved away from their subwords, which are refitted")
            options = warm_start.enable_subwords(options, start)
        if options.subwords:
            from jaxembed.workflows.subwords import with_subwords

            table = with_subwords(table, options, 0 if start else TRAINED_BLEND, progress)
        writers = {final: saving.writer(table, final)} if final else {}
        write(writers | ({loss_log: curves.writer(curve)} if loss_log else {}))
    if final:
        _log.info("wrote %s: %r", final, table)
    return table


def _snapshot_paths(name: OutputName | None, options: SkipgramOptions) -> dict[int, str]:
    """Names the files to write after so many epochs, as minkowski names them."""
    if options.checkpoint_interval <= 0:
        return {}
    if name is None:
        raise InputError(f"{named('checkpoint_interval')} needs an output file to name files after")
    epochs = range(0, options.epochs + 1, options.checkpoint_interval)
    return {done: name.vectors(f"-after-{done:06d}-epochs") for done in epochs}
