"""Converts `MappedSubwords` to the settings and arrays of a native file, and back."""

from typing import Any

import numpy as np

from jaxembed.host.mapped_subwords import MappedSubwords, SubwordLayer
from jaxembed.host.ngrams import Subwords
from jaxembed.io import native

KEY = "mapped_subwords"
_LAYER_ARRAYS = "matrix", "offset"


def serialize_subwords(subwords: MappedSubwords) -> tuple[Any, dict[str, np.ndarray]]:
    """Returns the settings to store under `KEY`, and the arrays, whose names start with `KEY`."""
    arrays: dict[str, np.ndarray | None] = {}

    def serialize_node(node: Subwords | MappedSubwords | int, prefix: str) -> Any:
        if isinstance(node, int):
            return node
        if isinstance(node, Subwords):
            arrays.update({f"{prefix}.ngrams": node.vectors, f"{prefix}.hashes": node.hashes})
            return {"shortest": node.shortest, "longest": node.longest, "length": node.length}
        for index, layer in enumerate(node.layers):
            arrays.update({f"{prefix}.layer{index}.{n}": getattr(layer, n) for n in _LAYER_ARRAYS})
        return {
            "sources": [
                serialize_node(s, f"{prefix}.source{i}") for i, s in enumerate(node.sources)
            ],
            "layers": [[layer.operation, layer.factors] for layer in node.layers],
            "length": node.length,
        }

    settings = serialize_node(subwords, KEY)
    return settings, {name: array for name, array in arrays.items() if array is not None}


def deserialize_subwords(settings: Any, arrays: native.Arrays, prefix: str = KEY) -> Any:
    """Inverts `serialize_subwords`. Call it inside `native.interpreting`."""
    if isinstance(settings, int):
        return settings
    if "sources" not in settings:
        hashes = arrays.get(f"{prefix}.hashes")
        return Subwords(arrays[f"{prefix}.ngrams"], hashes=hashes, **settings)
    sources = tuple(
        deserialize_subwords(source, arrays, f"{prefix}.source{index}")
        for index, source in enumerate(settings["sources"])
    )
    layers = []
    for index, (operation, factors) in enumerate(settings["layers"]):
        matrix, offset = (arrays.get(f"{prefix}.layer{index}.{name}") for name in _LAYER_ARRAYS)
        layers.append(SubwordLayer(operation, matrix, offset, factors))
    return MappedSubwords(sources, tuple(layers), settings["length"])
