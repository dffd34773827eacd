"""Queries on tables whose vectors are random, so that only the edges can give right answers."""

import dataclasses
import itertools
import json

import numpy as np
import pytest
from corpora import ancestor_sets, exact_distance, hyperboloid_points, random_hierarchy

import jaxembed
from jaxembed import Embeddings, InputError, MissingWordError
from jaxembed.cli import main

CHAIN = [(f"n{index + 1}", f"n{index}") for index in range(199)]
CATALOGUE = [(f"p{i}", up) for i in range(40) for up in (f"kind{i % 5}", f"brand{i % 3}")]
GRAPH = random_hierarchy(50, 0.5, roots=2)


def make_table(pairs):
    words = sorted(set(itertools.chain(*pairs)))
    edges = [[words.index(word) for word in pair] for pair in pairs]
    return Embeddings(words, hyperboloid_points(len(words), 4, spread=3), "lorentz", edges=edges)


def compute_vector_score(table, narrow, broad):
    origin = np.eye(table.width)[-1]
    limit = max(exact_distance(table[broad], other) for other in (table[narrow], origin))
    return exact_distance(table[narrow], origin) - limit


@pytest.mark.parametrize("pairs", [CHAIN, CATALOGUE, GRAPH], ids=["chain", "catalogue", "graph"])
def test_no_query_contradicts_the_closure(pairs, caplog):
    table, ancestors = make_table(pairs), ancestor_sets(pairs)
    expected = {(word, up) for word in table for up in ancestors[word]}
    every_pair = list(itertools.product(table, table))
    answers = jaxembed.is_a(table, *zip(*every_pair, strict=True)) > 0
    assert set(itertools.compress(every_pair, answers)) == expected
    above, below = jaxembed.broader(table, table.words), jaxembed.narrower(table, table.words)
    assert {(word, each.word) for word in table for each in above[word]} == expected
    assert {(each.word, word) for word in table for each in below[word]} == expected
    for word in table:
        assert not any(a.word in ancestors[b.word] for a, b in itertools.pairwise(above[word]))
        assert not any(b.word in ancestors[a.word] for a, b in itertools.pairwise(below[word]))
    assert not caplog.text


def test_the_vector_score_stands_beside_the_exact_answer():
    table = make_table(GRAPH)
    expected = np.array([compute_vector_score(table, *pair) for pair in GRAPH])
    assert expected.min() < 0 < expected.max()
    sides = list(zip(*GRAPH, strict=True))
    assert jaxembed.is_a(table, *sides, vectors_only=True) == pytest.approx(expected)
    assert jaxembed.is_a(table, *sides) == pytest.approx(np.where(expected > 0, expected, 1e-4))
    above = jaxembed.broader(table, table.words)
    assert [dict(above[word])[up] for word, up in GRAPH] == pytest.approx(expected)


def test_answers_from_vectors_alone_are_announced_once(caplog):
    table = make_table(GRAPH)
    expected = jaxembed.narrower(table, "n0", vectors_only=True)
    assert expected != jaxembed.narrower(table, "n0")
    without_edges = dataclasses.replace(table, edges=None)
    assert jaxembed.narrower(without_edges, "n0") == expected
    jaxembed.is_a(without_edges, "n5", "n0")
    assert caplog.text.count("from its vectors alone") == 1


@pytest.mark.parametrize("query", [jaxembed.is_a, jaxembed.similarity])
def test_many_pairs_equal_single_queries(query):
    table, others = make_table(GRAPH), ["n0", "n7", "n30", "n7"]
    expected = [query(table, "n30", other) for other in others]
    assert {type(score) for score in expected} == {float}
    assert query(table, "n30", others) == pytest.approx(expected, abs=1e-5)
    assert query(table, np.array(["n30"] * 4), iter(others)) == pytest.approx(expected, abs=1e-5)
    assert query(table, [], []).shape == query(table, "n0", []).shape == (0,)
    with pytest.raises(InputError, match="lengths 1 and 4"):
        query(table, ["n30"], others)
    with pytest.raises(MissingWordError, match="'yak' has no vector"):
        query(table, ["n1", "yak"], "n0")


def test_euclidean_similarities_of_many_pairs_are_cosines():
    generator = np.random.default_rng(0)
    table = Embeddings(range(30), generator.normal(size=(30, 5)))
    first, second = generator.integers(30, size=(2, 2500))
    unit_rows = table.vectors / np.linalg.norm(table.vectors, axis=1, keepdims=True)
    expected = np.vecdot(unit_rows[first], unit_rows[second])
    assert jaxembed.similarity(table, first, second) == pytest.approx(expected, abs=1e-6)


def test_the_command_answers_each_line_of_a_file(write, tmp_path, capsys):
    jaxembed.save(table := make_table(CHAIN), path := tmp_path / "chain.safetensors")
    pairs = [("n15", "n14"), ("n14", "n15"), ("n3", "yak"), ("n15", "n14"), ("n199", "n0")]
    pair_file = write("".join(f"{narrow}\t{broad}\n" for narrow, broad in pairs))
    command = ["is_a", f"--vectors={path}", f"--pairs={pair_file}"]
    assert not main([*command, "--json"])
    results = json.loads(capsys.readouterr().out)
    assert [(result["narrow"], result["broad"]) for result in results] == pairs
    assert [result["answer"] for result in results] == [True, False, None, True, True]
    assert results[0]["vector_score"] == pytest.approx(compute_vector_score(table, *pairs[0]))
    assert not main([*command, "--columns=2,1"])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[2] for line in lines] == ["is_a", "no", "yes", "(no", "no", "no"]
    for flags, is_exact in ([], True), (["--vectors_only"], False):
        assert not main([*command[:2], "--json", *flags, *pairs[0]])
        result = json.loads(capsys.readouterr().out)
        assert (result["exact"], result["answer"]) == (is_exact, result["is_a"] > 0)
    for arguments in [*command, "n1", "n0"], [*command[:2], "n1"]:
        assert main(arguments) == 1
        assert "either NARROW BROAD or --pairs" in capsys.readouterr().err
