"""Expands file names, directories and glob patterns into the files of a corpus."""

import collections
import functools
import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxembed.errors import InputError
from jaxembed.host.printing import counted, some_of
from jaxembed.io import files
from jaxembed.io.corpus import artifacts, delta

_log = logging.getLogger(__name__)

# What Spark, Hadoop, Delta Lake and macOS write beside the data. An underscore alone is no
# evidence: `_posts/` and `_index.md` hold text.
_METADATA_PATH = re.compile(
    r"/(_delta_log|_change_data|_spark_metadata|_symlink_format_manifest|_temporary/\d+|__MACOSX)/"
    r"|/(_SUCCESS|_metadata|_common_metadata|_(started|committed)_\w*\d|deletion_vector_.*\.bin)/$"
)
_HIDDEN, _METADATA, _ARTIFACT = "the hidden", "the dataset metadata", "the vectors or outputs"
_OBSOLETE = "the Delta table's obsolete"


def find_files(names: Iterable[files.PathLike]) -> tuple[str, list[files.PathLike]]:
    """Returns a title for messages, and the files of each name in turn, sorted by path.

    A single file is always read. Several names are filtered like a directory's entries, because
    a shell may have expanded them from a pattern.
    """
    # Each name is checked as it arrives, since `names` may be an endless stream of text.
    matches = [(name, _match_name(name)) for name in names]
    first_name = matches[0][0]
    title = f"{first_name}{' and the rest' if len(matches) > 1 else ''}"
    has_only_files = all(paths == [name] and not os.path.isdir(name) for name, paths in matches)
    if has_only_files and len(matches) == 1:
        return title, [first_name]
    walker = _Walker()
    corpus_files = [path for name, paths in matches for path in walker.list_files(name, paths)]
    skipped = "".join(
        f"; skips {reason} {some_of(entries)}" for reason, entries in walker.skipped.items()
    )
    if not corpus_files:
        raise InputError(f"{title}: holds no files to read{skipped}")
    if skipped or not has_only_files:
        suffixes = collections.Counter(files.format_suffix(p) or "other" for p in corpus_files)
        listing = ", ".join(f"{count:,} {suffix}" for suffix, count in suffixes.most_common())
        _log.info(f"{title}: reads {counted(len(corpus_files), 'file')} ({listing}){skipped}")
    return title, [*corpus_files]


def _match_name(name: files.PathLike) -> list[files.PathLike]:
    """Returns a pattern's matches, or else `name`. Raises `InputError` if it does not exist."""
    files.check_name(name)
    is_pattern = glob.has_magic(os.fspath(name)) and not os.path.exists(name)
    matches = sorted(glob.glob(os.fspath(name), recursive=True)) if is_pattern else []
    if not matches:
        files.check_inputs([name])
    return [*matches] or [name]


class _Walker:
    """Lists files recursively, following symbolic links.

    Attributes:
        skipped: The base names of the entries that were left out, by reason.
    """

    def __init__(self) -> None:
        self.skipped: dict[str, list[str]] = collections.defaultdict(list)
        self._visited: set[str] = set()
        self._get_delta_files = functools.cache(self._find_delta_files)

    def list_files(self, name: files.PathLike, matches: list[files.PathLike]) -> list[str]:
        """Returns the files at or below the `matches` of one `name`, each once."""
        self._visited = set()
        skip_count = self._count_skipped()
        paths = [path for match in matches for path in self._walk(os.fspath(match))]
        if not paths and skip_count == self._count_skipped():
            raise InputError(f"{name}: holds no files")
        return paths

    def _count_skipped(self) -> int:
        return sum(map(len, self.skipped.values()))

    def _walk(self, path: str) -> Iterator[str]:
        if (real_path := os.path.realpath(path)) in self._visited:
            return
        is_directory = os.path.isdir(path)
        if reason := self._get_skip_reason(path, is_directory):
            self.skipped[reason].append(Path(path).name)
            return
        self._visited.add(real_path)
        if is_directory:
            for name in self._list_directory(path):
                yield from self._walk(os.path.join(path, name))
        else:
            files.check_inputs([path])
            yield path

    def _get_skip_reason(self, path: str, is_directory: bool) -> str | None:
        if _METADATA_PATH.search(f"/{Path(path).as_posix()}/"):
            return _METADATA
        if is_directory:
            return None
        if files.suffix(path) == ".parquet":
            absolute_path = Path(os.path.abspath(path))
            current_files = self._get_delta_files(absolute_path.parent)
            return None if current_files is None or absolute_path in current_files else _OBSOLETE
        return _ARTIFACT if artifacts.is_artifact(path) else None

    def _list_directory(self, directory: str) -> Iterator[str]:
        try:
            names = sorted(os.listdir(directory))
        except OSError as error:
            raise InputError(f"{directory}: cannot be read: {files.reason(error)}") from error
        # Like pyarrow, but only where all the data is Parquet. `_key=value` is a partition.
        suffixes = {files.suffix(name) for name in names if not name.startswith((".", "_"))}
        for name in names:
            if name.startswith("."):
                self.skipped[_HIDDEN].append(name)
            elif name.startswith("_") and "=" not in name and suffixes == {".parquet"}:
                self.skipped[_METADATA].append(name)
            else:
                yield name

    def _find_delta_files(self, directory: Path) -> set[Path] | None:
        """Returns the current files of the Delta table that contains `directory`, if any."""
        if os.path.isdir(directory / delta.LOG_DIRECTORY):
            return delta.find_current_files(directory)
        return None if directory == directory.parent else self._get_delta_files(directory.parent)
