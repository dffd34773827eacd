"""Loads vectors from a file in any format, or takes them from another library's object."""

import logging
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxembed.errors import InputError
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.words import has_stray_bytes, listed
from jaxembed.io import files
from jaxembed.io.native import SUFFIX as NATIVE
from jaxembed.io.vectors import bare, binary, fasttext, foreign, geometry, native, text
from jaxembed.options import GeometryName, LoadOptions

Vectors = Embeddings | files.PathLike | foreign.Keyed | foreign.Frame

_log = logging.getLogger(__name__)


def load(
    path: Vectors,
    options: LoadOptions | None = None,
    *,
    word_list: files.PathLike | None = None,
    header: bool | None = None,
    **settings: Any,
) -> Embeddings:
    """Reads a table of vectors. Every function that takes vectors takes what this one does.

    Args:
        path: A file, which may be compressed: native (`.safetensors`), word2vec binary or a
            fastText model (`.bin`), or text under any other suffix.
             Or an `Embeddings`, gensim's `KeyedVectors` or model, or
            a pandas `DataFrame` with the words in its index or in its one column of text.
            `a.zip/b.txt` names a file in a zip archive.
        options: How to read it.
        word_list: For a `.npy` or text file of bare numbers, a file with a word on each line.
        header: Whether a text file's first row labels the columns. By default that is inferred.
        **settings: Any field of `LoadOptions`, such as `limit=1000`.

    Returns:
        The table. Rows that lie on hyperboloids are recognised as hyperbolic.

    >>> _ = open("pets.vec", "w").write("cat 1 0\\ndog 0.8 0.6\\n")
    >>> jaxembed.load("pets.vec", limit=1)
    Embeddings(1 words x 2, euclidean)
    """
    options = LoadOptions.of(options, **settings)
    name = name_of(path)
    table, stated = _read(path, options.limit, word_list, header)
    table = table.head(options.limit)
    check_finite(table, name)
    if not isinstance(path, Embeddings):
        table = _without_repeats(table, name)
        if has_stray_bytes("".join(table.words)):
            count = sum(map(has_stray_bytes, table.words))
            _log.warning("%s: %d words are not UTF-8, and keep their bytes", name, count)
    if stated == table.geometry and options.geometry in (None, stated):
        return table
    return geometry.decided(table, options.geometry or stated, name)


def several(given: Vectors | Iterable[Vectors] | None) -> list[Vectors]:
    """Lets an argument be no table, one, or any iterable of them."""
    if isinstance(given, Embeddings | foreign.Frame):
        return [given]
    return [] if given is None else listed(given)


def name_of(vectors: Vectors, number: int | None = None) -> str:
    """What messages and results call a table: its file, or else its number among several."""
    if isinstance(vectors, str | os.PathLike):
        return str(vectors)
    return "the table" if number is None else f"table {number}"


def _read(
    vectors: Vectors, limit: int | None, word_list: files.PathLike | None, header: bool | None
) -> tuple[Embeddings, GeometryName | None]:
    """Gives the rows, and the geometry that their source states, if it does."""
    if word_list is not None:
        files.check_name(vectors)
        return Embeddings(*bare.read(files.with_member(str(vectors)), word_list)), None
    if isinstance(vectors, Embeddings):
        return vectors, vectors.geometry
    if isinstance(vectors, foreign.Frame):
        return foreign.from_frame(vectors), None
    if isinstance(keyed := getattr(vectors, "wv", vectors), foreign.Keyed):
        return foreign.from_keyed(keyed), None
    if not isinstance(vectors, str | os.PathLike):
        kinds = "a file's name, Embeddings, KeyedVectors or a pandas DataFrame"
        raise InputError(f"expected {kinds}, not {type(vectors).__name__}")
    vectors = files.with_member(vectors)
    if files.format_suffix(vectors) == NATIVE:
        return native.read(vectors, limit)
    reader = binary if files.format_suffix(vectors) == ".bin" else text
    with files.open_input(vectors) as file:
        if reader is binary and fasttext.is_model(file.peek(fasttext.START_BYTES)):  # type: ignore[attr-defined]
            with files.seekable(file, vectors) as whole:
                return fasttext.read(whole, vectors, limit), "euclidean"
        rows = (
            text.read(file, vectors, limit, header)
            if reader is text
            else binary.read(file, vectors, limit)
        )
    if not rows.words:
        raise InputError(f"{vectors}: the file has no rows")
    return Embeddings(*rows), None


def check_finite(embeddings: Embeddings, path: files.PathLike) -> None:
    """Refuses a table that holds NaN or infinity."""
    vectors = embeddings.vectors
    if not np.isfinite([vectors.min(), vectors.max()]).all():
        row = np.isfinite(vectors).all(axis=1).argmin()
        raise InputError(f"{path}, row {row + 1}: {embeddings.words[row]!r} has NaN or infinity")


def _without_repeats(embeddings: Embeddings, path: files.PathLike) -> Embeddings:
    repeats = len(embeddings) - len(embeddings.index)
    if not repeats:
        return embeddings
    _log.info("%s: %d rows repeat a word; the first of each is kept", path, repeats)
    return embeddings.select(np.sort(list(embeddings.index.values())))
