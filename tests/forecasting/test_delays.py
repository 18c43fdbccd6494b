import numpy as np
import pandas as pd
import pytest

from longcast._forecasting.delays import candidate_delays, spread
from longcast._forecasting.history import History
from longcast._forecasting.models.default.blocks import fit_blocks
from longcast._forecasting.models.default.delay_fit import GAINS, _filter
from longcast._forecasting.resampling import weighted_quantiles


def test_spreading_is_a_convolution_whose_first_period_extends_back():
    values, weights = np.array([4.0, 8, 0, 2]), np.array([0.1, 0.2, 0.3, 0.15, 0.15, 0.1])
    assert spread(values, weights) == pytest.approx(np.convolve([4] * 5 + [*values], weights, "valid"))


@pytest.mark.parametrize("period", ["month", "week"])
def test_every_delay_keeps_every_case(period):
    pulse = 1000 * np.eye(180, 1, -1)
    assert candidate_delays(period).arriving(pulse, slice(None)).sum(axis=0) == pytest.approx(1000, rel=1e-5)


def test_the_filter_matches_least_squares_on_a_walk_with_noise():
    random, gain = np.random.default_rng(0), float(GAINS[1, 0])
    values, noise = random.standard_normal(20).cumsum(), random.uniform(0, 2, 20)
    noise[[7, 8]] = np.inf
    precisions, steps = 1 / (1 - gain + noise), np.diff(np.eye(20), axis=0)
    expected = np.linalg.solve(np.diag(precisions) + steps.T @ steps / gain**2, precisions * values)[-1]
    *_, levels = _filter(values[:, None, None], noise[:, None])
    assert levels[1, 0, 0] == pytest.approx(expected, abs=1e-3)


def test_weighted_quantiles_match_numpys():
    random = np.random.default_rng(1)
    values, chances = random.random((9, 4)), random.dirichlet(np.ones(9), 3).T
    found = weighted_quantiles(values, chances, (0.05, 0.6))
    for place, own in enumerate(chances.T):
        expected = np.quantile(values, (0.05, 0.6), axis=0, weights=own, method="inverted_cdf")
        np.testing.assert_array_equal(found[..., place], expected)


@pytest.mark.parametrize("months", [2, 7, 9.3, 12])
def test_a_long_delay_is_found_inside_its_range(months):
    random, time = np.random.default_rng(2), np.arange(90)
    cases = 3000 + 40_000 * np.exp(3 * np.cos(time / 2.3 + np.sin(time / 9)) - 3)
    infected = np.repeat(time + random.random((50, 1)), 40, axis=0)
    diagnosed = infected + months * random.gamma(5, 1 / 5, infected.shape)
    due = np.bincount(diagnosed.astype(int).ravel(), np.tile(cases, len(infected)))[:90] / len(infected)
    driver = np.append(cases[30:].round(), [np.nan] * 6)
    (block,) = fit_blocks(
        [History("all", pd.Period("2020-01", "M"), 1.0 * random.poisson(due[30:] / 50), 6, driver)]
    )
    lower, _, upper = block.fit.delays.mean_days_range(block.fit.delay_chances)[:, 0] / 30.44
    assert 0.7 * months < lower < months < upper < 1.35 * months
