"""The forecast by region and by stratum."""

import re

import pandas as pd

from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.planning.strata import Breakdown
from longcast.reports.forecast.parts import figure_and_range, final_totals, long_table
from longcast.reports.forecast.summary import places, span
from longcast.reports.formatting import UNKNOWN, capitalised, counted, percent, whole
from longcast.reports.page import Block, Folded, Section

OPEN_BREAKDOWNS = 3


def _title(name: str) -> str:
    return capitalised(re.sub(r"(?<=\d)_(?=\d)", "–", name).replace("_", " "))


def regions_section(run: ForecastRun, plan: Plan) -> Section | None:
    if (regions := plan.regions) is None:
        return None
    horizon, totals = (
        run.panel.horizon,
        final_totals(regions.table).itertuples() if len(regions.table) else (),
    )
    cells = {
        (row.level, row.location): figure_and_range(row.median, row.lower_90, row.upper_90) for row in totals
    }
    before = run.previous_total
    levels = list(dict.fromkeys(area.level for area in regions.areas))
    blocks: list[Block] = [
        f"The total {span(run)}. Every possible future adds up from location to {levels[-1]}. Medians and "
        "ranges do not, since places seldom all run high at once."
    ]
    for level in reversed(levels):
        rows = [
            [
                area.name,
                whole(len(area.members)),
                whole(before.reindex(list(area.members)).sum(skipna=False)),
                *cells.get((level, area.name), ["incomplete", UNKNOWN]),
            ]
            for area in regions.areas
            if area.level == level
        ]
        headers = [
            _title(level),
            "Locations",
            f"Last {counted(horizon, run.period)}",
            "Expected",
            "90% range",
        ]
        blocks += long_table(headers, rows, "")
    return Section(f"By {levels[0]}", blocks)


def _breakdown(run: ForecastRun, breakdown: Breakdown, totals: pd.DataFrame) -> list[Block]:
    everyone = run.primary_forecast.summed.sum(axis=1).mean() or float("nan")
    rows = [
        [
            _title(row.stratum),
            percent(row.mean / everyone),
            *figure_and_range(row.median, row.lower_90, row.upper_90),
        ]
        for row in totals[totals["factor"] == breakdown.factor].itertuples()
    ]
    caption = ""
    if breakdown.from_cases:
        caption = "Estimated from each stratum’s cases and the risk fitted to it, which is taken not to have changed."
    elif not breakdown.adds_up:
        caption = "These overlap or leave some out, so they do not add up to the total."
    return long_table([_title(breakdown.factor), "Share", "Expected", "90% range"], rows, caption)


def strata_section(run: ForecastRun, plan: Plan) -> Section | None:
    if (strata := plan.strata) is None:
        return None
    totals = final_totals(strata.table)
    tables = [_breakdown(run, breakdown, totals) for breakdown in strata.breakdowns]
    blocks: list[Block] = [f"How the {run.noun}{places(run)} {span(run)} divide."]
    for index, (breakdown, parts) in enumerate(zip(strata.breakdowns, tables, strict=True)):
        is_folded = index >= OPEN_BREAKDOWNS and len(parts) == 1
        blocks += [Folded(f"By {breakdown.factor.replace('_', ' ')}", parts)] if is_folded else parts
    return Section("By stratum", blocks)
