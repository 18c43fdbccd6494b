"""To the log scale and back, without the upper tail exploding."""

import numpy as np


def damp_upper_tail(logs: np.ndarray, knee: np.ndarray | float, power: float = 0.5) -> np.ndarray:
    """Logs of counts whose rise above `knee` is read on a root scale: the same slope there, a lighter tail."""
    return np.minimum(logs, knee) + np.log1p(power * np.maximum(logs - knee, 0)) / power


def damped_expm1(log_paths: np.ndarray, reference_level: np.ndarray | float) -> np.ndarray:
    """Counts from log(1 + count), bent above `reference_level` (a count) and never negative."""
    return np.maximum(np.expm1(damp_upper_tail(log_paths, np.log1p(reference_level))), 0)
