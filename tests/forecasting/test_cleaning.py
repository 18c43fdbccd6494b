import numpy as np
import pytest

from longcast._forecasting.inputs.anomalies import ends_in_a_leap, level_change, shrunken_tail
from longcast.simulation.counts import simulate_counts

STEADY = np.array([510, 495, 520, 480, 505, 530, 490, 500, 515, 485, 525, 500], float)


@pytest.mark.parametrize("factor", [0.1, 0.3, 4, 50])
def test_a_lasting_jump_starts_a_new_level(factor):
    assert level_change(np.append(STEADY, STEADY * factor), None, 12) == 12


def test_a_jump_that_the_driver_made_too_is_real():
    values = np.append(STEADY, STEADY * 4)
    assert level_change(values, 100 * values, 12) is None


def test_the_months_before_coding_began_are_found():
    values = np.append([0, 3, 0, 5, 2, 9, 40], STEADY)
    assert level_change(values, np.full(19, 1e5), 12) == 7


@pytest.mark.parametrize("tail", [[100], [240, 230]])
def test_a_feed_that_shrinks_is_found(tail):
    assert shrunken_tail(np.append(STEADY, tail), None, 12) == 12


def test_steady_growth_from_almost_nothing_is_no_onset():
    assert level_change(np.round(5 * 1.3 ** np.arange(30)), None, 12) is None


def test_a_last_value_with_a_zero_too_many_is_found():
    assert ends_in_a_leap(np.append(STEADY, 5000), None, 12)


def test_a_dip_that_came_last_year_too_is_seasonal():
    values = np.concatenate([STEADY[:3], [200], STEADY[:11], [200]])
    assert shrunken_tail(values, None, 12) is None


def test_sound_series_are_left_alone():
    for _, site in simulate_counts(200, 30, monthly_cases=500, seed=1).groupby("location"):
        values, cases = site["long_covid"].to_numpy(float), site["covid_cases"].to_numpy(float)
        assert level_change(values, cases, 12) is None
        assert shrunken_tail(values, cases, 12) is None
        assert not ends_in_a_leap(values, cases, 12)


def test_a_half_loaded_month_is_found_among_waves():
    waves = np.round(600 * np.exp(0.5 * np.sin(np.arange(30) / 1.4)))
    for end in range(12, 30):
        assert shrunken_tail(waves[:end], None, 12) is None
        assert shrunken_tail(np.append(waves[: end - 1], 0.3 * waves[end - 1]), None, 12) == end - 1


@pytest.mark.parametrize("opened", [[502], [672, 468], [12, 15, 11]])
def test_a_clinic_that_has_just_opened_starts_there(opened):
    assert level_change(np.array([0] * 20 + opened, float), None, 12) == 20


def test_a_slip_among_small_counts_is_a_leap_and_no_opening():
    values = np.array([2, 0, 1, 3, 1, 2, 0, 2, 200.0])
    assert level_change(values, None, 12) is None
    assert ends_in_a_leap(values, None, 12)
