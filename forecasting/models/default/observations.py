"""A target on the log scale, with how far each value can be trusted."""

from dataclasses import dataclass

import numpy as np

from longcast._forecasting.history import History
from longcast._forecasting.models.default.scales import log_count
from longcast._forecasting.models.default.tuning import Tuning

OPENING_PERIODS = 3
# A lone period this far from both neighbours, as a ratio and in usual changes, is a backlog or a slip.
SPIKE_RATIO, SPIKE_CHANGES = 4, 8


@dataclass(frozen=True)
class Observations:
    known: np.ndarray  # positions in the history
    logs: np.ndarray
    noise: np.ndarray  # variances

    def by_period(self, values: np.ndarray) -> np.ndarray:
        """Values at the known positions, spread out beside the target."""
        spread = np.full(self.known[-1] + 1, np.nan)
        spread[self.known] = values
        return spread


def smoothed(values: np.ndarray) -> np.ndarray:
    return np.convolve(np.concatenate([values[:1], values, values[-1:]]), [0.25, 0.5, 0.25], "valid")


def _spike_variance(logs: np.ndarray) -> np.ndarray:
    changes, variance = np.diff(logs), np.zeros(len(logs))
    height = np.minimum(np.abs(changes[:-1]), np.abs(changes[1:])) * (changes[:-1] * changes[1:] < 0)
    if (height > np.log(SPIKE_RATIO)).any():
        limit = max(
            np.log(SPIKE_RATIO), SPIKE_CHANGES * max(np.median(np.abs(changes)), np.exp(-np.median(logs) / 2))
        )
        variance[1:-1] = np.where(height > limit, (10 * height) ** 2, 0)
    return variance


def observations(history: History, tuning: Tuning) -> Observations:
    known = tuning.share.known(history.target)
    counts, lateness = history.target[known], 0
    if history.growth is not None and history.growth_spread is not None:
        counts, lateness = counts * np.exp(history.growth[known]), history.growth_spread[known] ** 2
    logs = log_count(counts)
    # A series that opens with a steep rise shows its recording starting up, more than how it will move.
    opening = known - np.isfinite(history.target).argmax() < OPENING_PERIODS
    starting_up = tuning.opening_noise * opening * (logs[: OPENING_PERIODS + 1].max() - logs) ** 2
    return Observations(
        known, logs, 1 / (smoothed(counts) + 1) + lateness + starting_up + _spike_variance(logs)
    )
