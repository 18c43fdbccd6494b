"""Whether a table's rows are days, weeks or months."""

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions

MAX_YEARS = 30
MONDAY = 0


def row_frequency(dates: pd.Series, options: CountsOptions, source: str, is_rate: bool = False) -> str:
    """The pandas frequency of the rows that carry these dates."""
    days = pd.DatetimeIndex(dates.unique()).sort_values()
    if days[-1].year - days[0].year > MAX_YEARS:
        raise InputError(
            f"{source}: dates run from {days[0].date()} (row {dates.idxmin()}) to {days[-1].date()} "
            f"(row {dates.idxmax()}), and the limit is {MAX_YEARS} years. Correct or remove the stray date."
        )
    gaps = np.diff(days.to_numpy()).astype("timedelta64[D]").astype(int)
    in_weeks = len(gaps) > 0 and not (gaps % 7).any()
    on_month_edges = days.is_month_start.all() or days.is_month_end.all()
    if len(gaps) > 1 and (
        gaps.min() > 45 or (in_weeks and gaps.min() > 7 and not on_month_edges and not is_rate)
    ):
        raise InputError(
            f"{source}: rows are at least {gaps.min()} days apart. Give one row per day, week or month."
        )
    if on_month_edges or (not in_weeks and (gaps >= 20).all() and days.to_period("M").is_unique):
        if options.period == "week":
            raise InputError(
                f"{source} has monthly rows, which can't be split into weeks. Use {option('period', 'month')}."
            )
        return "M"
    if in_weeks:
        return calendar.frequency("week", _last_weekday(days[0].weekday(), options, source))
    if not is_rate and np.median(gaps) >= 7:
        odd = dates[dates.dt.weekday != dates.dt.weekday.mode()[0]] if np.median(gaps) == 7 else None
        odd = dates[dates.dt.day != dates.dt.day.mode()[0]] if odd is None else odd
        raise InputError(
            f"{source}, row {odd.index[0]}: {odd.iloc[0].date()} is out of step with the other dates. "
            "Give one row per day, week or month."
        )
    return "D"


def _last_weekday(weekday: int, options: CountsOptions, source: str) -> int:
    meaning = options.week_dates or {MONDAY: "start", calendar.SATURDAY: "end"}.get(weekday)
    if meaning is None:
        raise InputError(
            f"{source}: weekly rows are dated on {calendar.WEEKDAYS[weekday]}s, which could start or end "
            f"the week. Pass {option('week_dates', 'start')} or {option('week_dates', 'end')}."
        )
    return weekday if meaning == "end" else (weekday - 1) % 7
