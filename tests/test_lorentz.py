"""Against the textbook formulas at 50 digits, and against the laws of the geometry."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from corpora import hyperboloid_error, hyperboloid_points

from jaxembed import lorentz

mp.mp.dps = 50
EPS = float(np.finfo(np.float32).eps)


def exact_point(x):
    spatial = [mp.mpf(float(c)) for c in x[:-1]]
    return np.array([*spatial, mp.sqrt(1 + sum(c * c for c in spatial))])


def exact_tangent(x, v):
    spatial = np.array([mp.mpf(float(c)) for c in v[:-1]])
    return np.array([*spatial, spatial @ x[:-1] / x[-1]])


def product(x, y):
    return x[:-1] @ y[:-1] - x[-1] * y[-1]


def exact_distance(x, y):
    return mp.acosh(max(1, -product(x, y)))


def exact_exp(x, v):
    length = mp.sqrt(product(v, v))
    return x * mp.cosh(length) + v * (mp.sinh(length) / length)


def exact_log(x, y):
    towards = y + x * product(x, y)
    return towards * (exact_distance(x, y) / mp.sqrt(product(towards, towards)))


def rounded(x):
    return jnp.asarray(x.astype(float), jnp.float32)


def cases(radius, apart, count=6, width=5):
    """Float32 points at `radius`, others `apart` from them, and unit tangents; and exact twins."""
    generator = np.random.default_rng(0)
    for number in range(count):
        way, *others = (v / np.linalg.norm(v) for v in generator.normal(size=(3, width - 1)))
        x = exact_point(np.float32([*np.sinh(radius) * way, 0]))
        if number == 0:
            others = [way, way]  # Radial moves cancel worst.
        lifted = (np.array([*map(mp.mpf, w), 0]) for w in others)
        base = np.array([0] * (width - 1) + [1])
        u, v = (w + (x + base) * (product(x, w) / (1 + x[-1])) for w in lifted)
        yield x, exact_point(rounded(exact_exp(x, u * apart))), exact_tangent(x, rounded(v))


def tangent_error(x, found, wanted):
    error = exact_tangent(x, found) - wanted
    return mp.sqrt(abs(product(error, error)))


@pytest.mark.parametrize("apart", [1e-3, 0.1, 2])
@pytest.mark.parametrize("radius", [0, 1, 4, 7])
def test_errors_grow_no_faster_than_the_inputs_rounding(radius, apart):
    for x, y, v in cases(radius, apart):
        x32, y32, v32 = map(rounded, (x, y, v))
        allowed = 8 * EPS * max(x[-1], y[-1]) * mp.cosh(apart)
        assert abs(float(lorentz.distance(x32, y32)) - exact_distance(x, y)) < allowed
        assert abs(float(lorentz.norm(x32, v32)) - mp.sqrt(product(v, v))) < allowed
        assert tangent_error(x, lorentz.log(x32, y32), exact_log(x, y)) < allowed
        carried = v + (x + y) * (product(y, v) / (1 - product(x, y)))
        assert tangent_error(y, lorentz.transport(x32, y32, v32), carried) < allowed
        reached = exact_point(lorentz.exp(x32, v32 * apart))
        assert exact_distance(reached, exact_exp(x, v * apart)) < allowed * mp.exp(apart)
        total = x + y * 3
        centroid = lorentz.centroid(jnp.stack([x32, y32]), jnp.array([1.0, 3.0]))
        exact = total / mp.sqrt(-product(total, total))
        assert exact_distance(exact_point(centroid), exact) < allowed


def test_inner_and_ball_match_the_definitions():
    for x, y, _ in cases(2, 1):
        assert float(lorentz.inner(rounded(x), rounded(y))) == pytest.approx(-np.cosh(1), rel=1e-5)
        ball = np.asarray(lorentz.to_ball(rounded(x)))
        assert np.linalg.norm(ball) == pytest.approx(np.tanh(1), rel=1e-6)
        np.testing.assert_allclose(lorentz.from_ball(jnp.asarray(ball)), rounded(x), rtol=1e-5)


X, Y = (jnp.asarray(hyperboloid_points(7, 4, seed=seed)) for seed in (1, 2))
V = lorentz.project_tangent(X, jnp.asarray(np.random.default_rng(3).normal(0, 0.4, (7, 4))))


def test_laws():
    np.testing.assert_allclose(lorentz.inner(X, V), 0, atol=1e-5)
    np.testing.assert_allclose(lorentz.exp(X, lorentz.log(X, Y)), Y, atol=1e-5)
    np.testing.assert_allclose(lorentz.log(X, lorentz.exp(X, V)), V, atol=1e-5)
    np.testing.assert_allclose(lorentz.from_tangent(lorentz.to_tangent(X)), X, atol=1e-6)
    at_origin = lorentz.log(lorentz.origin(4), X)[:, :-1]
    np.testing.assert_allclose(lorentz.to_tangent(X), at_origin, atol=1e-6)
    carried = lorentz.transport(X, Y, V)
    np.testing.assert_allclose(lorentz.inner(carried, carried), lorentz.inner(V, V), atol=1e-5)
    back = lorentz.transport(X, Y, lorentz.log(X, Y))
    np.testing.assert_allclose(back, -lorentz.log(Y, X), atol=1e-5)
    assert hyperboloid_error(lorentz.project(X * 1.3)) < 3 * EPS


def test_exp_stops_at_the_cap_on_the_same_geodesic():
    lengths = lorentz.norm(X, V)
    cap = float(jnp.median(lengths))
    shortened = V * jnp.minimum(1, cap / lengths)[:, None]
    np.testing.assert_allclose(lorentz.exp(X, V, cap), lorentz.exp(X, shortened), atol=1e-6)


CALLS = {
    lorentz.inner: (X, Y),
    lorentz.distance: (X, Y),
    lorentz.project: (X,),
    lorentz.project_tangent: (X, Y),
    lorentz.norm: (X, V),
    lorentz.exp: (X, V),
    lorentz.log: (X, Y),
    lorentz.transport: (X, Y, V),
    lorentz.centroid: (jnp.stack([X, Y], axis=1),),
    lorentz.to_ball: (X,),
    lorentz.from_ball: (lorentz.to_ball(X),),
    lorentz.to_tangent: (X,),
    lorentz.from_tangent: (V[:, :-1],),
}


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_results_follow_the_inputs_dtype(function):
    arguments = CALLS[function]
    with jax.enable_x64():
        for dtype in jnp.float32, jnp.float64:
            assert (
                jax.eval_shape(function, *(np.asarray(x, dtype) for x in arguments)).dtype == dtype
            )


def test_step_weights_give_the_change_that_exp_makes():
    scale = jnp.linspace(0, 1, 7)
    wanted = lorentz.exp(X, scale[:, None] * lorentz.project_tangent(X, Y), 0.8) - X
    a, b = lorentz.step_weights(lorentz.inner(Y, X), lorentz.inner(Y, Y), scale, 0.8)
    np.testing.assert_allclose(a[:, None] * X + b[:, None] * Y, wanted, atol=1e-5)


def test_leading_axes_broadcast():
    table = lorentz.distance(X[:, None], Y)
    np.testing.assert_allclose(table[2, 5], lorentz.distance(X[2], Y[5]), rtol=1e-6)


@jax.jit
def derivatives_at_distance_zero(x):
    zero = jnp.zeros(4)
    return {
        "distance": jax.grad(lorentz.distance)(x, x),
        "norm": jax.grad(lorentz.norm, 1)(x, zero),
        "exp": jax.jacrev(lorentz.exp, 1)(x, zero),
        "log": jax.jacrev(lorentz.log, 1)(x, x),
        "transport": jax.jacrev(lorentz.transport, 1)(x, x, lorentz.project_tangent(x, V[1])),
        "centroid": jax.jacrev(lorentz.centroid)(jnp.stack([x, x])),
        "to_tangent": jax.jacrev(lorentz.to_tangent)(x),
    }


@pytest.mark.parametrize("x", [lorentz.origin(4), X[0]], ids=["origin", "elsewhere"])
def test_derivatives_at_distance_zero_are_right(x):
    found, v = derivatives_at_distance_zero(x), lorentz.project_tangent(x, V[1])
    assert lorentz.distance(x, x) == 0
    assert not np.any([found["distance"], found["norm"]])
    np.testing.assert_allclose([found["exp"] @ v, found["log"] @ v], [v, v], atol=1e-6)
    assert all(np.isfinite(derivative).all() for derivative in found.values())


def compute_exact_hessian(function_of_distance, x):
    """Returns the Hessian in the spatial coordinates of both points at `(x, x)`, at 50 digits."""
    center, step = np.tile(exact_point(x)[:-1], 2), mp.mpf(10) ** -10

    def evaluate(offset):
        a, b = (np.append(s, mp.sqrt(1 + s @ s)) for s in np.split(center + offset, 2))
        return function_of_distance(exact_distance(a, b))

    axes = np.eye(len(center), dtype=int).astype(object) * step
    rows = [
        [evaluate(u + v) - evaluate(u - v) - evaluate(v - u) + evaluate(-u - v) for v in axes]
        for u in axes
    ]
    return (np.array(rows) / (4 * step**2)).astype(float)


def call_in_scan(function):
    return lambda x: jax.lax.scan(lambda carry, _: (carry, function(carry)), x, length=1)[1][0]


@pytest.mark.parametrize(
    "transform",
    [
        jax.hessian,
        lambda f: jax.jacrev(jax.jacrev(f)),
        lambda f: jax.jacfwd(jax.jacfwd(f)),
        lambda f: jax.hessian(jax.jit(f)),
        lambda f: jax.hessian(jax.checkpoint(f)),
        lambda f: jax.hessian(call_in_scan(f)),
    ],
    ids=["hessian", "reverse", "forward", "jit", "checkpoint", "scan"],
)
def test_the_squared_distance_has_its_true_hessian_at_equal_points(transform):
    def compute_squared_distance(spatial):
        return lorentz.distance(*lorentz.lift(spatial.reshape(2, -1))) ** 2

    compute_hessian = jax.jit(transform(compute_squared_distance))
    for x in lorentz.origin(4), X[0], lorentz.project(9 * X[1]):
        expected = compute_exact_hessian(lambda distance: distance**2, x)
        np.testing.assert_allclose(compute_hessian(jnp.tile(x[:-1], 2)), expected, atol=2e-5)


def test_cosh_of_the_distance_has_its_true_hessian_and_a_gradient_keeps_the_exact_zero():
    def compute_distance(spatial):
        return lorentz.distance(*lorentz.lift(spatial.reshape(2, -1)))

    spatial = jnp.tile(X[0, :-1], 2)
    actual = jax.jit(jax.hessian(lambda s: jnp.cosh(compute_distance(s))))(spatial)
    np.testing.assert_allclose(actual, compute_exact_hessian(mp.cosh, X[0]), atol=2e-5)
    assert jax.jit(jax.value_and_grad(compute_distance))(spatial)[0] == 0
