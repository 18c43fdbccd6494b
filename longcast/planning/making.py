"""Add the planner's figures to a forecast."""

from longcast._core.counts import Archive
from longcast.pipeline.run import Outlook
from longcast.planning import services, sums
from longcast.planning.inputs import Wishes
from longcast.planning.plan import Plan, Remarks
from longcast.planning.scenarios import scenarios


def make_plan(outlook: Outlook, wishes: Wishes, strata: Archive | None) -> Plan:
    remarks, submission = Remarks(list(wishes.notes)), None
    if outlook.job.settings.hub is not None:
        from longcast.hubverse.submit.submission import prepare

        submission = prepare(outlook, wishes.geography, remarks)
    return Plan(
        regions=sums.regions(outlook, wishes.geography, remarks),
        strata=sums.strata(outlook, strata, remarks),
        capacity=services.capacity(outlook, wishes, remarks),
        caseload=services.caseloads(outlook, wishes, remarks),
        scenarios=scenarios(outlook, wishes, remarks),
        submission=submission,
        remarks=remarks,
    )
