"""The one test for surprise: which of a series' newest values reflect its reporting and not its subject.

Each series is tested alone, oldest value first, against the default's forecast from the sound values before.
"""

from dataclasses import dataclass

import numpy as np

from longcast._core.calendar import PERIODS_PER_YEAR
from longcast._core.counts.feed import last_known
from longcast._core.options import PeriodName
from longcast._forecasting.network import centre_and_spread

TESTED = 3  # periods
MIN_SOUND, OF_LAST = 4, 12  # sound values, among so many periods, that a forecast to test against needs
RECENT = 2  # periods whose level a series may always return to
# A surprise lies beyond both: a ratio to the recent values, and a number of the forecast's spreads.
FALL, RISE, SPREADS = 0.6, 3, 5
MORE_SPREADS = 1.5  # with each tenfold rise in the number of series, since one of many is often odd


@dataclass(frozen=True)
class Surprises:
    """Masks in the shape of the values that were tested."""

    falls: np.ndarray  # that last to the end of the series
    blips: np.ndarray  # falls and rises that a later value took back
    rises: np.ndarray  # that stand, and every value after them

    @property
    def unsound(self) -> np.ndarray:
        """What must be left out of a fit."""
        return self.falls | self.blips


def find_surprises(
    values: np.ndarray,
    period: PeriodName,
    is_count: bool = True,
    variance: np.ndarray | float = 0,
    tested: int = TESTED,
) -> Surprises:
    """Test the last `tested` known values of one series, or of each row. NaN is unknown.

    `variance` is that of each value's log, where it is an estimate.
    """
    sound = _since_opening(np.atleast_2d(values).astype(float))
    noise = np.broadcast_to(variance, np.shape(values)).reshape(sound.shape)
    left_out, rises = np.zeros((2, *sound.shape), bool)
    newest, spreads = _newest_known(sound, tested), SPREADS + MORE_SPREADS * np.log10(len(sound))
    for turn in range(tested):
        rows = np.flatnonzero(newest[:, turn] >= 0)
        columns = newest[rows, turn]
        side, usual = _test(sound, rows, columns, noise[rows, columns], period, is_count, spreads)
        if turn + 1 < tested:
            # Taken back: the next value is nearer to the usual level than to this one.
            following, value = sound[rows, newest[rows, turn + 1]], sound[rows, columns]
            side[(side > 0) & (following**2 < value * np.fmax(usual, is_count))] = -1
        left_out[rows[side < 0], columns[side < 0]] = rises[rows[side > 0], columns[side > 0]] = True
        sound[left_out] = np.nan
    is_final = np.arange(sound.shape[1]) > last_known(sound)[:, None]
    is_low = np.atleast_2d(values) < sound[np.arange(len(sound)), last_known(sound)][:, None]
    falls = left_out & is_final & (left_out & is_final & is_low).any(axis=1, keepdims=True)
    rises = np.logical_or.accumulate(rises, axis=1) & np.isfinite(sound)
    return Surprises(*(mask.reshape(np.shape(values)) for mask in (falls, left_out & ~falls, rises)))


def find_surprises_by_location(
    values: np.ndarray,
    period: PeriodName,
    is_count: bool,
    variance: np.ndarray | float = 0,
    tested: int = TESTED,
) -> Surprises:
    """Test each location, and then their sum, which shows what small locations can't show alone."""
    if np.array_equal(values[1:], values[:-1], equal_nan=True):  # one series, perhaps a wider area's
        one = find_surprises(values[0], period, is_count, np.broadcast_to(variance, values.shape)[0], tested)
        return Surprises(*(np.tile(mask, (len(values), 1)) for mask in vars(one).values()))
    own = find_surprises(values, period, is_count, variance, tested)
    rest = np.where(own.unsound | own.rises, np.nan, _since_opening(values))
    sizes = np.nansum(rest, axis=1) / np.fmax(np.isfinite(rest).sum(axis=1), 1)
    shares = np.isfinite(rest) * (sizes / (sizes.sum() or 1))[:, None]
    # Scaled up for the locations that a period lacks, so that their absence is no fall.
    total = np.nansum(rest, axis=0) / np.where(shares.sum(axis=0) > 0.5, shares.sum(axis=0), np.nan)
    noise = (shares * np.sqrt(variance)).sum(axis=0) ** 2
    shared, known = find_surprises(total, period, is_count, noise, tested), np.isfinite(values)
    falls = own.falls | (shared.falls & known)
    blips = (own.blips | (shared.blips & known)) & ~falls
    return Surprises(falls, blips, (own.rises | (shared.rises & known)) & ~falls & ~blips)


def dead_zeros(grid: np.ndarray, steps_per_period: int, period: PeriodName, is_count: bool) -> np.ndarray:
    """Return where rows end in zeros, however many, of which the first period's worth is a surprising fall."""
    start = last_known(np.where(grid == 0, np.nan, grid)) + 1
    zeros = (np.arange(grid.shape[1]) >= start[:, None]) & (grid == 0)
    rows = np.flatnonzero((zeros.sum(axis=1) >= steps_per_period) & (start > 0))
    is_dead = np.zeros(len(grid), bool)
    if len(rows):
        length = steps_per_period * (2 * PERIODS_PER_YEAR[period] + 1)
        steps = _before(grid, rows, start[rows] + steps_per_period, length)
        periods = steps.reshape(len(rows), -1, steps_per_period).sum(axis=2)
        periods[:, -1] = 0
        last = np.full(len(rows), periods.shape[1] - 1)
        side, _ = _test(_since_opening(periods), np.arange(len(rows)), last, 0, period, is_count)
        is_dead[rows] = side < 0
    return zeros & is_dead[:, None]


def _since_opening(values: np.ndarray) -> np.ndarray:
    """Blank the zeros that a series starts with, and values below zero."""
    return np.where(np.logical_or.accumulate(values > 0, axis=1) & (values >= 0), values, np.nan)


def _newest_known(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of each row's last `count` known values, oldest first; -1 where it has fewer."""
    positions = np.where(np.isfinite(values), np.arange(values.shape[1]), -1)
    return np.sort(np.pad(positions, ((0, 0), (count, 0)), constant_values=-1), axis=1)[:, -count:]


def _before(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, length: int) -> np.ndarray:
    """Return the `length` values before each of these cells."""
    positions = columns[:, None] + np.arange(-length, 0)
    return np.where(positions >= 0, values[rows[:, None], np.maximum(positions, 0)], np.nan)


def _test(
    sound: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    noise: np.ndarray | float,
    period: PeriodName,
    is_count: bool,
    spreads: float = SPREADS,
) -> tuple[np.ndarray, np.ndarray]:
    """Return -1 for each cell that is a surprising fall, 1 for a rise, or 0; and the last sound value before it."""
    year = PERIODS_PER_YEAR[period]
    past, value = _before(sound, rows, columns, 2 * year + 2), sound[rows, columns]
    last = past[np.arange(len(rows)), last_known(past)]
    recent = np.column_stack([past[:, -RECENT:], last])
    is_fall = value < FALL * np.fmin.reduce(recent, axis=1)
    is_rise = value > RISE * np.fmax.reduce(recent, axis=1)
    side = np.where(
        np.isfinite(past[:, -OF_LAST:]).sum(axis=1) >= MIN_SOUND, is_rise.astype(int) - is_fall, 0
    )
    # Few values move that far, so the forecast is made for those alone.
    if len(odd := np.flatnonzero(side)):
        centre, spread = (part[:, 0] for part in centre_and_spread(past[odd], period, 1, is_count))
        # Counts vary by chance and with their level. `relative` is the part that comes from the level.
        relative = np.fmax(spread**2 - is_count / (centre + 1), spread**2 / 4)
        relative = np.sqrt(relative + np.broadcast_to(noise, side.shape)[odd])
        offset, sign = 3 / 8 if is_count else _resolution(past[odd]), side[odd]
        points = np.stack([value[odd], centre, last[odd]]) + offset
        # On this scale, noise has a standard deviation of one at every level.
        scaled = (2 * np.arcsinh(relative * np.sqrt(points)) if is_count else np.log(points)) / relative
        is_surprise = (sign * (scaled[0] - scaled[1:]) > spreads).all(axis=0)
        move = np.abs(np.log(points[0] / points[2]))
        side[odd] *= is_surprise & ~_came_last_year(past[odd], sign, move, year)
    return side, last


def _resolution(values: np.ndarray) -> np.ndarray:
    """Return the least change in each row, which shows how its rates were rounded."""
    changes = np.abs(np.diff(values))
    least = np.fmin.reduce(np.where(changes > 0, changes, np.nan), axis=1)
    return np.fmin(least, np.nanmax(values, axis=1) / 2)


def _came_last_year(past: np.ndarray, sign: np.ndarray, move: np.ndarray, year: int) -> np.ndarray:
    """Return whether the series made at least half of this move a year ago. Holidays shift by a week."""
    slack = year // 52
    window = np.log1p(past[:, -year - slack - 1 : -year + slack + 1]) * sign[:, None]
    return np.fmax.reduce(window[:, 1:] - window[:, :1], axis=1) > move / 2
