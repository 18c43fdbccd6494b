"""Sum or average a series' days, weeks or months to periods, of which the last may be unfinished."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from longcast._core.calendar import first_days, last_days
from longcast._core.counts.feed import Feed, last_known

WEEKLY_DRIFT = 0.2  # the standard deviation of a pace's relative change in a week


@dataclass(frozen=True)
class Reported:
    """A feed, and its values on one day."""

    feed: Feed
    grid: np.ndarray  # location × step


@dataclass(frozen=True)
class Unfinished:
    """By location: the period that the rows break off in."""

    index: np.ndarray  # its position, or -1 where the rows end with a whole period
    fraction: np.ndarray  # of its days that were reported
    so_far: np.ndarray
    value: np.ndarray  # of the whole period, at the recent pace
    spread: np.ndarray  # the standard deviation of log `value`


@dataclass(frozen=True)
class Binned:
    """Location × period."""

    values: np.ndarray  # NaN where unknown or incomplete
    half_widths: np.ndarray
    has_holes: np.ndarray  # incomplete, though neither the first period nor the last
    unfinished: Unfinished
    reach: np.ndarray  # by location: the last day reported, or NaT


def overlap_days(feed: Feed, periods: pd.PeriodIndex) -> np.ndarray:
    """Return step × period: the days that they share."""
    first = np.maximum(feed.starts[:, None], first_days(periods))
    last = np.minimum(feed.ends[:, None], last_days(periods))
    return np.maximum((last - first).astype(float) + 1, 0)


def to_periods(pieces: Sequence[Reported], periods: pd.PeriodIndex, as_of: date) -> Binned:
    """Bin the pieces of one file's series. A step that straddles two periods is split by days."""
    is_averaged, ends = pieces[0].feed.is_averaged, last_days(periods)
    lengths = (ends - first_days(periods)).astype(int) + 1
    amounts, widths, covered = np.zeros((3, len(pieces[0].grid), len(periods)))
    for piece in pieces:
        days, known = overlap_days(piece.feed, periods), np.isfinite(piece.grid)
        weights = days if is_averaged else days / piece.feed.lengths[:, None]
        amounts += np.where(known, piece.grid, 0) @ weights
        covered += known @ days
        if (half_widths := piece.feed.half_widths(as_of)) is not None:
            widths += (half_widths * known) @ weights
    is_over = ends <= np.datetime64(as_of)
    is_whole = (covered > 0) & is_over if is_averaged else covered >= lengths
    if is_averaged:
        amounts, widths = amounts / np.fmax(covered, 1), widths / np.fmax(covered, 1)
    values = np.where(is_whole, amounts, np.nan)

    reach, spacing, week = _endings(pieces)
    places, index = np.arange(len(values)), np.minimum(np.searchsorted(ends, reach), len(periods) - 1)
    missing = np.where(np.isnat(reach), 0, (ends[index] - reach).astype(int))
    elapsed, so_far = lengths[index] - missing, amounts[places, index]
    # A period that lacks only a part of the step that straddles its end is as whole as it can yet be.
    is_all_but_whole = is_over[index] & (missing < spacing)
    is_unfinished = (missing > 0) & (~is_all_but_whole if is_averaged else covered[places, index] == elapsed)
    value, spread = _whole_period(so_far, week, elapsed, missing, is_averaged)
    usable = np.where(is_all_but_whole & (elapsed > missing), value, np.nan)
    cells = places[is_unfinished], index[is_unfinished]
    values[cells] = usable[is_unfinished]

    has_holes = (covered > 0) & np.isnan(values)
    has_holes[cells] = has_holes[places, (covered > 0).argmax(axis=1)] = False
    unfinished = Unfinished(
        np.where(is_unfinished, index, -1), elapsed / lengths[index], so_far, value, spread
    )
    return Binned(values, widths, has_holes, unfinished, reach)


def _whole_period(
    so_far: np.ndarray, week: np.ndarray, elapsed: np.ndarray, missing: np.ndarray, is_averaged: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return an estimate of a period whose `missing` days repeat the last `week`, and the spread of its log."""
    rest = (week * ((missing[:, None] + np.arange(6, -1, -1)) // 7)).sum(axis=1)
    drift = WEEKLY_DRIFT**2 * (1 + missing / 14)
    if is_averaged:
        total = so_far * elapsed + rest
        return total / (elapsed + missing), np.sqrt(drift) * np.abs(rest) / (np.abs(total) + 1e-12)
    # A week of small counts is mostly chance, so the pace of the period so far has a say in a long rest.
    count = np.abs(week.sum(axis=1))
    trust = np.where((elapsed > 7) & (missing >= 7), count / (count + WEEKLY_DRIFT**-2), 1)
    rest = trust * rest + (1 - trust) * so_far * missing / np.fmax(elapsed, 1)
    chance = (np.abs(rest) + 1) * (1 + missing * (trust**2 / 7 + (1 - trust**2) / np.fmax(elapsed, 1)))
    return so_far + rest, np.sqrt(chance + drift * rest**2) / (np.abs(so_far + rest) + 1)


def _endings(pieces: Sequence[Reported]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each location's last day, the usual days between its values, and its last seven days' values."""
    places = np.arange(len(pieces[0].grid))
    reach = np.full(len(places), "NaT", "datetime64[D]")
    spacing, week = np.zeros(len(places)), np.zeros((len(places), 7))
    for piece in pieces:
        feed, last, known = piece.feed, last_known(piece.grid), np.isfinite(piece.grid)
        is_latest = (last >= 0) & ~(feed.ends[last] <= reach)
        steps = np.maximum(last[:, None] - np.arange(6, -1, -1) * feed.is_daily, 0)
        days = piece.grid[places[:, None], steps] / (1 if feed.is_averaged else feed.lengths[steps])
        days = np.where(np.isnan(days), days[:, -1:], days)
        apart = (last - known.argmax(axis=1)) / np.fmax(known.sum(axis=1) - 1, 1) if feed.is_averaged else 1
        reach[is_latest], week[is_latest] = feed.ends[last[is_latest]], days[is_latest]
        spacing[is_latest] = (np.fmax(apart, 1) * feed.lengths[last])[is_latest]
    return reach, spacing, week
