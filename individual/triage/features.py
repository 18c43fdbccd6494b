"""How far recent days lie from a person's own baseline: 2 signals × 4 deviations × 5 summaries."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from longcast._individual.triage.histories import BASELINE, DETECTION, days_of
from longcast._individual.triage.settings import FeatureWindow

SIGNALS = ("resting_hr", "steps")
DEVIATIONS = ("delta", "normalized", "standardized", "z_score")
SUMMARIES = ("mean", "median", "max", "min", "range")
NAMES = tuple("_".join(parts) for parts in product(SIGNALS, DEVIATIONS, SUMMARIES))
SIGNAL_OF = np.repeat(np.arange(len(SIGNALS)), len(DEVIATIONS) * len(SUMMARIES))

# Devices round and smooth, so a baseline can be constant. Nobody is steadier than this.
MIN_SCALE = np.array([0.5, 100.0])  # beats a minute, steps a day


def _quantiles(values: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """Return quantiles over the last axis, as `np.nanquantile` would by looping over people in Python."""
    ordered, last = np.sort(values), np.maximum(np.sum(~np.isnan(values), axis=-1, keepdims=True) - 1, 0)
    place = last * np.array(levels)
    below, above = (
        np.take_along_axis(ordered, rounded(place).astype(int), -1) for rounded in (np.floor, np.ceil)
    )
    return np.moveaxis(below + (above - below) * (place % 1), -1, 0)


def _mean(values: np.ndarray, lost: int = 0) -> np.ndarray:
    known = ~np.isnan(values)
    count = known.sum(axis=-1) - lost
    return np.where(known, values, 0).sum(axis=-1) / np.where(count > 0, count, np.nan)


class Deviations:
    """Measures each case's baseline once, for any number of windows."""

    def __init__(self, histories: np.ndarray) -> None:
        self.histories, baseline = histories, histories[..., BASELINE]
        lower, self.median, upper = _quantiles(baseline, [0.25, 0.5, 0.75])
        mean = _mean(baseline)
        deviation = np.sqrt(_mean((baseline - mean[..., None]) ** 2, lost=1))
        scales = np.maximum([self.median, upper - lower, deviation], MIN_SCALE)
        self.centres = np.stack([self.median] * 3 + [mean], axis=-1)[..., None]
        self.scales = np.stack([np.ones_like(mean), *scales], axis=-1)[..., None]

    def by_day(self) -> np.ndarray:
        """Return case × signal × detection day: the value less the baseline's median."""
        return self.histories[..., DETECTION] - self.median[..., None]

    def features(self, window: FeatureWindow) -> np.ndarray:
        """Return case × `NAMES`. NaN where the window holds no day."""
        recent = self.histories[..., days_of(window)]
        lowest, median, highest = _quantiles(recent, [0, 0.5, 1])
        summaries = np.stack([_mean(recent), median, highest, lowest, highest - lowest], axis=-1)[:, :, None]
        # Each deviation shifts and scales the days, so it does the same to their summaries; a range only scales.
        shifted = summaries - self.centres * (np.array(SUMMARIES) != "range")
        return (shifted / self.scales).reshape(len(recent), len(NAMES))
