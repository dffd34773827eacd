"""Reads one column or nested field of a Parquet file."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from jaxembed.errors import InputError
from jaxembed.io import files
from jaxembed.io.corpus import cells, columns, fields, plain
from jaxembed.options import TextOptions

_MOST_ROWS = 1 << 15


def read(path: files.PathLike, options: TextOptions) -> Iterator[Any]:
    """Gives each record's cell. A few pages are in memory at once, however large a row group is."""
    try:
        with files.open_input(path) as given, files.seekable(given, path) as raw:
            file = pq.ParquetFile(raw, buffer_size=plain.SAMPLE_BYTES, pre_buffer=False)
            if not file.metadata.num_rows:
                return
            if field := fields.resolve_in_schema(file.schema_arrow, options.text_column):
                column = ".".join(field)  # Reads none of a struct's other fields.
            else:
                head = next(file.iter_batches(columns.SAMPLE_ROWS, use_threads=False))
                field = fields.choose_field(cells.sample_of(head), options, path)
                column = field[0]
            head = next(file.iter_batches(columns.SAMPLE_ROWS, columns=[column]))
            rows = min(1 + plain.CHUNK_BYTES * len(head) // max(head.nbytes, 1), _MOST_ROWS)
            for batch in file.iter_batches(rows, columns=[column], use_threads=False):
                yield from cells.from_arrow(batch[field[0]], field[1:])
    except pa.ArrowException as error:
        raise InputError(f"{path}: is damaged, or is not Parquet: {error}") from error
