from collections import Counter
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from longcast._core.counts import read_counts
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions

VALUES = [40, 55, 38, 61, 47, 52, 44, 58, 49, 63, 41, 57]


def table(values=VALUES, start="2021-01-01", freq="MS", name="long_covid", **columns):
    return pd.DataFrame(
        {"date": pd.date_range(start, periods=len(values), freq=freq), name: values, **columns}
    )


def read(*tables, as_of=None, **options):
    return read_counts(tables, CountsOptions(**options)).at(as_of)


def target(counts, place=0):
    return pd.Series(counts.series["long_covid"][place], counts.periods.astype(str)).dropna().to_dict()


@given(st.lists(st.integers(1, 500), min_size=10, max_size=30), st.integers(0, 30), st.randoms())
def test_weeks_are_split_between_months_by_days(values, offset, random):
    first = date(2021, 1, 1) + timedelta(offset)
    by_month, days = Counter(), Counter()
    for day in range(7 * len(values)):
        month = f"{first + timedelta(day):%Y-%m}"
        by_month[month] += values[day // 7] / 7
        days[month] += 1
    whole = {
        month: total for month, total in by_month.items() if days[month] == pd.Period(month).days_in_month
    }
    rows = table(values, first, "7D").sample(frac=1, random_state=random.randrange(99))
    assert target(read(rows, week_dates="start", new_counts=("long_covid",))) == pytest.approx(whole)


def test_a_partial_month_is_left_out_and_accounted_for():
    counts = read(table([2, 3] * 35, freq="D"))
    assert target(counts) == {"2021-01": 77, "2021-02": 70}
    assert "March 2021" in counts.notes[0]
    assert "a count of 28" in counts.notes[0]


def test_a_month_that_is_still_running_is_left_out():
    assert list(target(read(table(), as_of=date(2021, 3, 30)))) == ["2021-01", "2021-02"]


def test_a_week_that_ends_after_the_as_of_date_is_never_read():
    weeks = table([70, 140, 70, 140, 70, 7000], "2022-01-30", "7D")
    for rows in (weeks, weeks[:-1]):
        assert target(read(rows, week_dates="end", as_of=date(2022, 2, 28))) == {
            "2022-02": 120 + 70 + 140 + 70 + 10
        }


def test_mondays_start_a_week_and_saturdays_end_one():
    assert read(table(start="2021-01-04", freq="7D"), period="week").periods[0].start_time.day == 4
    assert read(table(start="2021-01-09", freq="7D"), period="week").periods[0].start_time.day == 3


def test_files_join_on_period_and_location():
    diagnoses = pd.concat([table(location="North"), table(VALUES[::-1], location="007")])
    cases = table([10, 20] * 45, freq="D", name="covid_cases", location="north").rename(
        columns={"date": "day"}
    )
    counts = read(diagnoses, cases)
    assert counts.locations == ("007", "North")
    assert counts.series["covid_cases"][1, :3].tolist() == [460, 420, 470]
    assert np.isnan(counts.series["covid_cases"][0]).all()


def test_sum_adds_files_over_their_shared_periods():
    assert target(read(table([1, 5, 2]), table([10, 30, 20], "2021-02-01"), sum=True)) == {
        "2021-02": 15,
        "2021-03": 32,
    }


def test_rates_are_averaged():
    positivity = table([0.1, 0.3] * 14, "2021-02-01", "D", name="positivity")
    counts = read(table(), positivity, driver="positivity", rate=("positivity",))
    assert counts.series["positivity"][0, 1] == pytest.approx(0.2)


def test_running_totals_give_back_the_counts():
    assert target(read(table(np.cumsum(VALUES)), cumulative=("long_covid",))) == target(read(table()))
    late_start = target(read(table(9000 + np.cumsum(VALUES)), cumulative=("long_covid",)))
    assert list(late_start.values()) == VALUES[1:]


def test_steady_growth_is_not_taken_for_a_running_total():
    assert len(target(read(table(range(100, 400, 10))))) == 30


def test_suppressed_cells_are_small_counts_and_blanks_are_unknown():
    assert target(read(table(["7", "<5", "*", "", "6"]))) == {
        "2021-01": 7,
        "2021-02": 2.5,
        "2021-03": 2.5,
        "2021-05": 6,
    }
    assert "2021-02" not in target(read(table(["700", "*", "650"])))


def test_trailing_zeros_are_unreported_only_after_large_counts():
    stalled = read(table([*VALUES, 0, 0]))
    assert len(target(stalled)) == 12
    assert "not yet reported" in stalled.alerts[0]
    assert len(target(read(table([3, 1, 2, 0, 0])))) == 5


@pytest.mark.parametrize("name", ["all", "Nation"])
def test_a_location_that_sums_the_others_is_not_counted_twice(name):
    parts = [table(location="A"), table(VALUES[::-1], location="B")]
    counts = read(pd.concat([*parts, table(np.add(VALUES, VALUES[::-1]), location=name)]))
    assert counts.locations == ("A", "B")


def test_each_day_sees_its_own_release():
    first, second = table([10, 5, 1], as_of="2021-03-02"), table([10, 9, 4], as_of="2021-04-02")
    assert target(read(pd.concat([second, first]), as_of=date(2021, 4, 1))) == {"2021-01": 10, "2021-02": 5}
    assert target(read(pd.concat([second, first]))) == {"2021-01": 10, "2021-02": 9, "2021-03": 4}


def test_late_reporting_is_learned_from_releases():
    releases = [
        table([*[1000] * (months - 2), 800, 500], as_of=date(2021, months + 1, 3)) for months in range(4, 12)
    ]
    growth = np.exp(read(pd.concat(releases)).growth[0])
    assert growth[-3:] == pytest.approx([1, 1.25, 2])


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([pd.concat([table(), table()[3:4]])], {}, "rows 4 and 13 are duplicates.*--location"),
        ([table(name="long_covd")], {}, "Did you mean 'long_covd'.*--target"),
        ([table()], {"driver": "wastewater"}, "no column 'wastewater'.*--driver"),
        ([table(name="covid_cases")], {}, "--share.*22%.*1%"),
        ([table(np.cumsum(VALUES))], {}, "running total.*--cumulative long_covid"),
        ([table(start="2021-01-03", freq="7D")], {}, "Sundays.*--week-dates"),
        ([table(), table()], {}, "in both.*--sum"),
        ([table(freq="QS")], {}, "days apart"),
        ([table()], {"period": "week"}, "--period month"),
        ([table(location="North")], {"only": ("Nort",)}, "Did you mean 'North'"),
        ([table(seen="2022-01-01").rename(columns={"date": "month"})], {}, "month and seen.*--date"),
        ([pd.concat([table(), table([1], "1900-01-01")])], {}, "row 13.*stray date"),
    ],
)
def test_bad_counts_name_the_cause_and_the_remedy(tables, options, message):
    with pytest.raises(InputError, match=message):
        read(*tables, **options)


def test_englands_raw_files_give_the_published_months(reference):
    england = reference / "data" / "england"
    files = [england / "ukhsa_cases_daily.csv", england / "opensafely_tpp_weekly.csv"]
    counts = read(*files, driver="newCasesBySpecimenDate", week_dates="end").frame().set_index("date")
    published = pd.read_csv(reference / "bench" / "england.csv", index_col="date", parse_dates=True)
    assert counts["newCasesBySpecimenDate"][published.index].tolist() == published["covid_cases"].tolist()
