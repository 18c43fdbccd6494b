"""Scenarios side by side, and the patients that each adds."""

from itertools import cycle

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import listing
from longcast.pipeline.recorded import Recorded
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.planning.scenarios import Scenario, Scenarios
from longcast.reports.charts import PALETTE
from longcast.reports.forecast.parts import area_labels, figure_cells, final_totals, long_table
from longcast.reports.forecast.summary import places, span, total_points
from longcast.reports.formatting import as_number, change, whole
from longcast.reports.page import Block, Bullets, Section, Table
from longcast.reports.plots import Line, Plot
from longcast.reports.series import fan, range_cells

PAST_PERIODS = 12


def _signed(value: float) -> str:
    return "0" if abs(value) <= 0.5 else f"{'+' if value > 0 else '−'}{whole(abs(value))}"


def _totals(scenarios: Scenarios) -> tuple[list[list[str]], np.ndarray]:
    """Return each scenario's total and its ranges as shown, and how far that is above the main forecast's."""
    points = [total_points(scenario.summed) for scenario in scenarios.made]
    cells = [range_cells(total) for total in points]
    shown = np.array([as_number(row[0]) for row in cells])
    return cells, shown - shown[0]


def _queue_cells(scenario: Scenario) -> list[str]:
    if (queues := scenario.capacity) is None:
        return []
    at_risk = f"{queues.services['at_risk'].sum():,} of {len(queues.services):,}"
    return [at_risk, *(figure_cells(queues.table.iloc[-1], "waiting")[:1] if queues.whole else [])]


def _table(run: ForecastRun, scenarios: Scenarios) -> Table:
    cells, added = _totals(scenarios)
    main = as_number(cells[0][0])
    rows = [
        [
            scenario.name,
            *total[::2],
            *([_signed(more), change(main + more, main)] if scenario.assumption else ["", ""]),
            *_queue_cells(scenario),
        ]
        for scenario, total, more in zip(scenarios.made, cells, added, strict=True)
    ]
    headers = [
        "Scenario",
        "Expected",
        "90% range",
        "Added",
        "Change",
        "Services at risk",
        "Waiting at the end",
    ]
    caption = (
        f"The total{places(run)} {span(run)}. A scenario says what would follow, not how likely it is; "
        "its range takes its assumption as certain."
    )
    return Table(headers[: len(rows[0])], rows, caption, strong=[0])


def _plot(run: ForecastRun, scenarios: Scenarios) -> list[Block]:
    forecast, recorded = run.primary_forecast, Recorded.of(run)
    past = pd.Series(recorded.by_period(forecast.locations).value, recorded.periods)[-PAST_PERIODS:]
    others = [
        Line(scenario.name, pd.Series(np.median(scenario.summed, axis=0), forecast.periods), color, "dashed")
        for scenario, color in zip(
            (one for one in scenarios.made[1:] if not one.adds_slots), cycle(PALETTE[1:])
        )
    ]
    expected, _, ninety = fan(forecast.periods, forecast.summed)
    layers = [
        *([Line("Recorded", past, style="points")] if past.notna().any() else []),
        expected,
        ninety,
        *others,
    ]
    caption = (
        f"Expected {run.noun} per {run.period} in the main forecast, with its range, and in each scenario."
    )
    return [Plot(caption, layers)] if others else []


def _by_place(added: pd.DataFrame, caption: str) -> list[Block]:
    """Show place × scenario."""
    ordered = added.iloc[np.argsort(-added.abs().max(axis=1).to_numpy(), kind="stable")]
    rows = [[place, *map(_signed, row)] for place, row in zip(ordered.index, ordered.to_numpy(), strict=True)]
    return long_table(["Where", *added.columns], rows, caption, "Largest change first") if added.size else []


def _added(run: ForecastRun, scenarios: Scenarios) -> list[Block]:
    blocks: list[Block] = []
    if len(run.primary_forecast.locations) > 1:
        totals = final_totals(scenarios.table)
        added = totals[totals["location"] != ALL].pivot(index="location", columns="scenario", values="added")
        names = [scenario.name for scenario in scenarios.made[1:] if not scenario.adds_slots]
        blocks += _by_place(added[names], f"The {run.noun} that each scenario adds {span(run)}.")
    if (lists := scenarios.capacity) is not None:
        last = lists[lists["target_end_date"] == lists["target_end_date"].max()]
        seen = last.assign(label=area_labels(last)).pivot(
            index="label", columns="scenario", values="added_seen"
        )
        names = [scenario.name for scenario in scenarios.made if scenario.adds_slots]
        blocks += _by_place(seen[names], "How many more people the added slots would see, on average.")
    return blocks


def _at_the_end(run: ForecastRun, scenarios: Scenarios) -> list[Block]:
    """Show a rate or a level, which has no total, as place × scenario."""
    table, end = scenarios.table, calendar.period_label(run.primary_forecast.periods[-1])
    last = table[(table["target"] == "incident") & (table["horizon"] == run.panel.horizon)]
    names = [scenario.name for scenario in scenarios.made]
    medians = last.pivot(index="location", columns="scenario", values="median")[names]
    medians = medians.sort_values(names[0], ascending=False)
    rows = [
        [place, *(f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in row)]
        for place, *row in medians.itertuples()
    ]
    return long_table(["Where", *names], rows, f"Expected {run.noun} in {end}.", "Highest first")


def _finding(run: ForecastRun, scenarios: Scenarios) -> str:
    main, *others = scenarios.made
    if not others:
        return "No scenario can be shown"
    if not run.kind.is_count:
        ends = [float(np.median(scenario.summed[:, -1])) for scenario in scenarios.made]
        furthest = int(np.abs(np.subtract(ends[1:], ends[0])).argmax())
        return f"“{others[furthest].name}” moves the forecast most: by {change(ends[furthest + 1], ends[0])} at its end"
    added = _totals(scenarios)[1][1:]
    if more := added[(largest := int(np.abs(added).argmax()))]:
        return (
            f"“{others[largest].name}” means {whole(abs(more))} {'more' if more > 0 else 'fewer'} {run.noun}"
        )
    if main.capacity and main.capacity.whole:
        before, after = (_queue_cells(scenario)[1] for scenario in (main, others[-1]))
        return f"“{others[-1].name}” leaves {after} waiting at the end, against {before}"
    return f"No scenario changes the expected {run.noun}"


def section(run: ForecastRun, plan: Plan) -> Section | None:
    if (scenarios := plan.scenarios) is None:
        return None
    blocks: list[Block] = []
    if others := scenarios.made[1:]:
        assumptions = Bullets([f"{scenario.name}: {scenario.assumption}" for scenario in others])
        if run.kind.is_count:
            blocks += [_table(run, scenarios), assumptions, *_plot(run, scenarios), *_added(run, scenarios)]
        else:
            blocks += [*_at_the_end(run, scenarios), assumptions]
    for reason, names in scenarios.left_out.items():
        blocks.append(f"{listing(f'“{name}”' for name in names)} cannot be shown: {reason}.")
    return Section(_finding(run, scenarios), blocks)
