"""Weigh hypotheses by their evidence, and draw from them."""

import numpy as np


def softmax(log_weights: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """Return weights that sum to 1 over `axis`. scipy's own is slow to import."""
    weights = np.exp(log_weights - log_weights.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def systematic_resample(
    weights: np.ndarray, draws: int, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Return indices into `weights`, in order, each as often as its weight says."""
    flat = np.searchsorted(weights.cumsum(), (np.arange(draws) + random.random()) / draws)
    return np.unravel_index(np.minimum(flat, weights.size - 1), weights.shape)
