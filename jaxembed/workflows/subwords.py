"""Gives a finished table subwords."""

import dataclasses
import logging
import math

import numpy as np
from jaxtyping import Array, Float, UInt32

from jaxembed import bags, subwords
from jaxembed.host import memory, ngrams
from jaxembed.host.counts import estimate_counts
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.threads import ordered_map
from jaxembed.options import SubwordOptions
from jaxembed.workflows.runtime import repeatable
from jaxembed.workflows.runtime.progress import step_bar

_log = logging.getLogger(__name__)

_MOST_COLUMNS = 64  # Narrow rows keep more of the n-grams in the cache, and bound memory.
_HALF_TRUSTED_COUNT = 10
_CENTRE_POWER = 0.75
_CHECKED_PAIRS, _LEAST_LIKENESS = 10_000, 0.05
_COMMON_POWER = 0.15  # An n-gram of many words is surer, and is shrunk less.


@repeatable.serial_lapack()
def with_subwords(
    table: Embeddings, options: SubwordOptions, default_blend: float, progress: bool = True
) -> Embeddings:
    """Fits n-grams to the words' directions, and blends each word with what they predict."""
    lengths = options.shortest_ngram, options.longest_ngram
    ngrams.check_shared(table.words, *lengths)
    hashes, scales, words = _bags_of(table, *lengths)
    flat = table.space.without_time(table.vectors)
    memory.require((2 * len(hashes) + 3 * len(flat)) * flat.shape[1], "subwords", "use fewer words")
    norms = np.linalg.norm(flat, axis=1, keepdims=True)
    if not _spelling_matters(table.words, targets := flat / np.maximum(norms, 1e-30)):
        _log.warning("spelling says almost nothing about these words, so built vectors are noise")
        default_blend = 0
    blend = default_blend if options.subword_blend is None else options.subword_blend
    frequencies = table.frequencies.astype(np.float32)
    if blend:
        targets = np.asarray(repeatable.jit(subwords.spread_out)(flat, frequencies**_CENTRE_POWER))
    counts = estimate_counts(table)  # A rare word's vector is noisy.
    importance = (np.maximum(counts, 1) / (counts + _HALF_TRUSTED_COUNT) * table.filled).astype("f")
    vectors, predicted = _solved(targets, words, len(hashes), importance, progress)
    fitted = ngrams.Subwords(
        np.multiply(vectors, scales[:, None], out=vectors), *lengths, hashes, table.usual_length
    )
    if blend:
        predicted = blend * predicted + (1 - blend) * targets
        sizes = np.linalg.norm(predicted, axis=1, keepdims=True)
        if table.geometry == "lorentz":  # Where length affects distance, it is blended too.
            norms = blend * fitted.length + (1 - blend) * norms
        turned = np.where(sizes > 0, predicted * (norms / np.maximum(sizes, 1e-30)), flat)
        rows = table.space.with_time(turned) * table.filled[:, None]
        table = dataclasses.replace(table, vectors=rows)
    return dataclasses.replace(table, subwords=fitted)


def _spelling_matters(words: list[str], directions: Float[np.ndarray, "words flat"]) -> bool:
    """Whether words that are next to each other in the alphabet are more alike than any two."""
    order = np.array(sorted(range(len(words)), key=words.__getitem__))
    firsts = np.arange(0, len(words) - 1, 1 + len(words) // _CHECKED_PAIRS)
    mean = directions[order[firsts]].mean(axis=0)
    a, b = (directions[order[firsts + step]] - mean for step in (0, 1))
    return np.sum(a * b) > _LEAST_LIKENESS * np.sum(a * a)


def _bags_of(
    table: Embeddings, shortest: int, longest: int
) -> tuple[UInt32[np.ndarray, " ngrams"], Float[np.ndarray, " ngrams"], bags.Bags]:
    """Gives the n-grams that occur more than once, their weights, and each word's bag of them."""
    hashes, sizes = ngrams.ngram_hashes(map(ngrams.folded, table.words), shortest, longest)
    keys = np.sort(hashes.astype(np.uint64) << 32 | np.arange(len(hashes), dtype=np.uint64))
    ordered, places = (keys >> 32).astype(np.uint32), (keys & 0xFFFFFFFF).astype(np.int64)
    same = np.r_[False, ordered[1:] == ordered[:-1], False]
    first, numbers = same[1:] & ~same[:-1], np.empty(len(hashes), np.int32)
    numbers[places] = np.where(same[1:] | same[:-1], np.cumsum(first) - 1, -1)
    sizes, numbers = ngrams.sums_by_size(sizes, numbers >= 0), numbers[numbers >= 0]
    scales = np.bincount(numbers) ** _COMMON_POWER
    squares = ngrams.sums_by_size(sizes, scales[numbers] ** 2)
    weights = scales[numbers] / np.sqrt(np.repeat(squares, sizes))
    return ordered[first], scales, bags.pack(numbers, weights, sizes)


def _solved(
    targets: Float[np.ndarray, "words flat"],
    words: bags.Bags,
    count: int,
    importance: Float[np.ndarray, " words"],
    progress: bool,
) -> tuple[Float[np.ndarray, "count flat"], Float[np.ndarray, "words flat"]]:
    """Gives the n-grams' vectors and the words' predictions, fitted a few columns at a time."""
    flat = targets.shape[1]
    size = math.ceil(flat / math.ceil(flat / _MOST_COLUMNS))
    starts = [min(start, flat - size) for start in range(0, flat, size)]
    arguments = words, bags.transposed(words), importance
    program = _fit.lower(targets[:, :size], *arguments, count).compile()

    def solve(start: int) -> list[np.ndarray]:
        return list(map(np.asarray, program(targets[:, start : start + size], *arguments)))

    vectors, predicted = np.empty((count, flat), np.float32), np.empty_like(targets)
    solved = step_bar(ordered_map(solve, starts), "subwords", len(starts), progress)
    for start, part in zip(starts, solved, strict=True):
        vectors[:, start : start + size], predicted[:, start : start + size] = part
    return vectors, predicted


@repeatable.with_static("count")
def _fit(
    targets: Array, words: bags.Bags, ngrams: bags.Bags, importance: Array, count: int
) -> tuple[Array, Array]:
    vectors = subwords.fit(targets, words, ngrams, count, importance)
    return vectors, bags.sums(vectors, words, len(targets))
