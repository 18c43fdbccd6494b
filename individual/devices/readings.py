"""What every export is read into: batches of plain records on the wearer's clock."""

import re
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from longcast._core.caller import option
from longcast._core.errors import InputError, suggestion
from longcast._core.notices import Notices
from longcast._core.options import ParseOptions

MINUTE, HOUR, DAY = 60, 3_600, 86_400
# Sleep that ends after 18:00 belongs to the night that ends the next morning.
EVENING_SECONDS = 6 * HOUR

# `asleep` and `awake` are stretches of time, and `sleep_log` is a night or nap with its minutes asleep.
# `sleep_minutes` add up over a day, whereas a `day_` kind is the whole day's.
Kind = Literal[
    "heart_rate",
    "steps",
    "asleep",
    "awake",
    "sleep_log",
    "sleep_minutes",
    "day_sleep_minutes",
    "day_steps",
    "resting_hr",
    "hrv",
    "breathing_rate",
]

RECORD = np.dtype(
    [
        ("time", "i8"),  # seconds since 1970 on the wearer's clock
        ("value", "f8"),
        ("seconds", "i4"),  # the length of an interval; 0 stands for the minute that holds `time`
        ("source", "u4"),  # the lower, the more trusted
        ("fold", "?"),  # the clock has gone back, and shows this time for the second time
    ]
)

WRIST, UNKNOWN, PHONE, AVERAGED = (rank << 28 for rank in range(4))
_OFFSET_STEP = 15 * MINUTE  # clocks change on a quarter of an hour


@dataclass(frozen=True)
class Batch:
    kind: Kind
    records: np.ndarray
    device: str
    people: pa.Array | str | None = None  # whose they are, where the file says
    account: str | None = None  # the vendor's own mark of the wearer


@dataclass
class Context:
    """What the readers of one export share."""

    scratch: Path
    zone: ZoneInfo | None = None
    parsing: ParseOptions = field(default_factory=ParseOptions)
    notices: Notices = field(default_factory=Notices)
    unread: list[str] = field(default_factory=list)  # the names of files that hold no readings

    def needed_zone(self, name: str) -> ZoneInfo:
        if self.zone is None:
            raise ZoneNeededError(name)
        return self.zone


class ZoneNeededError(InputError):
    """The fault is a missing option and not the file, so it stops the whole export."""

    def __init__(self, file: object, how: str = "in UTC") -> None:
        super().__init__(
            f"{file} gives its times {how}, and the study needs the wearer's clock. "
            f"Name their time zone, like {option('timezone', 'America/Chicago')}."
        )


def records(
    time: ArrayLike, value: ArrayLike, seconds: ArrayLike = 0, source: ArrayLike = UNKNOWN
) -> np.ndarray:
    made = np.zeros(np.size(time), RECORD)
    made["time"], made["value"], made["source"] = time, value, source
    made["seconds"] = np.clip(seconds, -1, np.iinfo("i4").max)
    return made


def sleep_log(name: object, day: int, start: int, end: int, minutes: float) -> np.ndarray:
    """Return the record of a night or nap, moved by whole days so that it ends on `day`, the vendor's date for it.

    Its source stands for the log's `name`, by which a later copy replaces it.
    """
    return records(start + day - end // DAY * DAY, minutes, end - start, zlib.crc32(str(name).encode()))


def epoch_seconds(times: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return times.to_numpy(zero_copy_only=False).astype("datetime64[s]").astype("i8")


def source_codes(names: pa.Array) -> np.ndarray:
    """Return a number for each source's name that sorts watches first and phones last."""

    def code(name: str) -> int:
        on_wrist, in_pocket = re.search("(?i)watch", name), re.search("(?i)phone|ipod|mobiletrack", name)
        return (WRIST if on_wrist else PHONE if in_pocket else UNKNOWN) + zlib.crc32(name.encode()) % UNKNOWN

    encoded = names.fill_null("").dictionary_encode()
    return np.array([code(name) for name in encoded.dictionary.to_pylist()], "u4")[encoded.indices.to_numpy()]


def named_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            f"'{name}' is not a time zone.{suggestion(name, available_timezones())} "
            "Name one like Europe/London or America/Chicago."
        ) from error


def on_local_clock(in_utc: np.ndarray, zone: ZoneInfo, *, summer_time: bool = True) -> np.ndarray:
    """Move these records, in place, from UTC to the clock of `zone`, or to its standard time all year."""
    position, steps = pd.factorize(in_utc["time"] // _OFFSET_STEP)
    moments = [datetime.fromtimestamp(step * _OFFSET_STEP, zone) for step in steps.tolist()]
    offsets = np.array([moment.utcoffset() for moment in moments], "timedelta64[s]").astype("i8")
    if not summer_time:
        offsets -= np.array([moment.dst() for moment in moments], "timedelta64[s]").astype("i8")
    in_utc["time"] += offsets[position]
    in_utc["fold"] = np.array([moment.fold for moment in moments], bool)[position]
    return in_utc
