"""Weak dictionaries, and the null baselines of the unsupervised search."""

import logging

import numpy as np
import pytest
from corpora import rotation

from jaxembed import Embeddings, InputError, align

SOURCE_WORDS, TARGET_WORDS = ([f"{side}{n}" for n in range(400)] for side in "ab")
PAIRS = list(zip(SOURCE_WORDS, TARGET_WORDS, strict=True))


def align_rows(x, y, pairs=None, **settings):
    tables = Embeddings(SOURCE_WORDS, x), Embeddings(TARGET_WORDS, y)
    return align(*tables, pairs, test_pairs=PAIRS, progress=False, **settings).report


def sample_clusters(generator, width):
    centers = generator.normal(size=(30, width))
    members = generator.integers(30, size=400) ** 2 // 30
    return centers[members] + generator.normal(0, 0.5, (400, width))


def make_copy(generator, x, noise):
    return (x + generator.normal(0, noise, x.shape)) @ rotation(x.shape[1])


NOISE = {
    "gaussian": lambda generator: generator.normal(size=(400, 4)),
    "clustered": lambda generator: sample_clusters(generator, 4),
    "skewed": lambda generator: generator.lognormal(size=(400, 16)) / np.arange(1, 17),
}


@pytest.mark.parametrize(
    ("distribution", "seed"), [("gaussian", 3), ("clustered", 3), ("skewed", 1)]
)
def test_noise_fails_although_it_leads_wrong_rotations(distribution, seed):
    generator = np.random.default_rng(seed)
    x, y = NOISE[distribution](generator), NOISE[distribution](generator)
    search = align_rows(x, y, method="procrustes", starts=8, force=True).search
    assert not search.succeeded
    assert 0.04 < search.lead < search.required_lead


@pytest.mark.parametrize("pair_count", [0, 12])
def test_a_low_dimensional_noisy_copy_passes(pair_count):
    generator = np.random.default_rng(0)
    x = sample_clusters(generator, 4)
    report = align_rows(
        x, make_copy(generator, x, 0.02), PAIRS[:pair_count] or None, method="procrustes"
    )
    assert report.test.precision[1] > 0.9
    assert (report.search is None) == bool(pair_count)


@pytest.fixture(scope="module")
def confined():
    """The first 25 rows span 3 of 16 dimensions, as function words span few of a language's."""
    generator = np.random.default_rng(0)
    x = sample_clusters(generator, 16)
    x[:25, 3:] = 0
    return x, make_copy(generator, x, 0.05)


def test_a_map_that_is_right_only_near_its_pairs_fails_without_the_search(confined):
    settings = {"method": "procrustes", "starts": 0}
    with pytest.raises(InputError, match="25 pairs leads one from shuffled pairs by"):
        align_rows(*confined, PAIRS[:25], **settings)
    forced = align_rows(*confined, PAIRS[:25], force=True, **settings)
    assert forced.held_out.beats_chance
    assert forced.test.precision[1] < 0.2
    assert align_rows(*confined, PAIRS[:50], **settings).test.precision[1] > 0.95  # The advice.


@pytest.mark.parametrize("pair_count", [3, 25])
def test_the_search_replaces_the_map_of_weak_pairs(confined, pair_count, caplog):
    caplog.set_level(logging.INFO, "jaxembed")
    report = align_rows(*confined, PAIRS[:pair_count], method="procrustes")
    assert report.test.precision[1] > 0.95
    assert (report.used, report.held_out, report.search.succeeded) == (pair_count, None, True)
    assert "the unsupervised search gave the better map" in caplog.text


def test_a_search_that_contradicts_the_dictionary_fails_until_that_is_omitted(confined):
    wrong = list(zip(SOURCE_WORDS[100:125], TARGET_WORDS[200:225], strict=True))
    with pytest.raises(InputError, match=r"contradicts the dictionary.*or omit it"):
        align_rows(*confined, wrong, method="procrustes")
    assert align_rows(*confined, method="procrustes").test.precision[1] > 0.95


def test_a_clear_lead_or_an_ample_dictionary_needs_no_search(confined):
    few, ample = (align_rows(*confined, PAIRS[25:end], method="procrustes") for end in (55, 125))
    assert (few.search, ample.search, ample.lead) == (None, None, None)
    assert few.lead > 0.5
    assert "lead over shuffled pairs" in str(few)
