"""Settings for drawing words."""

from jaxembed.options.base import option, options_class
from jaxembed.options.hierarchy import HierarchyInputOptions
from jaxembed.options.load import LoadOptions, force_option


@options_class
class PlotOptions(HierarchyInputOptions, LoadOptions):
    """Which words are drawn."""

    top: int = option(6, "How many neighbours of each word to draw, from each table.", at_least=0)
    force: bool = force_option("the tables seem never to have been aligned")
