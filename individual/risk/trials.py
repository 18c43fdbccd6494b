"""The paper's evaluation: many random splits of the people, with new forests for each."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from longcast._core.options import Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._core.seeds import generator
from longcast._individual.learning.baseline import BASELINE, predict_from_traits
from longcast._individual.learning.forest import BinnedFeatures, Forest, ForestSettings
from longcast._individual.learning.metrics import Ranking, confusion
from longcast._individual.learning.splits import Split, holdout
from longcast._individual.risk.classifier import PlattScaling, fit
from longcast._individual.risk.dataset import Dataset
from longcast._individual.risk.selection import FeaturePlan

COMPARED = ("combined", "symptoms", "heart_rate")
AREAS = ("roc_auc", "pr_auc")
TEST_SHARE = 0.3
TRIALS_PER_TASK = 20


@dataclass(frozen=True)
class TrialDesign:
    """The same people, with each model's features."""

    data: Mapping[str, BinnedFeatures]
    features: Mapping[str, tuple[str, ...]]
    held_aside: np.ndarray
    settings: ForestSettings
    seed: int
    traits: np.ndarray | None = None  # age and sex

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        plan: FeaturePlan,
        models: list[str],
        seed: int,
        traits: np.ndarray | None = None,
    ) -> "TrialDesign":
        features = {name: plan.forests[name] for name in models}
        data = {
            model: BinnedFeatures.of(dataset.features[list(names)].to_numpy(), dataset.labels)
            for model, names in features.items()
        }
        return cls(data, features, dataset.people.index.isin(plan.held_aside), plan.settings, seed, traits)

    @property
    def labels(self) -> np.ndarray:
        return self.data["heart_rate"].labels

    def split(self, trial: int) -> Split:
        """Split the people for one trial.

        Those who chose the features always train; the test side is 30% of everyone, from the rest.
        """
        free, rng = np.flatnonzero(~self.held_aside), generator(self.seed, "split", trial)
        test = free[holdout(free, self.labels[free], TEST_SHARE * len(self.labels) / len(free), rng).test]
        return Split(np.setdiff1d(np.arange(len(self.labels)), test), test)

    def fit(self, model: str, trial: int, train: np.ndarray) -> tuple[Forest, PlattScaling]:
        rng = generator(self.seed, "trial", model, trial)
        return fit(self.data[model], train, self.held_aside, self.settings, rng)

    def predict(self, model: str, trial: int, train: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        """Return everyone's risk from a model fitted to `train`, its threshold, and its features' importances."""
        if model == BASELINE and self.traits is not None:
            risks = predict_from_traits(self.traits, self.labels, train)
            return risks, Ranking(self.labels[train], risks[train]).best_f1_threshold, np.empty(0)
        forest, calibration = self.fit(model, trial, train)
        risks = calibration.risks(forest.votes(self.data[model].values)[0])
        return risks, calibration.threshold, forest.importances(len(self.features[model]))


@dataclass
class TrialResults:
    """One model's trials. The lists have an entry for each."""

    risk_sums: np.ndarray  # each person's, over the trials that tested them
    times_tested: np.ndarray
    figures: list[dict[str, float]] = field(default_factory=list)
    roc: list[np.ndarray] = field(default_factory=list)
    pr: list[np.ndarray] = field(default_factory=list)
    importances: list[np.ndarray] = field(default_factory=list)

    def extend(self, later: "TrialResults") -> None:
        for name, value in vars(later).items():
            setattr(self, name, getattr(self, name) + value)


def _run_some(design: TrialDesign, trials: range) -> dict[str, TrialResults]:
    labels, models = design.labels, [*design.data, *([] if design.traits is None else [BASELINE])]
    outcomes = {model: TrialResults(np.zeros(len(labels)), np.zeros(len(labels))) for model in models}
    for trial in trials:
        train, test = design.split(trial)
        for model, outcome in outcomes.items():
            risks, threshold, importances = design.predict(model, trial, train)
            trained, tested = Ranking(labels[train], risks[train]), Ranking(labels[test], risks[test])
            cells = confusion(labels[test], risks[test] >= threshold)
            outcome.figures.append(
                {
                    **{area: getattr(tested, area) for area in AREAS},
                    **{f"train_{area}": getattr(trained, area) for area in AREAS},
                    "brier": float(np.mean((risks[test] - labels[test]) ** 2)),
                    "threshold": threshold,
                    "sensitivity": cells.sensitivity,
                    "specificity": cells.specificity,
                    **asdict(cells),
                }
            )
            outcome.roc.append(tested.roc_curve())
            outcome.pr.append(tested.pr_curve())
            outcome.importances.append(importances)
            outcome.risk_sums[test] += risks[test]
            outcome.times_tested[test] += 1
    return outcomes


def run_trials(
    design: TrialDesign, count: int, workers: Workers | None = None, progress: Progress | None = None
) -> dict[str, TrialResults]:
    tasks = [range(start, min(start + TRIALS_PER_TASK, count)) for start in range(0, count, TRIALS_PER_TASK)]
    results = parallel_map(partial(_run_some, design), tasks, workers, progress)
    outcomes = next(results)
    for later in results:
        for model, outcome in outcomes.items():
            outcome.extend(later[model])
    return outcomes


def trial_table(outcomes: Mapping[str, TrialResults]) -> pd.DataFrame:
    tables = {model: pd.DataFrame(outcome.figures) for model, outcome in outcomes.items()}
    return pd.concat(tables, names=["model", "trial"]).reset_index()


def _spread(values: pd.Series, name: str) -> dict[str, float]:
    """Return the range of 95% of the trials, and the paper's 95% interval, which is that of their mean."""
    lower, upper = values.quantile([0.025, 0.975])
    figures = {"": values.mean(), "_lower": lower, "_upper": upper, "_mean_margin": 1.96 * values.sem()}
    return {name + suffix: figure for suffix, figure in figures.items()}


def margin_of_error(values: pd.Series) -> float:
    """Return half the 95% interval for other people like these (Nadeau and Bengio's corrected t-test).

    The trials share their people, so more of them narrow it only a little.
    """
    variance = values.var() * (1 / len(values) + TEST_SHARE / (1 - TEST_SHARE))
    return float(stdtrit(len(values) - 1, 0.975) * np.sqrt(variance))


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each model: means over the trials, with the spread of both areas."""
    rows = [
        {"model": model, **_spread(own["roc_auc"], "roc_auc"), **_spread(own["pr_auc"], "pr_auc")}
        | own.drop(columns=["model", "trial"]).mean().to_dict()
        for model, own in trials.groupby("model", sort=False)
    ]
    return pd.DataFrame(rows)


def paired_differences(trials: pd.DataFrame) -> pd.DataFrame:
    """Return one model's areas minus another's on the same split."""
    areas = trials.pivot(index="trial", columns="model", values=list(AREAS))
    rows = []
    for model, other in combinations(trials["model"].unique(), 2):
        for area in AREAS:
            gain = areas[area][model] - areas[area][other]
            rows.append(
                (model, other, area, *_spread(gain, "").values(), (gain > 0).mean(), margin_of_error(gain))
            )
    columns = [
        "model",
        "minus",
        "metric",
        "difference",
        "lower",
        "upper",
        "mean_margin",
        "share_ahead",
        "margin_95",
    ]
    return pd.DataFrame(rows, columns=columns)


def importance_table(design: TrialDesign, outcomes: Mapping[str, TrialResults]) -> pd.DataFrame:
    tables = {
        model: pd.DataFrame(outcome.importances, columns=design.features[model])
        .agg(["mean", "std"])
        .T.set_axis(["importance", "sd"], axis=1)
        .sort_values("importance", ascending=False, kind="stable")
        for model, outcome in outcomes.items()
        if model in design.features
    }
    return pd.concat(tables, names=["model", "feature"]).reset_index()
