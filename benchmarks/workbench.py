"""How often standings raise a false alarm, and how the paper's models do on public series.

Run `LONGCAST_REFERENCE_DATA=... python -m benchmarks.workbench`.
"""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import longcast
from longcast._forecasting.evaluation.quantiles import Quantiles
from longcast._forecasting.evaluation.scoring import Scored

PAPERS = ["arima", "var", "neural", "paper-ensemble"]


def contests(count: int, origins: int, overlap: int, errors: Sequence[float]) -> pd.DataFrame:
    """Score models of these relative `errors`, which overlapping forecasts share. Each location is one contest."""
    random, models = np.random.default_rng(2), ["flat", *(f"m{i}" for i in range(1, len(errors)))]
    waves = np.exp(0.7 * random.normal(size=(count, origins + overlap - 1, 1)))
    misses = waves * np.abs(random.normal(size=(*waves.shape[:2], len(models)))) * errors
    misses = sum(misses[:, start : start + origins] for start in range(overlap))
    days = pd.date_range("2022-01-01", periods=origins, freq="7D")
    keys = pd.MultiIndex.from_product(
        [range(count), days, models], names=["location", "reference_date", "model_id"]
    )
    keys = keys.to_frame(index=False).assign(target="incident")
    keys["target_end_date"] = keys["reference_date"] + pd.Timedelta(weeks=overlap)
    forecasts = Quantiles(keys, np.array([0.5]), misses.reshape(-1, 1))
    return Scored.of(forecasts, np.zeros(len(keys))).table(["location"])


def any_behind(table: pd.DataFrame) -> float:
    return (table["standing"] == "behind").groupby(table["location"]).any().mean()


def standings() -> None:
    print("| Origins | Overlap | 2 equal models | 8 equal models | One of 2 has half the error |")
    for origins, overlap in ((12, 6), (24, 6), (48, 6), (24, 1)):
        shares = (
            any_behind(contests(2000, origins, overlap, errors)) for errors in ([1] * 2, [1] * 8, [1, 0.5])
        )
        print(f"| {origins} | {overlap} | {' | '.join(f'{share:.0%}' for share in shares)} |")


def papers_models(bench: Path) -> None:
    print(f"| Task | {' | '.join(PAPERS)} |")
    tasks = tomllib.loads((bench / "tasks.toml").read_text())
    for name in ("england", "sweden", "countries_monthly", "countries_late"):
        options = {key: value for key, value in tasks[name].items() if key != "group"}
        scores = longcast.backtest(bench / f"{name}.csv", model=PAPERS, **options).scores
        rows = scores.query("target == 'incident'").set_index("model_id").loc[PAPERS]
        cells = (f"{row.relative_wis_geomean:.2f} ({row.coverage_90:.0%})" for row in rows.itertuples())
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    standings()
    papers_models(Path(os.environ["LONGCAST_REFERENCE_DATA"]) / "bench")
