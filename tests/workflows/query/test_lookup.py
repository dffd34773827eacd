import io
import json

import numpy as np
import pytest
from corpora import hyperboloid_points, minkowski_signs, unit

import jaxembed
from jaxembed import Embeddings, InputError, Lookup, lorentz
from jaxembed.cli import main

WORDS = [f"w{n}" for n in range(700)]
FLAT = Embeddings(WORDS, np.random.default_rng(0).normal(size=(700, 12)))


def curved(factors):
    return Embeddings(WORDS, hyperboloid_points(700, 12, factors), "lorentz", factors)


def in_gensim(table):
    from gensim.models import KeyedVectors

    theirs = KeyedVectors(table.width)
    theirs.add_vectors(table.words, table.vectors)
    return theirs


def assert_same(found, wanted):
    assert [word for word, _ in found] == [word for word, _ in wanted]
    np.testing.assert_allclose([s for _, s in found], [s for _, s in wanted], atol=2e-5)


def nearest(table, point, without, top):
    cosh = -np.float64(table.vectors) @ (point * minkowski_signs(12, table.factors)) / table.factors
    rows = [row for row in np.argsort(cosh) if row not in without][:top]
    return [(WORDS[row], np.arccosh(cosh[row])) for row in rows]


def carried(table, a, b, c):
    """The textbook's parallel transport, in float64."""
    a, b, c = np.float64(table.vectors[[a, b, c]]).reshape(3, table.factors, -1)
    signs = minkowski_signs(a.shape[1])

    def product(x, y):
        return np.sum(x * y * signs, axis=1, keepdims=True)

    length, towards = np.arccosh(-product(a, b)), b + product(a, b) * a
    way = towards / np.sqrt(product(towards, towards))
    way += product(c, way) * (a + c) / (1 - product(a, c))
    return (np.cosh(length) * c + np.sinh(length) * way).ravel()


@pytest.mark.gensim
def test_euclidean_answers_are_gensims():
    theirs = in_gensim(FLAT)
    for word, found in jaxembed.find_neighbors(FLAT, WORDS[:70]).items():
        assert_same(found, theirs.most_similar(word))
    assert_same(jaxembed.analogy(FLAT, "w1", "w2", "w3"), theirs.most_similar(["w2", "w3"], ["w1"]))


@pytest.mark.parametrize("factors", [1, 3])
def test_hyperbolic_answers_follow_the_definitions_in_both_variants(factors):
    lookup = Lookup(table := curved(factors))
    assert_same(lookup.neighbors("w4", 5)["w4"], nearest(table, table["w4"], [4], 5))
    for variant, order in [(1, (1, 2, 3)), (2, (1, 3, 2))]:
        wanted = nearest(table, carried(table, *order), order, 5)
        assert_same(lookup.analogy("w1", "w2", "w3", 5, variant), wanted)
    triples = np.random.default_rng(0).permutation(690).reshape(-1, 3)
    wanted = [nearest(table, carried(table, *triple), triple, 1)[0][0] for triple in triples]
    asked = np.array(WORDS)[triples]
    assert lookup.answers(asked) == wanted == lookup.answers(asked[:, [0, 2, 1]], 2)


def test_an_analogy_between_equal_words_is_no_step():
    lookup = Lookup(curved(1))
    assert_same(lookup.analogy("w1", "w1", "w3", 3), lookup.neighbors("w3", 3)["w3"])


def test_near_words_far_from_the_origin_are_ranked_and_measured():
    tangents = np.float32([[7 + step, 0] for step in (0, 0.05, 0.02, 0.1, 0.01)])
    table = Embeddings(list("abcde"), lorentz.from_tangent(tangents), "lorentz")
    words, distances = zip(*Lookup(table).neighbors("a")["a"], strict=True)
    assert words == tuple("ecbd")
    np.testing.assert_allclose(distances, [0.01, 0.02, 0.05, 0.1], atol=1e-3)


def test_zero_rows_and_other_cases_of_the_question_are_never_answers():
    vectors = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [-1, 1, 1], [0, 0, 0], [1, -1, -1]]
    lookup = Lookup(Embeddings(["a", "b", "c", "B", "zero", "far"], vectors))
    assert [word for word, _ in lookup.analogy("a", "b", "c")] == ["far"]
    assert lookup.answers([("a", "b", "c")]) == ["far"]
    assert Lookup(lookup.table.head(5)).answers([("a", "b", "c")]) == [None]
    assert "zero" not in dict(lookup.neighbors("a")["a"])


def test_an_unknown_word_gets_near_spellings_frequent_first():
    table = Embeddings(["water", "House", "hour", "hose", "mouse"], np.eye(5))
    with pytest.raises(InputError, match=r"'hous' has no vector; did you mean 'House', 'hour'\?"):
        jaxembed.find_neighbors(table, ["water", "hous"])


def test_the_commands_print_tables_and_json_and_go_on_past_unknown_words(
    tmp_path, capsys, monkeypatch
):
    jaxembed.save(FLAT, path := tmp_path / "v.safetensors")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"w1\r\nww2\n")))
    assert main(["neighbors", "--vectors", str(path), "--top", "1", "--json"]) == 0
    out, err = capsys.readouterr()
    cosines = unit(FLAT.vectors) @ unit(FLAT["w1"])
    best = np.argsort(cosines)[-2]
    assert json.loads(out) == {
        "w1": [{"word": WORDS[best], "score": pytest.approx(cosines[best])}],
        "ww2": [],
    }
    assert "did you mean 'w2'" in err
    assert main(["analogy", "--vectors", str(path), "w1", "w2", "w3"]) == 0
    assert (
        capsys.readouterr().out.splitlines()[1].split()[0]
        == jaxembed.analogy(FLAT, "w1", "w2", "w3")[0].word
    )


@pytest.mark.gensim
def test_similarity_and_several_words_are_gensims():
    theirs = in_gensim(FLAT)
    assert jaxembed.similarity(FLAT, "w1", "W2") == pytest.approx(theirs.similarity("w1", "w2"))
    for like, unlike in [(["w1", "w2", "w3"], ["w4", "w5"]), (["w1"], []), ([], ["w2"])]:
        found = jaxembed.most_similar(FLAT, like, unlike, top=4)
        assert_same(found, theirs.most_similar(like, unlike, topn=4))


def test_on_a_hyperbolic_line_similarity_and_sums_are_those_of_numbers():
    places = np.float32([0, 0.5, 1, 1.5, 2, 3])
    lookup = Lookup(Embeddings(list("abcdef"), lorentz.from_tangent(places[:, None]), "lorentz"))
    assert lookup.similarity("b", "f") == pytest.approx(-2.5, abs=1e-5)
    assert_same(lookup.most_similar(["b", "d"], top=1), [("c", 0)])
    assert_same(lookup.most_similar(["d", "e"], "b", top=1), [("f", 0)])
    assert_same(lookup.most_similar("f", top=3), lookup.neighbors("f", 3)["f"])
    with pytest.raises(InputError, match="at least one positive or negative"):
        lookup.most_similar()


def test_the_word_that_matched_is_shown_and_joiners_print():
    table = Embeddings(
        ["kir", "new_york", "a\u200cb", "law_NOUN"], [[1, 0], [1, 1], [1, 2], [0, 1]]
    )
    printed = str(jaxembed.find_neighbors(table, ["KIR", "new york"]))
    assert all(part in printed for part in ["kir (for KIR)", "new_york (for new york)", "a\u200cb"])
    assert jaxembed.analogy(table, "KIR", "kir", "New York").query == "kir : kir = new_york :"
    with pytest.raises(InputError, match="did you mean 'law_NOUN'"):
        jaxembed.find_neighbors(table, "law")
