"""`longcast.wearables`: device exports to the study's tables."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from longcast._core import schemas
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.options import ParseOptions
from longcast._core.parallel import parallel_map
from longcast._core.tables import Column, Schema, TableReader, read_table
from longcast._individual.devices.exports import Holding, Sorted, find_exports, load, sort_export
from longcast._individual.devices.person import PersonTables, person_tables
from longcast._individual.devices.readings import DAY, named_zone
from longcast._individual.devices.sink import TABLES, Sink
from longcast.api.result import Result
from longcast.api.signature import takes
from longcast.options.study import WearablesOptions
from longcast.output.folder import PathLike, output_folder, write_csv
from longcast.reports.formatting import counted
from longcast.reports.page import Bullets, Report, Section

PEOPLE_COLUMNS = ("person_id", "device", "first_day", "last_day", "heart_rate_rows", "step_rows", "days")
MAX_NOTES = 20

_ZONES = Schema("timezones", (schemas.PERSON_ID, Column("timezone")))

Writers = Mapping[str, Callable[[pa.Table], object]]


@dataclass(kw_only=True, eq=False, repr=False)
class WearableTables(Result):
    """What was read. With `out`, the three tables stay on disk until they are asked for."""

    table_names = (*TABLES, "devices", "failures")
    main_file = ""
    is_private = True

    people: pd.DataFrame  # a row each: their device, first and last day, and rows in each table
    failures: pd.DataFrame  # `export` and `reason`, for each that could not be read
    _load: Callable[[str], pd.DataFrame]

    @property
    def devices(self) -> pd.DataFrame:
        return self.people

    @property
    def report_path(self) -> None:
        """A study folder holds tables only."""

    def as_input(self, name: str) -> object:
        return self.tables if name == "study" else super().as_input(name)

    def make_report(self) -> Report:
        rates, steps, days = self.people[["heart_rate_rows", "step_rows", "days"]].sum()
        headline = (
            f"{counted(len(self.people), 'person', 'people')}: {counted(rates, 'heart rate')}, "
            f"{counted(steps, 'minute')} of steps and {counted(days, 'day')}."
        )
        sections = [Section("Notes", [Bullets(self.notes)])] if self.notes else []
        return Report("Wearable exports", headline, sections, banners=self.problems)

    def write_files(self, folder: Path) -> None:
        with ExitStack() as open_files:
            for name, write in _file_writers(folder, open_files).items():
                write(pa.Table.from_pandas(getattr(self, name), TABLES[name], preserve_index=False))
        write_csv(self.people, folder / "devices.csv")
        write_csv(self.failures, folder / "failures.csv")

    @cached_property
    def heart_rate(self) -> pd.DataFrame:
        return self._load("heart_rate")

    @cached_property
    def steps(self) -> pd.DataFrame:
        return self._load("steps")

    @cached_property
    def daily(self) -> pd.DataFrame:
        return self._load("daily")


@takes(WearablesOptions)
def wearables(options: WearablesOptions) -> WearableTables:
    """Turn exports from Apple Health, Fitbit, Garmin, MyPHD or All of Us into the study's tables.

    `export` is one `person`'s file, zip or folder; or a folder with one export per person, each named after
    its owner; or tables that have a column of identifiers. `timezone` is the wearers' zone, such as
    "Europe/London", which exports in UTC need; `timezones` (`person_id`, `timezone`) gives the exceptions.

    With `out`, writes heart_rate.parquet, steps.parquet, daily.csv, devices.csv and failures.csv for their
    owner's eyes only, and holds one person in memory at a time. A broken export is listed in `failures`
    and the others go on; if none can be read, raises `InputError`.
    """
    export, out = options.export, options.out
    if not isinstance(export, str | os.PathLike):
        raise InputError(f"The export must be a path, not {type(export).__name__}.")
    if (person := None if options.person is None else str(options.person).strip()) == "":
        raise InputError(f"{option('person')} is blank. Give the person's identifier in the study.")
    zone = None if options.timezone is None else named_zone(options.timezone)
    zones = _zones(options.timezones)
    exports = find_exports(Path(export), person, Path(out) if out else None)
    inputs = [options.timezones, *(path for one in exports for path in one.paths)]

    def convert(writers: Writers, folder: Path | None, load: Callable[[str], pd.DataFrame]) -> WearableTables:
        with tempfile.TemporaryDirectory(prefix="longcast-", dir=folder) as scratch:
            work = [
                (one, Path(scratch, str(i)), zones.get(one.person, zone)) for i, one in enumerate(exports)
            ]
            sort = partial(sort_export, parsing=options.parsing)
            read = list(parallel_map(sort, work, options.workers, options.progress))
            people, failures, notes = _write_people(read, writers, export)
        notices = Notices().note(*notes).problem(*failures["reason"])
        return WearableTables(people=people, failures=failures, notices=notices, inputs=inputs, _load=load)

    if out is None:
        kept: dict[str, list[pa.Table]] = {name: [schema.empty_table()] for name, schema in TABLES.items()}
        writers = {name: tables.append for name, tables in kept.items()}
        return convert(writers, None, lambda name: _as_frame(pa.concat_tables(kept.pop(name))))
    with output_folder(out, private=True, inputs=inputs) as folder:
        with ExitStack() as open_files:
            result = convert(
                _file_writers(folder, open_files), folder, partial(_read_back, Path(out).resolve())
            )
        write_csv(result.people, folder / "devices.csv")
        write_csv(result.failures, folder / "failures.csv")
    result.out = Path(out)
    return result


def _zones(table: Any) -> dict[str | None, ZoneInfo]:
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
    batches = TableReader(out / "daily.csv", schemas.DAILY, ParseOptions(decimal="point")).scan()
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
    rest = len(texts) - MAX_NOTES
    return [*texts[:MAX_NOTES], f"And {rest:,} more."] if rest > 1 else texts
