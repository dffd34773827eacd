"""Extracts the text of corpora with markup. Each parser yields one record for each document."""

import collections
import dataclasses
import html
import html.parser
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

from jaxembed.errors import InputError, named
from jaxembed.io import files
from jaxembed.io.corpus import plain
from jaxembed.io.text import decode

Record = str | list[str]

CONLL_INDEX = re.compile(r"[0-9]{1,9}(-[0-9]+|\.[1-9][0-9]*)?")
_TIME = r"\d+(:\d+){1,2}[,.]\d+"
CUE_TIMING = re.compile(rf"\s*{_TIME}(\s*-->\s*{_TIME}(\s.*)?|,{_TIME}\s*)")
DOC_START = re.compile(r'<doc id="[^"]*" .*title=".*">\s*')
LABEL_PREFIX = "__label__"

_MAX_RECORD_LINES = 100_000
_CONLL_2012_WORD_COLUMN = 3
_LABEL = re.compile(rf"(?<!\S){LABEL_PREFIX}\S*")
_VTT_BLOCK = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s.*)?")
_CUE_TAG = re.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}")
_WORD_TIMESTAMP = re.compile(r"<[\d:.]+><c>")
_WIKI_TAG = re.compile(r'</?a( href="[^"]*")?>|<(templatestyles|br|ref|/ref)\b[^<>]*>')
_HIDDEN_ELEMENTS = {"script", "style", "template", "noscript", "svg"}
_INLINE_ELEMENTS = re.compile(
    "a|abbr|b|bdi|bdo|big|cite|code|del|dfn|em|font|i|ins|kbd|mark|q|samp|small|span|strong|sub|sup|"
    "time|tt|u|var|wbr"
)


@dataclasses.dataclass
class MarkupFile:
    """The state that parsers share.

    Attributes:
        path: The file's name, for error messages.
        texts: Its content as UTF-8, in chunks that may end inside a line.
        documents: Whether records are documents, which are kept even if empty.
        skipped: How many items of each kind were dropped. Parsers add to it.
    """

    path: files.PathLike
    texts: Iterable[bytes]
    documents: bool
    skipped: collections.Counter[str]
    line_number: int = 0

    def read_lines(self) -> Iterator[str]:
        """Yields each line without its line feed, and keeps `line_number` current."""
        for text in plain.align_to_lines(self.texts, self.path):
            for line in decode(text).replace("\ufeff", "").split("\n")[:-1]:
                self.line_number += 1
                yield line

    def fail(self, cause: str) -> NoReturn:
        """Raises `InputError` for the current line."""
        advice = f"fix it, or if the file is plain text, add {named('input_format', 'text')}"
        raise InputError(f"{self.path}, line {self.line_number}: {cause}; {advice}")


def parse_conll(file: MarkupFile) -> Iterator[Record]:
    """Yields each sentence's word forms, from CoNLL-U or from an earlier CoNLL layout."""
    texts = iter(file.texts)
    start = next(texts, b"")
    file.texts = itertools.chain([start], texts)
    form_column, is_indexed = _infer_conll_layout(start, file)
    sentence: list[str] = []
    previous_index = 0
    for line in file.read_lines():
        fields = split_conll_line(line)
        if not fields or fields[0] == "-DOCSTART-":
            file.skipped["-DOCSTART- line"] += bool(fields)
            if sentence and not is_indexed:
                yield sentence
                sentence = []
        # Without an index column, `#` and hashtags are tokens.
        elif line[0] == "#" and (is_indexed or _is_conll_comment(line, bool(sentence))):
            file.skipped["comment line"] += 1
        elif len(fields) <= form_column or (is_indexed and not CONLL_INDEX.fullmatch(fields[0])):
            file.fail(f"expected a CoNLL token line, with its word in column {form_column + 1}")
        elif is_indexed and not fields[0].isdecimal():
            file.skipped["multiword range" if "-" in fields[0] else "empty node"] += 1
        else:
            if is_indexed:  # Unlike a blank line, this also separates concatenated files.
                if int(fields[0]) <= previous_index and sentence:
                    yield sentence
                    sentence = []
                previous_index = int(fields[0])
            sentence.append(fields[form_column])
            if len(sentence) > _MAX_RECORD_LINES:
                file.fail(f"a sentence is longer than the limit of {_MAX_RECORD_LINES:,} tokens")
    if sentence:
        yield sentence


def split_conll_line(line: str) -> list[str]:
    """Splits at tabs if there are any, since a CoNLL-U form may contain spaces."""
    return line.rstrip().split("\t") if "\t" in line.strip() else line.split()


def _infer_conll_layout(start: bytes, file: MarkupFile) -> tuple[int, bool]:
    """Returns the index of the word column, and whether the first column numbers the tokens."""
    lines = decode(start[: plain.SAMPLE_BYTES]).split("\n")
    if lines[0].startswith("#begin document"):
        return _CONLL_2012_WORD_COLUMN, False
    if (words := lines[0].split())[1:3] == ["global.columns", "="] and "FORM" in words:
        return words.index("FORM") - 3, words[3] == "ID"
    token_lines = [line for line in lines if line.strip() and line[0] != "#"]
    is_indexed = 2 * sum(bool(re.match(r"\W?\d", line)) for line in token_lines) >= len(token_lines)
    column_counts = collections.Counter(len(split_conll_line(line)) for line in token_lines)
    if not is_indexed and 2 * max(column_counts.values()) < len(token_lines):
        file.line_number = 1
        file.fail("expected CoNLL's token lines, which have equally many columns")
    return int(is_indexed), is_indexed


def _is_conll_comment(line: str, in_sentence: bool) -> bool:
    if line.startswith(("#begin document", "#end document")):
        return True
    return not in_sentence and not re.fullmatch(r"#\S*\t.*|#\S*( [^\sa-z=]+| [BI]-\S+)*\s*", line)


def parse_wikiextractor(file: MarkupFile) -> Iterator[Record]:
    """Yields each article, from `<doc>` elements or from the records that `--json` writes."""
    article: list[str] | None = None
    for line in file.read_lines():
        if article is not None and line.startswith("</doc>"):
            file.skipped["<doc> tag"] += 2
            yield _clean_article("\n".join(article), file)
            article = None
        elif line.startswith("<doc ") and DOC_START.fullmatch(line):
            if article is not None:
                file.fail("expected </doc> before the next <doc>")
            article = []
        elif article is not None:
            article.append(line)
        elif line.strip():
            try:
                text = json.loads(line)["text"]
            except (ValueError, LookupError, TypeError, RecursionError):
                text = None
            if not isinstance(text, str):
                file.fail("expected wikiextractor's <doc> tag, or its JSON record")
            yield _clean_article(text, file)
    if article is not None:  # The first lines of a dump, as `head` leaves them.
        file.skipped["<doc> tag"] += 1
        yield _clean_article("\n".join(article), file)


def _clean_article(text: str, file: MarkupFile) -> str:
    text, tag_count = _WIKI_TAG.subn("", html.unescape(text))
    file.skipped["inline tag"] += tag_count
    return text


def parse_fasttext(file: MarkupFile) -> Iterator[Record]:
    """Yields each line without its `__label__` tokens."""
    for line in file.read_lines():
        # Labels are nearly always leading, so the rest of the line needs no regular expression.
        stop = line.find(" ", line.rfind(LABEL_PREFIX) + 1) + 1 or len(line)
        head, label_count = _LABEL.subn("", line[:stop])
        file.skipped["label"] += label_count
        yield head + line[stop:]


def parse_subtitles(file: MarkupFile) -> Iterator[Record]:
    """Yields the text of each cue of an SRT, WebVTT or SBV file."""
    is_rolling, previous_line = False, ""
    for cue in _read_cues(file):
        # Automatic captions, which time each word, repeat each line in the next two cues.
        is_rolling = is_rolling or (not file.documents and any(map(_WORD_TIMESTAMP.search, cue)))
        lines = []
        for raw_line in cue:
            line, tag_count = _CUE_TAG.subn("", raw_line)
            file.skipped["inline tag"] += tag_count
            if not (line := html.unescape(line).strip()):
                continue
            if is_rolling and line == previous_line:
                file.skipped["repeated caption line"] += 1
            else:
                lines.append(previous_line := line)
        yield " ".join(lines)


def _read_cues(file: MarkupFile) -> Iterator[list[str]]:
    """Yields the lines after each timing line, without the next cue's number or identifier."""
    lines: list[str] = []
    in_cue = is_vtt = in_metadata = False
    previous_line = ""
    for line in file.read_lines():
        if CUE_TIMING.fullmatch(line):
            if is_vtt:
                has_identifier = lines[-1:] != [""] and lines[-2:-1] == [""]
            else:
                while lines and not lines[-1].strip():
                    lines.pop()
                has_identifier = "-->" in line and bool(lines) and lines[-1].strip().isdecimal()
            del lines[len(lines) - has_identifier :]
            if in_cue:
                yield lines
            else:
                file.skipped["header line"] += sum(map(bool, lines))
            file.skipped["timing line"] += 1
            file.skipped["cue identifier"] += has_identifier
            lines, in_cue, in_metadata = [], True, False
        elif line.lstrip()[:1].isdecimal() and "-->" in line:
            file.fail("expected a cue's timing, such as 00:01:02,500 --> 00:01:04,000")
        else:
            is_vtt = is_vtt or line.startswith("WEBVTT")
            starts_metadata = is_vtt and not previous_line and _VTT_BLOCK.fullmatch(line)
            in_metadata = bool(line and (in_metadata or starts_metadata))
            if in_metadata:
                file.skipped["header or comment line"] += 1
            else:
                lines.append(line)
            if len(lines) > _MAX_RECORD_LINES:
                file.fail(f"found no cue timing in {_MAX_RECORD_LINES:,} lines")
        previous_line = line
    if in_cue:
        yield lines
    elif any(map(str.strip, lines)):
        file.fail("found no cue timing, such as 00:01:02,500 --> 00:01:04,000")


class _TextExtractor(html.parser.HTMLParser):
    """Collects visible text in `parts`, with a line feed for each tag that is not inline."""

    def __init__(self, skipped: collections.Counter[str]) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._skipped, self._hidden_element = skipped, ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _HIDDEN_ELEMENTS and not self._hidden_element:
            self._hidden_element = tag
            self._skipped["hidden element"] += 1
        self._skip_tag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_element:
            self._hidden_element = ""
        self._skip_tag(tag)

    def handle_data(self, data: str) -> None:
        if not self._hidden_element:
            self.parts.append(data.replace("\n", " "))

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self.handle_data(data.removeprefix("CDATA["))

    def _skip_tag(self, tag: str) -> None:
        self._skipped["tag"] += 1
        if not _INLINE_ELEMENTS.fullmatch(tag):
            self.parts.append("\n")


def parse_html(file: MarkupFile) -> Iterator[Record]:
    """Yields the text of each block element, or of the whole file if it is a document."""
    extractor = _TextExtractor(file.skipped)
    for text in file.texts:
        extractor.feed(decode(text))
        if not file.documents:
            *blocks, rest = "".join(extractor.parts).split("\n")
            is_long = len(rest) > plain.CHUNK_BYTES
            extractor.parts = [] if is_long else [rest]
            yield from [*blocks, rest] if is_long else blocks
    extractor.close()
    rest = "".join(extractor.parts)
    yield from [rest] if file.documents else rest.split("\n")


# Each format's parser, and what a note says that it reads.
PARSERS: dict[str, tuple[Callable[[MarkupFile], Iterator[Record]], str]] = {
    "conll": (parse_conll, "the word column of CoNLL"),
    "wikiextractor": (parse_wikiextractor, "the articles of wikiextractor's output"),
    "fasttext": (parse_fasttext, "the text of fastText's labelled lines"),
    "subtitles": (parse_subtitles, "the cue text of subtitles"),
    "html": (parse_html, "the visible text of HTML"),
}


def read_records(file: MarkupFile, format_name: str) -> Iterator[Record]:
    """Yields the records of `file`. Those without text are dropped, unless they are documents."""
    records = PARSERS[format_name][0](file)
    if file.documents:
        return records
    return (record for record in records if isinstance(record, list) or record.strip())
