"""Settings for translating words between aligned tables."""

from typing import Literal

from jaxembed.options.base import option, options_class
from jaxembed.options.load import LoadOptions, force_option

Retrieval = Literal["csls", "nearest"]


def retrieval_option() -> Retrieval:
    """The choice of how translations are ranked, which `evaluate` has too."""
    text = (
        "How translations are ranked: nearest takes the most similar words, and csls also marks "
        "down words that are similar to everything."
    )
    return option("csls", text)


def spelling_option() -> bool:
    """The switch for ranking by spelling too, which `evaluate` has as well."""
    return option(
        False, "Also favour translations that are spelt like the word, as in related languages."
    )


@options_class
class TranslateOptions(LoadOptions):
    """How translations are found."""

    top: int = option(5, "How many translations to list for each word.", at_least=1)
    retrieval: Retrieval = retrieval_option()
    spelling: bool = spelling_option()
    force: bool = force_option("the two tables seem never to have been aligned")
