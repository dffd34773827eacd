"""`jaxembed plot`"""

import logging

from jaxembed.cli import words
from jaxembed.cli.flags import Flags
from jaxembed.errors import InputError
from jaxembed.options import PlotOptions

_log = logging.getLogger(__name__)


def define(flags: Flags) -> None:
    flags.add("output", str, "The .png or .svg file to write.", required=True)
    flags.add("vectors", list, "Draws the words from this file. Repeat for aligned languages.")
    flags.add_input(
        "map", "Draws the canonical correlations of this map from align.", required=False
    )
    flags.add_input(
        "hierarchy",
        "Draws this file of a child and its parent per line, or the part below some words. With "
        "--vectors, marks the links that those miss.",
        required=False,
    )
    flags.add("loss_log", list, "Draws this loss curve. Repeat to compare runs.")
    flags.add_options(PlotOptions)
    words.define(flags)


def run(flags: Flags) -> None:
    options = flags.options(PlotOptions)
    of_words = flags["vectors"] or flags["hierarchy"]
    if sum(map(bool, [of_words, flags["map"], flags["loss_log"]])) != 1:
        raise InputError("give one of --vectors, --hierarchy, --map and --loss_log")
    if flags.arguments and not of_words:
        raise InputError(f"unexpected argument {flags.arguments[0]!r}; words go with --vectors")
    if not of_words:
        options.refuse_unused(options.names(), "without --vectors")
    from jaxembed.workflows.plot.curves import plot_correlations, plot_loss
    from jaxembed.workflows.plot.trees import plot_hierarchy
    from jaxembed.workflows.plot.words import plot_words

    if flags["hierarchy"]:
        vectors, *others = flags["vectors"] or [None]
        if others:
            raise InputError("--hierarchy goes with one --vectors")
        below = flags.arguments
        plot_hierarchy(flags["hierarchy"], flags["output"], options, below=below, vectors=vectors)
    elif flags["vectors"]:
        plot_words(flags["vectors"], words.given(flags), flags["output"], options)
    elif flags["map"]:
        plot_correlations(flags["map"], flags["output"])
    else:
        plot_loss(flags["loss_log"], flags["output"])
    _log.info("wrote %s", flags["output"])
