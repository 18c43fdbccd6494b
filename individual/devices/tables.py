"""Read an export that is a table, through the one reader."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.errors import InputError, listing
from longcast._core.tables import ROW, Column, Rejects, Schema, TableReader
from longcast._core.tables.cells import map_distinct
from longcast._core.tables.dates import parse_clock
from longcast._core.tables.offsets import UtcTimesError
from longcast._individual.devices.files import File
from longcast._individual.devices.layouts import LAYOUTS, PERSON_HEADERS, SOURCE_HEADERS, TAKEOUT, Layout
from longcast._individual.devices.names import device_named, holds_readings
from longcast._individual.devices.readings import (
    DAY,
    UNKNOWN,
    Batch,
    Context,
    ZoneNeededError,
    epoch_seconds,
    on_local_clock,
    records,
    source_codes,
)

MAX_STRAY_SHARE = 0.05
ALWAYS_STRAY_ROWS = 20

_KNOWN = Schema("device", tuple(Column(header) for layout in LAYOUTS for header in layout.headers))
# NightSignal writes no line break after this header.
_RUN_ON_HEADER = re.compile(rb"(\xef\xbb\xbf)?Device,Start_Date,Start_Time,Value(?=[^,\s])")


def read_device_table(file: File, context: Context) -> Iterator[Batch]:
    head = file.head()
    if not head.strip():
        context.notices.note(f"{file} is empty.")
        return
    if run_on := _RUN_ON_HEADER.match(head):
        path = file.copy(context.scratch, run_on.end(), b"\n")
    else:
        path = file.copy(context.scratch) if file.entry else file.location
    try:
        yield from _read(path, file, context)
    except UtcTimesError as error:
        raise ZoneNeededError(file) from error
    except ZoneNeededError:
        raise
    except InputError as error:
        raise InputError(str(error).replace(str(path), str(file))) from error


def _read(path: Path, file: File, context: Context) -> Iterator[Batch]:
    table = TableReader(path, _KNOWN, context.parsing)
    layout = _layout(table, file)
    if layout is None:
        context.unread.append(file.name)
        return
    if layout.month_first and not context.parsing.date_order:
        table.parsing = replace(context.parsing, date_order="mdy")
    table.takes_utc = context.zone is not None
    rejects, rows = Rejects() if layout.stray_text else None, 0
    for cells in table.scan(_schema(layout, table), rejects):
        rows += len(cells)
        if len(cells):
            yield from _batches(
                cells, replace(layout, clock="utc_time") if table.in_utc else layout, file, context
            )
    context.notices.note(
        *(str(file) + note.removeprefix(str(path)).removeprefix(path.name) for note in table.notes)
    )
    if rejects and (stray := rejects.counts.total()):
        where = f"{file}: {stray:,} rows, from row {min(map(min, rejects.rows.values()))}, are no readings"
        if stray > max(ALWAYS_STRAY_ROWS, MAX_STRAY_SHARE * rows) or not rows:
            raise InputError(f"{where} ({listing(rejects.counts)}). Correct them, or download it again.")
        context.notices.note(f"{where} and were skipped.")


def _layout(table: TableReader, file: File) -> Layout | None:
    for layout in LAYOUTS:
        if layout.is_named(file.name):
            return layout
    for layout in LAYOUTS:
        # Time and Value could be anything, but Fitabase's other headers give a renamed file away.
        by_headers = layout not in TAKEOUT and (layout.time != "Time" or holds_readings(file.name))
        if by_headers and all(table.position(header) is not None for header in layout.headers):
            return layout
    if holds_readings(file.name):
        raise InputError(
            f"{file} has the columns {listing(table.headers)}, which match no export that Longcast reads. "
            "Name them datetime and heartrate, or datetime and steps."
        )
    return None


def _schema(layout: Layout, table: TableReader) -> Schema:
    clock = "date" if layout.time_of_day else layout.clock
    people = [header for header in PERSON_HEADERS if table.position(header) is not None]
    columns = [
        *(Column(header, clock) for header in (layout.time, layout.end) if header),
        *(Column(header) for header in layout.time_of_day),
        *(Column(header, "number", optional=i > 0, blanks=True) for i, header in enumerate(layout.values)),
        *([Column("person_id", aliases=(people[0],))] if people else []),
        Column(SOURCE_HEADERS[0], optional=True, aliases=SOURCE_HEADERS[1:]),
    ]
    return Schema("device", tuple(columns))


def _times(cells: pa.Table, layout: Layout, file: File) -> list[np.ndarray]:
    """Return when each row starts and, if it is an interval, ends."""
    times = [epoch_seconds(cells[header]) for header in (layout.time, layout.end) if header]
    for time, header in zip(times, layout.time_of_day, strict=False):
        clocks = map_distinct(
            cells[header].combine_chunks(), lambda text: parse_clock(text, utc=False), pa.duration("s")
        )
        if clocks.null_count:
            raise InputError(
                f"{file}, row {cells[ROW].filter(clocks.is_null())[0]}, column '{header}': this is not a "
                "time of day like 14:05:00. Correct the cell or remove the row."
            )
        time += clocks.cast(pa.int64()).to_numpy()
    return times


def _batches(cells: pa.Table, layout: Layout, file: File, context: Context) -> Iterator[Batch]:
    start, *ends = _times(cells, layout, file)
    seconds = ends[0] - start if ends else np.zeros(1, int)
    # MyPHD leaves the date of a walk's end unchanged when it runs over midnight.
    seconds = np.where(seconds < -DAY / 2, seconds + DAY, seconds)
    sources = cells[SOURCE_HEADERS[0]].combine_chunks() if SOURCE_HEADERS[0] in cells.column_names else None
    device = layout.device or device_named(f"{sources[0] if sources else ''} {' '.join(file.path)}")
    codes = layout.source or (source_codes(sources) if sources else UNKNOWN)
    for header, kind in layout.values.items():
        if header not in cells.column_names:
            continue
        filled = pc.is_valid(cells[header]).to_numpy()
        found = records(start, cells[header].to_numpy(), seconds, codes)[filled]
        if layout.clock == "utc_time":
            on_local_clock(found, context.needed_zone(str(file)))
        people = (
            cells["person_id"].combine_chunks().filter(filled) if "person_id" in cells.column_names else None
        )
        yield Batch(kind, found, device, people)
