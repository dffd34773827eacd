"""Turns the cells of a column, each a text or a list of tokens, into chunks."""

import contextlib
import itertools
import logging
import math
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxembed.errors import InputError
from jaxembed.host.printing import counted
from jaxembed.host.tokenizer import BOUNDARY
from jaxembed.host.words import spelt
from jaxembed.io import arrow
from jaxembed.io.corpus import columns, fields, plain
from jaxembed.io.corpus.list_elements import are_texts
from jaxembed.io.corpus.tokens import END, Chunk, Lists, Tokens
from jaxembed.io.text import decode, encode, with_line_feeds
from jaxembed.options.text import ListElements

_log = logging.getLogger(__name__)

_BREAK = f" {BOUNDARY} "  # Replaces a line break inside a document.
_BATCH = 64
_SAMPLE_ELEMENTS = 20
_LIST_CHUNKS = 3  # Lists are split faster than text, so larger chunks spare more lookups.


def chunks(
    cells: Iterable[Any],
    name: object,
    *,
    documents: bool,
    from_column: bool = True,
    list_elements: ListElements = "auto",
) -> Iterator[Chunk]:
    """Gives each cell a line of its own if they are `documents`, and else ends it with a blank one.

    In place of a cell there may be an Arrow array of lists. Only `from_column` can a text be a list
    that was written out. `list_elements` says whether lists hold tokens or texts.
    """
    reader = _Reader(name, documents)
    cells = iter(cells)
    # An iterator of tokens may be valid only until the next cell is taken.
    sampled = (list(cell) if isinstance(cell, Iterator) else cell for cell in cells)
    first = list(itertools.islice(sampled, 1))
    if not any(isinstance(cell, pa.Array) for cell in first):
        first += itertools.islice(sampled, columns.SAMPLE_ROWS)
    cells = itertools.chain(first, cells)
    if from_column:
        reader.read_list = columns.list_reader(first)
    if list_elements == "texts" or (
        list_elements == "auto" and are_texts(_sample_elements(first, reader.read_list), name)
    ):
        reader.joins_elements = True
        cells = itertools.chain.from_iterable(map(_unpack_lists, cells))
    for kind, batches in itertools.groupby(reader.batches(cells), type):
        run: Any = batches
        yield from plain.checked(run, name, documents=documents) if kind is bytes else run
    if reader.nulls:
        _log.warning(f"{name}: has {counted(reader.nulls, 'null or empty value')}")


def _sample_elements(cells: list[Any], read_list: Callable[[str], list[str]] | None) -> list[str]:
    """Returns the non-blank strings at the start of each of the first lists among `cells`."""
    elements: list[Any] = []
    for cell in cells:
        if isinstance(cell, pa.ListArray | pa.LargeListArray):
            lists = pc.list_slice(cell[: columns.SAMPLE_ROWS], 0, _SAMPLE_ELEMENTS)
            elements += _values(lists.flatten())
        elif isinstance(cell, str) and read_list:
            with contextlib.suppress(ValueError):  # The reader reports it, with its record.
                elements += read_list(cell)[:_SAMPLE_ELEMENTS]
        elif isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) == 1:
            elements += list(cell[:_SAMPLE_ELEMENTS])
    return [element for element in elements if isinstance(element, str) and element.strip()]


def from_arrow(column: pa.Array, path: fields.FieldPath = ()) -> Iterable[Any]:
    """Gives the cells of an Arrow column, or of its nested field at `path`, for `chunks`.

    Token lists stay in Arrow, which is faster.
    """
    kind = column.type
    if pa.types.is_dictionary(kind):
        return from_arrow(column.dictionary_decode(), path)
    if path and pa.types.is_struct(kind):
        return from_arrow(pc.struct_field(column, [path[0]]), path[1:])
    if path:
        return [fields.get_field(cell, path) for cell in _values(column)]
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        if pa.types.is_dictionary(kind.value_type):
            return [column.cast(pa.large_list(kind.value_type.value_type))]
        return [column] if not pa.types.is_nested(kind.value_type) else column.to_pylist()
    return _values(column)


def sample_of(batch: pa.RecordBatch) -> columns.Sample:
    """Gives the cells of some records by column. Those of a date or the like are left out."""
    return {
        name: [] if pa.types.is_temporal(column.type) else _values(column)
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    }


def _values(array: pa.Array) -> list[Any]:
    """Converts to Python's values. Arrow itself would refuse bytes that are not UTF-8."""
    if array.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        found = array.cast(pa.large_binary()).to_pylist()
        return [decode(cell) if cell else None for cell in found]
    return array.to_pylist(maps_as_pydicts="lossy")


def _unpack_lists(cell: Any) -> Iterable[Any]:
    """Returns the rows of an Arrow array of lists, or else `[cell]`."""
    if not isinstance(cell, pa.ListArray | pa.LargeListArray):
        return [cell]
    values = iter(_values(cell.flatten()))
    return [list(itertools.islice(values, size or 0)) for size in cell.value_lengths().to_pylist()]


class _Reader:
    """Gathers cells into bytes of text or into chunks of tokens, and counts those that are null."""

    def __init__(self, name: object, documents: bool) -> None:
        self.nulls, self._name, self._documents = 0, name, documents
        self.read_list: Any = None
        self.joins_elements = False  # Whether a list's elements are paragraphs of one text.
        self._parts: list[str] = []
        self._tokens = 0  # How many tokens and line ends the parts hold, if they are lists.
        self._size = self._records = 0

    def batches(self, cells: Iterable[Any]) -> Iterator[bytes | Lists | Tokens]:
        for kind, run in itertools.groupby(cells, type):
            is_tokens = kind is list and not self.joins_elements
            while is_tokens and (lists := list(itertools.islice(run, _BATCH))):
                yield from self._add_lists(lists)
            for cell in map(self._plain, run):
                if self.joins_elements and isinstance(cell, list):
                    cell = "\n\n".join(self._spelt(cell, self._records + 1))
                if isinstance(cell, list):
                    yield from self._add_lists([cell])
                elif isinstance(cell, str):
                    if self._tokens or self._size >= plain.CHUNK_BYTES:
                        yield from self._flushed()
                    self._parts.append(cell)
                    self._size += len(cell) + 1
                    self._records += 1
                else:
                    yield from self._flushed()
                    yield self._from_arrow(cell)
        yield from self._flushed()

    def _add_lists(self, lists: list[list[Any]]) -> Iterator[bytes | Lists]:
        if not self._tokens or self._size >= _LIST_CHUNKS * plain.CHUNK_BYTES:
            yield from self._flushed()
        try:
            clean = all(lists) and all(map(all, lists))
            part = "\0\0".join(map("\0".join, lists)) + "\0" if clean else None
        except (TypeError, ValueError):
            part = None
        if part is None:
            lists = [self._spelt(tokens, n) for n, tokens in enumerate(lists, self._records + 1)]
            part = "\0".join("\0".join([*tokens, END]) for tokens in lists)
        self._parts.append(part)
        self._tokens += sum(map(len, lists)) + len(lists)
        self._size += len(part) + len(lists)
        self._records += len(lists)

    def _plain(self, cell: Any) -> Any:
        """Gives a cell as a string or as tokens. A null one is like its neighbours, but empty."""
        if isinstance(cell, str) and cell:
            try:
                return self.read_list(cell) if self.read_list else cell
            except ValueError as error:
                raise InputError(f"{self._name}, record {self._records + 1}: {error}") from error
        missing = isinstance(cell, float) and math.isnan(cell)
        if cell is None or missing or isinstance(cell, str) or type(cell).__name__ == "NAType":
            self.nulls += 1
            return [] if self._tokens or self.read_list else ""
        if isinstance(cell, bytes | Mapping) or not isinstance(cell, Iterable):
            cause = f"expected text or a list of tokens, not {reprlib.repr(cell)}"
            raise InputError(f"{self._name}, record {self._records + 1}: {cause}")
        if isinstance(cell, pa.ListArray | pa.LargeListArray):
            return cell
        return cell.tolist() if isinstance(cell, np.ndarray) else list(cell)

    def _spelt(self, tokens: list[Any], number: int) -> list[str]:
        try:
            found = list(filter(None, spelt([token for token in tokens if token is not None])))
        except InputError as error:
            raise InputError(f"{self._name}, record {number}: {error}") from None
        self.nulls += len(tokens) - len(found)
        return found

    def _flushed(self) -> Iterator[bytes | Lists]:
        parts, tokens, self._tokens = self._parts, self._tokens, 0
        if tokens:
            data = self._encoded("\0".join([*parts, ""]))
            if np.count_nonzero(np.frombuffer(data, np.uint8)) != len(data) - tokens:
                raise InputError(f"{self._name}: a token holds a NUL character")
            yield Lists(data)
        elif parts:
            end = "\n" if self._documents else "\n\n"
            parts = [text.replace("\0", " ") for text in parts]
            if self._documents:
                parts = [text.replace("\n", _BREAK).replace("\r", _BREAK) for text in parts]
            yield with_line_feeds(self._encoded(end.join([*parts, ""])))
        self._parts, self._size = [], 0

    def _encoded(self, text: str) -> bytes:
        try:
            return encode(text)
        except UnicodeEncodeError as error:
            near = ascii(text[max(0, error.start - 20) : error.end])
            raise InputError(f"{self._name}: has half of a character, at {near}") from error

    def _from_arrow(self, lists: pa.Array) -> Tokens:
        encoded = lists.flatten().dictionary_encode(null_encoding="encode")
        distinct = [END if token is None else token for token in _values(encoded.dictionary)]
        try:
            spellings = spelt([*distinct, END])
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from None
        ends = np.cumsum([length or 0 for length in lists.value_lengths().to_pylist()], dtype=int)
        positions = np.insert(arrow.to_numpy(encoded.indices, np.int32), ends, len(distinct))
        empty = np.array([token == END for token in distinct] + [False]).take(positions)
        self.nulls += lists.null_count + int(empty.sum())
        return Tokens(spellings, positions[~empty])
