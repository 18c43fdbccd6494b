"""What each scenario changes, and the sentence that says so."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.delay import published_delay
from longcast._core.errors import listing
from longcast._core.options import as_tuple
from longcast._forecasting.inputs.task import Panel
from longcast.pipeline.run import ForecastRun
from longcast.planning import what_if
from longcast.planning.areas import Area
from longcast.planning.capacity import Capacity
from longcast.planning.inputs import PlanningInputs
from longcast.planning.tables import Service

MAX_UNCHANGED = 0.1  # of the forecast; a scenario that can't reach more would mislead


@dataclass(frozen=True)
class Future:
    """A change to the models' input, to the forecast or to the slots."""

    name: str
    assumption: str = ""
    panel: Panel | None = None
    factors: np.ndarray | None = None  # by horizon
    services: Mapping[Area, Service] | None = None
    lacks: str = ""  # why it can't be worked out
    is_problem: bool = True  # if it can't; otherwise, that is a finding


def futures(run: ForecastRun, inputs: PlanningInputs, capacity: Capacity | None) -> Iterator[Future]:
    """Yield each scenario that was asked for."""
    options, drivers = run.options, _DriverFutures(run)
    for name, series in inputs.future_drivers.items():
        yield drivers.given(name, series)
    yield from map(drivers.wave, inputs.waves)
    yield from map(drivers.changed_risk, dict.fromkeys(as_tuple(options.changed_risk)))
    for factor in dict.fromkeys(as_tuple(options.demand_change)):
        assumption = f"every location has {factor:g} times the {run.noun} of the main forecast."
        yield Future(f"Demand × {factor:g}", assumption, factors=np.full(run.panel.horizon, factor))
    if options.worst_winter:
        yield _worst_winter(run)
    for slots in dict.fromkeys(as_tuple(options.more_slots)):
        yield _more_slots(run, inputs, capacity, slots)


def _span(periods: pd.PeriodIndex) -> str:
    return calendar.span_label(periods[0], periods[-1])


def _worst_winter(run: ForecastRun) -> Future:
    name, forecast = "Our worst winter again", run.primary_forecast
    found = what_if.worst_winter(run.observed, forecast.periods, run.from_records)
    if found is None:
        return Future(name, lacks=f"it needs a past winter of {run.noun}, and half a year before it")
    since, counts = found
    factors = np.ones(len(forecast.periods))
    paths = forecast.summed[:, : len(counts)]
    usual = np.where((median := np.median(paths, axis=0)) > 0, median, paths.mean(axis=0))
    np.divide(counts, usual, out=factors[: len(counts)], where=usual > 0)
    assumption = (
        f"{run.noun} {_span(forecast.periods[: len(counts)])} stand as far above the last year’s average as those "
        f"{_span(pd.period_range(since, periods=len(counts)))} stood above theirs, in every location alike."
    )
    return Future(name, assumption, factors=factors)


def _more_slots(run: ForecastRun, inputs: PlanningInputs, capacity: Capacity | None, slots: float) -> Future:
    name = f"{slots:,g} more slots a {run.period}"
    areas = inputs.more_slots_at or list(inputs.services)
    if capacity is None or any(area.lacking(run.primary_forecast) for area in areas):
        return Future(name, lacks="it needs the waiting list of each service that would get them")
    first = max(inputs.more_slots_from or capacity.periods[0], capacity.periods[0])
    lists = capacity.table.groupby(["level", "location"])["waiting_mean"].last()
    need = lists[[(area.level, area.name) for area in areas]].to_numpy() + 1e-9
    more = {
        area: inputs.services[area].with_more(slots * share, first)
        for area, share in zip(areas, need / need.sum(), strict=True)
    }
    where = listing((area.name for area in areas), 5) if inputs.more_slots_at else "the services"
    assumption = f"they start in {calendar.period_label(first)}"
    if len(areas) > 1:
        assumption += f", and are divided among {where} by the length of their expected lists"
    elif len(inputs.services) > 1:
        assumption += f", at {where}"
    return Future(name, f"{assumption}.", services={**inputs.services, **more})


@dataclass(frozen=True)
class _DriverFutures:
    """The scenarios that change coming infections."""

    run: ForecastRun

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.run.task.archive.drivers if name in self.run.panel.counts.series]

    @cached_property
    def periods(self) -> pd.PeriodIndex:
        return what_if.open_periods(self.run.panel, self.names)

    @cached_property
    def levels(self) -> dict[str, dict[str, float]]:
        return {name: what_if.recent_levels(self.run.panel, name) for name in self.names}

    def noun(self, names: Collection[str]) -> str:
        return listing(map(self.run.options.noun_of, names))

    def _too_late(self, name: str) -> Future:
        why = f"the figures for {self.noun(self.names)} cover the whole forecast. Raise {option('horizon')}"
        return Future(name, lacks=why)

    def given(self, name: str, series: Mapping[Area, pd.DataFrame]) -> Future:
        drivers: what_if.Drivers = {}
        for area, given in series.items():
            for driver, total in given.reindex(self.periods.asi8).dropna(axis=1, how="all").items():
                counts_people = self.run.task.archive.counts_people(driver)
                levels = self.levels.get(driver, {})
                parts = what_if.shared_out(total.to_numpy(), area.members, levels, counts_people)
                drivers.setdefault(driver, {}).update(parts)
        return self._with_drivers(name, "are as you gave them", drivers)

    def wave(self, since: pd.Period | None) -> Future:
        run, counts = self.run, self.run.panel.counts
        name = f"The wave from {calendar.period_label(since)} again" if since else "Last winter’s wave again"
        if self.periods.empty:
            return self._too_late(name)
        wave = pd.period_range(since or what_if.past_winter(self.periods), periods=len(self.periods))
        weights = (run.task.delay or published_delay()).weights(run.options.period)
        source, drivers, refused = f"repeat those from {calendar.period_label(wave[0])} on", {}, []
        for driver, levels in self.levels.items():
            past = pd.DataFrame(counts.series[driver].T, counts.periods, counts.locations).clip(lower=0)
            replay = past[list(levels)].reindex(wave).dropna(axis=1, how="all")
            if replay.empty:
                continue
            scale = what_if.wave_scale(run.observed.mean(axis=1), past.mean(axis=1), wave, weights)
            if scale is None:
                refused.append(driver)
                continue
            drivers[driver] = dict(zip(replay.columns, scale * replay.to_numpy().T, strict=True))
            if scale != 1:
                source += (
                    f" ({self.noun([driver])} times {scale:.2g}, since each now comes with "
                    f"{'more' if scale < 1 else 'fewer'} {run.noun} than then)"
                )
        if refused and not drivers:
            why = (
                f"that wave of {self.noun(refused)} is far above any of the last year, and nothing shows that "
                f"they were counted as they are now. Replay a later wave, or use {option('worst_winter', True)}"
            )
            return Future(name, lacks=why)
        return self._with_drivers(name, source, drivers)

    def changed_risk(self, factor: float) -> Future:
        run, name = self.run, f"Risk × {factor:g}"
        if self.periods.empty:
            return self._too_late(name)
        first = calendar.period_label(self.periods[0])
        assumption = (
            f"each infection from {first} on is {factor:g} times as likely to be followed by a diagnosis"
        )
        if run.explanation and not run.explanation.driver_matters:
            assumption += "; these data say little about the delay, so the timing of that change is uncertain"
        panel = None if factor == 1 else what_if.with_risk(run.panel, factor, len(self.periods))
        return self._reaching(name, assumption, panel, set().union(*self.levels.values()))

    def _with_drivers(self, name: str, source: str, drivers: what_if.Drivers) -> Future:
        run, periods = self.run, self.periods
        if periods.empty:
            return self._too_late(name)
        if not (drivers := {driver: values for driver, values in drivers.items() if values}):
            return Future(
                name, lacks=f"it needs recent {self.noun(self.names)}, and figures to use {_span(periods)}"
            )
        if run.explanation and not run.explanation.driver_matters:
            why = f"changes in {self.noun(self.names)} explain little of the changes in {run.noun} in these data"
            return Future(name, lacks=why, is_problem=False)
        given = np.isfinite([values for own in drivers.values() for values in own.values()]).sum(axis=0) > 0
        assumption = f"the figures for {self.noun(drivers)} {_span(periods[given])} {source}"
        if others := [driver for driver in self.names if driver not in drivers]:
            assumption += f"; those for {self.noun(others)} move in proportion"
        if not given[0]:
            assumption += f"; earlier {run.period}s are bridged"
        if not given[-1]:
            assumption += f"; later {run.period}s are forecast"
        panel = what_if.with_drivers(run.panel, what_if.in_proportion(drivers, self.levels))
        return self._reaching(name, assumption, panel, set().union(*drivers.values()))

    def _reaching(self, name: str, assumption: str, panel: Panel | None, reached: Collection[str]) -> Future:
        """Allow for the locations that a scenario can't change, since they have no recent drivers."""
        forecast, noun = self.run.primary_forecast, self.noun(self.names)
        unchanged = [place for place in forecast.locations if place not in reached]
        if (
            sum(forecast.by_location[place].sum() for place in unchanged)
            > MAX_UNCHANGED * forecast.summed.sum()
        ):
            return Future(name, lacks=f"it needs recent {noun} in {listing(unchanged, 5)}")
        if unchanged:
            assumption += f"; nothing changes in {listing(unchanged, 5)}, for lack of {noun}"
        return Future(name, f"{assumption}.", panel)
