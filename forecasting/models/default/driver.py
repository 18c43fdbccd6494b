"""Where a driver, such as cases, may go next."""

from dataclasses import dataclass

import numpy as np

from longcast._core.options import PeriodName
from longcast._forecasting.history import filled
from longcast._forecasting.models.default.gaussian_process import Posterior, fit, normalised
from longcast._forecasting.models.default.scales import damp_upper_tail
from longcast._forecasting.models.default.tuning import TUNING, Tuning


@dataclass(frozen=True)
class DriverFit:
    tuning: Tuning
    past: np.ndarray  # up to the last known value, with gaps bridged
    step: float  # added before taking logs: one case, or less for a rate on a smaller scale
    posterior: Posterior

    def paths(self, draws: int, random: np.random.Generator, pooled: np.ndarray | float = 0) -> np.ndarray:
        """Draw × period, for the periods after the last known value."""
        bank = self.tuning.driver
        weights = normalised(bank.temper * self.posterior.log_evidence + bank.log_priors + pooled)
        logs = random.permutation(self.posterior.draw(weights, draws, random))
        knee = self.posterior.mean(weights) + self.tuning.driver_knee
        return np.maximum(np.exp(damp_upper_tail(logs, knee, self.tuning.driver_bend)) - self.step, 0)


def fit_driver(values: np.ndarray, tuning: Tuning) -> DriverFit:
    past, known = filled(values), tuning.driver.known(values)
    step = min(1.0, float(past.mean()) / 100) or 1.0
    seen = values[known] + step
    posterior = fit(tuning.driver, known, np.log(seen), step / (seen + step), len(values) - len(past))
    return DriverFit(tuning, past, step, posterior)


def future_driver(
    values: np.ndarray, period: PeriodName, draws: int, random: np.random.Generator
) -> np.ndarray:
    """Draw × period: `values` with its gaps bridged and its unknown end drawn."""
    driver = fit_driver(values, TUNING[period])
    return np.hstack([np.tile(driver.past, (draws, 1)), driver.paths(draws, random)])
