"""Which days the records cover. A few stray dates must not stretch the series over empty months."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import ibis
import numpy as np
import pandas as pd
from ibis import Table, _

from longcast._cohort import expressions
from longcast._core.calendar import SATURDAY, day_label, last_day
from longcast._core.caller import option
from longcast._core.errors import InputError

RECENT_DAYS = 28
PACE_DAYS, MIN_PACE_DAYS = 30, 20  # days with rows
QUIET = 0.1  # of the usual rows a day
ORDINARY = 3  # visits missed in a row, which chance often does
LATE_DAYS, MAX_BEFORE = 90, 0.05
ENDED = 8  # visits missed in a row, which chance does once in a thousand times
MAX_STRAY_DAYS = 10


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Day numbers. Sparse records can't show where they begin, so `first` holds only for `busy` ones."""

    first: int
    last: int
    busy: bool
    first_infection: int
    last_infection: int
    begins_late: bool  # many infections come well before the diagnoses begin
    ends_early: bool  # or well after they end
    notes: list[str]
    last_diagnosis: int  # strays aside, and whatever `through` says


def as_date(day: int) -> date:
    return expressions.EPOCH + timedelta(days=int(day))


def daily_rows(events: Table, people: Table, locations: Mapping[str, str]) -> pd.Series:
    """Count the rows by location and day. They have a `date`, or its number as `day`."""
    when = "day" if "day" in events.columns else "date"
    places = sorted(set(locations.values()))
    if len(places) > 1:
        # Numbers are grouped much faster than names.
        numbers = pd.DataFrame(
            {"written": list(locations), "place": pd.Index(places).get_indexer(locations.values())}
        )
        lookup = ibis.memtable(numbers.astype({"place": "int16"}))
        placed = people.select("person_id", written=_.location.fill_null("")).join(lookup, "written")
        by_date = events.join(placed.select("person_id", "place"), "person_id").group_by("place", when)
        counted = by_date.aggregate(rows=_.count())
    else:
        counted = events.group_by(when).aggregate(rows=_.count()).mutate(place=0)
    daily = counted.select(
        "place", "rows", day=_.day if when == "day" else expressions.day_numbers(_.date)
    ).to_pandas()
    daily["location"] = pd.Categorical.from_codes(daily["place"], places)
    return daily.set_index(["location", "day"])["rows"].sort_index()


def pace(days: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and the independent visits a day, up to each day with rows; no visits if unknown.

    Rows come in clumps: several to a visit, or all on weekdays. The variance says how large those are.
    """
    i = np.arange(len(days))
    since = np.maximum(0, i - PACE_DAYS)
    span = np.maximum(1, days - days[since])
    mean, square = ((total - total[since]) / span for total in (np.cumsum(rows), np.cumsum(rows**2.0)))
    variance = np.maximum(square - mean**2, mean)
    return mean, np.divide(mean**2, variance, out=np.zeros(len(days)), where=i >= MIN_PACE_DAYS)


def _usual(days: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the mean rows a day over the four weeks up to each of these days."""
    before = np.concatenate([[0], np.cumsum(rows)])
    return (before[1:] - before[np.searchsorted(days, days - RECENT_DAYS, side="right")]) / RECENT_DAYS


def _edge(days: np.ndarray, rows: np.ndarray) -> int:
    """Return the position of the first day after which there is nothing, or only a trickle."""
    usual = _usual(days, rows)
    later = rows.sum() - np.cumsum(rows)
    busiest_later = np.append(np.maximum.accumulate(rows[::-1])[::-1][1:], 0)
    trickle = (busiest_later <= np.maximum(1, QUIET * usual)) & (
        later < QUIET * usual * np.minimum(days[-1] - days, RECENT_DAYS)
    )
    return int(np.argmax(trickle | (later == 0)))


def _over_closed_weekend(last: int, daily: pd.Series, usual: float) -> int:
    """Extend records that end on a Friday over the weekend, if weekends have next to no rows."""
    while as_date(last + 1).weekday() >= SATURDAY:
        same_weekdays = daily.reindex(range(last + 1 - RECENT_DAYS, last, 7), fill_value=0)
        if same_weekdays.mean() > QUIET * usual:
            break
        last += 1
    return last


def _sparse_end(days: np.ndarray, rows: np.ndarray, latest: int) -> int:
    """Return the records' `latest` date, unless the diagnoses' pace rules out a silence on the way to it."""
    visits = pace(days, rows)[1]
    later = np.arange(len(days))[::-1]
    stops = (visits * (np.append(days[1:] - 1, latest) - days) >= ENDED) & (
        later <= np.minimum(MAX_STRAY_DAYS, QUIET * visits * (latest - days))
    )
    if not stops.any():
        return latest
    last = int(days[i := np.argmax(stops)])
    # Extracts tend to end with a month, and sparse ones seldom have a row on its last day.
    month_end = expressions.day_number(last_day(pd.Period(as_date(last), "M")))
    return month_end if visits[i] * (month_end - last) < ORDINARY else last


def find_coverage(
    infections: pd.Series, diagnoses: pd.Series, enrolment_end: int, through: date | None = None
) -> Coverage:
    """Find where the records begin and end, from the rows on each day that has any."""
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
        first=first,
        last=expressions.day_number(through) if through else last,
        busy=busy,
        first_infection=int(infections.index[0]),
        last_infection=int(infections.index[-1]),
        begins_late=busy and infections.loc[: first - LATE_DAYS].sum() > MAX_BEFORE * infections.sum(),
        ends_early=busy and not through and infections.loc[last + RECENT_DAYS :].sum() >= ENDED,
        notes=[f"{doubt} If they end on another day, give it with {option('through')}."]
        if doubt and not through
        else [],
        last_diagnosis=int(days[days <= last][-1]),
    )


def end_of_enrolment(enrolment: Table) -> int:
    """Return the last day of anyone's enrolment if everyone's has ended, and otherwise 0."""
    today = expressions.day_number(date.today())
    latest = int(enrolment.end.fill_null(today).max().execute())
    return latest if latest < today else 0
