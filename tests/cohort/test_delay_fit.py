from datetime import date

import numpy as np
import pytest
from scipy import stats

from longcast._cohort.delay_fit import Estimate, FollowUp, fit, fit_delay, fit_share
from longcast._core.calendar import DAYS_PER_MONTH
from longcast._core.errors import FitError

PAPER = Estimate(1.56, 5.81, 0.22, {})


def followed(infections, seed, truth=PAPER, mean_days=150):
    """A growing epidemic cut today, so that most infections are recent."""
    random = np.random.default_rng(seed)
    delays = (truth.scale * DAYS_PER_MONTH * random.weibull(truth.shape, 10 * infections)).astype(int)
    delays = delays[(delays >= 28) & (delays <= 364)][:infections]
    watched = np.minimum(random.exponential(mean_days, infections).astype(int), 364)
    diagnosed = (random.random(infections) < truth.share) & (delays <= watched)
    days = (delays[diagnosed], watched[~diagnosed])
    return FollowUp(28, *(np.bincount(ends, minlength=365)[28:] for ends in days))


@pytest.mark.parametrize("truth", [PAPER, Estimate(0.9, 3.0, 0.4, {}), Estimate(3.0, 8.0, 0.6, {})])
def test_unfinished_follow_up_does_not_bias_the_fit(truth):
    found = fit(followed(400_000, 1, truth, mean_days=200))
    for name in ("shape", "scale", "share"):
        assert getattr(found, name) == pytest.approx(getattr(truth, name), rel=0.05)


def test_the_intervals_cover_the_truth_about_95_times_in_100():
    fits = [fit(followed(5_000, seed)) for seed in range(100)]
    for name in ("shape", "scale", "share"):
        covered = [
            found.intervals[name][0] < getattr(PAPER, name) < found.intervals[name][1] for found in fits
        ]
        assert 0.89 <= np.mean(covered) <= 0.99


def test_with_finished_follow_up_the_share_is_the_plain_proportion():
    follow_up = followed(20_000, 2, mean_days=10**12)
    plain = stats.binomtest(follow_up.cases, 20_000)
    for found in (fit(follow_up), fit_share(follow_up, PAPER)):
        assert found.share == pytest.approx(plain.statistic, rel=1e-4)
        assert found.intervals["share"] == pytest.approx(plain.proportion_ci(method="wilson"), rel=1e-3)
    assert follow_up.observed()[-1] == pytest.approx(plain.statistic)


def with_cases(days, others):
    censored = np.zeros(337)
    censored[-1] = others
    return FollowUp(28, np.bincount(np.array(days, int), minlength=365)[28:], censored)


def test_five_cases_among_thousands_give_bounds_between_0_and_1():
    strata = {"sex": {"few": with_cases([40], 2), "none": with_cases([], 50), "empty": with_cases([], 0)}}
    delay = fit_delay(with_cases([30, 45, 90, 200, 360], 5_000), strata, "", date(2022, 1, 1))
    bounds = {level: found.intervals["share"] for level, found in delay.stratum_delays["sex"].items()}
    assert 0 < delay.intervals["share"][0] < 0.001 < delay.intervals["share"][1] < 0.01
    assert 0 < bounds["few"][0] < 1 / 3 < bounds["few"][1] < 1
    assert bounds["none"] == pytest.approx((0, 1 - np.exp(-3.8415 / 2 / 50)), rel=1e-3)
    assert bounds["empty"] == (0, 1) and delay.strata["sex"]["empty"] == delay.share


@pytest.mark.parametrize("days", [[100], [100] * 50])
def test_a_single_delay_is_refused(days):
    with pytest.raises(FitError, match="different delays"):
        fit(with_cases(days, 1_000))
