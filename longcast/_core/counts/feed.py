"""One series as its file gives it, and what of it had been reported on a given day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from longcast._core.calendar import first_days, last_days

FeedKind = Literal["count", "rate", "level", "cumulative"]

MAX_BRIDGED_DAYS = 6  # of blank running totals, where the blanks cross into another period


@dataclass(frozen=True)
class Feed:
    """Rows in long form: `place` indexes the archive's locations and `step` the file's days, weeks or months.

    Feeds of one series are pieces of it if they share a `source`, and are added up otherwise.
    """

    series: str
    source: str
    kind: FeedKind
    steps: pd.PeriodIndex
    place_count: int
    place: np.ndarray = field(repr=False)
    step: np.ndarray = field(repr=False)
    value: np.ndarray = field(repr=False)
    release: np.ndarray | None = field(default=None, repr=False)
    # By row: a suppressed cell lies within this distance of `value`.
    half_width: np.ndarray | None = field(default=None, repr=False)
    # Where the rows are those of wider areas: the `place` that each location takes, or -1.
    area: np.ndarray | None = field(default=None, repr=False)
    # What earlier runs read of a file that has no releases, and last what it holds today.
    runs: "Feed | None" = field(default=None, repr=False)

    @property
    def shared(self) -> bool:
        return self.area is not None

    @cached_property
    def starts(self) -> np.ndarray:
        return first_days(self.steps)

    @cached_property
    def ends(self) -> np.ndarray:
        return last_days(self.steps)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The days in each step."""
        return (self.ends - self.starts).astype(int) + 1

    @property
    def is_daily(self) -> bool:
        return bool(self.lengths[0] == 1)

    @property
    def is_averaged(self) -> bool:
        return self.kind in ("rate", "level")

    @cached_property
    def _rows_by_release(self) -> dict[np.datetime64, np.ndarray]:
        if self.release is None:
            return {}
        groups = pd.Series(self.release).groupby(self.release).indices
        return {np.datetime64(day, "D"): rows for day, rows in sorted(groups.items())}

    def releases(self, as_of: date) -> list[np.datetime64]:
        return [day for day in self._rows_by_release if day <= np.datetime64(as_of)]

    def where(self, rows: np.ndarray) -> "Feed":
        """Return the feed with only these rows."""
        return replace(
            self,
            place=self.place[rows],
            step=self.step[rows],
            value=self.value[rows],
            release=None if self.release is None else self.release[rows],
            half_width=None if self.half_width is None else self.half_width[rows],
        )

    def of_locations(self, positions: np.ndarray) -> "Feed":
        """Return the feed for an archive that has only these locations."""
        runs = None if self.runs is None else self.runs.of_locations(positions)
        feed = replace(self, place_count=len(positions), runs=runs)
        if self.area is not None:
            return replace(feed, area=self.area[positions])
        place = pd.Index(positions).get_indexer(self.place)
        return replace(feed, place=place).where(place >= 0)

    def reported(self, as_of: date, frequency: str = "M", unfinished: bool = False) -> np.ndarray:
        """Return location × step, as last reported by that day.

        A step that had not ended is unknown, unless `unfinished` ones are asked for.
        """
        (grid,) = self._replay(self.value, [np.datetime64(as_of)], unfinished)
        return self._new_counts(grid, frequency)

    def half_widths(self, as_of: date) -> np.ndarray | None:
        """Return location × step: how far the truth may lie from `reported`."""
        if self.half_width is None:
            return None
        (grid,) = np.nan_to_num(list(self._replay(self.half_width, [np.datetime64(as_of)], False)))
        # A difference of two running totals is as unsure as both together.
        return grid + np.pad(grid, ((0, 0), (1, 0)))[:, :-1] if self.kind == "cumulative" else grid

    def snapshots(self, days: Sequence[np.datetime64], unfinished: bool = False) -> Iterator[np.ndarray]:
        """Yield what `reported` gives on each of these rising days, in one pass over the releases."""
        return (self._new_counts(grid, "M") for grid in self._replay(self.value, days, unfinished))

    def _replay(
        self, values: np.ndarray, days: Sequence[np.datetime64], unfinished: bool
    ) -> Iterator[np.ndarray]:
        places = (
            self.place_count if self.area is None else max(self.place.max(initial=0), self.area.max()) + 2
        )
        grid = np.full((places, len(self.steps)), np.nan)
        if self.release is None:
            grid[self.place, self.step] = values
        waiting = list(self._rows_by_release.items())
        for day in days:
            while waiting and waiting[0][0] <= day:
                released, rows = waiting.pop(0)
                is_usable = unfinished | (self.ends[self.step[rows]] <= released)
                grid[self.place[rows], self.step[rows]] = np.where(is_usable, values[rows], np.nan)
            # The last row is empty, for the locations without an area.
            known = grid.copy() if self.area is None else grid[self.area]
            if not unfinished:
                known[:, np.searchsorted(self.ends, day, "right") :] = np.nan
            yield known

    def _new_counts(self, grid: np.ndarray, frequency: str) -> np.ndarray:
        if self.kind != "cumulative":
            return grid
        return _increments(self._bridged(_without_slips(grid), frequency))

    def _bridged(self, totals: np.ndarray, frequency: str) -> np.ndarray:
        """Interpolate blank running totals where that moves nothing, or only a few days' counts, between periods."""
        before, after = _neighbours(totals)
        places, steps = np.nonzero(np.isnan(totals) & (before >= 0) & (after >= 0))
        before, after = before[places, steps], after[places, steps]
        opens, closes = (pd.PeriodIndex(days, freq=frequency).asi8 for days in (self.starts, self.ends))
        is_short = (self.ends[after - 1] - self.ends[before]).astype(int) <= MAX_BRIDGED_DAYS
        low, high = totals[places, before], totals[places, after]
        between = low + (high - low) * (steps - before) / (after - before)
        totals[places, steps] = np.where(is_short | (opens[before + 1] == closes[after]), between, np.nan)
        return totals


def last_known(values: np.ndarray) -> np.ndarray:
    """Return each row's last position that holds a value, or -1."""
    known = np.isfinite(values)
    return np.where(known.any(axis=1), values.shape[1] - 1 - known[:, ::-1].argmax(axis=1), -1)


def _neighbours(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the nearest known values before and after each cell, or -1."""

    def earlier(known: np.ndarray) -> np.ndarray:
        latest = np.maximum.accumulate(np.where(known, np.arange(known.shape[1]), -1), axis=1)
        return np.pad(latest, ((0, 0), (1, 0)), constant_values=-1)[:, :-1]

    known = np.isfinite(values)
    mirrored = earlier(known[:, ::-1])[:, ::-1]
    return earlier(known), np.where(mirrored < 0, -1, values.shape[1] - 1 - mirrored)


def _without_slips(totals: np.ndarray) -> np.ndarray:
    """Blank each running total that is out of order alone. A correction lasts, so it stays."""
    padded = np.pad(totals, ((0, 0), (0, 1)), constant_values=np.nan)
    before, after = (np.take_along_axis(padded, side, axis=1) for side in _neighbours(totals))
    return np.where((before <= after) & ((totals < before) | (totals > after)), np.nan, totals)


def _increments(totals: np.ndarray) -> np.ndarray:
    new = np.diff(totals, prepend=np.nan)
    places, first = np.arange(len(totals)), np.isfinite(totals).argmax(axis=1)
    following = np.take_along_axis(
        new, np.minimum(first[:, None] + np.arange(1, 4), new.shape[1] - 1), axis=1
    )
    # The first total is that step's own count only if counting began there.
    began_here = totals[places, first] <= 2 * np.nan_to_num(following).max(axis=1)
    new[places, first] = np.where(began_here, totals[places, first], np.nan)
    return new
