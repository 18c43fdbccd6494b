"""Fit the delay and the share diagnosed as a cure model, from daily totals of follow-up.

A share of infections lead to a diagnosis, after a Weibull delay cut to the definition's window.
An infection that was followed for only part of the window counts for that part.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
import scipy  # loads its optimisers on first use

from longcast._cohort.definition import Definition
from longcast._cohort.expressions import day_number
from longcast._core.calendar import DAYS_PER_MONTH
from longcast._core.delay import Delay, Intervals, StratumDelay
from longcast._core.errors import FitError

MIN_CASES = 5
MIN_FOR_OWN_DELAY = 100
Z = 1.959964  # 95%
# Of the log shape, the log scale in months, and the share's log odds.
BOUNDS = np.array([np.log([0.05, 20]), np.log([0.02, 1000]), [-20, 20]])
TINY = 1e-300


@dataclass(frozen=True)
class FollowUp:
    """For each day of the window: infections diagnosed on it, and those last seen undiagnosed on it."""

    first_day: int
    diagnosed: np.ndarray
    censored: np.ndarray

    @classmethod
    def of(cls, rows: pd.DataFrame, definition: Definition) -> "FollowUp":
        """Add up `infections` by the day on which their follow-up `ended`, and whether they were `diagnosed`."""
        rows, days = rows[rows["ended"] >= definition.first_day], definition.last_day + 1
        diagnosed, censored = (
            np.bincount(some["ended"], some["infections"], days)[definition.first_day :]
            for some in (rows[rows["diagnosed"]], rows[~rows["diagnosed"]])
        )
        return cls(definition.first_day, diagnosed, censored)

    @property
    def cases(self) -> int:
        return int(self.diagnosed.sum())

    @cached_property
    def at_risk(self) -> np.ndarray:
        return np.cumsum((self.diagnosed + self.censored)[::-1])[::-1]

    @cached_property
    def edges(self) -> np.ndarray:
        """The start of each day of the window, and the end of the last, in months."""
        return (self.first_day + np.arange(len(self.diagnosed) + 1)) / DAYS_PER_MONTH

    def observed(self) -> np.ndarray:
        """Return Kaplan and Meier's share diagnosed by the end of each day; NaN once nobody is followed."""
        hazard = self.diagnosed / np.where(self.at_risk > 0, self.at_risk, np.nan)
        return 1 - np.cumprod(1 - hazard)

    def cdf(self, shape: float, scale: float) -> np.ndarray:
        # As a hazard since the window opened, which neither underflows nor cancels at the search's bounds.
        hazard = (self.edges / scale) ** shape
        reached = -np.expm1(hazard[0] - hazard)
        return reached / reached[-1]

    def log_likelihood(self, cdf: np.ndarray, share: float) -> float:
        on_the_day, not_yet = share * np.diff(cdf), 1 - share * cdf[1:]
        return float(self.diagnosed @ np.log(on_the_day + TINY) + self.censored @ np.log(not_yet + TINY))


@dataclass(frozen=True)
class FollowUpHistory:
    """Totals of follow-up by `day` of infection, from which it can be told as it stood on any day."""

    totals: pd.DataFrame
    definition: Definition

    def as_of(self, day: date) -> FollowUp:
        rows = self.totals
        seen = day_number(day) - rows["day"]
        cut = rows.assign(
            diagnosed=rows["diagnosed"] & (rows["ended"] <= seen), ended=np.minimum(rows["ended"], seen)
        )
        return FollowUp.of(cut, self.definition)


@dataclass(frozen=True)
class Estimate:
    shape: float
    scale: float
    share: float
    intervals: Intervals


def _natural(point: np.ndarray) -> tuple[float, float, float]:
    return float(np.exp(point[0])), float(np.exp(point[1])), float(1 / (1 + np.exp(-point[2])))


def _standard_errors(follow_up: FollowUp, point: np.ndarray) -> np.ndarray:
    """Return standard errors from the daily hazards' expected information, which needs only first differences."""

    def hazards(point: np.ndarray) -> np.ndarray:
        shape, scale, share = _natural(point)
        reached = share * follow_up.cdf(shape, scale)
        return np.diff(reached) / (1 - reached[:-1])

    step, hazard = 1e-5, hazards(point)
    slopes = np.array([hazards(point + move) - hazards(point - move) for move in step * np.eye(3)]) / (
        2 * step
    )
    information = (slopes * follow_up.at_risk / (hazard * (1 - hazard) + 1e-30)) @ slopes.T
    # The ridge turns a direction that the data say nothing about into an interval as wide as the bounds.
    return np.sqrt(np.abs(np.diag(np.linalg.inv(information + 1e-8 * np.eye(3)))))


def fit(follow_up: FollowUp, start: Estimate | None = None) -> Estimate:
    if follow_up.cases < MIN_CASES or np.count_nonzero(follow_up.diagnosed) < 3:
        raise FitError(f"it needs {MIN_CASES} cases or more, with at least 3 different delays")
    if start is None:
        seen = np.average(follow_up.edges[1:], weights=follow_up.diagnosed)
        start = Estimate(1.2, float(seen), float(np.nanmax(follow_up.observed())), {})
    odds = np.clip(start.share, 1e-6, 0.99)

    def cost(point: np.ndarray) -> float:
        shape, scale, share = _natural(point)
        return -follow_up.log_likelihood(follow_up.cdf(shape, scale), share) / follow_up.cases

    first = np.log([start.shape, start.scale, odds / (1 - odds)]).clip(*BOUNDS.T)
    best = scipy.optimize.minimize(
        cost, first, method="SLSQP", bounds=BOUNDS, options={"ftol": 1e-13, "maxiter": 500}
    )
    if not best.success:
        raise FitError(f"the search did not converge ({best.message})")
    margin = Z * _standard_errors(follow_up, best.x)
    lower, upper = (_natural(np.clip(best.x + side * margin, *BOUNDS.T)) for side in (-1, 1))
    intervals = dict(zip(("shape", "scale", "share"), zip(lower, upper, strict=True), strict=True))
    return Estimate(*_natural(best.x), intervals)


def fit_share(follow_up: FollowUp, overall: Estimate) -> Estimate:
    """Fit the share alone, under everyone's delay. Its likelihood-ratio interval holds for few cases."""
    if not follow_up.at_risk[0]:
        return replace(overall, intervals={"share": (0.0, 1.0)})
    cdf = follow_up.cdf(overall.shape, overall.scale)

    def cost(share: float) -> float:
        return -follow_up.log_likelihood(cdf, share)

    share = (
        scipy.optimize.minimize_scalar(cost, bounds=(0, 1), options={"xatol": 1e-10}).x
        if follow_up.cases
        else 0.0
    )

    def beyond(other: float) -> float:
        return 2 * (cost(other) - cost(share)) - Z**2

    lower, upper = (
        scipy.optimize.brentq(beyond, share, end) if beyond(end) > 0 else end for end in (0.0, 1.0)
    )
    return replace(overall, share=float(share), intervals={"share": (lower, upper)})


def _fit_stratum(follow_up: FollowUp, overall: Estimate) -> Estimate:
    # A delay of its own must not rest on a few cases, or on guessing the end of the window.
    if min(follow_up.cases, follow_up.at_risk[-1]) >= MIN_FOR_OWN_DELAY:
        try:
            return fit(follow_up, overall)
        except FitError:
            pass
    return fit_share(follow_up, overall)


def fit_delay(
    everyone: FollowUp, strata: Mapping[str, Mapping[str, FollowUp]], source: str, data_through: date
) -> Delay:
    overall = fit(everyone)
    estimates = {
        factor: {level: _fit_stratum(follow_up, overall) for level, follow_up in levels.items()}
        for factor, levels in strata.items()
    }
    return Delay(
        overall.shape,
        overall.scale,
        overall.share,
        earliest=float(everyone.edges[0]),
        latest=float(everyone.edges[-1]),
        strata={
            factor: {level: found.share for level, found in levels.items()}
            for factor, levels in estimates.items()
        },
        source=source,
        data_through=data_through,
        intervals=overall.intervals,
        stratum_delays={
            factor: {
                level: StratumDelay(found.shape, found.scale, found.intervals)
                for level, found in levels.items()
            }
            for factor, levels in estimates.items()
        },
    )
