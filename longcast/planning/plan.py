"""What planning adds to a forecast."""

from dataclasses import dataclass

import pandas as pd

from longcast._core.counts import Archive
from longcast._core.notices import Notices
from longcast._core.severity import SeverityShare
from longcast.pipeline.run import ForecastRun
from longcast.planning.capacity import Capacity, capacity
from longcast.planning.caseload import Caseloads, caseloads
from longcast.planning.inputs import PlanningInputs
from longcast.planning.regions import Regions, regions
from longcast.planning.scenarios import Scenarios, scenarios
from longcast.planning.strata import Strata, strata

TABLES = ("regions", "capacity", "caseload", "scenarios", "strata")


@dataclass(frozen=True)
class Plan:
    regions: Regions | None = None
    capacity: Capacity | None = None
    caseload: Caseloads | None = None
    scenarios: Scenarios | None = None
    strata: Strata | None = None
    severity: SeverityShare | None = None

    def table(self, name: str) -> pd.DataFrame | None:
        part = getattr(self, name)
        return part.table if part and len(part.table) else None


def build_plan(
    run: ForecastRun, inputs: PlanningInputs, stratified: Archive | None, notices: Notices
) -> Plan:
    """Work out each part that the planner asked for. What can't be is added to `notices`."""
    notices.extend(inputs.notices)
    return Plan(
        regions=regions(run, inputs.geography, notices),
        strata=strata(run, stratified, notices),
        capacity=capacity(run, inputs, notices),
        caseload=caseloads(run, inputs, notices),
        scenarios=scenarios(run, inputs, notices),
        severity=inputs.severity,
    )
