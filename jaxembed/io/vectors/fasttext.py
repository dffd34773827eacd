"""fastText's `.bin` models: their words, and the n-grams that give vectors to others."""

import mmap
import re
import struct
from typing import IO

import numpy as np

from jaxembed.errors import InputError
from jaxembed.host import memory
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.ngrams import Subwords
from jaxembed.io import files, kinds, native
from jaxembed.io.text import decode
from jaxembed.io.vectors.rows import MAX_WIDTH, check_width

MAGIC = struct.pack("<i", 793712314)
_NEWEST_VERSION = 12
_SUPERVISED = 3
# The version, the model's kind, its buckets and n-grams, and the dictionary's sizes.
_HEADER = struct.Struct("<4xi28x4i12x2i12xq")
# Until 2017 a model had no magic number, version, pruned n-grams or quantisation flag. The fields
# are the width, loss, kind, buckets and n-grams, and the numbers of entries, words and labels.
_OLD_HEADER = struct.Struct("<i20x5i12x3i8x")
_SHAPE = struct.Struct("<qq")
_ENTRY = re.compile(rb"([^\0]*)\0(.{8}).", re.DOTALL)
START_BYTES = _OLD_HEADER.size


def is_model(start: bytes) -> bool:
    """Returns whether a file whose first `START_BYTES` bytes are `start` is a fastText model."""
    if start.startswith(MAGIC) or len(start) < _OLD_HEADER.size:
        return start.startswith(MAGIC)
    width, loss, model, *_, size, word_count, label_count = _OLD_HEADER.unpack_from(start)
    has_settings = 0 < width <= MAX_WIDTH and 1 <= loss <= 3 and 1 <= model <= _SUPERVISED
    return has_settings and 0 < size == word_count + label_count


def read(file: IO[bytes], path: files.PathLike, limit: int | None) -> Embeddings:
    """Computes up to `limit` words' vectors. The n-grams' stay in the file, which is mapped."""
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    has_magic = data[: len(MAGIC)] == MAGIC
    header = _HEADER if has_magic else _OLD_HEADER
    _require(len(data) >= header.size, path)
    if has_magic:
        version, model, buckets, shortest, longest, size, count, pruned = header.unpack_from(data)
    else:
        _, _, model, buckets, shortest, longest, size, count, _ = header.unpack_from(data)
        version = pruned = 0
    if version > _NEWEST_VERSION:
        raise InputError(f"{path}: is a fastText model of version {version}; use its .vec file")
    _require(0 < count <= size <= len(data) // 10 and buckets >= 0, path)
    entries, end = [], header.size
    for _ in range(size):  # A classifier's labels follow the words.
        if not (entry := _ENTRY.match(data, end)):
            raise _damaged(path)
        entries.append(entry.groups())
        end = entry.end()
    end += 8 * max(pruned, 0) + has_magic + _SHAPE.size
    _require(end <= len(data), path)
    if has_magic and data[end - _SHAPE.size - 1]:
        raise InputError(f"{path}: is {kinds.QUANTISED_FASTTEXT}")
    rows, width = _SHAPE.unpack_from(data, end - _SHAPE.size)
    check_width(width, path)
    _require(rows == count + buckets and 0 < 4 * rows * width <= len(data) - end, path)
    matrix = np.frombuffer(data, "<f4", rows * width, end).reshape(rows, width)
    spellings, counts = zip(*entries[: min(count, limit or count)], strict=True)
    words = list(map(decode, spellings))
    memory.require(len(words) * width, f"{path}: its vectors", "use fewer words")
    # Classifiers of earlier versions state n-grams that they did not train.
    unused = not buckets or longest < max(shortest, 1) or (version < 12 and model == _SUPERVISED)
    with native.interpreting(path):
        subwords = None if unused else Subwords(matrix[count:], max(shortest, 1), longest)
        vectors = matrix[: len(words)]
        if subwords:
            sums, sizes = subwords.sums(words)
            sums += vectors
            vectors = np.divide(sums, np.float32(1 + sizes[:, None]), out=sums)
        seen = np.frombuffer(b"".join(counts), "<i8")
        return Embeddings(
            words, np.require(vectors, requirements=["A", "W"]), counts=seen, subwords=subwords
        )


def _require(holds: bool, path: files.PathLike) -> None:
    if not holds:
        raise _damaged(path)


def _damaged(path: files.PathLike) -> InputError:
    return InputError(f"{path}: is a fastText model that is cut off or damaged")
