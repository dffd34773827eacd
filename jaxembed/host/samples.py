"""A few rows of a table, kept with a map so that it can recognise that table again."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from jaxembed.errors import InputError, named
from jaxembed.host.embeddings import Embeddings

_ROWS = 32
# Rounding passes, and so does a little further training. Other vectors of the word do not.
_LEAST_COSINE = 0.95


class Sample(NamedTuple):
    """Some words of a table, and the directions of their vectors."""

    words: list[str]
    directions: Float[np.ndarray, "words width"]

    @classmethod
    def of(cls, table: Embeddings) -> Self:
        """Takes rows from all over the table, but most from its start, which any head of it has."""
        filled = np.flatnonzero(table.filled)
        rows = filled[np.unique(np.geomspace(1, len(filled), _ROWS).astype(int)) - 1]
        return cls([table.words[row] for row in rows], _directions(table, rows))

    def matches(self, table: Embeddings) -> bool | None:
        """Whether the table has these vectors for most of these words; None if it has none."""
        rows = table.find(self.words, exact=True)
        if (rows < 0).all():
            return None
        found = _directions(table, rows[rows >= 0])
        if found.shape[1] != self.directions.shape[1]:
            return False
        gaps = np.sum((found - self.directions[rows >= 0]) ** 2, axis=1) / 2
        return bool(np.median(gaps) <= 1 - _LEAST_COSINE)


def check(table: Embeddings, role: str, samples: Mapping[Any, Sample], advice: str) -> None:
    """Refuses a table that is plainly not the one that `samples` holds under `role`.

    A table of new words passes. `advice` is for one that belongs to another role, named as `{}`.
    """
    matches = {name: sample.matches(table) for name, sample in samples.items()}
    if role not in samples or matches[role]:
        return
    if other := next((name for name, matched in matches.items() if matched), None):
        raise InputError(
            f"the vectors given as {role} are those of {other}; {advice.format(other)}"
        )
    if matches[role] is False:
        raise InputError(
            f"the vectors given as {role} differ from those that were fitted, for the same words; "
            f"give the original ones, or add {named('force', True)}"
        )


def _directions(table: Embeddings, rows: np.ndarray) -> Float[np.ndarray, "rows width"]:
    vectors = table.vectors[rows]
    if table.geometry == "lorentz":  # Time would make all points look alike.
        point = table.width // table.factors
        vectors[:, point - 1 :: point] = 0
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-30))
