import numpy as np
import pytest

from jaxembed.host.chance import Trial, compute_max_gap, judge, shuffle_columns


def trials(generator, count, size, lead):
    """Noisy scores in which some words and some answers score high with everything."""
    for _ in range(count):
        scores = generator.normal(size=(size, 50 + size)) + lead * np.eye(size, 50 + size)
        scores += generator.normal(size=50 + size) / 2 + generator.normal(size=(size, 1))
        places = np.arange(size)
        yield Trial(places, places, scores.argmax(axis=1), scores[:, :size], 50 + size)


@pytest.mark.parametrize(("count", "size"), [(5, 1), (5, 2), (5, 5), (1, 40), (1, 300)])
def test_luck_hardly_ever_passes_and_its_figures_are_chance(count, size):
    generator = np.random.default_rng(0)
    found = [judge(list(trials(generator, count, size, 0))) for _ in range(3000 // (count * size))]
    assert np.mean([each.beats_chance for each in found]) < 0.005
    assert np.mean([each.preference for each in found]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([each.precision for each in found]) == pytest.approx(1 / (50 + size), abs=0.007)


def test_a_clear_lead_passes_and_a_slight_one_does_not_however_sure():
    generator = np.random.default_rng(0)
    assert judge(list(trials(generator, 5, 5, 1.7))).beats_chance
    assert not judge(list(trials(generator, 1, 1000, 0.3))).beats_chance


def test_one_hub_that_answers_everything_is_no_success():
    places, hub = np.arange(30), np.zeros(30, int)
    found = judge([Trial(places, places // 10, hub, np.zeros((30, 30)), 10_000)])
    assert found[1:] == (pytest.approx(1 / 3), pytest.approx(1 / 3), 0.5, False)


@pytest.mark.parametrize("shape", [0.2, 2, 50])
def test_the_best_of_64_null_samples_is_not_significant_and_a_tenth_of_the_gap_is(shape):
    samples = np.random.default_rng(0).gamma(shape, 0.1 / shape, size=(50, 65, 200))
    for null, *others in samples:
        best = min(others, key=np.mean)
        assert best.mean() / 10 < compute_max_gap(best / 10, null)
        assert best.mean() > compute_max_gap(best, null)


def test_shuffled_columns_keep_their_values_or_their_covariance():
    generator = np.random.default_rng(0)
    rows = generator.exponential(size=(5000, 2)) @ [[2, 2], [-0.5, 0.5]]
    raw, principal = (shuffle_columns(rows, generator, flag) for flag in (False, True))
    np.testing.assert_array_equal(np.sort(raw, axis=0), np.sort(rows, axis=0))
    assert abs(np.corrcoef(raw.T)[0, 1]) < 0.05
    np.testing.assert_allclose(np.cov(principal.T), np.cov(rows.T), rtol=0.03)
    assert abs(np.corrcoef(principal[:, 0], rows[:, 0])[0, 1]) < 0.05
