"""Reads hierarchies given as paths from the root: `a > b > c`, lineages, tree numbers or levels."""

import collections
import itertools
import logging
import re
from collections.abc import Sequence

from jaxembed.errors import named
from jaxembed.host.printing import counted, some_of
from jaxembed.io import delimited
from jaxembed.io.delimited import Table
from jaxembed.io.taxonomies.edges import Edges
from jaxembed.options.hierarchy import HierarchyInputOptions

_log = logging.getLogger(__name__)

Path = tuple[str, ...]

_LABEL = re.compile(r"(full|category|tree)?(path|lineage|breadcrumbs?|taxonomy|taxon)|treenumber")
_ARROWS = ["->", ">>", ">", "\u00bb", "\u203a", "\u2192", "::", "\\"]
# These also occur in lists and in names, so they need more evidence than arrows.
_SEPARATORS = [*_ARROWS, ";", "|", "/", ":", "."]
_EMPTY_RANK = re.compile(r"([a-z]__)?")  # QIIME writes `g__` for an unknown genus.
_ID_PREFIX = re.compile(r"\d+ - ")  # As in Google's product taxonomy with ids.
_SAMPLE_SIZE = 2000


def read_lines(lines: list[str], name: str, options: HierarchyInputOptions) -> Edges:
    """Returns the edges of a file that has one path on each line, or else an empty list.

    This precedes delimiter inference, since the names in such a file hold spaces and commas.
    """
    if options.columns or options.layout not in ("auto", "paths"):
        return []
    sample = [line.strip() for line in lines[:_SAMPLE_SIZE] if not delimited.COMMENT.match(line)]
    separator = _find_separator(_strip_ids(sample), True, options.layout == "paths")
    if not separator or _has_columns(sample, separator):
        return []
    rows = [(n, [c[0].strip()]) for n, c in delimited.parse_rows(lines, "\t", name) if c]
    rows = [row for row in rows if row[1][0]]
    body = [row for row in rows if not delimited.COMMENT.match(row[1][0])]
    cells = _strip_ids([cells[0] for _, cells in body])
    paths = [_split_path(cell, separator) for cell in cells]
    is_isolated = len(paths[0]) == 1 and all(path[:1] != paths[0] for path in paths[1:])
    if options.header is None and is_isolated and not _is_label(cells[0]):
        raise Table(name, [], body).build_header_error()
    start = int(is_isolated if options.header is None else options.header)
    delimited.log_skipped_rows(rows, [line_number for line_number, _ in body[start:]], name)
    _log.info(f"{name}: reads each line as a path, split at {separator!r}")
    return _build_edges(paths[start:], _name_nodes(paths[start:], separator, name))


def read_columns(table: Table, indices: list[int], *, required: bool = False) -> Edges:
    """Returns the edges of a column of paths or of a column for each level, or else an empty list.

    Raises:
        InputError: If paths are `required`, and the columns hold none.
    """
    table = _expand_path_lists(table, indices)
    columns = {i: table.get_column(i) for i in indices}
    separators = {
        i: _find_separator(cells, False, required or bool(_LABEL.fullmatch(table.get_label(i))))
        for i, cells in columns.items()
    }
    found = [i for i, separator in separators.items() if separator]
    if len(found) == 1:
        return _read_path_column(table, columns, found[0], separators[found[0]])
    if len(indices) > (1 if required else 2) and not found:
        levels = list(columns.values())
        for each in levels, levels[::-1]:
            if _are_nested(each):
                return _read_levels(table, each)
        if required:
            return _read_levels(table, levels)
    if required:
        advice = f"choose a name and a path, or all levels from the root, with {named('columns')}"
        raise table.build_error("has no single column of paths", advice)
    return []


def _expand_path_lists(table: Table, indices: list[int]) -> Table:
    """Repeats a row for each path in a cell such as `a > b, c > d`, as shops export them."""
    for index, delimiter in itertools.product(indices[1:], "|;,"):
        cells = set(Table("", [], table.rows[:_SAMPLE_SIZE]).get_column(index))
        lists = [[*map(str.strip, cell.split(delimiter))] for cell in cells if delimiter in cell]
        common = (s for s in [*_ARROWS, "/"] if 2 * sum(s in cell for cell in cells) > len(cells))
        if not (separator := next(common, "")):
            continue
        # In a name such as "Tea, Coffee > Mugs", no part is another cell or starts like one.
        starts = {_split_path(cell, separator)[:1] for cell in cells if delimiter not in cell}
        confirmed_count = sum(
            not cells.isdisjoint(parts) or _split_path(parts[-1], separator)[:1] in starts
            for parts in lists
        )
        if 2 * confirmed_count > len(lists):
            rows = [
                (line_number, [*(row + [""] * index)[:index], path, *row[index + 1 :]])
                for (line_number, row), cell in zip(
                    table.rows, table.get_column(index), strict=True
                )
                for path in cell.split(delimiter)
            ]
            return table._replace(rows=rows)
    return table


def _has_columns(lines: list[str], separator: str) -> bool:
    """Returns whether lines with paths are rows of a table. Punctuation in names is irregular."""
    patterns = [rf"{re.escape(delimiter)}\S" for delimiter in ",;|" if delimiter != separator]
    patterns += [" "] if separator in "/.:" else []
    counts = ([len(re.findall(pattern, line)) for line in lines if line] for pattern in patterns)
    is_regular = any(each.count(max(each)) > 0.7 * len(each) and max(each) for each in counts)
    return is_regular or any("\t" in line for line in lines)


def _is_label(cell: str) -> bool:
    label = delimited.normalize_label(cell)
    return bool(_LABEL.fullmatch(label)) or label in ("category", "categories")


def _strip_ids(cells: list[str]) -> list[str]:
    has_ids = all(_ID_PREFIX.match(cell) for cell in cells if cell)
    return [cell.partition(" - ")[2] for cell in cells] if has_ids else cells


def _split_path(cell: str, separator: str) -> Path:
    return tuple(p for p in map(str.strip, cell.split(separator)) if not _EMPTY_RANK.fullmatch(p))


def _find_separator(cells: list[str], is_line: bool, is_declared: bool = False) -> str:
    """Returns the separator at which the cells are paths with shared prefixes, or an empty string.

    With `is_line`, the cells are whole lines, which could instead be rows of a table.
    """
    distinct = list(dict.fromkeys(filter(None, cells)))
    sample = [cell for cell in distinct[:_SAMPLE_SIZE] if "://" not in cell]
    min_count = max(min(len(distinct), _SAMPLE_SIZE) / 3, 1)
    for separator in _SEPARATORS:
        if sum(separator in cell for cell in sample) < min_count:
            continue
        paths = [path for cell in distinct if (path := _split_path(cell, separator))]
        deep = [path for path in paths if len(path) > 1]
        roots = {path[0] for path in paths}
        is_closed = _is_prefix_closed(paths)
        # In a list of edges or of parents, the first name of one cell is a later one of another.
        is_rooted = 10 * sum(path[-1] in roots for path in deep) < len(deep)
        is_shared = is_rooted and len({path[0] for path in deep}) <= len(deep) / 2
        has_depth = max(map(len, paths), default=0) > 2
        is_path = is_shared and (separator in _ARROWS or (separator == "/" and has_depth))
        if separator in ";|" and not is_line:  # Sorted lists of tags have shared prefixes too.
            is_closed &= is_rooted and has_depth
            is_path = is_shared and _has_fixed_prefixes(deep)
        if is_closed or is_path or (is_declared and (not is_line or is_shared)):
            return separator
    return ""


def _is_prefix_closed(paths: Sequence[Path]) -> bool:
    """Returns whether nearly every path's parent is listed too."""
    parents = {path[:-1] for path in paths if len(path) > 1}
    listed_count = len(parents.intersection(paths))
    # Some exports leave out the roots, as MeSH does.
    unlisted_count = sum(len(parent) > 1 for parent in parents.difference(paths))
    has_depth = max(map(len, paths), default=0) > 2 or listed_count == len(parents)
    return has_depth and listed_count > 9 * unlisted_count


def _has_fixed_prefixes(paths: Sequence[Path]) -> bool:
    """Returns whether names keep their predecessor, as ranks do and the items of a list do not."""
    prefixes = {path[:end] for path in paths for end in range(1, len(path) + 1)}
    has_depth = max(map(len, paths)) > 2
    return has_depth and len({prefix[-1] for prefix in prefixes}) >= 0.9 * len(prefixes)


def _are_nested(levels: list[list[str]]) -> bool:
    """Returns whether each column subdivides the one before it."""
    rows = list(zip(*levels, strict=True))
    if any(lower and not upper for row in rows for upper, lower in itertools.pairwise(row)):
        return False
    paths = list({tuple(filter(None, row)) for row in rows})
    sizes = [len(set(level)) for level in levels]
    is_growing = all(a < b for a, b in itertools.pairwise(sizes)) or len({*map(len, paths)}) > 1
    is_textual = not any(map(delimited.is_numeric, levels))
    is_tree = _is_prefix_closed(paths) or (is_textual and _has_fixed_prefixes(paths))
    return is_growing and 2 * sizes[0] <= len(paths) and is_tree


def _read_levels(table: Table, levels: list[list[str]]) -> Edges:
    paths = [tuple(filter(None, row)) for row in zip(*levels, strict=True)]
    _log.info(f"{table.name}: reads {len(levels)} columns as the levels of a path")
    return _build_edges(paths, _name_nodes(paths, ">", table.name))


def _read_path_column(
    table: Table, columns: dict[int, list[str]], index: int, separator: str
) -> Edges:
    """Reads paths. Another column names either each path's last node, or a leaf below it."""
    paths = [_split_path(cell, separator) for cell in columns.pop(index)]
    _log.info(f"{table.name}: reads column {index + 1} as paths, split at {separator!r}")
    is_code = separator == "." or delimited.is_numeric((p[-1] for p in paths if len(p) > 1), 0.9)
    textual = [i for i, cells in columns.items() if not delimited.is_numeric(cells)]
    name_index = next(iter(textual if is_code else columns), None)
    row_names = [""] * len(paths) if name_index is None else columns[name_index]
    names = _name_nodes(paths, separator, table.name, is_code)
    is_unique = len(set(paths)) == len(paths)
    has_leaves = not is_unique or not (
        _is_prefix_closed(paths)
        or name_index not in textual
        or all(path[-1:] == (row_name,) for path, row_name in zip(paths, row_names, strict=True))
    )
    is_named = name_index is not None and (has_leaves or is_code)
    table.log_columns([name_index, index] if is_named and name_index is not None else [index])
    if not has_leaves:
        names |= {p: n for p, n in zip(paths, row_names, strict=True) if n and is_code}
        return _build_edges(paths, names)
    leaves = [
        (row_name, names.get(path, ""))
        for path, row_name in zip(paths, row_names, strict=True)
        if row_name and row_name not in path and (*path, row_name) not in names
    ]
    return _build_edges(paths, names) + leaves


def _name_nodes(
    paths: Sequence[Path], separator: str, name: str, is_code: bool = False
) -> dict[Path, str]:
    """Names each prefix by its last part, or by all parts if it is a code or the name recurs."""
    prefixes = {path[:end] for path in set(paths) for end in range(1, len(path) + 1)}
    is_code = is_code or separator == "."
    counts = collections.Counter(prefix[-1] for prefix in prefixes)
    joint = f" {separator} " if separator in _ARROWS[:-2] else separator
    names = {p: joint.join(p) if is_code or counts[p[-1]] > 1 else p[-1] for p in prefixes}
    if not is_code and (full := sorted(names[p] for p in prefixes if counts[p[-1]] > 1)):
        what = f"{counted(len(full), 'node')} by their whole path, since their names recur"
        _log.info(f"{name}: names {what}: {some_of(full)}")
    return names


def _build_edges(paths: Sequence[Path], names: dict[Path, str]) -> Edges:
    """Returns one edge for each prefix, in order of first appearance."""
    prefixes = (path[:end] for path in dict.fromkeys(paths) for end in range(len(path), 0, -1))
    return [(names[prefix], names.get(prefix[:-1], "")) for prefix in dict.fromkeys(prefixes)]
