"""The forecast report's section on how the forecasts of earlier runs turned out."""

from typing import Any

import pandas as pd

from longcast.pipeline.run import ForecastRun
from longcast.reports.charts import BLUE
from longcast.reports.formatting import counted, fixed, rounded, rounded_range, whole
from longcast.reports.page import Block, Folded, Section, Table
from longcast.reports.plots import Band, Layer, Line, Plot
from longcast.reports.series import short_label

TITLE = "How earlier forecasts turned out"
OPEN_ROWS, FOLDED_ROWS, MIN_POINTS = 6, 120, 4
FEW_FORECASTS = 6


def issued_section(outcomes: pd.DataFrame, run: ForecastRun) -> Section:
    """Set the rows of outcomes.csv beside what happened."""
    period = run.period
    if outcomes.empty:
        return Section(
            TITLE,
            [
                f"None can be checked yet: that takes a settled count for one of its {period}s, in all its locations."
            ],
        )
    outcomes = outcomes.assign(period=outcomes["target_end_date"].dt.to_period(run.panel.origin.freq))
    newest_first = outcomes.sort_values(["period", "horizon"], ascending=[False, True])
    single, totals = (newest_first[newest_first["target"] == kind] for kind in ("incident", "total"))
    caption = (
        f"For {'all locations together' if run.kind.adds_over_locations else 'the mean of the locations'}, "
        f"against today’s counts. Of several runs with the same last {period} of counts, the last is shown."
    )
    if outcomes["replay"].any():
        caption += " A date marked * is a replay: that forecast was made later, from data cut at that date."
    blocks: list[Block] = [_verdict(single, period)]
    nearest = single.drop_duplicates("period")
    if len(nearest) >= MIN_POINTS:
        blocks.append(_chart(nearest[::-1], run))
    shown = single if len(single) <= OPEN_ROWS else nearest[:OPEN_ROWS]
    blocks.append(_table(shown, period.capitalize(), caption))
    if len(rest := single.drop(shown.index)[:FOLDED_ROWS]):
        blocks.append(Folded(counted(len(rest), "more figure"), [_table(rest, period.capitalize())]))
    if len(totals):
        blocks.append(
            _table(totals[:OPEN_ROWS], "Total", "The headlines whose whole time has now been counted.")
        )
    return Section(TITLE, blocks)


def _verdict(single: pd.DataFrame, period: str) -> str:
    above, below = (
        (single["observed"] > single["upper_90"]).sum(),
        (single["observed"] < single["lower_90"]).sum(),
    )
    held, runs = len(single) - above - below, single["issued"].nunique()
    text = (
        f"{counted(len(single), 'figure')} from {counted(runs, 'earlier run')} can now be checked. "
        f"The 90% range held the count in {held:,} of {len(single):,}."
    )
    misses = [f"{side} it in {count:,}" for side, count in (("above", above), ("below", below)) if count]
    if misses:
        text += f" The count was {' and '.join(misses)}."
    if single["period"].nunique() < FEW_FORECASTS:
        text += f" So few {period}s say little about the method."
    return text


def _row(row: Any) -> list[str]:
    first = f"{short_label(row.period - row.horizon + 1)} to " if row.target == "total" else ""
    decimals = 2 if row.observed % 1 else 0
    side = " ▲" if row.observed > row.upper_90 else " ▼" if row.observed < row.lower_90 else ""
    return [
        first + short_label(row.period),
        f"{row.issued.day} {row.issued:%b %Y}{'*' if row.replay else ''}",
        rounded(row.median, row.upper_90 - row.lower_90, decimals),
        rounded_range(row.lower_90, row.upper_90, decimals=decimals),
        ("" if row.shown == row.observed else "about ") + f"{row.shown:,.10g}" + side,
    ]


def _table(rows: pd.DataFrame, first_header: str, caption: str = "") -> Table:
    if not rows["observed"].between(rows["lower_90"], rows["upper_90"]).all():
        caption = f"▲ is above the range, and ▼ below it. {caption}".strip()
    headers = [first_header, "Issued", "Expected", "90% range", "Recorded"]
    return Table(headers, [_row(row) for row in rows.itertuples()], caption, labels=2, order="Newest first")


def _chart(nearest: pd.DataFrame, run: ForecastRun) -> Plot:
    dated = nearest.set_index("period")
    layers: list[Layer] = [
        Band("90% range", dated["lower_90"], dated["upper_90"]),
        Line("Issued forecast", dated["median"], BLUE, "dashed"),
        Line("What happened", dated["shown"]),
    ]
    caption = f"Each {run.period}’s figure, and the last forecast that was issued for it."
    return Plot(caption, layers, number=whole if run.kind.is_count else fixed)
