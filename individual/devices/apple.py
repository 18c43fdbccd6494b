"""Apple Health: which records count, and what their dates mean."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.errors import InputError
from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Rejects, Schema, TableReader
from longcast._individual.devices.apple_xml import read_records
from longcast._individual.devices.files import File
from longcast._individual.devices.json_files import laid_out_as, moment
from longcast._individual.devices.readings import (
    DAY,
    EVENING_SECONDS,
    HOUR,
    MINUTE,
    Batch,
    Context,
    Kind,
    ZoneNeededError,
    epoch_seconds,
    on_local_clock,
    records,
    source_codes,
)

KINDS: dict[str, Kind] = {
    "HKQuantityTypeIdentifierHeartRate": "heart_rate",
    "HKQuantityTypeIdentifierStepCount": "steps",
    "HKQuantityTypeIdentifierRestingHeartRate": "resting_hr",
    "HKQuantityTypeIdentifierHeartRateVariabilitySDNN": "hrv",
    "HKQuantityTypeIdentifierRespiratoryRate": "breathing_rate",
    "HKCategoryValueSleepAnalysisAsleep": "asleep",
    "HKCategoryValueSleepAnalysisAwake": "awake",
}
SLEEP = "HKCategoryTypeIdentifierSleepAnalysis"  # whose value is the kind: in bed, awake, or a stage of sleep
ATTRIBUTES = ("type", "sourceName", "device", "startDate", "endDate", "value")

_CELLS = Schema("Apple", (Column("startDate", "time"), Column("endDate", "time"), Column("value", "number")))
_OFFSET_CHARACTERS = len(" +0200")


def read_apple(file: File, context: Context) -> Iterator[Batch]:
    head = file.head()
    born = re.search(rb'<Me [^>]*DateOfBirth="([^"]+)"', head)
    account = born[1].decode(errors="replace") if born else None
    offsets: set[int] = set()
    days: set[int] = set()
    for block in read_records(file, ATTRIBUTES):
        if block["type"].null_count:
            raise InputError(f'{file} has a Record without type="…". Export it again from the Health app.')
        is_sleep = pc.equal(block["type"], SLEEP)
        kinds = block["type"]
        if pc.any(is_sleep).as_py():
            stages = pc.replace_substring_regex(
                block["value"], ".*Asleep.*", "HKCategoryValueSleepAnalysisAsleep"
            )
            kinds, block["value"] = (
                pc.if_else(is_sleep, stages, kinds),
                pc.if_else(is_sleep, "1", block["value"]),
            )
        block["kind"] = pc.index_in(kinds, pa.array(list(KINDS)))
        block = {name: cells.filter(block["kind"].is_valid()) for name, cells in block.items()}
        if len(block["kind"]):
            for batch in _batches(block, file, context):
                yield replace(batch, account=account)
                if context.zone is None:
                    days.update(np.unique(batch.records["time"] // DAY).tolist())
            if context.zone is None:
                offsets.update(np.unique(_offsets(block["startDate"], file)).tolist())
    # Apple writes every time at the offset of the day of export, which is wrong across a change of the clocks.
    exported = re.search(rb'<ExportDate value="(\d{4}-\d\d-\d\d)', head)
    if len(offsets) == 1:
        with laid_out_as("an Apple Health export", file):
            if _clocks_may_change(
                offsets.pop(), moment(exported[1].decode()) // DAY if exported else max(days), days
            ):
                raise ZoneNeededError(file, "all at one offset from UTC, though clocks may have changed")


def _clocks_may_change(offset: int, day: int, other_days: set[int]) -> bool:
    """Return whether some zone has this offset on `day`, and another on one of `other_days`."""

    def holds(zone: ZoneInfo, day: int) -> bool:
        return datetime.fromtimestamp(day * DAY + DAY // 2, zone).utcoffset() == timedelta(seconds=offset)

    zones = (zone for zone in map(ZoneInfo, available_timezones()) if holds(zone, day))
    return any(not holds(zone, other) for zone in zones for other in other_days)


def _batches(block: dict[str, pa.Array], file: File, context: Context) -> Iterator[Batch]:
    start, end, value = _typed(block, file)
    start_offset = _offsets(block["startDate"], file)
    seconds = end - _offsets(block["endDate"], file) - (start - start_offset)
    # People rename their watches, but not the model.
    watch = pc.match_substring(block["device"].fill_null(""), "model:Watch")
    names = pc.binary_join_element_wise(
        block["sourceName"].fill_null(""), pc.if_else(watch, "watch", ""), " "
    )
    found = records(start, value, seconds, source_codes(names))
    if context.zone:
        found["time"] -= start_offset
    kind_number = block["kind"].to_numpy()
    for number, kind in enumerate(KINDS.values()):
        chosen = found[kind_number == number]
        if context.zone:
            # A change of the clocks must not make a night's stages overlap.
            on_local_clock(chosen, context.zone, summer_time=kind not in ("asleep", "awake"))
        if kind == "resting_hr":
            # Its interval covers most of a day, and may open just before midnight.
            chosen["time"] += chosen["seconds"] // 2
        elif kind == "breathing_rate":
            chosen["time"] += EVENING_SECONDS
        yield Batch(kind, chosen, "apple")


def _typed(block: dict[str, pa.Array], file: File) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells = {name: pc.utf8_slice_codeunits(block[name], 0, -_OFFSET_CHARACTERS) for name in _CELLS.names[:2]}
    frame = pa.table({**cells, "value": block["value"]}).to_pandas(types_mapper=pd.ArrowDtype)
    rejects = Rejects()
    (typed,) = TableReader(frame, _CELLS, ParseOptions(decimal="point")).scan(rejects=rejects)
    for reason, rows in rejects.rows.items():
        record = {name: block[name][rows[0] - 1].as_py() for name in ("type", "startDate")}
        raise InputError(
            f"{file}: the {record['type']} record that starts at '{record['startDate']!s:.40}' has a "
            f"{reason}. Export it again from the Health app."
        )
    return epoch_seconds(typed["startDate"]), epoch_seconds(typed["endDate"]), typed["value"].to_numpy()


def _offsets(dates: pa.Array, file: File) -> np.ndarray:
    texts = pc.utf8_slice_codeunits(dates, -_OFFSET_CHARACTERS).dictionary_encode()
    if not pc.all(pc.match_substring_regex(texts.dictionary, r"^ [-+][01]\d[0-5]\d$")).as_py():
        raise InputError(
            f"{file} has dates without a UTC offset such as +0200. Export it again from the Health app."
        )
    offsets = [
        int(text[1:4]) * HOUR + int(text[1] + text[4:]) * MINUTE for text in texts.dictionary.to_pylist()
    ]
    return np.array(offsets)[texts.indices.to_numpy()]
