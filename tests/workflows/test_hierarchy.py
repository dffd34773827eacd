import dataclasses
import functools
import json
import logging

import jax
import numpy as np
import pytest
from corpora import ancestor_sets, exact_distance, hyperboloid_points, random_hierarchy
from scipy.stats import spearmanr

import jaxembed
from jaxembed import Embeddings, InputError
from jaxembed.cli import main

PAIRS = random_hierarchy(120, 0.15, roots=2)
ABOVE = ancestor_sets(PAIRS)


@functools.cache
def trained():
    return jaxembed.embed_hierarchy(PAIRS, dimension=6)


def score(table, pairs=PAIRS):
    return jaxembed.evaluate(table, hierarchy=pairs).hierarchy[0]


def words(found):
    return [each.word for each in found]


def test_steps_find_the_second_parents_that_the_construction_ignores():
    built = score(jaxembed.embed_hierarchy(PAIRS, dimension=6, steps=0))
    assert built.mean_rank > 2
    assert score(trained()).mean_rank < 1.1
    assert score(trained()).mean_average_precision > 0.98


def test_the_vectors_alone_confirm_second_parents_without_false_positives():
    table = trained()
    assert np.mean(jaxembed.is_a(table, *zip(*PAIRS, strict=True), vectors_only=True) > 0) > 0.99
    answers = jaxembed.broader(table, table.words, vectors_only=True)
    assert np.mean([up.word in ABOVE[node] for node in table for up in answers[node]]) > 0.98


def test_long_training_does_not_drift_outwards():
    table = jaxembed.embed_hierarchy(PAIRS, dimension=6, steps=2000)
    assert table.radius < 21


@pytest.mark.parametrize(
    ("pairs", "dimension", "least"),
    [
        ([(n + 1, n) for n in range(40)], 11, 0.95),
        ([(n + 1, 0) for n in range(300)], 3, 1),
        ([(n, (n - 1) // 3) for n in range(1, 300)], 3, 0.85),
        ([("a", "b")], 4, 1),
    ],
    ids=["chain", "star", "tree", "pair"],
)
def test_awkward_shapes(pairs, dimension, least):
    table = jaxembed.embed_hierarchy(pairs, dimension=dimension)
    assert score(table, pairs).mean_average_precision >= least


def test_direct_and_closed_files_give_the_function_s_bytes(write, tmp_path):
    jaxembed.save(trained(), wanted := tmp_path / "wanted.vec")
    for pairs in PAIRS, [(node, up) for node in ABOVE for up in ABOVE[node]]:
        path = write("".join(f"{child}\t{parent}\n" for child, parent in pairs))
        assert not main(
            ["hierarchy", f"--input={path}", f"--output={tmp_path}/out", "--dimension=6"]
        )
        assert (tmp_path / "out.vec").read_bytes() == wanted.read_bytes()
    assert not np.array_equal(
        jaxembed.embed_hierarchy(PAIRS, dimension=6, seed=2).vectors, trained().vectors
    )


def test_it_works_in_a_program_that_has_turned_float64_on():
    with jax.enable_x64():
        table = jaxembed.embed_hierarchy(PAIRS, dimension=6, steps=60)
    assert score(table).mean_average_precision > 0.95


def test_a_poor_result_is_reported(caplog):
    jaxembed.embed_hierarchy(random_hierarchy(300, 1), dimension=3)
    assert "hold the hierarchy poorly" in caplog.text


@pytest.mark.parametrize("far", [True, False])
def test_scores_follow_the_protocol(far):
    names = trained().words[:40]
    rows = trained().vectors[::3] if far else hyperboloid_points(40, 4)
    table, ranks, precisions = Embeddings(names, rows, "lorentz"), [], []
    for node in (node for node in names if ABOVE[node] & set(names)):
        others = sorted(set(names) - {node}, key=lambda o: exact_distance(table[node], table[o]))
        places = [place for place, other in enumerate(others) if other in ABOVE[node]]
        ranks += [1 + place - found for found, place in enumerate(places)]
        precisions += [np.mean([(found + 1) / (place + 1) for found, place in enumerate(places)])]
    assert score(table)[:4] == pytest.approx((np.mean(ranks), np.mean(precisions), 40, 120))


def test_vectors_that_are_all_alike_score_badly():
    alike = Embeddings(list(ABOVE), np.ones((120, 3)))
    assert score(alike).mean_rank > 100


def test_broader_narrower_and_is_a_agree_with_each_other_and_with_the_pairs():
    table = dataclasses.replace(trained(), edges=None)
    above, below = jaxembed.broader(table, table.words), jaxembed.narrower(table, table.words)
    found = {(node, up.word): up.score for node in above for up in above[node]}
    assert found == pytest.approx(
        {(x.word, node): x.score for node in below for x in below[node]}, abs=1e-5
    )
    true = {(node, up) for node in ABOVE for up in ABOVE[node]}
    assert len(true ^ found.keys()) < 0.05 * len(true)
    for (node, up), value in list(found.items())[::40]:
        origin = np.eye(6)[-1]
        apart = max(exact_distance(table[up], other) for other in (table[node], origin))
        wanted = exact_distance(table[node], origin) - apart
        assert (
            jaxembed.is_a(table, node, up)
            == pytest.approx(wanted)
            == pytest.approx(value, abs=1e-5)
        )
        assert jaxembed.is_a(table, up, node) < 0
    assert words(jaxembed.narrower(table, "n0", top=3)["n0"]) == words(below["n0"])[:3]


def test_the_commands(tmp_path, capsys):
    jaxembed.save(trained(), path := tmp_path / "tree.vec")
    assert not main(["broader", f"--vectors={path}", "n0", "n50", "unknown"])
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert lines[:2] == [["word", "broader"], ["n0", "(none)"]]
    assert {up for node, up in lines if node == "n50"} == ABOVE["n50"]
    assert lines[-1] == ["unknown", "(no"]
    assert not main(["narrower", f"--vectors={path}", "--json", "--top=2", "n0"])
    assert len(json.loads(capsys.readouterr().out)["n0"]) == 2
    assert not main(["is_a", f"--vectors={path}", *PAIRS[9][::-1]])
    assert capsys.readouterr().out.startswith("no  -")


def test_hypernymy_takes_the_best_senses():
    pets = {"dog.n.01": "pet.n.01", "dog.n.02": "person.n.01", "cat.n.01": "pet.n.01"}
    table = jaxembed.embed_hierarchy(pets, dimension=4)
    rated = [("dog", "pet", 9), ("Dog", "person", 8), ("pet", "dog", 1), ("cat", "person", 0)]
    (report,) = jaxembed.evaluate(table, hypernymy=[*rated, ("cat", "yak", 0)]).hypernymy

    def best(narrow, broad):
        senses = [[s for s in table if s.startswith(word.lower())] for word in (narrow, broad)]
        return max(jaxembed.is_a(table, a, b) for a in senses[0] for b in senses[1])

    wanted = spearmanr([best(*pair[:2]) for pair in rated], [pair[2] for pair in rated]).statistic
    assert report.scores[0][1] == pytest.approx(wanted)
    assert report.scores[0][3:5] == (4, 5)


def test_vectors_from_text_get_a_baseline_and_a_warning(caplog):
    caplog.set_level(logging.WARNING)
    table = Embeddings(list("abcd"), hyperboloid_points(4, 3), "lorentz", counts=[90, 20, 3, 1])
    rated = [("d", "a", 3), ("c", "b", 2), ("a", "b", 1)]
    found = jaxembed.evaluate(table, hypernymy=rated, hierarchy={"b": "a", "c": "b", "d": "a"})
    assert (found.hypernymy[1].vectors, found.hypernymy[1].mean) == ("counts alone", 1)
    assert found.hierarchy[1][:2] == (1, 1)
    assert "counts alone" in str(found)
    jaxembed.broader(table, "d")
    assert "say little of what is broader" in caplog.text
    with pytest.raises(InputError, match="Euclidean"):
        jaxembed.is_a(table, "a", "b", geometry="euclidean")


def test_the_picture_names_every_node_and_marks_what_the_vectors_miss(tmp_path):
    def links(figure):
        (axes,) = figure.axes
        lines = [each for each in axes.collections if hasattr(each, "get_segments")]
        return {each.get_label() or "": len(each.get_segments()) for each in lines}

    pairs = [("$a$", "pet"), ("<b>", "pet"), ("<b>", "tool"), ("pet", "thing"), ("$a$", "thing")]
    table = jaxembed.embed_hierarchy(pairs, dimension=4)
    figure = jaxembed.plot_hierarchy(pairs, tmp_path / "tree.svg", vectors=table)
    assert {text.get_text() for text in figure.axes[0].texts} == set(table)
    assert links(figure) == {"": 3, "further parent": 1}
    assert links(jaxembed.plot_hierarchy([*pairs, ("tool", "$a$")], vectors=table))["missed"] == 1
    assert links(jaxembed.plot_hierarchy(pairs, below="Pet")) == {"": 2}
    with pytest.raises(InputError, match="past the limit"):
        jaxembed.plot_hierarchy(random_hierarchy(2001))


def test_a_prefix_gets_exact_answers_and_a_text_file(write, tmp_path, capsys):
    path = write("".join(f"{child}\t{parent}\n" for child, parent in PAIRS))
    assert not main(["hierarchy", f"--input={path}", f"--output={tmp_path}/out", "--dimension=6"])
    log = capsys.readouterr().err
    exact, text = (jaxembed.load(tmp_path / name) for name in ("out.safetensors", "out.vec"))
    assert np.array_equal(exact.vectors, text.vectors)
    assert "cannot hold" not in log
    non_roots = [node for node in ABOVE if ABOVE[node]]
    true_pairs = {(node, up) for node in ABOVE for up in ABOVE[node]}
    exact_pairs, vector_pairs = (
        {(node, up.word) for node, ups in jaxembed.broader(t, non_roots).items() for up in ups}
        for t in (exact, text)
    )
    assert exact_pairs == true_pairs
    precision, recall = (
        len(true_pairs & vector_pairs) / len(s) for s in (vector_pairs, true_pairs)
    )
    assert f"precision {precision:.4f} and recall {recall:.4f}" in log


@pytest.mark.parametrize("suffix", [".vec", ".txt", ".vec.gz"])
@pytest.mark.parametrize("root", ["system", "NT 4.0", "3 1"])
def test_names_that_end_in_a_number_are_written(root, suffix, tmp_path):
    pairs, path = [("Windows 10", root), ("Linux", root)], tmp_path / f"systems{suffix}"
    table = jaxembed.embed_hierarchy(pairs, output=path, steps=0)
    assert jaxembed.load(path).words == table.words == [root, "Linux", "Windows 10"]
    assert np.array_equal(jaxembed.load(path).vectors, table.vectors)


def test_a_name_that_the_format_cannot_hold_is_refused_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxembed.workflows.hierarchy._trained", None)
    with pytest.raises(InputError, match="'Windows 10' would not read back"):
        jaxembed.embed_hierarchy([("Windows 10", "system")], output=tmp_path / "systems.bin")
