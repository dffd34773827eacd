"""Counts, tokenizer and phrases follow a table through `align`, `apply` and `combine`."""

import dataclasses

import numpy as np
import pytest
from corpora import two_languages

import jaxembed
from jaxembed import Embeddings, Tokenizer

ENGLISH, GERMAN, PAIRS = two_languages()
WORDS = [*ENGLISH.words[:-2], "en1_en2", "en3_en4"]
COUNTS = np.arange(600, 0, -1)
FIRST = Embeddings(
    WORDS, ENGLISH.vectors, counts=COUNTS, tokenizer=Tokenizer("words", (("en1", "en2"),))
)
PLAIN = Embeddings(WORDS, GERMAN.vectors)


def combine_tables(*tables, **settings):
    return jaxembed.combine(tables, method="concat", **settings).embeddings


@pytest.mark.parametrize("command", ["align", "apply map", "combine", "apply encoder"])
def test_a_native_output_keeps_attributes_and_a_text_output_warns(command, tmp_path, caplog):
    def write_output(suffix):
        path = tmp_path / f"out{suffix}"
        if command == "align":
            jaxembed.align(FIRST, GERMAN, PAIRS[:300], method="cca", output=path)
            return tmp_path / f"out.source{suffix}"
        if command == "apply map":
            saved = jaxembed.align(ENGLISH, GERMAN, PAIRS[:300], method="cca").map
            jaxembed.apply(saved, FIRST, output=path)
        elif command == "combine":
            combine_tables(FIRST, PLAIN, output=path)
        else:
            saved = jaxembed.combine([FIRST, PLAIN], method="concat").encoder
            jaxembed.apply(saved, [FIRST, PLAIN], output=path)
        return path

    text_path = write_output(".vec")
    assert f"{text_path}: cannot hold the table's counts and tokenizer" in caplog.text
    assert "phrases" in caplog.text
    caplog.clear()
    table = jaxembed.load(write_output(".safetensors"))
    assert "cannot hold" not in caplog.text
    assert (table.tokenizer, table.counts.tolist()) == (FIRST.tokenizer, COUNTS.tolist())
    phrase, joined = jaxembed.embed_documents(table, ["EN1 en2!", "en1_en2"], progress=False)
    np.testing.assert_array_equal(phrase, joined)


def test_counts_are_summed_by_word():
    second = dataclasses.replace(PLAIN, counts=np.arange(600) + 1000).select(np.arange(500)[::-1])
    table = combine_tables(FIRST, second)
    expected = {word: 1600 if row < 500 else 600 - row for row, word in enumerate(WORDS)}
    assert dict(zip(table.words, table.counts.tolist(), strict=True)) == expected


def test_counts_of_a_few_words_do_not_replace_the_row_order_of_a_large_source(caplog):
    assert combine_tables(FIRST.select(np.arange(0, 600, 10)), PLAIN).counts is None
    assert "counts are not kept: source 2 has none" in caplog.text
    table = combine_tables(FIRST.head(500), PLAIN)
    assert table.counts.tolist() == [*COUNTS[:500], *[0] * 100]


def test_phrases_are_merged_and_a_tokenizer_conflict_warns(caplog):
    second = dataclasses.replace(PLAIN, tokenizer=Tokenizer("whitespace", (("en3", "en4"),)))
    expected = Tokenizer("words", (("en1", "en2"), ("en3", "en4")))
    assert combine_tables(FIRST, second).tokenizer == expected
    assert "different tokenizers; only the first, words, is kept" in caplog.text
    shared = combine_tables(FIRST.head(599), second, vocabulary="intersection")
    assert shared.tokenizer == FIRST.tokenizer
