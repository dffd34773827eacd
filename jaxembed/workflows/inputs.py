"""Opens the tables that workflows compute with."""

import logging

from jaxembed.host.embeddings import Embeddings
from jaxembed.io.vectors.loading import Vectors, load, name_of
from jaxembed.options import LoadOptions
from jaxembed.workflows.convert import convert

_log = logging.getLogger(__name__)


def open_table(vectors: Vectors, options: LoadOptions | None = None) -> Embeddings:
    """Loads a table, and puts ball coordinates back on their hyperboloids.

    Tangent coordinates stay flat, since using points as Euclidean vectors is what they are for.
    """
    table = load(vectors, options)
    if table.flattened and table.flattened.model == "ball":
        return convert(table, model="hyperboloid")
    if table.flattened and table is not vectors:
        _log.info("%s: holds tangent coordinates, which are used as Euclidean", name_of(vectors))
    return table
