"""The forecast report: a brief, the details, and a section for each place."""

from collections.abc import Iterator, Sequence

from longcast._core import calendar
from longcast._core.notices import Notices
from longcast._forecasting.evaluation.track_record import TrackRecord
from longcast.planning.plan import Plan
from longcast.reports.forecast import brief, capacity, caseload, causes, risk, scenarios, summary, sums
from longcast.reports.forecast.locations import MAX_SECTIONS, Places
from longcast.reports.forecast.severity_share import severity_section
from longcast.reports.forecast.track_record import track_record_section
from longcast.reports.forecast.view import RunView
from longcast.reports.formatting import SIMULATED, as_number
from longcast.reports.page import Links, Report, Section

BRIEF_ROWS = 15  # of a table, on a sheet that has nothing else but the fixed parts
PLACES_PER_PAGE = 100
STEADY = 0.1  # periods that differ by less than this have no peak worth naming


def _title(view: RunView) -> str:
    options = view.run.options
    usual = (
        "Long COVID forecast" if options.target == type(options).target else f"Forecast of {view.run.noun}"
    )
    return " · ".join(filter(None, [options.organisation, options.title or usual]))


def _other_places(places: Places) -> dict[str, list[str]]:
    """Return the places without a section in the report, by the file that has theirs."""
    names = sorted(places.ranked[MAX_SECTIONS:]) if places.view.run.options.all_places else []
    pages = (names[first : first + PLACES_PER_PAGE] for first in range(0, len(names), PLACES_PER_PAGE))
    return {f"report_places_{number}.html": page for number, page in enumerate(pages, start=1)}


def place_reports(view: RunView, plan: Plan, main: Report) -> Iterator[tuple[str, Report]]:
    """Yield each file's name and report for the places that `main` has no room for."""
    places = Places(view, plan)
    for file, names in _other_places(places).items():
        headline = f"Places from {names[0]} to {names[-1]}"
        yield file, Report(main.title, headline, places.sections_of(names), main.standfirst, main.banners)


def _months(view: RunView) -> Section | None:
    if view.whole is None:
        return None
    table = view.whole.period_table()
    rows = table.rows[: view.run.panel.horizon]
    figures = [as_number(row[1]) for row in rows]
    peak = calendar.period_label(view.run.primary_forecast.periods[figures.index(max(figures))])
    title = f"The highest {view.run.period} should be {peak}, at about {rows[figures.index(max(figures))][1]}"
    if max(figures) <= (1 + STEADY) * min(figures):
        title = f"Expect about {rows[len(rows) // 2][1]} in {'each' if len(rows) > 1 else 'the'} {view.run.period}"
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
    banners = [SIMULATED] * run.options.simulated + brief.banners(notices.banners, run)
    opening, happened, months = brief.opening(view), brief.what_happened(view), _months(view)
    extras = [*banners, *(block for one in (opening, happened, change) if one for block in one.blocks)]
    room = (
        BRIEF_ROWS
        - sum(2 + len(text) // 110 for text in extras if isinstance(text, str))
        - bool(happened)
        - bool(change)
    )
    room = max(room, 2)
    middle = None
    if plan.capacity:
        middle = brief.services(view, plan.capacity, room)
    elif len(places.ranked) > 1:
        middle = Section(places.finding(), [places.table(slice(0, room))])
    elif run.panel.horizon <= room:
        middle, months = months, None
    links = [(f"{names[0]} to {names[-1]}", file) for file, names in _other_places(places).items()]
    is_all_listed = not plan.capacity and len(places.ranked) <= room
    parts = [
        months,
        sums.periods_section(run, plan),
        *sections,
        capacity.section(run, plan),
        caseload.section(run, plan),
        scenarios.section(run, plan),
        None if is_all_listed or len(places.ranked) < 2 else places.overview([Links(links)] if links else []),
        sums.regions_section(run, plan),
        sums.strata_section(run, plan),
        *causes.sections(view),
        risk.section(view),
        severity_section(plan.severity) if plan.severity else None,
        summary.models_section(view),
        track_record_section(track_record, view) if track_record else None,
        summary.notes_section(run, [text for text in notices.banners if text not in banners], notices.notes),
        *places.sections(),
    ]
    return Report(
        title=_title(view),
        headline=summary.headline(view),
        standfirst=summary.data_age(run),
        banners=banners,
        brief=[part for part in (opening, happened, middle, change, brief.trust(view, track_record)) if part],
        sections=[part for part in parts if part],
    )
