"""Translates words between two aligned tables."""

from itertools import compress
from typing import Any

import numpy as np

from jaxembed.errors import InputError, named
from jaxembed.host.words import listed, spelt
from jaxembed.io.vectors.loading import Vectors
from jaxembed.options import TranslateOptions
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.query import spelling
from jaxembed.workflows.query.results import Matches, Neighbor, Words
from jaxembed.workflows.query.search import CslsIndex, Index
from jaxembed.workflows.query.unaligned import seem_unaligned


def translate(
    source: Vectors,
    target: Vectors,
    words: Words,
    options: TranslateOptions | None = None,
    **settings: Any,
) -> Matches:
    """Finds the best translations of words, between two tables that `align` has mapped.

    Args:
        source: The table of the words' language.
        target: The table of the language to translate into. If the two seem unaligned, that is
            an error, unless `force` is set.
        words: One word or several.
        options: How many translations to find, and how.
        **settings: Any field of `TranslateOptions`, such as `top=1`.

    Returns:
        A dict from each word to its translations, best first. A word without a vector has none.

    >>> english = jaxembed.Embeddings(["cat", "dog"], [[1, 0], [0, 1]])
    >>> german = jaxembed.Embeddings(["hund", "katze"], [[0, 1], [1, 0]])
    >>> print(jaxembed.translate(english, german, "cat", top=1))
    word  translation  csls
    cat   katze        1.0000
    """
    options, words = TranslateOptions.of(options, **settings), listed(words)
    source, target = open_table(source, options), open_table(target, options)
    source.space.check_same(target.space)
    if not options.force and seem_unaligned(source, target):
        raise InputError(
            "the two tables seem never to have been aligned: their words are no nearer than by "
            f"chance; give the tables that align made, or add {named('force', True)}"
        )
    asked = source.vectors_of(words)
    measure = options.retrieval + " with spelling" * options.spelling
    translations = Matches({word: [] for word in words}, "translation", measure, source)
    if asked.known.any():
        index = CslsIndex(source, target) if options.retrieval == "csls" else Index(target)
        depth = max(options.top, spelling.CANDIDATES * options.spelling)
        found = index.search(asked.vectors[asked.known], depth)
        if options.spelling:
            found = spelling.by_spelling(found, [*compress(spelt(words), asked.known)], target)
        for position, scores, rows in zip(np.flatnonzero(asked.known), *found, strict=True):
            translations[words[position]] = [
                Neighbor(target.words[row], float(score))
                for score, row in zip(scores, rows, strict=True)
                if score > -np.inf
            ][: options.top]
    return translations
