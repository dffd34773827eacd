"""From several tables to one."""

import dataclasses
import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from jaxembed import geometry
from jaxembed.core import affine
from jaxembed.errors import InputError, named
from jaxembed.host import memory, vocabulary
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import shown_as_printed
from jaxembed.host.samples import Sample
from jaxembed.io import curves, files, native, outputs
from jaxembed.io.vectors import saving
from jaxembed.io.vectors.loading import Vectors, name_of, several
from jaxembed.io.vectors.names import OutputName
from jaxembed.io.wordlists import given
from jaxembed.io.wordlists.benchmarks import SIMILARITY
from jaxembed.meta import linear, sources
from jaxembed.options import MetaOptions, RunOptions
from jaxembed.workflows.combine import encoder as encoding
from jaxembed.workflows.combine.encoder import Encoder, SourceRows
from jaxembed.workflows.evaluate.scores import SimilarityReport, side_by_side
from jaxembed.workflows.evaluate.similarity import score_pairs
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.runtime import cluster, repeatable
from jaxembed.workflows.runtime.checkpoints import Checkpoint, checksum, write
from jaxembed.workflows.unsaved import warn_of_unsaved_attributes

_log = logging.getLogger(__name__)

# Statistics come from the most frequent words: rarer ones add time and noise.
_FIT_ROWS = 50_000


@shown_as_printed
class Combined(NamedTuple):
    """A meta-embedding, as `combine` gives it.

    Attributes:
        embeddings: Unit rows, frequent words first.
        encoder: Encodes other words of the same sources.
        losses: An autoencoder's held-out reconstruction loss after each epoch.
        scores: Given benchmarks, each source's report and then the result's, on the same pairs.
    """

    embeddings: Embeddings
    encoder: Encoder
    losses: list[float]
    scores: list[SimilarityReport]

    def __str__(self) -> str:
        return side_by_side(self.scores) if self.scores else repr(self.embeddings)


@repeatable.serial_lapack()
def combine(
    inputs: Iterable[Vectors],
    options: MetaOptions | None = None,
    *,
    benchmarks: given.Benchmarks | None = None,
    output: files.PathLike | None = None,
    loss_log: files.PathLike | None = None,
    run: RunOptions | None = None,
    **settings: Any,
) -> Combined:
    """Combines two or more tables, the *sources*, into one: a meta-embedding.

    Args:
        inputs: The sources, as for `load`, of any widths and geometries.
        options: The method and its settings.
        benchmarks: Similarity benchmarks to score the sources and the result on, as for
            `evaluate_similarity`.
        output: The vector file, or a prefix that gets `.vec`. The encoder is saved beside it.
        loss_log: Where to save an autoencoder's loss curve.
        run: An autoencoder's devices and resuming, which never change the result.
        **settings: Any field of `MetaOptions` or `RunOptions`, such as `method="aaeme"`, or
            `preset="paper"` for the published settings.

    Returns:
        The combined table, its encoder, and any losses and scores.

    >>> table = jaxembed.Embeddings(["a", "b", "c"], [[1, 0], [0, 1], [1, 1]])
    >>> jaxembed.combine([table, table], method="concat").embeddings
    Embeddings(3 words x 4, euclidean)
    """
    run = RunOptions.take(run, settings)
    options, inputs = MetaOptions.of(options, **settings), several(inputs)
    if len(inputs) < 2:
        argument = named("inputs", flag="input")
        raise InputError(f"a meta-embedding needs at least two sources; give more with {argument}")
    name = None if output is None else OutputName.of(output, ".vec")
    paths = [name.vectors(), name.native("encoder")] if name else []
    with cluster.together():
        checkpoint = Checkpoint(name, run)
        asked, options = options, checkpoint.options(options)
        if not options.trains and (loss_log or cluster.has_peers()):
            raise InputError(f"{options.method} is a closed form: it has no loss, and one process")
        if not options.trains:
            run.refuse_unused(run.names(), f"with {named('method', options.method)}")
        asked.replace(method=options.method).check_used()
        options.source_weights(len(inputs))
        found = given.find(benchmarks, SIMILARITY)
        checkpoint.check_paths([*paths, loss_log], [*inputs, *found.values()])
        options.refuse_unused(["columns", "header"] * (not found), "without benchmarks")
        found = {
            n: given.opened(b, given.RATINGS, options.columns, n, header=options.header)
            for n, b in found.items()
        }
        tables = [open_table(table, options) for table in inputs]
        rated = {title: benchmark.entries(tables) for title, benchmark in found.items()}
        names = [name_of(table, number) for number, table in enumerate(inputs, 1)]
        words, rows = merged = vocabulary.merge(tables, options)
        sample = _sample(rows, names, options)
        if paths:
            saving.check_words(words, paths[0])
        _check_memory(len(words), [table.width for table in tables], options)
    _log.info(
        f"{len(words):,} words, of which {(rows >= 0).all(axis=1).sum():,} are in every source"
    )

    encoder = _fit(tables, sample, options)
    losses: list[float] = []
    with checkpoint.guarding():
        if options.trains:
            encoder, losses = _train(encoder, tables, rows, sample, run, checkpoint)
        result = encoding.embed(encoder, tables, merged)
        writers: dict[files.PathLike, outputs.Writer] = {}
        if paths:
            warn_of_unsaved_attributes(result, paths[0])
            writers[paths[0]] = saving.writer(result, paths[0])
            writers[paths[1]] = native.writer(encoding.to_stored(encoder))
        if loss_log:
            writers[loss_log] = curves.writer(curves.numbered(losses))
        write(writers)
    if paths:
        _log.info("wrote %s and %s: %r", *paths, result)
    scores = score_pairs([*tables, result], [*names, options.method], rated) if rated else []
    return Combined(result, encoder, losses, scores)


def _sample(
    rows: SourceRows, names: list[str], options: MetaOptions
) -> Int[np.ndarray, "fitted sources"]:
    """Picks the words that everything is measured on, and refuses sources that are unrelated."""
    present = rows >= 0
    sample = rows[present.all(axis=1) if options.fit_on == "shared" else present.any(axis=1)]
    present = (sample[:_FIT_ROWS] >= 0).astype(np.float32)
    overlaps = present.T @ present
    linked = np.linalg.matrix_power(overlaps >= 2, len(names))[0]
    if not linked.all():
        apart = max(1, linked.argmin())
        shared = f"share {overlaps[0, apart]:.0f} words"
        raise InputError(f"{names[0]} and {names[apart]} {shared}, too few to relate them")
    return sample[:_FIT_ROWS]


def _check_memory(words: int, widths: list[int], options: MetaOptions) -> None:
    joined, dimension = sum(widths), options.dimension or max(widths)
    memory.require(4 * joined**2, f"relating {joined:,} columns", "use fewer or narrower sources")
    width = dimension * (len(widths) if options.method in ("daeme", "caeme") else 1)
    if options.trains:
        numbers = (4 + options.shares) * joined * width + 3 * width**2
        memory.require(
            numbers, "the autoencoder", f"lower {named('dimension')} or {named('shares')}"
        )
    row = joined + (width if options.trains else min(width, joined))
    memory.require(
        words * row, "the sources and the result", f"lower {named('limit')} or {named('dimension')}"
    )


def _fit(tables: list[Embeddings], sample: SourceRows, options: MetaOptions) -> Encoder:
    """Fits everything that has a closed form."""
    samples = {f"source{number}": Sample.of(table) for number, table in enumerate(tables, 1)}
    present = sample >= 0
    weights = sources.reliabilities(present.sum(axis=0).tolist())
    spaces = [table.space for table in tables]
    encoder = Encoder(options, spaces, [None] * len(tables), weights, samples=samples)
    widths = encoder.widths
    dimension = options.dimension or max(widths)
    if dimension > sum(widths) and not options.trains:
        raise InputError(
            f"{named('dimension')} must be at most {sum(widths)}, the sources' total width"
        )
    if len(sample) < sum(widths):
        _log.warning(
            f"{len(sample)} words are few to relate {sum(widths)} numbers; test the result"
        )
    if options.whitens:
        whitenings = [
            repeatable.jit(sources.fit_whitening, "space", "strength")(
                table.vectors[r[r >= 0]],
                geometry.get(table.geometry, table.factors),
                options.whitening,
            )
            for table, r in zip(tables, sample.T, strict=True)
        ]
        encoder = dataclasses.replace(encoder, whitenings=whitenings)
    joined = encoding.standardized(encoder, tables, sample)
    known = np.repeat(present, widths, axis=1)
    moments = repeatable.jit(sources.fit_moments)(joined, known)
    if options.source_noise:  # Sources that are unrelated and centred predict zeros.
        moments = sources.Moments(jnp.zeros(sum(widths)), jnp.eye(sum(widths)))
    encoder = dataclasses.replace(encoder, moments=moments)
    if not options.trains:
        fit = repeatable.jit(linear.fit, "method", "widths", "dimension", "partly_white")
        partly = options.whitens and options.whitening < 1
        output = fit(joined, known, options.method, widths, dimension, partly)
        encoder = dataclasses.replace(encoder, output=output)
    return encoder


def _train(
    encoder: Encoder,
    tables: list[Embeddings],
    rows: SourceRows,
    sample: Int[np.ndarray, "fitted sources"],
    run: RunOptions,
    checkpoint: Checkpoint,
) -> tuple[Encoder, list[float]]:
    from jaxembed.workflows.combine.training import train  # Closed forms need not wait for Flax.

    options, widths = encoder.options, encoder.widths
    data = [np.zeros((len(rows), width), np.float32) for width in widths]
    for members, filled in encoding.filled(encoder, tables, rows):
        for source, part in zip(data, np.split(filled, np.cumsum(widths[:-1]), 1), strict=True):
            source[members] = part

    def inputs() -> dict[str, Any]:
        return {"the sources' checksum": checksum(rows, *(table.vectors for table in tables))}

    params, losses = train(data, rows >= 0, options, run, checkpoint, inputs)
    encoder = dataclasses.replace(encoder, params=params)
    sums = (
        encoding.encode(encoder, part).sum(axis=0, dtype=np.float64)
        for _, part in encoding.filled(encoder, tables, sample)
    )
    mean = np.asarray(sum(sums) / len(sample) * options.whitens, np.float32)
    output = affine.identity(len(mean))._replace(offset=jnp.asarray(-mean))
    return dataclasses.replace(encoder, output=output), losses
