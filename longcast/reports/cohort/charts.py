"""The cohort report's charts. They draw only counts that have passed through the mask."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from longcast._core.masking import hidden_parts
from longcast.reports import charts
from longcast.reports.charts import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from longcast._cohort.delay_fit import FollowUp
    from longcast._core.delay import Delay

MAX_BARS, CASES_PER_BAR = 24, 60


def series_chart(dates: np.ndarray, lines: Mapping[str, np.ndarray], period: str) -> Chart:
    """The first line, the infections, is drawn apart: it would flatten the others."""

    def draw(figure: Figure) -> None:
        above, below = figure.subplots(2, sharex=True, height_ratios=(2, 3))
        colours = (charts.GREY, charts.BLUE, charts.ORANGE)
        for i, (label, values) in enumerate(lines.items()):
            (below if i else above).plot(dates, values, color=colours[i], label=label, marker=".", ms=3)
        above.set_title(next(iter(lines)))
        below.set_title("New Long COVID cases")
        below.legend(loc="upper left")
        for axes in (above, below):
            charts.count_axis(axes)
        charts.date_axis(below)

    return Chart(
        f"Each {period}, rounded to the nearest 5. A gap is a masked or unknown count.", draw, height=4.6
    )


def delay_chart(follow_up: FollowUp, delay: Delay) -> Chart:
    days = len(follow_up.diagnosed)
    bars = min(MAX_BARS, max(4, follow_up.cases // CASES_PER_BAR))
    cuts = np.unique(np.linspace(0, days, bars + 1).round().astype(int))
    by_then = np.concatenate([[0], follow_up.observed()])
    hidden = hidden_parts(np.add.reduceat(follow_up.diagnosed, cuts[:-1]))
    weeks = (follow_up.first_day + np.arange(days + 1)) / 7
    observed = np.where(hidden, np.nan, np.diff(by_then[cuts]) / np.diff(weeks[cuts]))
    fitted = 7 * delay.share * np.diff(follow_up.cdf(delay.shape, delay.scale))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.stairs(observed, weeks[cuts], fill=True, color=charts.BLUE, alpha=0.3, label="Observed")
        axes.plot((weeks[1:] + weeks[:-1]) / 2, fitted, color=charts.BLUE, label="Weibull fit")
        axes.set_xlabel("Weeks since infection")
        charts.percent_axis(axes)
        charts.legend(figure, axes)

    return Chart(
        "The share of infections diagnosed each week. The observed share is Kaplan and Meier's, which "
        "allows for unfinished follow-up. A gap is a masked count.",
        draw,
    )
