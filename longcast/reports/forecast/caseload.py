"""People still affected, and the visits that they need."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from longcast._core import calendar
from longcast._core.errors import listing
from longcast.pipeline.run import ForecastRun
from longcast.planning.caseload import Caseload, Caseloads
from longcast.planning.plan import Plan
from longcast.planning.tables import Halving, Recovery
from longcast.reports import charts
from longcast.reports.forecast.parts import figure_and_range, last_by_area, long_table, period_header
from longcast.reports.formatting import percent, whole
from longcast.reports.page import Block, Bullets, Fact, Facts, Section, Table
from longcast.reports.series import draw_fan, short_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _cells(row: pd.Series, *names: str) -> list[str]:
    """Those of the figures that were worked out, each with its range."""
    return [
        cell
        for name in names
        if hasattr(row, f"{name}_median")
        for cell in figure_and_range(
            *(getattr(row, f"{name}_{end}") for end in ("median", "lower_90", "upper_90"))
        )
    ]


def _headers(run: ForecastRun, *first: str) -> list[str]:
    visits = [] if run.options.visit_rate is None else ["Visits", "90% range"]
    return [*first, "90% range", *visits]


def _together(run: ForecastRun, periods: pd.PeriodIndex, load: Caseload) -> list[Block]:
    table = pd.DataFrame(load.columns(run.options.visit_rate))
    last, end = table.iloc[-1], calendar.period_label(periods[-1])
    meaning = f"people still affected at the end of {end}, against {whole(load.today)} now"
    facts = [Fact(_cells(last, "affected")[0], meaning)]
    if visits := _cells(last, "visits_total"):
        span = calendar.span_label(periods[0], periods[-1])
        facts.append(Fact(visits[0], f"visits needed {span}; 90% range {visits[1]}"))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        draw_fan(axes, periods, load.affected, load.today)
        charts.date_axis(axes)
        charts.count_axis(axes)
        charts.legend(figure, axes)

    rows = [
        [short_label(when), *_cells(row, "affected", "visits")]
        for when, row in zip(periods, table.itertuples(), strict=True)
    ]
    return [
        Facts(facts),
        charts.Chart(f"People still affected at each {run.period}’s end.", draw, 2.8),
        Table(_headers(run, period_header(run), "Still affected"), rows),
    ]


def _by_area(run: ForecastRun, loads: Caseloads) -> list[Block]:
    rows = [
        [row.label, whole(row.affected_today), *_cells(row, "affected", "visits_total")]
        for row in last_by_area(loads.table, "affected_median").itertuples()
    ]
    caption = f"Over the time {calendar.span_label(loads.periods[0], loads.periods[-1])}."
    headers = _headers(run, "Where", "Affected now", "At the end")
    return long_table(headers, rows, caption, has_total=loads.whole is not None)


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
    blocks = _together(run, loads.periods, loads.whole) if loads.whole else []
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
    return Section("People still affected", [*blocks, caveat, Bullets(assumptions)])
