"""Everything that the input files say, and what of it was known on a given day."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from longcast._core import calendar
from longcast._core.counts.binning import Reported, Unfinished, to_periods
from longcast._core.counts.feed import Feed
from longcast._core.errors import InputError, listing
from longcast._core.notices import Notices

ALL = "all"
CASES = "covid_cases"
SIMULATED_DATA = "simulated_data"  # a column that marks simulated counts wherever they travel


class Kind(StrEnum):
    """What a series measures."""

    COUNT = "count"  # events in a period
    LEVEL = "level"  # a stock, such as beds in use
    RATE = "rate"  # a share or a concentration

    @property
    def is_count(self) -> bool:
        """Whether it has Poisson noise, and a total over periods."""
        return self is Kind.COUNT

    @property
    def adds_over_locations(self) -> bool:
        return self is not Kind.RATE


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Series by location and period, without gaps in `periods`. NaN is unknown."""

    periods: pd.PeriodIndex
    locations: tuple[str, ...]
    series: Mapping[str, np.ndarray]  # location × period
    # Location × period: log(final / reported) of the target and its spread, where releases show late reports.
    growth: np.ndarray
    growth_spread: np.ndarray
    # For the series with suppressed cells: the truth lies within this distance of `series`.
    half_widths: Mapping[str, np.ndarray]
    # A period that lacks only a part of the week that straddles its end is here, and has its estimate in `series`.
    unfinished: Mapping[str, Unfinished]
    reach: Mapping[str, np.ndarray]  # by location: the last day reported, or NaT
    notices: Notices

    @property
    def through(self) -> dict[str, date]:
        """The last day that each series covers anywhere."""
        return {name: np.nanmax(days).item() for name, days in self.reach.items() if not np.isnat(days).all()}

    def frame(self) -> pd.DataFrame:
        """Return the series as a counts table."""
        keys = {
            "date": np.tile(calendar.table_dates(self.periods), len(self.locations)),
            "location": np.repeat(self.locations, len(self.periods)),
        }
        return pd.DataFrame({**keys, **{name: values.ravel() for name, values in self.series.items()}})


def in_places(locations: Sequence[str], affected: ArrayLike) -> str:
    """Return ' in A and B' for a notice, or nothing where there is just one location."""
    if len(locations) == 1:
        return ""
    if np.all(affected):
        return " in every location"
    return f" in {listing((locations[index] for index in np.flatnonzero(affected).tolist()), 5)}"


@dataclass(frozen=True)
class Archive:
    feeds: Sequence[Feed]
    locations: tuple[str, ...]
    frequency: str
    target: str | None  # None when forecasting from cases alone
    drivers: tuple[str, ...] = ()
    notices: Notices = field(default_factory=Notices)
    simulated: bool = False
    from_records: bool = False  # small counts must then be masked

    @property
    def driver(self) -> str | None:
        """The first driver, which shares, delays, risks and scenarios refer to."""
        return self.drivers[0] if self.drivers else None

    @property
    def series(self) -> list[str]:
        return list(dict.fromkeys(feed.series for feed in self.feeds))

    @property
    def watched(self) -> list[str]:
        """The series in use, less the strata, which come and go with their own series."""
        return [name for name in self.series if name in (self.target, *self.drivers) or name.count(".") < 2]

    @property
    def has_releases(self) -> bool:
        return any(feed.release is not None for feed in self.feeds)

    @property
    def kind(self) -> Kind:
        """The target's kind."""
        return self.kind_of(self.target)

    def kind_of(self, name: str | None) -> Kind:
        return next((Kind(f.kind) for f in self.feeds if f.series == name and f.is_averaged), Kind.COUNT)

    def counts_people(self, name: str | None) -> bool:
        """Return whether the target can be a share of this series: not of a rate, nor of a wider area's cases."""
        return not any(feed.is_averaged or feed.shared for feed in self.feeds if feed.series == name)

    @property
    def driver_counts_people(self) -> bool:
        return self.kind.is_count and self.counts_people(self.driver)

    def period(self, day: date) -> pd.Period:
        return pd.Period(day, self.frequency)

    def subset(self, locations: Sequence[str]) -> "Archive":
        """Return the archive of only these locations."""
        positions = pd.Index(self.locations).get_indexer(locations)
        feeds = [feed.of_locations(positions) for feed in self.feeds]
        return replace(self, feeds=feeds, locations=tuple(locations))

    def at(self, as_of: date | None = None) -> Counts:
        """Return the counts as they stood on that day (today by default). Nothing later can affect them."""
        as_of = as_of or date.today()
        return self.binned(self.reported(as_of), as_of)

    def reported(self, as_of: date) -> list[Reported]:
        return [Reported(feed, feed.reported(as_of, self.frequency)) for feed in self.feeds]

    def binned(self, reported: Sequence[Reported], as_of: date) -> Counts:
        """Turn what was reported into periods."""
        periods, notices, watched = self._span(reported, as_of), Notices(self.notices), self.watched
        files: dict[str, dict[str, list[Reported]]] = defaultdict(lambda: defaultdict(list))
        for piece in reported:
            files[piece.feed.series][piece.feed.source].append(piece)
        series, half_widths, unfinished, reach = {}, {}, {}, {}
        for name, sources in files.items():
            parts = [to_periods(pieces, periods, as_of) for pieces in sources.values()]
            series[name] = np.sum([part.values for part in parts], axis=0)
            # With a series in several files, it runs as far as the shortest.
            reach[name] = np.min([part.reach for part in parts], axis=0)
            if any(part.half_widths.any() for part in parts):
                half_widths[name] = np.sum([part.half_widths for part in parts], axis=0)
            if len(parts) == 1 and (parts[0].unfinished.index >= 0).any():
                unfinished[name] = parts[0].unfinished
            holes = np.any([part.has_holes for part in parts], axis=0)
            if name in watched and holes.any():
                which = listing(map(calendar.period_label, periods[holes.any(axis=0)]), 4)
                notices.note(
                    f"The series {name} covers only part of {which}{in_places(self.locations, holes.any(axis=1))}, "
                    "so that part is left out. Write 0 for days without any."
                )
        for piece in reported:
            if piece.feed.series in watched and (negative := (piece.grid < 0).any(axis=1)).any():
                notices.note(
                    f"The series {piece.feed.series} has negative corrections{in_places(self.locations, negative)}. "
                    "They count against their own period; one that falls below zero is treated as unknown."
                )
        growth, spread = np.zeros((2, len(self.locations), len(periods)))
        return Counts(
            periods=periods,
            locations=self.locations,
            series=series,
            growth=growth,
            growth_spread=spread,
            notices=notices,
            half_widths=half_widths,
            unfinished=unfinished,
            reach=reach,
        )

    def _span(self, reported: Sequence[Reported], as_of: date) -> pd.PeriodIndex:
        days = [
            day.item()
            for piece in reported
            if len(known := np.flatnonzero(np.isfinite(piece.grid).any(axis=0)))
            for day in (piece.feed.starts[known[0]], piece.feed.ends[known[-1]])
        ]
        if not days:
            raise InputError(
                f"No counts had been reported by {calendar.day_label(as_of)}. Choose a later date."
            )
        return pd.period_range(min(days), max(days), freq=self.frequency)
