"""Settings for converting vectors."""

from typing import Literal

from jaxembed.errors import InputError, named
from jaxembed.options.base import option, options_class
from jaxembed.options.load import LoadOptions
from jaxembed.options.subwords import SubwordOptions


@options_class
class ConvertOptions(SubwordOptions, LoadOptions):
    """The coordinates of hyperbolic vectors, before and after a conversion, and any subwords."""

    model: Literal["hyperboloid", "ball", "tangent"] | None = option(
        None,
        "The coordinates to write hyperbolic vectors in: on the hyperboloid, in the Poincare ball, "
        "or as tangent vectors at the origin. By default they stay as they are.",
    )
    input_model: Literal["ball", "tangent"] | None = option(
        None,
        "Says that the input holds ball or tangent coordinates, which only a native file records.",
    )
    factors: int = option(1, "How many hyperboloids a row of such an input stands for.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.input_model and not self.model:
            raise InputError(f"{named('input_model')} needs a {named('model')} to convert to")
        if self.factors > 1 and not self.input_model:
            raise InputError(
                f"{named('factors')} describes an {named('input_model')}; hyperboloids show their "
                "own"
            )
