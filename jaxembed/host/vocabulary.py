"""Merges the vocabularies of several tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxembed.host.embeddings import Embeddings
from jaxembed.options import MetaOptions


class Merged(NamedTuple):
    """Words, and their row in each table, or -1."""

    words: list[str]
    rows: Int[np.ndarray, "words tables"]


def merge(tables: Sequence[Embeddings], options: MetaOptions) -> Merged:
    """Lists the tables' words by their mean row in those that have them, so frequent ones first."""
    words = list(dict.fromkeys(word for table in tables for word in table.words))
    own = np.stack([table.find(words, exact=True) for table in tables], axis=1)
    holders = (own >= 0).sum(axis=1)
    rank = np.where(holders, own.sum(axis=1, where=own >= 0) / np.maximum(holders, 1), np.inf)
    rows = own if options.case == "exact" else np.stack([t.find(words) for t in tables], axis=1)
    order = np.argsort(rank, kind="stable")
    if options.vocabulary == "intersection":
        order = order[(rows[order] >= 0).all(axis=1)]
    return Merged([words[i] for i in order], rows[order])
