import dataclasses
import functools
import logging

import numpy as np
import pytest
from corpora import hyperboloid_error, inflected, topic_sentences, unit

import jaxembed
from jaxembed import Embeddings, InputError, MissingWordError
from jaxembed.cli import main

WHOLE = inflected()
HELD = WHOLE.words[2::30]  # Some stems' forms in -ing.
SEEN = WHOLE.select(np.flatnonzero(~np.isin(WHOLE.words, HELD)))


@pytest.fixture(scope="module")
def table():
    return jaxembed.convert(SEEN, subwords=True)


def curved(table, factors):
    settings = {"input_model": "tangent", "model": "hyperboloid", "factors": factors}
    return jaxembed.convert(Embeddings(table.words, table.vectors / 5), **settings)


@pytest.mark.parametrize("factors", [0, 1, 3])
def test_unseen_words_land_where_they_belong_in_every_geometry(factors, tmp_path):
    seen, whole = (curved(t, factors) if factors else t for t in (SEEN, WHOLE))
    made = jaxembed.convert(seen, path := tmp_path / "a.safetensors", subwords=True)
    table = jaxembed.load(path)
    np.testing.assert_array_equal(table.vectors, seen.vectors)
    np.testing.assert_array_equal(table[HELD], made[[word.upper() for word in HELD]])
    built, true = (unit(seen.space.without_time(t[HELD])) for t in (table, whole))
    assert np.sum(built * true, axis=1).mean() > 0.9
    nearest = jaxembed.Lookup(whole).near(table[HELD], 1)
    assert np.mean([best.word == w for (best,), w in zip(nearest, HELD, strict=True)]) >= 0.9
    if factors:
        assert hyperboloid_error(table[HELD], factors) < 1e-5
        back = jaxembed.convert(jaxembed.convert(table, model="ball"), model="hyperboloid")
        np.testing.assert_allclose(back[HELD], table[HELD], atol=1e-4)


def test_a_word_without_a_known_ngram_has_no_vector(table):
    assert HELD[0] not in table
    with pytest.raises(MissingWordError, match="'xyzzy' has no vector"):
        table[[HELD[0], "xyzzy"]]


def test_queries_say_which_words_were_built(table, tmp_path, capsys, caplog):
    caplog.set_level(logging.INFO, "jaxembed")
    word, stem, other = HELD[0], HELD[0][:6], WHOLE.words[6]
    assert jaxembed.find_neighbors(table, [word, stem]).built == [word]
    answers = jaxembed.analogy(table, stem, word, other)
    assert answers.query == f"{stem} : {word} (built) = {other} :"
    assert jaxembed.Lookup(table).answers([(stem, word, other)]) == [answers[0].word]
    assert table.words[-1] in dict(jaxembed.most_similar(table, table.words[-1] + "s"))
    assert jaxembed.similarity(table, word, stem) > 0.7
    assert f"built from subwords: '{word}'" in caplog.text
    assert jaxembed.translate(table, WHOLE, word, force=True)[word][0].word == word
    labels = jaxembed.plot_words(table, word, top=2).axes[0].texts
    assert f"{word} (built)" in [label.get_text() for label in labels]
    jaxembed.save(table, path := tmp_path / "a.safetensors")
    assert main(["neighbors", "--vectors", str(path), word]) == 0
    assert f"{word} (built)  {stem}" in capsys.readouterr().out


def test_scores_count_the_built_words_and_can_leave_them_out(table):
    a, b, c, d = SEEN.words[:4]
    asked = {
        "similarity": [(a, b, 5), (HELD[0], a, 9), (HELD[1], a, 1), (a, "xyzzy", 1)],
        "analogy": [(a, b, c, d), (HELD[0], b, c, d), (a, b, c, HELD[0])],
        "translation": [(a, a), (HELD[0], HELD[0])],
    }
    for known_only, wanted in (False, [3, 2, 2, 1, 2, 1]), (True, [1, 0, 1, 0, 1, 0]):
        found = jaxembed.evaluate(table, **asked, targets=WHOLE, known_only=known_only)
        scores = found.similarity[0].scores[0], found.analogy[0].total, found.translation[0]
        assert [count for score in scores for count in (score.found, score.built)] == wanted
        assert ("2 with built words" in str(found)) != known_only


def test_a_blend_takes_noise_out_of_known_words_and_keeps_their_lengths():
    noisy = WHOLE.vectors + np.random.default_rng(1).normal(size=WHOLE.vectors.shape)
    noisy[7] = 0
    blended = jaxembed.convert(Embeddings(WHOLE.words, noisy), subwords=True, subword_blend=0.8)
    np.testing.assert_allclose(*(np.linalg.norm(x, axis=1) for x in (blended.vectors, noisy)), 1e-5)
    before, after = (
        np.sum(unit(x[8:]) * unit(WHOLE.vectors[8:]), 1) for x in (noisy, blended.vectors)
    )
    assert after.mean() > before.mean() + 0.05


def test_training_saves_subwords_phrases_and_the_tokenizer(tmp_path):
    text = [" ".join(f"Word{w[0] * 3}{'xyz'[int(w[1]) % 3]}" for w in s) for s in topic_sentences()]
    text = [f"{line}, said New York." if n % 9 else line for n, line in enumerate(text)]
    settings = {"dimension": 8, "progress": False, "phrases": True, "subwords": True}
    jaxembed.train_skipgram(text, output=(path := tmp_path / "a.safetensors"), **settings)
    table = jaxembed.load(path)
    assert table.tokenizer.name == "words"
    assert hyperboloid_error(table.vectors) < 1e-5
    assert jaxembed.find_neighbors(table, "wordaaaq", top=1)["wordaaaq"][0].word[:7] == "wordaaa"
    first, second = table.tokenizer.phrases[0]
    assert table.shown(f"{first.title()}-{second}!") == f"{first}_{second}"
    again = jaxembed.train_skipgram(text[1:2] * 9, start_from=table, dimension=8, progress=False)
    assert again.tokenizer == table.tokenizer
    assert again.subwords is table.subwords


def test_subwords_are_never_lost_in_silence(table, tmp_path, caplog):
    for lose in (
        lambda: jaxembed.convert(SEEN, tmp_path / "a.vec", subwords=True),
        lambda: jaxembed.train_skipgram([["a", "b"]], output=tmp_path / "a", subwords=True),
    ):
        with pytest.raises(InputError, match="cannot hold `subwords`"):
            lose()
    jaxembed.save(table, tmp_path / "a.vec")
    assert "also keeps subwords" in caplog.text


def test_what_cannot_be_fitted_or_used_is_refused(table):
    with pytest.raises(InputError, match="no two words share an n-gram"):
        jaxembed.convert(Embeddings(["a", "b"], np.eye(2)), subwords=True)
    with pytest.raises(InputError, match="no effect without `subwords`"):
        jaxembed.convert(SEEN, subword_blend=0.5)
    damaged = dataclasses.replace(table.subwords, vectors=table.subwords.vectors * np.nan)
    with pytest.raises(InputError, match="is damaged"):
        dataclasses.replace(table, subwords=damaged)[HELD]


def test_ids_whose_spelling_says_nothing_get_a_warning_and_no_blend(caplog):
    names = np.random.default_rng(0).permutation(9000)[:400].reshape(4, 100) + 1000
    baskets = [np.random.default_rng(n).choice(names[n % 4], 12) for n in range(1500)]
    train = functools.partial(jaxembed.train_skipgram, baskets, dimension=8, progress=False)
    np.testing.assert_array_equal(train(subwords=True).vectors, train().vectors)
    assert "spelling says almost nothing" in caplog.text
