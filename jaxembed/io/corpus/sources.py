"""Takes text as users give it, in files or in memory, and hands it on in chunks."""

import collections
import dataclasses
import importlib
import itertools
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from jaxembed.errors import InputError, named
from jaxembed.host.printing import counted
from jaxembed.host.threads import core_count
from jaxembed.host.words import Word, listed
from jaxembed.io import files
from jaxembed.io.corpus import cells, columns, detection, fields, markup, paths, plain
from jaxembed.io.corpus.tokens import Chunk, Text
from jaxembed.io.vectors.foreign import Frame
from jaxembed.options import TextOptions

Source = files.PathLike | Iterable[files.PathLike | Iterable[Word] | Mapping[str, Any]] | Frame

_log = logging.getLogger(__name__)

_MAX_CHUNK_GROWTH = 8
_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "tsv"}
_FORMATS |= dict.fromkeys([".parquet", ".pq"], "parquet")
_MARKUP_FORMATS = {
    **dict.fromkeys([".conllu", ".conllup", ".conllx", ".conll"], "conll"),
    **dict.fromkeys([".srt", ".vtt", ".sbv"], "subtitles"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html"),
}


class FileNames(list[str]):
    """Strings that are known to be the names of files, folders or patterns."""


@dataclasses.dataclass(frozen=True)
class Found:
    """A source that has been sorted out: its files, or else its `rows` in memory."""

    name: str
    paths: list[files.PathLike]
    rows: Any = None

    @property
    def is_repeatable(self) -> bool:
        """Whether the source can be read again, unlike a pipe or a generator."""
        if self.paths:
            return all(os.path.isfile(files.on_disk(path)) and path != "-" for path in self.paths)
        return isinstance(self.rows, list | tuple | Frame)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.paths or self.rows)


def find(source: Source, *, documents: bool = False) -> Found:
    """Tells files from data in memory. Among `documents`, a string is never a file's name."""
    name = "the documents" if documents else "the corpus"
    if isinstance(source, Found):
        return source
    if documents and isinstance(source, str) and os.path.isfile(source):
        raise InputError(f"{source}: could be a file or a text; give a pathlib.Path, or a list")
    if isinstance(source, Frame) or _is_arrow_table(source):
        return Found(name, [], source)
    if isinstance(source, FileNames) or (isinstance(source, str) and not documents):
        return _of_files(listed(source))
    if isinstance(source, str | os.PathLike):
        source = [source]
    elif isinstance(source, bytes | Mapping) or not isinstance(source, Iterable):
        kinds = "files, strings, token lists, dict rows or a frame"
        raise InputError(f"{name} must be {kinds}, not {type(source).__name__}")
    items: Iterator[Any] = iter(source)
    first = list(itertools.islice(items, 1))
    if first and isinstance(first[0], str) and not documents:
        first += itertools.islice(items, columns.SAMPLE_ROWS)
    if first and (isinstance(first[0], os.PathLike) or (not documents and _are_names(first))):
        return _of_files(itertools.chain(first, items))
    if isinstance(source, list | tuple):
        return Found(name, [], source)
    return Found(name, [], map(_copied, itertools.chain(first, items)))


def _of_files(names: Iterable[files.PathLike]) -> Found:
    return Found(*paths.find_files(names))


def chunks(source: Found, options: TextOptions, *, documents: bool = False) -> Iterator[Chunk]:
    """Reads a source. If it is `documents`, each line or record is one line, and one only."""
    if not source.paths:
        return _from_memory(source, options, documents)
    formats = [_format(path, options) for path in source.paths]
    if set(formats) <= {"text", "baskets", *markup.PARSERS}:
        options.refuse_unused(["text_column"], f"on {formats[0]}; see {named('input_format')}")
    if options.list_elements == "texts" and set(formats) <= {"text", *markup.PARSERS}:
        options.refuse_unused(["list_elements"], f"on {formats[0]}; see {named('input_format')}")
    unmerged = _read_files(source, formats, options, documents)
    return _merge_texts(unmerged, 1 if documents else core_count())


def _copied(row: Any) -> Any:
    """A generator may fill the same list, dict or array again."""
    return row.copy() if type(row) in (list, dict, np.ndarray) else row


def _are_names(items: list[Any]) -> bool:
    """Texts have spaces, and are not found on disk."""
    names = files.paths_among(*items)
    spaced = [name for name in names if isinstance(name, str) and len(name.split()) > 1]
    if not spaced or not isinstance(items[0], str):
        return len(names) == len(items)
    named_like_files = all(re.search(r"\.[a-zA-Z]\w{1,6}$", name) for name in spaced)
    return named_like_files or any(map(os.path.exists, spaced))


def _is_arrow_table(source: Any) -> bool:
    """Whether this is a table of Arrow's, Polars's or the like."""
    return hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema")


def _format(path: files.PathLike, options: TextOptions) -> str:
    if options.input_format != "auto":
        return options.input_format
    formats = _FORMATS if options.is_legacy else _FORMATS | _MARKUP_FORMATS
    return formats.get(files.format_suffix(files.with_member(path)), "text")


def _read_files(
    source: Found, formats: list[str], options: TextOptions, documents: bool
) -> Iterator[Chunk]:
    """Reads each file, and then logs one note for each markup format, however many files had it."""
    file_counts = collections.Counter[str]()
    skipped = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for path, kind in zip(source.paths, formats, strict=True):
        if kind != "text" and kind not in markup.PARSERS:
            yield from _read_records(path, kind, options, documents)
            continue
        texts = plain.read_texts(path, options, documents=documents)
        start = next(texts, b"")
        if kind == "text" and options.input_format == "auto":
            if options.is_legacy:
                detection.refuse_json_records(start, path)
            else:
                kind = detection.detect_format(start, path)
        texts = itertools.chain(filter(None, [start]), texts)
        if kind == "text":
            yield from plain.checked(texts, path, documents=documents)
            continue
        file_counts[kind] += 1
        records = markup.read_records(
            markup.MarkupFile(path, texts, documents, skipped[kind]), kind
        )
        yield from cells.chunks(
            records, path, documents=documents, from_column=False, list_elements="tokens"
        )
    for kind, file_count in file_counts.items():
        items = ", ".join(counted(count, item) for item, count in skipped[kind].items() if count)
        _log.info(
            f"{source.name}: reads {markup.PARSERS[kind][1]} in {counted(file_count, 'file')}"
            f"{f', and skips {items}' if items else ''}; {named('input_format', 'text')} keeps all"
        )


def _read_records(
    path: files.PathLike, kind: str, options: TextOptions, documents: bool
) -> Iterator[Chunk]:
    # Arrow's readers take a while to import, which plain text need not wait for.
    module = {"jsonl": "json_lines", "parquet": "parquet"}.get(kind, "delimited")
    read = importlib.import_module(f"{__package__}.{module}").read
    found = read(path, options, kind, documents) if module == "delimited" else read(path, options)
    # The cells of a basket are its items, however long their names are.
    elements = (
        "tokens" if kind == "baskets" and options.list_elements == "auto" else options.list_elements
    )
    return cells.chunks(found, path, documents=documents, list_elements=elements)


def _from_memory(source: Found, options: TextOptions, documents: bool) -> Iterator[Chunk]:
    name, rows = source.name, source.rows
    if options.input_format not in ("auto", "text"):
        options.refuse_unused(["input_format"], "on data in memory")
    if isinstance(rows, Frame):
        head = rows.head(columns.SAMPLE_ROWS)  # type: ignore[attr-defined]
        sample = {label: list(column) for label, column in head.items()}
        column, *keys = fields.choose_field(sample, options, name)
        found = rows[column]  # type: ignore[index]
        if keys:
            found = (fields.get_field(cell, tuple(keys)) for cell in found)
    elif _is_arrow_table(rows):
        found = _arrow_column(pa.RecordBatchReader.from_stream(rows), options, name)
    else:
        first = list(itertools.islice(rows := iter(rows), 1))
        if not (first and isinstance(first[0], Mapping)):
            options.refuse_unused(["text_column"], "on strings and token lists")
            every = itertools.chain(first, rows)
            return cells.chunks(
                every,
                name,
                documents=documents,
                from_column=False,
                list_elements=options.list_elements,
            )
        found = _dict_column(itertools.chain(first, rows), options, name)
    return cells.chunks(found, name, documents=documents, list_elements=options.list_elements)


def _dict_column(rows: Iterator[Any], options: TextOptions, name: str) -> Iterator[Any]:
    def checked(number: int, row: Any) -> Mapping[Any, Any]:
        if not isinstance(row, Mapping):
            raise InputError(f"{name}, record {number}: expected a dict, as the first one is")
        return row

    records = itertools.starmap(checked, enumerate(rows, 1))
    first = list(itertools.islice(records, columns.SAMPLE_ROWS))
    path = fields.choose_field(columns.sample_of(first), options, name)
    return (fields.get_field(record, path) for record in itertools.chain(first, records))


def _arrow_column(batches: Iterable[Any], options: TextOptions, name: str) -> Iterator[Any]:
    path, size = None, 20 * columns.SAMPLE_ROWS
    for batch in filter(len, batches):
        if path is None:
            sample = cells.sample_of(batch[: columns.SAMPLE_ROWS])
            path = fields.choose_field(sample, options, name)
        for start in range(0, len(batch), size):
            yield from cells.from_arrow(batch[path[0]][start : start + size], path[1:])


def _merge_texts(chunks: Iterable[Chunk], worker_count: int) -> Iterator[Chunk]:
    """Joins short texts, since each chunk costs a pass over its distinct words, under the GIL.

    With many workers that pass is the bottleneck, so chunks grow with the bytes read so far.
    """
    texts: list[Text] = []
    size = total_size = 0
    max_size = plain.CHUNK_BYTES * min(max(worker_count // 4, 1), _MAX_CHUNK_GROWTH)
    for chunk in itertools.chain(chunks, [None]):
        limit = min(max(total_size // (2 * worker_count), plain.CHUNK_BYTES), max_size)
        fits = isinstance(chunk, Text) and size + len(chunk.data) <= 1.1 * limit
        if texts and not fits:
            wrapped = any(text.wrapped for text in texts)
            parts = (d.replace(b"\n", b"\n\n") if wrapped > w else d for d, w in texts)
            yield Text(b"".join(parts), wrapped)
            texts, size, total_size = [], 0, total_size + size
        if isinstance(chunk, Text):
            texts.append(chunk)
            size += len(chunk.data)
        elif chunk:
            yield chunk
