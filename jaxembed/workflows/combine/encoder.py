"""The encoder that `combine` fits: everything that takes sources' rows to meta-embeddings."""

import dataclasses
import functools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxembed import geometry, meta
from jaxembed.core import affine
from jaxembed.core.affine import Projection
from jaxembed.errors import InputError, named
from jaxembed.host import vocabulary
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.samples import Sample, check
from jaxembed.host.space import Space
from jaxembed.io import native
from jaxembed.io.vectors.loading import Vectors, several
from jaxembed.meta import sources
from jaxembed.options import MetaOptions
from jaxembed.workflows.combine.attributes import merge_counts, merge_tokenizers
from jaxembed.workflows.combine.subwords import encode_subwords
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.runtime import repeatable, trees
from jaxembed.workflows.runtime.chunked import map_chunks

_log = logging.getLogger(__name__)

KIND = "encoder"
_CHUNK_ROWS = 2048
# The settings that encoding needs; the others only shaped the fit.
_SETTINGS = "method", "vocabulary", "case", "dimension", "activation"

Joined = Float[np.ndarray, "words joined"]
SourceRows = Int[np.ndarray, "words sources"]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """Turns a word's vectors in several sources into its meta-embedding.

    Attributes:
        options: The method and its settings.
        spaces: The space of each source.
        whitenings: The map that standardises each source, if there is one. It comes first.
        weights: The length that each source's rows are then given.
        moments: What the sources that lack a word are then predicted from.
        params: The autoencoder that comes next, if there is one.
        output: The map that comes last.
        samples: A few rows of each source, by which `apply` recognises it.
    """

    options: MetaOptions
    spaces: list[Space]
    whitenings: list[Projection | None]
    weights: tuple[float, ...]
    moments: sources.Moments | None = None
    params: dict[str, Any] | None = None
    output: Projection | None = None
    samples: dict[str, Sample] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Encoder({self.options.method} of {len(self.spaces)} sources)"

    @property
    def widths(self) -> tuple[int, ...]:
        """The width of each source once it is flat, which drops any time coordinates."""
        return tuple(s.width - geometry.get(*s[:2]).time_coordinates for s in self.spaces)

    def apply(self, tables: Iterable[Vectors], *, force: bool = False) -> Embeddings:
        """Encodes the words of `tables`: one for each source, in the order that was fitted.

        `force` skips the check that their vectors are those sources'.
        """
        loaded = [open_table(table) for table in several(tables)]
        found = [table.space for table in loaded]
        if found != self.spaces:
            wanted, given = ("; ".join(map(str, spaces)) for spaces in (self.spaces, found))
            table = named("inputs", flag="input")
            raise InputError(f"the encoder takes one {table} for each of: {wanted}. Got: {given}")
        for number, each in enumerate([] if force else loaded, 1):
            check(each, f"source{number}", self.samples, "give the sources in the fitted order")
        return embed(self, loaded, vocabulary.merge(loaded, self.options))


def embed(encoder: Encoder, tables: Sequence[Embeddings], merged: vocabulary.Merged) -> Embeddings:
    """Encodes the words of tables whose vocabularies have been merged."""
    words, rows = merged
    if not words:
        raise InputError("the inputs have no words in common")
    vectors = None
    for members, joined in filled(encoder, tables, rows):
        encoded = encode(encoder, joined)
        if vectors is None:
            vectors = np.zeros((len(words), encoded.shape[1]), np.float32)
        vectors[members] = encoded
    if vectors is None:
        raise InputError("the inputs hold only rows of zeros")
    if any(table.edges is not None for table in tables):
        _log.warning("a meta-embedding does not keep a source's hierarchy edges")
    return Embeddings(
        words,
        vectors,
        counts=merge_counts(tables, merged),
        tokenizer=merge_tokenizers(tables, merged),
        subwords=encode_subwords(encoder, tables),
    )


def standardized(encoder: Encoder, tables: Sequence[Embeddings], rows: SourceRows) -> Joined:
    """Lays some words' standardised sources side by side. An absent one's columns are arbitrary."""

    def chunk(rows: SourceRows) -> jax.Array:
        parts = [table.vectors[r] for table, r in zip(tables, rows.T, strict=True)]
        return _standardize(encoder.whitenings, encoder.weights, parts, tuple(encoder.spaces))

    return map_chunks(chunk, _CHUNK_ROWS, rows)


def filled(
    encoder: Encoder, tables: Sequence[Embeddings], rows: SourceRows
) -> Iterator[tuple[Int[np.ndarray, " members"], Joined]]:
    """Gives groups of words with their standardised sources, predicting those that are absent."""
    for pattern, members in _by_pattern(rows >= 0):
        known = np.repeat(pattern, encoder.widths)
        filler = None if pattern.all() else _fit_filler(encoder.moments, known)
        for part in np.array_split(members, math.ceil(len(members) / (32 * _CHUNK_ROWS))):
            joined = standardized(encoder, tables, rows[part])
            if filler:
                joined = map_chunks(functools.partial(_affine, filler), _CHUNK_ROWS, joined)
            yield part, joined


def encode(encoder: Encoder, joined: Joined) -> Float[np.ndarray, "words width"]:
    """Turns standardised sources into meta-embeddings."""
    fixed = encoder.params, encoder.output, encoder.widths, encoder.options
    return map_chunks(lambda chunk: _encode(chunk, *fixed), _CHUNK_ROWS, joined, label="encoding")


def to_stored(encoder: Encoder) -> native.Stored:
    """Gives the contents of an encoder's file."""
    settings = {name: getattr(encoder.options, name) for name in _SETTINGS}
    settings["sources"] = [space._asdict() for space in encoder.spaces]
    settings["weights"] = encoder.weights
    stored = native.Stored(KIND, settings, trees.to_arrays(_parts(encoder)))
    return trees.with_samples(stored, encoder.samples)


def from_stored(stored: native.Stored) -> Encoder:
    """Rebuilds an encoder from the contents of its file."""
    options = MetaOptions(**{name: stored.settings[name] for name in _SETTINGS})
    spaces = [Space(**space).checked() for space in stored.settings["sources"]]
    arrays, samples = trees.take_samples(stored)
    weights = tuple(map(float, stored.settings.get("weights", [1] * len(spaces))))
    if len(weights) != len(spaces) or not all(0 < weight <= 1 for weight in weights):
        raise ValueError("its weights do not match its sources")
    like = _shapes(Encoder(options, spaces, [], weights), arrays)
    parts = jax.device_put(trees.from_arrays(arrays, _parts(like)))
    whitenings = [parts.pop(f"whitening_{number}") for number in range(len(spaces))]
    moments, output = parts.pop("moments"), parts.pop("output")
    return Encoder(options, spaces, whitenings, weights, moments, parts or None, output, samples)


def _parts(encoder: Encoder) -> dict[str, Any]:
    parts = {f"whitening_{n}": whitening for n, whitening in enumerate(encoder.whitenings)}
    return {**parts, "moments": encoder.moments, "output": encoder.output, **(encoder.params or {})}


def _shapes(encoder: Encoder, arrays: native.Arrays) -> Encoder:
    """Fills an empty encoder with the shapes that its settings call for."""

    def shaped(kind: Any, *shapes: tuple[int, ...]) -> Any:
        return kind._make(trees.floats(*shape) for shape in shapes)

    whitenings = [
        shaped(Projection, (width, width), (width,)) if f"whitening_{n}.matrix" in arrays else None
        for n, width in enumerate(encoder.widths)
    ]
    params, joined = None, sum(encoder.widths)
    if encoder.options.trains:
        init = functools.partial(meta.init, options=encoder.options.replace(start="random"))
        rows = [trees.floats(1, width) for width in encoder.widths]
        params = jax.eval_shape(init, jax.random.key(0), rows).params
    codes = _encode.eval_shape(
        trees.floats(1, joined), params, None, encoder.widths, encoder.options
    )
    width = len(arrays["output.offset"])
    output = shaped(Projection, (codes.shape[1], width), (width,))
    moments = shaped(sources.Moments, (joined,), (joined, joined))
    return Encoder(
        encoder.options, encoder.spaces, whitenings, encoder.weights, moments, params, output
    )


def _by_pattern(present: Bool[np.ndarray, "words sources"]) -> Iterator[tuple[Any, Any]]:
    """Groups the words by which sources have them."""
    patterns, which = np.unique(present, axis=0, return_inverse=True)
    for number in np.flatnonzero(patterns.any(axis=1)):
        yield patterns[number], np.flatnonzero(which == number)


_affine, _fit_filler = repeatable.jit(affine.apply), repeatable.jit(sources.fit_filler)


@repeatable.with_static("spaces")
def _standardize(
    whitenings: list[Projection | None],
    weights: tuple[float, ...],
    parts: list[jax.Array],
    spaces: tuple[Space, ...],
) -> jax.Array:
    each = zip(whitenings, parts, spaces, strict=True)
    rows = (sources.standardize(w, part, geometry.get(*space[:2])) for w, part, space in each)
    return jax.numpy.hstack([weight * part for weight, part in zip(weights, rows, strict=True)])


@repeatable.with_static("widths", "options")
def _encode(
    joined: jax.Array,
    params: dict[str, Any] | None,
    output: Projection | None,
    widths: tuple[int, ...],
    options: MetaOptions,
) -> jax.Array:
    rows = meta.encode(params, sources.split(joined, widths), options) if params else joined
    return rows if output is None else geometry.unit(affine.apply(output, rows))
