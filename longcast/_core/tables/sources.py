"""Open a file or a DataFrame as a header and batches of cells, without interpreting the cells."""

import csv
import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from longcast._core.errors import InputError, listing
from longcast._core.tables.cells import Source, decoded, numbered, reading
from longcast._core.tables.schema import header_key
from longcast._core.tables.text import open_text

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)

BATCH_ROWS = 1 << 19


def expand_wildcards(sources: Sequence[TableSource]) -> list[TableSource]:
    """Put the matching files, in order of name, in place of each path with * or ?."""
    expanded: list[TableSource] = []
    for source in sources:
        if not isinstance(source, str | os.PathLike) or not {*"*?"} & {*str(source)} or Path(source).exists():
            expanded.append(source)
            continue
        # Excel keeps a file named ~$... beside each workbook that is open.
        found = map(Path, sorted(glob.glob(str(source).replace("[", "[[]"))))  # noqa: PTH207 - may be absolute
        if not (files := [path for path in found if not path.name.startswith("~$")]):
            raise InputError(f"{source}: no file matches. Check the path.")
        expanded += files
    return expanded


def open_sources(source: TableSource, expected: Sequence[str], frame_name: str) -> list[Source]:
    """Open each sheet of a workbook, or the one table of any other source."""
    path = Path(source) if isinstance(source, str | os.PathLike) else Path()
    if path.suffix.lower() not in WORKBOOK_SUFFIXES or not path.is_file():
        return [open_source(source, expected, frame_name)]
    from longcast._core.tables.workbook import open_sheets

    return open_sheets(path, set(map(header_key, expected)))


def open_source(source: TableSource, expected: Sequence[str], frame_name: str) -> Source:
    """Open a table. The `expected` names help to tell its header from the titles above it."""
    if isinstance(source, pd.DataFrame):
        return _open_frame(source, frame_name)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The {frame_name} must be a path or a DataFrame, not {type(source).__name__}.")
    path = Path(source)
    keys = {header_key(name) for name in expected}
    with reading(path, csv.Error):
        if not path.exists():
            raise InputError(f"{path}: there is no such file. Check the path.")
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _open_parquet(path)
        if not path.is_file():
            raise InputError(f"{path} is a folder or a pipe. Name a CSV, TSV, Excel or Parquet file.")
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            from longcast._core.tables.workbook import open_workbook

            return open_workbook(path, keys)
        return open_text(path, keys)


def _as_arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time if column.dt.freq.name == "ME" else column.dt.end_time
    try:
        return decoded(pa.array(column.astype("string") if column.dtype == object else column))
    except (pa.ArrowException, TypeError):
        return pa.array(column.astype(object).astype("string"))


def _open_frame(frame: pd.DataFrame, name: str) -> Source:
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) or any(frame.index.names):
        repeats_columns = any(level in frame.columns for level in frame.index.names)
        frame = frame.reset_index(drop=repeats_columns)

    def batches(positions: Sequence[int]) -> Iterator[pa.Table]:
        yield numbered([_as_arrow(frame.iloc[:, position]) for position in positions], positions, 1)

    return Source(f"the {name}", [str(header) for header in frame.columns], batches, typed=True)


def parquet_parts(path: Path) -> list[Path]:
    """Return the file itself, or the files of a folder that holds one table."""
    return sorted(path.rglob("*.parquet")) if path.is_dir() else [path]


def _stored(cells: pa.Array) -> pa.Array:
    cells.validate(full=True)  # the Parquet reader lets damaged text through
    # pandas stores a period as its ordinal, which could pass for a spreadsheet's date.
    is_period = getattr(cells.type, "extension_name", "") == "pandas.period"
    return _as_arrow(cells.to_pandas()) if is_period else decoded(cells)


def _open_parquet(path: Path) -> Source:
    import pandas.core.arrays.arrow.extension_types  # noqa: F401 - teaches Arrow about periods
    import pyarrow.parquet as pq

    parts = parquet_parts(path)
    if not parts:
        raise InputError(f"{path} holds no Parquet files. Check the path.")
    headers = pq.read_schema(parts[0]).names

    def batches(positions: Sequence[int]) -> Iterator[pa.Table]:
        names, row = [headers[position] for position in positions], 1
        for part in parts:
            with reading(part), pq.ParquetFile(part) as file:
                if unclear := [name for name in names if file.schema_arrow.names.count(name) != 1]:
                    raise InputError(
                        f"{part} needs exactly one column named {listing(unclear)}. Save it again."
                    )
                for batch in file.iter_batches(BATCH_ROWS, columns=names):
                    yield numbered([_stored(batch[name]) for name in names], positions, row)
                    row += len(batch)

    rows = sum(pq.read_metadata(part).num_rows for part in parts)
    return Source(str(path), headers, batches, typed=True, rows=rows)
