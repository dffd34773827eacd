"""Changes a table's format, size or hyperbolic coordinates, or gives it subwords."""

import dataclasses
import logging
from typing import Any

import numpy as np

from jaxembed.errors import InputError, named
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import counted, some_of
from jaxembed.host.space import Flattened
from jaxembed.io import files, outputs
from jaxembed.io.vectors.loading import Vectors, load
from jaxembed.io.vectors.names import format_of
from jaxembed.io.vectors.saving import check_holds_subwords, save
from jaxembed.options import ConvertOptions, GeometryName

_log = logging.getLogger(__name__)

_CHUNK_ROWS = 4096


def convert(
    source: Vectors,
    output: files.PathLike | None = None,
    options: ConvertOptions | None = None,
    *,
    word_list: files.PathLike | None = None,
    header: bool | None = None,
    **settings: Any,
) -> Embeddings:
    """Changes a table's file format, size or hyperbolic coordinates, or gives it subwords.

    Args:
        source: A table, as for `load`.
        output: Where to save the result, in the format that its suffix names.
        options: The coordinates before and after, and how to read the table.
        word_list: For a source of bare numbers, a file with a word on each line.
        header: Whether a text file's first row labels the columns. By default that is inferred.
        **settings: Any field of `ConvertOptions`, such as `model="ball"` or `subwords=True`.

    Returns:
        The table. Ball and tangent coordinates are one number shorter for each factor.

    >>> table = jaxembed.Embeddings(["a"], [[0.75, 1.25]], "lorentz")
    >>> print(jaxembed.convert(table, model="ball")["a"])
    [0.333]
    """
    options = ConvertOptions.of(options, **settings)
    if output is not None:
        format_of(output)
        outputs.check_paths([output], [source, word_list])
        if options.subwords:
            check_holds_subwords(output)
    table = load(source, options, word_list=word_list, header=header)
    if options.input_model:
        table = _declared(table, Flattened(options.input_model, options.factors))
    if options.model and not table.flattened and table.geometry != "lorentz":
        advice = f"say what they are with {named('input_model')}"
        raise InputError(f"the rows are on no hyperboloid; {advice}")
    if options.model and options.model != (table.flattened or ["hyperboloid"])[0]:
        table = _remodelled(table, options.model)
    if options.subwords:
        from jaxembed.workflows.subwords import with_subwords  # Needs JAX.

        table = with_subwords(table, options, default_blend=0)
    if output is not None:
        save(table, output)
    return table


def _declared(table: Embeddings, flattened: Flattened) -> Embeddings:
    """Marks a table's rows as the coordinates that the user says they are."""
    if table.geometry == "lorentz":
        advice = f"leave out {named('input_model')}, or add {named('geometry', 'euclidean')}"
        raise InputError(f"the rows lie on hyperboloids already; {advice}")
    if table.flattened not in (None, flattened):
        model, factors = table.flattened or flattened
        stated = f"{named('input_model', model)} {named('factors', factors)}"
        raise InputError(f"the table records its own coordinates, as {stated}; leave those out")
    return dataclasses.replace(table, flattened=flattened)


def _remodelled(table: Embeddings, model: Any) -> Embeddings:
    import jax  # A change of format need not wait for it.

    from jaxembed import lorentz
    from jaxembed.core.factors import join, split
    from jaxembed.workflows.runtime import repeatable
    from jaxembed.workflows.runtime.chunked import map_chunks

    before, factors = table.flattened or ("hyperboloid", table.factors)
    if model == "ball":
        table = table if before == "hyperboloid" else _remodelled(table, "hyperboloid")
        table.refuse_deep(f"ball coordinates; {named('model', 'tangent')} can hold them")
        before = "hyperboloid"
    if before == "hyperboloid" and not table.filled.all():
        # In the other coordinates, a row of zeros is the origin.
        _log.warning("leaves out %s without a vector", counted(np.sum(~table.filled), "word"))
        table = table.select(np.flatnonzero(table.filled))
    lift = {"ball": lorentz.from_ball, "tangent": lorentz.from_tangent}.get(before)
    drop = {"ball": lorentz.to_ball, "tangent": lorentz.to_tangent}.get(model)

    def change(rows: jax.Array) -> tuple[jax.Array, jax.Array]:
        parts = split(rows, factors)
        points = lift(parts) if lift else parts
        changed = drop(points) if drop else points
        ball = parts if before == "ball" else changed if model == "ball" else 0 * parts
        return join(changed), ((ball**2).sum(axis=-1) >= 1).any(axis=-1)

    rows, outside = map_chunks(repeatable.jit(change), _CHUNK_ROWS, table.vectors)
    if (lost := outside | ~np.isfinite(rows).all(axis=1)).any():
        words = some_of([table.words[row] for row in np.flatnonzero(lost)])
        cause = "lies outside the unit ball" if before == "ball" else "is too far out for float32"
        raise InputError(f"{words} {cause}")
    space: tuple[GeometryName, int] = ("euclidean", 1) if drop else ("lorentz", factors)
    flattened = Flattened(model, factors) if drop else None
    changed = Embeddings(
        table.words, rows, *space, table.counts, flattened, table.tokenizer, edges=table.edges
    )
    # The coordinates differ only in length, so subwords keep their directions.
    subwords = table.subwords and dataclasses.replace(table.subwords, length=changed.usual_length)
    return dataclasses.replace(changed, subwords=subwords)
