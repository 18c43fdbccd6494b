"""A joint forecast: quantiles for each period ahead, tied together by a few common factors."""

from dataclasses import dataclass

import numpy as np

SCORES = np.linspace(-2.5, 2.5, 11, dtype=np.float32)  # the normal scores at which quantiles are given
MIDDLE = len(SCORES) // 2
FACTORS = 4
MAX_LOG = 25


@dataclass(frozen=True)
class Distribution:
    """Of log(count + u), with u uniform between 0 and 1, so that a draw rounds down to a count."""

    quantiles: np.ndarray  # location × step × score
    loadings: np.ndarray  # location × step × factor; what their squares leave of 1 is the step's own

    def of(self, location: int) -> "Distribution":
        return Distribution(self.quantiles[location], self.loadings[location])

    def draw(self, draws: int, random: np.random.Generator) -> np.ndarray:
        """Return draw × step of one location's forecast, on the log scale."""
        quantiles, loadings = self.quantiles, self.loadings
        steps, factors = loadings.shape
        # Each draw is followed by its opposite, which steadies the median and halves the work.
        normals = random.standard_normal((factors + steps, -(-draws // 2)), np.float32)
        own = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1, keepdims=True), 0))
        scores = loadings @ normals[:factors] + own * normals[factors:]
        places = np.hstack([scores, -scores])[:, :draws] / (SCORES[1] - SCORES[0]) + MIDDLE
        below = np.clip(np.floor(places), 0, len(SCORES) - 2)
        index = below.astype(np.intp) + len(SCORES) * np.arange(steps)[:, None]
        lower = quantiles.take(index)
        return np.minimum(lower + (places - below) * (quantiles.take(index + 1) - lower), MAX_LOG).T
