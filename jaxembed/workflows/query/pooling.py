"""Turns chunks of documents into their vectors."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxembed import bags, lorentz
from jaxembed.core.factors import join, split
from jaxembed.core.linalg import row_sums
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.ngrams import sums_by_size
from jaxembed.host.space import Space
from jaxembed.host.tokenizer import can_form_phrase, may_be_prose, only_words
from jaxembed.io.corpus import tokens
from jaxembed.io.corpus.phrases import join_tokens
from jaxembed.io.corpus.tokens import Chunk, Text, Tokens
from jaxembed.options import EmbedOptions
from jaxembed.workflows.query.row_phrases import RowPhrases
from jaxembed.workflows.runtime import repeatable

_HALF_WEIGHT_FREQUENCY = 1e-3
_GROUP_BLOCKS, _GROUP_DOCUMENTS, _LEAST_WORDS = 4096, 2048, 2048

Rows = Float[np.ndarray, "_rows _width"]


class Documents(NamedTuple):
    """Documents whose words have been looked up.

    Attributes:
        vectors: What each of their distinct words adds, padded so that few shapes are compiled.
        weights: How much each counts.
        members: Their tokens that have a vector, as positions in those two.
        sizes: How many of these each document has.
    """

    vectors: Float[Array, "padded summed"]
    weights: Float[np.ndarray, " words"]
    members: Int[np.ndarray, " tokens"]
    sizes: Int[np.ndarray, " documents"]

    def groups(self) -> Iterator["Documents"]:
        """Takes as many documents at a time as fill a fixed number of blocks, or one long one."""
        blocks = np.append(0, np.cumsum(np.maximum(-(-self.sizes // bags.BLOCK), 1)))
        starts, first = np.append(0, np.cumsum(self.sizes)), 0
        while first < len(self.sizes):
            last = np.searchsorted(blocks, blocks[first] + _GROUP_BLOCKS, "right") - 1
            last = min(max(last, first + 1), first + _GROUP_DOCUMENTS)
            members = self.members[starts[first] : starts[last]]
            yield self._replace(members=members, sizes=self.sizes[first:last])
            first = last


class Strangers(NamedTuple):
    """The words that a table has no row for, with their counts, and the number of all tokens."""

    built: dict[str, int]
    unknown: dict[str, int]
    tokens: int


class Pooler:
    """Splits text as a table's corpus was split, and combines its words' vectors."""

    def __init__(self, table: Embeddings, options: EmbedOptions) -> None:
        self._table, self._options = table, options
        name, phrases = table.tokenizer or ("auto", ())
        self._by_words = (name if options.tokenizer == "auto" else options.tokenizer) == "words"
        self._phrases = [
            (a, b) for a, b in phrases if f"{a}_{b}" in table.index and can_form_phrase(a, b)
        ]
        infers_phrases = table.tokenizer is None and options.tokenizer != "whitespace"
        self._row_phrases = RowPhrases(table) if infers_phrases else None
        self._center = table.mean_direction if options.center else None

    def look_up(self, chunk: Chunk) -> tuple[Documents, Strangers]:
        """Finds the words of a chunk that has a document on each line."""
        table, (spellings, positions) = self._table, self._split(chunk)
        counts = np.bincount(positions, minlength=len(spellings))
        counts[end := positions[-1]] = 0
        used = np.flatnonzero(counts)
        words = [spellings[n] for n in used.tolist()]
        asked = table.vectors_of(words, build=not self._options.known_only)
        weights = np.ones(len(words), np.float32)
        if self._options.weighting == "frequency":
            frequencies = np.where(asked.rows >= 0, table.frequencies[asked.rows], 0)
            weights *= _HALF_WEIGHT_FREQUENCY / (_HALF_WEIGHT_FREQUENCY + frequencies)
        member_of = np.full(len(spellings), -1, np.int32)
        member_of[used[asked.known]] = np.arange(asked.known.sum())
        members = member_of.take(positions)
        sizes = sums_by_size(np.diff(np.flatnonzero(positions == end), prepend=-1), members >= 0)
        vectors = self._on_device(asked.vectors[asked.known])
        built, unknown = (
            dict(zip(itertools.compress(words, chosen), counts[used[chosen]].tolist(), strict=True))
            for chosen in (asked.built, ~asked.known)
        )
        documents = Documents(vectors, weights[asked.known], members[members >= 0], sizes)
        return documents, Strangers(built, unknown, int(counts.sum()))

    def pool(self, group: Documents) -> Rows:
        """Gives a group's vectors; zeros for a document without a known word."""
        space, (vectors, weights, members, sizes) = self._table.space, group
        weights, length = weights.take(members), self._table.usual_length
        if self._center is None:
            weights /= np.repeat(sums_by_size(sizes, weights.astype(np.float64)), sizes)
        blocks = max(_GROUP_BLOCKS, 1 << (max(int(sizes[0]) - 1, 0) // bags.BLOCK).bit_length())
        packed = bags.pack(members, weights, sizes, blocks)
        rows = _pool(vectors, packed, None if self._center is None else length, space)
        rows = np.asarray(rows)[: len(sizes)]
        return rows if space.geometry == "euclidean" else np.where(sizes[:, None] > 0, rows, 0)

    def _split(self, chunk: Chunk) -> Tokens:
        """Gives tokens whose spellings do not repeat."""
        has_phrases, is_text = bool(self._phrases or self._row_phrases), isinstance(chunk, Text)
        extract_words = functools.partial(
            only_words, fold=self._by_words, mark_boundaries=has_phrases
        )
        if self._by_words:
            found = tokens.by_words(chunk, extract_words)
        else:
            found = tokens.by_whitespace(chunk)
        if self._options.tokenizer == "auto" and not self._by_words and is_text:
            found = tokens.split_further(
                found, lambda piece: may_be_prose(piece) and piece not in self._table, extract_words
            )
        if self._row_phrases:
            return self._row_phrases.join_phrases(found, only_unknown=not is_text)
        if isinstance(chunk, tokens.Lists) and not (self._phrases or self._by_words):
            return found
        return join_tokens(found, self._phrases)

    def _on_device(self, vectors: Rows) -> Array:
        flat = vectors if self._center is None else self._table.space.without_time(vectors)
        padded = np.zeros((max(_LEAST_WORDS, 1 << len(flat).bit_length()), flat.shape[1]), "f")
        if self._center is None:
            padded[: len(flat)] = flat
        else:
            lengths = np.maximum(np.sqrt(np.einsum("rw,rw->r", flat, flat)), 1e-30)
            np.divide(flat, lengths[:, None], out=padded[: len(flat)])
            padded[: len(flat)] -= self._center
        return jax.device_put(padded)


@repeatable.with_static("space")
def _pool(table: Array, packed: bags.Bags, length: float | None, space: Space) -> Array:
    """Averages rows; or, given the words' usual `length`, finds the direction of their sum."""
    if length is None and space.geometry == "lorentz":
        return bags.centroids(table, packed, _GROUP_DOCUMENTS, space.factors)
    rows = bags.sums(table, packed, _GROUP_DOCUMENTS)
    if length is None:
        return rows
    (squares,) = row_sums(rows**2)
    rows *= jax.lax.rsqrt(jnp.where(squares > 0, squares, 1))[:, None]
    if space.geometry == "euclidean":
        return rows
    # As far out as words are, so that distances follow directions.
    return join(lorentz.lift(split(length * rows, space.factors)))
