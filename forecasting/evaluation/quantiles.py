"""Quantile forecasts, held as one row per forecast, and their hubverse table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

LEVEL = "output_type_id"
LEVEL_DECIMALS = 6  # 0.35000000000000003 is 0.35, and so is a 32-bit 0.35


@dataclass(frozen=True)
class Quantiles:
    """One row per forecast. `keys` holds `model_id`, `target` and the other task columns."""

    keys: pd.DataFrame
    levels: np.ndarray  # rising, and symmetric about the median
    values: np.ndarray  # forecast × level; NaN where a forecast lacks that level, or failed

    def take(self, rows: np.ndarray | slice) -> "Quantiles":
        return Quantiles(self.keys.iloc[rows].reset_index(drop=True), self.levels, self.values[rows])

    def at(self, level: float) -> np.ndarray:
        """Each forecast's value at this level, or NaN."""
        found = np.flatnonzero(np.abs(self.levels - level) < 10.0**-LEVEL_DECIMALS / 2)
        return self.values[:, found[0]] if len(found) else np.full(len(self.values), np.nan)

    def table(self) -> pd.DataFrame:
        """The hubverse table: one row per forecast and level."""
        rows, columns = np.nonzero(np.isfinite(self.values))
        table = self.keys.iloc[rows].reset_index(drop=True)
        table["output_type"] = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), ["quantile"])
        table[LEVEL], table["value"] = self.levels[columns], self.values[rows, columns]
        return table


def group_numbers(keys: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Each row's group, numbered in the order of the keys. A blank is a key like any other."""
    return keys.groupby(list(columns), observed=True, dropna=False).ngroup().to_numpy()
