"""Settings of the skip-gram trainer."""

import math
from typing import Any, ClassVar, Literal

from jaxembed.errors import InputError, named
from jaxembed.options.base import GeometryName, Options, option, options_class
from jaxembed.options.subwords import SubwordOptions
from jaxembed.options.text import CorpusOptions

# Beyond this distance from the origin, float32 Minkowski products are mostly rounding error.
MAX_RADIUS = 8.0
# A score multiplies the rounding error of a product by the scale.
_MAX_SCALE = 1000.0
# Trained shifts lie at most about this far above chance. A higher one would blow words apart.
_MAX_FIRST_SPREAD = 6.0
# Trained words lie within about this distance of the origin, in units of 1 / sqrt(scale).
_TRAINED_RADIUS = 6.0
_MAX_COORDINATE_BOUND = 128.0
_EUCLIDEAN_COORDINATE_BOUND = 16.0


@options_class
class ModelOptions(Options):
    """The space, the objective and the update: what `skipgram.step` is compiled for."""

    geometry: GeometryName = option(
        "lorentz", "The space that the vectors live in: hyperbolic or flat."
    )
    dimension: int = option(
        100,
        "Numbers stored for each word. Each hyperboloid spends one of them on its time coordinate.",
        at_least=1,
        at_most=100_000,
    )
    factors: int = option(
        1,
        "How many hyperboloids each word has a point on. They divide the dimension equally.",
        at_least=1,
        at_most=1000,
    )
    window_size: int = option(
        5, "How many words on each side of a word are its context.", at_least=1, at_most=250
    )
    window_weighting: Literal["linear", "flat"] = option(
        "linear", "Whether farther context words count less, as in word2vec, or all count alike."
    )
    number_negatives: int = option(
        4,
        "How many random words a word is pushed away from, for each context word that it is drawn "
        "to. It is only a weight, and costs no time.",
        at_least=1,
    )
    distribution_power: float | None = option(
        None,
        "A word serves as a negative in proportion to its count raised to this power. By default, "
        "in proportion to what subsampling keeps of it.",
        at_least=-2,
        at_most=2,
    )
    scale: float | None = option(
        None,
        "How flat the hyperbolic space is: its curvature is -1 / scale. Points are stored on the "
        "unit hyperboloid all the same. By default a fifth of its dimension, and at least 1.",
        at_least=0.01,
        at_most=_MAX_SCALE,
        formerly=1.0,
    )
    shift: float | None = option(
        None, "A fixed number to add to the score of every pair of words. By default it is learned."
    )
    shift_rate: float = option(
        1.0,
        "The most that a learned shift changes in one step. At 0 it is fixed: by default at 3, "
        "more with factors, and -3.5 in Euclidean space.",
        at_least=0,
        at_most=1,
        formerly=0.0,
    )
    weight_decay: float | None = option(
        None,
        "How hard words are drawn to the origin, rare ones most, which keeps them from fitting "
        "noise. By default 0.04 in Euclidean space; hyperbolic space needs none.",
        at_least=0,
        at_most=10,
        formerly=0.0,
    )
    even_out: float | None = option(
        None,
        "What fraction of the way to the median radius a finished hyperbolic word is moved, so "
        "that no rare word is near to everything. By default about half, less in few dimensions "
        "and more with factors.",
        at_least=0,
        at_most=1,
        formerly=0.0,
    )
    init_std_dev: float = option(
        0.02,
        "Standard deviation of each coordinate of the random starting vectors, times the root of "
        "scale.",
        above=0,
    )
    max_step_size: float = option(
        1.0,
        "The farthest that a word may move in one step, times the root of scale.",
        above=0,
        at_most=80,
    )
    damping: float = option(
        0.4,
        "How much to shorten the step of a word that many pairs act on at once, so that it does "
        "not overshoot.",
        at_least=0,
    )
    rate_power: float = option(
        0.5,
        "How much faster rare words learn: a word seen n times an epoch gets the learning rate "
        "times (100 / n) to this power.",
        at_least=0,
        at_most=1,
    )
    negative_group: int = option(
        32,
        "How many tokens, from unrelated places in the text, serve as each other's negatives.",
        at_least=2,
        at_most=4096,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.geometry == "euclidean":
            neutral = {"factors": 1, "scale": 1, "even_out": 0}
            for name in (n for n in neutral if getattr(self, n) not in (None, neutral[n])):
                flat = named("geometry", "euclidean")
                raise InputError(f"{named(name)} applies to hyperboloids, not to {flat}")
            return
        if self.dimension % self.factors or self.dimension < 2 * self.factors:
            raise InputError(
                f"{named('dimension', self.dimension)} must give each of "
                f"{named('factors', self.factors)} the same number of coordinates, and at least 2"
            )
        radius = self.init_std_dev * math.sqrt(
            self._space_dimension / self.factors / self.score_scale
        )
        if radius > MAX_RADIUS:
            raise InputError(
                f"{named('init_std_dev', self.init_std_dev)} starts points {radius:.3g} from the "
                f"origin, past the {MAX_RADIUS:g} that float32 can train at; lower it"
            )

    @property
    def score_scale(self) -> float:
        """The scale, with the default filled in."""
        if self.geometry == "euclidean":
            return 1.0
        # Words spread with the root of the dimension, so this keeps them at one radius.
        return self.scale or min(max(self._space_dimension / 5, 1.0), _MAX_SCALE)

    @property
    def decay(self) -> float:
        """The weight decay, with the default filled in."""
        default = 0.04 if self.geometry == "euclidean" else 0.0
        return default if self.weight_decay is None else self.weight_decay

    @property
    def evening(self) -> float:
        """`even_out`, with the default filled in."""
        if self.geometry == "euclidean":
            return 0.0
        # In few dimensions the radius is much of what a word knows, and makes no hubs.
        most = 0.6 if self.factors == 1 else 0.9  # A product makes more.
        default = most * self._space_dimension / (self._space_dimension + 20)
        return default if self.even_out is None else self.even_out

    @property
    def grid_spacing(self) -> float:
        """The power of two that coordinates are rounded to. Sums up to 2^24 times it are exact."""
        root = math.sqrt(self.score_scale)
        bound = min(2 * math.sinh(_TRAINED_RADIUS / root), _MAX_COORDINATE_BOUND)
        bound = _EUCLIDEAN_COORDINATE_BOUND if self.geometry == "euclidean" else bound
        # The first updates are a small fraction of the initial coordinates, and must not vanish.
        spacing = min(bound * 2**-24, self.init_std_dev / root * 2**-11)
        return 2.0 ** max(math.ceil(math.log2(spacing)), -64)

    @property
    def _space_dimension(self) -> int:
        return self.dimension - self.factors

    @property
    def learns_shift(self) -> bool:
        """Whether training changes the shift."""
        return self.shift is None and self.shift_rate > 0

    def first_shift(self, length: float | None = None) -> float:
        """The shift that training starts with, if the spatial part of rows is about so long."""
        if self.shift is not None:
            return self.shift
        if self.learns_shift:
            # Unrelated words then score the log odds of a pair against the negatives.
            chance = -math.log(self.number_negatives)
            if self.geometry == "euclidean":
                return chance
            random_spread = self.init_std_dev**2 * self._space_dimension
            spread = random_spread if length is None else self.score_scale * length**2
            return chance + self.factors + min(spread, _MAX_FIRST_SPREAD)
        if self.geometry == "euclidean":
            return -3.5
        # A word scores 2 with itself, and up to 6 where wide products were found to gain.
        width_bonus = min(max(self.dimension - 20, 0) / 20, 4)
        return self.factors + 2 + (1 - 1 / self.factors) * width_bonus


@options_class
class SkipgramOptions(SubwordOptions, CorpusOptions, ModelOptions):
    """Everything that decides a training run."""

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {
            "epochs": 3,
            "t_count": 170,
            "window_size": 3,
            "start_lr": 0.09,
            "damping": 0.3,
            "number_negatives": 5,
        },
        "minkowski": {
            "tokenizer": "whitespace",
            "min_count": 5,
            "t": 1e-4,
            "start_lr": 0.05,
            "end_lr": 0.05,
            "burnin_lr": 0.05,
            "max_step_size": 2.0,
            "dimension": 100,
            "window_size": 5,
            "init_std_dev": 0.1,
            "burnin_epochs": 0,
            "epochs": 5,
            "number_negatives": 5,
            "distribution_power": 0.5,
            "window_weighting": "flat",
            "rate_power": 0.0,
            "damping": 0.25,
            "scale": 1.0,
            "shift_rate": 0.0,
            "weight_decay": 0.0,
            "even_out": 0.0,
        },
    }
    UNSAVED: ClassVar[tuple[str, ...]] = ("checkpoint_interval",)

    min_count: int = option(5, "Words that occur fewer times are left out.", at_least=0)
    t: float | None = option(
        None,
        "Words that make up more than this fraction of the text are randomly thinned out; 0 keeps "
        "all. By default t_count / tokens, and at least 1e-5.",
        at_least=0,
    )
    t_count: int = option(
        400, "Sets t for a text of any length: words seen more often are thinned out.", at_least=1
    )
    epochs: int = option(5, "How many passes to make over the corpus.", at_least=0, at_most=100_000)
    start_lr: float = option(0.05, "The learning rate at the start of those passes.", above=0)
    end_lr: float = option(0.0, "The learning rate at their end.", at_least=0)
    burnin_epochs: int = option(
        0,
        "Extra passes to make first, with a tenth of the negatives and at least 1.",
        at_least=0,
        at_most=100_000,
    )
    burnin_lr: float = option(0.01, "The learning rate during those extra passes.", above=0)
    keep_start: float = option(
        0.99,
        "How firmly words keep their start_from vectors: they learn at the rate times 1 minus "
        "this. New words learn at the full rate.",
        at_least=0,
        at_most=1,
        formerly=0.0,
    )
    shares: int | None = option(
        None,
        "The number of microbatches in a step, and so the most devices that can work on it. By "
        "default it grows with the corpus.",
        at_least=1,
        at_most=1024,
    )
    blocks_per_share: int | None = option(
        None,
        "The size of a microbatch, in sequences of about 32 tokens: a multiple of negative_group. "
        "By default 32, and up to 4096 on an accelerator.",
        at_least=2,
        at_most=2**16,
    )
    checkpoint_interval: int = option(
        -1, "If above 0, also write the vectors after every so many epochs."
    )
    seed: int = option(
        1,
        "Seed of all random choices: the same seed gives the same file.",
        at_least=-(2**31),
        at_most=2**32 - 1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.blocks_per_share or 0) % self.negative_group:
            raise InputError(
                f"{named('blocks_per_share')} must be a multiple of {named('negative_group')}"
            )
        if not self.epochs + self.burnin_epochs:
            raise InputError(f"{named('epochs')} must be at least 1, or nothing is trained")

    @property
    def model(self) -> ModelOptions:
        """The part that `skipgram.step` is compiled for."""
        return ModelOptions(**{name: getattr(self, name) for name in ModelOptions.names()})

    def threshold(self, token_count: int) -> float:
        """`t` for a corpus of this size, with the default filled in."""
        return max(self.t_count / token_count, 1e-5) if self.t is None else self.t
