"""Reduces points to two dimensions, for drawing."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float

from jaxembed import lorentz
from jaxembed.core import linalg

_STEPS, _RATE = 600, 0.1


@jax.jit
def to_disc(distances: Float[Array, "n n"]) -> Float[Array, "n 2"]:
    """Places points on the Poincare disc so that they keep their distances as well as they can.

    It starts from the eigenvectors of `cosh(distances)`, which are exact for points on a plane
    (Keller-Ressel and Nargang, 2020), and then lowers Sammon's stress, which favours near pairs.

    Args:
        distances: The hyperbolic distance between every two points.

    Returns:
        Their coordinates, with their centroid in the middle of the disc.

    >>> disc = reduction.to_disc(jnp.array([[0.0, 2.0], [2.0, 0.0]]))
    >>> print(jnp.linalg.norm(disc, axis=1))
    [0.462 0.462]
    """
    values, vectors = jnp.linalg.eigh(jnp.pad(jnp.cosh(distances), (0, 1)))
    spatial = (vectors[:, :2] * jnp.sqrt(jnp.maximum(-values[:2], 0)))[:-1]
    weights = 1 / (distances + 0.1 * distances.mean() + 1e-6)

    def stress(tangents: Float[Array, "n 2"]) -> Float[Array, ""]:
        points = lorentz.from_tangent(tangents)
        return jnp.sum(weights * (lorentz.distance(points[:, None], points) - distances) ** 2)

    optimizer = optax.adam(optax.cosine_decay_schedule(_RATE, _STEPS))

    def descend(_: int, carry: Any) -> Any:
        change, state = optimizer.update(jax.grad(stress)(carry[0]), carry[1])
        return carry[0] + change, state

    start = lorentz.to_tangent(lorentz.lift(spatial))
    tangents, _ = lax.fori_loop(0, _STEPS, descend, (start, optimizer.init(start)))
    points = lorentz.from_tangent(tangents)
    centre, origin = lorentz.centroid(points), lorentz.origin(3, points.dtype)
    moved = lorentz.transport(centre, origin, lorentz.log(centre, points))
    return lorentz.to_ball(lorentz.exp(origin, moved))


@jax.jit
def to_plane(rows: Float[Array, "n width"]) -> Float[Array, "n 2"]:
    """Projects Euclidean rows onto the plane in which they vary most.

    Args:
        rows: The vectors.

    Returns:
        Their first two principal components.

    >>> print(abs(reduction.to_plane(jnp.array([[0.0, 0.0, 0.0], [6.0, 0.0, 8.0]]))[:, 0]))
    [5. 5.]
    """
    u, lengths, _ = linalg.svd(jnp.pad(rows - rows.mean(axis=0), (0, 1)))
    return (u * lengths)[:-1, :2]
