import dataclasses
import json
import logging

import numpy as np
import pandas as pd
import pytest
from corpora import hyperboloid_error, hyperboloid_points, inflected, minkowski_signs, unit

import jaxembed
from jaxembed import Embeddings, InputError, Tokenizer, embed_documents
from jaxembed.cli import main
from jaxembed.io.corpus import plain

WORDS = [
    "the",
    "cat",
    "Bush",
    "bush",
    "c++",
    "12",
    "new",
    "york",
    "new_york",
    *map(str, range(20, 61)),
]
COUNTS = 9000 // np.arange(1, 51) ** 2
FLAT = Embeddings(WORDS, np.random.default_rng(0).normal(1, 1, (50, 12)), counts=COUNTS)
CURVED = Embeddings(WORDS, hyperboloid_points(50, 12, 2), "lorentz", 2, COUNTS)
SIZES = [1, 8, 9, 70_000, *[3] * 2500, 40]
MANY = [np.random.default_rng(n).integers(50, size=size) for n, size in enumerate(SIZES)]


@pytest.mark.parametrize("table", [FLAT, CURVED], ids=["flat", "curved"])
def test_a_document_is_the_weighted_sum_of_its_words_centred_directions(table):
    found = embed_documents(table, ([WORDS[n] for n in rows] for rows in MANY))
    spatial = minkowski_signs(12, 2) > 0 if table is CURVED else slice(None)
    directions, frequencies = unit(table.vectors[:, spatial]), COUNTS / COUNTS.sum()
    terms = (directions - frequencies @ directions) * (1e-3 / (1e-3 + frequencies))[:, None]
    wanted = unit([terms[rows].sum(axis=0) for rows in MANY])
    length = np.median(np.linalg.norm(table.vectors[:, spatial], axis=1)) if table is CURVED else 1
    np.testing.assert_allclose(found[:, spatial], length * wanted, atol=1e-4)
    assert table is FLAT or hyperboloid_error(found, 2) < 1e-5


@pytest.mark.parametrize("table", [FLAT, CURVED], ids=["flat", "curved"])
def test_without_weights_and_centring_it_is_the_centroid(table):
    documents = [["cat", "unknown", "THE", "cat"], WORDS]
    found = embed_documents(table, documents, weighting="equal", center=False)
    wanted = np.stack([table.vectors[[1, 0, 1]].mean(0), table.vectors.mean(0)])
    if table is CURVED:
        points = wanted.reshape(4, 6)
        points /= np.sqrt(-(points**2) @ minkowski_signs(6))[:, None]
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("tokenizer", "text", "tokens"),
    [
        (None, '"The cat," c++ Bush,\nbush! sku-12 (12)', "the cat c++ Bush bush 12"),
        (None, "New York, new. York", "new_york new york"),
        (Tokenizer("words", (("new", "york"),)), "New! York new\n\nyork", "new york new york"),
        (Tokenizer("whitespace", (("new", "york"),)), "new. york new . york", "new york new york"),
        (Tokenizer("words", (("new", "york"),)), "Bush, NEW-York; new", "bush new_york new"),
        (
            Tokenizer("whitespace", (("new", "york"), ("the", "cat"))),
            "the cat new york.",
            "the cat new_york",
        ),
    ],
)
def test_strings_are_split_as_the_tables_corpus_was(tokenizer, text, tokens):
    found = embed_documents(dataclasses.replace(FLAT, tokenizer=tokenizer), text)
    np.testing.assert_array_equal(found, embed_documents(FLAT, [tokens.split()]))


@pytest.mark.parametrize("table", [FLAT, CURVED], ids=["flat", "curved"])
def test_a_document_without_a_known_word_is_marked_counted_and_near_nothing(table, caplog):
    rows = embed_documents(table, ["", "cat", None, "zzz ?", ["cat"], []])
    assert rows.any(axis=1).tolist() == [False, True, False, False, True, False]
    assert "4 of 6 documents have no known word, and get a row of zeros: 0, 2, 3, 5" in caplog.text
    assert list(map(len, jaxembed.Lookup(table).near(rows, 2))) == [0, 2, 0, 0, 2, 0]


def test_unseen_words_are_built_and_named(caplog):
    caplog.set_level(logging.INFO, "jaxembed")
    table = jaxembed.convert(inflected(30), subwords=True)
    text = [f"{table.words[0]}ish."]
    assert jaxembed.Lookup(table).near(embed_documents(table, text))[0][0].word[:6] == text[0][:6]
    assert f"1 of 1 token are built from subwords: '{text[0][:-1]}'" in caplog.text
    assert not embed_documents(table, text, known_only=True).any()


def test_the_command_writes_a_row_for_each_line_or_record(tmp_path, write, monkeypatch):
    monkeypatch.setattr(plain, "CHUNK_BYTES", 40)
    monkeypatch.chdir(tmp_path)
    texts = ["The cat.", "", "Bush and\r\n\r\nthe 21 cats", "?", "new york"] * 3
    frame = pd.DataFrame({"n": range(15), "text": texts})
    frame.to_csv("a.csv"), frame.to_parquet("a.parquet"), frame["text"].to_csv("b.csv", index=False)
    write("".join(json.dumps({"text": text or None}) + "\n" for text in texts), "a.jsonl")
    write("\r\n".join(" ".join(text.split()) for text in texts), "a.txt")
    jaxembed.save(FLAT, "v.safetensors")
    inputs = ["a.txt", "a.jsonl", "*.csv", "a.parquet"]
    assert main(["embed", "--vectors=v.safetensors", "--input", *inputs, "--output=o.npy"]) == 0
    np.testing.assert_array_equal(np.load("o.npy"), np.tile(embed_documents(FLAT, frame), (5, 1)))
    np.testing.assert_array_equal(embed_documents(FLAT, tmp_path / "a.txt"), np.load("o.npy")[:15])


@pytest.mark.parametrize(
    ("name", "content", "output", "cause"),
    [
        ("a.jsonl", '{"text": "the cat"}\n' * 999 + "{\n", "o.npy", "line 1000"),
        ("a.txt", "zzz\nyyy\n", "o.npy", "no document has a known word"),
        ("a.txt", "", "o.npy", "holds no documents"),
        ("a.txt", "cat", "o.vec", "written as .npy"),
    ],
    ids=lambda value: value[:9],
)
def test_a_failure_leaves_the_earlier_output(write, name, content, output, cause):
    output = write("earlier", output)
    with pytest.raises(InputError, match=cause):
        embed_documents(FLAT, write(content, name), output=output)
    assert output.read_text() == "earlier"


def test_a_string_that_names_a_file_is_not_guessed_at(write):
    with pytest.raises(InputError, match="could be a file or a text"):
        embed_documents(FLAT, str(write("cat")))


def test_phrases_of_a_vec_file_match_as_in_a_native_file(tmp_path):
    text = [f"So, w{n} Mock Turtle, x{n} turtle. Soup y{n}!" for n in range(9)]
    corpus = jaxembed.read_corpus(text, phrases=True)
    assert "mock_turtle" in corpus.words
    vectors = FLAT.vectors[: len(corpus.words)]
    table = Embeddings(corpus.words, vectors, tokenizer=corpus.tokenizer)
    jaxembed.save(table, path := tmp_path / "a.vec")
    documents = ["Mock Turtle", ["Mock", "Turtle"], "mock. Turtle", *text]
    actual = embed_documents(path, documents, center=False)
    np.testing.assert_allclose(actual[:3], table[["mock_turtle"] * 2 + ["turtle"]], rtol=1e-5)
    np.testing.assert_allclose(actual, embed_documents(table, documents, center=False), rtol=1e-5)
    actual = embed_documents(path, "Mock Turtle", center=False, tokenizer="whitespace")
    np.testing.assert_allclose(actual, table[["turtle"]], rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the New York Times", "the New_York_Times"),
        ("New York. Times", "New_York times"),
        ("in the times", "in the times"),
    ],
)
def test_long_phrases_match_and_rows_rarer_than_chance_do_not(text, expected):
    counts = {"the": 900, "in": 500, "times": 20, "New_York": 9, "New_York_Times": 5, "in_the": 1}
    table = Embeddings(list(counts), FLAT.vectors[:6], counts=list(counts.values()))
    actual = embed_documents(table, text, center=False, weighting="equal")
    np.testing.assert_allclose(actual[0], table[expected.split()].mean(axis=0), rtol=1e-5)
