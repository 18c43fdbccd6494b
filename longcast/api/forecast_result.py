"""What `longcast.forecast` returns."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import known_name
from longcast._core.masking import is_small
from longcast._forecasting import tables
from longcast._forecasting.forecast import Forecast
from longcast.api.explanation import ModelExplanation
from longcast.api.result import Result
from longcast.hubverse.submit.files import Submission
from longcast.output.folder import write_csv, write_json
from longcast.output.paths import write_paths
from longcast.output.run_record import run_record
from longcast.pipeline.run import ForecastRun, PastCheck
from longcast.planning.areas import LOCATION, Area
from longcast.planning.plan import TABLES, Plan
from longcast.reports import figures
from longcast.reports.forecast import brief, capacity, caseload, summary
from longcast.reports.forecast.locations import MAX_OPEN_ROWS, Places
from longcast.reports.forecast.report import forecast_report, place_reports
from longcast.reports.forecast.view import AreaView, RunView
from longcast.reports.page import Report, Section
from longcast.reports.text import brief_as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, eq=False, repr=False)
class ForecastResult(Result):
    run: ForecastRun
    plan: Plan
    past: PastCheck
    hub_submission: Submission | None
    # From a scheduled run: what changed, for the report's first page, and further sections.
    change: Section | None = None
    sections: Sequence[Section] = ()

    @cached_property
    def _view(self) -> RunView:
        return RunView(self.run)

    def make_report(self) -> Report:
        return forecast_report(
            self._view, self.plan, self.past.track_record, self.notices, self.change, self.sections
        )

    @property
    def headline(self) -> str:
        return summary.headline(self._view)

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

    @cached_property
    def nowcast(self) -> pd.DataFrame:
        """nowcast.csv: each period that is still filling in, as reported and when complete."""
        table = self.run.nowcast.copy()
        if self.run.from_records:
            # Its figures would give a small count back, and so would the sum's.
            is_hidden = is_small(table["reported"])
            has_hidden = table["target_end_date"].isin(table.loc[is_hidden, "target_end_date"])
            table.loc[is_hidden, "reported":] = np.nan
            table.loc[has_hidden & (table["location"] == ALL), "reported"] = np.nan
        return table

    @property
    def periods(self) -> pd.DataFrame | None:
        """forecast_periods.csv: quarters and fiscal years, as recorded so far plus forecast."""
        return self.plan.table("periods")

    @property
    def tidy(self) -> pd.DataFrame | None:
        """forecast_tidy.csv: one row for each location and period, and no totals."""
        return self.plan.table("tidy")

    @property
    def regions(self) -> pd.DataFrame | None:
        """forecast_regions.csv: the sums of `hierarchy`."""
        return self.plan.table("regions")

    @property
    def capacity(self) -> pd.DataFrame | None:
        """forecast_capacity.csv: demand against slots, and the waiting list."""
        return self.plan.table("capacity")

    @property
    def services(self) -> pd.DataFrame | None:
        """forecast_services.csv: each service's risk, shortfall and needs, the most at risk first."""
        return self.plan.table("services")

    @property
    def caseload(self) -> pd.DataFrame | None:
        """forecast_caseload.csv: people still affected, and their visits."""
        return self.plan.table("caseload")

    @property
    def scenarios(self) -> pd.DataFrame | None:
        """forecast_scenarios.csv: the forecast under each scenario."""
        return self.plan.table("scenarios")

    @property
    def scenario_waits(self) -> pd.DataFrame | None:
        """forecast_scenario_waits.csv: the waiting lists under each scenario."""
        return self.plan.table("scenario_waits")

    @property
    def strata(self) -> pd.DataFrame | None:
        """forecast_strata.csv: all locations together, by stratum."""
        return self.plan.table("strata")

    @cached_property
    def explanation(self) -> ModelExplanation:
        """What the model learned, as tables and plots: `drivers`, `delay`, `share` and `fitted`."""
        return ModelExplanation(self.run, self.run.primary_model.name)

    @property
    def track_record(self) -> pd.DataFrame | None:
        """Each forecast that the method would have made lately, beside its outcome and its scores."""
        return self.past.track_record.table if self.past.track_record else None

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
        return {
            **self._sheets(),
            "nowcast": self.nowcast,
            "failures": self.failures,
            "quantiles": self.quantiles,
        }

    def _sheets(self) -> dict[str, pd.DataFrame]:
        planned = {f"forecast_{name}": self.plan.table(name) for name in TABLES}
        return {"forecast": self.table} | {name: rows for name, rows in planned.items() if rows is not None}

    def summary(self) -> Sequence[Section]:
        view, places = self._view, Places(self._view, self.plan)
        table = (
            view.whole.period_table() if view.whole else places.table(places.largest_first[:MAX_OPEN_ROWS])
        )
        lines = [*capacity.lines(self.run, self.plan), *caseload.lines(self.plan), summary.data_age(self.run)]
        if self.run.options.simulated:
            lines.append("The data are simulated.")
        if self.submission_path:
            lines.append(f"Written: {self.submission_path}")
        return [Section(self.headline, [table, *lines])]

    def as_input(self, name: str) -> object:
        return self.quantiles if name == "quantiles" else super().as_input(name)

    def _find(self, location: str, model: str | None) -> tuple[Forecast, Area]:
        forecast = self.run.forecasts[
            known_name("model", model or self.run.primary_model.name, self.run.forecasts)
        ]
        areas = {name: Area(LOCATION, name, (name,)) for name in forecast.locations}
        if self.run.kind.adds_over_locations:
            regions = reversed(self.plan.geography.regions)
            areas = {area.name: area for area in regions if not area.lacking(forecast)} | areas
        if (
            ALL in forecast.by_location
            or len(self.run.panel.counts.locations) == len(forecast.locations) == 1
        ):
            areas[ALL] = Area(ALL, ALL, forecast.locations)
        return forecast, areas[known_name("location", location, areas)]

    def paths(self, location: str = ALL, model: str | None = None) -> pd.DataFrame:
        """Return joint sample paths, one row per draw and one column per period.

        Rows match across locations. A region of the hierarchy may stand for `location`.
        """
        forecast, area = self._find(location, model)
        return pd.DataFrame(area.paths(forecast), columns=forecast.periods)

    def plot(self, location: str = ALL, model: str | None = None) -> Figure:
        """Return the fan chart of a location, a region or all together, as a matplotlib Figure."""
        view, place = self._view, self._view.whole
        if location != ALL or model or place is None:
            forecast, area = self._find(location, model)
            if forecast is not self.run.primary_forecast:
                chosen = next(one for one in self.run.models if one.name == forecast.model)
                view = RunView(replace(self.run, primary_model=chosen))
            place = AreaView(view, area)
        return figures.as_chart(place.plot()).figure()

    def write_files(self, folder: Path) -> None:
        """Fill an empty folder, and then submit to the hub, if there is one."""
        # Arrow writes the long tables without the interpreter, which is then free for the report.
        with ThreadPoolExecutor(1) as pool:
            written = pool.map(lambda one: write_csv(one[1], folder / f"{one[0]}.csv"), self.tables.items())
            self._write_documents(folder)
            list(written)
        if self.run.options.paths:
            write_paths(self.run.forecasts.values(), folder / "paths.parquet")
        write_json(self.record, folder / "run.json")
        if self.hub_submission:
            self.hub_submission.write()

    def _write_documents(self, folder: Path) -> None:
        from longcast.reports.workbook import write_workbook

        options, report = self.run.options, self.report
        report.write(folder / "report.html")
        (folder / "summary.txt").write_text(brief_as_text(report), encoding="utf-8")
        for name, page in place_reports(self._view, self.plan, report):
            page.write(folder / name)
        extra = {"nowcast": self.nowcast, "failures": self.failures}
        sheets = self._sheets() | {name: rows for name, rows in extra.items() if len(rows)}
        write_workbook(report, brief.main_plot(self._view, self.plan), sheets, folder / "forecast.xlsx")
        mark = "Simulated data." if options.simulated else ""
        if options.figures:
            figures.write_figures(report, folder, mark)
        if options.slides:
            from longcast.reports.slides import write_slides

            write_slides(report, folder / "forecast.pptx", mark)

    @cached_property
    def record(self) -> dict[str, Any]:
        """run.json."""
        return run_record(
            "forecast",
            self.run.options,
            self.run.models,
            [*self.problems, *self.notes],
            task=self.run.task,
            origin=calendar.last_day(self.run.panel.origin),
            as_of=self.run.now,
            data_through=self.run.data_through,
            headline=self.headline,
        )
