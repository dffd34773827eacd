"""Reads vectors whose words are in a file of their own, as for TensorBoard's projector or NumPy."""

import io
import logging
import warnings

import numpy as np

from jaxembed.errors import InputError
from jaxembed.io import files
from jaxembed.io.text import decode, read_chunks
from jaxembed.io.vectors.rows import Rows, check_width

_log = logging.getLogger(__name__)

_CHUNK_BYTES = 4 << 20


def read(path: files.PathLike, word_list: files.PathLike) -> Rows:
    """Reads a matrix, as `.npy` or as text, and the word of each row from a line of `word_list`."""
    lines = [decode(line) for chunk in _chunks(word_list) for line in chunk.splitlines()]
    try:
        vectors = _matrix(path)
    except ValueError as error:
        raise InputError(f"{path}: is not a matrix of numbers without words: {error}") from error
    check_width(vectors.shape[1], path)
    if len(lines) == len(vectors) + 1 and "\t" in lines[0]:  # As the projector has it.
        _log.info("%s: its first line is a header, and its first column the words", word_list)
        lines = [line.partition("\t")[0] for line in lines[1:]]
    if len(lines) != len(vectors):
        raise InputError(f"{word_list}: has {len(lines):,} lines for {len(vectors):,} rows")
    return Rows(lines, vectors)


def _matrix(path: files.PathLike) -> np.ndarray:
    if files.format_suffix(path) == ".npy":
        with files.open_input(path) as file:
            matrix = np.lib.format.read_array(file, allow_pickle=False)
        if matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
            raise ValueError(f"it holds {matrix.dtype} in the shape {matrix.shape}")
        return matrix.astype(np.float32, copy=False)
    delimiter = "," if files.format_suffix(path) == ".csv" else None
    lines = (line for chunk in _chunks(path) for line in io.BytesIO(chunk))
    with warnings.catch_warnings(action="ignore"):  # Of an empty file, which is refused later.
        return np.loadtxt(lines, np.float32, delimiter=delimiter, ndmin=2)


def _chunks(path: files.PathLike) -> list[bytes]:
    with files.open_input(path) as file:
        return list(read_chunks(file, path, size=_CHUNK_BYTES, ends=b"\n\r", unit="line"))
