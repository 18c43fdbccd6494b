"""Monthly counts with known truth: waves of cases, the published delay, and a share that drifts."""

import numpy as np
import pandas as pd

from longcast._core.delay import published_delay
from longcast._core.seeds import DEFAULT_SEED, generator

WAVE_MEMORY, WAVE_STEP = (1.1, -0.5), 0.45  # an autoregression of log cases, with waves about 9 months apart
SHARED = 0.6  # of each site's variance, in waves and in drift


def simulate_counts(
    locations: int = 1,
    months: int = 36,
    *,
    monthly_cases: float = 10_000,
    share: float = 0.22,
    drift: float = 0.05,
    seed: int = DEFAULT_SEED,
) -> pd.DataFrame:
    """A counts table from January 2020. `drift` is the monthly standard deviation of the log share."""
    random, weights = generator(seed, "counts"), published_delay().weights("month")
    length = months + len(weights)

    def shocks() -> np.ndarray:
        own = random.standard_normal((locations, length))
        return np.sqrt(SHARED) * random.standard_normal(length) + np.sqrt(1 - SHARED) * own

    waves = WAVE_STEP * shocks()
    for month in range(2, length):
        waves[:, month] += waves[:, [month - 1, month - 2]] @ WAVE_MEMORY
    cases = random.poisson(monthly_cases * random.lognormal(0, 0.5, (locations, 1)) * np.exp(waves))
    due = np.array([np.convolve(site, weights)[:length] for site in cases])
    diagnoses = random.poisson(due * share * np.exp(drift * shocks().cumsum(axis=1)))
    names = [f"Site {number + 1:0{len(str(locations))}}" for number in range(locations)]
    table = pd.DataFrame(
        {
            "date": np.tile(pd.date_range("2020-01-01", periods=months, freq="MS"), locations),
            "location": np.repeat(names, months),
            "covid_cases": cases[:, -months:].ravel(),
            "long_covid": diagnoses[:, -months:].ravel(),
        }
    )
    return table if locations > 1 else table.drop(columns="location")
