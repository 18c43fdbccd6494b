"""Quantile forecasts in the hubverse's format: files, a model's folder or a whole hub."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.notices import Notices
from longcast._core.options import ParseOptions
from longcast._core.tables import (
    ROW,
    Column,
    Schema,
    TableReader,
    TableSource,
    find_table,
    without_categories,
)
from longcast._core.tables.cells import as_text
from longcast._forecasting.evaluation.quantiles import (
    LEVEL,
    LEVEL_DECIMALS,
    Quantiles,
    group_numbers,
)

OBSERVED, END = "observation", "target_end_date"
# The aliases are older hubs' and scoringutils' names.
TASK_COLUMNS = (
    Column("reference_date", "date", optional=True, aliases=("origin_date", "forecast_date")),
    Column("target", optional=True, aliases=("target_type", "target_variable")),
    Column("horizon", "number", optional=True),
    Column(END, "date", optional=True, aliases=("target_date",)),
    Column("location", optional=True),
)
OBSERVATION = Column(OBSERVED, "number", optional=True, aliases=("oracle_value", "observed"))
OUTPUT_TYPE = Column("output_type", optional=True, aliases=("type",))
FORECASTS = Schema(
    "forecasts",
    (
        Column("model_id", optional=True, aliases=("model",)),
        *TASK_COLUMNS,
        OUTPUT_TYPE,
        Column(LEVEL, blanks=True, aliases=("quantile_level", "quantile"), remedy="Give quantile forecasts."),
        Column("value", "number", blanks=True, aliases=("predicted", "prediction")),
        OBSERVATION,
    ),
    others=True,
)
MAX_VALUES = 125_000_000  # forecasts × distinct levels
MAX_CONFIG_BYTES = 1 << 26  # of a file in hub-config


@dataclass(frozen=True)
class _Piece:
    """A batch of rows, of which each gives one level of one of its forecasts."""

    source: str
    keys: pd.DataFrame  # by forecast, indexed by its first row
    forecast: np.ndarray
    levels: np.ndarray  # the distinct ones
    level: np.ndarray
    value: np.ndarray


def describe(key: pd.Series) -> str:
    """A row of task columns, for a message."""
    cells = {
        name: cell.date() if isinstance(cell, pd.Timestamp) else cell for name, cell in key.dropna().items()
    }
    return ", ".join(
        f"{name} {f'{cell:g}' if isinstance(cell, float) else cell}" for name, cell in cells.items()
    )


def tables_in(folder: Path) -> list[Path]:
    found = (
        path for path in folder.rglob("*") if path.name.lower().endswith((".csv", ".csv.gz", ".parquet"))
    )
    visible = (path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))
    return sorted(path for path in visible if path.is_file())


def forecast_files(sources: Sequence[TableSource]) -> Iterator[TableSource]:
    """A folder stands for a hub's model output, a run's quantiles, or else every table in it."""
    for source in sources:
        if not (isinstance(source, str | os.PathLike) and (folder := Path(source)).is_dir()):
            yield source
        elif own := find_table(folder, "quantiles"):
            yield own
        elif files := tables_in(folder / "model-output" if (folder / "model-output").is_dir() else folder):
            yield from files
        else:
            raise InputError(
                f"{folder} holds no CSV or Parquet forecasts. Name a hub's folder, or the files."
            )


def time_unit(hub: Path) -> str | None:
    """What the hub's horizons count, if all its targets agree."""
    path = hub / "hub-config" / "tasks.json"
    if not path.is_file():
        return None
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is over 64 MB, the limit. Correct it, or pass {option('period')}.")
    try:
        tasks = [task for each in json.loads(path.read_bytes())["rounds"] for task in each["model_tasks"]]
        units = {target.get("time_unit") for task in tasks for target in task["target_metadata"]} - {None}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a hub's list of tasks ({error!r}). Correct it, or pass {option('period')}."
        ) from error
    return units.pop() if len(units) == 1 else None


def _model_of(source: TableSource) -> str:
    if isinstance(source, pd.DataFrame):
        return "model"
    path = Path(source).absolute()
    stem = re.sub(r"(?i)(\.(csv|tsv|txt|gz|snappy|parquet|pq|xls\w?|ods))+$", "", path.name)
    return (
        path.parent.name if stem.endswith(f"-{path.parent.name}") else re.sub(r"^\d{4}-\d\d-\d\d-", "", stem)
    )


def typed_frame(batch: pa.Table, schema: Schema) -> pd.DataFrame:
    """Indexed by row. A hub's own task columns become text, which all file formats can agree on."""
    known = {ROW, *(column.name for column in schema.columns)}
    columns = {name: batch[name] if name in known else as_text(batch[name]) for name in batch.column_names}
    frame = pa.table(columns).to_pandas(
        strings_to_categorical=True, date_as_object=False, coerce_temporal_nanoseconds=True
    )
    return frame.set_index(ROW)


def _piece(rows: pd.DataFrame, source: str, model: str) -> _Piece:
    level, spellings = pd.factorize(rows[LEVEL], use_na_sentinel=False)
    levels = pd.to_numeric(
        pd.Series(spellings, dtype=object).astype(str).str.replace(",", "."), errors="coerce"
    )
    faults = {
        "a quantile's level must be a number from 0 to 1": ~levels.between(0, 1).to_numpy()[level],
        **{f"{name} is blank": rows[name].isna() for name in ("value", "model_id", "target") if name in rows},
    }
    for fault, found in faults.items():
        if found.any():
            raise InputError(f"{source}, row {rows.index[found][0]}: {fault}. Correct or remove the row.")
    keys = rows.drop(columns=[LEVEL, "value", "output_type"], errors="ignore")
    _, first, forecast = np.unique(
        group_numbers(keys, keys.columns) if keys.shape[1] else level * 0, True, True
    )
    keys = without_categories(keys.iloc[first])
    keys = keys.assign(model_id=keys.get("model_id", model), target=keys.get("target", "incident"))
    levels = levels.round(LEVEL_DECIMALS).to_numpy(float)
    return _Piece(
        source, keys, forecast.astype(np.int32), levels, level.astype(np.int32), rows["value"].to_numpy()
    )


def _pieces(
    sources: Sequence[TableSource], parsing: ParseOptions | None, notices: Notices
) -> Iterator[_Piece]:
    skipped: set[str] = set()
    values = 0
    for source in forecast_files(sources):
        table = TableReader(source, FORECASTS, parsing)
        for batch in table.scan():
            if "output_type" in batch.column_names:
                kinds = pc.utf8_lower(batch["output_type"]).fill_null("untyped")
                skipped |= set(kinds.unique().to_pylist()) - {"quantile"}
                batch = batch.filter(pc.equal(kinds, "quantile"))
            _check_size(values := values + len(batch))
            if len(batch):
                yield _piece(typed_frame(batch, FORECASTS), table.name, _model_of(source))
        notices.note(*table.notes)
    if skipped:
        notices.note(f"Only quantiles are scored, so the {listing(sorted(skipped))} rows were passed over.")


def _check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"The forecasts × their levels come to over {MAX_VALUES:,} values, the limit. Score fewer at a time."
        )


def _check_levels(forecasts: Quantiles, origins: pd.Index) -> None:
    levels, given = forecasts.levels, np.isfinite(forecasts.values)
    partners = pd.Index(levels).get_indexer((1 - levels).round(LEVEL_DECIMALS))
    unpaired = given & ~(given[:, partners] & (partners >= 0))
    falling = (forecasts.values < np.fmax.accumulate(forecasts.values, axis=1)).any(axis=1)
    lonely = listing(f"{level:g}" for level in levels[unpaired[unpaired.any(axis=1).argmax()]])
    faults = {
        f"has levels without a partner: {lonely}. WIS needs pairs, such as 0.1 with 0.9. Add or remove those "
        "rows, or remove a column that differs between one forecast's rows": unpaired.any(axis=1),
        "has no median. Add its level 0.5": np.isnan(forecasts.at(0.5)),
        "has values that fall as the level rises. Put them in order": falling,
    }
    for fault, found in faults.items():
        if found.any():
            (source, row), key = origins[found.argmax()], forecasts.keys.iloc[found.argmax()]
            more = f" {found.sum() - 1:,} more are like it." if found.sum() > 1 else ""
            raise InputError(f"{source}, row {row}: the forecast for {describe(key)} {fault}.{more}")


def _grid(pieces: Sequence[_Piece], numbers: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Forecast × level. A repeated row is harmless, as when two runs both hold `flat`, unless it differs."""
    _check_size((numbers.max() + 1) * len(levels))
    values, start = np.full((numbers.max() + 1, len(levels)), np.nan), 0
    for piece in pieces:
        cells = numbers[start + piece.forecast], np.searchsorted(levels, piece.levels)[piece.level]
        before = values[cells]
        values[cells] = piece.value
        if (differs := (values[cells] != piece.value) | (np.abs(before - piece.value) > 0)).any():
            key = piece.keys.iloc[piece.forecast[differs.argmax()]]
            raise InputError(
                f"{piece.source}, row {key.name}: the forecast for {describe(key)} has two different values at "
                f"level {levels[cells[1][differs.argmax()]]:g}. Remove one, or give each its own model_id."
            )
        start += len(piece.keys)
    return values


def read_quantiles(
    sources: Sequence[TableSource], parsing: ParseOptions, notices: Notices
) -> tuple[Quantiles, np.ndarray | None]:
    """Read forecasts, and their outcomes if the files carry them.

    Every column but the output type, level, value and outcome tells one forecast from another.
    """
    pieces = list(_pieces(sources, parsing, notices))
    if not pieces:
        raise InputError(
            "There are no quantile forecasts to score. Give files with rows of output_type quantile."
        )
    keys = pd.concat([piece.keys for piece in pieces], keys=[piece.source for piece in pieces])
    usual = [name for name in ("model_id", *(column.name for column in TASK_COLUMNS)) if name in keys]
    others = sorted(set(keys.columns) - {*usual, OBSERVED})
    if others:
        notices.note(f"Forecasts are also told apart by {listing(others)}.")
    numbers = group_numbers(keys, [*usual, *others])
    levels = np.unique(np.concatenate([piece.levels for piece in pieces]))
    observed = _own_outcomes(keys, numbers) if OBSERVED in keys else None
    keys = keys.iloc[np.unique(numbers, return_index=True)[1]][[*usual, *others]]
    typed = keys.astype(dict.fromkeys(keys.select_dtypes(object), "category")).reset_index(drop=True)
    forecasts = Quantiles(typed, levels, _grid(pieces, numbers, levels))
    _check_levels(forecasts, keys.index)
    return forecasts, observed


def _own_outcomes(keys: pd.DataFrame, numbers: np.ndarray) -> np.ndarray:
    """Models must be held to one outcome, even where only some files give it."""
    tasks = group_numbers(keys, keys.columns.drop(["model_id", OBSERVED]))
    lowest, highest = (keys[OBSERVED].groupby(tasks).transform(end) for end in ("min", "max"))
    if (differs := (lowest < highest).to_numpy()).any():
        (source, row), key = (
            keys.index[differs.argmax()],
            keys.iloc[differs.argmax()].drop(["model_id", OBSERVED]),
        )
        raise InputError(f"{source}, row {row}: {describe(key)} has two different outcomes. Keep one.")
    return lowest.groupby(numbers).first().to_numpy()
