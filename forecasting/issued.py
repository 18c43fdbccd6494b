"""What is remembered of a forecast once it has gone out."""

from dataclasses import dataclass
from datetime import date

import pandas as pd


@dataclass(frozen=True)
class Issued:
    """A report's forecast for its locations together."""

    as_of: date
    replay: bool  # made later than `as_of`
    model: str
    target: str | None
    frequency: str  # "M", or such as "W-SAT"
    origin: date
    locations: tuple[str, ...]
    points: list[list[float]]  # by horizon: the 5%, 25%, 50%, 75% and 95% points
    total: list[float]  # the same for the total

    @property
    def periods(self) -> pd.PeriodIndex:
        return pd.period_range(pd.Period(self.origin, self.frequency) + 1, periods=len(self.points))
