"""The forecast under each scenario."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import InputError, counted, listing
from longcast._core.notices import Notices
from longcast._forecasting import tables
from longcast._forecasting.forecast import Forecast, run_model
from longcast._forecasting.inputs.task import Panel
from longcast.pipeline.run import ForecastRun
from longcast.planning import what_if
from longcast.planning.areas import Area
from longcast.planning.capacity import queues
from longcast.planning.inputs import PlanningInputs
from longcast.planning.services import periods_ahead

MAIN = "Main forecast"
MAX_UNCHANGED = 0.1  # of the forecast; a scenario that can't reach more would mislead


@dataclass(frozen=True)
class Scenario:
    name: str
    assumption: str
    summed: np.ndarray  # draw × horizon, over the locations of the main forecast
    waiting: float | None  # expected at the end, over all locations


@dataclass(frozen=True)
class Scenarios:
    table: pd.DataFrame
    made: Sequence[Scenario]  # the main forecast comes first
    left_out: Mapping[str, Sequence[str]]  # each reason's scenarios


@dataclass(frozen=True)
class _Future:
    name: str
    assumption: str = ""
    panel: Panel | None = None
    lacks: str = ""  # why there is no panel


def _reaching(
    run: ForecastRun, name: str, assumption: str, panel: Panel, reached: Collection[str]
) -> _Future:
    """A scenario changes only the locations that have recent cases."""
    forecast, noun = run.primary_forecast, run.driver_noun
    unchanged = [place for place in forecast.locations if place not in reached]
    if sum(forecast.by_location[place].sum() for place in unchanged) > MAX_UNCHANGED * forecast.summed.sum():
        return _Future(name, lacks=f"it needs recent {noun} in {listing(unchanged, 5)}")
    if unchanged:
        assumption += f"; nothing changes in {listing(unchanged, 5)}, for lack of {noun}"
    return _Future(name, f"{assumption}.", panel)


def _with_cases(run: ForecastRun, name: str, source: str, values: Mapping[str, np.ndarray]) -> _Future:
    periods, noun = what_if.open_periods(run.panel), run.driver_noun
    recent = what_if.with_recent_driver(run.panel)
    values = {place: own for place, own in values.items() if place in recent}
    given = np.isfinite(np.reshape(list(values.values()), (-1, len(periods)))).sum(axis=0) > 0
    if not given.any():
        return _Future(name, lacks=f"it needs recent {noun}, and figures to use {_span(periods)}")
    assumption = f"{noun} {_span(periods[given])} {source}"
    if run.task.archive.driver_counts_people:
        assumption += f", {np.nansum(list(values.values())):,.0f} in all"
    if not given[0]:
        assumption += f"; earlier {run.period}s are bridged"
    if not given[-1]:
        assumption += f"; later {run.period}s are forecast"
    panel = what_if.with_driver(run.panel, run.task.archive.driver or "", values)
    return _reaching(run, name, assumption, panel, values)


def _span(periods: pd.PeriodIndex) -> str:
    return calendar.span_label(periods[0], periods[-1])


def _given_cases(run: ForecastRun, name: str, series: Mapping[Area, pd.Series]) -> _Future:
    ordinals = what_if.open_periods(run.panel).asi8
    values: dict[str, np.ndarray] = {}
    sizes = what_if.recent_sizes(run.panel, run.task.archive.driver or "")
    for area, given in series.items():
        total = given.reindex(ordinals).to_numpy()
        if np.isfinite(total).any():
            values |= what_if.shared_out(total, area.members, sizes, run.task.archive.driver_counts_people)
    return _with_cases(run, name, "are as you gave them", values)


def _wave(run: ForecastRun, since: pd.Period | None) -> _Future:
    name = (
        "Last winter’s wave again" if since is None else f"The wave from {calendar.period_label(since)} again"
    )
    since = what_if.last_winter(what_if.open_periods(run.panel)) if since is None else since
    source = f"repeat those from {calendar.period_label(since)} on"
    return _with_cases(run, name, source, what_if.replayed(run.panel, since))


def _changed_risk(run: ForecastRun, factor: float) -> _Future:
    first = calendar.period_label(what_if.first_unknown(run.panel))
    assumption = f"each infection from {first} on is {factor:g} times as likely to be followed by a diagnosis"
    if run.explanation and not run.explanation.driver_matters:
        assumption += "; these data say little about the delay, so the timing of that change is uncertain"
    panel = run.panel if factor == 1 else what_if.with_risk(run.panel, factor)
    return _reaching(run, f"Risk × {factor:g}", assumption, panel, what_if.with_recent_driver(run.panel))


def _case_futures(run: ForecastRun, inputs: PlanningInputs) -> Iterator[_Future]:
    yield from (_given_cases(run, name, series) for name, series in inputs.future_cases.items())
    yield from (_wave(run, since) for since in inputs.waves)


def _final_waiting(run: ForecastRun, inputs: PlanningInputs, forecast: Forecast) -> float | None:
    if not inputs.services or periods_ahead(run, inputs).empty:
        return None
    whole = (queue for area, queue in queues(run, inputs, forecast) if area == inputs.geography.whole)
    return next((float(queue.waiting[:, -1].mean()) for queue in whole), None)


def _forecast(run: ForecastRun, future: _Future) -> Forecast | str:
    """The forecast, or why there is none."""
    if future.panel is None:
        return future.lacks
    if future.panel is run.panel:
        return run.primary_forecast
    made = run_model(run.primary_model, future.panel, run.task.seed, run.options.workers)
    if made.locations != run.primary_forecast.locations:
        differing = set(made.locations) ^ set(run.primary_forecast.locations)
        return f"the model could not forecast {counted(len(differing), 'location')} both with and without it"
    if np.array_equal(made.paths, run.primary_forecast.paths):
        return f"it changes nothing that the model “{made.model}” uses for these {run.period}s"
    return made


def scenarios(run: ForecastRun, inputs: PlanningInputs, notices: Notices) -> Scenarios | None:
    factors = dict.fromkeys(run.options.changed_risk)
    if not (inputs.future_cases or inputs.waves or factors):
        return None
    if what_if.open_periods(run.panel).empty:
        notices.problem(
            f"There are no scenarios, since {run.driver_noun} are known for the whole forecast. Raise "
            f"{option('horizon')}."
        )
        return None
    cases, risks = (
        list(_case_futures(run, inputs)),
        [_changed_risk(run, factor) for factor in factors],
    )
    names = pd.Index([MAIN, *(future.name for future in (*cases, *risks))])
    if names.has_duplicates:
        raise InputError(f"Two scenarios are named '{names[names.duplicated()][0]}'. Rename yours.")
    left_out: dict[str, list[str]] = defaultdict(list)
    if cases and run.explanation and not run.explanation.driver_matters:
        why = f"changes in {run.driver_noun} explain little of the changes in {run.noun} in these data"
        left_out[why], cases = [future.name for future in cases], []
    made, parts = [], []
    for future in (_Future(MAIN, panel=run.panel), *cases, *risks):
        forecast = _forecast(run, future)
        if isinstance(forecast, str):
            left_out[forecast].append(future.name)
            notices.problem(f"The scenario “{future.name}” is left out: {forecast}.")
            continue
        waiting = _final_waiting(run, inputs, forecast)
        made.append(Scenario(future.name, future.assumption, forecast.summed, waiting))
        parts.append(tables.summary_table(forecast))
        parts[-1].insert(0, "scenario", future.name)
    return Scenarios(pd.concat(parts, ignore_index=True), made, left_out)
