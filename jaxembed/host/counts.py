"""Word counts for a table that may have only a frequency order."""

import numpy as np
from jaxtyping import Real

from jaxembed.host.embeddings import Embeddings

_LAST_WORD_COUNT = 5  # The usual `min_count`.


def has_counts(table: Embeddings) -> bool:
    """Whether `table` has counts, and not all of them are 0."""
    return table.counts is not None and bool(table.counts.any())


def estimate_counts(table: Embeddings) -> Real[np.ndarray, " words"]:
    """Returns the table's counts, or else Zipf's law on its row order, ending at a count of 5."""
    if table.counts is not None and has_counts(table):
        return table.counts
    frequencies = table.frequencies.astype(np.float32)
    return frequencies * _LAST_WORD_COUNT / frequencies[-1]
