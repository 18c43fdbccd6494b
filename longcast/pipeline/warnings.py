"""What a reader should know before trusting a forecast."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import counted, listing
from longcast._core.notices import Notices
from longcast.pipeline.run import ForecastRun

MIN_PERIODS = 6


def forecast_notices(run: ForecastRun) -> Notices:
    """Gather what is missing, the reasons for care, and what the models assumed."""
    samples = (sample for forecast in run.forecasts.values() for sample in forecast.samples.values())
    return (
        Notices(run.panel.notices)
        .problem(*_failures(run))
        .feed(*_both_ways(run))
        .banner(*_warnings(run))
        .note(*dict.fromkeys(text for sample in samples for text in sample.assumptions))
    )


def _failures(run: ForecastRun) -> list[str]:
    """Name the models and locations without a forecast, grouped by reason."""
    several = len(run.panel.counts.locations) > 1
    places = defaultdict(list)
    for failure in run.failures:
        if not (several and failure.location == ALL):
            places[f"{failure.model_id} gave no forecast", failure.reason].append(failure.location)
    for name, forecast in run.forecasts.items():
        for location, sample in forecast.samples.items():
            for member in sample.lacking:
                places[f"{name} lacked a member", member].append(location)
    found = [
        f"{what}{f' for {listing(at, 5)}' if several else ''}: {why.rstrip('.')}."
        for (what, why), at in places.items()
    ]
    if len(found) > 6:
        found[5:] = [f"failures.csv has {len(found) - 5} more reasons."]
    return found


def _both_ways(run: ForecastRun) -> Iterator[str]:
    """Yield the forecast with and without its surprising rises."""
    if run.without_rises is None:
        return
    span = counted(run.panel.horizon, run.period)
    over_periods = np.sum if run.kind.is_count else np.mean
    over_locations = np.sum if run.kind.adds_over_locations else np.mean
    figures = (
        np.median(over_periods(over_locations(forecast.paths, axis=0), axis=1))
        for forecast in (run.primary_forecast, run.without_rises)
    )
    kept, left_out = (f"{float(f'{figure:.2g}'):,.10g}" for figure in figures)
    yield (
        f"With the rise, {run.noun} {'come to' if run.kind.is_count else 'average'} roughly {kept} over the "
        f"{span} of the forecast. Without it, the figure would be roughly {left_out}."
    )


def _warnings(run: ForecastRun) -> Iterator[str]:
    """Yield warnings about a stale, all-zero or very short target."""
    options, period = run.options, run.period
    looks_back = options.origin is not None or run.panel.as_of is not None or options.simulated
    if not looks_back and calendar.last_day(run.primary_forecast.periods[-1]) < run.today:
        counts = run.noun if run.task.archive.target else run.driver_noun
        yield (
            f"Every {period} of this forecast has passed, since the counts of {counts} end with "
            f"{calendar.period_label(run.panel.origin)}. To plan ahead, add newer counts."
        )
    if run.task.risk and run.task.risk.simulated and not options.simulated:
        yield "The risks in this forecast come from simulated people, or from a model that was trained on them."
    if not run.task.archive.target:
        return
    recorded = run.observed.dropna(how="all")
    if not recorded.any(axis=None):
        yield (
            f"Every count of {run.noun} is 0, so the forecast is close to 0 too. If they were not recorded, "
            "it says nothing about the need."
        )
    elif len(recorded) < MIN_PERIODS:
        yield (
            f"This forecast rests on only {counted(len(recorded), period)} of {run.noun}. Treat it as a "
            "rough guide, and add earlier counts if you have them."
        )
