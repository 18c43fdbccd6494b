"""What the planner's sections share."""

from collections.abc import Sequence

import pandas as pd

from longcast._core.counts import ALL
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import LOCATION
from longcast.reports.formatting import counted, rounded, rounded_range
from longcast.reports.page import Block, Folded, Table

OPEN_ROWS = 24


def period_header(run: ForecastRun) -> str:
    return "Month" if run.period == "month" else "Week to"


def figure_and_range(median: float, lower: float, upper: float) -> list[str]:
    return [rounded(median, upper - lower), rounded_range(lower, upper)]


def final_totals(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a table like forecast.csv that hold the whole forecast's total."""
    return table[(table["target"] == "total") & (table["horizon"] == table["horizon"].max())]


def last_by_area(table: pd.DataFrame, ranking: str) -> pd.DataFrame:
    """Each area's last row with a `label`: all together, then the widest levels, each by falling `ranking`."""
    rows = table[table["target_end_date"] == table["target_end_date"].max()]
    levels = [LOCATION, *(level for level in rows["level"].unique() if level not in (LOCATION, ALL)), ALL]
    names = rows["location"].where(rows["level"] == LOCATION, rows["location"] + " (" + rows["level"] + ")")
    rows = rows.assign(
        label=names.mask(rows["level"] == ALL, "Together"), width=rows["level"].map(levels.index)
    )
    return rows.sort_values(["width", ranking], ascending=False, kind="stable")


def long_table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], caption: str, has_total: bool = False
) -> list[Block]:
    shown: list[Block] = [Table(headers, rows[:OPEN_ROWS], caption, strong=[0] if has_total else [])]
    if rest := rows[OPEN_ROWS:]:
        shown.append(Folded(f"The other {counted(len(rest), 'row')}", [Table(headers, rest)]))
    return shown
