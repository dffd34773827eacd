import contextlib
import gzip
import io
import json
import mmap
import pickle
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from corpora import hyperboloid_points
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxembed import Embeddings, InputError, load, save
from jaxembed.io.vectors import text as text_vectors

BODY = b"cat 0.5 -1 2\ndog 1.5 0.25 -3\neel -2 4 0.75\n"
TABLE = Embeddings(["cat", "dog", "eel"], [[0.5, -1, 2], [1.5, 0.25, -3], [-2, 4, 0.75]])
SUFFIXES = [".vec", ".csv", ".bin", ".safetensors", ".txt.gz", ".bin.xz", ".vec.zst"]


def assert_same(found, wanted):
    assert found.words == wanted.words
    assert found.vectors.tobytes() == wanted.vectors.tobytes()


def zipped(*members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in members:
            archive.writestr(name, BODY)
    return buffer.getvalue()


EDITS = {
    "clean": lambda text: text,
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "spaces": lambda text: text.replace(b" ", b"  ").replace(b"\n", b" \n "),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "no final newline": bytes.rstrip,
    "title": lambda text: b"My vectors\n\n" + text,
    "number styles": lambda text: text.replace(b"0.5", b"+.5").replace(b"0.25", b"2.5E-01"),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("header", [b"", b"3 3\n"])
@pytest.mark.parametrize("chunk", [25, 1 << 20])
def test_text_as_people_save_it_reads_as_the_clean_file(write, monkeypatch, edit, header, chunk):
    monkeypatch.setattr(text_vectors, "_CHUNK_BYTES", chunk)
    assert_same(load(write(EDITS[edit](header + BODY))), TABLE)


@pytest.mark.parametrize(
    "top",
    [
        b"",
        b"word,0,1,2\n",
        b",0,1,2\n",
        b"Word,1,2,3\n",
        b'"","V1","V2","V3"\n',
        b"3,3,,\n",
        b"Title,,,\n,,,\n",
    ],
)
@pytest.mark.parametrize("delimiter", [b",", b", ", b";", b"\t"])
def test_spreadsheets_and_data_frames_read_as_the_clean_file(write, top, delimiter):
    text = top + BODY.replace(b" ", b",") + b",,,\n"
    assert_same(load(write(text.replace(b",", delimiter), "a.csv")), TABLE)


def test_quoted_words_lose_their_quotes_only_between_commas(write):
    assert load(write('"a,b",1,2\n"""","3",4\nnew york,5,6\n')).words == ["a,b", '"', "new york"]
    assert load(write('"a,1" 1 2\n')).words == ['"a,1"']


@pytest.mark.parametrize(
    ("text", "note"),
    [("a 1 0.7", "cut off"), ("1 1\na 5\n", "read as a header"), ("x\na 1\n", "title")],
)
def test_a_reading_that_could_be_wrong_gets_a_note(write, caplog, text, note):
    with caplog.at_level("INFO", "jaxembed"):
        assert load(write(text)).words == ["a"]
    assert note in caplog.text


def test_compressed_text(write):
    assert_same(load(write(gzip.compress(BODY), "a.gz")), TABLE)
    assert_same(load(write(zipped("a.txt", "__MACOSX/._a.txt"), "a.zip")), TABLE)


@pytest.mark.parametrize("old", ["cat", "dog"])
@pytest.mark.parametrize(
    "word", ["nan", "null", "#", '"', "007", "\u00a0", "a\u2028b", "\u0085", "new york", "do\udcd0"]
)
def test_odd_words_stay_text(write, old, word):
    found = load(write(BODY.replace(old.encode(), word.encode("utf-8", "surrogateescape"))))
    assert_same(found, Embeddings([word if w == old else w for w in TABLE.words], TABLE.vectors))


def binary(separator, rows=3):
    parts = zip(TABLE.words, TABLE.vectors, strict=True)
    return b"%d 3\n" % rows + b"".join(f"{w} ".encode() + v.tobytes() + separator for w, v in parts)


@pytest.mark.parametrize("separator", [b"", b"\n"])
def test_binary_with_and_without_newlines(write, separator):
    assert_same(load(write(binary(separator), "a.bin")), TABLE)


def native(**entry):
    return safetensors.numpy.save({"x": np.zeros(1)}, {"jaxembed": json.dumps(entry)})


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a", "empty"),
        (b"0 3\n", "a", "no rows"),
        (BODY.replace(b" -3", b""), "a", "line 2: expected 3 numbers, found 2"),
        (b"\r\n" + BODY.replace(b"dog", b"route 66"), "a", "line 3: expected 3 numbers, found 4"),
        (BODY.replace(b"-3\n", b"-3"), "a", "line 2: expected 3 numbers, found 6"),
        (BODY.replace(b"1.5", b"nan"), "a", "line 2: 'nan' is not a finite"),
        (BODY.replace(b"0.5", b"-inf"), "a", "line 1: '-inf' is not a finite"),
        (BODY.replace(b"4", b"1e40"), "a", "line 3: '1e40' is not a finite"),
        (BODY.replace(b"4", b"\xff"), "a", "line 3: .* is not a finite"),
        (BODY.replace(b".", b","), "a", "line 1: '0,5' has a comma"),
        (BODY.replace(b" ", b"|"), "a", "line 1: expected a word and then numbers"),
        (b"a,n/a,1,2\nb,1,2,3\n", "a", "line 1: 'n/a' is not a finite"),
        (b"a;0,5;1\n", "a", "line 1: '0,5' has a comma"),
        (b"a,1,2\nb,,2\n", "a", "line 2: expected 2 numbers, found 1"),
        (b"a" + b" 1" * 100_001, "a", "from 1 to 100,000"),
        (b"4 3\n" + BODY, "a", "promises 4 rows but the file has 3"),
        (b"2 3\n" + BODY, "a", "promises 2 rows but the file has 3"),
        (b"99999999999999 3\n" + BODY, "a", "header promises would need.*`limit`"),
        (b"3 99999999999\n" + BODY, "a.bin", "width"),
        (BODY.decode().encode("utf-16"), "a", "not UTF-8"),
        (binary(b"\n"), "a.vec", "word2vec binary"),
        (binary(b"\n")[:-5], "a.bin", "ends inside a row"),
        (binary(b"\n", 4), "a.bin", "promises 4 rows"),
        (binary(b"").replace(b"\0\0\xc0?", b"\0\0\xc0\x7f"), "a.bin", "row 2: 'dog' has NaN"),
        (b"2 1\ncat 0.25\ndog 1.25\n", "a.bin", "holds text"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "a.bin", "fastText model"),
        (zipped("a", "b"), "a.zip", "holds 2 files; name one of 'a', 'b'"),
        (binary(b"\n"), "a.model", "word2vec binary; end its name in .bin"),
        (b"3 3\n" + BODY, "a.bin", "holds text"),
        (pickle.dumps(TABLE.words), "a.kv", "pickle"),
        (pickle.dumps(TABLE.words), "a.bin", "pickle"),
        (b"\x93NUMPY\1\0", "a.npy", "NumPy array.*`word_list`"),
        (gzip.compress(tarfile.TarInfo("a.vec").tobuf()), "a.tar.gz", "tar archive"),
        (zipped("a"), "a.npz", "zip archive"),
        (b"0.5\t-1\n-1.5\t0.25\n", "a.tsv", "no words.*`word_list`"),
        (b"1.5e+00,2.0e+00\n2.5e+00,1.0e+00\n", "a.csv", "no words"),
        (
            b"word,count,x,y\ncat,7,0.5,1\ndog,3,1.5,2\n",
            "a.csv",
            "'count' seems to be no coordinate",
        ),
        (binary(b"").replace(b"dog", b"\1\2g"), "a.bin", "row 2: its word is not text"),
        (b"\xff" * 99, "a.safetensors", "damaged"),
        (safetensors.numpy.save({"x": np.zeros(1)}), "a.safetensors", "not written by jaxembed"),
        (native(kind="vectors", version=1), "a.safetensors", "damaged"),
        (native(kind="vectors", version=9), "a.safetensors", "version 9.*upgrade"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_place_and_cause(write, content, name, cause):
    with pytest.raises(InputError, match=cause) as error:
        load(path := write(content, name))
    assert str(path) in str(error.value)


@pytest.mark.parametrize("ends", [[6, 3, 9], [3, 6, 99], [3, 6, 8], [3.0, 6.0, 9.0]])
def test_native_words_that_do_not_fill_their_bytes_are_damage(write, ends):
    entry = '{"factors": 1, "geometry": "euclidean", "kind": "vectors", "version": 1}'
    words = np.frombuffer(b"catdogeel", np.uint8)
    tensors = {"vectors": TABLE.vectors, "words": words, "word_ends": np.array(ends)}
    with pytest.raises(InputError, match="damaged"):
        load(write(safetensors.numpy.save(tensors, {"jaxembed": entry}), "a.safetensors"))


def test_limit_stops_before_later_faults(write):
    head = Embeddings(TABLE.words[:2], TABLE.vectors[:2])
    assert_same(load(write(b"999 3\n" + BODY.replace(b"4", b"x")), limit=2), head)
    assert_same(load(write(binary(b"")[:-5], "a.bin"), limit=2), head)


def test_first_of_a_repeated_or_folded_word_wins(write, caplog):
    with caplog.at_level("INFO", "jaxembed"):
        found = load(write("Café 1\ncafé 2\nCafé 3\n"))
    assert "1 rows repeat" in caplog.text
    assert found.vectors.tolist() == [[1], [2]]
    assert found.find(["café", "CAFE\u0301", "tea"]).tolist() == [1, 0, -1]


@pytest.mark.parametrize("factors", [1, 2, 6])
def test_hyperbolic_rows_are_recognised_unless_overridden(tmp_path, factors):
    points = hyperboloid_points(5, 12, factors).round(4)
    points[1] = 0
    save(Embeddings(list("abcde"), points), path := tmp_path / "a.csv")
    assert (load(path).geometry, load(path).factors) == ("lorentz", factors)
    assert load(path, geometry="euclidean").geometry == "euclidean"


def test_native_files_keep_geometry_counts_and_any_layout(tmp_path):
    points = np.asfortranarray(hyperboloid_points(3, 8, 2))
    table = Embeddings(["", "a\nb", "1 2"], points, "lorentz", 2, np.array([2**40, 2, 1]))
    save(table, path := tmp_path / "a.safetensors")
    found = load(path)
    assert_same(found, table)
    assert (found.geometry, found.factors, found.counts.tolist()) == ("lorentz", 2, [2**40, 2, 1])
    assert load(path, limit=1).counts.tolist() == [2**40]


def test_version_1_of_the_native_format_still_opens(write):
    entry = '{"factors": 1, "geometry": "euclidean", "kind": "vectors", "version": 1}'
    tensors = {
        "vectors": TABLE.vectors,
        "words": np.frombuffer(b"catdogeel", np.uint8),
        "word_ends": np.array([3, 6, 9]),
    }
    content = safetensors.numpy.save(tensors, {"jaxembed": entry})
    assert_same(load(write(content, "a.safetensors")), TABLE)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(data=st.data())
def test_what_is_written_reads_back_equal_or_is_refused(tmp_path_factory, suffix, data):
    plain = st.text('ab1.é,;"', min_size=1, max_size=3) | st.just("word")
    odd = st.text(st.sampled_from("a1 \t\n\r\0\ufeff\udcc3\udca9\ud800"), max_size=3)
    words = data.draw(st.lists(plain | plain | odd, min_size=1, max_size=3, unique=True))
    numbers = st.floats(allow_nan=False, allow_infinity=False, width=32) | st.sampled_from(
        [0.0, 1.0]
    )
    shape = len(words), data.draw(st.integers(1, 3))
    table = Embeddings(words, data.draw(arrays(np.float32, shape, elements=numbers)))
    folder = tmp_path_factory.mktemp("round")
    try:
        save(table, folder / f"a{suffix}")
    except InputError:
        usual = all(word.isprintable() and word and " " not in word for word in words)
        assert not usual or (suffix == ".csv" and words[0][0] in '"')
        assert not list(folder.iterdir())
    else:
        assert_same(load(folder / f"a{suffix}"), table)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(position=st.floats(0, 1), removed=st.integers(0, 9), added=st.binary(max_size=3))
def test_damage_never_gives_another_exception(tmp_path_factory, suffix, position, removed, added):
    save(TABLE, path := tmp_path_factory.mktemp("damage") / f"a{suffix}")
    content = path.read_bytes()
    cut = int(position * len(content))
    path.write_bytes(content[:cut] + added + content[cut + removed :])
    with contextlib.suppress(InputError):
        assert np.isfinite(load(path).vectors).all()


@pytest.mark.parametrize("suffix", [".vec", ".bin", ".csv"])
@pytest.mark.gensim
def test_gensim_reads_ours_and_we_read_gensims(tmp_path, suffix):
    from gensim.models import KeyedVectors

    table = Embeddings(["a", "é", '"'], np.random.default_rng(0).normal(size=(3, 5)) ** 9)
    save(table, ours := tmp_path / f"ours{suffix}")
    is_binary, header = suffix == ".bin", suffix != ".csv"
    theirs = KeyedVectors.load_word2vec_format(ours, binary=is_binary, no_header=not header)
    assert_same(Embeddings(theirs.index_to_key, theirs.vectors), table)
    path = tmp_path / f"theirs{suffix}"
    theirs.save_word2vec_format(str(path), binary=is_binary, write_header=header)
    assert_same(load(path), table)


def test_native_files_are_mapped_privately_and_are_plain_safetensors(tmp_path):
    table, path = (
        Embeddings(["a", "bc"], [[1, 2], [3, 4]], counts=[5, 6]),
        tmp_path / "v.safetensors",
    )
    save(table, path)
    base = vectors = load(path).vectors
    while isinstance(base, np.ndarray):
        base = base.base
    assert isinstance(base, mmap.mmap)
    vectors[0] = 0
    tensors = safetensors.numpy.load_file(path)
    assert (tensors["vectors"].tolist(), tensors["counts"].tolist()) == ([[1, 2], [3, 4]], [5, 6])


FRAME = pd.DataFrame(TABLE.vectors, pd.Index(TABLE.words, name="word"))
LISTS = pd.DataFrame({"word": TABLE.words, "vector": TABLE.vectors.tolist()})


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.reset_index(),
        FRAME.add_prefix("d").reset_index(),
        LISTS,
        LISTS.set_index("word"),
    ],
    ids=["index", "column", "named", "lists", "indexed lists"],
)
def test_what_pandas_writes_by_default_reads_as_the_clean_file(write, frame, separator):
    assert_same(load(write(frame.to_csv(sep=separator))), TABLE)


@pytest.mark.parametrize("chunk", [1000, 1 << 20])
def test_a_column_of_arrays_that_numpy_wrapped_over_lines(write, monkeypatch, chunk):
    monkeypatch.setattr(text_vectors, "_CHUNK_BYTES", chunk)
    table = Embeddings(range(100, 130), np.random.default_rng(0).integers(-99, 99, (30, 40)) / 8)
    text = pd.DataFrame({"word": table.words, "vector": list(table.vectors)}).to_csv(index=False)
    assert text.count("\n") > 60
    assert_same(load(write(text)), table)


@pytest.mark.parametrize(
    "text",
    [
        b'"V1" "V2" "V3"\n'
        + b"".join(b'"%b" %b' % tuple(r.split(b" ", 1)) for r in BODY.splitlines(1)),
        b"node 0 1 2\n" + BODY,
        BODY.replace(b" ", b",") + b"Total,0,3.25,-0.25\n",
        b"4 3\n" + BODY.replace(b"dog", b"  1 2 3\ndog"),
        b"\f 1 2 3\n" + BODY,
    ],
    ids=["R", "labels", "total", "space", "form feed"],
)
def test_what_is_no_word_is_skipped_with_a_note(write, caplog, text):
    with caplog.at_level("INFO", "jaxembed"):
        assert_same(load(write(text)), TABLE)
    assert "skips" in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (",node,d0,d1\n0,17,0.5,0.25\n1,42,0.1,0.3\n", ["17", "42"]),
        (",d0,d1\n17,0.5,0.25\n42,0.1,0.3\n", ["17", "42"]),
        ("Voyager 2\t0.5 1\nApollo 11\t1 2\n", ["Voyager 2", "Apollo 11"]),
        ("a 0.5\t1\nb 1.5\t2\n", ["a", "b"]),
        ("401.9 0.5 1\n250.00 1 2\n", ["401.9", "250.00"]),
        ("2 2\n0.5 1 2\n-1.5 3 4\n", ["0.5", "-1.5"]),
        ("a 1 2\nb 1 1\ntotal 5 1\n", ["a", "b", "total"]),
        ("1 2\na\f1 1 2\n<unk> 3 4\n", ["a\f1", "<unk>"]),
    ],
)
def test_words_that_look_like_something_else(write, text, words):
    assert (load(write(text)).words, load(write(text)).width) == (words, 2)


def test_a_plain_row_that_counts_up_is_a_row(write):
    assert load(write("a 1 2 3\nb 0.5 1 2\n")).words == ["a", "b"]


@pytest.mark.gensim
def test_gensims_binary_keys_with_spaces(tmp_path):
    from gensim.models import KeyedVectors

    words = [
        " ",
        *(f"{'x' * (n % 7)}a {'y' * (n % 5 + 1)}{n} z"[: 9 + n % 9] + str(n) for n in range(999)),
    ]
    theirs = KeyedVectors(20)
    theirs.add_vectors(words, np.random.default_rng(0).normal(size=(1000, 20)))
    theirs.save_word2vec_format(str(tmp_path / "a.bin"), binary=True)
    assert_same(load(tmp_path / "a.bin"), Embeddings(words, theirs.vectors))


def test_a_zip_members_own_suffix_counts_and_one_of_several_can_be_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("in/a.bin", binary(b""))
    assert_same(load(tmp_path / "a.zip"), TABLE)
    (tmp_path / "b.zip").write_bytes(zipped("x.txt", "y.txt"))
    assert_same(load(tmp_path / "b.zip" / "y.txt"), TABLE)
    with pytest.raises(InputError, match=r"holds no file z\.txt"):
        load(tmp_path / "b.zip" / "z.txt")


def test_bare_numbers_take_their_words_from_a_list(write, tmp_path):
    np.save(tmp_path / "m.npy", TABLE.vectors), np.savetxt(tmp_path / "m.tsv", TABLE.vectors)
    for name, words in [
        ("m.npy", "cat\r\ndog\r\neel"),
        ("m.tsv", "w\tn\ncat\t1\ndog\t2\neel\t3\n"),
    ]:
        assert_same(load(tmp_path / name, word_list=write(words)), TABLE)
    with pytest.raises(InputError, match="2 lines for 3 rows"):
        load(tmp_path / "m.npy", word_list=write("a\nb\n"))
