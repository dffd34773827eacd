"""A table of words with their vectors."""

import dataclasses
import functools
import itertools
import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxembed.errors import InputError, MissingWordError, named
from jaxembed.host import distances, hyperboloids
from jaxembed.host.edges import Closure, Edges, select_edges, validate_edges
from jaxembed.host.mapped_subwords import MappedSubwords
from jaxembed.host.ngrams import Subwords
from jaxembed.host.printing import some_of
from jaxembed.host.space import Flattened, Space
from jaxembed.host.tokenizer import Tokenizer, only_words
from jaxembed.host.words import (
    Word,
    first_rows,
    fold,
    has_irregular_case,
    has_stray_bytes,
    is_case_sensitive,
    is_word,
    near_spellings,
    spelt,
)
from jaxembed.options import GeometryName

# People look for these among a table's methods. They need JAX, which a table does not.
_FUNCTIONS = {"analogy", "most_similar", "save", "similarity", "to_frame", "to_gensim"}
_SAMPLE_ROWS = 10_000
_ZIPF_OFFSET = 2.7  # Mandelbrot's, for English.


class WordVectors(NamedTuple):
    """The vectors that a table gives some words.

    Attributes:
        vectors: A row for each word; zeros for a word that has no vector.
        rows: The table's row that each word matched, or -1.
        known: Whether each word has a vector.
    """

    vectors: Float[np.ndarray, "words width"]
    rows: Int[np.ndarray, " words"]
    known: Bool[np.ndarray, " words"]

    @property
    def built(self) -> Bool[np.ndarray, " words"]:
        """Whether each word's vector was built from subwords."""
        return self.known & (self.rows < 0)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """A table of word vectors, most frequent word first.

    It works like a read-only dict from words to vectors, and a list of words gives a matrix. A word
    matches its exact spelling, or else the first that is equal apart from case and Unicode
    composition, or has `_` for each space. Case is not folded among ids such as `aB3x`. An integer
    stands for its digits, never for a row's number. With subwords, a word that is not `in` the
    table has a vector too.

    Attributes:
        words: The word of each row.
        vectors: The rows, as float32.
        geometry: `euclidean`, or `lorentz` for points on hyperboloids, with time last.
        factors: How many points of equal width lie side by side in a `lorentz` row.
        counts: How often each word occurred in the corpus, if that is known.
        flattened: Set by `convert` on `euclidean` rows that are ball or tangent coordinates.
        tokenizer: How the corpus was split, unless that was only at whitespace.
        subwords: Vectors for character n-grams, from which unseen words are built.
        edges: A hierarchy's direct edges, as the row of a child and the row of its parent.

    >>> pets = jaxembed.Embeddings(["cat", "dog"], [[1, 0], [0, 1]])
    >>> print(list(pets), "Cat" in pets, pets["dog"], pets[["dog", "cat"]].shape)
    ['cat', 'dog'] True [0. 1.] (2, 2)
    """

    words: list[str]
    vectors: Float[np.ndarray, "words width"]
    geometry: GeometryName = "euclidean"
    factors: int = 1
    counts: Int[np.ndarray, " words"] | None = None
    flattened: Flattened | None = None
    tokenizer: Tokenizer | None = None
    subwords: Subwords | MappedSubwords | None = None
    edges: Edges | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", spelt(self.words))
        try:
            object.__setattr__(self, "vectors", np.asarray(self.vectors, np.float32))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the vectors must be rows of numbers, of one length: {error}"
            ) from error
        shape = self.vectors.shape
        if len(shape) != 2 or shape[0] != len(self.words) or 0 in shape:
            raise InputError(f"{len(self.words)} words need one row each, but the shape is {shape}")
        if self.counts is not None:
            object.__setattr__(self, "counts", counts := np.asarray(self.counts))
            if counts.shape != shape[:1] or counts.dtype.kind not in "iu" or counts.min() < 0:
                raise InputError(f"{len(self.words)} words need one whole count each, from 0")
        if self.edges is not None:
            object.__setattr__(self, "edges", validate_edges(self.edges, len(self.words)))
        self.space.checked()
        object.__setattr__(self, "factors", int(self.factors))
        if self.flattened:
            self._check_flattened(Flattened(*self.flattened))
        if self.geometry == "lorentz":
            self._check_on_hyperboloids()
        if self.tokenizer == Tokenizer("whitespace"):
            object.__setattr__(self, "tokenizer", None)
        if self.subwords and self.subwords.width != self.space.flat_width:
            raise InputError(f"{self.space} need subwords of {self.space.flat_width} numbers")

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return is_word(word) and self._row(str(word)) >= 0

    def __getitem__(self, words: Word | Iterable[Word]) -> Float[np.ndarray, "*words width"]:
        spellings = [str(words)] if is_word(words) else spelt(words)  # type: ignore[arg-type]
        rows = [self._row(word) for word in spellings]
        vectors = self.vectors[rows]
        if unseen := [place for place, row in enumerate(rows) if row < 0]:
            vectors[unseen] = self.vectors_of([spellings[n] for n in unseen], required=True).vectors
        return vectors[0] if is_word(words) else vectors

    def __repr__(self) -> str:
        kind, factors = self.flattened or (self.geometry, self.factors)
        several = f", {factors} factors" if factors > 1 else ""
        subwords = ", subwords" if self.subwords else ""
        return f"Embeddings({len(self)} words x {self.width}, {kind}{several}{subwords})"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            hint = f"; call jaxembed.{name}(table, ...)" if name in _FUNCTIONS else ""
            raise AttributeError(f"Embeddings has no attribute {name!r}{hint}")

    @property
    def width(self) -> int:
        """How many numbers a row holds."""
        return self.vectors.shape[1]

    @property
    def space(self) -> Space:
        """The geometry, factors and width together."""
        return Space(self.geometry, self.factors, self.width)

    @functools.cached_property
    def index(self) -> dict[str, int]:
        """The row of each exact spelling."""
        return first_rows(self.words)

    @functools.cached_property
    def filled(self) -> Bool[np.ndarray, " words"]:
        """Which rows hold a vector. A row of zeros says nothing, so queries treat it as missing."""
        return np.asarray(self.vectors.any(axis=1))

    @functools.cached_property
    def folded_rows(self) -> Int[np.ndarray, " words"]:
        """For each row, the first row whose word is the same apart from case and composition."""
        return np.array([self._folded_index[self._normalize_word(word)] for word in self.words])

    @functools.cached_property
    def closure(self) -> Closure | None:
        """The transitive closure of `edges`, or None if the table has none."""
        return None if self.edges is None else Closure(self.edges, self.words)

    @functools.cached_property
    def frequencies(self) -> Float[np.ndarray, " words"]:
        """The fraction of text that each word makes up: by its count, or else by Zipf's law."""
        weights = self.counts
        if weights is None or not weights.any():
            weights = 1 / (np.arange(1, len(self) + 1) + _ZIPF_OFFSET)
        return weights / weights.sum()

    @functools.cached_property
    def usual_length(self) -> float:
        """The median length of the first rows that have any, without their time coordinates."""
        lengths = np.linalg.norm(self.space.without_time(self.vectors[:_SAMPLE_ROWS]), axis=1)
        return float(np.median(lengths[lengths > 0])) if lengths.any() else 0.0

    @functools.cached_property
    def mean_direction(self) -> Float[np.ndarray, " flat"]:
        """The mean of the rows' directions over all text, without time coordinates."""
        total = np.zeros(self.space.flat_width)
        for start in range(0, len(self), _SAMPLE_ROWS):
            rows = self.space.without_time(self.vectors[start : start + _SAMPLE_ROWS])
            lengths = np.sqrt(np.einsum("rw,rw->r", rows, rows))
            weights = self.frequencies[start : start + _SAMPLE_ROWS] / np.where(lengths, lengths, 1)
            total += np.einsum("r,rw->w", weights.astype(np.float32), rows)
        return total.astype(np.float32)

    @functools.cached_property
    def radius(self) -> float:
        """How far from the origin the farthest hyperbolic point lies; 0 for Euclidean rows."""
        times = self.vectors.reshape(len(self), self.factors, -1)[..., -1]
        return math.acosh(max(times.max(), 1)) if self.geometry == "lorentz" else 0.0

    @property
    def far(self) -> bool:
        """Whether some points lie so far out that distances need float64."""
        return self.radius > distances.FAR

    @property
    def deep(self) -> bool:
        """Whether some points lie as far out as only a hierarchy's do."""
        return self.radius > distances.DEEP

    def refuse_deep(self, purpose: str) -> None:
        """Refuses a hierarchy's table for work in which float32 would turn it into noise."""
        if self.deep:
            raise InputError(
                f"the vectors reach radius {self.radius:.0f}, as a hierarchy's do, and past "
                f"{distances.DEEP:.0f} float32 is too coarse for {purpose}"
            )

    def head(self, limit: int | None) -> "Embeddings":
        """Gives the table of the first `limit` words, or of all for None."""
        return self if limit is None or limit >= len(self) else self.select(slice(limit))

    def select(self, rows: slice | Int[np.ndarray, " rows"]) -> "Embeddings":
        """Gives the table of some rows."""
        words = self.words[rows] if isinstance(rows, slice) else [self.words[r] for r in rows]
        counts = None if self.counts is None else self.counts[rows]
        edges = None if self.edges is None else select_edges(self.edges, len(self), rows)
        return dataclasses.replace(
            self, words=words, vectors=self.vectors[rows], counts=counts, edges=edges
        )

    def find(self, words: Iterable[Word], *, exact: bool = False) -> Int[np.ndarray, " queries"]:
        """Gives the row of each word, or -1 for a word that has no vector.

        With `exact`, only the very same spelling matches.
        """
        spellings = spelt(words)
        rows = np.fromiter(map(self.index.get, spellings, itertools.repeat(-1)), np.int64)
        if not exact:
            missing = np.flatnonzero(rows < 0)
            rows[missing] = [self._row(spellings[i]) for i in missing.tolist()]
        return np.where(self.filled[rows], rows, -1)

    def vectors_of(
        self, words: Iterable[Word], *, required: bool = False, build: bool = True
    ) -> WordVectors:
        """Gives the vectors of some words. Queries, scores and documents all get theirs from here.

        With `required`, a word that has no vector is an error that suggests similar spellings.
        Without `build`, subwords are not used.
        """
        spellings = spelt(words)
        known = (rows := self.find(spellings)) >= 0
        vectors, unseen = np.zeros((len(rows), self.width), np.float32), np.flatnonzero(~known)
        vectors[known] = self.vectors[rows[known]]
        if self.subwords and build and len(unseen):
            built = self.subwords.build([self._as_trained(spellings[n]) for n in unseen.tolist()])
            known[unseen] = built.any(axis=1)
            vectors[unseen] = self.space.with_time(built) * known[unseen, None]
        if required and not known.all():
            raise MissingWordError(self.explain_missing(spellings[known.argmin()]))
        return WordVectors(vectors, rows, known)

    def with_built(self, words: Iterable[Word]) -> "Embeddings":
        """Gives the table with a row for each of these words that only its subwords know."""
        spellings = list(dict.fromkeys(spelt(words))) if self.subwords else []
        found = self.vectors_of(new := [word for word in spellings if word not in self])
        if not found.built.any():
            return self
        added = [word for word, built in zip(new, found.built, strict=True) if built]
        vectors = np.vstack([self.vectors, found.vectors[found.built]])
        counts = None if self.counts is None else np.pad(self.counts, (0, len(added)))
        return dataclasses.replace(self, words=self.words + added, vectors=vectors, counts=counts)

    def shown(self, word: Word) -> str:
        """Writes a word for a result: in the spelling that matched, or marked as built."""
        (row,) = self.find([word])
        return self.words[row] if row >= 0 else f"{word} (built)"

    def explain_missing(self, word: str) -> str:
        """Says that `word` has no vector, and which words are spelt nearly like it."""
        near = [self.words[row] for row in near_spellings(word, self.words) if self.filled[row]]
        missing = f"{some_of([word])} has no vector"
        if not word.isascii() and has_stray_bytes("".join(self.words)):
            missing += ", and some of the table's words are not UTF-8"
        return missing + (f"; did you mean {some_of(near)}?" if near else "")

    @functools.cached_property
    def _folded_index(self) -> dict[str, int]:
        return first_rows(list(map(self._normalize_word, self.words)))

    @functools.cached_property
    def _normalize_word(self) -> Callable[[str], str]:
        if is_case_sensitive(self.words):
            return functools.partial(unicodedata.normalize, "NFC")
        return fold

    def _row(self, word: str) -> int:
        row = self._matched(word)
        if row < 0 and " " in word:
            row = self._matched(word.replace(" ", "_"))
        return self._matched(self._as_trained(word)) if row < 0 and self.tokenizer else row

    def _matched(self, word: str) -> int:
        if word in self.index:
            return self.index[word]
        row = self._folded_index.get(self._normalize_word(word), -1)
        if row >= 0 and has_irregular_case(word) and has_irregular_case(self.words[row]):
            # Two ids, in a vocabulary that is mostly words.
            spellings = {unicodedata.normalize("NFC", each) for each in (word, self.words[row])}
            return row if len(spellings) == 1 else -1
        return row

    def _as_trained(self, word: str) -> str:
        """Spells a word or phrase as the tokenizer would have."""
        if not (word and self.tokenizer and self.tokenizer.name == "words"):
            return word
        return (
            word.lower()
            if word.isascii() and word.isalnum()
            else "_".join(only_words(word).split())
        )

    def _check_flattened(self, flattened: Flattened) -> None:
        object.__setattr__(self, "flattened", flattened)
        model, factors = flattened
        if self.geometry != "euclidean" or model not in ("ball", "tangent"):
            raise InputError(f"{self.geometry} rows cannot be {model} coordinates")
        if not isinstance(factors, int) or factors < 1 or self.width % factors:
            raise InputError(f"rows of {self.width} cannot be {named('factors', factors)}")

    def _check_on_hyperboloids(self) -> None:
        with np.errstate(invalid="ignore"):  # Whatever uses the table names NaN and infinity.
            off = hyperboloids.errors(self.vectors, self.factors) > hyperboloids.ROUNDED
        if off.any():
            fit = hyperboloids.recognise(self.vectors, expected=True)
            hint = "each point needs its time last, as `lorentz.project` gives it"
            if fit and fit.factors != self.factors:
                hint = f"they seem to have {named('factors', fit.factors)}"
            words = some_of([self.words[row] for row in np.flatnonzero(off)])
            raise InputError(f"the rows of {words} are not on the hyperboloid; {hint}")
