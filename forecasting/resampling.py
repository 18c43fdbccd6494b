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


def weighted_quantiles(values: np.ndarray, chances: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """Return level × ... × location: quantiles of `values` (candidate × ...) under each location's `chances`."""
    order = np.argsort(values, axis=0)
    below = chances[order].cumsum(axis=0)
    ordered = np.take_along_axis(values, order, axis=0)[..., None]
    return np.take_along_axis(
        ordered, np.array([(below[:-1] < level).sum(axis=0) for level in levels]), axis=0
    )


def grid_quantiles(grid: np.ndarray, half_widths: np.ndarray | float, chances: np.ndarray) -> np.ndarray:
    """Return 3 × location: the 5%, 50% and 95% points, where each point of a grid stands for a cell around it."""
    offsets = np.linspace(-1, 1, 9)
    values = (grid[:, None] + np.reshape(half_widths, (-1, 1)) * offsets).ravel()
    return weighted_quantiles(values, chances.repeat(len(offsets), axis=0) / len(offsets), (0.05, 0.5, 0.95))
