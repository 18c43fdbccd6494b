"""The forecast report: a brief, the details, and a section for each place."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from longcast._core import calendar
from longcast._core.notices import Notices
from longcast._forecasting.evaluation.track_record import TrackRecord
from longcast.planning.areas import Area
from longcast.planning.plan import Plan
from longcast.reports.forecast import brief, capacity, caseload, causes, risk, scenarios, sheet, summary, sums
from longcast.reports.forecast.locations import MAX_OPEN_ROWS, MAX_SECTIONS, Places, by_name
from longcast.reports.forecast.severity_share import severity_section
from longcast.reports.forecast.track_record import track_record_section
from longcast.reports.forecast.view import RunView
from longcast.reports.formatting import SIMULATED, as_number
from longcast.reports.page import Links, Report, Section

PLACES_PER_PAGE = 100
STEADY = 0.1  # periods that differ by less than this have no peak worth naming


def _title(view: RunView) -> str:
    options = view.run.options
    usual = (
        "Long COVID forecast" if options.target == type(options).target else f"Forecast of {view.run.noun}"
    )
    return " · ".join(filter(None, [options.organisation, options.title or usual]))


def _other_places(places: Places) -> Iterator[tuple[str, str, list[Area]]]:
    """Yield the file, the name and the places of each page of those that have no section in the report."""
    areas = by_name(places.ranked[MAX_SECTIONS:]) if places.view.run.options.all_places else []
    for number, first in enumerate(range(0, len(areas), PLACES_PER_PAGE), start=1):
        page = areas[first : first + PLACES_PER_PAGE]
        yield f"report_places_{number}.html", f"{page[0].name} to {page[-1].name}", page


def place_reports(view: RunView, plan: Plan, main: Report) -> Iterator[tuple[str, Report]]:
    """Yield each file's name and report for the places that `main` has no room for."""
    places = Places(view, plan)
    for file, name, areas in _other_places(places):
        sections = [places.section(area) for area in areas]
        yield file, replace(main, headline=f"Places from {name}", brief=(), sections=sections)


def _months(view: RunView) -> Section | None:
    if view.whole is None:
        return None
    table = view.whole.period_table()
    expected, period = [row[1] for row in table.rows[: view.run.panel.horizon]], view.run.period
    figures = [as_number(text) for text in expected]
    peak = figures.index(max(figures))
    when = calendar.period_label(view.run.primary_forecast.periods[peak])
    title = f"The highest {period} should be {when}, at about {expected[peak]}"
    if max(figures) <= (1 + STEADY) * min(figures):
        title = f"Expect about {expected[len(expected) // 2]} in {'each' if len(expected) > 1 else 'the'} {period}"
    return Section(title, [table])


def forecast_report(
    view: RunView,
    plan: Plan,
    track_record: TrackRecord | None,
    notices: Notices,
    change: Section | None = None,
    sections: Sequence[Section] = (),
) -> Report:
    """Lay out the report. A scheduled run adds `change` to page one, and `sections` to the rest."""
    run, places = view.run, Places(view, plan)
    banners = [SIMULATED] * run.options.simulated + sheet.banners(notices.banners, run)
    middle = months = _months(view)
    if plan.capacity:
        middle = brief.services(view, plan.capacity)
    elif len(areas := places.largest_first) > 1:
        middle = Section(places.finding(areas), [places.table(areas[:MAX_OPEN_ROWS])])
    first = [
        brief.opening(view, plan),
        brief.what_happened(view),
        middle,
        change,
        brief.trust(view, track_record),
    ]
    report = Report(
        _title(view), summary.headline(view), (), summary.data_age(run), banners, [*filter(None, first)]
    )
    room, scale = sheet.fit_to_sheet(report)
    if middle and middle is not months:
        first = [sheet.fitted(middle, room) if one is middle else one for one in first]
    elif run.panel.horizon < room:
        months = None
    else:
        first = [one for one in first if one is not months]
    links = [(name, file) for file, name, _ in _other_places(places)]
    parts = [
        months,
        sums.periods_section(run, plan),
        *sections,
        capacity.section(run, plan),
        caseload.section(run, plan),
        scenarios.section(run, plan),
        *places.overviews([Links(links)] if links else [], not plan.capacity and len(places.ranked) < room),
        sums.strata_section(run, plan),
        *causes.sections(view),
        risk.section(view),
        severity_section(plan.severity) if plan.severity else None,
        summary.models_section(view),
        track_record_section(track_record, view) if track_record else None,
        summary.notes_section(run, [text for text in notices.banners if text not in banners], notices.notes),
        *places.sections(),
    ]
    return replace(report, brief=[*filter(None, first)], sections=[*filter(None, parts)], brief_scale=scale)
