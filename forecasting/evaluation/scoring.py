"""Scores of quantile forecasts, as scoringutils defines them.

scoringrules lacks the parts of WIS and takes five seconds to import, so the tests hold these sums to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.tables import without_categories
from longcast._forecasting.evaluation.quantiles import SUMMARY_LEVELS, Quantiles, group_numbers
from longcast._forecasting.evaluation.significance import Ranking, log_skill, pairwise_totals

COVERAGES = (50.0, 90.0)
PARTS = ("overprediction", "underprediction", "dispersion")
SAMPLE_SCORES = ("crps", "energy_score")
BY_ALIASES = {
    "origin": "reference_date",
    "origin_date": "reference_date",
    "forecast_date": "reference_date",
    "target_type": "target",
    "model": "model_id",
}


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


def check_coverages(percents: Sequence[float]) -> None:
    for percent in percents:
        if not 0 < percent < 100:
            raise InputError(
                f"{option('coverage')} is {percent:g}. Give a percentage above 0 and below 100, such as 80."
            )


def covered(forecasts: Quantiles, observed: np.ndarray, percent: float) -> np.ndarray:
    """Return 1 where the central interval holds the outcome, ends included; NaN without that interval."""
    lower, upper = forecasts.at(0.5 - percent / 200), forecasts.at(0.5 + percent / 200)
    return np.where(np.isnan(lower + upper + observed), np.nan, (lower <= observed) & (observed <= upper))


def pit(forecasts: Quantiles, observed: np.ndarray) -> np.ndarray:
    """Return the level at which each outcome lies: interpolated, and the middle of a tie or of an outer tail."""
    values, outcome = forecasts.values, observed[:, None]
    levels = np.broadcast_to(forecasts.levels, values.shape)
    low, high = (
        values.max(1, where=values <= outcome, initial=-np.inf),
        values.min(1, where=values >= outcome, initial=np.inf),
    )
    # Among tied quantiles these two swap sides, which leaves their middle where it is.
    below, above = (
        levels.max(1, where=values <= outcome, initial=0),
        levels.min(1, where=values >= outcome, initial=1),
    )
    between = np.isfinite(high - low) & (high > low)
    along = np.divide(observed - low, high - low, out=np.full(len(low), 0.5), where=between)
    return np.where(np.isnan(forecasts.at(0.5)), np.nan, below + along * (above - below))


def on_scale(values: np.ndarray, scale: str) -> np.ndarray:
    """Return the values that scores are taken of. On the log scale, one below zero counts as zero."""
    return np.log1p(np.maximum(values, 0)) if scale == "log" else values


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


def unshared_levels(forecasts: Quantiles) -> np.ndarray:
    """Return forecast × level: those that it gives and another forecast of its target lacks."""
    given = np.isfinite(forecasts.values)
    made, targets = given.any(axis=1), pd.factorize(forecasts.keys["target"])[0]
    if given[made].all():
        return np.zeros_like(given)
    shared = np.array([given[made & (targets == i)].all(axis=0) for i in range(targets.max() + 1)])
    return given & ~shared[targets]


def _scores(forecasts: Quantiles, observed: np.ndarray, scale: str) -> pd.DataFrame:
    values, outcomes = on_scale(forecasts.values, scale), on_scale(observed, scale)
    parts, unshared = wis_parts(values, forecasts.levels, outcomes), unshared_levels(forecasts)
    shared = (
        wis_parts(np.where(unshared, np.nan, values), forecasts.levels, outcomes) if unshared.any() else parts
    )
    error = forecasts.at(0.5) - observed
    return pd.DataFrame(
        {
            "observed": observed,
            "wis": parts.sum(axis=0),
            # WIS changes with the set of levels, so models are compared on those that they all give.
            "comparable_wis": shared.sum(axis=0),
            **dict(zip(PARTS, parts, strict=True)),
            "bias": bias(forecasts, observed),
            "error": error,
            "ae_median": np.abs(on_scale(forecasts.at(0.5), scale) - outcomes),
            "ape": 100 * np.abs(error / np.where(observed == 0, np.nan, observed)),
        }
    )


@dataclass(frozen=True)
class Scored:
    """Forecasts beside their known outcomes and their scores. One without any values is a failure."""

    forecasts: Quantiles
    each: pd.DataFrame  # `observed` and the scores, by forecast

    @classmethod
    def of(
        cls, forecasts: Quantiles, observed: np.ndarray, scale: str = "natural", **more: np.ndarray
    ) -> "Scored":
        """Score the forecasts whose outcome is known. `more` are any of `SAMPLE_SCORES`, by forecast."""
        known = np.flatnonzero(np.isfinite(observed))
        forecasts = forecasts if len(known) == len(observed) else forecasts.take(known)
        more = {name: scores[known] for name, scores in more.items()}
        return cls(forecasts, _scores(forecasts, observed[known], scale).assign(**more))

    @property
    def keys(self) -> pd.DataFrame:
        return self.forecasts.keys

    @property
    def observed(self) -> np.ndarray:
        return self.each["observed"].to_numpy()

    def __len__(self) -> int:
        return len(self.each)

    def where(self, kept: np.ndarray | pd.Series) -> "Scored":
        rows = np.flatnonzero(kept)
        if len(rows) == len(self):
            return self
        return Scored(self.forecasts.take(rows), self.each.take(rows).reset_index(drop=True))

    @cached_property
    def is_sum(self) -> np.ndarray:
        """The rows of location `all`, where it stands beside its own parts."""
        summed = (
            np.asarray(self.keys["location"] == ALL) if "location" in self.keys else np.zeros(len(self), bool)
        )
        return summed & ~summed.all()

    @property
    def parts(self) -> "Scored":
        """Without the sum over locations, which is never pooled with its own parts."""
        return self.where(~self.is_sum)

    @cached_property
    def tasks(self) -> np.ndarray:
        """A number for what each row forecasts, which models share."""
        return group_numbers(self.keys, self.keys.columns.drop("model_id"))

    @cached_property
    def models(self) -> pd.Index:
        return pd.Index(list(self.keys["model_id"].unique()))

    def by_task(self, score: str = "comparable_wis") -> np.ndarray:
        """Arrange a score as task × model, NaN where a model made no forecast."""
        grid = np.full((self.tasks.max() + 1, len(self.models)), np.nan)
        grid[self.tasks, self.models.get_indexer(self.keys["model_id"])] = self.each[score]
        return grid

    def joined(self) -> pd.DataFrame:
        """Return each forecast that was made, with its outcome, its main quantiles and its scores."""
        points = {name: self.forecasts.at(level) for name, level in SUMMARY_LEVELS.items()}
        scores = self.each.drop(columns=["observed", "comparable_wis", "error"])
        found = {"observed": self.observed, **points, "pit": pit(self.forecasts, self.observed)}
        table = pd.DataFrame({**without_categories(self.keys), **found, **scores}, copy=False)
        return table.dropna(subset="wis", ignore_index=True)

    def table(
        self, by: Sequence[str] = (), baseline: str | None = "flat", coverages: Sequence[float] = ()
    ) -> pd.DataFrame:
        """Summarise by model, target and whatever `by` adds."""
        return self._grouped(by).table(baseline, list(dict.fromkeys([*COVERAGES, *coverages])))

    def pairwise(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """Return each model's WIS over each other's, on the `n` forecasts that both made."""
        return self._grouped(by).pairwise()

    def _grouped(self, by: Sequence[str]) -> "_Groups":
        columns = grouping(by, list(self.keys))
        return _Groups(self if "location" in columns else self.parts, columns)


class _Groups:
    """Scored forecasts, split by some of their task columns."""

    def __init__(self, scored: Scored, columns: list[str]) -> None:
        self.scored, self.columns, self.wis = scored, columns, scored.by_task()
        rows = np.empty(len(self.wis), int)
        rows[scored.tasks] = np.arange(len(scored))
        self.tasks = scored.keys.take(rows).reset_index(drop=True)
        self.of_task = group_numbers(self.tasks, columns)
        self.keys = without_categories(
            self.tasks[columns].take(np.unique(self.of_task, return_index=True)[1])
        )

    def _ranking(self, scores: np.ndarray) -> Ranking:
        days = self.tasks.reindex(columns=["reference_date", "target_end_date"]).astype("datetime64[ns]")
        origins = days["reference_date"].groupby(self.of_task).rank("dense").fillna(1).to_numpy(int) - 1
        reach = (days["target_end_date"] - days["reference_date"]).dt.days.groupby(self.of_task).max()
        spacing = days["reference_date"].drop_duplicates().sort_values().diff().dt.days.quantile(0.5)
        # Months differ in length, so a reach of six can be a little over six spacings.
        return Ranking.of(
            scores, self.of_task, origins, np.fmax(1, np.ceil(reach.to_numpy() / spacing - 0.25))
        )

    def _relative(self, logs: np.ndarray, baseline: str | None) -> np.ndarray:
        """Scale log skill (... × model) to the baseline's. It is undefined where that is absent or perfect."""
        models = self.scored.models
        reference = (
            0 if baseline is None else logs[..., [models.get_loc(baseline)]] if baseline in models else np.nan
        )
        with np.errstate(invalid="ignore"):
            ratios = np.exp(logs - reference)
        return np.where(np.isfinite(ratios), ratios, np.nan)

    def _mean_over_locations(self, baseline: str | None) -> np.ndarray:
        places = group_numbers(self.tasks, list({*self.columns, "location"} & set(self.tasks)))
        ratios = self._relative(log_skill(pairwise_totals(self.wis, places)), baseline)
        logs = pd.DataFrame(np.log(np.where(ratios > 0, ratios, np.nan)))
        return np.exp(logs.groupby(self.of_task[np.unique(places, return_index=True)[1]]).mean().to_numpy())

    def _comparisons(self, baseline: str | None) -> dict[str, np.ndarray]:
        """Return the figures that set models against each other, each as group × model."""
        models = self.scored.models
        # With the baseline first, it leads in a tie: nothing has beaten it.
        order = np.argsort(models != baseline, kind="stable")
        ranking, back = self._ranking(self.wis[:, order]), np.argsort(order)
        skill = ranking.log_skill[:, back]
        relative, margin = self._relative(skill, baseline), ranking.margin(np.zeros(len(skill), int))[:, back]
        margin[:, (models == baseline) | (baseline not in models)] = np.nan
        errors = log_skill(pairwise_totals(self.scored.by_task("ae_median"), self.of_task))
        return {
            "relative_wis": relative,
            "relative_ae": self._relative(errors, baseline),
            "relative_skill": self._relative(skill, None),
            "relative_wis_geomean": self._mean_over_locations(baseline),
            "relative_wis_lower": relative * np.exp(-margin),
            "relative_wis_upper": relative * np.exp(np.minimum(margin, 99)),
            "standing": ranking.standings[:, back].astype(object),
            "detectable_gap": ranking.detectable[:, back],
        }

    def table(self, baseline: str | None, coverages: list[float]) -> pd.DataFrame:
        scored, each = self.scored, self.scored.each
        cell = (
            scored.models.get_indexer(scored.keys["model_id"]) * len(self.keys) + self.of_task[scored.tasks]
        )
        made = each["wis"].notna()
        hits = {f"coverage_{one:g}": covered(scored.forecasts, scored.observed, one) for one in coverages}
        rows = each.assign(**hits, zero=made & (scored.observed == 0), observed=each["observed"].where(made))
        cells = rows.groupby(cell)
        means, n, sent = cells.mean(), cells["wis"].count(), cells.size()
        model, group = np.divmod(means.index.to_numpy(), len(self.keys))
        compared = {name: grid[group, model] for name, grid in self._comparisons(baseline).items()}
        figures = {
            "n": n,
            "n_failed": sent - n,
            "n_zero": cells["zero"].sum(),
            **{name: means[name] for name in ("wis", *PARTS)},
            "relative_wis": compared.pop("relative_wis"),
            **{name: means[name] for name in ("bias", *hits)},
            "mape": means["ape"],
            "median_ape": cells["ape"].median(),
            "percent_error": 100 * means["error"] / means["observed"].replace(0, np.nan),
            "ae_median": means["ae_median"],
            **compared,
            "n_missing": np.bincount(self.of_task)[group] - sent,
            **{name: means[name] for name in SAMPLE_SCORES if name in means},
        }
        return self._labelled(model, group, figures)

    def pairwise(self) -> pd.DataFrame:
        # Each is model × group × rival.
        own, theirs, shared = np.stack(list(pairwise_totals(self.wis, self.of_task))).transpose(1, 3, 2, 0)
        model, group, rival = met = np.nonzero(shared)
        ratios = np.divide(own, theirs, out=np.where(own == theirs, 1, np.inf), where=theirs > 0)
        figures = {
            "against": self.scored.models[rival],
            "n": shared[met].astype(int),
            "wis_ratio": ratios[met],
        }
        return self._labelled(model, group, figures)

    def _labelled(self, model: np.ndarray, group: np.ndarray, figures: dict[str, Any]) -> pd.DataFrame:
        columns = {"model_id": self.scored.models[model], **self.keys.take(group), **figures}
        return pd.DataFrame({name: np.asarray(values) for name, values in columns.items()})
