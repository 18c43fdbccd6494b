"""Waiting lists and caseloads, from the day that they were counted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.errors import InputError, listing
from longcast._core.seeds import generator
from longcast._forecasting.forecast import Forecast
from longcast._forecasting.history import filled
from longcast._forecasting.tables import DECIMALS
from longcast.pipeline.run import Outlook
from longcast.planning.areas import Area, rolled_up
from longcast.planning.caseload import Caseload, Remaining
from longcast.planning.inputs import Wishes
from longcast.planning.plan import Capacity, Caseloads, Remarks
from longcast.planning.queue import Queue, referrals


def periods_ahead(outlook: Outlook, wishes: Wishes) -> pd.PeriodIndex:
    """From the start of a period nearest to the count. Earlier diagnoses are in that count already."""
    day = wishes.counted_on or outlook.now
    halfway = day + timedelta(days=calendar.period_days(outlook.job.settings.period) // 2)
    periods = outlook.shown.periods
    return periods[calendar.last_days(periods) > np.datetime64(halfway)]


def _units_and_groups(
    areas: Collection[Area], wishes: Wishes, forecast: Forecast
) -> tuple[list[Area], Sequence[Area]]:
    """If an area's counts have gone, the rest together must not pass for all."""
    units = [area for area in areas if not area.lacking(forecast)]
    return units, wishes.geography.groups if len(units) == len(areas) else wishes.geography.regions


def _can_be_worked_out(
    what: str, areas: Sequence[Area], outlook: Outlook, wishes: Wishes, remarks: Remarks
) -> bool:
    if periods_ahead(outlook, wishes).empty:
        remarks.problems.append(
            f"There is no {what}, since the forecast ends too soon after today's count. Raise --horizon."
        )
        return False
    if failed := [area.name for area in areas if area.lacking(outlook.shown)]:
        remarks.problems.append(
            f"There is no {what} for {listing(failed, 5)}, or for a sum with them: a forecast is missing."
        )
    if absent := set(wishes.geography.locations).difference(*(area.members for area in areas)):
        remarks.notes.append(
            f"Nothing was given to work out a {what} for {listing(sorted(absent), 5)}, so no sum with them is shown."
        )
    return len(failed) < len(areas)


def _table(columns: Mapping[Area, Mapping[str, np.ndarray]], periods: pd.PeriodIndex) -> pd.DataFrame:
    keys = {
        "level": np.repeat([area.level for area in columns], len(periods)),
        "location": np.repeat([area.name for area in columns], len(periods)),
        "target_end_date": np.tile(calendar.last_days(periods).astype("datetime64[ns]"), len(columns)),
    }
    figures = {
        name: np.concatenate([each[name] for each in columns.values()]).round(DECIMALS)
        for name in next(iter(columns.values()))
    }
    return pd.DataFrame(keys | figures)


def queues(outlook: Outlook, wishes: Wishes, forecast: Forecast) -> Iterator[tuple[Area, Queue]]:
    periods, settings = periods_ahead(outlook, wishes), outlook.job.settings

    def queue(area: Area) -> Queue:
        service = wishes.services[area]
        slots = service.slots_in(periods)
        if np.isnan(slots[0]):
            raise InputError(
                f"--capacity has no slots for '{area.name}' in {calendar.period_label(periods[0])}, where the "
                "waiting list starts. Add a row for then, or one with a blank date."
            )
        random = generator(settings.seed, "referrals", area.name)
        demand = referrals(area.paths(forecast)[:, -len(periods) :], settings.referred or 1, random)
        return Queue.of(demand, slots, service.waiting or 0)

    return rolled_up(*_units_and_groups(wishes.services, wishes, forecast), queue)


def capacity(outlook: Outlook, wishes: Wishes, remarks: Remarks) -> Capacity | None:
    areas = list(wishes.services)
    if not areas or not _can_be_worked_out("waiting list", areas, outlook, wishes, remarks):
        return None
    columns, whole = {}, None
    for area, queue in queues(outlook, wishes, outlook.shown):
        columns[area] = queue.columns()
        whole = queue if area == wishes.geography.whole else whole
    periods, has_waiting = periods_ahead(outlook, wishes), wishes.services[areas[0]].waiting is not None
    return Capacity(_table(columns, periods), periods, whole, len(areas), has_waiting)


def caseloads(outlook: Outlook, wishes: Wishes, remarks: Remarks) -> Caseloads | None:
    areas, forecast, settings = list(wishes.caseloads), outlook.shown, outlook.job.settings
    if not wishes.recovery or not _can_be_worked_out("caseload", areas, outlook, wishes, remarks):
        return None
    periods = periods_ahead(outlook, wishes)
    passed = len(forecast.periods) - len(periods)
    period_months = calendar.period_days(settings.period) / calendar.DAYS_PER_MONTH
    observed = outlook.observed.reindex(pd.period_range(outlook.panel.counts.periods[0], forecast.origin))
    remaining = Remaining.of(wishes.recovery, period_months, len(observed) + len(forecast.periods))
    recorded = dict(zip(observed.columns, observed.to_numpy().T, strict=True))

    def caseload(area: Area) -> Caseload:
        paths = area.paths(forecast)
        past = np.sum([_bridged(recorded[member]) for member in area.members], axis=0)
        past = (
            np.append(past, paths[:, :passed].mean(axis=0)) if past.any() else np.append(past, [0] * passed)
        )
        return Caseload.of(wishes.caseloads[area], past, paths[:, passed:], remaining)

    columns, whole = {}, None
    for area, load in rolled_up(*_units_and_groups(areas, wishes, forecast), caseload):
        columns[area] = load.columns(settings.visit_rate)
        whole = load if area == wishes.geography.whole else whole
    return Caseloads(_table(columns, periods), periods, whole, wishes.recovery)


def _bridged(values: np.ndarray) -> np.ndarray:
    """Nobody before the first count, and the last count again after it."""
    if np.isnan(values).all():
        return np.zeros(len(values))
    known = filled(values)
    known = np.append(known, np.full(len(values) - len(known), known[-1]))
    return np.where(np.arange(len(values)) < np.isfinite(values).argmax(), 0, known)
