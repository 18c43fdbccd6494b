"""The forecast itself: the headline, the fan chart, the table and the notes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import listing
from longcast._forecasting.forecast import quantiles_of
from longcast.pipeline.run import ForecastRun
from longcast.reports import charts
from longcast.reports.formatting import capitalised, counted, percent, rounded, rounded_range, whole
from longcast.reports.page import Bullets, Fact, Facts, Section, Table
from longcast.reports.series import FAN_LEVELS, draw_counts, draw_fan, recent, short_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RANGE_HEADERS = ("Expected", "50% range", "90% range")


def total_points(paths: np.ndarray) -> np.ndarray:
    """The `FAN_LEVELS` of the total of paths (draw × horizon)."""
    return quantiles_of(paths.sum(axis=1, keepdims=True), FAN_LEVELS)[0]


def range_cells(points: np.ndarray) -> list[str]:
    """The cells under `RANGE_HEADERS`, from the `FAN_LEVELS` of a figure."""
    lower_90, lower_50, median, upper_50, upper_90 = points
    width = upper_90 - lower_90
    return [
        rounded(median, width),
        rounded_range(lower_50, upper_50, width),
        rounded_range(lower_90, upper_90),
    ]


def span(run: ForecastRun) -> str:
    return calendar.span_label(run.primary_forecast.periods[0], run.primary_forecast.periods[-1])


def chance(share: float) -> str:
    """To the nearest 5%, and never as a certainty."""
    return "under 5%" if share < 0.05 else "over 95%" if share > 0.95 else f"{5 * round(20 * share)}%"


def headline(run: ForecastRun) -> str:
    median, _, ninety = range_cells(total_points(run.primary_forecast.summed))
    opening = "An estimated" if run.passed.all() else "Expect about"
    what = f"{run.noun}{places(run)} {span(run)}"
    return f"{opening} {median} {what}{_assumed_share(run)}; 90% range {ninety}."


def places(run: ForecastRun) -> str:
    made, wanted = run.primary_forecast.locations, run.panel.counts.locations
    if len(made) < len(wanted):
        return f" in {len(made):,} of {len(wanted):,} locations"
    if len(made) > 1:
        return f" across {len(made):,} locations"
    return "" if made[0] == ALL else f" in {made[0]}"


def _assumed_share(run: ForecastRun) -> str:
    share = next(iter(run.primary_forecast.samples.values())).statistics.get("assumed_share")
    if share is None:
        return ""
    source = ", as predicted for wearers" if run.task.risk and not run.without_risk else ""
    return f", assuming that {percent(share)} of cases are diagnosed{source}"


def _ago(day: date, today: date) -> str:
    days = (today - day).days
    if days < 70:
        return counted(days, "day")
    months = round(days / calendar.DAYS_PER_MONTH)
    return counted(months, "month") if months < 24 else f"{months / 12:.1f} years"


def data_age(run: ForecastRun) -> str:
    nouns = {run.task.archive.target: run.noun, run.task.archive.driver: run.driver_noun}
    names_by_day = defaultdict(list)
    for name, day in run.data_through.items():
        names_by_day[day].append(nouns[name])
    covered = "; ".join(
        f"{listing(names)} run to {calendar.day_label(day)} ({_ago(day, run.today)} old)"
        for day, names in names_by_day.items()
    )
    text = f"Made on {calendar.day_label(run.today)}. The data on {covered}."
    if run.now < run.today:
        return f"{text} This is the forecast as it stood on {calendar.day_label(run.now)}."
    return text


def period_table(run: ForecastRun) -> Table:
    forecast, period = run.primary_forecast, run.period
    rows = [
        [short_label(when) + (" (estimate)" if passed else ""), *range_cells(points)]
        for when, passed, points in zip(
            forecast.periods, run.passed, quantiles_of(forecast.summed, FAN_LEVELS), strict=True
        )
    ]
    caption = []
    if run.passed.any():
        caption.append(f"A {period} marked as an estimate has passed, but its count is not in yet.")
    if len(rows) > 1:
        rows.append(["Total", *range_cells(total_points(forecast.summed))])
        caption.append(
            f"The total is worked out on its own, since the {period}s’ figures don’t add up exactly."
        )
    headers = ["Month" if period == "month" else "Week to", *RANGE_HEADERS]
    return Table(headers, rows, " ".join(caption), strong=[len(rows) - 1])


def fan_chart(run: ForecastRun, location: str | None = None) -> charts.Chart:
    forecast = run.primary_forecast
    observed = run.observed[location] if location else run.observed_total
    paths = forecast.by_location[location] if location else forecast.summed
    # A last value that the fit set aside must not look like the forecast's starting point.
    trusted = np.mean([history.horizon == run.panel.horizon for history in run.panel.histories]) > 0.9
    has_gaps = not location and run.observed[observed.notna()].isna().any(axis=None)
    gaps = " Some recorded totals lack a few locations, which make up under 5%." if has_gaps else ""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        if observed.notna().any():
            draw_counts(axes, recent(observed), "Recorded")
        draw_fan(axes, forecast.periods, paths, observed.get(forecast.origin, np.nan) if trusted else np.nan)
        charts.date_axis(axes)
        charts.count_axis(axes)
        charts.legend(figure, axes)

    return charts.Chart(
        f"{capitalised(run.noun)} per {run.period}. The count should fall in the darker "
        f"band half of the time, and in the lighter band nine times in ten.{gaps}",
        draw,
        height=3.7,
        narrow_height=3.4,
    )


def _facts(run: ForecastRun) -> Facts:
    forecast, horizon = run.primary_forecast, run.panel.horizon
    total = total_points(forecast.summed)
    periods = counted(horizon, run.period) if horizon > 1 else run.period
    width = total[-1] - total[0]
    facts = [
        Fact(
            rounded(total[2] / horizon, width / horizon),
            f"expected per {run.period}, on average" if horizon > 1 else "expected",
        ),
        Fact(
            rounded(total[-1], width),
            f"is the high end to plan for: a 1 in 20 chance of more in the {periods}",
        ),
    ]
    before = run.previous_total.sum(skipna=False)
    if np.isfinite(before):
        higher = (forecast.summed.sum(axis=1) > before).mean()
        facts.append(Fact(chance(higher), f"chance of more than the {whole(before)} in the last {periods}"))
    return Facts(facts)


def opening_section(run: ForecastRun) -> Section:
    return Section("", [_facts(run), fan_chart(run), period_table(run)])


def models_section(run: ForecastRun) -> Section | None:
    if len(run.forecasts) < 2:
        return None
    rows = [
        [name, *range_cells(total_points(forecast.summed))]
        if forecast.locations == run.primary_forecast.locations
        else [name, "incomplete" if forecast.locations else "failed", "", ""]
        for name, forecast in run.forecasts.items()
    ]
    caption = f"The total {span(run)}. The rest of this report shows {run.primary_model.name}."
    shown = list(run.forecasts).index(run.primary_model.name)
    return Section(
        "What each model expects", [Table(["Model", *RANGE_HEADERS], rows, caption, strong=[shown])]
    )


def notes_section(run: ForecastRun, notes: Sequence[str]) -> Section:
    method = (
        f"The figures are the medians and ranges of {len(run.primary_forecast.summed):,} possible futures from "
        f"the model “{run.primary_model.name}”, rounded to what their range supports. They count what gets "
        "recorded, which is less than the need for care. A new variant, or a change in coding or services, "
        "can move counts outside any range."
    )
    return Section("Notes on the data and the method", [Bullets([*notes, method])])
