"""Why the forecast is what it is: the drivers, the delay and the share."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.errors import listing
from longcast._forecasting.explanation import Explanation
from longcast._forecasting.forecast import quantiles_of
from longcast.pipeline.recorded import Recorded
from longcast.pipeline.run import ForecastRun
from longcast.pipeline.warnings import MIN_PERIODS
from longcast.reports.charts import BLUE, ORANGE
from longcast.reports.forecast.record import recorded_layers
from longcast.reports.forecast.view import RunView
from longcast.reports.formatting import capitalised, percent
from longcast.reports.page import Block, Section, Table
from longcast.reports.plots import Line, Plot
from longcast.reports.series import SHOWN_PERIODS, recent

PALE_BLUE = "#b9d0e8"
EVEN = 0.8  # a driver with this much of the heaviest's weight is named beside it


def sections(view: RunView) -> Iterator[Section]:
    run, explanation = view.run, view.run.explanation
    if plots := list(_driver_plots(run)):
        title, blocks = _weights(run, explanation)
        if explanation and explanation.driver_matters and view.whole and run.kind.is_count:
            plots += _already_infected(run, explanation)
        yield Section(title, [*blocks, *plots])
    if explanation and explanation.driver_matters:
        yield _delay_section(run, explanation)


def _driver_plots(run: ForecastRun) -> Iterator[Block]:
    """Chart each driver: summed over locations if it counts their people, and otherwise averaged."""
    counts, archive, names = run.panel.counts, run.task.archive, run.primary_forecast.locations
    for column in filter(counts.series.__contains__, archive.drivers):
        frame = pd.DataFrame(counts.series[column].T, counts.periods, counts.locations)[list(names)]
        frame = frame.loc[run.panel.origin - SHOWN_PERIODS[run.period] + 1 :]
        is_count, noun = archive.kind_of(column).is_count, capitalised(run.options.noun_of(column))
        if not archive.counts_people(column):
            frame = frame.mean(axis=1).to_frame()
        frame = frame.dropna(axis=1, how="all")
        if not frame.empty:
            record = Recorded.from_frames(frame, frame, frame, mask=run.from_records and is_count)
            layers = recorded_layers(
                noun, frame.index, record.by_period(frame.columns), 0 if is_count else None, ORANGE
            )
            yield Plot("", layers, f"{noun} {'per' if is_count else 'by'} {run.period}", height=130)


def _weights(run: ForecastRun, explanation: Explanation | None) -> tuple[str, list[Block]]:
    """Return a heading and the blocks that say which drivers carried weight."""
    names = listing(map(run.options.noun_of, run.task.archive.drivers))
    if explanation is None:
        return f"The recent course of {names}", []
    if not explanation.driver_matters:
        text = (
            f"In these data, changes in {names} explain little of the changes in {run.noun}. So the forecast "
            "rests mostly on their own history, and this report gives no delay, share or split by infections."
        )
        return f"{capitalised(names)} carried little weight", [text]
    leader = capitalised(run.options.noun_of(explanation.driver))
    if len(run.task.archive.drivers) == 1:
        return f"{leader} carried weight in this forecast", []
    effects = sorted(explanation.drivers.items(), key=lambda pair: -pair[1].weight)
    rows = [
        [capitalised(run.options.noun_of(column)), percent(effect.weight, 0)] for column, effect in effects
    ]
    caption = f"A driver’s weight is how well it explains past {run.noun}, against the others."
    title = f"{leader} carried the most weight"
    even = [
        run.options.noun_of(column) for column, one in effects if one.weight >= EVEN * effects[0][1].weight
    ]
    if len(even) > 1:
        title = f"{capitalised(listing(even))} carried about the same weight"
    return title, [Table(["Driver", "Weight"], rows, caption, order="Heaviest first")]


def _already_infected(run: ForecastRun, explanation: Explanation) -> list[Block]:
    forecast = run.primary_forecast
    medians = pd.Series(quantiles_of(forecast.summed, [0.5])[:, 0], forecast.periods)
    known = medians * explanation.already_infected
    if not medians.any():
        return []
    share = known.sum() / medians.sum()
    rest = " The rest depends on infections still to come, which is why the ranges widen." * bool(
        share < 0.95
    )
    part = f"About {percent(share, 0)}" if share < 0.995 else "Nearly all"
    bars = [
        Line("Already infected", known, BLUE, "bars"),
        Line("Not yet infected", medians - known, PALE_BLUE, "bars"),
    ]
    return [
        f"{part} of the total comes from infections that have already happened.{rest}",
        Plot(f"Expected {run.noun}, by whether the infection had already happened.", bars, height=160),
    ]


def _duration(days: float, typical: float) -> str:
    return f"{days / calendar.DAYS_PER_MONTH:.1f} months" if typical > 75 else f"{days:.0f} days"


def _delay_section(run: ForecastRun, explanation: Explanation) -> Section:
    column, weights = explanation.driver, explanation.delay_weights
    driver = run.options.noun_of(column)
    weights = weights[: max(4, np.searchsorted(weights.cumsum(), 0.995) + 1)]
    bars = [Line("Share", pd.Series(weights), BLUE, "bars")]
    axis = f"{run.period.capitalize()}s later"
    caption = f"How the {run.noun} that follow one {run.period}’s {driver} spread over time."
    plot = Plot(caption, bars, "The delay", percent, is_share=True, axis_name=axis, height=150)
    lower, middle, upper = (_duration(days, explanation.delay_days[1]) for days in explanation.delay_days)
    if not run.task.archive.target:
        text = f"With no {run.noun} to learn from, the delay can’t be fitted."
        return Section(f"The delay is assumed to average {middle}", [text, plot])
    sentences = []
    if run.observed.notna().any(axis=1).sum() < MIN_PERIODS:
        sentences.append("There is too little history to fit the delay, so these figures are mostly assumed.")
    if lower != upper:
        sentences.append(
            f"That average is itself an estimate, and very likely lies between {lower.split()[0]} and {upper}. "
            "Single patients’ delays vary far more, as the chart shows."
        )
    sentences.append(
        f"A 10% rise in {driver} is followed by a rise of about {10 * explanation.elasticity:.0f}% in {run.noun}."
    )
    periods = pd.period_range(run.panel.counts.periods[0], periods=len(explanation.fitted))
    share = pd.Series(
        explanation.fitted / np.where(explanation.exposure, explanation.exposure, np.nan), periods
    )
    plots = [plot]
    if run.kind.is_count and run.task.archive.counts_people(column) and share.notna().any():
        sentences.append(f"Lately they have come to {percent(share.dropna().iloc[-1])} of {driver}.")
        caption = "The share moves with testing and coding as well as with risk."
        title = f"{capitalised(run.noun)} as a share of {driver}"
        plots.append(
            Plot(
                caption,
                [Line("Share", recent(share.loc[: share.last_valid_index()]), BLUE)],
                title,
                percent,
                is_share=True,
                height=150,
            )
        )
    title = f"The delay from {driver} to {run.noun} averages about {middle}"
    return Section(title, [" ".join(sentences), *plots])
