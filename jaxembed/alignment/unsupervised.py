"""Finds a rotation between two languages from the shapes of their clouds of words alone.

The idea is that of Artetxe, Labaka and Agirre (2018): match words, fit a rotation, and repeat, with
enough noise in the matching to leave a poor optimum.
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxembed import geometry, procrustes, segments
from jaxembed.core import linalg
from jaxembed.core.linalg import cross, matmul

_GROUPS = 10
_MEMORY = 0.8  # How much of a word's hubness is kept from the rounds before.


@functools.partial(jax.jit, static_argnames=("components", "space"))
def principal_directions(
    rows: Float[Array, "words width"],
    components: int,
    space: geometry.Geometry,
    power: float = 0.0,
    reference: Float[Array, "others width"] | None = None,
) -> Float[Array, "words components"]:
    """Centres words' directions, and keeps their strongest components, which languages share most.

    Args:
        rows: Frequent words. Hyperbolic ones count as their tangent vectors.
        components: How many to keep.
        space: Their geometry.
        power: Each component is divided by its variance to this power.
        reference: The rows whose mean and principal axes are used, if not `rows`.

    Returns:
        Rows of length 1.

    >>> rows = jnp.array([[1.0, 9.0], [-1.0, 9.0]])
    >>> print(abs(alignment.principal_directions(rows, 1, geometry.get("euclidean"))).T)
    [[1. 1.]]
    """
    rows = geometry.unit(space.to_tangent(rows))
    reference = rows if reference is None else geometry.unit(space.to_tangent(reference))
    mean = linalg.ordered_sum(reference) / len(reference)
    rows, reference = geometry.unit(rows - mean), geometry.unit(reference - mean)
    axes, variances, _ = linalg.svd(cross(reference, reference))
    scales = jnp.maximum(variances, 1e-6 * variances[0]) ** -power
    return geometry.unit(matmul(rows, (axes * scales)[:, :components]))


@functools.partial(jax.jit, static_argnames="rounds")
def settle(
    key: PRNGKeyArray,
    rotation: Float[Array, "width width"],
    x: Float[Array, "words width"],
    y: Float[Array, "words width"],
    rounds: int = 200,
) -> Float[Array, "width width"]:
    """Improves a rotation by matching words under it and fitting it again.

    Each round deals both languages' words into ten random groups, and matches by CSLS only within
    a group. That is the noise, and it makes a round ten times cheaper.

    Args:
        key: Decides the groups.
        rotation: Where to start.
        x: Frequent source words, of length 1. At least ten.
        y: As many target words.
        rounds: How often to match and fit.

    Returns:
        The rotation, for `x @ rotation`.

    >>> x = geometry.unit(jax.random.normal(jax.random.key(0), (200, 3)) + 2)
    >>> print(alignment.settle(jax.random.key(1), jnp.eye(3), x, x).diagonal().min() > 0.9)
    True
    """
    size = len(x) // _GROUPS

    def improve(number: Int[Array, ""], state: tuple[Array, Array]) -> tuple[Array, Array]:
        rotation, hubness = state
        keys = jax.random.split(jax.random.fold_in(key, number))
        dealt = jax.vmap(lambda k: jax.random.permutation(k, len(x))[: _GROUPS * size])(keys)
        a, b = (
            rows[ids].reshape(_GROUPS, size, -1) for rows, ids in zip((x, y), dealt, strict=True)
        )
        scores = matmul(matmul(a, rotation), b.mT)
        # The best of a tenth of the words stands for the mean of the best ten of all.
        places = dealt + jnp.array([[0], [len(x)]])
        best = jnp.stack([scores.max(axis=2), scores.max(axis=1)])
        hubness = _MEMORY * hubness + (1 - _MEMORY) * segments.segment_sum(
            best.ravel(), places.ravel(), len(hubness)
        )
        of_a, of_b = hubness[places].reshape(2, _GROUPS, size) / 2
        for_a = jnp.take_along_axis(b, _best(scores - of_b[:, None, :], 2)[..., None], 1)
        for_b = jnp.take_along_axis(a, _best(scores - of_a[:, :, None], 1)[..., None], 1)
        pairs = (jnp.concatenate(side).reshape(-1, x.shape[1]) for side in [(a, for_b), (for_a, b)])
        return procrustes.fit(*pairs), hubness

    x, y = jnp.asarray(x), jnp.asarray(y)
    return lax.fori_loop(0, rounds, improve, (rotation, jnp.zeros(2 * len(x), x.dtype)))[0]


def _best(scores: Float[Array, "groups size size"], axis: int) -> Int[Array, "groups size"]:
    """On a CPU, two maxima are far faster than `argmax`."""
    size = scores.shape[axis]
    countdown = jnp.expand_dims(jnp.arange(size, 0, -1, dtype=scores.dtype), (0, 3 - axis))
    is_best = scores == scores.max(axis, keepdims=True)
    return size - jnp.where(is_best, countdown, 0).max(axis).astype(jnp.int32)
