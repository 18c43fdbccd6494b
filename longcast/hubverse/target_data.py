"""A hub's target data: what happened, as a time series or as oracle output."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.binning import Reported, to_periods
from longcast._core.counts.feed import Feed
from longcast._core.counts.kinds import looks_like_running_totals
from longcast._core.errors import InputError, listing
from longcast._core.names import names_a_level, names_a_rate, names_a_running_total
from longcast._core.notices import Notices
from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Schema, TableReader, TableSource, without_categories
from longcast._forecasting.evaluation.quantiles import LEVEL, group_numbers
from longcast.hubverse.layout import (
    END,
    OBSERVATION,
    OBSERVED,
    OUTPUT_TYPE,
    TASK_COLUMNS,
    describe,
    tables_in,
    typed_frame,
)
from longcast.hubverse.periods import named_unit, period_of

RELEASE = "as_of"
TARGET_DATA = Schema(
    "target data",
    (
        *(
            replace(column, aliases=(*column.aliases, "date", "time_idx")) if column.name == END else column
            for column in TASK_COLUMNS
        ),
        Column(RELEASE, "date", optional=True),
        OUTPUT_TYPE,
        Column(OBSERVED, "number", blanks=True, aliases=(*OBSERVATION.aliases, "value")),
    ),
    others=True,
)
# The oracle's values for these are ones and zeros, not the outcome.
INDICATORS = ("pmf", "cdf")


def target_files(folder: Path) -> list[Path]:
    """Find a hub's oracle output, or else its time series, or else its only table of target data."""
    folder = folder / "target-data" if (folder / "target-data").is_dir() else folder
    files = tables_in(folder)
    for name in ("oracle-output", "time-series"):
        if found := [path for path in files if name in str(path.relative_to(folder.parent))]:
            return found
    if len(files) != 1:
        raise InputError(
            f"{folder} has no oracle-output or time-series table. Name the file with {option('truth')}."
        )
    return files


def is_target_data(source: TableSource, counts_column: str) -> bool:
    table = TableReader(source, replace(TARGET_DATA, columns=(*TARGET_DATA.columns, Column(counts_column))))
    outcome = table.position(*TARGET_DATA.columns[-1].names)
    return outcome is not None and table.position(counts_column) in (None, outcome)


def read_target_data(sources: Sequence[TableSource], parsing: ParseOptions | None = None) -> pd.DataFrame:
    """Read target data, indexed by file and row."""
    frames, names = [], []
    for source in sources:
        table = TableReader(source, TARGET_DATA, parsing)
        # Partitioned Parquet keeps some columns in its folders' names.
        folders = Path(table.name).parent.parts
        partitions = {name: cell for name, _, cell in (part.partition("=") for part in folders) if cell}
        for batch in table.scan():
            frame = typed_frame(batch, TARGET_DATA)
            frames.append(frame.assign(**_partition_columns(partitions, frame)))
            names.append(table.name)
    if not sum(map(len, frames)):
        raise InputError("The target data have no rows. Check that they were saved whole.")
    rows = without_categories(pd.concat(frames, keys=names))
    if "output_type" in rows:
        rows = rows[~rows["output_type"].isin(INDICATORS)]
    return rows.drop(columns=["output_type", LEVEL], errors="ignore")


def _partition_columns(partitions: dict[str, str], frame: pd.DataFrame) -> dict[str, object]:
    from urllib.parse import unquote

    kinds = {column.name: column.kind for column in TARGET_DATA.columns if column.name not in frame}
    parsers = {"text": str, "date": pd.to_datetime, "number": pd.to_numeric}
    try:
        return {
            name: parsers[kinds[name]](unquote(cell)) for name, cell in partitions.items() if name in kinds
        }
    except ValueError as error:
        raise InputError(f"A folder of target data has an unreadable name ({error}). Rename it.") from error


def latest_outcomes(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Return one row for each value of these columns, from its latest release."""
    if RELEASE in rows:
        newest = rows.groupby(list(columns), dropna=False)[RELEASE].transform("max")
        rows = rows[(rows[RELEASE] == newest) | newest.isna()]
    distinct = rows.dropna(subset=OBSERVED).drop_duplicates([*columns, OBSERVED])
    if (repeated := distinct.duplicated(columns).to_numpy()).any():
        (source, row), key = distinct.index[repeated.argmax()], distinct.iloc[repeated.argmax()]
        rest = [name for name in rows if name not in (*columns, OBSERVED, RELEASE)]
        raise InputError(
            f"{source}, row {row}: {describe(key[list(columns)])} has two different outcomes. Keep one"
            f"{f', or give the forecasts a column that tells them apart ({listing(rest)})' if rest else ''}."
        )
    return distinct[[*columns, OBSERVED]]


def matched_outcomes(
    keys: pd.DataFrame, rows: pd.DataFrame, unit: str | None, notices: Notices
) -> np.ndarray:
    """Return each forecast's outcome, by the task columns that both tables have. Horizons count `unit`s, if known."""
    shared = [name for name in keys if name in rows and name != "model_id"]
    if END not in shared and not {"reference_date", "horizon"} <= set(shared) and END in (*keys, *rows):
        raise InputError(
            f"The {'target data' if END in keys else 'forecasts'} don't say which date each row is for. Add a "
            f"column {END}"
            + ("." if END in keys else f", or say what horizons count with {option('period')}.")
        )
    for name in keys.columns.difference([*shared, "model_id", "reference_date", "horizon", END]):
        if name in ("target", "location") and keys[name].nunique() > 1:
            raise InputError(
                f"The forecasts have several values of {name} ({listing(keys[name].unique(), 4)}), and the "
                "target data have no such column. Add it, or pick one with "
                f"{option('only_target' if name == 'target' else 'only')}."
            )
    if not shared:
        raise InputError(
            "The forecasts and the target data share no task column. Add target_end_date to both."
        )
    wanted = without_categories(keys[shared])
    outcomes = latest_outcomes(rows, shared)
    observed = wanted.merge(outcomes, "left", shared)[OBSERVED].to_numpy(float, copy=True)
    # Rows that name a horizon are the outcomes of forecasts already.
    if END not in shared or {"reference_date", "horizon"} & set(shared):
        return observed
    outcomes = outcomes.dropna(subset=END)
    for target, own in keys.reset_index(drop=True).dropna(subset=END).groupby("target", observed=True):
        series = outcomes[outcomes["target"] == target] if "target" in shared else outcomes
        if (sums := _summed_days(own, series, shared, unit)) is not None:
            observed[own.index] = sums
            notices.note(f"The daily target data were summed over the period of each forecast of '{target}'.")
    return observed


def _ambiguous(target: str, reason: str, remedy: str) -> InputError:
    return InputError(
        f"The target data are daily, and for the target '{target}' {reason}. Pass {option('period')} day to "
        f"score against the value on each {END} alone, or {remedy}."
    )


def _check_summable(target: str, unit: str, grid: np.ndarray, named: bool) -> None:
    by_period = f"give target data by {unit}"
    if names_a_rate(target) or names_a_level(target) or (grid % 1 > 0).any():
        raise _ambiguous(target, "they look like rates or levels, which can't be summed", by_period)
    if named and named_unit(target):
        remedy = "remove their column 'target' to have them summed"
        raise _ambiguous(target, f"each may already be a {unit}'s total", remedy)
    if looks_like_running_totals(grid):
        raise _ambiguous(target, "they only ever rise, like running totals", by_period)


def _summed_days(
    keys: pd.DataFrame, outcomes: pd.DataFrame, shared: Sequence[str], unit: str | None
) -> np.ndarray | None:
    """Sum one target's daily outcomes over each forecast's period. Return None if each row stands as it is."""
    target, columns = str(keys["target"].iloc[0]), [name for name in shared if name != END]
    if unit == "day" or outcomes.empty:
        return None
    both = pd.concat([outcomes[columns], without_categories(keys[columns])])
    series = group_numbers(both, columns) if columns else np.zeros(len(both), int)
    known, wanted = np.split(series, [len(outcomes)])
    ordered = outcomes.assign(series=known).sort_values(END).groupby("series")
    step, changes = ordered[END].diff().dt.days.quantile(0.5), ordered[OBSERVED].diff()
    unit = unit or period_of(keys)
    if step == 7 and (unit == "month" or (unit == "day" and keys[END].dt.weekday.nunique() > 1)):
        raise InputError(
            f"The forecasts of '{target}' are by {unit}, and the target data by week. Give target data by {unit}, "
            f"or correct {option('period')}."
        )
    if not step < 7 or unit == "day":
        return None
    if names_a_running_total(target):
        if (changes < 0).sum() > max(2, (changes > 0).sum() / 5):
            raise _ambiguous(target, "they often fall, unlike running totals", "give running totals")
        return None
    if unit is None:
        reason = "the forecasts don't show whether they are for days, weeks or months"
        raise _ambiguous(target, reason, f"{option('period')} week or month to sum the days")
    values, days = outcomes[OBSERVED].to_numpy(float), outcomes[END].dt.to_period("D")
    span = pd.period_range(days.min(), days.max())
    feed = Feed(OBSERVED, target, "count", span, series.max() + 1, known, span.get_indexer(days), values)
    reported, sums = Reported(feed, feed.reported(date.max)), np.full(len(keys), np.nan)
    _check_summable(target, unit, reported.grid, "target" in shared)
    for weekday, rows in keys.groupby(keys[END].dt.weekday).indices.items():
        frequency = calendar.frequency("month" if unit == "month" else "week", weekday)
        periods = pd.PeriodIndex(keys[END].iloc[rows], freq=frequency)
        touched = periods.append(span.asfreq(frequency))
        every = pd.period_range(touched.min(), touched.max())
        sums[rows] = to_periods([reported], every, date.max).values[wanted[rows], every.get_indexer(periods)]
    return sums
