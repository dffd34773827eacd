"""Ranks a word's best translations again, by how like it they are spelt as well."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from jaxembed.host.embeddings import Embeddings
from jaxembed.neighbors import Neighbors

CANDIDATES = 20
_WEIGHT = 0.2


def by_spelling(found: Neighbors, words: Sequence[str], target: Embeddings) -> Neighbors:
    """Adds to each score a multiple of the normalised Levenshtein similarity, and sorts again."""
    from rapidfuzz import distance, process  # Other queries need not wait for it.

    scores, rows = map(np.asarray, found)
    asked = [plain for plain in map(_plain, words) for _ in range(rows.shape[1])]
    offered = [_plain(target.words[row]) for row in rows.ravel().tolist()]
    alike = process.cpdist(asked, offered, scorer=distance.Levenshtein.normalized_similarity)
    # Between points of one radius, -cosh d changes by this much for each unit of the cosine.
    unit = target.usual_length**2 if target.geometry == "lorentz" else 1
    scores = scores + _WEIGHT * unit * alike.reshape(rows.shape)
    order = np.argsort(-scores, axis=1, kind="stable")
    return Neighbors._make(np.take_along_axis(each, order, 1) for each in (scores, rows))


def _plain(word: str) -> str:
    """Drops case and accents, in which related words often differ."""
    letters = unicodedata.normalize("NFKD", word.lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
