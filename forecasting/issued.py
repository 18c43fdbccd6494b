"""What is remembered of a forecast once it has gone out."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from longcast._core import calendar
from longcast._forecasting.forecast import Forecast, quantiles_of

POINTS = {"lower_90": 0.05, "lower_50": 0.25, "median": 0.5, "upper_50": 0.75, "upper_90": 0.95}


@dataclass(frozen=True, kw_only=True)
class Issued:
    """A report's forecast for its locations together: their sum or, for a rate, their mean."""

    as_of: date
    replay: bool  # made later than `as_of`
    model: str
    target: str | None
    frequency: str  # "M", or such as "W-SAT"
    origin: date
    locations: tuple[str, ...]
    points: list[list[float]]  # by horizon: the `POINTS`
    total: list[float]  # the same for the total, which only counts have

    @classmethod
    def of(cls, forecast: Forecast, target: str | None = None, as_of: date | None = None) -> "Issued":
        paths = forecast.summed / (1 if forecast.kind.adds_over_locations else len(forecast.locations))
        levels, today = list(POINTS.values()), date.today()
        total = quantiles_of(paths.sum(axis=1, keepdims=True), levels)[0]
        return cls(
            as_of=as_of or today,
            replay=as_of is not None and as_of < today,
            model=forecast.model,
            target=target,
            frequency=forecast.origin.freqstr,
            origin=calendar.last_day(forecast.origin),
            locations=forecast.locations,
            points=quantiles_of(paths, levels).tolist(),
            total=total.tolist() if forecast.kind.is_count else [],
        )

    @property
    def periods(self) -> pd.PeriodIndex:
        return pd.period_range(pd.Period(self.origin, self.frequency) + 1, periods=len(self.points))

    def is_comparable(self, other: "Issued") -> bool:
        return (self.target, self.frequency, bool(self.total)) == (
            other.target,
            other.frequency,
            bool(other.total),
        )
