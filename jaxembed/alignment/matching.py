"""Finds translations under a pair of maps: to grow a dictionary, and to score the maps."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxembed import geometry, neighbors
from jaxembed.core.affine import Maps, Projection
from jaxembed.core.linalg import matmul
from jaxembed.geometry import Geometry
from jaxembed.neighbors import CSLS_NEIGHBORHOOD, Neighbors

_TURNS = 2


@functools.partial(jax.jit, static_argnames="space")
def mutual_neighbors(
    maps: Maps,
    x: Float[Array, "sources x_width"],
    y: Float[Array, "targets y_width"],
    space: Geometry,
) -> Neighbors:
    """Finds the words that are each other's best translation by CSLS, among their ten nearest.

    Args:
        maps: Take both languages into one space.
        x: Source words, before the map.
        y: Target words, before the map.
        space: Their geometry.

    Returns:
        Each source word's CSLS with its partner and that row of `y`, or minus infinity and -1.

    >>> maps = alignment.Maps(jaxembed.Projection(jnp.eye(2), jnp.zeros(2)), None)
    >>> flat = geometry.get("euclidean")
    >>> print(alignment.mutual_neighbors(maps, jnp.eye(2), jnp.eye(2)[::-1], flat).rows)
    [1 0]
    """
    x, y = space.dual(_mapped(maps.source, x, space)), _mapped(maps.target, y, space)
    (scores, rows), hubness = neighbors.top_k_with_hubness(x, y, min(CSLS_NEIGHBORHOOD, len(y)))
    csls = 2 * scores - scores.mean(axis=1, keepdims=True) - hubness[rows]
    best, partners = csls.max(axis=1), jnp.take_along_axis(rows, csls.argmax(1)[:, None], 1)[:, 0]
    mutual = best >= jnp.full(len(y), -jnp.inf).at[rows].max(csls)[partners]
    return Neighbors(jnp.where(mutual, best, -jnp.inf), jnp.where(mutual, partners, -1))


@functools.partial(jax.jit, static_argnames="space")
def held_out_scores(
    maps: Maps,
    queries: Float[Array, "queries x_width"],
    answers: Int[Array, " queries"],
    x: Float[Array, "sources x_width"],
    y: Float[Array, "targets y_width"],
    space: Geometry,
) -> tuple[Int[Array, " queries"], Float[Array, "queries queries"]]:
    """Scores known translations by CSLS, so that they can be compared with chance.

    Args:
        maps: Take both languages into one space.
        queries: Source words, before the map.
        answers: The row of each one's translation in `y`.
        x: Frequent source words, among which hubness is measured.
        y: The target words to rank, before the map.
        space: Their geometry.

    Returns:
        The row of each query's best translation, and its score with every query's answer.

    >>> maps = alignment.Maps(jaxembed.Projection(jnp.eye(2), jnp.zeros(2)), None)
    >>> x, flat = jnp.eye(2), geometry.get("euclidean")
    >>> print(alignment.held_out_scores(maps, x, jnp.array([0, 1]), x, x, flat)[0])
    [0 1]
    """
    queries, x = (space.dual(_mapped(maps.source, rows, space)) for rows in (queries, x))
    y = _mapped(maps.target, y, space)
    scores = (
        matmul(queries, y.T)
        - neighbors.top_k(y, x, min(CSLS_NEIGHBORHOOD, len(x))).scores.mean(axis=1) / 2
    )
    return scores.argmax(axis=1), scores[:, answers]


@functools.partial(jax.jit, static_argnames="space")
def match_quality(
    x: Float[Array, "sources width"], y: Float[Array, "targets width"], space: Geometry
) -> Float[Array, ""]:
    """Measures whether two sets of words lie in one space, without knowing any translation.

    It compares how near each source word is to its nearest target word with how near it would be if
    the source were turned arbitrarily. That tells little in fewer than about 16 dimensions.

    Args:
        x: Frequent source words.
        y: Frequent target words.
        space: Their geometry.

    Returns:
        About 0 for spaces that have nothing to do with each other, and 1 for a perfect match.

    >>> x = jax.random.normal(jax.random.key(0), (9, 16))
    >>> print(f"{alignment.match_quality(x, x, geometry.get('euclidean')):.2f}")
    1.00
    """
    x, y = (geometry.unit(space.to_tangent(rows)) for rows in (x, y))
    x, y = (geometry.unit(rows - rows.mean(axis=0)) for rows in (x, y))
    # Reordering the axes and flipping some is a rotation, and needs no random numbers.
    signs = jnp.where(jnp.arange(x.shape[1]) % 3 == 0, -1, 1)
    turned = (jnp.roll(x * signs, shift, axis=1) for shift in range(1, 1 + _TURNS))
    gaps = jax.lax.map(
        lambda rows: 1 - matmul(rows, y.T).max(axis=1).mean(), jnp.stack([x, *turned])
    )
    return 1 - gaps[0] / gaps[1:].mean()


def _mapped(
    fitted: Projection | None, rows: Float[Array, "rows before"], space: Geometry
) -> Float[Array, "rows after"]:
    return space.normalize(rows) if fitted is None else geometry.transform(fitted, rows, space)
