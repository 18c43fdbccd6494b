"""Forecasts as the tables that Longcast writes."""

from collections.abc import Iterable
from dataclasses import fields

import numpy as np
import pandas as pd

from longcast._core.tables import without_categories
from longcast._forecasting.evaluation.quantiles import DECIMALS, SUMMARY_LEVELS, Quantiles
from longcast._forecasting.forecast import Failure, Forecast


def _quantiles(forecast: Forecast) -> Quantiles:
    grid = forecast.quantiles[None, None].round(DECIMALS)
    return Quantiles.from_grid(
        [forecast.model], pd.PeriodIndex([forecast.origin]), list(forecast.by_location), grid
    )


def quantile_table(forecast: Forecast) -> pd.DataFrame:
    """Return the hubverse table."""
    return _quantiles(forecast).table()


def summary_table(forecast: Forecast) -> pd.DataFrame:
    """Return the table for people: the median, the mean and two ranges."""
    quantiles = _quantiles(forecast)
    figures = {name: quantiles.at(level) for name, level in SUMMARY_LEVELS.items()}
    means = np.array(
        [paths.T @ np.full(len(paths), 1 / len(paths)) for paths in forecast.by_location.values()]
    )
    mean = np.stack([means, means.cumsum(axis=1)][: len(forecast.targets)], axis=1).ravel().round(DECIMALS)
    keys = without_categories(
        quantiles.keys[["model_id", "location", "target", "horizon", "target_end_date"]]
    )
    return keys.assign(median=figures.pop("median"), mean=mean, **figures)


def failure_table(failures: Iterable[Failure]) -> pd.DataFrame:
    """Return failures.csv. It has the column `traceback` only if a model raised an exception."""
    table = pd.DataFrame(map(vars, failures), columns=[field.name for field in fields(Failure)])
    return table if table["traceback"].any() else table.drop(columns="traceback")
