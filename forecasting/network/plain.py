"""Forecast series from their own past alone."""

import numpy as np

from longcast._core.calendar import period_days
from longcast._core.options import PeriodName
from longcast._forecasting.network.distribution import MIDDLE, SCORES, Distribution
from longcast._forecasting.network.features import features_of
from longcast._forecasting.network.layers import predict
from longcast._forecasting.network.windows import (
    BLOCK,
    HALF_COUNT,
    WINDOW,
    Window,
    aligned,
    ends_of,
    target_logs,
    units_of,
)


def forecast_logs(
    logs: np.ndarray,
    period: PeriodName,
    steps: int,
    season: np.ndarray | float = np.nan,
    is_rate: bool = False,
) -> Distribution:
    """Forecast the `steps` periods after each row's last known log count. `season` is that of the last column."""
    ends = ends_of(logs)
    unknown = np.full((len(logs), WINDOW[period] + steps), np.nan, np.float32)
    window = Window(
        period=period,
        season=season - (logs.shape[1] - ends) * period_days(period) / 365.25,
        is_rate=np.full(len(logs), is_rate),
        target=aligned(logs, ends, WINDOW[period]),
        report_variance=np.zeros((len(logs), WINDOW[period]), np.float32),
        driver=unknown,
        other_targets=unknown[:, steps:],
        other_drivers=unknown[:, steps:],
    )
    # One network is enough here, and a third of the work.
    return predict(period, features_of(window, np.arange(steps) + 1), networks=1)


def centre_and_spread(
    series: np.ndarray, period: PeriodName, steps: int, is_count: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return the median, and the standard deviation of the log, of the `steps` periods after the last column.

    `series` is row × period, and a row may end with unknown values.
    """
    centres, spreads = np.empty((2, len(series), steps))
    for rows in (slice(start, start + BLOCK) for start in range(0, len(series), BLOCK)):
        units = units_of(series[rows], is_count)
        logs = target_logs(series[rows] / units)
        wanted = (logs.shape[1] - ends_of(logs))[:, None] + np.arange(steps)
        quantiles = forecast_logs(logs, period, wanted.max() + 1, is_rate=not is_count).quantiles
        lower, middle, upper = quantiles[np.arange(len(logs))[:, None], wanted].T[MIDDLE - 2 : MIDDLE + 3 : 2]
        centres[rows] = np.maximum(np.exp(middle.T) - HALF_COUNT, 0) * units
        spreads[rows] = (upper - lower).T / (2 * SCORES[MIDDLE + 2])
    return centres, spreads
