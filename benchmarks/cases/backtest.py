"""Backtests of many locations, and scoring their quantiles, on simulated counts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.inputs import KINDS, LOCATIONS, read_for_statsforecast
from benchmarks.timing import Case, Size

ORIGINS, HORIZON = 12, 6


def auto_ets(counts: Path, frequency: str) -> None:
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    peer = StatsForecast([AutoETS()], frequency, n_jobs=-1)
    peer.cross_validation(HORIZON, read_for_statsforecast(counts), ORIGINS, level=[50, 90])


def pandas_wis(quantiles: Path, counts: Path) -> None:
    """Only the WIS of single periods, with no checks."""
    import scoringrules

    truth = pd.read_csv(counts, parse_dates=["date"])
    truth = truth.set_index(["location", (truth["date"] + pd.offsets.MonthEnd(0)).astype(str)])["long_covid"]
    rows = pd.read_csv(quantiles).query("target == 'incident' and location != 'all'")
    keys = ["location", "target_end_date", "model_id", "horizon"]
    wide = rows.pivot(index=keys, columns="output_type_id", values="value")
    observed = truth.reindex(wide.index.droplevel(keys[2:])).to_numpy(float)
    scores = scoringrules.crps_quantile(observed, wide.to_numpy(), wide.columns.to_numpy(), backend="numpy")
    pd.Series(scores, wide.index).groupby("model_id").mean()


def scores(name: str, *arguments: object, **options: object) -> object:
    import longcast

    return getattr(longcast, name)(*arguments, **options).scores


def cases(folder: Path, size: Size) -> Iterator[Case]:
    for kind in KINDS:
        counts = kind.write(folder, LOCATIONS[size])
        first, last = (str(kind.dates[-HORIZON - back].date()) for back in (ORIGINS, 1))
        span, quantiles = (
            ["--first-origin", first, "--last-origin", last],
            folder / "backtest" / "quantiles.csv",
        )
        yield Case(
            "backtest",
            f"{LOCATIONS[size]:,} × {kind.words}, {ORIGINS} origins",
            ["backtest", counts, *kind.flags, *span, "--out", quantiles.parent] if kind is KINDS[0] else (),
            partial(scores, "backtest", counts, first_origin=first, last_origin=last, **kind.options),
            partial(auto_ets, counts, kind.frequency),
            "AutoETS",
        )
        if kind is KINDS[0]:
            yield Case(
                "score",
                "that backtest's quantiles.csv",
                ["score", quantiles, "--truth", counts, "--out", folder / "score"],
                partial(scores, "score", quantiles, truth=counts),
                partial(pandas_wis, quantiles, counts),
                "pandas and scoringrules",
            )
