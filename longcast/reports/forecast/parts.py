"""What the planner's sections share."""

from collections.abc import Sequence

import pandas as pd

from longcast._core.counts import ALL
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import LOCATION
from longcast.reports.forecast.view import label_of
from longcast.reports.formatting import rounded, rounded_range
from longcast.reports.page import Block, Table, folded_after

OPEN_ROWS = 24
MAX_ROWS = 200


def period_header(run: ForecastRun) -> str:
    return "Month" if run.period == "month" else "Week to"


def figure_and_range(median: float, lower: float, upper: float) -> list[str]:
    return [rounded(median, upper - lower), rounded_range(lower, upper)]


def figure_cells(row: pd.Series, name: str) -> list[str]:
    """Show the columns that hold a figure's median and 90% range."""
    return figure_and_range(*(getattr(row, f"{name}_{end}") for end in ("median", "lower_90", "upper_90")))


def final_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a table like forecast.csv for the whole forecast's total, or else for its last period."""
    last = table[table["horizon"] == table["horizon"].max()]
    return last[last["target"] == last["target"].iloc[-1]]


def area_labels(rows: pd.DataFrame) -> pd.Series:
    names = pd.Series(list(map(label_of, rows["level"], rows["location"])), rows.index, object)
    return names.mask(rows["location"] == ALL, "Together")


def last_by_area(table: pd.DataFrame, ranking: str) -> pd.DataFrame:
    """Return each area's last row with a `label`: the widest levels first, each by falling `ranking`."""
    rows = table[table["target_end_date"] == table["target_end_date"].max()]
    levels = [LOCATION, *(level for level in rows["level"].unique() if level not in (LOCATION, ALL)), ALL]
    rows = rows.assign(label=area_labels(rows), width=rows["level"].map(levels.index))
    return rows.sort_values(["width", ranking], ascending=False, kind="stable")


def long_table(
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    caption: str,
    order: str,
    title: str = "",
    has_total: bool = False,
) -> list[Block]:
    """Show a table's first rows, fold the next, and leave the rest to the files."""
    caption += " The workbook has the other rows." * (len(rows) > MAX_ROWS)
    table = Table(
        headers, rows[:MAX_ROWS], caption.strip(), strong=[0] if has_total else [], order=order, title=title
    )
    return folded_after(table, OPEN_ROWS)
