"""Dates that a plain date reader would miss: split over columns, fiscal, numbered weeks, or moved to UTC."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.names import month_number, names_a_statistic, says
from longcast._core.options import CountsOptions
from longcast._core.tables import dates

FISCAL = "fiscal|financial|fy"
WEEK = "(year|epi|iso|mmwr)?weeks?|wk|(kalender|melde)?woche|kw"
MMWR = "mmwr|epi(week)?"
# A workbook has no time zones, so there Europe's midnights in UTC show by their hour alone.
IN_UTC = re.compile(
    r"(\d\d):(\d\d)(?::00(?:\.0+)?)?(?: ?(?:Z|UTC|\+00(?::?00)?)|(?<=-\d\d-\d\d[ T]2[23]:00:00))$"
)
WEEK_MARK = re.compile(r"(?i)(w/[ec]|week (end(ing|ed)|commencing|beginning|starting))\W*")
YEAR_AND_NUMBER = re.compile(r"20\d\d[-/ ]?\d\d")

_YEAR = re.compile(r"(?i)(?P<fy>FY ?'?)?(?P<year>20\d\d|(?(fy)\d\d|\d\d(?=/\d\d )))")
_NEXT_YEAR = re.compile(r"[-/–_](?:20)?(\d\d)(?!\d)")
_NUMBER = re.compile(r"(?i)(p|m|w|period|month|week|wk)? ?(\d\d?)(?:\W+([a-z]{3,}))?")


class Label(NamedTuple):
    year: int  # a fiscal year is named for the year in which it ends
    is_fiscal: bool
    unit: str  # "name" for a month's name; "p", "m" or "w" for a number so marked; or nothing
    number: int


def split_label(text: str) -> Label | None:
    """Take apart a label such as 'FY23 P01', '2022/23 Apr', '2021 January' or '202301'."""
    if not (found := _YEAR.search(text)):
        return None
    year, before, after = 2000 + int(found["year"]) % 100, text[: found.start()], text[found.end() :]
    second = _NEXT_YEAR.match(after)
    spans_years = bool(
        second and int(second[1]) == year % 100 + 1 and (before + after[second.end() :]).strip()
    )
    rest = f"{before} {after[second.end() :] if second and spans_years else after}".strip(" -/–_.,")
    year, is_fiscal = year + spans_years, spans_years or bool(found["fy"])
    number = _NUMBER.fullmatch(rest)
    if month := month_number(number[3] or "" if number else rest):
        return Label(year, is_fiscal, "name", month)
    if not number or number[3]:
        return None
    unit = (number[1] or "")[:1].lower()
    return Label(year, is_fiscal or unit == "p", unit, int(number[2]))


def is_label(text: str) -> bool:
    """Return whether a header or a cell names a day, a week or a month."""
    label = split_label(text := WEEK_MARK.sub("", text))
    return bool(
        dates.needs_order(text) or dates.parse_date(text) or (label and (label.is_fiscal or label.unit))
    )


def sums_dates(text: str) -> bool:
    """Return whether a label among dates, such as 'Total 2024' or 'YTD', stands for a line of workings."""
    return bool(re.match(r"(?i)total\W+\w", text)) or names_a_statistic(text)


def misspelt(others: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Return the other headers that are built like these dates, as 'Jull-24' is like 'Jun-24'."""

    def shape(text: str) -> str:
        return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", text))

    shapes = set(map(shape, labels)) - {"a", "0"}
    spans = "totals?|sum|all|year|[cf]y|f?ytd|avg|average|mean|target|plan|budget|gesamt|summe|jahr"
    return [name for name in others if shape(name) in shapes and not says(name, spans)]


def year_in(name: str) -> str | None:
    """Return the year in the name of a sheet or a file, if it holds no other number."""
    found = re.fullmatch(r"(?i)\D*?((?:FY ?\d\d|(?:FY ?)?20\d\d)(?:[-_–](?:20)?\d\d)?)\D*", name)
    return found[1] if found else None


def read_labels(texts: Sequence[str], header: str, options: CountsOptions, source: str) -> list[date | None]:
    """Return the day that each label names. `texts` are distinct, and in the table's order.

    `header` is that of their column or columns, which says whether a bare number is a week or a fiscal period.
    """
    texts = [WEEK_MARK.sub("", text) for text in texts]
    if any(map(IN_UTC.search, texts)):
        return _local_days(texts)
    labels = [None if dates.needs_order(text) else split_label(text) for text in texts]
    found = [label for label in labels if label]
    if says(header, WEEK) or any(label.unit == "w" for label in found):
        days = [label and _week(label, bool(says(header, MMWR))) for label in labels]
    elif found and _are_fiscal(found, texts, header, options):
        if not (start := options.first_fiscal_month):
            raise InputError(
                f"{source}: labels such as '{texts[0]}' belong to a fiscal year. Name its first month with "
                f"{option('fiscal_year_start')}."
            )
        by_calendar = _wraps(found)
        days = [label and _fiscal_month(label, start, by_calendar) for label in labels]
    else:
        days = [label and _month(label.year, label.number) for label in labels]
    others = [text for text, label in zip(texts, labels, strict=True) if not label]
    order = options.date_order or dates.settle_order(
        [filter(dates.needs_order, others)], source, of_counts=True
    )
    return [
        day if label else dates.parse_date(text, order)
        for text, label, day in zip(texts, labels, days, strict=True)
    ]


def _are_fiscal(labels: Sequence[Label], texts: Sequence[str], header: str, options: CountsOptions) -> bool:
    if any(label.is_fiscal for label in labels) or _wraps(labels):
        return True
    if any(label.unit == "name" for label in labels):
        return False
    # Planners give `fiscal_year_start` for their sums too, so it does not by itself make 2023-01 a period.
    is_ahead = any((_month(label.year, label.number) or date.min) > date.today() for label in labels)
    are_periods = says(header, "period") and texts[0].isdecimal()
    return bool(says(header, FISCAL) or (options.fiscal_year_start and (is_ahead or are_periods)))


def _wraps(labels: Sequence[Label]) -> bool:
    """Return whether November, December and January follow each other under one year's name."""
    steps = [(a.number, b.number) for a, b in pairwise(labels) if a.year == b.year]
    return (12, 1) in steps and all(later == month % 12 + 1 for month, later in steps)


def _month(year: int, month: int) -> date | None:
    return date(year, month, 1) if 1 <= month <= 12 else None


def _fiscal_month(label: Label, start: int, by_calendar: bool) -> date | None:
    if not 1 <= label.number <= 12:
        return None
    month = label.number if by_calendar or label.unit == "name" else (start + label.number - 2) % 12 + 1
    # A plain year over April to March is the one in which they begin.
    end_year = label.year + (by_calendar and not label.is_fiscal)
    return date(end_year - (month >= start > 1), month, 1)


def _week(label: Label, is_mmwr: bool) -> date | None:
    """Return an ISO week's Monday, or an MMWR week's Saturday. Week 1 of either holds 4 January."""
    fourth = date(label.year, 1, 4)
    first = fourth - timedelta((fourth.weekday() + is_mmwr) % 7) + timedelta(weeks=label.number - 1)
    exists = (first + timedelta(3)).year == label.year and not label.is_fiscal and label.unit != "name"
    return first + timedelta(6 * is_mmwr) if exists else None


def _local_days(texts: Sequence[str]) -> list[date | None]:
    """Undo an export in UTC, which dates a period on the evening before it begins.

    Local midnights show as one or two times of day, which change with summer time or fall on a month's last day.
    """
    days = [dates.parse_date(text) for text in texts]
    clocks = [60 * int(found[1]) + int(found[2]) if (found := IN_UTC.search(text)) else 0 for text in texts]
    times = sorted({(clock - 10 * 60) % (24 * 60) for clock in clocks})  # from the earliest midnight on earth
    following = [day and day + timedelta(clock >= 10 * 60) for day, clock in zip(days, clocks, strict=True)]
    follow_summer_time = len(times) == 2 and times[1] - times[0] == 60
    is_marked = texts[0].endswith(("Z", "UTC")) or "+" in texts[0]
    begin_months = is_marked and len(times) == 1 and all(day and day.day == 1 for day in following)
    return following if follow_summer_time or begin_months else days
