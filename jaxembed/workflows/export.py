"""Hands vectors to gensim and pandas. Neither is imported until it is asked for."""

import importlib
import logging
from typing import Any

from jaxembed.errors import InputError
from jaxembed.io.vectors.loading import Vectors, load
from jaxembed.workflows.convert import convert
from jaxembed.workflows.inputs import open_table

_log = logging.getLogger(__name__)


def to_gensim(vectors: Vectors) -> Any:
    """Makes gensim's `KeyedVectors` of a table.

    gensim compares by cosine, which is wrong on a hyperboloid. So hyperbolic vectors are given as
    tangent vectors at the origin, whose cosines rank words nearly as their distances do.

    Args:
        vectors: A table, as for `load`.

    Returns:
        The `KeyedVectors`, with the words' counts if they are known.

    >>> jaxembed.to_gensim(jaxembed.Embeddings(["cat", "dog"], [[1, 0], [0, 1]])).index_to_key
    ['cat', 'dog']
    """
    models, table = _library("gensim.models"), open_table(vectors)
    if table.geometry == "lorentz":
        _log.warning("gensim compares by cosine, so it gets the points' tangent vectors")
        table = convert(table, model="tangent")
    keyed = models.KeyedVectors(table.width)
    keyed.add_vectors(table.words, table.vectors)
    if table.counts is not None:
        keyed.expandos["count"] = table.counts.copy()
    return keyed


def to_frame(vectors: Vectors) -> Any:
    """Makes a pandas `DataFrame` of a table, which `load` takes back.

    Args:
        vectors: A table, as for `load`.

    Returns:
        A frame whose index holds the words, with a column for each coordinate.

    >>> jaxembed.to_frame(jaxembed.Embeddings(["cat", "dog"], [[1, 0], [0, 1]])).loc["dog"].tolist()
    [0.0, 1.0]
    """
    pandas, table = _library("pandas"), load(vectors)
    return pandas.DataFrame(table.vectors, pandas.Index(table.words, name="word"), copy=True)


def _library(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"this needs {module.partition('.')[0]}; install it") from error
