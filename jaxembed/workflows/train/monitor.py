"""Watches the loss of a skip-gram run: shows it, records it, and stops a run that diverges."""

import array
import collections
import contextlib
import logging
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from jaxembed.errors import InputError, named
from jaxembed.io.curves import Curve
from jaxembed.workflows.runtime import sharding
from jaxembed.workflows.runtime.progress import word_bar
from jaxembed.workflows.train.schedule import Epoch

_log = logging.getLogger(__name__)

# An untrained table loses about 2 for each positive and each negative; a trained one less than 1.
_DIVERGED_LOSS_PER_TERM = 20
# Sound runs end below this multiple of the loss of scoring all pairs alike. A learned shift reaches
# that loss on its own, and a fixed one may stay above it.
_POOR_LOSS_RATIO = {"learned": 0.995, "fixed": 1.5}

Totals = Float[Array, "3"]  # As in `TrainCarry`.


def diverged(epoch: Epoch) -> InputError:
    """Makes the error for a run whose numbers have exploded."""
    return InputError(
        f"training diverged in epoch {epoch.number + 1}; lower {named(epoch.rate_option)} or "
        f"{named('max_step_size')}. Earlier checkpoints are kept"
    )


class Monitor:
    """Keeps the loss of each pool. It reads one pool late, so the devices always have work."""

    def __init__(self, token_count: int) -> None:
        self._token_count = token_count
        self._bar: Any = None
        self._queued: collections.deque[tuple[Epoch, float, Totals]] = collections.deque()
        self._history = array.array("d")

    @property
    def tokens_done(self) -> int:
        """How many of the corpus's tokens have been trained on, over all epochs."""
        return int(self._history[-3] * self._token_count) if self._history else 0

    @contextlib.contextmanager
    def showing(self, total: int, shown: bool) -> Iterator[None]:
        """Draws a progress bar towards `total` tokens."""
        with word_bar("training", total, shown, self.tokens_done) as self._bar:
            yield

    def add(self, epoch: Epoch, fraction: float, totals: Totals) -> None:
        """Takes the totals of a pool, after which this `fraction` of the epoch is done."""
        self._queued.append((epoch, fraction, totals))
        if len(self._queued) > 1:
            self._read()

    def history(self) -> Float[np.ndarray, "pools 3"]:
        """Waits for all pools, and gives for each the epochs done, its summed loss and pairs."""
        while self._queued:
            self._read()
        return np.array(self._history).reshape(-1, 3)

    def restore(self, history: Float[np.ndarray, "pools 3"]) -> None:
        """Continues from a checkpoint's `history`."""
        self._history = array.array("d", history.ravel())

    def finish(
        self, last: Epoch, measure: Callable[[], Totals] | None, *, learns_shift: bool
    ) -> Curve:
        """Gives the loss curve, and warns if the run ended badly.

        `measure` gives the totals of a pool without training on it. None disables the warning.
        """
        history = self.history()
        done, loss, pairs = history[history[:, 2] > 0].T
        if not len(done):
            raise InputError(
                f"subsampling left no pairs to train on; raise {named('t')}, or make it 0"
            )
        recent = done > done[-1] - 1
        chance = math.log1p(last.negatives) + last.negatives * math.log1p(1 / last.negatives)
        poor = chance * _POOR_LOSS_RATIO["learned" if learns_shift else "fixed"]
        # Words may jitter until the rate falls, so only the finished vectors can confirm a doubt.
        if measure and loss[recent].sum() > poor * pairs[recent].sum():
            final, weight = _summed(measure())
            if final > poor * weight:
                _log.warning(
                    f"the final loss is {final / weight:.2f}, against {chance:.2f} by chance, so "
                    f"the vectors may be poor; lower {named(last.rate_option)} if you raised it, "
                    f"or else add text or raise {named('epochs')}"
                )
        return np.stack([done, loss / pairs], axis=1)

    def _read(self) -> None:
        epoch, fraction, totals = self._queued.popleft()
        loss, pairs = _summed(totals)
        mean = loss / (pairs or 1)
        if not mean < _DIVERGED_LOSS_PER_TERM * (1 + epoch.negatives):
            raise diverged(epoch)
        self._history.extend([epoch.number + fraction, loss, pairs])
        self._bar.set_postfix_str(
            f"rate {epoch.rate(fraction):.4f}, loss {mean:.3f}", refresh=False
        )
        self._bar.update(self.tokens_done - self._bar.n)


def _summed(totals: Totals) -> list[float]:
    return sharding.copy_to_host(totals)[1:].tolist()
