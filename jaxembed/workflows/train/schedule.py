"""The learning rate and the number of negatives in each epoch of a skip-gram run."""

from typing import NamedTuple

import numpy as np

from jaxembed.options import SkipgramOptions


class Epoch(NamedTuple):
    """The settings of one pass over the corpus.

    Attributes:
        number: Counted from 0, burn-in included.
        first_rate: The learning rate at its start.
        last_rate: The learning rate at its end.
        negatives: The weight of the negatives.
        rate_option: The option to lower if the rate proves too high.
    """

    number: int
    first_rate: float
    last_rate: float
    negatives: int
    rate_option: str

    def rate(self, fraction: float) -> float:
        """The learning rate once this fraction of the epoch is done."""
        return self.first_rate + (self.last_rate - self.first_rate) * fraction


def epochs_of(options: SkipgramOptions) -> list[Epoch]:
    """Lists the burn-in epochs, at one rate, and then the others, whose rate changes linearly."""
    rate, negatives, burnin = options.burnin_lr, options.number_negatives, options.burnin_epochs
    epochs = [Epoch(n, rate, rate, max(1, negatives // 10), "burnin_lr") for n in range(burnin)]
    rates = np.linspace(options.start_lr, options.end_lr, options.epochs + 1)
    name = "end_lr" if options.end_lr > options.start_lr else "start_lr"
    return epochs + [
        Epoch(burnin + n, rates[n], rates[n + 1], negatives, name) for n in range(options.epochs)
    ]
