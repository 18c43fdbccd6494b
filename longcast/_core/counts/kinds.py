"""Stop where a series' figures rule out the kind that it is read as."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.reading import Reading, is_among
from longcast._core.counts.steps import Stepped
from longcast._core.errors import InputError
from longcast._core.names import says

MIN_RISES = 8
NINES = [10**digits - 1 for digits in range(3, 12)]
MIN_ROLLED_DAYS = 42
MAX_TESTED_PLACES = 20
DAYS = {"D": 1, "W": 7, "M": 31}


def check_kind(piece: Stepped, reading: Reading, is_simulated: bool) -> None:
    """Check the target or a driver."""
    name, options, kind = piece.series, reading.options, reading.kinds[piece.series]
    _check_markers(piece)
    if name == reading.lead and not is_simulated:
        _check_not_ahead(piece)
    if kind != "count" or is_among(name, (*options.new_counts, *options.rolling_sum, *options.rolling_mean)):
        return
    are_whole = _check_fractions(piece, is_target=name == options.target)
    grid = piece.grid()
    if looks_like_running_totals(grid):
        raise InputError(
            f"{piece.source}: '{name}' only ever rises, like a running total. If it is one, pass "
            f"{option('cumulative', name)}. If these really are new counts, pass {option('new_counts', name)}."
        )
    # A rolling mean has fractions, and adds up to the right count as it stands.
    step = piece.steps.freqstr[0]
    is_tested = are_whole and (step == "D" or name == reading.lead)
    if is_tested and (window := (step == "D" and _rolling_window(grid)) or _named_window(name, step, grid)):
        remedy = (
            f"Pass {option('rolling_sum', name)} for seven-day sums, or {option('rolling_mean', name)} for means"
            if window == 7
            else f"Its window seems to be {window} days, so give each row's own count, or seven-day sums by day"
        )
        raise InputError(
            f"{piece.source}: '{name}' moves like a rolling figure, in which each day counts several times. {remedy}. "
            f"If these really are each row's own counts, pass {option('new_counts', name)}."
        )


def _check_markers(piece: Stepped) -> None:
    """Corrections vary, and small ones are rare, so one negative number that keeps coming back is a mark.

    So is a row of nines that is negative, or far above all else.
    """
    values = piece.rows["value"]
    others = values[~values.isin(NINES)]
    uses = values[(values < 0) | (values > 20 * max(others.max(), 50))].value_counts()
    if uses.empty:
        return
    mark, count = uses.index[0], uses.iloc[0]
    is_repeated = (
        2 * count > uses.sum() and count >= 2 and (mark <= -9 or (count > 2 and count > len(values) / 20))
    )
    if abs(mark) in NINES or (is_repeated and mark % 1 == 0):
        mark = int(mark)
        raise InputError(
            f"{piece.source}, row {values.index[values == mark][0]}: '{piece.series}' is {mark} in {count:,} rows, "
            f"which is a mark and no figure. Pass {option('suppressed', mark)} if it hides a small count, or "
            f"{option('missing', mark)} if the value is unknown."
        )


def _check_not_ahead(piece: Stepped) -> None:
    rows = piece.rows
    is_ahead = (calendar.first_days(piece.steps) > np.datetime64(date.today()))[rows["step"]] & (
        rows["value"] > 0
    )
    if is_ahead.any():
        raise InputError(
            f"{piece.source}, row {is_ahead.idxmax()}: '{piece.series}' has a figure for "
            f"{rows['date'][is_ahead].iloc[0].date()}, which is in the future. If the dates are fiscal periods, "
            f"pass {option('fiscal_year_start')}. Otherwise correct the dates, or remove the plans and projections."
        )


def _check_fractions(piece: Stepped, is_target: bool) -> bool:
    """Return whether the counts are whole. Estimates may have fractions, but a slip or a rate must not pass."""
    rows, name = piece.rows, piece.series
    is_shown = (rows["half_width"] == 0) & (rows["value"] > 0) & (rows["value"] != 0.5)  # which stands for <1
    is_fraction = is_shown & ((rows["value"] - rows["value"].round()).abs() > 1e-6)
    if not is_fraction.any():
        return True
    values, place = rows["value"].where(is_shown), rows["place"].to_numpy()
    level, whole = (own.groupby(place).transform("median") for own in (values, values.mask(is_fraction)))

    def stop(at: pd.Series, advice: str) -> None:
        if at.any():
            raise InputError(
                f"{piece.source}, row {at.idxmax()}: '{name}' has the fraction {values[at].iloc[0]:g}{advice}"
            )

    stop(
        is_fraction & (values > 1) & (whole > 50 * values),
        " among far larger whole numbers, as when a thousands mark is taken for a decimal point. Correct the cells, "
        f"or pass {option('decimal', 'comma')} if they are written like 1.110.",
    )
    are_sevenths = (7 * values - (7 * values).round()).abs().max() < 0.04  # weeks split by days
    if is_target and not are_sevenths:
        is_usual = is_fraction.where(is_shown).astype(float).groupby(place).transform("mean") > 0.5
        change = np.nanmedian(np.abs(np.diff(piece.grid()))) if len(piece.steps) > 1 else np.inf
        is_steadier_than_counts = (level <= 100) & (change < np.sqrt(level) / 4)
        stop(
            is_fraction & is_usual & ((level < 20) | is_steadier_than_counts),
            f", and a count is a whole number. Pass {option('rate', name)} if it is a rate or a percentage, "
            f"{option('level', name)} if it is a level, or {option('new_counts', name)} if it is an estimated count. "
            f"If the point marks thousands, pass {option('decimal', 'comma')}.",
        )
    return False


def looks_like_running_totals(grid: np.ndarray) -> bool:
    """Return whether most places of a place × step grid only rise, or start again each year, as totals do."""
    grid = grid[np.argsort(-np.nansum(grid, axis=1), kind="stable")[: 10 * MAX_TESTED_PLACES]]
    totals = pd.DataFrame(grid.T).ffill().to_numpy().T
    changes = np.diff(totals)
    rises, falls = (changes > 0).sum(axis=1), (changes < 0).sum(axis=1)
    restarts = (totals[:, 1:] < totals[:, :-1] / 4).sum(axis=1)
    is_rising = (rises >= MIN_RISES) & (falls <= rises // 30 + np.minimum(restarts, (rises + 10) // 11))
    if 2 * is_rising.sum() <= (rises + falls >= MIN_RISES).sum():
        return False
    # Steady growth only rises too. Totals start from about one step's count, or rise by amounts that vary as counts do.
    values = totals[is_rising.argmax()]
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    steps = steps[steps > 0]
    return bool(values[0] <= 2 * steps[:4].max() or np.diff(np.log(steps)).std() > 0.15)


def without_restarts(piece: Stepped) -> Stepped:
    """Carry on running totals that start again from nothing with a month, as those for the year to date do."""
    totals = pd.DataFrame(piece.grid().T)
    before, after = totals.ffill().shift(), totals.bfill().shift(-1)
    opens_month = np.diff(piece.steps.asfreq("D", "end").month, prepend=0)[:, None] != 0
    carried = before.where(opens_month & (totals < before / 4) & ~(after >= before), 0).cumsum().to_numpy()
    rows = piece.rows
    added = carried[rows["step"], np.searchsorted(piece.places, rows["place"])]
    return replace(piece, rows=rows.assign(value=rows["value"] + added))


def _named_window(name: str, step: str, grid: np.ndarray) -> int:
    """Return the days of the window that the name gives, if it is longer than the time between figures."""
    days = 7 * bool(says(name, "seven.?days?|weekly|rolling"))
    if found := re.search(
        r"(?i)(?<!\d)(\d\d?)[\W_]?(d(ays?)?|t(age)?|w(eeks?|ks?)?|m(onths?|o)?)(?![a-z])", name
    ):
        unit = found[2][0].upper()
        # 'Diagnosed by 3 months' is no window.
        if says(name, "rolling|moving|trailing|last|past") or (
            step == "D" and found[1] in ("7", "14") and unit in "DT"
        ):
            days = int(found[1]) * DAYS.get(unit, 1)
    is_filled = np.count_nonzero(np.nan_to_num(grid), axis=1).max() > grid.shape[1] / 2
    return days if is_filled and days > DAYS[step] else 0


def _rolling_window(grid: np.ndarray) -> int:
    """Return 7, 14 or 28 if most of the largest places' daily figures are sums over that many days, and otherwise 0."""
    largest = grid[np.argsort(-np.nansum(grid, axis=1), kind="stable")[:MAX_TESTED_PLACES]]
    windows = []
    for values in largest:
        stretch = max(np.split(values, np.flatnonzero(np.isnan(values))), key=len)[1:]
        if np.count_nonzero(np.diff(stretch, 2)) >= MIN_ROLLED_DAYS:
            windows.append(_window_of(stretch))
    return int(np.sort(windows)[(len(windows) - 1) // 2]) if windows else 0


def _window_of(values: np.ndarray) -> int:
    """Judge one series. A window lacks power at its own frequency, since each day's noise leaves it again.

    That shows as a negative echo a window later. Real counts have a weekly pattern that can hide the echo, so it
    also counts that daily counts of zero or more exist which would give these sums: raw counts seldom allow that.
    """
    bends = pd.Series(np.diff(values, 2))
    # Waves must not drown the quiet stretches between them.
    steady = (bends / np.sqrt((bends**2).rolling(57, center=True, min_periods=1).mean())).fillna(0).to_numpy()
    echo = np.array([steady[lag:] @ steady[: len(steady) - lag] for lag in range(29)]) / (steady @ steady)
    if np.abs(echo[2:]).max() > 0.85:  # a pattern without noise
        return 0
    standard_error = max(1.4 / np.sqrt(np.count_nonzero(steady)), 0.07)
    strength = -min(echo[7], echo[14]) / standard_error
    if -echo[28] / standard_error > max(4, 2 * strength):
        return 28

    # A day's change is its count less that of a week before, which fixes each weekday's counts but for a constant.
    changes = np.diff(values)[: (len(values) - 1) // 7 * 7].reshape(-1, 7)
    least_first_sum = -np.minimum(changes.cumsum(axis=0).min(axis=0), 0).sum()
    could_be_sums = least_first_sum <= values[0] + values.mean() / 10
    lacks_own_noise = echo[1] > -0.4 and echo[2:7].mean() < 0.05
    is_steadier_than_counts = changes.var() < values.mean()
    is_rolled = strength > 4 or (
        could_be_sums and (strength > (1 if is_steadier_than_counts else 2.5) or lacks_own_noise)
    )
    return 0 if not is_rolled else 14 if echo[14] < min(2 * echo[7], -0.2) else 7
