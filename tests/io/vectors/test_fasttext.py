import functools
import gzip
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxembed
from jaxembed import InputError

SEEN, UNSEEN = ["cat", "кошка", "a", "naïve", "😀x"], ["cats", "кошки", "z", "x" * 99]
MATRIX = np.random.default_rng(0).normal(size=(len(SEEN) + 97, 6)).astype("<f4")


def plain_hashes(word, shortest, longest):
    marked = f"<{word}>"
    grams = [
        marked[start : start + size]
        for start in range(len(marked))
        for size in range(shortest, min(longest, len(marked) - start) + 1)
    ]

    def step(state, byte):
        return (state ^ (byte - 256 * (byte > 127)) % 2**32) * 16777619 % 2**32

    return [functools.reduce(step, g.encode(), 2166136261) for g in grams if g not in ("<", ">")]


def model_bytes(quantised=False, longest=4):
    settings = struct.pack(
        "<14id", 793712314, 12, 6, 5, 5, 1, 5, 1, 2, 2, 97, 2, longest, 100, 1e-4
    )
    sizes = struct.pack("<3i2q", len(SEEN), len(SEEN), 0, 35, -1)
    words = (word.encode() + struct.pack("<xqx", 9 - n) for n, word in enumerate(SEEN))
    matrix = struct.pack("<?2q", quantised, *MATRIX.shape) + MATRIX.tobytes()
    return settings + sizes + b"".join(words) + matrix


@given(st.lists(st.text("abд€😀", max_size=7), max_size=4), st.integers(1, 4), st.integers(0, 3))
def test_ngrams_are_hashed_by_fnv_with_signed_bytes(words, shortest, more):
    assert plain_hashes("да", 3, 3)[0] == 3438705111  # As fastText gives it.
    hashes, sizes = jaxembed.ngram_hashes(words, shortest, shortest + more)
    wanted = [plain_hashes(word, shortest, shortest + more) for word in words]
    assert sizes.tolist() == list(map(len, wanted))
    assert hashes.tolist() == [each for word in wanted for each in word]


def test_a_word_is_the_mean_of_any_row_of_its_own_and_its_ngrams(write, tmp_path):
    path, packed = write(model_bytes(), "a.bin"), write(gzip.compress(model_bytes()), "a.bin.gz")
    jaxembed.convert(path, native := tmp_path / "a.safetensors")
    own = [[n] for n in range(len(SEEN))] + [[]] * len(UNSEEN)
    grams = ([len(SEEN) + h % 97 for h in plain_hashes(word, 2, 4)] for word in SEEN + UNSEEN)
    wanted = [MATRIX[a + b].mean(axis=0) for a, b in zip(own, grams, strict=True)]
    for table in map(jaxembed.load, [path, packed, native]):
        assert (table.words, table.counts.tolist()) == (SEEN, [9, 8, 7, 6, 5])
        np.testing.assert_allclose(table[SEEN + UNSEEN], wanted, atol=1e-5)
        assert not table.subwords.vectors.flags.owndata
    np.testing.assert_allclose(jaxembed.load(path, limit=2).vectors, wanted[:2], atol=1e-6)


@pytest.mark.gensim
def test_gensims_model_and_its_file_give_its_vectors(tmp_path):
    from gensim.models.fasttext import FastText, save_facebook_model

    model = FastText([SEEN], vector_size=6, min_count=1, bucket=97, min_n=2, max_n=4)
    save_facebook_model(model, path := str(tmp_path / "model.bin"))
    for table in map(jaxembed.load, [path, model]):
        np.testing.assert_allclose(table[SEEN + UNSEEN], model.wv[SEEN + UNSEEN], atol=1e-6)


def test_a_damaged_or_quantised_model_is_refused(write):
    for end in 9, 70, 100, -1:
        with pytest.raises(InputError, match="cut off or damaged"):
            jaxembed.load(write(model_bytes()[:end], "cut.bin"))
    with pytest.raises(InputError, match="quantised"):
        jaxembed.load(write(model_bytes(quantised=True), "small.bin"))


@pytest.mark.parametrize("name", ["a.ftz", "a.bin"])
def test_a_quantised_model_is_named_under_either_suffix(write, name):
    with pytest.raises(InputError, match=r"quantised fastText model.*print-word-vectors"):
        jaxembed.load(write(model_bytes(quantised=True), name))


def test_a_model_without_a_magic_number_is_read(write):
    current = model_bytes()
    flag_index = len(current) - MATRIX.nbytes - 17
    old = current[8:84] + current[92:flag_index] + current[flag_index + 1 :]
    expected = jaxembed.load(write(current, "current.bin"))
    for path in write(old, "a.bin"), write(gzip.compress(old), "a.bin.gz"):
        actual = jaxembed.load(path)
        assert actual.words == SEEN
        np.testing.assert_array_equal(actual[SEEN + UNSEEN], expected[SEEN + UNSEEN])
    with pytest.raises(InputError, match="fastText model that is cut off"):
        jaxembed.load(write(old[:-1], "a.bin"))


def test_ngrams_may_be_longer_than_32_characters(write):
    word = "x" * 40 + "y" * 40
    rows = [len(SEEN) + value % 97 for value in plain_hashes(word, 2, 1000)]
    table = jaxembed.load(write(model_bytes(longest=1000), "a.bin"))
    np.testing.assert_allclose(table[word], MATRIX[rows].mean(axis=0), atol=1e-5)


@pytest.mark.gensim
@pytest.mark.parametrize(("min_n", "max_n"), [(0, 3), (0, 0), (3, 40)])
def test_gensims_model_is_read_with_any_ngram_lengths(min_n, max_n):
    from gensim.models.fasttext import FastText

    model = FastText([SEEN], vector_size=6, min_count=1, bucket=97, min_n=min_n, max_n=max_n)
    words = SEEN + UNSEEN if max_n else SEEN
    np.testing.assert_allclose(jaxembed.load(model)[words], model.wv[words], atol=1e-6)
