"""XGBoost on the same facts that the narrative holds."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from longcast._core.errors import require
from longcast._core.schemas import DAILY_MEASURES
from longcast._individual.severity.narrative import HISTORY
from longcast._individual.severity.task import TrainingTask

NUMBERS = ("score", "earlier_score", "months_since_infection", *DAILY_MEASURES)
MAX_LEVELS = 100  # of one column of words
MIN_OF_LEVEL = 5
MAX_TREES = 1000
PATIENCE = 25
GAP_SHARE = 0.3
# Shallow and slow, as suits a noisy score and about a thousand rows. One thread is the fastest there.
PARAMETERS = {
    "eta": 0.05,
    "max_depth": 3,
    "min_child_weight": 10,
    "subsample": 0.7,
    "colsample_bynode": 0.5,
    "max_bin": 64,
    "nthread": 1,
}


def word_sets(cells: pd.Series) -> pd.Series:
    """Return each cell as a tuple of words, such as those of 'asthma; diabetes'."""

    def split(cell: str | tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(str.strip, cell.replace(",", ";").split(";"))) if isinstance(cell, str) else cell

    return cells.map(split, na_action="ignore")


def _features(visits: pd.DataFrame, levels: dict[str, list[str]]) -> np.ndarray:
    numbers = [*NUMBERS, *(name for name in visits if name.startswith(HISTORY) and name not in levels)]
    blocks = [visits[numbers].to_numpy(float, na_value=np.nan)]
    for name, words in sorted(levels.items()):
        codes, distinct = pd.factorize(word_sets(visits[name]))
        # A blank has the code -1, which picks the last row.
        rows = [*([word in held for word in words] for held in distinct), [np.nan] * len(words)]
        blocks.append(np.array(rows, float)[codes])
    return np.hstack(blocks)


def _with_gaps(pairs: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Return a copy with inputs blanked at random. Trees send a blank that they never met an arbitrary way."""
    history = [name for name in pairs if name.startswith(HISTORY)]
    alone = ["symptoms", "earlier_score", "months_since_infection", *history, *DAILY_MEASURES]
    gaps = pd.DataFrame(random.random((len(pairs), len(alone))) < GAP_SHARE, pairs.index, alone)
    gaps.loc[random.random(len(pairs)) < GAP_SHARE, list(DAILY_MEASURES)] = True
    return pairs.assign(**pairs[alone].mask(gaps))


@dataclass(frozen=True)
class Boosted:
    trees: bytes  # XGBoost's JSON
    levels: dict[str, list[str]]

    def predict(self, visits: pd.DataFrame) -> np.ndarray:
        booster = require("xgboost", extra="boost").Booster(model_file=bytearray(self.trees))
        return booster.inplace_predict(_features(visits, self.levels)).astype(float)


def fit_boosted(pairs: pd.DataFrame, task: TrainingTask) -> Boosted:
    """Fit XGBoost. The held-back rows settle the number of trees, which are then grown on both sides."""
    xgboost = require("xgboost", extra="boost")
    pairs, train = pairs.iloc[np.concatenate(task.split)], len(task.split.train)
    worded = [name for name in pairs if name.startswith(HISTORY) and pairs[name].dtype == object]
    levels = {name: _common_words(pairs[name]) for name in ["symptoms", *worded]}
    whole, gapped = _features(pairs, levels), _features(_with_gaps(pairs, task.random("gaps")), levels)
    scores = pairs["next_score"].to_numpy()

    def first(rows: int) -> Any:
        both = np.vstack([whole[:rows], gapped[:rows]])
        return xgboost.DMatrix(both, np.tile(scores[:rows], 2), weight=np.full(2 * rows, 0.5), nthread=1)

    parameters = {**PARAMETERS, "seed": task.seed}
    held_back = [(xgboost.DMatrix(whole[train:], scores[train:], nthread=1), "held_back")]
    trial = xgboost.train(
        parameters,
        first(train),
        MAX_TREES,
        evals=held_back,
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    booster = xgboost.train(parameters, first(len(pairs)), trial.best_iteration + 1)
    return Boosted(bytes(booster.save_raw("json")), levels)


def _common_words(cells: pd.Series) -> list[str]:
    counts = Counter(word for words in word_sets(cells).dropna() for word in words)
    return sorted(word for word, count in counts.most_common(MAX_LEVELS) if count >= MIN_OF_LEVEL)
