"""Settings for fitting subwords."""

from jaxembed.errors import InputError, named
from jaxembed.options.base import Options, option, options_class

LONGEST_NGRAM = 32
TRAINED_BLEND = 0.8


@options_class
class SubwordOptions(Options):
    """Whether and how a table gets vectors for character n-grams."""

    subwords: bool = option(
        False,
        "Fit vectors for character n-grams, from which unseen and misspelt words get theirs. Only "
        "a .safetensors file holds them.",
    )
    subword_blend: float | None = option(
        None,
        "What fraction of the way each known word is turned to what its n-grams predict. By "
        f"default {TRAINED_BLEND} after training, and 0 for vectors that were given.",
        at_least=0,
        at_most=1,
    )
    shortest_ngram: int = option(
        3, "The fewest characters of an n-gram.", at_least=1, at_most=LONGEST_NGRAM
    )
    longest_ngram: int = option(
        6, "The most characters of an n-gram.", at_least=1, at_most=LONGEST_NGRAM
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.subwords:
            self.refuse_unused(SubwordOptions.names(), f"without {named('subwords')}")
        if self.shortest_ngram > self.longest_ngram:
            raise InputError(f"{named('shortest_ngram')} must be at most {named('longest_ngram')}")
