"""Notices two tables that were never aligned, without a dictionary."""

import jax
import numpy as np

from jaxembed import alignment, geometry
from jaxembed.core import affine
from jaxembed.host import chance, dictionary
from jaxembed.host.embeddings import Embeddings
from jaxembed.workflows.runtime import repeatable

_SOURCE_WORDS, _TARGET_WORDS = 1000, 5000
# With fewer words or dimensions, unrelated spaces can look as well matched as aligned ones.
_FEWEST_WORDS, _FEWEST_DIMENSIONS = 200, 16
_LEAST_QUALITY = 0.07


def seem_unaligned(source: Embeddings, target: Embeddings) -> bool:
    """Whether neither near words nor words spelt alike show an alignment, though they could."""
    space = geometry.get(source.geometry, source.factors)
    x, y = (
        table.vectors[np.flatnonzero(table.filled)[:count]]
        for table, count in [(source, _SOURCE_WORDS), (target, _TARGET_WORDS)]
    )
    large = min(len(x), len(y)) >= _FEWEST_WORDS and source.width >= _FEWEST_DIMENSIONS
    if large and repeatable.jit(alignment.match_quality, "space")(x, y, space) > _LEAST_QUALITY:
        return False
    alike = dictionary.identical_words(source, target)[:_SOURCE_WORDS]
    if len(alike) < (1 if large else _FEWEST_WORDS):
        return large
    x, y, places = source.vectors[alike[:, 0]], target.vectors[alike[:, 1]], np.arange(len(alike))
    unchanged = alignment.Maps(affine.identity(source.width), None)
    score = repeatable.jit(alignment.held_out_scores, "space")
    best, scores = jax.device_get(score(unchanged, x, places, x, y, space))
    return not chance.judge([chance.Trial(places, places, best, scores, len(alike))]).beats_chance
