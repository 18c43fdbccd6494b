"""A neural autoregression: the mean of small networks from random starts, trained as one batch."""

from dataclasses import dataclass

import numpy as np

from longcast._core.errors import require
from longcast._forecasting.history import History
from longcast._forecasting.model import Sample
from longcast._forecasting.models.parameters import check_ranges
from longcast._forecasting.models.regression import (
    PERIODS_PER_INPUT,
    Design,
    LogFit,
    Regression,
    aic,
    error_scales,
    run_forward,
)

MIN_UNEXPLAINED = 0.01
MAX_LEVERAGE = 0.8  # beyond it, the left-out error of a period is mostly guesswork


@dataclass(frozen=True, kw_only=True)
class Neural(Regression):
    name: str = "neural"
    order: int = 2  # the most past values of the target that are inputs
    hidden: int | None = None  # units; None is half of one more than the inputs, and at least 2
    restarts: int = 20
    decay: float = 1.0  # the penalty on squared weights, per unit of error variance

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, {"order": (1, 12), "hidden": (1, 16), "restarts": (1, 100), "decay": (0.01, 100)})

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        require("torch", extra="neural")
        from longcast._forecasting.models.networks import one_thread

        with one_thread():
            return super().sample(history, random)

    def fit(self, design: Design, random: np.random.Generator) -> LogFit:
        from longcast._forecasting.models.networks import train

        centre, scale = design.logs.mean(), design.logs.std()
        series = (design.logs - centre) / scale
        order = min(self.order, max(1, design.observed.sum() // PERIODS_PER_INPUT))
        recent = np.lib.stride_tricks.sliding_window_view(series, order)
        inputs = np.hstack([recent[:-1], design.regressors.past[order:]])
        outputs, kept = series[order:], design.observed[order:]
        hidden = self.hidden or max(2, round((inputs.shape[1] + 1) / 2))
        decay = self.decay * _unexplained(inputs[kept], outputs[kept])
        networks = train(inputs[kept], outputs[kept], hidden, self.restarts, decay, random)
        fitted = networks.predict(inputs)
        errors, leverage = (outputs - fitted)[kept], networks.leverage(inputs[kept], decay)
        # A network's errors on its own training data flatter it; those with a period left out don't.
        left_out = np.mean((errors / (1 - np.minimum(leverage, MAX_LEVERAGE))) ** 2)
        freedom = max(1, len(errors) - leverage.sum())
        spread = np.sqrt(max(left_out, design.min_variance / scale**2))
        # The part of an error that comes from the weights stays with its path.
        lasting = np.sqrt(leverage.mean()) * random.standard_normal((design.draws, 1))
        shocks = lasting + np.sqrt(1 - leverage.mean()) * random.standard_normal(
            (design.draws, design.horizon)
        )
        shocks *= spread * error_scales(freedom, design.draws, random)
        statistics = {
            "aic": aic(scale**2 * np.mean(errors**2), len(errors), leverage.sum()),
            "sigma2": float(scale**2 * (errors**2).sum() / freedom),
        }
        paths = run_forward(networks.predict, recent[-1], design.regressors.future, shocks)
        return LogFit(
            centre + scale * paths,
            centre + scale * fitted,
            statistics,
            {"order": int(order), "hidden": hidden},
        )


def _unexplained(inputs: np.ndarray, outputs: np.ndarray) -> float:
    """Return the error variance of a linear fit. The noisier a series is, the harder its networks are shrunk."""
    columns = np.column_stack([np.ones(len(inputs)), inputs])
    errors = outputs - columns @ np.linalg.lstsq(columns, outputs)[0]
    return max(float(errors @ errors) / max(1, len(errors) - columns.shape[1]), MIN_UNEXPLAINED)
