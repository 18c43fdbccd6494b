"""What every built-in model promises. The counts take the same way in as a user's."""

from dataclasses import replace
from functools import cache
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from longcast._core.counts import read_counts
from longcast._core.delay import published_delay
from longcast._core.errors import FitError
from longcast._core.options import CountsOptions
from longcast._forecasting.forecast import LEVELS, checked_sample, run_model
from longcast._forecasting.inputs.task import Task
from longcast._forecasting.tables import quantile_table, summary_table
from longcast.models import MODELS, Ensemble, Regressor

ORIGIN = pd.Period("2022-06", "M")
BUILT = {"Ridge": Regressor(Ridge()), "ensemble": Ensemble(["flat", "arima"], weights=[1, 2], pool="linear")}
NEED_CASES = {"lagged-share", "weibull", "weibull-adjusted", "var"}
NEED_NO_TARGET = {"lagged-share", "weibull", "weibull-adjusted", "convolution", "default"}


@pytest.fixture(params=[*MODELS, *BUILT])
def model(request):
    if request.param == "neural" and not find_spec("torch"):
        pytest.skip("torch is not installed")
    return BUILT.get(request.param) or MODELS[request.param]()


def counts(monthly_cases=10_000, period="month"):
    """Three years of waves, with the share and delay that the baselines assume."""
    random, weights = np.random.default_rng(0), published_delay().weights(period)
    dates = pd.date_range("2020-01-01", "2022-12-31", freq="MS" if period == "month" else "W-SAT")
    steps = np.arange(len(dates) + len(weights)) * 36 / len(dates)
    cases = random.poisson(
        monthly_cases * np.exp(0.5 * np.sin(steps * 0.7) + random.normal(0, 0.1, len(steps)))
    )
    diagnoses = random.poisson(0.22 * np.convolve(cases, weights)[len(weights) : len(cases)])
    cases = cases[len(weights) :]
    women = random.binomial(cases, 0.2)
    strata = {"covid_cases.sex.female": women, "covid_cases.sex.male": cases - women}
    return pd.DataFrame({"date": dates, "covid_cases": cases, "long_covid": diagnoses, **strata})


def panel_of(table, origin=ORIGIN, period="month", **given):
    archive = read_counts([table], CountsOptions(period=period), ["covid_cases.*"], cases_alone=bool(given))
    return Task(archive, **given).panel(origin)


def blanked(table, column, rows):
    return table.assign(**{column: table[column].mask(table.index.isin(rows))})


@cache
def usual_panel():
    return panel_of(counts())


def forecast(model, panel, seed=1):
    result = run_model(model, panel, seed)
    assert not result.failures
    assert all(not sample.lacking for sample in result.samples.values()) or not find_spec("torch")
    return result


@cache
def usual_forecast(model):
    return forecast(model, usual_panel())


def test_paths_depend_on_the_seed_alone(model):
    first = usual_forecast(model).paths
    again, other = (forecast(model, usual_panel(), seed).paths for seed in (1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_quantiles_are_ordered_and_come_from_the_paths_behind_the_median(model):
    result = usual_forecast(model)
    values = quantile_table(result)["value"].to_numpy().reshape(-1, len(LEVELS))
    assert (np.diff(values) >= 0).all()
    assert (values[:, 0] < values[:, -1]).all()
    assert np.array_equal(summary_table(result)["median"], values[:, len(LEVELS) // 2])
    assert values[-1] == pytest.approx(np.quantile(result.paths[0].sum(axis=1), LEVELS), rel=1e-4)


@cache
def panel_with_other_future(change):
    table = counts()
    later = table["date"] > ORIGIN.end_time
    table.loc[later, table.columns[1:]] *= 1000
    return panel_of(table if change == "multiplied" else table[~later])


@pytest.mark.parametrize("change", ["multiplied", "deleted"])
def test_nothing_after_the_as_of_date_matters(model, change):
    changed = forecast(model, panel_with_other_future(change))
    assert np.array_equal(changed.paths, usual_forecast(model).paths)


def test_the_history_is_left_as_it_was(model):
    history = usual_panel().histories[0]
    arrays = [history.target, history.driver, *history.covariates.values()]
    before = [array.copy() for array in arrays]
    sample = checked_sample(model, history, np.random.default_rng(0))
    assert all(np.array_equal(*pair, equal_nan=True) for pair in zip(arrays, before, strict=True))
    assert sample.fitted is None or sample.fitted.shape == history.target.shape


SERIES = {
    "usual": counts,
    "single digits": lambda: counts(20),
    "millions": lambda: counts(20_000_000),
    "gaps in the target": lambda: blanked(counts(), "long_covid", [7, 15, 16, 27]),
    "gaps in the cases": lambda: blanked(counts(), "covid_cases", [0, 14, 25]),
    "a late start": lambda: blanked(counts(), "long_covid", range(18)),
    "a target that stops early": lambda: blanked(counts(), "long_covid", range(28, 36)),
    "cases that stop early": lambda: blanked(counts(), "covid_cases", range(27, 36)),
}


@cache
def series_panel(name):
    return panel_of(SERIES[name]())


@pytest.mark.parametrize("name", SERIES)
def test_the_forecast_is_of_the_size_of_the_counts(model, name):
    panel = series_panel(name)
    level = np.nanmean(panel.histories[0].target)
    totals = forecast(model, panel).paths[0].mean(axis=1)
    assert level / 2 - 1 < np.median(totals) < 2 * level
    assert np.quantile(totals, 0.05) < np.quantile(totals, 0.95) < 5 * level


def test_weeks_are_forecast_like_months(model):
    panel = panel_of(counts(period="week"), pd.Period("2022-06-25", "W-SAT"), "week")
    level = panel.histories[0].target[-1]
    assert level / 2 < np.median(forecast(model, panel).paths) < 2 * level


def test_zeros_lead_to_zeros(model):
    history = usual_panel().histories[0]
    nothing = {name: values * 0 for name, values in history.covariates.items()}
    history = replace(history, target=history.target * 0, driver=history.driver * 0, covariates=nothing)
    paths = checked_sample(model, history, np.random.default_rng(0)).paths
    assert np.median(paths) < 0.5
    assert np.quantile(paths, 0.95) <= 3


def test_counts_that_fall_to_zero_never_go_below_it(model):
    history = usual_panel().histories[0]
    fall = 0.7 ** np.arange(len(history.driver))
    covariates = {name: (values * fall).round() for name, values in history.covariates.items()}
    target = (history.target * fall[: len(history.target)]).round()
    history = replace(history, target=target, driver=covariates["covid_cases"], covariates=covariates)
    paths = checked_sample(model, history, np.random.default_rng(0)).paths
    assert paths.min() >= 0
    assert np.median(paths) < 5


def declines(model, history):
    try:
        checked_sample(model, history, np.random.default_rng(0))
    except FitError as error:
        # A library's exception, passed on under its own name, is a crash and not a reason.
        assert error.__cause__ is None
        assert "needs" in str(error)
        return True
    return False


def test_only_models_of_cases_decline_without_them(model):
    history = replace(usual_panel().histories[0], driver=None, covariates={})
    assert declines(model, history) == (model.name in NEED_CASES)


def test_only_models_with_an_assumed_share_forecast_from_cases_alone(model):
    history = panel_of(counts().drop(columns="long_covid"), share=0.22).histories[0]
    assert declines(model, history) == (model.name not in NEED_NO_TARGET)


@pytest.mark.parametrize("periods", [1, 2, 5, 6])
def test_a_short_target_is_forecast_or_declined_with_a_reason(model, periods):
    history = usual_panel().histories[0]
    target = np.where(np.arange(len(history.target))[::-1] < periods, history.target, np.nan)
    fewest = {
        "flat": 2,
        "ensemble": 2,
        "Ridge": 5,
        "arima": 5,
        "neural": 5,
        "paper-ensemble": 5,
        "var": 6,
    }.get(model.name, 1)
    assert declines(model, replace(history, target=target)) == (periods < fewest)
