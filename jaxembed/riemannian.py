"""Optimisers that keep points on their hyperboloids, as optax transformations.

A parameter's last axis holds `factors` points side by side, each with its time last. `update` needs
the parameters, and gives the change that `optax.apply_updates` adds to land on the hyperboloid.

Updates are always finite. A point with a non-finite gradient is skipped, and a step is shortened if
it would pass the radius that the dtype resolves: 12 for float32. Both emit a `RuntimeWarning`.
"""

import functools
import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from jaxembed import lorentz
from jaxembed.core import tangent_frame
from jaxembed.core.factors import join, split
from jaxembed.errors import InputError

# The name that marks a parameter as hyperbolic, for `beside`.
POINTS = "points"
# The relative error in a time coordinate that 16-bit rounding can explain.
_TIME_TOLERANCE = 0.02
# The same for a parameter that nobody declared hyperbolic, where a chance match must be rare.
_STRICT_TIME_TOLERANCE = 1e-4
_SAMPLE_ROWS = 8
# The distance between neighbouring representable points at the maximum radius.
_MAX_POINT_SPACING = 0.01

Points = Float[Array, "... factors ambient"]
Tangents = Float[Array, "... factors spatial"]  # In the coordinates of `tangent_frame`.
Squares = Float[Array, "... factors 1"]
Rate = float | Float[Array, ""] | Callable[[Int[Array, ""]], Any]
# From the step count, the gradient and the moments: a direction and the new moments.
_Rule = Callable[[Array, Tangents, Tangents, Squares], tuple[Tangents, Tangents, Squares]]

# In the order of the counts that `_update_parameter` returns.
_FAULT_MESSAGES = (
    "skipped points whose gradient, state or learning rate is not finite",
    "shortened steps that were too long or passed the maximum radius; lower learning_rate, or set "
    "max_step",
    "projected points back onto the hyperboloid; nothing may change the parameters or follow this "
    "optimiser in optax.chain",
)


class State(NamedTuple):
    """What an optimiser carries from step to step.

    Attributes:
        steps: How many it has taken.
        momentum: A tangent vector at each point.
        squares: For Adam, the running mean of each point's squared gradient length. Its last
            axis is the factors, which is how `update` knows them.
    """

    steps: Int[Array, ""]
    momentum: Any
    squares: Any


def sgd(
    learning_rate: Rate,
    *,
    momentum: float = 0.0,
    factors: int | None = None,
    max_step: float | None = None,
    warn: bool = True,
) -> optax.GradientTransformation:
    """Makes a gradient descent optimiser for points (Bonnabel, 2013).

    It steps `x <- exp(x, -rate m)`, where `m <- momentum m + gradient` is carried along each step.

    Args:
        learning_rate: A number, or an optax schedule.
        momentum: How much of the last direction is kept, from 0 to below 1.
        factors: How many points lie side by side in a parameter's last axis. By default `init`
            sees it from the parameters, except under `jit`, where it must be given if it is not 1.
        max_step: The farthest that a point may move in one step.
        warn: Whether skipped points and shortened steps emit a `RuntimeWarning`. That takes a
            host callback, which `jax.export` refuses.

    Returns:
        The optax transformation.

    >>> x, optimizer = lorentz.origin(2), riemannian.sgd(0.1)
    >>> change, _ = optimizer.update(jnp.array([-4.0, 0.0]), optimizer.init(x), x)
    >>> print(lorentz.to_tangent(x + change))
    [0.4]
    """

    _check_decays(momentum=momentum)

    def rule(_: Array, gradient: Tangents, m: Tangents, v: Squares) -> Any:
        m = momentum * m + gradient
        return m, m, v

    return _make_optimizer(rule, learning_rate, factors, max_step, warn)


def adam(
    learning_rate: Rate,
    *,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    factors: int | None = None,
    max_step: float | None = None,
    warn: bool = True,
) -> optax.GradientTransformation:
    """Makes an Adam optimiser for points (Becigneul and Ganea, 2019).

    It keeps one second moment for each point, so the rate is about the distance moved in a step.

    Args:
        learning_rate: A number, or an optax schedule.
        b1: The decay of the mean gradient.
        b2: The decay of its mean squared length.
        eps: Keeps the divisor above zero.
        factors: How many points lie side by side in a parameter's last axis. By default `init`
            sees it from the parameters, except under `jit`, where it must be given if it is not 1.
        max_step: The farthest that a point may move in one step.
        warn: Whether skipped points and shortened steps emit a `RuntimeWarning`. That takes a
            host callback, which `jax.export` refuses.

    Returns:
        The optax transformation.

    >>> x, optimizer = lorentz.origin(2), riemannian.adam(0.1)
    >>> change, _ = optimizer.update(jnp.array([-4.0, 0.0]), optimizer.init(x), x)
    >>> print(lorentz.to_tangent(x + change))
    [0.1]
    """

    _check_decays(b1=b1, b2=b2)

    def rule(steps: Array, gradient: Tangents, m: Tangents, v: Squares) -> Any:
        m = b1 * m + (1 - b1) * gradient
        v = b2 * v + (1 - b2) * jnp.sum(gradient**2, axis=-1, keepdims=True)
        first, second = ((1 - b**steps).astype(m.dtype) for b in (b1, b2))
        return m / first / (jnp.sqrt(v / second) + eps), m, v

    return _make_optimizer(rule, learning_rate, factors, max_step, warn)


def beside(
    hyperbolic: optax.GradientTransformation,
    euclidean: optax.GradientTransformation,
    *,
    names: str | Sequence[str] | None = None,
) -> optax.GradientTransformation:
    """Joins two optimisers, for a model that has both points and ordinary parameters.

    Args:
        hyperbolic: Trains the parameters that `names` selects.
        euclidean: Trains all others.
        names: One or more parameter names, or ends of paths such as `"encoder/embedding"`. `init`
            raises `InputError` if one selects nothing. By default `"points"`, the name in
            `layers.Embed`, and `init` warns of any other parameter that lies on a hyperboloid.

    Returns:
        The optax transformation.

    >>> import optax
    >>> optimizer = riemannian.beside(riemannian.adam(0.01), optax.adam(0.001))
    >>> state = optimizer.init({"points": lorentz.origin(3), "bias": jnp.zeros(2)})
    """
    suffixes = [POINTS] if names is None else [names] if isinstance(names, str) else list(names)
    if not suffixes:
        raise InputError("names must list at least one parameter")

    def is_selected(path: Any, _: Any = None) -> bool:
        return any(_has_suffix(path, suffix) for suffix in suffixes)

    partitioned = optax.partition(
        {True: hyperbolic, False: euclidean}, functools.partial(jax.tree.map_with_path, is_selected)
    )

    def init(params: Any) -> Any:
        leaves = jax.tree.leaves_with_path(params)
        for suffix in suffixes:
            if not any(_has_suffix(path, suffix) for path, _ in leaves):
                paths = ", ".join(dict.fromkeys(repr(_format_path(path)) for path, _ in leaves))
                raise InputError(
                    f"no parameter is named {suffix!r}, so none would stay on its hyperboloid; "
                    f"set `names` to the hyperbolic ones among {paths}"
                )
        if names is None:
            samples = {
                _format_path(path): rows.reshape(-1, rows.shape[-1])[:_SAMPLE_ROWS]
                for path, rows in leaves
                if _can_sample_rows(rows) and not is_selected(path)
            }
            _call_on_host(_warn_of_unselected_points, samples)
        return partitioned.init(params)

    return optax.GradientTransformationExtraArgs(init, partitioned.update)


def _format_path(path: Any) -> str:
    """Joins a parameter's keys with slashes, without those of the boxes or list that hold it."""
    # Flax's boxes, such as `nn.Partitioned` and `nnx.Param`, add an attribute to the path.
    keys = list(path)
    while keys and _is_wrapper(keys[-1]):
        keys.pop()
    return jax.tree_util.keystr(tuple(keys), simple=True, separator="/")


def _can_sample_rows(leaf: Any) -> bool:
    """Whether `leaf` has rows of floats, and no explicit sharding, which JAX refuses to slice."""
    has_rows = jnp.ndim(leaf) and leaf.size and jnp.issubdtype(leaf.dtype, jnp.floating)
    return bool(has_rows) and not any(jax.typeof(leaf).sharding.spec)


def _has_suffix(path: Any, suffix: str) -> bool:
    return f"/{_format_path(path)}".endswith(f"/{suffix}")


def _is_wrapper(key: Any) -> bool:
    """Whether a step of a parameter's path leads into a box or a list, rather than naming it."""
    if isinstance(key, jax.tree_util.GetAttrKey):
        return key.name in ("value", "raw_value")
    return not isinstance(key, jax.tree_util.DictKey) or isinstance(key.key, int)


def _call_on_host(function: Callable[[Any], None], values: Any) -> None:
    """Calls `function` now, or when the program runs if `values` are traced."""
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values)):
        jax.debug.callback(function, values)
    else:
        function(values)


def _warn_of_unselected_points(samples: dict[str, Array]) -> None:
    for name, sample in samples.items():
        if not getattr(sample, "is_fully_addressable", True):
            continue
        rows = np.asarray(sample, np.float64)
        rows = rows[rows.any(axis=1)]
        for factors in _list_factor_counts(rows.shape[1]) if len(rows) else []:
            points = rows.reshape(len(rows), factors, -1)
            time = np.hypot(1, np.linalg.norm(points[..., :-1], axis=-1))
            if np.allclose(points[..., -1], time, rtol=_STRICT_TIME_TOLERANCE):
                message = (
                    f"parameter {name!r} lies on a hyperboloid but gets the Euclidean optimiser; "
                    "list the hyperbolic parameters in `names`"
                )
                warnings.warn(message, RuntimeWarning, stacklevel=1)


def _list_factor_counts(width: int) -> list[int]:
    return [count for count in range(1, width // 2 + 1) if width % count == 0]


def _get_compute_dtype(dtype: DTypeLike) -> Any:
    """At least float32: 16 bits would lose small steps, and Adam's `eps`."""
    return jnp.promote_types(dtype, jnp.float32)


def _get_max_radius(dtype: DTypeLike) -> int:
    """Returns the largest radius that `dtype` can train at: 12 for float32, and 32 for float64."""
    resolved_time = _MAX_POINT_SPACING / float(jnp.finfo(_get_compute_dtype(dtype)).eps)
    return int(math.acosh(min(resolved_time, float(jnp.finfo(dtype).max))))


def _validate_parameter(rows: Array, factors: Any) -> int:
    """Returns the number of hyperboloids in a row. Raises `InputError` if it cannot be trained."""
    if isinstance(factors, jax.core.Tracer):
        raise InputError("factors must be static; list it among inject_hyperparams' static_args")
    shape, dtype = rows.shape, jnp.result_type(rows)
    candidates = _list_factor_counts(shape[-1] if shape else 0)
    if (count := 1 if factors is None else int(factors)) not in candidates:
        raise InputError(f"a parameter of shape {shape} cannot hold {count} hyperboloids")
    if factors is None and not isinstance(rows, jax.core.Tracer):
        with jax.ensure_compile_time_eval():  # `rows` may be a constant of a traced function.
            count = next((n for n in candidates if _measure_rows(rows, n)[0]), count)
    max_radius = _get_max_radius(dtype)

    def check(measurements: tuple[Array, Array]) -> None:
        are_points, radius = measurements
        if not are_points:
            raise InputError(
                f"a parameter of shape {shape} is not on {count} hyperboloids; "
                "give the right `factors`, or start from `lorentz.project` of it"
            )
        if radius > max_radius + _TIME_TOLERANCE:
            raise InputError(
                f"a parameter of shape {shape} reaches radius {float(radius):.1f}, but {dtype} "
                f"resolves steps only up to radius {max_radius}; enable `jax_enable_x64` and cast "
                "it to float64, or train `lorentz.to_tangent` of it with a Euclidean optimiser"
            )

    _call_on_host(check, _measure_rows(rows, count))
    return count


@functools.partial(jax.jit, static_argnames="factors")
def _measure_rows(rows: Float[Array, "... width"], factors: int) -> tuple[Array, Array]:
    """Returns whether each row is on `factors` hyperboloids or is zero, and the largest radius."""
    points = split(rows.astype(_get_compute_dtype(rows.dtype)), factors)
    return _is_point_or_zero(points).all(), jnp.arccosh(points[..., -1].max(initial=1))


def _is_point_or_zero(points: Points) -> Bool[Array, "... factors"]:
    time = lorentz.project(points)[..., -1]
    return (abs(points[..., -1] / time - 1) <= _TIME_TOLERANCE) | ~points.any(axis=-1)


def _check_decays(**decays: Any) -> None:
    for name, value in decays.items():
        if isinstance(value, numbers.Real) and not 0 <= float(value) < 1:  # Else it may be traced.
            raise InputError(f"{name} must be at least 0 and below 1, not {value}")


def _make_optimizer(
    rule: _Rule, learning_rate: Rate, factors: int | None, max_step: float | None, warn: bool
) -> optax.GradientTransformation:
    for name, value in {"learning_rate": learning_rate, "max_step": max_step}.items():
        if isinstance(value, numbers.Real) and not 0 < float(value) < float("inf"):
            raise InputError(f"{name} must be above 0 and finite, not {value}")

    def init(params: Any) -> State:
        def init_momentum(rows: Array) -> Array:
            return jnp.zeros_like(rows, _get_compute_dtype(jnp.result_type(rows)))

        def init_squares(rows: Array) -> Array:
            # Derived from `rows`, so that it has their sharding.
            return init_momentum(split(rows, _validate_parameter(rows, factors))[..., 0])

        squares = jax.tree.map(init_squares, params)
        return State(jnp.zeros((), jnp.int32), jax.tree.map(init_momentum, params), squares)

    def update(gradients: Any, state: State, params: Any = None) -> tuple[Any, State]:
        if params is None:
            raise InputError(
                "a Riemannian optimiser needs the parameters: update(g, state, params)"
            )
        rate = learning_rate(state.steps) if callable(learning_rate) else learning_rate
        steps = optax.safe_increment(state.steps)
        update_parameter = functools.partial(
            _update_parameter, functools.partial(rule, steps), rate, max_step
        )
        results = jax.tree.map(update_parameter, params, gradients, state.momentum, state.squares)
        changes, momentum, squares, fault_counts = (
            jax.tree.map(lambda _, r, n=n: r[n], params, results) for n in range(4)
        )
        if warn:
            _report_faults(sum(jax.tree.leaves(fault_counts), jnp.zeros(len(_FAULT_MESSAGES), int)))
        return changes, State(steps, momentum, squares)

    return optax.GradientTransformation(init, update)


def _update_parameter(
    rule: Callable[..., Any],
    rate: Any,
    max_step: Any,
    rows: Array,
    gradient: Array,
    momentum: Array,
    squares: Array,
) -> tuple[Array, Array, Array, Array]:
    """Returns the parameter's change, its new moments, and a count for each fault message."""
    storage_dtype = jnp.result_type(rows)
    dtype, max_radius = _get_compute_dtype(storage_dtype), _get_max_radius(storage_dtype)
    stored, gradient, momentum = (
        split(jnp.asarray(array, dtype), squares.shape[-1]) for array in (rows, gradient, momentum)
    )
    x, squares = lorentz.project(stored), squares[..., None]

    # Scaled down so that its squared Riemannian norm cannot overflow.
    bound = float(jnp.finfo(dtype).max) ** 0.25
    gradient /= jnp.maximum(abs(gradient).max(axis=-1, keepdims=True) / bound, 1)
    direction, new_momentum, new_squares = rule(
        tangent_frame.from_gradient(x, gradient), tangent_frame.from_ambient(x, momentum), squares
    )

    # Adding the change rounds by about `eps * exp(length)`, which must stay negligible.
    max_length = max_radius / 2 if max_step is None else jnp.minimum(max_step, max_radius / 2)
    norm = lorentz.root(jnp.sum(direction**2, axis=-1, keepdims=True))
    length = abs(rate) * norm
    step_size = jnp.where(
        length > max_length, jnp.sign(rate) * max_length / (norm + (norm == 0)), rate
    )
    # The exponential map, without measuring the step again in ambient coordinates, which cancel.
    step = lorentz.from_tangent(-step_size.astype(dtype) * direction)
    y = lorentz.project(step[..., -1:] * x + tangent_frame.to_ambient(x, step[..., :-1]))
    is_too_far = y[..., -1:] > math.cosh(max_radius)
    y = y * jnp.where(is_too_far, math.cosh(max_radius) / y[..., -1:], 1)
    # Where `optax.apply_updates` lands, after rounding. Without the barrier, XLA may compute it
    # twice with different rounding: once for the time, and once for the other coordinates.
    y = jax.lax.optimization_barrier((stored + (y - stored)).astype(storage_dtype))
    y = lorentz.project(y.astype(dtype))
    new_momentum = lorentz.transport(x, y, tangent_frame.to_ambient(x, new_momentum))

    is_finite = jnp.isfinite(y + new_momentum + new_squares + norm).all(axis=-1, keepdims=True)
    is_unused_row = (length == 0) & ~stored.any(axis=-1, keepdims=True)
    is_too_long = (length > max_length) & (max_length == max_radius / 2)
    faults = (
        ~is_finite,
        is_finite & (is_too_long | is_too_far),
        is_finite[..., 0] & ~_is_point_or_zero(stored),
    )
    return (
        join(jnp.where(is_finite & ~is_unused_row, y - stored, 0)),
        join(jnp.where(is_finite, new_momentum, momentum)),
        jnp.where(is_finite, new_squares, squares)[..., 0],
        jnp.stack([fault.sum() for fault in faults]),
    )


def _report_faults(counts: Int[Array, " faults"]) -> None:
    def emit_warnings(counts: Int[Array, " faults"]) -> None:
        for count, message in zip(np.asarray(counts), _FAULT_MESSAGES, strict=True):
            if count:  # Constant text, so that Python shows it once and not at every step.
                warnings.warn(f"the Riemannian optimiser {message}", RuntimeWarning, stacklevel=1)

    if isinstance(counts, jax.core.Tracer):
        jax.lax.cond(counts.any(), lambda: jax.debug.callback(emit_warnings, counts), lambda: None)
    else:
        emit_warnings(counts)
