"""Small locations borrow the movement of all locations' sum, which chance hides less.

What the sum's driver doesn't explain, such as a new variant or a change in coding, is taken to be common to
all. A location's target is that common part, times what its own driver explains, times a slow share.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from longcast._core.calendar import PERIODS_PER_YEAR
from longcast._forecasting.history import History
from longcast._forecasting.inputs.anomalies import ends_in_a_leap
from longcast._forecasting.models.default.convolution import ELASTICITIES, ConvolutionFit, Draws, Pooled
from longcast._forecasting.models.default.gaussian_process import Process, allot, fit, normalised
from longcast._forecasting.models.ensemble import quantile_average

EQUAL_LENDERS = 4  # the largest count alike, since one location's movement may be its own
LARGEST_SHARE = 0.25  # of the sum; a larger location would mostly borrow from itself
FEWEST_PERIODS = 4
MOST_WEIGHT, NEGLIGIBLE_WEIGHT = 0.5, 0.02
TEMPER = 0.7
_SLOW_SHARES = (
    Process(walk=0.05, noise=1),
    Process(walk=0.3, noise=1),
    Process(walk=1, noise=0.2),
    Process(walk=0.12, swing=1),
)


def summed_history(histories: Sequence[History]) -> History | None:
    """The sum of the locations that are known whenever most are, so that a gap never looks like a fall."""
    length = max(len(history.target) for history in histories)
    year = PERIODS_PER_YEAR[histories[0].period]
    current = [
        h for h in histories if len(h.target) == length and not ends_in_a_leap(h.target, h.driver, year)
    ]
    if len(current) < EQUAL_LENDERS:
        return None
    series = np.full((len(current), 2, length), np.nan)
    for (target, driver), history in zip(series, current, strict=True):
        target[:] = history.target * np.exp(0 if history.growth is None else history.growth)
        driver[:] = np.nan if history.driver is None else history.driver[:length]
    usually_known = np.isfinite(series).mean(axis=0) > 0.5
    whole = series[np.isfinite(series[:, usually_known]).all(axis=1)]
    sizes = np.nansum(whole[:, 0, -year:], axis=1)
    if np.count_nonzero(sizes) < EQUAL_LENDERS:
        return None
    largest = np.sort(sizes)[-EQUAL_LENDERS]
    weights = largest / np.maximum(sizes, largest)
    target, driver = np.where(usually_known, np.tensordot(weights, whole, 1), np.nan)
    first = current[0]
    driver = np.append(driver, np.full(first.horizon, np.nan))
    return History("sum", first.start, target, first.horizon, driver, delay=first.delay, draws=first.draws)


@dataclass(frozen=True)
class Lender:
    """The sum, on the log scale."""

    logs: np.ndarray  # by period
    common: np.ndarray  # by period
    common_ahead: np.ndarray  # draw × horizon, in random order
    errors: np.ndarray  # by period: of its past one-step forecasts
    delay: int = 0
    elasticity: float = 0

    @classmethod
    def with_driver(
        cls, summed: ConvolutionFit, pooled: Pooled, random: np.random.Generator
    ) -> "Lender | None":
        """Under the sum's likeliest delay and elasticity. None if that ignores the driver."""
        weights, exposure = summed.weights(pooled), summed.exposure
        likeliest = int(weights.sum(axis=0).argmax())
        delay, level = divmod(likeliest, len(ELASTICITIES))
        if exposure is None or not level:
            return None
        chosen = weights * (np.arange(weights.shape[1]) == likeliest)
        chosen /= chosen.sum()
        process, candidate = allot(chosen, exposure.history.draws, random)
        ahead = summed.share_paths(process, candidate, random)
        logs = summed.seen.by_period(summed.seen.logs)
        common = logs - ELASTICITIES[level] * exposure.logs(exposure.known[delay, : len(logs)])
        errors = summed.seen.by_period(summed.posterior.past_errors(chosen))
        return cls(logs, common, random.permutation(ahead), errors, delay, ELASTICITIES[level])

    def _suits(self, place: ConvolutionFit) -> bool:
        seen = place.seen
        if len(seen.known) < FEWEST_PERIODS or seen.known[-1] != len(self.logs) - 1:
            return False
        shares = seen.logs - self.logs[seen.known]
        is_small = np.isfinite(shares).all() and shares[-FEWEST_PERIODS:].mean() < np.log(LARGEST_SHARE)
        return bool(is_small and (place.exposure or not self.elasticity))

    def lend(
        self,
        place: ConvolutionFit,
        own: Draws,
        unsettled: np.ndarray,
        pooled: Pooled,
        random: np.random.Generator,
    ) -> Draws:
        """The location's own draws, leaning on the sum as far as that explains its past better."""
        if not self._suits(place):
            return own
        seen, exposure = place.seen, place.exposure if self.elasticity else None
        draws, horizon = own.logs.shape
        shares = seen.logs - self.common[seen.known]
        if exposure:
            shares -= self.elasticity * exposure.logs(exposure.known[self.delay, seen.known])
        bank = replace(place.tuning.share, processes=_SLOW_SHARES, spread=1)
        posterior = fit(bank, seen.known, shares, seen.noise, horizon)
        with_sum = _mean_evidence(posterior.log_evidence, bank.log_priors)
        alone = _mean_evidence(place.posterior.log_evidence, place.log_priors(pooled))
        weight = MOST_WEIGHT * normalised(TEMPER * np.array([with_sum, alone]))[0]
        if weight < NEGLIGIBLE_WEIGHT:
            return own
        logs = posterior.draw(normalised(posterior.log_evidence), draws, random) + self.common_ahead
        if exposure and own.future_driver is not None:
            _, whole = exposure.ahead(np.full(draws, self.delay), own.future_driver)
            logs += self.elasticity * exposure.logs(whole)
        # The sum's past holds the changes in risk so far.
        logs += own.risk_ahead - np.ravel(own.risk_past)[-1]
        # Paths that ignore the driver must not outweigh known infections.
        by_horizon = weight if exposure else weight * unsettled
        blended = quantile_average([own.logs, logs], [1 - by_horizon, by_horizon], own.logs)
        return replace(own, logs=blended, borrowed_errors=weight * self.errors)


def _mean_evidence(log_evidence: np.ndarray, log_priors: np.ndarray) -> float:
    best = log_evidence.max()
    return float(best + np.log((normalised(log_priors) * np.exp(log_evidence - best)).sum()))
