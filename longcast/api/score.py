"""`longcast.score`: the scores of anyone's quantile forecasts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL
from longcast._core.counts.places import place_key
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.notices import Notices
from longcast._core.options import CountsOptions
from longcast._forecasting.evaluation.scoring import Scored
from longcast.api.result import Result
from longcast.hubverse.outcomes import outcomes_for, with_end_dates
from longcast.hubverse.read_forecasts import END, describe, forecast_files, read_quantiles, time_unit
from longcast.hubverse.recorded_target import recorded_target
from longcast.hubverse.target_data import target_files
from longcast.options.validation import checked
from longcast.output.folder import PathLike
from longcast.reports.backtest.report import Evaluation
from longcast.reports.formatting import counted
from longcast.reports.page import Report, Section

TIME_UNITS = ("day", "week", "month")


@dataclass(kw_only=True, eq=False, repr=False)
class ScoreResult(Result):
    table_names: ClassVar[Sequence[str]] = ("scores", "scores_all")

    scores: pd.DataFrame
    scores_all: pd.DataFrame  # of the sum over locations; empty without one
    evaluation: Evaluation

    def make_report(self) -> Report:
        return self.evaluation.report()

    def summary(self) -> Sequence[Section]:
        return [Section(board.title, [board.table()]) for board in self.evaluation.boards]


def score(
    quantiles: Any,
    *,
    truth: Any = None,
    out: PathLike | None = None,
    by: str | Sequence[str] = (),
    baseline: str | None = None,
    coverage: float | Sequence[float] = (),
    only_target: str | Sequence[str] = (),
    period: str | None = None,
    **options: Any,
) -> ScoreResult:
    """Score hubverse quantile forecasts against what happened.

    `quantiles` and `truth` are each a path or a DataFrame, or a list of them. `quantiles` may be a hub's
    folder. `truth` is counts tables or hubverse target data; without it, outcomes come from the hub's
    target-data folder or from the forecasts' own `oracle_value` column. `options` say how to read counts,
    as for `longcast.forecast`; a run.json beside the quantiles gives their target and period.
    With `out`, it writes scores.csv, scores_all.csv and report.html.
    """
    reading = checked(CountsOptions, {name: value for name, value in options.items() if value is not None})
    sources = _listed(quantiles)
    hubs = [path for path in _folders(sources) if (path / "model-output").is_dir()]
    submitted = read_quantiles(sources, reading.parsing)
    notes, unit = list(submitted.notes), period or (time_unit(hubs[0]) if hubs else None)
    if unit not in (None, *TIME_UNITS):
        raise InputError(f"{option('period')} is '{unit}'. Choose day, week or month.")
    if run := recorded_target(sources, options.get("target"), period):
        reading, unit = replace(reading, target=run.column), run.period
    kept = _chosen(submitted.forecasts.keys, _listed(only_target), reading.only)
    forecasts = submitted.forecasts if kept.all() else submitted.forecasts.take(np.flatnonzero(kept))
    forecasts = replace(forecasts, keys=_whole_horizons(with_end_dates(forecasts.keys, unit)))
    truth = _listed(truth) or (
        [] if submitted.observed is not None else [hub / "target-data" for hub in hubs]
    )
    truth = [
        file for source in truth for file in (target_files(Path(source)) if _folders([source]) else [source])
    ]
    if truth:
        observed = outcomes_for(forecasts.keys, truth, reading, unit, notes, run)
    elif submitted.observed is not None:
        observed = submitted.observed[kept]
    else:
        raise InputError(
            f"There are no outcomes to score against. Name counts or target data with {option('truth')}."
        )
    notes += _unscored_notes(forecasts.keys, observed)
    scored = Scored.of(forecasts, observed)
    baseline = _baseline(list(scored.models), baseline, notes)
    if scored.unshared_levels.any():
        notes.append(
            "Forecasts give different levels. WIS uses each one's own, and relative WIS those they share."
        )
    scores, summed = scored.tables(_listed(by), baseline, _listed(coverage))
    result = ScoreResult(
        scores=scores,
        scores_all=summed,
        evaluation=Evaluation("Scores", scored, baseline, notes, unit=unit),
        notices=Notices().note(*notes),
        inputs=[*forecast_files(sources), *truth],
    )
    if out:
        result.write(out)
    return result


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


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


def _baseline(models: Sequence[str], named: str | None, notes: list[str]) -> str | None:
    if named is not None and named not in models:
        raise InputError(
            f"{option('baseline')}: no model '{named}' was scored.{suggestion(named, models)} Choose from "
            f"{listing(models)}."
        )
    if named or "flat" in models:
        return named or "flat"
    if len(likely := [name for name in models if "baseline" in name.lower()]) == 1:
        notes.append(f"Relative WIS is scaled to {likely[0]}; {option('baseline')} names another model.")
        return likely[0]
    notes.append(
        f"There is no model 'flat', so relative WIS is unscaled: 1 is the average model. {option('baseline')} "
        "scales it."
    )
    return None
