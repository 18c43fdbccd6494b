"""Why this forecast differs from an earlier run's.

That forecast is made again from the rows that it had, and once more from those same rows as they stand today.
The gap between the two is the revisions' doing, and the rest of the way is the new data's.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from longcast._core.counts import ALL, Archive
from longcast._core.counts.source_rows import with_earlier_runs
from longcast._core.errors import InputError
from longcast._core.options import as_tuple
from longcast._forecasting.forecast import Forecast, run_model
from longcast._forecasting.issued import Issued
from longcast.options.common import specs
from longcast.options.modelling import ModellingOptions
from longcast.pipeline.run import ForecastRun
from longcast.reports.forecast.changes import Changes, SeriesChange
from longcast.scheduled.revisions import Revisions, aligned
from longcast.scheduled.stored import StoredRun, content_of, read_forecast_table

# They leave the numbers alone.
UNTOLD = ("out", "label", "jobs", "scheduler", "simulated")


def changes_since(
    revisions: Revisions, current: ForecastRun, record: dict[str, Any], releases: Mapping[date, pd.DataFrame]
) -> Changes:
    """Compare this run, whose run.json is `record`, with the one that `revisions` starts from."""
    last, then, now, table = revisions.run, revisions.then, revisions.now, revisions.table()
    return Changes(
        last=last.schedule.forecast,
        series=[_series_change(name, revisions, table[table["series"] == name]) for name in revisions.today],
        revisions=table,
        new_locations=sorted(set(now.locations) - set(then.locations)),
        lost_locations=sorted(set(then.locations) - set(now.locations)),
        settings=list(_changed_settings(last.record["settings"], record["settings"])),
        other_causes=list(_other_causes(last, current, record)),
        steps=_steps(revisions, current, releases, len(table) > 0) if current.kind.is_count else None,
    )


def _series_change(name: str, revisions: Revisions, table: pd.DataFrame) -> SeriesChange:
    then, now = revisions.then, revisions.now
    arrived = np.isfinite(now.series[name]) & np.isnan(aligned(then, name, now))
    new = now.periods[arrived[np.isin(now.locations, then.locations)].any(axis=0)]
    rows = table[table["location"].isin(now.locations)]
    gone, altered = rows[rows["now"].isna()], rows.dropna()
    withdrawn, revised = (
        pd.PeriodIndex(some["date"], freq=then.periods.freq).unique().sort_values()
        for some in (gone, altered)
    )
    return SeriesChange(name, new, withdrawn, revised, altered["was"].sum(), altered["now"].sum())


def _changed_settings(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    def plain(value: object) -> str:
        return json.dumps(as_tuple(value), default=str)

    # Paths differ whenever a job has moved.
    keys = [name for name, spec in specs(ModellingOptions).items() if spec.option.metavar != "FILE"]
    for key in (*keys, "cohort"):
        if key not in UNTOLD and key in before and plain(before[key]) != plain(after[key]):
            yield key


def _other_causes(last: StoredRun, current: ForecastRun, after: dict[str, Any]) -> Iterator[str]:
    before, model = last.record, current.primary_model.name
    if before["versions"] != after["versions"]:
        yield "updated software"
    if last.schedule.forecast.model != model and before["settings"]["model"] == list(
        after["settings"]["model"]
    ):
        yield f"showing the model {model}"
    for key, cause in (("delay", "a refitted delay"), ("risk", "the wearers’ latest risks")):
        if content_of(before, key) != content_of(after, key):
            yield cause


def _remade(current: ForecastRun, issued: Issued, archive: Archive) -> Forecast:
    # Today's delay is used on purpose, though it rests on later records.
    delay = current.task.delay and replace(current.task.delay, data_through=None)
    task = replace(current.task, archive=archive, horizon=len(issued.periods), delay=delay)
    panel = task.panel(issued.periods[0] - 1, issued.as_of)
    return run_model(current.primary_model, panel, task.seed, current.options.workers)


def _totals(forecast: Forecast, periods: pd.PeriodIndex) -> pd.Series:
    """Return the median total over these periods, by location and for all that were forecast."""
    totals = forecast.paths @ forecast.periods.isin(periods).astype(np.float32)
    medians = dict(zip(forecast.locations, np.median(totals, axis=1), strict=True))
    return pd.Series(medians | {ALL: np.median(totals.sum(axis=0, dtype=float))}, dtype=float)


def _issued_totals(last: StoredRun) -> pd.Series:
    issued, rows = last.schedule.forecast, read_forecast_table(last.folder)
    rows = rows.query("model_id == @issued.model and target == 'total' and horizon == horizon.max()")
    return pd.Series(dict(zip(rows["location"], rows["median"], strict=True)) | {ALL: issued.total[2]})


def _steps(
    revisions: Revisions, current: ForecastRun, releases: Mapping[date, pd.DataFrame], is_revised: bool
) -> pd.DataFrame | None:
    """Return the median total after each cause of change, by location. None if it can't be made again."""
    issued, now, then = revisions.run.schedule.forecast, current.primary_forecast, current.task.archive
    try:
        if not then.has_releases:
            then = with_earlier_runs(revisions.archive_then, releases, issued.as_of)
        remade = _remade(current, issued, then)
        revised = _remade(current, issued, revisions.archive_revised) if is_revised else remade
        issued_totals = _issued_totals(revisions.run)
    except InputError:
        return None
    if not (remade.locations and revised.locations):
        return None
    shared = issued.periods.intersection(now.periods)
    news = _totals(now, shared).sub(_totals(revised, shared), fill_value=0)
    totals = {
        "last_run": issued_totals,
        "remade": _totals(remade, issued.periods),
        "revised": _totals(revised, issued.periods),
        "informed": _totals(revised, issued.periods).add(news, fill_value=0),
        "this_run": _totals(now, now.periods),
    }
    return pd.DataFrame(totals).fillna(0)
