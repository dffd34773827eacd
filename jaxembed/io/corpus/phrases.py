"""Finds pairs of words that belong together, and joins them into one token."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow.compute as pc
from jaxtyping import Float, Int

from jaxembed.host.threads import ordered_map
from jaxembed.host.tokenizer import BOUNDARY
from jaxembed.io import arrow, files
from jaxembed.io.corpus.tokens import Tokens, numbering

Ids = Int[np.ndarray, " _ids"]
Keys = Int[np.ndarray, " _pairs"]  # A pair's two ids, in the upper and lower half of 64 bits.

CHUNK_IDS = 1 << 20
_HALF = 32


class Joiner:
    """Joins phrases in ids that stand for these `spellings`.

    `BOUNDARY` tokens separate phrases, and are then dropped unless `keep_boundaries` is set.

    Attributes:
        spellings: Each given spelling once, and then the phrases'. Results are ids in this list.
    """

    def __init__(
        self,
        spellings: Sequence[str],
        phrases: Iterable[tuple[str, str]],
        *,
        keep_boundaries: bool = False,
    ) -> None:
        id_of = numbering()
        self._ids = np.fromiter(map(id_of.__getitem__, spellings), np.int32, len(spellings))
        usable = [(a, b) for a, b in phrases if a in id_of and b in id_of]
        found = [(id_of[a], id_of[b], id_of[f"{a}_{b}"]) for a, b in usable]
        firsts, seconds, self._joined = np.array(found, np.int32).reshape(-1, 3).T
        self._keys, self.spellings = arrow.from_numpy(_keys(firsts, seconds)), list(id_of)
        self._roles = np.zeros(len(id_of), np.uint8)
        self._roles[firsts] = 1
        self._roles[seconds] |= 2
        self._boundary_id = -1 if keep_boundaries else id_of.get(BOUNDARY, -1)

    def join(self, chunks: Iterable[Ids]) -> Iterator[Ids]:
        """Joins from left to right, also across the ends of chunks."""
        held = self._ids[:0]
        for chunk in chunks:
            ids = np.concatenate([held, self._ids.take(chunk)])
            roles = self._roles.take(ids)
            places = np.flatnonzero(roles[:-1] & roles[1:] >> 1)
            keys = arrow.from_numpy(_keys(ids[places], ids[places + 1]))
            found = pc.index_in(keys, self._keys)
            places = places[arrow.to_numpy(pc.indices_nonzero(found.is_valid()), np.int64)]
            joined = self._joined[arrow.to_numpy(found.drop_null(), np.int32)]
            # Of pairs that overlap, every other one is joined.
            starts = np.maximum.accumulate(np.where(np.diff(places, prepend=-2) > 1, places, 0))
            taken = (places - starts) % 2 == 0
            ids[places[taken]], ids[places[taken] + 1] = joined[taken], -1
            ids[ids == self._boundary_id] = -1
            done = len(ids) - (len(ids) > 0 and ids[-1] >= 0)
            ids, held = ids[:done], ids[done:]
            yield ids[ids >= 0]
        yield held


def join_tokens(
    tokens: Tokens, phrases: Iterable[tuple[str, str]], *, keep_boundaries: bool = False
) -> Tokens:
    """Returns one chunk with `phrases` joined, in which no spelling repeats."""
    joiner = Joiner(tokens.spellings, phrases, keep_boundaries=keep_boundaries)
    return Tokens(joiner.spellings, np.concatenate([*joiner.join([tokens.positions])]))


def find(
    chunks: Iterable[Ids],
    counts: Ids,
    spellings: Sequence[str],
    min_count: int,
    threshold: float,
    name: str,
) -> tuple[tuple[str, str], ...]:
    """Lists the pairs that are frequent and whose NPMI reaches `threshold`, strongest first.

    Counts are exact. Each chunk's go to disk, sorted, and are then summed a range of first words
    at a time, so that memory follows neither the text's length nor its number of distinct pairs.
    """
    total, usable = int(counts.sum()), counts >= max(min_count, 1)
    usable[usable] = [any(map(str.isalnum, word)) for word in itertools.compress(spellings, usable)]
    logs = np.where(usable, np.log(np.maximum(counts, 1) / total), np.nan).astype(np.float32)
    filled = np.cumsum(counts * usable) // (2 * CHUNK_IDS)
    bounds = np.r_[0, np.flatnonzero(np.diff(filled)) + 1, len(counts)] << _HALF

    def counted(ids: Ids) -> tuple[Keys, Ids]:
        own = logs.take(ids)
        # A pair cannot be more frequent than its rarer word. The margin is for rounding.
        most = (1 + threshold) * np.minimum(own[:-1], own[1:]) - own[:-1] - own[1:]
        places = np.flatnonzero((most > -1e-3) & (ids[:-1] != ids[1:]))
        keys = np.sort(_keys(ids[places], ids[places + 1]))
        starts = _starts(keys)
        return keys[starts], np.diff(starts, append=len(keys))

    def strong(part: Int[np.ndarray, "pairs 2"]) -> tuple[Keys, Float[np.ndarray, " _pairs"]]:
        order = np.argsort(part[:, 0], kind="stable")  # Quick on runs that are sorted.
        starts = _starts(keys := part[order, 0])
        times = np.add.reduceat(part[order, 1], starts)
        keys, times = keys[starts[times >= min_count]], times[times >= min_count]
        chance = np.prod([counts[ids] / total for ids in divmod(keys, 1 << _HALF)], axis=0)
        scores = np.log(times / total / chance) / -np.log(times / total)
        return keys[scores >= threshold - 1e-12], scores[scores >= threshold - 1e-12]

    with files.scratch(name) as file:
        cuts = []
        for keys, times in ordered_map(counted, _overlapping(chunks)):
            cuts.append(file.tell() + 16 * np.searchsorted(keys, bounds))
            files.write_scratch(file, np.stack([keys, times], axis=1).ravel().data, name)
        parts = (_read(file, *ends) for ends in itertools.pairwise(np.transpose(cuts)))
        keys, scores = map(np.concatenate, zip(*ordered_map(strong, parts), strict=True))
    firsts, seconds = divmod(keys[np.argsort(-scores, kind="stable")], 1 << _HALF)
    return tuple((spellings[a], spellings[b]) for a, b in zip(firsts, seconds, strict=True))


def _keys(firsts: Ids, seconds: Ids) -> Keys:
    return firsts.astype(np.int64) << _HALF | seconds


def _starts(keys: Keys) -> Ids:
    """Finds where each run of equal keys starts."""
    return np.flatnonzero(np.r_[len(keys) > 0, keys[1:] != keys[:-1]])


def _overlapping(chunks: Iterable[Ids]) -> Iterator[Ids]:
    ids = np.zeros(0, np.int32)
    for chunk in chunks:
        yield (ids := np.concatenate([ids[-1:], chunk]))


def _read(file: IO[bytes], starts: Ids, stops: Ids) -> Int[np.ndarray, "pairs 2"]:
    parts = []
    for start, stop in zip(starts, stops, strict=True):
        file.seek(start)
        parts.append(file.read(stop - start))
    return np.frombuffer(b"".join(parts), np.int64).reshape(-1, 2)
