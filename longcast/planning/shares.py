"""Split a total's paths into parts that add up: strata, or the days of a week.

Each part's share wanders, and wobbles from period to period. The sizes of both are weighed by past
one-step forecasts, each path draws a pair, and whole people are then dealt to the parts by chance.
"""

from itertools import product

import numpy as np

from longcast._forecasting.resampling import softmax

# Standard deviations per period, on the log scale.
WALKS, WOBBLES = (0.002, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32), (0, 0.03, 0.06, 0.12, 0.24, 0.48)
WINDOW = 36


def _leverage(shares: np.ndarray) -> np.ndarray:
    """Each share's variance, per unit of variance in every part's log."""
    return shares**2 * ((1 - shares) ** 2 + (shares**2).sum(axis=-1, keepdims=True) - shares**2) + 1e-30


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)


def share_paths(counts: np.ndarray, horizon: int, draws: int, random: np.random.Generator) -> np.ndarray:
    """Draw × horizon × part, from counts (period × part) that end just before. NaN is unknown."""
    counts = counts[-WINDOW:]
    walk, wobble = np.array(list(product(WALKS, WOBBLES))).T[:, :, None]
    pooled = np.nansum(counts, axis=0) + 0.25
    shares = np.tile(normalised(pooled), (len(walk), 1))
    variance, evidence = _leverage(shares), np.zeros(len(walk))
    for row in counts:
        variance = variance + walk**2 * _leverage(shares)
        if (total := row.sum()) > 0:
            spread = variance + wobble**2 * _leverage(shares) + shares * (1 - shares) / total + 1e-30
            error = row / total - shares
            # Parts with next to nobody in them are too far from normal to say how shares move.
            evidence -= (np.log(spread) + error**2 / spread) @ (pooled >= len(counts)) / 2
            shares = normalised(np.maximum(shares + variance / spread * error, 0.25 / pooled.sum()))
            variance = variance * (1 - variance / spread)
    # The shares sum to 1, so one part's evidence repeats the others'.
    chosen = random.choice(len(walk), draws, p=softmax(evidence * (1 - 1 / counts.shape[1])))
    start = np.sqrt(np.log1p(variance / _leverage(shares)))[chosen]
    steps, wobbles = random.standard_normal((2, draws, horizon, counts.shape[1]))
    logs = (start * random.standard_normal(start.shape))[:, None] + wobble[chosen, None] * wobbles
    return normalised(shares[chosen, None] * np.exp(logs + walk[chosen, None] * steps.cumsum(axis=1)))


def multinomial_split(paths: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draw × horizon × part, summing to `paths` (draw × horizon)."""
    people = np.ceil(paths).astype(np.int64)
    return random.multinomial(people, shares) * (paths / np.maximum(people, 1))[..., None]
