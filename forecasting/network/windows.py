"""Series as the network and the delay fit see them: the latest periods, on the log scale, side by side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longcast._core.options import PeriodName

WINDOW = {"month": 62, "week": 160}
HALF_COUNT = 0.5  # added before taking logs
SPIKE_RATIO, SPIKE_CHANGES = 4, 8  # a spike is this many times its neighbours, and this many usual changes
BLOCK = 256  # locations at a time, so that their arrays stay in the cache


@dataclass(frozen=True, kw_only=True, eq=False)
class Window:
    """Many locations, each ending with its own last period. Arrays are location × period; NaN is unknown."""

    period: PeriodName
    season: np.ndarray  # by location: the middle of the last period, as a fraction of its year, or NaN
    is_rate: np.ndarray  # by location
    target: np.ndarray
    report_variance: np.ndarray  # of the target, from late reports and suppressed cells
    driver: np.ndarray  # runs on to the end of the horizon
    other_targets: np.ndarray  # an index of the other locations
    other_drivers: np.ndarray

    @cached_property
    def bridged_target(self) -> np.ndarray:
        return bridged(self.target)

    @cached_property
    def bridged_driver(self) -> np.ndarray:
        return bridged(self.driver)


def log_count(counts: np.ndarray) -> np.ndarray:
    return np.log(counts + HALF_COUNT).astype(np.float32)


def units_of(values: np.ndarray, is_count: np.ndarray | bool) -> np.ndarray:
    """Return row × 1: what one event is worth, so that rates can be read as counts.

    A rate with zeros comes from small counts, and its finest step is one event. Any other is read as a
    count too large to have noise from chance.
    """
    if np.all(is_count):
        return np.ones((len(values), 1))
    ordered = np.sort(values, axis=1)
    steps = np.diff(ordered, prepend=0)
    finest = np.where(steps > 0, steps, np.inf).min(axis=1)
    mean = np.nansum(values, axis=1) / np.maximum(np.isfinite(values).sum(axis=1), 1)
    units = np.where(ordered[:, 0] > 0, ordered[:, 0] / 1000, np.maximum(finest, mean / 100))
    return np.where(is_count | np.isinf(units), 1, units)[:, None]


def are_whole(values: np.ndarray) -> np.ndarray:
    return ~(values % 1 > 0).any(axis=1)


def ends_of(values: np.ndarray) -> np.ndarray:
    """Return the position after each row's last known value."""
    return values.shape[1] - np.isfinite(values)[:, ::-1].argmax(axis=1)


def aligned(values: np.ndarray, ends: np.ndarray, before: int, after: int = 0) -> np.ndarray:
    """Return the periods `before` and `after` each row's own end, with NaN beyond `values`."""
    padded = np.full((len(values), before + values.shape[1] + after), np.nan, values.dtype)
    padded[:, before : before + values.shape[1]] = values
    return np.lib.stride_tricks.sliding_window_view(padded, before + after, axis=1)[
        np.arange(len(ends)), ends
    ]


def since_opening(counts: np.ndarray) -> np.ndarray:
    """Blank the zeros that a row starts with, unless its later counts are so small that they may be chance."""
    is_open = np.nancumsum(counts, axis=1) > 0
    is_busy = np.nansum(counts, axis=1) > 3 * (is_open & np.isfinite(counts)).sum(axis=1)
    return np.where(is_open | ~is_busy[:, None], counts, np.nan)


def without_spikes(logs: np.ndarray) -> np.ndarray:
    """Blank a lone period that stands far above both neighbours, unless the row often moves so: a backlog."""
    changes = np.diff(logs)
    heights = np.minimum(changes[:, :-1], -changes[:, 1:])
    rows, periods = np.nonzero(heights > np.log(SPIKE_RATIO))
    usual = np.fmax(np.nanmedian(np.abs(changes[rows]), axis=1), np.exp(-logs[rows, periods] / 2))
    is_spike = heights[rows, periods] > SPIKE_CHANGES * usual
    logs = logs.copy()
    logs[rows[is_spike], periods[is_spike] + 1] = np.nan
    return logs


def target_logs(counts: np.ndarray) -> np.ndarray:
    return without_spikes(log_count(since_opening(counts)))


def bridged(logs: np.ndarray) -> np.ndarray:
    """Fill each row's gaps with straight lines, and extend its ends flat. An empty row becomes zeros."""
    known = np.isfinite(logs)
    is_empty = ~known.any(axis=1)
    rows = np.arange(len(logs))
    first, last = known.argmax(axis=1), -1 - known[:, ::-1].argmax(axis=1)
    filled = logs.copy()
    # With both ends of every row known, one interpolation serves all rows.
    filled[:, 0], filled[:, -1] = np.where(is_empty, 0, [logs[rows, first], logs[rows, last]])
    known[:, [0, -1]] = True
    gaps, places = np.flatnonzero(~known), np.flatnonzero(known)
    filled.flat[gaps] = np.interp(gaps, places, filled.ravel()[places])
    return filled


def index_of_others(logs: np.ndarray) -> np.ndarray:
    """Return, for each location, the chained mean change of all the others.

    Chaining keeps a location that starts or stops from looking like a step. Small ones count for less.
    """
    known, filled = np.isfinite(logs), bridged(logs).astype(float)
    is_open = np.maximum.accumulate(known, axis=1) & np.maximum.accumulate(known[:, ::-1], axis=1)[:, ::-1]
    size = np.exp(filled.mean(axis=1, keepdims=True))
    weights = is_open[:, 1:] * is_open[:, :-1] * size / (size + 15)
    changes = weights * np.diff(filled)
    mean_changes = (changes.sum(axis=0) - changes) / (weights.sum(axis=0) - weights + 1e-9)
    index = np.pad(mean_changes.cumsum(axis=1), ((0, 0), (1, 0)))
    return np.where(known.sum(axis=0) > known, index, np.nan).astype(np.float32)
