"""What the planner asked for, read and checked before any model runs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.notices import Notices
from longcast._core.options import as_tuple
from longcast._core.severity import SeverityShare, read_severity_share
from longcast._core.tables.dates import option_date, option_last_day
from longcast._forecasting.inputs.task import Panel, Task
from longcast.options.forecast import ForecastOptions
from longcast.planning import tables
from longcast.planning.areas import Area
from longcast.planning.geography import Geography
from longcast.planning.regions import read_geography
from longcast.planning.tables import Halving, Recovery, Service

MAX_SCENARIOS = 12
EITHER = (
    ("capacity", "slots"),
    ("capacity", "waiting"),
    ("caseload", "affected"),
    ("recovery", "recovery_months"),
)
# Each of the first options needs one of the second.
NEEDS = (
    (("waiting",), ("slots",)),
    (("referred", "longest_wait", "more_slots"), ("slots", "capacity")),
    (("more_slots_from", "more_slots_at"), ("more_slots",)),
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


@dataclass(frozen=True, kw_only=True)
class PlanningInputs:
    geography: Geography
    services: Mapping[Area, Service]
    caseloads: Mapping[Area, float]
    recovery: Recovery | None
    counted_on: date | None
    future_drivers: Mapping[str, Mapping[Area, pd.DataFrame]]
    waves: Sequence[pd.Period | None]  # where each replay starts; None is last winter
    more_slots_from: pd.Period | None
    more_slots_at: Sequence[Area]
    severity: SeverityShare | None
    notices: Notices  # about the tables


def _check_options(options: ForecastOptions) -> None:
    def given(name: str) -> bool:
        value = getattr(options, name)
        return bool(value) if isinstance(value, tuple | bool) else value is not None

    for first, second in EITHER:
        if given(first) and given(second):
            raise InputError(f"{option(first)} and {option(second)} give the same thing. Keep one.")
    for names, needed in NEEDS:
        if (alone := next(filter(given, names), None)) and not any(map(given, needed)):
            raise InputError(f"{option(alone)} needs {' or '.join(map(option, needed))}. Add it.")


def _refuse_figures_for_files(options: ForecastOptions) -> None:
    for table, figure in EITHER:
        given = getattr(options, table)
        if isinstance(given, str | int | float) and re.fullmatch(r"\d+(\.\d+)?", str(given)):
            raise InputError(f"{option(table)} takes a table. For one figure, pass {option(figure, given)}.")


def _refuse_queues(options: ForecastOptions, task: Task) -> None:
    for name in ("slots", "capacity", "affected", "caseload"):
        if getattr(options, name) is not None:
            raise InputError(
                f"{option(name)} adds up each {options.period}'s new patients, and '{options.target}' is a "
                f"{task.kind}. Forecast a count of new patients, or leave out {option(name)}."
            )


def _check_counts_people(options: ForecastOptions) -> None:
    words = f"{options.target} {options.noun}".lower().replace("_", " ")
    rule = "A caseload adds up people, and"
    if re.search(_NOT_PEOPLE, words):
        raise InputError(
            f"{rule} '{options.noun}' (column {options.target}) are not newly affected people. Forecast new "
            "diagnoses, or leave out the caseload."
        )
    if not re.search(_PEOPLE, words):
        raise InputError(
            f"{rule} nothing says that '{options.target}' counts each person once. If it does, say so with "
            f"{option('label', 'new patients')}. If it counts visits, leave out the caseload."
        )


def _counted_on(options: ForecastOptions, panel: Panel) -> date | None:
    if options.counted_on is None:
        return None
    day = option_last_day(options.counted_on, "counted_on")
    if not panel.origin.start_time.date() <= day < calendar.last_day(panel.origin + panel.horizon):
        raise InputError(
            f"{option('counted_on')} is {day}, and the forecast runs "
            f"{calendar.span_label(panel.origin + 1, panel.origin + panel.horizon)}. Give a waiting list and "
            f"caseload from that time, or from {calendar.period_label(panel.origin)}."
        )
    return day


def _wave(value: object, task: Task, panel: Panel) -> pd.Period | None:
    if re.fullmatch(r"(?i)last[-_ ]winter", str(value)):
        return None
    since = task.archive.period(option_date(value, "wave"))
    if not panel.counts.periods[0] <= since <= panel.counts.periods[-1]:
        span = calendar.span_label(panel.counts.periods[0], panel.counts.periods[-1])
        raise InputError(
            f"{option('wave')} is {value}, and the counts run {span}. Choose a date among those."
        )
    return since


def _more_slots_from(options: ForecastOptions, task: Task, panel: Panel) -> pd.Period | None:
    if options.more_slots_from is None:
        return None
    first = task.archive.period(option_date(options.more_slots_from, "more_slots_from"))
    if first > (last := panel.origin + panel.horizon):
        raise InputError(
            f"{option('more_slots_from')} is {options.more_slots_from}, and the forecast ends with "
            f"{calendar.period_label(last)}. Give an earlier date, or raise {option('horizon')}."
        )
    return first


def _service(name: str, geography: Geography, services: Collection[Area]) -> Area:
    named = {geography.key(area.name): area for area in services}
    if geography.key(name) not in named:
        known = [area.name for area in services]
        raise InputError(
            f"{option('more_slots_at')}: no service is named '{name}'.{suggestion(name, known)} "
            f"Choose from {listing(known)}."
        )
    return named[geography.key(name)]


def read_planning_inputs(
    options: ForecastOptions, task: Task, panel: Panel, expected: Sequence[str] = ()
) -> PlanningInputs:
    """Read and check the planner's options and tables. `expected` are locations known from earlier runs."""
    _refuse_figures_for_files(options)
    _check_options(options)
    if not task.kind.is_count:
        _refuse_queues(options, task)
    notices = Notices()
    geography, parsing = read_geography(options, task, panel, expected, notices), options.parsing
    services, caseloads, future_drivers = {}, {}, {}
    if options.capacity is not None:
        services = tables.read_capacity(options.capacity, geography, panel.origin, parsing, notices)
    elif options.slots is not None:
        services = {geography.everywhere: Service.constant(options.slots, options.waiting)}
    recovery: Recovery | None = Halving(options.recovery_months) if options.recovery_months else None
    if options.recovery is not None:
        recovery = tables.read_recovery(options.recovery, parsing, notices)
    if recovery:
        _check_counts_people(options)
        caseloads = (
            {geography.everywhere: options.affected}
            if options.affected is not None
            else tables.read_caseload(options.caseload, geography, parsing, notices)
        )
    drivers = task.archive.drivers
    if not drivers and (options.scenarios is not None or options.wave or as_tuple(options.changed_risk)):
        raise InputError(
            f"These scenarios change coming infections, so they need a {option('driver')}, such as admissions. "
            f"Name one, or use {option('demand_change')} or {option('worst_winter', True)}, which need none."
        )
    if options.scenarios is not None:
        future_drivers = tables.read_future_drivers(
            options.scenarios, drivers, geography, panel.origin, parsing, notices
        )
    waves = list(dict.fromkeys(_wave(value, task, panel) for value in as_tuple(options.wave)))
    repeated = (
        future_drivers,
        waves,
        as_tuple(options.changed_risk),
        as_tuple(options.demand_change),
        as_tuple(options.more_slots),
    )
    if (count := sum(map(len, repeated)) + options.worst_winter) > MAX_SCENARIOS:
        raise InputError(f"There are {count:,} scenarios, and the limit is {MAX_SCENARIOS}. Keep fewer.")
    severity = None
    if options.severity is not None:
        severity = read_severity_share(options.severity, panel.as_of, parsing, options.seed)
    return PlanningInputs(
        geography=geography,
        services=services,
        caseloads=caseloads,
        recovery=recovery,
        counted_on=_counted_on(options, panel),
        future_drivers=future_drivers,
        waves=waves,
        more_slots_from=_more_slots_from(options, task, panel),
        more_slots_at=list(
            dict.fromkeys(_service(name, geography, services) for name in options.more_slots_at)
        ),
        severity=severity,
        notices=notices,
    )
