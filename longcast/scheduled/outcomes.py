"""The forecasts that earlier runs issued, beside what happened."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._forecasting.evaluation.backtest import STILL_FILLING
from longcast._forecasting.forecast import quantiles_of
from longcast._forecasting.issued import Issued
from longcast.pipeline.run import ForecastRun
from longcast.reports.forecast.summary import total_points
from longcast.reports.series import FAN_LEVELS

POINTS = ["lower_90", "lower_50", "median", "upper_50", "upper_90"]
COLUMNS = ["issued", "replay", "model_id", "target", "horizon", "target_end_date", *POINTS, "observed"]
REMEMBERED = 60  # origins


def issued_now(current: ForecastRun) -> Issued:
    forecast, as_of = current.primary_forecast, current.panel.as_of
    return Issued(
        as_of or current.today,
        as_of is not None and as_of < current.today,
        forecast.model,
        current.task.archive.target,
        forecast.origin.freqstr,
        calendar.last_day(forecast.origin),
        forecast.locations,
        quantiles_of(forecast.summed, FAN_LEVELS).tolist(),
        total_points(forecast.summed).tolist(),
    )


def comparable(one: Issued, other: Issued) -> bool:
    return (one.target, one.frequency) == (other.target, other.frequency)


def remembered(earlier: Sequence[Issued], new: Issued) -> list[Issued]:
    """For each origin, the last forecast that was issued before any of its outcomes was in."""
    if any(comparable(old, new) and old.origin > new.origin for old in earlier):
        return list(earlier)
    kept = [old for old in earlier if not (comparable(old, new) and old.origin == new.origin)]
    return [*kept, new][-REMEMBERED:]


def _settled(current: ForecastRun) -> pd.DataFrame:
    """The target by period and location, less what the forecast took for broken or still filling in."""
    counts = current.panel.counts
    ends = {history.location: len(history.target) for history in current.panel.histories}
    lengths = np.array([ends.get(name, len(counts.periods)) for name in counts.locations])
    trusted = (np.arange(len(counts.periods)) < lengths[:, None]) & ~(counts.growth > STILL_FILLING)
    values = np.where(trusted, current.task.reported_target(counts), np.nan)
    return pd.DataFrame(values.T, counts.periods, counts.locations)


def outcome_table(earlier: Sequence[Issued], current: ForecastRun) -> pd.DataFrame:
    """outcomes.csv: each figure that can now be checked, against the locations that it was issued for."""
    settled, now, rows = _settled(current), issued_now(current), []
    for issued in filter(lambda old: comparable(old, now), earlier):
        happened = settled.reindex(index=issued.periods, columns=issued.locations).sum(axis=1, skipna=False)
        ends = pd.DatetimeIndex(calendar.last_days(issued.periods)).as_unit("ns")
        made = (pd.Timestamp(issued.as_of).as_unit("ns"), issued.replay, issued.model)
        for horizon, (end, points, count) in enumerate(zip(ends, issued.points, happened, strict=True), 1):
            rows.append((*made, "incident", horizon, end, *points, count))
        rows.append((*made, "total", len(ends), ends[-1], *issued.total, happened.sum(skipna=False)))
    table = pd.DataFrame(rows, columns=COLUMNS).dropna(ignore_index=True)
    return table.round(dict.fromkeys([*POINTS, "observed"], 3))
