"""Why the forecast is what it is: the driver, the delay and the share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._forecasting.forecast import quantiles_of
from longcast._forecasting.model import Explanation
from longcast.pipeline.run import ForecastRun
from longcast.pipeline.warnings import MIN_PERIODS
from longcast.reports import charts
from longcast.reports.formatting import capitalised, percent
from longcast.reports.page import Block, Section
from longcast.reports.series import SHOWN_PERIODS, draw_counts, recent, short_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _side_by_side(run: ForecastRun, driver: pd.Series) -> charts.Chart:
    panels = [
        (driver, run.driver_noun, charts.ORANGE),
        (run.observed_total, run.noun, charts.INK),
    ]
    panels = [panel for panel in panels if panel[0].notna().any()]
    first = run.panel.origin - SHOWN_PERIODS[run.period]

    def draw(figure: Figure) -> None:
        for axes, (values, name, color) in zip(
            figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels, strict=True
        ):
            draw_counts(axes, values.loc[first:], name, color)
            axes.set_title(capitalised(name), color=color)
            charts.count_axis(axes)
        charts.date_axis(axes)

    names = " against ".join(name for _, name, _ in panels)
    return charts.Chart(f"{capitalised(names)}, per {run.period}.", draw, height=0.5 + 1.6 * len(panels))


def _already_infected(run: ForecastRun, explanation: Explanation) -> list[Block]:
    forecast = run.primary_forecast
    medians = quantiles_of(forecast.summed, [0.5])[:, 0]
    known = medians * explanation.already_infected
    if not medians.any():
        return []

    def draw(figure: Figure) -> None:
        axes, positions = figure.subplots(), np.arange(len(medians))
        axes.bar(positions, known, 0.62, color=charts.BLUE, label="Already infected")
        axes.bar(positions, medians - known, 0.62, bottom=known, color="#b9d0e8", label="Not yet infected")
        every = -(-len(medians) // 6)
        labels = ["\n".join(short_label(period).rsplit(" ", 1)) for period in forecast.periods[::every]]
        axes.set_xticks(positions[::every], labels)
        charts.count_axis(axes)
        charts.legend(figure, axes)

    share = known.sum() / medians.sum()
    rest = (
        "The rest depends on infections still to come, which is why the ranges widen." if share < 0.95 else ""
    )
    part = f"About {percent(share, 0)}" if share < 0.995 else "Nearly all"
    return [
        f"{part} of the total comes from infections that have already happened. {rest}",
        charts.Chart(f"Expected {run.noun}, by whether the infection had already happened.", draw, 2.5),
    ]


def driver_section(run: ForecastRun) -> Section | None:
    explanation, driver, name = run.explanation, run.driver, run.driver_noun
    if driver is None or driver.isna().all():
        return None
    blocks: list[Block] = [_side_by_side(run, driver)]
    if explanation and explanation.driver_matters:
        blocks += _already_infected(run, explanation)
    elif explanation:
        blocks.insert(
            0,
            f"In these data, changes in {name} explain little of the changes in {run.noun}. So the forecast "
            "rests mostly on their own history, and this report gives no delay, share or split by infections.",
        )
    return Section("What lies behind it", blocks)


def _duration(days: float, longest: float) -> str:
    return f"{days / calendar.DAYS_PER_MONTH:.1f} months" if longest > 75 else f"{days:.0f} days"


def delay_section(run: ForecastRun) -> Section | None:
    explanation = run.explanation
    if explanation is None or not explanation.driver_matters:
        return None
    periods = pd.period_range(run.panel.counts.periods[0], periods=len(explanation.fitted))
    share = recent(
        pd.Series(explanation.fitted / np.where(explanation.exposure, explanation.exposure, np.nan), periods)
    )
    has_share = run.task.archive.driver_counts_people and share.notna().any()
    panels = 2 if has_share else 1
    weights = explanation.delay_weights
    weights = weights[: max(4, np.searchsorted(weights.cumsum(), 0.995) + 1)]

    def draw(figure: Figure) -> None:
        shape = (panels, 1) if charts.is_narrow(figure) else (1, panels)
        delay_axes, *others = figure.subplots(*shape, squeeze=False).ravel()
        delay_axes.bar(np.arange(len(weights)), weights, 0.7)
        delay_axes.set(title="The delay", xlabel=f"{run.period.capitalize()}s after infection")
        delay_axes.locator_params(axis="x", integer=True)
        charts.percent_axis(delay_axes)
        for axes in others:
            axes.plot(calendar.table_dates(share.index), share)
            axes.set(title="The share of cases", ylim=(0, 1.15 * share.max()))
            charts.date_axis(axes, 5)
            charts.percent_axis(axes)

    lower, middle, upper = (_duration(days, explanation.delay_days[1]) for days in explanation.delay_days)
    spread = f" (90% range {lower.split()[0]} to {upper})" if lower != upper else ""
    if not run.task.archive.target:
        text = f"With no {run.noun} to learn from, the delay is assumed. It averages {middle}."
        return Section("The delay", [text, charts.Chart("The assumed delay.", draw, 2.5)])
    text = f"{capitalised(run.noun)} follow {run.driver_noun} by about {middle} on average{spread}."
    more = f"{10 * explanation.elasticity:.0f}% more {run.noun}"
    text += f" With 10% more {run.driver_noun}, expect about {more}."
    caption = "Fitted to these data."
    if run.observed_total.count() < MIN_PERIODS:
        text = f"There is too little history to fit the delay, so these figures are mostly assumed. {text}"
        caption = "Mostly assumed."
    if has_share:
        caption += " The share moves with testing and coding as well as with risk."
        text += f" Lately they have come to {percent(share.dropna().iloc[-1])} of {run.driver_noun}."
    return Section("The delay and the share", [text, charts.Chart(caption, draw, 2.6, 2.4 * panels)])
