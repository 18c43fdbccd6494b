"""What a model can tell about its fit."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Explanation:
    """What a delay model learned about one location."""

    driver_matters: bool
    elasticity: float  # the relative change in the target per relative change in the driver
    delay_weights: np.ndarray  # by lag
    delay_days: tuple[float, float, float]  # the mean delay: its 5%, 50% and 95% points
    fitted: np.ndarray  # by period: the target without its noise
    exposure: np.ndarray  # by period: the driver spread over the delay
    already_infected: np.ndarray  # by horizon: the part that comes from driver values already known
