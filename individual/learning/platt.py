"""Platt scaling: a logistic curve that turns a score into a probability."""

import numpy as np
from scipy.optimize import root
from scipy.special import expit, logit

MIN_SLOPE = 0.01  # useless scores give everyone about the prevalence, in the scores' own order


def fit_platt(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept of the log odds. Platt's softened labels keep a perfect separation finite."""
    cases, others = labels.sum(), (~labels).sum()
    targets = np.where(labels, (cases + 1) / (cases + 2), 1 / (others + 2))
    centre, level = scores.mean(), logit(targets.mean())
    design = np.column_stack([scores - centre, np.ones(len(scores))])

    def gradient_and_curvature(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        risks = expit(design @ line)
        return design.T @ (risks - targets), (design.T * risks * (1 - risks)) @ design

    slope, intercept = root(gradient_and_curvature, [0, level], jac=True).x
    if slope < MIN_SLOPE or np.ptp(scores) == 0:
        slope, intercept = MIN_SLOPE, level
    return float(slope), float(intercept - slope * centre)
