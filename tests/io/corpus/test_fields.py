"""Nested fields, and lists whose elements are texts."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpora import lines_of

from jaxembed import Embeddings, InputError, embed_documents, read_corpus

TEXTS = ["The cat sat down.", "A dog ran far, and fast!", "We saw them go."]
WORDS = [
    ["the", "cat", "sat", "down"],
    ["a", "dog", "ran", "far", "and", "fast"],
    ["we", "saw", "them", "go"],
]


def write_jsonl(records, directory):
    (path := directory / "a.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    return path


def write_parquet(records, directory):
    pq.write_table(pa.Table.from_pylist(records), path := directory / "a.parquet", row_group_size=2)
    return path


def write_csv(records, directory):
    pd.DataFrame(records).to_csv(path := directory / "a.csv", index=False)
    return path


SOURCES = {
    "jsonl": write_jsonl,
    "parquet": write_parquet,
    "dicts": lambda records, _: records,
    "arrow": lambda records, _: pa.Table.from_pylist(records),
    "pandas": lambda records, _: pa.Table.from_pylist(records).to_pandas(),
}
LIST_SOURCES = {
    **SOURCES,
    "csv": write_csv,
    "lists": lambda records, _: (iter(record["text"] or []) for record in records),
}


def read_lines(source, **settings):
    return lines_of(read_corpus(source, 1, **settings))


@pytest.mark.parametrize("source", SOURCES)
def test_a_nested_field_is_chosen_by_its_dotted_name(tmp_path, source):
    records = [{"n": 1, "meta": {"year": 2000, "page": {"text": text}}} for text in TEXTS]
    records.insert(1, {"n": 2, "meta": None})
    corpus = SOURCES[source](records, tmp_path)
    assert read_lines(corpus, text_column="meta.page.text") == read_lines(corpus) == WORDS
    for name in "meta", "2", "meta.missing", "meta.page":
        with pytest.raises(InputError, match=r"`text_column`: .*meta\.page\.text"):
            read_lines(corpus, text_column=name)


@pytest.mark.parametrize("source", SOURCES)
def test_a_field_of_a_list_of_objects_is_a_list(tmp_path, source):
    messages = [{"role": "user", "content": text} for text in TEXTS]
    corpus = SOURCES[source](
        [{"chat": messages[:2]}, {"chat": []}, {"chat": messages[2:]}], tmp_path
    )
    assert read_lines(corpus, text_column="chat.content") == WORDS


@pytest.mark.parametrize("source", SOURCES)
def test_a_column_whose_name_has_a_dot_wins_over_a_nested_field(tmp_path, source):
    records = [{"a": {"b": "not this"}, "a.b": text} for text in TEXTS]
    assert read_lines(SOURCES[source](records, tmp_path), text_column="a.b") == WORDS


def test_a_parquet_field_may_be_null_in_the_first_rows_or_inside_a_map(tmp_path):
    records = [{"meta": None}] * 300 + [{"meta": {"text": text}} for text in TEXTS]
    assert read_lines(write_parquet(records, tmp_path), text_column="meta.text") == WORDS
    column = pa.array([{"en": text} for text in TEXTS], pa.map_(pa.string(), pa.string()))
    pq.write_table(pa.table({"title": column}), path := tmp_path / "map.parquet")
    assert read_lines(path, text_column="title.en") == WORDS


@pytest.mark.parametrize("list_type", [pa.list_, pa.large_list])
def test_a_list_of_dictionary_values_is_read(tmp_path, list_type):
    column = pa.array([*WORDS, None], list_type(pa.dictionary(pa.int8(), pa.string())))
    pq.write_table(table := pa.table({"tokens": column}), path := tmp_path / "a.parquet")
    assert read_lines(path) == read_lines(table) == WORDS


@pytest.mark.parametrize("source", LIST_SOURCES)
def test_each_sentence_of_a_list_is_tokenized(tmp_path, source):
    def make_source():
        records = [{"text": TEXTS[:2]}, {"text": None}, {"text": TEXTS[2:]}]
        return LIST_SOURCES[source](records, tmp_path)

    assert read_lines(make_source()) == WORDS
    assert read_lines(make_source(), list_elements="tokens") == [TEXTS[:2], TEXTS[2:]]
    table = Embeddings(["cat", "dog", "we"], np.eye(3))
    rows = embed_documents(table, make_source(), center=False, weighting="equal")
    assert rows.tolist() == [[0.5, 0.5, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("elements", "are_texts"),
    [
        (["whole milk", "rye bread", "eggs"], False),
        (["WHITE HANGING HEART T-LIGHT HOLDER", "SET OF 3 CAKE TINS"], False),
        (["The Lord of the Rings: The Two Towers (2002)", "Airplane!"], False),
        (["Apple Inc.", "Acme Corp."], False),
        (["new york", ".", "!", "."], False),
        (["the cat sat on the mat", "it was a good film"], True),
        (["cats sleep .", "dogs bark ."], True),
        (["Early Life", "She was born in a mill.", "Career"], True),
        (["Hi there!", "How are you?"], True),
        (["THE CAT SAT DOWN HERE.", "IT WAS VERY TIRED."], True),
        (["kissa istui matolla ja katseli ulos ikkunasta koko päivän"] * 2, True),
    ],
)
def test_item_names_are_tokens_and_sentences_are_texts(elements, are_texts):
    elements = [*elements, elements[0][1:]]
    expected = list(map(str.split, elements)) if are_texts else [elements]
    assert read_lines([elements], tokenizer="whitespace") == expected


def test_ambiguous_elements_are_refused_with_advice_that_works():
    elements = ["organic whole milk one gallon", "large brown eggs free range"]
    with pytest.raises(InputError, match=r"`list_elements='texts'` or `list_elements='tokens'`"):
        read_lines([elements])
    assert read_lines([elements], list_elements="tokens") == [elements]
    assert read_lines([elements], list_elements="texts") == list(map(str.split, elements))
