"""Stretches in which a table's rows are missing, everywhere or at one location. Days are day numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

INFECTIONS, DIAGNOSES = "infections", "diagnoses"
PACE_DAYS, FEWEST_PACE_DAYS = 30, 20  # days with rows
ORDINARY, MISSING = 3, 20  # visits missed in a row: chance often does the first, and all but never the second
SHORTEST, SHORTEST_AT_END = 14, 3  # clinics close for holidays
QUIET = 0.1  # of the usual rows a day
# Infections really can fall tenfold, when a wave or a testing programme ends.
MOST_LEFT = {DIAGNOSES: QUIET, INFECTIONS: 0.01}
FOLLOW_UP_DAYS = 90  # infections that end this long before the diagnoses do may be a study's whole intake
FAR = 1_000_000  # days from any real date


@dataclass(frozen=True)
class Hole:
    table: str
    location: str | None  # None for everywhere
    first: int
    last: int
    visits: float  # a day, before it

    def overlap(self, firsts: np.ndarray | int, lasts: np.ndarray | int) -> np.ndarray:
        return np.maximum(0, np.minimum(lasts, self.last) - np.maximum(firsts, self.first) + 1)

    def spoils(self, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        """Which of these periods lie inside it, or lose more to it than an ordinary lull."""
        return self.overlap(firsts, lasts) >= np.minimum(lasts - firsts + 1, ORDINARY / self.visits)


def pace(days: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the independent visits a day, up to each day with rows. No visits where it can't be told.

    Rows come in clumps: several to a visit, or all on weekdays. The variance says how large those are.
    """
    at = np.arange(len(days))
    since = np.maximum(0, at - PACE_DAYS)
    span = np.maximum(1, days - days[since])
    mean, square = ((total - total[since]) / span for total in (np.cumsum(rows), np.cumsum(rows**2.0)))
    variance = np.maximum(square - mean**2, mean)
    return mean, np.divide(mean**2, variance, out=np.zeros(len(days)), where=at >= FEWEST_PACE_DAYS)


def _holes(
    table: str, location: str | None, daily: pd.Series, end: int, known: Sequence[Hole]
) -> Iterator[Hole]:
    """Those up to `end` that the `known` ones don't explain."""
    days, rows = daily.index.get_level_values("day").to_numpy(), daily.to_numpy()
    days, rows = days[days <= end], rows[days <= end]
    if len(days) <= FEWEST_PACE_DAYS:
        return
    (mean, visits), before = pace(days, rows), np.concatenate([[0], np.cumsum(rows)])

    def rows_until(day: np.ndarray) -> np.ndarray:
        return before[np.searchsorted(days, day, side="right")]

    needed = np.maximum(SHORTEST_AT_END, MISSING / np.maximum(visits, 1 / FAR))
    breaks = (days + needed <= end) & (rows_until(days + needed) - before[1:] <= QUIET * mean * needed)
    if table == INFECTIONS:
        last_week = (before[1:] - rows_until(days - 7)) / 7
        breaks &= last_week >= np.maximum(1, mean / 2)
    reached, visits_after = -FAR, pace(-days[::-1], rows[::-1])[1][::-1]
    for at in np.flatnonzero(breaks):
        if days[at] <= reached:
            continue
        resumes = at + 1 + np.argmax(np.append(rows[at + 1 :] > QUIET * mean[at], True))
        last = int(days[resumes]) - 1 if resumes < len(days) else end
        hole = Hole(table, location, int(days[at]) + 1, last, float(visits[at]))
        length = last - days[at] - sum(hole.overlap(other.first, other.last) for other in known)
        is_long = length >= max(needed[at], SHORTEST if last < end else 0)
        # After a wave the rows return at a slower pace, for which the silence is no surprise.
        is_lull = resumes < len(days) and 0 < visits_after[resumes] * length < MISSING / 2
        strays = before[resumes] - before[at + 1]
        if is_long and not is_lull and strays <= MOST_LEFT[table] * mean[at] * length:
            reached = last
            yield hole


def _ends_intake(hole: Hole, end: int) -> bool:
    return hole.location is None and hole.last == end and end - hole.first >= FOLLOW_UP_DAYS


def find_holes(infections: pd.Series, diagnoses: pd.Series, end: int, last: int) -> Iterator[Hole]:
    """From the rows by location and day. A hole still open at the diagnoses' `end` runs to the `last` day."""
    for table, daily in {INFECTIONS: infections, DIAGNOSES: diagnoses}.items():
        holes = shared = list(_holes(table, None, daily.groupby("day").sum(), end, []))
        if len(places := daily.groupby("location", observed=True)) > 1:
            holes = shared + [hole for name, own in places for hole in _holes(table, name, own, end, shared)]
        if table == INFECTIONS:
            holes = [hole for hole in holes if not _ends_intake(hole, end)]
        yield from (replace(hole, last=max(end, last)) if hole.last == end else hole for hole in holes)


def between_holes(holes: Sequence[Hole], locations: Mapping[str, str]) -> pd.DataFrame:
    """For each location as `written`, the stretches of record, each with the hole that follows it."""
    stretches = []
    for written, name in locations.items():
        resumed = -FAR
        spans = sorted((hole.first, hole.last) for hole in holes if hole.location in (None, name))
        for first, last in [*spans, (FAR, FAR)]:
            if last >= resumed:
                stretches.append((written, resumed, first - 1, last))
                resumed = last + 1
    return pd.DataFrame(stretches, columns=["written", "resumed", "unbroken_until", "next_hole_ends"])
