"""A forecast without any diagnoses to learn from: cases, an assumed delay and an assumed share."""

import numpy as np

from longcast._core.caller import option
from longcast._core.delay import published_delay
from longcast._core.errors import FitError
from longcast._forecasting.history import History
from longcast._forecasting.model import Explanation, Sample
from longcast._forecasting.models.default.exposure import exposure_of
from longcast._forecasting.models.default.tuning import Tuning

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


def from_cases_alone(history: History, tuning: Tuning, random: np.random.Generator) -> Sample:
    exposure, share = exposure_of(history, tuning), _share(history)
    if exposure is None or not history.driver_counts_people:
        raise FitError("without diagnoses it needs recent counts of this location's cases")
    # The candidates end with the published delay, or with the user's own.
    delay = np.full(history.draws, len(exposure.known) - 1)
    future = exposure.driver.paths(history.draws, random)
    known, whole = exposure.ahead(delay, future)
    steps = random.standard_normal(whole.shape) * SHARE_DRIFT_PER_YEAR / np.sqrt(tuning.share.year)
    logs = SHARE_SPREAD * random.standard_normal((history.draws, 1)) + steps.cumsum(axis=1)
    if history.risk is not None:
        latest = history.risk[:, len(history.target) - 1].mean() / history.risk.mean()
        logs += exposure.risk_offsets_ahead(delay, future, random) - np.log(latest)
    past, days = exposure.known[-1, : len(history.target)], float(exposure.delays.mean_days[-1])
    explanation = Explanation(
        driver_matters=True,
        elasticity=1,
        delay_weights=exposure.delays.weights[-1],
        delay_days=(days, days, days),
        fitted=share * past,
        exposure=past,
        already_infected=((known + 1e-9) / (whole + 1e-9)).mean(axis=0),
    )
    source = "your fitted delay" if history.delay else f"the published delay ({published_delay().source})"
    assumption = (
        f"With no diagnoses to learn from, the forecast assumes {source} and a share of cases that are diagnosed. "
        "Its ranges allow for a share up to 2.5 times higher or lower; it may be further off than that."
    )
    return Sample(
        random.poisson(whole * np.minimum(share * np.exp(logs), 1)).astype(float),
        statistics={"assumed_share": share},
        explanation=explanation,
        assumptions=[assumption],
    )
