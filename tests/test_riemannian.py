import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from corpora import hyperboloid_error, hyperboloid_points, unit
from flax import nnx

from jaxembed import Embeddings, InputError, layers, lorentz, riemannian

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

OPTIMIZERS = {
    "sgd": lambda **rest: riemannian.sgd(0.05, **rest),
    "momentum": lambda **rest: riemannian.sgd(0.02, momentum=0.9, **rest),
    "adam": lambda **rest: riemannian.adam(optax.linear_schedule(0.1, 0, 400), **rest),
}


def descend(optimizer, loss, params, steps):
    def step(carry, _):
        updates, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1], carry[0])
        params = optax.apply_updates(carry[0], updates)
        return (params, state), params

    return jax.lax.scan(step, (params, optimizer.init(params)), length=steps)[1]


@pytest.mark.parametrize("factors", [1, 2])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_known_frechet_mean_is_found_without_leaving_the_hyperboloid(name, factors):
    # Points whose logarithms at `mean` sum to zero have it as their Frechet mean.
    mean = hyperboloid_points(factors, 4, spread=1)
    ways = np.random.default_rng(1).normal(0, 0.4, (7, factors, 4)).astype(np.float32)
    points = lorentz.exp(mean, lorentz.project_tangent(mean, ways - ways.mean(axis=0)))

    def loss(rows):
        return jnp.mean(lorentz.distance(rows.reshape(factors, 4), points) ** 2)

    start = hyperboloid_points(1, 4 * factors, factors, seed=5)[0]
    path = descend(OPTIMIZERS[name](factors=factors), loss, start, 400)
    assert hyperboloid_error(path, factors) < 1e-6
    assert lorentz.distance(path[-1].reshape(factors, 4), mean).max() < 1e-3


def test_along_a_geodesic_they_are_optaxs_own_optimisers():
    def radius(x):
        return jnp.arcsinh(x[0])

    def loss(r):
        return jnp.sin(r) + 0.1 * r**2

    for ours, theirs in [
        (riemannian.adam(0.1), optax.adam(0.1)),
        (riemannian.sgd(0.1, momentum=0.8), optax.sgd(0.1, 0.8)),
    ]:
        found = descend(ours, lambda x: loss(radius(x)), lorentz.from_tangent(jnp.ones(1)), 30)
        np.testing.assert_allclose(radius(found.T), descend(theirs, loss, 1.0, 30), atol=1e-4)


def test_steps_are_capped_under_vmap_and_a_zero_gradient_stays_put():
    optimizer, x = riemannian.adam(9.0, max_step=0.2), hyperboloid_points(3, 4)
    gradient = x[::-1] * np.float32([[1], [0], [1]])
    updates, _ = jax.jit(jax.vmap(optimizer.update))(gradient, jax.vmap(optimizer.init)(x), x)
    np.testing.assert_allclose(lorentz.distance(x, x + updates), [0.2, 0, 0.2], atol=1e-5)


def test_beside_tells_points_from_ordinary_parameters():
    params = {"layer": {"points": hyperboloid_points(2, 3), "kernel": jnp.ones(3)}}
    optimizer = riemannian.beside(riemannian.sgd(0.1), optax.sgd(0.25))
    path = descend(optimizer, lambda p: sum(map(jnp.sum, p["layer"].values())), params, 4)["layer"]
    assert not path["kernel"][-1].any()
    assert hyperboloid_error(path["points"][-1]) < 1e-6
    assert path["points"][-1].sum() < params["layer"]["points"].sum()


def test_misuse_is_named():
    optimizer, x = riemannian.sgd(0.1, factors=2), hyperboloid_points(2, 6, 2)
    with pytest.raises(InputError, match="needs the parameters"):
        optimizer.update(x, optimizer.init(x))
    with pytest.raises(InputError, match="cannot hold 2"):
        optimizer.init(x[:, :5])


@pytest.mark.parametrize(("geometry", "name"), [("lorentz", "points"), ("euclidean", "embedding")])
def test_the_layer_starts_from_the_table_and_leaves_out_negative_ids(geometry, name):
    table = Embeddings(list("abc"), hyperboloid_points(3, 4), geometry)
    layer, ids = layers.Embed.from_table(table), np.array([[0, 2, 2, -1], [-1, -1, -1, -1]])
    params = layer.init(jax.random.key(0), ids)
    assert np.array_equal(params["params"][name], table.vectors)
    assert np.array_equal(jax.jit(layer.apply)(params, ids)[0, :3], table.vectors[[0, 2, 2]])
    mean, origin = table.vectors[[0, 2, 2]].mean(axis=0), np.zeros(4)
    if geometry == "lorentz":
        mean, origin = mean / np.sqrt(-lorentz.inner(mean, mean)), lorentz.origin(4)
    np.testing.assert_allclose(layer.apply(params, ids, method="pool"), [mean, origin], atol=1e-6)
    gradient = jax.jit(jax.grad(lambda p: layer.apply(p, ids, method="pool").sum()))(params)
    assert np.isfinite(gradient["params"][name]).all()
    assert gradient["params"][name].any(axis=1).tolist() == [True, False, True]


def step_of(optimizer, params, gradient):
    gradients = jax.tree.map(lambda leaf: jnp.full_like(leaf, gradient), params)
    updates, _ = jax.jit(optimizer.update)(gradients, optimizer.init(params), params)
    return optax.apply_updates(params, updates)


@pytest.mark.parametrize("make", [riemannian.adam, optax.inject_hyperparams(riemannian.adam)])
@pytest.mark.parametrize("given", [{}, {"factors": 3, "max_step": 1.0}], ids=["seen", "given"])
def test_a_product_table_stays_a_product(make, given):
    x = hyperboloid_points(5, 12, 3)
    np.testing.assert_allclose(step_of(make(0.1, **given), x, 0), x, atol=1e-6)
    moved = step_of(make(0.1, **given), x, 1)
    assert hyperboloid_error(moved, 3) < 1e-6
    np.testing.assert_allclose(lorentz.distance(*(y.reshape(15, 4) for y in (x, moved))), 0.1, 1e-3)


def test_rows_that_an_optimiser_would_corrupt_are_refused_even_under_jit():
    x = hyperboloid_points(5, 12, 3)
    for optimizer, rows in [(riemannian.adam(0.1, factors=1), x), (riemannian.sgd(0.1), 2 * x)]:
        with pytest.raises(InputError, match="is not on 1 hyperboloids"):
            optimizer.init(rows)
    with pytest.raises(Exception, match="give the right `factors`"):
        jax.block_until_ready(jax.jit(riemannian.adam(0.1).init)(x)), jax.effects_barrier()


@pytest.mark.parametrize("box", [lambda x: nn.Partitioned(x, ("a", None)), lambda x: [x]])
def test_beside_sees_through_boxes(box):
    x = hyperboloid_points(2, 3)
    params = {"points": box(x), "points_layer": {"value": box(x)}}
    with pytest.warns(RuntimeWarning, match="'points_layer/value' lies on a hyperboloid"):
        moved = step_of(riemannian.beside(riemannian.sgd(0.1), optax.sgd(0.25)), params, 1)
    points, flat = jax.tree.leaves(moved)
    assert hyperboloid_error(points) < 1e-6 < np.abs(points - x).max()
    np.testing.assert_allclose(flat, x - 0.25)


def test_applying_the_layer_does_not_touch_its_start():
    starts = []
    layer = layers.Embed(lambda: starts.append(1) or hyperboloid_points(3, 4))
    params = layer.init(jax.random.key(0), np.array([0]))
    layer.apply(params, np.array([0]))
    assert len(starts) == 1


class Classifier(nnx.Module):
    def __init__(self, table):
        self.encoder = nnx.Embed(*table.shape, embedding_init=lambda *_: table, rngs=nnx.Rngs(0))
        self.head = nnx.Linear(table.shape[1], 1, rngs=nnx.Rngs(0))


def test_under_nnx_a_name_that_selects_nothing_is_refused_and_the_advice_works():
    table = jnp.asarray(hyperboloid_points(5, 12, 3))
    model, optimizers = Classifier(table), (riemannian.adam(0.1), optax.sgd(0.1))
    for names in None, ["embedding", "bedding"]:
        with pytest.raises(InputError, match=r"set `names` .* 'encoder/embedding', 'head/bias'"):
            nnx.Optimizer(model, riemannian.beside(*optimizers, names=names), wrt=nnx.Param)
    transformation = riemannian.beside(*optimizers, names="encoder/embedding")

    @nnx.jit
    def train_step(model, optimizer):
        optimizer.update(model, nnx.grad(lambda m: m.head(m.encoder(jnp.arange(5))).sum())(model))

    train_step(model, nnx.Optimizer(model, transformation, wrt=nnx.Param))
    trained = model.encoder.embedding[...]
    assert hyperboloid_error(trained, 3) < 1e-6
    distances = lorentz.distance(table.reshape(15, 4), trained.reshape(15, 4))
    np.testing.assert_allclose(distances, 0.1, rtol=1e-3)
    np.testing.assert_allclose(model.head.bias[...], -0.5)


def test_the_layer_trains_through_the_nnx_bridge():
    table, ids = Embeddings(list("abc"), hyperboloid_points(3, 4), "lorentz"), jnp.arange(3)
    model = nnx.bridge.ToNNX(layers.Embed.from_table(table), nnx.Rngs(0)).lazy_init(ids)
    transformation = riemannian.beside(riemannian.adam(0.1), optax.sgd(0.1))
    optimizer = nnx.Optimizer(model, transformation, wrt=nnx.Param)
    nnx.jit(nnx.Optimizer.update)(optimizer, model, nnx.grad(lambda m: m(ids).sum())(model))
    assert hyperboloid_error(model(ids)) < 1e-6 < np.abs(model(ids) - table.vectors).max()


def make_points(radii, dtype=np.float32):
    directions = unit(np.random.default_rng(0).normal(size=(len(radii), 4)))
    radii = np.asarray(radii, float)[:, None]
    return np.hstack([np.sinh(radii) * directions, np.cosh(radii)]).astype(dtype)


def run_steps(optimizer, x, gradients):
    """Returns the parameters and the state after each of `gradients`."""

    def step(carry, gradient):
        updates, state = optimizer.update(gradient, carry[1], carry[0])
        return ((optax.apply_updates(carry[0], updates), state),) * 2

    history = jax.lax.scan(step, (x, optimizer.init(x)), gradients)[1]
    jax.block_until_ready(history), jax.effects_barrier()
    return history


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(jnp.float32, 1e-4), (jnp.bfloat16, 0.02), (jnp.float16, 0.003)]
)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_no_gradient_at_any_radius_gives_nan_or_leaves_the_hyperboloid(name, dtype, tolerance):
    scales = np.tile([0, 1e-30, 1, 1e4, 1e20, 5e37, np.inf, np.nan], 4)
    x = make_points(np.repeat([0, 3, 8, 11], 8), dtype)
    with np.errstate(over="ignore"):
        noise = np.random.default_rng(1).normal(size=(40, *x.shape))
        gradients = (noise * scales[:, None]).astype(dtype)
    with pytest.warns(RuntimeWarning) as record:
        path, state = run_steps(OPTIMIZERS[name](), x, gradients)
    assert any("skipped points" in str(warning.message) for warning in record)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((path, state)))
    points = np.float64(path).reshape(-1, 5)
    time = np.hypot(1, np.linalg.norm(points[:, :-1], axis=1))
    np.testing.assert_allclose(points[:, -1], time, rtol=tolerance)
    assert time.max() < 1.01 * np.cosh(12)
    is_unmoved = (scales == 0) | ~np.isfinite(scales)
    assert np.array_equal(path[-1][is_unmoved, :-1], x[is_unmoved, :-1])
    is_moved = np.isfinite(gradients).all(axis=(0, 2)) & (scales >= 1)
    assert (path[-1] != x).any(axis=1)[is_moved].all()


@pytest.mark.parametrize(("radius", "dtype"), [(11, np.float32), (20, np.float64)])
def test_far_from_the_origin_adam_moves_by_its_learning_rate(radius, dtype):
    with jax.enable_x64(dtype == np.float64):
        x = make_points([radius] * 50, dtype)
        gradients = np.broadcast_to(np.eye(5, dtype=dtype)[-1], (10, *x.shape))  # Of the time.
        path, _ = run_steps(riemannian.adam(1e-3), x, gradients)
    np.testing.assert_allclose(np.arccosh(np.float64(path)[-1, :, -1]), radius - 0.01, atol=1e-4)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_points_beyond_the_resolution_of_float32_are_refused(name):
    with pytest.raises(InputError, match=r"radius 20\.0, but float32 .* cast it to float64"):
        OPTIMIZERS[name]().init(make_points([1] * 2000 + [20]))


def test_a_step_stops_at_the_maximum_radius_with_a_warning():
    gradients = np.float32([[[0, 0, 0, 0, -1]]] * 3)
    with pytest.warns(RuntimeWarning, match="shortened steps"):
        path, _ = run_steps(riemannian.sgd(1e30), make_points([1]), gradients)
    np.testing.assert_allclose(np.arccosh(path[:, 0, -1]), [7, 12, 12], atol=0.01)
    run_steps(riemannian.sgd(1e30, warn=False), path[-1], gradients)


def test_a_long_step_towards_the_origin_has_its_length():
    gradients = np.float32([[[0, 0, 0, 0, 1]] * 50])
    path, _ = run_steps(riemannian.sgd(1.0, max_step=3.0), make_points([9] * 50), gradients)
    np.testing.assert_allclose(np.arccosh(path[0, :, -1]), 6, atol=0.01)


def test_a_transformation_after_the_optimiser_gets_a_warning():
    optimizer = optax.chain(riemannian.sgd(0.1), optax.add_decayed_weights(0.5))
    with pytest.warns(RuntimeWarning, match="optax.chain"):
        run_steps(optimizer, make_points([1]), np.ones((2, 1, 5), np.float32))


def test_a_row_of_zeros_stays_zero_until_it_has_a_gradient():
    gradients = np.float32([[[0] * 5, [1] * 5]])
    ((unused, used),), _ = run_steps(riemannian.adam(0.1), np.zeros((2, 5), np.float32), gradients)
    assert not unused.any()
    assert lorentz.distance(used, lorentz.origin(5)) == pytest.approx(0.1, rel=1e-4)


def test_explicitly_sharded_parameters_keep_their_sharding():
    mesh = jax.make_mesh((2,), ("rows",), (jax.sharding.AxisType.Explicit,))
    x, optimizer = hyperboloid_points(32, 4), riemannian.adam(0.1)
    with jax.set_mesh(mesh):
        params = jax.device_put({"points": x, "kernel": 2 * x}, jax.P("rows"))
        moved = step_of(riemannian.beside(optimizer, optax.sgd(0.1)), params, 1)["points"]
    assert moved.sharding.spec[0] == "rows"
    np.testing.assert_allclose(moved, step_of(optimizer, x, 1), atol=1e-6)
