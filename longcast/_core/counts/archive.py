"""Everything that the input files say, and what of it was known on a given day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.feed import Feed
from longcast._core.errors import InputError, counted, listing
from longcast._core.notices import Level, Notices

ALL = "all"
CASES = "covid_cases"
SIMULATED_DATA = "simulated_data"  # a column that marks simulated counts wherever they travel


@dataclass(frozen=True)
class Counts:
    """Series by location and period, without gaps in `periods`. NaN is unknown."""

    periods: pd.PeriodIndex
    locations: tuple[str, ...]
    series: Mapping[str, np.ndarray]  # location × period
    through: Mapping[str, date]  # the last day that each series covers
    # Location × period: log(final / reported) of the target and its spread, where releases show late reports.
    growth: np.ndarray
    growth_spread: np.ndarray
    notices: Notices = field(default_factory=Notices)

    @property
    def notes(self) -> list[str]:
        return self.notices.notes

    @property
    def alerts(self) -> list[str]:
        return self.notices.texts(Level.FEED)

    def frame(self) -> pd.DataFrame:
        """Return the series as a counts table."""
        keys = {
            "date": np.tile(calendar.table_dates(self.periods), len(self.locations)),
            "location": np.repeat(self.locations, len(self.periods)),
        }
        return pd.DataFrame({**keys, **{name: values.ravel() for name, values in self.series.items()}})


def in_places(locations: Sequence[str], affected: np.ndarray) -> str:
    """' in A and B' for a note, or nothing where there is just one location."""
    return (
        f" in {listing(np.asarray(locations)[np.flatnonzero(affected.any(axis=1))], 5)}"
        if len(locations) > 1
        else ""
    )


@dataclass(frozen=True)
class Archive:
    feeds: Sequence[Feed]
    locations: tuple[str, ...]
    frequency: str
    target: str | None  # None when forecasting from cases alone
    driver: str | None
    notes: Sequence[str] = ()
    simulated: bool = False
    notices: Notices = field(default_factory=Notices)

    @property
    def series(self) -> list[str]:
        return list(dict.fromkeys(feed.series for feed in self.feeds))

    @property
    def has_releases(self) -> bool:
        return any(feed.release is not None for feed in self.feeds)

    @property
    def driver_counts_people(self) -> bool:
        """Whether the target can be a share of the driver: not of a rate, nor of a wider area's cases."""
        return all(f.kind != "rate" and not f.shared for f in self.feeds if f.series == self.driver)

    def period(self, day: date) -> pd.Period:
        return pd.Period(day, self.frequency)

    def at(self, as_of: date | None = None) -> Counts:
        """Return the counts as they stood on that day (today by default). Nothing later can affect them."""
        as_of = as_of or date.today()
        grids = [feed.reported(as_of) for feed in self.feeds]
        notices = Notices(self.notices).note(*self.notes)
        for feed, grid in zip(self.feeds, grids, strict=True):
            if feed.series in (self.target, self.driver) and (zeros := feed.unreported_zeros(grid)).any():
                grid[zeros] = np.nan
                notices.feed(
                    f"The series {feed.series} drops to zero and stays there{in_places(self.locations, zeros)}. "
                    "Those zeros are treated as not yet reported."
                    + (
                        f" If a location has closed, name it with {option('closed')}."
                        if len(self.locations) > 1
                        else ""
                    )
                )
        spans = [
            (feed.series, feed.starts[known[0]].item(), feed.ends[known[-1]].item())
            for feed, grid in zip(self.feeds, grids, strict=True)
            if len(known := np.flatnonzero(np.isfinite(grid).any(axis=0)))
        ]
        if not spans:
            raise InputError(
                f"No counts had been reported by {calendar.day_label(as_of)}. Choose a later date."
            )
        periods = pd.period_range(
            min(span[1] for span in spans), max(span[2] for span in spans), freq=self.frequency
        )
        series: dict[str, np.ndarray] = {}
        for feed, grid in zip(self.feeds, grids, strict=True):
            binned = feed.binned(grid, periods, as_of)
            series[feed.series] = series.get(feed.series, 0) + binned.values
            if feed.series in (self.target, self.driver):
                notices.note(
                    *self._binning_notes(feed, grid, binned.left_out, binned.estimated_days, periods, as_of)
                )
        # With a series in several files, it runs as far as the shortest.
        through = {name: end for name, _, end in sorted(spans, key=lambda span: span[2], reverse=True)}
        growth, spread = np.zeros((2, len(self.locations), len(periods)))
        return Counts(periods, self.locations, series, through, growth, spread, notices)

    def _binning_notes(
        self,
        feed: Feed,
        grid: np.ndarray,
        left_out: np.ndarray,
        estimated: int,
        periods: pd.PeriodIndex,
        as_of: date,
    ) -> list[str]:
        notes = []
        if left_out.any():
            which = listing(map(calendar.period_label, periods[left_out.any(axis=0)]), 4)
            notes.append(
                f"The series {feed.series} covers only part of {which}{in_places(self.locations, left_out)}, "
                f"so that part (a count of {left_out.sum():,.0f}) is left out."
            )
        if estimated:
            notes.append(
                f"A week was still running on {calendar.day_label(as_of)}, so {feed.series} takes the pace of the "
                f"week before for {counted(estimated, 'day')} at the end of the latest period."
            )
        if feed.kind != "rate" and (negative := grid < 0).any():
            notes.append(
                f"The series {feed.series} has negative corrections{in_places(self.locations, negative)}. "
                "They count against their own period; one that falls below zero is treated as unknown."
            )
        return notes
