"""What the delay fit learned, at each location and over all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from longcast._forecasting.explanation import DriverEffect, Explanation
from longcast._forecasting.forecast import Forecast
from longcast._forecasting.models.default.blocks import Block, stacked
from longcast._forecasting.models.default.delay_fit import ELASTICITIES, GAINS
from longcast._forecasting.network.distribution import Distribution
from longcast._forecasting.network.windows import HALF_COUNT, aligned, bridged
from longcast._forecasting.resampling import grid_quantiles, weighted_quantiles

# A driver matters if its elasticity is this large, and it explains this much or there is too little to tell.
MIN_ELASTICITY, MIN_EXPLAINED, MIN_PERIODS = 0.25, 0.2, 4.5
SMOOTHING = np.array([0.25, 0.5, 0.25])  # of the share, to give the target without its noise


@dataclass(frozen=True, eq=False)
class DriverFit:
    """One location, fitted on one driver or on none."""

    block: Block
    row: int
    merit: float  # weighs the driver against the location's others
    one_step: np.ndarray  # beside the target
    explanation: Explanation | None
    forecast: Distribution | None = None


def _beside_targets(block: Block, values: np.ndarray) -> list[np.ndarray]:
    """Turn location × recent period into one array for each history, as long as its target."""
    lengths = [len(history.target) for history in block.histories]
    padded = aligned(values, np.full(len(values), values.shape[1]), max(lengths))
    return [row[-length:] for row, length in zip(padded, lengths, strict=True)]


def _explanations(block: Block) -> list[Explanation]:
    fit, window, delays = block.fit, block.window, block.fit.delays
    chances, periods = fit.delay_chances, len(fit.arrived)
    exposure = np.einsum("dn,tdn->nt", chances, fit.arrived)
    logs = window.target[:, -periods:]
    shares = np.pad(bridged(logs - np.log(exposure)), ((0, 0), (1, 1)), "edge")
    fitted = exposure * np.exp(np.lib.stride_tricks.sliding_window_view(shares, 3, axis=1) @ SMOOTHING)
    fitted[np.isnan(logs)] = np.nan
    noise = np.fmax(fit.mean(fit.variance * (1 - GAINS[..., None, None]))[:, None], 1 / (fitted + HALF_COUNT))
    fitted_spread = np.sqrt(SMOOTHING @ SMOOTHING * noise + window.report_variance[:, -periods:])
    fitted, exposure, fitted_spread = (
        _beside_targets(block, values)
        for values in (
            np.maximum(fitted - HALF_COUNT, 0) * block.target_units,
            np.maximum(exposure - HALF_COUNT, 0).round(3) * block.driver_units,
            fitted_spread,
        )
    )
    already = np.einsum("dn,sdn->ns", chances, block.coming[1])
    days = delays.mean_days_range(chances).T.tolist()
    levels = grid_quantiles(ELASTICITIES[:, 0], ELASTICITIES[1] / 2, fit.weights.sum(axis=(0, 1)))
    weights, ranges = chances.T @ delays.weights, weighted_quantiles(delays.weights, chances, (0.05, 0.95))
    matters = (fit.elasticity >= MIN_ELASTICITY) & (
        (fit.explained > MIN_EXPLAINED) | (fit.periods < MIN_PERIODS)
    )
    name, elasticities, levels = block.driver or "", fit.elasticity.tolist(), levels.clip(0).T.tolist()
    return [
        Explanation(
            drivers={name: DriverEffect(1.0, elasticities[row], tuple(days[row]))},
            driver=name,
            driver_matters=bool(matters[row]),
            elasticity=elasticities[row],
            elasticity_range=(levels[row][0], levels[row][2]),
            delay_weights=weights[row],
            delay_weights_range=ranges[..., row],
            delay_days=tuple(days[row]),
            fitted=fitted[row],
            fitted_spread=fitted_spread[row],
            exposure=exposure[row],
            already_infected=already[row, : history.horizon],
        )
        for row, history in enumerate(block.histories)
    ]


def driver_fits(block: Block) -> list[DriverFit]:
    fit, logs = block.fit, block.window.target[:, -len(block.fit.arrived) :]
    # Errors made without the driver show how far locations share the waves that are still to come.
    settled = fit.elasticity * fit.already_infected.mean(axis=0)
    errors = (settled * fit.errors + (1 - settled) * fit.errors_without_driver).T
    errors[np.isfinite(logs).cumsum(axis=1) < 2] = np.nan
    one_step = _beside_targets(block, np.maximum(np.exp(logs - errors) - HALF_COUNT, 0) * block.target_units)
    explanations = _explanations(block) if block.driver else [None] * len(logs)
    # Any driver explains a little by chance. While the data are too few to choose, the user's first leads.
    chance, is_first = (
        1 / (fit.periods + 1),
        [next(iter(own.drivers), None) == block.driver for own in block.histories],
    )
    merits = np.maximum(fit.explained - 2 * chance, 0.01) ** 2 + np.where(is_first, chance**2, 0)
    return [
        DriverFit(block, row, *parts)
        for row, parts in enumerate(zip(merits.tolist(), one_step, explanations, strict=True))
    ]


def driver_weights(fits: Sequence[DriverFit]) -> list[float]:
    total = sum(fit.merit for fit in fits)
    return [fit.merit / total for fit in fits]


def combined(fits: Sequence[DriverFit], best: DriverFit) -> Explanation | None:
    """Return the best driver's explanation, with every driver's weight."""
    if len(fits) == 1 or best.explanation is None:
        return best.explanation
    drivers = {
        part.driver: DriverEffect(weight, part.elasticity, part.delay_days)
        for fit, weight in zip(fits, driver_weights(fits), strict=True)
        if (part := fit.explanation)
    }
    return replace(best.explanation, drivers=drivers)


def overall_explanation(forecast: Forecast) -> Explanation | None:
    """Return the locations' explanations, weighed by their forecasts, for the driver with most weight."""
    samples = [
        (sample.explanation, sample.paths) for sample in forecast.samples.values() if sample.explanation
    ]
    if not samples:
        return None
    parts, horizon = [part for part, _ in samples], forecast.paths.shape[2]
    levels = np.array([paths[:100] for _, paths in samples]).mean(axis=1) + 1e-9
    sizes, matters = levels.sum(axis=1), np.array([part.driver_matters for part in parts])
    drivers = {}
    for name in dict.fromkeys(name for part in parts for name in part.drivers):
        effects = [
            (size, part.drivers[name])
            for size, part in zip(sizes, parts, strict=True)
            if name in part.drivers
        ]
        weights = np.array([size * effect.weight for size, effect in effects])
        elasticity, *days = weights @ [(e.elasticity, *e.delay_days) for _, e in effects] / weights.sum()
        drivers[name] = DriverEffect(weights.sum() / sizes.sum(), elasticity, tuple(days))
    # Exposures to different drivers don't add up, so the rest describes the locations that share the best one.
    names = np.array([part.driver for part in parts])
    driver = max(dict.fromkeys(names.tolist()), key=lambda name: drivers[name].weight)
    led = sizes * (names == driver)
    telling = led * matters if (led * matters).any() else led

    def mean(field: str, weights: np.ndarray) -> np.ndarray:
        return np.average([getattr(part, field) for part in parts], axis=0, weights=weights)

    length = max(len(part.fitted) for part in parts)
    fitted, spreads, exposure = (
        stacked([getattr(part, field) for part in parts], length)
        for field in ("fitted", "fitted_spread", "exposure")
    )
    total = np.where(np.isfinite(fitted).any(axis=0), np.nansum(fitted, axis=0), np.nan)
    led_fitted, led_exposure = (
        np.where(np.isfinite(fitted), values, 0)[led > 0].sum(axis=0) + 1e-9 for values in (fitted, exposure)
    )
    # Rates don't add up, and are averaged.
    count = 1 if forecast.kind.adds_over_locations else np.isfinite(fitted).sum(axis=0).clip(1)
    return Explanation(
        drivers=drivers,
        driver=driver,
        driver_matters=bool(sizes @ matters > sizes.sum() / 2),
        elasticity=float(mean("elasticity", led)),
        elasticity_range=tuple(mean("elasticity_range", led)),
        delay_weights=mean("delay_weights", telling),
        delay_weights_range=mean("delay_weights_range", telling),
        delay_days=tuple(mean("delay_days", telling)),
        fitted=total / count,
        fitted_spread=np.sqrt(np.nansum((fitted * spreads) ** 2, axis=0)) / (total + 1e-9),
        exposure=led_exposure * (total + 1e-9) / led_fitted / count,
        already_infected=np.average(
            [part.already_infected[-horizon:] for part in parts], axis=0, weights=levels
        ),
    )
