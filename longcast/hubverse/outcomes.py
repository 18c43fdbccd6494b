"""The outcome of each forecast, from counts tables or a hub's target data."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL, read_counts
from longcast._core.counts.places import place_key
from longcast._core.errors import InputError, listing
from longcast._core.options import CountsOptions, PeriodName
from longcast._core.tables import Column, Schema, Table, TableSource
from longcast._forecasting.evaluation.backtest import Outcomes
from longcast._forecasting.forecast import TARGETS
from longcast._forecasting.inputs.task import Task
from longcast.hubverse.read_forecasts import END, OBSERVED
from longcast.hubverse.recorded_target import RecordedTarget
from longcast.hubverse.target_data import is_target_data, latest_outcomes, matched_outcomes, read_target_data

# Such columns split the outcome, whereas scenarios or rounds share it.
_STRATUM = re.compile(r"(?i)(?<![a-z])(age|sex|gender|race|ethnic|strat|variant|pathogen|disease|outcome)")
SHORTEST_MONTH = pd.Timedelta(days=28)


def with_end_dates(keys: pd.DataFrame, unit: str | None) -> pd.DataFrame:
    """Fill in `target_end_date` where it follows from the reference date and the horizon."""
    if unit is None or not {"reference_date", "horizon"} <= set(keys):
        return keys
    start, steps = keys["reference_date"], keys["horizon"]
    ends = keys[END].copy() if END in keys else pd.Series(pd.NaT, keys.index, start.dtype)
    for step in steps[ends.isna()].dropna().unique():
        if step % 1 or abs(step) > 1000:
            raise InputError(f"A horizon of {step:g} names no {unit}. Add a column {END}.")
        rows = ends.isna() & (steps == step)
        later = start[rows] + pd.DateOffset(**{f"{unit}s": int(step)})
        ends[rows] = later + pd.offsets.MonthEnd(0) if unit == "month" else later
    return keys.assign(**{END: ends})


def outcomes_for(
    keys: pd.DataFrame,
    truth: Sequence[TableSource],
    options: CountsOptions,
    unit: str | None,
    notes: list[str],
    run: RecordedTarget | None = None,
) -> np.ndarray:
    """NaN where unknown."""
    kinds = {is_target_data(source, options.target) for source in truth}
    if len(kinds) > 1:
        raise InputError(f"{option('truth')} mixes counts tables with hubverse target data. Give one kind.")
    if kinds == {False}:
        _refuse_unmatched_strata(keys, ())
        schema = Schema("counts", (Column(options.target), Column(options.date or "date")))
        if run and all(Table(source, schema).position(run.column) is None for source in truth):
            raise InputError(
                f"{run}, and {option('truth')} has no such column. Give those counts, or rename the column."
            )
        notes.append(f"The outcomes are the counts' column '{options.target}'.")
        return _from_counts(keys, truth, options, unit, notes)
    rows = read_target_data(truth, options.parsing)
    _refuse_unmatched_strata(keys, rows.columns)
    targets = set(rows["target"]) if "target" in rows else set()
    if not (
        set(keys["target"]) <= set(TARGETS) and END in rows and len(targets) <= 1 and "total" not in targets
    ):
        return matched_outcomes(keys, rows, unit, notes)
    # Longcast's own targets need sums over periods and locations, which target data don't hold.
    series = latest_outcomes(rows, [name for name in (END, "location") if name in rows]).reset_index(
        drop=True
    )
    options = CountsOptions(
        target=OBSERVED, new_counts=(OBSERVED,), only=options.only, week_dates=options.week_dates or "end"
    )
    return _from_counts(keys, [series], options, unit, notes)


def _refuse_unmatched_strata(keys: pd.DataFrame, matched: Collection[str]) -> None:
    for name in keys.columns.difference(list(matched)):
        if _STRATUM.search(name) and keys[name].nunique() > 1:
            raise InputError(
                f"The forecasts have several values of {name} ({listing(keys[name].unique(), 4)}), which would all "
                "be scored against one outcome. Give hubverse target data with that column."
            )


def _period(keys: pd.DataFrame, unit: str | None) -> PeriodName:
    ends = keys[END].dropna()
    if unit is None:
        reach = (ends - keys["reference_date"]).max() if "reference_date" in keys else pd.NaT
        # One date may end both a week and a month.
        monthly = ends.dt.is_month_end.all() and (ends.nunique() > 1 or not reach < SHORTEST_MONTH)
        monthly |= ends.dt.is_month_start.all() and ends.nunique() > 1
        unit = "month" if monthly else "week" if ends.dt.weekday.nunique() == 1 else "day"
    if unit == "day":
        raise InputError(
            "These forecasts are for days, and counts tables are read by week or month. Give hubverse target "
            f"data, with the columns target_end_date, location and observation; or correct {option('period')}."
        )
    return "month" if unit == "month" else "week"


def _read(truth: Sequence[TableSource], options: CountsOptions) -> tuple[Outcomes, list[str]]:
    task = Task(read_counts(truth, options))
    counts = task.archive.at()
    return Outcomes.reported(task, counts), [*counts.alerts, *counts.notes]


def _from_counts(
    keys: pd.DataFrame,
    truth: Sequence[TableSource],
    options: CountsOptions,
    unit: str | None,
    notes: list[str],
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
    options = replace(options, period=_period(keys, unit), driver="none")
    outcomes, remarks = _read(truth, options)
    named = keys.get("location", pd.Series(ALL, keys.index)).astype("category").cat.remove_unused_categories()
    names = [place_key(name) for name in named.cat.categories]
    places = _positions(names, outcomes, notes)
    observed = _looked_up(keys, outcomes, np.append(places, -1)[named.cat.codes])
    # A nation among its regions is left out of counts as their total, yet a hub forecasts it.
    if aside := _named_in(
        truth, options, {name for name, at in zip(names, places, strict=True) if at < 0} - {ALL}
    ):
        totals = _read(truth, replace(options, only=aside))[0]
        places = pd.Index(map(place_key, totals.locations[: len(aside)])).get_indexer(names)
        observed = np.fmax(observed, _looked_up(keys, totals, np.append(places, -1)[named.cat.codes]))
    notes += remarks
    return observed


def _positions(names: Sequence[str], outcomes: Outcomes, notes: list[str]) -> np.ndarray:
    known = [place_key(name) for name in outcomes.locations]
    if len(names) == len(known) == 1 and ALL in (*names, *known):
        return np.zeros(1, int)
    places = pd.Index(known).get_indexer(names)
    if ALL in names and len(names) > 1 and set(names) != set(known):
        places[list(names).index(ALL)] = -1
        notes.append(
            "Location 'all' was not scored: the forecasts and the counts have different locations, so their sums "
            f"would differ. Name the locations that it sums with {option('only')}."
        )
    return places


def _named_in(truth: Sequence[TableSource], options: CountsOptions, names: set[str]) -> tuple[str, ...]:
    """Those of these locations that the tables have rows for."""
    found: set[str] = set()
    schema = Schema("counts", (Column(options.location or "location"),))
    for source in truth if names and not options.only else ():
        with suppress(InputError):  # this table has no locations
            found |= set(map(place_key, Table(source, schema).read().iloc[:, 0].unique()))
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
