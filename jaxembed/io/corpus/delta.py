"""Replays a Delta table's transaction log.

Updates, deletions and compaction leave obsolete Parquet files in the table's directory, and only
the log says which files are current.
"""

import json
import logging
import re
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from jaxembed.errors import InputError
from jaxembed.host.printing import some_of

_log = logging.getLogger(__name__)

LOG_DIRECTORY = "_delta_log"
_COMMIT_OR_CHECKPOINT = re.compile(r"\d{20}(\.checkpoint.*)?\.(json|parquet)")
_ACTION_TYPES = "add", "remove", "sidecar"


def find_current_files(table_directory: Path) -> set[Path] | None:
    """Returns the data files of the latest version, or None if the log describes no local file.

    Raises:
        InputError: If the log is damaged, or deletes rows inside a current file.
    """
    log_directory = table_directory / LOG_DIRECTORY
    # The protocol identifies a logical file by its path and its deletion vector.
    is_current: dict[tuple[Path, Any], bool] = {}
    try:
        for action_type, action in _read_log(log_directory):
            path = table_directory / urllib.parse.unquote(action["path"].removeprefix("file:"))
            vector = action.get("deletionVector")
            vector_id = vector and (vector["pathOrInlineDv"], vector.get("offset"))
            is_current[path, vector_id] = action_type == "add"
    except (OSError, ValueError, KeyError, TypeError, AttributeError, pa.ArrowException) as error:
        raise InputError(f"{log_directory}: is not a readable Delta log: {error}") from error
    current = [key for key, value in is_current.items() if value]
    if any(vector_id for _, vector_id in current):
        raise InputError(
            f"{table_directory}: is a Delta table with deletion vectors, so its Parquet files "
            "contain deleted rows; export the table to plain Parquet files"
        )
    if missing := [path.name for path, _ in current if not path.exists()]:
        _log.warning(f"{log_directory}: lists data files that do not exist: {some_of(missing)}")
    return {path for path, _ in current} if any(path.exists() for path, _ in is_current) else None


def _read_log(log_directory: Path) -> Iterator[tuple[str, Any]]:
    """Yields the `add` and `remove` actions in order, from the last complete checkpoint on."""
    pointer = log_directory / "_last_checkpoint"
    first_version = json.loads(pointer.read_bytes())["version"] if pointer.exists() else 0
    for path in sorted(log_directory.iterdir()):
        if _COMMIT_OR_CHECKPOINT.fullmatch(path.name) and int(path.name[:20]) >= first_version:
            yield from _read_actions(path)


def _read_actions(path: Path) -> Iterator[tuple[str, Any]]:
    if path.suffix == ".json":
        records = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    else:
        import pyarrow.parquet as pq  # Slow to import, and plain text does not need it.

        fields = ["path", "deletionVector"]
        columns = [f"{action_type}.{field}" for action_type in _ACTION_TYPES for field in fields]
        records = pq.ParquetFile(path).read(columns).to_pylist()
    for record in records:
        for action_type in filter(record.get, _ACTION_TYPES):
            if action_type == "sidecar":
                yield from _read_actions(path.parent / "_sidecars" / record["sidecar"]["path"])
            else:
                yield action_type, record[action_type]
