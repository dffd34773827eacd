"""Decides the geometry of rows that were read, from what their file states and what they show."""

import dataclasses
import logging

import numpy as np

from jaxembed.errors import InputError, named
from jaxembed.host import hyperboloids
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import counted, some_of
from jaxembed.options import GeometryName

_log = logging.getLogger(__name__)


def decided(table: Embeddings, asked: GeometryName | None, name: str) -> Embeddings:
    """Gives the table in the geometry that was `asked` for, or else in the one that it shows."""
    flat = named("geometry", "euclidean")
    if asked == "euclidean":
        table = table if table.geometry == "euclidean" else without_subwords(table, name)
        return dataclasses.replace(table, geometry="euclidean", factors=1, flattened=None)
    if table.flattened:
        advice = f"convert it with {named('model', 'hyperboloid')}"
        raise InputError(f"{name}: holds {table.flattened.model} coordinates; {advice}")
    fit = hyperboloids.recognise(table.vectors, expected=bool(asked))
    if not fit and asked:
        raise InputError(
            f"{name}: its rows are on no hyperboloid; use {flat}, or if they are ball or tangent "
            f"coordinates, convert them with {named('input_model')}"
        )
    if not fit:
        return table
    if fit.tolerance == hyperboloids.COARSE and not asked:
        raise InputError(
            f"{name}: its rows lie near hyperboloids, as if coarsely rounded; say which they are "
            f"with {named('geometry', 'lorentz')} or {flat}"
        )
    shape = "the hyperboloid" if fit.factors == 1 else f"{fit.factors} hyperboloids"
    order = ", with time first, which is moved last" if fit.time_first else ""
    _log.info("%s: is read as hyperbolic, since its rows lie on %s%s", name, shape, order)
    return _on_hyperboloids(without_subwords(table, name), fit, name)


def without_subwords(table: Embeddings, name: str) -> Embeddings:
    """Drops any subwords of a table whose rows go into another space, with a note."""
    if not table.subwords:
        return table
    advice = f"convert with {named('subwords', True)} fits new ones"
    _log.warning(f"{name}: its subwords do not carry over to another space; {advice}")
    return dataclasses.replace(table, subwords=None)


def _on_hyperboloids(table: Embeddings, fit: hyperboloids.Fit, name: str) -> Embeddings:
    """Undoes rounding, and leaves out the rows that are too far off for that to explain."""
    vectors = hyperboloids.time_last(table.vectors, fit)
    errors = hyperboloids.errors(vectors, fit.factors)
    odd = errors > max(5 * fit.tolerance, hyperboloids.ROUNDED)
    if (rounded := (errors > hyperboloids.EXACT) & ~odd).any():
        _log.info("%s: computes the time of %s again", name, counted(rounded.sum(), "rounded row"))
        exact = hyperboloids.with_exact_time(vectors, fit.factors)
        vectors = np.where(rounded[:, None], exact, vectors)
    table = dataclasses.replace(table, vectors=vectors)
    if odd.any():
        words = some_of([table.words[row] for row in np.flatnonzero(odd)])
        _log.warning(f"{name}: skips {counted(odd.sum(), 'row')} on no hyperboloid: {words}")
        table = table.select(np.flatnonzero(~odd))
    return dataclasses.replace(table, geometry="lorentz", factors=fit.factors)
