"""`longcast.score`: the scores of anyone's quantile forecasts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.names import place_key
from longcast._core.notices import Notices
from longcast._core.options import CountsOptions, as_tuple
from longcast._forecasting.evaluation.samples import sample_scores
from longcast._forecasting.evaluation.scoring import Scored, check_coverages, grouping
from longcast.api.result import Result
from longcast.api.signature import takes
from longcast.hubverse.layout import END, describe, forecast_files, time_unit
from longcast.hubverse.outcomes import from_records, outcomes_for, recorded_target, without_markers
from longcast.hubverse.periods import with_end_dates, with_shared_horizons
from longcast.hubverse.read_forecasts import read_forecasts
from longcast.hubverse.target_data import target_files
from longcast.options.evaluation import ScoreOptions
from longcast.reports.backtest.report import ScoreReport
from longcast.reports.formatting import counted
from longcast.reports.page import Report, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure


UNMASKED = (
    "The outcomes are counts of people in health records, and small ones are not masked. Only you can read these "
    "files; mask them before you share them."
)


@dataclass(kw_only=True, eq=False, repr=False)
class EvaluationResult(Result):
    """A result that shows outcomes as they are."""

    from_records: bool

    def __post_init__(self) -> None:
        if self.from_records:
            self.notices.note(UNMASKED)

    @property
    def is_private(self) -> bool:  # type: ignore[override]
        return self.from_records


@dataclass(kw_only=True, eq=False, repr=False)
class ScoreResult(EvaluationResult):
    table_names: ClassVar[Sequence[str]] = ("scores", "scores_all", "pairwise", "scored")

    evaluation: ScoreReport
    by: Sequence[str]
    coverage: Sequence[float] = ()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """scores.csv: by model, target and whatever `by` adds."""
        return self.evaluation.scored.table(self.by, self.evaluation.baseline, self.coverage)

    @cached_property
    def scores_all(self) -> pd.DataFrame:
        """scores_all.csv: the same for the sum over locations; empty without one."""
        summed = self.evaluation.summed
        return (
            summed.table(self.by, self.evaluation.baseline, self.coverage) if len(summed) else self.scores[:0]
        )

    @cached_property
    def pairwise(self) -> pd.DataFrame:
        """pairwise.csv: each model's WIS over each other's, on the forecasts that both made."""
        return self.evaluation.scored.pairwise()

    @property
    def scored(self) -> pd.DataFrame:
        """scored.csv: each forecast beside its outcome, its PIT value and its scores."""
        return self.evaluation.scored.joined()

    @property
    def headline(self) -> str:
        return self.evaluation.headline

    def plot(self, location: str | None = None, model: str | None = None) -> "Figure":
        """Draw a model's forecasts over what happened, by horizon. By default the best model's, where most is."""
        return self.evaluation.chart(location, model).figure()

    def make_report(self) -> Report:
        return self.evaluation.report()

    def summary(self) -> Sequence[Section]:
        boards = [Section(board.title, [board.table()]) for board in self.evaluation.boards]
        return [Section(self.headline, []), *boards]


@takes(ScoreOptions)
def score(options: ScoreOptions) -> ScoreResult:
    """Score hubverse forecasts, as quantiles or samples, against what happened.

    `quantiles` also takes the result of `backtest`. Without `truth`, outcomes come from the forecasts' own
    `oracle_value` column, or from the hub's target-data folder. A run.json beside the quantiles gives their
    target and period. With `out`, it writes report.html and each table of the result as CSV.
    """
    sources, notices = as_tuple(options.quantiles), Notices()
    hubs = [path for path in _folders(sources) if (path / "model-output").is_dir()]
    submitted = read_forecasts(sources, options.parsing, notices)
    run = recorded_target(sources, options.target, options.period)
    unit = run.period if run else options.period or (time_unit(hubs[0]) if hubs else None)
    keys = _whole_horizons(with_shared_horizons(with_end_dates(submitted.forecasts.keys, unit), notices))
    forecasts, observed = replace(submitted.forecasts, keys=keys), np.full(len(keys), np.nan)
    kept = np.flatnonzero(_chosen(keys, options.only_target, options.only))
    chosen = forecasts if len(kept) == len(keys) else forecasts.take(kept)

    named = as_tuple(options.truth) or [hub / "target-data" for hub in hubs if submitted.observed is None]
    truth = [file for one in named for file in (target_files(Path(one)) if _folders([one]) else [one])]
    if truth:
        reading = replace(options, target=run.column if run else options.target or CountsOptions.target)
        observed[kept] = outcomes_for(chosen, truth, reading, unit, notices, run)
    elif submitted.observed is not None:
        observed[kept] = without_markers(submitted.observed[kept], chosen, options)
    else:
        raise InputError(
            f"There are no outcomes to score against. Name counts or target data with {option('truth')}."
        )
    notices.note(*_unscored_notes(chosen.keys, observed[kept]))

    more = sample_scores(submitted.samples, keys, observed, options.scale)
    scored = Scored.of(forecasts, observed, options.scale, **more)
    grouping(options.by, list(keys))
    check_coverages(options.coverage)
    if not scored.each["wis"].equals(scored.each["comparable_wis"]):
        notices.note(
            "Forecasts give different levels. WIS uses each one's own, and relative WIS those they share."
        )
    evaluation = ScoreReport(
        title="Scores",
        score=lambda: scored,
        baseline=_baseline(list(scored.models), options.baseline, notices),
        scale=options.scale,
        notices=notices,
        unit=unit,
    )
    result = ScoreResult(
        evaluation=evaluation,
        by=options.by,
        coverage=options.coverage,
        from_records=from_records(sources, truth),
        notices=notices,
        inputs=[*forecast_files(sources), *truth],
    )
    if options.out:
        result.write(options.out)
    return result


def _folders(sources: Sequence[object]) -> list[Path]:
    return [
        Path(source) for source in sources if isinstance(source, str | os.PathLike) and Path(source).is_dir()
    ]


def _whole_horizons(keys: pd.DataFrame) -> pd.DataFrame:
    whole = "horizon" in keys and (keys["horizon"] % 1 == 0).all()
    return keys.astype({"horizon": int}) if whole else keys


def _chosen(keys: pd.DataFrame, targets: Sequence[str], locations: Sequence[str]) -> np.ndarray:
    kept = np.ones(len(keys), bool)
    known = list(keys["target"].cat.categories)
    for name in targets:
        if name not in known:
            raise InputError(
                f"{option('only_target')}: there is no '{name}'.{suggestion(name, known)} Choose from {listing(known)}."
            )
    if targets:
        kept &= keys["target"].isin(targets)
    if locations and "location" in keys:
        places = {name: place_key(name) for name in keys["location"].cat.categories}
        wanted = set(map(place_key, locations))
        if places.keys() != {ALL} and (absent := wanted - set(places.values())):
            raise InputError(
                f"{option('only')}: no forecast is for {listing(sorted(absent))}. They are for {listing(places)}."
            )
        # The sum still stands if none of its parts is dropped.
        wanted |= {ALL} if set(places.values()) <= {*wanted, ALL} else set()
        kept &= keys["location"].isin([name for name, key in places.items() if key in wanted])
    if not kept.any():
        raise InputError(
            f"No forecast has both that target and that location. Check {option('only')} and {option('only_target')}."
        )
    return np.asarray(kept)


def _unscored_notes(keys: pd.DataFrame, observed: np.ndarray) -> list[str]:
    unknown = pd.Series(np.isnan(observed))
    if unknown.all():
        raise InputError(
            f"No forecast has an outcome in {option('truth')}; the first is for "
            f"{describe(keys.iloc[0].drop('model_id'))}. Check that the dates, targets and locations are "
            "written the same in both, and that the dates have passed."
        )
    if not unknown.any():
        return []
    notes = [
        f"{counted(unknown.sum(), 'forecast')} of {len(keys):,} had no known outcome, and went unscored."
    ]
    for name in (name for name in ("model_id", "target", "location", END) if name in keys):
        never = unknown.groupby(keys[name], observed=True).all()
        if never.any():
            values = never.index[never]
            notes.append(
                f"No outcome was found for {name} {listing(values.date if name == END else values, 5)}."
            )
    return notes


def _baseline(models: Sequence[str], named: str | None, notices: Notices) -> str | None:
    if named is not None and named not in models:
        raise InputError(
            f"{option('baseline')}: no model '{named}' was scored.{suggestion(named, models)} Choose from "
            f"{listing(models)}."
        )
    if named or "flat" in models:
        return named or "flat"
    likely = [name for name in models if name.startswith("flat (")][:1]
    if len(likely := likely or [name for name in models if "baseline" in name.lower()]) == 1:
        notices.note(f"Relative WIS is scaled to {likely[0]}; {option('baseline')} names another model.")
        return likely[0]
    notices.note(
        f"There is no model 'flat', so relative WIS is unscaled: 1 is the average model. {option('baseline')} "
        "scales it."
    )
    return None
