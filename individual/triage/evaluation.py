"""Nested cross-validation on 80% of the groups, and one test on the other 20%."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from longcast._core.options import Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._core.seeds import generator
from longcast._individual.learning.baseline import BASELINE, predict_from_traits
from longcast._individual.learning.metrics import Ranking
from longcast._individual.learning.splits import Split, holdout
from longcast._individual.triage.cases import Cases
from longcast._individual.triage.selection import Selection
from longcast._individual.triage.settings import TriageSettings
from longcast._individual.triage.training import Examples, fit

OUTER_FOLDS = 10
HELD_OUT_SHARE = 0.2
CAPACITIES = (0.025, 0.05, *(tenths / 10 for tenths in range(1, 11)))
SYMPTOM_CAPACITY = 0.3  # the paper's

SplitName = Literal["cv", "test"]


@dataclass(frozen=True)
class Fold:
    rows: np.ndarray
    scores: np.ndarray
    selection: Selection


@dataclass(frozen=True)
class FoldScores:
    """One model's scores for tests that it never saw."""

    settings: TriageSettings
    split: SplitName
    folds: Sequence[Fold]
    all_labels: np.ndarray

    @property
    def key(self) -> dict[str, str]:
        return {"model": self.settings.model, "signals": self.settings.signals, "split": self.split}

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([fold.rows for fold in self.folds])

    @property
    def rankings(self) -> list[Ranking]:
        """Of the folds that hold both results."""
        labels = [self.all_labels[fold.rows] for fold in self.folds]
        return [
            Ranking(y, fold.scores)
            for y, fold in zip(labels, self.folds, strict=True)
            if 0 < y.sum() < len(y)
        ]

    def metrics(self) -> dict[str, object]:
        rankings = self.rankings
        areas = pd.DataFrame(
            [(one.roc_auc, one.pr_auc) for one in rankings], None, ["roc_auc", "pr_auc"], float
        )
        luck = pd.Series(
            [random_pr_auc(one.flagged[-1], one.hits[-1]) for one in rankings], dtype=float
        ).mean()
        counts = {
            "tests": len(self.rows),
            "positives": int(self.all_labels[self.rows].sum()),
            "folds": len(areas),
        }
        return {**self.key, **areas.mean(), **areas.std().add_suffix("_sd"), "random_pr_auc": luck, **counts}

    def chance_of_a_test(self, capacity: float) -> np.ndarray:
        """Return 1 for each of `rows` in the top `capacity`, 0 below it, and a fair share in a tie across it."""
        # Each fold has a model of its own, so places in the fold can be compared where scores can't.
        places = np.concatenate([(rankdata(-fold.scores) - 0.5) / len(fold.scores) for fold in self.folds])
        _, tie, tied = np.unique(places, return_inverse=True, return_counts=True)
        ahead = np.cumsum(tied) - tied
        return ((max(1, round(len(places) * capacity)) - ahead) / tied).clip(0, 1)[tie]


def random_pr_auc(tests: int, positives: float) -> float:
    """Return the mean PR-AUC over all orders. In a small fold it is well above the share of positives."""
    harmonic = (1 / np.arange(1, tests + 1)).sum()
    return float((harmonic + (tests - harmonic) * (positives - 1) / (tests - 1)) / tests)


def main_split(cases: Cases, settings: TriageSettings, seed: int) -> Split:
    """Hold out 20% before the cohort is taken, so that no cohort trains on what another holds out."""
    whole = holdout(cases.groups, cases.labels, HELD_OUT_SHARE, generator(seed, "triage", "held out"))
    in_cohort = cases.histories.in_cohort(settings.cohort)
    return Split(*(rows[in_cohort[rows]] for rows in whole))


def _fold(examples: Examples, seed: int, job: tuple[TriageSettings, int, Split]) -> Fold:
    settings, number, (train, test) = job
    model, selection = fit(examples, train, settings, generator(seed, "triage", "fold", number))
    return Fold(test, model.log_odds(examples.features[model.window][test]), selection)


def evaluate(
    cases: Cases,
    examples: Examples,
    variants: Sequence[TriageSettings],
    seed: int,
    workers: Workers,
    progress: Progress | None,
) -> list[FoldScores]:
    """Return two outcomes for each variant. Variants of one cohort meet the same folds."""
    plans: list[tuple[TriageSettings, SplitName, list[Split]]] = []
    for settings in variants:
        main = main_split(cases, settings, seed)
        outer = examples.folds(main.train, OUTER_FOLDS, generator(seed, "triage", "outer"))
        plans += [(settings, "cv", outer), (settings, "test", [main] if len(main.test) else [])]
    jobs = [(settings, number, split) for settings, _, splits in plans for number, split in enumerate(splits)]
    done = iter(list(parallel_map(partial(_fold, examples, seed), jobs, workers, progress)))
    return [
        FoldScores(settings, name, [next(done) for _ in splits], examples.labels)
        for settings, name, splits in plans
        if splits
    ]


def allocation_table(outcomes: Sequence[FoldScores]) -> pd.DataFrame:
    """Return the share of tests that come back positive at each capacity, beside that of testing at random."""
    rows = []
    for outcome in outcomes:
        labels = outcome.all_labels[outcome.rows]
        for capacity in CAPACITIES:
            tested = outcome.chance_of_a_test(capacity)
            tests, found = round(tested.sum()), tested @ labels
            figures = {"tests": tests, "positives": found, "positivity": found / tests}
            rows.append({**outcome.key, "capacity": capacity, **figures, "random_positivity": labels.mean()})
    return pd.DataFrame(rows)


def symptom_table(outcomes: Sequence[FoldScores], cases: Cases) -> pd.DataFrame:
    """Return how many positives with and without symptoms are found when 30% can be tested."""
    parts = []
    for outcome in outcomes:
        tests = cases.tests.iloc[outcome.rows].assign(found=outcome.chance_of_a_test(SYMPTOM_CAPACITY))
        counts = tests[tests["result"]].groupby("symptoms")["found"].agg(positives="size", found="sum")
        parts.append(counts.reset_index().assign(**outcome.key))
    return pd.concat(parts, ignore_index=True)[[*outcomes[0].key, "symptoms", "positives", "found"]]


def baseline_metrics(
    outcomes: Sequence[FoldScores], traits: np.ndarray, main: Split
) -> list[dict[str, object]]:
    """Return the metrics of age and sex alone, on the folds of these outcomes."""
    rows = []
    for outcome in outcomes:
        fitted = (
            (fold, predict_from_traits(traits, outcome.all_labels, np.setdiff1d(main.train, fold.rows)))
            for fold in outcome.folds
        )
        folds = [replace(fold, scores=scores[fold.rows]) for fold, scores in fitted]
        rows.append(replace(outcome, folds=folds).metrics() | {"model": BASELINE, "signals": "none"})
    return rows
