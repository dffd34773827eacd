"""Takes vectors from gensim's and pandas's objects, without importing either library."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from jaxembed.errors import InputError
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.ngrams import Subwords


@runtime_checkable
class Keyed(Protocol):
    """gensim's `KeyedVectors`."""

    index_to_key: list[Any]
    vectors: np.ndarray


@runtime_checkable
class Frame(Protocol):
    """pandas's `DataFrame`."""

    def itertuples(self, index: bool = ..., name: Any = ...) -> Any: ...


def from_keyed(keyed: Keyed) -> Embeddings:
    """Takes the keys and vectors, the counts if they are real, and a FastText model's n-grams."""
    counts = getattr(keyed, "expandos", {}).get("count")
    # For a file without counts, gensim makes them up by counting down.
    if counts is not None and np.array_equal(counts, np.arange(len(counts), 0, -1)):
        counts = None
    model: Any = keyed
    shortest = max(getattr(keyed, "min_n", 1), 1)  # fastText treats 0 as 1.
    has_ngrams = np.size(getattr(keyed, "vectors_ngrams", ())) > 1 and model.max_n >= shortest
    subwords = Subwords(model.vectors_ngrams, shortest, model.max_n) if has_ngrams else None
    return Embeddings(keyed.index_to_key, keyed.vectors, counts=counts, subwords=subwords)


def from_frame(frame: Any) -> Embeddings:
    """Takes the words from the one column of text, or else from the index.

    The numbers are all other columns, or one column that holds a list in each cell.
    """
    texts = [
        name for name, cells in frame.head(1).items() if any(isinstance(c, str) for c in cells)
    ]
    numbered = frame.index.name is None and frame.index.dtype.kind == "i"
    if len(texts) == 1 and numbered:
        frame = frame.set_index(texts[0])
    elif texts:
        raise InputError(f"the frame holds text in {texts}; keep only the words and their numbers")
    elif numbered and np.array_equal(frame.index, np.arange(len(frame))):
        raise InputError(
            "the frame has no words: its index only numbers the rows. Use set_index, or if those "
            "numbers are the words, name the index with rename_axis"
        )
    cells = frame.to_numpy()
    in_lists = cells.shape[1] == 1 and cells.dtype == object
    vectors: Any = list(cells[:, 0]) if in_lists else cells
    return Embeddings(list(frame.index), vectors)
