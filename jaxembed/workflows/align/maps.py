"""The map that an alignment fits, and its file."""

import dataclasses
import functools

import numpy as np

from jaxembed import geometry
from jaxembed.core.affine import Projection
from jaxembed.errors import InputError, named
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.mapped_subwords import MappedSubwords
from jaxembed.host.samples import Sample, check
from jaxembed.host.space import Space
from jaxembed.io import native
from jaxembed.io.vectors.loading import Vectors
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.runtime import repeatable, trees
from jaxembed.workflows.runtime.chunked import map_chunks
from jaxembed.workflows.subword_layers import make_transform_layers

KIND = "map"
_CHUNK_ROWS = 2048


def project(table: Embeddings, fitted: Projection | None) -> Embeddings:
    """Maps a table's rows and subwords. Without a projection, the table stays as it is."""
    if fitted is None:
        return table
    space = geometry.get(table.geometry, table.factors)
    transform = functools.partial(repeatable.jit(geometry.transform, "space"), fitted, space=space)
    vectors = map_chunks(transform, _CHUNK_ROWS, table.vectors)
    subwords = None
    if table.subwords:
        subwords = MappedSubwords((table.subwords,), make_transform_layers(fitted, table.space))
    return dataclasses.replace(table, vectors=vectors, flattened=None, subwords=subwords)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Map:
    """Takes each language of an alignment, or *side*, into the shared space.

    Attributes:
        shared: That space.
        projections: The map of each side: `source` (or `source1`, `source2`, ...) and `target`.
            None leaves a side as it is.
        correlations: CCA's, for each source that it was used on.
        samples: A few rows of each side's table, by which `apply` recognises it.
    """

    shared: Space
    projections: dict[str, Projection | None]
    correlations: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    samples: dict[str, Sample] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Map({' and '.join(self.projections)} to {self.shared})"

    def apply(self, table: Vectors, side: str = "source", *, force: bool = False) -> Embeddings:
        """Maps words from one side's original space. `force` skips the check that they are."""
        if side not in self.projections:
            sides = ", ".join(self.projections)
            raise InputError(f"{named('side')} must be one of {sides}, not {side!r}")
        table, fitted = open_table(table), self.projections[side]
        wanted = self.shared if fitted is None else self.shared._replace(width=len(fitted.matrix))
        if not force:
            check(table, side, self.samples, f"add {named('side', '{}')}")
        if table.space != wanted:
            raise InputError(f"the map's {side} takes {wanted}, not {table.space}")
        return project(table, fitted)


def to_stored(fitted: Map) -> native.Stored:
    """Gives the contents of a map's file."""
    arrays = trees.to_arrays(fitted.projections)
    arrays |= {f"{side}.correlations": values for side, values in fitted.correlations.items()}
    settings = {"shared": fitted.shared._asdict(), "sides": list(fitted.projections)}
    return trees.with_samples(native.Stored(KIND, settings, arrays), fitted.samples)


def from_stored(stored: native.Stored) -> Map:
    """Rebuilds a map from the contents of its file."""
    shared = Space(**stored.settings["shared"]).checked()
    arrays, samples = trees.take_samples(stored)
    sides = stored.settings["sides"]
    correlations = {
        side: arrays.pop(name).ravel()
        for side in sides
        if (name := f"{side}.correlations") in arrays
    }

    def like(side: str) -> object:
        if side == "target" and "target.matrix" not in arrays:
            return None
        shapes = (len(arrays[f"{side}.matrix"]), shared.width), (shared.width,)
        return Projection._make(trees.floats(*shape) for shape in shapes)

    projections = trees.from_arrays(arrays, {side: like(side) for side in sides})
    return Map(shared, {side: projections[side] for side in sides}, correlations, samples)
