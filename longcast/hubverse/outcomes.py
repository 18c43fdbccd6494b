"""The outcome of each forecast, from counts tables or a hub's target data."""

import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL, read_counts
from longcast._core.counts.archive import Kind
from longcast._core.errors import InputError, counted, listing
from longcast._core.masking import is_from_records
from longcast._core.names import place_key
from longcast._core.notices import Notices
from longcast._core.options import CountsOptions
from longcast._core.tables import Column, Schema, TableReader, TableSource
from longcast._core.tables.schema import header_key
from longcast._forecasting.evaluation.backtest import Outcomes, unscored_notes
from longcast._forecasting.evaluation.quantiles import Quantiles
from longcast._forecasting.forecast import TARGETS
from longcast._forecasting.inputs.task import Task
from longcast.hubverse.layout import END, OBSERVED, forecast_files
from longcast.hubverse.periods import period_of
from longcast.hubverse.read_forecasts import Submitted
from longcast.hubverse.target_data import (
    TARGET_DATA,
    is_target_data,
    latest_outcomes,
    matched_outcomes,
    read_target_data,
)

# Such columns split the outcome, whereas scenarios or rounds share it.
_STRATUM = re.compile(r"(?i)(?<![a-z])(age|sex|gender|race|ethnic|strat|variant|pathogen|disease|outcome)")
MARKERS = 1 - 10.0 ** np.arange(2, 12)  # -99, -999 and so on


@dataclass(frozen=True)
class RecordedTarget:
    column: str
    period: str
    kind: str | None  # count, level or rate; released runs did not record it
    source: str

    def __str__(self) -> str:
        return f"{self.source} says that its forecasts are of '{self.column}', by {self.period}"

    def fits(self, column: str | None, period: str | None) -> bool:
        return header_key(column or self.column) == header_key(self.column) and period in (None, self.period)


@dataclass(frozen=True, kw_only=True)
class OwnForecasts(Submitted):
    """A backtest's forecasts, as they are in memory."""

    target: RecordedTarget
    from_records: bool


def _beside(source: object) -> RecordedTarget | None:
    if isinstance(source, OwnForecasts):
        return source.target
    if not (
        isinstance(source, str | os.PathLike) and Path(source).name.lower().startswith(("quantiles", "paths"))
    ):
        return None
    path = Path(source).with_name("run.json")
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        if record.get("command") not in ("forecast", "backtest", "compare"):
            return None
        settings = record["settings"]
        return RecordedTarget(str(settings["target"]), str(settings["period"]), record.get("kind"), str(path))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} does not say what was forecast ({error!r}). Restore it, or remove it and pass {option('target')}."
        ) from error


def recorded_target(
    sources: Sequence[object], column: str | None, period: str | None
) -> RecordedTarget | None:
    """Return what the run.json beside the quantiles says was forecast.

    The runs must agree with each other, and with the `column` and `period` that the user gave.
    """
    runs = list(filter(None, map(_beside, forecast_files(sources))))
    for run in runs:
        if not run.fits(runs[0].column, runs[0].period):
            raise InputError(f"{runs[0]}, but {run}. Score them apart.")
        if not run.fits(column, period):
            raise InputError(
                f"{run}. Leave out {option('target')} and {option('period')}; if {option('truth')} has those "
                "counts under another name, rename its column."
            )
    return runs[0] if runs else None


def from_records(sources: Sequence[object], truth: Sequence[TableSource]) -> bool:
    """Tell whether the outcomes count people in health records."""
    own = any(source.from_records for source in sources if isinstance(source, OwnForecasts))
    return own or any(is_from_records(TableReader(source, TARGET_DATA).headers) for source in truth)


def outcomes_for(
    forecasts: Quantiles,
    truth: Sequence[TableSource],
    options: CountsOptions,
    unit: str | None,
    notices: Notices,
    run: RecordedTarget | None = None,
) -> np.ndarray:
    """Return the observed value for each forecast; NaN where unknown."""
    keys, kind = forecasts.keys, run.kind if run else None
    kinds = {is_target_data(source, options.target) for source in truth}
    if len(kinds) > 1:
        raise InputError(f"{option('truth')} mixes counts tables with hubverse target data. Give one kind.")
    if kinds == {False}:
        _refuse_unmatched_strata(keys, ())
        schema = Schema("counts", (Column(options.target), Column(options.date or "date")))
        if run and all(TableReader(source, schema).position(run.column) is None for source in truth):
            raise InputError(
                f"{run}, and {option('truth')} has no such column. Give those counts, or rename the column."
            )
        notices.note(f"The outcomes are the counts' column '{options.target}'.")
        return _from_counts(keys, truth, _of_kind(options, kind), unit, notices)
    rows = read_target_data(truth, options.parsing)
    _refuse_unmatched_strata(keys, rows.columns)
    rows[OBSERVED] = without_markers(rows[OBSERVED].to_numpy(), forecasts, options)
    targets = set(rows["target"]) if "target" in rows else set()
    if not (
        set(keys["target"]) <= set(TARGETS) and END in rows and len(targets) <= 1 and "total" not in targets
    ):
        observed = matched_outcomes(keys, rows, unit, notices)
        if (negative := (observed < 0) & ~_may_be_negative(forecasts)).any():
            notices.note(
                f"{counted(negative.sum(), 'forecast')} had an outcome below zero, which is taken as unknown."
            )
        return np.where(negative, np.nan, observed)
    # Longcast's own targets need sums over periods and locations, which target data don't hold.
    series = latest_outcomes(rows, [name for name in (END, "location") if name in rows]).reset_index(
        drop=True
    )
    if "location" in series and set(series["location"]) > {ALL}:
        series = series[series["location"] != ALL]
    kind = kind or (Kind.RATE if options.rate else Kind.LEVEL if options.level else None)
    options = CountsOptions(
        target=OBSERVED,
        new_counts=() if kind in (Kind.RATE, Kind.LEVEL) else (OBSERVED,),
        only=options.only,
        keep=tuple(set(series.get("location", ())) & set(keys.get("location", ())) - {ALL}),
        week_dates=options.week_dates or "end",
    )
    return _from_counts(keys, [series], _of_kind(options, kind), unit, notices)


def _of_kind(options: CountsOptions, kind: str | None) -> CountsOptions:
    """Have the target read as the run read it."""
    rate, level = ((options.target,) if kind == name else () for name in (Kind.RATE, Kind.LEVEL))
    return replace(options, rate=(*options.rate, *rate), level=(*options.level, *level))


def _may_be_negative(forecasts: Quantiles) -> np.bool_:
    """Tell changes and growth rates from counts, of which only the odd forecast falls below zero."""
    return np.mean(forecasts.at(0.5) < 0) > 0.05


def without_markers(values: np.ndarray, forecasts: Quantiles, options: CountsOptions) -> np.ndarray:
    """Blank the outcomes that the user says mark an unknown one, and refuse any other row of nines."""
    values = np.where(np.isin(values, [*options.missing, *options.suppressed]), np.nan, values)
    if len(markers := values[np.isin(values, MARKERS)]) and not _may_be_negative(forecasts):
        raise InputError(
            f"An outcome is {markers[0]:.0f}, a negative number that marks a missing value and can't have been "
            f"observed. Pass {option('missing', int(markers[0]))}, or leave those cells blank."
        )
    return values


def _refuse_unmatched_strata(keys: pd.DataFrame, matched: Collection[str]) -> None:
    for name in keys.columns.difference(list(matched)):
        if _STRATUM.search(name) and keys[name].nunique() > 1:
            raise InputError(
                f"The forecasts have several values of {name} ({listing(keys[name].unique(), 4)}), which would all "
                "be scored against one outcome. Give hubverse target data with that column."
            )


def _read(truth: Sequence[TableSource], options: CountsOptions) -> tuple[Outcomes, Notices]:
    task = Task(read_counts(truth, options))
    counts = task.counts()
    return Outcomes.reported(task, counts), Notices(counts.notices).note(*unscored_notes(task, counts))


def _from_counts(
    keys: pd.DataFrame,
    truth: Sequence[TableSource],
    options: CountsOptions,
    unit: str | None,
    notices: Notices,
) -> np.ndarray:
    targets = list(keys["target"].unique())
    if len(targets) > 1 and not set(targets) <= set(TARGETS):
        raise InputError(
            f"The forecasts have several targets ({listing(targets, 4)}), and '{options.target}' can be the "
            f"outcome of only one. Pick it with {option('only_target')}."
        )
    if END not in keys or ("total" in targets and "horizon" not in keys):
        raise InputError(
            f"The forecasts don't say which periods they are for. Add the columns {END} and horizon, or say what "
            f"horizons count with {option('period')}."
        )
    unit = unit or period_of(keys.dropna(subset=END), daily_outcomes=False)
    if unit not in ("week", "month"):
        raise InputError(
            "These forecasts are for days, and counts tables are read by week or month. Give hubverse target "
            f"data, with the columns target_end_date, location and observation; or correct {option('period')}."
        )
    options = replace(options, period="month" if unit == "month" else "week", driver="none")
    outcomes, found = _read(truth, options)
    named = keys.get("location", pd.Series(ALL, keys.index)).astype("category").cat.remove_unused_categories()
    names = [place_key(name) for name in named.cat.categories]
    places = _positions(names, outcomes, notices)
    observed = _looked_up(keys, outcomes, np.append(places, -1)[named.cat.codes])
    # A nation among its regions is left out of counts as their total, yet a hub forecasts it.
    if aside := _named_in(
        truth, options, {name for name, i in zip(names, places, strict=True) if i < 0} - {ALL}
    ):
        totals = _read(truth, replace(options, only=aside))[0]
        places = pd.Index(map(place_key, totals.locations[: len(aside)])).get_indexer(names)
        observed = np.fmax(observed, _looked_up(keys, totals, np.append(places, -1)[named.cat.codes]))
    notices += found
    return observed


def _positions(names: Sequence[str], outcomes: Outcomes, notices: Notices) -> np.ndarray:
    known = [place_key(name) for name in outcomes.locations]
    if len(names) == len(known) == 1 and ALL in (*names, *known):
        return np.zeros(1, int)
    places = pd.Index(known).get_indexer(names)
    if ALL in names and len(names) > 1 and set(names) != set(known):
        places[list(names).index(ALL)] = -1
        notices.note(
            "Location 'all' was not scored: the forecasts and the counts have different locations, so their sums "
            f"would differ. Name the locations that it sums with {option('only')}."
        )
    return places


def _named_in(truth: Sequence[TableSource], options: CountsOptions, names: set[str]) -> tuple[str, ...]:
    """Return those of these locations that the tables have rows for."""
    found: set[str] = set()
    schema = Schema("counts", (Column(options.location or "location"),))
    for source in truth if names and not options.only else ():
        with suppress(InputError):  # this table has no locations
            found |= set(map(place_key, TableReader(source, schema).read().iloc[:, 0].unique()))
    return tuple(sorted(found & names))


def _looked_up(keys: pd.DataFrame, outcomes: Outcomes, places: np.ndarray) -> np.ndarray:
    ends = keys[END]
    periods = ends.dt.to_period(outcomes.periods.freqstr)
    if outcomes.periods.freqstr != "M" and (off := ends < periods.dt.end_time.dt.normalize()).any():
        raise InputError(
            f"The forecasts' weeks end on {ends[off].iloc[0]:%A}s and the counts' on "
            f"{outcomes.periods[0].end_time:%A}s. Give counts for the same weeks, or check {option('week_dates')}."
        )
    spans = np.where(keys["target"] == "total", keys.get("horizon", 1), 1)
    known = ends.notna().to_numpy() & np.isfinite(spans)
    last = np.where(known, periods.array.asi8, 0)
    return outcomes.between(np.where(known, places, -1), last - np.nan_to_num(spans).astype(int) + 1, last)
