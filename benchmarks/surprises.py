"""How often the test for surprise raises a false alarm, and how often it finds a fault that was put in.

usage: python -m benchmarks.surprises [FOLDER of real series with a tasks.toml]
"""

import os
import sys
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from longcast._core import calendar
from longcast._core.counts import read_counts
from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.options import CountsOptions
from longcast._forecasting.inputs.task import Task
from longcast.simulation.counts import simulate_counts

SYSTEMS = 200
MONTHLY_CASES = (20, 70, 500, 5000)  # a clinic's diagnoses are 22% of these


@dataclass(frozen=True)
class Run:
    name: str
    task: Task
    origin: pd.Period
    gap: int = 0

    def notices(self) -> Notices:
        try:
            panel = self.task.panel(self.origin, calendar.last_day(self.origin) + timedelta(self.gap))
        except InputError as error:
            return Notices().problem(str(error))
        return panel.notices.problem(*panel.unusable.values())

    def spoilt(self, in_driver: bool, everywhere: bool, factors: list[float]) -> "Run":
        """Return the run with its last periods multiplied by these factors, in all locations or the largest."""
        archive, feeds = self.task.archive, []
        for feed in archive.feeds:
            if feed.series == (archive.driver if in_driver else archive.target):
                back = self.origin.ordinal - feed.steps.asfreq(archive.frequency).asi8[feed.step]
                largest = np.bincount(feed.place, np.nan_to_num(feed.value)).argmax()
                hit = (back >= 0) & (back < len(factors)) & (everywhere | (feed.place == largest))
                value = feed.value * np.where(hit, np.take(factors[::-1], back, mode="clip"), 1)
                feed = replace(feed, value=value if feed.is_averaged else value.round())
            feeds.append(feed)
        return replace(self, task=replace(self.task, archive=replace(archive, feeds=feeds)))


FAULTS: dict[str, Callable[[Run], Run]] = {
    "every location shows 0 for two periods": lambda run: run.spoilt(False, True, [0, 0]),
    "the largest location shows 0 for two periods": lambda run: run.spoilt(False, False, [0, 0]),
    "a quarter of the last period is loaded": lambda run: run.spoilt(False, True, [0.25]),
    "a zero too many in the last period": lambda run: run.spoilt(False, False, [10]),
    "a zero too many in the period before": lambda run: run.spoilt(False, False, [10, 1]),
    "the driver comes in thousands for three periods": lambda run: run.spoilt(True, True, [0.001] * 3),
    "the driver's last period has a zero too many": lambda run: run.spoilt(True, True, [10]),
}


def simulated_runs() -> Iterator[Run]:
    for seed in range(SYSTEMS):
        counts = simulate_counts(20, monthly_cases=MONTHLY_CASES[seed % len(MONTHLY_CASES)], seed=seed)
        task = Task(read_counts([counts], CountsOptions()))
        yield Run(f"system {seed}", task, task.archive.period(counts["date"].max()))


def real_runs(folder: Path) -> Iterator[Run]:
    for name, given in tomllib.loads((folder / "tasks.toml").read_text()).items():
        options = CountsOptions(
            **{key: given[key] for key in ("target", "period", "driver", "rate") if key in given}
        )
        task = Task(read_counts([folder / f"{name}.csv"], options))
        first, last = (task.archive.period(given[key]) for key in ("first_origin", "last_origin"))
        unscored = [task.archive.period(day) for day in given.get("unscored", [])]
        for origin in pd.period_range(first, last)[:: given["step"]].difference(unscored):
            yield Run(name, task, origin, given.get("gap", 0))


def rate(hits: list[bool]) -> str:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)} of {len(hits)}, {np.mean(hits):.1%} (95% interval {low:.1%} to {high:.1%})"


def measure(title: str, runs: list[Run]) -> None:
    clean = [run.notices() for run in runs]
    print(f"{title}\n  a banner or a refusal: {rate([bool(found.banners) for found in clean])}")
    for run, found in zip(runs, clean, strict=True):
        if found.banners:
            print(f"    {run.name}, {run.origin}: {found.banners[0][:130]}")
    print(f"  a note: {rate([bool(found.notes) for found in clean])}")
    for fault, spoil in FAULTS.items():
        hits = [bool(set(spoil(run).notices()) - set(found)) for run, found in zip(runs, clean, strict=True)]
        print(f"  found when {fault}: {rate(hits)}")


if __name__ == "__main__":
    measure("Simulated systems of 20 clinics", list(simulated_runs()))
    reference = os.environ.get("LONGCAST_REFERENCE_DATA")
    if folder := sys.argv[1] if sys.argv[1:] else reference and f"{reference}/bench":
        measure("Real series, at each origin of their backtests", list(real_runs(Path(folder))))
