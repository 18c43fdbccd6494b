"""The forecast report's section on how the method did before."""

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._forecasting.evaluation.track_record import TrackRecord
from longcast.pipeline.recorded import Bounded
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area
from longcast.reports.charts import BLUE
from longcast.reports.forecast.record import recorded_layers
from longcast.reports.forecast.view import AreaView, RunView
from longcast.reports.formatting import counted, fixed, percent, whole
from longcast.reports.page import Fact, Facts, Section
from longcast.reports.plots import Band, Line, Plot

BASELINE = "flat"
ABOUT_THE_SAME = 0.05
MIN_COVERAGE = 0.75
SMALL_COUNT = 10  # below this, a miss reads better as a count than as a percentage
SHOWN_HORIZON, MIN_POINTS = 3, 4


def _rule(run: ForecastRun) -> str:
    return f"“same as last {run.period}”"


def _standing(record: TrackRecord, run: ForecastRun) -> str:
    """Say how the method compared with the simple rule, to follow "it"."""
    ratio = record.scores["relative_wis"][record.model]
    if record.model == BASELINE:
        return f"was itself the rule {_rule(run)}"
    if np.isnan(ratio):
        return f"could not beat {_rule(run)}, which was never wrong"
    side = (
        "about as well as"
        if abs(ratio - 1) < ABOUT_THE_SAME
        else "better than"
        if ratio < 1
        else "worse than"
    )
    return f"did {side} {_rule(run)}"


def in_brief(record: TrackRecord | None, run: ForecastRun) -> tuple[str, str]:
    """Return a heading and a few sentences on how far to trust the forecast."""
    if record is None:
        return "Take extra care: this forecast is untested here", (
            f"There are too few exact past figures of {run.noun} to try the method on, so nobody can yet say "
            "how well it does."
        )
    own = record.scores.loc[record.model]
    miss = _miss(record, record.model, "", run)
    text = (
        f"Tried on your own past data, its {miss.meaning} was {miss.value}, and its 90% ranges held "
        f"{whole(own['coverage_90'] * own['n'])} times in {whole(own['n'])}. {_ranges(own)}"
    )
    return f"In past tests this method {_standing(record, run)}", text.strip()


def track_record_section(record: TrackRecord, view: RunView) -> Section:
    run, scores = view.run, record.scores
    own = scores.loc[record.model]
    verdict = " ".join(filter(None, [_verdict(record, run), _mixed(record, scores), _ranges(own)]))
    models = {BASELINE: f" of {_rule(run)}", record.model: " of this method"}
    held = Fact(
        percent(own["coverage_90"], 0),
        f"of its 90% ranges held what was recorded ({whole(own['coverage_90'] * own['n'])} of {whole(own['n'])})",
    )
    facts = Facts([*(_miss(record, model, whose, run) for model, whose in reversed(models.items())), held])
    title = f"How this method did before: its ranges held {percent(own['coverage_90'], 0)} of the time"
    return Section(title, [verdict, facts, *_plot(record, view), _method(record, run.period)])


def _verdict(record: TrackRecord, run: ForecastRun) -> str:
    own = record.scores.loc[record.model]
    ratio = own["relative_wis"]
    text = f"Tried on your own past data, this method {_standing(record, run)}"
    if not abs(ratio - 1) >= ABOUT_THE_SAME:
        return f"{text}."
    is_clear = own["relative_wis_upper"] < 1 or own["relative_wis_lower"] > 1
    doubt = (
        "That is more than chance would explain" if is_clear else "Over so short a time, that could be chance"
    )
    size = f"{percent(abs(ratio - 1), 0)} {'smaller' if ratio < 1 else 'larger'}"
    return f"{text}: its error, counting both misses and the width of its ranges, was {size}. {doubt}."


def _miss_column(record: TrackRecord) -> str:
    return "ae_median" if np.median(record.scored.observed) < SMALL_COUNT else "median_ape"


def _mixed(record: TrackRecord, scores: pd.DataFrame) -> str:
    """The figures below the verdict may seem to contradict it."""
    ratio, misses = scores["relative_wis"][record.model], scores[_miss_column(record)]
    own, simple, margin = misses[record.model], misses[BASELINE], 1 + ABOUT_THE_SAME
    if ratio <= 1 - ABOUT_THE_SAME and own > simple * margin:
        return "Its typical miss, though, was larger than the rule’s."
    if ratio >= margin and own * margin < simple:
        return "Its typical miss, though, was smaller than the rule’s."
    return ""


def _ranges(own: pd.Series) -> str:
    if own["coverage_90"] >= MIN_COVERAGE:
        return ""
    side = "high" if own["overprediction"] > own["underprediction"] else "low"
    return f"Its ranges missed more often than they should, mostly by being too {side}. Allow a wider margin."


def _miss(record: TrackRecord, model: str, whose: str, run: ForecastRun) -> Fact:
    if _miss_column(record) == "ae_median" and run.kind.is_count:
        return Fact(fixed(record.scores["ae_median"][model], 1), f"average miss{whose} per {run.period}")
    return Fact(percent(record.scores["median_ape"][model] / 100, 0), f"typical miss{whose}")


def _plot(record: TrackRecord, view: RunView) -> list[Plot]:
    """Chart past forecasts of the sum or, if that was seldom made, of the largest location."""
    scored, period = record.backtest.scored, view.run.period
    # Few outcomes lie far ahead in a short record.
    horizons = record.scored.keys.groupby("horizon")["reference_date"].nunique()
    horizon = int(max(horizons[horizons >= MIN_POINTS].loc[:SHOWN_HORIZON].index, default=horizons.idxmax()))
    points = {
        name: scored.forecasts.at(level) for name, level in {"low": 0.05, "median": 0.5, "high": 0.95}.items()
    }
    rows = scored.keys.assign(observed=scored.observed, **points).dropna(subset=["observed", "median"])
    rows = rows[
        (rows["model_id"] == record.model) & (rows["target"] == "incident") & (rows["horizon"] == horizon)
    ]
    sizes = rows.groupby("location", observed=True)["observed"].agg(["size", "sum"])
    location = sizes.sort_values(["size", "sum"]).index[-1]
    members = (
        tuple(name for name in record.backtest.outcomes.locations if name != ALL) if location == ALL else ()
    )
    place = AreaView(view, Area(ALL, location, members or (location,)))
    if place.area.lacking(view.run.primary_forecast):
        return []
    rows = rows[rows["location"] == location].sort_values("target_end_date")
    rows = rows.set_axis(pd.PeriodIndex(rows["target_end_date"], freq=view.reported.periods.freq))
    is_shown = view.reported.periods >= record.backtest.origins[0] - 2
    happened = Bounded(*(part[is_shown] for part in view.reported.by_period(place.area.members)))
    layers = [
        *recorded_layers("What happened", view.reported.periods[is_shown], happened, view.decimals),
        Line("This method", rows["median"], BLUE, "points"),
        Band("Its 90% range", rows["low"], rows["high"], opacity=0.2),
    ]
    where = f" in {record.locations} locations together" if location == ALL else f" in {location}"
    caption = (
        f"{view.measure}{where if record.of_locations > 1 else ''}, and what had been forecast "
        f"{counted(horizon, period)} earlier."
    )
    return [Plot(caption, layers, number=lambda value: fixed(value, view.decimals), height=200)]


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
