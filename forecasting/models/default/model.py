"""The default: a network that reads each location's past, the other locations and the delay fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from longcast._forecasting.models.default.blocks import Block
from longcast._forecasting.models.default.convolution import Convolution
from longcast._forecasting.models.default.delay_fit import ELASTICITIES
from longcast._forecasting.models.default.explanation import DriverFit, driver_fits, driver_weights
from longcast._forecasting.models.default.hints import hints_of
from longcast._forecasting.network.distribution import MIDDLE, SCORES, Distribution
from longcast._forecasting.network.features import features_of
from longcast._forecasting.network.layers import predict
from longcast._forecasting.network.windows import WINDOW

LONG_DELAY_DAYS = 60  # over shorter delays the network does better, since it knows how waves go
HEAVY_TAILS = 1.15  # widens the share's variance, which a normal distribution would understate


def _convolution_weight(block: Block) -> np.ndarray:
    """Return location × step: how far known infections decide it, through a long delay or a given future."""
    fit, (_, known_part) = block.fit, block.coming
    is_given = WINDOW[block.window.period] + fit.steps[:, None, None] <= block.driver_ends
    reaches = is_given | (fit.delays.mean_days[:, None] > LONG_DELAY_DAYS)
    # The powers let it lead only at an elasticity near 1, and then even where part is still to come.
    in_proportion = (fit.weights * ELASTICITIES**4).sum(axis=(0, 2))
    return ((in_proportion * reaches * known_part**0.5).sum(axis=1) * fit.explained**0.75).T


def _convolution_quantiles(block: Block) -> np.ndarray:
    """Return location × step × score: the convolution's forecast, taken as normal on the log scale."""
    fit, (whole, known_part), slopes = block.fit, block.coming, block.fit.slopes.sum(axis=0)
    exposure = (slopes * np.log(whole / fit.arrived[-1])).sum(axis=1)
    centre = block.window.target[:, -1] + fit.mean(fit.log_shares) + exposure
    driver = block.driver_forecast.quantiles[:, : len(fit.steps)]
    driver_spread = (driver[..., MIDDLE + 2] - driver[..., MIDDLE - 2]).T / 2
    # The infections behind a step that are still to come lie about half as far ahead.
    driver_spread = driver_spread[np.minimum(fit.steps // 2, len(driver_spread) - 1)]
    from_driver = (slopes * (1 - known_part)).sum(axis=1) * driver_spread
    spread = np.sqrt(HEAVY_TAILS * fit.share_variance + fit.disagreement + from_driver**2)
    return centre.T[..., None] + spread.T[..., None] * SCORES


@dataclass(frozen=True, kw_only=True)
class Default(Convolution):
    """A network trained on simulated epidemics, with `convolution` for what known infections decide."""

    name: str = "default"

    def fit_block(self, block: Block) -> list[DriverFit]:
        window = block.without_risk()
        features = features_of(window, block.fit.steps, hints_of(block.fit, window))
        forecast = predict(window.period, features)
        if block.driver:
            quantiles, weight = forecast.quantiles, _convolution_weight(block)[..., None]
            quantiles += weight * (_convolution_quantiles(block) - quantiles)
        return [replace(fit, forecast=forecast) for fit in driver_fits(block)]

    def draw(self, fits: Sequence[DriverFit], best: DriverFit, random: np.random.Generator) -> np.ndarray:
        """Return draws from the drivers' forecasts, averaged quantile by quantile."""
        forecasts = [fit.forecast.of(fit.row) for fit in fits if fit.forecast]
        weighted = (
            weight * own.quantiles for weight, own in zip(driver_weights(fits), forecasts, strict=True)
        )
        averaged = Distribution(reduce(np.add, weighted), forecasts[fits.index(best)].loadings)
        return averaged.draw(best.block.histories[best.row].draws, random)
