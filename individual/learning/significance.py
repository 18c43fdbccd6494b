"""Many tests at once."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import false_discovery_control


def benjamini_hochberg(p_values: ArrayLike) -> np.ndarray:
    """Adjusted p-values. A test that could not be made (NaN) stays NaN and is not counted."""
    adjusted = np.array(p_values, float)
    made = ~np.isnan(adjusted)
    adjusted[made] = false_discovery_control(adjusted[made].clip(0, 1))
    return adjusted
