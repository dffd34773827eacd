"""Draws curves: an alignment's correlations, and the loss of training."""

from collections.abc import Iterable
from typing import Any

from jaxembed.errors import InputError
from jaxembed.host.words import listed
from jaxembed.io import curves, files
from jaxembed.workflows.align.maps import Map
from jaxembed.workflows.apply import load_map
from jaxembed.workflows.plot import figures


def plot_correlations(saved: Map | files.PathLike, output: files.PathLike | None = None) -> Any:
    """Draws the correlation of each CCA component of an alignment.

    Args:
        saved: The alignment's map, or its file.
        output: A `.png` or `.svg` file to save the picture in.

    Returns:
        The matplotlib figure.

    >>> table = jaxembed.Embeddings(range(99), np.random.default_rng(0).normal(size=(99, 4)))
    >>> figure = jaxembed.plot_correlations(jaxembed.align(table, table, method="cca").map)
    """
    figures.check_output(output, [saved])
    loaded = saved if isinstance(saved, Map) else load_map(saved)
    if not (isinstance(loaded, Map) and loaded.correlations):
        raise InputError("the map was not fitted by CCA, so it has no correlations")
    numbered = {side: curves.numbered(values) for side, values in loaded.correlations.items()}
    return figures.lines(numbered, ("component", "canonical correlation"), output)


def plot_loss(
    logs: files.PathLike | Iterable[files.PathLike], output: files.PathLike | None = None
) -> Any:
    """Draws how the loss fell during one or more training runs.

    Args:
        logs: The files that training wrote as its `loss_log`.
        output: A `.png` or `.svg` file to save the picture in.

    Returns:
        The matplotlib figure.

    >>> text = [["the", "cat", "sat"], ["the", "dog", "sat"]] * 5
    >>> _ = jaxembed.train_skipgram(text, dimension=8, loss_log="loss.tsv", progress=False)
    >>> figure = jaxembed.plot_loss("loss.tsv")
    """
    paths = listed(logs)
    figures.check_output(output, paths)
    return figures.lines(
        {str(path): curves.read(path) for path in paths}, ("epoch", "loss"), output
    )
