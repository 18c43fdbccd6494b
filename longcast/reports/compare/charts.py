"""The figures of the comparison's report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import CASES, Counts
from longcast._core.errors import counted
from longcast._forecasting.evaluation.comparison import Comparison
from longcast._forecasting.evaluation.scoring import Scored
from longcast.reports.charts import INK, PALETTE, RULE, Chart, count_axis, date_axis, is_narrow, legend
from longcast.reports.compare.tables import shown_horizons
from longcast.reports.series import draw_counts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_MODELS = 5
MAX_SERIES = 6


def series(counts: Counts, target: str, origin: pd.Period, last: pd.Period) -> Chart:
    others = [name for name in counts.series if name != target and not name.startswith(f"{CASES}.")]
    days = calendar.table_dates(counts.periods)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        draw_counts(axes, pd.Series(counts.series[target].sum(axis=0), counts.periods), target)
        for name in others[:MAX_SERIES]:
            axes.plot(days, counts.series[name].sum(axis=0), label=name, linewidth=1.3)
        held_out = calendar.table_dates(pd.PeriodIndex([origin, last]))
        axes.axvspan(*held_out, color=RULE, alpha=0.6, linewidth=0, label="Held out")
        count_axis(axes)
        if others:
            axes.set_yscale("symlog", linthresh=10, linscale=0.5)
            axes.set_ylim(0, 1.5 * max(1, axes.dataLim.ymax))
            axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.0f}")
        date_axis(axes)
        legend(figure, axes)

    summed = ", summed over the locations" if len(counts.locations) > 1 else ""
    return Chart(f"The series in use{summed}{', on a log scale' if others else ''}.", draw, 3.4, 3.8)


def training_fit(comparison: Comparison, selected: Sequence[str], noun: str) -> Chart:
    histories = [h for h in comparison.training.histories if (selected[0], h.location) in comparison.fits]
    history = max(histories, key=lambda history: np.nansum(history.target))
    periods = pd.period_range(history.start, periods=len(history.target))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        draw_counts(axes, pd.Series(history.target, periods), "What happened")
        for name in selected:
            if fit := comparison.fits.get((name, history.location)):
                axes.plot(calendar.table_dates(periods), fit.fitted, label=name, linewidth=1.3)
        count_axis(axes)
        date_axis(axes)
        legend(figure, axes)

    where = (
        f" in {history.location}, the largest location"
        if len(comparison.training.counts.locations) > 1
        else ""
    )
    return Chart(f"The selected variants' one-step fits to {noun}{where}.", draw, 3.0)


def by_horizon(scored: Scored, models: Sequence[str], unit: str, where: str) -> Chart:
    """`scored` holds single periods in one location."""
    keys = scored.keys.assign(median=scored.forecasts.at(0.5), observed=scored.observed)
    happened = keys.groupby("target_end_date")["observed"].first()
    place = pd.Series(np.arange(len(happened)), happened.index)
    horizons = shown_horizons(keys["horizon"].max())
    charted = keys[keys["model_id"].isin(models)]
    ticks = place.iloc[:: math.ceil(len(place) / (6 if unit == "month" else 3))]

    def draw(figure: Figure) -> None:
        columns = min(2 if is_narrow(figure) else 3, len(horizons))
        grid = figure.subplots(math.ceil(len(horizons) / columns), columns, sharey=True, squeeze=False)
        for axes, horizon in zip(grid.flat, horizons, strict=False):
            axes.plot(place.to_numpy(), happened.to_numpy(), color=INK, label="What happened")
            for model, color in zip(models, PALETTE, strict=False):
                own = charted[(charted["model_id"] == model) & (charted["horizon"] == horizon)]
                at = place[own["target_end_date"]].to_numpy()
                axes.plot(at, own["median"].to_numpy(), "o-", color=color, label=model, ms=3.2, lw=1.1)
            axes.set_title(f"{counted(horizon, unit)} ahead")
            axes.set_xticks(
                ticks.to_numpy(), ticks.index.strftime("%b" if unit == "month" else "%d %b"), size=8
            )
        for axes in grid.flat[len(horizons) :]:
            axes.set_visible(False)
        count_axis(grid[0, 0])
        # One model far off must not flatten the rest.
        grid[0, 0].set_ylim(top=min(grid[0, 0].get_ylim()[1], 3 * max(1, happened.max())))
        legend(figure, grid[0, 0])

    caption = (
        f"Median forecasts{where}, each at the {unit} that it was for. Any far too high run off the top."
    )
    return Chart(
        caption, draw, 0.8 + 1.9 * math.ceil(len(horizons) / 3), 1 + 1.7 * math.ceil(len(horizons) / 2)
    )
