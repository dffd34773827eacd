"""Reads the formats that have a syntax of their own: OBO, N-Triples and NCBI's taxonomy dump."""

import logging
import re
from collections.abc import Iterator

from jaxembed.errors import InputError, named
from jaxembed.host.printing import counted
from jaxembed.io.taxonomies import triples
from jaxembed.io.taxonomies.edges import Edges
from jaxembed.options.hierarchy import HierarchyInputOptions

_log = logging.getLogger(__name__)

_OBO_START = re.compile(r"format-version:|\[(Term|Typedef|Instance)\]\s*$")
_OBO_TAG = re.compile(r"\s*(id|is_a|relationship|is_obsolete):\s*([^\s!{]+)\s*([^\s!{]*)")
_RDF_NODE = r"(?:<([^<>\s]*)>|_:\S+)"
_TRIPLE = re.compile(rf'\s*{_RDF_NODE}\s*<([^<>\s]*)>\s*(?:{_RDF_NODE}|".*).*\.\s*(#.*)?$')
_DUMP_DELIMITER = "\t|\t"
_UNSUPPORTED = {
    "Turtle": re.compile(r"@prefix\s|@base\s|PREFIX\s+\S*:\s*<"),
    "XML": re.compile(r"<\?xml\s|<rdf:RDF|<Ontology\b"),
    "OWL functional syntax": re.compile(r"(Prefix|Ontology)\("),
    "Graphviz": re.compile(r"(strict )?(di)?graph\b[^,;\t]*\{"),
    "Newick": re.compile(r"\(.*,.*\)[^()]*;\s*$"),
    "JSON": re.compile(r'\[?\s*\{\s*("[^"]*"\s*:|$)|\[\s*$'),
}


def read_edges(lines: list[str], name: str, options: HierarchyInputOptions) -> Edges:
    """Returns the edges of a file whose first statement is in one of the formats, or else none.

    Raises:
        InputError: If the file is malformed, or is in an ontology format that is not read.
    """
    first = next((line for line in lines if not _is_comment(line)), "")
    formats = [name for name, pattern in _UNSUPPORTED.items() if pattern.match(first.lstrip())]
    if formats or _is_outline(lines[:1000]):
        format_name = formats[0] if formats else "an indented outline or YAML"
        advice = "export it as a table of children and parents, as paths, OBO or N-Triples"
        raise InputError(f"{name}: is {format_name}, which is not read; {advice}")
    is_obo, is_dump = _OBO_START.match(first), _DUMP_DELIMITER in first
    if not (is_obo or is_dump or _TRIPLE.match(first)):
        return []
    if options.columns or options.header is not None or options.layout != "auto":
        flags = ", ".join(map(named, ["columns", "header", "layout"]))
        _log.info(f"{name}: its format defines child and parent, so {flags} do not apply")
    if is_obo:
        return _read_obo(lines, name)
    if is_dump:
        return list(_parse_dump(lines, name))
    return triples.select_edges(_parse_triples(lines, name), name)


def _is_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#", "!") or line.strip() == "---"


def _is_outline(lines: list[str]) -> bool:
    """Returns whether the lines are single names at several indentations, and the first at none."""
    lines = [line.rstrip() for line in lines if not _is_comment(line)]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    is_row = re.compile(r"\S[\t,;]\S|\d +\d").search
    is_indented = indents[:1] == [0] and 2 * indents.count(0) <= len(lines)
    return is_indented and len(set(indents)) > 2 and 2 * len([*filter(is_row, lines)]) < len(lines)


def _read_obo(lines: list[str], name: str) -> Edges:
    """Returns the `is_a` edges of the terms that are not obsolete, by their ids."""
    stanzas: list[list[tuple[str, ...]]] = []
    is_term = False
    for line in lines:
        if line.lstrip().startswith("["):
            if is_term := line.strip() == "[Term]":
                stanzas.append([])
        elif is_term and (tag := _OBO_TAG.match(line)):
            stanzas[-1].append(tag.groups())
    terms = [tags for tags in stanzas if ("is_obsolete", "true", "") not in tags]
    if len(terms) < len(stanzas):
        _log.info(f"{name}: skips {counted(len(stanzas) - len(terms), 'obsolete term')}")
    nodes, statements = Edges(), []
    for number, tags in enumerate(terms, 1):
        ids = [value for tag, value, _ in tags if tag == "id"]
        if len(ids) != 1:
            raise InputError(f"{name}: OBO term {number:,} has {len(ids)} ids; expected 1")
        nodes.append((ids[0], ""))
        statements += [(ids[0], tag, value) for tag, value, _ in tags if tag == "is_a"]
        statements += [(ids[0], kind, value) for tag, kind, value in tags if tag == "relationship"]
    return triples.select_edges(statements, name) + nodes


def _parse_triples(lines: list[str], name: str) -> Iterator[tuple[str, str, str]]:
    """Yields the IRIs of each statement, with an empty string for a literal or a blank node."""
    for line_number, line in enumerate(lines, 1):
        if triple := _TRIPLE.match(line):
            yield triple[1] or "", triple[2], triple[3] or ""
        elif not _is_comment(line):
            raise InputError(f"{name}, line {line_number}: is not N-Triples: {line.strip()[:60]!r}")


def _parse_dump(lines: list[str], name: str) -> Iterator[tuple[str, str]]:
    """Yields each taxon's id and its parent's. The root is its own parent in the file."""
    for line_number, line in enumerate(lines, 1):
        child, parent, rank, *_ = *line.split(_DUMP_DELIMITER, 3), "", ""
        if child.isdecimal() and parent.isdecimal() and rank:
            yield child, "" if parent == child else parent
        elif line.strip():
            cause = "expected a taxon's id, its parent's id and its rank, as in NCBI's nodes.dmp"
            raise InputError(f"{name}, line {line_number}: {cause}: {line.strip()[:60]!r}")
