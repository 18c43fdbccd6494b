"""The forecast report."""

from collections.abc import Sequence

from longcast.pipeline.run import Outlook
from longcast.reports.forecast import capacity, caseload, causes, locations, risk, scenarios, summary, sums
from longcast.reports.forecast.severity_share import severity_section
from longcast.reports.forecast.track_record import track_record_section
from longcast.reports.page import Report, Section


def forecast_report(
    outlook: Outlook, banners: Sequence[str] = (), sections: Sequence[Section] = ()
) -> Report:
    """`banners` and `sections` come from a caller that knows more, such as a scheduled run."""
    settings = outlook.job.settings
    parts = [
        summary.opening_section(outlook),
        *sections,
        capacity.section(outlook),
        caseload.section(outlook),
        scenarios.section(outlook),
        sums.regions_section(outlook),
        locations.section(outlook),
        sums.strata_section(outlook),
        causes.driver_section(outlook),
        causes.delay_section(outlook),
        risk.section(outlook),
        severity_section(outlook.severity) if outlook.severity else None,
        summary.models_section(outlook),
        track_record_section(outlook.track_record, outlook.noun) if outlook.task.archive.target else None,
        summary.notes_section(outlook),
    ]
    simulated = (
        ["These data are simulated. They describe no real people or place."] if settings.simulated else []
    )
    return Report(
        title="Long COVID forecast"
        if settings.target == type(settings).target
        else f"Forecast of {outlook.noun}",
        headline=summary.headline(outlook),
        standfirst=summary.data_age(outlook),
        banners=[*simulated, *banners, *outlook.problems, *outlook.alerts],
        sections=[part for part in parts if part],
    )
