"""How often the default's 90% range for the six-month total holds the truth, on simulated counts.

Run `python -m benchmarks.calibration`. Each world has 12 sites, the published delay and a drifting share.
"""

import numpy as np

import longcast
from longcast.simulation.counts import simulate_counts

WORLDS, SITES, HORIZON = 400, 12, 6
FIRST_SEED = 1000


def covered(seed: int, monthly_cases: int, drift: float) -> tuple[float, float]:
    """The share of sites covered, and whether their sum was."""
    months = 18 + seed % 25
    counts = simulate_counts(SITES, months + HORIZON, monthly_cases=monthly_cases, drift=drift, seed=seed)
    origin = counts["date"].iloc[months - 1]
    truth = counts[counts["date"] > origin].groupby("location")["long_covid"].sum()
    truth["all"] = truth.sum()
    table = longcast.forecast(counts, origin=origin).table
    totals = table[(table["target"] == "total") & (table["horizon"] == HORIZON)].set_index("location")
    inside = truth[totals.index].between(totals["lower_90"], totals["upper_90"])
    return inside.drop("all").mean(), inside["all"]


def main() -> None:
    print("| Cases a month | Monthly drift of the share | Each site | Sum of 12 sites |\n|---|---|---|---|")
    for number, (cases, drift) in enumerate([(50, 0.05), (1_000, 0.02), (1_000, 0.05), (10_000, 0.1)]):
        seeds = FIRST_SEED + number * WORLDS + np.arange(WORLDS)
        sites, summed = np.mean([covered(int(seed), cases, drift) for seed in seeds], axis=0)
        print(f"| {cases:,} | {drift:.0%} | {sites:.0%} | {summed:.0%} |", flush=True)


if __name__ == "__main__":
    main()
