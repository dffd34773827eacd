import numpy as np
import pytest
from corpora import ancestor_sets, hyperboloid_points, random_hierarchy

import jaxembed
from jaxembed import Embeddings, InputError
from jaxembed.io import native

PAIRS = random_hierarchy(60, 0.6, roots=2)
ANCESTORS = ancestor_sets(PAIRS)
WORDS = np.random.default_rng(0).permutation(sorted(ANCESTORS)).tolist()
EDGES = np.array([[WORDS.index(word) for word in pair] for pair in PAIRS])
TABLE = Embeddings(WORDS, hyperboloid_points(60, 4), "lorentz", edges=EDGES)


def get_ancestor_sets(table):
    edge_words = [(table.words[child], table.words[parent]) for child, parent in table.edges]
    return {word: set() for word in table} | ancestor_sets(edge_words)


def assert_keeps_reachability(table):
    assert get_ancestor_sets(table) == {word: ANCESTORS[word] & set(table) for word in table}


def test_direct_edges_are_the_transitive_reduction():
    taxonomy = jaxembed.read_hierarchy([(word, up) for word in WORDS for up in ANCESTORS[word]])
    actual = [tuple(taxonomy.names[n] for n in edge) for edge in taxonomy.compute_direct_edges()]
    expected = [
        (word, parent)
        for word, ancestors in ANCESTORS.items()
        for parent in ancestors.difference(*map(ANCESTORS.get, ancestors))
    ]
    assert sorted(actual) == sorted(expected)


@pytest.mark.parametrize("rows", [slice(1), slice(25), slice(None, None, -2), [7, 3, 7, -1, 40]])
def test_select_keeps_paths_through_removed_rows(rows):
    assert_keeps_reachability(TABLE.select(rows))


@pytest.mark.parametrize("limit", [None, 1, 30, 99])
def test_edges_survive_a_native_file_and_a_limit(limit, tmp_path):
    jaxembed.save(TABLE, path := tmp_path / "table.safetensors")
    assert native.read(path, "vectors").version == 3
    assert_keeps_reachability(jaxembed.load(path, limit=limit))
    jaxembed.convert(TABLE, path, limit=limit)
    assert_keeps_reachability(jaxembed.load(path))


@pytest.mark.parametrize("model", ["ball", "tangent"])
def test_other_coordinates_still_answer_from_the_edges(model, tmp_path):
    jaxembed.convert(TABLE, path := tmp_path / "table.safetensors", model=model)
    assert np.all(jaxembed.is_a(path, *zip(*PAIRS, strict=True)) > 0)


def test_a_text_format_warns_that_it_loses_the_edges(tmp_path, caplog):
    jaxembed.save(TABLE, path := tmp_path / "table.vec")
    assert "cannot hold the hierarchy's edges" in caplog.text
    assert jaxembed.load(path).edges is None


@pytest.mark.parametrize(
    ("edges", "message"),
    [([[0, 2]], "from 0 to 1"), ([[-1, 0]], "got -1"), ([0, 1], "shape"), ([[0.0, 1]], "float")],
)
def test_invalid_edges_are_refused(edges, message):
    with pytest.raises(InputError, match=message):
        Embeddings(["a", "b"], [[1], [2]], edges=edges)


def test_cyclic_edges_are_refused_by_a_query():
    table = Embeddings(["a", "b"], TABLE.vectors[:2], "lorentz", edges=[[0, 1], [1, 0]])
    with pytest.raises(InputError, match="cycle of 2 nodes"):
        jaxembed.is_a(table, "a", "b")
