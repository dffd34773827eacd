"""Takes dictionaries and benchmarks as users give them: as files, rows, dicts or frames.

A file is read in two stages. Its lines are read at once, so that a bad file is refused before any
work, and its columns are told apart once the vectors are there to confirm which hold words.
"""

import bisect
import math
import numbers
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jaxembed.errors import InputError, named
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.words import Word, is_word, listed
from jaxembed.io import files
from jaxembed.io.delimited import Row, log_skipped_rows
from jaxembed.io.vectors.foreign import Frame
from jaxembed.io.wordlists import benchmarks, readers, rows
from jaxembed.io.wordlists.readers import Kind

Dictionary = files.PathLike | Iterable[Sequence[Word]] | Mapping[Any, Any] | Frame
Benchmarks = files.PathLike | Iterable[Any] | Mapping[Any, Any] | Frame
NamedPairs = tuple[list[tuple[str, str]], str]
RatedPair = tuple[str, str, float]
Sections = dict[str, list[tuple[str, ...]]]

PAIRS = Kind(2, 0, "a pair of a word and its translation")
RATINGS = Kind(2, 1, "two words and a rating")
QUESTIONS = Kind(4, 0, "four words")

_MAX_MEBIBYTES = 64
_MAX_LINES = 2_000_000


class WordList(NamedTuple):
    """A dictionary or benchmark that has been opened.

    Attributes:
        name: What messages call it.
        kind: What each entry holds.
        columns: The user's choice of a file's columns.
        header: The user's statement that a file has a header, or has none.
        rows: A file's rows.
        given: The entries of data in memory.
    """

    name: str
    kind: Kind
    columns: str | None
    header: bool | None
    rows: list[Row]
    given: list[tuple]

    def entries(self, tables: Sequence[Embeddings]) -> list[Any]:
        """Gives the entries. The words of `tables` help to tell a file's columns apart."""
        return self.given or list(self._read(tables).values())

    def sections(self, tables: Sequence[Embeddings]) -> Sections:
        """Gives analogy questions under their titles, which are lines such as `: capitals`."""
        if self.given:
            return {"": self.given}
        titles = {
            n: " ".join(cells) for n, cells in self.rows if readers.is_section(cells, self.kind)
        }
        starts, sections = [0, *titles], Sections()
        for number, question in self._read(tables).items():
            title = titles.get(starts[bisect.bisect(starts, number) - 1], "")
            sections.setdefault(title.strip(' ,;":'), []).append(question)
        return sections

    def _read(self, tables: Sequence[Embeddings]) -> dict[int, tuple]:
        def is_known(word: str) -> bool:
            return any(word in table for table in tables)

        body = rows.clean_rows(self.rows, is_known)
        entries = readers.read_entries(
            body, self.name, self.kind, is_known, self.columns, self.header
        )
        others = [row for row in self.rows if not readers.is_section(row[1], self.kind)]
        log_skipped_rows(others, entries, self.name)
        return entries


def opened(
    given: Any,
    kind: Kind,
    columns: str | None,
    name: str = "the dictionary",
    *,
    header: bool | None = None,
) -> WordList:
    """Reads a file's lines, or checks data in memory, which messages then call `name`."""
    if files.paths_among(given):
        lines = rows.read_lines(given, _MAX_MEBIBYTES, _MAX_LINES)
        body, _ = rows.split_rows(lines, str(given), kind.words + kind.ratings)
        return WordList(str(given), kind, columns, header, body, [])
    if columns:
        raise InputError(
            f"{name}: is no file, so choose its columns in place of {named('columns')}"
        )
    if _is_mapping(given) and kind == PAIRS:
        entries = [(word, listed(others)) for word, others in given.items()]
        if len(entries) == 2 and len(entries[0][1]) == len(entries[1][1]) > 1:
            raise InputError(f"{name}: looks like two columns; pass zip(*dictionary.values())")
        given = [(word, other) for word, others in entries for other in others]
    elif _is_mapping(given):
        given = [(*listed(words), last) for words, last in given.items()]
    elif hasattr(given, "itertuples"):
        if given.shape[1] != kind.words + kind.ratings:
            found = reprlib.repr(list(given.columns))
            raise InputError(f"{name}: choose the frame's columns for {kind.description}: {found}")
        given = given.itertuples(index=False, name=None)
    if not (records := listed(given)):
        raise InputError(f"{name}: is empty")
    checked = [_checked(row, f"{name}: entry {n}", kind) for n, row in enumerate(records, 1)]
    return WordList(name, kind, None, None, [], checked)


def find(given: Benchmarks | None, published: Mapping[str, benchmarks.Published]) -> dict[str, Any]:
    """Gives each benchmark under its name: the path of a file, or data in memory."""
    if given is None:
        return {}
    if isinstance(given, Mapping) and all(isinstance(key, str) for key in given):
        return {
            name if len(inside) == 1 else f"{name}: {part}": benchmark
            for name, value in given.items()
            for inside in [find(value, published) if files.paths_among(value) else {"": value}]
            for part, benchmark in inside.items()
        }
    items = [given] if isinstance(given, Frame) or _is_mapping(given) else listed(given)
    if len(files.paths_among(*items)) < len(items):
        several = all(isinstance(item, Frame) for item in items) or _is_mapping(given)
        each = items if several else [items]
        return {f"benchmark {n}": benchmark for n, benchmark in enumerate(each, 1)}
    paths = benchmarks.find(files.paths_among(*items), published)
    distinct = len(set(map(os.path.basename, paths))) == len(paths)
    return {os.path.basename(path) if distinct else str(path): path for path in paths}


def _is_mapping(given: object) -> bool:
    """Whether this is a dict, or pandas's `Series`, which works like one."""
    return hasattr(given, "items") and not isinstance(given, Frame)


def _checked(row: Any, place: str, kind: Kind) -> tuple:
    values = listed(row.values() if isinstance(row, Mapping) else row)
    words, ratings = values[: kind.words], values[kind.words :]
    rated = all(isinstance(rating, numbers.Real) and math.isfinite(rating) for rating in ratings)
    if len(values) != kind.words + kind.ratings or not (rated and all(map(is_word, words))):
        raise InputError(f"{place} must be {kind.description}, not {reprlib.repr(row)}")
    return (*map(str, words), *map(float, ratings))
