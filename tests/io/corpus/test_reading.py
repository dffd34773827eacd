import bz2
import collections
import gzip
import lzma
import tracemalloc

import numpy as np
import pytest
from corpora import lines_of
from hypothesis import given
from hypothesis import strategies as st

from jaxembed import InputError, read_corpus
from jaxembed.host.corpus import LINE_END
from jaxembed.io.corpus import plain as reader

CLEAN = "the cat sat\nthe dög\u00a0x ran </s> fast\n".encode()
LINES = [line.split(" ") for line in CLEAN.decode().split("\n")[:-1]]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CLEAN, "a.txt"),
        (CLEAN.replace(b"\n", b"\r\n"), "a.txt"),
        (CLEAN.replace(b"\n", b"\r"), "a.txt"),
        (b"\xef\xbb\xbf" + CLEAN.replace(b"\nthe", b"\n\xef\xbb\xbfthe"), "a.txt"),
        (b"  " + CLEAN.replace(b" ", b" \t\v\f").replace(b"\n", b" \n\n ").rstrip(), "a.txt"),
        (CLEAN.replace(b"ran ", b"ran\0"), "a.txt"),
        (gzip.compress(CLEAN), "a.txt.GZ"),
        (bz2.compress(CLEAN), "a.bz2"),
        (lzma.compress(CLEAN), "a.xz"),
    ],
    ids=["clean", "crlf", "cr", "bom", "blanks", "nul", "gz", "bz2", "xz"],
)
def test_files_as_people_save_them_read_as_the_clean_text(write, content, name):
    corpus = read_corpus(write(content, name), 1)
    assert lines_of(corpus) == LINES
    assert corpus.ids.tolist() == [1, 2, 3, LINE_END, 1, 4, 5, 6, 7, LINE_END]
    assert (corpus.token_count, corpus.words[:3], corpus.counts[0]) == (8, ["the", "cat", "sat"], 2)


def test_a_file_ends_a_line_and_sentences_equal_files(write):
    first, second = CLEAN.split(b"\n", 1)
    assert lines_of(read_corpus([write(first, "a"), write(second, "b")], 1)) == LINES
    assert lines_of(read_corpus((iter([*line, ""]) for line in LINES), 1)) == LINES


@given(st.text("abé\u2028 \t\n\r", max_size=200), st.integers(1, 3))
def test_chunk_edges_change_nothing(tmp_path_factory, text, min_count):
    data = ("x y " * 3 + " ".join(text[i : i + 6] for i in range(0, len(text), 6))).encode()
    path = tmp_path_factory.mktemp("chunks") / "text"
    path.write_bytes(data)
    lines = [[word.decode() for word in line.split()] for line in data.splitlines()]
    counts = collections.Counter(word for line in lines for word in line)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "CHUNK_BYTES", 24)
        corpus = read_corpus(path, min_count)
    known = [[word for word in line if counts[word] >= min_count] for line in lines]
    assert lines_of(corpus) == [line for line in known if line]
    frequent = [(word, n) for word, n in counts.most_common() if n >= min_count]
    assert list(zip(corpus.words, corpus.counts, strict=True)) == frequent
    assert corpus.token_count == counts.total()


def test_memory_does_not_grow_with_one_long_line(write, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 1 << 14)

    def peak(repeats):
        path = write(b"one two three four " * repeats)
        tracemalloc.start()
        assert read_corpus(path, 1, threads=1).token_count == 4 * repeats
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(500_000) < 1.5 * peak(50_000)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a", "holds no words"),
        (b" \n\n", "a", "holds no words"),
        (b"a b c a\n", "a", "lower `min_count`"),
        (b"a\nb\n" * 9, "a", "no pairs"),
        (b"a a\nb b\n" * 9, "a", "no pairs"),
        (np.random.default_rng(0).bytes(5000), "a", "binary or not UTF-8"),
        (("a b " * 20).encode("utf-16"), "a", "binary or not UTF-8"),
        (gzip.compress(b"a b " * 9), "a", "gzip; end its name in .gz"),
        ("今天天气很好我们学习工作。 2020 年\n".encode() * 9, "a", "not split into words"),
        (gzip.compress(b"a b " * 999)[:-12], "a.gz", "cannot be read"),
        (b"a b", "a.xz", "cannot be read"),
        (b"a b c d e f", "a.zst", "cannot be read"),
        (b"a" * (13 << 20), "a", "a word is longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_cause(write, content, name, cause):
    with pytest.raises(InputError, match=cause) as error:
        read_corpus(path := write(content, name), 2)
    assert str(path) in str(error.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([1, 2], "record 1: expected text or a list of tokens"),
        ([[1.5, 2]], "a string or an integer"),
        ([[["a"]]], "a string or an integer"),
        ([{"text": "a b"}, "c d"], "record 2: expected a dict"),
        ([["a\0b", "c"]], "holds a NUL"),
        (["a \ud83d b"], "half of a character"),
        ([], "holds no words"),
    ],
)
def test_bad_sentences_name_the_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(source, 1)


def test_integer_tokens_are_their_digits():
    walks = np.array([[3, 10, 3], [10, 7, 3]])
    for source in walks, walks.tolist(), [list(walks[0]), ["10", 7, "3"]]:
        assert lines_of(read_corpus(source, 1)) == [["3", "10", "3"], ["10", "7", "3"]]


def test_a_generator_of_paths_is_a_corpus(write):
    paths = [write(line, name) for line, name in zip(CLEAN.splitlines(), "ab", strict=True)]
    assert lines_of(read_corpus(iter(paths), 1)) == LINES
    assert lines_of(read_corpus(map(str, paths), 1)) == LINES


def test_no_byte_is_dropped_and_another_encoding_can_be_given(write, caplog):
    path = write("schön schon für\n".encode("latin-1"))
    assert read_corpus(path, 1).words == ["sch\udcf6n", "schon", "f\udcfcr"]
    assert "another `encoding`" in caplog.text
    assert read_corpus(path, 1, encoding="latin-1").words == ["schön", "schon", "für"]
    assert read_corpus(path, 1, encoding="utf-8:ignore").words == ["schn", "schon", "fr"]
    with pytest.raises(InputError, match="is not `encoding='ascii'`"):
        read_corpus(path, 1, encoding="ascii")


def test_an_encoding_survives_chunk_edges_and_split_chinese_is_text(write, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 25)
    lines = [["今天", "天气", "很", "好"]] * 20
    text = "\r\n".join(map(" ".join, lines))
    for encoding in "utf-16", "gbk", "utf-8":
        assert lines_of(read_corpus(write(text.encode(encoding)), 1, encoding=encoding)) == lines
