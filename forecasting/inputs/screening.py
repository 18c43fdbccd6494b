"""The one place where values are set aside as faults of reporting, and what the user is told about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.archive import Archive, in_places
from longcast._core.counts.binning import Reported
from longcast._core.counts.feed import last_known
from longcast._core.notices import Level, Notices
from longcast._core.options import PeriodName
from longcast._forecasting.inputs.nowcast import split_half_loaded
from longcast._forecasting.inputs.surprise import TESTED, dead_zeros, find_surprises_by_location

FEW_PLACES = 0.2  # a driver that is odd in no larger a share of the locations gets a note, and no banner


@dataclass(frozen=True)
class Screened:
    """Location × period."""

    unsound: np.ndarray  # left out of every fit
    rises: np.ndarray  # kept, though the user is asked about them


@dataclass(frozen=True)
class Screen:
    """Tests an archive's series, and gathers the notices."""

    archive: Archive
    nouns: Mapping[str, str]  # what to call the series
    notices: Notices = field(default_factory=Notices)

    def rows(self, piece: Reported, as_of: date) -> tuple[Reported, ...]:
        """Return a feed's values without the zeros of a dead feed, and with half-loaded rows as the days they cover."""
        feed, grid, name = piece.feed, piece.grid, piece.feed.series
        if name not in self.archive.watched:
            return (piece,)
        period: PeriodName = "month" if feed.lengths[0] > 7 else "week"
        arguments = (7 if feed.is_daily else 1, period, not feed.is_averaged)
        dead = dead_zeros(grid, *arguments)
        if len(grid) > 1:
            total = np.where(np.isfinite(grid).any(axis=0), np.nansum(grid, axis=0), np.nan)
            dead |= dead_zeros(total[None], *arguments) & (grid == 0)
        if (places := dead.any(axis=1)).any():
            text = f"drop to zero and stay there{self._in(places)}. The zeros are taken as not yet reported."
            if name == self.archive.target and not places.all():
                text += f" If a location has closed, name it with {option('closed')}."
            self._say(self._level(name, places), name, text)
        blank = last_known(grid).max() + 1
        is_withheld = self.archive.from_records and name == self.archive.target and feed.release is None
        if is_withheld and 0 < blank < len(feed.steps) and feed.ends[blank] <= np.datetime64(as_of):
            text = (
                f"are blank from {calendar.period_label(feed.steps[blank])}, because the records’ feed was "
                "incomplete. The forecast starts there, and the cohort’s report says more."
            )
            self._say(Level.FEED, name, text)
        pieces = split_half_loaded(Reported(feed, np.where(dead, np.nan, grid)), as_of)
        for part in pieces[1:]:
            places = np.isfinite(part.grid).any(axis=1)
            text = (
                f"for {calendar.period_label(part.feed.steps[0].asfreq(feed.steps.freq))}{self._in(places)} have not "
                f"changed since {calendar.day_label(part.feed.ends[-1].item())}, so they are taken as a part of "
                f"that {period}. Check the feed."
            )
            self._say(self._level(name, places), name, text)
        return pieces

    def periods(
        self,
        name: str,
        values: np.ndarray,
        variance: np.ndarray,
        is_partial: np.ndarray,
        origin: pd.Period,
        length: int,
    ) -> Screened:
        """Test a series' newest periods. `origin` is the last of the first `length` of them."""
        period, is_count = calendar.period_name(origin), self.archive.kind_of(name).is_count
        found = find_surprises_by_location(values, period, is_count, variance, TESTED + int(is_partial.any()))
        is_current = (last_known(values) >= length - TESTED)[:, None]  # an old ending is no news
        # Late reports alone can make an unfinished period low, or an estimate in a few places.
        is_few = found.falls.any(axis=1).mean() <= FEW_PLACES
        is_late = is_partial | (is_few & (variance > 0))
        falls = found.falls & (found.falls & ~is_late).any(axis=1, keepdims=True) & is_current
        rises = found.rises & is_current

        def where(mask: np.ndarray) -> str:
            first = origin + int(mask.any(axis=0).argmax()) + 1 - length
            return f"in {calendar.period_label(first)}{self._in(mask.any(axis=1))}"

        if falls.any():
            text = (
                f"fall {where(falls)}, by far more than they usually move. That looks like a gap in reporting, so "
                "it is not forecast as a fall. Check the feed."
            )
            self._say(self._level(name, falls.any(axis=1)), name, text)
        if (others := found.unsound & ~falls).any():
            self._say(
                Level.NOTE, name, f"are far out of line {where(others)}, and that was left out of the fit."
            )
        if rises.any():
            level = self._level(name, rises.any(axis=1))
            text = f"rise {where(rises)}, by far more than they usually move, and the forecast follows that rise."
            self._say(level, name, f"{text} Check that it is no backlog or slip.")
            rises &= level is Level.FEED
        return Screened(found.unsound, rises)

    def ending(self, name: str, last: np.ndarray, origin: pd.Period, lags: np.ndarray) -> None:
        """Say where a series stops early. `last` is each location's last period, counted back from the origin."""
        if not lags.any():
            return
        latest = calendar.period_label(origin + int(last[lags].max()))
        stop = f"stop {'with' if np.ptp(last[lags]) == 0 else 'by'} {latest}{self._in(lags)}"
        if name == self.archive.target:
            self._say(Level.FEED, name, f"{stop}; the forecast bridges the gap.")
        else:
            self._say(Level.NOTE, name, f"{stop}, before the target does.")

    def note(self, name: str, places: np.ndarray, text: str) -> None:
        if places.any():
            self._say(Level.NOTE, name, text.format(self._in(places)))

    def _in(self, places: ArrayLike) -> str:
        return in_places(self.archive.locations, places)

    def _level(self, name: str, places: ArrayLike) -> Level:
        return (
            Level.FEED
            if name == self.archive.target or np.mean(np.asarray(places)) > FEW_PLACES
            else Level.NOTE
        )

    def _say(self, level: Level, name: str, text: str) -> None:
        self.notices.add(level, [f"The figures of {self.nouns.get(name, name)} {text}"])
