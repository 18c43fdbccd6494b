"""Which features tell positives from negatives: t-tests with Benjamini–Hochberg, in each window."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import ttest_ind_from_stats

from longcast._individual.learning.metrics import benjamini_hochberg
from longcast._individual.triage.settings import FeatureWindow

FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class Selection:
    window: FeatureWindow
    candidates: np.ndarray  # positions among the 40 features
    t: np.ndarray
    adjusted_p: np.ndarray

    @property
    def passed(self) -> np.ndarray:
        return self.adjusted_p < FALSE_DISCOVERY_RATE

    @property
    def columns(self) -> np.ndarray:
        """The features that passed, or all if none did."""
        return self.candidates[self.passed] if self.passed.any() else self.candidates


def t_tests(values: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Student's t and its two-sided p for each column, without its NaNs. NaN for a constant column."""
    sides = (np.ma.masked_invalid(values[rows]) for rows in (labels, ~labels))
    moments = [(side.mean(0).filled(np.nan), side.std(0, ddof=1).filled(0), side.count(0)) for side in sides]
    with np.errstate(invalid="ignore", divide="ignore"):
        t, p = ttest_ind_from_stats(*moments[0], *moments[1])
    is_constant = np.fmin.reduce(values) == np.fmax.reduce(values)
    return np.where(is_constant, np.nan, t), np.where(is_constant, np.nan, p)


def select_in(
    window: FeatureWindow, values: np.ndarray, labels: np.ndarray, candidates: np.ndarray
) -> Selection:
    t, p = t_tests(values[:, candidates], labels)
    return Selection(window, candidates, t, benjamini_hochberg(p))


def select(
    features: Mapping[FeatureWindow, np.ndarray], rows: np.ndarray, labels: np.ndarray, candidates: np.ndarray
) -> Selection:
    """Choose, from these rows alone, the window in which most features pass, and of those the clearest."""
    found = (select_in(window, values[rows], labels[rows], candidates) for window, values in features.items())
    return max(found, key=lambda one: (one.passed.sum(), np.nansum(one.t**2)))
