"""Settings for computing documents' vectors."""

from typing import Literal

from jaxembed.options.base import option, options_class
from jaxembed.options.load import LoadOptions, known_only_option
from jaxembed.options.text import TextOptions, TokenizerName


@options_class
class EmbedOptions(LoadOptions, TextOptions):
    """How documents are read, and how their words' vectors are combined."""

    tokenizer: TokenizerName = option(
        "auto",
        "How text is split. whitespace keeps all that lies between spaces. words lower-cases and "
        "drops punctuation. auto follows the table, and takes punctuation off words that it lacks. "
        "If the table records no tokenizer, all but whitespace match rows such as new_york.",
    )
    weighting: Literal["frequency", "equal"] = option(
        "frequency", "Whether frequent words count less, or all count alike."
    )
    center: bool = option(
        True,
        "Average the words' directions, less the direction that all text has. With --nocenter, "
        "average the vectors as they are.",
    )
    known_only: bool = known_only_option()
