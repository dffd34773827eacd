"""Turns nested arrays into the named arrays of a native file, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxembed.host.samples import Sample
from jaxembed.host.words import spelt
from jaxembed.io.native import Arrays, Stored
from jaxembed.workflows.runtime import late_jax as jax


def to_arrays(tree: Any) -> dict[str, np.ndarray]:
    """Names each array by its path in the tree, as in `source.matrix`."""
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def from_arrays(arrays: Arrays, like: Any) -> Any:
    """Fills a tree with stored arrays, or raises an error if they are not exactly what it wants.

    The leaves of `like` give the wanted shapes and types. An empty one may have any length.
    """
    wanted, structure = jax.tree.flatten_with_path(like)
    if odd := arrays.keys() ^ {_name(path) for path, _ in wanted}:
        raise ValueError(f"{min(odd)} is missing or unexpected")
    for path, leaf in wanted:
        found = arrays[_name(path)]
        shape = leaf.shape if leaf.size else (len(found), *leaf.shape[1:])
        if (found.shape, found.dtype) != (shape, leaf.dtype):
            raise ValueError(f"{_name(path)} has the wrong shape or type")
    return jax.tree.unflatten(structure, [arrays[_name(path)] for path, _ in wanted])


def with_samples(stored: Stored, samples: Mapping[str, Sample]) -> Stored:
    """Adds the rows by which a map or encoder recognises its inputs."""
    words = {"samples": {role: sample.words for role, sample in samples.items()}}
    rows = {f"samples.{role}": sample.directions for role, sample in samples.items()}
    return stored._replace(settings=stored.settings | words, arrays={**stored.arrays, **rows})


def take_samples(stored: Stored) -> tuple[dict[str, np.ndarray], dict[str, Sample]]:
    """Gives a file's other arrays, and what `with_samples` added. Version 1 has no samples."""
    arrays, listed = dict(stored.arrays), stored.settings.get("samples", {}).items()
    samples = {role: Sample(spelt(words), arrays.pop(f"samples.{role}")) for role, words in listed}
    if any(rows.ndim != 2 or len(rows) != len(words) for words, rows in samples.values()):
        raise ValueError("its samples do not match their words")
    return arrays, samples


def floats(*shape: int) -> Any:
    """A leaf for `from_arrays` that asks for float32 numbers in this shape."""
    return jax.ShapeDtypeStruct(shape, np.float32)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
