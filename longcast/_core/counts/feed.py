"""One series as its file gives it, and how it becomes periods."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from longcast._core.calendar import first_days, last_days

FeedKind = Literal["count", "rate", "cumulative"]

# Zeros at the end mean "not reported" once the recent pace would have given this many.
MISSED_BY_ZEROS = 20


@dataclass(frozen=True)
class PeriodValues:
    values: np.ndarray  # location × period, NaN where unknown or incomplete
    left_out: np.ndarray  # what incomplete periods held
    estimated_days: int = 0  # at the end of the last period, taken from the week before


@dataclass(frozen=True)
class Feed:
    """Rows in long form: `place` indexes the archive's locations and `step` the file's days, weeks or months."""

    series: str
    source: str
    kind: FeedKind
    steps: pd.PeriodIndex
    place_count: int
    place: np.ndarray = field(repr=False)
    step: np.ndarray = field(repr=False)
    value: np.ndarray = field(repr=False)
    release: np.ndarray | None = field(default=None, repr=False)
    shared: bool = False  # one series that stands for every location

    @cached_property
    def starts(self) -> np.ndarray:
        return first_days(self.steps)

    @cached_property
    def ends(self) -> np.ndarray:
        return last_days(self.steps)

    @cached_property
    def _rows_by_release(self) -> dict[np.datetime64, np.ndarray]:
        if self.release is None:
            return {}
        groups = pd.Series(self.release).groupby(self.release).indices
        return {np.datetime64(day, "D"): rows for day, rows in sorted(groups.items())}

    def releases(self, as_of: date) -> list[np.datetime64]:
        return [day for day in self._rows_by_release if day <= np.datetime64(as_of)]

    def reported(self, as_of: date) -> np.ndarray:
        """Location × step, as last reported by that day. A step that had not ended is unknown."""
        grid = np.full((1 if self.shared else self.place_count, len(self.steps)), np.nan)
        batches: list[tuple[np.datetime64, np.ndarray | slice]] = [(np.datetime64(as_of), slice(None))]
        if self.release is not None:
            batches = [(day, self._rows_by_release[day]) for day in self.releases(as_of)]
        for day, rows in batches:
            ended = self.ends[self.step[rows]] <= day
            grid[self.place[rows], self.step[rows]] = np.where(ended, self.value[rows], np.nan)
        if self.kind == "cumulative":
            grid = _increments(grid, daily=self.steps.freqstr == "D")
        return np.repeat(grid, self.place_count, axis=0) if self.shared else grid

    def unreported_zeros(self, grid: np.ndarray) -> np.ndarray:
        """Where a series ends in zeros that its recent pace rules out."""
        shortest, recent = (7, 28) if self.steps.freqstr == "D" else (1, 3)
        position = np.arange(grid.shape[1])
        last = np.where(np.nan_to_num(grid) != 0, position, -1).max(axis=1, keepdims=True)
        zeros = (position > last) & (grid == 0)
        before = np.take_along_axis(np.nan_to_num(grid), np.maximum(last - np.arange(recent), 0), axis=1)
        # A series that had been fading may truly have reached zero.
        pace = np.minimum(before.mean(axis=1), before[:, :shortest].mean(axis=1)) * shortest
        ruled_out = (zeros.sum(axis=1) >= shortest) & (pace >= MISSED_BY_ZEROS)
        return zeros & ruled_out[:, None]

    def binned(self, grid: np.ndarray, periods: pd.PeriodIndex, as_of: date) -> PeriodValues:
        """Steps summed (rates: averaged) to periods. One that straddles two is split by days."""
        starts, ends = first_days(periods), last_days(periods)
        overlap = np.minimum(self.ends[:, None], ends) - np.maximum(self.starts[:, None], starts)
        days = np.maximum(overlap.astype(float) + 1, 0)
        known = np.isfinite(grid)
        covered, over = known @ days, ends <= np.datetime64(as_of)
        if self.kind == "rate":
            means = np.nan_to_num(grid) @ days / np.where(over & (covered > 0), covered, np.nan)
            return PeriodValues(means, np.zeros_like(means))
        sums = np.nan_to_num(grid) @ (days / ((self.ends - self.starts).astype(float) + 1)[:, None])
        missing = (ends - starts).astype(float) + 1 - covered
        estimated = self._finish_running_week(grid, sums, missing, ends, as_of)
        complete = missing == 0
        return PeriodValues(np.where(complete, sums, np.nan), np.where(complete, 0, sums), estimated)

    def _finish_running_week(
        self, grid: np.ndarray, sums: np.ndarray, missing: np.ndarray, ends: np.ndarray, as_of: date
    ) -> int:
        """A period may end inside a week that is still running. Its last days take the week before's pace."""
        week, period = (
            np.searchsorted(days, np.datetime64(as_of), "right") - 1 for days in (self.ends, ends)
        )
        if not self.steps.freqstr.startswith("W") or min(week, period) < 0:
            return 0
        days = int((ends[period] - self.ends[week]).astype(int))
        if days <= 0 or np.datetime64(as_of) - self.ends[week] >= np.timedelta64(7, "D"):
            return 0
        places = (missing[:, period] == days) & np.isfinite(grid[:, week])
        sums[places, period] += grid[places, week] * days / 7
        missing[places, period] = 0
        return days if places.any() else 0


def _increments(totals: np.ndarray, daily: bool) -> np.ndarray:
    if daily:
        totals = pd.DataFrame(totals.T).interpolate(limit=6, limit_area="inside").to_numpy().T
    new = np.diff(totals, prepend=np.nan)
    places, first = np.arange(len(totals)), np.isfinite(totals).argmax(axis=1)
    following = np.take_along_axis(
        new, np.minimum(first[:, None] + np.arange(1, 4), new.shape[1] - 1), axis=1
    )
    # The first total is that step's own count only if counting began there.
    began_here = totals[places, first] <= 2 * np.nan_to_num(following).max(axis=1)
    new[places, first] = np.where(began_here, totals[places, first], np.nan)
    return new
