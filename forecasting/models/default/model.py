"""The default: the convolution, blended with a forecast from the target's own history.

Where known infections decide a period, the convolution stands alone. Further ahead, or where the driver
explains little, the two are averaged quantile by quantile, leaning to the one with the better record.
Locations lend each other their evidence on delays and dynamics, and small ones borrow the movement of the sum.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from longcast._core.seeds import DEFAULT_SEED, generator
from longcast._forecasting.history import History
from longcast._forecasting.model import Model, Sample
from longcast._forecasting.models.default.borrowing import Lender, summed_history
from longcast._forecasting.models.default.cases_alone import from_cases_alone
from longcast._forecasting.models.default.convolution import Draws, Pooled, counted, fit_convolution
from longcast._forecasting.models.default.gaussian_process import Posterior, fit, normalised
from longcast._forecasting.models.default.observations import Observations
from longcast._forecasting.models.default.tuning import TUNING, Tuning
from longcast._forecasting.models.ensemble import quantile_average

POOLED_LOCATIONS = 16  # the largest; more add time and little else


@dataclass(frozen=True)
class OwnHistoryFit:
    """The target alone, on a root scale (Box-Cox) relative to its recent level."""

    tuning: Tuning
    reference: float
    posterior: Posterior  # its evidence is for the log scale, so that it compares with the convolution's

    def draw(self, draws: int, pooled: Pooled, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Paths on the log scale, and past one-step errors on the root scale."""
        bank, power = self.tuning.own, self.tuning.own_power
        weights = normalised(
            bank.temper * self.posterior.log_evidence + bank.log_priors + pooled.get("own", 0)
        )
        roots = 1 + power * self.posterior.draw(weights, draws, random)
        # A root scale crosses zero, so its lower tail continues on the log scale.
        knee = np.maximum(1 + power * self.posterior.mean(weights), 0.3) / 2
        logs = np.log(np.maximum(roots, knee)) + np.clip(roots / knee - 1, -9, 0)
        return self.reference + logs / power, self.posterior.past_errors(weights)


def _fit_own_history(seen: Observations, horizon: int, tuning: Tuning) -> OwnHistoryFit:
    reference, power = seen.logs[-6:].mean(), tuning.own_power
    log_roots = power * (seen.logs - reference)
    posterior = fit(
        tuning.own, seen.known, np.expm1(log_roots) / power, seen.noise * np.exp(2 * log_roots), horizon
    )
    jacobian = log_roots[1:] @ tuning.own.forgetting ** (seen.known[-1] - seen.known[1:])
    return OwnHistoryFit(
        tuning, reference, replace(posterior, log_evidence=posterior.log_evidence + jacobian)
    )


@dataclass(frozen=True, kw_only=True)
class Default(Model):
    """`convolution` blended with the target's own history, with evidence pooled across locations."""

    name: str = "default"
    is_quick = True

    def learn(self, histories: Sequence[History]) -> Model:
        usable = [history for history in histories if history.observed]
        largest = sorted(usable, key=lambda history: -np.nansum(history.target))[:POOLED_LOCATIONS]
        if len(largest) < 2:
            return self
        tuning, votes = TUNING[largest[0].period], defaultdict(list)
        for history in largest:
            fitted = fit_convolution(history, tuning)
            own = tuning.own.temper * _fit_own_history(fitted.seen, 0, tuning).posterior.log_evidence
            for name, evidence in {**fitted.evidence(), "own": own}.items():
                # The floor keeps one odd location from ruling a hypothesis out for all.
                votes[name].append(np.log(normalised(evidence) + 0.1 / evidence.size))
        pooled = {
            name: tuning.pooling * np.mean(cast, axis=0) * (len(cast) - 1) / (len(cast) + 1)
            for name, cast in votes.items()
        }
        model, summed = _Pooled(name=self.name, pooled=pooled), summed_history(usable)
        return replace(model, lender=model.lender_from(summed)) if summed else model

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        return _Pooled(name=self.name).sample(history, random)


@dataclass(frozen=True, kw_only=True)
class _Pooled(Model):
    pooled: Pooled = field(default_factory=dict)
    lender: Lender | None = None

    def lender_from(self, summed: History) -> Lender:
        random, fitted = generator(DEFAULT_SEED, "sum"), fit_convolution(summed, TUNING[summed.period])
        if lender := Lender.with_driver(fitted, self.pooled, random):
            return lender
        seen, draws = self._draw(replace(summed, driver=None), random)
        logs = seen.by_period(seen.logs)
        return Lender(logs, logs, random.permutation(draws.logs), seen.by_period(draws.errors))

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        if not history.observed:
            return from_cases_alone(history, TUNING[history.period], random)
        return counted(history, *self._draw(history, random), random)

    def _draw(self, history: History, random: np.random.Generator) -> tuple[Observations, Draws]:
        tuning = TUNING[history.period]
        fitted = fit_convolution(history, tuning)
        draws = fitted.draw(history.draws, self.pooled, random)
        own = _fit_own_history(
            replace(fitted.seen, logs=fitted.seen.logs - draws.risk_past), history.horizon, tuning
        )
        own_logs, own_errors = own.draw(history.draws, self.pooled, random)

        # The convolution's first candidate ignores the driver too, which makes the comparison fair.
        lead = own.posterior.log_evidence.max() - fitted.posterior.log_evidence[:, 0].max()
        prior_odds = tuning.own_odds if fitted.exposure else tuning.own_odds_without_driver
        odds = prior_odds * np.exp(np.clip(tuning.own_evidence * lead, -9, 9))
        unsettled = np.maximum(1 - draws.settled, 0) ** tuning.unsettled_power
        weight = odds / (1 + odds) * unsettled
        logs = quantile_average([draws.logs, own_logs + draws.risk_ahead], [1 - weight, weight], draws.logs)
        # Errors made without the driver show how far locations share their waves.
        errors = draws.errors + (1 - draws.settled.mean()) * (own_errors - draws.errors)
        draws = replace(draws, logs=logs, errors=errors)
        if self.lender:
            draws = self.lender.lend(fitted, draws, unsettled, self.pooled, random)
        return fitted.seen, draws
