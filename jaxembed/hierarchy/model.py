"""Moves a hierarchy's nodes so that each is nearer to its ancestors than to any other node.

A true Riemannian step turns a point at radius `r` by only `exp(-r)`, which freezes deep nodes. So a
node moves on the scale of its cap and its offset from its parent, and takes its subtree along.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from jaxembed import lorentz, segments
from jaxembed.core import hashing
from jaxembed.core.gather import take
from jaxembed.core.linalg import matmul, ordered_sum, row_sums
from jaxembed.hierarchy.construction import constructed, lowest
from jaxembed.hierarchy.graph import (
    Graph,
    any_ancestor,
    any_child,
    are_ancestors,
    below,
    draw_extra_parents,
    from_above,
    from_below,
)

# Chosen on synthetic hierarchies and on sub-trees of WordNet.
_RIVALS = 3
_POSITIVES = 4
_RIVAL_BOUNDARY_WEIGHT = 0.5
_SEARCH_DRAWS = 19
# Large caps are searched in groups. A group's size must be a power of two.
_CAP_GROUPS = 4
_CAP_GROUP_SIZE = 32
_MAX_EXTENT = 0.3
_MAX_OFFSET_ON_A_LINE = 0.5
_HEIGHT_RATE = 1.5
_MEAN_DECAY, _SQUARE_DECAY, _LEAST_SLOPE = 0.5, 0.95, 0.02

# Above this fraction of inner nodes with extra parents, caps cannot hold all their descendants.
_MAX_TREE_LIKE_FRACTION = 0.15

Points = Float[Array, "nodes spatial"]


class _Hyperparameters(NamedTuple):
    """The loss's settings. Weights are of the tree parent, another parent, and two ancestors.

    Attributes:
        sharpness: The scale of the scores.
        ranking_weights: Each positive's weight against the rivals.
        boundary_weights: Its weight against the boundary of its own cap.
        max_offset: The farthest that a node may lie from its parent, if any has extra parents.
    """

    sharpness: Any
    ranking_weights: Any
    boundary_weights: Any
    max_offset: Any


_TREE_LIKE = _Hyperparameters(
    12.0, np.float32([0.25, 0.25, 1, 0.25]), np.float32([3, 3, 0, 0]), 0.02
)
# Forcing every edge into a cap would widen the caps over many wrong nodes.
_DENSE = _Hyperparameters(4.0, np.float32([0.1, 0.1, 1, 0.5]), np.float32([0, 0, 0, 0]), 0.005)


class State(NamedTuple):
    """The nodes' places, and what training remembers.

    Attributes:
        places: Each node's offset from its parent's position, then the logarithm of its height.
        mean: The running mean of their gradient.
        squares: That of its squared length, for the offset and for the height.
        rivals: The nearest nodes found so far that are not ancestors, or else the node itself.
        steps: How many steps have been taken.
        hardest: The farthest ancestor found so far, or else the node itself.
    """

    places: Points
    mean: Points
    squares: Float[Array, "nodes 2"]
    rivals: Int[Array, "rivals nodes"]
    steps: Float[Array, ""]
    hardest: Int[Array, " nodes"]


def init(key: PRNGKeyArray, graph: Graph, dimension: int) -> State:
    """Builds a first embedding from the top down, by one parent of each node.

    Args:
        key: For the directions in which children lie.
        graph: The hierarchy.
        dimension: The numbers in a point, time included; at least 3. Static under `jit`.

    Returns:
        The state.

    >>> graph = hierarchy.graph(*jaxembed.read_hierarchy([("cat", "pet"), ("dog", "pet")]).arrays)
    >>> hierarchy.init(jax.random.key(0), graph, 6).places.shape
    (3, 5)
    """
    offsets, heights = constructed(key, graph, dimension)
    places, count = _bounded(jnp.hstack([offsets, heights])), len(offsets)
    rivals = jnp.broadcast_to(jnp.arange(count, dtype=jnp.int32), (_RIVALS, count))
    mean, squares = jnp.zeros_like(places), jnp.zeros((count, 2))
    return State(places, mean, squares, rivals, jnp.zeros(()), hardest=rivals[0])


def step(
    key: PRNGKeyArray, state: State, graph: Graph, rate: float | Float[Array, ""]
) -> tuple[State, Float[Array, ""]]:
    """Takes one step of Adam for all nodes: towards some ancestors, and away from their rivals.

    Args:
        key: A new one for each step.
        state: From `init` or the last step.
        graph: The hierarchy.
        rate: The usual length of a move, as a fraction of the node's own scale.

    Returns:
        The new state, and the mean loss before the step.

    >>> graph = hierarchy.graph(*jaxembed.read_hierarchy([("cat", "pet"), ("dog", "pet")]).arrays)
    >>> state = hierarchy.init(jax.random.key(0), graph, 6)
    >>> state, loss = hierarchy.step(jax.random.key(1), state, graph, 0.3)
    """
    points, count = _points(state, graph), len(state.places)
    nodes, draws = jnp.arange(count), jnp.arange(2 + _SEARCH_DRAWS, dtype=jnp.uint32)[:, None]
    random_bits = hashing.bits(hashing.bits(hashing.salt(key), draws), nodes.astype(jnp.uint32))
    rivals = _update_rivals(graph, state, points, random_bits[2:])
    extra_parents = draw_extra_parents(graph, random_bits[0])
    ancestors = any_ancestor(graph, nodes, random_bits[1], top=False)
    positives = jnp.stack([graph.parents, extra_parents, state.hardest, ancestors])
    positives = jnp.where(positives < count, positives, nodes)
    others = jnp.vstack([positives, rivals])
    hyperparameters = _select_hyperparameters(graph)
    slopes, loss, scores = _compute_gradient(points, others, others != nodes, hyperparameters)
    scores = jnp.where(positives != nodes, scores[:_POSITIVES], -jnp.inf)
    hardest = jnp.where(scores == scores.max(axis=0), positives, 0).max(axis=0)

    is_height = _is_height(points)
    units = jnp.where(is_height, 1, jnp.sqrt(_squared(state.places[:, :-1]) + points[:, -1:]))
    slopes = units * jnp.where(is_height, slopes, from_below(graph, slopes))
    lengths = jnp.hstack([_squared(slopes[:, :-1]), slopes[:, -1:] ** 2])
    mean = slopes + _MEAN_DECAY * (state.mean - slopes)
    squares, steps = lengths + _SQUARE_DECAY * (state.squares - lengths), state.steps + 1
    usual = jnp.sqrt(squares / (1 - _SQUARE_DECAY**steps)) + _LEAST_SLOPE
    scales = jnp.where(is_height, _HEIGHT_RATE / usual[:, 1:], units / usual[:, :1])
    places = state.places - rate * scales * mean
    places = _bounded(_limit_growth(graph, places, points, hyperparameters.max_offset))
    return State(places, mean, squares, rivals, steps, hardest.astype(rivals.dtype)), loss


def vectors(state: State, graph: Graph) -> Float[Array, "nodes dimension"]:
    """Gives the nodes as points on the hyperboloid.

    Args:
        state: From `init` or `step`.
        graph: The hierarchy.

    Returns:
        A row for each node, with time last. Leaves lie at a radius of about 20.

    >>> graph = hierarchy.graph(*jaxembed.read_hierarchy([("cat", "pet"), ("dog", "pet")]).arrays)
    >>> hierarchy.vectors(hierarchy.init(jax.random.key(0), graph, 6), graph).shape
    (3, 6)
    """
    points = _points(state, graph)
    # The half-space point that is nearer than the origin from exactly within the node's cap.
    centers = _center_positions(points)
    heights = points[:, -1:] / (1 + _squared(centers))
    positions = (1 - heights) * centers
    spatial = jnp.hstack([positions, (1 - _squared(positions) - heights**2) / 2])
    return lorentz.lift(spatial / heights)


def _select_hyperparameters(graph: Graph) -> _Hyperparameters:
    """Extra parents of leaves, as in a catalogue, do not conflict, so only inner nodes count."""
    if not len(graph.extra_parents):
        return _TREE_LIKE
    is_inner = jnp.diff(graph.child_starts)[:-1] > 0
    conflict_count = jnp.sum(is_inner & (jnp.diff(graph.extra_starts) > 0))
    is_dense = conflict_count > _MAX_TREE_LIKE_FRACTION * jnp.sum(is_inner)
    return _Hyperparameters._make(
        jnp.where(is_dense, dense, tree_like).astype(jnp.float32)
        for dense, tree_like in zip(_DENSE, _TREE_LIKE, strict=True)
    )


def _limit_growth(graph: Graph, places: Points, points: Points, max_offset: Any) -> Points:
    """The loss is invariant to scale, so without a limit the embedding grows without bound."""
    is_height = _is_height(places)
    if len(graph.extra_parents):
        # A few nodes with conflicting parents diverge, and rescaling would crush all the others.
        limit = _MAX_OFFSET_ON_A_LINE if places.shape[1] == 2 else max_offset
        lengths = jnp.sqrt(jnp.maximum(_squared(places[:, :-1]), limit**2))
        return jnp.where(is_height, places, places * (limit / lengths))
    extent = jnp.sqrt(jnp.maximum(_squared(_center_positions(points)).max(), _MAX_EXTENT**2))
    scale = _MAX_EXTENT / extent
    return jnp.where(is_height, places + 2 * jnp.log(scale), places * scale)


def _center_positions(points: Points) -> Float[Array, "nodes flat"]:
    """Returns the positions relative to the centre of their bounding box."""
    positions = points[:, :-1]
    return positions - (positions.max(axis=0) + positions.min(axis=0)) / 2


def _points(state: State, graph: Graph) -> Points:
    """Gives each node's position, followed by its height."""
    places = state.places
    return jnp.where(_is_height(places), jnp.exp(places[:, -1:]), from_above(graph, places))


def _bounded(places: Points) -> Points:
    return jnp.where(_is_height(places), jnp.clip(places, lowest(places.shape[1] + 1), 0), places)


def _apart(points: Points, others: Int[Array, "count nodes"]) -> tuple[Array, Array, Array]:
    """Returns the differences of position, their squared lengths and the heights of `others`.

    The lengths include the node's own height, which keeps them positive.
    """
    apart = jnp.where(_is_height(points), points, take(points, others) - points)
    return apart, row_sums(apart**2)[0], take(points[:, -1], others)


def _update_rivals(
    graph: Graph, state: State, points: Points, random_bits: UInt32[Array, "_ nodes"]
) -> Int[Array, "rivals nodes"]:
    """Keeps the nearest of the known rivals, some relatives, and relatives' rivals.

    Random nodes are almost all far away, and would teach nothing.
    """
    count, known, bits = len(points), state.rivals, random_bits
    nodes, parents = jnp.arange(count), graph.parents

    def draw_rival(of: Array, bits: Array) -> Array:
        return take(known.ravel(), below(bits, len(known)) * count + jnp.minimum(of, count - 1))

    uncles = any_child(graph, any_ancestor(graph, nodes, bits[0:2], top=True), bits[2:4])
    child, sibling = any_child(graph, jnp.stack([nodes, parents]), bits[4:6])
    rival = draw_rival(nodes, bits[6])
    rival_child = any_child(graph, rival, bits[7])
    large = take(graph.ancestors, below(bits[8], len(graph.ancestors)))
    second_hand = draw_rival(jnp.stack([parents, sibling, child, rival]), bits[9:13])
    candidates = [uncles, second_hand, child, sibling, large, rival_child]
    if len(graph.extra_parents):  # Their caps grow over nodes that are no relatives in the tree.
        sources = [below(bits[13], count), uncles[1], rival_child, state.hardest]
        candidates += [
            draw_rival(jnp.stack(sources), bits[14:18]),
            take(state.hardest, jnp.stack([sibling, uncles[0], rival_child])),
            _search_large_caps(points, bits[18]),
        ]
    new = jnp.vstack(candidates)
    found = jnp.vstack([known, jnp.where(are_ancestors(graph, new), nodes, new)])
    _, sums, heights = _apart(points, found)
    keys = jnp.where(found == nodes, jnp.inf, sums / heights)

    def nearest(keys: Array, _: None) -> tuple[Array, Array]:
        least = keys.min(axis=0)
        best = jnp.where(keys == least, found, 0).max(axis=0)
        return jnp.where(found == best, jnp.inf, keys), jnp.where(least < jnp.inf, best, nodes)

    return jax.lax.scan(nearest, keys, length=len(known))[1].astype(known.dtype)


def _search_large_caps(
    points: Points, random_bits: UInt32[Array, " nodes"]
) -> Int[Array, "groups nodes"]:
    """Samples groups of nodes in proportion to height, and returns each node's nearest in each."""
    points, sample_size = jax.lax.stop_gradient(points), _CAP_GROUPS * _CAP_GROUP_SIZE
    priorities = points[:, -1] / (random_bits.astype(jnp.float32) + 1)
    sample = jax.lax.top_k(priorities, min(sample_size, len(points)))[1]
    groups = jnp.resize(sample, (_CAP_GROUP_SIZE, _CAP_GROUPS)).T
    positions, heights = _center_positions(points), points[:, -1:]
    squared_lengths, ones = _squared(positions), jnp.ones_like(heights)
    queries = jnp.hstack([positions, squared_lengths, ones])
    keys = jnp.hstack([-2 * positions, ones, squared_lengths]) / heights

    def search_group(group: Array) -> Array:
        ratios = jnp.maximum(matmul(take(keys, group), queries.T), 0).astype(jnp.float32)
        # The index rides in the low mantissa bits, since `min` is far faster than `argmin`.
        packed = jax.lax.bitcast_convert_type(ratios, jnp.int32) & -_CAP_GROUP_SIZE
        packed |= jnp.arange(_CAP_GROUP_SIZE, dtype=jnp.int32)[:, None]
        return take(group, packed.min(axis=0) % _CAP_GROUP_SIZE)

    return jax.lax.map(search_group, groups)


def _compute_gradient(
    points: Points,
    others: Int[Array, "count nodes"],
    is_real: Bool[Array, "count nodes"],
    hyperparameters: _Hyperparameters,
) -> tuple[Points, Float[Array, ""], Float[Array, "count nodes"]]:
    """Returns the gradient by position and log height, the mean loss, and the scores of `others`.

    A score is negative inside the other's cap, where `is_a` says yes. Each positive meets the
    rivals and the score 0 in a softmax. Direct parents and rivals also meet 0 alone.
    """
    apart, sums, heights = _apart(points, others)
    sharpness = hyperparameters.sharpness
    ranking_weights = hyperparameters.ranking_weights[:, None]
    boundary_weights = hyperparameters.boundary_weights[:, None]
    # `is_a` also needs an ancestor to be higher than its descendant.
    is_positive = np.arange(len(others))[:, None] < _POSITIVES
    is_by_height = is_positive & (points[:, -1] > sums)
    scores = sharpness * jnp.log(jnp.where(is_by_height, points[:, -1], sums) / heights)
    rival_logits = jnp.where(is_real[_POSITIVES:], -scores[_POSITIVES:], -jnp.inf)
    max_logit = jnp.maximum(rival_logits.max(axis=0), 0)
    rival_terms = jnp.exp(rival_logits - max_logit)
    partition = jnp.exp(-max_logit) + sum(rival_terms)
    log_partition = max_logit + jnp.log(partition)
    logits = jnp.where(is_real[:_POSITIVES], scores[:_POSITIVES], -jnp.inf)
    ranking_losses = ranking_weights * jax.nn.softplus(logits + log_partition)
    positive_losses = ranking_losses + boundary_weights * jax.nn.softplus(logits)
    losses = _RIVAL_BOUNDARY_WEIGHT * log_partition + sum(positive_losses)

    ranking_grads = ranking_weights * jax.nn.sigmoid(logits + log_partition)
    positive_grads = ranking_grads + boundary_weights * jax.nn.sigmoid(logits)
    partition_grad = sum(ranking_grads) + _RIVAL_BOUNDARY_WEIGHT
    rival_grads = -partition_grad * jnp.exp(rival_logits - log_partition)
    log_ratio_grads = sharpness * jnp.vstack([positive_grads, rival_grads])
    position_scales = jnp.where(is_by_height, 0, 2 * log_ratio_grads / sums)[..., None]
    is_height = _is_height(points)
    other_grads = jnp.where(is_height, -log_ratio_grads[..., None], position_scales * apart)
    own_height_grads = sum(jnp.where(is_by_height, log_ratio_grads, 0)[..., None])
    own_grads = jnp.where(is_height, own_height_grads, -sum(other_grads))
    flat_grads = other_grads.reshape(-1, points.shape[1])
    gradient = own_grads + segments.segment_sum(flat_grads, others.ravel(), len(points))
    return gradient, ordered_sum(losses) / len(points), scores


def _is_height(points: Points) -> Bool[np.ndarray, " spatial"]:
    return np.arange(points.shape[1]) == points.shape[1] - 1


def _squared(rows: Float[Array, "nodes width"]) -> Float[Array, "nodes 1"]:
    return row_sums(rows**2)[0][:, None]
