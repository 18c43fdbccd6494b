"""The default's accuracy on real series, against peers' recorded scores."""

import pytest

from benchmarks.accuracy import geometric_mean, scores

# WIS over the best peer's, as last measured.
RECORDED = {
    "england": 0.99,
    "sweden": 0.81,
    "england_weekly": 0.94,
    "sweden_weekly": 0.93,
    "us_pulse": 0.96,
    "us_monthly": 0.61,
    "countries_monthly": 0.68,
    "countries_weekly": 0.67,
    "countries_late": 0.58,
    "eurohub": 0.91,
    "us_hub": 0.86,
}
TOLERANCE = 1.03


@pytest.mark.parametrize("task", RECORDED)
def test_the_default_is_as_accurate_as_recorded(reference, task):
    assert geometric_mean(scores(reference / "bench", task)["ratio"]) < TOLERANCE * RECORDED[task]
