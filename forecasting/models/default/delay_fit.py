"""Fit log(target) = log(share) + elasticity · log(delay * driver) at many locations at once.

The log share is a random walk seen through noise. A Kalman filter is linear in its series, so filtering
the target and each delay's exposure gives the one-step errors at every elasticity. Every combination of
gain, delay and elasticity is then weighed by those errors. Locations are the last axis throughout.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from longcast._core.calendar import PERIODS_PER_YEAR
from longcast._forecasting.delays import Delays
from longcast._forecasting.network.windows import HALF_COUNT, Window
from longcast._forecasting.resampling import softmax

FITTED_PERIODS = {"month": 42, "week": 80}
ELASTICITIES = np.linspace(0, 1, 6, dtype=np.float32)[:, None]
GAINS = np.array([0.2, 0.5, 0.9], np.float32)[:, None]  # how much of a surprise stays in the share
FORGETTING = 0.97  # of the evidence, per period
TEMPER = 0.8  # of the evidence, since no candidate is the true one
TAILS = 4  # degrees of freedom of the errors, so that one odd period can't decide
USUAL_CHANGE, PRIOR_PERIODS = 0.2, 0.3  # the size of an error before any is seen, and what that is worth
PUBLISHED_ODDS, USERS_ODDS = 0.6, 1.0  # of a plain share after that delay, against all else
LONG_DAYS = 100
POOLING = 0.6  # the power of the other locations' mean posterior in a location's prior


def _posterior(log_evidence: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    # The floor keeps every chance above zero in single precision.
    return softmax(np.maximum(TEMPER * log_evidence + log_prior, -40), (0, 1, 2))


@dataclass(frozen=True, kw_only=True, eq=False)
class DelayFit:
    """A candidate is gain × delay × elasticity. Logs are relative to the last period."""

    delays: Delays
    steps: np.ndarray  # periods ahead
    log_evidence: np.ndarray  # candidate × location
    log_prior: np.ndarray  # delay × elasticity × (location or 1)
    variance: np.ndarray  # candidate × location: of the next one-step error
    periods: np.ndarray  # by location: how many the evidence is worth
    target_levels: np.ndarray  # gain × (delay or 1) × location
    exposure_levels: np.ndarray  # gain × delay × location
    errors: np.ndarray  # period × location: the mean one-step errors
    errors_without_driver: np.ndarray
    arrived: np.ndarray  # period × delay × location: the driver spread over the delay, not as a log
    exposure: np.ndarray  # step × delay × location, with the driver held at its last known value
    known_part: np.ndarray  # step × delay × location: the share of `exposure` from known values

    @cached_property
    def weights(self) -> np.ndarray:
        return _posterior(self.log_evidence, self.log_prior)

    @cached_property
    def slopes(self) -> np.ndarray:
        """Gain × delay × location: chance times elasticity."""
        return (self.weights * ELASTICITIES).sum(axis=2)

    @cached_property
    def elasticity(self) -> np.ndarray:
        return self.slopes.sum(axis=(0, 1))

    @cached_property
    def delay_chances(self) -> np.ndarray:
        """Delay × location, given that the driver matters."""
        return self.slopes.sum(axis=0) / self.elasticity

    @cached_property
    def log_shares(self) -> np.ndarray:
        return self.target_levels[:, :, None] - ELASTICITIES * self.exposure_levels[:, :, None]

    @cached_property
    def centre(self) -> np.ndarray:
        """Step × location: the mean forecast."""
        return self.mean(self.log_shares) + (self.slopes.sum(axis=0) * self.exposure).sum(axis=1)

    @cached_property
    def disagreement(self) -> np.ndarray:
        """Step × location: the variance of the candidates' forecasts."""
        sloped = self.weights * ELASTICITIES
        cross, square = ((sloped * part).sum(axis=(0, 2)) for part in (self.log_shares, ELASTICITIES))
        from_exposure = ((2 * cross + square * self.exposure) * self.exposure).sum(axis=1)
        return np.maximum(self.mean(self.log_shares**2) + from_exposure - self.centre**2, 0)

    @cached_property
    def share_variance(self) -> np.ndarray:
        """Step × location: the variance of a candidate's own error."""
        drift = self.mean(self.variance * GAINS[..., None, None] ** 2)
        return self.mean(self.variance) + (self.steps[:, None] - 1) * drift

    @cached_property
    def already_infected(self) -> np.ndarray:
        """Step × location: the part of the exposure that known driver values make."""
        return (self.delay_chances * self.known_part).sum(axis=1)

    @cached_property
    def explained(self) -> np.ndarray:
        """By location: the share of the one-step errors' variance that the driver removes."""
        return np.maximum(1 - self.mean(self.variance) / self.variance[:, 0, 0].min(axis=0), 0)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return (self.weights * values).sum(axis=(0, 1, 2))


def pooled_prior(fits: list[DelayFit]) -> list[DelayFit]:
    """Let locations lend each other their evidence on the delay and the elasticity."""
    chances = [fit.weights.sum(axis=0) for fit in fits]
    everyone = np.concatenate(chances, axis=-1)
    total, count = everyone.sum(axis=-1, keepdims=True), everyone.shape[-1]
    lent = []
    for fit, own in zip(fits, chances, strict=True):
        # The prior counts as one more location, so that a few can't rule a candidate out.
        prior = np.exp(fit.log_prior)
        ratio = (np.maximum(total - own, 0) / prior + 1) / count
        lent.append(replace(fit, log_prior=fit.log_prior + POOLING * np.log(ratio)))
    return lent


def _log_prior(delays: Delays) -> np.ndarray:
    prior = np.ones((len(delays.weights), len(ELASTICITIES), 1), np.float32)
    # A long delay smooths any driver into a slow curve, which fits any slow trend at some elasticity.
    prior[:, 1:-1] /= 1 + (delays.mean_days[:, None, None] / LONG_DAYS) ** 2
    prior[-1, -1] += prior.sum() * (USERS_ODDS if delays.is_users else PUBLISHED_ODDS)
    return np.log(prior / prior.sum())


def _filter(series: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Filter `series` (period × row × location) at each gain, given its `noise` (infinite where unknown).

    Returns the one-step errors, their variances (period × gain × location) and the last levels.
    """
    errors = np.empty((len(series), len(GAINS), *series.shape[1:]), np.float32)
    variances = (1 - GAINS) + noise[:, None]
    levels, doubt = np.zeros_like(errors[0]), np.full_like(variances[0], 1e5)
    for values, error, variance in zip(series, errors, variances, strict=True):
        doubt += GAINS**2
        variance += doubt
        gain = doubt / variance
        np.subtract(values, levels, out=error)
        levels += gain[:, None] * error
        doubt *= 1 - gain
    return errors, variances, levels


def _error_scales(targets: np.ndarray, exposures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return candidate × location: the sum of squared errors, weighed by period × gain × location."""
    weighted = exposures * weights[:, :, None]
    own = (targets * targets * weights[:, :, None]).sum(axis=0)[:, :, None]
    cross, square = (np.einsum("tgdn,tgdn->gdn", weighted, part)[:, :, None] for part in (targets, exposures))
    return np.maximum(own - 2 * ELASTICITIES * cross + ELASTICITIES**2 * square, 0) + PRIOR_PERIODS


def _weigh(
    targets: np.ndarray, exposures: np.ndarray, variances: np.ndarray, counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each candidate's log evidence and error scale. `counted` is the weight of each period."""
    periods, weights = counted.sum(axis=0), counted[:, None] / variances
    log_variances = (counted[:, None] * np.log(np.minimum(variances, 1e9))).sum(axis=0)[:, None, None]

    def weigh(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scales = _error_scales(targets, exposures, weights) / (periods + PRIOR_PERIODS)
        evidence = -(periods * np.log(scales) + log_variances) / 2
        return evidence - evidence.max(axis=(0, 1, 2)), scales

    # One step of reweighting by the best candidate's errors stands in for heavy tails.
    evidence, scales = weigh(weights)
    places = np.arange(len(periods))
    gain, delay, level = np.unravel_index(
        evidence.reshape(-1, len(places)).argmax(axis=0), evidence.shape[:3]
    )
    errors = targets[:, gain, delay % targets.shape[2], places]
    errors = errors - ELASTICITIES[level, 0] * exposures[:, gain, delay, places]
    surprise = errors**2 / (variances[:, gain, places] * scales[gain, delay, level, places])
    return weigh(weights * ((TAILS + 1) / (TAILS + surprise))[:, None])[0], scales


def fit_delays(window: Window, delays: Delays, steps: np.ndarray, risk: np.ndarray | None = None) -> DelayFit:
    """Fit every location in `window`. `risk` is that of each period's infections, beside the driver."""
    length, fitted = window.target.shape[1], FITTED_PERIODS[window.period]
    past, coming = slice(length - fitted, length), length - 1 + steps
    driver, has_driver = np.exp(window.bridged_driver.T), np.isfinite(window.driver.T)
    arrived, ahead = delays.arriving(driver, past), delays.arriving(driver, coming)
    is_settled = np.maximum.accumulate(has_driver[::-1])[::-1]
    exposures, logs = np.log(arrived / arrived[-1]), window.bridged_target.T[past]
    targets = logs[:, None]
    if risk is not None:
        risks = delays.arriving(driver * risk.T, past) / arrived
        targets = targets - np.log(risks / risks[-1])
    has_driver |= ~has_driver.any(axis=0)  # without one, the target is fitted on a constant
    known = np.isfinite(window.target.T[past]) & has_driver[past]
    known[-1] = True
    # Soon after the driver starts, much of the exposure is guessed.
    age = np.maximum.accumulate(has_driver).cumsum(axis=0)[past] * 3 / PERIODS_PER_YEAR[window.period]
    recency = FORGETTING ** np.arange(fitted - 1, -1, -1)[:, None]
    counted = (known * (known.cumsum(axis=0) > 1) * recency * np.minimum(age, 1)).astype(np.float32)
    periods = counted.sum(axis=0)

    # The gains have no scale of their own. The steadiest share's changes set one against the measurement noise.
    noise = 1 / (np.exp(logs) + HALF_COUNT) + window.report_variance.T[past]
    shares = np.concatenate([logs[:, None], targets - exposures], axis=1)
    changes = np.einsum("tdn,tn->dn", np.minimum(np.diff(shares, axis=0) ** 2, 1), counted[1:]).min(axis=0)
    changes = np.maximum(changes - 2 * (noise * counted).sum(axis=0), changes / 8)
    unit = (changes / 2 + PRIOR_PERIODS * USUAL_CHANGE**2) / (periods + PRIOR_PERIODS)
    series = np.concatenate([targets - logs[-1], exposures], axis=1)
    errors, variances, levels = _filter(series, np.where(known, noise / unit, np.inf))
    rows = targets.shape[1]
    variances *= unit
    log_evidence, scales = _weigh(errors[:, :, :rows], errors[:, :, rows:], variances, counted)
    next_variance = np.minimum(variances[-1], unit + 2 * noise[-1])
    log_prior = _log_prior(delays)
    weights = _posterior(log_evidence, log_prior)
    mixes = [
        weights.sum(axis=2) if rows > 1 else weights.sum(axis=(1, 2))[:, None],
        -(weights * ELASTICITIES).sum(axis=2),
    ]
    return DelayFit(
        delays=delays,
        steps=steps,
        log_evidence=log_evidence,
        log_prior=log_prior,
        variance=scales * next_variance[:, None, None],
        periods=periods,
        target_levels=levels[:, :rows],
        exposure_levels=levels[:, rows:],
        errors=np.einsum("grn,tgrn->tn", np.concatenate(mixes, axis=1), errors),
        errors_without_driver=errors[:, -1, 0].copy(),
        arrived=arrived,
        exposure=np.log(ahead / arrived[-1]),
        known_part=delays.arriving(driver * is_settled, coming) / ahead,
    )
