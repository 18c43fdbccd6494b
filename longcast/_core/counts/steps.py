"""Whether a series' rows are days, weeks or months, which may differ by place and change midway."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.reading import Reading, SeriesRows, is_among
from longcast._core.errors import InputError
from longcast._core.options import WeekDates

MAX_YEARS = 30
MAX_CELLS = 50_000_000  # locations × days, weeks or months, per series
MIN_RUN = 3  # of weekly or monthly gaps, that show a place's own step
MONDAY = 0


@dataclass(frozen=True, kw_only=True)
class Stepped(SeriesRows):
    """Rows of one step, with a column `step` that indexes `steps`."""

    steps: pd.PeriodIndex = field(repr=False)

    @cached_property
    def places(self) -> np.ndarray:
        return np.sort(self.rows["place"].unique())

    def grid(self) -> np.ndarray:
        """Return `places` × step as last reported, with NaN for what never was."""
        rows = (
            self.rows.sort_values("release", kind="stable")
            if self.rows["release"].notna().any()
            else self.rows
        )
        grid = np.full((len(self.places), len(self.steps)), np.nan)
        grid[np.searchsorted(self.places, rows["place"]), rows["step"]] = rows["value"]
        return grid


def in_steps(part: SeriesRows, reading: Reading) -> list[Stepped]:
    """Split a series into pieces that each have one step."""
    rows, options = part.rows, reading.options
    if rows.empty:
        return []
    if is_among(part.series, (*options.rolling_sum, *options.rolling_mean)):
        part = _weeks_of_rolling(part, is_mean=is_among(part.series, options.rolling_mean))
        rows = part.rows
        reading.described.append(f"{part.series} covers seven days a row, so one row of each week is used.")
    # A weekly or monthly series may share a file with daily ones, blank on the other days.
    filled = rows["date"][rows["value"].notna()].unique()
    if MIN_RUN <= len(filled) < rows["date"].nunique() / 4:
        part = part.with_rows(rows := rows[rows["date"].isin(filled)])
    frequency = _shared_frequency(part, reading)
    is_flow = reading.kinds[part.series] == "count"
    pieces = [(frequency, rows)] if frequency or not is_flow else list(_own_frequencies(part, reading))
    if options.period == "week" and any(frequency == "M" for frequency, _ in pieces):
        raise InputError(
            f"{part.source} has monthly rows, which can't be split into weeks. Use {option('period', 'month')}."
        )
    return [
        _stepped(part, frequency or "D", some) for frequency, rows in pieces for some in _by_release(rows)
    ]


def _by_release(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Part the rows that have a release from those without one, which are known at different times."""
    dated = rows["release"].notna()
    return [some for some in ([rows[dated], rows[~dated]] if dated.any() else [rows]) if len(some)]


def _stepped(part: SeriesRows, frequency: str, rows: pd.DataFrame) -> Stepped:
    codes, days = pd.factorize(rows["date"])
    ordinals = days.to_period(frequency).asi8
    steps = pd.period_range(days.min(), days.max(), freq=frequency)
    if len(steps) * (places := rows["place"].nunique()) > MAX_CELLS:
        raise InputError(
            f"{part.source}: {places:,} locations × {len(steps):,} dates is over the limit of {MAX_CELLS:,} "
            f"cells. Sum the rows to months, or pick locations with {option('only')}."
        )
    rows = rows.copy(deep=False)
    rows["step"] = (ordinals - ordinals.min())[codes]
    return Stepped(
        series=part.series,
        source=part.source,
        rows=rows,
        steps=steps,
    )


def _weeks_of_rolling(part: SeriesRows, is_mean: bool) -> SeriesRows:
    """Keep every Saturday's sum of seven days, since those count each day once."""
    rows, weekday = part.rows, part.rows["date"].dt.weekday
    if weekday.nunique() > 1:
        rows = rows[weekday == (calendar.SATURDAY if weekday.eq(calendar.SATURDAY).any() else weekday.max())]
    days = 7 if is_mean else 1
    return replace(
        part,
        rows=rows.assign(value=rows["value"] * days, half_width=rows["half_width"] * days),
        week_dates="end",
    )


def _shared_frequency(part: SeriesRows, reading: Reading) -> str | None:
    """Return the frequency of months or weeks if all the dates keep to it."""
    dates, source = part.rows["date"], part.source
    days = pd.DatetimeIndex(dates.unique()).sort_values()
    if days[-1].year - days[0].year > MAX_YEARS:
        raise InputError(
            f"{source}: dates run from {days[0].date()} (row {dates.idxmin()}) to {days[-1].date()} "
            f"(row {dates.idxmax()}), and the limit is {MAX_YEARS} years. Correct or remove the stray date."
        )
    if (
        days.year.nunique() > 1
        and (days.month == 1).all()
        and days.day.max() <= 12
        and days.day.nunique() > MIN_RUN
    ):
        raise InputError(
            f"{source}: every date is from 1 to 12 January, so days and months were swapped, by a spreadsheet or by "
            f"{option('date_order')}. Write the months like 2022-06."
        )
    gaps = np.diff(days.to_numpy()).astype("timedelta64[D]").astype(int)
    in_weeks = len(gaps) > 0 and not (gaps % 7).any()
    on_month_edges = days.is_month_start.all() or days.is_month_end.all()
    is_sampled = reading.kinds[part.series] == "rate"
    if len(gaps) > 1 and (
        gaps.min() > 45 or (in_weeks and gaps.min() > 7 and not on_month_edges and not is_sampled)
    ):
        raise InputError(
            f"{source}: rows are at least {gaps.min()} days apart. Give one row per day, week or month."
        )
    if on_month_edges or (not in_weeks and (gaps >= 20).all() and days.to_period("M").is_unique):
        return "M"
    if not in_weeks:
        return None
    weekday = days[0].weekday()
    usual: dict[int, WeekDates] = {MONDAY: "start", calendar.SATURDAY: "end"}
    if meaning := part.week_dates or usual.get(weekday):
        return _weeks(weekday, meaning)
    # A sample belongs to the day on which it was taken.
    if is_sampled and part.series != reading.lead:
        return None
    raise InputError(
        f"{source}: weekly rows are dated on {calendar.WEEKDAYS[weekday]}s, which could start or end the week. "
        f"Pass {option('week_dates', 'start')} or {option('week_dates', 'end')}."
    )


def _weeks(weekday: int, meaning: WeekDates) -> str:
    return calendar.frequency("week", weekday if meaning == "end" else (weekday - 1) % 7)


def _runs(is_linked: np.ndarray, is_next: np.ndarray) -> np.ndarray:
    """Return which links between neighbouring rows lie in a chain with enough single steps, and mostly those."""
    chain = np.cumsum(~is_linked)
    steps, links = np.bincount(chain, is_linked & is_next), np.bincount(chain, is_linked)
    return np.asarray(is_linked & ((steps >= MIN_RUN) & (2 * steps > links))[chain])


def _own_frequencies(part: SeriesRows, reading: Reading) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the rows by step. A place's row is weekly or monthly if it stands in a run of such gaps."""
    rows = part.rows
    cell = (
        (rows["place"].to_numpy(np.int64) << 20)
        + rows["date"].to_numpy().astype("datetime64[D]").astype(int)
        + (1 << 19)
    )
    filled = rows["value"].notna().to_numpy()
    cells, first = np.unique(cell[filled], return_index=True)
    days, values = (
        pd.DatetimeIndex(rows["date"].to_numpy()[filled][first]),
        rows["value"].to_numpy()[filled][first],
    )
    gaps = np.diff(cells)
    is_own = gaps < 1 << 17
    step = np.ones(len(cells), int)  # in days: 1, 7 or 30
    if (gaps[is_own] >= 7).any():
        day = np.where(days.is_month_end & (days.day > 27), 31, days.day)
        monthly = _runs(is_own & (gaps >= 28) & (day[1:] == day[:-1]), gaps <= 31)
        for length, links in ((7, _runs(is_own & (gaps % 7 == 0) & ~monthly, gaps == 7)), (30, monthly)):
            step[np.append(links, False) | np.append(False, links)] = length
    if (step == 1).all():
        _check_daily(part, rows)
        yield "D", rows
        return

    # Where a run begins or ends one step after finer rows, its outer row may be one of them: its size tells.
    size, starts_week = np.log1p(np.fmax(values, 0)), False
    for i in np.flatnonzero((step[1:] != step[:-1]) & (gaps == np.minimum(step[1:], step[:-1]))):
        outer, way = (i + 1, 1) if step[i + 1] > step[i] else (i, -1)
        fine, coarse = (
            np.median(size[np.clip(outer + side * np.arange(1, 4), 0, len(size) - 1)]) for side in (-way, way)
        )
        is_fine, is_weekly = abs(size[outer] - fine) < abs(size[outer] - coarse), step[outer] == 7
        starts_week |= is_weekly and is_fine == (way < 0)
        step[outer] = step[outer - way] if is_fine else step[outer]
    weekly = days[step == 7]
    has_room = not (step == 1).any() or (len(weekly) > 0 and (days.max() - weekly.max()).days >= 6)
    frequencies = np.where(step == 30, "M", "D").astype(object)
    for weekday in weekly.weekday.unique():
        meaning = part.week_dates or ("start" if starts_week or (weekday == MONDAY and has_room) else "end")
        frequencies[(step == 7) & (days.weekday == weekday)] = _weeks(weekday, meaning)

    own = frequencies[np.minimum(np.searchsorted(cells, cell), len(cells) - 1)]
    is_free, covered = np.isin(cell, cells), np.array([], np.int64)
    for frequency in sorted(set(frequencies), key=lambda name: "MWD".index(name[0])):
        some = rows[is_free & (own == frequency)]
        periods = pd.PeriodIndex(some["date"].dt.to_period(frequency))
        starts, ends = (
            (some["place"].to_numpy(np.int64) << 20) + edge(periods).astype(int)
            for edge in (calendar.first_days, calendar.last_days)
        )
        # Where a week straddles a month that has its own row, the coarser row stands.
        is_new = ~np.isin(starts, covered) & ~np.isin(ends, covered)
        if frequency == "D":
            _check_daily(part, some)
        else:
            spans = starts[is_new, None] + np.arange((ends - starts).max() + 1)
            covered = np.append(covered, spans[spans <= ends[is_new, None]])
        yield frequency, some[is_new]
    reading.described.append(f"{part.series} has rows of different lengths, by place or over time.")


def _check_daily(part: SeriesRows, rows: pd.DataFrame) -> None:
    """Refuse rows that are neither weeks nor months, and too far apart to be days."""
    days = np.unique(rows["date"].to_numpy())
    if len(days) >= 7 and rows["value"].median() == 1:  # the days with none have no row
        return
    if (
        len(days) > 1
        and np.median(np.diff(days)) < np.timedelta64(7, "D")
        and (len(days) >= 7 or len(rows) == len(part.rows))
    ):
        return
    dates = part.rows["date"]
    if len(rows) == len(part.rows):
        by = max((dates.dt.weekday, dates.dt.day), key=lambda marks: marks.value_counts().iloc[0])
        rows = rows[by != by.mode()[0]] if by.nunique() > 1 else rows
    raise InputError(
        f"{part.source}, row {rows.index[0]}: {rows['date'].iloc[0].date()} is out of step with the other dates. "
        f"Give one row per day, week or month. If the rows are samples, pass {option('rate', part.series)}."
    )
