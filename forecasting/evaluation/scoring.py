"""Scores of quantile forecasts, as scoringutils defines them.

scoringrules lacks the parts of WIS and takes five seconds to import, so the tests hold these sums to it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.tables import without_categories
from longcast._forecasting.evaluation.quantiles import Quantiles, group_numbers

COVERAGES = (50.0, 90.0)
PARTS = ("overprediction", "underprediction", "dispersion")
BY_ALIASES = {
    "origin": "reference_date",
    "origin_date": "reference_date",
    "forecast_date": "reference_date",
    "target_type": "target",
    "model": "model_id",
}
# Group × model: each model's summed score, and one rival's, over the tasks that both did; and how many.
PairwiseTotals = tuple[np.ndarray, np.ndarray, np.ndarray]


def wis_parts(values: np.ndarray, levels: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return part × forecast, in the order of `PARTS`. Their sum is WIS: twice the mean pinball loss."""
    lower = np.sign(0.5 - levels) / 2 + 0.5  # the median counts half on each side
    excess = np.nan_to_num(values - observed[:, None], copy=False)
    widths = excess @ (np.sign(levels - 0.5) * np.minimum(levels, 1 - levels))
    parts = np.array([np.maximum(excess, 0) @ lower, np.maximum(-excess, 0) @ (1 - lower), widths])
    given = np.isfinite(values).sum(axis=1) * np.isfinite(observed)
    return np.maximum(parts, 0) * 2 / np.where(given, given, np.nan)


def bias(forecasts: Quantiles, observed: np.ndarray) -> np.ndarray:
    """Return the bias: from -1, where every quantile is too low, to 1, where every one is too high."""
    levels = np.broadcast_to(forecasts.levels, forecasts.values.shape)
    below = levels.max(axis=1, where=forecasts.values <= observed[:, None], initial=0)
    above = levels.min(axis=1, where=forecasts.values >= observed[:, None], initial=1)
    side = np.sign(forecasts.at(0.5) - observed)
    return np.abs(side) * (1 - 2 * np.where(side > 0, below, above))


def covered(forecasts: Quantiles, observed: np.ndarray, percent: float) -> np.ndarray:
    """Return 1 where the central interval holds the outcome, ends included; NaN without that interval."""
    if not 0 < percent < 100:
        raise InputError(
            f"{option('coverage')} is {percent:g}. Give a percentage above 0 and below 100, such as 80."
        )
    lower, upper = forecasts.at(0.5 - percent / 200), forecasts.at(0.5 + percent / 200)
    return np.where(np.isnan(lower + upper + observed), np.nan, (lower <= observed) & (observed <= upper))


def pairwise_totals(scores: np.ndarray, groups: np.ndarray) -> Iterator[PairwiseTotals]:
    """Yield the totals against each rival. `scores` is task × model; `groups` count from 0, without gaps."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    made, scores = np.isfinite(scores[order]), np.nan_to_num(scores[order])
    for rival in range(scores.shape[1]):
        both = made & made[:, [rival]]
        own, theirs, shared = (
            np.add.reduceat(both * weight, starts) for weight in (scores, scores[:, [rival]], 1.0)
        )
        yield own, theirs, shared


def skill_from(results: Iterable[PairwiseTotals]) -> np.ndarray:
    """Return the geometric mean of a model's ratios to its rivals, itself included. Lower is better."""
    logs, rivals = np.zeros(1), np.zeros(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        for own, theirs, shared in results:
            logs = logs + np.where(own == theirs, 0, np.log(own / theirs))
            rivals = rivals + (shared > 0)
        # A model that met no other has no standing among them.
        alone = (rivals == 1) & ((rivals > 0).sum(axis=-1, keepdims=True) > 1)
        return np.where(alone, np.nan, np.exp(logs / rivals))


def pairwise_skill(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the relative skill (group × model), comparing each pair on the forecasts that both made."""
    return skill_from(pairwise_totals(scores, groups))


def grouping(by: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Check and return the task columns that a table of scores is split by."""
    names = ["target", *(name if name in columns else BY_ALIASES.get(name, name) for name in by)]
    for name in names:
        if name not in columns:
            known = [column for column in columns if column not in ("model_id", "target")]
            raise InputError(
                f"{option('by')}: there is no '{name}'.{suggestion(name, known)} Choose from {listing(known)}."
            )
    return [name for name in dict.fromkeys(names) if name != "model_id"]


@dataclass(frozen=True)
class Scored:
    """Forecasts beside their known outcomes. One without any values is a failure."""

    forecasts: Quantiles
    observed: np.ndarray

    @classmethod
    def of(cls, forecasts: Quantiles, observed: np.ndarray) -> "Scored":
        """Pair forecasts with outcomes, leaving out the forecasts whose outcome is unknown."""
        return cls(forecasts, observed).where(np.isfinite(observed))

    @property
    def keys(self) -> pd.DataFrame:
        return self.forecasts.keys

    def __len__(self) -> int:
        return len(self.observed)

    def where(self, kept: np.ndarray | pd.Series) -> "Scored":
        rows = np.flatnonzero(kept)
        return self if len(rows) == len(self) else Scored(self.forecasts.take(rows), self.observed[rows])

    @cached_property
    def is_sum(self) -> np.ndarray:
        """The rows of location `all`, where it stands beside its own parts."""
        summed = (
            np.asarray(self.keys["location"] == ALL) if "location" in self.keys else np.zeros(len(self), bool)
        )
        return summed & ~summed.all()

    @cached_property
    def tasks(self) -> np.ndarray:
        """A number for what each row forecasts, which models share."""
        return group_numbers(self.keys, self.keys.columns.drop("model_id"))

    @cached_property
    def each(self) -> pd.DataFrame:
        """The scores of each forecast, beside `keys`."""
        parts = wis_parts(self.forecasts.values, self.forecasts.levels, self.observed)
        error = self.forecasts.at(0.5) - self.observed
        return pd.DataFrame(
            {
                "wis": parts.sum(axis=0),
                **dict(zip(PARTS, parts, strict=True)),
                "bias": bias(self.forecasts, self.observed),
                "error": error,
                "ae_median": np.abs(error),
                "ape": 100 * np.abs(error / np.where(self.observed == 0, np.nan, self.observed)),
            }
        )

    @cached_property
    def unshared_levels(self) -> np.ndarray:
        """Forecast × level: those that it gives and another forecast of its target lacks."""
        given = np.isfinite(self.forecasts.values)
        made, targets = given.any(axis=1), group_numbers(self.keys, ["target"])
        shared = np.array([given[made & (targets == i)].all(axis=0) for i in range(targets.max() + 1)])
        return given & ~shared[targets]

    @cached_property
    def comparable_wis(self) -> np.ndarray:
        """WIS on the levels that all models give, since it changes with the set of levels."""
        if not self.unshared_levels.any():
            return self.each["wis"].to_numpy()
        values = np.where(self.unshared_levels, np.nan, self.forecasts.values)
        return wis_parts(values, self.forecasts.levels, self.observed).sum(axis=0)

    @cached_property
    def models(self) -> pd.Index:
        return pd.Index(list(self.keys["model_id"].unique()))

    def by_task(self, scores: np.ndarray) -> np.ndarray:
        """Arrange scores as task × model, NaN where a model made no forecast."""
        grid = np.full((self.tasks.max() + 1, len(self.models)), np.nan)
        grid[self.tasks, self.models.get_indexer(self.keys["model_id"])] = scores
        return grid

    def per_task(self, values: np.ndarray) -> np.ndarray:
        """Return one value per task, from rows that agree on it."""
        result = np.empty(self.tasks.max() + 1, values.dtype)
        result[self.tasks] = values
        return result

    def scaled(self, skill: np.ndarray, baseline: str | None) -> np.ndarray:
        """Divide skill (... × model) by the baseline's. It is undefined where the baseline is absent or perfect."""
        if baseline is not None:
            reference = skill[..., [self.models.get_loc(baseline)]] if baseline in self.models else np.nan
            with np.errstate(divide="ignore", invalid="ignore"):
                skill = skill / reference
        return np.where(np.isfinite(skill), skill, np.nan)

    def table(
        self, by: Sequence[str] = (), baseline: str | None = "flat", coverages: Sequence[float] = ()
    ) -> pd.DataFrame:
        """Summarise by model, target and whatever `by` adds. `all` is never pooled with its own parts."""
        columns = grouping(by, list(self.keys))
        scored = self if "location" in columns else self.where(~self.is_sum)
        return scored._summary(columns, baseline, list(dict.fromkeys([*COVERAGES, *coverages])))

    def tables(
        self, by: Sequence[str], baseline: str | None, coverages: Sequence[float] = ()
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return `table`, and the same for the sum over locations, which is empty if there is none."""
        scores = self.table(by, baseline, coverages)
        return scores, self.where(self.is_sum).table(
            by, baseline, coverages
        ) if self.is_sum.any() else scores[:0]

    def _summary(self, columns: list[str], baseline: str | None, coverages: list[float]) -> pd.DataFrame:
        groups = group_numbers(self.keys, columns)
        cells, first, cell_of_row = np.unique(
            self.models.get_indexer(self.keys["model_id"]) * (groups.max() + 1) + groups, True, True
        )
        model, group = np.divmod(cells, groups.max() + 1)
        made = self.each["wis"].notna()
        hits = {
            f"coverage_{percent:g}": covered(self.forecasts, self.observed, percent) for percent in coverages
        }
        rows = self.each.assign(
            **hits, zero=made & (self.observed == 0), observed=np.where(made, self.observed, np.nan)
        ).groupby(cell_of_row)
        means, n = rows.mean(), rows["wis"].count()
        task_groups = self.per_task(groups)
        skill = pairwise_skill(self.by_task(self.comparable_wis), task_groups)
        error_skill = pairwise_skill(self.by_task(self.each["ae_median"].to_numpy()), task_groups)
        figures = {
            "n": n,
            "n_failed": np.bincount(task_groups)[group] - n,
            "n_zero": rows["zero"].sum(),
            **{name: means[name] for name in ("wis", *PARTS)},
            "relative_wis": self.scaled(skill, baseline)[group, model],
            **{name: means[name] for name in ("bias", *hits)},
            "mape": means["ape"],
            "median_ape": rows["ape"].median(),
            "percent_error": 100 * means["error"] / means["observed"].replace(0, np.nan),
            "ae_median": means["ae_median"],
            "relative_ae": self.scaled(error_skill, baseline)[group, model],
            "relative_skill": self.scaled(skill, None)[group, model],
        }
        keys = self.keys[["model_id", *columns]].iloc[first].reset_index(drop=True)
        return without_categories(keys).assign(**figures)
