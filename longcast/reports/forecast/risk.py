"""What per-person risks add to the forecast. Only means over many people appear."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast.pipeline.run import ForecastRun
from longcast.reports import charts
from longcast.reports.forecast.summary import RANGE_HEADERS, range_cells, span, total_points
from longcast.reports.formatting import percent, whole
from longcast.reports.page import Block, Folded, Section, Table
from longcast.reports.series import recent, short_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_PEOPLE = 11  # the mean of fewer people says too much about each
TITLE = "Risk from wearables"


def section(run: ForecastRun) -> Section | None:
    trend = run.panel.risks.get(ALL)
    if trend is None:
        return None
    if trend.samples is None:
        return Section(
            TITLE, ["Too few people had a risk available by then, so risks did not enter the forecast."]
        )
    periods = pd.period_range(run.panel.counts.periods[0], periods=len(trend.people))
    means = recent(pd.Series(np.where(trend.people >= MIN_PEOPLE, trend.mean_risk, np.nan), periods)).dropna()
    use = (
        "so only the change in their risk over time is used"
        if run.without_risk
        else "yet with no diagnoses to learn from, they set the level too, which may be far off"
    )
    blocks: list[Block] = [
        f"The forecast uses the predicted risks of {whole(trend.people.sum())} infections among wearers. "
        f"Wearers are no random sample, and a predicted case is not a diagnosis, {use}."
    ]
    if run.without_risk:
        pairs = {"With risks": run.primary_forecast, "Without": run.without_risk}
        rows = [[name, *range_cells(total_points(forecast.summed))] for name, forecast in pairs.items()]
        blocks.append(Table(["Forecast", *RANGE_HEADERS], rows, f"The total {span(run)}.", strong=[0]))
    if means.empty:
        return Section(TITLE, [*blocks, f"No {run.period} has enough people to show its mean risk."])
    people = pd.Series(trend.people, periods)[means.index]
    lower, middle, upper = np.quantile(
        trend.samples[:, periods.get_indexer(means.index)], [0.05, 0.5, 0.95], axis=0
    )

    def draw(figure: Figure) -> None:
        axes, days = figure.subplots(), calendar.table_dates(means.index)
        axes.plot(days, means, "o", color=charts.INK, markersize=3.5, label="Mean risk")
        axes.plot(days, middle, color=charts.GREEN, label="Estimated share affected")
        axes.fill_between(days, lower, upper, color=charts.GREEN, alpha=0.16, linewidth=0, label="90% range")
        charts.date_axis(axes)
        charts.percent_axis(axes)
        charts.legend(figure, axes)

    rows = [[short_label(period), whole(people[period]), percent(mean)] for period, mean in means.items()]
    caption = (
        f"By {run.period} of infection, resting on {whole(people.min())} to {whole(people.max())} people each. "
        f"{run.period.capitalize()}s with fewer than {MIN_PEOPLE} are not shown."
    )
    detail = Folded(
        f"Mean risk and people by {run.period}", [Table(["Infected in", "People", "Mean risk"], rows)]
    )
    return Section(TITLE, [*blocks, charts.Chart(caption, draw, 2.8), detail])
