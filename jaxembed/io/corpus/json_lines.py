"""Reads one field of a file that has a JSON record on each line."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from jaxembed.errors import InputError
from jaxembed.host.words import is_word
from jaxembed.io import files
from jaxembed.io.corpus import cells, columns, fields, plain
from jaxembed.io.text import decode
from jaxembed.options import TextOptions

_ARRAY = "holds one JSON array; write a record on each line, as to_json(lines=True) does"


def read(path: files.PathLike, options: TextOptions) -> Iterator[Any]:
    """Gives each record's cell. A record that is itself a text or a list is its own."""
    texts = plain.whole_lines(path, options)
    start = next(texts, b"")
    if files.format_suffix(path) == ".json" and start.lstrip().startswith(b"["):
        raise InputError(f"{path}: {_ARRAY}")
    first = [r for _, r in itertools.islice(_records(start, 1, path), columns.SAMPLE_ROWS)]
    field: fields.FieldPath = ()
    schema, line = None, 1
    if keyed := [record for record in first if isinstance(record, dict)]:
        field = fields.choose_field(columns.sample_of(keyed), options, path)
        schema = _build_schema(keyed, field)
    for text in itertools.chain([start], texts):
        yield from (schema and _by_arrow(text, schema, field)) or _by_line(text, line, field, path)
        line += text.count(b"\n")


def _build_schema(records: list[dict[str, Any]], field: fields.FieldPath) -> pa.Schema:
    """Returns a schema of `field` alone. Arrow rejects it if the path runs through a list."""
    field_type = _type_of(fields.get_field(record, field) for record in records)
    for key in reversed(field):
        field_type = pa.struct([(key, field_type)])
    return pa.schema(field_type)


def _type_of(sample: Iterable[Any]) -> pa.DataType:
    tokens = next((cell for cell in sample if isinstance(cell, list) and cell), None)
    if tokens is None:
        return pa.string()
    return pa.list_(pa.string() if isinstance(tokens[0], str) else pa.int64())


def _by_arrow(text: bytes, schema: pa.Schema, field: fields.FieldPath) -> Iterable[Any] | None:
    """Is fast, but takes only cells of one type, and cannot say on which line a fault is."""
    with contextlib.suppress(pa.ArrowException):
        table = pa.json.read_json(
            pa.BufferReader(text),
            pa.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        return cells.from_arrow(table[0].combine_chunks(), field[1:])
    return None


def _by_line(
    text: bytes, line: int, field: fields.FieldPath, path: files.PathLike
) -> Iterator[Any]:
    for number, record in _records(text, line, path):
        cell = fields.get_field(record, field) if isinstance(record, dict) else record
        is_tokens = isinstance(cell, list) and all(t is None or is_word(t) for t in cell)
        if not (is_tokens or isinstance(cell, str) or cell is None or cell != cell):
            found = json.dumps(cell)[:40]
            raise InputError(f"{path}, line {number}: expected text or tokens, not {found}")
        yield cell


def _records(text: bytes, first: int, path: files.PathLike) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split(b"\n"), first):
        if line.strip():
            try:
                yield number, json.loads(decode(line), strict=False)
            except (ValueError, RecursionError) as error:
                cause = re.sub(r": line 1 (column \d+).*", r" at \1", str(error))
                raise InputError(f"{path}, line {number}: is no JSON record: {cause}") from error
