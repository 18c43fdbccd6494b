"""Which days the records cover. A few stray dates must not stretch the series over empty months."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta

import ibis
import numpy as np
import pandas as pd
from ibis import Table, _

from longcast._cohort import expressions
from longcast._cohort.gaps import ORDINARY, QUIET, Hole, find_holes, pace
from longcast._cohort.records import Records
from longcast._core.calendar import SATURDAY, day_label, last_day
from longcast._core.caller import option
from longcast._core.errors import InputError

RECENT_DAYS = 28
LATE_DAYS, MOST_BEFORE = 90, 0.05
ENDED = 8  # visits missed in a row, which chance does once in a thousand times
MOST_STRAY_DAYS = 10


@dataclass(frozen=True)
class Coverage:
    """Day numbers. Sparse records can't show where they begin, so `first` holds only for `busy` ones."""

    first: int
    last: int
    busy: bool
    first_infection: int
    last_infection: int
    begins_late: bool  # many infections come well before the diagnoses begin
    notes: list[str]
    last_diagnosis: int  # strays aside, and whatever --through says
    holes: tuple[Hole, ...] = ()


def as_date(day: int) -> date:
    return expressions.EPOCH + timedelta(days=int(day))


def _daily(events: Table, people: Table, locations: Mapping[str, str]) -> pd.Series:
    """The rows by location and day."""
    places = sorted(set(locations.values()))
    if len(places) > 1:
        # Numbers are grouped much faster than names.
        numbers = pd.DataFrame(
            {"written": list(locations), "place": pd.Index(places).get_indexer(locations.values())}
        )
        lookup = ibis.memtable(numbers.astype({"place": "int16"}))
        placed = people.select("person_id", written=_.location.fill_null("")).join(lookup, "written")
        by_date = events.join(placed.select("person_id", "place"), "person_id").group_by("place", "date")
        counted = by_date.aggregate(rows=_.count())
    else:
        counted = events.group_by("date").aggregate(rows=_.count()).mutate(place=0)
    daily = counted.select("place", "rows", day=expressions.day_numbers(_.date)).to_pandas()
    daily["location"] = pd.Categorical.from_codes(daily["place"], places)
    return daily.set_index(["location", "day"])["rows"].sort_index()


def _usual(days: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The mean rows a day over the four weeks up to each of these days."""
    before = np.concatenate([[0], np.cumsum(rows)])
    return (before[1:] - before[np.searchsorted(days, days - RECENT_DAYS, side="right")]) / RECENT_DAYS


def _edge(days: np.ndarray, rows: np.ndarray) -> int:
    """The position of the first day after which there is nothing, or only a trickle."""
    usual = _usual(days, rows)
    later = rows.sum() - np.cumsum(rows)
    busiest_later = np.append(np.maximum.accumulate(rows[::-1])[::-1][1:], 0)
    trickle = (busiest_later <= np.maximum(1, QUIET * usual)) & (
        later < QUIET * usual * np.minimum(days[-1] - days, RECENT_DAYS)
    )
    return int(np.argmax(trickle | (later == 0)))


def _over_closed_weekend(last: int, daily: pd.Series, usual: float) -> int:
    """Records that end on a Friday cover the weekend too, if weekends have next to no rows."""
    while as_date(last + 1).weekday() >= SATURDAY:
        same_weekdays = daily.reindex(range(last + 1 - RECENT_DAYS, last, 7), fill_value=0)
        if same_weekdays.mean() > QUIET * usual:
            break
        last += 1
    return last


def _sparse_end(days: np.ndarray, rows: np.ndarray, latest: int) -> int:
    """The records' `latest` date, unless the diagnoses' pace rules out a silence on the way to it."""
    visits = pace(days, rows)[1]
    later = np.arange(len(days))[::-1]
    stops = (visits * (np.append(days[1:] - 1, latest) - days) >= ENDED) & (
        later <= np.minimum(MOST_STRAY_DAYS, QUIET * visits * (latest - days))
    )
    if not stops.any():
        return latest
    last = int(days[at := np.argmax(stops)])
    # Extracts tend to end with a month, and sparse ones seldom have a row on its last day.
    month_end = expressions.day_number(last_day(pd.Period(as_date(last), "M")))
    return month_end if visits[at] * (month_end - last) < ORDINARY else last


def find_coverage(records: Records, locations: Mapping[str, str], through: date | None) -> Coverage:
    infections, diagnoses = (
        _daily(rows, records.people, locations) for rows in (records.positives, records.diagnoses)
    )
    for name, daily in {"infection": infections, "diagnosis": diagnoses}.items():
        if daily.empty:
            raise InputError(f"The records hold no {name}. Check that their tables were saved whole.")
    enrolment_end = _end_of_enrolment(records.enrolment)
    found = coverage_of(
        infections.groupby("day").sum(), diagnoses.groupby("day").sum(), enrolment_end, through
    )
    return replace(found, holes=tuple(find_holes(infections, diagnoses, found.last_diagnosis, found.last)))


def coverage_of(
    infections: pd.Series, diagnoses: pd.Series, enrolment_end: int, through: date | None = None
) -> Coverage:
    """From the rows on each day that has any."""
    days, rows = diagnoses.index.to_numpy(), diagnoses.to_numpy()
    first, end = int(days[-1 - _edge(-days[::-1], rows[::-1])]), _edge(days, rows)
    usual, latest = _usual(days, rows)[end], int(max(days[-1], infections.index[-1], enrolment_end))
    if busy := bool(usual >= 1):
        last = _over_closed_weekend(int(days[end]), diagnoses, usual)
    else:
        last = _sparse_end(days, rows, latest)
    stop, strays = day_label(as_date(last)), rows[days > last].sum()
    if strays:
        doubt = f"The diagnoses stop on {stop}, but for {strays:,} dated later."
    elif busy:
        doubt = ""
    elif last < latest:
        doubt = f"The diagnoses stop by {stop}, although other dates run to {day_label(as_date(latest))}."
    else:
        doubt = f"The records are too sparse to show their end; their latest date is {stop}."
    if through and busy and expressions.day_number(through) > max(last, days[-1]) + RECENT_DAYS:
        raise InputError(
            f"{option('through')} is {through}, but the diagnoses stop on {as_date(last)}. The time between would "
            "count as zero. Give an earlier date."
        )
    return Coverage(
        first,
        expressions.day_number(through) if through else last,
        busy,
        int(infections.index[0]),
        int(infections.index[-1]),
        busy and infections.loc[: first - LATE_DAYS].sum() > MOST_BEFORE * infections.sum(),
        [f"{doubt} If they end on another day, give it with {option('through')}."]
        if doubt and not through
        else [],
        int(days[days <= last][-1]),
    )


def _end_of_enrolment(enrolment: Table) -> int:
    """The last day of anyone's enrolment if everyone's has ended, and otherwise 0."""
    today = expressions.day_number(date.today())
    latest = int(enrolment.end.fill_null(today).max().execute())
    return latest if latest < today else 0
