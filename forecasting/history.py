"""What a model is given: one location's past, already cut at the as-of date."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from longcast._core.calendar import period_name
from longcast._core.delay import Delay
from longcast._core.options import PeriodName

DRAWS = 1000


@dataclass(frozen=True)
class History:
    """Every array starts at period `start`, and NaN is unknown.

    `target` ends with its last known value; it may start late, and have gaps. A model samples the
    `horizon` periods after it. `driver` and `covariates` run to the end of those, and are known as far
    as they were on the as-of date, which may be later or earlier than the target.
    """

    location: str
    start: pd.Period
    target: np.ndarray
    horizon: int
    driver: np.ndarray | None = None
    covariates: Mapping[str, np.ndarray] = field(default_factory=dict)  # by column name, the driver included
    driver_counts_people: bool = True  # so that the target can be a share of it
    delay: Delay | None = None  # the user's own
    share: float | None = None  # the user's own
    # Sample × period: the risk of each period's infections. Only its changes matter, unless `share` is unknown.
    risk: np.ndarray | None = None
    # By period: log(final / reported) of the target, and its spread, where releases show late reporting.
    growth: np.ndarray | None = None
    growth_spread: np.ndarray | None = None
    draws: int = DRAWS

    @property
    def period(self) -> PeriodName:
        return period_name(self.start)

    @property
    def observed(self) -> int:
        """How many values of the target are known."""
        return int(np.isfinite(self.target).sum())


def filled(values: np.ndarray) -> np.ndarray:
    """Counts up to the last known one. Gaps are bridged on the log scale, and the first extends back."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return values[:0]
    values = values[: known[-1] + 1]
    if len(known) == len(values):
        return values
    bridged = np.expm1(np.interp(np.arange(len(values)), known, np.log1p(values[known])))
    return np.where(np.isfinite(values), values, bridged)
