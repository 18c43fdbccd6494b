"""The CDC's flat baseline: the last value again, give or take the changes seen so far."""

from dataclasses import dataclass

import numpy as np

from longcast._core.errors import FitError
from longcast._forecasting.history import History
from longcast._forecasting.model import Model, Sample


@dataclass(frozen=True, kw_only=True)
class Flat(Model):
    name: str = "flat"
    is_quick = True

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        changes = np.diff(history.target)
        changes = changes[np.isfinite(changes)]
        if not len(changes):
            raise FitError("it needs the target in two periods in a row")
        pool = np.sort(np.concatenate([changes, -changes]))
        steps = np.interp(np.linspace(0, len(pool) - 1, history.draws), np.arange(len(pool)), pool)
        walks = random.permuted(np.tile(steps, (history.horizon, 1)), axis=1).cumsum(axis=0)
        paths = history.target[-1] + walks - np.median(walks, axis=1, keepdims=True)
        return Sample(np.maximum(paths, 0).T, fitted=np.append(np.nan, history.target[:-1]))
