"""Splits chunks of text into tokens. Work on spellings is done once for each distinct one."""

import collections
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int, UInt8

from jaxembed.host.tokenizer import only_words
from jaxembed.io import arrow
from jaxembed.io.text import decode, encode

END = ""  # The token that stands for a line end.


class Text(NamedTuple):
    """A chunk of UTF-8 that ends between tokens, and not between two line ends.

    Attributes:
        data: Its bytes, with LF for each line end.
        wrapped: Whether only a blank line ends a paragraph.
    """

    data: bytes
    wrapped: bool = False


class Lists(NamedTuple):
    """A chunk of token lists, as UTF-8. A NUL ends each token, and an empty token each list."""

    data: bytes


class Tokens(NamedTuple):
    """A chunk of tokens and line ends, as positions in a list of spellings, which may repeat."""

    spellings: list[str]
    positions: Int[np.ndarray, " tokens"]


Chunk = Text | Lists | Tokens


def by_whitespace(chunk: Chunk) -> Tokens:
    """Splits a chunk at ASCII whitespace, unless it is tokens already."""
    if isinstance(chunk, Tokens):
        return chunk
    if isinstance(chunk, Lists):
        bounds = np.append(0, np.flatnonzero(np.frombuffer(chunk.data, np.uint8) == 0) + 1)
        encoded = arrow.strings(chunk.data, bounds).dictionary_encode()
        spellings = decode(_bytes(encoded.dictionary).tobytes()).split("\0")[:-1]
        return Tokens(spellings, arrow.to_numpy(encoded.indices, np.int32))
    pieces, positions = _pieces(chunk.data)
    return Tokens(_lines(pieces).split("\n")[:-1], positions)


def by_words(chunk: Chunk, extract_words: Callable[[str], str] = only_words) -> Tokens:
    """Splits a chunk with `extract_words`, and joins its lines if they are wrapped."""
    if not isinstance(chunk, Text):
        return split_further(by_whitespace(chunk), lambda spelling: True, extract_words)
    pieces, positions = _pieces(chunk.data)
    ends = arrow.to_numpy(pc.binary_length(pieces), np.int32) == 0
    if chunk.wrapped:
        is_end = np.pad(ends.take(positions), 1)
        positions = positions[~is_end[1:-1] | is_end[:-2] | is_end[2:]]
    return _expanded(positions, extract_words(_lines(pieces)), ends)


def split_further(
    tokens: Tokens, chosen: Callable[[str], bool], extract_words: Callable[[str], str]
) -> Tokens:
    """Splits the tokens that are `chosen` into words, and leaves the others."""
    spellings = tokens.spellings
    picked = np.array([spelling != END and chosen(spelling) for spelling in spellings], bool)
    lines = (s.replace("\n", " ") if p else "" for s, p in zip(spellings, picked, strict=True))
    text = extract_words("".join(line + "\n" for line in lines))
    return _expanded(tokens.positions, text, ~picked, spellings)


def numbering(first: int = 0) -> collections.defaultdict:
    """Gives a dict that numbers each new key when it is first looked up."""
    return collections.defaultdict(itertools.count(first).__next__)


def _pieces(text: bytes) -> tuple[pa.Array, Int[np.ndarray, " tokens"]]:
    """Cuts before each token and line feed, so that Arrow copies nothing."""
    data = np.frombuffer(text, np.uint8)
    blank = (data == ord(" ")) | (data - np.uint8(ord("\t")) <= ord("\r") - ord("\t"))
    starts = np.ones(len(data) + 1, bool)
    np.logical_not(blank, out=starts[:-1])
    starts[1:-1] &= blank[:-1]
    starts[:-1] |= data == ord("\n")
    encoded = arrow.strings(text, np.flatnonzero(starts)).dictionary_encode()
    return pc.ascii_trim_whitespace(encoded.dictionary), arrow.to_numpy(encoded.indices, np.int32)


def _lines(pieces: pa.Array) -> str:
    """Puts each piece on a line of its own, which decodes them all in one call."""
    return decode(np.insert(_bytes(pieces), arrow.offsets(pieces)[1:], ord("\n")).tobytes())


def _bytes(strings: pa.Array) -> UInt8[np.ndarray, " bytes"]:
    return np.frombuffer(strings.buffers()[2] or b"", np.uint8)[: arrow.offsets(strings)[-1]]


def _expanded(
    positions: Int[np.ndarray, " tokens"],
    lines: str,
    stays: np.ndarray,
    own: list[str] | None = None,
) -> Tokens:
    """Replaces each token by the words on its line.

    One that `stays` has an empty line, and gets its `own` spelling, or else becomes a line end.
    """
    spellings, words = by_whitespace(Text(encode(lines)))
    kept = np.array(list(map(bool, spellings)), bool).take(words)
    ends = np.flatnonzero(~kept)
    kept[ends] = stays
    if own is not None:
        words = words.copy()
        words[ends[stays]] = len(spellings) + np.arange(stays.sum())
        spellings += itertools.compress(own, stays)
    bounds = np.append(0, np.cumsum(kept)[ends]).astype(np.int32)
    lists = pa.ListArray.from_arrays(arrow.from_numpy(bounds), arrow.from_numpy(words[kept]))
    found = lists.take(arrow.from_numpy(positions)).flatten()
    return Tokens(spellings, arrow.to_numpy(found, np.int32))
