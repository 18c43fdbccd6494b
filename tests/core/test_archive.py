from collections import Counter
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from longcast._core.counts.archive import Archive, Kind
from longcast._core.counts.feed import Feed
from longcast._core.counts.source_rows import source_rows, with_rows


def feed(values, start="2021-01-01", freq="M", kind="count", source="a", **more):
    values = np.atleast_2d(np.array(values, float))
    place, step = np.indices(values.shape).reshape(2, -1)
    steps = pd.period_range(start, periods=values.shape[1], freq=freq)
    return Feed(
        "y", source, kind, steps, more.pop("places", len(values)), place, step, values.ravel(), **more
    )


def archive(*feeds, frequency="M"):
    return Archive(feeds, tuple("ABC"[: feeds[0].place_count]), frequency, "y")


def by_month(counts):
    return pd.Series(counts.series["y"][0], counts.periods.astype(str)).dropna().to_dict()


@pytest.mark.parametrize("seed", range(20))
def test_weeks_are_split_between_months_by_days(seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, 500, random.integers(10, 30))
    first = date(2021, 1, 3) + timedelta(weeks=int(random.integers(52)))
    sums, days = Counter(), Counter()
    for day in range(7 * len(values)):
        month = f"{first + timedelta(day):%Y-%m}"
        sums[month] += values[day // 7] / 7
        days[month] += 1
    missing = pd.Period(month).days_in_month - days[month]
    whole = {name: total for name, total in sums.items() if days[name] == pd.Period(name).days_in_month}
    if 0 < missing < 7:
        whole[month] = sums[month] + missing * values[-1] / 7
    assert by_month(archive(feed(values, first, "W-SAT")).at()) == pytest.approx(whole)


def test_an_unfinished_month_is_a_partial_observation_whose_other_days_repeat_the_last_week():
    counts = archive(feed([[100, 200, 300, 400, 500, 0, 0] * 10], freq="D")).at()
    unfinished = counts.unfinished["y"]
    assert list(by_month(counts)) == ["2021-01", "2021-02"]
    whole = np.tile([100, 200, 300, 400, 500, 0, 0], 13)[59:90]
    assert (unfinished.index[0], unfinished.so_far[0]) == (2, whole[:11].sum())
    assert unfinished.value[0] == pytest.approx(whole.sum(), rel=0.01)
    assert unfinished.fraction[0] == pytest.approx(11 / 31)
    assert counts.reach["y"][0] == np.datetime64("2021-03-11")
    assert not counts.notices


def test_a_month_with_a_blank_day_is_unknown_and_named():
    counts = archive(feed([2] * 40 + [np.nan] + [2] * 49, freq="D")).at()
    assert by_month(counts) == {"2021-01": 62, "2021-03": 62}
    assert "February 2021" in counts.notices.notes[0]


@pytest.mark.parametrize("day", [date(2022, 2, 28), date(2022, 3, 5)])
def test_a_week_that_ends_after_the_as_of_date_is_never_read(day):
    counts = archive(feed([70, 140, 70, 140, 70, 7000], "2022-01-30", "W-SUN")).at(day)
    assert by_month(counts) == {"2022-02": 120 + 70 + 140 + 70 + 10}


def test_a_monthly_row_is_unknown_until_its_month_is_over():
    assert list(by_month(archive(feed([5, 6, 7])).at(date(2021, 3, 30)))) == ["2021-01", "2021-02"]


@pytest.mark.parametrize("kind", ["rate", "level"])
def test_rates_and_levels_are_averaged(kind):
    read = archive(feed([1, 3] * 20, "2021-02-01", "D", kind))
    assert by_month(read.at()) == {"2021-02": 2}
    assert read.at().unfinished["y"].so_far[0] == 2
    assert (read.kind, read.kind.is_count, read.kind.adds_over_locations) == (
        Kind(kind),
        False,
        kind == "level",
    )


def test_a_survey_taken_once_a_month_makes_whole_months():
    values = np.full(75, np.nan)
    values[[9, 42, 70]] = 5, 6, 7
    assert list(by_month(archive(feed(values, freq="D", kind="rate")).at()).values()) == [5, 6, 7]


def test_the_pieces_of_one_file_are_joined_and_other_files_are_added():
    weekly, daily = feed([70] * 4, "2021-02-01", "W-SUN"), feed([10] * 31, "2021-03-01", "D")
    assert by_month(archive(weekly, daily).at()) == {"2021-02": 280, "2021-03": 310}
    assert by_month(archive(weekly, daily, feed([1, 2], source="b")).at()) == {"2021-02": 282}


def test_each_location_takes_its_areas_rows():
    read = archive(feed([[1, 2], [10, 20]], places=3, area=np.array([1, -1, 0])))
    np.testing.assert_array_equal(read.at().series["y"], [[10, 20], [np.nan, np.nan], [1, 2]])
    assert read.subset(["C"]).at().series["y"].tolist() == [[1, 2]]
    assert not read.counts_people("y")


def test_suppressed_cells_are_intervals_that_add_up():
    counts = archive(
        feed([20, 5.5, 5.5, 30], "2021-02-01", "W-SUN", half_width=np.array([0, 4.5, 4.5, 0]))
    ).at()
    assert (counts.series["y"][0, 0], counts.half_widths["y"][0, 0]) == (61, 9)


def test_each_day_sees_its_own_release():
    rows = feed([10, 5, 1, 10, 9, 4])
    days = np.repeat(np.array(["2021-03-02", "2021-04-02"], "datetime64[ns]"), 3)
    read = archive(Feed("y", "a", "count", rows.steps[:3], 1, rows.place, rows.step % 3, rows.value, days))
    assert by_month(read.at(date(2021, 4, 1))) == {"2021-01": 10, "2021-02": 5}
    assert by_month(read.at()) == {"2021-01": 10, "2021-02": 9, "2021-03": 4}


@pytest.mark.parametrize(
    ("days", "change"),
    [(slice(58, 59), -900), (slice(58, 59), 9000), (slice(30, 31), -500), (slice(35, 55), np.nan)],
)
def test_a_slip_or_blanks_in_running_totals_change_no_month(days, change):
    totals = 20.0 * np.arange(1, 91)
    totals[days] += change
    assert list(by_month(archive(feed(totals, freq="D", kind="cumulative")).at()).values()) == [620, 560, 620]


def test_a_lasting_correction_stays_and_long_blanks_across_months_are_unknown():
    totals = 20.0 * np.arange(1, 121)
    totals[10:] -= 100
    totals[80:100] = np.nan
    assert by_month(archive(feed(totals, freq="D", kind="cumulative")).at()) == {
        "2021-01": 520,
        "2021-02": 560,
    }


def test_source_rows_give_back_the_same_counts():
    random = np.random.default_rng(0)
    read = archive(
        feed(random.poisson(9, (2, 8)), "2021-02-01", "W-SUN", half_width=random.integers(0, 2, 16)),
        feed(random.poisson(2, (2, 50)), "2021-03-29", "D"),
        feed(random.poisson(30, (2, 5)).cumsum(axis=1), kind="cumulative", source="b"),
    )
    again = with_rows(read, source_rows(read, date.today())).at()
    np.testing.assert_allclose(again.series["y"], read.at().series["y"])
    np.testing.assert_allclose(again.half_widths["y"], read.at().half_widths["y"])
    assert np.isfinite(again.series["y"]).sum() == 6
