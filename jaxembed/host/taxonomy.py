"""Puts pairs of a child and its parent in order, and finds each node's ancestors."""

import dataclasses
import functools
import itertools
import logging
import unicodedata
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int

from jaxembed.errors import InputError
from jaxembed.host import memory
from jaxembed.host.printing import counted, printable, some_of

_log = logging.getLogger(__name__)

MOST_PAIRS = 100_000_000
_NUMBERS_PER_PAIR, _MOST_NAMED = 10, 12

Ids = Int[np.ndarray, " _ids"]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Taxonomy:
    """A hierarchy, which is the same for its pairs in any order, with or without the implied ones.

    Attributes:
        names: The nodes, by depth and then by name. A node's number is its place here.
        depths: The length of each one's longest way up; 0 for a root.
        parents: Each one's first deepest parent, or the number of nodes for a root.
        ancestors: The first node's ancestors in ascending order, then the second's, and so on.
        starts: Where each node's begin, and where the last one's end.
    """

    names: list[str]
    depths: Int[np.ndarray, " nodes"]
    parents: Int[np.ndarray, " nodes"]
    ancestors: Int[np.ndarray, " pairs"]
    starts: Int[np.ndarray, " bounds"]

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Taxonomy({len(self)} nodes, {len(self.ancestors)} pairs with an ancestor)"

    @property
    def arrays(self) -> tuple[Ids, Ids, Ids, Int[np.ndarray, "edges 2"]]:
        """The arguments of `hierarchy.graph`."""
        return self.parents, self.ancestors, self.starts, self.compute_direct_edges()

    @property
    def owners(self) -> Int[np.ndarray, " pairs"]:
        """The node that each of `ancestors` is an ancestor of."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @functools.cached_property
    def descendant_counts(self) -> Int[np.ndarray, " nodes"]:
        """How many nodes lie below each."""
        return np.bincount(self.ancestors, minlength=len(self))

    def ancestors_of(self, node: int) -> Ids:
        """Gives a node's ancestors."""
        return self.ancestors[self.starts[node] : self.starts[node + 1]]

    def direct_parents(self, node: int) -> list[int]:
        """Gives the ancestors that no other ancestor implies, deepest first."""
        left, found = self.ancestors_of(node), []
        while len(left):
            found.append(int(left[-1]))
            left = np.setdiff1d(left[:-1], self.ancestors_of(found[-1]), assume_unique=True)
        return found

    def compute_direct_edges(self) -> Int[np.ndarray, "edges 2"]:
        """Returns the transitive reduction, as sorted pairs of a node and a direct parent."""
        node_count, sizes = len(self), np.diff(self.starts)
        children = np.flatnonzero(sizes)
        parents = self.parents[children]
        has_one_parent = sizes[children] == sizes[parents] + 1
        direct_keys = [(children * node_count + parents)[has_one_parent]]

        def list_pair_keys(nodes: Ids, sources: Ids) -> Ids:
            ancestors = self.ancestors[_ranges(self.starts[sources], self.starts[sources + 1])]
            return np.repeat(nodes, sizes[sources]) * node_count + ancestors

        keys = list_pair_keys(children[~has_one_parent], children[~has_one_parent])
        while len(keys):  # Each node's last remaining ancestor is its deepest, so none implies it.
            is_last = np.diff(keys // node_count, append=node_count) > 0
            direct_keys.append(keys[is_last])
            implied_keys = list_pair_keys(*divmod(keys[is_last], node_count))
            keys = keys[~is_last & ~np.isin(keys, implied_keys, assume_unique=True)]
        return np.stack(divmod(np.sort(np.concatenate(direct_keys)), node_count), axis=1)

    def among(self, kept: Bool[np.ndarray, " nodes"]) -> "Taxonomy":
        """Gives the hierarchy of some nodes, each with those of its ancestors that are kept."""
        if kept.all():
            return self
        links = np.stack([self.owners, self.ancestors])
        children, parents = (np.cumsum(kept) - 1)[links[:, kept[links].all(axis=0)]]
        return _ordered(children, parents, list(itertools.compress(self.names, kept)), "")


def from_pairs(pairs: Sequence[tuple[str, str]], name: str) -> Taxonomy:
    """Closes pairs of a child and an ancestor. A pair with an empty parent only names a node."""
    composed = {
        n: unicodedata.normalize("NFC", n) for n in set(itertools.chain.from_iterable(pairs))
    }
    _note_lookalikes(names := sorted(set(composed.values()) - {""}), name)
    places = dict(zip(names, itertools.count())) | {"": -1}
    number = {given: places[spelling] for given, spelling in composed.items()}
    ids = np.fromiter(map(number.__getitem__, itertools.chain.from_iterable(pairs)), np.int64)
    children, parents = ids.reshape(-1, 2)[(ids.reshape(-1, 2) >= 0).all(axis=1)].T
    keys = _distinct((children * len(names) + parents)[children != parents])
    selves = int(np.sum(children == parents))
    for count, what in (selves, "self-pair"), (len(children) - selves - len(keys), "repeated pair"):
        if count:
            _log.info(f"{name}: skips {counted(count, what)}")
    if not len(keys):
        raise InputError(f"{name}: has no pair of a child and its parent")
    children, parents = divmod(keys, len(names))
    return _ordered(children, parents, names, name)


def _note_lookalikes(names: list[str], name: str) -> None:
    """They may be slips that cut a branch off, or ids in which case matters."""
    first: dict[str, str] = {}
    for node in names:
        other = first.setdefault(unicodedata.normalize("NFKC", node).lower().rstrip("."), node)
        if other != node:
            _log.warning(
                f"{name}: keeps names that look alike apart, such as {some_of([other, node])}"
            )
            return


def _ordered(children: Ids, parents: Ids, names: list[str], name: str) -> Taxonomy:
    return from_edges(np.c_[children, parents], names, name)[0]


def from_edges(
    edges: Int[np.ndarray, "edges 2"], names: list[str], name: str
) -> tuple[Taxonomy, Int[np.ndarray, " nodes"]]:
    """Closes (child, ancestor) indices into `names`. Also returns each node's index in `names`."""
    children, parents = edges.T
    depths = _depths(children, parents, names, name)
    order = np.argsort(depths, kind="stable")
    place = np.argsort(order)
    children, parents = divmod(np.sort(place[children] * len(names) + place[parents]), len(names))
    closure = _closed(children, parents, depths[order], name)
    return Taxonomy([names[n] for n in order.tolist()], depths[order], *closure), order


def _depths(children: Ids, parents: Ids, names: list[str], name: str) -> Ids:
    """Takes off the roots, again and again. What is left holds a cycle."""
    order = np.argsort(parents, kind="stable")
    below, starts = children[order], np.searchsorted(parents[order], np.arange(len(names) + 1))
    waiting, depths = np.bincount(children, minlength=len(names)), np.full(len(names), -1)
    level, depth, least_pairs, left = np.flatnonzero(waiting == 0), 0, 0, len(names)
    while len(level):
        depths[level] = depth
        _check_size(least_pairs + depth * left, name)  # The rest are at least as deep.
        least_pairs, left = least_pairs + depth * len(level), left - len(level)
        reached = below[_ranges(starts[level], starts[level + 1])]
        np.subtract.at(waiting, reached, 1)
        level, depth = _distinct(reached[waiting[reached] == 0]), depth + 1
    if left:
        stuck = depths[parents] < 0
        above = dict(zip(children[stuck].tolist(), parents[stuck].tolist(), strict=True))
        node, seen = min(above), dict[int, int]()
        while node not in seen:
            seen[node], node = len(seen), above[node]
        cycle = [f"'{printable(names[n])}'" for n in list(seen)[seen[node] :]]
        shown = [*cycle[:_MOST_NAMED], *["..."] * (len(cycle) > _MOST_NAMED), cycle[0]]
        raise InputError(f"{name}: has a cycle of {len(cycle):,} nodes: {' -> '.join(shown)}")
    return depths


def _closed(children: Ids, given: Ids, depths: Ids, name: str) -> tuple[Ids, Ids, Ids]:
    """Gives the deepest parents, the ancestors and their starts, for pairs sorted by child."""
    count = len(depths)
    parents, starts = np.full(count, count, np.int32), np.zeros(count + 1, np.int64)
    ancestors = np.empty(len(children), np.int32)

    def inherited(nodes: Ids, uppers: Ids) -> Ids:
        sizes = starts[uppers + 1] - starts[uppers]
        _check_size(starts[nodes[0]] + sizes.sum() if len(nodes) else 0, name)
        above = ancestors[_ranges(starts[uppers], starts[uppers + 1])]
        return np.r_[nodes * count + uppers, np.repeat(nodes, sizes) * count + above]

    levels = np.searchsorted(depths, np.arange(1, depths[-1] + 2))
    for first, last in itertools.pairwise(levels):
        own = slice(*np.searchsorted(children, [first, last]))
        nodes, uppers, level = children[own], given[own], np.arange(first, last)
        deepest = depths[uppers] == depths[first] - 1
        parents[level] = uppers[deepest][np.searchsorted(nodes[deepest], level)]
        starts[first + 1 : last] = starts[first]
        keys = np.sort(inherited(level, parents[level].astype(np.int64)))
        # Closed input repeats what the deepest parent implies, which need not be followed again.
        wanted = nodes * count + uppers
        new = keys[np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)] != wanted
        keys = _distinct(np.r_[keys, inherited(nodes[new], uppers[new])])
        starts[first + 1 : last + 1] = starts[first] + np.searchsorted(keys, (level + 1) * count)
        if starts[last] > len(ancestors):
            ancestors = np.pad(ancestors[: starts[first]], (0, int(starts[last])))
        ancestors[starts[first] : starts[last]] = keys % count
    return parents, ancestors[: starts[-1]].copy(), starts.astype(np.int32)


def _check_size(pairs: int, name: str) -> None:
    what, advice = f"{name}: its pairs of a node and an ancestor", "split it, or remove levels"
    if pairs > MOST_PAIRS:
        raise InputError(f"{what} are past the limit of {MOST_PAIRS:,}; {advice}")
    memory.require(_NUMBERS_PER_PAIR * int(pairs), what, advice)


def _ranges(starts: Ids, stops: Ids) -> Ids:
    """Joins `arange(start, stop)` for each."""
    sizes = stops - starts
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def _distinct(values: Ids) -> Ids:
    """`np.unique` for numbers from 0, many times faster."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]
