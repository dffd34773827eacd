"""A corpus that has been read: its word ids on disk, and its vocabulary."""

import dataclasses
import mmap
from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

from jaxembed.host.tokenizer import Tokenizer

# The id that marks a line end in `Corpus.ids`.
LINE_END = 0
_SCAN_IDS = 1 << 16
_PLAIN = Tokenizer("whitespace")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Text as `read_corpus` gives it: a stream of word ids, and the vocabulary.

    Attributes:
        ids: The memory-mapped stream of tokens and line ends. Ids follow first appearance, because
            the order by frequency is known only once the last token has been written.
        rows: For each id its row in `words`, or -1 for a line end or a word that is too rare.
        words: The vocabulary, most frequent first, ties in order of first appearance.
        counts: Occurrences of each of `words`.
        token_count: All tokens, those of words that are too rare included.
        tokenizer: How the text was split.
    """

    ids: Int[np.ndarray, " stream"]
    rows: Int[np.ndarray, " ids"]
    words: list[str]
    counts: Int[np.ndarray, " words"]
    token_count: int
    tokenizer: Tokenizer = _PLAIN

    def release_pages(self) -> None:
        """Takes the mapped `ids` out of the resident set. The page cache still holds them."""
        base: object = self.ids
        while isinstance(base, np.ndarray):
            base = base.base
        if isinstance(base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            base.madvise(mmap.MADV_DONTNEED)

    def has_pair(self) -> bool:
        """Whether any line holds two different words of the vocabulary."""
        return any(
            ((ids[1:] != ids[:-1]) & (ids[1:] != LINE_END) & (ids[:-1] != LINE_END)).any()
            for ids in self._known_ids()
        )

    def _known_ids(self) -> Iterator[Int[np.ndarray, " part"]]:
        known = self.ids[:0]
        for start in range(0, len(self.ids), _SCAN_IDS):
            ids = self.ids[start : start + _SCAN_IDS]
            known = np.concatenate([known[-1:], ids[(self.rows[ids] >= 0) | (ids == LINE_END)]])
            yield known
