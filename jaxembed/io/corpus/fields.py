"""Selects a nested field of records by a dotted name such as `meta.text`."""

import collections
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from jaxembed.errors import InputError, named
from jaxembed.io.corpus import columns
from jaxembed.options import TextOptions

# A column's name, followed by the keys inside it.
FieldPath = tuple[Any, ...]

_MAX_NESTED_FIELDS = 200  # Objects that are keyed by ids would give a field for each id.
_MAX_DEPTH = 8
_SEQUENCES = (list, tuple, np.ndarray)


def choose_field(sample: columns.Sample, options: TextOptions, source: object) -> FieldPath:
    """Returns the path of the column or nested field that `columns.choose` selects."""
    name = options.text_column
    nested = collections.Counter[FieldPath]()
    if not options.is_legacy:
        for column, cells in sample.items():
            for cell in cells:
                nested.update(dict.fromkeys(_find_leaves(cell, (column,)), 1))
    parents = {path[0] for path in nested}
    # Nested fields come last, so that a column's number is the same with and without them.
    paths = {column: (column,) for column in sample if name is not None or column not in parents}
    for index, path in enumerate(nested):
        if (dotted := ".".join(map(str, path))) == name or index < _MAX_NESTED_FIELDS:
            paths.setdefault(dotted, path)
    flat_sample = {
        dotted: [get_field(cell, path[1:]) for cell in sample[path[0]]]
        for dotted, path in paths.items()
    }
    path = paths[columns.choose(flat_sample, name, source)]
    if len(path) == 1 and path[0] in parents:
        children = [
            str(dotted) for dotted, child in paths.items() if child[1:] and child[0] == path[0]
        ]
        raise InputError(
            f"{source}: the column '{path[0]}' holds objects; give one of its fields as "
            f"{named('text_column')}: {', '.join(children[:10])}"
        )
    return path


def get_field(value: Any, path: FieldPath) -> Any:
    """Returns the value at `path`, or None. A list of objects gives the list of their values."""
    if not path:
        return value
    if isinstance(value, Mapping):
        return get_field(value.get(path[0]), path[1:])
    if not isinstance(value, _SEQUENCES):
        return None
    values = []
    for item in value:
        found = get_field(item, path)
        values += list(found) if isinstance(found, _SEQUENCES) else [found]
    return values


def resolve_in_schema(schema: pa.Schema, name: str | None) -> FieldPath | None:
    """Returns the path of the column or struct field `name`, unless it is missing or has fields."""
    if name is None:
        return None
    path = (name,) if name in schema.names else tuple(name.split("."))
    field_type = pa.struct(schema)
    for key in path:
        if not pa.types.is_struct(field_type) or field_type.get_field_index(key) < 0:
            return None
        field_type = field_type.field(key).type
    element_type = getattr(field_type, "value_type", field_type)
    return None if pa.types.is_nested(element_type) else path


def _find_leaves(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Yields the path of each field inside `value` that holds no object."""
    if isinstance(value, Mapping) and len(path) < _MAX_DEPTH:
        for key, child in value.items():
            yield from _find_leaves(child, (*path, key))
    elif isinstance(value, _SEQUENCES) and len(value) and isinstance(value[0], Mapping):
        for item in value[: columns.SAMPLE_ROWS]:
            yield from _find_leaves(item, path)
    elif len(path) > 1 and value is not None:
        yield path
