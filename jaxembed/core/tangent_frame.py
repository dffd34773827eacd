"""Orthonormal coordinates for the tangent space at a point of a hyperboloid.

The basis is the origin's, parallel transported to the point, so the metric is Euclidean in it.
Rounding errors grow as `cosh r` at radius `r`, where Minkowski products lose `cosh(r)^2`.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

Ambient = Float[Array, "... ambient"]
Coordinates = Float[Array, "... spatial"]


def from_ambient(x: Ambient, vector: Ambient) -> Coordinates:
    """Returns the coordinates of a tangent `vector` at `x`."""
    return vector[..., :-1] - vector[..., -1:] / (1 + x[..., -1:]) * x[..., :-1]


def to_ambient(x: Ambient, coordinates: Coordinates) -> Ambient:
    """Returns the tangent vector at `x` that has these `coordinates`."""
    time = jnp.sum(x[..., :-1] * coordinates, axis=-1, keepdims=True)
    return jnp.concatenate([coordinates + time / (1 + x[..., -1:]) * x[..., :-1], time], axis=-1)


def from_gradient(x: Ambient, gradient: Ambient) -> Coordinates:
    """Returns the Riemannian gradient's coordinates, given the Euclidean `gradient` at `x`."""
    radial = jnp.sum(x[..., :-1] * gradient[..., :-1], axis=-1, keepdims=True) / (1 + x[..., -1:])
    return gradient[..., :-1] + (radial + gradient[..., -1:]) * x[..., :-1]
