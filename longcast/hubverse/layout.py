"""The hubverse's columns and folders."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.tables import ROW, Column, Schema, find_table
from longcast._core.tables.cells import as_text
from longcast._forecasting.evaluation.quantiles import LEVEL

OBSERVED, END, SAMPLE_ID = "observation", "target_end_date", "sample_id"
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
        Column(
            LEVEL,
            blanks=True,
            aliases=("quantile_level", "quantile", SAMPLE_ID),
            remedy="Give quantiles or samples.",
        ),
        Column("value", "number", blanks=True, aliases=("predicted", "prediction")),
        OBSERVATION,
    ),
    others=True,
)
MAX_CONFIG_BYTES = 1 << 26  # of a file in hub-config


def describe(key: pd.Series) -> str:
    """Spell out a row of task columns, for a message."""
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


def forecast_files(sources: Sequence[Any]) -> Iterator[Any]:
    """Yield the tables. A folder stands for a hub's model output, a run's quantiles, or else all in it."""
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
    """Return what the hub's horizons count, if all its targets agree."""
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


def typed_frame(batch: pa.Table, schema: Schema) -> pd.DataFrame:
    """Convert a batch, indexed by row. A hub's own task columns become text, which all file formats can agree on."""
    known = {ROW, *(column.name for column in schema.columns)}
    columns = {name: batch[name] if name in known else as_text(batch[name]) for name in batch.column_names}
    frame = pa.table(columns).to_pandas(
        strings_to_categorical=True, date_as_object=False, coerce_temporal_nanoseconds=True
    )
    return frame.set_index(ROW)
