"""Recognises the files that commands write, so that no run reads one as text.

The test is on suffix and content, never on the output's path: a corpus file that is given as the
output by mistake must stay an input, so that overwriting it is refused.
"""

import contextlib
import os
import re

from jaxembed.errors import InputError
from jaxembed.io import files, native

_SUFFIXES = {".vec", native.SUFFIX, ".npy", ".png", ".svg"}
_TEXT_SUFFIXES = {".txt", ".csv"}
_FILE_NAMES = re.compile(r"\.jaxembed-\w+\.part|nohup\.out")
_LOSS_LOG_HEADER = b"epoch\tloss\n"
_WORD2VEC_HEADER = re.compile(rb"\d+ ([1-9]\d{0,6})\r?\n")
_NUMBER = re.compile(rb"-?\d+(\.\d+)?(e[-+]?\d+)?")
_SAMPLE_ROWS = 5
_MAX_LINE_BYTES = 2 << 20


def is_artifact(path: str) -> bool:
    """Whether `path` is vectors, a checkpoint, a loss log, a plot or this process's own log."""
    names = {path, os.path.realpath(path)} if os.path.islink(path) else {path}
    return any(map(_has_artifact_name, names)) or (
        os.path.isfile(path)  # Reading from a pipe would consume it.
        and (_is_standard_output(path) or any(map(_has_artifact_content, names)))
    )


def _has_artifact_name(path: str) -> bool:
    is_known_name = bool(_FILE_NAMES.fullmatch(os.path.basename(path)))
    return is_known_name or files.format_suffix(path) in _SUFFIXES


def _is_standard_output(path: str) -> bool:
    for descriptor in 1, 2:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return True
    return False


def _has_artifact_content(path: str) -> bool:
    suffix = files.format_suffix(path)
    # The corpus reader reports an unreadable file.
    with contextlib.suppress(InputError), files.open_input(path) as file:
        if suffix not in {".bin", *_TEXT_SUFFIXES}:
            return file.read(len(_LOSS_LOG_HEADER)) == _LOSS_LOG_HEADER
        first_line = file.readline(_MAX_LINE_BYTES)
        header = _WORD2VEC_HEADER.fullmatch(first_line)
        if first_line == _LOSS_LOG_HEADER or (header and suffix == ".bin"):
            return True
        width = int(header[1]) if header else first_line.rstrip().count(b" ")
        if header or (width >= 2 and first_line.rstrip()[-1:].isdigit()):
            rows = [file.readline(_MAX_LINE_BYTES) for _ in range(_SAMPLE_ROWS)]
            return _are_vector_rows([*filter(None, rows if header else [first_line, *rows])], width)
    return False


def _are_vector_rows(rows: list[bytes], width: int) -> bool:
    """Whether each row is a word and `width` numbers. Integers are ids, as in an edge list."""
    numbers = [number for row in rows for number in row.rstrip().rsplit(b" ", width)[1:]]
    return (
        len(numbers) == len(rows) * width
        and all(map(_NUMBER.fullmatch, numbers))
        and 2 * sum(b"." in number for number in numbers) > len(numbers)
    )
