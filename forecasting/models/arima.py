"""Regression with ARIMA errors, fitted by statsforecast over the few orders that a short series can carry."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from longcast._core.errors import FitError, InputError
from longcast._forecasting.models.covariates import Coefficients, Regressors, coefficients
from longcast._forecasting.models.regression import Design, LogFit, Regression, corrected, error_scales

Order = tuple[int, int, int]

ORDERS: dict[int, tuple[Order, ...]] = {
    0: ((0, 0, 0), (1, 0, 0), (2, 0, 0), (1, 0, 1)),
    1: ((0, 1, 0), (1, 1, 0), (0, 1, 1)),
}
PERIODS_PER_TERM = 6  # for each autoregressive or moving-average term
MIN_ROOT = 1.01
TOLERANCE = 1e-3


@dataclass(frozen=True)
class ArimaFit:
    order: Order
    result: dict[str, Any]  # statsforecast's, of the differenced series

    @property
    def coefficients(self) -> np.ndarray:
        """Of the constant (without differencing), then of each regressor."""
        return np.array(list(self.result["coef"].values()))[self.order[0] + self.order[2] :]

    @property
    def polynomials(self) -> tuple[np.ndarray, np.ndarray]:
        """Autoregressive and moving-average, by rising lag."""
        model = self.result["model"]
        return np.append(1, -model["phi"]), np.append(1, model["theta"])

    @property
    def aicc(self) -> float:
        return corrected(self.result["aic"], self.result["nobs"], len(self.result["coef"]))

    @property
    def acceptable(self) -> bool:
        if not np.isfinite([self.result["aic"], *self.result["coef"].values()]).all():
            return False
        return all((np.abs(np.roots(terms)) < 1 / MIN_ROOT).all() for terms in self.polynomials)


def _columns(regressors: np.ndarray, differences: int) -> np.ndarray:
    """Return ... × period × regressor, either differenced or with a constant in front."""
    if differences:
        return np.diff(regressors, differences, axis=-2)
    return np.concatenate([np.ones((*regressors.shape[:-1], 1)), regressors], axis=-1)


def fit_order(series: np.ndarray, regressors: np.ndarray, order: Order) -> ArimaFit | None:
    """Fit by maximum likelihood; None where that fails or the result is close to a unit root."""
    from statsforecast.arima import arima

    # Left to difference the series itself, statsforecast often stops at its starting values.
    changes, columns = np.diff(series, order[1]), _columns(regressors, order[1])
    try:
        with warnings.catch_warnings(action="ignore"):
            result = arima(
                changes,
                (order[0], 0, order[2]),
                xreg=columns if columns.size else None,
                include_mean=False,
                method="ML",
                tol=TOLERANCE,
            )
    except (ValueError, ArithmeticError):
        return None
    fit = ArimaFit(order, result)
    return fit if fit.acceptable else None


def search(series: np.ndarray, regressors: np.ndarray) -> list[ArimaFit]:
    """Return the accepted candidates, lowest AICc first. A KPSS test of the regression's residuals sets d."""
    from statsforecast.arima import ndiffs

    columns = _columns(regressors, 0)
    differences = ndiffs(series - columns @ np.linalg.lstsq(columns, series)[0], max_d=1)
    terms = max(1, len(series) // PERIODS_PER_TERM)
    fits = (fit_order(series, regressors, (p, d, q)) for p, d, q in ORDERS[differences] if p + q <= terms)
    return sorted(filter(None, fits), key=lambda fit: fit.aicc)


def _terms(fit: ArimaFit, filtered: np.ndarray, variance: float, regressors: Regressors) -> Coefficients:
    """Return the coefficients, with standard errors from how each moves the residuals."""
    from scipy.signal import lfilter

    (p, d, q), residuals = fit.order, fit.result["residuals"]
    slopes = [
        lfilter([0] * lag + [1], polynomial, residuals)
        for count, polynomial in zip((p, q), fit.polynomials, strict=True)
        for lag in range(1, count + 1)
    ]
    jacobian, estimates = np.column_stack([*slopes, filtered]), np.array(list(fit.result["coef"].values()))
    covariance = variance * np.linalg.pinv(jacobian.T @ jacobian)
    names = [
        *(f"ar{i + 1}" for i in range(p)),
        *(f"ma{i + 1}" for i in range(q)),
        *([] if d else ["constant"]),
    ]
    own = len(names)
    return coefficients(names, estimates[:own], covariance[:own, :own]) | regressors.effects(
        estimates[own:], covariance[own:, own:]
    )


def _forecast(fit: ArimaFit, design: Design, random: np.random.Generator) -> LogFit:
    """Draw the paths, each with its own regression coefficients and error variance."""
    from scipy.signal import lfilter
    from statsforecast.arima import kalman_forecast

    past, future, differences = design.regressors.past, design.regressors.future, fit.order[1]
    last = np.broadcast_to(past[len(past) - differences :], (design.draws, differences, past.shape[1]))
    before, ahead = _columns(past, differences), _columns(np.hstack([last, future]), differences)
    state = (fit.result["model"][name] for name in ("Z", "a", "P", "T", "V", "h"))
    expected = ahead @ fit.coefficients + kalman_forecast(design.horizon, *state)[0]

    autoregressive, moving_average = fit.polynomials
    freedom = max(1, len(before) - design.gaps - len(fit.result["coef"]))
    variance = fit.result["sigma2"] * len(before) / freedom
    shocks = random.standard_normal(expected.shape)
    filtered = before
    if before.size:
        # In filtered form the regression has independent errors, and so the usual covariance.
        filtered = lfilter(autoregressive, moving_average, np.vstack([before, ahead.mean(axis=0)]), axis=0)
        root = np.linalg.pinv(np.linalg.qr(filtered[: len(before)], mode="r"))
        shocks += random.standard_normal((design.draws, len(root))) @ (filtered[len(before) :] @ root).T
    scales = np.sqrt(max(variance, design.min_variance)) * error_scales(freedom, design.draws, random)
    paths = expected + scales * lfilter(moving_average, autoregressive, shocks, axis=1)
    return LogFit(
        design.logs[-1] + paths.cumsum(axis=1) if differences else paths,
        design.logs[differences:] - fit.result["residuals"],
        {"aic": float(fit.result["aic"]), "sigma2": variance},
        dict(zip("pdq", fit.order, strict=True)),
        _terms(fit, filtered[: len(before)], variance, design.regressors),
    )


@dataclass(frozen=True, kw_only=True)
class Arima(Regression):
    name: str = "arima"
    order: tuple[int, int, int] | None = None  # p, d and q; None searches

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order and not (min(self.order) >= 0 and max(self.order) <= 5 and self.order[1] <= 1):
            raise InputError(f"order is {list(self.order)}; p and q must be from 0 to 5, and d 0 or 1")

    def fit(self, design: Design, random: np.random.Generator) -> LogFit:
        logs, past = design.logs, design.regressors.past
        fit = fit_order(logs, past, self.order) if self.order else next(iter(search(logs, past)), None)
        if fit is None or (self.order and np.isinf(fit.aicc)):
            raise FitError("no stable ARIMA model fits this series")
        return _forecast(fit, design, random)
