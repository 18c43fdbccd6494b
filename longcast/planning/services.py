"""Waiting lists and caseloads, from the day that they were counted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.notices import Notices
from longcast._core.seeds import generator
from longcast._forecasting.forecast import Forecast
from longcast._forecasting.history import filled
from longcast._forecasting.tables import DECIMALS
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area, rolled_up
from longcast.planning.caseload import Caseload, Remaining
from longcast.planning.inputs import PlanningInputs
from longcast.planning.plan import Capacity, Caseloads
from longcast.planning.queue import Queue, referrals


def periods_ahead(run: ForecastRun, inputs: PlanningInputs) -> pd.PeriodIndex:
    """From the start of a period nearest to the count. Earlier diagnoses are in that count already."""
    day = inputs.counted_on or run.now
    halfway = day + timedelta(days=calendar.period_days(run.options.period) // 2)
    periods = run.primary_forecast.periods
    return periods[calendar.last_days(periods) > np.datetime64(halfway)]


def _units_and_groups(
    areas: Collection[Area], inputs: PlanningInputs, forecast: Forecast
) -> tuple[list[Area], Sequence[Area]]:
    """If an area's counts have gone, the rest together must not pass for all."""
    units = [area for area in areas if not area.lacking(forecast)]
    return units, inputs.geography.groups if len(units) == len(areas) else inputs.geography.regions


def _can_be_worked_out(
    what: str, areas: Sequence[Area], run: ForecastRun, inputs: PlanningInputs, notices: Notices
) -> bool:
    if periods_ahead(run, inputs).empty:
        notices.problem(
            f"There is no {what}, since the forecast ends too soon after today's count. Raise {option('horizon')}."
        )
        return False
    if failed := [area.name for area in areas if area.lacking(run.primary_forecast)]:
        notices.problem(
            f"There is no {what} for {listing(failed, 5)}, or for a sum with them: a forecast is missing."
        )
    if absent := set(inputs.geography.locations).difference(*(area.members for area in areas)):
        notices.note(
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


def queues(run: ForecastRun, inputs: PlanningInputs, forecast: Forecast) -> Iterator[tuple[Area, Queue]]:
    periods, options = periods_ahead(run, inputs), run.options

    def queue(area: Area) -> Queue:
        service = inputs.services[area]
        slots = service.slots_in(periods)
        if np.isnan(slots[0]):
            raise InputError(
                f"{option('capacity')} has no slots for '{area.name}' in {calendar.period_label(periods[0])}, "
                "where the waiting list starts. Add a row for then, or one with a blank date."
            )
        random = generator(options.seed, "referrals", area.name)
        demand = referrals(area.paths(forecast)[:, -len(periods) :], options.referred or 1, random)
        return Queue.of(demand, slots, service.waiting or 0)

    return rolled_up(*_units_and_groups(inputs.services, inputs, forecast), queue)


def capacity(run: ForecastRun, inputs: PlanningInputs, notices: Notices) -> Capacity | None:
    areas = list(inputs.services)
    if not areas or not _can_be_worked_out("waiting list", areas, run, inputs, notices):
        return None
    columns, whole = {}, None
    for area, queue in queues(run, inputs, run.primary_forecast):
        columns[area] = queue.columns()
        whole = queue if area == inputs.geography.whole else whole
    periods, has_waiting = periods_ahead(run, inputs), inputs.services[areas[0]].waiting is not None
    return Capacity(_table(columns, periods), periods, whole, len(areas), has_waiting)


def caseloads(run: ForecastRun, inputs: PlanningInputs, notices: Notices) -> Caseloads | None:
    areas, forecast, options = list(inputs.caseloads), run.primary_forecast, run.options
    if not inputs.recovery or not _can_be_worked_out("caseload", areas, run, inputs, notices):
        return None
    periods = periods_ahead(run, inputs)
    passed = len(forecast.periods) - len(periods)
    period_months = calendar.period_days(options.period) / calendar.DAYS_PER_MONTH
    observed = run.observed.reindex(pd.period_range(run.panel.counts.periods[0], forecast.origin))
    remaining = Remaining.of(inputs.recovery, period_months, len(observed) + len(forecast.periods))
    recorded = dict(zip(observed.columns, observed.to_numpy().T, strict=True))

    def caseload(area: Area) -> Caseload:
        paths = area.paths(forecast)
        past = np.sum([_bridged(recorded[member]) for member in area.members], axis=0)
        past = (
            np.append(past, paths[:, :passed].mean(axis=0)) if past.any() else np.append(past, [0] * passed)
        )
        return Caseload.of(inputs.caseloads[area], past, paths[:, passed:], remaining)

    columns, whole = {}, None
    for area, load in rolled_up(*_units_and_groups(areas, inputs, forecast), caseload):
        columns[area] = load.columns(options.visit_rate)
        whole = load if area == inputs.geography.whole else whole
    return Caseloads(_table(columns, periods), periods, whole, inputs.recovery)


def _bridged(values: np.ndarray) -> np.ndarray:
    """Nobody before the first count, and the last count again after it."""
    if np.isnan(values).all():
        return np.zeros(len(values))
    known = filled(values)
    known = np.append(known, np.full(len(values) - len(known), known[-1]))
    return np.where(np.arange(len(values)) < np.isfinite(values).argmax(), 0, known)
