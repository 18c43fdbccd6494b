"""People still affected, and the visits that they need."""

import pandas as pd

from longcast._core import calendar
from longcast._core.errors import listing
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Figures
from longcast.planning.caseload import Caseloads
from longcast.planning.plan import Plan
from longcast.planning.tables import Halving, Recovery
from longcast.reports.forecast.parts import figure_cells, last_by_area, long_table, period_header
from longcast.reports.formatting import percent, short_labels, whole
from longcast.reports.page import Block, Bullets, Fact, Facts, Section, Table
from longcast.reports.plots import Plot
from longcast.reports.series import fan


def _cells(row: pd.Series, *names: str) -> list[str]:
    """Show those of the figures that were worked out, each with its range."""
    return [cell for name in names if hasattr(row, f"{name}_median") for cell in figure_cells(row, name)]


def _headers(run: ForecastRun, *first: str) -> list[str]:
    visits = [] if run.options.visit_rate is None else ["Visits", "90% range"]
    return [*first, "90% range", *visits]


def _facts(loads: Caseloads) -> list[Fact]:
    """Return the figures for all locations together, whose rows come last."""
    last, periods = loads.table.iloc[-1], loads.periods
    end = calendar.period_label(periods[-1])
    meaning = f"people still affected at the end of {end}, against {whole(last.affected_today)} now"
    facts = [Fact(_cells(last, "affected")[0], meaning)]
    if visits := _cells(last, "visits_total"):
        span = calendar.span_label(periods[0], periods[-1])
        facts.append(Fact(visits[0], f"visits needed {span}; 90% range {visits[1]}"))
    return facts


def lines(plan: Plan) -> list[str]:
    """Return the findings as sentences, for the terminal."""
    facts = _facts(plan.caseload) if plan.caseload and plan.caseload.whole else []
    return [f"{fact.value} {fact.meaning}." for fact in facts]


def _together(run: ForecastRun, loads: Caseloads, together: Figures) -> list[Block]:
    periods = loads.periods
    rows = [
        [label, *_cells(row, "affected", "visits")]
        for label, row in zip(short_labels(periods), loads.table[-len(periods) :].itertuples(), strict=True)
    ]
    layers = fan(periods, together["affected"][0].T, together["today"].item())
    return [
        Facts(_facts(loads)),
        Plot(f"People still affected at each {run.period}’s end.", layers, height=200),
        Table(_headers(run, period_header(run), "Still affected"), rows),
    ]


def _by_area(run: ForecastRun, loads: Caseloads) -> list[Block]:
    rows = [
        [row.label, whole(row.affected_today), *_cells(row, "affected", "visits_total")]
        for row in last_by_area(loads.table, "affected_median").itertuples()
    ]
    caption = f"Over the time {calendar.span_label(loads.periods[0], loads.periods[-1])}."
    headers = _headers(run, "Where", "Affected now", "At the end")
    order = "Groups first, and then the most people at the end"
    return long_table(headers, rows, caption, order, "By place", has_total=loads.whole is not None)


def _recovery(recovery: Recovery) -> str:
    if isinstance(recovery, Halving):
        return f"Half of those affected recover every {recovery.months:g} months."
    points = [
        f"{percent(share)} at {months:g}"
        for months, share in zip(recovery.months, recovery.shares, strict=True)
    ]
    return (
        f"By months since diagnosis, the share still affected is {listing(points[1:], 12)}. Nobody recovers "
        f"after {recovery.months[-1]:g} months. Your caseload has been ill for as long as past diagnoses suggest."
    )


def section(run: ForecastRun, plan: Plan) -> Section | None:
    if (loads := plan.caseload) is None:
        return None
    blocks = _together(run, loads, loads.whole) if loads.whole else []
    if len(loads.table) > len(loads.periods) or not loads.whole:
        blocks += _by_area(run, loads)
    rate = run.options.visit_rate
    assumptions = [
        f"The caseload that you gave is taken to be that of {calendar.day_label(loads.periods[0].start_time.date())}.",
        _recovery(loads.recovery),
        *([] if rate is None else [f"Visits per affected person come to {rate:g} a month."]),
    ]
    caveat = (
        f"The ranges allow for doubt about {run.noun} alone. These assumptions are yours, and taken as exact:"
    )
    last = last_by_area(loads.table, "affected_median").iloc[0]
    where, end = "" if loads.whole else f" in {last.label}", calendar.period_label(loads.periods[-1])
    finding = f"About {_cells(last, 'affected')[0]} people{where} will still be affected at the end of {end}"
    return Section(finding, [*blocks, caveat, Bullets(assumptions)])
