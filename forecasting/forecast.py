"""Run a model on every location, and read results off its paths."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts.archive import ALL, Kind
from longcast._core.errors import FitError, listing
from longcast._core.options import Workers
from longcast._core.parallel import Progress, in_blocks, parallel_map
from longcast._core.seeds import generator
from longcast._forecasting.driven_model import DrivenModel
from longcast._forecasting.history import DRAWS, History
from longcast._forecasting.inputs.task import Panel
from longcast._forecasting.model import Model, Sample, attempt, checked_samples
from longcast._forecasting.pairing import pair

LEVELS = np.array([0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99])
TARGETS = ("incident", "total")
CHUNKS = 100  # enough to share out among workers, and few enough to cost nothing


@dataclass(frozen=True)
class Failure:
    model_id: str
    location: str
    reference_date: pd.Timestamp
    reason: str
    traceback: str = ""  # of an exception that the model did not mean to raise


def quantiles_of(paths: np.ndarray, levels: Sequence[float] | np.ndarray = LEVELS) -> np.ndarray:
    """Turn ... × draw × horizon into ... × horizon × level. `np.quantile` agrees, but is slower than sorting."""
    ordered = np.swapaxes(paths, -1, -2).copy(order="C")
    ordered.sort(axis=-1)
    rank = np.asarray(levels) * (ordered.shape[-1] - 1)
    below, above = (ordered[..., side(rank).astype(int)].astype(float) for side in (np.floor, np.ceil))
    return below + (rank - np.floor(rank)) * (above - below)


@dataclass(frozen=True)
class Forecast:
    """One model at one origin."""

    model: str
    origin: pd.Period
    locations: tuple[str, ...]  # those that were forecast
    paths: np.ndarray  # location × draw × horizon, paired across locations
    samples: Mapping[str, Sample]  # by location
    failures: Sequence[Failure]
    kind: Kind = Kind.COUNT
    jobs: int | None = None  # threads for reading figures off the paths

    @property
    def periods(self) -> pd.PeriodIndex:
        return calendar.following(self.origin, self.paths.shape[2])

    @property
    def targets(self) -> tuple[str, ...]:
        """Only counts have a total over periods."""
        return TARGETS if self.kind.is_count else TARGETS[:1]

    @cached_property
    def summed(self) -> np.ndarray:
        """Draw × horizon, over the locations that were forecast."""
        return self.paths.sum(axis=0, dtype=float)

    @cached_property
    def by_location(self) -> dict[str, np.ndarray]:
        """Each location's paths, and `all` if there are several, they add up and none failed."""
        paths = dict(zip(self.locations, self.paths, strict=True))
        has_sum = len(paths) > 1 and self.kind.adds_over_locations and not self.failures
        return {**paths, ALL: self.summed} if has_sum else paths

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Location (as in `by_location`) × target × horizon × level."""

        def of(paths: np.ndarray) -> np.ndarray:
            by_step = np.swapaxes(paths, 1, 2).copy()
            incident = quantiles_of(np.swapaxes(by_step, 1, 2))
            for step in range(1, by_step.shape[1]):  # several times faster than cumsum
                by_step[:, step] += by_step[:, step - 1]
            return np.stack([incident, quantiles_of(np.swapaxes(by_step, 1, 2))][: len(self.targets)], axis=1)

        blocks = in_blocks(lambda block: of(self.paths[block]), len(self.paths), self.jobs)
        if len(self.by_location) > len(self.paths):
            blocks.append(of(self.summed[None]))
        return np.concatenate(blocks or [of(self.paths)])


def _sample_chunk(
    model: Model, seed: int, origin: pd.Period, horizon: int, chunk: Sequence[History]
) -> list[Sample | FitError]:
    randoms = [generator(seed, history.location, origin.ordinal) for history in chunk]
    return [
        result
        if isinstance(result, FitError)
        else replace(result, paths=result.paths[:, -horizon:].astype(np.float32, copy=False))
        for result in checked_samples(model, chunk, randoms)
    ]


def _sample_all(
    model: Model,
    histories: Sequence[History],
    panel: Panel,
    seed: int,
    workers: Workers,
    progress: Progress | None,
) -> Iterable[Sample | FitError]:
    learnt = attempt(lambda: model.learn([model.view(history) for history in histories]))
    if isinstance(learnt, FitError):
        return [learnt] * len(histories)
    size = max(1, len(histories) // (1 if learnt.is_batched else CHUNKS))
    chunks = [histories[start : start + size] for start in range(0, len(histories), size)]
    work = partial(_sample_chunk, learnt, seed, panel.origin, panel.horizon)
    return (result for chunk in parallel_map(work, chunks, workers, progress) for result in chunk)


def _past_errors(histories: Sequence[History], samples: Iterable[Sample]) -> np.ndarray:
    """Return location × period of one-step errors on the log scale. Without fits, the last value is the fit."""
    length = max((len(history.target) for history in histories), default=0)
    observed, fitted = np.full((2, len(histories), length), np.nan)
    for row, (history, sample) in enumerate(zip(histories, samples, strict=True)):
        end = len(history.target)
        observed[row, :end] = history.target
        fitted[row, :end] = np.append(np.nan, history.target[:-1]) if sample.fitted is None else sample.fitted
    return np.log1p(observed) - np.log1p(np.maximum(fitted, 0))


def run_model(
    model: Model, panel: Panel, seed: int, workers: Workers | None = None, progress: Progress | None = None
) -> Forecast:
    """Sample every location, and pair the paths. A location that fails keeps its reason."""
    workers = workers or Workers()
    histories = model.histories(panel, seed) if isinstance(model, DrivenModel) else panel.histories
    errors = {location: FitError(reason) for location, reason in panel.unusable.items()}
    paths = np.empty((len(histories), DRAWS, panel.horizon), np.float32)
    samples: dict[str, Sample] = {}
    for history, result in zip(
        histories, _sample_all(model, histories, panel, seed, workers, progress), strict=True
    ):
        if isinstance(result, FitError):
            errors[history.location] = result
        else:
            paths[len(samples)] = result.paths
            samples[history.location] = replace(result, paths=paths[len(samples)])
    paths, kind = paths[: len(samples)], panel.kind
    past_errors = _past_errors([one for one in histories if one.location in samples], samples.values())
    pair(paths, past_errors, generator(seed, "pairing", panel.origin.ordinal), workers.jobs)
    if errors and len(panel.counts.locations) > 1 and kind.adds_over_locations:
        errors[ALL] = FitError(f"the sum would lack {listing(sorted(errors), 5)}")
    day = pd.Timestamp(calendar.last_day(panel.origin))
    failures = [
        Failure(model.name, location, day, str(error), "".join(getattr(error, "__notes__", ())))
        for location, error in errors.items()
    ]
    return Forecast(model.name, panel.origin, tuple(samples), paths, samples, failures, kind, workers.jobs)


def checked_sample(model: Model, history: History, random: np.random.Generator) -> Sample:
    (result,) = checked_samples(model, [history], [random])
    if isinstance(result, FitError):
        raise result
    return result
