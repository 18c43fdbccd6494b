"""Whether the feeds are alive: how old each is, and whether it has lost what an earlier run had."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import CASES, Archive, Counts
from longcast._core.errors import InputError, counted, listing, suggestion
from longcast._core.severity import SEVERITY
from longcast._core.tables import TableReader
from longcast._core.tables.schema import header_key
from longcast._forecasting.inputs.task import Panel, Task
from longcast.options.forecast import ForecastOptions
from longcast.options.hub import USUAL_MAX_AGE_DAYS
from longcast.options.scheduled import ScheduleOptions
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.scheduled.revisions import Revisions
from longcast.scheduled.stored import StoredRun, content_of

PREDICTIONS_LIMIT = 90
COMPARED_PERIODS = 12
MAX_FALL, MIN_LOSS = 0.2, 20  # a revision past both is a loss


@dataclass(frozen=True)
class Age:
    series: str
    through: date | None  # None: it has no value at all
    max_age_days: int
    locations: Sequence[str] = ()  # those that lag behind the rest of the series

    @property
    def fresh_through(self) -> date:
        return self.through + timedelta(self.max_age_days) if self.through else date.min

    def describe(self, day: date) -> str:
        name = f"{self.series} in {listing(self.locations, 5)}" if self.locations else self.series
        if self.through is None:
            return f"{name} has no values."
        return (
            f"{name} runs to {calendar.day_label(self.through)}, so it is "
            f"{counted((day - self.through).days, 'day')} old; the limit is {self.max_age_days:,}."
        )


def stale(ages: Sequence[Age], day: date) -> list[str]:
    return [
        f"Stale data: the series {age.describe(day)} Check the feed; this forecast knows nothing newer."
        for age in ages
        if age.fresh_through < day
    ]


def _check_limit_names(settings: ScheduleOptions, series: Sequence[str], place: str) -> None:
    known = [*series, "risk", "severity"]
    for name in settings.max_age_days if isinstance(settings.max_age_days, dict) else ():
        if header_key(name) not in map(header_key, known):
            raise InputError(
                f"{place}: max_age_days names '{name}', which this run does not use.{suggestion(name, known)} "
                f"It uses {listing(series)}."
            )


def prediction_dates(task: Task, settings: ForecastOptions) -> dict[str, np.ndarray]:
    """Return when each per-person prediction became available."""
    tables = {"risk": task.risk.rows} if task.risk else {}
    if settings.severity is not None:
        tables["severity"] = TableReader(settings.severity, SEVERITY, settings.parsing).read()
    return {name: rows["available_date"].to_numpy("datetime64[D]") for name, rows in tables.items()}


def ages_of(
    task: Task, panel: Panel, predictions: Mapping[str, np.ndarray], settings: ScheduleOptions, place: str
) -> list[Age]:
    """Return each series' age, that of locations which lag behind it, and that of the predictions."""
    _check_limit_names(settings, task.archive.watched, place)
    ages, locations = [], np.array(panel.counts.locations)
    for name in task.archive.watched:
        reach, limit = panel.counts.reach[name], settings.max_age(name, USUAL_MAX_AGE_DAYS[settings.period])
        *lagging, newest = np.unique(reach[~np.isnat(reach)]).tolist() or [None]
        ages.append(Age(name, newest, limit))
        # The forecast itself calls out a location whose target stops.
        if name != task.archive.target:
            ages += [Age(name, day, limit, locations[reach == day].tolist()) for day in lagging[:3]]
    for name, days in predictions.items():
        known = days[days <= np.datetime64(panel.as_of or date.today())]
        ages.append(
            Age(name, known.max().item() if len(known) else None, settings.max_age(name, PREDICTIONS_LIMIT))
        )
    return ages


def holds_through(
    current: ForecastRun, plan: Plan, ages: Sequence[Age], predictions: Mapping[str, np.ndarray], day: date
) -> date:
    """Return the eve of the first day on which the same inputs would give another report.

    That is when a feed goes stale, a period ends, or a row that is dated ahead becomes usable.
    """
    task, settings = current.task, current.options
    ends = calendar.last_days(pd.period_range(task.archive.period(day), periods=2))
    turns = [
        np.array([age.fresh_through + timedelta(1) for age in ages], "datetime64[D]"),
        ends,
        *predictions.values(),
    ]
    if (plan.capacity or plan.caseload) and settings.counted_on is None:
        # They start from whichever period's beginning is nearest to today.
        turns.append(ends - int(calendar.period_days(settings.period) // 2))
    for feed in task.archive.feeds:
        turns += [feed.ends, np.array(feed.releases(date.max), "datetime64[D]")]
    days = np.concatenate(turns)
    first: date = days[days > np.datetime64(day)].min().item()
    return first - timedelta(1)


def losses(revisions: Revisions, archive: Archive) -> list[str]:
    """Say what the feeds held in an earlier run, and lack now."""
    then, schedule = revisions.then, revisions.run.schedule
    gone, since = sorted(set(then.locations) - set(revisions.now.locations)), schedule.forecast.as_of
    # A forecast can go without either of these columns, so nothing else would say that one has gone.
    columns = [
        name
        for name in (CASES, schedule.forecast.target)
        if name in schedule.series and name not in archive.series
    ]
    found = [f"the counts no longer have {listing([*columns, *gone], 5)}"] if gone or columns else []
    for name, after in revisions.today.items():
        found += _series_losses(name, then, after, np.isin(then.locations, gone))
    return [
        f"A feed has shrunk since the run of {calendar.day_label(since)}: {text}. A fall in this forecast "
        "may be the feed’s doing."
        for text in found
    ]


def _series_losses(name: str, then: Counts, after: np.ndarray, gone: np.ndarray) -> Iterator[str]:
    def where(affected: np.ndarray) -> str:
        return f" in {listing(np.array(then.locations)[affected], 5)}" if len(then.locations) > 1 else ""

    before = np.where(gone[:, None], np.nan, then.series[name])
    known = np.isfinite(before)
    # Only recent periods count, since an extract of the last two years drops its oldest month each time.
    recent = known & (known[:, ::-1].cumsum(axis=1)[:, ::-1] <= COMPARED_PERIODS)
    lost = known & np.isnan(after)
    lost &= recent | (2 * lost.sum(axis=1) > known.sum(axis=1))[:, None]
    if lost.any():
        periods = then.periods[lost.any(axis=0)]
        span = calendar.span_label(periods[0], periods[-1])
        yield f"{name}{where(lost.any(axis=1))} lacks values that it had {span}"
    was, stands = (np.where(recent & ~lost, values, 0).sum(axis=1) for values in (before, after))
    if (fallen := (stands < (1 - MAX_FALL) * was) & (was - stands >= MIN_LOSS)).any():
        fall = 1 - stands[fallen].sum() / was[fallen].sum()
        yield f"recent values of {name}{where(fallen)} are {fall:.0%} lower than they were reported then"


def stale_lists(
    current: ForecastRun, plan: Plan, record: dict[str, Any], runs: Sequence[StoredRun], day: date
) -> Iterator[str]:
    """Warn of waiting lists and caseloads that were set once and left, since each run takes them for today's."""
    if current.options.counted_on is not None:
        return
    kinds = {"waiting list": ("waiting", "capacity"), "caseload": ("affected", "caseload")}
    for what, (figure, name) in kinds.items():
        table = plan.table(name)
        if table is None or not table[f"{figure}_today"].any():
            continue
        since = _given_since(record, runs, figure, name)
        if since and (day - since).days > USUAL_MAX_AGE_DAYS["month"]:
            yield (
                f"The {what} has not been updated since the run of {calendar.day_label(since)}, and this report "
                "takes it for today’s. Bring it up to date."
            )


def _given_since(record: dict[str, Any], runs: Sequence[StoredRun], figure: str, table: str) -> date | None:
    def given(one: dict[str, Any]) -> tuple[object, str | None]:
        return one["settings"][figure], content_of(one, table)

    same = takewhile(lambda run: given(run.record) == given(record), reversed(runs))
    return min((run.schedule.forecast.as_of for run in same), default=None)
