"""Decides whether a list's elements are tokens, which may contain spaces, or texts."""

import itertools
import logging
import re
import statistics
from collections.abc import Sequence

from jaxembed.errors import InputError, named
from jaxembed.host.printing import some_of

_log = logging.getLogger(__name__)

_SENTENCE_END = re.compile(
    "(?<=.)[.!?\u2026\u061f\u06d4\u0589\u0964\u3002\uff01\uff1f][\\s'\")\u2019\u201d\u00bb]*$"
)
# Mean words in an element. Item names are mostly shorter than the first, and sentences longer.
_MIN_TEXT_WORDS = 4
_LONG_TEXT_WORDS = 8
_MIN_SENTENCE_FRACTION = 0.2  # The other elements may be headings or short replies.
# Function words, which most sentences have and few item names do.
_FUNCTION_WORD = re.compile(
    r"\b(the|an?|is|are|was|were|to|it|i|you|he|she|we|they|this|that|not|der|die|das|ist|ich|nicht|"
    r"le|les|est|une|el|los|que|es|il|che|не|на|что|это)\b"
)


def are_texts(elements: Sequence[str], source: object) -> bool:
    """Returns whether a sample of list `elements` is sentences or paragraphs.

    Raises:
        InputError: If they could as well be texts as the names of items.
    """
    if not any(" " in element or element.endswith("\u3002") for element in elements):
        return False
    word_lists = [element[:1000].split() for element in elements]
    mean_words = statistics.fmean(map(len, word_lists))
    is_punctuated = [bool(_SENTENCE_END.search(element[-9:])) for element in elements]
    sentence_count = sum(
        len(words) >= _MIN_TEXT_WORDS and not _is_title_case([words])
        for words in itertools.compress(word_lists, is_punctuated)
    )
    is_long = mean_words >= _MIN_TEXT_WORDS
    is_title_case = _is_title_case(word_lists)
    if 2 * sum(is_punctuated) > len(elements):
        is_text = is_long or not is_title_case
    else:
        function_word_count = sum(bool(_FUNCTION_WORD.search(e[:1000].lower())) for e in elements)
        has_syntax = mean_words >= _LONG_TEXT_WORDS or 2 * function_word_count > len(elements)
        is_text = is_long and has_syntax and not is_title_case
    if is_text or sentence_count >= _MIN_SENTENCE_FRACTION * len(elements):
        _log.info(
            f"{source}: reads each list element as a text; "
            f"{named('list_elements', 'tokens')} keeps it as one token"
        )
        return True
    if not is_long:
        return False
    example = some_of([max(elements[:20], key=len)[:60]])
    if is_title_case:
        _log.info(
            f"{source}: reads each list element, such as {example}, as one token; "
            f"{named('list_elements', 'texts')} splits it into words"
        )
        return False
    if 2 * len(set(elements)) < len(elements):  # Items recur between baskets, and sentences do not.
        return False
    raise InputError(
        f"{source}: list elements such as {example} could be texts or tokens; add "
        f"{named('list_elements', 'texts')} or {named('list_elements', 'tokens')}"
    )


def _is_title_case(word_lists: list[list[str]]) -> bool:
    """Whether most words after the first are capitalised, as in the names of products and films."""
    initials = "".join(word[0] for words in word_lists for word in words[1:])
    return sum(map(str.isupper, initials)) > sum(map(str.islower, initials))
