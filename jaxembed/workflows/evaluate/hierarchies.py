"""Scores vectors against a hierarchy, and against people's ratings of "is a kind of"."""

import collections
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from jaxtyping import Float

from jaxembed.errors import InputError, named
from jaxembed.host import ranks
from jaxembed.host.edges import Closure
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import counted, some_of
from jaxembed.host.taxonomy import Ids, Taxonomy, from_edges
from jaxembed.host.words import fold
from jaxembed.io.wordlists.given import RatedPair
from jaxembed.workflows.evaluate.scores import HierarchyScore, HypernymyReport
from jaxembed.workflows.evaluate.similarity import Measured, correlated, similarities
from jaxembed.workflows.query.relatives import is_a_scores
from jaxembed.workflows.runtime import progress

_log = logging.getLogger(__name__)

_MOST_DISTANCES = 10**10
_SUSPICIOUS_MAP = 0.9
_SENSE = re.compile(r"(.+)\.[nv]\.\d+")


def score_hierarchy(
    tables: Sequence[Embeddings], names: Sequence[str], whole: Taxonomy, known: Taxonomy | None
) -> list[HierarchyScore]:
    """Scores each table on the nodes that all of them cover, those of `known` included.

    Ancestors by `known`, or without it by the tables' own edges, do not count as wrong answers.
    """
    if known:
        node_names = list(dict.fromkeys(whole.names + known.names))
        whole = from_edges(whole.compute_direct_edges(), node_names, "the hierarchy")[0]
    covered = np.all([table.vectors_of(whole.names).known for table in tables], axis=0)
    if not covered.any() or not len((taxonomy := whole.among(covered)).ancestors):
        raise InputError(
            f"the vectors cover no node along with an ancestor, of {len(whole):,} such as "
            f"{some_of(whole.names[:2])}; check the names and the columns"
        )
    usable = np.diff(taxonomy.starts) > 0
    viewers = ranks.viewers(usable, _MOST_DISTANCES // len(taxonomy))
    if len(viewers) < usable.sum():
        _log.info(f"ranks the ancestors of a sample of {len(viewers):,} nodes")

    get_filtered_nodes = _build_filter(taxonomy, whole, known, tables)

    def scored(name: str, views: Iterable[ranks.View]) -> HierarchyScore:
        views = progress.step_bar(views, "ranking", len(viewers), progress.wanted.get())
        rank, precision = ranks.score(taxonomy, viewers, views, get_filtered_nodes)
        return HierarchyScore(rank, precision, len(taxonomy), len(whole), name)

    scores = []
    for table, name in zip(tables, names, strict=True):
        rows = table.vectors_of(taxonomy.names).vectors
        own = Embeddings(taxonomy.names, rows, table.geometry, table.factors)
        scores.append(scored(name, ranks.by_distance(taxonomy, own, viewers)))
        is_unfiltered = table.deep and table.edges is None and not known
        if is_unfiltered and scores[-1].mean_average_precision < _SUSPICIOUS_MAP:
            _log.warning(
                f"{name}: if the pairs were held out, the ancestors that it was trained on count "
                f"as wrong; filter them out with {named('known_pairs')}"
            )
    for table in _from_text(tables):
        nodes, rarity = np.arange(len(taxonomy)), -_log_frequencies(table, taxonomy.names)
        scores.append(scored(_baseline_name(table), ((nodes, rarity.copy()) for _ in viewers)))
    return scores


def _build_filter(
    taxonomy: Taxonomy, whole: Taxonomy, known: Taxonomy | None, tables: Sequence[Embeddings]
) -> Callable[[int], Ids] | None:
    """Returns a function from a node of `taxonomy` to its ancestors by `whole` and the known pairs.

    Returns None if the known pairs add no ancestor.
    """
    index_of = {name: index for index, name in enumerate(whole.names)}
    edge_lists = [whole.compute_direct_edges()]
    if known:
        edge_lists.append(
            np.array([index_of[n] for n in known.names])[known.compute_direct_edges()]
        )
    node_count = len(whole)
    for table in () if known else tables:
        if table.edges is not None:
            # Rows that are no node of `whole` get further indices, since paths lead through them.
            indices, rows = node_count + np.arange(len(table)), table.find(whole.names)
            indices[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
            edge_lists.append(indices[table.edges])
            node_count += len(table)
    if len(edge_lists) == 1:
        return None
    labels = whole.names + ["(a node of the table)"] * (node_count - len(whole))
    source = named("known_pairs") if known else "the table's edges"
    try:
        closure = Closure(np.vstack(edge_lists), labels, f"{named('hierarchy')} with {source}")
    except InputError as error:
        if known:
            raise
        _log.warning(f"{error}; no known ancestors are filtered out")
        return None
    index_of_node, node_of_index = [index_of[n] for n in taxonomy.names], np.full(node_count, -1)
    node_of_index[index_of_node] = np.arange(len(taxonomy))
    pair_count = np.sum((node_of_index[closure.list_pairs()] >= 0).all(axis=1))
    if not (filtered_count := pair_count - len(taxonomy.ancestors)):
        return None
    _log.info(f"filters out {counted(filtered_count, 'pair')} implied by {source}")

    def get_filtered_nodes(node: int) -> Ids:
        ancestors = node_of_index[closure.get_ancestors(index_of_node[node])]
        return ancestors[ancestors >= 0]

    return get_filtered_nodes


def score_hypernymy(
    tables: Sequence[Embeddings], names: Sequence[str], benchmarks: dict[str, list[RatedPair]]
) -> list[HypernymyReport]:
    """Correlates each table's is-a scores with the ratings, on the pairs that all of them cover."""
    pairs = [pair for rated in benchmarks.values() for pair in rated]
    measured = list(map(_is_a, tables, names, itertools.repeat(pairs)))
    for table in _from_text(tables):
        narrow = _log_frequencies(table, [pair[0] for pair in pairs])
        broad = _log_frequencies(table, [pair[1] for pair in pairs])
        measured.append((broad - narrow, np.zeros(len(pairs), bool)))
        names = [*names, _baseline_name(table)]
    return [HypernymyReport(*report) for report in correlated(measured, names, benchmarks)]


def _is_a(table: Embeddings, name: str, pairs: list[RatedPair]) -> Measured:
    """A word with no vector stands for its WordNet senses, such as `dog.n.01`. The best count."""
    if table.geometry == "euclidean":
        _log.info(f"{name}: is Euclidean, so its is-a score is the cosine, which has no direction")
        return similarities(table, pairs)
    senses = collections.defaultdict(list)
    for sense in filter(None, map(_SENSE.fullmatch, table.words)):
        senses[fold(sense[1])].append(sense[0])

    def meanings(word: str) -> list[str]:
        return [word] if word in table else senses.get(fold(word), [word])

    spelt = [
        (number, *two)
        for number, (narrow, broad, _) in enumerate(pairs)
        for two in itertools.product(meanings(narrow), meanings(broad))
    ]
    owners, *sides = map(list, zip(*spelt, strict=True))
    narrow, broad = map(table.vectors_of, sides)
    scores = is_a_scores(narrow.vectors, broad.vectors, table.factors)
    best = np.full(len(pairs), np.nan)
    np.fmax.at(best, owners, np.where(narrow.known & broad.known, scores, np.nan))
    return best, np.bincount(owners, narrow.built | broad.built) > 0


def _from_text(tables: Sequence[Embeddings]) -> list[Embeddings]:
    """Gives the first table, if any, whose counts a baseline can be taken from."""
    return [table for table in tables if not table.deep][:1]


def _baseline_name(table: Embeddings) -> str:
    return "counts alone" if table.counts is not None else "counts alone (by row order)"


def _log_frequencies(table: Embeddings, words: list[str]) -> Float[np.ndarray, " words"]:
    """A word without a row counts as rarer than all."""
    known = table.frequencies[table.frequencies > 0]
    found = np.append(table.frequencies, 0)[table.find(words)]
    return np.log(np.maximum(found, known.min() / 2))
