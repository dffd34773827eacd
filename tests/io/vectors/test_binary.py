import numpy as np
import pytest

from jaxembed import InputError, load
from jaxembed.io.vectors import binary

KEYS = ["the", " ", "new york", "a b c", "  ", "x  y", "\t", "cat"]


def build_file(keys, vectors, row_end):
    rows = (
        key.encode() + b" " + row.tobytes() + row_end
        for key, row in zip(keys, vectors, strict=True)
    )
    return b"%d %d\n" % vectors.shape + b"".join(rows)


@pytest.mark.parametrize(("row_end", "width"), [(b"\n", 4), (b"\n", 20), (b"", 20)])
@pytest.mark.parametrize("first_index", range(len(KEYS)))
def test_keys_with_whitespace_are_read_on_any_row(write, monkeypatch, row_end, width, first_index):
    monkeypatch.setattr(binary, "_CHUNK_BYTES", 4096)
    keys = [
        *KEYS[first_index:],
        *(f"w{n}" + " z" * (n % 2) for n in range(900)),
        "\n",
        *KEYS[:first_index],
    ]
    vectors = np.random.default_rng(first_index).normal(size=(len(keys), width)).astype("<f4")
    table = load(write(build_file(keys, vectors, row_end), "a.bin"))
    assert table.words == keys
    np.testing.assert_array_equal(table.vectors, vectors)


def test_a_row_that_lost_a_byte_is_refused_at_that_row(write):
    content = build_file("abcd", np.ones((4, 3), "<f4"), b"\n").replace(b"b \0", b"b ")
    with pytest.raises(InputError, match="row 2: expected a newline"):
        load(write(content, "a.bin"))
