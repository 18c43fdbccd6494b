"""Dates and times as people spell them."""

import re
from collections.abc import Collection, Iterable
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import DateOrder

EXCEL_DAY_ZERO = date(1899, 12, 30)
YEARS = range(1880, 2200)
ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
ORDERED = r"^\d\d?[-/.]"  # a date that may need an order
MIN_TELLING_DATES = 5

_CLOCK = r"[T ,]+(?P<clock>\d{1,2}:\d\d.*)"
_NEEDS_ORDER = re.compile(r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?(\d{4}|\d\d)")
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_WEEK = re.compile(r"(\d{4})[- ]?W(?:eek|k)? ?(\d\d?)(?:-([1-7]))?", re.IGNORECASE)
_FILLER = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b|(?<=\d)m(?=\d)"
)
_ORDER_FORMATS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_NAMED_MONTH_FORMATS = ("%b %Y", "%b %y", "%Y %b", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_FORMATS = (
    "%Y %m %d",
    "%Y %m",
    "%m %Y",
    *_NAMED_MONTH_FORMATS,
    *(form.replace("%b", "%B") for form in _NAMED_MONTH_FORMATS),
)
_DIGIT_FORMATS = {6: ("%Y%m",), 8: ("%Y%m%d",)}
_TIME_OF_DAY = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([AP]M)?\s*(?:(Z|UTC)|[+-]\d\d:?(?:\d\d)?)?", re.IGNORECASE
)


def _without_clock(text: str) -> str:
    return re.sub(_CLOCK, "", text.strip())


@lru_cache(maxsize=1 << 16)
def parse_date(text: str, order: DateOrder | None = None) -> date | None:
    """Return the day that `text` names (a month's first, an ISO week's Monday), or None."""
    text = _without_clock(text)
    if _SERIAL.fullmatch(text):
        return EXCEL_DAY_ZERO + timedelta(days=int(text[:5]))
    if week := _WEEK.fullmatch(text):
        return _first_fit(f"{week[1]} {week[2]} {week[3] or 1}", ["%G %V %u"], week=int(week[2]))
    words = " ".join(re.findall(r"[^\W\d]+|\d+", _FILLER.sub(" ", text.lower())))
    if _NEEDS_ORDER.fullmatch(text):
        return _first_fit(words, _ORDER_FORMATS[order]) if order else None
    return _first_fit(words, _DIGIT_FORMATS.get(len(text), ()) if text.isdigit() else _FORMATS)


def _first_fit(words: str, formats: Iterable[str], week: int | None = None) -> date | None:
    for form in formats:
        try:
            day = datetime.strptime(words, form).date()
        except ValueError:
            continue
        if "%y" in form and day.year > date.today().year + 1:
            day = day.replace(year=day.year - 100)
        if day.year in YEARS and week in (None, day.isocalendar().week):
            return day
    return None


def option_date(value: object, name: str) -> date:
    """Parse the date given to the option `name`, as text or as any date-like object."""
    day = parse_date(str(value))
    if day is None:
        raise InputError(f"{option(name)}: '{value}' is not a date. Write it like 2022-06-30 or 2022-06.")
    return day


def option_last_day(value: object, name: str) -> date:
    """Parse an option that ends a span, where '2022-06' means the end of June."""
    day = option_date(value, name)
    if len(re.findall(r"\d+|[^\W\d]+", str(value))) != 2:
        return day
    return (day + timedelta(days=31)).replace(day=1) - timedelta(days=1)


def needs_order(text: str) -> bool:
    return bool(_NEEDS_ORDER.fullmatch(_without_clock(text)))


def likeliest_orders(texts: Iterable[str]) -> list[DateOrder]:
    """Return the orders that read the most of these dates. More than one means that they are ambiguous."""
    open_dates = {_without_clock(text) for text in texts if needs_order(text)}
    readable = {order: sum(parse_date(text, order) is not None for text in open_dates) for order in ORDERS}
    # Nobody writes a two-digit year first with slashes or dots.
    if not any("-" in text for text in open_dates):
        del readable["ymd"]
    return [order for order, count in readable.items() if count == max(readable.values())]


def settle_order(evidence: Iterable[Iterable[str]], source: str, of_counts: bool = False) -> DateOrder:
    """Return the order that a batch of dates shows, or else the only one that spaces them all evenly.

    The dates `of_counts` are a year's first months sooner than its first days, which no forecast could use.
    """
    seen: set[str] = set()
    for texts in evidence:
        if len(orders := likeliest_orders(texts := set(texts))) == 1:
            return orders[0]
        seen |= texts
    readings = {order: [parse_date(text, order) for text in sorted(seen)] for order in likeliest_orders(seen)}
    days = zip(sorted(seen), *readings.values(), strict=True)
    if not (example := next((text for text, *read in days if len(set(read)) > 1), None)):
        return "dmy"
    even = [order for order, days in readings.items() if _is_even(sorted(set(filter(None, days))))]
    if of_counts and any(all(day and day.month == 1 for day in days) for days in readings.values()):
        even = [order for order, days in readings.items() if all(day and day.day == 1 for day in days)]
    if len(even) == 1:
        return even[0]
    raise InputError(
        f"{source}: dates such as '{example}' are ambiguous, since the day or the month could come first. Pass "
        f"{option('date_order', 'dmy')} or {option('date_order', 'mdy')} (or ymd, for the year first)."
    )


def _is_even(days: list[date]) -> bool:
    """Return whether these are consecutive days, or one day of each month, with a few left out."""
    gaps = [(later - day).days for day, later in pairwise(days)]
    if len(days) < MIN_TELLING_DATES:
        return False
    return max(gaps) <= 4 or (
        len({day.day for day in days}) == 1 and 2 * sum(gap > 31 for gap in gaps) < len(gaps)
    )


def were_swapped(texts: Collection[str]) -> bool:
    """Return whether a spreadsheet that expected the other order turned into dates all that it could.

    Those are the ones with a day up to 12, which it swapped with the month. It left the others as text.
    """
    left = [text for text in texts if needs_order(text)]
    turned = set(filter(None, map(parse_date, texts)))
    return (
        min(len(left), len(turned)) >= MIN_TELLING_DATES
        and len({day.day for day in turned}) > 2
        and all(day.day <= 12 for day in turned)
        and not any(parse_date(text, "dmy") and parse_date(text, "mdy") for text in left)
    )


def split_clock(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return the date part of each text, and its time of day (null where it has none)."""
    parts = pc.extract_regex(texts, f"^(?P<day>.*?){_CLOCK}$")
    return pc.coalesce(pc.struct_field(parts, "day"), texts), pc.struct_field(parts, "clock")


def serial_clock(text: str) -> timedelta:
    """Return the time of day in a spreadsheet's serial number, to the second. Other dates start at midnight."""
    serial = _SERIAL.fullmatch(text)
    return timedelta(seconds=round(float(f"0.{serial[1][1:]}") * 86_400) if serial and serial[1] else 0)


def parse_clock(text: str, utc: bool) -> timedelta | None:
    """Return the time since midnight as the clock showed it. A UTC mark is read only where UTC is expected."""
    match = _TIME_OF_DAY.fullmatch(text)
    if not match or (match[5] and not utc) or (utc and re.search(r"[+-]0*[1-9]", text)):
        return None
    hours, minutes, seconds = int(match[1]), int(match[2]), float((match[3] or "0").replace(",", "."))
    if match[4]:
        hours = hours % 12 + 12 * (match[4].upper() == "PM")
    valid = hours < 24 and minutes < 60 and seconds < 61
    return timedelta(hours=hours, minutes=minutes, seconds=seconds) if valid else None
