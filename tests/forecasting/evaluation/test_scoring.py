import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.workbench import any_behind, contests
from longcast._core.errors import InputError
from longcast._forecasting.evaluation.quantiles import Quantiles
from longcast._forecasting.evaluation.scoring import PARTS, Scored, check_coverages
from longcast._forecasting.evaluation.significance import student_t
from longcast._forecasting.forecast import LEVELS


def scored(values, observed, levels=(0.5,), **keys):
    values = np.array(values, float).reshape(len(observed), -1)
    keys = pd.DataFrame({"model_id": "a", "target": "x", "task": range(len(observed)), **keys})
    return Scored.of(Quantiles(keys, np.array(levels), values), np.array(observed, float))


def test_wis_and_its_parts_match_worked_examples():
    five = scored([[80, 90, 100, 110, 130]] * 3, [100, 140, 70], [0.1, 0.25, 0.5, 0.75, 0.9])
    assert list(five.each["wis"]) == pytest.approx([4, 28, 22])
    quartiles = scored([8, 10, 14], [16], [0.25, 0.5, 0.75])
    assert list(quartiles.each.loc[0, list(PARTS)]) == pytest.approx([0, 10 / 3, 1])


def test_wis_equals_scoringrules_quantile_score():
    # Its weighted_interval_score is wrong on the numpy backend in 0.10 and 0.11.
    scoringrules = pytest.importorskip("scoringrules")
    random = np.random.default_rng(0)
    values, observed = np.sort(random.gamma(2, 50, (200, len(LEVELS)))), random.gamma(1, 100, 200)
    expected = scoringrules.crps_quantile(observed, values, LEVELS, backend="numpy")
    np.testing.assert_allclose(scored(values, observed, LEVELS).each["wis"], expected)


@given(st.lists(st.integers(0, 30), min_size=5, max_size=5).map(sorted), st.integers(0, 30))
def test_wis_is_twice_the_pinball_loss_and_bias_takes_the_medians_side(values, outcome):
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    each = scored(values, [outcome], levels).each.iloc[0]
    losses = [
        ((outcome < value) - level) * (value - outcome) for value, level in zip(values, levels, strict=True)
    ]
    assert each["wis"] == pytest.approx(2 * np.mean(losses))
    assert 0 <= each["bias"] * np.sign(values[2] - outcome) <= 1


def test_zero_outcomes_are_left_out_of_percentage_errors_and_counted():
    row = scored([50, 110], [0, 100]).table().iloc[0]
    assert (row["mape"], row["median_ape"], row["n_zero"], row["n"]) == pytest.approx((10, 10, 1, 2))
    assert row["percent_error"] == pytest.approx(60)
    assert scored([50, 110], [0, 0]).table()[["mape", "median_ape", "percent_error"]].isna().all(axis=None)


def test_coverage_includes_the_ends_and_is_undefined_without_the_levels():
    row = scored([[1, 2, 3]] * 4, [1, 3, 0, 2], [0.25, 0.5, 0.75]).table().iloc[0]
    assert row["coverage_50"] == 0.75
    assert np.isnan(row["coverage_90"])


@pytest.mark.parametrize("percent", [-5, 0, 100, 150])
def test_impossible_coverage_is_refused(percent):
    with pytest.raises(InputError, match="above 0 and below 100"):
        check_coverages([percent])


def test_relative_wis_matches_a_plain_loop_over_shared_forecasts():
    random = np.random.default_rng(1)
    misses = pd.DataFrame(random.gamma(2, 1, (40, 4)), columns=["flat", "b", "c", "d"])
    misses = misses.mask(random.random(misses.shape) < 0.3)
    long = misses.melt(ignore_index=False)
    table = scored(long["value"], [0] * len(long), model_id=list(long["variable"]), task=long.index).table()
    skill = dict.fromkeys(misses, 1.0)
    for own, rival in itertools.permutations(misses, 2):
        both = misses[[own, rival]].dropna()
        skill[own] *= (both[own].mean() / both[rival].mean()) ** (1 / 4)
    assert list(table["relative_wis"]) == pytest.approx([skill[name] / skill["flat"] for name in misses])
    assert list(table["n_failed"]) == list(misses.isna().sum())


def test_skipping_the_hard_forecast_gains_nothing():
    table = scored([1, 100, 1], [0] * 3, model_id=["flat", "flat", "shy"], task=[0, 1, 0]).table()
    assert list(table["relative_wis"]) == [1, 1]
    assert table[["n_failed", "n_missing"]].to_numpy().tolist() == [[0, 0], [0, 1]]


def test_models_that_never_met_are_not_ranked():
    table = scored([1, 100], [0, 0], model_id=["flat", "b"], task=[0, 1]).table()
    assert table["relative_wis"].isna().all()


def test_models_with_different_levels_are_compared_on_those_they_share():
    values = [[0, 8, 10, 14, 90], [np.nan, 8, 10, 14, np.nan]]
    table = scored(values, [16, 16], [0.01, 0.25, 0.5, 0.75, 0.99], model_id=["flat", "b"], task=0).table()
    assert table["wis"][1] == pytest.approx(13 / 3)
    assert table["wis"][0] != table["wis"][1]
    assert list(table["relative_wis"]) == [1, 1]


def test_the_sum_is_never_pooled_with_its_parts():
    three = scored([1, 3, 50], [0, 0, 0], location=["north", "south", "all"])
    assert three.table()["wis"].item() == 2
    assert three.table(["location"]).set_index("location")["wis"].to_dict() == {
        "north": 1,
        "south": 3,
        "all": 50,
    }


def test_the_pairwise_table_and_the_mean_over_locations_match_sums_by_hand():
    two = scored([1, 100, 4, 50], [0] * 4, model_id=["flat", "flat", "b", "b"], task=0, location=list("xyxy"))
    assert list(two.table()["relative_wis_geomean"]) == pytest.approx([1, (4 * 0.5) ** 0.5])
    ratios = two.pairwise().set_index(["model_id", "against"])["wis_ratio"]
    assert (ratios["b", "flat"], ratios["flat", "b"], ratios["b", "b"]) == pytest.approx(
        (54 / 101, 101 / 54, 1)
    )


def test_pit_interpolates_and_takes_the_middle_of_ties_and_tails():
    values = [[8, 10, 14]] * 4 + [[0, 0, 3]]
    found = scored(values, [12, 10, 1, 99, 0], [0.25, 0.5, 0.75]).joined()["pit"]
    assert list(found) == pytest.approx([0.625, 0.5, 0.125, 0.875, 0.375])


@pytest.mark.parametrize("models", [2, 8])
def test_among_equal_models_one_is_seldom_behind(models):
    assert any_behind(contests(300, 24, 6, [1] * models)) <= 0.12


def test_a_real_gap_shows_and_its_range_holds_it():
    table = contests(300, 48, 4, [1, 0.4, 0.4])
    assert (table.query("model_id == 'flat'")["standing"] == "behind").mean() > 0.9
    better = table.query("model_id == 'm1'")
    assert 0.88 < ((better["relative_wis_lower"] < 0.4) & (better["relative_wis_upper"] > 0.4)).mean() < 0.99


def test_a_gap_beyond_the_detectable_one_is_always_behind():
    table = contests(300, 24, 2, [1, 1.3, 1.6, 2])
    gaps = table["relative_skill"] / table.groupby("location")["relative_skill"].transform("min") - 1
    assert set(table["standing"][gaps > table["detectable_gap"]]) == {"behind"}


def test_few_overlapping_origins_decide_nothing():
    table = contests(1, 8, 6, [1, 0.3])
    assert list(table["standing"]) == ["too few origins to tell", "leads"]
    assert table["relative_wis_lower"].isna().all()


def test_students_t_agrees_with_scipy():
    from scipy.stats import t

    freedom, chances = np.meshgrid([2.0, 3, 7, 100], [1e-5, 0.001, 0.025, 0.4, 0.9])
    np.testing.assert_allclose(student_t(freedom, chances, inverse=True), t.ppf(chances, freedom), rtol=1e-3)
    np.testing.assert_allclose(student_t(freedom, t.ppf(chances, freedom)), chances, rtol=1e-3)
