"""Carries the sources' subwords into a meta-embedding."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxembed.host.embeddings import Embeddings
from jaxembed.host.mapped_subwords import MappedSubwords, SubwordLayer
from jaxembed.workflows.subword_layers import NORMALIZE, make_affine_layer, make_transform_layers

if TYPE_CHECKING:
    from jaxembed.workflows.combine.encoder import Encoder


def encode_subwords(encoder: "Encoder", tables: Sequence[Embeddings]) -> MappedSubwords | None:
    """Returns subwords that build a word in each source that has any, and then apply `encoder`."""
    if not any(table.subwords for table in tables):
        return None
    sources = tuple(
        MappedSubwords((table.subwords,), tuple(_make_source_layers(encoder, index)))
        if table.subwords
        else encoder.widths[index]
        for index, table in enumerate(tables)
    )
    return MappedSubwords(sources, tuple(_make_encoder_layers(encoder)))


def _make_source_layers(encoder: "Encoder", index: int) -> Iterator[SubwordLayer]:
    """Yields the equivalent of `sources.standardize` and of the weight of source `index`."""
    space, whitening, width = (
        encoder.spaces[index],
        encoder.whitenings[index],
        encoder.widths[index],
    )
    if space.geometry == "lorentz":
        yield SubwordLayer("to_tangent", factors=space.factors)
    if whitening is None:
        yield NORMALIZE
    else:
        yield from make_transform_layers(whitening, space._replace(geometry="euclidean"))
    if (weight := encoder.weights[index]) != 1:
        yield make_affine_layer(weight * np.eye(width), np.zeros(width))


def _make_encoder_layers(encoder: "Encoder") -> Iterator[SubwordLayer]:
    """Yields the equivalent of imputing absent sources and of `encoder.encode`."""
    assert encoder.moments is not None
    assert encoder.output is not None
    yield make_affine_layer(encoder.moments.covariance, encoder.moments.mean, "impute")
    if encoder.params:
        dense = [encoder.params[f"encoders_{index}"] for index in range(len(encoder.widths))]
        code_width, source_count = len(dense[0]["bias"]), len(dense)
        block_diagonal = np.vstack(
            [
                np.kron(row, each["kernel"])
                for row, each in zip(np.eye(source_count), dense, strict=True)
            ]
        )
        yield make_affine_layer(block_diagonal, np.concatenate([each["bias"] for each in dense]))
        yield SubwordLayer(encoder.options.activation)
        if encoder.options.method == "aaeme":
            sum_of_codes = np.tile(np.eye(code_width), (source_count, 1))
            yield from (make_affine_layer(sum_of_codes, np.zeros(code_width)), NORMALIZE)
    yield from (make_affine_layer(*encoder.output), NORMALIZE)
