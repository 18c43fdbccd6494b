"""Counts over time, on a chart and in a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from longcast._core import calendar
from longcast._forecasting.forecast import quantiles_of
from longcast.reports.charts import BLUE, INK
from longcast.reports.formatting import rounded, rounded_range, short_labels
from longcast.reports.plots import Band, Layer, Line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
SHOWN_PERIODS = {"month": 48, "week": 60}


def short_label(period: pd.Period) -> str:
    return short_labels(pd.PeriodIndex([period]))[0]


def recent(values: pd.Series) -> pd.Series:
    """Return the stretch of a series by period that a chart shows."""
    return values.loc[values.first_valid_index() :].iloc[-SHOWN_PERIODS[calendar.period_name(values.index)] :]


def range_cells(points: np.ndarray, decimals: int = 0) -> list[str]:
    """Return the expected figure, its 50% range and its 90% range, from its `FAN_LEVELS`."""
    lower_90, lower_50, median, upper_50, upper_90 = points.tolist()
    width = upper_90 - lower_90
    return [
        rounded(median, width, decimals),
        rounded_range(lower_50, upper_50, width, decimals),
        rounded_range(lower_90, upper_90, width, decimals),
    ]


def fan(
    periods: pd.PeriodIndex, paths: np.ndarray, joined_to: ArrayLike = np.nan, decimals: int = 0
) -> list[Layer]:
    """Return the median and ranges of paths (draw × horizon) as layers of a `Plot`.

    `joined_to` is the figure for the period before, or its `FAN_LEVELS`.
    """
    points, start = quantiles_of(paths, FAN_LEVELS), np.broadcast_to(joined_to, len(FAN_LEVELS))
    lower_90, lower_50, median, upper_50, upper_90 = (pd.Series(values, periods) for values in points.T)
    expected, fifty, ninety = zip(*(range_cells(row, decimals) for row in points), strict=True)
    return [
        Line("Expected", median, BLUE, texts=expected, joined_to=start[2]),
        Band("50% range", lower_50, upper_50, opacity=0.3, texts=fifty, joined_to=(start[1], start[3])),
        Band("90% range", lower_90, upper_90, texts=ninety, joined_to=(start[0], start[4])),
    ]


def draw_counts(axes: Axes, values: pd.Series, label: str, color: str = INK) -> None:
    """Draw a series by period with matplotlib."""
    axes.plot(
        calendar.table_dates(values.index), values, color=color, marker="o", markersize=2.6, label=label
    )
