import numpy as np
import pytest

from longcast._forecasting.forecast import LEVELS, quantiles_of
from longcast._forecasting.pairing import pair


def walks(random, places=12):
    return (100 + random.standard_normal((places, 1000, 6)).cumsum(axis=2)).astype(np.float32)


@pytest.mark.parametrize("correlation", [0.3, 0.6, 0.9])
def test_the_sum_spreads_as_correlated_sites_would(correlation):
    random, ratios = np.random.default_rng(1), []
    for _ in range(10):
        shared, own = random.standard_normal(36), random.standard_normal((12, 36))
        paths = walks(random)
        pair(paths, np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own, random)
        expected = np.sqrt(12 + 12 * 11 * correlation)
        totals = paths.sum(axis=2)
        ratios.append([totals.sum(axis=0).std() / totals.std(), paths[:, :, 0].sum(axis=0).std()] / expected)
    assert np.mean(ratios, axis=0) == pytest.approx([1, 1], abs=0.15)


def test_pairing_keeps_each_sites_own_paths():
    random = np.random.default_rng(2)
    paths = walks(random, 3)
    before = [sorted(map(tuple, place)) for place in paths]
    pair(paths, np.full((3, 10), np.nan), random)
    assert [sorted(map(tuple, place)) for place in paths] == before


def test_quantiles_are_numpys():
    paths = walks(np.random.default_rng(3), 1)[0]
    assert quantiles_of(paths) == pytest.approx(np.quantile(paths.astype(float), LEVELS, axis=0).T)
