"""Tests whether a map is better than chance.

For held-out pairs, chance is the map's score if their translations were permuted at random. That
allows for dictionary words being frequent, and so near to each other anyway. Without pairs, the
nearest-neighbour distances under a map are compared with those of a null baseline.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

# Either sign must be both large enough to be of use, and too large to be luck.
_LEAST_PRECISION, _MOST_LUCK = 0.02, 1e-4
MIN_PREFERENCE = 0.65
_LEAST_DEVIATIONS = 4.0
_FEWEST_FOR_VARIANCE = 4
# High enough for the best of many starts, each of which is fitted to the rows that it is scored on.
_MIN_GAP_Z_SCORE = 5.0
_MIN_GAP = 1e-6  # The resolution of a float32 cosine.


class Trial(NamedTuple):
    """How a map ranked the translations of some pairs that it was not fitted on.

    Attributes:
        words: Each pair's source word, as any number.
        answers: Its translation's place among the candidates.
        best: The place of the candidate that ranked first.
        scores: The score of each pair's source word with every pair's translation.
        candidates: How many words were ranked.
    """

    words: Int[np.ndarray, " pairs"]
    answers: Int[np.ndarray, " pairs"]
    best: Int[np.ndarray, " pairs"]
    scores: Float[np.ndarray, "pairs pairs"]
    candidates: int


class HeldOut(NamedTuple):
    """How well a map translates words that it was not fitted on.

    Attributes:
        words: How many were tried.
        precision: The fraction whose best translation, among the frequent words, is right.
        chance: What that would be by chance.
        preference: How often a right translation outscores another held-out word's; 0.5 by chance.
        beats_chance: Whether the precision or the preference is clearly above chance.
    """

    words: int
    precision: float
    chance: float
    preference: float
    beats_chance: bool

    def __str__(self) -> str:
        return (
            f"{self.precision:.3f} on {self.words} words, against {self.chance:.2g} by chance; the "
            f"right word beats {self.preference:.0%} of wrong ones"
        )


def judge(trials: Sequence[Trial]) -> HeldOut:
    """Sums up the trials of one method, each on other pairs."""
    words, hits, lucky = sum(map(_hits, trials), np.zeros(3)).tolist()
    # Chernoff's bound on the probability of so many hits by luck.
    luck = hits - lucky - hits * math.log(hits / lucky) if hits > lucky else 0
    precise = hits - lucky >= _LEAST_PRECISION * words and hits > 1 and luck < math.log(_MOST_LUCK)
    wins, rivals, lead, variance = sum(map(_leads, trials), np.zeros(4)).tolist()
    preference = wins / rivals if rivals else 0.5
    prefers = preference >= MIN_PREFERENCE and lead > _LEAST_DEVIATIONS * math.sqrt(variance)
    precision, chance = (count / max(words, 1) for count in (hits, lucky))
    return HeldOut(int(words), precision, chance, preference, precise or prefers)


def compute_gap(distances: Float[np.ndarray, " words"]) -> float:
    """Returns the mean of nearest-neighbour cosine `distances`, as a positive number."""
    return max(float(distances.mean()), _MIN_GAP)


def compute_max_gap(
    distances: Float[np.ndarray, " words"], null_distances: Float[np.ndarray, " words"]
) -> float:
    """Returns the largest mean of `distances` that is significantly below `null_distances`' mean.

    It is a z-test on the log ratio of the means, so the margin grows as rows or dimensions get few.
    """
    variance = sum(d.var() / compute_gap(d) ** 2 / len(d) for d in (distances, null_distances))
    return compute_gap(null_distances) * math.exp(-_MIN_GAP_Z_SCORE * math.sqrt(variance))


def shuffle_columns(
    rows: Float[np.ndarray, "words width"], generator: np.random.Generator, in_principal_axes: bool
) -> Float[np.ndarray, "words width"]:
    """Permutes each column independently, in the given coordinates or along the principal axes."""
    if not in_principal_axes:
        return generator.permuted(rows, axis=0)
    centered = rows - rows.mean(axis=0)
    axes = np.linalg.eigh(centered.T @ centered).eigenvectors
    return generator.permuted(rows @ axes, axis=0) @ axes.T


def _hits(trial: Trial) -> Float[np.ndarray, "3"]:
    """Counts the words, those translated right, and those that luck would translate right."""
    words, answers, best, _, candidates = trial
    others = words[:, None] != words
    dealt = np.sum(others & (best[:, None] == answers)) / max(others.sum(), 1)
    lucky = len(words) * max(dealt, 1 / candidates)
    return np.array([len(set(words)), len(set(words[best == answers])), lucky])


def _leads(trial: Trial) -> Float[np.ndarray, "4"]:
    """Compares each word's translation with the other words'.

    It gives the comparisons won and made, the right scores' total lead, and its variance by chance.
    """
    own = np.unique(trial.words, return_index=True)[1]
    own = own[np.unique(trial.answers[own], return_index=True)[1]]
    scores, count = trial.scores[own][:, own].astype(np.float64), len(own)
    wrong = ~np.eye(count, dtype=bool)
    wins = np.sum(np.sign(scores.diagonal()[:, None] - scores) / 2 + 0.5, where=wrong)
    if count < _FEWEST_FOR_VARIANCE:
        return np.array([wins, wrong.sum(), 0, 0])
    lead = scores.diagonal().mean() - scores[wrong].mean()
    noise = scores - lead * ~wrong
    noise -= noise.mean(axis=0) + noise.mean(axis=1, keepdims=True) - noise.mean()
    variance = np.sum(noise**2) / ((count - 1) ** 2 - 1)
    return np.array([wins, wrong.sum(), (count - 1) * lead, (count - 1) * variance])
