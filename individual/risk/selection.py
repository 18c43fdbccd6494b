"""Which features and settings the forests get: the paper's published ones, or its way of choosing them."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import Workers
from longcast._core.parallel import parallel_map
from longcast._core.seeds import generator
from longcast._individual.choices import FeatureChoice
from longcast._individual.learning.forest import BinnedFeatures, ForestSettings, grow
from longcast._individual.learning.metrics import Ranking
from longcast._individual.learning.splits import folds, holdout
from longcast._individual.risk.dataset import Dataset
from longcast._individual.risk.symptoms import phase_of

PUBLISHED_HEART = ("dct_43", "mode_4_envelope_dct_9", "mode_0_envelope_dct_3", "kl_15_sd", "dct_13", "dct_36")
PUBLISHED_SYMPTOMS = (
    *("acute.chest_pain", "acute.vomiting", "post_acute.sweating", "post_acute.memory_loss"),
    *("post_acute.brain_fog", "post_acute.palpitations", "post_acute.loss_of_smell"),
)
NOT_IN_COMBINED = ("acute.vomiting", "post_acute.sweating")

MIN_PER_LABEL = 5
MIN_PER_LABEL_TO_SELECT = 17  # so that each of five folds of the 30% has a case
SELECTING, TUNING = 0.3, 0.1
GROUP, GROUPINGS, FOLDS = 6, 40, 5
SURVIVORS = 48  # the probe then thins them further
FINAL_TRIALS, MAX_HEART, MAX_SYMPTOMS = 5, 6, 7
QUICK, THOROUGH = ForestSettings(trees=12, depth=3, leaf=2), ForestSettings(trees=300)
GRID = {"trees": (100, 200, 300), "depth": (2, 3, 4, 6, 8, 12), "leaf": (1, 2, 3, 5, 8)}
SETTINGS_TRIED = 20


@dataclass(frozen=True)
class FeaturePlan:
    heart: tuple[str, ...]
    symptoms: tuple[str, ...] = ()
    combined_symptoms: tuple[str, ...] = ()
    acute_symptoms: tuple[str, ...] = ()
    settings: ForestSettings = field(default_factory=ForestSettings)
    held_aside: tuple[str, ...] = field(default=(), repr=False)  # the people who made these choices

    @property
    def forests(self) -> dict[str, tuple[str, ...]]:
        """The paper's three, and two for people of whom only one survey is known."""
        late = tuple(name for name in self.symptoms if phase_of(name) == "post_acute")
        with_heart = {"combined": self.combined_symptoms, "acute": self.acute_symptoms}
        if any(phase_of(name) == "acute" for name in self.combined_symptoms):
            with_heart["post_acute_only"] = late
        return {
            "heart_rate": self.heart,
            **({"symptoms": self.symptoms} if self.symptoms else {}),
            **{forest: self.heart + names for forest, names in with_heart.items() if names},
        }


PUBLISHED = FeaturePlan(
    PUBLISHED_HEART,
    PUBLISHED_SYMPTOMS,
    tuple(name for name in PUBLISHED_SYMPTOMS if name not in NOT_IN_COMBINED),
    tuple(name for name in PUBLISHED_SYMPTOMS if phase_of(name) == "acute"),
)


def rarer_label(labels: np.ndarray) -> int:
    return int(min(labels.sum(), (~labels).sum()))


def make_plan(dataset: Dataset, choice: FeatureChoice, seed: int, workers: Workers | None) -> FeaturePlan:
    labels, min_people = dataset.labels, MIN_PER_LABEL_TO_SELECT if choice == "select" else MIN_PER_LABEL
    if rarer_label(labels) < min_people:
        raise InputError(
            f"With {option('features', choice)}, {min_people} people with Long COVID and {min_people} without are "
            f"needed, and {labels.sum():,} and {(~labels).sum():,} can be used ({len(dataset.left_out):,} were left "
            "out). Add more people."
        )
    if choice == "published":
        return PUBLISHED
    features = dataset.features
    complete = features.notna().all(axis=1).to_numpy()
    if rarer_label(labels[complete]) < min_people:
        return _select(features.dropna(axis=1), labels, seed, workers)
    return _select(features[complete], labels[complete], seed, workers)


def _select(features: pd.DataFrame, labels: np.ndarray, seed: int, workers: Workers | None) -> FeaturePlan:
    rng = generator(seed, "selection")
    aside = holdout(features.index, labels, SELECTING + TUNING, rng).test
    selecting, tuning = (
        aside[side] for side in holdout(aside, labels[aside], TUNING / (SELECTING + TUNING), rng)
    )
    table = features.iloc[selecting]
    data = BinnedFeatures.of(table.to_numpy(), labels[selecting])
    phases = np.array([phase_of(name) or "" for name in table])
    varied = np.flatnonzero(table.nunique() > 1)
    heart = _eliminate_half(data, np.flatnonzero(phases == ""), rng)
    symptoms = varied[phases[varied] != ""]
    survivors = _sift_in_groups(data, np.concatenate([heart, symptoms]), seed, workers)

    def best(family: np.ndarray, most: int) -> tuple[str, ...]:
        # A family that was wiped out still needs a forest.
        candidates = np.intersect1d(family, survivors) if np.isin(family, survivors).any() else family
        return tuple(table.columns[_best_set(data, candidates, most, rng)]) if len(family) else ()

    best_heart, best_symptoms = best(heart, MAX_HEART), best(symptoms, MAX_SYMPTOMS)
    acute = best(symptoms[phases[symptoms] == "acute"], MAX_SYMPTOMS)
    chosen = BinnedFeatures.of(features[[*best_heart, *best_symptoms]].to_numpy(), labels)
    settings = _tune(chosen, selecting, tuning, rng)
    return FeaturePlan(
        best_heart, best_symptoms, best_symptoms, acute, settings, tuple(features.index[aside])
    )


def _by_importance(data: BinnedFeatures, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    forest = grow(data, np.arange(len(data.labels)), columns, THOROUGH, rng)
    return columns[np.argsort(-forest.importances(data.values.shape[1])[columns], kind="stable")]


def _eliminate_half(data: BinnedFeatures, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    half = len(columns) // 2
    while len(columns) > half:
        columns = _by_importance(data, columns, rng)[: max(half, len(columns) - 10)]
    return columns


def _cross_validated(
    data: BinnedFeatures, groups: list[np.ndarray], settings: ForestSettings, rng: np.random.Generator
) -> np.ndarray:
    """Return the ROC-AUC of each group of columns, on the same folds."""
    votes = np.zeros((len(groups), len(data.labels)))
    for train, test in folds(np.arange(len(data.labels)), data.labels, FOLDS, rng):
        unseen = data.values[test]
        for group, its_votes in zip(groups, votes, strict=True):
            its_votes[test] = grow(data, train, group, settings, rng).votes(unseen)[0]
    return np.array([Ranking(data.labels, its_votes).roc_auc for its_votes in votes])


def _score_groupings(data: BinnedFeatures, columns: np.ndarray, seed: int, trial: int) -> np.ndarray:
    """Return the score of the random group that each column fell in, and last that of a probe of noise."""
    rng = generator(seed, "grouping", len(columns), trial)
    probed = data.beside(columns, rng.normal(size=len(data.labels)))
    count = len(columns) + 1
    groups = np.array_split(rng.permutation(count), max(1, round(count / GROUP)))
    scores = np.zeros(count)
    for group, score in zip(groups, _cross_validated(probed, groups, QUICK, rng), strict=True):
        scores[group] = score
    return scores


def _sift_in_groups(
    data: BinnedFeatures, columns: np.ndarray, seed: int, workers: Workers | None
) -> np.ndarray:
    while True:
        trials = parallel_map(partial(_score_groupings, data, columns, seed), range(GROUPINGS), workers)
        *scores, probe = np.mean(list(trials), axis=0)
        if len(columns) <= SURVIVORS:
            return columns[np.array(scores) > probe]
        columns = columns[np.argsort(scores, kind="stable")[GROUP:]]


def _best_set(data: BinnedFeatures, columns: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    sets = [_by_importance(data, columns, rng)[:most] for _ in range(FINAL_TRIALS)]
    return sets[np.argmax(_cross_validated(data, sets, ForestSettings(), rng))]


def _tune(
    data: BinnedFeatures, train: np.ndarray, test: np.ndarray, rng: np.random.Generator
) -> ForestSettings:
    """Choose settings by squared error, since on a dozen people most tie on ROC-AUC."""

    def error(settings: ForestSettings) -> float:
        votes, _ = grow(data, train, np.arange(data.values.shape[1]), settings, rng).votes(data.values[test])
        return float(np.mean((votes - data.labels[test]) ** 2))

    draws = [{name: int(rng.choice(values)) for name, values in GRID.items()} for _ in range(SETTINGS_TRIED)]
    return min((ForestSettings(**draw) for draw in draws), key=error)
