"""A leaderboard: models ranked on one target, and whether the gaps between them are more than noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._forecasting.evaluation.scoring import Scored
from longcast._forecasting.evaluation.significance import LEADS, WITHIN_NOISE
from longcast.reports.formatting import UNKNOWN, fixed, percent, whole
from longcast.reports.page import Table

MAX_MODEL_COLUMNS = 4
MAX_ROWS = 30
MAX_PAIRED = 8

LACKING = {"n_failed": "Failed", "n_missing": "Not sent"}
AMOUNTS = {
    "wis": "WIS",
    "overprediction": "Too high",
    "underprediction": "Too low",
    "dispersion": "Width",
    "crps": "CRPS",
    "energy_score": "Energy score",
}
PERCENTS = {"mape": "MAPE", "median_ape": "Median APE", "percent_error": "Error of sum"}


def _range(lower: float, upper: float) -> str:
    return f"{fixed(lower)}–{fixed(upper)}" if np.isfinite(lower) else UNKNOWN


def _amount(value: float) -> str:
    return fixed(value, 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 4)


@dataclass(frozen=True)
class Board:
    title: str
    scored: Scored  # one target, without the sum over locations beside its parts
    baseline: str | None

    @cached_property
    def reference(self) -> str | None:
        """The baseline, if it forecast this target."""
        made = self.scored.keys["model_id"][self.scored.each["wis"].notna()]
        return self.baseline if (made == self.baseline).any() else None

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By model, best first."""
        scores = self.scored.table(baseline=self.reference).set_index("model_id")
        scores = scores.assign(absent=scores["n"] == 0, follows=scores["standing"] != LEADS)
        return scores.sort_values(["absent", "follows", "relative_skill", "wis"], kind="stable")

    @property
    def leader(self) -> str | None:
        """None unless some two models made the same forecast."""
        return None if self.scores["follows"].all() else str(self.scores.index[0])

    @property
    def made(self) -> list[str]:
        """The models that made forecasts, best first."""
        return list(self.scores.index[~self.scores["absent"]])

    @property
    def challengers(self) -> list[str]:
        """The same without the baseline, unless it is alone."""
        return [model for model in self.made if model != self.reference] or self.made

    def table(self) -> Table:
        scores = self.scores
        columns = {
            "Model": scores.index,
            "Standing": scores["standing"].replace("", UNKNOWN).mask(scores["absent"], "no forecasts"),
            "Relative WIS": scores["relative_wis"].map(fixed),
            "95% range": map(_range, scores["relative_wis_lower"], scores["relative_wis_upper"]),
            "50% held": (percent(share, 0) for share in scores["coverage_50"]),
            "90% held": (percent(share, 0) for share in scores["coverage_90"]),
            **{header: scores[name].map(whole) for name, header in LACKING.items() if scores[name].any()},
        }
        caption = f"Lower relative WIS is better, and {self.reference or 'the average model'} scores 1."
        if len(gaps := scores["detectable_gap"][scores["standing"] == WITHIN_NOISE]):
            gap = gaps.iloc[0]
            size = f"only a gap of {percent(gap, 0)} or more" if gap < 2 else "not even a threefold gap"
            caption += f" Between {self.leader} and {gaps.index[0]}, {size} would have shown in these data."
        rows = list(zip(*columns.values(), strict=True))
        return Table(list(columns), rows, caption, labels=2, strong=[0], order="Best first")

    def pairwise(self) -> Table:
        models = self.made[:MAX_PAIRED]
        ratios = self.scored.pairwise().pivot(index="model_id", columns="against", values="wis_ratio")
        rows = [[model, *map(fixed, ratios.loc[model, models])] for model in models]
        caption = (
            "Each row's WIS over each column's, on the forecasts that both made. pairwise.csv has every pair."
        )
        return Table(["Model", *models], rows, caption, order="Best first")

    def details(self) -> Table:
        scores = self.scores
        columns = {
            "Model": scores.index,
            "Scored": scores["n"].map(whole),
            **{header: scores[name].map(_amount) for name, header in AMOUNTS.items() if name in scores},
            "Relative WIS, places alike": scores["relative_wis_geomean"].map(fixed),
            "Bias": scores["bias"].map(fixed),
            **{header: [percent(one / 100, 0) for one in scores[name]] for name, header in PERCENTS.items()},
        }
        zeros = self.scores["n_zero"].max()
        caption = f"MAPE and median APE leave out outcomes of zero ({whole(zeros)} here)." if zeros else ""
        return Table(list(columns), list(zip(*columns.values(), strict=True)), caption, order="Best first")

    def split(self, column: str, header: str) -> Table:
        """Tabulate the relative WIS and 90% coverage of the best models, for each value of a task column."""
        models = self.challengers[:MAX_MODEL_COLUMNS]
        scores = self.scored.table([column], self.reference).dropna(subset=column)
        cells = {name: scores[scores["model_id"] == name].set_index(column) for name in models}
        best = cells[models[0]]
        caption = (
            f"The scores of {models[0]}."
            if len(models) == 1
            else "Relative WIS (and how often the 90% range held)."
        )
        keys = best.index
        if column != "horizon" and len(keys) > MAX_ROWS:
            ranked = best["relative_wis"].dropna().sort_values(kind="stable")
            caption += (
                f" Relative WIS for {models[0]} was under 1 in {(ranked < 1).sum():,} of {len(ranked):,}. Its best "
                f"and worst are shown; {option('by', column)} puts them all in scores.csv."
            )
            keys = ranked.index[: MAX_ROWS // 3].append(ranked.index[-MAX_ROWS // 3 :]).unique()
        shown = [cells[name].reindex(keys) for name in models]
        columns = (
            _figures(shown[0]) if len(models) == 1 else dict(zip(models, map(_paired, shown), strict=True))
        )
        labels = [f"{key:g}" if isinstance(key, float) else str(key) for key in keys]
        return Table([header, *columns], list(zip(labels, *columns.values(), strict=True)), caption)


def _figures(scores: pd.DataFrame) -> dict[str, list[str]]:
    return {
        "Relative WIS": [fixed(value) for value in scores["relative_wis"]],
        "50% held": [percent(value, 0) for value in scores["coverage_50"]],
        "90% held": [percent(value, 0) for value in scores["coverage_90"]],
        "Median APE": [percent(value / 100, 0) for value in scores["median_ape"]],
    }


def _paired(scores: pd.DataFrame) -> list[str]:
    figures = _figures(scores)
    return [f"{wis} ({held})" for wis, held in zip(figures["Relative WIS"], figures["90% held"], strict=True)]
