"""A forecast without any diagnoses to learn from: cases, an assumed delay and an assumed share."""

import numpy as np

from longcast._core.calendar import PERIODS_PER_YEAR, period_days
from longcast._core.caller import option
from longcast._core.delay import published_delay
from longcast._core.errors import FitError
from longcast._forecasting.delays import delay_matrix
from longcast._forecasting.explanation import DriverEffect, Explanation
from longcast._forecasting.history import History, filled
from longcast._forecasting.model import Sample
from longcast._forecasting.models.default.blocks import recent_drivers
from longcast._forecasting.models.default.driver import future_driver

SHARE_SPREAD = np.log(2.5) / 1.645  # nine times in ten, the true share is within 2.5 times the assumed one
SHARE_DRIFT_PER_YEAR = 0.3


def _share(history: History) -> float:
    if history.share is not None:
        return history.share
    if history.risk is not None:
        return float(history.risk[:, len(history.target) - 1].mean())
    if history.delay is not None:
        return history.delay.share
    raise FitError(f"without diagnoses it needs {option('share')}")


def from_cases_alone(history: History, random: np.random.Generator) -> Sample:
    share, end, name = _share(history), len(history.target), next(iter(history.drivers), "")
    if history.driver is None or not history.driver_counts_people or name not in recent_drivers(history):
        raise FitError("without diagnoses it needs recent counts of this location's cases")
    weights = (history.delay or published_delay()).weights(history.period)
    arriving = delay_matrix(weights, len(history.driver))
    cases, known = (
        future_driver(history.driver, history.period, history.draws, random),
        filled(history.driver),
    )
    whole, past = cases @ arriving[:, end:], np.median(cases, axis=0) @ arriving[:, :end]
    already = ((known @ arriving[: len(known), end:] + 1e-9) / (whole + 1e-9)).mean(axis=0)
    steps = (
        random.standard_normal(whole.shape) * SHARE_DRIFT_PER_YEAR / np.sqrt(PERIODS_PER_YEAR[history.period])
    )
    shares = share * np.exp(SHARE_SPREAD * random.standard_normal((history.draws, 1)) + steps.cumsum(axis=1))
    due = whole
    if history.risk is not None:
        risks = history.risk[np.arange(history.draws) % len(history.risk)] / history.risk[:, end - 1].mean()
        due = (cases * risks) @ arriving[:, end:]
    days = (float(weights @ np.arange(len(weights)) * period_days(history.period)),) * 3
    explanation = Explanation(
        drivers={name: DriverEffect(1, 1, days)},
        driver=name,
        driver_matters=True,
        elasticity=1,
        elasticity_range=(1, 1),
        delay_weights=weights,
        delay_weights_range=np.array([weights, weights]),
        delay_days=days,
        fitted=share * past,
        fitted_spread=np.full(end, SHARE_SPREAD),
        exposure=past,
        already_infected=already,
    )
    source = "your fitted delay" if history.delay else f"the published delay ({published_delay().source})"
    assumption = (
        f"With no diagnoses to learn from, the forecast assumes {source} and a share of cases that are diagnosed. "
        "Its ranges allow for a share up to 2.5 times higher or lower; it may be further off than that."
    )
    return Sample(
        random.poisson(np.minimum(due * shares, whole)).astype(float),
        statistics={"assumed_share": share},
        explanation=explanation,
        assumptions=[assumption],
    )
