"""Replay models at past origins, each on what was known then."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property, partial

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts import ALL, Counts
from longcast._core.errors import FitError, InputError
from longcast._core.notices import Notices
from longcast._core.options import Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._forecasting.evaluation.quantiles import DECIMALS, Quantiles
from longcast._forecasting.evaluation.scoring import Scored
from longcast._forecasting.forecast import LEVELS, TARGETS, Failure, run_model
from longcast._forecasting.inputs.task import Panel, Task
from longcast._forecasting.model import Model

MAX_FORECASTS = 5_000_000  # models × origins × locations × targets × horizons
MANY_FITS = 3_000  # models × origins × locations that take seconds, even with the quickest models
STILL_FILLING = 0.05  # a period expected to grow by more is not yet a fair outcome
FEW_ORIGINS = 3  # too few to share out among workers
USUAL_ORIGINS = 24
USUAL_HISTORY = 6  # periods of the target up to the first origin


@dataclass(frozen=True)
class Outcomes:
    """What happened, with a last location `all` if there are several."""

    periods: pd.PeriodIndex
    locations: tuple[str, ...]
    values: np.ndarray  # location × period, NaN where unknown

    @classmethod
    def of(cls, periods: pd.PeriodIndex, locations: Sequence[str], values: np.ndarray) -> "Outcomes":
        if len(locations) == 1:
            return cls(periods, tuple(locations), values)
        return cls(periods, (*locations, ALL), np.vstack([values, values.sum(axis=0)]))

    @classmethod
    def reported(cls, task: Task, counts: Counts) -> "Outcomes":
        """The target in `counts`, less the periods that the user says are still filling in."""
        if task.archive.target is None:
            raise InputError(
                f"There are no outcomes to score against. Name their column with {option('target')}."
            )
        values = task.reported_target(counts)
        known = np.flatnonzero(np.isfinite(values).any(axis=0))
        if task.incomplete and len(known):
            values[:, max(0, known[-1] + 1 - task.incomplete) :] = np.nan
        return cls.of(counts.periods, counts.locations, values)

    @property
    def known(self) -> pd.PeriodIndex:
        return self.periods[np.isfinite(self.values).any(axis=0)]

    def between(self, places: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Each place's sum from one period to another, given as ordinals. NaN if any is unknown."""
        first, last = first - self.periods[0].ordinal, last - self.periods[0].ordinal
        inside = (places >= 0) & (first >= 0) & (first <= last) & (last < len(self.periods))
        sums = np.where(inside, 0.0, np.nan)
        # Differences of running totals would be off by rounding, enough to miss an interval's end.
        for step in range((last - first)[inside].max(initial=-1) + 1):
            rows = np.flatnonzero(inside & (first + step <= last))
            sums[rows] += self.values[places[rows], first[rows] + step]
        return sums


@dataclass(frozen=True)
class Replay:
    """Every model at one origin."""

    quantiles: np.ndarray  # model × location × target × horizon × level, NaN where it failed
    failures: Sequence[Failure]
    notices: Notices = field(default_factory=Notices)  # about the data as they stood
    # Each with its model's name: what it assumed, and the members that it lacked.
    assumptions: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True, kw_only=True)
class Backtest:
    models: tuple[str, ...]
    origins: pd.PeriodIndex
    outcomes: Outcomes
    quantiles: np.ndarray  # model × origin × location × target × horizon × level, NaN where it failed
    failures: Sequence[Failure]
    notices: Notices
    assumptions: Sequence[tuple[str, str]]

    @classmethod
    def of(
        cls, models: Sequence[str], origins: pd.PeriodIndex, outcomes: Outcomes, replays: Sequence[Replay]
    ) -> "Backtest":
        return cls(
            models=tuple(models),
            origins=origins,
            outcomes=outcomes,
            quantiles=np.stack([replay.quantiles for replay in replays], axis=1),
            failures=[failure for replay in replays for failure in replay.failures],
            notices=replays[-1].notices,
            assumptions=list(dict.fromkeys(pair for replay in replays for pair in replay.assumptions)),
        )

    @property
    def horizon(self) -> int:
        return int(self.quantiles.shape[-2])

    @property
    def own_failures(self) -> list[Failure]:
        """Without those of the sum, which only repeat a location's."""
        several = len(self.outcomes.locations) > 1
        return [failure for failure in self.failures if not (several and failure.location == ALL)]

    @cached_property
    def forecasts(self) -> Quantiles:
        return Quantiles.from_grid(self.models, self.origins, self.outcomes.locations, self.quantiles)

    @cached_property
    def scored(self) -> Scored:
        _, origin, location, target, step = np.indices(self.quantiles.shape[:-1], np.int32).reshape(5, -1)
        start = self.origins.asi8[origin] + 1
        first = np.where(target == TARGETS.index("total"), start, start + step)
        return Scored.of(self.forecasts, self.outcomes.between(location, first, start + step))


def replay(
    models: Sequence[Model], panel: Panel, seed: int, locations: Sequence[str], jobs: int | None = 1
) -> Replay:
    quantiles = np.full((len(models), len(locations), len(TARGETS), panel.horizon, len(LEVELS)), np.nan)
    failures: list[Failure] = []
    assumptions: dict[tuple[str, str], None] = {}
    for model, found in zip(models, quantiles, strict=True):
        try:
            forecast = run_model(model, panel, seed, Workers(jobs))
        except FitError as error:
            failures += failed([model], panel.origin, panel.horizon, locations, str(error)).failures
            continue
        # Rounded as in quantiles.csv, so that scoring that file gives the same figures.
        found[pd.Index(locations).get_indexer(list(forecast.by_location))] = forecast.quantiles.round(
            DECIMALS
        )
        failures += forecast.failures
        for sample in forecast.samples.values():
            texts = [*sample.assumptions, *(f"At times it lacked {member}" for member in sample.lacking)]
            assumptions |= dict.fromkeys((model.name, text) for text in texts)
    return Replay(
        quantiles, failures, Notices().note(*panel.notices.banners, *panel.notices.notes), list(assumptions)
    )


def failed(
    models: Sequence[Model], origin: pd.Period, horizon: int, locations: Sequence[str], reason: str
) -> Replay:
    day = pd.Timestamp(calendar.last_day(origin))
    return Replay(
        np.full((len(models), len(locations), len(TARGETS), horizon, len(LEVELS)), np.nan),
        [Failure(model.name, location, day, reason) for model in models for location in locations],
    )


def as_of_date(origin: pd.Period, gap: int) -> date:
    return calendar.last_day(origin) + timedelta(days=gap)


def _replay_origin(
    task: Task,
    models: Sequence[Model],
    gap: int,
    locations: Sequence[str],
    item: tuple[pd.Period, int | None],
) -> Replay:
    origin, jobs = item
    try:
        panel = task.panel(origin, as_of_date(origin, gap))
    except InputError:
        reason = (
            f"no counts up to the origin had been reported by {calendar.day_label(as_of_date(origin, gap))}"
        )
        return failed(models, origin, task.horizon, locations, reason)
    return replay(models, panel, task.seed, locations, jobs)


def run_backtest(
    task: Task,
    models: Sequence[Model],
    origins: pd.PeriodIndex,
    gap: int = 0,
    workers: Workers | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """Each origin's as-of date is `gap` days after its end. Outcomes come from the latest release."""
    task.check_as_of(as_of_date(origins[0], gap))
    latest = task.counts()
    outcomes = Outcomes.reported(task, latest)
    fits = len(models) * len(origins) * len(outcomes.locations)
    size = fits * len(TARGETS) * task.horizon
    if size > MAX_FORECASTS:
        raise InputError(
            f"This backtest would hold {size:,} forecasts, and the limit is {MAX_FORECASTS:,}. Run fewer "
            f"models, a later {option('first_origin')} or a larger {option('step')}, or pick locations with "
            f"{option('only')}."
        )
    work = partial(_replay_origin, task, models, gap, outcomes.locations)
    is_long = fits >= MANY_FITS and len(origins) > FEW_ORIGINS
    # Latest first: the first items set the expected pace, and an early origin may fail at once.
    items = _with_jobs(origins[::-1], workers or Workers(), is_long)
    replays = list(parallel_map(work, items, workers, progress, is_long=is_long))
    backtest = Backtest.of([model.name for model in models], origins, outcomes, replays[::-1])
    notes = [*latest.notices.banners, *backtest.notices.notes, *_release_notes(task, latest)]
    return replace(backtest, notices=Notices().note(*notes))


def _with_jobs(
    origins: pd.PeriodIndex, workers: Workers, is_long: bool
) -> list[tuple[pd.Period, int | None]]:
    """The origins that `parallel_map` keeps in this process may share out their locations instead."""
    if workers.scheduler or is_long:
        return [(origin, 1) for origin in origins]
    kept = 2 if len(origins) > FEW_ORIGINS else len(origins)
    return [(origin, workers.jobs if at < kept else 1) for at, origin in enumerate(origins)]


def _release_notes(task: Task, latest: Counts) -> list[str]:
    if not task.archive.has_releases:
        return [
            "The counts have no as_of column, so each forecast saw today's figures for its past. If they were "
            "revised, real forecasts may have done worse."
        ]
    notes = [
        "Each forecast saw the release that existed on its as-of date. Outcomes are from the latest release."
    ]
    if latest.growth.max(initial=0) > STILL_FILLING and not task.incomplete:
        notes.append(
            f"The latest outcomes are still filling in. {option('incomplete')} N leaves the last N unscored."
        )
    return notes


def choose_origins(
    task: Task, first: pd.Period | None = None, last: pd.Period | None = None, step: int = 1, gap: int = 0
) -> pd.PeriodIndex:
    """By default the latest `USUAL_ORIGINS` that have some history before them and an outcome after."""
    known = Outcomes.reported(task, task.counts()).known
    if len(known) < 3:
        raise InputError(
            f"A backtest needs at least 3 complete {calendar.period_name(known)}s of '{task.archive.target}', "
            f"and there are {len(known)}. Give a longer series, or check {option('since')} and {option('incomplete')}."
        )
    span = f"'{task.archive.target}' is known {calendar.span_label(known[0], known[-1])}"
    last = known[-1] - 1 if last is None else min(last, known[-1])
    if last < known[0] or (first is not None and first >= known[-1]):
        raise InputError(
            f"No origin has both a past and an outcome: {span}. Change {option('first_origin')} or "
            f"{option('last_origin')}."
        )
    if first is not None and first > last:
        raise InputError(f"{option('first_origin')} comes after {option('last_origin')}. Swap them.")
    if first is not None:
        return pd.period_range(first, last)[::step]
    earliest = max([known[min(USUAL_HISTORY, len(known)) - 1], *_first_released(task, gap)])
    return pd.period_range(min(earliest, last), last)[::-step][:USUAL_ORIGINS][::-1]


def _first_released(task: Task, gap: int) -> list[pd.Period]:
    """For each file of releases of the target, the first origin that sees one."""
    feeds = [feed for feed in task.archive.feeds if feed.series == task.archive.target]
    days: list[date] = [releases[0].astype(date) for feed in feeds if (releases := feed.releases(date.max))]
    return [task.archive.period(day - timedelta(days=gap)) for day in days]
