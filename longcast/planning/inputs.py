"""What the planner asked for, read and checked before any model runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import pandas as pd

from longcast._core import calendar
from longcast._core.errors import InputError, listing
from longcast._core.tables.dates import option_date, option_last_day
from longcast._forecasting.inputs.task import Panel, Task
from longcast.options.forecast import ForecastSettings
from longcast.planning import tables
from longcast.planning.areas import Area
from longcast.planning.caseload import Halving, Recovery
from longcast.planning.geography import Geography, read_geography
from longcast.planning.tables import LARGEST, Service

MAX_SCENARIOS = 12
RANGES = {
    "slots": (0, LARGEST),
    "waiting": (0, LARGEST),
    "referred": (0.001, 1),
    "affected": (0, LARGEST),
    "recovery_months": (0.25, 1200),
    "visit_rate": (0, 31),
    "changed_risk": (0.01, 10),
}
EITHER = (
    ("capacity", "slots"),
    ("capacity", "waiting"),
    ("caseload", "affected"),
    ("recovery", "recovery_months"),
)
# Each of the first options needs one of the second.
NEEDS = (
    (("waiting",), ("slots",)),
    (("referred",), ("slots", "capacity")),
    (("recovery", "recovery_months", "visit_rate"), ("affected", "caseload")),
    (("affected", "caseload"), ("recovery_months", "recovery")),
    (("counted_on",), ("slots", "capacity", "affected", "caseload")),
    (
        ("hub_model", "hub_round", "hub_target", "hub_location", "hub_horizon", "hub_task", "hub_replace"),
        ("hub",),
    ),
)
_NOT_PEOPLE = (
    r"visit|encounter|contact|appointment|consult|attend|admission|episode|claim|death|\b(days|tests)\b"
)
_PEOPLE = r"diagnos|people|person|patient|case|referral|long ?covid|first u099"


@dataclass(frozen=True)
class Wishes:
    geography: Geography
    services: Mapping[Area, Service]
    caseloads: Mapping[Area, float]
    recovery: Recovery | None
    counted_on: date | None
    future_cases: Mapping[str, Mapping[Area, pd.Series]]
    waves: Sequence[pd.Period | None]  # where each replay starts; None is last winter
    notes: Sequence[str]  # what was skipped in the tables


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _check_options(settings: ForecastSettings) -> None:
    def given(name: str) -> bool:
        value = getattr(settings, name)
        return bool(value) if isinstance(value, tuple | bool) else value is not None

    for name, (low, high) in RANGES.items():
        values = getattr(settings, name)
        for value in values if isinstance(values, tuple) else [values]:
            if value is not None and not low <= value <= high:
                raise InputError(f"{_flag(name)} is {value:g}. It must be from {low:g} to {high:,.0f}.")
    for first, second in EITHER:
        if given(first) and given(second):
            raise InputError(f"{_flag(first)} and {_flag(second)} give the same thing. Keep one.")
    for names, needed in NEEDS:
        if (alone := next(filter(given, names), None)) and not any(map(given, needed)):
            raise InputError(f"{_flag(alone)} needs {' or '.join(map(_flag, needed))}. Add it.")


def _refuse_figures_for_files(settings: ForecastSettings) -> None:
    for table, figure in EITHER:
        given = getattr(settings, table)
        if isinstance(given, str | int | float) and re.fullmatch(r"\d+(\.\d+)?", str(given)):
            raise InputError(f"{_flag(table)} takes a table. For one figure, pass {_flag(figure)} {given}.")


def _check_counts_people(settings: ForecastSettings) -> None:
    words = f"{settings.target} {settings.noun}".lower().replace("_", " ")
    rule = "A caseload adds up people, and"
    if re.search(_NOT_PEOPLE, words):
        raise InputError(
            f"{rule} '{settings.noun}' (column {settings.target}) are not newly affected people. Forecast new "
            "diagnoses, or leave out the caseload."
        )
    if not re.search(_PEOPLE, words):
        raise InputError(
            f"{rule} nothing says that '{settings.target}' counts each person once. If it does, say so with "
            "--label 'new patients'. If it counts visits, leave out the caseload."
        )


def _counted_on(settings: ForecastSettings, panel: Panel) -> date | None:
    if settings.counted_on is None:
        return None
    day = option_last_day(settings.counted_on, "--counted-on")
    if not panel.origin.start_time.date() <= day < calendar.last_day(panel.origin + panel.horizon):
        raise InputError(
            f"--counted-on is {day}, and the forecast runs "
            f"{calendar.span_label(panel.origin + 1, panel.origin + panel.horizon)}. Give a waiting list and "
            f"caseload from that time, or from {calendar.period_label(panel.origin)}."
        )
    return day


def _wave(value: object, task: Task, panel: Panel) -> pd.Period | None:
    if re.fullmatch(r"(?i)last[-_ ]winter", str(value)):
        return None
    since = task.archive.period(option_date(value, "--wave (a date, or 'last-winter')"))
    if not panel.counts.periods[0] <= since <= panel.counts.periods[-1]:
        span = calendar.span_label(panel.counts.periods[0], panel.counts.periods[-1])
        raise InputError(f"--wave is {value}, and the counts run {span}. Choose a date among those.")
    return since


def read_wishes(settings: ForecastSettings, task: Task, panel: Panel, expected: Sequence[str] = ()) -> Wishes:
    _refuse_figures_for_files(settings)
    _check_options(settings)
    notes: list[str] = []
    geography, spelling = read_geography(settings, panel.counts.locations, expected, notes), settings.spelling
    services, caseloads, future_cases = {}, {}, {}
    if settings.capacity is not None:
        services = tables.read_capacity(settings.capacity, geography, panel.origin, spelling, notes)
    elif settings.slots is not None:
        services = {geography.everywhere: Service.constant(settings.slots, settings.waiting)}
    recovery: Recovery | None = Halving(settings.recovery_months) if settings.recovery_months else None
    if settings.recovery is not None:
        recovery = tables.read_recovery(settings.recovery, spelling, notes)
    if recovery:
        _check_counts_people(settings)
        caseloads = (
            {geography.everywhere: settings.affected}
            if settings.affected is not None
            else tables.read_caseload(settings.caseload, geography, spelling, notes)
        )
    driver = task.archive.driver
    if driver is None and (settings.scenarios is not None or settings.wave or settings.changed_risk):
        raise InputError(
            "Scenarios change future infections, so they need cases. Add covid_cases, or a --driver."
        )
    if driver and settings.scenarios is not None:
        future_cases = tables.read_future_cases(
            settings.scenarios, driver, geography, panel.origin, spelling, notes
        )
    waves = list(dict.fromkeys(_wave(value, task, panel) for value in settings.wave))
    if (count := len(future_cases) + len(waves) + len(settings.changed_risk)) > MAX_SCENARIOS:
        raise InputError(
            f"There are {count:,} scenarios ({listing(future_cases, 3) or 'waves and risks'}), and the limit "
            f"is {MAX_SCENARIOS}. Keep fewer."
        )
    return Wishes(
        geography, services, caseloads, recovery, _counted_on(settings, panel), future_cases, waves, notes
    )
