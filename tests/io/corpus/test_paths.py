import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from corpora import hyperboloid_points

import jaxembed
from jaxembed import Embeddings, InputError
from jaxembed.cli import main
from jaxembed.io import curves, outputs
from jaxembed.io.corpus.paths import find_files

TABLE = Embeddings(["cat", "7", "dog"], hyperboloid_points(3, 4), "lorentz")


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "jaxembed")
    os.mkdir("data")


def create_file(name, content="cat dog\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".parquet"):
        pq.write_table(pa.table({"text": [content]}), name)
    else:
        Path(name).write_text(content)


def list_files(*names):
    return find_files(names)[1]


def expand_like_shell(pattern):
    return sorted(map(str, Path().glob(pattern)))


@pytest.mark.parametrize(
    "name", ["v.vec", "v.txt", "v.csv", "v.bin", "v.safetensors", "v.txt.gz", "v.csv.xz"]
)
def test_vectors_are_skipped_in_directories_patterns_and_expanded_patterns(name, caplog):
    create_file("data/text.txt")
    jaxembed.save(TABLE, f"data/{name}")
    for names in ["data"], ["data/*"], ["**"], expand_like_shell("data/*"):
        caplog.clear()
        assert list_files(*names) == ["data/text.txt"]
        assert f"skips the vectors or outputs '{name}'" in caplog.text
    assert list_files(f"data/{name}") == [f"data/{name}"]


def test_loss_logs_temporary_files_and_links_to_outputs_are_skipped():
    create_file("data/text.txt"), create_file("data/.jaxembed-0a1b.part")
    logs = "data/loss", "data/loss.txt", "data/loss.tsv.gz"
    outputs.write_files(dict.fromkeys(logs, curves.writer(curves.numbered([2.0, 1.5]))))
    jaxembed.save(TABLE, "v.txt.gz")
    os.symlink("../v.txt.gz", "data/latest")
    os.symlink("../not-yet-written.vec", "data/dangling")
    assert list_files("data/*", "data/.j*") == ["data/text.txt"]


def test_the_file_that_stderr_is_redirected_to_is_skipped():
    create_file("data/text.txt")
    original = os.dup(2)
    with open("data/train.log", "w") as log:
        os.dup2(log.fileno(), 2)
        try:
            assert list_files("data") == ["data/text.txt"]
        finally:
            os.dup2(original, 2)
            os.close(original)


@pytest.mark.parametrize(
    "content",
    [
        "3 2\n1 4 5\n2 7 8\n",
        "1 2 0.5\n2 3 1.5\n",
        "rated 4.5\n",
        "pi 3.1 3.14\nis not 3\n",
        "3 2\n",
    ],
)
def test_text_with_numbers_is_not_taken_for_vectors(content):
    create_file("data/text.txt", content)
    assert list_files("data") == ["data/text.txt"]


def test_a_directory_of_only_outputs_is_an_error():
    jaxembed.save(TABLE, "data/v.vec")
    with pytest.raises(InputError, match=r"no files to read; skips .*'v\.vec'"):
        list_files("data")


def test_a_corpus_file_in_the_directory_is_never_overwritten(capsys):
    create_file("data/a.txt"), create_file("data/b.txt")
    assert main(["skipgram", "--input", "data", "--output", "data/b.txt"]) == 1
    assert "would replace an input" in capsys.readouterr().err
    assert Path("data/b.txt").read_text() == "cat dog\n"


def test_embed_gives_the_same_rows_beside_its_vectors_and_its_earlier_output():
    create_file("data/text.txt", "cat\ndog cat\n")
    jaxembed.save(TABLE, "data/v.txt")
    first, second = (
        jaxembed.embed_documents("data/v.txt", Path("data"), output="data/rows.npy")
        for _ in range(2)
    )
    assert len(first) == 2
    np.testing.assert_array_equal(first, second)


def test_text_files_that_start_with_an_underscore_are_read():
    names = ["data/_index.md", "data/_posts/a.txt", "data/_temporary/draft.txt", "data/b.txt"]
    for name in [*names, "data/_SUCCESS", "data/_committed_42", "data/_temporary/0/part-0"]:
        create_file(name)
    assert list_files("data") == names


def test_a_parquet_dataset_has_the_files_that_pyarrow_finds():
    for name in "a.parquet", "_manifest.json", "_staging/b.parquet", ".a.parquet.crc":
        create_file(f"data/{name}")
    create_file("data/_delta_log/00000000000000000000.json", '{"commitInfo": {}}\n')
    assert list_files("data") == pyarrow.dataset.dataset("data").files == ["data/a.parquet"]


def write_commit(version, *actions):
    create_file(f"data/_delta_log/{version:020}.json", "\n".join(map(json.dumps, actions)))


def test_only_the_current_files_of_a_delta_table_are_read(caplog):
    for name in "k=a b/old", "k=a b/new", "k=a b/uncommitted", "_change_data/cdc":
        create_file(f"data/{name}.parquet")
    write_commit(0, {"add": {"path": "k=a%20b/old.parquet"}})
    write_commit(
        1, {"add": {"path": "k=a%20b/new.parquet"}}, {"remove": {"path": "k=a%20b/old.parquet"}}
    )
    for names in ["data"], ["data/**/*"], ["data/k=a b"], expand_like_shell("data/*"):
        assert list_files(*names) == ["data/k=a b/new.parquet"]
    assert "obsolete 'old.parquet', 'uncommitted.parquet'" in caplog.text


@pytest.mark.parametrize("has_sidecar", [False, True])
def test_a_delta_log_is_replayed_from_its_checkpoint(has_sidecar):
    for name in "abc":
        create_file(f"data/{name}.parquet")
    write_commit(3, {"add": {"path": "a.parquet"}})  # Its removal has been cleaned up.
    write_commit(11, {"add": {"path": "c.parquet"}})
    create_file("data/_delta_log/_last_checkpoint", '{"version": 10}')
    checkpoint = f"data/_delta_log/{10:020}.checkpoint.parquet"
    if has_sidecar:
        pq.write_table(pa.table({"sidecar": [{"path": "s.parquet"}]}), checkpoint)
        create_file(checkpoint := "data/_delta_log/_sidecars/s.parquet")
    pq.write_table(pa.table({"add": [None, {"path": "b.parquet", "size": 1}]}), checkpoint)
    assert list_files("data") == ["data/b.parquet", "data/c.parquet"]


def test_deletion_vectors_and_a_damaged_delta_log_are_refused():
    create_file("data/a.parquet")
    write_commit(0, {"add": {"path": "a.parquet", "deletionVector": {"pathOrInlineDv": "x"}}})
    with pytest.raises(InputError, match="deletion vectors"):
        list_files("data")
    write_commit(0, {"add": {"size": 1}})
    with pytest.raises(InputError, match="not a readable Delta log"):
        list_files("data")
