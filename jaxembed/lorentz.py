"""The Lorentz (hyperboloid) model of hyperbolic space, with curvature -1.

Points satisfy `<x, x> = -1` and have a positive time coordinate, which comes **last**. Every
function broadcasts over leading axes and works under `jit`, `vmap` and `grad`.

The textbook formulas subtract numbers of size `cosh(r)^2` at distance `r` from the origin. The
ones here are rearranged so that errors grow only as `cosh(r)`, as the inputs' own rounding does.

The examples use the one-dimensional space, whose point at `r` is `(sinh r, cosh r)`.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Real

from jaxembed.core.factors import is_time, spread, total

Point = Float[Array, "... ambient"]
Vector = Float[Array, "... ambient"]
Spatial = Float[Array, "... spatial"]
Scalar = Float[Array, "..."]

# Stands for a root of 0 in second derivatives. Its fourth power is still a normal float32.
_ROOT_OFFSET = 2.0**-28


def origin(dimension: int, dtype: DTypeLike = float) -> Float[Array, " ambient"]:
    """Gives the hyperboloid's base point, `(0, ..., 0, 1)`.

    Args:
        dimension: The number of coordinates, time included.
        dtype: Their type.

    Returns:
        The point.

    >>> print(lorentz.origin(3))
    [0. 0. 1.]
    """
    return jnp.zeros(dimension, dtype).at[-1].set(1)


def flip_time(x: Vector, factors: int = 1) -> Vector:
    """Negates the time coordinate, so that `flip_time(x) @ y` is the Minkowski product.

    Args:
        x: Any vector.
        factors: How many points lie side by side in the last axis.

    Returns:
        The vector with its time negated.

    >>> print(lorentz.flip_time(jnp.array([3.0, 4.0])))
    [ 3. -4.]
    """
    return jnp.where(is_time(x.shape[-1], factors), -x, x)


def inner(x: Vector, y: Vector) -> Scalar:
    """Computes the Minkowski product: a dot product in which time counts negatively.

    Args:
        x: Any vector.
        y: Another.

    Returns:
        `<x, y>`. For two points it is `-cosh(distance)`.

    >>> x = jnp.array([0.75, 1.25])
    >>> print(lorentz.inner(x, x))
    -1.0
    """
    return jnp.sum(flip_time(x * y), axis=-1)


def project(x: Vector, factors: int = 1) -> Point:
    """Puts a vector on the hyperboloid, by computing its time from its other coordinates.

    Args:
        x: Any vector. Its time coordinate is ignored.
        factors: How many points lie side by side in the last axis.

    Returns:
        The point.

    >>> print(lorentz.project(jnp.array([0.75, 9.0])))
    [0.75 1.25]
    """
    mask = is_time(x.shape[-1], factors)
    time = jnp.sqrt(1 + total(jnp.where(mask, 0, x) ** 2, factors))
    return jnp.where(mask, spread(time, x.shape[-1]), x)


def project_tangent(x: Point, v: Vector) -> Vector:
    """Keeps the part of a vector that is tangent to the hyperboloid at a point.

    Args:
        x: A point.
        v: Any vector.

    Returns:
        `v + <v, x> x`.

    >>> print(lorentz.project_tangent(lorentz.origin(2), jnp.array([3.0, 4.0])))
    [3. 0.]
    """
    along = inner(v, x)[..., None]
    # A no-op that keeps XLA's CPU backend from merging the sum and the product into a slow kernel.
    return v + jnp.where(jnp.isnan(along), jnp.nan, along) * x


def norm(x: Point, v: Vector) -> Scalar:
    """Measures the length of a tangent vector.

    Args:
        x: A point.
        v: A tangent vector at `x`.

    Returns:
        `sqrt(<v, v>)`.

    >>> x = jnp.array([0.75, 1.25])
    >>> print(lorentz.norm(x, jnp.array([1.25, 0.75])))
    1.0
    """
    return root(_squared_length(_at_origin(x, v)))


def distance(x: Point, y: Point) -> Scalar:
    """Measures the length of the shortest path between two points.

    Args:
        x: A point.
        y: Another.

    Returns:
        `arccosh(-<x, y>)`. Its gradient at `x = y` is zero, and its square has the right Hessian.

    >>> x = lorentz.from_tangent(jnp.array([[1.0], [-2.0]]))
    >>> print(lorentz.distance(x[:1], x))
    [0. 3.]
    """
    return 2 * jnp.arcsinh(root(_squared_chord(x, y)) / 2)


def exp(x: Point, v: Vector, max_length: float | None = None) -> Point:
    """Walks straight from a point along a tangent vector, for that vector's length.

    Args:
        x: A point.
        v: A tangent vector at `x`.
        max_length: If given, the walk stops after this distance.

    Returns:
        The point reached: `cosh|v| x + sinh|v| v / |v|`.

    >>> print(lorentz.exp(lorentz.origin(2), jnp.array([1.0, 0.0])))
    [1.175 1.543]
    """
    squared = _squared_length(_at_origin(x, v))[..., None]
    if max_length is not None:
        v = v * (max_length / jnp.sqrt(jnp.maximum(squared, max_length**2)))
        squared = jnp.minimum(squared, max_length**2)
    return project(_even(jnp.cosh, 1 / 2, squared) * x + _sinh_ratio(squared) * v)


def step_weights(
    along: Scalar, own: Scalar, scale: Scalar, max_length: float
) -> tuple[Scalar, Scalar]:
    """Expresses a training step from `x` along any vector `v` as a mix of the two.

    It needs only two products, so it is faster than `exp`, and as accurate as they are.

    Args:
        along: `<v, x>`.
        own: `<v, v>`.
        scale: The learning rate.
        max_length: The longest step.

    Returns:
        `a` and `b` such that `exp(x, scale * project_tangent(x, v), max_length) = x + a x + b v`.

    >>> print(*lorentz.step_weights(jnp.zeros(1), jnp.ones(1), jnp.ones(1), 9.0))
    [0.543] [1.175]
    """
    squared = jnp.maximum(own + along**2, 0) * scale**2
    scale = scale * max_length / jnp.sqrt(jnp.maximum(squared, max_length**2))
    squared = jnp.minimum(squared, max_length**2)
    # By `tanh` of half the length, which a CPU vectorises far better than `sinh` and `cosh`.
    ratio = _even(lambda half: jnp.tanh(half) / half, -1 / 3, squared / 4)
    cosh_squared = 1 / jnp.maximum(1 - ratio**2 * squared / 4, jnp.finfo(ratio.dtype).eps)
    of_v = scale * ratio * cosh_squared
    return ratio**2 * squared / 2 * cosh_squared + of_v * along, of_v


def log(x: Point, y: Point) -> Vector:
    """Finds the tangent vector that leads from one point to another. It undoes `exp`.

    Args:
        x: The point to start from.
        y: The point to reach.

    Returns:
        The tangent vector at `x` whose length is their distance.

    >>> print(lorentz.log(lorentz.origin(2), lorentz.from_tangent(jnp.array([2.0]))))
    [2. 0.]
    """
    half_chord = _squared_chord(x, y)[..., None] / 4
    distance_over_sinh = _arcsinh_ratio(half_chord) / jnp.sqrt(1 + half_chord)
    return distance_over_sinh * ((y - x) - 2 * half_chord * x)


def transport(x: Point, y: Point, v: Vector) -> Vector:
    """Carries a tangent vector to another point without turning it (parallel transport).

    Args:
        x: The point where it is.
        y: The point to carry it to, along the shortest path.
        v: A tangent vector at `x`.

    Returns:
        The tangent vector at `y`: `v + <y, v> (x + y) / (1 - <x, y>)`.

    >>> x = jnp.array([0.75, 1.25])
    >>> print(lorentz.transport(lorentz.origin(2), x, jnp.array([1.0, 0.0])))
    [1.25 0.75]
    """
    cosh_less_one = _squared_chord(x, y)[..., None] / 2
    towards_y = (y - x) - cosh_less_one * x
    product = jnp.sum(_at_origin(x, towards_y) * _at_origin(x, v), axis=-1, keepdims=True)
    return v + product / (2 + cosh_less_one) * (x + y)


def analogy_weights(a: Point, b: Point, c: Point) -> Float[Array, "... 3"]:
    """Expresses the answer to "a is to b as c is to ?" as a weighted sum of the three points.

    Args:
        a: Where a step starts.
        b: Where it ends.
        c: Where the same step starts again.

    Returns:
        The weights of `a`, `b` and `c` whose sum is `exp(c, transport(a, c, log(a, b)))`.

    >>> x = jnp.array([0.75, 1.25])
    >>> print(lorentz.analogy_weights(x, x, x))
    [-1.  1.  1.]
    """
    ab, ac, bc = (_squared_chord(x, y) / 2 for x, y in [(a, b), (a, c), (b, c)])  # cosh d - 1.
    turn = (ab * ac + ab + ac - bc) / (2 + ac)
    return jnp.stack([turn - (1 + ab), jnp.ones_like(turn), turn + (1 + ab)], axis=-1)


def centroid(
    points: Float[Array, "... count ambient"], weights: Real[Array, "... count"] | None = None
) -> Point:
    """Averages points: takes their weighted sum, and scales it back onto the hyperboloid.

    Args:
        points: The points, along the last axis but one.
        weights: At least 0, and not all 0. By default equal.

    Returns:
        The point that minimises the weighted sum of `cosh(distance)`.

    >>> print(lorentz.centroid(jnp.array([[0.75, 1.25], [-0.75, 1.25]])))
    [0. 1.]
    """
    time = points[..., -1]
    parts = time if weights is None else time * weights
    parts = parts / jnp.sum(parts, axis=-1, keepdims=True)
    klein = points[..., :-1] / time[..., None]
    mean = jnp.sum(parts[..., None] * klein, axis=-2)
    # 1 - |mean|^2, as a sum of positive terms.
    gap = jnp.sum(parts * (time**-2 + _squared_length(klein - mean[..., None, :])), axis=-1)
    return lift(mean / jnp.sqrt(gap)[..., None])


def lift(spatial: Spatial) -> Point:
    """Makes a point from its spatial coordinates, by appending the time coordinate.

    Args:
        spatial: All coordinates but time.

    Returns:
        The point.

    >>> print(lorentz.lift(jnp.array([0.75])))
    [0.75 1.25]
    """
    return project(jnp.concatenate([spatial, jnp.zeros_like(spatial[..., :1])], axis=-1))


def to_ball(x: Point) -> Spatial:
    """Converts a point to the Poincare ball, the picture of the space inside the unit sphere.

    Args:
        x: A point.

    Returns:
        Its coordinates in the ball, of which there is one fewer.

    >>> x = jnp.array([0.75, 1.25])
    >>> print(lorentz.to_ball(x))
    [0.333]
    """
    return x[..., :-1] / (1 + x[..., -1:])


def from_ball(ball: Spatial) -> Point:
    """Converts coordinates in the Poincare ball to a point. It undoes `to_ball`.

    Args:
        ball: A vector shorter than 1.

    Returns:
        The point.

    >>> print(lorentz.from_ball(jnp.array([1 / 3])))
    [0.75 1.25]
    """
    return lift(2 * ball / (1 - _squared_length(ball))[..., None])


def to_tangent(x: Point) -> Spatial:
    """Converts a point to a flat vector with its direction and distance from the origin.

    Args:
        x: A point.

    Returns:
        `log(origin, x)` without its time coordinate, which is zero.

    >>> x = jnp.array([0.75, 1.25])
    >>> print(lorentz.to_tangent(x))
    [0.693]
    """
    spatial = x[..., :-1]
    return _arcsinh_ratio(_squared_length(spatial))[..., None] * spatial


def from_tangent(tangent: Spatial) -> Point:
    """Converts a flat vector to the point that it leads to from the origin. It undoes `to_tangent`.

    Args:
        tangent: A tangent vector at the origin, without its time coordinate.

    Returns:
        The point.

    >>> print(lorentz.from_tangent(jnp.array([1.0])))
    [1.175 1.543]
    """
    return lift(_sinh_ratio(_squared_length(tangent))[..., None] * tangent)


def root(squared: Scalar) -> Scalar:
    """Takes a square root whose gradient at zero is zero rather than infinite.

    Second derivatives take a root of 0 as 4e-9. The chain rule then gives smooth even functions of
    it, such as `distance ** 2`, their true Hessian, where an exact 0 would cancel it.

    Args:
        squared: Numbers from 0 up.

    Returns:
        Their roots.

    >>> print(jax.grad(lorentz.root)(0.0))
    0.0
    """
    return _root(squared)


@jax.custom_jvp
def _root(squared: Scalar) -> Scalar:
    return jnp.sqrt(squared)


@_root.defjvp
def _differentiate_root(primals: tuple[Scalar], tangents: tuple[Scalar]) -> tuple[Scalar, Scalar]:
    value, slope = _compute_root_and_slope(*primals)
    return value, slope * tangents[0]


@jax.custom_jvp
def _compute_root_and_slope(squared: Scalar) -> tuple[Scalar, Scalar]:
    is_zero = squared == 0
    value = jnp.sqrt(jnp.where(is_zero, 1, squared))
    return jnp.where(is_zero, 0, value), jnp.where(is_zero, 0, 0.5 / value)


@_compute_root_and_slope.defjvp
def _differentiate_root_twice(primals: tuple[Scalar], tangents: tuple[Scalar]) -> Any:
    offset = jnp.where(primals[0] == 0, _ROOT_OFFSET**2, 0).astype(primals[0].dtype)
    return jax.jvp(_compute_root_and_slope.fun, (primals[0] + offset,), tangents)


def _squared_length(x: Float[Array, "... features"]) -> Scalar:
    return jnp.sum(x * x, axis=-1)


def _squared_chord(x: Point, y: Point) -> Scalar:
    """`<x - y, x - y> = 4 sinh(distance / 2)^2`, by way of the ball, where no terms cancel."""
    return _squared_length(to_ball(x) - to_ball(y)) * ((1 + x[..., -1]) * (1 + y[..., -1]))


def _at_origin(x: Point, v: Vector) -> Vector:
    """`v` transported from `x` to the origin, where the metric is Euclidean."""
    moved = v - v[..., -1:] / (1 + x[..., -1:]) * x
    return jnp.where(is_time(moved.shape[-1], 1), 0, moved)


def _even(function: Callable[[Array], Array], slope: float, squared: Scalar) -> Scalar:
    """An even `function` at `sqrt(squared)`; near zero, `1 + slope * squared` keeps it smooth."""
    small = squared < jnp.finfo(squared.dtype).eps ** 0.5
    return jnp.where(small, 1 + slope * squared, function(jnp.sqrt(jnp.where(small, 1, squared))))


def _sinh_ratio(squared: Scalar) -> Scalar:
    return _even(lambda length: jnp.sinh(length) / length, 1 / 6, squared)


def _arcsinh_ratio(squared: Scalar) -> Scalar:
    return _even(lambda length: jnp.arcsinh(length) / length, -1 / 6, squared)
