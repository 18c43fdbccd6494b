from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import longcast


@dataclass(frozen=True, kw_only=True)
class Steady(longcast.Model):
    """Poisson counts, or a level with 5% noise, around the last year's median."""

    name: str = "steady"
    has_noise: bool = True

    def sample(self, history, random):
        level, shape = np.nanmedian(history.completed[-12:]), (history.draws, history.horizon)
        if not self.has_noise:
            return np.full(shape, level)
        return (
            random.poisson(level, shape)
            if history.kind.is_count
            else level * random.lognormal(0, 0.05, shape)
        )


@pytest.fixture(scope="session")
def clinics():
    """Make monthly counts to December 2022, with a mean for each name."""

    def make(means, months=30):
        dates = pd.date_range(end="2022-12-01", periods=months, freq="MS")
        random = np.random.default_rng(1)
        parts = (
            {"date": dates, "location": name, "long_covid": random.poisson(mean, months)}
            for name, mean in means.items()
        )
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

    return make


@pytest.fixture(scope="session")
def forecast():
    def run(counts, has_noise=True, **options):
        looking = {} if "origin" in options else {"as_of": "2023-01-05"}
        return longcast.forecast(counts, **{"model": Steady(has_noise=has_noise), **looking, **options})

    return run


@pytest.fixture(scope="session")
def board(clinics, forecast, tmp_path_factory):
    """24 clinics in two regions. The first 16 have half the slots that they need, and the others twice."""
    means = {f"Clinic {i:02}": 1000 * (i + 1) for i in range(23)} | {
        "=Northgate <b>Community</b> Health Partnership": 40
    }
    slots = [mean // 2 if i < 16 else 2 * mean for i, mean in enumerate(means.values())]
    return forecast(
        clinics(means),
        capacity=pd.DataFrame({"location": list(means), "slots": slots, "waiting": 100}),
        hierarchy=pd.DataFrame({"location": list(means), "region": ["North", "South"] * 12}),
        title="Clinic demand",
        organisation="Calder Valley",
        simulated=True,
        out=tmp_path_factory.mktemp("board"),
    )
