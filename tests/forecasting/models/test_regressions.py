"""`arima`, `var` and `neural`, and the covariates that they share."""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from longcast._core.errors import FitError, InputError, MissingExtraError
from longcast._forecasting.history import History
from longcast._forecasting.models import arima, covariates, var
from longcast._forecasting.models.arima import Arima
from longcast._forecasting.models.neural import Neural
from longcast._forecasting.models.regression import Design, corrected
from longcast._forecasting.models.var import Var


@pytest.fixture(params=[Arima, Var, Neural])
def family(request):
    if request.param is Neural:
        pytest.importorskip("torch")
    return request.param


def history(target, known_ahead=0, **columns):
    """The columns run six periods past the target, and are cut `known_ahead` periods after it."""
    known = np.arange(len(target) + 6) < len(target) + known_ahead
    columns = {name: np.where(known, values, np.nan) for name, values in columns.items()}
    return History("all", pd.Period("2020-01", "M"), target, 6, next(iter(columns.values()), None), columns)


def sample(model, past):
    return model.sample(past, np.random.default_rng(0))


def noisy(seed, periods=46, spread=0.4):
    return np.exp(np.random.default_rng(seed).normal(8, spread, periods))


@pytest.mark.parametrize("lag", [0, 3, 6])
def test_three_times_a_lagged_covariate_is_forecast_as_such(family, lag):
    cases = noisy(1)
    truth = 3 * np.roll(cases, lag) + np.random.default_rng(2).normal(0, 20, len(cases))
    paths = sample(family(lag=lag), history(truth[:40], known_ahead=6 - lag, cases=cases)).paths
    assert np.median(paths, axis=0) == pytest.approx(truth[40:], rel=0.1)


def test_a_covariate_that_must_be_forecast_widens_the_range(family):
    cases = noisy(1)
    spread = np.log(sample(family(lag=3), history(3 * np.roll(cases, 3)[:40], cases=cases)).paths).std(axis=0)
    assert spread[3:].min() > 3 * spread[:3].max()


def test_covariates_are_matched_by_name(family):
    target, columns = noisy(0, 40), {"a": noisy(1), "b": noisy(2), "c_d": noisy(3)}
    first = sample(family(covariates=("a", "b", "c_d")), history(target, **columns))
    second = sample(family(covariates=("C D", "b", "a")), history(target, **dict(reversed(columns.items()))))
    assert np.array_equal(first.paths, second.paths)
    with pytest.raises(FitError, match="'admissions'"):
        sample(family(covariates=("a", "admissions")), history(target, **columns))


def test_more_covariates_than_periods_do_not_fit_noise(family):
    target, columns = noisy(0, 30), {f"x{at}": noisy(at + 1, 36) for at in range(40)}
    result = sample(family(covariates=("x*",)), history(target, **columns))
    assert np.nanstd(np.log(result.fitted / target)) > 0.2
    assert np.log(result.paths + 1).std(axis=0).min() > 0.25


def test_rows_before_a_lagged_covariate_begins_are_not_invented():
    fitted = sample(Arima(lag=6, order=(0, 0, 0)), history(noisy(0, 40), cases=noisy(1))).fitted
    assert np.array_equal(np.isnan(fitted), np.arange(40) < 6)


def test_a_covariate_is_forecast_once_per_origin(monkeypatch):
    calls, real = [], covariates.future_driver
    monkeypatch.setattr(covariates, "future_driver", lambda *given: calls.append(1) or real(*given))
    past = history(noisy(90, 40), a=noisy(91), b=noisy(92))
    for model in (Arima(covariates=("a",)), Var(covariates=("a", "b"), lag=3), Var(covariates=("b",), lag=6)):
        sample(model, past)
    assert len(calls) == 2


def regression_with_errors(autoregressive, periods=40):
    random = np.random.default_rng(3)
    covariate = random.normal(size=(periods, 1))
    return 5 + 3 * covariate[:, 0] + lfilter(
        [1], [1, -autoregressive], random.normal(0, 0.1, periods)
    ), covariate


@pytest.mark.parametrize("order", [order for orders in arima.ORDERS.values() for order in orders])
def test_every_order_of_the_search_keeps_the_regressor(order):
    fit = arima.fit_order(*regression_with_errors(0.7), order)
    assert fit.coefficients[-1] == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("autoregressive", [0.5, 1])
def test_statsmodels_reproduces_the_winning_aicc_with_its_constant(autoregressive):
    from statsmodels.tsa.arima.model import ARIMA

    series, covariate = regression_with_errors(autoregressive, 80)
    fits = arima.search(series, covariate)
    with warnings.catch_warnings(action="ignore"):
        theirs = [ARIMA(series, covariate, order=fit.order).fit().aicc for fit in fits]
    assert fits[0].order[1] == (autoregressive == 1)
    assert fits[0].aicc == pytest.approx(theirs[0], abs=0.1)
    assert theirs[0] < min(theirs[1:]) + 0.1


@pytest.mark.parametrize("order", [(1, 0, 1), (1, 1, 0), (0, 1, 1)])
def test_on_a_long_series_arima_paths_and_coefficients_match_statsmodels(order):
    from statsmodels.tsa.arima.model import ARIMA

    series, covariate = regression_with_errors(0.8, 306)
    series += 15
    ahead = np.tile(covariate[300:], (8000, 1, 1))
    design = Design(
        series[:300], np.ones(300, bool), covariates.Regressors(covariate[:300], ahead, 6, ["x1"], np.eye(1))
    )
    fit = Arima(order=order).fit(design, np.random.default_rng(0))
    with warnings.catch_warnings(action="ignore"):
        reference = ARIMA(series[:300], covariate[:300], order=order).fit(cov_type="oim")
    theirs, paths = reference.get_forecast(6, exog=covariate[300:]), fit.paths
    for name, estimate, error in zip(
        reference.param_names[:-1], reference.params, reference.bse, strict=False
    ):
        ours = fit.coefficients[name.replace(".L", "").replace("const", "constant")]
        assert ours == (pytest.approx(estimate, abs=0.2 * error), pytest.approx(error, rel=0.1))
    assert paths.mean(axis=0) == pytest.approx(theirs.predicted_mean, abs=0.01)
    assert paths.std(axis=0) == pytest.approx(theirs.se_mean, rel=0.06)


def test_aicc_never_rewards_more_parameters_than_periods():
    assert corrected(10, 30, 3) == pytest.approx(10 + 2 * 4 * 5 / 25)
    assert corrected(10, 6, 9) == np.inf


def test_a_noise_free_var_2_follows_a_hand_recursion():
    first, second = np.array([[0.9, 0.3], [-0.4, 1.1]]), np.array([[-0.6, 0.1], [0.2, -0.7]])
    rows = [np.array([1.0, 22.0]), np.array([-2.0, 19.0])]
    while len(rows) < 36:
        rows.append(np.array([-8, 12]) + first @ rows[-1] + second @ rows[-2])
    series = np.array(rows)
    unknown = covariates.Regressors(series[:30, :1], np.zeros((100, 6, 1)), known=0)
    design = Design(series[:30, 1], np.ones(30, bool), unknown)
    paths = var.simulate(var.fit_var(series[:30], 2), series[:30], design, np.random.default_rng(0))
    assert np.median(paths, axis=0) == pytest.approx(series[30:, 1], abs=1e-3)


def test_the_vars_coefficients_match_statsmodels():
    from statsmodels.tsa.api import VAR

    series = lfilter([1], [1, -0.5, 0.3], np.random.default_rng(0).normal(size=(80, 2)), axis=0)
    regressors = covariates.Regressors(series[:, :1], np.zeros((1, 1, 1)), 0, ["x"], np.eye(1))
    terms, theirs = var.fit_var(series, 2).terms(regressors), VAR(series).fit(2)
    names = ["constant", "x, lag 1", "target, lag 1", "x, lag 2", "target, lag 2"]
    np.testing.assert_allclose(
        [terms[name] for name in names], np.c_[theirs.params[:, 1], theirs.stderr[:, 1]]
    )


def test_the_var_order_is_one_that_the_periods_can_carry():
    random = np.random.default_rng(0)
    series = lfilter([1], [1, -0.5, 0.8], random.normal(size=(120, 2)), axis=0)
    assert var.choose_order(series, 2) == 2
    assert var.choose_order(series[:14], 4) == 1


def test_the_networks_derivatives_match_autograd():
    torch = pytest.importorskip("torch")
    from longcast._forecasting.models.networks import Networks

    random = np.random.default_rng(0)
    weights, inputs = (torch.from_numpy(random.normal(size=shape)) for shape in ((1, 13), (5, 3)))
    expected = torch.autograd.functional.jacobian(lambda w: Networks(w, 3).forward(inputs)[0], weights)
    assert torch.allclose(Networks(weights, 3).forward(inputs)[1][0], expected[0, :, 0])


def test_the_networks_learn_a_curve_that_a_line_cannot():
    pytest.importorskip("torch")
    from longcast._forecasting.models.networks import train

    inputs = np.linspace(-2, 2, 60)[:, None]
    networks = train(inputs, inputs[:, 0] ** 2, 4, 10, 0.01, np.random.default_rng(0))
    assert networks.predict(np.array([[-1.5], [0.0], [1.5]])) == pytest.approx([2.25, 0, 2.25], abs=0.2)


def test_neural_without_torch_gives_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"\[neural\]"):
        sample(Neural(), history(noisy(0, 40)))


def test_a_first_count_after_a_run_of_zeros_is_no_crash(family):
    paths = sample(family(), history(np.append(np.zeros(29), 1), cases=noisy(1, 36))).paths
    assert np.quantile(paths, 0.95) < 10


def test_explosive_growth_is_bent(family):
    cases = 10 * 2.0 ** np.arange(26) * noisy(1, 26, 0.1) / 3000
    past = history(cases[:20].round(), cases=cases)
    assert np.quantile(sample(family(), past).paths, 0.99) < 100 * past.target[-1]


def test_a_covariate_that_stopped_is_named_or_declined():
    past = history(noisy(0, 40), known_ahead=-4, cases=noisy(1))
    assert "cases stops early" in sample(Arima(covariates=("cases",)), past).assumptions[0]
    with pytest.raises(FitError, match="over a year"):
        sample(Arima(), replace(past, driver=np.where(np.arange(46) < 20, past.driver, np.nan)))


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (Arima, {"lag": -1}),
        (Arima, {"order": (1, 2, 0)}),
        (Var, {"max_order": 0}),
        (Var, {"components": 0}),
        (Neural, {"restarts": 10**6}),
        (Neural, {"decay": -1}),
    ],
)
def test_parameters_out_of_range_are_refused(kind, parameters):
    with pytest.raises(InputError, match=f"^{next(iter(parameters))} is"):
        kind(**parameters)
