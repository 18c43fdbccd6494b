"""A study: person-level tables in a folder, or given by name as DataFrames or paths."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core import schemas
from longcast._core.errors import InputError, listing
from longcast._core.notices import Notices
from longcast._core.options import ParseOptions
from longcast._core.tables import Schema, TableReader, TableSource, find_table, is_simulated
from longcast._core.tables.convert import TYPES

_RECORD = np.dtype([("time", "datetime64[ms]"), ("value", "float64")])
_SPILL_ROWS = 1 << 19


@dataclass(frozen=True)
class Readings:
    """One person's measurements in time order, without blanks."""

    times: np.ndarray  # datetime64[ms], local
    values: np.ndarray

    @classmethod
    def ordered(cls, times: np.ndarray, values: np.ndarray) -> "Readings":
        """Sort readings by time. Ties go by value, so that the order of rows can't show in a result."""
        if (times[1:] > times[:-1]).all():
            return cls(times, values)
        order = np.lexsort((values, times))
        return cls(times[order], values[order])

    def __len__(self) -> int:
        return len(self.times)


class Study:
    """Reads tables by schema. `notices` gathers what was skipped in reading them."""

    def __init__(self, source: object, parsing: ParseOptions | None = None) -> None:
        if not isinstance(source, str | os.PathLike | Mapping):
            raise InputError(
                f"A study must be a folder or a mapping of named tables, not {type(source).__name__}."
            )
        self.source = source if isinstance(source, Mapping) else Path(source)
        self.name = "the study" if isinstance(source, Mapping) else str(source)
        self.parsing = parsing
        self.notices = Notices()

    def _find(self, schema: Schema) -> TableSource | None:
        if isinstance(self.source, Path):
            return find_table(self.source, schema.name)
        return self.source.get(schema.name)

    def has(self, schema: Schema) -> bool:
        return self._find(schema) is not None

    def table(self, schema: Schema) -> TableReader:
        source = self._find(schema)
        if source is None:
            columns = listing(column.name for column in schema.columns if not column.optional)
            raise InputError(
                f"There is no {schema.name} table in {self.name}. Add one, such as {schema.name}.csv, "
                f"with the columns {columns}."
            )
        return TableReader(source, schema, self.parsing)

    def read(self, schema: Schema, may_be_empty: bool = False) -> pd.DataFrame:
        """Return the whole table, indexed by row number."""
        table = self.table(schema)
        if may_be_empty and not any(map(len, table.scan())):
            types = {column.name: TYPES[column.kind] for column in schema.columns if not column.optional}
            return pa.schema(types).empty_table().to_pandas(date_as_object=False)
        frame = table.read()
        self.notices.note(*table.notes)
        return frame

    def participants(self, *needed: str) -> pd.DataFrame:
        """Return one row per person, indexed and sorted by `person_id`. The `needed` columns must exist."""
        people, name = self._participants, self.table(schemas.PARTICIPANTS).name
        if absent := [column for column in needed if column not in people]:
            raise InputError(f"{name} has no column {listing(map(repr, absent))}. Add or rename it.")
        if (repeats := people["person_id"].duplicated(keep=False)).any():
            people = people.drop_duplicates()
            repeats = people["person_id"].duplicated(keep=False)
        if len(repeated := people[repeats]):
            rows = repeated.index[repeated["person_id"] == repeated["person_id"].iloc[0]]
            raise InputError(f"{name}: rows {listing(rows)} are one person and differ. Keep one of them.")
        return people.set_index("person_id").sort_index()

    @cached_property
    def _participants(self) -> pd.DataFrame:
        return self.read(schemas.PARTICIPANTS)

    @property
    def simulated(self) -> bool:
        """Whether the participants table marks anyone as simulated."""
        return self.has(schemas.PARTICIPANTS) and is_simulated(self._participants)

    def readings(
        self, wanted: Sequence[Schema], people: Iterable[str]
    ) -> Iterator[tuple[str, list[Readings]]]:
        """Yield each of `people` in turn, with their rows from each (person_id, time, value) table.

        Rows go through a nameless scratch file, so memory holds one batch or one person whatever their
        order, and nothing is left behind even if the process is killed.
        """
        names = pa.array(list(people), pa.string())
        with ExitStack() as files:
            stores = [ScratchStore(files.enter_context(tempfile.TemporaryFile()), len(names)) for _ in wanted]
            for schema, store in zip(wanted, stores, strict=True):
                self._spill(schema, names, store)
            for number, name in enumerate(names.to_pylist()):
                yield name, [store.readings(number) for store in stores]

    def _spill(self, schema: Schema, names: pa.Array, stores: "ScratchStore") -> None:
        table, unknown_people = self.table(schema), 0
        enrolled = pa.array(self._participants["person_id"]) if self.has(schemas.PARTICIPANTS) else names
        for batch in table.scan():
            for start in range(0, len(batch), _SPILL_ROWS):
                person, time, value = batch.slice(start, _SPILL_ROWS).columns[:3]
                numbers = pc.index_in(person, names)
                unknown_people += pc.index_in(person.filter(numbers.is_null()), enrolled).null_count
                stores.add(pa.table([numbers, time, value], names=["number", "time", "value"]))
        self.notices.note(*table.notes)
        self.note_unknown_people(schema, unknown_people)

    def note_unknown_people(self, schema: Schema, rows: int) -> None:
        if rows:
            self.notices.note(f"{schema.name}: {rows:,} rows belong to nobody among the participants.")


class ScratchStore:
    """Each person's readings as runs in one file. A run opens with the place and length of their previous one."""

    def __init__(self, file: IO[bytes], people: int) -> None:
        self.file = file
        self.latest = np.zeros((people, 2), np.int64)  # the place and length of each person's last run
        self.size = 0

    def add(self, batch: pa.Table) -> None:
        numbers, times, values = (column.to_numpy() for column in batch.drop_null().columns)
        order = np.argsort(numbers, kind="stable")
        records = np.empty(len(order), _RECORD)
        records["time"], records["value"] = times[order], values[order]
        starts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
        people = numbers[order[starts]]
        records = np.insert(records, starts, self.latest[people].view(_RECORD).ravel())
        starts += np.arange(len(starts))
        self.latest[people] = np.column_stack([self.size + starts, np.diff(starts, append=len(records))])
        self.size += len(records)
        try:
            self.file.write(records.tobytes())
            self.file.flush()
        except OSError as error:
            raise InputError(
                f"Can't write a scratch file in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space, or set TMPDIR to a folder with 16 bytes for each reading."
            ) from error

    def readings(self, person: int) -> Readings:
        runs, (place, length) = [], self.latest[person]
        while length:
            self.file.seek(place * _RECORD.itemsize)
            run = self.file.read(length * _RECORD.itemsize)
            runs.append(run[_RECORD.itemsize :])
            place, length = np.frombuffer(run, np.int64, count=2)
        records = np.frombuffer(b"".join(reversed(runs)), _RECORD)
        return Readings.ordered(records["time"].copy(), records["value"].copy())
