"""Run a model on every location, and read results off its paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import FitError, MissingExtraError, listing
from longcast._core.options import Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._core.seeds import generator
from longcast._forecasting.history import DRAWS, History
from longcast._forecasting.inputs.task import Panel
from longcast._forecasting.model import Model, Sample
from longcast._forecasting.pairing import pair

LEVELS = np.array([0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99])
TARGETS = ("incident", "total")
MAX_COUNT = 1e12
CHUNKS = 100  # enough to share out among workers, and few enough to cost nothing


@dataclass(frozen=True)
class Failure:
    model_id: str
    location: str
    reference_date: pd.Timestamp
    reason: str


def quantiles_of(paths: np.ndarray, levels: Sequence[float] | np.ndarray = LEVELS) -> np.ndarray:
    """... × draw × horizon to ... × horizon × level. As `np.quantile`, which is slower than sorting."""
    ordered = np.sort(np.swapaxes(paths, -1, -2).copy(order="C"), axis=-1)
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

    @property
    def periods(self) -> pd.PeriodIndex:
        return calendar.following(self.origin, self.paths.shape[2])

    @cached_property
    def summed(self) -> np.ndarray:
        """Draw × horizon, over the locations that were forecast."""
        return self.paths.sum(axis=0, dtype=float)

    @cached_property
    def by_location(self) -> dict[str, np.ndarray]:
        """Each location's paths, and `all` if there are several and none failed."""
        paths = dict(zip(self.locations, self.paths, strict=True))
        return {**paths, ALL: self.summed} if len(paths) > 1 and not self.failures else paths

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Location (as in `by_location`) × target × horizon × level."""
        rows = [quantiles_of(np.stack([paths, paths.cumsum(axis=1)])) for paths in self.by_location.values()]
        return np.array(rows).reshape(len(rows), len(TARGETS), self.paths.shape[2], len(LEVELS))


def checked_sample(model: Model, history: History, random: np.random.Generator) -> Sample:
    """The model's sample, or a `FitError` if it fails or breaks the contract."""
    try:
        result = model.sample(history, random)
    except (FitError, MissingExtraError):
        raise
    except Exception as error:
        # Users' models and fitting libraries fail in many ways, and none may stop the others.
        raise FitError(f"{type(error).__name__}: {error}") from error
    sample = result if isinstance(result, Sample) else Sample(np.asarray(result, float))
    if sample.paths.shape != (history.draws, history.horizon):
        raise FitError(f"its paths have shape {sample.paths.shape}, not {(history.draws, history.horizon)}")
    if not (sample.paths.min() >= 0 and sample.paths.max() < MAX_COUNT):
        raise FitError("its paths are negative, missing or beyond any real count")
    return sample


def _sample_chunk(
    model: Model, seed: int, origin: pd.Period, horizon: int, chunk: Sequence[History]
) -> list[Sample | str]:
    results: list[Sample | str] = []
    for history in chunk:
        try:
            sample = checked_sample(model, history, generator(seed, history.location, origin.ordinal))
            results.append(replace(sample, paths=sample.paths[:, -horizon:].astype(np.float32)))
        except FitError as error:
            results.append(str(error))
    return results


def _past_errors(history: History, sample: Sample, length: int) -> np.ndarray:
    fitted = np.append(np.nan, history.target[:-1]) if sample.fitted is None else sample.fitted
    errors = np.log1p(history.target) - np.log1p(np.maximum(fitted, 0)) + sample.borrowed_errors
    return np.append(errors, np.full(length - len(errors), np.nan))


def run_model(
    model: Model, panel: Panel, seed: int, workers: Workers | None = None, progress: Progress | None = None
) -> Forecast:
    histories, reasons = panel.histories, dict(panel.unusable)
    size = max(1, len(histories) // CHUNKS)
    chunks = [histories[start : start + size] for start in range(0, len(histories), size)]
    work = partial(_sample_chunk, model.learn(histories), seed, panel.origin, panel.horizon)
    results = (result for chunk in parallel_map(work, chunks, workers, progress) for result in chunk)
    paths = np.empty((len(histories), DRAWS, panel.horizon), np.float32)
    samples: dict[str, Sample] = {}
    errors, length = [], max((len(history.target) for history in histories), default=0)
    for history, result in zip(histories, results, strict=True):
        if isinstance(result, str):
            reasons[history.location] = result
            continue
        paths[len(samples)] = result.paths
        samples[history.location] = replace(result, paths=paths[len(samples)])
        errors.append(_past_errors(history, result, length))
    paths = paths[: len(samples)]
    pair(paths, np.array(errors), generator(seed, "pairing", panel.origin.ordinal))
    if reasons and len(panel.counts.locations) > 1:
        reasons[ALL] = f"the sum would lack {listing(sorted(reasons), 5)}"
    day = pd.Timestamp(calendar.last_day(panel.origin))
    failures = [Failure(model.name, location, day, reason) for location, reason in reasons.items()]
    return Forecast(model.name, panel.origin, tuple(samples), paths, samples, failures)
