"""Settings for meta-embeddings."""

from typing import Any, ClassVar, Literal

from jaxembed.errors import InputError, named
from jaxembed.options.base import option, options_class
from jaxembed.options.load import COLUMNS_HELP, LoadOptions, header_option

_OTHER_NAMES = {"dae": "daeme", "cae": "caeme", "aae": "aaeme"}
# The paper's weights for DAEME's two reconstructions; its agreement weight is 1.
_PAPER_DAEME_WEIGHTS = 1.0, 5.0


@options_class
class MetaOptions(LoadOptions):
    """How sources are combined. Fields from `activation` on concern the autoencoders only."""

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "method": "aaeme",
            "vocabulary": "intersection",
            "whiten": False,
            "activation": "relu",
            "loss": "squared",
            "noise": 0.05,
            "loss_weights": "paper",
            "start": "random",
            "learning_rate": 0.001,
            "batch_size": 128,
            "epochs": 500,
            "patience": 0,
        }
    }
    UNSAVED: ClassVar[tuple[str, ...]] = ("columns", "header")

    method: Literal["gcca", "daeme", "caeme", "aaeme", "concat", "average", "svd"] = option(
        "gcca",
        "How to combine the sources. daeme, caeme and aaeme (or dae, cae and aae) train an "
        "autoencoder; the others need no training.",
    )
    vocabulary: Literal["union", "intersection"] = option(
        "union",
        "Which words to keep: all, predicting the vectors that a source lacks, or only those that "
        "every source has.",
    )
    case: Literal["fold", "exact"] = option(
        "fold",
        "How words are matched across sources: with fold, a source that lacks 'Paris' gives its "
        "'paris'.",
    )
    whiten: bool | None = option(
        None,
        "Even out the variance of each source's directions, and centre the result. By default on, "
        "except for concat, average and svd.",
    )
    whitening: float = option(
        0.8,
        "How far whitening goes: 1 makes all variances equal, which is best for similarity, and "
        "less keeps more analogies.",
        at_least=0,
        at_most=1,
        formerly=1.0,
    )
    dimension: int | None = option(
        None,
        "Numbers for each word in the result of gcca or svd, or in each of an autoencoder's codes. "
        "By default as many as in the widest source.",
        at_least=1,
        at_most=100_000,
    )
    fit_on: Literal["all", "shared"] = option(
        "all",
        "The words that the sources are measured on: all that each has, or those that all have.",
        formerly="shared",
    )
    columns: str | None = option(None, COLUMNS_HELP)
    header: bool | None = header_option()
    activation: Literal["relu", "leaky_relu", "tanh", "sigmoid", "linear"] = option(
        "relu", "The activation function of the encoders. Decoders are linear."
    )
    loss: Literal["squared", "cosine"] = option(
        "squared", "How the error in reconstructing a source is measured."
    )
    noise: float = option(
        0.05,
        "The fraction of input numbers that are set to 0, afresh in each step.",
        at_least=0,
        at_most=0.99,
    )
    source_noise: float = option(
        0.0,
        "The probability that a whole source is set to 0 for a word in training. Above 0, the "
        "autoencoder itself makes up for absent sources, in place of a regression.",
        at_least=0,
        at_most=0.9,
    )
    loss_weights: tuple[float, ...] | Literal["paper"] | None = option(
        None, "Each source's weight in the loss, as in 1,5. By default all 1.", at_least=0
    )
    agreement_weight: float = option(
        1.0, "How strongly daeme's loss draws a word's codes together.", at_least=0
    )
    start: Literal["linear", "random"] = option(
        "linear",
        "The weights to start from: the best linear autoencoder's, or small random ones as in the "
        "paper.",
    )
    learning_rate: float = option(0.001, "The learning rate of the Adam optimiser.", above=0)
    batch_size: int = option(512, "How many words each step trains on.", at_least=1)
    shares: int = option(
        4,
        "How many parts a step is cut into, and so the most devices that can work on it.",
        at_least=1,
        at_most=1024,
    )
    epochs: int = option(500, "The most passes over the words.", at_least=1)
    patience: int = option(
        3,
        "Stop after this many epochs that barely improve the loss on held-out words. Each of them "
        "lowers the learning rate. 0 holds nothing out and runs all epochs.",
        at_least=0,
    )
    seed: int = option(
        1, "Seed of all random choices: the same seed gives the same file.", at_least=0
    )

    def __post_init__(self) -> None:
        name = str(self.method).lower()
        object.__setattr__(self, "method", _OTHER_NAMES.get(name, name))
        super().__post_init__()
        if self.dimension and self.method in ("concat", "average"):
            raise InputError(
                f"{named('dimension')} does not apply to {self.method}; svd reduces the width"
            )

    @property
    def trains(self) -> bool:
        """Whether the method is an autoencoder."""
        return self.method in _OTHER_NAMES.values()

    @property
    def whitens(self) -> bool:
        """Whether the sources are whitened, with the default filled in."""
        return (self.trains or self.method == "gcca") if self.whiten is None else self.whiten

    def check_used(self) -> None:
        """Refuses settings that the method would ignore."""
        self.refuse_unused(["whitening"] * (not self.whitens), f"without {named('whiten')}")
        names = self.names()
        ignored = names[names.index("activation") :] if not self.trains else ["agreement_weight"]
        if self.method != "daeme":
            self.refuse_unused(ignored, f"with {named('method', self.method)}")

    def source_weights(self, sources: int) -> tuple[float, ...]:
        """The weight in the loss of each of so many sources, with the default filled in."""
        if self.loss_weights is None or self.loss_weights == "paper":
            published = self.loss_weights and (self.method, sources) == ("daeme", 2)
            return _PAPER_DAEME_WEIGHTS if published else (1.0,) * sources
        if len(self.loss_weights) != sources or not any(self.loss_weights):
            raise InputError(
                f"{named('loss_weights')} needs {sources} numbers, one a source, and not all 0"
            )
        return self.loss_weights
