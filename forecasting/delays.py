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


def spread(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Spread `values` (... × period) over a delay's `weights`, and return what arrives in each period.

    Periods before the first are taken to equal it. Several delays (delay × lag) give ... × delay × period.
    """
    sources = np.arange(values.shape[-1]) - np.arange(weights.shape[-1])[:, None]
    return weights @ values[..., np.maximum(sources, 0)]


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
        return spread(np.pad(values, (0, max(0, length - len(values))))[:length], self.weights)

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
