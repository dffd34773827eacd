"""`evaluate` on pairs that were held out, with the known pairs filtered."""

import dataclasses
import json

import numpy as np
import pytest
from corpora import ancestor_sets, exact_distance, hyperboloid_points, random_hierarchy

import jaxembed
from jaxembed import Embeddings, InputError
from jaxembed.cli import main

PAIRS = sorted(set(random_hierarchy(30, 0.5)))
HELD_OUT = PAIRS[::4]
KNOWN = [pair for pair in PAIRS if pair not in HELD_OUT]
WORDS = sorted(ancestor_sets(PAIRS))
TABLE = Embeddings(WORDS, hyperboloid_points(30, 4, spread=1e5), "lorentz")


def compute_filtered_scores(candidates):
    true_ancestors, ranks, precisions = ancestor_sets(PAIRS), [], []
    for node, targets in ancestor_sets(HELD_OUT).items():
        if targets:
            others = (set(candidates) - true_ancestors[node] - {node}) | targets
            ranking = sorted(others, key=lambda other: exact_distance(TABLE[node], TABLE[other]))
            positions = [index for index, other in enumerate(ranking) if other in targets]
            ranks += [1 + position - index for index, position in enumerate(positions)]
            precisions.append(np.mean([(i + 1) / (p + 1) for i, p in enumerate(positions)]))
    return np.mean(ranks), np.mean(precisions), len(candidates)


def add_edges(pairs):
    return dataclasses.replace(TABLE, edges=[[WORDS.index(w) for w in pair] for pair in pairs])


def test_the_advice_to_give_known_pairs_gives_the_filtered_protocol(write, tmp_path, capsys):
    jaxembed.save(TABLE, path := tmp_path / "table.vec")
    held_out, known = (
        write("".join(f"{child}\t{parent}\n" for child, parent in pairs), name)
        for pairs, name in [(HELD_OUT, "test.tsv"), (KNOWN, "train.tsv")]
    )
    command = ["evaluate", f"--vectors={path}", f"--hierarchy={held_out}", "--json"]
    assert not main(command)
    assert "filter them out with --known_pairs" in capsys.readouterr().err
    assert not main([*command, f"--known_pairs={known}"])
    (score,) = json.loads(capsys.readouterr().out)["hierarchy"]
    assert tuple(score.values())[:3] == pytest.approx(compute_filtered_scores(WORDS))


def test_the_edges_of_a_table_are_filtered_by_default():
    (score,) = jaxembed.evaluate(add_edges(KNOWN), hierarchy=HELD_OUT).hierarchy
    assert score[:3] == pytest.approx(compute_filtered_scores(ancestor_sets(HELD_OUT)))
    assert score.mean_rank < jaxembed.evaluate(TABLE, hierarchy=HELD_OUT).hierarchy[0].mean_rank


def test_contradictory_pairs_are_reported(caplog):
    reversed_pairs = [pair[::-1] for pair in HELD_OUT]
    with pytest.raises(InputError, match="`known_pairs`: has a cycle"):
        jaxembed.evaluate(TABLE, hierarchy=HELD_OUT, known_pairs=reversed_pairs)
    unfiltered = jaxembed.evaluate(TABLE, hierarchy=HELD_OUT)
    assert jaxembed.evaluate(add_edges(reversed_pairs), hierarchy=HELD_OUT) == unfiltered
    assert "no known ancestors are filtered out" in caplog.text
    with pytest.raises(InputError, match="no effect without `hierarchy`"):
        jaxembed.evaluate(TABLE, hypernymy=[("n1", "n0", 1)], known_pairs=KNOWN)
