"""A vector autoregression of the target and its lagged covariates, fitted by statsmodels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longcast._core.errors import FitError
from longcast._forecasting.models.covariates import Coefficients, Regressors, coefficients
from longcast._forecasting.models.parameters import check_ranges
from longcast._forecasting.models.regression import Design, LogFit, Regression, aic, corrected, error_scales

PERIODS_PER_COEFFICIENT = 3
JITTER = 1e-12  # lets a covariance of series that move as one be factored


@dataclass(frozen=True)
class VarFit:
    """The target is the last series."""

    coefficients: np.ndarray  # (the constant, then each series at lag 1, then at lag 2, ...) × series
    inputs: np.ndarray  # period × what the coefficients multiply
    residuals: np.ndarray  # period × series

    @property
    def order(self) -> int:
        return (len(self.coefficients) - 1) // int(self.residuals.shape[1])

    @property
    def parameters(self) -> int:
        """Of the target's equation, given the covariates of the same period."""
        return len(self.coefficients) + int(self.residuals.shape[1]) - 1

    @cached_property
    def target_errors(self) -> np.ndarray:
        """The target's residuals, less what the covariates' residuals tell about them."""
        covariates, target = self.residuals[:, :-1], self.residuals[:, -1]
        return target - covariates @ np.linalg.lstsq(covariates, target)[0]

    @property
    def aic(self) -> float:
        return aic(np.mean(self.target_errors**2), len(self.inputs), self.parameters)

    def terms(self, regressors: Regressors) -> Coefficients:
        """Return the coefficients of the target's equation."""
        count, estimates = self.residuals.shape[1], self.coefficients[:, -1]
        variance = (self.residuals[:, -1] ** 2).sum() / max(1, len(self.inputs) - len(estimates))
        covariance = variance * np.linalg.pinv(self.inputs.T @ self.inputs)
        names = ["constant", *(f"target, lag {lag + 1}" for lag in range(self.order))]
        terms = coefficients(names, estimates[::count], covariance[::count, ::count])
        for lag in range(1, self.order + 1):
            block = slice((lag - 1) * count + 1, lag * count)
            terms |= regressors.effects(estimates[block], covariance[block, block], f", lag {lag}")
        return terms


def fit_var(series: np.ndarray, order: int) -> VarFit:
    from statsmodels.tsa.vector_ar.var_model import VAR

    # As a trend, the constant is refused beside a series that stood still until its last period.
    result = VAR(series, exog=np.ones((len(series), 1))).fit(order, trend="n")
    return VarFit(result.params, result.endog_lagged, result.resid)


def choose_order(series: np.ndarray, most: int) -> int:
    """Choose by the AICc of the target's equation, with every order fitted to the same periods."""
    periods, count = series.shape
    while most > 1 and periods - most < PERIODS_PER_COEFFICIENT * (most * count + 1):
        most -= 1
    if most == 1:
        return 1
    fits = [fit_var(series[most - order :], order) for order in range(1, most + 1)]
    return min(fits, key=lambda fit: corrected(fit.aic, periods - most, fit.parameters)).order


def simulate(fit: VarFit, series: np.ndarray, design: Design, random: np.random.Generator) -> np.ndarray:
    """Draw the target's paths. Each has its own coefficients, and follows the covariates while they are known."""
    draws, count, known = design.draws, series.shape[1], design.regressors.future[0]
    freedom = max(1, len(fit.inputs) - len(fit.coefficients) - design.gaps)
    root = np.linalg.cholesky(fit.residuals.T @ fit.residuals / freedom + JITTER * np.eye(count))
    root[-1, -1] = max(root[-1, -1], np.sqrt(design.min_variance))
    scales = error_scales(freedom, draws, random)
    whitening = np.linalg.pinv(np.linalg.qr(fit.inputs, mode="r"), rtol=1e-6)
    doubts = random.standard_normal((draws, whitening.shape[1], count))
    inputs = np.tile(np.append(1, series[::-1][: fit.order]), (draws, 1))
    paths = np.empty((draws, design.horizon))
    for step in range(design.horizon):
        expected = inputs @ fit.coefficients
        doubt = np.einsum("di,dis->ds", inputs @ whitening, doubts)
        shocks = scales * (doubt + random.standard_normal((draws, count)))
        if step < design.regressors.known:
            shocks[:, :-1] = (known[step] - expected[:, :-1]) @ np.linalg.inv(root[:-1, :-1]).T
        values = _within_reach(expected + shocks @ root.T, series)
        paths[:, step] = values[:, -1]
        inputs = np.hstack([inputs[:, :1], values, inputs[:, 1:-count]])
    return paths


def _within_reach(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Clip the paths: some drawn coefficients are explosive, and must not feed on themselves for ever."""
    reach = 2 * np.ptp(series, axis=0) + 1
    return np.clip(values, series.min(axis=0) - reach, series.max(axis=0) + reach)


@dataclass(frozen=True, kw_only=True)
class Var(Regression):
    name: str = "var"
    max_order: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, {"max_order": (1, 12)})

    def fit(self, design: Design, random: np.random.Generator) -> LogFit:
        if not design.regressors.past.size:
            raise FitError("it needs a driver or covariates that vary, to model beside the target")
        series = np.column_stack([design.regressors.past, design.logs])
        fit = fit_var(series, choose_order(series, self.max_order))
        freedom = len(fit.inputs) - design.gaps - fit.parameters
        if freedom < 1:
            needed = int(design.observed.sum()) + 1 - freedom
            raise FitError(f"it needs the target in {needed} periods beside its covariates")
        statistics = {"aic": fit.aic, "sigma2": float((fit.target_errors**2).sum() / freedom)}
        fitted = design.logs[fit.order :] - fit.target_errors
        return LogFit(
            simulate(fit, series, design, random),
            fitted,
            statistics,
            {"order": fit.order},
            fit.terms(design.regressors),
        )
