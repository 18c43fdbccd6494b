"""Forecasts that come as samples, and the scores that only samples have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._forecasting.evaluation.quantiles import group_numbers
from longcast._forecasting.evaluation.scoring import SAMPLE_SCORES, on_scale


@dataclass(frozen=True)
class Draws:
    """The forecasts that have one number of samples."""

    rows: np.ndarray  # each forecast's row among all the forecasts
    ids: np.ndarray  # forecast × sample, rising; values with one id are one joint draw
    values: np.ndarray  # forecast × sample


def sample_scores(
    samples: Sequence[Draws], keys: pd.DataFrame, observed: np.ndarray, scale: str
) -> dict[str, np.ndarray]:
    """Return each forecast's CRPS, and each path's energy score on the row of its last known period."""
    if not samples:
        return {}
    import scoringrules

    crps, energy = np.full((2, len(keys)), np.nan)
    steps = [name for name in ("target_end_date", "horizon") if name in keys]
    for draws in samples:
        known = np.isfinite(observed[draws.rows])
        rows, ids = draws.rows[known], draws.ids[known]
        values, outcomes = on_scale(draws.values[known], scale), on_scale(observed[rows], scale)
        crps[rows] = scoringrules.crps_ensemble(outcomes, values, backend="numpy")
        tasks = keys.take(rows).reset_index(drop=True).assign(_first=ids[:, 0], _all=ids.sum(axis=1))
        tasks = tasks.assign(_path=group_numbers(tasks, tasks.columns.drop(steps))).sort_values(
            ["_path", *steps]
        )
        lengths = tasks.groupby("_path")["_path"].transform("size")
        for length in set(lengths) - {1}:
            paths = tasks.index[lengths == length].to_numpy().reshape(-1, length)
            # The numpy backend would hold every pair of samples at once.
            scores = scoringrules.es_ensemble(outcomes[paths], values[paths].swapaxes(1, 2), backend="numba")
            energy[rows[paths[:, -1]]] = scores
    return dict(zip(SAMPLE_SCORES, (crps, energy), strict=True))
