"""How well scores tell positives from negatives. An undefined figure is NaN.

These agree with scikit-learn's, whose checks cost more than the sums when called thousands of times.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

GRID = np.linspace(0, 1, 101)  # where curves are read, so that those of many splits can be averaged

WEAK_ROC_AUC = 0.6  # whoever uses a model below this is warned


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


@dataclass(frozen=True)
class Confusion:
    """Counts of people, or their means over several splits."""

    true_positive: float
    false_positive: float
    false_negative: float
    true_negative: float

    @property
    def sensitivity(self) -> float:
        return _ratio(self.true_positive, self.true_positive + self.false_negative)

    @property
    def specificity(self) -> float:
        return _ratio(self.true_negative, self.true_negative + self.false_positive)

    @property
    def precision(self) -> float:
        return _ratio(self.true_positive, self.true_positive + self.false_positive)

    @property
    def accuracy(self) -> float:
        right = self.true_positive + self.true_negative
        return _ratio(right, right + self.false_positive + self.false_negative)

    @property
    def f1(self) -> float:
        twice = 2 * self.true_positive
        return _ratio(twice, twice + self.false_positive + self.false_negative)


def confusion(labels: ArrayLike, flagged: ArrayLike) -> Confusion:
    cells = np.bincount(2 * np.asarray(flagged, bool) + np.asarray(labels, bool), minlength=4).tolist()
    return Confusion(cells[3], cells[2], cells[1], cells[0])


class Ranking:
    """What happens as the threshold falls through the scores. A score at the threshold is flagged."""

    def __init__(self, labels: ArrayLike, scores: ArrayLike) -> None:
        negated, place = np.unique(-np.asarray(scores, float), return_inverse=True)
        self.thresholds = -negated
        self.flagged = np.cumsum(np.bincount(place))
        self.hits = np.cumsum(np.bincount(place, np.asarray(labels, bool)))
        positives, negatives = self.hits[-1], self.flagged[-1] - self.hits[-1]
        self.recall = np.append(0, self.hits) / (positives or math.nan)
        self.false_alarms = np.append(0, self.flagged - self.hits) / (negatives or math.nan)
        self.precision = self.hits / self.flagged

    @property
    def roc_auc(self) -> float:
        return float(np.trapezoid(self.recall, self.false_alarms))

    @property
    def pr_auc(self) -> float:
        """Average precision. Straight lines between the points would flatter it."""
        return float(np.diff(self.recall) @ self.precision)

    @property
    def best_f1_threshold(self) -> float:
        """Halfway between the last score that is flagged at the best F1 and the next."""
        best = int(np.argmax(self.hits / (self.flagged + self.hits[-1])))
        return float(self.thresholds[best : best + 2].mean())

    def roc_curve(self) -> np.ndarray:
        """Return sensitivity at each false-positive rate in `GRID`."""
        return np.interp(GRID, self.false_alarms, self.recall)

    def pr_curve(self) -> np.ndarray:
        """Return precision on first reaching each recall in `GRID`."""
        reached = np.searchsorted(self.recall[1:], GRID - 1e-12)
        return self.precision[np.minimum(reached, len(self.precision) - 1)]


def calibration(labels: ArrayLike, risks: ArrayLike, bins: int = 8) -> pd.DataFrame:
    """Return the mean `predicted` risk and `observed` share in bins of about equal `count`, lowest first."""
    pairs = pd.DataFrame({"predicted": np.asarray(risks, float), "observed": np.asarray(labels, float)})
    edges = np.quantile(pairs["predicted"], np.linspace(0, 1, bins + 1)[1:-1])
    binned = pairs.groupby(np.searchsorted(edges, pairs["predicted"]))
    return binned.mean().assign(count=binned.size()).reset_index(drop=True)


def benjamini_hochberg(p_values: ArrayLike) -> np.ndarray:
    """Return adjusted p-values. A test that could not be made (NaN) stays NaN and is not counted."""
    from scipy.stats import false_discovery_control  # slow to import, and ranking does without

    adjusted = np.array(p_values, float)
    made = ~np.isnan(adjusted)
    adjusted[made] = false_discovery_control(adjusted[made].clip(0, 1))
    return adjusted
