"""Demand against slots, and the waiting list."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from longcast._core import calendar
from longcast.pipeline.run import ForecastRun
from longcast.planning.capacity import Capacity, Queue
from longcast.planning.plan import Plan
from longcast.reports import charts
from longcast.reports.forecast.parts import figure_and_range, last_by_area, long_table, period_header
from longcast.reports.forecast.summary import chance
from longcast.reports.formatting import percent, rounded, whole
from longcast.reports.page import Block, Bullets, Fact, Facts, Section, Table
from longcast.reports.series import draw_fan, short_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _waiting(row: pd.Series) -> list[str]:
    return figure_and_range(row.waiting_mean, row.waiting_lower_90, row.waiting_upper_90)


def _demand(mean: float) -> str:
    return rounded(mean, mean)


def _chart(run: ForecastRun, periods: pd.PeriodIndex, queue: Queue) -> charts.Chart:
    def draw(figure: Figure) -> None:
        demand, waiting = figure.subplots(*((2, 1) if charts.is_narrow(figure) else (1, 2)))
        draw_fan(demand, periods, queue.demand)
        days = calendar.table_dates(periods)
        demand.plot(days, queue.slots, "_--", color=charts.ORANGE, drawstyle="steps-mid", label="Slots")
        draw_fan(waiting, periods, queue.waiting, queue.today)
        titles = f"Slots needed per {run.period}", f"Waiting at the {run.period}’s end"
        for axes, title in zip((demand, waiting), titles, strict=True):
            axes.set_title(title)
            charts.date_axis(axes, 7)
            charts.count_axis(axes)
        charts.legend(figure, demand)

    return charts.Chart("Demand against slots, and the waiting list that follows.", draw, 3.0, 5.2)


def _together(run: ForecastRun, capacity: Capacity, queue: Queue) -> list[Block]:
    table, period = pd.DataFrame(queue.columns()), run.period
    last, end = table.iloc[-1], calendar.period_label(capacity.periods[-1])
    when = f"in some {period}" if len(table) > 1 else f"in {end}"
    today = f"against {whole(queue.today)} now" if capacity.has_waiting else "if nobody is waiting now"
    clears = "in all would clear each service’s list" if capacity.services > 1 else "would clear the list"
    facts = [
        Fact(chance(last.chance_over_slots_by_then), f"chance that demand exceeds the slots {when}"),
        Fact(_waiting(last)[0], f"expected to be waiting at the end of {end}, {today}"),
        Fact(whole(queue.needed), f"slots a {period} {clears} by then, nine times in ten"),
    ]
    rows = [
        [
            short_label(when),
            whole(row.slots),
            _demand(row.demand_mean),
            chance(row.chance_over_slots),
            *_waiting(row),
        ]
        for when, row in zip(capacity.periods, table.itertuples(), strict=True)
    ]
    headers = [
        period_header(run),
        "Slots",
        "Demand",
        "Chance of more than the slots",
        "Waiting",
        "90% range",
    ]
    caption = (
        f"Demand and the list at each {period}’s end are averages over the possible futures. They are often above "
        "the chart’s lines, which are medians, since a few futures run very high."
    )
    return [Facts(facts), _chart(run, capacity.periods, queue), Table(headers, rows, caption)]


def _by_area(run: ForecastRun, capacity: Capacity) -> list[Block]:
    rows = [
        [
            row.label,
            whole(row.slots),
            chance(row.chance_over_slots_by_then),
            whole(row.waiting_today),
            *_waiting(row),
            whole(row.slots_to_clear),
        ]
        for row in last_by_area(capacity.table, "waiting_mean").itertuples()
    ]
    headers = ["Where", "Slots", "Chance of more", "Waiting now", "At the end", "90% range", "Slots to clear"]
    caption = (
        f"The slots and the list at the end are those of {calendar.period_label(capacity.periods[-1])}. The chance "
        f"is that demand exceeds the slots in some {run.period}. Slots to clear are per {run.period}, and "
        "leave nobody waiting at the end nine times in ten."
    )
    return long_table(headers, rows, caption, has_total=capacity.whole is not None)


def _assumptions(run: ForecastRun, capacity: Capacity) -> list[str]:
    share = run.options.referred or 1
    start = calendar.day_label(capacity.periods[0].start_time.date())
    found = [
        f"{'All' if share == 1 else f'{percent(share)} of'} {run.noun} need one slot each.",
        f"The waiting list that you gave is taken to be that of {start}."
        if capacity.has_waiting
        else f"No waiting list was given, so nobody is waiting on {start}.",
        "Unused slots are lost, and nobody leaves the list unseen.",
    ]
    if capacity.services > 1:
        found.append("Services do not share slots, so one can have a list while there is room in another.")
    return found


def section(run: ForecastRun, plan: Plan) -> Section | None:
    if (capacity := plan.capacity) is None:
        return None
    blocks = _together(run, capacity, capacity.whole) if capacity.whole else []
    if capacity.services > 1 or not capacity.whole:
        blocks += _by_area(run, capacity)
    return Section(
        "Capacity and the waiting list", [*blocks, "This assumes:", Bullets(_assumptions(run, capacity))]
    )
