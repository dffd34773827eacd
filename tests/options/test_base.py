import copy
import inspect
import pickle

import pytest

import jaxembed
from jaxembed import Embeddings, InputError, SkipgramOptions
from jaxembed.cli import main

TABLE = Embeddings(list("abcd"), [[1, 0], [2, 1], [1, 1], [0, 1]])


def test_keywords_win_over_the_options_object_and_that_over_a_preset():
    options = SkipgramOptions(epochs=2, seed=7, damping=0.4)
    joined = SkipgramOptions.of(options, seed=8, preset="minkowski")
    assert (joined.epochs, joined.seed, joined.damping, joined.t) == (2, 8, 0.4, 1e-4)
    assert joined.replace(epochs=3) == SkipgramOptions.preset(
        "minkowski", epochs=3, seed=8, damping=0.4
    )


def test_what_was_given_survives_copying_and_does_not_affect_equality():
    options = SkipgramOptions(epochs=5)
    assert len({options, SkipgramOptions()}) == 1
    for same in options, copy.deepcopy(options), pickle.loads(pickle.dumps(options)):
        assert same.given == {"epochs": 5}


def test_every_function_with_options_takes_them_as_keywords():
    functions = (getattr(jaxembed, name) for name in jaxembed.__all__)
    parameters = [inspect.signature(f).parameters for f in functions if inspect.isfunction(f)]
    takes_keywords = ["settings" in each for each in parameters if "options" in each]
    assert len(takes_keywords) > 15
    assert all(takes_keywords)


def test_keywords_reach_the_result():
    assert [word for word, _ in jaxembed.find_neighbors(TABLE, "d", top=1)["d"]] == ["c"]
    assert [word for word, _ in jaxembed.find_neighbors(TABLE, "a", limit=2)["a"]] == ["b"]


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(
        InputError, match=r"unknown option `dimensions`; did you mean `dimension`\?"
    ):
        jaxembed.train_skipgram([["a", "b"]], dimensions=3)
    with pytest.raises(InputError, match="unknown option `threads`"):
        jaxembed.find_neighbors(TABLE, "a", threads=3)


def test_one_mistake_names_the_flag_in_a_command_and_the_argument_in_python(write, capsys):
    path = write("5 2\na 1 0\n", "v.vec")
    assert main(["neighbors", "--vectors", str(path), "a"]) == 1
    assert capsys.readouterr().err.endswith("first rows with --limit\n")
    with pytest.raises(InputError, match=r"first rows with `limit`$"):
        jaxembed.find_neighbors(path, "a")


def test_help_lists_the_fields():
    assert "min_count: Words that occur fewer times" in SkipgramOptions.__doc__
