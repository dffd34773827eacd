"""Reads a corpus in CSV or TSV: one column of a table, or a basket of tokens on each line."""

import collections
import itertools
import logging
from collections.abc import Iterator
from typing import Any

from jaxembed.errors import InputError, named
from jaxembed.io import delimited, files
from jaxembed.io.corpus import columns, plain
from jaxembed.options import TextOptions

_log = logging.getLogger(__name__)


def read(path: files.PathLike, options: TextOptions, kind: str, documents: bool) -> Iterator[Any]:
    """Yields each record's cell, or each basket's tokens. `kind` is csv, tsv or baskets."""
    lines = delimited.iterate_lines(plain.whole_lines(path, options))
    first_lines = delimited.take_sample(lines)
    is_tsv = kind == "tsv" or (kind == "baskets" and files.format_suffix(path) == ".tsv")
    delimiter = "\t" if is_tsv else delimited.infer_delimiter(first_lines, "\t;,|", path) or ","
    rows = delimited.parse_rows(itertools.chain(first_lines, lines), delimiter, path)
    first_rows = list(itertools.islice(rows, len(first_lines) + 10))
    filled = [row for row in first_rows if "".join(row[1]).strip()]
    header = bool(options.header) if kind == "baskets" else options.header
    arguments = header, columns.score_labels, options.text_column, 2 * (kind != "baskets")
    if not (table := delimited.split_header(filled, str(path), *arguments)).rows:
        return
    if not table.is_certain and documents:  # A wrong choice would shift every output row.
        raise table.build_header_error()
    if not table.is_certain:
        _log.warning(f"{path}: reads line {table.rows[0][0]} as data; see {named('header')}")
    delimited.log_skipped_rows(filled, [line_number for line_number, _ in table.rows], path)
    start = max((n for n, _ in filled if n < table.rows[0][0]), default=0)
    rows = itertools.chain((row for row in first_rows if row[0] > start and row[1]), rows)
    is_inferred = options.input_format == "auto" and options.text_column is None
    if kind == "baskets" or (is_inferred and _are_baskets(table)):
        _log.info(f"{path}: reads each line as a basket of tokens")
        for line_number, cells in rows:
            if "\n" in "".join(cells):
                raise InputError(f"{path}, line {line_number}: a quote is not closed on its line")
            yield [delimited.strip_float_suffix(cell) for cell in map(str.strip, cells) if cell]
        return
    width = len(table.labels) or delimited.get_usual_width(table.rows)
    names = [n if table.labels.count(n) == 1 else "" for n in table.labels or [""] * width]
    sample = {name or str(i + 1): table.get_column(i) for i, name in enumerate(names)}
    index = list(sample).index(columns.choose(sample, options.text_column, path))
    for line_number, cells in rows:
        if len(cells) == width and (cells != table.labels or width == 1):
            yield cells[index]
        elif cells == table.labels:
            _log.info(f"{path}: skips line {line_number}, which repeats the header")
        elif cells[1:] or "".join(cells).strip():
            advice = f"quote cells that hold {delimiter!r}, or see {named('input_format')}"
            cause = f"found {len(cells)} cells, expected {width}; {advice}"
            raise InputError(f"{path}, line {line_number}: {cause}")


def _are_baskets(table: delimited.Table) -> bool:
    """Returns whether the columns have no meaning of their own, since values move between them."""
    baskets = [cells for _, cells in map(delimited.trim_row, table.rows)]
    cells = [(index, item) for basket in baskets for index, item in enumerate(basket)]
    column_counts = collections.Counter(item for _, item in set(cells))
    shared = [index for index, item in cells if column_counts[item] > 1]
    # A table's missing values leave gaps, while a basket's padding follows its last item.
    if any(map(columns.is_text_label, table.labels)) or 10 * sum(
        "" in basket for basket in baskets
    ) > len(baskets):
        return False
    size, count = collections.Counter(map(len, baskets)).most_common(1)[0]
    if count >= 0.9 * len(baskets):  # Short rows of one size may be edges or events.
        return len(set(shared)) >= size > 3
    is_ragged = len({len(cells) for _, cells in table.rows}) > 1
    return 4 * len(shared) > len(cells) or (is_ragged and " " not in "".join(column_counts))
