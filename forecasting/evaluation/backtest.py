"""Replay models at past origins, each on what was known then."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property, partial

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts import ALL, Counts
from longcast._core.counts.archive import Kind
from longcast._core.delay import Delay
from longcast._core.errors import InputError, counted, listing
from longcast._core.notices import Notices
from longcast._core.options import Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._forecasting.driven_model import DrivenModel
from longcast._forecasting.evaluation.quantiles import DECIMALS, Quantiles
from longcast._forecasting.evaluation.scoring import Scored
from longcast._forecasting.forecast import LEVELS, TARGETS, Failure, Forecast, run_model
from longcast._forecasting.inputs.task import Panel, Task
from longcast._forecasting.model import Model

MAX_FORECASTS = 5_000_000  # models × origins × locations × targets × horizons
MANY_FITS = 3_000  # models × origins × locations that take seconds, even with the quickest models
FEW_ORIGINS = 3  # too few to share out among workers
USUAL_ORIGINS = 24
USUAL_HISTORY = 6  # periods of the target up to the first origin


@dataclass(frozen=True)
class Outcomes:
    """What happened, with a last location `all` if there are several that add up."""

    periods: pd.PeriodIndex
    locations: tuple[str, ...]
    values: np.ndarray  # location × period, NaN where unknown
    kind: Kind

    @classmethod
    def of(
        cls, periods: pd.PeriodIndex, locations: Sequence[str], values: np.ndarray, kind: Kind
    ) -> "Outcomes":
        if len(locations) > 1 and kind.adds_over_locations:
            locations, values = (*locations, ALL), np.vstack([values, values.sum(axis=0)])
        return cls(periods, tuple(locations), values, kind)

    @classmethod
    def reported(cls, task: Task, counts: Counts) -> "Outcomes":
        """Take the target in `counts`, where it is neither suppressed nor still filling in."""
        if task.archive.target is None:
            raise InputError(
                f"There are no outcomes to score against. Name their column with {option('target')}."
            )
        return cls.of(counts.periods, counts.locations, task.outcomes(counts), task.kind)

    @property
    def known(self) -> pd.PeriodIndex:
        return self.periods[np.isfinite(self.values).any(axis=0)]

    def between(self, places: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return each place's sum from one period to another, given as ordinals. NaN if any is unknown."""
        first, last = first - self.periods[0].ordinal, last - self.periods[0].ordinal
        inside = (places >= 0) & (first >= 0) & (first <= last) & (last < len(self.periods))
        inside &= self.kind.is_count | (first == last)
        sums = np.where(inside, 0.0, np.nan)
        # Differences of running totals would be off by rounding, enough to miss an interval's end.
        for step in range((last - first)[inside].max(initial=-1) + 1):
            rows = np.flatnonzero(inside & (first + step <= last))
            sums[rows] += self.values[places[rows], first[rows] + step]
        return sums


def unscored_notes(task: Task, counts: Counts) -> list[str]:
    """Say which of the target's values are no outcomes."""
    immature, unit = task.is_immature(counts), calendar.period_name(counts.periods)
    hidden = np.isfinite(task.reported_target(counts)) & np.isnan(task.outcomes(counts)) & ~immature
    notes = []
    if immature.any():
        filling = listing(map(calendar.period_label, counts.periods[immature.any(axis=0)]), 4)
        notes.append(f"The figures for {filling} are still filling in, so they were not scored as outcomes.")
    if hidden.any():
        notes.append(
            f"{counted(hidden.sum(), unit)} with a suppressed count went unscored, with every total and sum that "
            "holds one. The scores therefore say little about the smallest counts."
        )
    return notes


@dataclass(frozen=True)
class Replay:
    """Every model at one origin."""

    quantiles: np.ndarray  # model × location × target × horizon × level, NaN where it failed
    failures: Sequence[Failure]
    notices: Notices = field(default_factory=Notices)  # about the data as they stood
    # Each with its model's name: what it assumed, and the members that it lacked.
    assumptions: Sequence[tuple[str, str]] = ()
    has_risk: bool = False


@dataclass(frozen=True, kw_only=True)
class Backtest:
    models: tuple[str, ...]
    origins: pd.PeriodIndex
    outcomes: Outcomes
    quantiles: np.ndarray  # model × origin × location × target × horizon × level, NaN where it failed
    failures: Sequence[Failure]
    notices: Notices
    assumptions: Sequence[tuple[str, str]]
    origins_with_risk: int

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
            origins_with_risk=sum(replay.has_risk for replay in replays),
        )

    @property
    def horizon(self) -> int:
        return int(self.quantiles.shape[-2])

    @property
    def own_failures(self) -> list[Failure]:
        """The failures, without those of the sum, which only repeat a location's."""
        several = len(self.outcomes.locations) > 1
        return [failure for failure in self.failures if not (several and failure.location == ALL)]

    @cached_property
    def forecasts(self) -> Quantiles:
        return Quantiles.from_grid(self.models, self.origins, self.outcomes.locations, self.quantiles)

    @cached_property
    def observed(self) -> np.ndarray:
        """The outcome of each of `forecasts`, or NaN."""
        origin, location, target, step = np.indices(self.quantiles.shape[1:-1], np.int32).reshape(4, -1)
        start = self.origins.asi8[origin] + 1
        first = np.where(target == TARGETS.index("total"), start, start + step)
        return np.tile(self.outcomes.between(location, first, start + step), len(self.models))

    @cached_property
    def scored(self) -> Scored:
        return Scored.of(self.forecasts, self.observed)

    def check_scored(self, remedy: str) -> None:
        if not np.isfinite(self.observed + self.forecasts.at(0.5)).any():
            cause = f": {self.own_failures[-1].reason.rstrip('.')}" if self.own_failures else ""
            raise InputError(f"No forecast with a known outcome could be made{cause}. {remedy}")


def _blank(models: Sequence[Model], outcomes: Outcomes, horizon: int) -> np.ndarray:
    targets = len(TARGETS) if outcomes.kind.is_count else 1
    return np.full((len(models), len(outcomes.locations), targets, horizon, len(LEVELS)), np.nan)


def replay(
    models: Sequence[Model],
    panel: Panel,
    seed: int,
    outcomes: Outcomes,
    jobs: int | None = 1,
    watch: Callable[[Forecast], None] | None = None,
) -> Replay:
    """Run every model on one panel. `watch` sees each forecast before its paths are let go."""
    quantiles, places = _blank(models, outcomes, panel.horizon), pd.Index(outcomes.locations)
    failures: list[Failure] = []
    assumptions: list[tuple[str, str]] = []
    for model, found in zip(models, quantiles, strict=True):
        forecast = run_model(model, panel, seed, Workers(jobs))
        # Rounded as in quantiles.csv, so that scoring that file gives the same figures.
        found[places.get_indexer(list(forecast.by_location))] = forecast.quantiles.round(DECIMALS)
        failures += forecast.failures
        if watch:
            watch(forecast)
        samples = forecast.samples.values()
        texts = [text for sample in samples for text in sample.assumptions]
        texts += [f"At times it lacked {member}" for sample in samples for member in sample.lacking]
        assumptions += [(model.name, text) for text in dict.fromkeys(texts)]
    # What was wrong with a feed at a past origin needs no decision today.
    notices = Notices().note(*panel.notices.banners, *panel.notices.notes)
    return Replay(
        quantiles, failures, notices, assumptions, any(one.risk is not None for one in panel.histories)
    )


def failed(
    models: Sequence[Model], origin: pd.Period, horizon: int, outcomes: Outcomes, reason: str
) -> Replay:
    day = pd.Timestamp(calendar.last_day(origin))
    failures = [Failure(model.name, place, day, reason) for model in models for place in outcomes.locations]
    return Replay(_blank(models, outcomes, horizon), failures)


def as_of_date(origin: pd.Period, gap: int) -> date:
    return calendar.last_day(origin) + timedelta(days=gap)


def replay_all(
    work: Callable[[int | None, pd.Period], Replay],
    models: Sequence[Model],
    origins: pd.PeriodIndex,
    outcomes: Outcomes,
    workers: Workers,
    progress: Progress | None = None,
) -> Backtest:
    """Share out the origins, or else keep them here and let `work` share out each one's locations."""
    # Batched models use threads, which cost neither a start nor a copy of the data.
    is_local = len(origins) <= FEW_ORIGINS or all(model.is_batched for model in models)
    inner, outer = (workers.jobs, Workers(1)) if is_local and not workers.scheduler else (1, workers)
    is_long = len(models) * len(origins) * len(outcomes.locations) >= MANY_FITS
    # Latest first: the first items set the expected pace, and an early origin may fail at once.
    replays = list(parallel_map(partial(work, inner), list(origins[::-1]), outer, progress, is_long=is_long))
    return Backtest.of([model.name for model in models], origins, outcomes, replays[::-1])


def _replay_origin(
    task: Task,
    models: Sequence[Model],
    gap: int,
    delays: Mapping[pd.Period, Delay | None],
    outcomes: Outcomes,
    jobs: int | None,
    origin: pd.Period,
) -> Replay:
    as_of = as_of_date(origin, gap)
    try:
        panel = replace(task, delay=delays.get(origin, task.delay)).panel(origin, as_of)
    except InputError:
        reason = f"no counts up to the origin had been reported by {calendar.day_label(as_of)}"
        return failed(models, origin, task.horizon, outcomes, reason)
    return replay(models, panel, task.seed, outcomes, jobs)


def run_backtest(
    task: Task,
    models: Sequence[Model],
    origins: pd.PeriodIndex,
    *,
    gap: int = 0,
    delays: Mapping[pd.Period, Delay | None] | None = None,
    workers: Workers | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """Forecast from each origin as of `gap` days after its end, with its own of `delays` if it has one."""
    task.check_as_of(as_of_date(origins[0], gap))
    latest = task.counts()
    outcomes = Outcomes.reported(task, latest)
    size = len(models) * len(origins) * len(outcomes.locations) * len(TARGETS) * task.horizon
    if size > MAX_FORECASTS:
        raise InputError(
            f"This backtest would hold {size:,} forecasts, and the limit is {MAX_FORECASTS:,}. Run fewer "
            f"models, a later {option('first_origin')} or a larger {option('step')}, or pick locations with "
            f"{option('only')}."
        )
    work = partial(_replay_origin, task, models, gap, delays or {}, outcomes)
    backtest = replay_all(work, models, origins, outcomes, workers or Workers(), progress)
    notices = Notices().banner(*latest.notices.banners)
    notices.note(*(text for text in backtest.notices.notes if text not in notices.banners))
    notices.note(
        "Each forecast saw the release that existed on its as-of date. Outcomes are from the latest release."
        if task.archive.has_releases
        else "The counts have no as_of column, so each forecast saw today's figures for its past. If they were "
        "revised, real forecasts may have done worse.",
        *unscored_notes(task, latest),
    )
    if task.risk and not backtest.origins_with_risk:
        notices.banner(
            "No risk was used: none was available at any origin, so this backtest says nothing about them. Check "
            f"their available_date, or choose a later {option('last_origin')}."
        )
    elif task.risk and backtest.origins_with_risk < len(origins):
        notices.note(
            f"Risks were available at only {backtest.origins_with_risk} of the {len(origins)} origins."
        )
    for model in (model for model in models if isinstance(model, DrivenModel)):
        if model.own_risk and model.own_risk.known_on(as_of_date(origins[-1], gap)).empty:
            notices.banner(f"No risk of {model.name} was used: none was available at any origin.")
    return replace(backtest, notices=notices)


def choose_origins(
    task: Task, first: pd.Period | None = None, last: pd.Period | None = None, step: int = 1, gap: int = 0
) -> pd.PeriodIndex:
    """Choose the origins: by default the latest `USUAL_ORIGINS` with some history and an outcome."""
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
    """Return, for each file of releases of the target, the first origin that sees one."""
    feeds = [feed for feed in task.archive.feeds if feed.series == task.archive.target]
    days: list[date] = [releases[0].astype(date) for feed in feeds if (releases := feed.releases(date.max))]
    return [task.archive.period(day - timedelta(days=gap)) for day in days]
