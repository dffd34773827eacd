"""Reads triples of a subject, a relation and an object, of which only the is-a relation counts."""

import collections
import logging
import re
from collections.abc import Iterable

from jaxembed.errors import InputError, named
from jaxembed.host.printing import counted, some_of
from jaxembed.io import delimited
from jaxembed.io.delimited import Table
from jaxembed.io.taxonomies.edges import Edges, check_structure

_log = logging.getLogger(__name__)

_LABEL = re.compile(r"rel|relation(ship)?(type)?|predicate|property|edgetype")
# P279 and P31 are Wikidata's "subclass of" and "instance of"; 116680003 is SNOMED CT's "is a".
_UPWARD = re.compile(
    r"isa|(is)?a?(subclass|subtype|subcategory|instance|child|kind|type)of|(has)?broader(transitive)?"
    r"|(instance)?hypernym|hasparent|p279|p31|116680003"
)
_DOWNWARD = re.compile(
    r"(has)?narrower(transitive)?|(instance)?hyponym|(superclass|parent)of|has(subclass|child)"
)
_MAX_RELATION_COUNT = 1000


def read_edges(table: Table, given: list[int]) -> Edges:
    """Returns the is-a edges of a table that has a column of relations, or else an empty list.

    `given` has the user's child and parent columns, if any.

    Raises:
        InputError: If there are several relations, and none is known to mean is-a.
    """
    if len(indices := table.find_columns()) < 3:
        return []
    for index in (i for i in indices if i not in given and len(given) in (0, 2)):
        relations = set(column := table.get_column(index))
        others = given or [i for i in indices if i != index]
        if len(others) > 2:  # Ids and weights aside, the nodes flank the relation.
            textual = [i for i in others if not delimited.is_numeric(table.get_column(i))]
            others = textual if len(textual) == 2 else [index - 1, index + 1]
        if (
            len(relations) > _MAX_RELATION_COUNT
            or not set(others) <= set(indices)
            or not others[1:]
        ):
            continue
        subjects, objects = map(table.get_column, others)
        if not relations.isdisjoint(subjects) or not relations.isdisjoint(objects):
            continue
        directions = set(map(_get_direction, relations))
        if directions - {0}:
            is_downward = 1 not in directions
            if given and is_downward:  # The user's columns are already the child and the parent.
                subjects, objects = objects, subjects
            edges = select_edges(zip(subjects, column, objects, strict=True), table.name)
            if not given:
                check_structure(edges, table, *(others[::-1] if is_downward else others))
            return edges
        is_labelled = _LABEL.fullmatch(table.get_label(index))
        is_middle = not table.labels and len(indices) == 3 and index == indices[1]
        is_few = 1 < len(relations) <= len(column) / 2 and not set(subjects).isdisjoint(objects)
        if not given and (is_labelled or is_middle) and is_few:
            columns = named("columns", ",".join(str(i + 1) for i in others))
            problem = f"none of the relations {some_of(sorted(relations))} is known to mean is-a"
            raise table.build_error(problem, f"keep only the is-a rows, or give {columns} for all")
    return []


def select_edges(triples: Iterable[tuple[str, str, str]], name: str) -> Edges:
    """Returns the is-a triples as edges, and logs how many others are skipped.

    Raises:
        InputError: If no triple has an is-a relation.
    """
    edges, directions, skipped = Edges(), dict[str, int](), collections.Counter[str]()
    for subject, relation, target in triples:
        if relation not in directions:
            directions[relation] = _get_direction(relation)
        if directions[relation] and subject and target:
            edges.append((subject, target) if directions[relation] > 0 else (target, subject))
        else:
            skipped[_get_local_name(relation)] += 1
    listing = some_of([relation for relation, _ in skipped.most_common()])
    if not edges:
        raise InputError(f"{name}: has no is-a relation between named nodes, only {listing}")
    if skipped:
        what = counted(skipped.total(), "row")
        _log.info(f"{name}: skips {what} that state no is-a between named nodes: {listing}")
    return edges


def _get_local_name(relation: str) -> str:
    return re.split(r"[#/:]", relation.strip("<>"))[-1]


def _get_direction(relation: str) -> int:
    """Returns 1 if the subject is the child, -1 if it is the parent, and otherwise 0."""
    label = delimited.normalize_label(_get_local_name(relation))
    return 1 if _UPWARD.fullmatch(label) else -1 if _DOWNWARD.fullmatch(label) else 0
