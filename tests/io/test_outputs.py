import errno
import itertools
import os

import pytest

from jaxembed import InputError
from jaxembed.io import outputs


@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        (OSError(errno.ENOSPC, "No space left"), InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_every_earlier_file_and_no_litter(write, tmp_path, fault, seen):
    first, second = write("old 1", "first"), write("old 2", "second")

    def fail(file):
        file.write(b"half")
        raise fault

    with pytest.raises(seen):
        outputs.write_files({first: lambda file: file.write(b"new"), second: fail})
    contents = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert contents == {"first": "old 1", "second": "old 2"}


def test_replacing_keeps_a_link_and_private_permissions(write, tmp_path):
    target, link = write("old"), tmp_path / "link"
    target.chmod(0o600)
    link.symlink_to(target)
    outputs.write_files({link: lambda file: file.write(b"new")})
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["missing/out"], "does not exist"),
        (["input.txt"], "replace an input"),
        (["link"], "replace an input"),
        (["."], "not a writable file"),
        (["x" * 300], "cannot be written"),
        (["a", "a"], "two outputs"),
    ],
)
def test_hopeless_outputs_are_refused(write, tmp_path, names, cause):
    (tmp_path / "link").symlink_to(source := write("text"))
    with pytest.raises(InputError, match=cause):
        outputs.check_paths([tmp_path / name for name in names], [source])


@pytest.mark.parametrize("failing", range(5))
def test_a_failure_between_renames_puts_the_old_set_back(write, tmp_path, monkeypatch, failing):
    paths, calls, replace = (
        [write("old", "a"), tmp_path / "b", write("old", "c")],
        itertools.count(),
        os.replace,
    )

    def fail_once(*names):
        if next(calls) == failing:
            raise OSError(errno.EIO, "Input/output error")
        replace(*names)

    monkeypatch.setattr(os, "replace", fail_once)
    with pytest.raises(InputError, match="Input/output"):
        outputs.write_files(dict.fromkeys(paths, lambda file: file.write(b"new")))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "c": "old"}


def test_a_system_without_nameless_files_writes_the_same(write, tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    outputs.write_files(
        dict.fromkeys([write("old", "a"), tmp_path / "b"], lambda f: f.write(b"new"))
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "new", "b": "new"}
