"""Diagnoses as past infections spread over a fitted delay, times a share that drifts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longcast._core.errors import FitError
from longcast._forecasting.delays import delay_matrix
from longcast._forecasting.driven_model import DrivenModel
from longcast._forecasting.history import History
from longcast._forecasting.inputs.partial import condition_on_partial
from longcast._forecasting.model import Model, Sample, attempt
from longcast._forecasting.models.default.blocks import Block, fit_blocks
from longcast._forecasting.models.default.cases_alone import from_cases_alone
from longcast._forecasting.models.default.delay_fit import ELASTICITIES, GAINS, TAILS
from longcast._forecasting.models.default.explanation import DriverFit, combined, driver_fits
from longcast._forecasting.models.default.scales import damp_upper_tail
from longcast._forecasting.network.distribution import MAX_LOG
from longcast._forecasting.resampling import systematic_resample


@dataclass(frozen=True, kw_only=True)
class Convolution(DrivenModel):
    """The delay fit alone, on each location's best driver."""

    name: str = "convolution"
    is_quick = True
    is_batched = True

    def __init_subclass__(cls) -> None:
        # A subclass's own `sample` must not be passed over by the batch.
        if "sample" in vars(cls) and "sample_many" not in vars(cls):
            cls.sample_many, cls.is_batched = Model.sample_many, False  # type: ignore[method-assign,assignment]

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        (result,) = Convolution.sample_many(self, [history], [random])
        if isinstance(result, FitError):
            raise result
        return result

    def sample_many(
        self, histories: Sequence[History], randoms: Sequence[np.random.Generator]
    ) -> list[Sample | FitError]:
        fits = self.fit([history for history in histories if history.observed])
        return [
            attempt(self._sample, history, fits[id(history)], random)
            if id(history) in fits
            else attempt(from_cases_alone, history, random)
            for history, random in zip(histories, randoms, strict=True)
        ]

    def fit(self, histories: Sequence[History]) -> dict[int, list[DriverFit]]:
        """Return each history's fits, by its `id`: one for each driver."""
        fits = defaultdict(list)
        for block in fit_blocks(histories) if histories else ():
            for history, fit in zip(block.histories, self.fit_block(block), strict=True):
                fits[id(history)].append(fit)
        return dict(fits)

    def fit_block(self, block: Block) -> list[DriverFit]:
        return driver_fits(block)

    def draw(self, fits: Sequence[DriverFit], best: DriverFit, random: np.random.Generator) -> np.ndarray:
        """Return draw × step of log(count + u). Each path takes one candidate and one course of the driver."""
        block, row, fit = best.block, best.row, best.block.fit
        draws, steps = block.histories[row].draws, len(fit.steps)
        chosen = systematic_resample(fit.weights[..., row], draws, random)
        gain, delay, level = random.permutation(np.array(chosen), axis=1)
        driver, end = np.tile(block.expected_driver[row], (draws, 1)), block.driver_ends[row]
        driver[:, end:] = np.exp(block.driver_forecast.of(row).draw(draws, random))[
            :, : driver.shape[1] - end
        ]
        exposure = np.empty((draws, steps))
        for index in np.unique(delay):
            arriving = delay_matrix(fit.delays.weights[index], driver.shape[1])[:, -steps:]
            exposure[delay == index] = driver[delay == index] @ arriving / fit.arrived[-1, index, row]
        shocks = random.standard_normal((draws, steps))
        errors = shocks + GAINS[gain] * (shocks.cumsum(axis=1) - shocks)
        variance = fit.variance[gain, delay, level, row] * 2 * TAILS / random.chisquare(2 * TAILS, draws)
        logs = block.window.target[row, -1] + fit.log_shares[gain, delay, level, row, None]
        logs = logs + ELASTICITIES[level] * np.log(exposure)
        # Above its mean the error is read on a root scale, since the log scale's tail would explode.
        return np.minimum(logs + damp_upper_tail(errors * np.sqrt(variance)[:, None], 0), MAX_LOG)

    def _sample(self, history: History, fits: Sequence[DriverFit], random: np.random.Generator) -> Sample:
        best = max(fits, key=lambda fit: fit.merit)
        logs = self.draw(fits, best, random)[:, : history.horizon] + best.block.risk_offsets(best.row)
        paths = condition_on_partial(best.block.values(best.row, logs), history, random)
        return Sample(paths, best.one_step, explanation=combined(fits, best))
