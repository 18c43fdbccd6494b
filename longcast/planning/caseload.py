"""People still affected: today's caseload and each period's new diagnoses, thinned by a recovery curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.notices import Notices
from longcast._forecasting.history import filled
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area, Figures
from longcast.planning.inputs import PlanningInputs
from longcast.planning.services import area_table, can_be_worked_out, periods_ahead, ranges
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


def caseload_figures(today: np.ndarray, past: np.ndarray, new: np.ndarray, remaining: Remaining) -> Figures:
    """Return the people affected at each period's end, and the months that they spend so during it.

    These and `new` are area × period × draw. `past` (area × period) holds earlier diagnoses, and says only how
    long today's caseload has been ill.
    """
    known = past.shape[1]
    still_ill = remaining.at_end[:known][::-1]
    past = np.where((past @ still_ill > 0)[:, None], past, 1)
    past = past * (today / (past @ still_ill))[:, None]
    lags = np.arange(new.shape[1]) - np.arange(-known, new.shape[1])[:, None]

    def carried(by_lag: np.ndarray) -> np.ndarray:
        weights = np.where(lags >= 0, by_lag[np.maximum(lags, 0)], 0)
        return (past @ weights[:known]).astype(new.dtype)[..., None] + weights[known:].T.astype(
            new.dtype
        ) @ new

    return {
        "today": today[:, None],
        "affected": carried(remaining.at_end),
        "months": carried(remaining.months),
    }


@dataclass(frozen=True)
class Caseloads:
    table: pd.DataFrame
    periods: pd.PeriodIndex
    whole: Figures | None
    recovery: Recovery


def caseloads(run: ForecastRun, inputs: PlanningInputs, notices: Notices) -> Caseloads | None:
    """Carry each area's caseload forward on every path."""
    forecast, options = run.primary_forecast, run.options
    if not inputs.recovery or not can_be_worked_out("caseload", inputs.caseloads, run, inputs, notices):
        return None
    periods = periods_ahead(run, inputs)
    passed = len(forecast.periods) - len(periods)
    period_months = calendar.period_days(options.period) / calendar.DAYS_PER_MONTH
    observed = run.observed.reindex(pd.period_range(run.panel.counts.periods[0], forecast.origin))
    remaining = Remaining.of(inputs.recovery, period_months, len(observed) + len(forecast.periods))
    recorded = dict(zip(observed.columns, map(_bridged, observed.to_numpy().T), strict=True))

    def work(areas: Sequence[Area]) -> Figures:
        paths = np.array([area.paths(forecast).T for area in areas], np.float32)
        past = np.array([sum(recorded[member] for member in area.members) for area in areas], np.float32)
        past = np.hstack([past, paths[:, :passed].mean(axis=-1) * past.any(axis=1, keepdims=True)])
        today = np.array([inputs.caseloads[area] for area in areas])
        return caseload_figures(today, past, paths[:, passed:], remaining)

    def columns_of(figures: Figures) -> Figures:
        columns = {"affected_today": figures["today"], **ranges("affected", figures["affected"])}
        if options.visit_rate is not None:
            visits = options.visit_rate * figures["months"]
            columns |= ranges("visits", visits) | ranges(
                "visits_total", np.tri(len(periods), dtype=visits.dtype) @ visits
            )
        return columns

    table, whole = area_table(inputs.caseloads, inputs, forecast, periods, work, columns_of)
    return Caseloads(table, periods, whole, inputs.recovery)


def _bridged(values: np.ndarray) -> np.ndarray:
    """Nobody before the first count, and the last count again after it."""
    if np.isnan(values).all():
        return np.zeros(len(values))
    known = filled(values)
    known = np.append(known, np.full(len(values) - len(known), known[-1]))
    return np.where(np.arange(len(values)) < np.isfinite(values).argmax(), 0, known)
