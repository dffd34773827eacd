"""A command's stderr. Losing its terminal or pipe must not abort a run that has work to save."""

import io
import logging
import sys
from typing import IO, Any


class _BestEffortFile(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data) or 0
        except OSError:
            return len(data)


class LogHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which joining other hosts replaces."""

    def emit(self, record: logging.LogRecord) -> None:
        logging.StreamHandler(sys.stderr).emit(record)


def ignore_write_errors() -> None:
    """Replaces `sys.stderr` with a stream on the same descriptor that drops failed writes."""
    stream: IO[str] | None = sys.stderr
    if isinstance(stream, io.TextIOWrapper):
        file = _BestEffortFile(stream.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(
            io.BufferedWriter(file), stream.encoding, stream.errors, line_buffering=True
        )
