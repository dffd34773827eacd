"""Settings for aligning languages."""

from typing import Literal

from jaxembed.errors import InputError, named
from jaxembed.options.base import option, options_class
from jaxembed.options.load import COLUMNS_HELP, LoadOptions, force_option, header_option

_DEFAULT_ROUNDS = 12


@options_class
class AlignOptions(LoadOptions):
    """How the map between two languages is fitted. Hyperbolic spaces always get an isometry."""

    method: Literal["auto", "cca", "procrustes", "rcsls"] = option(
        "auto",
        "How to fit the map. cca and procrustes (a rotation) are fast; rcsls refines cca by "
        "gradient steps; auto adds self-learning to that.",
    )
    self_learning: int | None = option(
        None,
        "The most rounds of adding pairs that the map itself finds to the dictionary. By default "
        f"{_DEFAULT_ROUNDS} with auto, else 0.",
        at_least=0,
    )
    keep_target: bool = option(False, "Leave the target's vectors as they are.")
    ratio: float | None = option(
        None,
        "The fraction of CCA's components to keep. By default all, except that method cca drops "
        "the weakest, which hold 3% of the variance.",
        above=0,
        at_most=1,
    )
    power: float | None = option(
        None,
        "Weights each CCA component by its correlation raised to this power. By default 1.",
        at_least=0,
    )
    ridge: float | None = option(
        None,
        "How strongly CCA is regularised, as a multiple of the mean variance. By default "
        "width / pairs, or before RCSLS up to 5 times that, and down to half with keep_target.",
        at_least=0,
    )
    frequent_words: int = option(
        40_000,
        "How many of each language's first words to draw on. RCSLS and the last round of "
        "self-learning search half of them, and earlier rounds a quarter.",
        at_least=10,
    )
    starts: int = option(
        64,
        "The maximum number of starts of the unsupervised search, which runs if the dictionary is "
        "weak, or if there is none and words spelt alike do not serve. 0 disables the search.",
        at_least=0,
        at_most=10_000,
    )
    seed: int = option(1, "Seed for choosing held-out pairs and starts.", at_least=0)
    columns: str | None = option(None, COLUMNS_HELP)
    header: bool | None = header_option()
    force: bool = force_option("the alignment fails its check")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method == "procrustes" and self.shapes_cca:
            names = f"{named('ratio')}, {named('power')} and {named('ridge')}"
            raise InputError(f"{names} apply to CCA, not to procrustes")

    @property
    def shapes_cca(self) -> bool:
        """Whether any of CCA's own settings was given."""
        return (self.ratio, self.power, self.ridge) != (None, None, None)

    @property
    def rounds(self) -> int:
        """The most rounds of self-learning, with the default filled in."""
        if self.self_learning is not None:
            return self.self_learning
        return _DEFAULT_ROUNDS if self.method == "auto" else 0
