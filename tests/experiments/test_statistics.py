import numpy as np
import pytest
from scipy import stats

import dynaq as dq

SHAPES = {"normal": stats.norm(3, 2), "skewed": stats.gamma(4), "heavy": stats.t(4)}


def coverage(estimate, truth):
    return np.mean((estimate.low <= truth) & (truth <= estimate.high))


@pytest.mark.parametrize("runs", [10, 30, 100])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_intervals_cover_the_mean_the_interquartile_mean_and_a_difference(shape, runs):
    first, other = shape.rvs((2, runs, 10_000), random_state=1)
    middle = shape.ppf(np.linspace(0.25, 0.75, 2001)).mean()
    for estimate, truth in [
        (dq.mean_interval(first), shape.mean()),
        (dq.interquartile_mean(first), middle),
        (dq.paired_difference(first, 0.8 * first + 0.2 * other - 1), 1),
    ]:
        assert 0.925 < coverage(estimate, truth) < 0.97


@pytest.mark.parametrize("runs", [8, 30])
@pytest.mark.parametrize("correlation", [-0.5, 0, 0.9])
@pytest.mark.parametrize("shift", [0, 1, 3])
def test_intervals_cover_the_probability_of_improvement(shift, correlation, runs):
    spread = [[1, correlation], [correlation, 1]]
    pairs = np.random.default_rng(0).multivariate_normal([shift, 0], spread, (1000, runs))
    estimates = np.array([dq.probability_of_improvement(*pair.T) for pair in pairs])
    chance, low, high = estimates.T
    truth = stats.norm.cdf(shift / 2**0.5)
    assert np.mean((low <= truth) & (truth <= high)) > 0.93
    if runs == 30 and shift == correlation == 0:
        assert np.mean(high - low) < 1.1 * 2 * 1.96 * chance.std()


def test_estimates_agree_with_scipy():
    first, second = np.random.default_rng(0).integers(9, size=(2, 23))
    paired = stats.ttest_rel(first, second).confidence_interval()
    assert dq.paired_difference(first, second)[1:] == pytest.approx(paired)
    assert dq.interquartile_mean(first).mean == pytest.approx(stats.trim_mean(first, 0.25))
    wins = stats.mannwhitneyu(first, second).statistic
    assert dq.probability_of_improvement(first, second).mean == pytest.approx(wins / 23**2)


def test_one_run_or_an_infinite_one_gives_no_interval():
    assert np.isnan(dq.interquartile_mean([1]).low)
    assert np.isnan(dq.probability_of_improvement([1], [0]).low)
    assert np.isnan(dq.paired_difference([0, 1], [-np.inf, 0]).low)


@pytest.mark.parametrize(("first", "message"), [([], "at least one"), ([1], "one shape")])
def test_runs_that_do_not_pair_are_refused(first, message):
    with pytest.raises(dq.InputError, match=message):
        dq.paired_difference(first, [1, 2])
