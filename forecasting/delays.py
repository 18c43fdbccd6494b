"""The delays that a fit chooses among, and a driver spread over them."""

from dataclasses import dataclass
from functools import cache
from math import gamma

import numpy as np

from longcast._core.calendar import period_days
from longcast._core.delay import Delay, lag_weights, published_delay
from longcast._core.options import PeriodName

MEAN_DAYS = (4, 9, 15, 24, 40, 65, 105, 200)
SHAPE = 1.56
LONGEST_DAYS = 540


def _weibull_weights(mean_days: float, period: PeriodName) -> np.ndarray:
    days = period_days(period)
    scale = mean_days / gamma(1 + 1 / SHAPE) / days
    return lag_weights(lambda time: -np.expm1(-((time / scale) ** SHAPE)), int(LONGEST_DAYS / days))


@cache
def _standard_weights(period: PeriodName) -> list[np.ndarray]:
    return [*(_weibull_weights(mean, period) for mean in MEAN_DAYS), published_delay().weights(period)]


@dataclass(frozen=True)
class Delays:
    weights: np.ndarray  # delay × lag
    mean_days: np.ndarray

    def spread(self, values: np.ndarray, length: int) -> np.ndarray:
        """Delay × period: what `values` contribute to the first `length` periods. Earlier ones equal the first."""
        lags = self.weights.shape[1]
        padded = np.concatenate(
            [np.full(lags - 1, values[0]), values, np.zeros(max(0, length - len(values)))]
        )
        return self.weights @ padded[np.arange(length) + np.arange(lags)[::-1, None]]

    def onward(self, sources: np.ndarray, periods: np.ndarray) -> np.ndarray:
        """Delay × source × period: the share of each source period that arrives in each of `periods`."""
        lag = periods - sources[:, None]
        inside = (lag >= 0) & (lag < self.weights.shape[1])
        return self.weights[:, np.where(inside, lag, 0)] * inside

    def mean_days_range(self, chances: np.ndarray) -> tuple[float, float, float]:
        """The 5%, 50% and 95% points of the mean delay, given each delay's chance."""
        order = np.argsort(self.mean_days)
        below = chances[order].cumsum() - chances[order] / 2
        lower, middle, upper = np.interp([0.05, 0.5, 0.95], below, self.mean_days[order])
        return float(lower), float(middle), float(upper)


def candidate_delays(period: PeriodName, own: Delay | None = None) -> Delays:
    """From days to half a year, then the published delay, and last the user's own if there is one."""
    rows = [*_standard_weights(period), *([own.weights(period)] if own else [])]
    weights = np.zeros((len(rows), max(map(len, rows))))
    for at, row in enumerate(rows):
        weights[at, : len(row)] = row
    return Delays(weights, weights @ np.arange(weights.shape[1]) * period_days(period))
