"""The main job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.severity import read_severity_share
from longcast._core.tables import TableSource
from longcast._forecasting import tables
from longcast._forecasting.forecast import run_model
from longcast.options.forecast import ForecastSettings
from longcast.options.run_file import Job, job_from
from longcast.output.folder import PathLike, output_folder, write_csv, write_json
from longcast.output.run_record import run_record
from longcast.pipeline.load import marked, models_from, optional_date, optional_period, task_and_extras
from longcast.pipeline.run import Outlook
from longcast.planning.areas import Area
from longcast.planning.inputs import read_wishes
from longcast.planning.making import make_plan
from longcast.planning.plan import TABLES
from longcast.planning.sums import strata_columns
from longcast.reports import figures as files
from longcast.reports.forecast import forecast_report, summary
from longcast.reports.page import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class ForecastResult:
    outlook: Outlook

    def __repr__(self) -> str:
        return f"ForecastResult({self.headline!r})"

    @property
    def headline(self) -> str:
        return summary.headline(self.outlook)

    @cached_property
    def table(self) -> pd.DataFrame:
        """forecast.csv: the median, mean and ranges."""
        made = (forecast for forecast in self.outlook.forecasts.values() if forecast.locations)
        return pd.concat(map(tables.summary_table, made), ignore_index=True)

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """quantiles.csv: the hubverse table."""
        made = (forecast for forecast in self.outlook.forecasts.values() if forecast.locations)
        return pd.concat(map(tables.quantile_table, made), ignore_index=True)

    @property
    def failures(self) -> pd.DataFrame:
        """failures.csv: each model and location without a forecast, and why."""
        return tables.failure_table(self.outlook.failures)

    @property
    def regions(self) -> pd.DataFrame | None:
        """forecast_regions.csv: the sums of `hierarchy`."""
        return self.outlook.plan.table("regions")

    @property
    def capacity(self) -> pd.DataFrame | None:
        """forecast_capacity.csv: demand against slots, and the waiting list."""
        return self.outlook.plan.table("capacity")

    @property
    def caseload(self) -> pd.DataFrame | None:
        """forecast_caseload.csv: people still affected, and their visits."""
        return self.outlook.plan.table("caseload")

    @property
    def scenarios(self) -> pd.DataFrame | None:
        """forecast_scenarios.csv: the forecast under each scenario."""
        return self.outlook.plan.table("scenarios")

    @property
    def strata(self) -> pd.DataFrame | None:
        """forecast_strata.csv: all locations together, by stratum."""
        return self.outlook.plan.table("strata")

    @property
    def submission(self) -> pd.DataFrame | None:
        """The rows for `hub`."""
        return self.outlook.plan.submission.table if self.outlook.plan.submission else None

    @property
    def submission_path(self) -> Path | None:
        return self.outlook.plan.submission.path if self.outlook.plan.submission else None

    @property
    def counts(self) -> pd.DataFrame:
        """The input as it was read, by period."""
        return self.outlook.panel.counts.frame()

    @property
    def notes(self) -> list[str]:
        return [*self.outlook.alerts, *self.outlook.notes]

    @property
    def problems(self) -> list[str]:
        """What is missing from the results. The command exits with 3 if there is anything."""
        return self.outlook.problems

    @property
    def report_path(self) -> Path | None:
        """Where `forecast` wrote the report, if it was given `out`."""
        return self.outlook.job.out / "report.html" if self.outlook.job.out else None

    def paths(self, location: str = ALL, model: str | None = None) -> pd.DataFrame:
        """Joint sample paths, one row per draw and one column per period.

        Rows match across locations. A region of the hierarchy may stand for `location`.
        """
        forecast = _named(self.outlook.forecasts, model or self.outlook.lead.name, "model")
        alone = (
            {ALL: forecast.summed}
            if len(self.outlook.panel.counts.locations) == len(forecast.locations)
            else {}
        )
        areas = self.outlook.plan.regions.areas if self.outlook.plan.regions else ()
        regions = {area.name: area for area in reversed(areas) if not area.lacking(forecast)}
        found = _named({**regions, **forecast.by_location, **alone}, location, "location")
        paths = found.paths(forecast) if isinstance(found, Area) else found
        return pd.DataFrame(np.array(paths, float), columns=forecast.periods)

    def plot(self, location: str = ALL) -> Figure:
        """The fan chart, as a matplotlib Figure."""
        _named(dict.fromkeys([ALL, *self.outlook.shown.locations]), location, "location")
        return summary.fan_chart(self.outlook, None if location == ALL else location).figure()

    def write(self, out: PathLike) -> Path:
        """Write what the command writes, and return the report's path."""
        earlier, inputs = files.earlier_files(Path(out)), self.outlook.job.files
        with output_folder(out, inputs=inputs) as folder:
            self.write_files(folder, forecast_report(self.outlook), self.record())
            stale = earlier.difference(files.optional_files(folder))
        files.remove(Path(out), stale, inputs)
        return Path(out) / "report.html"

    def write_files(self, folder: Path, report: Report, record: dict[str, Any]) -> None:
        """Fill an empty folder, and then submit to the hub, if there is one."""
        from longcast.reports.workbook import write_workbook

        planned = {f"forecast_{name}.csv": self.outlook.plan.table(name) for name in TABLES}
        sheets = {"forecast.csv": self.table} | {
            name: rows for name, rows in planned.items() if rows is not None
        }
        failures = {"failures.csv": self.failures}
        report.write(folder / "report.html")
        for name, table in {**sheets, **failures, "quantiles.csv": self.quantiles}.items():
            write_csv(table, folder / name)
        write_workbook(report, sheets | (failures if self.outlook.failures else {}), folder / "forecast.xlsx")
        if self.outlook.job.settings.figures:
            files.write_figures(report, folder, self.outlook.job.settings.simulated)
        write_json(record | {"optional_files": files.optional_files(folder)}, folder / "run.json")
        if self.outlook.plan.submission:
            self.outlook.plan.submission.write()

    def record(self) -> dict[str, Any]:
        """run.json."""
        outlook = self.outlook
        return run_record(
            "forecast",
            outlook.job,
            outlook.models,
            [*self.problems, *self.notes],
            origin=calendar.last_day(outlook.panel.origin),
            as_of=outlook.now,
            data_through=outlook.data_through,
            headline=self.headline,
        )


def _named(things: Any, name: str, kind: str) -> Any:
    if name not in things:
        raise InputError(
            f"No forecast has the {kind} '{name}'.{suggestion(name, things)} There are: {listing(things)}."
        )
    return things[name]


def forecast(
    counts: TableSource | Sequence[TableSource] | None = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    **options: Any,
) -> ForecastResult:
    """Forecast from one or more counts tables, given as paths or DataFrames.

    `options` are those of `longcast forecast`, with underscores: `target="deaths"`, `model=["default", "flat"]`,
    `origin="2022-06"`. They override those of the run file `config`. Files are written only under `out` and
    `hub`, if given. Bad input raises `InputError`.
    """
    job = job_from(ForecastSettings, counts, out, config, options)
    result = ForecastResult(work_out(job))
    if job.out:
        result.write(job.out)
    elif submission := result.outlook.plan.submission:
        submission.write()
    return result


def work_out(job: Job[ForecastSettings], expected: Sequence[str] = ()) -> Outlook:
    """The planner's tables may name an `expected` location even if the counts have lost it."""
    settings = job.settings
    models = models_from(settings.model, settings.variants)
    task, strata = task_and_extras(job, models, extras=strata_columns(settings))
    job = marked(job, task)
    origin, as_of = (
        optional_period(task, settings.origin, "--origin"),
        optional_date(settings.as_of, "--as-of"),
    )
    panel = task.panel(origin, as_of)
    wishes = read_wishes(settings, task, panel, expected)
    severity = None
    if settings.severity is not None:
        severity = read_severity_share(settings.severity, panel.as_of, settings.spelling, settings.seed)
    forecasts = {model.name: run_model(model, panel, task.seed, settings.workers) for model in models}
    lead = next((model for model in models if forecasts[model.name].locations), None)
    if lead is None:
        reasons = dict.fromkeys(
            f"{name}: {made.failures[0].reason.rstrip('.')}" for name, made in forecasts.items()
        )
        raise InputError(
            f"Nothing could be forecast ({'; '.join(reasons)}). Give more data or another --model."
        )
    without_risk = None
    if task.risk and (task.archive.target or task.share):
        histories = [replace(history, risk=None) for history in panel.histories]
        without_risk = run_model(lead, replace(panel, histories=histories), task.seed, settings.workers)
    outlook = Outlook(job, task, panel, models, forecasts, lead, without_risk, severity)
    return replace(outlook, plan=make_plan(outlook, wishes, strata))
