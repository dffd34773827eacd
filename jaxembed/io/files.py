"""Checks the names of files, and opens inputs, decompressed as their suffix says."""

import bz2
import contextlib
import functools
import gzip
import lzma
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from jaxembed.errors import InputError
from jaxembed.host.printing import some_of

PathLike = str | os.PathLike[str]

# As an input it is stdin, and as an output stdout.
STANDARD = "-"


@contextlib.contextmanager
def _zstandard(file: IO[bytes], mode: Any) -> Iterator[Any]:
    from compression import zstd  # Python is sometimes built without it.

    # Large dumps, such as Reddit's, are packed with a longer window than is read by default.
    options = {zstd.DecompressionParameter.window_log_max: 31} if mode == "rb" else None
    try:
        with zstd.ZstdFile(file, mode, options=options) as stream:  # type: ignore[arg-type]
            yield stream
    except zstd.ZstdError as error:
        raise OSError(error) from error


CODECS: dict[str, Callable[[IO[bytes], Any], Any]] = {
    # No name or time in the header, so that equal vectors give equal bytes.
    ".gz": lambda file, mode: gzip.GzipFile("", mode, 6, file, mtime=0),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
    ".zst": _zstandard,
}
_READ_FAULTS = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)
_ZIP_FAULTS = (RuntimeError, ValueError, OverflowError)  # Encrypted, unusual or damaged.
_CLUTTER = r"/$|^__MACOSX/|\.DS_Store$"


def suffix(path: PathLike) -> str:
    """The name's last suffix, in lower case."""
    check_name(path)
    return _parse_suffix(os.fspath(path))


@functools.lru_cache(maxsize=16)  # Each file of a corpus is asked many times, and pathlib is slow.
def _parse_suffix(name: str) -> str:
    return Path(name).suffix.lower()


def is_compressed(path: PathLike) -> bool:
    """Whether the name ends in a compression suffix."""
    return suffix(path) in (*CODECS, ".zip")


def format_suffix(path: PathLike) -> str:
    """The suffix that names the format: `.vec` for both `a.vec` and `a.VEC.gz`."""
    return Path(Path(path).stem).suffix.lower() if is_compressed(path) else suffix(path)


@contextlib.contextmanager
def open_input(path: PathLike) -> Iterator[IO[bytes]]:
    """Opens a file to read its decompressed bytes. Faults while reading become `InputError`."""
    check_name(path)
    try:
        with contextlib.ExitStack() as stack:
            standard = path == STANDARD and sys.stdin
            archive, member = _split_member(with_member(path))
            file: IO[bytes] = (
                sys.stdin.buffer if standard else stack.enter_context(open(archive, "rb"))
            )
            if member:
                file = stack.enter_context(_open_member(file, member, archive))
            if codec := CODECS.get(suffix(member or path)):
                file = stack.enter_context(codec(file, "rb"))
            yield file
    except _READ_FAULTS as error:
        raise InputError(f"{path}: cannot be read: {reason(error)}") from error


@contextlib.contextmanager
def seekable(file: IO[bytes], path: PathLike) -> Iterator[IO[bytes]]:
    """Lets an input be mapped or read in any order: as it is, or else as a temporary copy."""
    if os.path.isfile(path) and not is_compressed(path):
        yield file
        return
    with scratch(path) as copy:
        while data := file.read(1 << 20):
            write_scratch(copy, data, path)
        copy.seek(0)
        yield copy


@contextlib.contextmanager
def scratch(name: object) -> Iterator[IO[bytes]]:
    """Opens a nameless temporary file, for work on the input `name`."""
    with _in_temporary_folder(name):
        file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield file
    finally:
        with contextlib.suppress(OSError):  # After a failed write, closing tries it again.
            file.close()


def write_scratch(file: IO[bytes], data: bytes | memoryview, name: object) -> None:
    """Appends to such a file."""
    with _in_temporary_folder(name):
        file.write(data)
        file.flush()


@contextlib.contextmanager
def _in_temporary_folder(name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}"
        raise InputError(f"{name}: {cause}; point TMPDIR at a larger disk") from error


def paths_among(*inputs: object) -> list[PathLike]:
    """Picks the inputs that are files, rather than data in memory."""
    return [item for item in inputs if isinstance(item, str | os.PathLike)]


def check_name(path: object) -> None:
    """Refuses anything that cannot be a file's name."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a file's name, not {type(path).__name__}")
    if not os.fspath(path) or "\0" in os.fsdecode(path):
        raise InputError(f"{os.fspath(path)!r} is not a file's name")


def check_inputs(paths: Iterable[PathLike]) -> None:
    """Refuses a missing input now, rather than after the ones before it were read."""
    for path in paths:
        check_name(path)
        if path != STANDARD and not os.path.exists(on_disk(path)):
            raise InputError(f"{path}: no such file")


def with_member(path: PathLike) -> PathLike:
    """Turns the name of a zip archive of one file into that file's, as in `a.zip/a.vec`."""
    if suffix(path) != ".zip" or _split_member(path)[1]:
        return path
    try:
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not re.search(_CLUTTER, n)]
    except (*_READ_FAULTS, *_ZIP_FAULTS) as error:
        raise InputError(f"{path}: cannot be read: {reason(error)}") from error
    if len(names) != 1:
        choice = f"; name one of {some_of(names)}, as in {path}/{names[0]}" if names else ""
        raise InputError(f"{path}: holds {len(names)} files{choice}")
    return f"{path}/{names[0]}"


def on_disk(path: PathLike) -> PathLike:
    """The file itself, or the zip archive that it is in."""
    return _split_member(path)[0]


def _split_member(path: PathLike) -> tuple[PathLike, str]:
    for end in re.finditer(r"\.zip[/\\]", name := os.fspath(path), re.IGNORECASE):
        if os.path.isfile(archive := name[: end.end() - 1]):
            return archive, name[end.end() :]
    return path, ""


def _open_member(file: IO[bytes], member: str, path: PathLike) -> IO[bytes]:
    try:
        return zipfile.ZipFile(file).open(member)
    except KeyError as error:
        raise InputError(f"{path}: holds no file {member}") from error
    except _ZIP_FAULTS as error:
        raise InputError(f"{path}: cannot be read: {error}") from error


def reason(error: Exception) -> str:
    """What went wrong, without the file's name."""
    return getattr(error, "strerror", None) or str(error)
