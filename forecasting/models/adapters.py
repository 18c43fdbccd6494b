"""Other libraries' models as Longcast's: statsforecast's, scikit-learn's, and any that gives quantiles."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from longcast._core.errors import FitError, InputError
from longcast._forecasting.history import DRAWS, History, filled
from longcast._forecasting.model import Model
from longcast._forecasting.models.parameters import check_ranges
from longcast._forecasting.models.regression import (
    PERIODS_PER_INPUT,
    Design,
    LogFit,
    Regression,
    error_scales,
    run_forward,
)

INTERVALS = np.array([*range(10, 100, 10), 95, 98])  # in percent; their ends are the usual 23 levels
FOLDS = 5


def paths_from_quantiles(
    quantiles: ArrayLike, levels: ArrayLike, random: np.random.Generator, draws: int = DRAWS
) -> np.ndarray:
    """Draw joint paths (draw × horizon) that have these `quantiles` (horizon × level).

    Values between and beyond the levels follow a normal curve, and none is below zero. An error carries into
    later periods as far as the ranges widen: wholly in a random walk, and not at all if they keep their width.
    """
    from scipy.interpolate import make_interp_spline
    from scipy.signal import lfilter
    from scipy.special import ndtri

    values, normal = np.sort(np.atleast_2d(np.asarray(quantiles, float))), ndtri(np.sort(levels))
    if (
        normal.shape != values.shape[1:]
        or len(set(normal)) < max(2, len(normal))
        or not np.isfinite(normal).all()
    ):
        raise InputError(
            "Give two or more distinct levels between 0 and 1, and a row of as many values a period."
        )
    if not np.isfinite(values).all():
        raise FitError("its quantiles are missing or infinite")
    variances = np.maximum.accumulate(np.ptp(values, axis=1) ** 2 + 1e-12)
    carried = np.sqrt(np.diff(variances, prepend=0))
    errors = lfilter(carried, 1, random.standard_normal((draws, len(values))))
    ordered = make_interp_spline(normal, values.T, k=1)(ndtri((np.arange(draws) + 0.5) / draws))
    return np.take_along_axis(np.maximum(ordered, 0), errors.argsort(axis=0).argsort(axis=0), axis=0)


def _name_after(model: Model, wrapped: object, method: str, example: str) -> None:
    if isinstance(wrapped, type) or not hasattr(wrapped, method):
        raise InputError(f"{type(model).__name__} takes a model such as {example}; got {wrapped!r}.")
    object.__setattr__(model, "name", model.name or getattr(wrapped, "alias", type(wrapped).__name__))


@dataclass(frozen=True, kw_only=True)
class StatsForecast(Model):
    """Any model of statsforecast that gives intervals, fitted to the target alone."""

    model: Any = field(kw_only=False)
    name: str = ""  # by default, the model's own

    def __post_init__(self) -> None:
        _name_after(self, self.model, "forecast", "AutoETS()")

    def sample(self, history: History, random: np.random.Generator) -> np.ndarray:
        series = filled(history.target[np.isfinite(history.target).argmax() :])
        if not len(series):
            raise FitError("it needs the target")
        with np.errstate(all="ignore"):
            found = self.model.new().forecast(series, history.horizon, level=INTERVALS.tolist())
        ends = [found[f"{side}-{percent}"] for side in ("lo", "hi") for percent in INTERVALS]
        levels = 0.5 + np.concatenate([-INTERVALS, INTERVALS]) / 200
        return paths_from_quantiles(np.transpose(ends), levels, random, history.draws)


@dataclass(frozen=True, kw_only=True)
class Regressor(Regression):
    """Any regressor of scikit-learn, on the last `order` values of the target and of the covariates."""

    estimator: Any = field(kw_only=False)
    name: str = ""  # by default, the estimator's class
    order: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, {"order": (1, 52)})
        _name_after(self, self.estimator, "predict", "Ridge()")

    def fit(self, design: Design, random: np.random.Generator) -> LogFit:
        from sklearn.base import clone
        from sklearn.model_selection import cross_val_predict

        estimator = clone(self.estimator)
        unseeded = [
            key
            for key, value in estimator.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, int(random.integers(1 << 31))))
        centre, scale = design.logs.mean(), design.logs.std()
        series, regressors = (design.logs - centre) / scale, design.regressors
        order = min(self.order, max(1, design.observed.sum() // PERIODS_PER_INPUT))
        past = np.broadcast_to(regressors.past, (design.draws, *regressors.past.shape))
        ahead = np.hstack([past[:, len(series) - order + 1 :], regressors.future])
        recent = sliding_window_view(series, order)
        inputs = np.hstack([recent[:-1], _windows(regressors.past[1:], order)])
        outputs, kept = series[order:], design.observed[order:]
        # A flexible model's errors on its own training data flatter it; those on held-out stretches don't.
        fitted = estimator.fit(inputs[kept], outputs[kept]).predict(inputs)
        fitted[kept] = cross_val_predict(estimator, inputs[kept], outputs[kept], cv=min(FOLDS, kept.sum()))
        variance = max(np.mean((outputs - fitted)[kept] ** 2), design.min_variance / scale**2)
        shocks = np.sqrt(variance) * random.standard_normal((design.draws, design.horizon))
        shocks *= error_scales(kept.sum() - 1, design.draws, random)
        paths = run_forward(estimator.predict, recent[-1], _windows(ahead, order), shocks)
        return LogFit(centre + scale * paths, centre + scale * fitted, {"sigma2": variance * scale**2})


def _windows(values: np.ndarray, length: int) -> np.ndarray:
    """Turn ... × period × column into one row for each run of `length` periods."""
    windows = sliding_window_view(values, length, axis=-2)
    return windows.reshape(*windows.shape[:-2], windows.shape[-2] * length)
