"""Every public array function under `jit` and `vmap`, and under `grad` where it gives numbers."""

import inspect
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from corpora import hyperboloid_points
from jax.test_util import check_grads

from jaxembed import (
    MetaOptions,
    ModelOptions,
    alignment,
    bags,
    cca,
    geometry,
    hierarchy,
    lorentz,
    meta,
    neighbors,
    procrustes,
    rcsls,
    read_hierarchy,
    reduction,
    segments,
    skipgram,
    subwords,
)
from jaxembed.core.affine import Maps, identity
from jaxembed.options.layout import Layout

X, Y, Z = (hyperboloid_points(12, 4, seed=seed) for seed in range(3))
FLAT = geometry.get("euclidean")
IDS = np.arange(12, dtype=np.int32) % 5
KEY, COUNTS = jax.random.key(0), np.arange(1.0, 13)
MODEL, META = ModelOptions(dimension=4, negative_group=2), MetaOptions(method="caeme", shares=2)
LAYOUT = Layout(window=1, length=4, blocks=2, shares=2, span=8, ahead=4, spans=1)
BAGS = bags.pack(np.arange(24) % 5, np.ones(24), np.full(12, 2))
SAME = Maps(identity(4), None)
BATCH = skipgram.Batch(IDS.reshape(2, 2, 3), np.ones((2, 2, 3), int))
GRAPH = hierarchy.graph(*read_hierarchy([(n, n // 3) for n in range(1, 12)]).arrays)


def hierarchy_state(x):
    return hierarchy.init(KEY, GRAPH, 5)._replace(places=(x - jnp.array([0, 0, 0, 9])) / 9)


def skipgram_state(x):
    return skipgram.State(x, jnp.ones(12), jnp.ones(12), jnp.zeros(12, int), jnp.float32(3))


def blocks(x):
    salts = np.uint32([7])
    return skipgram.subsample(IDS[None], salts, IDS[:3], x[:, 3] / 2, IDS, LAYOUT)


def autoencoder():
    return meta.init(KEY, [Y, Z], META.replace(start="random"))


def targets(x):
    return meta.Batch((x, jnp.asarray(Y)), jnp.ones((12, 2), bool))


SMOOTH = {
    lorentz.flip_time: lambda f, x: f(x),
    lorentz.inner: lambda f, x: f(x, Y),
    lorentz.project: lambda f, x: f(x),
    lorentz.project_tangent: lambda f, x: f(x, Y),
    lorentz.norm: lambda f, x: f(x, Y),
    lorentz.distance: lambda f, x: f(x, Y),
    lorentz.exp: lambda f, x: f(x, lorentz.log(x, Y), 1.0),
    lorentz.step_weights: lambda f, x: f(*x.T[[0, 3, 1],], 0.5),
    lorentz.log: lambda f, x: f(x, Y),
    lorentz.transport: lambda f, x: f(x, Y, Z),
    lorentz.analogy_weights: lambda f, x: f(x, Y, Z),
    lorentz.centroid: lambda f, x: f(x),
    lorentz.lift: lambda f, x: f(x),
    lorentz.to_ball: lambda f, x: f(x),
    lorentz.from_ball: lambda f, x: f(x / 9),
    lorentz.to_tangent: lambda f, x: f(x),
    lorentz.from_tangent: lambda f, x: f(x),
    lorentz.root: lambda f, x: f(x[:, 3]),
    geometry.unit: lambda f, x: f(x),
    geometry.transform: lambda f, x: f(identity(4), x, FLAT),
    alignment.by_cca: lambda f, x: f(x, Y, COUNTS, 0.1, 1.0, 2, True),
    alignment.by_rotation: lambda f, x: f(x, Y, COUNTS, False),
    alignment.by_isometry: lambda f, x: f(x, Y, COUNTS, 1),
    bags.sums: lambda f, x: f(x, BAGS, 12),
    bags.centroids: lambda f, x: f(x, BAGS, 12),
    subwords.fit: lambda f, x: f(x, BAGS, bags.transposed(BAGS), 5, steps=2),
    subwords.spread_out: lambda f, x: f(x, COUNTS),
    cca.fit: lambda f, x: f(x, Y).correlations,
    cca.fit_multiview: lambda f, x: f([x, Y, Z]).agreement,
    cca.whiten: lambda f, x: (lambda w: w @ w.T)(f(x).directions),
    procrustes.fit: lambda f, x: f(x, Y),
    procrustes.fit_lorentz: lambda f, x: f(x, Y),
    procrustes.fit_product: lambda f, x: f(x, Y, 1),
    neighbors.top_k: lambda f, x: f(x, Y, 2).scores,
    neighbors.hubness: lambda f, x: f(x, Y),
    rcsls.loss: lambda f, x: f(x, Y, Z, Y),
    segments.segment_sum: lambda f, x: f(x, IDS, 5),
    reduction.to_plane: lambda f, x: f(x) ** 2,
    skipgram.vectors: lambda f, x: f(skipgram_state(x), MODEL),
    hierarchy.vectors: lambda f, x: f(hierarchy_state(x), GRAPH),
    meta.encode: lambda f, x: f(autoencoder().params, [x, Y], META),
    meta.masked: lambda f, x: f(KEY, [x, Y], 0.3),
    meta.loss: lambda f, x: f(autoencoder().params, [x, Y], targets(x), META),
}
OTHERS = {
    lorentz.origin: lambda f, x: f(4) + x,
    alignment.strong_components: lambda f, x: f(x[:, 3], 1.0),
    alignment.mutual_neighbors: lambda f, x: f(SAME, x, Y, FLAT).rows,
    alignment.held_out_scores: lambda f, x: f(SAME, x, IDS, Z, Y, FLAT),
    alignment.match_quality: lambda f, x: f(x, Y, FLAT),
    alignment.principal_directions: lambda f, x: f(x, 2, FLAT) ** 2,
    alignment.settle: lambda f, x: f(KEY, jnp.eye(4), x, Y, 2),
    neighbors.top_k_with_hubness: lambda f, x: f(x, Y, 2),
    neighbors.csls_top_k: lambda f, x: f(x, Y, Z, 2),
    neighbors.best_for_sums: lambda f, x: f(x, IDS.reshape(4, 3), x[:4, :3], Y, IDS + 9, IDS),
    rcsls.no_moments: lambda f, x: f(SAME).steps + x,
    rcsls.refine: lambda f, x: f(
        SAME, rcsls.no_moments(SAME), x, Y, IDS.reshape(6, 2), COUNTS[:2] / 99
    ),
    segments.occurrences: lambda f, x: f(jnp.int32(x[:, 0] > 0), jnp.zeros(2, int)),
    segments.fixed_point_sum: lambda f, x: f(x, IDS, 5),
    reduction.to_disc: lambda f, x: jnp.sum(f(lorentz.distance(x[:3, None], x[:3])) ** 2, 1),
    skipgram.init: lambda f, x: f(KEY, COUNTS, x[:, 3], MODEL),
    skipgram.step: lambda f, x: f(skipgram_state(x), BATCH, 0.1, MODEL),
    skipgram.subsample: lambda f, x: blocks(x),
    skipgram.step_count: lambda f, x: f(blocks(x), LAYOUT),
    skipgram.batch_at: lambda f, x: f(blocks(x), 0, LAYOUT),
    hierarchy.init: lambda f, x: f(jax.random.key(jnp.int32(x[0, 0] * 99)), GRAPH, 5),
    hierarchy.step: lambda f, x: f(KEY, hierarchy_state(x), GRAPH, 0.1),
    meta.init: lambda f, x: meta.loss(f(KEY, [x, Y], META).params, [x, Y], targets(x), META),
    meta.step: lambda f, x: f(KEY, autoencoder(), targets(x), 0.1, META)[1],
    meta.epoch: lambda f, x: f(KEY, autoencoder(), targets(x), IDS.reshape(2, 6), 0.1, META)[1],
}
CALLS = SMOOTH | OTHERS
NOT_OF_ARRAYS = {geometry.get, bags.pack, bags.transposed, hierarchy.graph}


def name(function):
    return f"{function.__module__}.{function.__name__}"


def test_the_list_is_complete():
    modules = (
        alignment,
        bags,
        subwords,
        lorentz,
        geometry,
        cca,
        procrustes,
        neighbors,
        rcsls,
        segments,
        reduction,
        skipgram,
        hierarchy,
        meta,
    )
    public = {
        value
        for module in modules
        for key, value in inspect.getmembers(module, callable)
        if key[0] != "_"
        and not inspect.isclass(value)
        and value.__module__.startswith(module.__name__)
    }
    assert public == CALLS.keys() | NOT_OF_ARRAYS


@pytest.mark.parametrize("function", CALLS, ids=name)
def test_vmap_gives_what_jit_gives_for_each_member(function):
    call, members = jax.jit(lambda x: CALLS[function](function, x)), [X, X[::-1]]
    batched = jax.tree.leaves(jax.jit(jax.vmap(call))(np.stack(members)))
    for number, member in enumerate(members):
        for found, wanted in zip(batched, jax.tree.leaves(call(member)), strict=True):
            assert np.isfinite(wanted).all()
            np.testing.assert_allclose(found[number], wanted, 1e-3, 1e-3)


@pytest.mark.parametrize("function", SMOOTH, ids=name)
def test_gradients_match_finite_differences(function):
    with jax.enable_x64():
        call = jax.jit(lambda x: SMOOTH[function](function, x))
        check_grads(call, [np.float64(X)], order=1, modes=["rev"], eps=1e-6, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("space", [geometry.get("euclidean"), geometry.get("lorentz", 2)])
def test_row_operations_are_finite_under_grad_even_where_rows_coincide(space):
    def total(x):
        results = [f(x) for f in (space.dual, space.normalize, space.complete, space.retract)]
        results += [space.similarity(x, x), space.score(x, x), space.analogy(x, x, x)]
        results += [space.from_tangent(space.to_tangent(x)), space.centroid(x, IDS[:6] * 1.0)]
        return sum(result.sum() for result in results)

    gradient = jax.jit(jax.vmap(jax.grad(total)))(hyperboloid_points(12, 4, 2).reshape(2, 6, 4))
    assert np.isfinite(gradient).all()
    assert gradient.any()


IMPORT_EVERYTHING = """
import logging, os, jax, flax.linen, optax
from absl import flags
def settings():
    return dict(jax.config.values), dict(os.environ), set(flags.FLAGS), logging.root.handlers[:]
before = settings()
import jaxembed
from jaxembed import *
from jaxembed.meta import *
assert settings() == before
jax.config.update("jax_num_cpu_devices", 3)  # Refused once any array exists.
"""


def test_importing_defines_no_flag_makes_no_array_and_changes_no_setting():
    assert subprocess.run([sys.executable, "-c", IMPORT_EVERYTHING]).returncode == 0
