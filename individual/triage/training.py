"""Select, scale, tune and fit, from the training rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._individual.learning.metrics import Ranking, confusion
from longcast._individual.learning.splits import Split, folds
from longcast._individual.triage.cases import Cases, groups_per_result
from longcast._individual.triage.features import SIGNAL_OF, Deviations
from longcast._individual.triage.learners import LEARNERS
from longcast._individual.triage.model import Scaling, TriageModel
from longcast._individual.triage.selection import Selection, select
from longcast._individual.triage.settings import FeatureWindow, TriageSettings

INNER_FOLDS = 5
MAX_TUNING_ROWS = 3_000


@dataclass(frozen=True)
class Examples:
    features: Mapping[FeatureWindow, np.ndarray]
    labels: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, cases: Cases, settings: TriageSettings) -> "Examples":
        deviations = Deviations(cases.histories.values)
        return cls(
            {window: deviations.features(window) for window in settings.windows}, cases.labels, cases.groups
        )

    def folds(self, rows: np.ndarray, most: int, rng: np.random.Generator) -> list[Split]:
        """Return up to `most` splits of `rows`: as many as there are groups with the rarer result."""
        groups, labels = self.groups[rows], self.labels[rows]
        count = min(most, groups_per_result(groups, labels))
        found = (
            [Split(rows[train], rows[test]) for train, test in folds(groups, labels, count, rng)]
            if count > 1
            else []
        )
        if not found or any(np.ptp(self.labels[split.train].astype(int)) == 0 for split in found):
            raise InputError(
                "Too few people or groups have each result to train on some and test on others. "
                f"Add tests, or choose a {option('group')} with more values."
            )
        return found

    def sample(self, rows: np.ndarray, most: int | None, rng: np.random.Generator) -> np.ndarray:
        """Return about `most` of `rows`. A rare result keeps 100 rows, or all it has."""
        if most is None or len(rows) <= most:
            return rows
        sides = rows[self.labels[rows]], rows[~self.labels[rows]]
        drawn = [rng.permutation(side)[: max(100, most * len(side) // len(rows))] for side in sides]
        return np.sort(np.concatenate(drawn))

    def prepared(self, rows: np.ndarray, settings: TriageSettings) -> tuple[Selection, Scaling]:
        candidates = np.flatnonzero(np.isin(SIGNAL_OF, settings.used_signals))
        selection = select(self.features, rows, self.labels, candidates)
        return selection, Scaling.of(self.features[selection.window][rows], selection.columns)


def fit(
    examples: Examples, rows: np.ndarray, settings: TriageSettings, rng: np.random.Generator
) -> tuple[TriageModel, Selection]:
    learner = LEARNERS[settings.model]
    inner = examples.folds(examples.sample(rows, MAX_TUNING_ROWS, rng), INNER_FOLDS, rng)
    merits = np.nansum([_merits(examples, split, settings, rng) for split in inner], axis=0)
    tuned = learner.grid[int(np.argmax(merits))]
    selection, scaling = examples.prepared(rows, settings)
    rows = examples.sample(rows, learner.max_rows, rng)
    (fitted,) = learner.fit(
        scaling(examples.features[selection.window][rows]), examples.labels[rows], [tuned], rng
    )
    return TriageModel(settings, selection.window, scaling, tuned, fitted), selection


def _merits(
    examples: Examples, split: Split, settings: TriageSettings, rng: np.random.Generator
) -> list[float]:
    """Return how well each setting in the grid does on the test side of `split`."""
    learner, (selection, scaling) = LEARNERS[settings.model], examples.prepared(split.train, settings)
    train, test = (scaling(examples.features[selection.window][rows]) for rows in split)
    truth = examples.labels[split.test]
    scores = (
        learner.score(one, test)
        for one in learner.fit(train, examples.labels[split.train], learner.grid, rng)
    )
    if settings.tune_for == "recall":
        return [confusion(truth, score > 0).sensitivity for score in scores]
    return [Ranking(truth, score).pr_auc for score in scores]
