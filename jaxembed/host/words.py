"""What counts as a word, when two spellings match, and what to suggest for a missing one."""

import math
import numbers
import re
import reprlib
import unicodedata
from collections.abc import Iterable
from typing import Any

from jaxembed.errors import InputError

# An integer, such as the id of a product or a node, stands for its digits.
Word = str | int
# What decoding makes of a byte that is not UTF-8.
STRAY_BYTE = re.compile("[\udc80-\udcff]")
# A capital after a small letter that starts neither a word (`iPhone`) nor an acronym (`mRNA`).
_IRREGULAR_CASE = re.compile(r"[a-z]\d*[A-Z](?![a-z]{2}|[A-Z]{2})")
# Of random base-62 ids, 18% match at length 2 and 85% at length 11. Of cased English, under 1%.
_MIN_IRREGULAR_FRACTION = 0.1
_CASE_SAMPLE_SIZE = 10_000


def is_word(given: object) -> bool:
    """Whether this is a string or an integer."""
    return isinstance(given, str | numbers.Integral) and not isinstance(given, bool)


def listed(given: Any) -> list[Any]:
    """Lets an argument be one word or path, or any iterable of them."""
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    return list(given) if several else [given]


def spelt(words: Iterable[Word]) -> list[str]:
    """Gives the words as strings, and refuses anything that is no word."""
    if isinstance(words, str | bytes) or not isinstance(words, Iterable):
        raise InputError(f"expected a list of words, not {reprlib.repr(words)}")
    given: list[Any] = list(words)
    if (kinds := set(map(type, given))) <= {str}:
        return given
    for word in given if kinds - {str, int} else ():
        if not is_word(word):
            raise InputError(f"a word must be a string or an integer, not {reprlib.repr(word)}")
    return list(map(str, given))


def fold(word: str) -> str:
    """Removes differences of case and of Unicode composition."""
    return unicodedata.normalize("NFC", word.lower())


def has_irregular_case(word: str) -> bool:
    """Returns whether `word` mixes cases as an id such as `aB3x` does, and words rarely do."""
    return bool(_IRREGULAR_CASE.search(word))


def is_case_sensitive(words: list[str]) -> bool:
    """Returns whether so many of `words` have irregular case that they are case-sensitive ids."""
    sample = words[:: math.ceil(len(words) / _CASE_SAMPLE_SIZE)]
    irregular_count = sum(map(has_irregular_case, sample))
    # One `PhD` in a small table is no evidence, unless it is half of the table.
    return irregular_count >= min(1 + _MIN_IRREGULAR_FRACTION * len(sample), len(sample) / 2)


def first_rows(words: list[str]) -> dict[str, int]:
    """Gives the first position of each word."""
    return dict(zip(reversed(words), range(len(words) - 1, -1, -1), strict=True))


def near_spellings(word: str, vocabulary: list[str]) -> list[int]:
    """Finds a few words that are `word` with a tag, or are spelt nearly like it, by position."""
    from rapidfuzz import distance, process  # Only mistakes need it.

    edits = min(1 + len(word) // 5, 3)  # Among equals, the more frequent word comes first.
    near = process.extract(
        word, vocabulary, scorer=distance.OSA.distance, processor=fold, score_cutoff=edits
    )
    tagged = re.compile(re.escape(word) + r"([|/:#]+\w+|_(?-i:[A-Z]+))", re.IGNORECASE).fullmatch
    rows = [row for row, other in enumerate(vocabulary) if tagged(other)]
    return list(dict.fromkeys(rows + [row for _, _, row in near]))


def has_stray_bytes(word: str) -> bool:
    """Whether a word was read from bytes that are not UTF-8."""
    return not word.isascii() and bool(STRAY_BYTE.search(word))
