"""The steps before the forecast. Each calls the function that its table in the run file is named after."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core import calendar
from longcast._core.caller import set_in_run_file
from longcast._core.errors import InputError
from longcast._core.notices import Level
from longcast._core.tables import find_table
from longcast._core.tables.dates import option_date
from longcast.options.common import specs
from longcast.options.run_file import run_file_keys
from longcast.options.scheduled import STEPS, ScheduleOptions
from longcast.options.validation import check_keys, checked_values

# The chain supplies these arguments, so they are no keys of a step's table.
SUPPLIED = ("records", "out", "period", "as_of", "jobs", "scheduler", "progress", "announce")
INHERITED = ("date_order", "decimal", "period", "jobs", "scheduler")

Function = Callable[..., Any]
# Gives the API's function of that name. The API hands it in, since it lies above this package.
Functions = Callable[[str], Function]


@dataclass(frozen=True)
class StepResult:
    """What a step has to say. Its `notes` may name people or small counts, and stay in its own folder."""

    notes: list[str] = field(default_factory=list)
    banners: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    simulated: bool = False


def arguments(step: str, settings: ScheduleOptions, place: str) -> dict[str, Any]:
    """Check the step's table against its options, and add the run's own settings that it takes."""
    table, known, place = getattr(settings, step), specs(STEPS[step]), f"{place}, [{step}]"
    keys = {name: spec for name, spec in known.items() if name not in SUPPLIED}
    if strays := [key for key in table if key not in keys and key in run_file_keys()]:
        raise InputError(
            f"{place}: '{strays[0]}' is a key of the whole run. Move it above the first [table]."
        )
    check_keys(table, keys, place)
    for name, spec in keys.items():
        if spec.is_required and name not in table:
            raise InputError(f'{place} lacks `{name}`. Add a line such as {name} = "{name}".')
    inherited = {name: getattr(settings, name) for name in INHERITED if name in known}
    with set_in_run_file(keys):
        return inherited | checked_values(STEPS[step], table, place)


def _keep(table: pd.DataFrame, path: Path) -> None:
    # Typed columns, since the run's `decimal` and `date_order` describe the user's files and not ours.
    path.touch(0o600)
    table.to_parquet(path, index=False)


def last_day_counted(settings: ScheduleOptions) -> date | None:
    """In a replay, the end of the last period that was over."""
    if settings.as_of is None and settings.origin is None:
        return None
    frequency = calendar.frequency(settings.period)
    if settings.as_of is None:
        return calendar.last_day(pd.Period(option_date(settings.origin, "origin"), frequency))
    return calendar.last_day(pd.Period(option_date(settings.as_of, "as_of") + timedelta(1), frequency) - 1)


def cohort(
    function: Function, settings: ScheduleOptions, options: dict[str, Any], folder: Path
) -> StepResult:
    result = function(settings.records, out=folder, **options)
    through = last_day_counted(settings)
    if through and result.delay and result.delay.data_through > through:
        # A replay's delay must not rest on later records.
        result = function(settings.records, out=folder, **options | {"through": through})
    _keep(result.counts, folder / "counts.parquet")
    notices = result.notices
    # A forecast can do without the delay, whose absence is the cohort's problem.
    return StepResult(
        result.notes, notices.texts(Level.PROBLEM, Level.BANNER), notices.texts(Level.FEED), result.simulated
    )


def wearables(
    function: Function, settings: ScheduleOptions, options: dict[str, Any], folder: Path
) -> StepResult:
    result = function(out=folder, **options)
    failed = len(result.failures)
    problem = f"{failed:,} of the wearers’ exports or files could not be read, and are left out."
    return StepResult(result.notes, problems=[problem] if failed else [])


def risk_predict(
    function: Function, settings: ScheduleOptions, options: dict[str, Any], folder: Path
) -> StepResult:
    from longcast._individual.risk.model import RiskModel

    study = options["study"]
    if settings.wearables:
        tables = {name: path for name in ("participants", "symptoms") if (path := find_table(study, name))}
        study = tables | {
            name: folder.parent / "wearables" / f"{name}.parquet" for name in ("heart_rate", "steps")
        }
    model = RiskModel.load(options["model"])
    result = function(out=folder, **options | {"study": study, "model": model})
    _keep(result.risk, folder / "risk.parquet")
    caution = "The risk model was trained on simulated people, and says nothing about real ones."
    return StepResult(result.notes, [caution] if model.simulated else [])


def severity_predict(
    function: Function, settings: ScheduleOptions, options: dict[str, Any], folder: Path
) -> StepResult:
    result = function(out=folder, as_of=settings.as_of, **options)
    _keep(result.severity, folder / "severity.parquet")
    return StepResult(result.notes)


WORK = {work.__name__: work for work in (cohort, wearables, risk_predict, severity_predict)}
