"""What planning adds to a forecast."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from longcast._core.counts import Archive
from longcast._core.notices import Notices
from longcast._core.severity import SeverityShare
from longcast.pipeline.run import ForecastRun
from longcast.planning.capacity import Capacity, capacity
from longcast.planning.caseload import Caseloads, caseloads
from longcast.planning.geography import Geography
from longcast.planning.inputs import PlanningInputs
from longcast.planning.periods import Span, periods_table, spans, tidy_table
from longcast.planning.regions import Regions, regions
from longcast.planning.scenarios import Scenarios, scenarios
from longcast.planning.services import can_be_worked_out
from longcast.planning.strata import Strata, strata

TABLES = (
    "regions",
    "periods",
    "capacity",
    "services",
    "caseload",
    "scenarios",
    "scenario_waits",
    "strata",
    "tidy",
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    run: ForecastRun
    inputs: PlanningInputs
    regions: Regions | None
    capacity: Capacity | None
    caseload: Caseloads | None
    scenarios: Scenarios | None
    strata: Strata | None

    @property
    def geography(self) -> Geography:
        return self.inputs.geography

    @property
    def severity(self) -> SeverityShare | None:
        return self.inputs.severity

    @cached_property
    def spans(self) -> list[Span]:
        """The quarters and fiscal years that the forecast reaches into, though it may end before they do."""
        run = self.run
        return (
            list(spans(run.primary_forecast.periods, run.options.first_fiscal_month or 1))
            if run.kind.is_count
            else []
        )

    # Nobody asked for these two, so they wait until they are used.
    @cached_property
    def periods(self) -> pd.DataFrame:
        last = self.run.primary_forecast.periods[-1]
        covered = [span for span in self.spans if span.periods[-1] <= last]
        return periods_table(self.run, covered, self.geography.regions)

    @cached_property
    def tidy(self) -> pd.DataFrame:
        return tidy_table(self.run, self.inputs)

    @property
    def services(self) -> pd.DataFrame | None:
        return self.capacity.services if self.capacity else None

    @property
    def scenario_waits(self) -> pd.DataFrame | None:
        return self.scenarios.capacity if self.scenarios else None

    def table(self, name: str) -> pd.DataFrame | None:
        """Return one of the `TABLES`, if it was made."""
        part = getattr(self, name)
        table = part if part is None or isinstance(part, pd.DataFrame) else part.table
        return None if table is None or table.empty else table


def build_plan(
    run: ForecastRun, inputs: PlanningInputs, stratified: Archive | None, notices: Notices
) -> Plan:
    """Work out each part that the planner asked for. What can't be is added to `notices`."""
    notices.extend(inputs.notices)
    queues = None
    if can_be_worked_out("waiting list", inputs.services, run, inputs, notices):
        queues = capacity(run, inputs, run.primary_forecast, inputs.services)
    return Plan(
        run=run,
        inputs=inputs,
        regions=regions(run, inputs.geography, notices),
        strata=strata(run, stratified, notices),
        capacity=queues,
        caseload=caseloads(run, inputs, notices),
        scenarios=scenarios(run, inputs, queues, notices),
    )
