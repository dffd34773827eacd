"""Looks up a dictionary's pairs of words in two tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxembed.errors import InputError, named
from jaxembed.host import memory
from jaxembed.host.embeddings import Embeddings

WordPairs = Sequence[tuple[str, str]]
RowPairs = Int[np.ndarray, "_pairs 2"]

# Related languages share words, so even the right order has some matches the other way round.
_SWAPPED_RATIO = 1.5


class Matched(NamedTuple):
    """The distinct pairs of source and target rows, and how many entries had no vectors."""

    rows: RowPairs
    dropped: int


def match(pairs: WordPairs, source: Embeddings, target: Embeddings, name: object) -> Matched:
    """Looks up both words of each pair. Phrases and unknown words are dropped and counted."""
    first, second = ([pair[side] for pair in pairs] for side in (0, 1))
    rows = _found(source.find(first), target.find(second))
    if len(rows) * _SWAPPED_RATIO < len(pairs):
        swapped = len(_found(source.find(second), target.find(first)))
        if swapped > len(rows) * _SWAPPED_RATIO:
            raise InputError(
                f"{name}: {len(rows):,} of {len(pairs):,} pairs match, but {swapped:,} would with "
                "the columns swapped; put the source language first"
            )
    if not len(rows):
        raise InputError(f"{name}: none of its {len(pairs):,} pairs has vectors for both words")
    return Matched(distinct(rows), len(pairs) - len(rows))


def last_for_each_target(
    pairs: WordPairs, source: Embeddings, target: Embeddings, name: object
) -> RowPairs:
    """Picks pairs as Faruqui and Dyer do: each target word keeps its last usable entry."""
    rows = match(pairs[::-1], source, target, name).rows
    return rows[np.unique(rows[:, 1], return_index=True)[1]]


def check_widths(source: Embeddings, target: Embeddings) -> None:
    """Refuses rows so wide that the square matrices of a fit would not fit in memory."""
    numbers = 4 * (source.width**2 + target.width**2)
    memory.require(numbers, "aligning rows this wide", "use narrower vectors")


def check_enough_for_cca(count: int, source: Embeddings, target: Embeddings) -> None:
    """Refuses so few pairs that CCA without a ridge would find correlations of 1 in any data."""
    needed = source.width + target.width + 1
    if count < needed:
        raise InputError(
            f"CCA without a ridge needs at least {needed:,} pairs at these widths, and {count:,} "
            f"are usable; add pairs, or use align with its default {named('ridge')}"
        )


def identical_words(source: Embeddings, target: Embeddings) -> RowPairs:
    """Pairs the words that both tables spell alike, in the source's order."""
    return _found(np.where(source.filled, np.arange(len(source)), -1), target.find(source.words))


def distinct(rows: RowPairs) -> RowPairs:
    """Drops repeated pairs, and keeps the order."""
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]


def _found(source_rows: Int[np.ndarray, " n"], target_rows: Int[np.ndarray, " n"]) -> RowPairs:
    rows = np.stack([source_rows, target_rows], axis=1)
    return rows[(rows >= 0).all(axis=1)]
