"""Whether the feeds are alive: how old each is, and whether it has lost what an earlier run had."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import CASES, Counts
from longcast._core.errors import InputError, counted, listing, suggestion
from longcast._core.severity import SEVERITY
from longcast._core.tables import TableReader
from longcast._core.tables.schema import header_key
from longcast._forecasting.inputs.anomalies import SMALLEST_LEVEL
from longcast._forecasting.inputs.task import Panel, Task
from longcast.options.forecast import ForecastOptions
from longcast.options.scheduled import ScheduleOptions
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.scheduled.stored import StoredRun, aligned, content_of

# The next period's end, and two weeks for its count to arrive.
USUAL_LIMIT = {"month": 45, "week": 21}
PREDICTIONS_LIMIT = 90
MAX_LIMIT = 36_500
COMPARED_PERIODS = 12
MAX_FALL = 0.2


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
        f"Stale data: {age.describe(day)} Check the feed; this forecast knows nothing newer."
        for age in ages
        if age.fresh_through < day
    ]


def check_limits(limits: object, place: str) -> None:
    by_name = limits if isinstance(limits, dict) else {} if limits is None else {"": limits}
    for name, limit in by_name.items():
        if type(limit) is not int or not 0 <= limit <= MAX_LIMIT:
            raise InputError(
                f"{place}: max_age_days{f'.{name}' if name else ''} must be a whole number of days, from 0 to "
                f"{MAX_LIMIT:,}. Give one number, or one for each series: {{ covid_cases = 21 }}."
            )


def _limits(settings: ScheduleOptions, series: Sequence[str], place: str) -> dict[str, int]:
    limits = dict.fromkeys(series, USUAL_LIMIT[settings.period])
    limits |= dict.fromkeys(["risk", "severity"], PREDICTIONS_LIMIT)
    if not isinstance(settings.max_age_days, dict):
        return limits if settings.max_age_days is None else dict.fromkeys(limits, settings.max_age_days)
    spelt = {header_key(name): name for name in limits}
    for name, limit in settings.max_age_days.items():
        if header_key(name) not in spelt:
            raise InputError(
                f"{place}: max_age_days names '{name}', which this run does not use.{suggestion(name, limits)} "
                f"It uses {listing(series)}."
            )
        limits[spelt[header_key(name)]] = limit
    return limits


def watched(task: Task) -> list[str]:
    """The series in use, less the strata, which come and go with their own series."""
    archive = task.archive
    return [
        name for name in archive.series if name in (archive.target, archive.driver) or name.count(".") < 2
    ]


def prediction_dates(task: Task, settings: ForecastOptions) -> dict[str, np.ndarray]:
    """When each per-person prediction became available."""
    tables = {"risk": task.risk.rows} if task.risk else {}
    if settings.severity is not None:
        tables["severity"] = TableReader(settings.severity, SEVERITY, settings.parsing).read()
    return {name: rows["available_date"].to_numpy("datetime64[D]") for name, rows in tables.items()}


def ages_of(
    task: Task, panel: Panel, predictions: Mapping[str, np.ndarray], settings: ScheduleOptions, place: str
) -> list[Age]:
    limits, ages = _limits(settings, watched(task), place), []
    for name in watched(task):
        reaches = _reaches(task, panel, name)
        newest = max(reaches, default=None)
        ages.append(Age(name, newest, limits[name]))
        # The forecast itself calls out a location whose target stops.
        if name != task.archive.target:
            ages += [Age(name, day, limits[name], at) for day, at in reaches.items() if day != newest][:3]
    for name, days in predictions.items():
        known = days[days <= np.datetime64(panel.as_of or date.today())]
        ages.append(Age(name, known.max().item() if len(known) else None, limits[name]))
    return ages


def _last_known(values: np.ndarray) -> np.ndarray:
    return values.shape[1] - 1 - np.isfinite(values)[:, ::-1].argmax(axis=1)


def _reaches(task: Task, panel: Panel, name: str) -> dict[date, list[str]]:
    """The locations, by the last day of their rows. Zeros that count as unreported don't carry them further."""
    counts = panel.counts
    if name not in counts.through:
        return {}
    known = np.isfinite(counts.series[name])
    reach = calendar.last_days(counts.periods + 1)[_last_known(counts.series[name])]
    for feed in (feed for feed in task.archive.feeds if feed.series == name):
        grid = feed.reported(panel.as_of or date.today())
        grid[feed.unreported_zeros(grid)] = np.nan
        reach = np.minimum(reach, feed.ends[_last_known(grid)])
    places = defaultdict(list)
    for at in np.flatnonzero(known.any(axis=1)):
        places[reach[at].item()].append(counts.locations[at])
    return dict(sorted(places.items())) or {counts.through[name]: []}


def holds_through(
    current: ForecastRun, plan: Plan, ages: Sequence[Age], predictions: Mapping[str, np.ndarray], day: date
) -> date:
    """The eve of the first day on which the same inputs would give another report.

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
        # A running week is estimated only until it should have ended.
        running = feed.ends[-1:] + 7 if feed.steps.freqstr.startswith("W") else feed.ends[:0]
        turns += [feed.ends, running, np.array(feed.releases(date.max), "datetime64[D]")]
    days = np.concatenate(turns)
    first: date = days[days > np.datetime64(day)].min().item()
    return first - timedelta(1)


def losses(current: ForecastRun, then: Counts, since: date) -> list[str]:
    """What the feeds held in an earlier run, and lack now."""
    now = current.panel.counts
    gone = sorted(set(then.locations) - set(now.locations))
    # A forecast can go without either of these columns, so nothing else would say that one has gone.
    columns = sorted({CASES, current.options.target} & then.series.keys() - now.series.keys())
    found = [f"the counts no longer have {listing([*columns, *gone], 5)}"] if gone or columns else []
    for name in watched(current.task):
        if name in then.series:
            after = aligned(now, now.series[name], then)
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
    if (fallen := (stands < (1 - MAX_FALL) * was) & (was - stands >= SMALLEST_LEVEL)).any():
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
        if since and (day - since).days > USUAL_LIMIT["month"]:
            yield (
                f"The {what} has not been updated since the run of {calendar.day_label(since)}, and this report "
                "takes it for today’s. Bring it up to date."
            )


def _given_since(record: dict[str, Any], runs: Sequence[StoredRun], figure: str, table: str) -> date | None:
    def given(one: dict[str, Any]) -> tuple[object, str | None]:
        return one["settings"][figure], content_of(one, table)

    same = takewhile(lambda run: given(run.record) == given(record), reversed(runs))
    return min((run.schedule.forecast.as_of for run in same), default=None)
