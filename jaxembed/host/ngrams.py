"""Finds words' character n-grams, and builds vectors for unseen words from theirs."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Int, UInt32

from jaxembed.errors import InputError
from jaxembed.host.threads import ordered_map
from jaxembed.host.words import Word, fold, spelt

_FNV_START, _FNV_PRIME = 2166136261, np.uint32(16777619)
_HASHED_WORDS, _SUMMED_WORDS = 8192, 256  # What fits in a cache.
# A word costs its length times this, at most. fastText sets no limit on `maxn`.
_MAX_NGRAM_LENGTH = 10_000

Sizes = Int[np.ndarray, " words"]


def ngram_hashes(
    words: Iterable[Word], shortest: int = 3, longest: int = 6
) -> tuple[UInt32[np.ndarray, " ngrams"], Sizes]:
    """Lists the character n-grams of each `<word>`, by the 32-bit hashes that fastText gives them.

    Args:
        words: The words.
        shortest: The fewest characters of an n-gram.
        longest: The most.

    Returns:
        The hashes of the first word's n-grams, then the second's and so on, and how many each has.

    >>> hashes, sizes = jaxembed.ngram_hashes(["wh"], 3, 3)  # <wh and wh>
    >>> print(hashes[0], sizes)
    1048167652 [2]
    """
    spellings = spelt(words)
    starts = range(0, max(len(spellings), 1), _HASHED_WORDS)
    parts = (_hashes(spellings[at : at + _HASHED_WORDS], shortest, longest) for at in starts)
    hashes, sizes = map(np.concatenate, zip(*parts, strict=True))
    return hashes, sizes


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Subwords:
    """Vectors for character n-grams, from which any word gets one.

    Attributes:
        vectors: A row for each n-gram, without time coordinates.
        shortest: The fewest characters of an n-gram.
        longest: The most.
        hashes: Each row's n-gram, by its hash, ascending. A word is lower-cased, and points the way
            of its n-grams' sum. None for fastText's: an n-gram's row is then its hash modulo the
            number of rows, and a word is their mean.
        length: With `hashes`, the length that a word is given.
    """

    vectors: Float[np.ndarray, "ngrams flat"]
    shortest: int
    longest: int
    hashes: UInt32[np.ndarray, " ngrams"] | None = None
    length: float = 1.0

    def __post_init__(self) -> None:
        lengths = self.shortest, self.longest
        if not all(isinstance(n, int) and 0 < n <= _MAX_NGRAM_LENGTH for n in lengths):
            raise InputError(
                f"n-grams must have 1 to {_MAX_NGRAM_LENGTH:,} characters, not {lengths}"
            )
        if self.vectors.dtype != np.float32 or self.vectors.ndim != 2 or not self.vectors.size:
            raise InputError("n-grams need rows of float32")
        if (hashes := self.hashes) is not None and (
            hashes.shape != self.vectors.shape[:1] or (hashes[1:] <= hashes[:-1]).any()
        ):
            raise InputError("n-grams need one hash for each row, in ascending order")

    def __repr__(self) -> str:
        return f"Subwords({len(self.vectors)} n-grams of {self.shortest} to {self.longest})"

    @property
    def width(self) -> int:
        """The width of a built vector, without time coordinates."""
        return self.vectors.shape[1]

    def build(self, words: Iterable[Word]) -> Float[np.ndarray, "words flat"]:
        """Gives each word's vector from its n-grams alone; zeros if none of them is known."""
        sums, sizes = self.sums(spelt(words))
        if self.hashes is None:
            built = sums / np.maximum(sizes, 1, dtype=np.float32)[:, None]
        else:
            built = rescale_rows(sums, self.length)
        if not np.isfinite(built).all():  # Checking all rows on loading would read the whole file.
            raise InputError("the table is damaged: its n-grams' vectors hold NaN or infinity")
        return built

    def sums(self, words: list[str]) -> tuple[Float[np.ndarray, "words flat"], Sizes]:
        """Gives the sum of each word's n-grams' vectors, and their number."""
        sums = np.zeros((len(words), self.vectors.shape[1]), np.float32)
        # NumPy would copy all of a mapped file whose floats are not aligned.
        raw = np.ascontiguousarray(self.vectors).view(np.uint8)

        def add(start: int) -> Sizes:
            rows, sizes = self._rows(words[start : start + _HASHED_WORDS])
            firsts, by_size = np.cumsum(sizes) - sizes, np.argsort(-sizes)
            for group in np.split(by_size, range(_SUMMED_WORDS, len(sizes), _SUMMED_WORDS)):
                total, own = sums[start + group], firsts[group]
                for place, count in enumerate(len(group) - np.bincount(sizes[group]).cumsum()[:-1]):
                    total[:count] += raw.take(rows[own[:count] + place], 0).view(np.float32)
                sums[start + group] = total
            return sizes

        sizes = ordered_map(add, range(0, len(words), _HASHED_WORDS))
        return sums, np.concatenate([np.zeros(0, int), *sizes])

    def _rows(self, words: list[str]) -> tuple[Int[np.ndarray, " ngrams"], Sizes]:
        spellings = words if self.hashes is None else map(folded, words)
        hashes, sizes = ngram_hashes(spellings, self.shortest, self.longest)
        if self.hashes is None:
            return (hashes % len(self.vectors)).astype(np.int64), sizes
        rows = np.minimum(np.searchsorted(self.hashes, hashes), len(self.hashes) - 1)
        known = self.hashes[rows] == hashes
        return rows[known], sums_by_size(sizes, known)


def rescale_rows(
    rows: Float[np.ndarray, "words width"], length: float
) -> Float[np.ndarray, "words width"]:
    """Scales each row to the norm `length`. A row of zeros stays zero."""
    return rows * (length / np.maximum(np.linalg.norm(rows, axis=1), 1e-30))[:, None]


def check_shared(words: list[str], shortest: int, longest: int) -> None:
    """Refuses words of which no two share an n-gram. The first few nearly always settle that."""
    for some in words[:_HASHED_WORDS], words:
        hashes = np.sort(ngram_hashes(map(folded, some), shortest, longest)[0])
        if (hashes[1:] == hashes[:-1]).any():
            return
    raise InputError("no two words share an n-gram, so there are no subwords to fit")


def folded(word: str) -> str:
    """The spelling whose n-grams our own subwords take."""
    return fold(word).replace(" ", "_")


def sums_by_size(sizes: Sizes, values: np.ndarray) -> np.ndarray:
    """Sums the first so many values, then the next so many, and so on."""
    return np.diff(np.append(0, np.cumsum(values))[np.append(0, np.cumsum(sizes))])


def _hashes(words: list[str], shortest: int, longest: int) -> tuple[np.ndarray, Sizes]:
    """Runs FNV-1a from every character at once. fastText extends each byte's sign."""
    try:
        marked = [f"<{word}>".encode("utf-8", "surrogateescape") for word in words]
    except UnicodeEncodeError as error:
        raise InputError(f"the word {error.object[1:-1]!a} has half of a character") from error
    data = np.frombuffer(b"".join(marked), np.int8)
    starts = np.flatnonzero(data >= -64)  # The other bytes go on with a character.
    widths, values = np.diff(starts, append=len(data)), data.astype(np.uint32)
    ends = np.searchsorted(starts, np.cumsum(list(map(len, marked)), dtype=int))
    letters = np.diff(ends, prepend=0)
    longest = min(longest, max(int(letters.max(initial=0)), shortest))
    left = np.repeat(ends, letters) - np.arange(len(starts))
    state = np.full(len(starts), _FNV_START, np.uint32)
    hashes = np.zeros((len(starts), max(longest + 1 - shortest, 0)), np.uint32)
    for done in range(min(longest, len(starts))):
        going = state[: len(starts) - done]
        going ^= values[starts[done:]]
        going *= _FNV_PRIME
        wide, byte = np.flatnonzero(widths[done:] > 1), 1
        while len(wide):
            going[wide] = (going[wide] ^ values[starts[done + wide] + byte]) * _FNV_PRIME
            wide, byte = wide[widths[done + wide] > byte + 1], byte + 1
        if done + 1 >= shortest:
            hashes[:, done + 1 - shortest] = state
    whole = left[:, None] >= np.arange(shortest, longest + 1)
    if shortest == 1:  # A bracket alone is no n-gram.
        whole[np.r_[ends - letters, ends - 1], 0] = False
    whole[np.repeat(np.array([word == "</s>" for word in words], bool), letters)] = False
    return hashes[whole], sums_by_size(letters, whole.sum(axis=1))
