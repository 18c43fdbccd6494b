"""What the delay model learned, over all locations."""

import numpy as np

from longcast._forecasting.forecast import Forecast
from longcast._forecasting.model import Explanation


def overall_explanation(forecast: Forecast) -> Explanation | None:
    """Locations weighed by their forecasts. The driver matters if it does for most of the total."""
    found = [(sample.explanation, sample.paths) for sample in forecast.samples.values() if sample.explanation]
    if not found:
        return None
    horizon = forecast.paths.shape[2]
    medians = np.array([np.median(paths[:200], axis=0) for _, paths in found]) + 1e-9
    sizes, matters = medians.sum(axis=1), np.array([part.driver_matters for part, _ in found])
    weights = sizes * matters if matters.any() else sizes
    length = max(len(part.fitted) for part, _ in found)

    def mean(name: str) -> np.ndarray:
        return np.average([getattr(part, name) for part, _ in found], axis=0, weights=weights)

    fitted, exposure = (
        np.array(
            [
                np.pad(getattr(part, name), (0, length - len(part.fitted)), constant_values=np.nan)
                for part, _ in found
            ]
        )
        for name in ("fitted", "exposure")
    )
    return Explanation(
        driver_matters=bool(sizes @ matters > sizes.sum() / 2),
        elasticity=float(np.average([part.elasticity for part, _ in found], weights=sizes)),
        delay_weights=mean("delay_weights"),
        delay_days=tuple(mean("delay_days")),
        fitted=np.where(np.isfinite(fitted).any(axis=0), np.nansum(fitted, axis=0), np.nan),
        exposure=np.where(np.isfinite(fitted), exposure, 0).sum(axis=0),
        already_infected=np.average(
            [part.already_infected[-horizon:] for part, _ in found], axis=0, weights=medians
        ),
    )
