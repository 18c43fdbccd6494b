"""Which rows a model learns from, stops by and is tested on. No person is in two of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core.seeds import generator
from longcast._individual.choices import Objective
from longcast._individual.learning.splits import Split, holdout

SEEDS = (42, 100, 2024, 555, 777)  # the paper's
TEST_SHARE = 0.2
STOPPING_SHARE = 0.15


@dataclass(frozen=True)
class TrainingTask:
    """Learn `scores` on the split's training rows, and stop by its test rows."""

    scores: np.ndarray
    split: Split
    objective: Objective
    seed: int

    def random(self, purpose: str) -> np.random.Generator:
        return generator(self.seed, purpose)


def _split(pairs: pd.DataFrame, threshold: int, share: float, random: np.random.Generator) -> Split:
    return holdout(pairs["person_id"], pairs["next_score"] >= threshold, share, random)


def validation_splits(pairs: pd.DataFrame, threshold: int, seed: int) -> dict[int, Split]:
    return {number: _split(pairs, threshold, TEST_SHARE, generator(seed, "test", number)) for number in SEEDS}


def task_on(
    pairs: pd.DataFrame, rows: np.ndarray, threshold: int, objective: Objective, *names: int
) -> TrainingTask:
    """Return the task of learning from these rows alone. The `names`, a seed first, fix all that is random in it."""
    random = generator(*names)
    inner = _split(pairs.iloc[rows], threshold, STOPPING_SHARE, random)
    split = Split(rows[inner.train], rows[inner.test])
    return TrainingTask(pairs["next_score"].to_numpy(), split, objective, int(random.integers(2**31)))
