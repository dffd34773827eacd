"""Draws a hierarchy on the Poincare disc."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxembed import hierarchy
from jaxembed.errors import InputError, named
from jaxembed.hierarchy.graph import spans
from jaxembed.host.embeddings import Embeddings
from jaxembed.host.taxonomy import Taxonomy
from jaxembed.host.words import listed, spelt
from jaxembed.io import files
from jaxembed.io.taxonomies.reading import Hierarchy, read_taxonomy
from jaxembed.io.vectors.loading import Vectors
from jaxembed.options import PlotOptions
from jaxembed.workflows.plot import figures
from jaxembed.workflows.plot.figures import Mark
from jaxembed.workflows.query.relatives import is_a_scores, open_hierarchy
from jaxembed.workflows.query.results import Words
from jaxembed.workflows.runtime import repeatable

_MOST_NODES = 2000
# A subtree with at most this fraction of the leaves is drawn in one colour.
_COLOURED = 1 / 10
_RIM, _POINTS_PER_LINK = 0.995, 40


def plot_hierarchy(
    pairs: Hierarchy,
    output: files.PathLike | None = None,
    options: PlotOptions | None = None,
    *,
    below: Words = (),
    vectors: Vectors | None = None,
    **settings: Any,
) -> Any:
    """Draws a hierarchy on the Poincare disc, with every node named and its leaves around the rim.

    Args:
        pairs: Children and their parents, as for `read_hierarchy`.
        output: A `.png` or `.svg` file to save the picture in.
        options: How to read the file and any table.
        below: Draws only these nodes and their descendants.
        vectors: A table, as for `load`. Links that its `is_a` scores miss are marked.
        **settings: Any field of `PlotOptions`, such as `columns="2,1"`.

    Returns:
        The matplotlib figure.

    >>> figure = jaxembed.plot_hierarchy({"cat": "pet", "dog": "pet", "pet": "animal"})
    """
    options = PlotOptions.of(options, **settings)
    options.refuse_unused(["top", "force"], "on a hierarchy")
    options.refuse_unused(["limit", "geometry"] * (vectors is None), f"without {named('vectors')}")
    figures.check_output(output, [pairs, vectors])
    taxonomy = _part(read_taxonomy(pairs, options), spelt(listed(below)))
    if len(taxonomy) > _MOST_NODES:
        raise InputError(
            f"{len(taxonomy):,} nodes are past the limit of {_MOST_NODES:,} for a picture; "
            "name a node to draw only what is below it"
        )
    points, groups = _layout(taxonomy)
    links = np.array(
        [(node, up) for node in range(len(taxonomy)) for up in taxonomy.direct_parents(node)], int
    ).reshape(-1, 2)
    kinds = np.where(taxonomy.parents[links[:, 0]] == links[:, 1], "parent", "further parent")
    if vectors is not None:
        table = open_hierarchy(vectors, options)
        narrow, broad = table[taxonomy.names][links.T]
        kinds = np.where(is_a_scores(narrow, broad, table.factors) > 0, kinds, "missed")
    inner = taxonomy.descendant_counts > 0
    marks = [Mark(name, groups[n], 0, inner[n]) for n, name in enumerate(taxonomy.names)]
    drawn = zip(_geodesics(points[links]), groups[links[:, 0]], kinds, strict=True)
    return figures.tree(marks, points, list(map(figures.Link._make, drawn)), output)


def _part(taxonomy: Taxonomy, tops: list[str]) -> Taxonomy:
    if not tops:
        return taxonomy
    names = Embeddings(taxonomy.names, np.ones((len(taxonomy), 1)))  # To match them as words.
    kept = np.zeros(len(taxonomy), bool)
    kept[names.vectors_of(tops, required=True).rows] = True
    kept[taxonomy.owners[kept[taxonomy.ancestors]]] = True
    if not len((part := taxonomy.among(kept)).ancestors):
        raise InputError(f"there is nothing below {tops[0]!r}")
    return part


def _layout(taxonomy: Taxonomy) -> tuple[Float[np.ndarray, "nodes 2"], Int[np.ndarray, " nodes"]]:
    """Gives the nodes' points, with an equal angle for each leaf, and their colours' numbers."""
    count, parents = len(taxonomy), taxonomy.parents
    is_end = np.bincount(parents, minlength=count + 1)[:count] == 0
    graph = hierarchy.graph(*taxonomy.arrays)
    starts, widths = map(np.asarray, repeatable.jit(spans)(graph, np.float32(is_end)))
    angles = 2 * math.pi * (starts + widths / 2) / is_end.sum()
    levels_below = np.zeros(count)
    np.maximum.at(levels_below, taxonomy.ancestors, taxonomy.depths[taxonomy.owners])
    depths = taxonomy.depths + (np.sum(parents == count) > 1)  # One root alone gets the centre.
    levels_below = np.maximum(levels_below - taxonomy.depths, 0)
    radii = _RIM * np.sqrt(depths / (depths + levels_below))
    heads = np.arange(count)
    for node, parent in enumerate(parents.tolist()):
        if parent < count and (is_end[node] or widths[parent] <= _COLOURED * is_end.sum()):
            heads[node] = heads[parent]
    groups = np.unique(angles[heads], return_inverse=True)[1]
    return radii[:, None] * np.c_[np.cos(angles), np.sin(angles)], groups


def _geodesics(ends: Float[np.ndarray, "links 2 2"]) -> Float[np.ndarray, "links points 2"]:
    """Moves each link's parent to the centre, where the shortest path is straight, and back."""
    child, parent = (ends @ [1, 1j]).T[..., None]
    straight = np.linspace(0, 1, _POINTS_PER_LINK) * (child - parent) / (1 - parent.conj() * child)
    curved = (straight + parent) / (1 + parent.conj() * straight)
    return np.stack([curved.real, curved.imag], axis=-1)
