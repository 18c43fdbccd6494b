"""Stretches in which a table's rows are missing, everywhere or at one location. Days are day numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from longcast._cohort.coverage import MIN_PACE_DAYS, ORDINARY, QUIET, RECENT_DAYS, Coverage, as_date, pace
from longcast._cohort.definition import PASC_CASES, SHORT_CASES, SHORT_INFECTIONS, UNLINKED
from longcast._cohort.expressions import FAR
from longcast._core.calendar import day_label, first_days, last_days, period_label
from longcast._core.caller import option
from longcast._core.errors import listing
from longcast._core.notices import Level, Notices

INFECTIONS, DIAGNOSES = "infections", "diagnoses"
MISSING = 20  # visits missed in a row, which chance all but never does
MIN_GAP_DAYS, MIN_GAP_DAYS_AT_END = 14, 3  # clinics close for holidays
# Infections really can fall tenfold, when a wave or a testing programme ends.
MAX_LEFT = {DIAGNOSES: QUIET, INFECTIONS: 0.01}
FOLLOW_UP_DAYS = 90  # infections that end this long before the diagnoses do may be a study's whole intake
MAX_GAPS_LISTED = 10
CASES = rf"^long_covid|^{SHORT_CASES}"
COUNTED_FROM = {
    INFECTIONS: rf"^covid_cases|^{SHORT_INFECTIONS}|^{UNLINKED}",
    DIAGNOSES: rf"{CASES}|^\w+_encounters$|^{PASC_CASES}",
}
AFTER_A_GAP = {
    INFECTIONS: "Cases that follow the missing infections are missed too.",
    DIAGNOSES: "The delay uses no follow-up past such a gap, but old diagnoses may look new after it.",
}


@dataclass(frozen=True)
class Gap:
    table: str
    location: str | None  # None for everywhere
    first: int
    last: int
    visits: float  # a day, before it
    is_partial: bool = False  # it has a good part of its rows

    def overlap(self, firsts: np.ndarray | int, lasts: np.ndarray | int) -> np.ndarray:
        return np.maximum(0, np.minimum(lasts, self.last) - np.maximum(firsts, self.first) + 1)

    def affects(self, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        """Return which of these periods lie inside it, or lose more to it than an ordinary lull."""
        return self.overlap(firsts, lasts) >= np.minimum(lasts - firsts + 1, ORDINARY / self.visits)


def _gaps_in(
    table: str, location: str | None, daily: pd.Series, end: int, known: Sequence[Gap]
) -> Iterator[Gap]:
    """Yield the gaps up to `end` that the `known` ones don't explain."""
    days, rows = daily.index.get_level_values("day").to_numpy(), daily.to_numpy()
    days, rows = days[days <= end], rows[days <= end]
    if len(days) <= MIN_PACE_DAYS:
        return
    (mean, visits), before = pace(days, rows), np.concatenate([[0], np.cumsum(rows)])

    def rows_until(day: np.ndarray) -> np.ndarray:
        return before[np.searchsorted(days, day, side="right")]

    needed = np.maximum(MIN_GAP_DAYS_AT_END, MISSING / np.maximum(visits, 1 / FAR))
    breaks = (days + needed <= end) & (rows_until(days + needed) - before[1:] <= QUIET * mean * needed)
    if table == INFECTIONS:
        last_week = (before[1:] - rows_until(days - 7)) / 7
        breaks &= last_week >= np.maximum(1, mean / 2)
    reached, visits_after = -FAR, pace(-days[::-1], rows[::-1])[1][::-1]
    for i in np.flatnonzero(breaks):
        if days[i] <= reached:
            continue
        resumes = i + 1 + np.argmax(np.append(rows[i + 1 :] > QUIET * mean[i], True))
        last = int(days[resumes]) - 1 if resumes < len(days) else end
        gap = Gap(table, location, int(days[i]) + 1, last, float(visits[i]))
        length = last - days[i] - sum(gap.overlap(other.first, other.last) for other in known)
        is_long = length >= max(needed[i], MIN_GAP_DAYS if last < end else 0)
        # After a wave the rows return at a slower pace, for which the silence is no surprise.
        is_lull = resumes < len(days) and 0 < visits_after[resumes] * length < MISSING / 2
        strays = before[resumes] - before[i + 1]
        if is_long and not is_lull and strays <= MAX_LEFT[table] * mean[i] * length:
            reached = last
            yield gap


def _ends_intake(gap: Gap, end: int) -> bool:
    return gap.location is None and gap.last == end and end - gap.first >= FOLLOW_UP_DAYS


def _late_starts(infections: pd.Series, diagnoses: pd.Series, last: int) -> Iterator[Gap]:
    """Yield the time before a location's first diagnosis, if its infections should have led to many."""
    infected, seen = infections.reset_index(name="rows"), diagnoses.reset_index()
    starts = seen.groupby("location", observed=False)["day"].min().fillna(last + 1)
    early = infected["day"].between(
        starts.min(), infected["location"].map(starts).astype(float) - FOLLOW_UP_DAYS
    )
    # Days with rows stand in for visits, of which a sparse feed has fewer than infections.
    expected = infected[early].groupby("location", observed=True)["rows"].sum() * min(
        1, len(seen) / infections.sum()
    )
    for location in expected.index[expected >= MISSING]:
        yield Gap(DIAGNOSES, location, int(starts.min()), int(starts[location]) - 1, visits=1)


def find_gaps(infections: pd.Series, diagnoses: pd.Series, end: int, last: int) -> Iterator[Gap]:
    """Find gaps in the rows by location and day. One still open at the diagnoses' `end` runs to the `last` day."""
    for table, daily in {INFECTIONS: infections, DIAGNOSES: diagnoses}.items():
        gaps = shared = list(_gaps_in(table, None, daily.groupby("day").sum(), end, []))
        if len(places := daily.groupby("location", observed=True)) > 1:
            gaps = shared + [gap for name, own in places for gap in _gaps_in(table, name, own, end, shared)]
        if table == INFECTIONS:
            gaps = [gap for gap in gaps if not _ends_intake(gap, end)]
        yield from (replace(gap, last=max(end, last)) if gap.last == end else gap for gap in gaps)
    yield from _late_starts(infections, diagnoses, last)


def between_gaps(gaps: Sequence[Gap], locations: Mapping[str, str]) -> pd.DataFrame:
    """Return, for each location as `written`, the stretches of record, each with the gap that follows it."""
    stretches = []
    for written, name in locations.items():
        resumed = -FAR
        spans = sorted((gap.first, gap.last) for gap in gaps if gap.location in (None, name))
        for first, last in [*spans, (FAR, FAR)]:
            if last >= resumed:
                stretches.append((written, resumed, first - 1, last))
                resumed = last + 1
    return pd.DataFrame(stretches, columns=["written", "resumed", "unbroken_until", "next_gap_ends"])


def blank(counts: pd.DataFrame, columns: str, rows: np.ndarray | bool = True) -> None:
    """Blank these rows of the columns that match a pattern."""
    names = list(counts.filter(regex=columns))
    counts[names] = counts[names].mask(pd.Series(rows, counts.index), axis=0)


def blank_the_unrecorded(
    counts: pd.DataFrame, periods: pd.PeriodIndex, coverage: Coverage, gaps: Sequence[Gap], notices: Notices
) -> None:
    """Blank the zeros that only mean 'not recorded', and say so."""
    periods = pd.PeriodIndex(counts["date"], freq=periods.freq)
    firsts, lasts = first_days(periods).astype(int), last_days(periods).astype(int)
    if coverage.begins_late:
        blank(counts, COUNTED_FROM[DIAGNOSES], firsts < coverage.first)
        notices.banner(
            f"Diagnoses begin in {as_date(coverage.first):%B %Y}, well after infections do. Cases and "
            "encounters are blank until then, and old diagnoses may look new in the year that follows."
        )
    places = counts.groupby("location").indices if "location" in counts else {}
    for table, is_partial in (INFECTIONS, False), (DIAGNOSES, False), (DIAGNOSES, True):
        unknown, felt = np.zeros(len(counts), bool), []
        for gap in (gap for gap in gaps if (gap.table, gap.is_partial) == (table, is_partial)):
            rows = places.get(gap.location, slice(None))
            if (affected := gap.affects(firsts[rows], lasts[rows])).any():
                unknown[rows] |= affected
                felt.append(gap)
        if felt:
            blank(counts, COUNTED_FROM[table], unknown)
            notices.note(*map(_gap_note, felt[:MAX_GAPS_LISTED]))
            level = Level.FEED if unknown[periods == periods.max()].any() else Level.BANNER
            notices.add(level, [_gaps_caution(felt, periods[unknown].unique().sort_values())])
    if coverage.ends_early:
        notices.feed(
            f"The diagnoses stop in {as_date(coverage.last):%B %Y}, and so do the counts, although infections go on "
            f"to {as_date(coverage.last_infection):%B %Y}. Check that the table is not cut off."
        )
    stopped = any(gap.table == INFECTIONS and not gap.location and gap.last >= coverage.last for gap in gaps)
    silence = coverage.last - coverage.last_infection
    if silence > (RECENT_DAYS if coverage.busy else FOLLOW_UP_DAYS) and not stopped:
        notices.banner(
            f"No infection is recorded after {as_date(coverage.last_infection):%B %Y}, although diagnoses "
            "go on. If testing or reporting stopped, the zeros that follow are not true zeros."
        )


def _gap_note(gap: Gap) -> str:
    return (
        f"{'Too few' if gap.is_partial else 'Next to no'} {gap.table} are "
        f"recorded{f' for {gap.location}' if gap.location else ''} from {day_label(as_date(gap.first))} to "
        f"{day_label(as_date(gap.last))}. Check the extract."
    )


def _gaps_caution(gaps: Sequence[Gap], periods: pd.PeriodIndex) -> str:
    """Describe gaps for the report. It names no location, since one may hold a single person."""
    table, places = gaps[0].table, {gap.location for gap in gaps}
    where = "" if None in places else f" at {len(places):,} of the locations"
    fault, after = "break off", AFTER_A_GAP[table]
    if gaps[0].is_partial:
        fault = "of all kinds fall far below their usual number"
        after = (
            "Claims may still be arriving, or the feed is incomplete. If the fall is real, give "
            f"{option('trust_feed', True)}."
        )
    return (
        f"The {table} {fault}{where}, so the counts made from them are blank, and out of the totals, for "
        f"{listing(map(period_label, periods), 6)}. {after}"
    )
