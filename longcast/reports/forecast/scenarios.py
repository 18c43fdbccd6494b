"""Scenarios side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from longcast._core import calendar
from longcast._core.errors import listing
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.planning.scenarios import Scenarios
from longcast.reports import charts
from longcast.reports.forecast.summary import places, range_cells, span, total_points
from longcast.reports.formatting import UNKNOWN, percent, rounded
from longcast.reports.page import Block, Bullets, Section, Table
from longcast.reports.series import draw_counts, recent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAST_PERIODS = 12
LEGEND_CHARACTERS = 40


def _change(total: float, main: float) -> str:
    if not main:
        return UNKNOWN
    points = round(100 * (total / main - 1))
    return f"{'+' if points > 0 else ''}{percent(points / 100, 0)}"


def _table(run: ForecastRun, scenarios: Scenarios) -> Table:
    totals = [total_points(scenario.summed) for scenario in scenarios.made]
    rows = [
        [
            scenario.name,
            *range_cells(total)[::2],
            _change(total[2], totals[0][2]) if scenario.assumption else "",
            *([] if scenario.waiting is None else [rounded(scenario.waiting, scenario.waiting)]),
        ]
        for scenario, total in zip(scenarios.made, totals, strict=True)
    ]
    headers = ["Scenario", "Expected", "90% range", "Change", "Waiting at the end"][: len(rows[0])]
    caption = (
        f"The total{places(run)} {span(run)}. A scenario says what would follow, not how likely it is; "
        "its range takes its assumption as certain. Changes are worked out before rounding."
    )
    return Table(headers, rows, caption, strong=[0])


def _chart(run: ForecastRun, scenarios: Scenarios) -> charts.Chart:
    def draw(figure: Figure) -> None:
        axes, periods, observed = figure.subplots(), run.primary_forecast.periods, run.observed_total
        if observed.notna().any():
            draw_counts(axes, recent(observed).iloc[-PAST_PERIODS:], "Recorded")
        days = calendar.table_dates(periods)
        lines = [
            axes.plot(days, np.median(scenario.summed, axis=0), ".--" if at else ".-")[0]
            for at, scenario in enumerate(scenarios.made)
        ]
        lower, upper = np.quantile(scenarios.made[0].summed, [0.05, 0.95], axis=0)
        axes.fill_between(days, lower, upper, color=charts.BLUE, alpha=0.14, linewidth=0)
        charts.date_axis(axes)
        charts.count_axis(axes)
        names = [scenario.name[:LEGEND_CHARACTERS] for scenario in scenarios.made]
        figure.legend(lines, names, loc="outside upper left", ncols=1 if charts.is_narrow(figure) else 3)

    count = len(scenarios.made)
    caption = f"Expected {run.noun} per {run.period} in each scenario, with the main forecast’s 90% range."
    return charts.Chart(caption, draw, 3.1 + 0.07 * count, 2.8 + 0.2 * count)


def section(run: ForecastRun, plan: Plan) -> Section | None:
    if (scenarios := plan.scenarios) is None:
        return None
    blocks: list[Block] = []
    if others := scenarios.made[1:]:
        assumptions = Bullets([f"{scenario.name}: {scenario.assumption}" for scenario in others])
        blocks += [_table(run, scenarios), _chart(run, scenarios), assumptions]
    for reason, names in scenarios.left_out.items():
        blocks.append(f"{listing(f'“{name}”' for name in names)} cannot be shown: {reason}.")
    return Section("Scenarios", blocks)
