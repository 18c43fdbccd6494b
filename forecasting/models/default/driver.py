"""Where a driver, such as cases, may go next."""

import numpy as np

from longcast._core.options import PeriodName
from longcast._forecasting.history import filled
from longcast._forecasting.network.plain import forecast_logs
from longcast._forecasting.network.windows import HALF_COUNT, are_whole, log_count, units_of


def future_driver(
    values: np.ndarray, period: PeriodName, draws: int, random: np.random.Generator
) -> np.ndarray:
    """Return draw × period: `values` with its gaps bridged and its unknown end drawn."""
    past = filled(values)
    paths = np.empty((draws, len(values)))
    paths[:, : len(past)] = past
    if steps := len(values) - len(past):
        known = values[None, : len(past)]
        units = units_of(known, are_whole(known))
        logs = forecast_logs(log_count(known / units), period, steps).of(0).draw(draws, random)
        paths[:, len(past) :] = np.maximum(np.exp(logs) - HALF_COUNT, 0) * units
    return paths
