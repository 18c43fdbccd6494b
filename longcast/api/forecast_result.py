"""What `longcast.forecast` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import InputError, listing, suggestion
from longcast._forecasting import tables
from longcast.api.result import Result
from longcast.hubverse.submit.files import Submission
from longcast.output.folder import PathLike, write_json
from longcast.output.run_record import run_record
from longcast.pipeline.run import ForecastRun, PastCheck
from longcast.planning.areas import Area
from longcast.planning.plan import TABLES, Plan
from longcast.reports import figures
from longcast.reports.forecast import capacity, caseload, summary
from longcast.reports.forecast.report import forecast_report
from longcast.reports.page import Facts, Report, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, eq=False, repr=False)
class ForecastResult(Result):
    run: ForecastRun
    plan: Plan
    past: PastCheck
    hub_submission: Submission | None
    sections: Sequence[Section] = ()  # further ones for the report, from a scheduled run

    def make_report(self) -> Report:
        return forecast_report(self.run, self.plan, self.past.track_record, self.notices, self.sections)

    @property
    def headline(self) -> str:
        return summary.headline(self.run)

    @cached_property
    def table(self) -> pd.DataFrame:
        """forecast.csv: the median, mean and ranges."""
        made = (forecast for forecast in self.run.forecasts.values() if forecast.locations)
        return pd.concat(map(tables.summary_table, made), ignore_index=True)

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """quantiles.csv: the hubverse table."""
        made = (forecast for forecast in self.run.forecasts.values() if forecast.locations)
        return pd.concat(map(tables.quantile_table, made), ignore_index=True)

    @property
    def failures(self) -> pd.DataFrame:
        """failures.csv: each model and location without a forecast, and why."""
        return tables.failure_table(self.run.failures)

    @property
    def regions(self) -> pd.DataFrame | None:
        """forecast_regions.csv: the sums of `hierarchy`."""
        return self.plan.table("regions")

    @property
    def capacity(self) -> pd.DataFrame | None:
        """forecast_capacity.csv: demand against slots, and the waiting list."""
        return self.plan.table("capacity")

    @property
    def caseload(self) -> pd.DataFrame | None:
        """forecast_caseload.csv: people still affected, and their visits."""
        return self.plan.table("caseload")

    @property
    def scenarios(self) -> pd.DataFrame | None:
        """forecast_scenarios.csv: the forecast under each scenario."""
        return self.plan.table("scenarios")

    @property
    def strata(self) -> pd.DataFrame | None:
        """forecast_strata.csv: all locations together, by stratum."""
        return self.plan.table("strata")

    @property
    def submission(self) -> pd.DataFrame | None:
        """The rows for `hub`."""
        return self.hub_submission.table if self.hub_submission else None

    @property
    def submission_path(self) -> Path | None:
        return self.hub_submission.path if self.hub_submission else None

    @property
    def counts(self) -> pd.DataFrame:
        """The input as it was read, by period."""
        return self.run.panel.counts.frame()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {**self._sheets(), "failures": self.failures, "quantiles": self.quantiles}

    def _sheets(self) -> dict[str, pd.DataFrame]:
        planned = {f"forecast_{name}": self.plan.table(name) for name in TABLES}
        return {"forecast": self.table} | {name: rows for name, rows in planned.items() if rows is not None}

    def summary(self) -> Sequence[Section]:
        sections = filter(
            None, (capacity.section(self.run, self.plan), caseload.section(self.run, self.plan))
        )
        facts = [
            fact
            for one in sections
            for block in one.blocks
            if isinstance(block, Facts)
            for fact in block.facts
        ]
        lines = [
            *(f"{fact.value.capitalize()} {fact.meaning}." for fact in facts),
            summary.data_age(self.run),
        ]
        if self.run.options.simulated:
            lines.append("The data are simulated.")
        if self.submission_path:
            lines.append(f"Written: {self.submission_path}")
        return [Section(self.headline, [summary.period_table(self.run), *lines])]

    def paths(self, location: str = ALL, model: str | None = None) -> pd.DataFrame:
        """Joint sample paths, one row per draw and one column per period.

        Rows match across locations. A region of the hierarchy may stand for `location`.
        """
        forecast = _named(self.run.forecasts, model or self.run.primary_model.name, "model")
        alone = (
            {ALL: forecast.summed} if len(self.run.panel.counts.locations) == len(forecast.locations) else {}
        )
        areas = self.plan.regions.areas if self.plan.regions else ()
        regions = {area.name: area for area in reversed(areas) if not area.lacking(forecast)}
        found = _named({**regions, **forecast.by_location, **alone}, location, "location")
        paths = found.paths(forecast) if isinstance(found, Area) else found
        return pd.DataFrame(np.array(paths, float), columns=forecast.periods)

    def plot(self, location: str = ALL) -> Figure:
        """The fan chart, as a matplotlib Figure."""
        _named(dict.fromkeys([ALL, *self.run.primary_forecast.locations]), location, "location")
        return summary.fan_chart(self.run, None if location == ALL else location).figure()

    def write(self, out: PathLike) -> Path:
        """Write what the command writes, and return the report's path."""
        earlier = figures.earlier_files(Path(out))
        path = super().write(out)
        figures.remove(Path(out), earlier - figures.earlier_files(Path(out)), self.run.options.files)
        return path

    def write_files(self, folder: Path) -> None:
        """Fill an empty folder, and then submit to the hub, if there is one."""
        from longcast.reports.workbook import write_workbook

        super().write_files(folder)
        sheets = self._sheets() | ({"failures": self.failures} if self.run.failures else {})
        write_workbook(
            self.report, {f"{name}.csv": rows for name, rows in sheets.items()}, folder / "forecast.xlsx"
        )
        if self.run.options.figures:
            figures.write_figures(self.report, folder, self.run.options.simulated)
        write_json(self.record | {"optional_files": figures.optional_files(folder)}, folder / "run.json")
        if self.hub_submission:
            self.hub_submission.write()

    @cached_property
    def record(self) -> dict[str, Any]:
        """run.json."""
        return run_record(
            "forecast",
            self.run.options,
            self.run.models,
            [*self.problems, *self.notes],
            origin=calendar.last_day(self.run.panel.origin),
            as_of=self.run.now,
            data_through=self.run.data_through,
            headline=self.headline,
        )


def _named(things: Any, name: str, kind: str) -> Any:
    if name not in things:
        raise InputError(
            f"No forecast has the {kind} '{name}'.{suggestion(name, things)} There are: {listing(things)}."
        )
    return things[name]
