"""Meta-embeddings that need no training: each is one affine map of the sources side by side."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxembed import cca
from jaxembed.core import affine, linalg
from jaxembed.core.affine import Projection
from jaxembed.meta.sources import split


@functools.partial(jax.jit, static_argnames=("method", "widths", "dimension", "partly_white"))
def fit(
    joined: Float[Array, "words joined"],
    known: Bool[Array, "words joined"],
    method: str,
    widths: tuple[int, ...],
    dimension: int,
    partly_white: bool = False,
) -> Projection:
    """Fits `concat`, `average` (narrow sources padded with zeros), `svd` (uncentred) or `gcca`.

    Only the `known` numbers count. `gcca` whitens each source, unless they are `partly_white`.
    """
    mean = jnp.mean(joined, axis=0, where=known)
    joined = jnp.where(known, joined, mean)
    if method == "gcca" and partly_white:
        axes, variances, _ = linalg.svd(linalg.cross(joined - mean, joined - mean))
        return affine.centred((axes * jnp.sqrt(variances / len(joined)))[:, :dimension], mean)
    if method == "gcca":
        ridge = max(widths) / len(joined)
        found = cca.fit_multiview(split(joined, widths), components=dimension, ridge=ridge)
        directions = jnp.concatenate([view.directions for view in found.views])
        # Whitening magnified the words that a source has, to make up for those that it lacks.
        directions *= jnp.sqrt(known.mean(axis=0))[:, None]
        # What the sources agree on is signal; what only one holds is more often noise.
        return affine.centred(directions * found.agreement, mean)
    matrix = {
        "concat": lambda: jnp.eye(sum(widths)),
        "average": lambda: jnp.concatenate([jnp.eye(width, max(widths)) for width in widths]),
        "svd": lambda: principal_axes(joined)[:, :dimension],
    }[method]()
    return Projection(matrix, jnp.zeros(matrix.shape[1]))


def principal_axes(rows: Float[Array, "words width"]) -> Float[Array, "width width"]:
    """Finds the directions in which the rows extend most, as columns, strongest first."""
    return linalg.svd(linalg.cross(rows, rows))[0]
