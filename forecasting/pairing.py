"""Pair paths across locations, so that their sum allows for locations that move together.

Only the order of a location's draws changes. The draws are ranked by their total, then by their first
and last periods, and matched with those of normal variables that have the correlation of past errors.
"""

import numpy as np

from longcast._core.parallel import in_blocks

# Each ranking splits every group of the one before into this many.
SPLITS = (50, 5)
ERROR_SPAN = 3  # errors over several periods show shared drift, which single periods hide under noise
RECENT_PERIODS = 36
PRIOR_CORRELATION, PRIOR_PERIODS = 0.6, 6


def _standardised(errors: np.ndarray) -> np.ndarray:
    """Rows of unit length (or zero, where nothing is known), with outliers clipped."""
    errors = np.nan_to_num(errors[:, -RECENT_PERIODS:])
    limit = 2 * np.sqrt((errors**2).mean(axis=1, keepdims=True))
    sums = np.clip(errors, -limit, limit).cumsum(axis=1)
    sums[:, ERROR_SPAN:] -= sums[:, :-ERROR_SPAN].copy()
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


def _nested_order(keys: np.ndarray) -> np.ndarray:
    """Sort each location's draws by the first key, then inside equal groups by each next one.

    `keys` is key × location × draw. The result indexes the flattened location × draw.
    """
    _, places, draws = keys.shape
    first, groups = np.arange(places)[:, None] * draws, 1
    order = np.argsort(keys[0]) + first
    for key, split in zip(keys[1:], SPLITS, strict=True):
        groups *= split
        if draws % groups:
            break
        # One long sort is faster than many short ones, so each group is lifted above the one before.
        lift = (np.ptp(key, axis=1, keepdims=True) + 1) * (np.arange(draws) // (draws // groups))
        order = order.take(np.argsort(key.take(order) + lift) + first)
    return order.ravel()


def pair(paths: np.ndarray, errors: np.ndarray, random: np.random.Generator, jobs: int | None = None) -> None:
    """Reorder `paths` (location × draw × horizon) in place, given past errors (location × period)."""
    places, draws, horizon = paths.shape
    if places < 2:
        return
    loadings = _standardised(errors)
    seen = np.isfinite(errors[:, -RECENT_PERIODS:]).sum(axis=1) * loadings.any(axis=1)
    trust = seen / (seen + PRIOR_PERIODS)
    loadings = np.column_stack([loadings * np.sqrt(trust)[:, None], np.sqrt((1 - trust) * PRIOR_CORRELATION)])
    own_weights = np.sqrt((1 - trust) * (1 - PRIOR_CORRELATION))
    common = random.standard_normal((3, loadings.shape[1], draws), np.float32)
    jitter, seed = random.random(draws) * 1e-6, random.integers(2**63)  # breaks ties between small counts

    def pair_block(block: slice) -> None:
        own = paths[block]
        noise = np.random.default_rng([seed, block.start]).standard_normal((3, len(own), draws), np.float32)
        normals = (
            loadings[block].astype(np.float32) @ common + own_weights[block, None].astype(np.float32) * noise
        )
        keys = np.stack([own @ np.ones(horizon, own.dtype), own[..., 0], own[..., -1]]) + jitter
        source = np.empty(len(own) * draws, int)
        source[_nested_order(normals)] = _nested_order(keys)
        own[:] = own.reshape(-1, horizon).take(source, axis=0).reshape(own.shape)

    in_blocks(pair_block, places, jobs)
