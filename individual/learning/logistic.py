"""Penalised logistic regression with balanced classes, by Newton's method.

It minimises what scikit-learn does. Nested cross-validation takes 2,000 fits, and here each starts from its
neighbour's answer.
"""

import numba
import numpy as np
from scipy.special import expit

MAX_STEPS = 100
MAX_SWEEPS = 300
TOLERANCE = 1e-7  # of the loss, relative


def fit_logistic(
    design: np.ndarray, labels: np.ndarray, strength: float, lasso: bool, start: np.ndarray | None = None
) -> np.ndarray:
    """The weights of the columns of `design`, whose last is all ones and is not penalised. `strength` is 1/C."""
    balance = np.where(labels, 0.5 / labels.mean(), 0.5 / (1 - labels.mean()))
    penalties = np.append(np.full(design.shape[1] - 1, strength), 0)
    signs = np.where(labels, -1.0, 1.0)

    def loss(weights: np.ndarray) -> float:
        size = np.abs(weights) if lasso else weights**2 / 2
        return balance @ np.logaddexp(0, signs * (design @ weights)) + penalties @ size

    weights = np.zeros(design.shape[1]) if start is None else start
    current = loss(weights)
    for _ in range(MAX_STEPS):
        chance = expit(design @ weights)
        gradient = design.T @ (balance * (chance - labels))
        scaled = design * np.sqrt(balance * chance * (1 - chance) + 1e-12)[:, None]
        curvature = scaled.T @ scaled
        if lasso:
            step = _lasso_target(curvature, gradient, weights, penalties) - weights
        else:
            step = -np.linalg.solve(curvature + np.diag(penalties), gradient + penalties * weights)
        while (after := loss(weights + step)) > current:
            step /= 2
        weights, gain, current = weights + step, current - after, after
        if gain <= TOLERANCE * current:
            break
    return weights


@numba.njit(cache=True)
def _lasso_target(
    curvature: np.ndarray, gradient: np.ndarray, weights: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """The minimum of the local quadratic plus the L1 penalty, one weight at a time."""
    weights, slope = weights.copy(), gradient.copy()
    for _ in range(MAX_SWEEPS):
        largest = 0.0
        for i in range(len(weights)):
            if curvature[i, i] == 0:
                continue
            pull = weights[i] * curvature[i, i] - slope[i]
            change = np.sign(pull) * max(abs(pull) - penalties[i], 0) / curvature[i, i] - weights[i]
            if change != 0:
                weights[i] += change
                for other in range(len(weights)):
                    slope[other] += change * curvature[i, other]
                largest = max(largest, abs(change))
        if largest < 1e-6:
            break
    return weights
