"""Past forecasts drawn over what happened, and how often their ranges held."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._forecasting.evaluation.quantiles import group_numbers
from longcast._forecasting.evaluation.scoring import Scored, covered
from longcast.reports.charts import BLUE, GREY, INK, PALETTE, Chart, count_axis, date_axis, is_narrow, legend
from longcast.reports.formatting import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 6
MAX_LINES = 6


def best_covered(scored: Scored, model: str) -> Scored:
    """Return the series that the model forecast most often, and of those the largest: the sum, if it is whole."""
    series = group_numbers(scored.keys, series_columns(scored) or ["target"])
    made = ((scored.keys["model_id"] == model) & scored.each["wis"].notna()).to_numpy()
    sizes = pd.Series(scored.observed[made]).groupby(series[made]).agg(["size", "sum"])
    return scored.where(series == sizes.sort_values(["size", "sum"]).index[-1])


def series_columns(scored: Scored) -> list[str]:
    """Return the task columns that tell one series from another, such as the location."""
    return list(
        scored.keys.columns.difference(["model_id", "target", "reference_date", "horizon", "target_end_date"])
    )


def _past_forecasts(scored: Scored, model: str | None) -> pd.DataFrame:
    """Return a model's 5%, 50% and 95% points by the date that they were for, added up if there are several."""
    rows = (scored.keys["model_id"] == model).to_numpy()
    points = pd.DataFrame({level: scored.forecasts.at(level)[rows] for level in (0.05, 0.5, 0.95)})
    return points.groupby(scored.keys["target_end_date"].to_numpy()[rows]).sum(min_count=1)


def _draw_forecasts(axes: Axes, own: pd.DataFrame, baseline: pd.DataFrame) -> None:
    axes.plot(own[0.5], color=BLUE, marker="o", markersize=3, label="Forecast", zorder=3)
    if own[0.05].notna().any():
        width = float(np.clip(70 / len(own), 1.5, 6))
        axes.vlines(own.index, own[0.05], own[0.95], color=BLUE, alpha=0.22, lw=width, label="Its 90% range")
    if len(baseline):
        axes.plot(baseline[0.5], color=GREY, linestyle="--", linewidth=1.3, label="Baseline")


def _finish_axes(axes: Axes, highest: float) -> None:
    """Set the axes. A few very wide ranges must not flatten the counts, so they may run off the top."""
    count_axis(axes)
    axes.set_ylim(top=min(axes.get_ylim()[1], 2 * highest or 2))
    date_axis(axes, 6)
    # Every panel would work its ticks out again, many times over.
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        ticks = [tick for tick in axis.get_majorticklocs() if low <= tick <= high]
        axis.set_ticks(ticks, axis.get_major_formatter().format_ticks(ticks))


def horizons_chart(scored: Scored, model: str, baseline: str | None, subject: str, unit: str) -> Chart:
    """Draw one target in one location, with a panel for each horizon."""
    every = np.unique(scored.keys["horizon"].dropna())
    horizons = every[np.unique(np.linspace(0, len(every) - 1, MAX_PANELS).round().astype(int))]
    if unit == "month":
        # On its last day, a month would stand over the next one's name.
        starts = scored.keys["target_end_date"].dt.to_period("M").dt.start_time
        scored = replace(
            scored, forecasts=replace(scored.forecasts, keys=scored.keys.assign(target_end_date=starts))
        )
    happened = pd.Series(scored.observed).groupby(scored.keys["target_end_date"]).first()
    highest = max(happened.max(), np.nanquantile(scored.forecasts.at(0.5), 0.9))

    def draw(figure: Figure) -> None:
        columns = 1 if is_narrow(figure) else min(2, len(horizons))
        grid = figure.subplots(
            math.ceil(len(horizons) / columns), columns, sharex=True, sharey=True, squeeze=False
        )
        for axes, horizon in zip(grid.flat, horizons, strict=False):
            ahead = scored.where(scored.keys["horizon"] == horizon)
            axes.plot(happened.index, happened, color=INK, marker="o", markersize=2.6, label="What happened")
            _draw_forecasts(axes, _past_forecasts(ahead, model), _past_forecasts(ahead, baseline))
            axes.set_title(
                f"{counted(int(horizon), unit)} ahead" if unit and horizon > 0 else f"Horizon {horizon:g}"
            )
        for axes in grid.flat[len(horizons) :]:
            axes.set_visible(False)
        _finish_axes(grid[0, 0], highest)
        legend(figure, grid[0, 0])

    beside = f", beside {baseline}" if baseline else ""
    caption = f"The model {model} on {subject}{beside}. Each forecast stands at the date that it was for."
    return Chart(caption, draw, 0.7 + 1.8 * math.ceil(len(horizons) / 2), 0.9 + 1.5 * len(horizons))


def calibration_chart(scored: Scored, ranked: Sequence[str]) -> Chart | None:
    """Draw how often each range of one target held."""
    levels = scored.forecasts.levels
    nominal = np.sort(100 - 200 * levels[levels < 0.5])
    nominal = nominal[nominal < 100]
    if not len(nominal):
        return None
    hits = pd.DataFrame({percent: covered(scored.forecasts, scored.observed, percent) for percent in nominal})
    held = 100 * hits.groupby(scored.keys["model_id"], observed=True).mean()

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot([0, 100], [0, 100], color=INK, linewidth=0.8, linestyle=":")
        for model, color in zip(ranked[:MAX_LINES], PALETTE, strict=False):
            axes.plot(
                held.loc[model].dropna(), color=color, marker="o", markersize=3, label=model, clip_on=False
            )
        axes.set(xlim=(0, 100), ylim=(0, 100), xlabel="Stated range", ylabel="Outcomes inside it")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda value, _: f"{value:.0f}%")
        axes.legend(loc="upper left", fontsize=8 if is_narrow(figure) else None)

    some = f" The best {MAX_LINES} models are shown." if len(ranked) > MAX_LINES else ""
    meaning = "Honest ranges follow the dotted line. Below it they are too narrow, and above it too wide."
    return Chart(meaning + some, draw, 3.6)
