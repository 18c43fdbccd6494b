"""The target's past as it may be shown: each figure with bounds, which differ where it is not exact.

A suppressed cell is known only within its bounds. A small count from records is masked to the same form, and
enters every sum in that form, so that no total gives it back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from longcast._core.masking import SMALL, is_small
from longcast._forecasting.forecast import quantiles_of
from longcast.pipeline.run import ForecastRun

MIN_SHARE_KNOWN = 0.95  # of a sum's usual size, or it would pass for a dip
_MADE: WeakKeyDictionary[ForecastRun, dict[bool, "Recorded"]] = WeakKeyDictionary()  # many sections ask


class Bounded(NamedTuple):
    """Figures with their bounds: arrays of one shape, with NaN for unknown."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def _bounded(parts: np.ndarray) -> Bounded:
    """Add the masked counts to the others. Their sum is given to within `SMALL`, so each could be any small count."""
    value, lower, upper, masked_sum, masked_cells = parts
    least = masked_cells + np.maximum(masked_sum - masked_cells, 0) // SMALL * SMALL
    most = least + (SMALL - 1) * (masked_cells > 0)
    return Bounded(value + (least + most) // 2, lower + least, upper + most)


def _frames(run: ForecastRun, complete: bool) -> list[pd.DataFrame]:
    """Return the target's values, lower bounds and upper bounds."""
    frames = [run.observed, *run.observed_bounds]
    if not complete:
        return frames
    late = np.zeros(run.observed.shape)
    if recent := run.completed.shape[2]:
        late[-recent:] = quantiles_of(run.completed, [0.5])[..., 0].T - run.observed.to_numpy()[-recent:]
    used = {history.location: history.target for history in run.panel.histories}
    taken = np.full(run.observed.shape[::-1], np.nan)
    for row, name in zip(taken, run.observed.columns, strict=True):
        row[: len(used[name])] = used[name][: len(row)]
    late[np.isnan(taken.T)] = np.nan
    return [frame + late for frame in frames]


@dataclass(frozen=True)
class Recorded:
    periods: pd.PeriodIndex
    locations: pd.Index
    parts: np.ndarray  # part (as `_bounded` takes them) × period × location; all but NaN add up
    has_opened: np.ndarray  # period × location; before its first count, a location adds nothing to a sum

    @classmethod
    def of(cls, run: ForecastRun, complete: bool = False) -> "Recorded":
        """Return the counts as reported or, if `complete`, with late reports added and without those set aside."""
        made = _MADE.setdefault(run, {})
        if complete not in made:
            made[complete] = cls.from_frames(*_frames(run, complete), mask=run.from_records)
        return made[complete]

    @classmethod
    def later(cls, run: ForecastRun) -> "Recorded | None":
        """Return the counts, followed by what then happened, if the forecast looks back to an origin."""
        if run.options.origin is None or run.later.empty:
            return None
        periods = pd.period_range(run.observed.index[0], run.primary_forecast.periods[-1])
        values = pd.concat([run.observed, run.later]).reindex(periods)
        return cls.from_frames(values, values, values, mask=run.from_records)

    @classmethod
    def from_frames(
        cls, values: pd.DataFrame, lower: pd.DataFrame, upper: pd.DataFrame, *, mask: bool
    ) -> "Recorded":
        """Take frames of period × location. With `mask`, small counts are masked."""
        figures = np.array([values, lower, upper], float)
        small = is_small(figures[0]) & mask
        parts = np.array([*np.where(small, 0, figures), np.where(small, figures[0], 0), small])
        known = np.isfinite(figures[0])
        has_opened = np.logical_or.accumulate(known, axis=0) | ~known.any(axis=0)
        return cls(values.index, values.columns, np.where(has_opened, parts, 0), has_opened)

    @cached_property
    def cells(self) -> Bounded:
        """Period × location, and 0 before a location's first count."""
        return _bounded(self.parts)

    @cached_property
    def exact(self) -> pd.DataFrame:
        """Period × location, and NaN wherever the count is unknown, suppressed or masked."""
        value, lower, upper = self.cells
        return pd.DataFrame(
            np.where((lower == upper) & self.has_opened, value, np.nan), self.periods, self.locations
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.locations)}

    def columns(self, members: Sequence[str]) -> list[int]:
        return [self._positions[member] for member in members]

    def by_period(self, members: Sequence[str]) -> Bounded:
        """Sum over locations. A period that lacks a few small ones has no upper bound."""
        columns = self.columns(members)
        parts = self.parts[:, :, columns]
        is_open, known = self.has_opened[:, columns], np.isfinite(parts[0])
        sizes = np.nansum(parts[0] + parts[3], axis=0) / np.maximum((known & is_open).sum(axis=0), 1) + 1e-9
        is_whole = is_open.any(axis=1) & ((known & is_open) @ sizes >= MIN_SHARE_KNOWN * (is_open @ sizes))
        value, lower, upper = _bounded(np.where(is_whole, np.nansum(parts, axis=2), np.nan))
        return Bounded(value, lower, np.where(known.all(axis=1) | ~is_whole, upper, np.inf))

    def _over(self, periods: pd.PeriodIndex, members: Sequence[str] | None) -> np.ndarray:
        """Return the parts summed over these periods, by location. They are unknown before any counts begin."""
        parts = self.parts if members is None else self.parts[:, :, self.columns(members)]
        rows = periods.asi8 - self.periods.asi8[:1].sum()
        if len(rows) and not (
            0 <= rows.min() <= rows.max() < len(self.periods) and self.has_opened[rows.min()].any()
        ):
            return np.full(parts.shape[::2], np.nan)
        return np.asarray(parts[:, rows].sum(axis=1))

    def totals(self, periods: pd.PeriodIndex, members: Sequence[str] | None = None) -> Bounded:
        """Sum over periods, for each of these locations or of all."""
        return _bounded(self._over(periods, members))

    def total(self, members: Sequence[str], periods: pd.PeriodIndex) -> Bounded:
        """Sum over both locations and periods."""
        return _bounded(self._over(periods, members).sum(axis=1))
