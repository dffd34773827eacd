import logging

import numpy as np
import pytest
from corpora import ancestor_sets, random_hierarchy
from hypothesis import given
from hypothesis import strategies as st

from jaxembed import InputError, read_hierarchy

GRAPHS = st.builds(
    random_hierarchy, st.integers(4, 40), st.floats(0, 1), st.integers(0, 99), st.integers(1, 3)
)


def as_sets(taxonomy):
    names = taxonomy.names
    return {name: {names[a] for a in taxonomy.ancestors_of(n)} for n, name in enumerate(names)}


@given(GRAPHS)
def test_the_closure_is_right_and_the_same_from_closed_or_shuffled_pairs(pairs):
    taxonomy, wanted = read_hierarchy(pairs), ancestor_sets(pairs)
    assert as_sets(taxonomy) == wanted
    closed = read_hierarchy([(node, up) for node in wanted for up in wanted[node]][::-1])
    assert closed.names == taxonomy.names
    assert all(map(np.array_equal, closed.arrays, taxonomy.arrays))
    for number, name in enumerate(taxonomy.names):
        implied = set().union(*(wanted[up] for up in wanted[name]))
        assert {taxonomy.names[n] for n in closed.direct_parents(number)} == wanted[name] - implied


@given(GRAPHS, st.integers(0, 99))
def test_a_part_keeps_ancestors_across_the_nodes_that_it_drops(pairs, seed):
    taxonomy, wanted = read_hierarchy(pairs), ancestor_sets(pairs)
    kept = np.random.default_rng(seed).random(len(taxonomy)) < 0.6
    kept[0] = True
    names = set(np.array(taxonomy.names)[kept])
    assert as_sets(taxonomy.among(kept)) == {name: wanted[name] & names for name in names}


def test_a_cycle_is_named_without_what_only_hangs_from_it():
    with pytest.raises(InputError, match=r"cycle of 3 nodes: 'b' -> 'c' -> 'd' -> 'b'$"):
        read_hierarchy(map(tuple, ["ab", "bc", "cd", "db", "de"]))


def test_repeats_and_self_pairs_are_counted(caplog):
    caplog.set_level(logging.INFO)
    taxonomy = read_hierarchy([("a", "b")] * 3 + [("b", "b"), ("c", "c")])
    assert as_sets(taxonomy) == {"a": {"b"}, "b": set(), "c": set()}
    assert "2 self-pairs" in caplog.text
    assert "2 repeated pairs" in caplog.text


def test_a_closure_past_the_limit_is_refused_before_it_is_made(monkeypatch):
    monkeypatch.setattr("jaxembed.host.taxonomy._closed", pytest.fail)
    with pytest.raises(InputError, match=r"past the limit|of memory"):
        read_hierarchy([(n + 1, n) for n in range(50_000)])


def test_composition_does_not_part_names_and_case_does_with_a_warning(caplog):
    assert len(read_hierarchy([("mocha", "caf\u00e9"), ("cafe\u0301", "drink")])) == 3
    assert "look alike" not in caplog.text
    assert len(read_hierarchy([("cat", "Pet"), ("pet", "animal")])) == 4
    assert "'Pet', 'pet'" in caplog.text
