"""The CDC's flat baseline: the last value again, give or take the changes seen so far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longcast._core.errors import FitError
from longcast._core.masking import SMALL, is_small
from longcast._forecasting.history import History
from longcast._forecasting.model import Model, Sample, attempt


@dataclass(frozen=True, kw_only=True)
class Flat(Model):
    name: str = "flat"
    masks_small_counts: bool = False  # the median would otherwise give away the last count
    is_quick = is_batched = True

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        target, draws = history.target, history.draws
        is_masked = self.masks_small_counts and is_small(target[-1:]).any()
        if is_masked:
            target = np.append(target[:-1], (1 + SMALL) / 2)
        sizes = np.abs(target[1:] - target[:-1])
        sizes = np.sort(sizes[np.isfinite(sizes)])
        if not len(sizes):
            raise FitError("it needs the target in two periods in a row")
        pool, half = np.concatenate([-sizes[::-1], sizes]), (draws + 1) // 2
        steps = np.interp(np.arange(draws) * ((len(pool) - 1) / (draws - 1)), np.arange(len(pool)), pool)
        walks = steps.astype(np.float32).take(random.integers(draws, size=(history.horizon, half)))
        walks[0] = steps[:half]
        for step in range(1, history.horizon):  # several times faster than cumsum
            walks[step] += walks[step - 1]
        # Each walk has its mirror image, which holds the median at the last value.
        paths = np.concatenate([walks, -walks], axis=1)[:, :draws] + np.float32(target[-1])
        said = (
            [f"A last count of 1 to {SMALL} is taken as {target[-1]:g}, so that it stays masked."]
            if is_masked
            else []
        )
        return Sample(
            np.maximum(paths, 0, out=paths).T, np.concatenate([[np.nan], target[:-1]]), assumptions=said
        )

    def sample_many(
        self, histories: Sequence[History], randoms: Sequence[np.random.Generator]
    ) -> list[Sample | FitError]:
        """Sample without a copy of each history, which would cost more than the forecast."""
        return [attempt(self.sample, *pair) for pair in zip(histories, randoms, strict=True)]
