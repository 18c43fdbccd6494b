"""Scenarios side by side, and the patients that each adds."""

from itertools import cycle

import numpy as np
import pandas as pd

from longcast._core.counts import ALL
from longcast._core.errors import listing
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.planning.scenarios import Scenario, Scenarios
from longcast.reports.charts import PALETTE
from longcast.reports.forecast.parts import area_labels, figure_cells, final_rows, long_table
from longcast.reports.forecast.summary import places
from longcast.reports.forecast.view import RunView
from longcast.reports.formatting import as_number, capitalised, change, fixed, whole
from longcast.reports.page import Block, Bullets, Section, Table
from longcast.reports.plots import Line


def _signed(value: float, decimals: int) -> str:
    return f"{'+' * bool(value > 0)}{fixed(value, decimals)}" if round(value, decimals) else "0"


def _totals(view: RunView, scenarios: Scenarios) -> tuple[list[list[str]], np.ndarray]:
    """Return each scenario's headline figure and ranges as shown, and how far that is above the main forecast's."""
    cells = [view.cells(scenario.summed) for scenario in scenarios.made]
    shown = np.array([as_number(row[0]) for row in cells])
    return cells, shown - shown[0]


def _queue_cells(scenario: Scenario) -> list[str]:
    if (queues := scenario.capacity) is None:
        return []
    at_risk = f"{queues.services['at_risk'].sum():,} of {len(queues.services):,}"
    return [at_risk, *(figure_cells(queues.table.iloc[-1], "waiting")[:1] if queues.whole else [])]


def _table(view: RunView, scenarios: Scenarios) -> Table:
    cells, added = _totals(view, scenarios)
    main = as_number(cells[0][0])
    rows = [
        [
            scenario.name,
            *total[::2],
            *([_signed(more, view.decimals), change(main + more, main)] if scenario.assumption else ["", ""]),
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
        f"{capitalised(view.run.noun)}{places(view.run)} {view.span}. A scenario says what would follow, not "
        "how likely it is; its range takes its assumption as certain."
    )
    return Table(headers[: len(rows[0])], rows, caption, strong=[0])


def _plot(view: RunView, scenarios: Scenarios) -> list[Block]:
    periods = view.run.primary_forecast.periods
    changed = [scenario for scenario in scenarios.made[1:] if not scenario.adds_slots]
    lines = [
        Line(scenario.name, pd.Series(np.median(scenario.summed, axis=0), periods), color, "dashed")
        for scenario, color in zip(changed, cycle(PALETTE[1:]))
    ]
    return [view.whole.plot(*lines)] if lines and view.whole else []


def _by_place(added: pd.DataFrame, title: str, decimals: int = 0) -> list[Block]:
    """Show place × scenario."""
    ordered = added.iloc[np.argsort(-added.abs().max(axis=1).to_numpy(), kind="stable")]
    rows = [
        [place, *(_signed(value, decimals) for value in row)]
        for place, row in zip(ordered.index, ordered.to_numpy(), strict=True)
    ]
    return (
        long_table(["Where", *added.columns], rows, "", "Largest change first", title) if added.size else []
    )


def _added(view: RunView, scenarios: Scenarios) -> list[Block]:
    blocks: list[Block] = []
    if len(view.run.primary_forecast.locations) > 1:
        totals = final_rows(scenarios.table)
        added = totals[totals["location"] != ALL].pivot(index="location", columns="scenario", values="added")
        names = [scenario.name for scenario in scenarios.made[1:] if not scenario.adds_slots]
        blocks += _by_place(
            added[names], f"The {view.run.noun} that each scenario adds {view.span}", view.decimals
        )
    if (lists := scenarios.capacity) is not None:
        last = lists[lists["target_end_date"] == lists["target_end_date"].max()]
        seen = last.assign(label=area_labels(last)).pivot(
            index="label", columns="scenario", values="added_seen"
        )
        names = [scenario.name for scenario in scenarios.made if scenario.adds_slots]
        blocks += _by_place(seen[names], "How many more people the added slots would see, on average")
    return blocks


def _rates(view: RunView, scenarios: Scenarios) -> list[Block]:
    """Show rates, which have no sum over places, as place × scenario."""
    names = [scenario.name for scenario in scenarios.made]
    medians = final_rows(scenarios.table).pivot(index="location", columns="scenario", values="median")[names]
    rows = [
        [place, *(fixed(value, view.decimals) for value in row)]
        for place, *row in medians.sort_values(names[0], ascending=False).itertuples()
    ]
    return long_table(["Where", *names], rows, f"Expected {view.run.noun} {view.span}.", "Highest first")


def _finding(view: RunView, scenarios: Scenarios) -> str:
    main, *others = scenarios.made
    if not others:
        return "No scenario can be shown"
    added, noun = _totals(view, scenarios)[1][1:], view.run.noun
    if more := added[largest := int(np.abs(added).argmax())]:
        if view.run.kind.is_count:
            return (
                f"“{others[largest].name}” would {'add' if more > 0 else 'avoid'} {whole(abs(more))} {noun}"
            )
        size = f", by {fixed(abs(more), view.decimals)}" if view.whole else ""
        return f"“{others[largest].name}” would {'raise' if more > 0 else 'lower'} the forecast most{size}"
    if main.capacity and main.capacity.whole:
        before, after = (_queue_cells(scenario)[1] for scenario in (main, others[-1]))
        return f"“{others[-1].name}” would leave {after} waiting at the end, against {before}"
    return f"No scenario changes the expected {noun}"


def section(run: ForecastRun, plan: Plan) -> Section | None:
    if (scenarios := plan.scenarios) is None:
        return None
    view = RunView(run)
    blocks: list[Block] = []
    if others := scenarios.made[1:]:
        assumptions = Bullets([f"{scenario.name}: {scenario.assumption}" for scenario in others])
        if view.whole:
            blocks += [
                _table(view, scenarios),
                assumptions,
                *_plot(view, scenarios),
                *_added(view, scenarios),
            ]
        else:
            blocks += [*_rates(view, scenarios), assumptions]
    for reason, names in scenarios.left_out.items():
        blocks.append(f"{listing(f'“{name}”' for name in names)} cannot be shown: {reason}.")
    return Section(_finding(view, scenarios), blocks)
