"""Turns the two arguments of a pairwise query into pairs of vectors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxembed.errors import InputError
from jaxembed.host.embeddings import Embeddings, WordVectors
from jaxembed.host.words import Word, is_word, listed, spelt


class WordPairs(NamedTuple):
    """Pairs of words, each of which is looked up once.

    Attributes:
        words: The distinct words.
        lookup: Their vectors and rows.
        indices: The two indices into `words` of each pair.
        is_scalar: Whether both arguments were single words.
    """

    words: list[str]
    lookup: WordVectors
    indices: Int[np.ndarray, "pairs 2"]
    is_scalar: bool


def look_up_pairs(
    table: Embeddings, first: Word | Iterable[Word], second: Word | Iterable[Word]
) -> WordPairs:
    """Pairs two sequences item by item, or one word with every item of a sequence.

    Raises `InputError` if the lengths differ, and `MissingWordError` if a word has no vector.
    """
    sides = spelt(listed(first)), spelt(listed(second))
    if not (is_word(first) or is_word(second) or len(sides[0]) == len(sides[1])):
        raise InputError(
            "expected two sequences of words of equal length, or one word and a sequence; got "
            f"lengths {len(sides[0]):,} and {len(sides[1]):,}"
        )
    index_of = {word: index for index, word in enumerate(dict.fromkeys(sides[0] + sides[1]))}
    columns = (np.fromiter(map(index_of.__getitem__, side), np.int64) for side in sides)
    indices = np.stack(np.broadcast_arrays(*columns), axis=1)
    lookup = table.vectors_of(index_of, required=True)
    return WordPairs(list(index_of), lookup, indices, is_word(first) and is_word(second))
