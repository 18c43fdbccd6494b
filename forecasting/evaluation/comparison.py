"""The forecasting paper's comparison: the last periods are held out, and forecast from each origin in turn."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import FitError, InputError, MissingExtraError, listing
from longcast._core.options import Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._forecasting.evaluation.backtest import Backtest, Outcomes, Replay, replay
from longcast._forecasting.evaluation.comparison_design import OVERALL, ComparisonDesign
from longcast._forecasting.forecast import checked_sample
from longcast._forecasting.history import History
from longcast._forecasting.inputs.task import Panel, Task
from longcast._forecasting.model import Model, Sample
from longcast._forecasting.models.ensemble import Ensemble
from longcast._forecasting.models.regression import FEWEST_PERIODS

MAX_SIZE = 15_000  # variants × locations × held-out periods
WORTH_WORKERS = 600  # in the same units; below it, a worker's imports take longer than its fits


@dataclass(frozen=True)
class TrainingFit:
    fitted: np.ndarray  # by period of the counts, from their first
    statistics: Mapping[str, float]


@dataclass(frozen=True)
class Comparison:
    design: ComparisonDesign
    backtest: Backtest
    training: Panel  # at the first origin
    fits: Mapping[tuple[str, str], TrainingFit]  # by model and location, at the first origin


@dataclass(frozen=True, kw_only=True)
class _Once(Model):
    """A model at one origin, whose samples serve its own row and every ensemble that it is in."""

    model: Model
    optional: bool = False  # a missing extra is then its failure, and not the run's
    results: dict[str, Sample | str] = field(default_factory=dict)  # by location

    def learn(self, histories: Sequence[History]) -> Model:
        return replace(self, model=self.model.learn(histories))

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        if history.location not in self.results:
            try:
                self.results[history.location] = checked_sample(self.model, history, random)
            except (FitError, MissingExtraError) as error:
                if isinstance(error, MissingExtraError) and not self.optional:
                    raise
                self.results[history.location] = str(error)
        if isinstance(result := self.results[history.location], str):
            raise FitError(result)
        return result


def _groups(design: ComparisonDesign) -> Iterator[list[_Once]]:
    """Models to run together. Resuming lets go of the samples that no ensemble needs any more."""
    for model in design.singles:
        yield [_Once(name=model.name, model=model)]
    ensembles = []
    for variant in design.variants:
        members = [_Once(name=name, model=model, optional=True) for name, model in variant.members.items()]
        by_family = tuple(replace(member, name=member.model.name) for member in members)
        ensembles.append(_Once(name=variant.name, model=Ensemble(name=variant.name, members=by_family)))
        yield [*members, ensembles[-1]]
        for member in members:
            member.results.clear()
    if ensembles:
        yield [_Once(name=OVERALL, model=Ensemble(name=OVERALL, members=tuple(ensembles)))]


def _compare_at(
    design: ComparisonDesign, seed: int, locations: Sequence[str], panel: Panel
) -> tuple[Replay, dict[tuple[str, str], TrainingFit]]:
    replays, fits = [], dict[tuple[str, str], TrainingFit]()
    for models in _groups(design):
        replays.append(replay(models, panel, seed, locations))
        fits |= {
            (model.name, location): TrainingFit(sample.fitted, sample.statistics)
            for model in models
            for location, sample in model.results.items()
            if isinstance(sample, Sample) and sample.fitted is not None
        }
    joined = Replay(
        np.concatenate([part.quantiles for part in replays]),
        [failure for part in replays for failure in part.failures],
        replays[0].notes,
        [text for part in replays for text in part.caveats],
    )
    return joined, fits


def _held_out_panels(task: Task, known: pd.PeriodIndex) -> list[Panel]:
    unit, target = calendar.period_name(known), task.archive.target
    training = int((known <= known[-1] - task.horizon).sum()) if len(known) else 0
    if training < FEWEST_PERIODS:
        raise InputError(
            f"The comparison holds out the last {task.horizon} {unit}s of '{target}' and needs "
            f"{FEWEST_PERIODS} before them; there are {training}. Give a longer series or a shorter "
            f"{option('horizon')}, or check {option('since')}."
        )
    origins = pd.period_range(end=known[-1] - 1, periods=task.horizon)
    task.check_as_of(calendar.last_day(origins[0]))
    try:
        return [task.panel(origin) for origin in origins]
    except InputError as error:
        raise InputError(
            f"No release of the counts was out by the end of {calendar.period_label(origins[0])}, where training "
            f"ends. Give a shorter {option('horizon')}, or only the latest release without its as_of column."
        ) from error


def run_comparison(
    task: Task, design: ComparisonDesign, workers: Workers | None = None, progress: Progress | None = None
) -> Comparison:
    """`task.horizon` periods are held out."""
    outcomes = Outcomes.reported(task, task.archive.at())
    size = max(1, len(design.variants)) * len(task.archive.locations) * task.horizon
    if size > MAX_SIZE:
        raise InputError(
            f"{len(design.variants):,} variants × {len(task.archive.locations):,} locations × {task.horizon} "
            f"held-out periods is over the limit of {MAX_SIZE:,}. Pick locations with {option('only')}, or "
            f"fewer with {option('lag')}."
        )
    panels, workers = _held_out_panels(task, outcomes.known), workers or Workers()
    work = partial(_compare_at, design, task.seed, outcomes.locations)
    results = list(
        parallel_map(work, panels, workers if size > WORTH_WORKERS else replace(workers, jobs=1), progress)
    )
    replays = [replay for replay, _ in results]
    backtest = Backtest(
        tuple(design.names),
        pd.PeriodIndex([panel.origin for panel in panels]),
        outcomes,
        np.stack([replay.quantiles for replay in replays], axis=1),
        [failure for replay in replays for failure in replay.failures],
        replays[-1].notes,
        _merged([text for replay in replays for text in replay.caveats]),
    )
    return Comparison(design, backtest, panels[0], results[0][1])


def _merged(caveats: Sequence[str]) -> list[str]:
    """Each caveat once, after the names of the models that have it."""
    models = defaultdict(list)
    for caveat in dict.fromkeys(caveats):
        model, _, text = caveat.partition(": ")
        models[text].append(model)
    return [f"{listing(names, 3)}: {text}" for text, names in models.items()]
