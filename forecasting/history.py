"""What a model is given: one location's past, already cut at the as-of date."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from longcast._core.calendar import period_name
from longcast._core.counts.archive import Kind
from longcast._core.delay import Delay
from longcast._core.options import PeriodName

DRAWS = 1000


@dataclass(frozen=True)
class Partial:
    """A period of the target that has begun, and is only partly reported."""

    index: int  # its position from `History.start`, past the end of `History.target`
    fraction: float  # of its days that were reported
    so_far: float
    value: float  # of the whole period, at the recent pace
    spread: float  # the standard deviation of log `value`


@dataclass(frozen=True)
class History:
    """One location's inputs. Every array starts at period `start`, and NaN is unknown.

    `target` ends with its last known value; it may start late, and have gaps. A model samples the
    `horizon` periods after it. `driver` and `covariates` run to the end of those, and are known as far
    as they were on the as-of date, which may be later or earlier than the target. Their last value is
    an estimate if its period is unfinished.
    """

    location: str
    start: pd.Period
    target: np.ndarray
    horizon: int
    driver: np.ndarray | None = None  # the first driver
    covariates: Mapping[str, np.ndarray] = field(default_factory=dict)  # by column name, the drivers included
    driver_counts_people: bool = True  # so that the target can be a share of it
    delay: Delay | None = None  # the user's own
    share: float | None = None  # the user's own
    # Sample × period: the risk of each period's infections. Only its changes matter, unless `share` is unknown.
    risk: np.ndarray | None = None
    # Beside `target`: log(final / reported) and its spread, where reports are still arriving.
    growth: np.ndarray | None = None
    growth_spread: np.ndarray | None = None
    draws: int = DRAWS
    kind: Kind = Kind.COUNT  # of the target
    driver_names: tuple[str, ...] = ()
    headcounts: frozenset[str] = frozenset()  # the covariates that the target can be a share of
    suppressed: np.ndarray | None = None  # the truth lies within this distance of `target`
    partial: Partial | None = None

    @property
    def period(self) -> PeriodName:
        return period_name(self.start)

    @property
    def observed(self) -> int:
        """How many values of the target are known."""
        return int(np.isfinite(self.target).sum())

    @property
    def drivers(self) -> dict[str, np.ndarray]:
        """The drivers that have values here, in the user's order."""
        first, *others = self.driver_names or ("driver",)
        found = {} if self.driver is None else {first: self.driver}
        return found | {name: values for name in others if (values := self._column(name)) is not None}

    @property
    def completed(self) -> np.ndarray:
        """The target, with the reports that are still to come."""
        return self.target if self.growth is None else self.target * np.exp(self.growth)

    @property
    def report_variance(self) -> np.ndarray:
        """The variance of log `completed` that comes from late reports and suppressed cells."""
        late = np.zeros(len(self.target)) if self.growth_spread is None else self.growth_spread**2
        return late if self.suppressed is None else late + suppression_variance(self.target, self.suppressed)

    def with_drivers(self, names: Sequence[str]) -> "History":
        """Return this history with these covariates as its drivers."""
        if not names:
            return replace(self, driver=None, driver_names=())
        return replace(
            self,
            driver=self._column(names[0]),
            driver_names=tuple(names),
            driver_counts_people=names[0] in self.headcounts,
        )

    def copy(self) -> "History":
        """Return a history whose arrays may be changed. Those of the original are shared, so they are read-only."""
        return deepcopy(self)

    def _column(self, name: str) -> np.ndarray | None:
        values = self.covariates.get(name)
        return values if values is not None and np.isfinite(values).any() else None


def suppression_variance(values: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
    """Return the variance of the log of a value that lies anywhere within `half_widths` of `values`."""
    return (half_widths / np.fmax(values, 1e-9).clip(half_widths)) ** 2 / 3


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
