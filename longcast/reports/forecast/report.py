"""The forecast report."""

from collections.abc import Sequence

from longcast._core.notices import Notices
from longcast._forecasting.evaluation.track_record import TrackRecord
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.reports.forecast import capacity, caseload, causes, locations, risk, scenarios, summary, sums
from longcast.reports.forecast.severity_share import severity_section
from longcast.reports.forecast.track_record import track_record_section
from longcast.reports.formatting import SIMULATED
from longcast.reports.page import Report, Section


def forecast_report(
    run: ForecastRun,
    plan: Plan,
    track_record: TrackRecord | None,
    notices: Notices,
    sections: Sequence[Section] = (),
) -> Report:
    """Lay out the report. `sections` come from a caller that knows more, such as a scheduled run."""
    options = run.options
    parts = [
        summary.opening_section(run),
        *sections,
        capacity.section(run, plan),
        caseload.section(run, plan),
        scenarios.section(run, plan),
        sums.regions_section(run, plan),
        locations.section(run),
        sums.strata_section(run, plan),
        causes.driver_section(run),
        causes.delay_section(run),
        risk.section(run),
        severity_section(plan.severity) if plan.severity else None,
        summary.models_section(run),
        track_record_section(track_record, run.noun) if run.task.archive.target else None,
        summary.notes_section(run, notices.notes),
    ]
    return Report(
        title="Long COVID forecast" if options.target == type(options).target else f"Forecast of {run.noun}",
        headline=summary.headline(run),
        standfirst=summary.data_age(run),
        banners=[SIMULATED] * options.simulated + notices.banners,
        sections=[part for part in parts if part],
    )
