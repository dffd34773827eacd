"""Each query of `Lookup` as one call."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxembed.host.words import Word
from jaxembed.io.vectors.loading import Vectors
from jaxembed.options import AnalogyOptions, LoadOptions, NeighborOptions
from jaxembed.workflows.query.lookup import Lookup
from jaxembed.workflows.query.results import Matches, Ranking, Words


def find_neighbors(
    vectors: Vectors, words: Words, options: NeighborOptions | None = None, **settings: Any
) -> Matches:
    """Finds the nearest other words of each word. For many calls, use a `Lookup`.

    Args:
        vectors: A table, as for `load`.
        words: One word or several. A word that has no vector is an error.
        options: How many to find, and how to read the table.
        **settings: Any field of `NeighborOptions`, such as `top=3`.

    Returns:
        A dict from each word to its neighbours, nearest first, with their cosine or distance.

    >>> table = jaxembed.Embeddings(["cat", "dog", "car"], [[1, 0], [0.8, 0.6], [0, 1]])
    >>> jaxembed.find_neighbors(table, "cat", top=1)["cat"][0].word
    'dog'
    """
    options = NeighborOptions.of(options, **settings)
    return Lookup(vectors, options).neighbors(words, options.top)


def most_similar(
    vectors: Vectors,
    positive: Words = (),
    negative: Words = (),
    options: NeighborOptions | None = None,
    **settings: Any,
) -> Ranking:
    """Finds the words that are like some words and unlike others.

    Euclidean vectors are scaled to length 1, and then added and subtracted, as in gensim.
    Hyperbolic ones are added and subtracted as tangent vectors at the origin.

    Args:
        vectors: A table, as for `load`.
        positive: The word or words to be like.
        negative: The word or words to be unlike.
        options: How many to find, and how to read the table.
        **settings: Any field of `NeighborOptions`, such as `top=3`.

    Returns:
        A list of the nearest words, without the given ones in any case.

    >>> words = ["man", "king", "woman", "queen"]
    >>> table = jaxembed.Embeddings(words, [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1]])
    >>> print(jaxembed.most_similar(table, ["king", "woman"], "man"))
    king + woman - man  cosine
    queen               0.9586
    """
    options = NeighborOptions.of(options, **settings)
    return Lookup(vectors, options).most_similar(positive, negative, options.top)


def analogy(
    vectors: Vectors,
    a: Word,
    b: Word,
    c: Word,
    options: AnalogyOptions | None = None,
    **settings: Any,
) -> Ranking:
    """Solves "a is to b as c is to ?".

    Args:
        vectors: A table, as for `load`.
        a: Where a step starts.
        b: Where it ends.
        c: Where the same step starts again.
        options: How many answers to find, and how.
        **settings: Any field of `AnalogyOptions`, such as `top=3`.

    Returns:
        A list of the best answers, without the three words in any case.

    >>> words = ["man", "king", "woman", "queen"]
    >>> table = jaxembed.Embeddings(words, [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1]])
    >>> jaxembed.analogy(table, "man", "king", "woman")[0].word
    'queen'
    """
    options = AnalogyOptions.of(options, **settings)
    return Lookup(vectors, options).analogy(a, b, c, options.top, options.variant)


def similarity(
    vectors: Vectors, a: Words, b: Words, options: LoadOptions | None = None, **settings: Any
) -> float | Float[np.ndarray, " pairs"]:
    """Measures how alike two words are. Larger means more alike, in either geometry.

    Args:
        vectors: A table, as for `load`.
        a: A word, or a sequence of words.
        b: Another. Two sequences are paired item by item, and one word with every item.
        options: How to read the table.
        **settings: Any field of `LoadOptions`.

    Returns:
        Their cosine, or minus their hyperbolic distance. An array, if `a` or `b` is a sequence.

    >>> table = jaxembed.Embeddings(["cat", "dog"], [[1, 0], [0.8, 0.6]])
    >>> round(jaxembed.similarity(table, "cat", "dog"), 3)
    0.8
    >>> print(jaxembed.similarity(table, "cat", ["cat", "dog"]))
    [1.  0.8]
    """
    return Lookup(vectors, options, **settings).similarity(a, b)
