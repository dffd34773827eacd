"""Writes a command's outputs all whole or not at all, compressed as their suffix says."""

import contextlib
import os
import secrets
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from jaxembed.errors import InputError
from jaxembed.io import files
from jaxembed.io.files import PathLike

Writer = Callable[[IO[bytes]], object]


def is_stream(path: PathLike) -> bool:
    """Whether this is stdout, a pipe or a device, which can be written to but not replaced."""
    files.check_name(path)
    if _is_stdout(path):
        return True
    with contextlib.suppress(OSError):
        return stat.S_IFMT(os.stat(path).st_mode) in (stat.S_IFIFO, stat.S_IFCHR)
    return False


def check_prefix(output: PathLike) -> None:
    """Refuses a stream as an output that other files must be named after."""
    if is_stream(output):
        raise InputError(f"{output}: several files are written, so give a name or prefix for them")


def check_paths(outputs: Iterable[PathLike], inputs: Iterable[object] = ()) -> None:
    """Refuses, before any work, missing input files, and outputs that would fail or replace one."""
    files.check_inputs(existing := files.paths_among(*inputs))
    existing = [files.on_disk(source) for source in existing if source != files.STANDARD]
    seen = set()
    for path in outputs:
        if is_stream(path):
            continue
        target = Path(os.path.realpath(path))
        if target in seen:
            raise InputError(f"{path}: two outputs have this name; choose another for one")
        seen.add(target)
        if files.suffix(path) == ".zip":
            raise InputError(f"{path}: zip files are read but not written; use .gz")
        with _writing(path), contextlib.ExitStack() as stack:
            if not target.parent.is_dir():
                raise InputError(f"{path}: the folder {target.parent} does not exist")
            with contextlib.suppress(FileNotFoundError):
                target.stat()  # `exists` would hide that a name is too long.
            if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
                raise InputError(f"{path}: exists and is not a writable file")
            if target.exists() and any(target.samefile(source) for source in existing):
                raise InputError(f"{path}: the output would replace an input; choose another name")
            _Staged(target, stack)


def write_files(writers: Mapping[PathLike, Writer]) -> None:
    """Writes every file out of sight, and puts them in place only once all are complete."""
    check_paths(writers)
    with contextlib.ExitStack() as stack:
        staged = {}
        for path in sorted(writers, key=is_stream):  # What cannot be taken back comes last.
            with _writing(path):
                if not is_stream(path):
                    staged[path] = _Staged(Path(os.path.realpath(path)), stack)
                    _encode(writers[path], staged[path].file, path)
                    os.fsync(staged[path].file.fileno())
                elif _is_stdout(path):
                    _encode(writers[path], sys.stdout.buffer, path)
                else:
                    with open(path, "wb") as file:
                        _encode(writers[path], file, path)
        _put_in_place(staged, stack)


class _Staged:
    """A new file beside `target`. It has no name where the system allows, so a kill leaves none."""

    def __init__(self, target: Path, stack: contextlib.ExitStack) -> None:
        self.target, self._name = target, _beside(target, stack)
        try:
            os.stat("/proc/self/fd")
            descriptor = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
            self.file, self._nameless = open(descriptor, "wb"), True  # noqa: SIM115
        except (AttributeError, OSError):
            self.file, self._nameless = open(self._name, "xb"), False  # noqa: SIM115
        stack.callback(self._close)
        if target.exists():
            os.chmod(self.file.fileno() if self._nameless else self._name, target.stat().st_mode)

    def named(self) -> Path:
        if self._nameless:
            number = self.file.fileno()
            # A directory descriptor, though unused, makes Python follow the link.
            os.link(f"/proc/self/fd/{number}", self._name, src_dir_fd=number)
        self.file.close()
        return self._name

    def _close(self) -> None:
        with contextlib.suppress(OSError):  # After a failed write, closing tries it again.
            self.file.close()


def _put_in_place(staged: Mapping[PathLike, _Staged], stack: contextlib.ExitStack) -> None:
    """Renames the new files. Several old ones first step aside, so old and new are never mixed."""
    olds, news = [], []
    for path, each in staged.items():
        with _writing(path):
            news.append((path, each.named(), each.target))
        if len(staged) > 1 and each.target.exists():
            olds.append((path, each.target, _beside(each.target)))
    started = []
    try:
        for path, source, destination in olds + news:
            started.append((source, destination))
            with _writing(path):
                os.replace(source, destination)
    except BaseException:
        for source, destination in reversed(started if len(staged) > 1 else []):
            if not source.exists():
                os.rename(destination, source)
        raise
    for _, _, old in olds:
        stack.callback(old.unlink)


def _encode(write: Writer, file: IO[bytes], path: PathLike) -> None:
    codec = files.CODECS.get(files.suffix(path))
    with codec(file, "wb") if codec else contextlib.nullcontext(file) as stream:
        write(stream)
    file.flush()


def _is_stdout(path: PathLike) -> bool:
    return path == files.STANDARD or os.fspath(path) in ("/dev/stdout", "/dev/fd/1")


def _beside(target: Path, stack: contextlib.ExitStack | None = None) -> Path:
    """Makes up an unused name in the target's folder. `stack` deletes any file of that name."""
    name = target.with_name(f".jaxembed-{secrets.token_hex(6)}.part")
    if stack:
        stack.callback(name.unlink, missing_ok=True)
    return name


@contextlib.contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {files.reason(error)}") from error
