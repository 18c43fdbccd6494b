"""How often the daily ranges of a hub submission hold: `python -m benchmarks.daily_hub`.

It uses the final daily COVID-19 admissions of the hubverse's example hub, in LONGCAST_REFERENCE_DATA.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import longcast
from longcast.hubverse.submit.days import DailyPaths

DAYS = 14


def main() -> None:
    hub = Path(os.environ["LONGCAST_REFERENCE_DATA"], "data", "hubverse", "example_hub")
    rows = pd.read_csv(
        hub / "target-data" / "covid-hospitalizations.csv", dtype={"location": str}, parse_dates=["time_idx"]
    )
    rows = rows[rows["location"].isin(sorted(set(rows["location"]))[:50:5])].drop(columns="target")
    happened = rows.pivot(index="time_idx", columns="location", values="value")
    held = []
    for origin in pd.date_range("2021-06-05", periods=12, freq="8W-SAT"):
        run = longcast.forecast(rows, target="value", period="week", horizon=2, origin=origin).run
        daily, outcomes = DailyPaths(run), happened[origin:][1 : DAYS + 1]
        paths = np.array([daily.paths(location) for location in outcomes])
        low90, low50, high50, high90 = np.quantile(paths, [0.05, 0.25, 0.75, 0.95], axis=1)
        observed = outcomes.to_numpy().T
        held.append(
            [
                ((low <= observed) & (observed <= high)).mean()
                for low, high in ((low50, high50), (low90, high90))
            ]
        )
    for level, shares in zip((50, 90), np.transpose(held), strict=True):
        print(
            f"{level}% ranges held {shares.mean():.0%} ± {2 * shares.std(ddof=1) / len(shares) ** 0.5:.0%} of days"
        )


if __name__ == "__main__":
    main()
