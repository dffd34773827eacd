"""Settings for finding neighbours and solving analogies."""

from jaxembed.options.base import option, options_class
from jaxembed.options.load import LoadOptions


def variant_option() -> int:
    """The choice between the two hyperbolic analogies, which `evaluate` has too."""
    text = (
        "How 'a is to b as c is to ?' is solved in hyperbolic space: 1 repeats the step from a to "
        "b at c, and 2 repeats the step from a to c at b."
    )
    return option(1, text, at_least=1, at_most=2)


@options_class
class NeighborOptions(LoadOptions):
    """How many words a query gives."""

    top: int = option(10, "How many words to list for each query.", at_least=1)


@options_class
class AnalogyOptions(NeighborOptions):
    """How an analogy is solved."""

    variant: int = variant_option()
