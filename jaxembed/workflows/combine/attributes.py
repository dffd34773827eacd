"""Merges the sources' counts, tokenizers and phrases for a meta-embedding."""

import logging
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxembed.host.embeddings import Embeddings
from jaxembed.host.tokenizer import Tokenizer
from jaxembed.host.vocabulary import Merged

_log = logging.getLogger(__name__)

# A word with a count of 0 gets full weight in a document's vector. That is wrong for frequent words
# that a small corpus happens to lack, for which the estimate from row order is better.
_MIN_COUNTED_FRACTION = 0.75


def merge_counts(tables: Sequence[Embeddings], merged: Merged) -> Int[np.ndarray, " words"] | None:
    """Sums each word's counts over the sources that have counts.

    Returns None if there are none, or if their words cover under `_MIN_COUNTED_FRACTION` of the
    estimated token frequency of a source without counts.
    """
    sources = list(zip(tables, merged.rows.T, strict=True))
    counts = [np.where(r >= 0, t.counts[r], 0) for t, r in sources if t.counts is not None]
    if not counts:
        return None
    total = np.sum(counts, axis=0, dtype=np.int64)
    for number, (table, rows) in enumerate(sources, 1):
        frequencies = np.where(rows >= 0, table.frequencies[rows], 0)
        counted, everything = frequencies[total > 0].sum(), frequencies.sum()
        if table.counts is None and counted < _MIN_COUNTED_FRACTION * everything:
            _log.warning(
                f"counts are not kept: source {number} has none, and the other sources' counts "
                f"cover only about {counted / everything:.0%} of its text; frequencies are "
                "estimated from row order instead"
            )
            return None
    return total


def merge_tokenizers(tables: Sequence[Embeddings], merged: Merged) -> Tokenizer | None:
    """Returns the first recorded tokenizer, with the phrases of every source that have a row."""
    tokenizers = [table.tokenizer for table in tables if table.tokenizer]
    if not tokenizers:
        return None
    name = tokenizers[0].name
    if any(tokenizer.name != name for tokenizer in tokenizers):
        _log.warning(f"the sources have different tokenizers; only the first, {name}, is kept")
    vocabulary = set(merged.words)
    phrases = dict.fromkeys(phrase for tokenizer in tokenizers for phrase in tokenizer.phrases)
    return Tokenizer(name, tuple(phrase for phrase in phrases if "_".join(phrase) in vocabulary))
