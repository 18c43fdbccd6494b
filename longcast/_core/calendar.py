"""The one calendar.

Conventions:
- A period is a `pandas.Period`: a calendar month, or seven days.
- Weeks run from Sunday to Saturday (MMWR weeks), unless the input's own weeks end on another day.
- Any date inside a period names it. Tables date a month by its first day and a week by its last.
- Days are `numpy.datetime64[D]`. Where a duration is given in months, a month is a twelfth of a year.
"""

from datetime import date

import numpy as np
import pandas as pd

from longcast._core.options import PeriodName

DAYS_PER_MONTH = 365.25 / 12
PERIODS_PER_YEAR = {"month": 12, "week": 52}
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SATURDAY = 5


def frequency(period: PeriodName, last_weekday: int = SATURDAY) -> str:
    """Return the pandas frequency of months, or of weeks that end on `last_weekday` (Monday is 0)."""
    return "M" if period == "month" else f"W-{WEEKDAYS[last_weekday][:3].upper()}"


def period_name(periods: pd.Period | pd.PeriodIndex) -> PeriodName:
    return "month" if periods.freqstr == "M" else "week"


def period_days(period: PeriodName) -> float:
    return DAYS_PER_MONTH if period == "month" else 7.0


def first_days(periods: pd.PeriodIndex) -> np.ndarray:
    return periods.asfreq("D", "start").asi8.astype("datetime64[D]")


def last_days(periods: pd.PeriodIndex) -> np.ndarray:
    return periods.asfreq("D", "end").asi8.astype("datetime64[D]")


def last_day(period: pd.Period) -> date:
    day: date = period.end_time.date()
    return day


def table_dates(periods: pd.PeriodIndex) -> np.ndarray:
    """Return the dates that stand for these periods in a counts table."""
    return first_days(periods) if period_name(periods) == "month" else last_days(periods)


def following(origin: pd.Period, count: int) -> pd.PeriodIndex:
    return pd.period_range(origin + 1, periods=count)


def day_label(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def period_label(period: pd.Period) -> str:
    """Name a period: 'July 2022', or 'the week to 9 July 2022'."""
    end = last_day(period)
    return f"{end:%B %Y}" if period_name(period) == "month" else f"the week to {day_label(end)}"


def span_label(first: pd.Period, last: pd.Period) -> str:
    """Name a span so that it can follow a noun: 'from July to December 2022'."""
    if first == last:
        return f"in {period_label(first)}"
    start, end = first.start_time.date(), last_day(last)
    opening, closing = (
        (period_label(first), period_label(last))
        if period_name(first) == "month"
        else (day_label(start), day_label(end))
    )
    return f"from {opening.removesuffix(f' {end.year}')} to {closing}"
