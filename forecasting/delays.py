"""The delays that a fit chooses among, and a driver spread over them."""

from dataclasses import dataclass
from functools import cache, lru_cache
from math import gamma

import numpy as np

from longcast._core.calendar import period_days
from longcast._core.delay import Delay, lag_weights, published_delay
from longcast._core.options import PeriodName
from longcast._forecasting.resampling import grid_quantiles

# Weibull shapes, from wide to sharp, with their means in days. They run well past a year, so that
# a delay of a year has candidates on both sides.
MEAN_DAYS = {
    1.56: (1, 4, 8, 13, 19, 27, 40, 60, 85, 120, 210, 280, 370, 490),
    2.2: (18, 30, 100, 150, 200, 255, 320, 400),
    3.3: (23, 42, 70, 105, 140, 180, 220, 260, 305, 355, 420),
}
MAX_DAYS = 1200
CELL_WIDTH = 0.15  # a candidate stands for the means within this share of its own


def delay_matrix(weights: np.ndarray, periods: int) -> np.ndarray:
    """Return ... × source × arrival: the share of each period that arrives in each, by `weights` (... × lag).

    The first period also stands for all before it.
    """
    padded = np.pad(weights, [*[(0, 0)] * (weights.ndim - 1), (0, periods)])
    lags = np.arange(periods) - np.arange(periods)[:, None]
    matrix = padded[..., np.maximum(lags, -1)]
    matrix[..., 0, :] = padded[..., ::-1].cumsum(axis=-1)[..., ::-1][..., :periods]
    return matrix


def spread(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Spread `values` (... × period) over a delay's `weights`, and return what arrives in each period.

    Periods before the first are taken to equal it.
    """
    return values @ delay_matrix(weights, values.shape[-1])


@dataclass(frozen=True, eq=False)
class Delays:
    weights: np.ndarray  # delay × lag
    mean_days: np.ndarray
    is_users: bool  # the last delay is the user's own, or else the published one

    def mean_days_range(self, chances: np.ndarray) -> np.ndarray:
        """Return 3 × location: the 5%, 50% and 95% points of the mean delay, given each delay's chance."""
        return grid_quantiles(self.mean_days, CELL_WIDTH * self.mean_days, chances)

    def arriving(self, values: np.ndarray, periods: np.ndarray | slice) -> np.ndarray:
        """Return period × delay × location: what `values` (source × location) contribute to `periods`."""
        rows = _arrivals(self, len(values))[periods]
        return (rows.reshape(-1, len(values)) @ values).reshape(*rows.shape[:2], -1)


@lru_cache(maxsize=4)
def _arrivals(delays: Delays, periods: int) -> np.ndarray:
    # Weights too small for single precision would slow every product down.
    weights = np.where(delays.weights < 1e-9, 0, delays.weights).astype(np.float32)
    return np.ascontiguousarray(delay_matrix(weights, periods).transpose(2, 0, 1))


def _weibull_weights(shape: float, mean_days: float, period: PeriodName) -> np.ndarray:
    days = period_days(period)
    scale = mean_days / gamma(1 + 1 / shape) / days
    lags = int(min(4 * mean_days, MAX_DAYS) / days) + 1
    return lag_weights(lambda time: -np.expm1(-((time / scale) ** shape)), lags)


def _stacked(rows: list[np.ndarray], period: PeriodName, is_users: bool) -> Delays:
    lags = max(map(len, rows))
    weights = np.array([np.pad(row, (0, lags - len(row))) for row in rows])
    return Delays(weights, weights @ np.arange(lags) * period_days(period), is_users)


@cache
def _standard_delays(period: PeriodName) -> Delays:
    rows = [_weibull_weights(shape, mean, period) for shape, means in MEAN_DAYS.items() for mean in means]
    return _stacked([*rows, published_delay().weights(period)], period, is_users=False)


def candidate_delays(period: PeriodName, own: Delay | None = None) -> Delays:
    """Return delays from a day to over a year, the published one, and the user's own if there is one."""
    standard = _standard_delays(period)
    return _stacked([*standard.weights, own.weights(period)], period, is_users=True) if own else standard
