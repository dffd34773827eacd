import jax
import jax.numpy as jnp
import numpy as np
import pytest
from corpora import random_hierarchy

import jaxembed
from jaxembed import hierarchy, read_hierarchy
from jaxembed.hierarchy import model
from jaxembed.hierarchy.graph import are_ancestors, from_above, from_below, spans

TAXONOMY = jaxembed.read_hierarchy(random_hierarchy(60, 0.3, roots=3))
GRAPH, COUNT = hierarchy.graph(*TAXONOMY.arrays), len(TAXONOMY)
# Row n marks n and its ancestors in the tree.
PATHS = np.linalg.inv(np.eye(COUNT) - np.eye(COUNT + 1)[TAXONOMY.parents, :COUNT]).round()


def test_sums_along_the_tree():
    values = np.float32(np.random.default_rng(0).normal(size=(COUNT, 3)))
    np.testing.assert_allclose(from_above(GRAPH, values), PATHS @ values, atol=1e-5)
    np.testing.assert_allclose(from_below(GRAPH, values), PATHS.T @ values, atol=1e-5)


def test_spans_nest_as_subtrees_do_and_otherwise_do_not_overlap():
    starts, widths = map(np.asarray, spans(GRAPH, jnp.ones(COUNT)))
    stops = starts + widths
    inside = (starts[:, None] >= starts) & (stops[:, None] <= stops)
    overlap = (starts[:, None] < stops) & (stops[:, None] > starts)
    assert np.array_equal(inside, PATHS)
    assert np.array_equal(overlap, PATHS + PATHS.T > 0)


def test_ancestors_are_recognised():
    wanted = np.zeros((COUNT, COUNT), bool)
    wanted[TAXONOMY.ancestors, TAXONOMY.owners] = True
    assert np.array_equal(are_ancestors(GRAPH, jnp.indices((COUNT, COUNT))[0]), wanted)


@pytest.mark.parametrize(("child", "expected"), [("leaf", model._TREE_LIKE), ("a", model._DENSE)])
def test_only_extra_parents_of_inner_nodes_make_a_graph_dense(child, expected):
    pairs = [("a", "root"), ("b", "root"), ("c", "root"), ("leaf", "a"), (child, "b"), (child, "c")]
    graph = hierarchy.graph(*read_hierarchy(pairs).arrays)
    assert model._select_hyperparameters(graph).sharpness == expected.sharpness


@pytest.mark.parametrize("hyperparameters", [model._TREE_LIKE, model._DENSE])
def test_the_gradient_by_hand_is_that_of_the_loss(hyperparameters):
    generator = np.random.default_rng(1)
    others = jnp.int32(generator.integers(9, size=(7, 9)))

    @jax.jit
    def slopes(places):
        points = places.at[:, -1].set(jnp.exp(places[:, -1]))
        return model._compute_gradient(points, others, others != jnp.arange(9), hyperparameters)

    # So low that a node's own height, whose gradient is left out, adds nothing to a distance.
    places = jnp.float32(generator.normal(size=(9, 4)) * [1e-3, 1e-3, 1e-3, 1] - [0, 0, 0, 12])
    wanted = 9 * jax.grad(lambda places: slopes(places)[1])(places)
    np.testing.assert_allclose(slopes(places)[0], wanted, rtol=1e-3, atol=0.05)


@pytest.mark.parametrize("dimension", [3, 4, 9])
def test_steps_lower_the_loss_and_stay_on_the_hyperboloid(dimension):
    def step(state, key):
        return hierarchy.step(key, state, GRAPH, 0.1)

    key = jax.random.key(0)
    state, losses = jax.lax.scan(
        step, hierarchy.init(key, GRAPH, dimension), jax.random.split(key, 80)
    )
    assert losses[-5:].mean() < 0.8 * losses[:5].mean()
    rows = np.float64(hierarchy.vectors(state, GRAPH))
    np.testing.assert_allclose(rows[:, -1] ** 2, 1 + (rows[:, :-1] ** 2).sum(axis=1), rtol=1e-6)
