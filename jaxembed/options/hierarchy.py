"""Settings for embedding a hierarchy, and for asking about one."""

from typing import Literal

from jaxembed.options.base import Options, option, options_class
from jaxembed.options.load import LoadOptions, header_option

LayoutName = Literal["auto", "pairs", "lists", "paths"]


@options_class
class HierarchyInputOptions(Options):
    """How a hierarchy's table is read."""

    columns: str | None = option(
        None,
        "Which columns of a hierarchy's table hold the child and the parent: numbers from 1 or the "
        "header's labels, as in 2,1. One column holds paths, and more than two the levels of a "
        "path. By default they are inferred.",
    )
    header: bool | None = header_option("a hierarchy's table")
    layout: LayoutName = option(
        "auto",
        "How a hierarchy's table gives parents. pairs: each cell is one name. lists: a cell, or "
        "all columns after the child's, list several parents. paths: a cell, or all columns, give "
        "the path from the root.",
    )


@options_class
class HierarchyOptions(HierarchyInputOptions):
    """How a hierarchy is embedded."""

    dimension: int = option(
        11, "The numbers in each vector, time included.", at_least=3, at_most=1024
    )
    steps: int | None = option(
        None,
        "Gradient steps after the construction; each moves every node. By default from 300 for a "
        "small tree, or 450 if nodes have several parents, to 100 for a large hierarchy, and "
        "none in dimension 3.",
        at_least=0,
    )
    learning_rate: float | None = option(
        None,
        "The first steps' length, as a fraction of a node's own scale. By default 0.3, or 0.01 in "
        "dimension 3.",
        above=0,
        at_most=1,
    )
    seed: int = option(
        1, "Seed of all random choices: the same seed gives the same file.", at_least=0
    )


@options_class
class IsAOptions(LoadOptions):
    """How the `is_a` command reads its table and its file of pairs."""

    columns: str | None = option(
        None,
        "Which columns of --pairs hold the narrow and the broad term: numbers from 1 or the "
        "header's names, as in 2,1. By default they are recognised.",
    )
    header: bool | None = header_option("--pairs")


@options_class
class RelativeOptions(LoadOptions):
    """How many broader or narrower terms a query gives."""

    top: int | None = option(None, "The most terms to list for each. By default all.", at_least=1)
