"""A leaderboard: models ranked on one target, and whether the gaps between them are more than noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._forecasting.evaluation.scoring import PARTS, Scored
from longcast._forecasting.evaluation.significance import beyond_noise, noise_factors
from longcast.reports.formatting import UNKNOWN, fixed, percent, whole
from longcast.reports.page import Table

MAX_MODEL_COLUMNS = 4
MAX_ROWS = 30


def _amount(value: float) -> str:
    return fixed(value, 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 4)


@dataclass(frozen=True)
class Board:
    title: str
    scored: Scored  # one target, without the sum over locations beside its parts
    baseline: str | None
    seed: int

    @cached_property
    def scale(self) -> str | None:
        """The baseline, if it forecast this target."""
        made = self.scored.keys["model_id"][self.scored.each["wis"].notna()]
        return self.baseline if (made == self.baseline).any() else None

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By model, best first. In a tie the baseline leads, since nothing has beaten it."""
        scores = self.scored.table(baseline=self.scale).set_index("model_id")
        scores = scores.assign(rival=scores.index != self.scale, absent=scores["n"] == 0)
        return scores.sort_values(["absent", "relative_skill", "wis", "rival"], kind="stable")

    @property
    def leader(self) -> str:
        return str(self.scores.index[0])

    @cached_property
    def comparable(self) -> bool:
        """Whether any two models made the same forecast."""
        return bool((np.isfinite(self.scored.by_task(self.scored.comparable_wis)).sum(axis=1) > 1).any())

    @property
    def challengers(self) -> list[str]:
        """The models that made forecasts, best first; the baseline only if it is alone."""
        return list(self.scores.index[self.scores["rival"] & ~self.scores["absent"]]) or [self.leader]

    @cached_property
    def noise(self) -> pd.Series:
        """Of each model's WIS relative to the baseline's."""
        return noise_factors(self.scored, self.scale or self.leader, self.seed)

    @cached_property
    def standings(self) -> dict[str, str]:
        """Each model beside the leader."""
        own_scale = self.leader == (self.scale or self.leader)
        factors = self.noise if own_scale else noise_factors(self.scored, self.leader, self.seed)
        skill = self.scores["relative_skill"]

        def standing(model: str) -> str:
            if self.scores["absent"][model]:
                return "no forecasts"
            if not self.comparable:
                return UNKNOWN
            if model == self.leader:
                return "leads"
            if self.scores["wis"][model] > 0 and self.scores["wis"][self.leader] == 0:
                return "behind"
            if np.isnan(skill[model]) or np.isnan(factors[model]):
                return "too few origins to tell"
            clear = beyond_noise(skill[model] / skill[self.leader], factors[model])
            return "behind" if clear else "within noise"

        return {model: standing(model) for model in self.scores.index}

    def _range(self, model: str) -> str:
        ratio, factor = self.scores["relative_wis"][model], self.noise[model]
        if self.scale in (None, model) or not np.isfinite(ratio * factor):
            return UNKNOWN
        return f"{fixed(ratio / factor)}–{fixed(ratio * factor)}"

    def table(self) -> Table:
        rows = [
            [
                model,
                self.standings[model],
                fixed(row.relative_wis),
                self._range(model),
                percent(row.coverage_50, 0),
                percent(row.coverage_90, 0),
                whole(row.n_failed),
            ]
            for model, row in self.scores.iterrows()
        ]
        headers = ["Model", "Standing", "Relative WIS", "95% range", "50% held", "90% held", "Failed"]
        caption = f"Lower relative WIS is better, and {self.scale or 'the average model'} scores 1."
        return Table(headers, rows, caption, labels=2, strong=[0])

    def details(self) -> Table:
        rows = [
            [
                model,
                whole(row.n),
                *(_amount(row[name]) for name in ("wis", *PARTS)),
                fixed(row.bias),
                *(percent(row[name] / 100, 0) for name in ("mape", "median_ape", "percent_error")),
            ]
            for model, row in self.scores.iterrows()
        ]
        headers = [
            "Model",
            "Scored",
            "WIS",
            "Too high",
            "Too low",
            "Width",
            "Bias",
            "MAPE",
            "Median APE",
            "Error of sum",
        ]
        zeros = self.scores["n_zero"].max()
        caption = f"MAPE and median APE leave out outcomes of zero ({whole(zeros)} here)." if zeros else ""
        return Table(headers, rows, caption)

    def split(self, column: str, header: str) -> Table:
        """Relative WIS and 90% coverage of the best models, for each value of a task column."""
        models = self.challengers[:MAX_MODEL_COLUMNS]
        scores = self.scored.table([column], self.scale).dropna(subset=column)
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
