"""What a model can tell about its fit."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class DriverEffect:
    """One driver's part in a forecast."""

    weight: float  # the drivers' weights sum to 1
    elasticity: float
    delay_days: tuple[float, float, float]


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What a delay model learned about one location. Ranges run from the 5% to the 95% point."""

    drivers: Mapping[str, DriverEffect]
    driver: str  # the one with most weight, which the other fields describe
    driver_matters: bool
    elasticity: float  # the relative change in the target per relative change in the driver
    elasticity_range: tuple[float, float]
    delay_weights: np.ndarray  # by lag
    delay_weights_range: np.ndarray  # 2 × lag
    delay_days: tuple[float, float, float]  # the mean delay: its 5%, 50% and 95% points
    fitted: np.ndarray  # by period: the target without its noise. NaN outside the fit
    fitted_spread: np.ndarray  # by period: the standard deviation of its log
    exposure: np.ndarray  # by period: the driver spread over the delay
    already_infected: np.ndarray  # by horizon: the part that comes from driver values already known
