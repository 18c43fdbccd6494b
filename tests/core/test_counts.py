from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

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


@pytest.mark.parametrize("name", ["all", "Nation"])
def test_a_location_that_sums_the_others_is_not_counted_twice(name):
    parts = [table(location="A"), table(VALUES[::-1], location="B")]
    counts = read(pd.concat([*parts, table(np.add(VALUES, VALUES[::-1]), location=name)]))
    assert counts.locations == ("A", "B")


def test_each_day_sees_its_own_release():
    first, second = table([10, 5, 1], as_of="2021-03-02"), table([10, 9, 4], as_of="2021-04-02")
    assert target(read(pd.concat([second, first]), as_of=date(2021, 4, 1))) == {"2021-01": 10, "2021-02": 5}
    assert target(read(pd.concat([second, first]))) == {"2021-01": 10, "2021-02": 9, "2021-03": 4}


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([pd.concat([table(), table()[3:4]])], {}, "rows 4 and 13 are duplicates.*No column tells"),
        ([table(name="long_covd")], {}, "Did you mean 'long_covd'.*--target"),
        ([table()], {"driver": "wastewater"}, "no column 'wastewater'.*--driver"),
        ([table(name="covid_cases")], {}, "--share.*22%.*1%"),
        ([table(np.cumsum(VALUES))], {}, "running total.*--cumulative long_covid"),
        ([table(start="2021-01-03", freq="7D")], {}, "Sundays.*--week-dates"),
        ([table(), table(VALUES[::-1])], {}, "in both.*--sum"),
        ([table(start=day, freq="7D") for day in ("2021-01-02", "2021-01-04")], {}, "in both.*--sum"),
        ([table(freq="QS")], {}, "days apart"),
        ([table()], {"period": "week"}, "--period month"),
        ([table(location="North")], {"only": ("Nort",)}, "Did you mean 'North'"),
        (
            [table(seen=pd.date_range("2022-01-05", periods=12)).rename(columns={"date": "month"})],
            {},
            "month and seen.*--date",
        ),
        ([pd.concat([table(), table([1], "1900-01-01")])], {}, "row 13.*stray date"),
    ],
)
def test_bad_counts_name_the_cause_and_the_remedy(tables, options, message):
    with pytest.raises(InputError, match=message):
        read(*tables, **options)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([4, -999999, 6, -999999, 5, 7], "-999999 in 2 rows.*--suppressed -999999.*--missing"),
        ([880, 940, 905, 1.02, 1.11, 990], "thousands mark"),
        ([3.1, 2.9, 3.3, 3.2, 2.8, 3.1], "--rate long_covid"),
        ([45.1, 44.9, 45.3, 45.2, 44.8, 45.1], "--rate long_covid"),
        (np.concatenate([np.cumsum(VALUES)] * 3), "running total"),
    ],
)
def test_what_counts_cannot_be_stops_the_run(values, message):
    with pytest.raises(InputError, match=message):
        read(table(values))


def test_estimated_counts_may_have_fractions():
    assert target(read(table([40, 55, 38, 61.5])))["2021-04"] == 61.5


def test_figures_for_the_future_stop_the_run():
    with pytest.raises(InputError, match=r"in the future.*--fiscal-year-start"):
        read(table(start=date.today() - timedelta(200)))


def test_a_marker_is_read_as_the_user_says():
    marked = table([4, -99, 6, -99, 5])
    assert list(target(read(marked, missing=(-99,))).values()) == [4, 6, 5]
    counts = read(marked, suppressed=(-99,))
    assert counts.series["long_covid"][0].tolist() == [4, 2.5, 6, 2.5, 5]
    assert counts.half_widths["long_covid"][0].tolist() == [0, 1.5, 0, 1.5, 0]


def test_totals_for_the_year_to_date_give_back_the_counts():
    counts = read(table(np.concatenate([np.cumsum(VALUES)] * 2)), cumulative=("long_covid",))
    assert list(target(counts).values()) == VALUES * 2


def daily(seed, days=364, level=20):
    random, day = np.random.default_rng(seed), np.arange(days)
    weekdays = np.array([1.3, 1.2, 1.1, 1.1, 1, 0.7, 0.6])[day % 7]
    return pd.Series(random.poisson(level * np.exp(np.sin(day / 40)) * weekdays))


@pytest.mark.parametrize(("days", "level"), [(150, 5), (364, 20), (700, 3000)])
def test_rolling_sums_are_told_from_daily_counts(days, level):
    for seed in range(3):
        counts = daily(seed, days, level)
        read(table(counts, freq="D"))
        with pytest.raises(InputError, match=r"rolling.*--rolling-sum.*--rolling-mean"):
            read(table(counts.rolling(7).sum(), freq="D"))


def test_rolling_figures_give_the_weeks_of_the_daily_counts():
    counts = daily(0)
    weeks = target(read(table(counts, freq="D"), period="week"))
    for name, rolled in (
        ("rolling_sum", counts.rolling(7).sum()),
        ("rolling_mean", counts.rolling(7).mean()),
    ):
        assert target(
            read(table(rolled, freq="D"), period="week", **{name: ("long_covid",)})
        ) == pytest.approx(weeks)
    with pytest.raises(InputError, match="14 days"):
        read(table(counts.rolling(14).sum(), freq="D"))


def practices(means, months=24):
    counts = np.random.default_rng(1).poisson(means, (months, len(means)))
    return pd.concat(table(counts[:, i], location=f"P{i:02}") for i in range(len(means)))


def test_a_grouped_query_leaves_out_its_zeros():
    whole = practices([0.7] * 20 + [90]).reset_index(drop=True)
    lost = whole[(whole["long_covid"] > 0) & (whole.index != len(whole) - 5)]
    expected = read(whole).series["long_covid"]
    expected[-1, -5] = np.nan
    np.testing.assert_array_equal(read(lost).series["long_covid"], expected)
    assert np.isnan(read(lost, absent="unknown").series["long_covid"]).sum() == len(whole) - len(lost)


def test_blanks_beside_written_zeros_stay_unknown():
    rows = practices([0.7] * 20).reset_index(drop=True)
    assert np.isnan(read(rows.drop(index=[5, 30])).series["long_covid"]).sum() == 2


def test_a_clinic_that_is_closed_at_weekends_has_whole_months():
    days = table(daily(0) + 5, "2021-03-01", "D")
    days.loc[days["date"].dt.weekday > 4, "long_covid"] = 0
    assert target(read(days[days["long_covid"] > 0]))["2021-06"] == target(read(days))["2021-06"]


def test_blanks_are_zeros_where_the_running_total_stands_still():
    counts = daily(0).where(np.random.default_rng(0).random(364) < 0.8, 0)
    written = table(
        counts.where((counts > 0) | (counts.index % 3 == 0)), freq="D", Cumulative_cases=counts.cumsum()
    )
    assert target(read(written)) == target(read(table(counts, freq="D")))


@pytest.mark.parametrize(("last_weekday", "shift"), [("SAT", 0), ("SUN", 0), ("SUN", 6)])
def test_places_may_report_weekly_beside_daily_ones_or_switch(last_weekday, shift):
    days = table(daily(0), "2021-01-01", "D").set_index("date")["long_covid"]
    weeks = days.resample(f"W-{last_weekday}").sum()[1:-1]
    dated = weeks.set_axis(weeks.index - pd.Timedelta(days=shift))
    series = {"A": days + 3, "B": dated, "C": pd.concat([days[: weeks.index[19]], dated[20:]]) * 4}
    counts = read(pd.concat(series, names=["location"]).reset_index(), keep=("C",))
    june = sum(
        count / 7 for end, count in weeks.items() for day in range(7) if (end - timedelta(day)).month == 6
    )
    assert [target(counts, place)["2021-06"] for place in (1, 2)] == pytest.approx([june, 4 * june])
    assert target(counts, 2)["2021-03"] == 4 * days["2021-03"].sum()


def test_a_series_may_go_from_months_to_weeks():
    counts = read(table(), table([70, 77, 63, 70] * 5, "2022-01-01", "7D"))
    assert list(target(counts).values())[:12] == VALUES
    assert target(counts)["2022-03"] == pytest.approx(77 * 5 / 7 + 63 + 70 + 70 + 77 * 5 / 7)


def test_a_stray_date_among_weeks_is_named():
    with pytest.raises(InputError, match="row 13: 2021-02-03 is out of step"):
        read(pd.concat([table(start="2021-01-02", freq="7D"), table([9], "2021-02-03", "D")]))


def test_a_mark_of_zero_does_not_say_simulated():
    assert not read_counts([table(simulated_data=0)], CountsOptions()).simulated
    assert read_counts([table(simulated_data=1)], CountsOptions()).simulated


def test_a_covariate_that_is_a_rate_is_averaged():
    days = table([2, 5, 3, 6] * 7, "2021-02-01", "D", test_positivity=[0.1, 0.3] * 14)
    counts = read_counts([days], CountsOptions(), ["test_positivity"]).at()
    assert counts.series["test_positivity"][0, 0] == pytest.approx(0.2)


def test_englands_raw_files_give_the_published_months(reference):
    england = reference / "data" / "england"
    files = [england / "ukhsa_cases_daily.csv", england / "opensafely_tpp_weekly.csv"]
    counts = read(*files, driver="newCasesBySpecimenDate", week_dates="end").frame().set_index("date")
    published = pd.read_csv(reference / "bench" / "england.csv", index_col="date", parse_dates=True)
    assert counts["newCasesBySpecimenDate"][published.index].tolist() == published["covid_cases"].tolist()
