"""Finds the words in raw text, and tells raw text from text that has been tokenised."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, UInt8, UInt32

# A pseudo-token that no phrase crosses. Readers replace or refuse NUL, so no real token equals it.
BOUNDARY = "\0"

# Character classes, as bit flags. All but the last follow the Word_Break property of UAX #29.
_LETTER = 1
_DIGIT = 2
_MID_LETTER = _LETTER << 2
_MID_DIGIT = _DIGIT << 2
_CONNECTOR = 16
_EXTEND = 32
_FORMAT = 64
_TERMINAL = 128  # Punctuation that ends a phrase.
_CATEGORIES = {
    **dict.fromkeys(["Lu", "Ll", "Lt", "Lm", "Lo", "Nl"], _LETTER),
    **dict.fromkeys(["Mn", "Mc", "Me"], _EXTEND),
    "Cs": _LETTER,  # A byte that is not UTF-8.
    "Nd": _DIGIT,
    "Pc": _CONNECTOR,
    "Cf": _FORMAT,
    "Po": _TERMINAL,
}
# Inclusive ranges of Word_Break=ALetter whose general category is a symbol or punctuation.
_OTHER_LETTERS = [
    *[(0x02C2, 0x02D7), (0x02DE, 0x02FF), (0xA708, 0xA721), (0xA789, 0xA78A), (0xAB5B, 0xAB5B)],
    *[(0x055A, 0x055C), (0x055E, 0x055E), (0x058A, 0x058A), (0x05F3, 0x05F3)],
    *[(0x24B6, 0x24E9), (0x1F130, 0x1F149), (0x1F150, 0x1F169), (0x1F170, 0x1F189)],
]
_EXCEPTIONS = {
    **{chr(code): _LETTER for first, last in _OTHER_LETTERS for code in range(first, last + 1)},
    **dict.fromkeys("'\u2018\u2019\uff07", _MID_LETTER | _MID_DIGIT),
    **dict.fromkeys(".\u2024\ufe52\uff0e", _MID_LETTER | _MID_DIGIT | _TERMINAL),
    **dict.fromkeys("\u055f\u05f4\u2027", _MID_LETTER),
    **dict.fromkeys("\u00b7\u0387", _MID_LETTER | _TERMINAL),
    **dict.fromkeys("\u060d\u066c\u2044", _MID_DIGIT),
    **dict.fromkeys(",;\u037e\u0589\u060c\u07f8\ufe50\ufe54\uff0c\uff1b", _MID_DIGIT | _TERMINAL),
    **dict.fromkeys("\u066b\u19da", _DIGIT),
    **dict.fromkeys("\u200c\u200d", _EXTEND),  # The zero-width non-joiner and joiner.
    **dict.fromkeys('"#%&*/@\\\u200b', 0),
    BOUNDARY: _TERMINAL,
}
_HEBREW_LETTERS = np.r_[0x05D0:0x05F3, 0xFB1D, 0xFB1F:0xFB29, 0xFB2A:0xFB50]
# Tokens such as </s> and [SEP], and a tagged full stop such as ./PUNCT.
_SENTENCE_MARKER = re.compile(r"<[/|]?\w+\|?>|\[[A-Z]+\]|[.!?]+[/_|].+")
_STOPS = ".,;:!?\u2026\u060c\u061f\u0964"
_WRAPPERS = "'\"()[]\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"
# Prose has about five times as many words that a stop follows directly.
_PROSE_FRACTION = 0.02
_LONGEST_ABBREVIATION = 4


class Tokenizer(NamedTuple):
    """How a table's training text was split, so that other text can be split alike.

    Attributes:
        name: `whitespace`, or `words` for lower-cased words without their punctuation.
        phrases: The pairs of words that were then joined with `_`.
    """

    name: Literal["whitespace", "words"]
    phrases: tuple[tuple[str, str], ...] = ()


def only_words(text: str, fold: bool = True, *, mark_boundaries: bool = False) -> str:
    """Replaces everything between words by spaces, and keeps line feeds.

    Word boundaries are those of UAX #29, so `don't` and `3.14` are words. But a colon or an outer
    underscore is no part of a word, and adjacent ideographs stay together. `fold` lower-cases the
    words, and `mark_boundaries` writes a `BOUNDARY` token for punctuation that ends a phrase.
    """
    codes = np.frombuffer(f" {text} ".encode("utf-32-le", "surrogatepass"), "<u4")
    classes = _build_class_table(int(codes.max()).bit_length()).take(codes)
    if (is_format := classes == _FORMAT).any():
        codes, classes = codes[~is_format], classes[~is_format]
    if (is_base := classes != _EXTEND).all():
        in_word = _find_word_characters(codes, classes)
    else:  # Rule WB4: a combining mark or joiner belongs to the character before it.
        in_word = _find_word_characters(codes[is_base], classes[is_base])
        in_word = in_word.take(np.cumsum(is_base, dtype=np.int32) - 1)
    output = codes ^ ord(" ")  # Equals np.where(kept, codes, ord(" ")), without its branches.
    output *= in_word | (codes == ord("\n"))
    output ^= ord(" ")
    if mark_boundaries:
        output[(classes >= _TERMINAL) & ~in_word] = ord(BOUNDARY)
    words = str(output[1:-1].data, "utf-32-le", "surrogatepass")
    if mark_boundaries:
        words = words.replace(BOUNDARY, f" {BOUNDARY} ")
    words = unicodedata.normalize("NFKC", words).replace("\u2019", "'").replace("\u2018", "'")
    # Lowering Turkish's dotted I would leave a second dot on the i.
    return words.replace("\u0130", "i").lower() if fold else words


def _find_word_characters(
    codes: UInt32[np.ndarray, " characters"], classes: UInt8[np.ndarray, " characters"]
) -> Bool[np.ndarray, " characters"]:
    """Returns a mask of the characters inside words. The first and last of `codes` are spaces."""
    alphanumeric = classes & (_LETTER | _DIGIT)
    in_word = alphanumeric > 0
    # Rules WB6, WB7, WB11 and WB12: punctuation between two letters or two digits.
    in_word[1:-1] |= ((classes[1:-1] >> 2) & alphanumeric[:-2] & alphanumeric[2:]) > 0
    # Rules WB13a and WB13b: a run of connectors, here only between letters or digits.
    connectors = np.flatnonzero(classes == _CONNECTOR)
    run_starts = connectors[classes[connectors - 1] != _CONNECTOR]
    run_stops = connectors[classes[connectors + 1] != _CONNECTOR] + 1
    is_inner = (alphanumeric[run_starts - 1] > 0) & (alphanumeric[run_stops] > 0)
    in_word[connectors] = np.repeat(is_inner, run_stops - run_starts)
    # Rules WB7a to WB7c: an apostrophe after a Hebrew letter, and a quote between two.
    quotes = np.flatnonzero((codes == ord("'")) | (codes == ord('"')))
    quotes = quotes[np.isin(codes[quotes - 1], _HEBREW_LETTERS)]
    in_word[quotes] = (codes[quotes] == ord("'")) | np.isin(codes[quotes + 1], _HEBREW_LETTERS)
    return in_word


def can_form_phrase(first: str, second: str) -> bool:
    """Returns False if punctuation or a sentence marker separates two adjacent tokens."""
    if first.isalnum() and second.isalnum():
        return True
    if _SENTENCE_MARKER.fullmatch(first) or _SENTENCE_MARKER.fullmatch(second):
        return False
    edges = first.rstrip(_WRAPPERS + "*_")[-1:] + second.lstrip(_WRAPPERS)[:1]
    return not any(_classify_character(character) & _TERMINAL for character in edges)


def is_prose(counts: Iterable[tuple[str, int]]) -> bool:
    """Whether text with these counts of what lies between its spaces is raw sentences.

    In those, stops and commas cling to words. Tokenised text has them apart or not at all.
    """
    count_of = dict(counts)
    clinging = apart = 0
    for piece, count in count_of.items():
        end, core = piece.rstrip(_WRAPPERS)[-1:], piece.strip(_WRAPPERS + _STOPS)
        if not end or end not in _STOPS:
            continue
        abbreviated = end == "." and len(core) <= _LONGEST_ABBREVIATION and core not in count_of
        apart += count * (not core)
        clinging += count * (_is_wordy(core) and not abbreviated)
    total = sum(count_of.values())
    # With more, it is a list with commas.
    return max(apart, _PROSE_FRACTION * total) < clinging <= total / 2


def may_be_prose(piece: str) -> bool:
    """Whether this may be words with punctuation, rather than an id such as `sku-12`."""
    return not piece.isalnum() and (piece.strip(_WRAPPERS + _STOPS).isalnum() or _is_wordy(piece))


def _is_wordy(piece: str) -> bool:
    return any(map(str.isalpha, piece)) and not any(map(str.isdigit, piece))


def _classify_character(character: str) -> int:
    return _EXCEPTIONS.get(character, _CATEGORIES.get(unicodedata.category(character), 0))


@functools.cache
def _build_class_table(bit_count: int) -> UInt8[np.ndarray, " codes"]:
    """Returns the class of each code point below `2**bit_count`."""
    characters = map(chr, range(min(1 << bit_count, 0x110000)))
    return np.fromiter(map(_classify_character, characters), np.uint8)
