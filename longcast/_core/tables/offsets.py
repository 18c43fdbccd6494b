"""Whether times at an offset of zero are UTC, or the clock of a British winter."""

from collections.abc import Iterable
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.errors import InputError
from longcast._core.tables.cells import is_text, matches, trimmed

UTC_MARK = r"(?i)(Z|UTC)$"
ZERO_OFFSET = r"(?i)(Z|UTC|[+-]00(:?00)?)$"


class UtcTimesError(InputError):
    """A table gives UTC where the wearer's clock is needed."""


def is_utc_zone(name: str | None) -> bool:
    return (name or "").removeprefix("Etc/") in ("UTC", "GMT", "+00:00")


def all_at_zero(cells: pa.Array) -> bool:
    """Return whether no time here has another offset, or none. Text without a time of day says nothing."""
    if pa.types.is_timestamp(cells.type):
        return is_utc_zone(cells.type.tz)
    if not is_text(cells):
        return False
    texts = trimmed(cells)
    return not pc.any(pc.and_not(matches(texts, r"\d:\d\d"), matches(texts, ZERO_OFFSET))).as_py()


def any_in_british_summer(days: Iterable[date]) -> bool:
    london = ZoneInfo("Europe/London")
    return any(all(datetime.combine(day, time(hour), london).dst() for hour in (0, 12)) for day in days)
