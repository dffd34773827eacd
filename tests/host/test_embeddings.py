import copy
import string

import numpy as np
import pytest

from jaxembed import Embeddings, InputError

TABLE = Embeddings(["Apple", "apple", "Café", "void", 7], [[1], [2], [3], [0], [5]])


def test_it_works_like_a_dict_of_its_words():
    assert {word: TABLE[word].item() for word in copy.deepcopy(TABLE)} == {
        "Apple": 1, "apple": 2, "Café": 3, "void": 0, "7": 5
    }  # fmt: skip
    assert TABLE[["7", "apple"]].tolist() == [[5], [2]]
    assert TABLE[[]].shape == (0, 1)


@pytest.mark.parametrize(
    ("word", "row"), [("apple", 1), ("APPLE", 0), ("cafe\u0301", 2), (7, 4), (np.int64(7), 4)]
)
def test_in_and_indexing_match_words_as_queries_do(word, row):
    assert word in TABLE
    assert TABLE.find([word]) == [row]
    assert TABLE[word] == TABLE.vectors_of([word]).vectors[0] == TABLE.vectors[row]


@pytest.mark.parametrize("error", [KeyError, InputError])
def test_a_missing_word_gets_suggestions_and_a_number_is_never_a_row(error):
    with pytest.raises(error, match=r"^'aple' has no vector; did you mean 'Apple', 'apple'\?$"):
        TABLE[["apple", "aple"]]
    with pytest.raises(error, match="'0' has no vector"):
        TABLE[0]
    assert not any(word in TABLE for word in [0, None, ["apple"]])


def test_gensims_methods_point_to_our_functions():
    with pytest.raises(AttributeError, match=r"call jaxembed\.most_similar\(table"):
        TABLE.most_similar("apple")


def make_table(words):
    return Embeddings(words, np.ones((len(words), 1)))


@pytest.mark.parametrize("length", [3, 4, 11, 22])
def test_random_ids_are_matched_exactly(length):
    characters = list(string.ascii_letters + string.digits)
    ids = list(map("".join, np.random.default_rng(0).choice(characters, (200, length))))
    table = make_table(ids)
    queries = [change(each) for each in ids for change in (str, str.lower, str.upper, str.swapcase)]
    assert [query in table for query in queries] == [query in ids for query in queries]


def test_ids_still_match_across_composition_and_are_suggested():
    table = make_table(["aB3x", "qZ9k", "Café", "new_york", "ab3x"])
    assert table.find(["Cafe\u0301", "new york", "café"]).tolist() == [2, 3, -1]
    assert table.folded_rows.tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(KeyError, match="did you mean 'aB3x'"):
        table["Ab3X"]
    assert "ab3x" not in make_table(["aB3x"])


def test_words_and_camel_case_still_fold_beside_an_id():
    table = make_table(["aB3x", "iPhone", "McDonald", "mRNA", "ValueError", "Paris", "cat"])
    queries = ["IPHONE", "mcdonald", "mrna", "valueerror", "paris", "cAt", "Ab3X"]
    assert table.find(queries).tolist() == [1, 2, 3, 4, 5, 6, -1]
