"""What `arima`, `var` and `neural` share: log counts explained by their own past and by lagged covariates."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from longcast._core.errors import FitError
from longcast._core.options import as_tuple
from longcast._forecasting.driven_model import DrivenModel
from longcast._forecasting.history import History, filled
from longcast._forecasting.model import Sample
from longcast._forecasting.models.covariates import (
    Coefficients,
    Covariate,
    Regressors,
    covariate_columns,
    principal_components,
)
from longcast._forecasting.models.default.scales import damped_expm1
from longcast._forecasting.models.parameters import MAX_LAG, check_ranges, refuse_settings

MIN_PERIODS = 5
MAX_PERIODS = 156
PERIODS_PER_COMPONENT = 8
PERIODS_PER_INPUT = 6
MAX_LOG = 100.0  # keeps an explosive draw finite until it is bent


@dataclass(frozen=True)
class Design:
    logs: np.ndarray  # log(1 + target) by period, with gaps bridged
    observed: np.ndarray  # by period: False where bridged
    regressors: Regressors
    is_count: bool = True

    @property
    def draws(self) -> int:
        return len(self.regressors.future)

    @property
    def horizon(self) -> int:
        return int(self.regressors.future.shape[1])

    @property
    def gaps(self) -> int:
        return int((~self.observed).sum())

    @property
    def min_variance(self) -> float:
        """That of chance alone in a count at the present level, which no fit can get below."""
        level = np.expm1(self.logs[-3:].mean()) + 1 / len(self.logs)
        return float(level / (1 + level) ** 2) if self.is_count else 1e-6 * self.logs[-1] ** 2


@dataclass(frozen=True)
class LogFit:
    paths: np.ndarray  # draw × horizon
    fitted: np.ndarray  # one-step fits of the last periods
    statistics: Mapping[str, float] = field(default_factory=dict)
    order: Mapping[str, int] = field(default_factory=dict)
    coefficients: Coefficients = field(default_factory=dict)


@dataclass(frozen=True)
class RegressionSample(Sample):
    order: Mapping[str, int] = field(default_factory=dict)
    coefficients: Coefficients = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class WithCovariates(DrivenModel):
    covariates: tuple[str, ...] | None = None  # columns, where * matches any text; None is the drivers
    lag: int = 0  # in periods
    components: int = 3  # the most principal components that stand for the covariates

    def __post_init__(self) -> None:
        check_ranges(self, {"lag": (0, MAX_LAG), "components": (1, 10)})
        refuse_settings(self, "delay", "risk")
        if isinstance(self.covariates, str | list):
            object.__setattr__(self, "covariates", as_tuple(self.covariates))

    def columns(self) -> Sequence[str]:
        return [*super().columns(), *(self.covariates or ())]


@dataclass(frozen=True, kw_only=True)
class Regression(WithCovariates):
    @abstractmethod
    def fit(self, design: Design, random: np.random.Generator) -> LogFit:
        """Fit the model and draw its paths. The target in `design` is never constant."""

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        columns = covariate_columns(history, self.covariates, int(random.integers(1 << 62)))
        design = self._design(history, columns)
        fit = self.fit(design, random) if np.ptp(design.logs) else _constant(design, random)
        logs = np.clip(fit.paths, -1, MAX_LOG)
        # Growth beyond anything seen so far is bent too, even where the median path takes it.
        reference = np.expm1(np.clip(np.median(logs, axis=0), 0, design.logs.max()))
        fitted = np.full(len(history.target), np.nan)
        fitted[-len(fit.fitted) :] = np.maximum(np.expm1(fit.fitted), 0)
        stopped = (column.name for column in columns if column.end + self.lag < len(history.target))
        constant = (column.name for column in columns if column.name not in design.regressors.names)
        assumptions = [
            *(f"{name} stops early, so a forecast of it stood in for the rest." for name in stopped),
            *(
                f"{name} was constant in the periods that were fitted, so it was left out."
                for name in constant
            ),
        ]
        paths = damped_expm1(logs, reference)
        return RegressionSample(
            paths.round() if design.is_count else paths,
            fitted,
            fit.statistics,
            assumptions=assumptions,
            order=fit.order,
            coefficients=fit.coefficients,
        )

    def _design(self, history: History, columns: Sequence[Covariate]) -> Design:
        end = len(history.target)
        start = max(0, end - MAX_PERIODS, *(column.first + self.lag for column in columns))
        known = start + np.flatnonzero(np.isfinite(history.target[start:]))
        if len(known) < MIN_PERIODS:
            beside = f" beside its covariates at lag {self.lag}" if len(known) < history.observed else ""
            raise FitError(
                f"it needs the target in {MIN_PERIODS} {history.period}s{beside}, and has {len(known)}"
            )
        start = int(known[_run_up(history.target[known])])
        periods = np.arange(start, end + history.horizon) - self.lag
        target = history.target[start:]
        most = min(self.components, max(1, np.isfinite(target).sum() // PERIODS_PER_COMPONENT))
        past, future = np.split(periods, [len(target)])
        regressors = principal_components(columns, past, future, history.draws, most)
        return Design(np.log1p(filled(target)), np.isfinite(target), regressors, history.kind.is_count)


def _run_up(counts: np.ndarray) -> int:
    """Return how many first counts are far below the usual. Their leaps in logs would set every later interval."""
    return min(int(np.argmax(counts >= np.median(counts) / 5)), len(counts) - MIN_PERIODS)


def _constant(design: Design, random: np.random.Generator) -> LogFit:
    """Forecast a target that never moved. Every family reduces to this, and their libraries divide by zero."""
    noise = random.normal(0, np.sqrt(design.min_variance), (design.draws, design.horizon))
    return LogFit(design.logs[0] + noise, design.logs)


def run_forward(
    predict: Callable[[np.ndarray], np.ndarray], recent: np.ndarray, future: np.ndarray, shocks: np.ndarray
) -> np.ndarray:
    """Draw an autoregression's paths. `predict` takes the `recent` values, then that period's row of `future`."""
    order = len(recent)
    paths = np.hstack([np.tile(recent, (len(shocks), 1)), shocks])
    for step in range(shocks.shape[1]):
        paths[:, order + step] += predict(np.hstack([paths[:, step : step + order], future[:, step]]))
    return paths[:, order:]


def error_scales(freedom: float, draws: int, random: np.random.Generator) -> np.ndarray:
    """Return draw × 1: the true size of the errors over its estimate. It gives the paths Student's tails."""
    freedom = max(freedom, 3)
    return np.sqrt(freedom / random.chisquare(freedom, (draws, 1)))


def aic(variance: float, periods: int, parameters: float) -> float:
    """Return the AIC of normal errors with this mean square. The variance counts as one more parameter."""
    return float(periods * (np.log(2 * np.pi * max(variance, 1e-300)) + 1) + 2 * (parameters + 1))


def corrected(criterion: float, periods: int, parameters: float) -> float:
    """Turn AIC into AICc. It is infinite where the periods can't carry the parameters, never negative."""
    spare = periods - parameters - 2
    return criterion + 2 * (parameters + 1) * (parameters + 2) / spare if spare > 0 else np.inf
