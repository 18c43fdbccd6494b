"""The forecast report's section on how the method did before."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._forecasting.evaluation.significance import beyond_noise, noise_factors
from longcast._forecasting.evaluation.track_record import TrackRecord
from longcast.reports.backtest.charts import best_covered, draw_past_forecasts, finish_axes, past_forecasts
from longcast.reports.charts import Chart, legend
from longcast.reports.formatting import capitalised, counted, fixed, percent, whole
from longcast.reports.page import Fact, Facts, Section
from longcast.reports.series import draw_counts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "How this method did before"
BASELINE = "flat"
ABOUT_THE_SAME = 0.05
MIN_COVERAGE = 0.75
SMALL_COUNT = 10  # below this, a miss reads better as a count than as a percentage
SHOWN_HORIZON, MIN_POINTS = 3, 4


def track_record_section(record: TrackRecord | None, noun: str) -> Section:
    if record is None:
        return Section(
            TITLE,
            [
                f"There is too little history of {noun} that this method could be tried on, so nobody can yet "
                "say how well it does here. Treat the forecast and its ranges with extra care."
            ],
        )
    period = calendar.period_name(record.backtest.origins)
    rule = f"“same as last {period}”"
    scores = record.scores
    verdict = " ".join(
        filter(
            None, [_verdict(record, scores, rule), _mixed(record, scores), _ranges(scores.loc[record.model])]
        )
    )
    return Section(
        TITLE,
        [
            verdict,
            _facts(record, scores, rule, period),
            _chart(record, noun, period),
            _method(record, period),
        ],
    )


def _verdict(record: TrackRecord, scores: pd.DataFrame, rule: str) -> str:
    if record.model == BASELINE:
        return f"This method is the simple rule {rule}, so there is nothing simpler to compare it with."
    ratio = scores["relative_wis"][record.model]
    if np.isnan(ratio):
        return (
            f"In your own past counts the simple rule {rule} was never wrong, so no method could do better."
        )
    if abs(ratio - 1) < ABOUT_THE_SAME:
        return f"Tried on your own past counts, this method did about as well as the simple rule {rule}."
    side, size = ("better", "smaller") if ratio < 1 else ("worse", "larger")
    clear = beyond_noise(ratio, noise_factors(record.scored, BASELINE, record.seed)[record.model])
    return (
        f"Tried on your own past counts, this method did {side} than the simple rule {rule}: its error, "
        f"counting both misses and the width of its ranges, was {percent(abs(ratio - 1), 0)} {size}. "
        + (
            "That is more than chance would explain."
            if clear
            else "Over so short a time, that could be chance."
        )
    )


def _miss_column(record: TrackRecord) -> str:
    return "ae_median" if np.median(record.scored.observed) < SMALL_COUNT else "median_ape"


def _mixed(record: TrackRecord, scores: pd.DataFrame) -> str:
    """The figures below the verdict may seem to contradict it."""
    ratio, misses = scores["relative_wis"][record.model], scores[_miss_column(record)]
    own, simple, margin = misses[record.model], misses[BASELINE], 1 + ABOUT_THE_SAME
    if ratio <= 1 - ABOUT_THE_SAME and own > simple * margin:
        return "Its typical miss, though, was larger than the rule's."
    if ratio >= margin and own * margin < simple:
        return "Its typical miss, though, was smaller than the rule's."
    return ""


def _ranges(own: pd.Series) -> str:
    if own["coverage_90"] >= MIN_COVERAGE:
        return ""
    side = "high" if own["overprediction"] > own["underprediction"] else "low"
    return f"Its ranges missed more often than they should, mostly by being too {side}. Allow a wider margin."


def _facts(record: TrackRecord, scores: pd.DataFrame, rule: str, period: str) -> Facts:
    def miss(model: str, whose: str) -> Fact:
        if _miss_column(record) == "ae_median":
            return Fact(fixed(scores["ae_median"][model], 1), f"average miss of {whose}, per {period}")
        return Fact(percent(scores["median_ape"][model] / 100, 0), f"typical miss of {whose}")

    own = scores.loc[record.model]
    held = Fact(
        percent(own["coverage_90"], 0),
        f"of its 90% ranges held the true count ({whole(own['coverage_90'] * own['n'])} of {whole(own['n'])})",
    )
    simple = [] if record.model == BASELINE else [miss(BASELINE, rule)]
    return Facts([miss(record.model, "this method"), *simple, held])


def _chart(record: TrackRecord, noun: str, period: str) -> Chart:
    backtest, keys = record.backtest, record.backtest.scored.keys
    # Few outcomes lie far ahead in a short record.
    horizons = record.scored.keys.groupby("horizon")["reference_date"].nunique()
    horizon = int(max(horizons[horizons >= MIN_POINTS].loc[:SHOWN_HORIZON].index, default=horizons.idxmax()))
    ahead = backtest.scored.where((keys["target"] == "incident") & (keys["horizon"] == horizon))
    scored = best_covered(ahead, record.model)
    location, outcomes = scored.keys["location"][0], backtest.outcomes
    happened = pd.Series(outcomes.values[outcomes.locations.index(location)], outcomes.periods)
    happened = happened[backtest.origins[0] - 2 :]
    # The median of a sum is not the sum of last period's counts, which is what the simple rule says.
    parts = ahead.where(~ahead.is_sum) if location == ALL else scored
    own, simple = past_forecasts(scored, record.model), past_forecasts(parts, BASELINE)
    own, simple = (
        points.set_axis(calendar.table_dates(pd.PeriodIndex(points.index, freq=outcomes.periods.freq)))
        for points in (own, simple.reindex(own.dropna().index))
    )

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        draw_counts(axes, happened, "What happened")
        draw_past_forecasts(axes, own, simple, ("This method", f"Same as last {period}"))
        finish_axes(axes, max(happened.max(), own[0.5].max()))
        legend(figure, axes)

    where = f" in {record.locations} locations together" if location == ALL else f" in {location}"
    return Chart(
        f"{capitalised(noun)}{where if record.of_locations > 1 else ''}, and what had been forecast "
        f"for each {period}, {counted(horizon, period)} earlier.",
        draw,
        2.9,
    )


def _method(record: TrackRecord, period: str) -> str:
    backtest = record.backtest
    origins = backtest.origins
    reach = int(record.scored.keys["horizon"].max())
    sentences = [
        f"The method was run {len(origins)} more times, as it would have been "
        f"{calendar.span_label(origins[0], origins[-1])}, each time without the later counts, and checked "
        f"{f'1 to {reach} {period}s' if reach > 1 else f'1 {period}'} ahead."
    ]
    if record.locations < record.of_locations:
        sentences.append(
            f"This was done for {record.locations} of the {record.of_locations:,} locations, drawn at random."
        )
    if record.lead:
        sentences.append(
            f"As in this forecast, the series that drives the counts was known {counted(abs(record.lead), period)} "
            f"{'further' if record.lead > 0 else 'less far'} than they were."
        )
    if record.without_delay:
        sentences.append("Your fitted delay rests on later records, so these runs went without it.")
    if failures := sum(failure.model_id == record.model for failure in backtest.own_failures):
        sentences.append(f"{counted(failures, 'run')} gave no forecast, and neither method is scored there.")
    return " ".join(sentences)
