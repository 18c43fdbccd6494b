"""Which of a hub's rounds, targets and dates a forecast answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.names import names_a_rate, names_a_running_total, says
from longcast.hubverse.submit.config import OWN_COLUMN, ModelTask, Round, Target, Tasks
from longcast.options.forecast import ForecastOptions
from longcast.pipeline.run import ForecastRun

REFERENCE_COLUMNS = ("reference_date", "origin_date", "forecast_date")
END_COLUMNS = ("target_end_date", "target_date")
HORIZON = "horizon"


@dataclass(frozen=True)
class DatedRound:
    """One round, on its date."""

    name: str
    column: str  # that holds its date
    day: date
    round: Round

    @property
    def tasks(self) -> list[ModelTask]:
        return [task for task in self.round.model_tasks if str(self.day) in task.allowed(self.column)]

    @property
    def closes(self) -> date:
        return self.round.closes(self.day)


def _dated_rounds(tasks: Tasks) -> Iterator[DatedRound]:
    for each in tasks.rounds:
        columns = [each.round_id] if each.round_id_from_variable else REFERENCE_COLUMNS
        days = {
            (name, str(day)) for name in columns for task in each.model_tasks for day in task.allowed(name)
        }
        for column, text in sorted(days):
            name = text if each.round_id_from_variable else each.round_id
            if re.fullmatch(r"[\w-]+", name) and pd.notna(
                day := pd.to_datetime(text, "coerce", format="%Y-%m-%d")
            ):
                yield DatedRound(name, column, day.date(), each)


def is_own(tasks: Tasks) -> bool:
    return any(
        OWN_COLUMN in target.additional_metadata
        for task in tasks.model_tasks
        for target in task.target_metadata
    )


def chosen_round(tasks: Tasks, run: ForecastRun) -> DatedRound:
    dated_rounds, named = (
        sorted(_dated_rounds(tasks), key=lambda dated_round: dated_round.day),
        run.options.hub_round,
    )
    if not dated_rounds:
        raise InputError(
            f"{option('hub')}: no round in tasks.json has a date to forecast from. Choose a forecasting hub."
        )
    span = f"Its rounds run from {dated_rounds[0].day} to {dated_rounds[-1].day}."
    if is_own(tasks):
        origin = calendar.last_day(run.panel.origin)
        found = [
            dated_round
            for dated_round in dated_rounds
            if dated_round.day == origin and str(named or origin) == dated_round.name
        ]
        if not found:
            raise InputError(
                f"{option('hub')}: this hub dates a round by the origin's last day, and has none for "
                f"{named or origin} that fits. {span} Check {option('period')} and {option('origin')}, leave "
                f"out {option('hub_round')}, or choose an empty folder."
            )
        return found[0]
    found = [
        dated_round
        for dated_round in dated_rounds
        if (dated_round.name == str(named) if named else dated_round.closes >= run.now)
    ]
    if not found:
        which = f"named {named}" if named else f"that is still open on {run.now}"
        raise InputError(
            f"{option('hub')}: it has no round {which}. {span} Check {option('hub_round')}, or go back with "
            f"{option('as_of')}."
        )
    if (through := max(run.data_through.values())) > found[0].closes:
        raise InputError(
            f"{option('hub')}: round {found[0].name} closed on {found[0].closes}, and this forecast uses data through "
            f"{through}. Pass {option('as_of', found[0].closes)}."
        )
    return found[0]


def chosen_targets(dated_round: DatedRound, options: ForecastOptions) -> list[tuple[ModelTask, Target]]:
    offered = [
        (task, target) for task in dated_round.tasks for target in task.target_metadata if target.time_unit
    ]
    names = list(dict.fromkeys(target.target_id for _, target in offered))
    own = [pair for pair in offered if pair[1].additional_metadata.get(OWN_COLUMN) == options.target]
    if own and options.hub_target is None:
        chosen = own
    else:
        name = options.hub_target or (names[0] if len(names) == 1 else "")
        chosen = [pair for pair in offered if pair[1].target_id == name]
        if not chosen:
            raise InputError(
                f"{option('hub')}: say which of its targets '{options.target}' is, with {option('hub_target')}."
                f"{suggestion(name, names)} Round {dated_round.name} has: {listing(names) or 'none by horizon'}."
            )
    for _, target in chosen:
        _check_target(target, options)
    return chosen


def _check_target(target: Target, options: ForecastOptions) -> None:
    place, column = (
        f"{option('hub')}: its target '{target.target_id}'",
        target.additional_metadata.get(OWN_COLUMN),
    )
    if column not in (None, options.target):
        raise InputError(f"{place} is of '{column}', not '{options.target}'. Choose another folder.")
    words = f"{target.target_id} {target.target_name} {target.target_units}".replace("_", " ")
    if column is None and (names_a_rate(words) or names_a_running_total(words) or says(words, "peak")):
        raise InputError(
            f"{place} is not a count of new events, which is what Longcast forecasts. Choose another."
        )
    if (needed := "month" if target.time_unit == "month" else "week") != options.period:
        raise InputError(f"{place} is by {target.time_unit}. Pass {option('period', needed)}.")


def _listed_day(period: pd.Period, dated_round: DatedRound, allowed: list[Any]) -> str | None:
    """Hubs date a month by its last day, by the round's day of the month, or by its first."""
    days = [calendar.last_day(period)]
    if period.freqstr == "M":
        same_day = days[0].replace(day=min(dated_round.day.day, days[0].day))
        days.insert(dated_round.day == calendar.last_day(pd.Period(dated_round.day, "M")), same_day)
        days.append(period.start_time.date())
    return next((str(day) for day in days if str(day) in allowed), None)


def steps(
    task: ModelTask, dated_round: DatedRound, periods: pd.PeriodIndex, options: ForecastOptions
) -> pd.DataFrame:
    """The hub's horizon and date for each of `periods` that it takes, indexed by position in them."""
    holding, columns = pd.Period(dated_round.day, periods.freqstr), {}
    if horizons := {str(value) for value in task.allowed(HORIZON)}:
        if (
            periods.freqstr[0] == "W"
            and calendar.last_day(holding) != dated_round.day
            and options.hub_horizon is None
        ):
            raise InputError(
                f"{option('hub')}: round {dated_round.name} is a {dated_round.day:%A} and your weeks end on "
                f"{calendar.last_day(holding):%A}s, so its horizons are ambiguous. Say which is the week that "
                f"holds that day, such as {option('hub_horizon', 1)}."
            )
        first = (options.hub_horizon or 0) - holding.ordinal
        columns[HORIZON] = [
            step if str(step) in horizons else None for step in (first + periods.asi8).tolist()
        ]
    for name in filter(task.allowed, END_COLUMNS):
        columns[name] = [_listed_day(period, dated_round, task.allowed(name)) for period in periods]
    table = pd.DataFrame(columns, dtype=object).dropna()
    covered = f"The forecast covers {periods[0].start_time.date()} to {calendar.last_day(periods[-1])}"
    if table.empty:
        raise InputError(
            f"{option('hub')}: none of the horizons and dates of round {dated_round.name} fits. {covered}. Check "
            f"{option('as_of')}, {option('hub_round')}, and that your weeks end on the hub's day."
        )
    for name, given in table.items():
        if absent := [
            value for value in task.task_ids[name].required or () if str(value) not in set(map(str, given))
        ]:
            raise InputError(
                f"{option('hub')}: round {dated_round.name} requires {name} {listing(absent)}. {covered}. Raise "
                f"{option('horizon')}, or choose an earlier {option('origin')}."
            )
    return table
