"""Embeds a hierarchy in hyperbolic space, and checks the result."""

import dataclasses
import logging
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxembed import hierarchy
from jaxembed.errors import named
from jaxembed.host import distances, memory, ranks
from jaxembed.host.edges import Edges
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.printing import counted
from jaxembed.host.taxonomy import Taxonomy
from jaxembed.io import files, outputs
from jaxembed.io.native import SUFFIX as NATIVE
from jaxembed.io.taxonomies.reading import Hierarchy, read_taxonomy
from jaxembed.io.vectors import saving
from jaxembed.io.vectors.names import OutputName
from jaxembed.options import HierarchyOptions
from jaxembed.workflows.runtime import repeatable
from jaxembed.workflows.runtime.compiling import Program
from jaxembed.workflows.runtime.progress import step_bar

_log = logging.getLogger(__name__)

_NODE_STEPS, _FEWEST_STEPS, _MOST_STEPS, _WARM_UP_STEPS = 12_000_000, 100, 300, 10
# The construction ignores second parents, so only training fits them, and it needs more steps.
_MIN_EXTRA_PARENT_FRACTION = 0.001
_MAX_EXTRA_PARENT_STEPS = 450
_RATE, _RATE_ON_A_LINE = 0.3, 0.01
# A CPU maps fresh working memory for each call, which takes as long as a step.
_STEPS_PER_CALL = 10
_NUMBERS_PER_COORDINATE = 40
_CHECKED_NODES = 1000
_MIN_MAP = 0.7


def embed_hierarchy(
    pairs: Hierarchy,
    options: HierarchyOptions | None = None,
    *,
    output: files.PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Embeddings:
    """Gives each node of a hierarchy a hyperbolic vector, whose nearest others are its ancestors.

    Args:
        pairs: Children and their parents, as for `read_hierarchy`.
        options: The dimension, and how long to train.
        output: A vector file to write, or a prefix for both a `.safetensors` and a `.vec` file.
            Only the first format keeps the edges.
        progress: Whether to draw a progress bar on stderr.
        **settings: Any field of `HierarchyOptions`, such as `dimension=6`.

    Returns:
        The table, with the hierarchy's direct edges. Nodes with more descendants come first.

    >>> table = jaxembed.embed_hierarchy({"cat": "pet", "dog": "pet", "pet": "animal"})
    >>> table
    Embeddings(4 words x 11, lorentz)
    >>> [found.word for found in jaxembed.broader(table, "cat")["cat"]]
    ['pet', 'animal']
    """
    options = HierarchyOptions.of(options, **settings)
    output_paths = _list_output_paths(output)
    outputs.check_paths(output_paths, [pairs])
    taxonomy = read_taxonomy(pairs, options)
    order = np.argsort(-taxonomy.descendant_counts, kind="stable")
    words = [taxonomy.names[node] for node in order.tolist()]
    for path in output_paths:
        saving.check_words(words, path)
    needed = _NUMBERS_PER_COORDINATE * len(words) * options.dimension
    memory.require(needed, f"{len(words):,} nodes", f"lower {named('dimension')}")
    _log.info(
        f"embeds {len(words):,} nodes, with {counted(np.sum(taxonomy.depths == 0), 'root')}, "
        f"{taxonomy.depths[-1] + 1:,} levels and {counted(len(taxonomy.ancestors), 'pair')} of a "
        "node and an ancestor"
    )
    rows = _trained(taxonomy, options, progress)
    edges = taxonomy.compute_direct_edges()
    table = Embeddings(words, rows[order], "lorentz", edges=np.argsort(order)[edges])
    _report_quality(taxonomy, Embeddings(taxonomy.names, rows, "lorentz"), edges)
    # The first file gets the edges, or a warning that its format cannot hold them.
    tables = zip(output_paths, [table, dataclasses.replace(table, edges=None)], strict=False)
    outputs.write_files({path: saving.writer(each, path) for path, each in tables})
    if output_paths:
        _log.info("wrote %s: %r", " and ".join(map(str, output_paths)), table)
    return table


def _list_output_paths(output: files.PathLike | None) -> list[files.PathLike]:
    if output is None or outputs.is_stream(output):
        return files.paths_among(output)
    return list(
        dict.fromkeys(OutputName.of(output, suffix).vectors() for suffix in (NATIVE, ".vec"))
    )


def _trained(
    taxonomy: Taxonomy, options: HierarchyOptions, progress: bool
) -> Float[np.ndarray, "nodes dimension"]:
    # On a line, subtrees cannot pass each other, and steps blur the construction's exact caps.
    on_a_line = options.dimension == 3
    host_graph = hierarchy.graph(*taxonomy.arrays)
    has_extra_parents = len(host_graph.extra_parents) > _MIN_EXTRA_PARENT_FRACTION * len(taxonomy)
    max_steps = _MAX_EXTRA_PARENT_STEPS if has_extra_parents else _MOST_STEPS
    usual = int(np.clip(_NODE_STEPS // len(taxonomy), _FEWEST_STEPS, max_steps))
    steps = usual * (not on_a_line) if options.steps is None else options.steps
    options.refuse_unused(["learning_rate"] * (not steps), f"without {named('steps')}")
    rate = np.float32(options.learning_rate or (_RATE_ON_A_LINE if on_a_line else _RATE))
    graph, seed = jax.device_put(host_graph), np.uint32(options.seed)
    start = Program(repeatable.jit(_start, "dimension"), seed, graph, options.dimension)
    firsts, examples = range(0, steps, _STEPS_PER_CALL), (seed, start.outputs, graph, rate, 0, 0)
    if steps:
        advance = Program(repeatable.jit(_advance), *examples)
    finish = Program(repeatable.jit(hierarchy.vectors), start.outputs, graph)
    state = start(seed, graph)
    for first in step_bar(firsts, "refining", len(firsts), progress):
        state = jax.block_until_ready(advance(seed, state, graph, rate, first, steps))
    return np.asarray(finish(state, graph))


def _start(seed: Array, graph: hierarchy.Graph, dimension: int) -> hierarchy.State:
    return hierarchy.init(_key(seed, 0), graph, dimension)


def _advance(
    seed: Array,
    state: hierarchy.State,
    graph: hierarchy.Graph,
    rate: Array,
    first: Array,
    steps: Array,
) -> hierarchy.State:
    """Takes a fixed number of steps, so that no host waits. Any past the last move nothing."""

    def step(place: Array, state: hierarchy.State) -> hierarchy.State:
        number = first + place
        scale = jnp.minimum((number + 1) / _WARM_UP_STEPS, 1) * jnp.maximum(1 - number / steps, 0)
        return hierarchy.step(_key(seed, number + 1), state, graph, rate * scale)[0]

    return jax.lax.fori_loop(0, _STEPS_PER_CALL, step, state)


def _key(seed: Array, number: Array | int) -> PRNGKeyArray:
    """Joins the two as they are. The model hashes its keys, and `fold_in` is slow to compile."""
    return jax.random.wrap_key_data(jnp.stack([seed, jnp.uint32(number)]), impl="threefry2x32")


def _report_quality(taxonomy: Taxonomy, table: Embeddings, edges: Edges) -> None:
    """Logs the vectors' ranking and is-a metrics on a sample of nodes, and warns of a low MAP."""
    nodes = ranks.viewers(np.diff(taxonomy.starts) > 0, _CHECKED_NODES)
    mean_rank, map_score = ranks.score(taxonomy, nodes, ranks.by_distance(taxonomy, table, nodes))
    ranking = f"mean rank {mean_rank:,.2f} and MAP {map_score:.3f} on {counted(len(nodes), 'node')}"
    if map_score >= _MIN_MAP:
        _log.info(ranking)
    else:
        advice = f"raise {named('dimension')} or {named('steps')}"
        _log.warning(f"the vectors hold the hierarchy poorly, with {ranking}; {advice}")
    precision, recall = ranks.compute_is_a_metrics(taxonomy, table, nodes)
    edge_scores = distances.score_is_a_pairs(distances.Points.of(table.vectors, 1), edges)
    _log.info(
        f"is-a from the vectors alone has precision {precision:.4f} and recall {recall:.4f} on "
        f"those nodes, and says yes to {np.sum(edge_scores > 0):,} of "
        f"{counted(len(edges), 'direct edge')}"
    )
