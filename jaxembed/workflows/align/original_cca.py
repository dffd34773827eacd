"""Faruqui and Dyer's two scripts, with their arithmetic and their output files."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxembed import cca, geometry
from jaxembed.core import affine
from jaxembed.errors import InputError, named
from jaxembed.host import dictionary
from jaxembed.host.embeddings import Embeddings
from jaxembed.io import files, native, outputs
from jaxembed.io.vectors import saving, text
from jaxembed.io.vectors.loading import Vectors
from jaxembed.io.vectors.names import format_of
from jaxembed.io.wordlists.given import PAIRS, Dictionary, opened
from jaxembed.options import AlignOptions
from jaxembed.workflows.align.maps import project
from jaxembed.workflows.align.recipe import Recipe
from jaxembed.workflows.inputs import open_table
from jaxembed.workflows.runtime import repeatable

_log = logging.getLogger(__name__)


class Projected(NamedTuple):
    """Both languages in the shared space, and the CCA that took them there."""

    first: Embeddings
    second: Embeddings
    fit: cca.Result


class MappedToSecond(NamedTuple):
    """Both languages in the second one's space, and the matrix that took the first there."""

    first: Embeddings
    second: Embeddings
    matrix: Float[np.ndarray, "first second"]


@repeatable.serial_lapack()
def project_vectors(
    first: Vectors,
    second: Vectors,
    pairs: Dictionary,
    ratio: float,
    *,
    output: files.PathLike | None = None,
    columns: str | None = None,
    header: bool | None = None,
) -> Projected:
    """Projects two languages into a shared space by CCA, as the original script does.

    Args:
        first: The table of language 1, as for `load`.
        second: The table of language 2.
        pairs: A dictionary from language 1 to language 2, as for `align`.
        ratio: The fraction of the components to keep, rounded up.
        output: A prefix for `_orig1_projected.txt` and `_orig2_projected.txt`. Each also gets a
            `.trans` file with all the components.
        columns: Which columns of a dictionary file hold the words, as in `AlignOptions`.
        header: Whether a dictionary file has a header. By default that is inferred.

    Returns:
        Both tables, centred and projected, and the fit.

    >>> table = jaxembed.Embeddings(range(99), np.random.default_rng(0).normal(size=(99, 4)))
    >>> pairs = zip(table, table)
    >>> jaxembed.project_vectors(table, table, pairs, 0.5).first
    Embeddings(99 words x 2, euclidean)
    """
    if AlignOptions(ratio=ratio).ratio is None:
        raise InputError("the ratio must be above 0 and at most 1")
    if output is not None:
        outputs.check_prefix(output)
    paths = [] if output is None else [f"{output}_orig{n}_projected.txt" for n in (1, 2)]
    tables, fit = _fit(
        first, second, pairs, columns, header, paths, [f"{path}.trans" for path in paths]
    )
    rank = int(fit.rank)
    directions = [view.directions[:, :rank] for view in (fit.x, fit.y)]
    kept = math.ceil(ratio * rank)
    projected = [_centred(t, d[:, :kept]) for t, d in zip(tables, directions, strict=True)]
    writers: dict[files.PathLike, outputs.Writer] = {}
    for path, table, matrix in zip(paths, projected, directions, strict=False):
        writers[path] = saving.writer(table, path, _format(path))
        writers[f"{path}.trans"] = text.matrix_writer(np.asarray(matrix))
    outputs.write_files(writers)
    return Projected(projected[0], projected[1], fit)


@repeatable.serial_lapack()
def project_vectors_to_lang2(
    first: Vectors,
    second: Vectors,
    pairs: Dictionary,
    *,
    matrix_output: files.PathLike | None = None,
    first_output: files.PathLike | None = None,
    second_output: files.PathLike | None = None,
    columns: str | None = None,
    header: bool | None = None,
) -> MappedToSecond:
    """Maps language 1 into language 2's space by CCA, as the original script does.

    With `A` and `B` the two languages' CCA directions, the matrix is `A B^-1`.

    Args:
        first: The table of language 1, as for `load`.
        second: The table of language 2.
        pairs: A dictionary from language 1 to language 2, as for `align`.
        matrix_output: Where to save the matrix.
        first_output: Where to save language 1, centred and mapped.
        second_output: Where to save language 2, with rows of length 1.
        columns: Which columns of a dictionary file hold the words, as in `AlignOptions`.
        header: Whether a dictionary file has a header. By default that is inferred.

    Returns:
        Both tables and the matrix.

    >>> table = jaxembed.Embeddings(range(99), np.random.default_rng(0).normal(size=(99, 4)))
    >>> pairs = zip(table, table)
    >>> jaxembed.project_vectors_to_lang2(table, table, pairs).matrix.shape
    (4, 4)
    """
    (source, target), fit = _fit(
        first, second, pairs, columns, header, [first_output, second_output], [matrix_output]
    )
    if fit.rank < target.width:
        raise InputError(
            f"the pairs span {fit.rank} of language 2's {target.width} dimensions, so B has no "
            f"inverse; use align with {named('keep_target', True)}"
        )
    matrix = repeatable.jit(jnp.linalg.solve)(fit.y.directions.T, fit.x.directions.T).T
    unchanged = affine.identity(target.width)
    result = MappedToSecond(
        _centred(source, matrix), project(target, unchanged), np.asarray(matrix)
    )
    writers: dict[files.PathLike, outputs.Writer] = {
        path: saving.writer(table, path, _format(path))
        for path, table in [(first_output, result.first), (second_output, result.second)]
        if path is not None
    }
    if matrix_output is not None:
        writers[matrix_output] = text.matrix_writer(result.matrix)
    outputs.write_files(writers)
    return result


def _fit(
    first: Vectors,
    second: Vectors,
    pairs: Dictionary,
    columns: str | None,
    header: bool | None,
    table_outputs: Sequence[files.PathLike | None],
    others: Sequence[files.PathLike | None],
) -> tuple[list[Embeddings], cca.Result]:
    outputs.check_paths(files.paths_among(*table_outputs, *others), [first, second, pairs])
    word_list = opened(pairs, PAIRS, columns, header=header)
    tables = [open_table(first), open_table(second)]
    if any(table.geometry != "euclidean" for table in tables):
        raise InputError("CCA needs Euclidean vectors; jaxembed align handles hyperbolic ones")
    for table, path in zip(tables, table_outputs, strict=False):
        if path is not None:
            saving.check_words(table.words, path, _format(path))
    dictionary.check_widths(*tables)
    word_pairs, name = word_list.entries(tables), word_list.name
    rows = dictionary.last_for_each_target(word_pairs, tables[0], tables[1], name)
    dictionary.check_enough_for_cca(len(rows), tables[0], tables[1])
    _log.info(f"{len(rows):,} of {len(word_pairs):,} pairs used")
    held_out = Recipe(tables[0], tables[1], rows, AlignOptions(method="cca")).rehearse()
    if held_out.beats_chance:
        _log.info(f"held-out precision at 1: {held_out}")
    else:
        _log.warning(f"the alignment failed: its held-out precision at 1 is {held_out}")
    x, y = (
        repeatable.jit(geometry.unit)(t.vectors[r]) for t, r in zip(tables, rows.T, strict=True)
    )
    return tables, repeatable.jit(cca.fit)(x, y)


def _format(path: files.PathLike) -> str:
    """Chooses the original's text without a header, unless the name promises a binary format."""
    binary = files.format_suffix(path) in (".bin", native.SUFFIX)
    return format_of(path) if binary else ".csv"


def _centred(table: Embeddings, matrix: Float[Array, "width shared"]) -> Embeddings:
    """Projects a table centred on all its words, as the original does, not on the pairs."""
    lengths = np.sqrt(np.einsum("ij,ij->i", table.vectors, table.vectors))
    weights = table.filled / np.where(table.filled, lengths, 1) / table.filled.sum()
    mean = jnp.asarray(weights.astype(np.float32) @ table.vectors)
    return project(table, repeatable.jit(affine.centred)(matrix, mean))
