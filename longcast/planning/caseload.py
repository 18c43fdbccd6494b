"""People still affected: today's caseload and each period's new diagnoses, thinned by a recovery curve."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.notices import Notices
from longcast._forecasting.forecast import quantiles_of
from longcast._forecasting.history import filled
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area, rolled_up
from longcast.planning.inputs import PlanningInputs
from longcast.planning.services import area_table, can_be_worked_out, periods_ahead, units_and_groups
from longcast.planning.tables import Recovery

STEPS = 200  # per period, for averages over the day of diagnosis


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


@dataclass(frozen=True)
class Caseloads:
    table: pd.DataFrame
    periods: pd.PeriodIndex
    whole: Caseload | None
    recovery: Recovery


def caseloads(run: ForecastRun, inputs: PlanningInputs, notices: Notices) -> Caseloads | None:
    areas, forecast, options = list(inputs.caseloads), run.primary_forecast, run.options
    if not inputs.recovery or not can_be_worked_out("caseload", areas, run, inputs, notices):
        return None
    periods = periods_ahead(run, inputs)
    passed = len(forecast.periods) - len(periods)
    period_months = calendar.period_days(options.period) / calendar.DAYS_PER_MONTH
    observed = run.observed.reindex(pd.period_range(run.panel.counts.periods[0], forecast.origin))
    remaining = Remaining.of(inputs.recovery, period_months, len(observed) + len(forecast.periods))
    recorded = dict(zip(observed.columns, observed.to_numpy().T, strict=True))

    def caseload(area: Area) -> Caseload:
        paths = area.paths(forecast)
        past = np.sum([_bridged(recorded[member]) for member in area.members], axis=0)
        past = (
            np.append(past, paths[:, :passed].mean(axis=0)) if past.any() else np.append(past, [0] * passed)
        )
        return Caseload.of(inputs.caseloads[area], past, paths[:, passed:], remaining)

    columns, whole = {}, None
    for area, load in rolled_up(*units_and_groups(areas, inputs, forecast), caseload):
        columns[area] = load.columns(options.visit_rate)
        whole = load if area == inputs.geography.whole else whole
    return Caseloads(area_table(columns, periods), periods, whole, inputs.recovery)


def _bridged(values: np.ndarray) -> np.ndarray:
    """Nobody before the first count, and the last count again after it."""
    if np.isnan(values).all():
        return np.zeros(len(values))
    known = filled(values)
    known = np.append(known, np.full(len(values) - len(known), known[-1]))
    return np.where(np.arange(len(values)) < np.isfinite(values).argmax(), 0, known)
