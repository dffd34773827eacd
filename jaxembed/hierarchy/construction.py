"""Builds a first embedding of a hierarchy's tree from the top down, without training.

A node has a flat *position* and a *height* `h`, nearly as in the half-space model. Seen from low
down, it is nearer than the origin from within `sqrt(h)` of its position: its *cap*. Ancestors rank
first if each cap holds its node's descendants, and no others.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxembed.core import hashing
from jaxembed.core.gather import take
from jaxembed.hierarchy.graph import Graph, from_above, from_below, spans

# The roots' distance from the origin's position, and the least that a level shrinks by.
_TOP_SCALE, _SHRINK = 0.15, 0.35


def constructed(
    key: PRNGKeyArray, graph: Graph, dimension: int
) -> tuple[Float[Array, "nodes flat"], Float[Array, "nodes 1"]]:
    """Gives each node's offset from its parent's position, and the logarithm of its height."""
    return _lined_up(graph) if dimension == 3 else _scattered(key, graph, dimension - 2)


def lowest(dimension: int) -> float:
    """The logarithm of a leaf's height, or about minus its radius. A line needs finer caps."""
    return -24.0 if dimension == 3 else -20.0


def _scattered(key: PRNGKeyArray, graph: Graph, flat: int) -> tuple[Array, Array]:
    """Sends each child a random way. One with most of its parent's subtree stays near and large."""
    count, parents = len(graph.children), graph.parents
    sizes = from_below(graph, jnp.ones((count, 1)))
    share = sizes / take(jnp.pad(sizes, [(0, 1), (0, 0)], constant_values=count + 1), parents)
    shrink = jnp.log(_SHRINK + (1 - _SHRINK) * share**2)
    scales = _TOP_SCALE * jnp.exp(from_above(graph, shrink))
    places = jnp.arange(count * flat, dtype=jnp.uint32).reshape(count, flat)
    ways = hashing.uniform(hashing.salt(key), places) - (0.5 - 2**-25)  # Never exactly 0.
    ways *= lax.rsqrt(jnp.sum(ways**2, axis=1, keepdims=True))
    offsets = scales * jnp.exp(-shrink) * jnp.sqrt(1 - share) * ways
    return offsets, jnp.where(sizes > 1, 2 * jnp.log(scales), -jnp.inf)


def _lined_up(graph: Graph) -> tuple[Array, Array]:
    """A line has only two ways to go, so each subtree gets a stretch of it as its cap."""
    count = len(graph.children)
    starts, widths = spans(graph, jnp.ones(count))
    middles, halves = (starts + widths / 2) / count - 0.5, widths / (2 * count)
    offsets = middles - take(jnp.pad(middles, (0, 1)), graph.parents)
    return offsets[:, None], 2 * jnp.log(halves)[:, None]
