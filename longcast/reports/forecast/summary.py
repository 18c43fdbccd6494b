"""The words that the forecast's sections share, its headline, and its sections on models and notes."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import numpy as np

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import listing
from longcast.pipeline.run import ForecastRun
from longcast.reports.forecast.view import RunView
from longcast.reports.formatting import counted, percent
from longcast.reports.page import Block, Bullets, Folded, Section, Table

RANGE_HEADERS = ("Expected", "50% range", "90% range")


def span(run: ForecastRun) -> str:
    return calendar.span_label(run.primary_forecast.periods[0], run.primary_forecast.periods[-1])


def chance(share: float) -> str:
    """Show a chance to the nearest 5%, and never as a certainty."""
    return "under 5%" if share < 0.05 else "over 95%" if share > 0.95 else f"{5 * round(20 * share)}%"


def headline(view: RunView) -> str:
    run, forecast = view.run, view.run.primary_forecast
    if view.whole is None:
        order = np.argsort(np.median(view.draws(forecast.paths), axis=1), kind="stable")
        low, high = (f"{view.cells(forecast.paths[i])[0]} in {forecast.locations[i]}" for i in order[[0, -1]])
        return f"Expect {run.noun}{places(run)} {view.span} to run from about {low} to {high}."
    median, _, ninety = view.whole.cells
    if not run.kind.is_count:
        return f"Expect {run.noun}{places(run)} to be about {median} {view.span}; 90% range {ninety}."
    opening = "An estimated" if run.passed.all() else "Expect about"
    return f"{opening} {median} {run.noun}{places(run)} {view.span}{_assumed_share(run)}; 90% range {ninety}."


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
    names_by_day = defaultdict(list)
    for name, day in run.data_through.items():
        names_by_day[day].append(run.options.noun_of(name))
    covered = "; ".join(
        f"{listing(names)} run to {calendar.day_label(day)} ({_ago(day, run.today)} old)"
        for day, names in names_by_day.items()
    )
    text = f"Made on {calendar.day_label(run.today)}. The data on {covered}."
    if run.now < run.today:
        return f"{text} This is the forecast as it stood on {calendar.day_label(run.now)}."
    return text


def models_section(view: RunView) -> Section | None:
    run = view.run
    if len(run.forecasts) < 2 or view.whole is None:
        return None
    rows = [
        [name, *view.cells(forecast.summed)]
        if forecast.locations == run.primary_forecast.locations
        else [name, "incomplete" if forecast.locations else "failed", "", ""]
        for name, forecast in run.forecasts.items()
    ]
    caption = f"Each one’s figure {view.span}. The rest of this report shows {run.primary_model.name}."
    shown = list(run.forecasts).index(run.primary_model.name)
    table = Table(["Model", *RANGE_HEADERS], rows, caption, strong=[shown], order="In the order given")
    return Section("What each model expects", [table])


def notes_section(run: ForecastRun, banners: Sequence[str], notes: Sequence[str]) -> Section:
    """`banners` are those that page one shortens or has no room for."""
    blocks: list[Block] = [Bullets(banners)] if banners else []
    blocks.append(
        f"The figures are the medians and ranges of {run.primary_forecast.paths.shape[1]:,} possible futures from "
        f"the model “{run.primary_model.name}”, rounded to what their range supports. What is recorded should "
        "fall in a 50% range half of the time, and in a 90% range nine times in ten."
    )
    if notes:
        blocks.append(Folded(counted(len(notes), "note") + " on the data", [Bullets(notes)]))
    return Section("Notes on the data and the method", blocks)
