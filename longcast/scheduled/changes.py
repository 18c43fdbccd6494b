"""Why this forecast differs from the last run's.

The last forecast is made again from the counts that it had, and once more from those same periods as they
stand today. The gap between the two is the revisions' doing, and the rest of the way is the new data's.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import Archive, Counts
from longcast._core.errors import InputError
from longcast._forecasting.forecast import Forecast, run_model
from longcast._forecasting.issued import Issued
from longcast.options.modelling import ModellingOptions
from longcast.pipeline.run import ForecastRun
from longcast.reports.forecast.changes import Bridge, Changes, SeriesChange
from longcast.scheduled.feeds import watched
from longcast.scheduled.stored import StoredRun, aligned, content_of

REVISION_COLUMNS = ["series", "location", "date", "was", "now"]
# Settings that leave the numbers alone, and paths, which differ whenever a job has moved.
UNTOLD = ("counts", "out", "config", "label", "jobs", "scheduler", "simulated", "risk", "delay")


@dataclass(frozen=True)
class _Settled(Archive):
    """An archive that gives the same counts on any day."""

    counts: Counts | None = None

    def at(self, as_of: date | None = None) -> Counts:
        assert self.counts
        return self.counts


def changes_since(last: StoredRun, then: Counts, current: ForecastRun, record: dict[str, Any]) -> Changes:
    """`then` is the last run's counts, and `record` this run's run.json."""
    now, issued = current.panel.counts, last.schedule.forecast
    shared = {name: aligned(now, now.series[name], then) for name in then.series if name in now.series}
    today = {name: np.where(np.isnan(then.series[name]), np.nan, values) for name, values in shared.items()}
    names = [name for name in watched(current.task) if name in today]
    parts = [_revisions(name, then, today[name]) for name in names]
    revisions = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=REVISION_COLUMNS)
    revised = then
    if any(_differs(then.series[name], values).any() for name, values in today.items()):
        growth, spread = (np.nan_to_num(aligned(now, grid, then)) for grid in (now.growth, now.growth_spread))
        revised = replace(then, series=today, growth=growth, growth_spread=spread)
    settings = list(_changed_settings(last.record["settings"], record["settings"]))
    other_causes = list(_other_causes(last, current, record))
    return Changes(
        issued,
        [_series_change(name, then, now, revisions[revisions["series"] == name]) for name in names],
        revisions,
        sorted(set(now.locations) - set(then.locations)),
        sorted(set(then.locations) - set(now.locations)),
        settings,
        other_causes,
        _bridge(current, issued, then, revised, only_counts=not (settings or other_causes)),
    )


def _differs(was: np.ndarray, now: np.ndarray) -> np.ndarray:
    return np.isfinite(was) & ~np.isclose(was, now, rtol=1e-9, atol=0)


def _revisions(name: str, then: Counts, today: np.ndarray) -> pd.DataFrame:
    places, periods = cells = np.nonzero(_differs(then.series[name], today))
    dates = calendar.table_dates(then.periods)[periods].astype("datetime64[ns]")
    columns = [name, np.array(then.locations)[places], dates, then.series[name][cells], today[cells]]
    return pd.DataFrame(dict(zip(REVISION_COLUMNS, columns, strict=True)))


def _series_change(name: str, then: Counts, now: Counts, revisions: pd.DataFrame) -> SeriesChange:
    arrived = np.isfinite(now.series[name]) & np.isnan(aligned(then, then.series[name], now))
    new = now.periods[arrived[np.isin(now.locations, then.locations)].any(axis=0)]
    rows = revisions[revisions["location"].isin(now.locations)]
    gone, altered = rows[rows["now"].isna()], rows.dropna()
    withdrawn, revised = (
        pd.PeriodIndex(some["date"], freq=then.periods.freq).unique().sort_values()
        for some in (gone, altered)
    )
    return SeriesChange(name, new, withdrawn, revised, altered["was"].sum(), altered["now"].sum())


def _changed_settings(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    keys = [key.name for key in fields(ModellingOptions) if key.name not in UNTOLD]
    for key in (*keys, "cohort"):
        if key in before and json.dumps(before[key], default=str) != json.dumps(after[key], default=str):
            yield key


def _other_causes(last: StoredRun, current: ForecastRun, after: dict[str, Any]) -> Iterator[str]:
    before = last.record
    if before["versions"] != after["versions"]:
        yield "updated software"
    if last.schedule.forecast.model != current.primary_model.name and before["settings"]["model"] == list(
        after["settings"]["model"]
    ):
        yield f"showing the model {current.primary_model.name}"
    if content_of(before, "delay") != content_of(after, "delay"):
        yield "a refitted delay"
    # More of an unchanged table's risks may have become available.
    if content_of(before, "risk") or content_of(after, "risk"):
        yield "the wearers’ latest risks"


def _remade(current: ForecastRun, issued: Issued, counts: Counts) -> Forecast:
    archive = replace(_Settled(**vars(current.task.archive)), locations=counts.locations, counts=counts)
    task = replace(current.task, archive=archive, horizon=len(issued.periods))
    panel = task.panel(issued.periods[0] - 1, current.panel.as_of or current.today)
    return run_model(current.primary_model, panel, task.seed, current.options.workers)


def _total(forecast: Forecast, periods: pd.PeriodIndex) -> float:
    return float(np.median(forecast.summed[:, forecast.periods.isin(periods)].sum(axis=1)))


def _bridge(
    current: ForecastRun, issued: Issued, then: Counts, revised: Counts, only_counts: bool
) -> Bridge | None:
    """If `only_counts` have changed, the old ones would give the issued forecast again, which saves a fit."""
    try:
        before = _remade(current, issued, revised)
        remade = before if only_counts or revised is then else _remade(current, issued, then)
    except InputError:
        return None
    if not (remade.locations and before.locations):
        return None
    shared = issued.periods.intersection(current.primary_forecast.periods)
    return Bridge(
        issued.total[2] if only_counts and revised is not then else _total(remade, issued.periods),
        _total(before, issued.periods),
        shared,
        _total(before, shared),
        _total(current.primary_forecast, shared),
    )
