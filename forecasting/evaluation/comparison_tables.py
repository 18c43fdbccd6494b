"""The comparison's tables: training fit, the variants that it selects, and the held-out total."""

import numpy as np
import pandas as pd

from longcast._forecasting.evaluation.comparison import Comparison
from longcast._forecasting.evaluation.comparison_design import OVERALL, ComparisonDesign
from longcast._forecasting.evaluation.scoring import Scored
from longcast._forecasting.history import History
from longcast._forecasting.tables import SUMMARY_LEVELS

SELECTED = 3
FIT_FIGURES = ["n", "aic", "sigma2", "rmse", "median_ape"]


def model_table(design: ComparisonDesign) -> pd.DataFrame:
    """What each model is, by `model_id`."""
    rows: list[tuple[str, str, str | None, int | None]] = [
        *((model.name, "added", None, None) for model in design.added),
        *((model.name, "baseline", None, None) for model in design.baselines),
        (OVERALL, "overall", None, None),
    ]
    for variant in design.variants:
        kinds = {name: member.name for name, member in variant.members.items()} | {variant.name: "ensemble"}
        rows += [(name, kind, variant.covariate_set, variant.ensemble.lag) for name, kind in kinds.items()]
    table = pd.DataFrame(rows, columns=["model_id", "kind", "covariate_set", "lag"])
    return table.astype({"lag": "Int64"}).set_index("model_id").loc[design.names]


def _fit_rows(comparison: Comparison, history: History) -> list[dict[str, object]]:
    fits = {name: fit for (name, place), fit in comparison.fits.items() if place == history.location}
    # A longer lag fits fewer periods, so errors are compared on those that every variant fits.
    crossed = [fits[variant.name].fitted for variant in comparison.design.variants if variant.name in fits]
    shared = np.isfinite([history.target, *crossed]).all(axis=0)
    rows = []
    for name, fit in fits.items():
        periods = shared & np.isfinite(fit.fitted)
        if not periods.any():
            continue
        observed, fitted = history.target[periods], fit.fitted[periods]
        relative = np.abs(fitted - observed)[observed > 0] / observed[observed > 0]
        figures = {
            "n": int(periods.sum()),
            "aic": fit.statistics.get("aic", np.nan),
            "sigma2": fit.statistics.get("sigma2", np.mean((np.log1p(fitted) - np.log1p(observed)) ** 2)),
            "rmse": np.sqrt(np.mean((fitted - observed) ** 2)),
            "median_ape": 100 * np.median(relative) if len(relative) else np.nan,
        }
        rows.append({"model_id": name, "location": history.location, **figures})
    return rows


def fit_table(comparison: Comparison) -> pd.DataFrame:
    """One row per model and location. `rank` orders the variants by their fit, and the first are `selected`."""
    rows = [row for history in comparison.training.histories for row in _fit_rows(comparison, history)]
    figures = pd.DataFrame(rows, columns=["model_id", "location", *FIT_FIGURES])
    table = (
        model_table(comparison.design).reset_index().merge(figures.astype(dict.fromkeys(FIT_FIGURES, float)))
    )
    variants = (
        table[table["kind"] == "ensemble"]
        .groupby("model_id")
        .agg(places=("n", "size"), median_ape=("median_ape", "mean"), rmse=("rmse", "mean"))
        .sort_values(["places", "median_ape", "rmse"], ascending=[False, True, True])
    )
    rank = table["model_id"].map(pd.Series(np.arange(len(variants)) + 1, variants.index)).astype("Int64")
    return table.assign(
        n=table["n"].astype(int), rank=rank, selected=rank.le(SELECTED).fillna(False).astype(bool)
    )


def held_out_totals(comparison: Comparison) -> Scored:
    """The forecasts of the whole held-out stretch, made where training ends."""
    keys = comparison.backtest.scored.keys
    # Only the first origin has an outcome at the last horizon.
    return comparison.backtest.scored.where(
        (keys["target"] == "total") & (keys["horizon"] == comparison.backtest.horizon)
    )


def totals_table(comparison: Comparison) -> pd.DataFrame:
    """One row per model and location whose total is known. A model that failed has blank figures."""
    totals = held_out_totals(comparison)
    keys = totals.keys[["model_id", "location", "reference_date", "target_end_date"]]
    points = {name: totals.forecasts.at(level) for name, level in SUMMARY_LEVELS.items()}
    error = (
        100 * (points["median"] - totals.observed) / np.where(totals.observed == 0, np.nan, totals.observed)
    )
    return keys.astype({"model_id": object, "location": object}).assign(
        observed=totals.observed, **points, percent_error=error, wis=totals.each["wis"].to_numpy()
    )
