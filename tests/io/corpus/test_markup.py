import gzip
import json
import logging
import tracemalloc

import numpy as np
import pytest
from corpora import lines_of

from jaxembed import InputError, read_corpus
from jaxembed.io.corpus import plain, sources, tokens
from jaxembed.options import TextOptions

SENTENCES = [["the", "cat", "sat"], ["a", "dog", "ran", "far"], ["we", "saw", "them"]]
TEXTS = list(map(" ".join, SENTENCES))


def format_blocks(token_line, header="", separator="\n"):
    blocks = (
        header
        + "".join(token_line.format(n=n, word=word) + "\n" for n, word in enumerate(words, 1))
        for words in SENTENCES
    )
    return separator.join(blocks)


def format_records(template, header=""):
    return header + "".join(template.format(n=n, text=text) for n, text in enumerate(TEXTS, 1))


CONLLU_LINE = "{n}\t{word}\tlemma\tNOUN\t_\t_\t0\troot\t_\t_"
SRT_CUE = "{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{{\\an8}}<i>{text}</i>\n\n"
DOC = '<doc id="{n}" url="https://example.org/?curid={n}" title="T">\n{text}\n\n</doc>\n'
# For each layout: its `input_format`, and SENTENCES in it.
LAYOUTS = {
    "conllu": ("conll", format_blocks(CONLLU_LINE, "# newdoc\n# text = x y\n")),
    "conllu_ranges": (
        "conll",
        format_blocks(CONLLU_LINE, "1-2\tfused" + "\t_" * 8 + "\n").replace(
            "\n3\t", "\n2.1\telided" + "\t_" * 8 + "\n3\t"
        ),
    ),
    "conllu_double_spaced": ("conll", format_blocks(CONLLU_LINE).replace("\n", "\n\n")),
    "conllu_concatenated": ("conll", format_blocks(CONLLU_LINE, separator="")),
    "conllu_plus": (
        "conll",
        "# global.columns = ID UPOS FORM\n" + format_blocks("{n}\tNOUN\t{word}"),
    ),
    "conll_x": ("conll", format_blocks("{n} {word} _ NN NN _ 0 ROOT _ _")),
    "conll_2003": ("conll", "-DOCSTART- -X- -X- O\n\n" + format_blocks("{word} NN B-NP O")),
    "conll_2012": (
        "conll",
        "#begin document (a); part 0\n"
        + format_blocks("a/b  0  {n}  {word}  NN *")
        + "#end document\n",
    ),
    "bio_tags": ("conll", format_blocks("{word}\tO").replace("cat\tO", "cat\tB-animal")),
    "pos_tags": ("conll", format_blocks("{word}\tNN\tlemma")),
    "wikiextractor": ("wikiextractor", format_records(DOC)),
    "wikiextractor_links": (
        "wikiextractor",
        format_records(DOC).replace("cat", '&lt;a href="Felis"&gt;cat&lt;/a&gt;'),
    ),
    "wikiextractor_json": (
        "wikiextractor",
        "".join(
            json.dumps({"id": "1", "revid": "2", "url": "u", "title": "T", "text": text}) + "\n"
            for text in TEXTS
        ),
    ),
    "labels": ("fasttext", format_records("__label__a __label__{n}\t{text}\n")),
    "trailing_labels": ("fasttext", format_records("{text} __label__{n}\n")),
    "srt": ("subtitles", format_records(SRT_CUE).replace("dog ", "dog\n")),
    "srt_double_spaced": ("subtitles", format_records(SRT_CUE).replace("\n", "\n\n")),
    "srt_without_blank_lines": ("subtitles", format_records(SRT_CUE).replace("\n\n", "\n")),
    "vtt": (
        "subtitles",
        format_records(
            "cue-{n}\n00:0{n}.000 --> 00:0{n}.900 align:start\n<v Ann Lee><c.red>{text}</c>\n\n"
            "NOTE a comment\nof two lines\n\n",
            "WEBVTT - title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n",
        ),
    ),
    "sbv": ("subtitles", format_records("0:00:0{n}.000,0:00:0{n}.900\n{text}\n\n")),
}


@pytest.fixture(autouse=True)
def _capture_notes(caplog):
    caplog.set_level(logging.INFO, "jaxembed")


def read_lines(source, **settings):
    return lines_of(read_corpus(source, 1, **settings))


def read_documents(path, **settings):
    """Returns the tokens of each row that `embed` would write."""
    documents = [[]]
    for chunk in sources.chunks(sources.find(path), TextOptions(**settings), documents=True):
        spellings, positions = tokens.by_words(chunk)
        for word in map(spellings.__getitem__, positions):
            documents[-1].append(word) if word else documents.append([])
    return documents[:-1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_markup_is_detected_and_gives_only_its_text(write, caplog, layout):
    content = LAYOUTS[layout][1]
    windows_file = gzip.compress(content.replace("\n", "\r\n").rstrip().encode("utf-8-sig"))
    for path in write(content), write(windows_file, "a.gz"):
        assert read_lines(path) == read_documents(path) == SENTENCES
    assert "`input_format='text'` keeps all" in caplog.text
    raw_corpus = read_corpus(write(content), 1, input_format="text", tokenizer="whitespace")
    assert set(raw_corpus.words) == set(content.split())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_format_can_be_forced_and_chunk_ends_change_nothing(write, monkeypatch, layout):
    input_format, content = LAYOUTS[layout]
    monkeypatch.setattr(plain, "CHUNK_BYTES", 61)
    path = write(content, "a.csv")
    assert read_lines(path, input_format=input_format) == SENTENCES
    assert read_documents(path, input_format=input_format) == SENTENCES


def test_one_note_counts_what_all_files_skipped(write, tmp_path, caplog):
    for name in "a.conllu", "b.conllu":
        write(LAYOUTS["conllu_ranges"][1], name)
    assert read_lines(tmp_path) == SENTENCES * 2
    assert "CoNLL in 2 files, and skips 6 multiword ranges, 6 empty nodes;" in caplog.text


def test_conll_tokens_may_contain_spaces_or_start_with_a_hash(write):
    assert read_lines(write("1\t10 000\t_\t_\n2\t#\t_\t_\n", "a.conllu")) == [["10 000", "#"]]
    content = "# id = 1\n#tag\tO\nx\tO\n\n# # I-NP O\ny NN I-NP O\n#z NN I-NP O\n"
    assert read_lines(write(content, "a.conll")) == [["#tag", "x"], ["#", "y", "#z"]]


def test_a_cue_of_digits_is_text_and_an_empty_record_keeps_its_row(write):
    cues = "1\n0:01,0 --> 0:02,0\n42\n\n2\n0:03,0 --> 0:04,0\n\n3\n0:05,0 --> 0:06,0\nx &amp; y\n"
    assert read_documents(write(cues, "a.srt")) == [["42"], [], ["x", "y"]]
    assert read_documents(write("__label__a\n\n__label__b x\n")) == [[], [], ["x"]]
    assert read_documents(write(DOC.format(n=1, text="a\n\nb") * 2)) == [["a", "b"]] * 2


def test_automatic_captions_give_each_line_once(write):
    timing = "00:01.000 --> 00:02.000\n"
    cues = [" \nthe<00:01.500><c> cat</c>", "the cat\n ", "the cat\nsat<00:02.500><c> down</c>"]
    content = "WEBVTT\n\n" + "".join(f"{timing}{cue}\n\n" for cue in cues)
    assert read_lines(write(content)) == [["the", "cat"], ["sat", "down"]]


@pytest.mark.parametrize("chunk_bytes", [30, 1000])
def test_html_gives_its_visible_text(write, monkeypatch, chunk_bytes):
    monkeypatch.setattr(plain, "CHUNK_BYTES", chunk_bytes)
    path = write(
        "<!DOCTYPE html> <html> <style>p { color: red }</style> <script>if (a < b) c()</script>"
        '<p class="x">the <b>c</b>at\nsat</p><!-- no --> <ul><li>a d&#111;g ran far <li>we saw them'
    )
    assert read_lines(path) == SENTENCES
    assert read_documents(path) == [" ".join(TEXTS).split()]


def test_xml_is_refused_and_the_advice_gives_its_text(write):
    path = write(format_records("<item n='{n}'>{text}</item>", '<?xml version="1.0"?>\n<all>'))
    with pytest.raises(InputError, match="XML or SGML; `input_format='html'`"):
        read_lines(path)
    assert read_lines(path, input_format="html") == SENTENCES


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a", '<mediawiki xmlns="x">\n<page>a b</page>', "MediaWiki XML dump"),
        ("a", "<DOC>\n<TEXT>\na b\n</TEXT>\n</DOC>\n", "XML or SGML"),
        ("a", "{\\rtf1\\ansi a b}", "RTF"),
        ("a", "WARC/1.0\r\nWARC-Type: conversion\r\n", "WARC"),
        ("a", "[Script Info]\nTitle: a b\n", "SubStation"),
        ("a", "{1}{25}a b\n" * 3, "MicroDVD"),
        ("a", "( (S (NP (DT the) (NN cat))))\n", "treebank"),
        ("a", "Title\n" + format_blocks(CONLLU_LINE), "line 1: expected a CoNLL"),
        ("a", format_blocks(CONLLU_LINE).replace("4", "x"), "line 8: expected a CoNLL"),
        ("a.conll", "a b\nc d e\nf g h i\n", "line 1: expected CoNLL's token lines"),
        ("a.srt", "a b c\n", "line 1: found no cue timing"),
        (
            "a.srt",
            format_records(SRT_CUE) + "4\n00:00 --> x y\n",
            "line 14: expected a cue's timing",
        ),
        (
            "a.conllu",
            CONLLU_LINE.format(n=1, word="a") + "\nsome prose\n",
            "line 2: expected a CoNLL",
        ),
        ("a", format_records(DOC) + "some prose\n", "line 13: expected wikiextractor's"),
        ("a", format_records(DOC).replace("</doc>", ""), "line 5: expected </doc>"),
    ],
    ids=lambda value: value[:12],
)
def test_unsupported_or_broken_markup_is_refused_and_can_be_read_as_text(
    write, name, content, cause
):
    with pytest.raises(InputError, match=f"{cause}.*`input_format='text'`"):
        read_lines(path := write(content, name))
    assert read_lines(path, input_format="text")


@pytest.mark.parametrize(
    "content",
    [
        "<s> the cat sat </s>\n<s> a <unk> ran </s>\n",
        "<unk> is rare\nso is <unk>\n",
        "fastText wants __label__x first\nand text after\nit ends\n",
        "the doc id is 1\n<doc> is a tag\n",
        "1 cup of flour\n2 eggs and milk\n3 pinches of salt\n",
        "plan A\nplan B\n\nvitamin C\nvitamin D\n",
        "# a heading\nsome text below it\n\n# another one\nmore text\n",
    ],
)
def test_text_that_only_resembles_markup_is_kept(write, content):
    assert read_lines(write(content)) == [line.split() for line in content.splitlines() if line]


@pytest.mark.parametrize("layout", ["conllu", "wikiextractor", "labels", "srt"])
def test_memory_does_not_grow_with_the_file(write, monkeypatch, layout):
    monkeypatch.setattr(plain, "CHUNK_BYTES", 1 << 10)

    def measure_peak(repeats):
        path = write((LAYOUTS[layout][1] + "\n") * repeats)
        tracemalloc.start()
        assert read_corpus(path, 1, threads=1, tokenizer="whitespace").token_count == 10 * repeats
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert measure_peak(2000) < 1.5 * measure_peak(400)


GENERATOR = np.random.default_rng(0)
EDGES = np.unique(GENERATOR.integers(40, size=(300, 2)), axis=0).tolist()
SHUFFLED_EDGES = GENERATOR.permutation(EDGES).tolist()


def format_edges(template, edges=SHUFFLED_EDGES):
    return "".join(
        template.format(a=a, b=b, small=1 + n % 5, large=n * 37 % 997, time=1_700_000_000 + n)
        + "\n"
        for n, (a, b) in enumerate(edges)
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (format_edges("n{a} n{b} {small}.5"), "edge list .column 3 holds weights"),
        (format_edges("n{a} n{b} {large}"), "edge list .column 3 holds weights"),
        (format_edges("New {a}\tOld {b}\t{small}e-3"), "edge list .column 3 holds weights"),
        (format_edges("{a},{b},0.{large}"), "edge list .column 3 holds weights"),
        (format_edges("{a} {b} {small}"), "edge list .column 3 holds weights"),
        (format_edges("{a} {b} {large}", EDGES), "edge list .column 3 holds weights"),
        ("My graph\nu v w\n" + format_edges("{a} {b} {small}"), "edge list .column 3"),
        (format_edges("{a} {b} {small}.5") + "1 2 NaN\n3 4\n", "edge list .column 3"),
        (format_edges("{a} {b}"), "edge list .each line is two integers"),
        (format_edges("n{a} n{b}", EDGES), "edge list .pairs grouped"),
        (format_edges("n{a} n{b} {{'weight': {small}}}"), "edge list .each line ends in NetworkX"),
        ("# Directed graph: a.txt\n# FromNodeId\tToNodeId\na\tb\n", "edge list .its header"),
        ("% sym unweighted\na b\n", "edge list .its header"),
        ("source target\n" + format_edges("n{a} n{b}"), "edge list .its header is 'source target'"),
        (format_edges("{a} {b} {time}"), "temporal edge list: column 3 holds timestamps"),
        (format_edges("{a}::{b}::{small}::{time}"), "event log .*column 4 holds timestamps"),
        (format_edges("2024-01-0{small} 10:00 s{a} tea{b}"), "event log .*column 1"),
        (format_edges("s{a} tea{b}", EDGES), "event log .pairs grouped"),
        ("user_id item_id\n" + format_edges("u{a} i{b}"), "event log .its header"),
    ],
    ids=lambda value: value[:20],
)
def test_edge_lists_and_event_logs_are_refused_by_name(write, content, cause):
    with pytest.raises(InputError, match=f"{cause}.*`input_format='text'`"):
        read_lines(write(content))
    words = read_corpus(
        write(content + "x y\n"), 1, input_format="text", tokenizer="whitespace"
    ).words
    assert set(words) == {"x", "y", *content.split()}


def test_an_edge_lists_node_columns_are_read_as_advised(write):
    path = write(format_edges("{a} {b}", EDGES))
    assert read_lines(path, input_format="text") == [[str(a), str(b)] for a, b in EDGES]


@pytest.mark.parametrize("length", [3, 4, 6, 10])
@pytest.mark.parametrize("prefix", ["", "n", "1000000"])
@pytest.mark.parametrize("walks_per_node", [1, 5])
def test_random_walks_are_a_corpus(write, length, prefix, walks_per_node):
    generator = np.random.default_rng(length)
    neighbors = {node: [b for a, b in EDGES if a == node] for node in range(40)}
    walks = [[node] for node in range(40) for _ in range(walks_per_node)]
    for walk in walks * (length - 1):
        walk.append(generator.choice(neighbors[walk[-1]]))
    expected = [[f"{prefix}{node:02}" for node in walk] for walk in walks]
    assert read_lines(write("\n".join(map(" ".join, expected)))) == expected


@pytest.mark.parametrize("template", ["w{a} w{b}", "w{a} w{b} w{small}", "{a} user{b} {a}"])
def test_short_lines_are_a_corpus(write, template):
    content = format_edges(template)
    assert read_lines(write(content)) == list(map(str.split, content.splitlines()))
