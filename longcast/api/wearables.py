"""`longcast.wearables`: device exports to the study's tables."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from longcast._core import schemas
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import DateOrder, DecimalMark, ParseOptions, Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._core.tables import Column, Schema, Table, TableSource, read_table
from longcast._individual.devices.exports import Holding, Sorted, find_exports, load, sort_export
from longcast._individual.devices.person import PersonTables, person_tables
from longcast._individual.devices.readings import DAY, named_zone
from longcast._individual.devices.sink import TABLES, Sink
from longcast.output.folder import PathLike, output_folder, write_csv

PEOPLE_COLUMNS = ("person_id", "device", "first_day", "last_day", "heart_rate_rows", "step_rows", "days")
MOST_NOTES = 20

_ZONES = Schema("timezones", (schemas.PERSON_ID, Column("timezone")))

Writers = Mapping[str, Callable[[pa.Table], object]]


@dataclass(frozen=True)
class WearableTables:
    """What was read. With `out`, the three tables stay on disk until they are asked for."""

    people: pd.DataFrame  # a row each: their device, first and last day, and rows in each table
    failures: pd.DataFrame  # `export` and `reason`, for each that could not be read
    notes: list[str]
    _load: Callable[[str], pd.DataFrame] = field(repr=False)

    @cached_property
    def heart_rate(self) -> pd.DataFrame:
        return self._load("heart_rate")

    @cached_property
    def steps(self) -> pd.DataFrame:
        return self._load("steps")

    @cached_property
    def daily(self) -> pd.DataFrame:
        return self._load("daily")


def wearables(
    export: PathLike,
    *,
    person: str | None = None,
    timezone: str | None = None,
    timezones: TableSource | None = None,
    out: PathLike | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> WearableTables:
    """Turn exports from Apple Health, Fitbit, Garmin, MyPHD or All of Us into the study's tables.

    `export` is one `person`'s file, zip or folder; or a folder with one export per person, each named after
    its owner; or tables that have a column of identifiers. `timezone` is the wearers' zone, such as
    "Europe/London", which exports in UTC need; `timezones` (`person_id`, `timezone`) gives the exceptions.

    With `out`, writes heart_rate.parquet, steps.parquet, daily.csv, devices.csv and failures.csv for their
    owner's eyes only, and holds one person in memory at a time. A broken export is listed in `failures`
    and the others go on; if none can be read, raises `InputError`.
    """
    if not isinstance(export, str | os.PathLike):
        raise InputError(f"The export must be a path, not {type(export).__name__}.")
    if person is not None and not (person := str(person).strip()):
        raise InputError(f"{option('person')} is blank. Give the person's identifier in the study.")
    zone, zones = named_zone(timezone) if timezone is not None else None, _zones(timezones)
    exports = find_exports(Path(export), person, Path(out) if out else None)
    parsing, workers = ParseOptions(date_order=date_order, decimal=decimal), Workers(jobs)

    def convert(writers: Writers, folder: Path | None) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
        with tempfile.TemporaryDirectory(prefix="longcast-", dir=folder) as scratch:
            work = [
                (one, Path(scratch, str(at)), zones.get(one.person, zone)) for at, one in enumerate(exports)
            ]
            read = list(parallel_map(partial(sort_export, parsing=parsing), work, workers, progress))
            return _write_people(read, writers, export)

    if out is None:
        kept: dict[str, list[pa.Table]] = {name: [schema.empty_table()] for name, schema in TABLES.items()}
        summary = convert({name: tables.append for name, tables in kept.items()}, None)
        return WearableTables(*summary, lambda name: _as_frame(pa.concat_tables(kept.pop(name))))
    inputs = [timezones, *(path for one in exports for path in one.paths)]
    with output_folder(out, private=True, inputs=inputs) as folder:
        with ExitStack() as open_files:
            people, failures, notes = convert(_file_writers(folder, open_files), folder)
        write_csv(people, folder / "devices.csv")
        write_csv(failures, folder / "failures.csv")
    return WearableTables(people, failures, notes, partial(_read_back, Path(out).resolve()))


def _zones(table: TableSource | None) -> dict[str | None, ZoneInfo]:
    if table is None:
        return {}
    rows = read_table(table, _ZONES).drop_duplicates()
    if len(twice := rows[rows["person_id"].duplicated()]):
        raise InputError(f"The time zones, row {twice.index[0]}: this person has two zones. Keep one.")
    return {
        person: named_zone(name) for person, name in zip(rows["person_id"], rows["timezone"], strict=True)
    }


def _file_writers(folder: Path, open_files: ExitStack) -> Writers:
    def parquet(name: str) -> Callable[[pa.Table], object]:
        file = pq.ParquetWriter(
            folder / f"{name}.parquet",
            TABLES[name],
            use_dictionary=["person_id", TABLES[name].names[2]],
            column_encoding={"time": "DELTA_BINARY_PACKED"},
        )
        return open_files.enter_context(file).write_table

    def append_daily(rows: pa.Table) -> None:
        write_csv(_as_frame(rows), part := folder / "part.csv")
        with (folder / "daily.csv").open("ab") as whole:
            whole.write(part.read_bytes().partition(b"\n")[2])
        part.unlink()

    (folder / "daily.csv").write_bytes(",".join(TABLES["daily"].names).encode() + b"\n")
    return {"heart_rate": parquet("heart_rate"), "steps": parquet("steps"), "daily": append_daily}


def _as_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(date_as_object=False, coerce_temporal_nanoseconds=True)


def _read_back(out: Path, name: str) -> pd.DataFrame:
    if name != "daily":
        return _as_frame(pq.read_table(out / f"{name}.parquet"))
    batches = Table(out / "daily.csv", schemas.DAILY, ParseOptions(decimal="point")).scan()
    tables = [batch.select(TABLES[name].names) for batch in batches]
    return _as_frame(pa.concat_tables([TABLES[name].empty_table(), *tables]))


def _write_people(
    read: list[Sorted], writers: Writers, export: PathLike
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    failures = [(str(one.export), one.failure) for one in read if one.failure]
    sinks = {name: Sink(TABLES[name], write) for name, write in writers.items()}
    people = []
    for person, holdings in _holdings(read):
        try:
            tables = person_tables(load(holdings))
        except InputError as error:
            failures.append((person, f"The export of '{person}' can't be read: {error}"))
            continue
        sinks["heart_rate"].add(person, *tables.heart_rate)
        sinks["steps"].add(person, *tables.steps)
        sinks["daily"].add(person, tables.days, *tables.daily.values())
        people.append((person, _device(holdings), *_extent(tables)))
        del tables
    for sink in sinks.values():
        sink.flush()
    notes = _shortened(list(dict.fromkeys(note for one in read for note in one.notes)))
    if not people:
        reasons = [reason for _, reason in failures] or [f"{export} holds no readings.", *notes]
        raise InputError("\n".join(_shortened(reasons)))
    summary = pd.DataFrame(people, columns=PEOPLE_COLUMNS)
    for column in ("first_day", "last_day"):
        summary[column] = pd.to_datetime(summary[column] // DAY, unit="D")
    return summary, pd.DataFrame(failures, columns=["export", "reason"], dtype="string"), notes


def _holdings(read: list[Sorted]) -> Iterator[tuple[str, list[Holding]]]:
    by_person: dict[str, list[Holding]] = {}
    for one in read:
        for person, holdings in one.people.items():
            by_person.setdefault(person, []).extend(holdings)
    yield from sorted(by_person.items())


def _device(holdings: list[Holding]) -> str:
    return max(holdings, key=lambda one: (bool(one.device), "heart_rate" in one.kinds, one.readings)).device


def _extent(tables: PersonTables) -> tuple[float, float, int, int, int]:
    """The first and last second with data, and the rows in each table."""
    times = (tables.heart_rate[0], tables.steps[0], tables.days)
    ends = [float(column[at]) for column in times if len(column) for at in (0, -1)] or [np.nan]
    return min(ends), max(ends), len(times[0]), len(times[1]), len(times[2])


def _shortened(texts: list[str]) -> list[str]:
    rest = len(texts) - MOST_NOTES
    return [*texts[:MOST_NOTES], f"And {rest:,} more."] if rest > 1 else texts
