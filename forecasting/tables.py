"""Forecasts as the tables that Longcast writes."""

from collections.abc import Iterable
from dataclasses import fields

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._forecasting.forecast import LEVELS, TARGETS, Failure, Forecast

QUANTILE_COLUMNS = [
    "model_id",
    "reference_date",
    "target",
    "horizon",
    "target_end_date",
    "location",
    "output_type",
    "output_type_id",
    "value",
]
SUMMARY_LEVELS = {"median": 0.5, "lower_50": 0.25, "upper_50": 0.75, "lower_90": 0.05, "upper_90": 0.95}
DECIMALS = 3


def _keys(forecast: Forecast) -> pd.DataFrame:
    """One row per location, target and horizon, in the order of `Forecast.quantiles`."""
    ends = calendar.last_days(forecast.periods).astype("datetime64[ns]")
    levels = [list(forecast.by_location), TARGETS, range(1, len(ends) + 1)]
    keys = pd.MultiIndex.from_product(levels, names=["location", "target", "horizon"]).to_frame(index=False)
    keys.insert(0, "model_id", forecast.model)
    return keys.assign(target_end_date=ends[keys["horizon"].to_numpy(int) - 1])


def quantile_table(forecast: Forecast) -> pd.DataFrame:
    """The hubverse table."""
    keys = _keys(forecast)
    return (
        keys.iloc[np.repeat(np.arange(len(keys)), len(LEVELS))]
        .assign(
            reference_date=pd.Timestamp(calendar.last_day(forecast.origin)).as_unit("ns"),
            output_type="quantile",
            output_type_id=np.tile(LEVELS, len(keys)),
            value=forecast.quantiles.ravel().round(DECIMALS),
        )[QUANTILE_COLUMNS]
        .reset_index(drop=True)
    )


def summary_table(forecast: Forecast) -> pd.DataFrame:
    """The table for people."""
    quantiles = forecast.quantiles.reshape(-1, len(LEVELS))
    columns = {name: quantiles[:, list(LEVELS).index(level)] for name, level in SUMMARY_LEVELS.items()}
    means = [paths.mean(axis=0, dtype=float) for paths in forecast.by_location.values()]
    mean = np.ravel([(incident, incident.cumsum()) for incident in means])
    figures = {"median": columns.pop("median"), "mean": mean, **columns}
    return _keys(forecast).assign(**{name: values.round(DECIMALS) for name, values in figures.items()})


def failure_table(failures: Iterable[Failure]) -> pd.DataFrame:
    return pd.DataFrame(
        [vars(failure) for failure in failures], columns=[field.name for field in fields(Failure)]
    )
