"""Tells edge lists and event logs in plain text from short sentences and random walks.

All of them can have the same number of tokens on each line. The evidence is a header, or a column
that differs in kind from the others, which no position in a walk or a sentence does.
"""

import itertools
import re
import statistics
from collections.abc import Sequence

from jaxembed.io.corpus.event_logs import are_edge_labels, are_event_labels

Column = Sequence[str]

_MAX_COLUMNS = 6
_MAX_WORDS_PER_CELL = 3
_MAX_TITLE_LINES = 3
_NEARLY_ALL = 0.95  # One damaged line must not turn a table into a corpus.
# The fewest rows for evidence from syntax, and for evidence from statistics.
_MIN_ROWS = 4
_MIN_ROWS_FOR_STATISTICS = 20
_GRAPH_COMMENT = re.compile(
    r"#\s*(Nodes: \d+|FromNodeId|(Und|D)irected graph)|%%MatrixMarket|% (a?sym|bip) \w+"
)
_NETWORKX_EDGE = re.compile(r"\S+ \S+ \{('\w+': .*)?\}\s*")
_INTEGER = re.compile(r"[-+]?\d{1,19}")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")
_TIMESTAMP = re.compile(r"(\d{9}|[12]\d{9}(\d{3})?)(\.\d+)?|\d{4}-\d\d-\d\d([T ]\d\d:\S+)?")
_IDENTIFIER = re.compile(r"\D{0,12}\d{1,19}")

_EDGE_LIST = (
    "an edge list ({}), not a corpus; write random walks over it, one on each line. Or to train on "
    "its edges as pairs, keep only the two node columns, without a header, and then add {{text}}"
)
_EVENT_LOG = (
    "an event log ({}), not a corpus; write each session's items on one line. If it is plain text "
    "after all, add {{text}}"
)


def describe_layout(lines: list[str], suffix: str) -> str | None:
    """Returns the name, evidence and remedy if non-blank `lines` are edges or events, else None.

    `{text}` in the result stands for the option that disables detection.
    """
    if suffix in (".edges", ".edgelist", ".ncol"):
        return _EDGE_LIST.format(f"its suffix is {suffix}")
    comments = list(itertools.takewhile(lambda line: line[0] in "#%", lines))
    if any(map(_GRAPH_COMMENT.match, comments)):
        return _EDGE_LIST.format("its header describes a graph")
    lines = [line for line in lines if not line.startswith(("# ", "% "))]
    if len(lines) < _MIN_ROWS:
        return None
    if all(map(_NETWORKX_EDGE.fullmatch, lines)):
        return _EDGE_LIST.format("each line ends in NetworkX's attributes")
    title_count = min(_MAX_TITLE_LINES, len(lines) - _MIN_ROWS)
    if not (columns := _split_columns(lines[title_count:])):
        return None
    cells = set(itertools.chain.from_iterable(columns))
    for line in lines[:title_count]:
        names = re.findall(r"\w+", line)
        if len(names) == len(columns) and cells.isdisjoint(names):
            header = " ".join(names)
            if are_edge_labels(names):
                return _EDGE_LIST.format(f"its header is '{header}'")
            if are_event_labels(names):
                return _EVENT_LOG.format(f"its header is '{header}'")
    return _describe_pairs(*columns) if len(columns) == 2 else _describe_attributes(columns)


def _split_columns(lines: list[str]) -> list[Column]:
    """Returns the columns if nearly all lines have the same few short cells, else []."""
    for separator in "\t", None, ",", ";", "::":
        if separator and separator not in lines[0] + lines[1]:
            continue
        probe = (line.strip().split(separator, _MAX_COLUMNS) for line in lines[:_MIN_ROWS])
        if not 2 <= (column_count := statistics.mode(map(len, probe))) <= _MAX_COLUMNS:
            continue
        all_rows = (line.strip().split(separator, _MAX_COLUMNS) for line in lines)
        rows = [row for row in all_rows if len(row) == column_count]
        if len(rows) >= _NEARLY_ALL * len(lines):
            columns: list[Column] = [
                [cell.strip(' "') for cell in c] for c in zip(*rows, strict=True)
            ]
            word_count = max(len(" ".join(column).split()) for column in columns)
            return columns if word_count <= _MAX_WORDS_PER_CELL * len(rows) else []
    return []


def _describe_pairs(first: Column, second: Column) -> str | None:
    if len(first) < _MIN_ROWS_FOR_STATISTICS:
        return None
    if _mostly_matches(_INTEGER, first) and _mostly_matches(_INTEGER, second):
        return _EDGE_LIST.format("each line is two integers")
    if _mostly_matches(_IDENTIFIER, first) and _is_grouped(first):
        template = _EVENT_LOG if set(first).isdisjoint(second) else _EDGE_LIST
        return template.format("pairs grouped by their first id")
    return None


def _describe_attributes(columns: list[Column]) -> str | None:
    """Looks for a timestamp in any column, and for a weight after the first two."""
    for number, column in enumerate(columns, 1):
        others = [other for other in columns if not _mostly_matches(_TIMESTAMP, other)]
        if (
            others
            and _mostly_matches(_TIMESTAMP, column)
            and set(column).isdisjoint(itertools.chain(*others))
        ):
            evidence = f"or a temporal edge list: column {number} holds timestamps"
            return _EVENT_LOG.format(evidence)
    sources, targets, *attributes = columns
    for number, column in enumerate(attributes, 3):
        if _has_weight_syntax(column, sources, targets):
            return _EDGE_LIST.format(f"column {number} holds weights")
    if len(columns) == 3 and _has_weight_statistics(attributes[0], sources, targets):
        return _EDGE_LIST.format("column 3 holds weights")
    return None


def _has_weight_syntax(column: Column, sources: Column, targets: Column) -> bool:
    """Whether `column` holds a kind of number that neither node column does."""
    if not _mostly_matches(_NUMBER, column):
        return False
    if _mostly_matches(_INTEGER, column):
        return not any(_mostly_matches(_NUMBER, nodes, 0.5) for nodes in (sources, targets))
    return not any(map(_FRACTION.fullmatch, [*sources, *targets]))


def _has_weight_statistics(column: Column, sources: Column, targets: Column) -> bool:
    """Whether integers beside integer node ids are weights, rather than the third step of walks."""
    edges = list(zip(sources, targets, strict=True))
    if len(edges) < _MIN_ROWS_FOR_STATISTICS or not _mostly_matches(_INTEGER, column):
        return False
    if len(set(edges)) < _NEARLY_ALL * len(edges):  # The first steps of walks repeat.
        return False
    values, source_nodes = set(column), set(sources)
    # A walk on a bipartite graph returns to the side of its first node.
    is_return = len(values & source_nodes) > 0.8 * len(values | source_nodes)
    if 2 * len(values) <= len(set(targets)) and not is_return:
        return True
    keys = [(len(source), source, len(target), target) for source, target in edges]
    return _is_grouped(sources) and keys == sorted(keys)


def _is_grouped(column: Column) -> bool:
    """Whether equal values are adjacent, in runs of two or more on average."""
    run_count = sum(1 for _ in itertools.groupby(column))
    return run_count == len(set(column)) <= len(column) / 2


def _mostly_matches(
    pattern: re.Pattern[str], column: Column, min_fraction: float = _NEARLY_ALL
) -> bool:
    return sum(map(bool, map(pattern.fullmatch, column))) >= min_fraction * len(column)
