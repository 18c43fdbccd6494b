import re
from datetime import date

import numpy as np
import pytest

import longcast
from longcast._forecasting.inputs.surprise import find_surprises
from longcast.simulation.counts import simulate_counts

STEADY = np.array([510, 495, 520, 480, 505, 530, 490, 500, 515, 485, 525, 500], float)


def found(tail, past=STEADY, **options):
    surprises = find_surprises(np.append(past, tail), "month", **options)
    marks = np.select([surprises.falls, surprises.blips, surprises.rises], ["F", "b", "R"], ".")
    return "".join(marks[len(past) :])


@pytest.mark.parametrize(
    ("tail", "marks"),
    [
        ([490, 510, 470], "..."),
        ([500, 100], ".F"),
        ([0.5, 0.4, 0.6], "FFF"),
        ([100, 500], "b."),
        ([5000, 480], "b."),
        ([5000], "R"),
        ([5000, 5200, 4900], "RRR"),
        ([100, np.nan, np.nan], "F.."),
        ([700, 1000, 1400], "..."),
    ],
)
def test_the_last_values_are_sorted_into_falls_blips_and_rises(tail, marks):
    assert found(tail) == marks


def test_small_counts_and_openings_are_no_surprise():
    assert found([0, 0], [3, 1, 2, 4, 2, 3, 1, 5]) == ".."
    assert found([502, 480], [0] * 20) == ".."


def test_a_rate_is_judged_by_its_own_noise_and_rounding():
    assert found([0.03], STEADY / 1000, is_count=False) == "F"
    assert found([0], [0.1, 0.2, 0.1, 0.1, 0.2, 0.1, 0.1], is_count=False) == "."


def test_a_dip_that_came_last_year_too_is_seasonal():
    assert found([150], np.concatenate([STEADY[:3], [200], STEADY[:11]])) == "."


def test_an_estimate_may_be_further_off():
    assert found([150], variance=np.append(np.zeros(12), 0.5**2)) == "."


def test_clean_systems_seldom_get_a_banner(task):
    tables = (simulate_counts(20, monthly_cases=(30, 500)[seed % 2], seed=seed) for seed in range(16))
    assert sum(bool(task(counts).panel().notices.banners) for counts in tables) <= 1


@pytest.mark.parametrize("dead", [1, 2, 7])
def test_a_dead_feed_over_small_clinics_shows_in_their_sum(task, table, dead):
    values = np.random.default_rng(1).poisson(5, (20, 24))
    values[:, -dead:] = 0
    panel = task(table(values)).panel()
    assert {len(history.target) for history in panel.histories} == {24 - dead}
    assert "drop to zero" in panel.notices.banners[0]


def test_a_part_load_over_small_clinics_shows_in_their_sum(task, table):
    values = np.random.default_rng(1).poisson([6] * 23 + [1.5], (30, 24))
    panel = task(table(values)).panel()
    assert {len(history.target) for history in panel.histories} == {23}
    assert "in every location" in panel.notices.banners[0]


def test_one_large_clinics_fault_leaves_the_others_alone(task, table):
    values = np.random.default_rng(1).poisson([[2000], [50], [60]], (3, 24))
    values[0, -1] = 200
    panel = task(table(values)).panel()
    assert [len(history.target) for history in panel.histories] == [23, 24, 24]


def test_a_daily_feed_that_dies_in_mid_month_leaves_a_partial_month(task, table):
    values = np.random.default_rng(2).poisson(20, 365)
    values[-10:] = 0
    panel = task(table(values, freq="D")).panel()
    assert panel.histories[0].partial.value == pytest.approx(620, rel=0.15)
    assert "drop to zero" in panel.notices.banners[0]


@pytest.mark.parametrize(("places", "banners"), [(20, 0), (2, 1)])
def test_one_odd_driver_among_many_gets_a_note_alone(task, table, places, banners):
    random = np.random.default_rng(3)
    cases = random.poisson(2000, (places, 24))
    cases[0, -1] = 20
    panel = task(table(random.poisson(40, (places, 24)), covid_cases=cases.ravel())).panel()
    assert (len(panel.notices.banners), len(panel.notices.notes)) == (banners, 1 - banners)
    assert np.isnan(panel.histories[0].driver[23])


def test_a_kept_rise_gives_the_forecast_both_ways(table):
    values = np.stack([np.append(STEADY, 5000), np.append(STEADY[::-1] - 300, 200)])
    result = longcast.forecast(table(values), model="flat", as_of=date(2022, 2, 5))
    kept, left_out = (
        np.median(one.paths.sum(axis=2), axis=1)
        for one in (result.run.primary_forecast, result.run.without_rises)
    )
    assert kept == pytest.approx([30000, 1200], rel=0.1)
    assert left_out == pytest.approx([3000, 1200], rel=0.1)
    figures = re.findall(r"\d+,\d{3}", result.notices.banners[1])
    assert [int(figure.replace(",", "")) for figure in figures] == pytest.approx([31200, 4200], rel=0.1)


def test_months_that_the_cohort_withheld_are_named(task, table):
    rows = table(np.append(STEADY, [np.nan] * 2), covid_cases=np.append(STEADY, [490, 510]) * 9)
    assert "blank from January 2022" in task(rows.assign(from_records=1)).panel().notices.banners[0]
    assert not task(rows.assign(from_records=1)).panel(as_of=date(2022, 1, 5)).notices
    assert not task(rows).panel().notices
