"""Reports the attributes of a derived table that its output format cannot hold."""

import logging

from jaxembed.host.embeddings import Embeddings
from jaxembed.io import files, native
from jaxembed.io.vectors.names import format_of

_log = logging.getLogger(__name__)


def warn_of_unsaved_attributes(table: Embeddings, path: files.PathLike) -> None:
    """Warns if `path` loses counts or a tokenizer. `saving.writer` reports subwords and phrases."""
    attributes = {"counts": table.counts, "tokenizer": table.tokenizer}
    unsaved = [name for name, value in attributes.items() if value is not None]
    if unsaved and format_of(path) != native.SUFFIX:
        _log.warning(
            f"{path}: cannot hold the table's {' and '.join(unsaved)}; end the output's name in "
            f"{native.SUFFIX} to keep them"
        )
