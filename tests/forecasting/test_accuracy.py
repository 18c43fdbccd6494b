"""The default's accuracy on real series, against peers' recorded scores."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import longcast

# WIS over the best peer's, as last measured. The seed moves a figure by under 1%.
RECORDED = {"sweden": 0.79, "sweden_weekly": 0.95, "countries_monthly": 0.76, "countries_weekly": 0.71}
TOLERANCE = 1.03


@pytest.mark.parametrize("task", RECORDED)
def test_the_default_is_as_accurate_as_recorded(reference, task):
    options = tomllib.loads((reference / "bench" / "tasks.toml").read_text())[task]
    del options["group"]
    scores = longcast.backtest(reference / "bench" / f"{task}.csv", by=["location"], jobs=1, **options).scores
    ours = scores.query("model_id == 'default' and target == 'incident'").set_index("location")["wis"]
    peers = pd.read_csv(reference / "bench" / "peers.csv", dtype={"location": str}).query("task == @task")
    theirs = peers.pivot(index="location", columns="model", values="wis")
    ratio = np.exp(np.log(ours[theirs.index]).mean() - np.log(theirs).mean().min())
    assert ratio < TOLERANCE * RECORDED[task]
