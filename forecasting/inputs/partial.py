"""Let an unfinished period of the target correct a model's paths."""

import numpy as np

from longcast._forecasting.history import History


def condition_on_partial(paths: np.ndarray, history: History, random: np.random.Generator) -> np.ndarray:
    """Move paths (draw × horizon) toward the partial observation, by an ensemble Kalman step.

    It works on square roots, where the noise of counts hardly depends on their size.
    """
    partial = history.partial
    if partial is None:
        return paths
    step, is_count = partial.index - len(history.target), history.kind.is_count
    roots = np.sqrt(paths)
    centred = roots - roots.mean(axis=0)
    covariances = centred[:, step] @ centred / len(paths)
    prior, noise = covariances[step] + 1e-18, partial.spread**2 * (partial.value + is_count) / 4
    gap = np.sqrt(partial.value) - roots[:, step].mean()
    # A rise that the paths can't explain shows that they were too sure, and it lasts. A fall may be late reports.
    unexplained = max(max(gap, 0) ** 2 - 4 * (prior + noise), 0)
    lasting = np.arange(paths.shape[1]) >= step
    gains = (np.clip(covariances, 0, None) + unexplained * lasting) / (prior + unexplained + noise)
    observed = np.sqrt(partial.value) + np.sqrt(noise) * random.standard_normal(len(paths))
    moved = np.maximum(roots + (observed - roots[:, step])[:, None] * gains, 0) ** 2
    if is_count:
        moved[:, step] = np.maximum(moved[:, step], partial.so_far)
        moved = np.floor(moved + random.random(moved.shape))
    return moved
