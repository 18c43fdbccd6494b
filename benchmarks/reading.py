"""How often the reading stops at clean counts or leaves out a true place, and how often it misses a total.

usage: python -m benchmarks.reading [FOLDER of real series with a tasks.toml]
"""

import os
import sys
import tomllib
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.surprises import rate
from longcast._core.counts import read_counts
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions

CLINICS, SEEDS = 20, 20
SPANS = (("MS", 8), ("MS", 24), ("MS", 48), ("W-SAT", 104), ("D", 365))
MEDIAN_COUNTS = (1, 15, 200)
Add = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]
SUMS: dict[str, Add] = {
    "a total with 5% unassigned, named Ohio": lambda own, random: own.assign(
        Ohio=own.sum(axis=1) + random.poisson(0.05 * own.sum(axis=1))
    ),
    "four regions": lambda own, _: own.join(
        own.T.groupby(np.arange(CLINICS) % 4).sum().T.add_prefix("Area ")
    ),
}


def systems(seeds: int) -> Iterator[tuple[pd.DataFrame, np.random.Generator]]:
    """Yield clinics of unequal size that share waves. In every other system, each also drifts in its own way."""
    for (frequency, count), median, seed in product(SPANS, MEDIAN_COUNTS, range(seeds)):
        random, dates = (
            np.random.default_rng([count, median, seed]),
            pd.date_range("2022-01-01", periods=count, freq=frequency),
        )
        waves = np.sin((dates - dates[0]).days.to_numpy() / 40 + seed)[:, None] / 2
        drift = random.normal(0, 0.5 / np.sqrt(count) * (seed % 2), (count, CLINICS)).cumsum(axis=0)
        means = median * np.exp(random.normal(0, 1, CLINICS) + waves + drift)
        yield pd.DataFrame(random.poisson(means), dates).add_prefix("Clinic "), random


def long_form(wide: pd.DataFrame) -> pd.DataFrame:
    return wide.rename_axis(index="date", columns="location").unstack().rename("long_covid").reset_index()


def places_kept(table: pd.DataFrame, options: CountsOptions) -> int | None:
    """Return how many locations are read, or None if the reading stops."""
    try:
        return len(read_counts([table], options).locations)
    except InputError:
        return None


def real_tables(folder: Path) -> Iterator[tuple[pd.DataFrame, CountsOptions]]:
    """Yield each series as its file stood at each origin of its backtest."""
    for name, given in tomllib.loads((folder / "tasks.toml").read_text()).items():
        options = CountsOptions(
            **{key: given[key] for key in ("target", "period", "driver", "rate") if key in given}
        )
        table = pd.read_csv(folder / f"{name}.csv", dtype={"location": str}, parse_dates=["date"])
        origins = pd.date_range(
            given["first_origin"], given["last_origin"], freq="MS" if options.period == "month" else "7D"
        )
        for origin in origins[:: given["step"]]:
            yield table[table["date"] <= origin], options


if __name__ == "__main__":
    kept = [places_kept(long_form(own), CountsOptions()) for own, _ in systems(SEEDS)]
    print(
        f"Simulated systems of {CLINICS} clinics\n  stopped, or lost a clinic: {rate([n != CLINICS for n in kept])}"
    )
    for name, add in SUMS.items():
        kept = [places_kept(long_form(add(*system)), CountsOptions()) for system in systems(SEEDS // 4)]
        print(
            f"  with {name}\n    left out: {rate([n == CLINICS for n in kept])}\n    stopped: "
            f"{rate([n is None for n in kept])}"
        )
    reference = os.environ.get("LONGCAST_REFERENCE_DATA")
    if folder := sys.argv[1] if sys.argv[1:] else reference and f"{reference}/bench":
        wrong = [
            places_kept(table, options) != (table["location"].nunique() if "location" in table else 1)
            for table, options in real_tables(Path(folder))
        ]
        print(f"Real series, at each origin of their backtests\n  stopped, or lost a place: {rate(wrong)}")
