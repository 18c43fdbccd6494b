"""The default's WIS on public series, as a ratio to the best peer's, and the cost of a useless driver.

Run `LONGCAST_REFERENCE_DATA=... python -m benchmarks.accuracy`.
"""

import os
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import longcast
from longcast._core import calendar
from longcast._core.seeds import generator
from longcast._forecasting.forecast import LEVELS
from longcast.models import Default

KEPT_OUT = ("countries_late", "england_weekly")  # not looked at while the simulator was shaped
MIN_LOCATIONS = 8  # for an interval, which resamples them


@dataclass(frozen=True, kw_only=True)
class WithUselessDriver(Default):
    """The default, given one more driver: the first one's values in reverse."""

    name: str = "useless"

    def view(self, history: longcast.History) -> longcast.History:
        if history.driver is None:
            return history
        known, backwards = np.isfinite(history.driver), history.driver.copy()
        backwards[known] = backwards[known][::-1]
        history = replace(history, covariates={**history.covariates, "backwards": backwards})
        return history.with_drivers([*history.driver_names, "backwards"])


def tasks(bench: Path) -> dict[str, dict]:
    return tomllib.loads((bench / "tasks.toml").read_text())


def scores(bench: Path, task: str, model: longcast.Model | str = "default") -> pd.DataFrame:
    """Return by location the WIS over that of the task's best peer, and how often the 90% range held.

    The peers were scored on every final count, so this does the same, where a backtest would wait for some.
    """
    options, path = tasks(bench)[task], bench / f"{task}.csv"
    _, unscored = options.pop("group"), pd.to_datetime(options.pop("unscored", []))
    frequency = calendar.frequency(options["period"])

    def periods(dates: pd.Series) -> pd.Series:
        return pd.to_datetime(dates).dt.to_period(frequency)

    counts = pd.read_csv(path, dtype={"location": str})
    counts = counts.assign(location=counts.get("location", "all"), period=periods(counts["date"]))
    final = counts.drop_duplicates(["location", "period"], keep="last").set_index(["location", "period"])
    rows = longcast.backtest(path, model=model, jobs=1, **options).quantiles
    rows = rows[(rows["model_id"] == getattr(model, "name", model)) & (rows["target"] == "incident")]
    rows = rows[~pd.to_datetime(rows["reference_date"]).isin(unscored)].astype({"location": str})
    observed = final[options["target"]].reindex(
        [*zip(rows["location"], periods(rows["target_end_date"]), strict=True)]
    )
    errors, levels = observed.to_numpy() - rows["value"], rows["output_type_id"].astype(float)
    rows = rows.assign(wis=2 * np.maximum(levels * errors, (levels - 1) * errors)).dropna(subset="wis")
    missed = ((levels == 0.05) & (errors < 0)) | ((levels == 0.95) & (errors > 0))
    ours = rows.assign(held=1 - len(LEVELS) * missed).groupby("location")[["wis", "held"]].mean()
    peers = pd.read_csv(bench / "peers.csv", dtype={"location": str}).query("task == @task")
    theirs = peers.pivot(index="location", columns="model", values="wis")
    return ours.assign(ratio=ours["wis"] / theirs[np.log(theirs).mean().idxmin()])


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def main(bench: Path) -> None:
    print("| Task | WIS ÷ the best peer's | 95% interval | 90% range held | With a useless driver |")
    print("|---|---|---|---|---|")
    for task in tasks(bench):
        found, useless = scores(bench, task), scores(bench, task, WithUselessDriver())
        resampled = generator(1, task).choice(np.log(found["ratio"]), (2000, len(found))).mean(axis=1)
        interval = "{:.2f}–{:.2f}".format(*np.exp(np.quantile(resampled, [0.025, 0.975])))
        cells = [
            task + " (kept out)" * (task in KEPT_OUT),
            f"{geometric_mean(found['ratio']):.2f}",
            interval if len(found) >= MIN_LOCATIONS else "",
            f"{found['held'].mean():.0%}",
            f"{geometric_mean(useless['wis'] / found['wis']) - 1:+.1%}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(os.environ["LONGCAST_REFERENCE_DATA"]) / "bench")
