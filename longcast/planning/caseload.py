"""People still affected: today's caseload and each period's new diagnoses, thinned by a recovery curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longcast._forecasting.forecast import quantiles_of

STEPS = 200  # per period, for averages over the day of diagnosis


@dataclass(frozen=True)
class Halving:
    months: float

    def still_affected(self, months: np.ndarray) -> np.ndarray:
        return 0.5 ** (months / self.months)


@dataclass(frozen=True)
class Curve:
    """Straight lines between points, from everyone at 0 months. Nobody recovers after the last."""

    months: Sequence[float]
    shares: Sequence[float]

    def still_affected(self, months: np.ndarray) -> np.ndarray:
        return np.interp(months, self.months, self.shares)


Recovery = Halving | Curve


@dataclass(frozen=True)
class Remaining:
    """By periods since diagnosis, for people diagnosed evenly through their period."""

    at_end: np.ndarray  # the share still affected at that period's end
    months: np.ndarray  # the months that each person spends affected during it

    @classmethod
    def of(cls, recovery: Recovery, period_months: float, lags: int) -> "Remaining":
        inside = (np.arange(STEPS) + 0.5) / STEPS
        shares = recovery.still_affected((np.arange(lags)[:, None] + inside) * period_months)
        # Time affected at age `lag + inside` falls in period `lag` or the next, by the day of diagnosis.
        same, later = shares @ (1 - inside) / STEPS, shares @ inside / STEPS
        return cls(shares.mean(axis=1), period_months * (same + np.append(0, later[:-1])))


@dataclass(frozen=True)
class Caseload:
    today: float
    affected: np.ndarray  # draw × period, at its end
    person_months: np.ndarray  # draw × period

    @classmethod
    def of(cls, today: float, past: np.ndarray, new: np.ndarray, remaining: Remaining) -> "Caseload":
        """`past` holds earlier periods' diagnoses, and says only how long today's caseload has been ill."""
        past = past if past @ remaining.at_end[: len(past)][::-1] > 0 else np.ones(max(1, len(past)))
        scale = today / (past @ remaining.at_end[: len(past)][::-1])
        lags = np.arange(new.shape[1]) - np.arange(-len(past), new.shape[1])[:, None]

        def carried(by_lag: np.ndarray) -> np.ndarray:
            weights = np.where(lags >= 0, by_lag[np.maximum(lags, 0)], 0)
            return scale * past @ weights[: len(past)] + new @ weights[len(past) :]

        return cls(today, carried(remaining.at_end), carried(remaining.months))

    def __add__(self, other: "Caseload") -> "Caseload":
        return Caseload(*(own + vars(other)[name] for name, own in vars(self).items()))

    def columns(self, visit_rate: float | None) -> dict[str, np.ndarray]:
        """Each by period."""
        figures = {"affected": self.affected}
        if visit_rate is not None:
            visits = visit_rate * self.person_months
            figures |= {"visits": visits, "visits_total": visits.cumsum(axis=1)}
        columns = {"affected_today": np.full(self.affected.shape[1], self.today)}
        for name, paths in figures.items():
            points = quantiles_of(paths, (0.5, 0.05, 0.95)).T
            columns |= zip((f"{name}_median", f"{name}_lower_90", f"{name}_upper_90"), points, strict=True)
        return columns
