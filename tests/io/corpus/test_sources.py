import csv
import gzip
import io
import json
import logging
import textwrap

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from corpora import lines_of
from hypothesis import given
from hypothesis import strategies as st

from jaxembed import InputError, read_corpus
from jaxembed.io.corpus import plain

TEXTS = ['The cat, "Tom", sat down.', "A café opened; it closed again.", "Dogs ran far, and fast!"]
WORDS = [s.split() for s in ["the cat tom sat down", "a café opened it closed again"]]
WORDS.append(["dogs", "ran", "far", "and", "fast"])
FRAME = pd.DataFrame({"id": [7, 8, 9], "title": list("ABC"), "story": TEXTS})
BASKETS = [["whole milk", "Eggs", "it's"], ["Eggs", 'a "b"', "é😀", "whole milk"], ["c", "d", "c"]]
WRITERS = {
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.ndjson.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.csv": lambda frame, path: frame.to_csv(path),
    "excel.csv": lambda frame, path: frame.to_csv(
        path, sep=";", encoding="utf-8-sig", lineterminator="\r\n", quoting=csv.QUOTE_ALL
    ),
    "bare.csv": lambda frame, path: frame.to_csv(path, header=False, index=False),
    "a.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "a.tsv.xz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "a.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=2),
    "a.parquet.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.to_parquet())),
}


def read(source, **settings):
    return lines_of(read_corpus(source, 1, **settings))


@pytest.fixture(autouse=True)
def _notes(caplog):
    caplog.set_level(logging.INFO, "jaxembed")


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_ids_of_the_plain_text(name, tmp_path, write, caplog):
    WRITERS[name](FRAME, path := tmp_path / name)
    corpus, wanted = read_corpus(path, 1), read_corpus(write("\n".join(TEXTS)), 1)
    assert lines_of(corpus) == WORDS
    assert (corpus.words, corpus.ids.tolist()) == (wanted.words, wanted.ids.tolist())
    assert f"reads the column '{'3' if 'bare' in name else 'story'}'" in caplog.text


@pytest.mark.parametrize("name", WRITERS)
def test_token_lists_stay_as_they_are(name, tmp_path):
    WRITERS[name](pd.DataFrame({"id": [7, 8, 9], "bought": BASKETS}), path := tmp_path / name)
    assert read(path) == BASKETS


@pytest.mark.parametrize(
    "source",
    [
        lambda: TEXTS,
        lambda: iter(TEXTS),
        lambda: FRAME,
        lambda: FRAME["story"],
        lambda: np.array(TEXTS),
        lambda: FRAME.to_dict("records"),
        lambda: pa.Table.from_pandas(FRAME.astype({"story": "category"})),
        lambda: ["", *TEXTS, None, np.nan, pd.NA],
    ],
)
def test_data_in_memory(source):
    assert read(source()) == WORDS


def test_a_generator_may_fill_one_list_again():
    def sentences(tokens):
        for line in WORDS:
            tokens[:] = line
            yield tokens

    assert read(sentences([])) == WORDS


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.csv", "1,2,3\n3,1\n2,3,4\n", {}),
        ("a.csv", "1,2,3\n3,1,\n2, 3, 4", {}),
        ("a.csv", "sep=;\n1;2;3.0\n3;1;\n2;3;4.0\n", {}),
        ("a.csv", "sep=,\nn,text\n0,1 2 3\n  \n1,3 1\n2,2 3 4\n", {}),
        ("a.tsv", "1\t2\t3\n3\t1\n2\t3\t4\n", {}),
        ("a.txt", "1,2,3\n3,1\n2,3,4\n", {"input_format": "baskets"}),
        ("a.csv", 'user,bought\nann,"1,2,3"\nbob,"3,1"\ncy,"2,3,4"\n', {"text_column": "bought"}),
        ("a.csv", "id,tokens\n0,[1 2 3]\n1,[3 1]\n2,[2 3 4]\n", {}),
        ("a.jsonl", "[1, 2, 3]\n[3, 1]\n\n[2, 3, 4]\n", {}),
        ("a.jsonl", '{"a": [1, 2, 3]}\n{"a": ["3", null, 1]}\n{"a": "2 3 4"}\n', {}),
        ("a.csv", "1 2 3\n3 1\n2 3 4\n", {}),
        ("a.csv", "Export\n\nid,text\n0,1 2 3\n1,3 1\n2,2 3 4\n", {}),
    ],
)
def test_baskets_and_walks(write, name, content, settings):
    assert read(write(content, name), **settings) == [["1", "2", "3"], ["3", "1"], ["2", "3", "4"]]


@given(st.lists(st.text('ab ,;"\t\n', max_size=12), max_size=9), st.sampled_from([",", "\t"]))
def test_any_cell_survives_quoting_and_chunk_edges(tmp_path_factory, cells, mark):
    cells = ["x y z", *(cell for cell in cells if mark == "," or not {"\t", "\n"} < set(cell))]
    text = io.StringIO()
    csv.writer(text, delimiter=mark).writerows([["text", "n"], *([cell, 1] for cell in cells)])
    path = tmp_path_factory.mktemp("quoting") / ("a.csv" if mark == "," else "a.tsv")
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plain, "CHUNK_BYTES", 20)
        patch.setattr("jaxembed.io.corpus.columns.list_reader", lambda cells: None)
        found = read(path, tokenizer="whitespace")
    assert found == [line.split() for cell in cells for line in cell.split("\n") if line.split()]


def test_quotes_in_a_tsv_file_that_quotes_nothing_swallow_no_record(write):
    lines = ['"Hi there', 'said he, a 5" man', '"Yes," I said', 'and left"']
    path = write("n\ttext\n" + "".join(f"1\t{line}\n" for line in lines), "a.tsv")
    assert read(path, tokenizer="whitespace") == [line.split() for line in lines]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_nulls_are_counted(name, tmp_path, caplog):
    WRITERS[name](pd.DataFrame({"n": range(5), "text": [None, *TEXTS, None]}), tmp_path / name)
    assert read(tmp_path / name) == WORDS
    assert "has 2 null or empty values" in caplog.text


GOOD_JSON, GOOD_CSV = '{"text": "a b c"}\n' * 300, "n,text\n" + '1,"a b\nc d"\n' * 300


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", GOOD_JSON + '{"text": "a\n' + GOOD_JSON, "line 301: is no JSON record"),
        ("a.jsonl", GOOD_JSON + '\n{"text": 1.5}\n', "line 302: expected text or tokens"),
        ("a.jsonl", '{"a": "x y z", "b": "u v w"}\n', "several columns.*: a \\('x y z'\\), b"),
        ("a.jsonl", '{"a": 1, "b": [0.5]}\n', "no column seems to hold text.*: a \\(1\\), b"),
        ("a.json", json.dumps([{"text": "a b"}]), "one JSON array"),
        ("a.txt", GOOD_JSON, "add `input_format='jsonl'`"),
        ("a.txt", "1,2\n3,4\n5,6\n", "add `input_format='baskets'`"),
        ("a.csv", GOOD_CSV + "2,a, b\n" + GOOD_CSV, "line 602: found 3 cells, expected 2"),
        ("a.csv", GOOD_CSV + '2,"a b\n3,c d\n', "line 602: a quote is not closed"),
        ("a.csv", GOOD_CSV + '2,"a b\n3,"c d"\n', "line 602: a quote is not closed"),
        ("a.csv", "user,item,rating\n1,2,3\n4,5,6\n", "is an event log.*user, item, rating"),
        ("a.csv", "user,item\n" + "1,2\n" * 20 + "3,4,5\n", "is an event log.*user, item"),
        ("a.csv", 'a,b\nb,a,c\n"a,b\nc,a\n', "line \\d: "),
        ("a.csv", "tokens\n\"['a', 'b']\"\n\"['a', ..., 'b']\"\n", "record 2: is not a whole list"),
        ("a.csv", "n,text\n1,今天天气很好我们学习工作。\n", "not split into words"),
        ("a.parquet", FRAME.to_parquet()[:-9], "is damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_records_name_the_file_and_the_cause(write, monkeypatch, name, content, cause):
    monkeypatch.setattr(plain, "CHUNK_BYTES", 1000)
    with pytest.raises(InputError, match=cause) as error:
        read(path := write(content, name))
    assert str(error.value).startswith(str(path))


def test_a_column_is_chosen_by_name_or_number(write):
    path = write("first,second\na b c,d e f\n", "a.csv")
    assert (
        read(path, text_column="second")
        == read(path, text_column="2", header=True)
        == [["d", "e", "f"]]
    )
    with pytest.raises(InputError, match=r"has no column 'third'.*: first .*, second"):
        read(path, text_column="third", header=True)
    with pytest.raises(InputError, match="would have no effect on text"):
        read(write("a b"), text_column="1")


def test_folders_and_patterns_are_read_in_order_of_name(tmp_path, write, caplog):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    write(TEXTS[2], "sub/[c].txt"), write(TEXTS[0], "a.txt"), write("x y", ".hidden")
    write(json.dumps({"text": TEXTS[1]}), "b.jsonl")
    assert read(tmp_path) == WORDS
    assert "reads 3 files (2 .txt, 1 .jsonl); skips the hidden '.hidden'" in caplog.text
    assert read(f"{tmp_path}/*.*") == WORDS[:2]
    assert read([tmp_path / "sub" / "[c].txt", f"{tmp_path}/a*"]) == [WORDS[2], WORDS[0]]
    for missing in f"{tmp_path}/*.md", ["my corpus.txt"], [str(tmp_path / "a.txt"), "b.txt"]:
        with pytest.raises(InputError, match="no such file"):
            read(missing)


@pytest.mark.parametrize("chunk", [64, 1 << 20])
def test_wrapped_lines_are_one_paragraph_but_sentences_on_lines_are_not(write, monkeypatch, chunk):
    monkeypatch.setattr(plain, "CHUNK_BYTES", 9 * chunk)
    paragraphs = [" ".join(TEXTS * n) for n in (4, 9, 1, 6, 30)]
    wrapped = write("\r\n \r\n".join(textwrap.fill(p, 60) for p in paragraphs), "wrapped")
    wanted = [[word for line in WORDS * n for word in line] for n in (4, 9, 1, 6, 30)]
    assert read([wrapped, write("\n".join(TEXTS * 9))]) == wanted + WORDS * 9
    as_they_are = [line.split() for line in wrapped.read_text().splitlines() if line.strip()]
    assert read(wrapped, tokenizer="whitespace") == as_they_are


def test_the_choice_of_tokenizer_is_told(write, caplog):
    assert read(write("The_DT cat_NN ._.\n#Tag 7")) == [["The_DT", "cat_NN", "._."], ["#Tag", "7"]]
    assert not caplog.text
    assert read_corpus(TEXTS, 1).tokenizer.name == "words"
    assert "is split into lower-case words" in caplog.text
    late_prose = ["a b " * 30_000, *TEXTS * 2000]
    for source in late_prose, write("\n".join(late_prose)):
        assert read(source)[-3:] == WORDS
    assert "starts as tokens" not in caplog.text
    read_corpus(iter(late_prose), 1)
    assert "starts as tokens but holds raw prose" in caplog.text
