"""Takes the words to ask about from the arguments, or from stdin."""

import itertools
import logging
import math
import sys
from typing import TYPE_CHECKING

from jaxembed.cli.flags import Flags
from jaxembed.errors import InputError
from jaxembed.host.printing import some_of
from jaxembed.io.text import decode

if TYPE_CHECKING:
    from jaxembed.host.embeddings import Embeddings
    from jaxembed.workflows.query.results import Matches

_log = logging.getLogger(__name__)

_MOST_NOTES = 20


def define(flags: Flags) -> None:
    """Lets the command take words as arguments."""
    flags.add_arguments("[WORD ...], or one word on each line of stdin", 0, math.inf)


def given(flags: Flags) -> list[str]:
    """Gives the arguments, or if there are none, the lines of stdin."""
    if flags.arguments:
        return flags.arguments
    text = b"" if not sys.stdin or sys.stdin.isatty() else sys.stdin.buffer.read()
    words = [decode(line.strip()).removeprefix("\ufeff") for line in text.splitlines()]
    if not any(words):
        raise InputError("give the words as arguments, or on stdin")
    return [word for word in words if word]


def known(table: "Embeddings", words: list[str]) -> list[str]:
    """Picks the words that have vectors. The others get a note, or an error if none is left."""
    asked = table.vectors_of(words := list(dict.fromkeys(words)))
    if not asked.known.any():
        raise InputError(table.explain_missing(words[0]))
    for word in list(itertools.compress(words, ~asked.known))[:_MOST_NOTES]:
        _log.warning("%s", table.explain_missing(word))
    others = {w: table.words[row] for w, row in zip(words, asked.rows, strict=True) if row >= 0}
    for word in [word for word, other in others.items() if other != word][:_MOST_NOTES]:
        _log.info("%s is matched as %s", some_of([word]), some_of([others[word]]))
    if asked.built.any():
        _log.info("built from subwords: %s", some_of(list(itertools.compress(words, asked.built))))
    return list(itertools.compress(words, asked.known))


def for_all(found: "Matches", words: list[str], table: "Embeddings") -> "Matches":
    """Gives the answers with an empty one for each word that had no vector."""
    every = {word: found.get(word, []) for word in words}
    return type(found)(every, found.kind, found.measure, table)
