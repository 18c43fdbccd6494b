"""Covariate columns as a few lagged principal components, with their unknown future drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from longcast._core.calendar import PERIODS_PER_YEAR
from longcast._core.errors import FitError
from longcast._core.options import PeriodName
from longcast._core.tables import matching_columns
from longcast._forecasting.history import History, filled
from longcast._forecasting.models.default.driver import future_driver

MIN_COMPONENT = 0.01  # as a share of the covariates' variance; smaller ones are mostly noise

Coefficients = dict[str, tuple[float, float]]  # each term's estimate and standard error


@dataclass(frozen=True)
class Covariate:
    """One covariate on the log scale, by period."""

    name: str
    logs: np.ndarray  # the unknown end holds the median of `drawn`
    drawn: np.ndarray  # draw × period, for the unknown end
    first: int  # the first known period
    weight: float

    @property
    def end(self) -> int:
        """The period after the last known one."""
        return len(self.logs) - int(self.drawn.shape[1])

    def paths(self, periods: np.ndarray) -> np.ndarray:
        """Return draw × period, for periods in rising order."""
        known = self.logs[periods[periods < self.end]]
        unknown = self.drawn[:, periods[periods >= self.end] - self.end]
        return np.hstack([np.broadcast_to(known, (len(unknown), len(known))), unknown])


@dataclass(frozen=True)
class Regressors:
    past: np.ndarray  # period × component, each with mean 0; the first has variance 1
    future: np.ndarray  # draw × horizon × component
    known: int  # how many horizons need no forecast of a covariate
    names: Sequence[str] = ()  # of the covariates that vary
    loadings: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # covariate × component

    def effects(self, estimates: np.ndarray, covariance: np.ndarray, suffix: str = "") -> Coefficients:
        """Turn the components' coefficients into those of the covariates' logs."""
        names = [name + suffix for name in self.names]
        return coefficients(names, self.loadings @ estimates, self.loadings @ covariance @ self.loadings.T)


def coefficients(names: Sequence[str], estimates: np.ndarray, covariance: np.ndarray) -> Coefficients:
    errors = np.sqrt(np.abs(np.diag(covariance)))
    return dict(zip(names, zip(estimates.tolist(), errors.tolist(), strict=True), strict=True))


def covariate_columns(history: History, patterns: Sequence[str] | None, seed: int) -> list[Covariate]:
    """Prepare the columns that match `patterns`, or else the drivers.

    The columns of one pattern share one weight, so that twenty strata don't drown a single series.
    """
    if patterns is None:
        return [_column(history, name, values, 1, seed) for name, values in sorted(history.drivers.items())]
    usable = {name: values for name, values in history.covariates.items() if np.isfinite(values).any()}
    weights: dict[str, float] = {}
    for pattern in patterns:
        if not (names := matching_columns(usable, pattern)):
            raise FitError(f"it needs the column '{pattern}', which is absent or empty up to the origin")
        weights |= {name: max(weights.get(name, 0), len(names) ** -0.5) for name in names}
    return [_column(history, name, usable[name], weights[name], seed) for name in sorted(weights)]


def _column(history: History, name: str, values: np.ndarray, weight: float, seed: int) -> Covariate:
    known = np.flatnonzero(np.isfinite(values))
    if known[-1] < len(history.target) - 1 - PERIODS_PER_YEAR[history.period]:
        raise FitError(f"{name} stops over a year before the target does")
    logs, drawn = _completed(values.astype(float).tobytes(), history.period, history.draws, seed)
    return Covariate(name, logs, drawn, int(known[0]), weight)


# Models at one origin start from the same random stream, so a comparison forecasts each column once.
# All columns take the same seed as well, which makes cases, encounters and strata rise together.
@lru_cache(maxsize=64)
def _completed(content: bytes, period: PeriodName, draws: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    values = np.frombuffer(content)
    past = filled(values)
    # Months of almost nothing, as before a code existed, would otherwise dominate the logs.
    floor = past.mean() / 100 or 1
    drawn = np.log(future_driver(values, period, draws, np.random.default_rng(seed))[:, len(past) :] + floor)
    return np.append(np.log(past + floor), np.median(drawn, axis=0)), drawn


def principal_components(
    columns: Sequence[Covariate], past: np.ndarray, future: np.ndarray, draws: int, most: int
) -> Regressors:
    """Reduce the columns to a few. `past` and `future` are the covariates' periods, less any lag."""
    varying = [column for column in columns if np.ptp(column.logs[past]) > 1e-9]
    if not varying:
        return Regressors(np.empty((len(past), 0)), np.empty((draws, len(future), 0)), len(future))
    logs = np.column_stack([column.logs[past] for column in varying])
    centre, scale = logs.mean(axis=0), logs.std(axis=0) / [column.weight for column in varying]
    _, sizes, axes = np.linalg.svd((logs - centre) / scale, full_matrices=False)
    axes = axes[: min(most, (sizes**2 >= MIN_COMPONENT * (sizes**2).sum()).sum())]
    # The sign of a singular vector is the library's whim, and must not change a forecast.
    axes *= np.where(axes[:, :1] < 0, -1, 1)
    loadings = axes.T / scale[:, None] * np.sqrt(len(past)) / sizes[0]
    paths = np.array([column.paths(future) for column in varying])
    ahead = np.tensordot(paths, loadings, (0, 0)) - centre @ loadings
    known = (future < min(column.end for column in varying)).sum()
    return Regressors(
        (logs - centre) @ loadings, ahead, int(known), [column.name for column in varying], loadings
    )
