"""The default's accuracy on real series, against peers' recorded scores."""

import pytest

from benchmarks.accuracy import geometric_mean, scores

# WIS over the best peer's, as last measured. The seed moves a figure by under 1%.
RECORDED = {"sweden": 0.82, "sweden_weekly": 0.95, "countries_monthly": 0.76, "countries_weekly": 0.74}
TOLERANCE = 1.03


@pytest.mark.parametrize("task", RECORDED)
def test_the_default_is_as_accurate_as_recorded(reference, task):
    assert geometric_mean(scores(reference / "bench", task)["ratio"]) < TOLERANCE * RECORDED[task]
