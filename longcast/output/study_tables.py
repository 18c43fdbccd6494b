"""Write a study's heart rate, steps and days a batch at a time, and add a person to those already written."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from longcast._core import schemas
from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Schema, TableReader, read_table
from longcast._core.tables.reader import TYPES
from longcast.output.folder import write_csv

BATCH_ROWS = 1 << 18

TABLES = {
    schema.name: pa.schema({column.name: TYPES[column.kind] for column in schema.columns})
    for schema in (schemas.HEART_RATE, schemas.STEPS, schemas.DAILY)
}
DEVICES = Schema(
    "devices",
    (
        schemas.PERSON_ID,
        Column("device", blanks=True),
        *(Column(name, "date") for name in ("first_day", "last_day")),
        *(Column(name, "number") for name in ("heart_rate_rows", "step_rows", "days")),
    ),
)
_OURS = ParseOptions(decimal="point")

Writer = Callable[[pa.Table], object]


class Sink:
    """Takes one person's rows at a time, and hands `write` about `BATCH_ROWS` at a time."""

    def __init__(self, schema: pa.Schema, write: Writer) -> None:
        self.schema, self.write = schema, write
        self.people: list[str] = []
        self.parts: list[list[np.ndarray]] = []
        self.rows = 0

    def add(self, person: str, seconds: np.ndarray, *values: np.ndarray) -> None:
        for start in range(0, len(seconds), BATCH_ROWS):
            self.people.append(person)
            self.parts.append([column[start : start + BATCH_ROWS] for column in (seconds, *values)])
            self.rows += len(self.parts[-1][0])
            if self.rows >= BATCH_ROWS:
                self.flush()

    def flush(self) -> None:
        if not self.parts:
            return
        owners = np.repeat(np.arange(len(self.people)), [len(part[0]) for part in self.parts])
        seconds, *values = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        columns = [
            pa.array(self.people, pa.string()).take(owners),
            pa.array(seconds.astype("datetime64[s]")).cast(self.schema.types[1]),
            *(pa.array(column, from_pandas=True) for column in values),
        ]
        self.write(pa.table(columns, schema=self.schema))
        self.people, self.parts, self.rows = [], [], 0


@contextmanager
def table_writers(folder: Path) -> Iterator[dict[str, Writer]]:
    """Give a function for each table, which appends rows to its file."""

    def parquet(name: str) -> pq.ParquetWriter:
        return pq.ParquetWriter(
            folder / f"{name}.parquet",
            TABLES[name],
            use_dictionary=["person_id", TABLES[name].names[2]],
            column_encoding={"time": "DELTA_BINARY_PACKED"},
        )

    (folder / "daily.csv").write_bytes(",".join(TABLES["daily"].names).encode() + b"\n")
    with parquet("heart_rate") as rates, parquet("steps") as steps:
        yield {
            "heart_rate": rates.write_table,
            "steps": steps.write_table,
            "daily": lambda rows: write_csv(as_frame(rows), folder / "daily.csv", append=True),
        }


def as_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(date_as_object=False, coerce_temporal_nanoseconds=True)


def as_rows(frame: pd.DataFrame, name: str) -> pa.Table:
    return pa.Table.from_pandas(frame, TABLES[name], preserve_index=False)


def read_back(folder: Path, name: str) -> Iterator[pa.Table]:
    """Yield the rows of a table that was written to `folder`, a batch at a time."""
    yield TABLES[name].empty_table()
    if name == "daily":
        batches = TableReader(folder / "daily.csv", schemas.DAILY, _OURS).scan()
        yield from (batch.select(TABLES[name].names) for batch in batches)
        return
    with pq.ParquetFile(folder / f"{name}.parquet") as file:
        yield from map(file.read_row_group, range(file.num_row_groups))


def read_devices(folder: Path) -> pd.DataFrame:
    """Return the people of the study in `folder`; none if there is no study yet."""
    path = folder / "devices.csv"
    return read_table(path, DEVICES, _OURS) if path.exists() else pd.DataFrame(columns=DEVICES.names)


def person_row(person: str, device: str, *times: np.ndarray) -> tuple[object, ...]:
    """Return a row of the devices table, from a person's ordered times in each of the three tables."""
    ends = np.array([column[i] for column in times if len(column) for i in (0, -1)], "datetime64[s]").astype(
        "datetime64[D]"
    )
    return person, device, ends.min(), ends.max(), *map(len, times)


def devices_table(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=DEVICES.names).astype(
        dict.fromkeys(["first_day", "last_day"], "datetime64[ns]")
    )


def add_person(
    folder: Path, study: Path, person: str, device: str, tables: Mapping[str, pd.DataFrame]
) -> None:
    """Write to `folder` the tables of `study`, with this person's among them."""
    times = []
    with table_writers(folder) as writers:
        for name, write in writers.items():
            earlier = []
            for rows in read_back(study, name):
                _write_any(write, rows.filter(pc.field("person_id") < person))
                earlier.append(rows.filter(pc.field("person_id") == person))
            own = _updated(as_frame(pa.concat_tables(earlier)), tables[name])
            times.append(own.iloc[:, 1].to_numpy("datetime64[s]"))
            _write_any(write, as_rows(own, name))
            for rows in read_back(study, name):
                _write_any(write, rows.filter(pc.field("person_id") > person))
    others = [tuple(row) for row in read_devices(study).itertuples(index=False) if row.person_id != person]
    write_csv(devices_table(sorted([*others, person_row(person, device, *times)])), folder / "devices.csv")


def _write_any(write: Writer, rows: pa.Table) -> None:
    if len(rows):  # Parquet would keep an empty group of rows for ever
        write(rows)


def _updated(earlier: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return one person's new rows, and their earlier ones for the days and measures that the new ones lack."""
    if earlier.empty or new.empty:
        return new if earlier.empty else earlier
    if "date" in new:
        return new.set_index("date").combine_first(earlier.set_index("date")).reset_index()[new.columns]
    is_replaced = earlier["time"].dt.normalize().isin(new["time"].dt.normalize().unique())
    return pd.concat([earlier[~is_replaced], new]).sort_values("time", kind="stable")
