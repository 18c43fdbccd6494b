"""Diagnoses as past infections spread over a fitted delay, times a share that drifts.

log(target) = log(share) + elasticity · log(delay * driver) + risk offset, with Poisson counts. Every
combination of delay, elasticity and process for the share is weighed by its past one-step forecasts, and
each path draws one of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from longcast._forecasting.history import History
from longcast._forecasting.model import Explanation, Model, Sample
from longcast._forecasting.models.default.cases_alone import from_cases_alone
from longcast._forecasting.models.default.exposure import Exposure, exposure_of
from longcast._forecasting.models.default.gaussian_process import Posterior, allot, fit, normalised
from longcast._forecasting.models.default.observations import Observations, observations, smoothed
from longcast._forecasting.models.default.scales import damp_upper_tail, poisson_mean
from longcast._forecasting.models.default.tuning import TUNING, Tuning

ELASTICITIES = np.linspace(0, 1, 6)
LONG_DELAY_DAYS = 50
PUBLISHED_ODDS = 0.6  # of a plain share after the published delay, against all else
# A few periods can fit a wrong delay well, so ranges widen: by this much at first, and not after so many.
SHORT_WIDENING, SHORT_PERIODS = 0.42, 18
# The driver matters if its elasticity is this large, and it cuts the variance of one-step errors to this.
TELLING_ELASTICITY, TELLING_VARIANCE = 0.25, 0.8
TOO_FEW_TO_TELL = 6

Pooled = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Draws:
    """Paths of the expected count's log, before chance is added."""

    logs: np.ndarray  # draw × horizon
    settled: np.ndarray  # by horizon: how much of it known infections decide
    errors: np.ndarray  # past one-step errors
    explanation: Explanation | None = None
    risk_past: np.ndarray | float = 0  # the mean risk offset at the known periods
    risk_ahead: np.ndarray | float = 0
    future_driver: np.ndarray | None = None  # draw × period
    borrowed_errors: np.ndarray | float = 0  # by period


@dataclass(frozen=True)
class ConvolutionFit:
    tuning: Tuning
    seen: Observations
    exposure: Exposure | None
    posterior: Posterior  # candidates run over delays, then elasticities

    def evidence(self) -> dict[str, np.ndarray]:
        """The tempered log evidence, by what it bears on."""
        share = self.tuning.share.temper * self.posterior.log_evidence
        if self.exposure is None:
            return {"level": share}
        return {
            "share": share,
            "driver": self.tuning.driver.temper * self.exposure.driver.posterior.log_evidence,
        }

    def log_priors(self, pooled: Pooled) -> np.ndarray:
        """Process × candidate, with what other locations lend."""
        priors = self.tuning.share.log_priors
        if self.exposure is None:
            return priors + pooled.get("level", 0)
        return priors + _candidate_priors(self.exposure, self.tuning) + pooled.get("share", 0)

    def weights(self, pooled: Pooled) -> np.ndarray:
        return normalised(self.tuning.share.temper * self.posterior.log_evidence + self.log_priors(pooled))

    def share_paths(
        self, process: np.ndarray, candidate: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        logs = self.posterior.sample(process, candidate, random)
        return damp_upper_tail(logs, self.posterior.means[process, candidate], self.tuning.share_bend)

    def draw(self, draws: int, pooled: Pooled, random: np.random.Generator) -> Draws:
        exposure, posterior, weights = self.exposure, self.posterior, self.weights(pooled)
        process, candidate = allot(weights, draws, random)
        logs = self.share_paths(process, candidate, random)
        if exposure is None:
            return Draws(logs, np.zeros(logs.shape[1]), posterior.past_errors(weights))
        delay, level = np.divmod(candidate, len(ELASTICITIES))
        elasticity = ELASTICITIES[level, None]
        future = exposure.driver.paths(draws, random, pooled.get("driver", 0))
        known, whole = exposure.ahead(delay, future)
        risk_ahead = exposure.risk_offsets_ahead(delay, future, random)
        already = (known + 1e-9) / (whole + 1e-9)
        by_candidate = weights.sum(axis=0).reshape(-1, len(ELASTICITIES))
        return Draws(
            logs + elasticity * exposure.logs(whole) + risk_ahead,
            elasticity[:, 0] @ already / draws,
            posterior.past_errors(weights),
            self._explanation(
                exposure, by_candidate, elasticity[:, 0] @ already / max(elasticity.sum(), 1e-9)
            ),
            by_candidate.sum(axis=1) @ exposure.risk_offsets()[:, self.seen.known],
            risk_ahead.mean(axis=0),
            future,
        )

    def _explanation(self, exposure: Exposure, weights: np.ndarray, already: np.ndarray) -> Explanation:
        elasticity = float(weights.sum(axis=0) @ ELASTICITIES)
        by_delay = normalised(np.log(weights[:, 1:].sum(axis=1) + 1e-300))
        spread_out = by_delay @ exposure.known[:, : self.seen.known[-1] + 1]
        share = smoothed(self.seen.logs - exposure.logs(spread_out[self.seen.known]))
        evidence = self.posterior.log_evidence
        periods = self.tuning.share.forgetting ** (self.seen.known[-1] - self.seen.known)
        variance_left = np.exp(-2 * (evidence.max() - evidence[:, 0].max()) / periods.sum())
        is_telling = variance_left < TELLING_VARIANCE or len(periods) < TOO_FEW_TO_TELL
        return Explanation(
            driver_matters=bool(elasticity >= TELLING_ELASTICITY and is_telling),
            elasticity=elasticity,
            delay_weights=by_delay @ exposure.delays.weights,
            delay_days=exposure.delays.mean_days_range(by_delay),
            fitted=poisson_mean(self.seen.by_period(share) + exposure.logs(spread_out)),
            exposure=spread_out,
            already_infected=already,
        )


def _candidate_priors(exposure: Exposure, tuning: Tuning) -> np.ndarray:
    days = exposure.delays.mean_days
    priors = np.outer(days**tuning.delay_slope, tuning.elasticity_priors)
    # A long delay smooths any driver into a slow curve, which fits any slow trend at some elasticity.
    priors[days > LONG_DELAY_DAYS, 1:-1] *= tuning.long_partial_prior
    # The last delay is the user's own, or else the published one.
    priors[-1, -1] += priors.sum() * (1 if exposure.history.delay else PUBLISHED_ODDS)
    return np.log(priors.ravel())


def fit_convolution(history: History, tuning: Tuning) -> ConvolutionFit:
    seen, exposure = observations(history, tuning), exposure_of(history, tuning)
    series, mixes = seen.logs, None
    if exposure:
        delays = np.eye(len(exposure.known))
        rows = [seen.logs, exposure.logs(exposure.known[:, seen.known])]
        columns = [np.ones(len(delays) * len(ELASTICITIES)), -np.kron(delays, ELASTICITIES[:, None])]
        if history.risk is not None:
            rows.append(exposure.risk_offsets()[:, seen.known])
            columns.append(-np.repeat(delays, len(ELASTICITIES), axis=0))
        series, mixes = np.vstack(rows), np.column_stack(columns)
    return ConvolutionFit(
        tuning, seen, exposure, fit(tuning.share, seen.known, series, seen.noise, history.horizon, mixes)
    )


@dataclass(frozen=True, kw_only=True)
class Convolution(Model):
    name: str = "convolution"
    is_quick = True

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        tuning = TUNING[history.period]
        if not history.observed:
            return from_cases_alone(history, tuning, random)
        fitted = fit_convolution(history, tuning)
        return counted(history, fitted.seen, fitted.draw(history.draws, {}, random), random)


def counted(history: History, seen: Observations, draws: Draws, random: np.random.Generator) -> Sample:
    """Whole counts from the paths of their expectation."""
    centre = draws.logs.mean(axis=0)
    logs = centre + (draws.logs - centre) * (1 + SHORT_WIDENING * max(0, 1 - len(seen.known) / SHORT_PERIODS))
    if history.growth_spread is not None:
        # Recent counts fill in together, so their error does not average out.
        logs = logs + history.growth_spread[-1] / 2 * random.standard_normal((len(logs), 1))
    fitted = poisson_mean(seen.by_period(seen.logs - draws.errors))
    paths = random.poisson(poisson_mean(logs)).astype(float)
    return Sample(paths, fitted, explanation=draws.explanation, borrowed_errors=draws.borrowed_errors)
