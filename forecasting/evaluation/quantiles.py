"""Quantile forecasts, held as one row per forecast, and their hubverse table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.tables import without_categories
from longcast._forecasting.forecast import LEVELS, TARGETS

KEYS = ["model_id", "reference_date", "target", "horizon", "target_end_date", "location"]
LEVEL = "output_type_id"
SUMMARY_LEVELS = {"median": 0.5, "lower_50": 0.25, "upper_50": 0.75, "lower_90": 0.05, "upper_90": 0.95}
DECIMALS = 3
LEVEL_DECIMALS = 6  # 0.35000000000000003 is 0.35, and so is a 32-bit 0.35


@dataclass(frozen=True)
class Quantiles:
    """One row per forecast. `keys` holds `model_id`, `target` and the other task columns."""

    keys: pd.DataFrame
    levels: np.ndarray  # rising, and symmetric about the median
    values: np.ndarray  # forecast × level; NaN where a forecast lacks that level, or failed

    @classmethod
    def from_grid(
        cls, models: Sequence[str], origins: pd.PeriodIndex, locations: Sequence[str], values: np.ndarray
    ) -> "Quantiles":
        """Label an array of model × origin × location × target × horizon × level."""
        model, origin, location, target, step = np.indices(values.shape[:-1], np.int32).reshape(5, -1)
        span = pd.period_range(origins[0], origins[-1] + values.shape[-2])
        ends = calendar.last_days(span).astype("datetime64[ns]")
        start = (origins.asi8 - span.asi8[0])[origin]
        columns = (
            pd.Categorical.from_codes(model, models),
            ends[start],
            pd.Categorical.from_codes(target, TARGETS),
            step.astype(int) + 1,
            ends[start + step + 1],
            pd.Categorical.from_codes(location, locations),
        )
        return cls(
            pd.DataFrame(dict(zip(KEYS, columns, strict=True))), LEVELS, values.reshape(-1, len(LEVELS))
        )

    def take(self, rows: np.ndarray | slice) -> "Quantiles":
        return Quantiles(self.keys.iloc[rows].reset_index(drop=True), self.levels, self.values[rows])

    def at(self, level: float) -> np.ndarray:
        """Return each forecast's value at this level, or NaN."""
        found = np.flatnonzero(np.abs(self.levels - level) < 10.0**-LEVEL_DECIMALS / 2)
        return self.values[:, found[0]] if len(found) else np.full(len(self.values), np.nan)

    def table(self, categorical: bool = False) -> pd.DataFrame:
        """Return the hubverse table: one row per forecast and level. Categorical keys are quicker to write."""
        return hubverse_rows(
            self.keys if categorical else without_categories(self.keys), "quantile", self.levels, self.values
        )


def hubverse_rows(
    keys: pd.DataFrame, output_type: str, ids: np.ndarray | float, values: np.ndarray
) -> pd.DataFrame:
    """Lay out `values` (forecast × id) as a hubverse table, without the unknown ones. `ids` broadcast to them."""
    known = np.isfinite(values)
    rows = keys.take(np.nonzero(known)[0]).reset_index(drop=True)
    rows["output_type"], rows[LEVEL] = output_type, np.broadcast_to(ids, values.shape)[known]
    rows["value"] = values[known]
    return rows


def group_numbers(keys: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number each row's group, in the order of the keys. A blank is a key like any other."""
    return keys.groupby(list(columns), observed=True, dropna=False).ngroup().to_numpy()
