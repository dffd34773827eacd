"""Subwords of a table that `align` or `meta` derived from other tables.

Those maps normalise rows and add offsets, so they do not commute with a sum of n-gram vectors. The
n-grams therefore stay in their source's space, and each built vector is mapped as the rows were.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxembed.errors import InputError
from jaxembed.host.ngrams import Subwords, rescale_rows
from jaxembed.host.space import Space
from jaxembed.host.words import Word, spelt

Rows = Float[np.ndarray, "words _"]

_ACTIVATIONS: dict[str, Callable[[Rows], Rows]] = {
    "relu": lambda rows: np.maximum(rows, 0),
    "leaky_relu": lambda rows: np.maximum(rows, 0.01 * rows),
    "tanh": np.tanh,
    "sigmoid": lambda rows: (1 + np.tanh(rows / 2)) / 2,
    "linear": lambda rows: rows,
}


class SubwordLayer(NamedTuple):
    """One step of the map that `MappedSubwords` applies to a built vector.

    Attributes:
        operation: `affine`, `normalize`, `add_time`, `to_tangent`, an activation's name, or
            `impute`, which predicts the columns of absent sources by linear regression.
        matrix: The matrix of `affine`, or the covariance of all columns for `impute`.
        offset: The offset of `affine`, or the mean of all columns for `impute`.
        factors: The number of hyperbolic points in a row, for `add_time` and `to_tangent`.
    """

    operation: str
    matrix: Float[np.ndarray, "input output"] | None = None
    offset: Float[np.ndarray, " output"] | None = None
    factors: int = 1


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MappedSubwords:
    """Builds a word's vector from the source tables' n-grams, and maps it as their rows were.

    Attributes:
        sources: The subwords of each source table. An integer is the width of a source without any.
        layers: The map, which takes the sources' built vectors side by side.
        length: If set, the norm that the result is rescaled to, as after a change of coordinates.
    """

    sources: tuple["Subwords | MappedSubwords | int", ...]
    layers: tuple[SubwordLayer, ...]
    length: float | None = None

    def __post_init__(self) -> None:
        if all(isinstance(source, int) for source in self.sources):
            raise InputError("`sources` must include subwords")
        self.build([])  # Raises if an operation is unknown or the layers' shapes do not match.

    def __repr__(self) -> str:
        sources = (repr(source) for source in self.sources if not isinstance(source, int))
        return f"MappedSubwords({', '.join(sources)})"

    @property
    def shortest(self) -> int:
        """The minimum n-gram length of any source."""
        return min(source.shortest for source in self.sources if not isinstance(source, int))

    @property
    def longest(self) -> int:
        """The maximum n-gram length of any source."""
        return max(source.longest for source in self.sources if not isinstance(source, int))

    @property
    def width(self) -> int:
        """The width of a built vector, without time coordinates."""
        return self.build([]).shape[1]

    def build(self, words: Iterable[Word]) -> Float[np.ndarray, "words flat"]:
        """Returns each word's vector; zeros if no source knows any of its n-grams."""
        spellings = spelt(words)
        parts = [
            np.zeros((len(spellings), source), np.float32)
            if isinstance(source, int)
            else source.build(spellings)
            for source in self.sources
        ]
        present = np.stack([part.any(axis=1) for part in parts], axis=1)
        rows, widths = np.hstack(parts), [part.shape[1] for part in parts]
        for layer in self.layers:
            rows = _apply_layer(layer, rows, present, widths)
        if not np.isfinite(rows).all():
            raise InputError("the table is damaged: its subwords' map holds NaN or infinity")
        rows = rows if self.length is None else rescale_rows(rows, self.length)
        return np.where(present.any(axis=1, keepdims=True), rows, 0).astype(np.float32)


def _apply_layer(
    layer: SubwordLayer, rows: Rows, present: Bool[np.ndarray, "words sources"], widths: list[int]
) -> Rows:
    match layer:
        case SubwordLayer("affine", np.ndarray() as matrix, np.ndarray() as offset):
            return rows @ matrix + offset
        case SubwordLayer("impute", np.ndarray() as covariance, np.ndarray() as mean):
            return _impute_sources(rows - mean, covariance, present, widths) + mean
        case SubwordLayer("normalize"):
            return rescale_rows(rows, 1)
        case SubwordLayer("add_time", factors=factors):
            return Space("lorentz", factors, rows.shape[1] + factors).with_time(rows)
        case SubwordLayer("to_tangent", factors=factors):
            points = rows.reshape(len(rows), factors, rows.shape[1] // factors)
            norms = np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), 1e-30)
            return (points * (np.arcsinh(norms) / norms)).reshape(rows.shape)
        case SubwordLayer(operation) if operation in _ACTIVATIONS:
            return _ACTIVATIONS[operation](rows)
    raise InputError(f"a subword layer has the unknown or incomplete operation {layer.operation!r}")


def _impute_sources(
    centered: Rows,
    covariance: Float[np.ndarray, "joined joined"],
    present: Bool[np.ndarray, "words sources"],
    widths: list[int],
) -> Rows:
    """Replaces the columns of absent sources by their conditional mean given the present ones."""
    for pattern in np.unique(present[present.any(axis=1) & ~present.all(axis=1)], axis=0):
        members, known = (present == pattern).all(axis=1), np.repeat(pattern, widths)
        weights = np.linalg.solve(covariance[np.ix_(known, known)], centered[members][:, known].T)
        centered[np.ix_(members, ~known)] = weights.T @ covariance[np.ix_(known, ~known)]
    return centered
