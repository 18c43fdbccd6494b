"""The tables of the comparison's report."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from longcast._core.counts import CASES, Counts
from longcast._forecasting.evaluation.comparison_design import IN_THE_PAPER
from longcast.reports.formatting import UNKNOWN, capitalised, counted, fixed, percent, whole
from longcast.reports.page import Table

MAX_HORIZONS = 6


def _percent(value: float, signed: bool = False) -> str:
    return ("+" if signed and value > 0 else "") + percent(value / 100, 1)


def _amount(value: float) -> str:
    return fixed(value, 0 if value >= 100 else 1 if value >= 1 else 3)


def shown_horizons(longest: int) -> list[int]:
    return np.unique(np.linspace(1, longest, MAX_HORIZONS).round().astype(int)).tolist()


def _marked(model: str, selected: Sequence[str]) -> str:
    marks = [f"fit no. {selected.index(model) + 1}"] if model in selected else []
    marks += ["in the paper"] if model in IN_THE_PAPER else []
    return f"{model} ({'; '.join(marks)})" if marks else model


def summary(scores: pd.DataFrame, totals: pd.DataFrame, selected: Sequence[str]) -> Table:
    """Tabulate the test. Both frames are by model."""
    rows = [
        [
            _marked(model, selected),
            fixed(row.relative_wis),
            _percent(row.median_ape),
            percent(row.coverage_90, 0),
            _percent(totals["percent_error"].get(model, np.nan), signed=True),
            whole(row.n_failed),
        ]
        for model, row in scores.iterrows()
    ]
    headers = ["Model", "Relative WIS", "Median APE", "90% held", "Error of total", "Failed"]
    caption = (
        "Scores are of the rolling forecasts of single periods. The total was forecast once, where training "
        "ends. The variants with a number were selected by their training fit."
    )
    return Table(
        headers,
        rows,
        caption,
        strong=[i for i, name in enumerate(scores.index) if name in selected],
        order="Best first",
    )


def by_horizon(rows: pd.DataFrame, overall: pd.DataFrame, score: str, unit: str) -> Table:
    grid = rows.pivot(index="model_id", columns="horizon", values=score)
    horizons = [horizon for horizon in shown_horizons(grid.columns.max()) if horizon in grid]
    name, show = ("WIS", _amount) if score == "wis" else ("Median APE", _percent)
    cells = [
        [model, show(overall[score][model]), *map(show, grid.loc[model, horizons])] for model in overall.index
    ]
    caption = (
        f"{name}, by {unit}s ahead. The furthest horizon has one forecast a location, the one before it two."
    )
    return Table([name, "All", *map(str, horizons)], cells, caption, order="Best first")


def totals(by_model: pd.DataFrame, noun: str) -> Table:
    ordered = by_model.loc[(by_model["median"] - by_model["observed"]).abs().sort_values(kind="stable").index]
    rows = [
        [
            model,
            whole(row["median"]),
            _percent(row.percent_error, signed=True),
            f"{whole(row.lower_90)} to {whole(row.upper_90)}" if np.isfinite(row["median"]) else UNKNOWN,
        ]
        for model, row in ordered.iterrows()
    ]
    observed = ["What happened", whole(by_model["observed"].iloc[0]), "", ""]
    caption = f"{capitalised(noun)}. totals.csv has every model and location."
    return Table(
        ["Model", "Total", "Error", "90% range"],
        [observed, *rows],
        caption,
        strong=[0],
        order="Closest first",
    )


def fit(table: pd.DataFrame) -> Table:
    keys, figures = ["covariate_set", "lag"], ["sigma2", "rmse", "median_ape", "rank", "selected"]
    variants = table[table["kind"] == "ensemble"].groupby(keys, sort=False)[figures].mean()
    aic = table[table["kind"] == "arima"].groupby(keys)["aic"].mean()
    rows = [
        [
            name,
            str(lag),
            whole(row["rank"]),
            _percent(row.median_ape),
            _amount(row.rmse),
            fixed(row.sigma2, 4),
            fixed(aic.get((name, lag), np.nan), 1),
        ]
        for (name, lag), row in variants.iterrows()
    ]
    places = table["location"].nunique()
    averaged = f", averaged over {counted(places, 'location')}" if places > 1 else ""
    caption = (
        f"One-step fits{averaged}. Errors are those of "
        "the mean of the three models, on the periods that every variant fits; sigma² is on the log scale. AIC is "
        "ARIMA's, and compares only models fitted to the same periods. fit.csv has each model."
    )
    headers = ["Covariates", "Lag", "Rank", "Median APE", "RMSE", "sigma²", "AIC"]
    return Table(headers, rows, caption, strong=np.flatnonzero(variants["selected"]).tolist())


def baselines(table: pd.DataFrame) -> list[Table]:
    """Tabulate the share and delay of each model that has them, if any does."""
    figures = table.dropna(subset="share").groupby("model_id", sort=False)[["share", "delay_days"]].median()
    rows = [[model, percent(row.share), whole(row.delay_days)] for model, row in figures.iterrows()]
    caption = "In the median location, where training ends. The paper's cohort gave 22%, and about 150 days."
    return [Table(["Model", "Share of cases", "Mean delay in days"], rows, caption)] if rows else []


def case_mix(counts: Counts, origin: pd.Period, last: pd.Period) -> Table:
    """Tabulate each stratum's share of its factor's cases, in the training and the held-out periods."""
    stretches = (counts.periods <= origin, (counts.periods > origin) & (counts.periods <= last))
    factors: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for name, values in counts.series.items():
        if name.startswith(f"{CASES}.") and np.nansum(values) > 0:
            factor, _, level = name.removeprefix(f"{CASES}.").partition(".")
            factors[factor][level] = [np.nansum(values[:, periods]) for periods in stretches]
    rows = []
    everyone = [
        np.nansum(counts.series[CASES][:, part]) if CASES in counts.series else 0 for part in stretches
    ]
    for factor, levels in factors.items():
        # The table may lack some of a factor's levels.
        sums = np.fmax(np.sum([*levels.values()], axis=0), everyone)
        for level, cases in levels.items():
            shares = [
                percent(part / total, 1) if total else UNKNOWN
                for part, total in zip(cases, sums, strict=True)
            ]
            rows.append([factor.replace("_", " "), level.replace("_", " "), *shares])
    return Table(["Factor", "Level", "Training", "Held out"], rows, "Shares of the cases.", labels=2)
