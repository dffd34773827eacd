import tracemalloc

import numpy as np
import pytest
from corpora import lines_of
from hypothesis import given
from hypothesis import strategies as st

from jaxembed import Tokenizer, read_corpus
from jaxembed.io.corpus import phrases, plain


def sentences(count=400, words=40, seed=0):
    """Random words, some of which tend to be followed by the next."""
    generator = np.random.default_rng(seed)
    ids = generator.integers(words, size=(count, 9))
    for place in range(1, 9):
        follows = generator.random(count) < ids[:, place - 1] / words
        ids[follows, place] = ids[follows, place - 1] - 1
    return ids.astype(str).tolist()


@pytest.mark.parametrize("chunk", [50, 1 << 20])
@pytest.mark.parametrize("threshold", [0.3, 0.7])
@pytest.mark.gensim
def test_phrases_are_gensims(monkeypatch, chunk, threshold):
    from gensim.models.phrases import Phrases

    monkeypatch.setattr(phrases, "CHUNK_IDS", chunk)
    text = sentences()
    corpus = read_corpus(text, 5, phrases=True, phrase_threshold=threshold)
    oracle = Phrases(text, 5, threshold, scoring="npmi")
    scores = oracle.export_phrases()
    found = ["_".join(pair) for pair in corpus.tokenizer.phrases]
    assert 5 < len(found) < 40
    assert set(found) == set(scores)
    assert [scores[phrase] for phrase in found] == sorted(scores.values(), reverse=True)
    known = set(corpus.words)
    joined = [[word for word in line if word in known] for line in oracle[text]]
    assert lines_of(corpus) == joined
    assert corpus.counts[0] == sum(line.count(corpus.words[0]) for line in joined)


@given(st.lists(st.lists(st.integers(0, 2), max_size=6), min_size=1, max_size=5))
def test_joining_goes_from_left_to_right_whatever_the_chunks(chunks):
    joiner = phrases.Joiner(["a", "b", "c"], [("a", "b"), ("b", "a"), ("z", "a")])
    found = np.concatenate([*joiner.join(np.array(chunk, np.int32) for chunk in chunks)])
    left, wanted = "".join("abc"[n] for chunk in chunks for n in chunk), []
    while left:
        size = 2 if left[:2] in ("ab", "ba") else 1
        wanted.append("_".join(left[:size]))
        left = left[size:]
    assert [joiner.spellings[n] for n in found] == wanted


def test_punctuation_joins_nothing_and_earlier_phrases_are_kept():
    text = [["said", ":", '"', "New", "York"]] * 9
    assert read_corpus(text, phrases=True).tokenizer.phrases == (("New", "York"),)
    like = Tokenizer("words", (("new", "york"),))
    assert read_corpus(text, split_like=like).words == ["said", "new_york"]


def test_memory_does_not_follow_the_number_of_distinct_pairs(write, monkeypatch):
    monkeypatch.setattr(plain, "CHUNK_BYTES", 1 << 15)
    monkeypatch.setattr(phrases, "CHUNK_IDS", 1 << 14)

    def peak(count):
        path = write(" ".join(np.random.default_rng(0).integers(999, size=count).astype(str)))
        tracemalloc.start()
        read_corpus(path, threads=1, phrases=True)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(1_500_000) < 1.3 * peak(300_000)


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
@pytest.mark.parametrize("separator", [". ", '!" ', "? (", " . ", "\u2026 ", "\u0964 ", ", ", "\n"])
def test_no_phrase_crosses_a_sentence_boundary(write, monkeypatch, tokenizer, separator):
    monkeypatch.setattr(plain, "CHUNK_BYTES", 64)
    monkeypatch.setattr(phrases, "CHUNK_IDS", 7)
    text = "".join(f"a{n} new york b{n} thanks{separator}regards c{n}.\n" for n in range(9))
    monkeypatch.setattr(plain, "_is_wrapped", lambda text: False)
    corpus = read_corpus(write(text), tokenizer=tokenizer, phrases=True)
    assert corpus.tokenizer.phrases == (("new", "york"),)
    unjoined = read_corpus(write(text), tokenizer=tokenizer)
    assert corpus.token_count == unjoined.token_count - 9
    assert len(corpus.ids) == len(unjoined.ids) - 9


@pytest.mark.parametrize("marker", ["</s> <s>", "[SEP]", "<|endoftext|>", "./PUNCT"])
def test_a_sentence_marker_is_no_part_of_a_phrase(marker):
    text = [f"new york a{n} thanks {marker} regards".split() for n in range(9)]
    assert read_corpus(text, phrases=True).tokenizer.phrases == (("new", "york"),)


def test_a_known_phrase_is_joined_only_inside_a_sentence():
    text = ["I saw New York.", "It was new. York was not."]
    expected = [["i", "saw", "new_york"], ["it", "was", "new", "york", "was", "not"]]
    tokenizer = Tokenizer("words", (("new", "york"),))
    assert lines_of(read_corpus(text, 1, split_like=tokenizer)) == expected


def test_boundaries_are_not_tokens_when_no_phrase_is_found():
    token_counts = []
    corpus = read_corpus(
        ["One, two. Three!"],
        1,
        None,
        token_counts.append,
        tokenizer="words",
        split_like=Tokenizer("words", (("a", "b"),)),
    )
    assert corpus.words == ["one", "two", "three"]
    assert corpus.token_count == sum(token_counts) == len(corpus.ids) - 1 == 3
