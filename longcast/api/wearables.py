"""`longcast.wearables`: device exports to the study's tables."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
from filelock import FileLock

from longcast._core import schemas
from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.parallel import parallel_map
from longcast._core.tables import Column, Schema, read_table
from longcast._individual.devices.exports import Export, find_exports, load, read_export
from longcast._individual.devices.people import People, assign_people
from longcast._individual.devices.person import person_tables
from longcast._individual.devices.readings import Context, named_zone
from longcast.api.result import Result
from longcast.api.signature import takes
from longcast.options.common import PathLike
from longcast.options.study import WearablesOptions
from longcast.output import study_tables
from longcast.output.folder import UNFINISHED, output_folder, write_csv
from longcast.output.study_tables import TABLES, Sink, Writer, table_writers
from longcast.reports.formatting import counted
from longcast.reports.page import Bullets, Report, Section

MAX_NOTES = 20

_ZONES = Schema("timezones", (schemas.PERSON_ID, Column("timezone")))


@dataclass(kw_only=True, eq=False, repr=False)
class WearableTables(Result):
    """What was read. It can stand for a study, and its three big tables are loaded when they are asked for."""

    table_names = (*TABLES, "devices", "failures")
    main_file = ""
    is_private = True

    people: pd.DataFrame  # a row each: their device, first and last day, and rows in each table
    failures: pd.DataFrame  # `export` and `reason`, for each file or person that was left out
    person: str | None  # who was asked for; they are added to a study, and don't replace it
    rows_of: Callable[[str], Iterable[pa.Table]]

    def _load(self, name: str) -> pd.DataFrame:
        return study_tables.as_frame(pa.concat_tables(self.rows_of(name)))

    @cached_property
    def heart_rate(self) -> pd.DataFrame:
        return self._load("heart_rate")

    @cached_property
    def steps(self) -> pd.DataFrame:
        return self._load("steps")

    @cached_property
    def daily(self) -> pd.DataFrame:
        return self._load("daily")

    @property
    def devices(self) -> pd.DataFrame:
        return self.people

    @property
    def notes(self) -> list[str]:
        return _shortened(super().notes)

    @property
    def problems(self) -> list[str]:
        return _shortened(list(self.failures["reason"]))

    @property
    def report_path(self) -> None:
        """A study's folder holds tables only."""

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

    def write(self, out: PathLike) -> Path:
        """Write the tables. One `person` is added to the study that `out` holds, and anything more replaces it."""
        if self.person is None:
            return super().write(out)
        self.out = Path(out)
        self.out.mkdir(parents=True, exist_ok=True)
        # People are often added side by side, and each must see the others.
        with FileLock(self.out / ".longcast-lock", mode=0o600):
            if (earlier := study_tables.read_devices(self.out)).empty:
                return super().write(out)
            with output_folder(out, private=True, inputs=self.inputs) as folder:
                study_tables.add_person(folder, self.out, self.person, self.people["device"][0], self.tables)
                write_csv(self.failures, folder / "failures.csv")
        if self.person in set(earlier["person_id"]):
            self.notices.note(
                f"{self.person} was in {out} already. Only the days that this export lacks were kept."
            )
        self.notices.note(
            f"{out} now holds {counted(len({self.person, *earlier['person_id']}), 'person', 'people')}."
        )
        return self.out

    def write_files(self, folder: Path) -> None:
        with table_writers(folder) as writers:
            for name, write in writers.items():
                for rows in filter(len, self.rows_of(name)):
                    write(rows)
        self.write_summaries(folder)

    def write_summaries(self, folder: Path) -> None:
        write_csv(self.people, folder / "devices.csv")
        write_csv(self.failures, folder / "failures.csv")


@takes(WearablesOptions)
def wearables(options: WearablesOptions) -> WearableTables:
    """Turn exports from Apple Health, Fitbit, Garmin, MyPHD or All of Us into the study's tables.

    `export` is one `person`'s file, zip or folder; or a folder or zip with one export per person, each named
    after its owner; or tables that have a column of identifiers.

    `out` gets heart_rate.parquet, steps.parquet, daily.csv, devices.csv and failures.csv, and memory then holds
    one person at a time. A `person` is added to those already there. A broken file is listed in `failures` and
    the others go on; if nothing can be read, raises `InputError`.
    """
    if not isinstance(options.export, str | os.PathLike):
        raise InputError(f"The export must be a path, not {type(options.export).__name__}.")
    if (person := None if options.person is None else str(options.person).strip()) == "":
        raise InputError(f"{option('person')} is blank. Give the person's identifier in the study.")
    out = Path(options.out) if options.out else None
    exports = find_exports(Path(options.export), person is not None, skipped=out)
    inputs = [options.timezones, *(path for one in exports for path in one.paths)]
    result_of = partial(WearableTables, person=person, inputs=inputs)

    if out is None or person:
        kept: dict[str, list[pa.Table]] = {name: [schema.empty_table()] for name, schema in TABLES.items()}
        writers = {name: batches.append for name, batches in kept.items()}
        result = result_of(
            **_convert(exports, options, person, writers, out if out and out.is_dir() else None),
            rows_of=kept.__getitem__,
        )
        if out:
            result.write(out)
        return result
    with output_folder(out, private=True, inputs=inputs) as folder:
        with table_writers(folder) as files:
            found = _convert(exports, options, None, files, folder.parent)
        result = result_of(**found, rows_of=partial(study_tables.read_back, out.resolve()), out=out)
        result.write_summaries(folder)
    return result


def _convert(
    exports: Sequence[Export],
    options: WearablesOptions,
    person: str | None,
    writers: Mapping[str, Writer],
    scratch_folder: Path | None,
) -> dict[str, Any]:
    """Read the exports, hand each person's rows to `writers`, and return the fields that sum them up."""
    zone, zones = (
        None if options.timezone is None else named_zone(options.timezone),
        _zones(options.timezones),
    )
    with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=scratch_folder) as scratch:
        read = partial(
            read_export, context=Context(Path(scratch), zone, options.parsing), zones=zones, person=person
        )
        people = assign_people(list(parallel_map(read, exports, options.workers, options.progress)), person)
        rows = _write_people(people, {name: Sink(TABLES[name], write) for name, write in writers.items()})
    if not rows:
        reasons = [reason for _, reason in people.failures]
        raise InputError(
            "\n".join(_shortened(reasons or [f"{options.export} holds no readings.", *people.notices.notes]))
        )
    return {
        "people": study_tables.devices_table(rows),
        "failures": pd.DataFrame(people.failures, columns=["export", "reason"], dtype="string"),
        "notices": people.notices,
    }


def _write_people(people: People, sinks: Mapping[str, Sink]) -> list[tuple[object, ...]]:
    rows = []
    for person, parts in sorted(people.parts.items()):
        try:
            tables = person_tables(load(parts))
        except InputError as error:
            people.failures.append((person, f"The export of '{person}' can't be read: {error}"))
            continue
        if counts := [f"{count:,} of {kind}" for kind, count in tables.impossible.items()]:
            people.notices.note(f"{person}: impossible readings were left out ({listing(counts)}).")
        if any(map(len, times := (tables.heart_rate[0], tables.steps[0], tables.days))):
            sinks["heart_rate"].add(person, *tables.heart_rate)
            sinks["steps"].add(person, *tables.steps)
            sinks["daily"].add(person, tables.days, *tables.daily.values())
            main = max(parts, key=lambda part: (bool(part.device), "heart_rate" in part.extents, part.size))
            rows.append(study_tables.person_row(person, main.device, *times))
        del tables, times
    for sink in sinks.values():
        sink.flush()
    return rows


def _zones(table: Any) -> dict[str, ZoneInfo]:
    if table is None:
        return {}
    rows = read_table(table, _ZONES).drop_duplicates()
    if len(twice := rows[rows["person_id"].duplicated()]):
        raise InputError(f"The time zones, row {twice.index[0]}: this person has two zones. Keep one.")
    return {
        person: named_zone(name) for person, name in zip(rows["person_id"], rows["timezone"], strict=True)
    }


def _shortened(texts: list[str]) -> list[str]:
    rest = len(texts) - MAX_NOTES
    return [*texts[:MAX_NOTES], f"And {rest:,} more."] if rest > 1 else texts
