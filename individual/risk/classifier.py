"""A forest whose votes are turned into probabilities, with the threshold that gives the best F1."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from longcast._individual.learning.forest import BinnedFeatures, Forest, ForestSettings, grow
from longcast._individual.learning.metrics import Ranking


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
    """Fit Platt's curve to out-of-bag votes, and measure the risks that it gives."""
    from longcast._individual.learning.platt import fit_platt  # slow to import, and predicting does without

    slope, intercept = fit_platt(_log_odds(votes), labels)
    risks = expit(slope * _log_odds(votes) + intercept)
    ranking = Ranking(labels, risks)
    return PlattScaling(
        slope=slope,
        intercept=intercept,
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
    """Grow a forest, and calibrate it on each person's votes from the trees that never saw them.

    The people `held_aside` (a mask over `data`) chose the features, so their votes would flatter the forest.
    """
    forest = grow(data, rows, np.arange(data.values.shape[1]), settings, rng)
    fresh = ~held_aside[rows]
    votes, _ = forest.votes(data.values[rows[fresh]], skipped=forest.drawn[fresh])
    return forest, calibrate(votes, data.labels[rows[fresh]])
