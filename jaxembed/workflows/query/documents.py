"""Computes a vector for each document."""

import collections
import itertools
import logging
import operator
import shutil
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from jaxtyping import Float

from jaxembed.errors import InputError, named
from jaxembed.host.printing import counted, some_of
from jaxembed.host.threads import ordered_map
from jaxembed.io import files, outputs
from jaxembed.io.corpus import sources
from jaxembed.io.corpus.sources import Source
from jaxembed.io.vectors.loading import Vectors
from jaxembed.options import EmbedOptions
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.query.pooling import Documents, Pooler, Rows, Strangers
from jaxembed.workflows.runtime.progress import word_bar

_log = logging.getLogger(__name__)

_MOST_LISTED = 5
_BUILT, _UNKNOWN = "are built from subwords", "have no vector"


def embed_documents(
    vectors: Vectors,
    documents: Source,
    options: EmbedOptions | None = None,
    *,
    output: files.PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Float[np.ndarray, "documents width"]:
    """Computes a vector for each document, from the vectors of its words.

    Frequent words count less, and what all text has in common is taken off, as Arora, Liang and Ma
    (2017) propose. A document's vector never depends on the other documents.

    Args:
        vectors: A table, as for `load`.
        documents: Strings, token lists, dict rows or a frame. A file, folder or pattern is given
            as a `pathlib.Path`, and each of its lines or records is a document.
        options: How to read and split them, and how to combine their words.
        output: A `.npy` file to save the rows in. They are then kept on disk, not in memory.
        progress: Whether to draw a progress bar on stderr.
        **settings: Any field of `EmbedOptions`, such as `text_column="body"`.

    Returns:
        A row for each document, in the table's geometry. It is all zeros if no word has a vector.

    >>> table = jaxembed.Embeddings(["the", "cat", "dog"], [[1, 0], [0, 1], [0, -1]])
    >>> print(jaxembed.embed_documents(table, ["The cat.", "A mouse!"]))
    [[0.06  0.998]
     [0.    0.   ]]
    """
    options, found = EmbedOptions.of(options, **settings), sources.find(documents, documents=True)
    options.refuse_unused(["encoding"] * (not found.paths), "on data in memory")
    if output is not None:
        if files.format_suffix(output) != ".npy" and not outputs.is_stream(output):
            raise InputError(f"{output}: documents' vectors are written as .npy; end it in that")
        outputs.check_paths([output], [vectors, *found.paths])
    chunks = sources.chunks(found, options, documents=True)
    table = open_table(vectors, options)
    with word_bar("embedding", None, progress) as bar:
        pooler, tally = Pooler(table, options), _Tally(bar)
        parts = ordered_map(pooler.pool, tally.groups(ordered_map(pooler.look_up, chunks)))
        if output is None:
            rows = _gathered(parts, table.width, operator.length_hint(found.rows))
        else:
            rows = _saved(parts, table.width, output, found.name, tally)
    tally.report(found.name)
    return rows


class _Tally:
    """Counts the tokens and documents that have no vector of their own, and keeps a few."""

    def __init__(self, bar: Any) -> None:
        self.documents = self.empty = 0
        self._bar, self._tokens, self._places = bar, collections.Counter[str](), list[int]()
        self._examples: dict[str, list[str]] = {_BUILT: [], _UNKNOWN: []}

    def groups(self, chunks: Iterable[tuple[Documents, Strangers]]) -> Iterator[Documents]:
        for documents, (*strangers, tokens) in chunks:
            for (fate, seen), words in zip(self._examples.items(), strangers, strict=True):
                self._tokens[fate] += sum(words.values())
                seen += itertools.islice(
                    (w for w in words if w not in seen), _MOST_LISTED + 1 - len(seen)
                )
            empty = self.documents + np.flatnonzero(documents.sizes == 0)
            self._places += empty[: _MOST_LISTED - len(self._places)].tolist()
            self.documents += len(documents.sizes)
            self.empty += len(empty)
            self._tokens["all"] += tokens
            self._bar.update(tokens)
            yield from documents.groups()

    def report(self, name: str) -> None:
        for fate, words in self._examples.items():
            if words:
                share = f"{self._tokens[fate]:,} of {counted(self._tokens['all'], 'token')}"
                _log.info(f"{name}: {share} {fate}: {some_of(words)}")
        if self.empty:
            rows = ", ".join([*map(str, self._places), *["..."] * (self.empty > _MOST_LISTED)])
            _log.warning(
                f"{name}: {self.empty:,} of {counted(self.documents, 'document')} have no known "
                f"word, and get a row of zeros: {rows}, counting from 0"
            )


def _gathered(parts: Iterable[Rows], width: int, expected: int) -> Rows:
    """Fills one array, where joining the parts would hold them twice."""
    rows, count = np.empty((expected, width), np.float32), 0
    for part in parts:
        if count + len(part) > len(rows):  # Room that is never filled takes no memory.
            rows, before = np.empty((2 * (count + len(part)), width), np.float32), rows
            rows[:count] = before[:count]
            del before
        rows[count : (count := count + len(part))] = part
    return rows[:count]


def _saved(
    parts: Iterable[Rows], width: int, output: files.PathLike, name: str, tally: _Tally
) -> Rows:
    """Writes rows as `.npy`, whose header needs their number before the first."""
    with files.scratch(name) as scratch:
        for rows in parts:
            files.write_scratch(scratch, rows.data, name)
        shape = tally.documents, width
        if not tally.documents:
            raise InputError(f"{name}: holds no documents")
        if tally.empty == tally.documents:
            raise InputError(
                f"{name}: no document has a known word; check the language, {named('text_column')} "
                f"and {named('tokenizer')}"
            )

        def write(file: IO[bytes]) -> None:
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            scratch.seek(0)
            shutil.copyfileobj(scratch, file, 1 << 20)

        outputs.write_files({output: write})
        return np.asarray(np.memmap(scratch, "<f4", "c", shape=shape))
