"""Add the planner's figures to a forecast."""

from longcast._core.counts import Archive
from longcast._core.notices import Notices
from longcast.pipeline.run import ForecastRun
from longcast.planning import services, sums
from longcast.planning.inputs import PlanningInputs
from longcast.planning.plan import Plan
from longcast.planning.scenarios import scenarios


def build_plan(run: ForecastRun, inputs: PlanningInputs, strata: Archive | None, notices: Notices) -> Plan:
    """Work out each part that the planner asked for. What can't be is added to `notices`."""
    notices.note(*inputs.notes)
    return Plan(
        regions=sums.regions(run, inputs.geography, notices),
        strata=sums.strata(run, strata, notices),
        capacity=services.capacity(run, inputs, notices),
        caseload=services.caseloads(run, inputs, notices),
        scenarios=scenarios(run, inputs, notices),
        severity=inputs.severity,
    )
