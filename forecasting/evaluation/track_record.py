"""How the live forecast's method did at recent origins, on the user's own data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts.feed import Feed, last_known
from longcast._core.errors import InputError
from longcast._core.options import Workers
from longcast._core.risk import Risk
from longcast._core.seeds import generator
from longcast._forecasting.evaluation.backtest import (
    USUAL_HISTORY,
    Backtest,
    Outcomes,
    Replay,
    failed,
    replay,
    replay_all,
)
from longcast._forecasting.evaluation.scoring import Scored
from longcast._forecasting.history import History
from longcast._forecasting.inputs.task import STILL_FILLING, Panel, Task
from longcast._forecasting.model import Model
from longcast._forecasting.models.flat import Flat

QUICK_SIZE, SLOW_SIZE = (12, 12), (6, 2)  # origins, locations
SPAN = {"month": 12, "week": 48}  # the periods that the origins are spread over
MIN_ORIGINS = 3


@dataclass(frozen=True, kw_only=True)
class TrackRecord:
    model: str
    backtest: Backtest  # of the model and `flat`
    scored: Scored  # the forecasts of single periods that both made, without the sum over locations
    locations: int  # replayed
    of_locations: int
    lead: int  # periods by which the driver runs past the origin, live and in each replay
    without_delay: bool  # the user's delay was fitted on records later than the replays

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By model, with the columns of a backtest's scores."""
        return self.scored.table().set_index("model_id")

    @property
    def table(self) -> pd.DataFrame:
        """Each past forecast, beside its outcome and its scores."""
        return self.scored.joined()


@dataclass(frozen=True)
class _Leads:
    """How far the live forecast's inputs run past its origin."""

    series: Mapping[tuple[str, str], int]  # in periods, by location and column
    risk: pd.Timedelta

    @classmethod
    def of(cls, task: Task, panel: Panel, histories: Sequence[History]) -> "_Leads":
        counts = panel.counts
        rows, start = (
            pd.Index(counts.locations).get_indexer([one.location for one in histories]),
            counts.periods[0],
        )
        # An unfinished period is an estimate in a history, and no lead.
        series = {
            (history.location, name): start.ordinal + int(last) - panel.origin.ordinal
            for history, row in zip(histories, rows, strict=True)
            for name, values in history.covariates.items()
            if (
                last := last_known(
                    (values[: len(counts.periods)] + counts.series[name][row, : len(values)])[None]
                )[0]
            )
            >= 0
        }
        latest = task.risk.known_on(panel.as_of)["available_date"].max() if task.risk else pd.NaT
        end = pd.Timestamp(calendar.last_day(panel.origin))
        return cls(series, (latest if latest > end else end) - end)

    def longest(self, column: str | None) -> int:
        return max((lead for (_, name), lead in self.series.items() if name == column), default=0)

    def cut(self, history: History, origin: pd.Period) -> History:
        positions = history.start.ordinal + np.arange(len(history.target) + history.horizon) - origin.ordinal
        covariates = {
            name: np.where(positions <= self.series.get((history.location, name), -np.inf), values, np.nan)
            for name, values in history.covariates.items()
        }
        return replace(history, covariates=covariates).with_drivers(history.driver_names)


def _first_report(feed: Feed, day: date) -> date:
    """Return when the feed first reached this day, or the day itself if it never has."""
    ends = feed.ends[feed.step]
    reported = ends if feed.release is None else feed.release.astype(ends.dtype)
    reaching = reported[(ends >= np.datetime64(day)) & (reported >= ends)]
    return reaching.min().item() if len(reaching) else day


def _rewound(task: Task, leads: _Leads, live: date, origin: pd.Period) -> tuple[Task, date]:
    """Return each input as it stood when it first reached as far past this origin as it does past the live one."""
    feeds, days = [], []
    for feed in task.archive.feeds:
        lead = max(0, leads.longest(feed.series))
        days.append(min(live, _first_report(feed, calendar.last_day(origin + lead))))
        feeds.append(feed if feed.release is None else feed.where(feed.release <= np.datetime64(days[-1])))
    risk_day = calendar.last_day(origin) + leads.risk
    risk = Risk(task.risk.known_on(risk_day)) if task.risk else None
    as_of = min(live, max(*days, risk_day))
    return replace(task, archive=replace(task.archive, feeds=feeds), risk=risk), as_of


def _replay_origin(
    task: Task,
    models: Sequence[Model],
    leads: _Leads,
    live: date,
    outcomes: Outcomes,
    jobs: int | None,
    origin: pd.Period,
) -> Replay:
    task, as_of = _rewound(task, leads, live, origin)
    try:
        panel = task.panel(origin, as_of)
    except InputError as error:
        return failed(models, origin, task.horizon, outcomes, str(error))
    histories = [leads.cut(history, origin) for history in panel.histories]
    return replay(models, replace(panel, histories=histories), task.seed, outcomes, jobs)


def _outcomes(panel: Panel, histories: Sequence[History]) -> Outcomes:
    """Return the target as the live forecast took it, less the counts that are suppressed or still filling in."""
    periods = pd.period_range(histories[0].start, panel.origin)
    values = np.full((len(histories), len(periods)), np.nan)
    for row, history in zip(values, histories, strict=True):
        filling = False if history.growth is None else history.growth > STILL_FILLING
        hidden = False if history.suppressed is None else history.suppressed > 0
        row[: len(history.target)] = np.where(filling | hidden, np.nan, history.target)
    return Outcomes.of(periods, [history.location for history in histories], values, panel.kind)


def _origins(known: pd.PeriodIndex, most: int) -> pd.PeriodIndex:
    if len(known) <= USUAL_HISTORY:
        return known[:0]
    usable = pd.period_range(known[USUAL_HISTORY - 1], known[-1] - 1)[-SPAN[calendar.period_name(known)] :]
    return usable[:: -max(1, len(usable) // most)][:most][::-1]


def _made_by_all(scored: Scored) -> Scored:
    if not len(scored):
        return scored
    return scored.where(np.isfinite(scored.by_task()).all(axis=1)[scored.tasks])


def track_record(
    task: Task, panel: Panel, model: Model, workers: Workers | None = None
) -> TrackRecord | None:
    """Replay `model` and `flat` as the live `panel` was made. None where there is too little history."""
    if task.archive.target is None or not panel.histories:
        return None
    most_origins, most_locations = QUICK_SIZE if model.is_quick else SLOW_SIZE
    sample = generator(task.seed, "track record").permutation(len(panel.histories))[:most_locations]
    histories = [panel.histories[i] for i in sorted(sample)]
    outcomes = _outcomes(panel, histories)
    origins = _origins(outcomes.known, most_origins)
    if len(origins) < MIN_ORIGINS:
        return None
    through = task.delay.data_through if task.delay else None
    without_delay = through is not None and through > calendar.last_day(origins[0])
    archive = task.archive.subset([history.location for history in histories])
    past = replace(task, archive=archive, delay=None if without_delay else task.delay)
    models = [model] if model.name == Flat.name else [model, Flat()]
    leads = _Leads.of(task, panel, histories)
    work = partial(_replay_origin, past, models, leads, panel.as_of or date.today(), outcomes)
    backtest = replay_all(work, models, origins, outcomes, workers or Workers())
    scored = backtest.scored
    scored = _made_by_all(scored.where((scored.keys["target"] == "incident") & ~scored.is_sum))
    if scored.keys["reference_date"].nunique() < MIN_ORIGINS:
        return None
    lead = leads.longest(archive.driver)
    return TrackRecord(
        model=model.name,
        backtest=backtest,
        scored=scored,
        locations=len(histories),
        of_locations=len(panel.counts.locations),
        lead=lead,
        without_delay=without_delay,
    )
