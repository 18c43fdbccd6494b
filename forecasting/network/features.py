"""What the network reads: the shape of each series, and for each period ahead a few simple forecasts."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from longcast._core.calendar import PERIODS_PER_YEAR, period_days
from longcast._core.options import PeriodName
from longcast._forecasting.network.windows import WINDOW, Window, bridged

# The past is averaged in bins that widen with age: (width, how many), newest first.
BINS = {"month": ((1, 26), (3, 4), (6, 4)), "week": ((1, 12), (2, 7), (4, 14), (13, 6))}
LAGS = {"month": (1, 2, 3, 6), "week": (1, 2, 4, 13)}
MEMORIES = {
    "month": (0.5, 0.8, 0.94),
    "week": (0.5, 0.88, 0.98),
}  # of the level, and of recent and usual moves
RECENT = 10  # periods
YEARS = 3
MAX_STEP = 60  # the furthest that the network has learnt; later steps are read as this one
HINTS, STEP_HINTS = 12, 9  # how many numbers a delay fit adds, over all and by step
GUESSES = 16  # the first features of a step are forecasts, which the network weighs


@dataclass(frozen=True)
class Hints:
    """What a delay fit says. The first two by step are forecasts of the change from the last period."""

    overall: np.ndarray  # location × HINTS
    by_step: np.ndarray  # location × step × STEP_HINTS
    shares: np.ndarray  # beside the target: its log, less what the driver explains


@dataclass(frozen=True)
class Features:
    overall: np.ndarray  # location × feature
    by_step: np.ndarray  # location × step × feature
    guesses: np.ndarray  # location × step × GUESSES: changes from `level`
    level: np.ndarray  # by location: the target's recent log
    scale: np.ndarray  # by location: its usual change


@cache
def _bin_matrix(period: PeriodName) -> np.ndarray:
    widths = [width for width, count in BINS[period] for _ in range(count)]
    return np.eye(len(widths), dtype=np.float32)[np.repeat(np.arange(len(widths)), widths)[::-1]] / np.array(
        widths, np.float32
    )


@cache
def _recency(period: PeriodName) -> np.ndarray:
    ages = np.arange(WINDOW[period])[::-1, None]
    return np.maximum(np.array(MEMORIES[period]) ** ages, 1e-20).astype(np.float32)


def _squashed(values: np.ndarray) -> np.ndarray:
    return values / np.sqrt(1 + np.abs(values))


def _agreement(first: np.ndarray, second: np.ndarray, lag: int) -> np.ndarray:
    """Return the correlation of `first` with `second` `lag` periods before, shrunk where both are short."""
    first, second = first[:, lag:], second[:, : first.shape[1] - lag]
    return 2 * np.vecdot(first, second) / (np.sqrt(np.vecdot(first, first) * np.vecdot(second, second)) + 1)


class _Series:
    """One series at every location, relative to its recent level."""

    def __init__(self, logs: np.ndarray, filled: np.ndarray, period: PeriodName) -> None:
        self.period, self.year, self.recency = period, PERIODS_PER_YEAR[period], _recency(period)
        self.known = np.isfinite(logs).astype(np.float32)
        self.level = filled @ self.recency[:, 0] / self.recency[:, 0].sum()
        self.values = filled - self.level[:, None]
        self.changes = {lag: self._change(lag) for lag in LAGS[period]}
        change, both = self.changes[1]
        self.scale = (
            1.2
            * ((np.sqrt(np.abs(change)) @ self.recency[1:, 2] + 0.1) / (both @ self.recency[1:, 2] + 0.25))
            ** 2
            + 0.005
        )

    def _change(self, lag: int) -> tuple[np.ndarray, np.ndarray]:
        both = self.known[:, lag:] * self.known[:, :-lag]
        return (self.values[:, lag:] - self.values[:, :-lag]) * both, both

    def mean(self, values: np.ndarray, known: np.ndarray, prior: float = 0.2) -> np.ndarray:
        """Location × 2: the recent and the usual mean of `values`, which are zero where unknown."""
        recency = self.recency[-values.shape[1] :, 1:]
        return values @ recency / (known @ recency + prior)

    @cached_property
    def moves(self) -> list[np.ndarray]:
        """Changes over one period and over several, with the largest cut down and older ones fading."""
        changes = [self.changes[lag][0] / self.scale[:, None] for lag in LAGS[self.period][::2]]
        return [_squashed(part) * np.sqrt(self.recency[-part.shape[1] :, 2]) for part in changes]

    def shape(self) -> list[np.ndarray]:
        scale, (change, both) = self.scale[:, None], self.changes[1]
        bends = both[:, 1:] * both[:, :-1]
        sizes = [self.mean(np.sqrt(np.abs(moved)), known) ** 2 for moved, known in self.changes.values()]
        sizes.append(self.mean(np.abs(np.diff(change)) * bends, bends))
        last_year, (single, several) = self.values[:, -self.year :], self.moves
        return [
            _squashed(self.values @ _bin_matrix(self.period)),
            _squashed(self.values[:, -RECENT:] / scale) / 2,
            single[:, -RECENT:],
            np.log(np.hstack(sizes) / scale + 0.1),
            np.log(5 * scale),
            _squashed(4 * self.mean(change, both) / scale),
            _squashed(
                np.column_stack([last_year.min(1), last_year.max(1), self.values.min(1), self.values.max(1)])
            ),
            *(_agreement(single, single, lag) for lag in (1, 2, self.year)),
            *(_agreement(several, several, lag) for lag in (self.year // 4, self.year // 2, self.year)),
            self.known[:, -1],
        ]

    def beside(self, other: "_Series") -> list[np.ndarray]:
        """How this series moves with `other`: which leads, and how closely."""
        found = []
        for own, theirs, lag in zip(self.moves, other.moves, (1, 2), strict=True):
            found += [
                _agreement(*pair) for pair in ((own, theirs, 0), (own, theirs, lag), (theirs, own, lag))
            ]
        for lag in LAGS[self.period][::2]:
            (own, known), (theirs, also_known) = self.changes[lag], other.changes[lag]
            both = known * also_known
            found.append(np.log(self.mean(np.abs(own - theirs) * both, both) / self.scale[:, None] + 0.1))
        return found

    def earlier_years(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Location × step × year: the change to that time of year, how it stood out, and whether it is known."""
        length = self.values.shape[1]
        starts = length - 1 - self.year * np.arange(1, YEARS + 1)
        ends = starts + (steps[:, None] - 1) % self.year + 1
        time = np.arange(length)[:, None, None]
        before = np.where(time <= starts, MEMORIES[self.period][0] ** np.abs(starts - time), 0).round(6)
        around = np.exp(-np.minimum(((time - ends) / (0.5 + self.year / 12)) ** 2 / 2, 30))
        levels, usual = (
            (self.values @ (weights / weights.sum(axis=0)).astype(np.float32).reshape(length, -1)).reshape(
                len(self.values), -1, YEARS
            )
            for weights in (before, around)
        )
        values, known = self.values[:, ends], self.known[:, ends]
        return (values - levels) * known * self.known[:, None, starts], (values - usual) * known, known


def _mean_year(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    weights = np.array([1, 0.7, 0.5], np.float32)
    return values @ weights / np.maximum(known @ weights, 0.5)


def _calendar(season: np.ndarray, period: PeriodName) -> np.ndarray:
    """Return the time of year as waves, then the days before and after the year's end. Zeros if unknown."""
    season = season.astype(np.float32)
    waves = [wave(2 * np.pi * turns * season) for turns in (1, 2, 3, 6) for wave in (np.sin, np.cos)]
    days_left = (np.rint(season) - season) * 365.25
    year_end = [
        2 * np.exp(-np.minimum(((days_left - days) / period_days(period)) ** 2, 30)) for days in (4, -4)
    ]
    return np.nan_to_num([*waves, *year_end])


def features_of(window: Window, steps: np.ndarray, hints: Hints | None = None) -> Features:
    """Return the network's input for `steps` periods ahead. Without `hints` the driver must be empty."""
    period, (count, length) = window.period, window.target.shape
    if hints is None:
        hints = Hints(
            np.zeros((count, HINTS)), np.zeros((count, len(steps), STEP_HINTS)), window.target * np.nan
        )
    target = _Series(window.target, window.bridged_target, period)
    driver = _Series(window.driver[:, :length], window.bridged_driver[:, :length], period)
    others, other_drivers, shares = (
        _Series(logs, bridged(logs), period)
        for logs in (window.other_targets, window.other_drivers, hints.shares)
    )
    scale, last = target.scale[:, None], target.values[:, -1:]
    doubt = np.sqrt(window.report_variance)
    driver_ahead = window.bridged_driver[:, length:] - window.bridged_driver[:, length - 1 : length]
    is_ahead = np.isfinite(window.driver[:, length:])
    overall = [
        *(part for series in (target, driver, others, other_drivers, shares) for part in series.shape()),
        *target.beside(driver),
        *target.beside(others),
        *(series.known @ _bin_matrix(period) - 0.5 for series in (target, driver)),
        *(np.exp(-series.level / power) for series in (target, driver) for power in (2, 5)),
        np.log(np.exp(-target.level / 2) / target.scale + 0.1),
        _squashed(doubt[:, -3:] / scale),
        4 * doubt[:, -1],
        4 * target.mean(doubt * target.known, target.known),
        *_calendar(window.season, period),
        hints.overall,
        2.0 * window.is_rate,
    ]

    changes, oddities, known = target.earlier_years(steps)
    others_changes, others_oddities, others_known = others.earlier_years(steps)
    driver_changes, _, driver_known = driver.earlier_years(steps)
    usual, usual_share = (part.mean(part.values * part.known, part.known, 1e-6) for part in (target, shares))
    drift, share_drift = (part.mean(*part.changes[1], 1) for part in (target, shares))
    lasting = 12 * np.tanh(steps / 12)
    guesses = [
        hints.by_step[..., 0] + last,
        hints.by_step[..., 1],
        last,
        usual[:, :1],
        usual[:, 1:],
        drift[:, 1:] * lasting,
        changes[..., 0],
        _mean_year(changes, known),
        _mean_year(oddities, known),
        # What stood out in both of the last two years is a holiday, and no chance.
        np.clip(0, oddities[..., :2].min(axis=2), oddities[..., :2].max(axis=2)),
        _mean_year(others_changes, others_known),
        _mean_year(others_oddities, others_known),
        _mean_year(driver_changes, driver_known),
        drift[:, :1] * lasting / 2,
        share_drift[:, :1] * lasting / 2,
        usual_share[:, :1],
    ]
    seen = [*guesses, changes[..., 1], oddities[..., 0], oddities[..., 1], driver_ahead[:, steps - 1]]
    seen += [_mean_year(*target.earlier_years(steps + shift)[1:]) for shift in (-1, 1)]
    season = window.season[:, None] + steps * period_days(period) / 365.25
    by_step = [
        *(_squashed(part / scale) / 2 for part in seen),
        *(_squashed(guesses[index]) for index in (0, 4, 7)),
        *np.moveaxis(hints.by_step[..., 2:], -1, 0),
        *np.moveaxis(known, -1, 0),
        is_ahead[:, steps - 1],
        *_calendar(season, period),
        np.log(np.minimum(steps, MAX_STEP)) - 1,
        *(2 * np.exp(-(steps - 1) / fade) for fade in (0.7, 2, 6)),
    ]

    def stacked(parts: list[np.ndarray]) -> np.ndarray:
        whole = np.empty((len(parts), count, len(steps)), np.float32)
        for row, part in zip(whole, parts, strict=True):
            row[:] = part
        return np.ascontiguousarray(np.moveaxis(whole, 0, -1))

    columns = np.concatenate([np.reshape(part, (count, -1)) for part in overall], axis=1, dtype=np.float32)
    return Features(columns, stacked(by_step), stacked(guesses), target.level, target.scale)
