"""A hub's target data: what happened, as a time series or as oracle output."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Schema, Table, TableSource
from longcast._forecasting.evaluation.quantiles import LEVEL
from longcast.hubverse.read_forecasts import (
    END,
    OBSERVATION,
    OBSERVED,
    OUTPUT_TYPE,
    TASK_COLUMNS,
    describe,
    tables_in,
    typed_frame,
)
from longcast.hubverse.target_spans import over_periods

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
    """A hub's oracle output, or else its time series, or else its only table of target data."""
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
    table = Table(source, replace(TARGET_DATA, columns=(*TARGET_DATA.columns, Column(counts_column))))
    outcome = table.position(*TARGET_DATA.columns[-1].names)
    return outcome is not None and table.position(counts_column) in (None, outcome)


def read_target_data(sources: Sequence[TableSource], parsing: ParseOptions | None = None) -> pd.DataFrame:
    """Indexed by file and row."""
    frames, names = [], []
    for source in sources:
        table = Table(source, TARGET_DATA, parsing)
        # Partitioned Parquet keeps some columns in its folders' names.
        folders = Path(table.name).parent.parts
        partitions = {name: cell for name, _, cell in (part.partition("=") for part in folders) if cell}
        for batch in table.scan():
            frame = typed_frame(batch, TARGET_DATA)
            frames.append(frame.assign(**_partition_columns(partitions, frame)))
            names.append(table.name)
    if not sum(map(len, frames)):
        raise InputError("The target data have no rows. Check that they were saved whole.")
    rows = pd.concat(frames, keys=names)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), object))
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
    """One row for each value of these columns, from its latest release."""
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
    keys: pd.DataFrame, rows: pd.DataFrame, unit: str | None, notes: list[str]
) -> np.ndarray:
    """Each forecast's outcome, by the task columns that both tables have. Horizons count `unit`s, if known."""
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
    wanted = keys[shared].astype(dict.fromkeys(keys[shared].select_dtypes("category"), object))
    outcomes = latest_outcomes(rows, shared)
    observed = wanted.merge(outcomes, "left", shared)[OBSERVED].to_numpy(float, copy=True)
    # Rows that name a horizon are the outcomes of forecasts already.
    if END not in shared or {"reference_date", "horizon"} & set(shared):
        return observed
    outcomes = outcomes.dropna(subset=END)
    for target, own in keys.reset_index(drop=True).dropna(subset=END).groupby("target", observed=True):
        series = outcomes[outcomes["target"] == target] if "target" in shared else outcomes
        if (sums := over_periods(own, series, shared, unit)) is not None:
            observed[own.index] = sums
            notes.append(f"The daily target data were summed over the period of each forecast of '{target}'.")
    return observed
