"""A bank of Gaussian processes for one series on the log scale, weighed by how well each has forecast it.

A Cholesky factor of a process's covariance turns a series into its one-step forecast errors, as a Kalman
filter would, and is linear in the series. So one factor per process serves every delay and elasticity.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from longcast._forecasting.resampling import softmax as normalised  # noqa: F401
from longcast._forecasting.resampling import systematic_resample as allot

LEVEL_VARIANCE = 1e4  # the starting level is unknown
SEASON_MEMORY = 0.9  # per year
TAILS = 4  # degrees of freedom of the errors, so that one odd period can't decide


@dataclass(frozen=True)
class Process:
    """A sum of parts, each given by its standard deviation relative to the others. Time is in periods.

    A part's memory is how much of it is left after one period.
    """

    prior: float = 1.0
    walk: float = 0.0  # changes that stay
    trend: float = 0.0  # a slope that fades
    trend_memory: float = 0.95
    swing: float = 0.0  # departures that return; with a wavelength they are smooth, and overshoot
    swing_memory: float = 0.6
    wavelength: float | None = None
    season: float = 0.0  # a smooth yearly wave
    holidays: float = 0.0  # what single periods repeat each year
    noise: float = 0.0

    def covariance(self, length: int, year: int) -> np.ndarray:
        time = np.arange(length)
        apart = np.abs(time[:, None] - time)
        steps = self.walk**2 * (apart == 0) + self.trend**2 * self.trend_memory**apart
        swings = self.swing**2 * self.swing_memory**apart
        if self.wavelength:
            speed = 2 * np.pi / self.wavelength
            swings *= np.cos(speed * apart) - np.log(self.swing_memory) / speed * np.sin(speed * apart)
        angle = 2 * np.pi * apart / year
        yearly = self.season**2 * (np.cos(angle) + np.cos(2 * angle) / 2) + self.holidays**2 * (
            apart % year == 0
        )
        noise = (self.noise**2 + 1e-4) * (apart == 0)
        return steps.cumsum(axis=0).cumsum(axis=1) + swings + yearly * SEASON_MEMORY ** (apart / year) + noise


@dataclass(frozen=True)
class Bank:
    processes: tuple[Process, ...]
    year: int  # periods
    window: int  # older periods are not looked at
    forgetting: float = 0.96  # of the evidence, per period
    scale_forgetting: float = 0.9  # of the size of errors
    temper: float = 0.7  # of the evidence, since no process is the true one
    usual_step: float = 0.2  # the size of a one-step error before any is seen
    spread: float = 1.0

    @property
    def log_priors(self) -> np.ndarray:
        return np.log([[process.prior] for process in self.processes])

    def known(self, values: np.ndarray) -> np.ndarray:
        """The positions of the known values inside the window."""
        known = np.flatnonzero(np.isfinite(values))
        return known[known > known[-1] - self.window]


@lru_cache(maxsize=32)
def _covariances(processes: tuple[Process, ...], year: int, length: int) -> np.ndarray:
    """Scaled so that each process's one-step error is 1, once two years are known."""
    settled = np.array([process.covariance(2 * year, year) for process in processes]) + LEVEL_VARIANCE
    step = np.linalg.cholesky(settled)[:, -1, -1]
    return np.array([process.covariance(length, year) for process in processes]) / step[:, None, None] ** 2


@dataclass(frozen=True)
class Posterior:
    """Hypotheses are process × candidate, where a candidate is one version of the series to be explained."""

    log_evidence: np.ndarray  # process × candidate, untempered
    errors: np.ndarray  # process × candidate × known period, in units of `steps`
    steps: np.ndarray  # process × known period
    variance: np.ndarray  # process × candidate: of `errors`, lately
    freedom: float
    means: np.ndarray  # process × candidate × horizon
    factors: np.ndarray  # process × horizon × horizon

    def sample(self, process: np.ndarray, candidate: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """One path for each pair of `process` and `candidate`. `process` is sorted, as `allot` gives it."""
        draws, horizon = len(process), self.means.shape[2]
        # Each shock is followed by its opposite, which steadies the median and halves the work.
        half = random.standard_normal((-(-draws // 2), horizon))
        shocks = np.hstack([half, -half]).reshape(2 * len(half), horizon)[:draws]
        ends = np.searchsorted(process, np.arange(len(self.factors) + 1))
        for factor, start, end in zip(self.factors, ends, ends[1:], strict=False):
            shocks[start:end] = shocks[start:end] @ factor.T
        heavy_tail = np.repeat(self.freedom / random.chisquare(self.freedom, len(half)), 2)[:draws]
        variance = self.variance[process, candidate] * heavy_tail
        return self.means[process, candidate] + shocks * np.sqrt(variance)[:, None]

    def draw(self, weights: np.ndarray, draws: int, random: np.random.Generator) -> np.ndarray:
        process, candidate = allot(weights, draws, random)
        return self.sample(process, candidate, random)

    def mean(self, weights: np.ndarray) -> np.ndarray:
        return np.einsum("pc,pch->h", weights, self.means)

    def past_errors(self, weights: np.ndarray) -> np.ndarray:
        """The one-step errors at the known periods. The first has no forecast, and is NaN."""
        return np.append(np.nan, ((weights[:, None] @ self.errors)[:, 0] * self.steps).sum(axis=0)[1:])


def fit(
    bank: Bank,
    known: np.ndarray,
    series: np.ndarray,
    noise: np.ndarray,
    horizon: int,
    mixes: np.ndarray | None = None,
) -> Posterior:
    """Fit `series` (or each row of `mixes @ series`), seen at the periods `known` with variance `noise`."""
    series = np.atleast_2d(series)
    mixes = np.eye(len(series)) if mixes is None else mixes
    count, age, centres = len(known), known[-1] - known[1:], series[:, -1]
    recent, evidence = bank.scale_forgetting**age, bank.forgetting**age
    # The processes have no scale of their own. A rough one sets them against the measurement noise.
    changes = np.diff(mixes @ series) ** 2 / np.diff(known) - noise[1:] - noise[:-1]
    rough = max(
        ((changes @ recent).min() + bank.usual_step**2 / 4) / (recent.sum() + 0.25), noise[-1] / 16, 1e-4
    )

    factor = _factors(bank, known, series - centres[:, None], noise / rough, horizon)
    errors = mixes @ factor[:, count + horizon :, :count]
    steps = np.einsum("pii->pi", factor[:, :count, :count])
    ahead = factor[:, count : count + horizon]

    squares = errors[..., 1:] ** 2
    typical = (squares @ evidence + rough) / (evidence.sum() + 1)
    surprise = np.log1p(squares / ((TAILS - 2) * typical[..., None])) @ evidence * (TAILS + 1) / 2
    log_scale = np.log(typical) * evidence.sum() / 2 + (np.log(steps[:, 1:]) @ evidence)[:, None]
    return Posterior(
        log_evidence=-surprise - log_scale,
        errors=errors,
        steps=steps,
        variance=(squares @ recent + rough) / (recent.sum() + 1) * bank.spread**2,
        freedom=min(recent.sum() + 2, 2 * TAILS),
        means=errors @ ahead[..., :count].transpose(0, 2, 1) + (mixes @ centres)[:, None],
        factors=ahead[..., count : count + horizon],
    )


def _factors(
    bank: Bank, known: np.ndarray, series: np.ndarray, noise: np.ndarray, horizon: int
) -> np.ndarray:
    """Per process, the Cholesky factor over the known and the coming periods, with the series' errors below."""
    times = np.concatenate([known, known[-1] + 1 + np.arange(horizon)]) - known[0]
    size, length = len(times), times[-1] + 1
    full = _covariances(bank.processes, bank.year, -(-length // 16) * 16)
    own = full[:, :size, :size] if size == length else full[:, times[:, None], times]
    joint = np.zeros((len(full), size + len(series), size + len(series)))
    np.add(own, LEVEL_VARIANCE + np.diag(np.append(noise, np.zeros(horizon))), out=joint[:, :size, :size])
    # Rows under the covariance make the factorisation solve for them too, in the same call.
    joint[:, size:, : len(known)] = series
    joint[:, size:, size:] = 1e18 * np.eye(len(series))
    return np.linalg.cholesky(joint)
