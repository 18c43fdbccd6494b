"""A forest whose votes are turned into probabilities, with the threshold that gives the best F1."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from longcast._individual.learning.forest import BinnedFeatures, Forest, ForestSettings, grow
from longcast._individual.learning.metrics import Ranking

MIN_SLOPE = 0.01  # useless votes give everyone about the prevalence, in the votes' own order


@dataclass(frozen=True)
class PlattScaling:
    """A logistic curve on the votes' log odds, and how the risks that it gives did out of bag."""

    slope: float
    intercept: float
    threshold: float
    mean_if_case: float
    mean_if_not: float
    roc_auc: float
    pr_auc: float

    def risks(self, votes: np.ndarray) -> np.ndarray:
        return expit(self.slope * _log_odds(votes) + self.intercept)


def _log_odds(votes: np.ndarray) -> np.ndarray:
    return logit(0.02 + 0.96 * votes)


def calibrate(votes: np.ndarray, labels: np.ndarray) -> PlattScaling:
    """Platt scaling, by Newton's method. His softened labels keep a perfect separation finite."""
    cases, others = labels.sum(), (~labels).sum()
    targets = np.where(labels, (cases + 1) / (cases + 2), 1 / (others + 2))
    design = np.column_stack([_log_odds(votes), np.ones(len(votes))])
    line = np.zeros(2)
    for _ in range(50):
        risks = expit(design @ line)
        curvature = (design.T * risks * (1 - risks)) @ design + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, design.T @ (targets - risks))
        line += step
        if np.abs(step).max() < 1e-6:
            break
    if line[0] < MIN_SLOPE or np.ptp(votes) == 0:
        line[:] = MIN_SLOPE, logit(targets.mean()) - MIN_SLOPE * design[:, 0].mean()
    risks = expit(design @ line)
    ranking = Ranking(labels, risks)
    return PlattScaling(
        slope=float(line[0]),
        intercept=float(line[1]),
        threshold=ranking.best_f1_threshold,
        mean_if_case=float(risks[labels].mean()),
        mean_if_not=float(risks[~labels].mean()),
        roc_auc=ranking.roc_auc,
        pr_auc=ranking.pr_auc,
    )


def fit(
    data: BinnedFeatures,
    rows: np.ndarray,
    held_aside: np.ndarray,
    settings: ForestSettings,
    rng: np.random.Generator,
) -> tuple[Forest, PlattScaling]:
    """Each person is calibrated on by the trees that never saw them.

    The people `held_aside` (a mask over `data`) chose the features, so their votes would flatter the forest.
    """
    forest = grow(data, rows, np.arange(data.values.shape[1]), settings, rng)
    fresh = ~held_aside[rows]
    votes, _ = forest.votes(data.values[rows[fresh]], skipped=forest.drawn[fresh])
    return forest, calibrate(votes, data.labels[rows[fresh]])
