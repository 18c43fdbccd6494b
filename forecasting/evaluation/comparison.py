"""The forecasting paper's comparison: the last periods are held out, and forecast from each origin in turn."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import FitError, InputError, MissingExtraError
from longcast._core.options import Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._core.tables import without_categories
from longcast._forecasting.evaluation.backtest import Backtest, Outcomes, Replay, replay
from longcast._forecasting.evaluation.comparison_design import OVERALL, ComparisonDesign, model_table
from longcast._forecasting.evaluation.quantiles import SUMMARY_LEVELS
from longcast._forecasting.forecast import Forecast, checked_sample
from longcast._forecasting.history import History
from longcast._forecasting.inputs.task import Panel, Task
from longcast._forecasting.model import Model, Sample
from longcast._forecasting.models.ensemble import Combination
from longcast._forecasting.models.regression import MIN_PERIODS

SELECTED = 3
FIT_FIGURES = ["n", "aic", "sigma2", "rmse", "median_ape", "share", "delay_days"]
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
    results: dict[str, Sample | str] = field(default_factory=dict)  # by location

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        if history.location not in self.results:
            try:
                self.results[history.location] = checked_sample(self.model, history, random)
            except (FitError, MissingExtraError) as error:
                self.results[history.location] = str(error)
        if isinstance(result := self.results[history.location], str):
            raise FitError(result)
        return result


def _groups(design: ComparisonDesign) -> Iterator[Sequence[Model]]:
    """Yield models to fit together, freeing each group's samples afterwards."""
    yield design.singles
    ensembles = []
    for variant in design.variants:
        members = [_Once(name=name, model=model) for name, model in variant.members.items()]
        by_family = tuple(replace(member, name=member.model.name) for member in members)
        ensembles.append(_Once(name=variant.name, model=Combination(name=variant.name, members=by_family)))
        yield [*members, ensembles[-1]]
        for member in members:
            member.results.clear()
    if ensembles:
        yield [_Once(name=OVERALL, model=Combination(name=OVERALL, members=tuple(ensembles)))]


def _compare_at(
    design: ComparisonDesign, seed: int, outcomes: Outcomes, panel: Panel
) -> tuple[Replay, dict[tuple[str, str], TrainingFit]]:
    fits: dict[tuple[str, str], TrainingFit] = {}

    def keep_fits(forecast: Forecast) -> None:
        for location, sample in forecast.samples.items():
            if sample.fitted is not None:
                fits[forecast.model, location] = TrainingFit(sample.fitted, sample.statistics)

    replays = [replay(models, panel, seed, outcomes, watch=keep_fits) for models in _groups(design)]
    joined = Replay(
        np.concatenate([part.quantiles for part in replays]),
        [failure for part in replays for failure in part.failures],
        replays[0].notices,
        [pair for part in replays for pair in part.assumptions],
    )
    return joined, fits


def _held_out_panels(task: Task, known: pd.PeriodIndex) -> list[Panel]:
    unit, target = calendar.period_name(known), task.archive.target
    training = int((known <= known[-1] - task.horizon).sum()) if len(known) else 0
    if training < MIN_PERIODS:
        raise InputError(
            f"The comparison holds out the last {task.horizon} {unit}s of '{target}' and needs "
            f"{MIN_PERIODS} before them; there are {training}. Give a longer series or a shorter "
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
    """Hold out the last `task.horizon` periods, and forecast them from each origin in turn."""
    outcomes = Outcomes.reported(task, task.counts())
    size = max(1, len(design.variants)) * len(task.archive.locations) * task.horizon
    if size > MAX_SIZE:
        raise InputError(
            f"{len(design.variants):,} variants × {len(task.archive.locations):,} locations × {task.horizon} "
            f"held-out periods is over the limit of {MAX_SIZE:,}. Pick locations with {option('only')}, or "
            f"fewer with {option('lag')}."
        )
    panels, workers = _held_out_panels(task, outcomes.known), workers or Workers()
    work = partial(_compare_at, design, task.seed, outcomes)
    results = list(
        parallel_map(work, panels, workers if size > WORTH_WORKERS else replace(workers, jobs=1), progress)
    )
    origins = pd.PeriodIndex([panel.origin for panel in panels])
    backtest = Backtest.of(design.names, origins, outcomes, [replay for replay, _ in results])
    return Comparison(design, backtest, panels[0], results[0][1])


def _fit_rows(comparison: Comparison, history: History) -> list[dict[str, object]]:
    fits = {name: fit for (name, place), fit in comparison.fits.items() if place == history.location}
    # A longer lag fits fewer periods, so errors are compared on those that every variant fits.
    crossed = [fits[variant.name].fitted for variant in comparison.design.variants if variant.name in fits]
    shared = np.isfinite([history.target, *crossed]).all(axis=0)
    rows = []
    for name, fit in fits.items():
        periods = shared & np.isfinite(fit.fitted)
        if not periods.any():
            continue
        observed, fitted = history.target[periods], fit.fitted[periods]
        relative = np.abs(fitted - observed)[observed > 0] / observed[observed > 0]
        figures = {
            "n": int(periods.sum()),
            **{key: fit.statistics.get(key, np.nan) for key in ("aic", "share", "delay_days")},
            "sigma2": fit.statistics.get("sigma2", np.mean((np.log1p(fitted) - np.log1p(observed)) ** 2)),
            "rmse": np.sqrt(np.mean((fitted - observed) ** 2)),
            "median_ape": 100 * np.median(relative) if len(relative) else np.nan,
        }
        rows.append({"model_id": name, "location": history.location, **figures})
    return rows


def fit_table(comparison: Comparison) -> pd.DataFrame:
    """Return one row per model and location. `rank` orders the variants by their fit, and the first are `selected`."""
    rows = [row for history in comparison.training.histories for row in _fit_rows(comparison, history)]
    figures = pd.DataFrame(rows, columns=["model_id", "location", *FIT_FIGURES])
    table = (
        model_table(comparison.design).reset_index().merge(figures.astype(dict.fromkeys(FIT_FIGURES, float)))
    )
    variants = (
        table[table["kind"] == "ensemble"]
        .groupby("model_id")
        .agg(places=("n", "size"), median_ape=("median_ape", "mean"), rmse=("rmse", "mean"))
        .sort_values(["places", "median_ape", "rmse"], ascending=[False, True, True])
    )
    rank = table["model_id"].map(pd.Series(np.arange(len(variants)) + 1, variants.index)).astype("Int64")
    return table.assign(
        n=table["n"].astype(int), rank=rank, selected=rank.le(SELECTED).fillna(False).astype(bool)
    )


def totals_table(comparison: Comparison) -> pd.DataFrame:
    """Return one row per model and location whose total is known. A model that failed has blank figures."""
    scored, horizon = comparison.backtest.scored, comparison.backtest.horizon
    # Only the first origin has an outcome at the last horizon.
    totals = scored.where((scored.keys["target"] == "total") & (scored.keys["horizon"] == horizon))
    keys = totals.keys[["model_id", "location", "reference_date", "target_end_date"]]
    points = {name: totals.forecasts.at(level) for name, level in SUMMARY_LEVELS.items()}
    error = (
        100 * (points["median"] - totals.observed) / np.where(totals.observed == 0, np.nan, totals.observed)
    )
    return without_categories(keys).assign(
        observed=totals.observed, **points, percent_error=error, wis=totals.each["wis"].to_numpy()
    )
