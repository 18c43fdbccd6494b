from datetime import date

import pandas as pd
import pytest

from longcast._cohort.coverage import as_date, find_coverage
from longcast._core.errors import InputError


def daily(first, last, rows=200, weekend=None, strays=()):
    days = pd.date_range(first, last)
    counts = pd.Series([weekend if weekend is not None and day.weekday() > 4 else rows for day in days], days)
    counts = pd.concat(
        [counts[counts > 0], pd.Series(1, pd.to_datetime(list(strays)), dtype=int)]
    ).sort_index()
    return counts.set_axis(counts.index.to_numpy("datetime64[D]").astype(int))


INFECTIONS = daily("2021-01-01", "2022-12-31")


@pytest.mark.parametrize(
    ("diagnoses", "last"),
    [
        (daily("2020-01-01", "2022-12-14"), "2022-12-14"),
        (daily("2020-01-01", "2022-12-14", strays=["2022-12-31", "2025-06-01"]), "2022-12-14"),
        (daily("2020-01-01", "2022-12-30"), "2022-12-30"),
        (daily("2020-01-01", "2022-12-30", weekend=0), "2023-01-01"),
        (daily("2020-01-01", "2022-12-31", weekend=3, strays=["2024-01-01"]), "2023-01-01"),
    ],
)
def test_the_records_end_where_their_diagnoses_do(diagnoses, last):
    assert str(as_date(find_coverage(INFECTIONS, diagnoses, 0).last)) == last


def test_diagnoses_that_begin_late_are_seen_despite_a_stray():
    found = find_coverage(INFECTIONS, daily("2022-01-01", "2022-12-31", strays=["1990-01-01"]), 0)
    assert found.begins_late and as_date(found.first) == date(2022, 1, 1)


@pytest.mark.parametrize(
    ("stop", "strays", "enrolled_until"),
    [("2022-12-31", [], "2023-12-31"), ("2022-12-31", ["2025-05-05"], "1970"), ("2022-06-30", [], "1970")],
)
def test_sparse_records_end_at_a_silence_that_their_pace_rules_out(stop, strays, enrolled_until):
    every_third_day = daily("2020-01-01", stop, rows=1).iloc[-2::-3]
    diagnoses = pd.concat([every_third_day, daily(stop, stop, rows=0, strays=strays)]).sort_index()
    enrolment_end = (pd.Timestamp(enrolled_until) - pd.Timestamp("1970")).days
    assert str(as_date(find_coverage(INFECTIONS, diagnoses, enrolment_end).last)) == stop
    given = date(2023, 6, 30)
    assert as_date(find_coverage(INFECTIONS, diagnoses, enrolment_end, given).last) == given


def test_a_handful_of_rows_end_at_their_latest_date():
    found = find_coverage(INFECTIONS, daily("2021-03-01", "2021-03-02", rows=1), 0)
    assert as_date(found.last) == date(2022, 12, 31) and "--through" in found.notes[0]


def test_a_last_day_long_after_the_diagnoses_is_refused():
    with pytest.raises(InputError, match="would count as zero"):
        find_coverage(INFECTIONS, daily("2020-01-01", "2022-06-30"), 0, date(2022, 12, 31))
