"""The newest periods of the target as they will be once every report is in."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.seeds import generator
from longcast._forecasting.history import DRAWS
from longcast._forecasting.inputs.task import Panel, Task

SHARED = 0.15  # of the variance of late reports, which holidays and outages bring to every location at once
LEVELS = {"median": 0.5, "lower_50": 0.25, "upper_50": 0.75, "lower_90": 0.05, "upper_90": 0.95}


def _window(panel: Panel, values: np.ndarray, locations: Sequence[str], extra: int = 0) -> np.ndarray:
    """Return these locations' values up to the origin, and `extra` periods more."""
    frame = pd.DataFrame(values, panel.counts.locations, panel.counts.periods)
    periods = pd.period_range(panel.counts.periods[0], panel.origin + extra)
    return frame.reindex(index=list(locations), columns=periods).to_numpy()


def _so_far(task: Task, panel: Panel) -> np.ndarray:
    """Return the target as reported, without the estimate of any days that are still to come."""
    reported = task.reported_target(panel.counts)
    if unfinished := panel.counts.unfinished.get(task.archive.target or ""):
        rows = np.flatnonzero(unfinished.index >= 0)
        reported[rows, unfinished.index[rows]] = unfinished.so_far[rows]
    return reported


def completed_draws(task: Task, panel: Panel, locations: Sequence[str]) -> np.ndarray:
    """Return location × draw × period: the target when complete, from its first unsure period to the origin."""
    counts = panel.counts
    grids = (task.reported_target(counts), counts.growth, counts.growth_spread, _so_far(task, panel))
    target, growth, spread, so_far = (_window(panel, grid, locations)[:, None] for grid in grids)
    is_unsure = ((spread > 0) & np.isfinite(target)).any(axis=(0, 1))
    recent = np.logical_or.accumulate(is_unsure)
    if not recent.any():
        return np.empty((len(locations), DRAWS, 0), np.float32)
    own = np.array([generator(task.seed, "nowcast", name).standard_normal(DRAWS) for name in locations])
    shocks = (
        np.sqrt(SHARED) * generator(task.seed, "nowcast").standard_normal(DRAWS) + np.sqrt(1 - SHARED) * own
    )
    offset = int(panel.kind.is_count)
    centre = (target * np.exp(growth))[..., recent] + offset
    draws = centre * np.exp(spread[..., recent] * shocks[..., None]) - offset
    return (np.maximum(draws, so_far[..., recent]) if offset else draws).astype(np.float32)


def nowcast_table(
    task: Task, panel: Panel, locations: Sequence[str], completed: np.ndarray, paths: np.ndarray
) -> pd.DataFrame:
    """Return each period that is still filling in, as reported and when complete.

    An unfinished period after the origin is the first of the forecast, so it takes the forecast's `paths`.
    """
    extra = int(any(one.partial and one.start + one.partial.index > panel.origin for one in panel.histories))
    draws = np.concatenate([completed, paths[:, :, :extra]], axis=2)
    periods = pd.period_range(end=panel.origin + extra, periods=draws.shape[2])
    reported = _window(panel, _so_far(task, panel), locations, extra)
    reported = reported[:, reported.shape[1] - len(periods) :]
    if panel.kind.is_count:
        draws = np.maximum(draws, reported[:, None].astype(np.float32))
    if (
        len(locations) > 1
        and len(locations) == len(panel.counts.locations)
        and panel.kind.adds_over_locations
    ):
        locations = [*locations, ALL]
        reported, draws = (
            np.concatenate([part, part.sum(axis=0, keepdims=True)]) for part in (reported, draws)
        )
    quantiles = np.quantile(draws, list(LEVELS.values()), axis=1).reshape(len(LEVELS), -1)
    columns = {
        "location": np.repeat(locations, len(periods)),
        "target_end_date": np.tile(calendar.last_days(periods).astype("datetime64[ns]"), len(locations)),
        "reported": reported.ravel(),
        **dict(zip(LEVELS, quantiles.astype(float), strict=True)),
    }
    table = pd.DataFrame(columns).round(dict.fromkeys(["reported", *LEVELS], 3))
    return table.dropna().reset_index(drop=True)
