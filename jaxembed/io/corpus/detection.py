"""Recognises markup by its exact syntax in the first lines of a file whose suffix says nothing."""

import itertools
import re
import statistics

from jaxembed.errors import InputError, named
from jaxembed.io import files
from jaxembed.io.corpus import edge_lists, markup, plain
from jaxembed.io.text import decode

_MAX_LINES = 1000
_MAX_HEADER_LINES = 4
_CONLL_PROBE_ROWS = 40  # Enough to reject ordinary text, which is the common case.
_WIKIEXTRACTOR_JSON = re.compile(r'\{"id": "\d+", ("revid": "\d*", )?"url": "[^"]*", "title": "')
_JSON_RECORD = re.compile(rb'\s*\{\s*"[^"\n]*"\s*:.*\}\s*$', re.MULTILINE)
_HTML = re.compile(
    r"(<\?xml[^>]*>\s*)?(?>(<!--.*?-->\s*)*)<(!doctype\s+html|html|head|body)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_BIO_TAG = re.compile(r"O|[BIESLU]-\S+")
# The frequent part-of-speech tags of the Penn Treebank and of Universal Dependencies.
_POS_TAG = re.compile(
    r"NNP?S?|VB[DGNPZ]?|DT|IN|JJ|RB|PRP|CC|NOUN|PROPN|VERB|AUX|DET|AD[JPV]|PRON|PUNCT"
)
_CONLL_CELL = re.compile(rf"[ \t](_|{_BIO_TAG.pattern}|{_POS_TAG.pattern})(?!\S)")
# What is refused by name: a pattern for the start of the file, and the message.
_UNSUPPORTED = {
    r"(<\?xml[^>]*>\s*)?<mediawiki\b": "a MediaWiki XML dump; extract its text with wikiextractor",
    # <s> and <unk> are ordinary tokens of language-model corpora.
    r"<\?xml|<!DOCTYPE\s|<[\w:]+\s+[\w:-]+=[\"']|<(?![sS]>)(\w+)>.*</\1>": (
        "XML or SGML; {html} reads all the text between its tags"
    ),
    r"\{\\rtf1": "an RTF document; save it as plain text",
    r"WARC/1\.\d\n": "a WARC or WET web archive; export its records as JSON lines",
    r"\[Script Info\]\s": "a SubStation Alpha subtitle file; convert it to SRT",
    r"(\{\d+\}\{\d+\}[^\n]*\n){3}": "a MicroDVD subtitle file; convert it to SRT",
    r"\(\s*(ROOT|TOP|\d)?\s*\((S[A-Z]*|NP|\d)[-\w]*\s+\(": (
        "a treebank of bracketed parse trees; export their leaves"
    ),
}


def detect_format(start: bytes, path: files.PathLike) -> str:
    """Returns `text` or a key of `markup.PARSERS`, for a file whose first chunk is `start`.

    Raises:
        InputError: If the file is in a known format that is not a corpus, or has no parser.
    """
    sample = decode(start[: plain.SAMPLE_BYTES]).lstrip()
    lines = sample.split("\n", _MAX_LINES)
    first_line = lines[0]
    if len(lines) > 1 and (len(lines) > _MAX_LINES or len(start) > plain.SAMPLE_BYTES):
        lines.pop()  # It is incomplete.
    if markup.DOC_START.fullmatch(first_line) or _WIKIEXTRACTOR_JSON.match(first_line):
        return "wikiextractor"
    if _HTML.match(sample):
        return "html"
    refuse_json_records(start, path)
    content = list(filter(str.strip, lines))
    if _is_subtitles(content):
        return "subtitles"
    if markup.LABEL_PREFIX in sample and _is_labelled(content):
        return "fasttext"
    if _is_conll(lines):
        return "conll"
    names = (name for pattern, name in _UNSUPPORTED.items() if re.match(pattern, sample, re.DOTALL))
    if name := next(names, None):
        cause: str | None = name + ". If it is plain text after all, add {text}"
    else:
        cause = edge_lists.describe_layout(content, files.format_suffix(path))
    if cause:
        advice = {value: named("input_format", value) for value in ("text", "html")}
        raise InputError(f"{path}: is {cause.format(**advice)}")
    return "text"


def refuse_json_records(start: bytes, path: files.PathLike) -> None:
    """Raises `InputError` if the first line of `start` is a JSON object."""
    if _JSON_RECORD.match(start):
        raise InputError(f"{path}: holds JSON records; add {named('input_format', 'jsonl')}")


def _is_subtitles(lines: list[str]) -> bool:
    if lines and re.fullmatch(r"WEBVTT(\s.*)?", lines[0]):
        return True
    return any(map(markup.CUE_TIMING.fullmatch, lines[:_MAX_HEADER_LINES]))


def _is_labelled(lines: list[str]) -> bool:
    """Whether most lines start or end with a label."""
    edges = ((words[0], words[-1]) for words in map(str.split, lines))
    label_count = sum(any(word.startswith(markup.LABEL_PREFIX) for word in pair) for pair in edges)
    return 2 * label_count > len(lines)


def _is_conll(lines: list[str]) -> bool:
    if lines[0].startswith(
        ("-DOCSTART-", "#begin document (", "# global.columns =", "# sent_id =")
    ):
        return True
    if not _CONLL_CELL.search("\n".join(line[:200] for line in lines[:_CONLL_PROBE_ROWS])):
        return False
    token_lines = (line for line in lines if line.strip() and not line.startswith("#"))
    all_rows = map(markup.split_conll_line, token_lines)
    rows = list(itertools.islice(all_rows, _CONLL_PROBE_ROWS))
    if len(rows) < 2 or not (_has_token_indices(rows) or _has_tag_column(rows)):
        return False
    rows += all_rows
    has_sentences = any(not line.strip() for line in lines[:-1])
    if _has_token_indices(rows):
        return True
    has_entities = any(cell.startswith(("B-", "I-")) for row in rows for cell in row[1:])
    has_pos_tags = any(_POS_TAG.fullmatch(cell) for row in rows for cell in row[1:])
    return has_sentences and (has_entities or has_pos_tags) and _has_tag_column(rows)


def _has_token_indices(rows: list[list[str]]) -> bool:
    """Whether the first column counts from 1 in each sentence, beside CoNLL's `_` or tags.

    A few rows may differ, so that the parser reports a damaged line.
    """
    token_rows = [row for row in rows if len(row) > 3 and markup.CONLL_INDEX.fullmatch(row[0])]
    if len(token_rows) < 0.8 * len(rows):
        return False
    indices = [int(row[0]) for row in token_rows if row[0].isdecimal()]
    step_count = sum(b == a + 1 or b == 1 < a for a, b in itertools.pairwise([0, *indices]))
    tagged_count = sum(any(c == "_" or _POS_TAG.fullmatch(c) for c in row[2:]) for row in rows)
    return step_count > 0.7 * len(indices) and 2 * tagged_count > len(rows)


def _has_tag_column(rows: list[list[str]]) -> bool:
    """Whether rows of one length have BIO or part-of-speech tags in the second or last column."""
    column_count = statistics.mode(map(len, rows))
    regular_rows = [row for row in rows if len(row) == column_count]
    if column_count < 2 or len(regular_rows) < 0.9 * len(rows):
        return False
    return any(
        sum(bool(tag.fullmatch(row[column])) for row in regular_rows) > fraction * len(regular_rows)
        for column in (1, -1)
        for tag, fraction in ((_BIO_TAG, 0.9), (_POS_TAG, 0.5))
    )
