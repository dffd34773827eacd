"""Translates the pure JAX maps into the layers that `MappedSubwords` evaluates in NumPy."""

from typing import Any

import numpy as np

from jaxembed.core.affine import Projection
from jaxembed.host.mapped_subwords import SubwordLayer
from jaxembed.host.space import Space

NORMALIZE = SubwordLayer("normalize")


def make_affine_layer(matrix: Any, offset: Any, operation: str = "affine") -> SubwordLayer:
    """Copies `matrix` and `offset` to the host as float32."""
    return SubwordLayer(operation, np.asarray(matrix, np.float32), np.asarray(offset, np.float32))


def make_transform_layers(projection: Projection, space: Space) -> tuple[SubwordLayer, ...]:
    """Returns the equivalent of `geometry.transform` for rows without time coordinates."""
    if space.geometry == "euclidean":
        return NORMALIZE, make_affine_layer(*projection), NORMALIZE
    matrix, offset = map(np.asarray, projection)
    drop_time = space._replace(width=len(offset)).without_time
    add_time = SubwordLayer("add_time", factors=space.factors)
    return add_time, make_affine_layer(drop_time(matrix), drop_time(offset[None])[0])
