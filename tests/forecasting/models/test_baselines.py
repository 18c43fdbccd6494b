from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from longcast._core.delay import Delay
from longcast._core.errors import FitError, InputError
from longcast._forecasting.history import History
from longcast._forecasting.models.baselines import LaggedShare, Weibull, WeibullAdjusted

JANUARY = pd.Period("2020-01", "M")
WEIGHTS = [0, 0.0592, 0.1351, 0.1442, 0.1389, 0.1250, 0.1069, 0.0877, 0.0695, 0.0533, 0.0398, 0.0289, 0.0115]


def history(cases, horizon=6, target=None, start=JANUARY, **more):
    """The cases are known through the horizon."""
    cases = np.asarray(cases, float)
    target = np.full(len(cases) - horizon, np.nan) if target is None else target
    covariates = {"covid_cases": cases, **more.pop("strata", {})}
    return History("all", start, target, horizon, cases, covariates, **more)


def total(model, past):
    return pytest.approx(median(model, past).sum(), abs=0.02)


def sample(model, past):
    return model.sample(past, np.random.default_rng(0))


def median(model, past):
    return np.median(sample(model, past).paths, axis=0)


PULSE = [0, 0, 1000, *[0] * 13]


def test_a_pulse_of_1000_cases_gives_220_diagnoses_spread_by_the_published_weights():
    path = median(Weibull(), history(PULSE, 14))
    assert path.sum() == pytest.approx(220, abs=0.02)
    assert path[:13] == pytest.approx(220 * np.array(WEIGHTS), abs=0.02)


def test_the_median_path_matches_infections_simulated_by_the_day():
    random = np.random.default_rng(0)
    delays = 5.81 * random.weibull(1.56, 400_000)
    delays = delays[(delays >= 1) & (delays <= 12)]
    months = np.floor(random.random(len(delays)) + delays)
    path = median(Weibull(), history(PULSE, 14))
    assert path @ np.arange(14) / path.sum() == pytest.approx(months.mean(), abs=0.05)


def test_lagged_share_is_22_percent_of_the_cases_five_months_before():
    cases = np.random.default_rng(0).integers(100, 9000, 20)
    assert median(LaggedShare(), history(cases)) == pytest.approx(0.22 * cases[9:15])
    assert median(LaggedShare(lag=2, share=0.5), history(cases)) == pytest.approx(0.5 * cases[12:18])


def test_in_weeks_the_lag_is_still_five_months():
    path = median(LaggedShare(), history([0, 1000, *[0] * 40], 40, start=pd.Period("2020-01-04", "W-SAT")))
    assert (path.argmax() + 1) * 7 / 30.44 == pytest.approx(5.2, abs=0.25)


@pytest.mark.parametrize("model", [LaggedShare(), Weibull()])
def test_the_users_share_and_delay_replace_the_papers_and_it_says_which(model):
    quick = Delay(shape=2, scale=1, share=0.05, earliest=0, latest=3)
    papers, shared, delayed = (
        history(PULSE, 14, **given) for given in ({}, {"share": 0.01}, {"delay": quick})
    )
    assert total(model, shared) == 10
    assert median(model, delayed)[:4].sum() == pytest.approx(50, abs=0.02)
    assert "22% of cases are diagnosed, as in Bova" in sample(model, papers).assumptions[0]
    assert "1% of cases are diagnosed" in sample(model, shared).assumptions[0]
    assert "Bova" not in sample(model, delayed).assumptions[0]


def with_strata(**shares):
    cases = np.array(PULSE, float)
    strata = {f"covid_cases.{name.replace('__', '.')}": share * cases for name, share in shares.items()}
    return history(cases, 14, strata=strata)


def test_adjusted_risk_is_the_mean_over_factors_of_each_months_mix():
    past = with_strata(sex__female=0.5, sex__male=0.5, hospitalized__yes=0.1, hospitalized__no=0.9)
    by_sex, by_hospital = 500 * 0.32 + 500 * 0.20, 100 * 0.43 + 900 * 0.22
    assert total(WeibullAdjusted(), past) == (by_sex + by_hospital) / 2
    assert total(WeibullAdjusted(), replace(past, share=0.11)) == (by_sex + by_hospital) / 4


def test_cases_of_unknown_level_have_the_overall_risk():
    past = with_strata(sex__female=0.5, sex__unknown=0.3)
    assert total(WeibullAdjusted(), past) == 500 * 0.32 + 500 * 0.22


def test_a_fitted_delay_brings_its_own_strata():
    delay = Delay(1.5, 5, 0.1, 1, 12, strata={"smoker": {"yes": 0.3, "no": 0.05}})
    past = replace(with_strata(smoker__yes=0.4, smoker__no=0.6, sex__female=1), delay=delay)
    assert total(WeibullAdjusted(), past) == 400 * 0.3 + 600 * 0.05


def test_adjusted_declines_without_strata_instead_of_repeating_weibull():
    with pytest.raises(FitError, match=r"covid_cases\.sex\.female"):
        sample(WeibullAdjusted(), history(PULSE))


@pytest.mark.parametrize("model", [LaggedShare(), Weibull(), WeibullAdjusted()])
def test_a_share_of_a_rate_is_declined(model):
    with pytest.raises(FitError, match="not a rate"):
        sample(model, replace(with_strata(sex__female=1), driver_counts_people=False))


def test_ranges_follow_the_size_and_persistence_of_past_errors():
    cases, signs = np.full(36, 1e6), (-1) ** np.arange(30)
    steady, alternating = (
        np.log(sample(Weibull(), history(cases, target=220_000 * np.exp(errors))).paths / 220_000)
        for errors in (np.full(30, 0.1), 0.1 * signs)
    )
    assert steady.std() == pytest.approx(0.1, rel=0.1)
    assert alternating.std() == pytest.approx(0.1, rel=0.1)
    assert np.corrcoef(steady[:, 0], steady[:, 1])[0, 1] > 0.9
    assert abs(np.corrcoef(alternating[:, 0], alternating[:, 1])[0, 1]) < 0.1


def test_unknown_future_cases_widen_the_far_horizons_only():
    cases = np.exp(np.random.default_rng(0).normal(12, 0.7, 36))
    target = 0.22 * np.roll(cases, 5)[:30]
    cases[30:] = np.nan
    spread = np.log(sample(LaggedShare(), history(cases, target=target)).paths).std(axis=0)
    assert spread[:5].max() < 0.02
    assert spread[5] > 0.3


@pytest.mark.parametrize("parameters", [{"share": 22}, {"share": 0}, {"share": np.nan}, {"lag": -1}])
def test_parameters_out_of_range_are_refused(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        LaggedShare(**parameters)
