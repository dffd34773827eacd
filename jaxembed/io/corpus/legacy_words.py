"""The `words` tokenizer of `reader_version` 1.

A checkpoint resumes only on the same token ids, so this must never follow changes elsewhere.
"""

import functools
import unicodedata

import numpy as np
from jaxtyping import UInt8

_LETTER = 1
_DIGIT = 2
_MID_LETTER = _LETTER << 2
_MID_DIGIT = _DIGIT << 2
_CONNECTOR = 16
_MARK = 32
_FORMAT = 64
_CATEGORIES = {
    **dict.fromkeys(["Lu", "Ll", "Lt", "Lm", "Lo", "Nl", "Cs"], _LETTER),
    **dict.fromkeys(["Mn", "Mc", "Me"], _MARK),
    "Nd": _DIGIT,
    "Pc": _CONNECTOR,
    "Cf": _FORMAT,
}
_EXCEPTIONS = {
    **dict.fromkeys("'.\u2018\u2019\uff07", _MID_LETTER | _MID_DIGIT),
    **dict.fromkeys("\u00b7\u05f4\u2027\u200c\u200d", _MID_LETTER),
    **dict.fromkeys(",;\u066b\u066c", _MID_DIGIT),
    "\u05f3": _LETTER,
    "\u200b": 0,
}


def extract_words(text: str) -> str:
    """Returns `text` in lower case, with spaces for everything but words and line feeds."""
    codes = np.frombuffer(f" {text} ".encode("utf-32-le", "surrogatepass"), "<u4")
    classes = _build_class_table(int(codes.max()).bit_length()).take(codes)
    codes, classes = codes[classes != _FORMAT], classes[classes != _FORMAT]
    bases = np.maximum.accumulate(np.where(classes == _MARK, 0, np.arange(len(classes))))
    alphanumeric = classes[bases] & (_LETTER | _DIGIT)
    before, current, after = alphanumeric[:-2], classes[1:-1], alphanumeric[2:]
    kept = (alphanumeric[1:-1] | (current >> 2) & before & after) > 0
    kept |= (current == _CONNECTOR) & (before > 0) & (after > 0) | (codes[1:-1] == ord("\n"))
    words = np.where(kept, codes[1:-1], ord(" ")).tobytes().decode("utf-32-le", "surrogatepass")
    words = unicodedata.normalize("NFKC", words).replace("\u2019", "'").replace("\u2018", "'")
    return words.replace("\u0130", "i").lower()


@functools.cache
def _build_class_table(bit_count: int) -> UInt8[np.ndarray, " codes"]:
    characters = map(chr, range(min(1 << bit_count, 0x110000)))
    classes = (_EXCEPTIONS.get(c, _CATEGORIES.get(unicodedata.category(c), 0)) for c in characters)
    return np.fromiter(classes, np.uint8)
