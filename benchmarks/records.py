"""How well `cohort` recovers a known delay, and how often it finds rows that were taken from the diagnoses.

Run `python -m benchmarks.records`. Everything is simulated.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import longcast

NO_STUDIES = {"wearers": 0, "tested": 0, "followed": 0}


def fitted_delay(seed: int) -> dict[str, str]:
    """Fit records that are cut at the peak of a wave. The truth is 1.56, 5.81 and 0.22."""
    cut = {"background": False, "routine_visits": 0, "through": "2022-01-31"}
    delay = longcast.cohort(longcast.simulate(people=464_356, seed=seed, **cut, **NO_STUDIES).records).delay
    return {
        name: f"{getattr(delay, name):.3f} ({low:.3f} to {high:.3f})"
        for name, (low, high) in delay.intervals.items()
    }


def alarms(people: int, seed: int) -> dict[str, bool]:
    """Return whether each fault blanks the last month or stops the run."""
    records = longcast.simulate(people=people, seed=seed, **NO_STUDIES).records
    rows = records["diagnoses"]
    age, draws = (rows["date"].max() - rows["date"]).dt.days, np.random.default_rng(seed).random(len(rows))
    faults = {
        "none": rows,
        "claims take 45 days on average": rows[draws < 1 - np.exp(-age / 45)],
        "70% lost for two months": rows[(age > 60) | (draws < 0.3)],
        "last quarter of the file lost": rows[: len(rows) * 3 // 4],
    }

    def is_found(diagnoses: pd.DataFrame) -> bool:
        try:
            return longcast.cohort(records | {"diagnoses": diagnoses}).counts["long_covid"].isna().iloc[-1]
        except longcast.InputError:
            return True

    return {fault: is_found(diagnoses) for fault, diagnoses in faults.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--people", type=int, default=10_000)
    options = parser.parse_args()
    print(pd.DataFrame({f"seed {seed}": fitted_delay(seed) for seed in (1, 2)}).T.to_string())
    for fault, found in pd.DataFrame(alarms(options.people, seed) for seed in range(options.seeds)).items():
        low, high = binomtest(found.sum(), len(found)).proportion_ci()
        print(f"{fault}: an alarm in {found.sum()} of {len(found)} (95% interval {low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main()
