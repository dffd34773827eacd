"""Puts new vectors through a saved map or encoder."""

from collections.abc import Iterable
from typing import Any

from jaxembed.errors import InputError, named
from jaxembed.host.embeddings import Embeddings
from jaxembed.io import files, native, outputs
from jaxembed.io.vectors.loading import Vectors, several
from jaxembed.io.vectors.names import format_of
from jaxembed.io.vectors.saving import save
from jaxembed.options import ApplyOptions
from jaxembed.workflows.align import maps
from jaxembed.workflows.combine import encoder
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.unsaved import warn_of_unsaved_attributes


def load_map(path: files.PathLike) -> maps.Map | encoder.Encoder:
    """Opens the map that `align` saved, or the encoder that `combine` saved.

    Args:
        path: Its file.

    Returns:
        The map or encoder, for `apply`.

    >>> table = jaxembed.Embeddings(["a", "b", "c"], [[1, 0], [0, 1], [1, 1]])
    >>> _ = jaxembed.combine([table, table], method="concat", output="both")
    >>> jaxembed.load_map("both.encoder.safetensors")
    Encoder(concat of 2 sources)
    """
    stored = native.read(path, maps.KIND, encoder.KIND)
    with native.interpreting(path):
        native.check_finite(stored.arrays)
        return (maps.from_stored if stored.kind == maps.KIND else encoder.from_stored)(stored)


def apply(
    saved: maps.Map | encoder.Encoder | files.PathLike,
    inputs: Vectors | Iterable[Vectors],
    options: ApplyOptions | None = None,
    *,
    side: str = "source",
    output: files.PathLike | None = None,
    **settings: Any,
) -> Embeddings:
    """Maps more words with an alignment's map, or encodes more with a meta-embedding's encoder.

    Args:
        saved: The map or encoder, or its file.
        inputs: For a map, one table. For an encoder, one for each source, in the fitted order.
        options: How to read the tables, and whether to check that they are the fitted ones.
        side: Which language of a map the table is in: `source` or `target`, or with several
            sources `source1` and so on.
        output: Where to save the result.
        **settings: Any field of `ApplyOptions`.

    Returns:
        The words in the shared space.

    >>> table = jaxembed.Embeddings(["a", "b", "c"], [[1, 0], [0, 1], [1, 1]])
    >>> encoder = jaxembed.combine([table, table], method="concat").encoder
    >>> jaxembed.apply(encoder, [jaxembed.Embeddings(["new"], [[1, 2]])] * 2)
    Embeddings(1 words x 4, euclidean)
    """
    options, given = ApplyOptions.of(options, **settings), several(inputs)
    outputs.check_paths(files.paths_among(output), [saved, *given])
    if output is not None:
        format_of(output)
    saved = saved if isinstance(saved, maps.Map | encoder.Encoder) else load_map(saved)
    if isinstance(saved, maps.Map) and len(given) != 1:
        raise InputError(f"an alignment's map takes one table as {named('inputs', flag='input')}")
    if isinstance(saved, encoder.Encoder) and side != "source":
        raise InputError(f"{named('side')} would have no effect with an encoder")
    tables = [open_table(table, options) for table in given]
    if isinstance(saved, maps.Map):
        result = saved.apply(tables[0], side, force=options.force)
    else:
        result = saved.apply(tables, force=options.force)
    if output is not None:
        warn_of_unsaved_attributes(result, output)
        save(result, output)
    return result
