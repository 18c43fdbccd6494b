"""The forecasting paper's baselines: a fixed share of cases, diagnosed after a fixed delay."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from longcast._core.calendar import PERIODS_PER_YEAR, period_days
from longcast._core.caller import option
from longcast._core.counts import CASES
from longcast._core.delay import Delay, published_delay
from longcast._core.errors import FitError, counted, listing
from longcast._core.options import PeriodName
from longcast._core.tables import matching_columns
from longcast._core.tables.schema import header_key
from longcast._forecasting.delays import spread
from longcast._forecasting.driven_model import DrivenModel
from longcast._forecasting.history import History, filled
from longcast._forecasting.model import Sample
from longcast._forecasting.models.default.driver import future_driver
from longcast._forecasting.models.default.scales import damped_expm1
from longcast._forecasting.models.parameters import MAX_LAG, check_ranges, refuse_settings

STRATA = f"{CASES}.*"
MIN_ERRORS = 4
# Without past errors: off by up to a factor of about two, in much the same way each period.
ASSUMED_SPREAD, ASSUMED_MEMORY = 0.5, 0.95
MAX_MEMORY = 0.98
SHAPES, SCALES = (
    (1, 1.56, 2.5),
    np.geomspace(0.25, 12, 17),
)  # of the Weibull delays that a fit tries, in months


@dataclass(frozen=True)
class Recipe:
    shares: np.ndarray | float  # of each period's cases
    weights: np.ndarray  # by lag
    words: str  # what it assumes


@dataclass(frozen=True, kw_only=True)
class Baseline(DrivenModel):
    is_quick = True
    share: float | None = None  # None is the run's share, then that of its delay, then the paper's
    fit: bool = False  # whichever of the share and the delay was not given is fitted, and not the paper's

    def __post_init__(self) -> None:
        check_ranges(self, {"share": (1e-9, 1)})
        refuse_settings(self, "risk")

    @abstractmethod
    def recipe(self, history: History, delay: Delay, share: float) -> Recipe: ...

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        if history.driver is None:
            raise FitError(f"it needs cases: add {CASES}, or name a {option('driver')}")
        if not history.driver_counts_people:
            raise FitError(
                "it needs a driver that counts this location's cases, not a rate or a wider area's"
            )
        end, known = len(history.target), np.flatnonzero(np.isfinite(history.driver))
        periods, cases = np.arange(end), future_driver(history.driver, history.period, history.draws, random)
        seen = np.isfinite(history.target) & (periods >= known[0]) & (periods <= known[-1])
        is_given = bool(self.share or history.share or history.delay)
        if self.fit and not history.delay and not cases[0, :end][seen].any():
            raise FitError("it needs diagnoses and cases in the same periods, to fit its share and delay")
        delay = history.delay or (
            _fitted_delay(history, cases[0, :end], seen) if self.fit else published_delay()
        )
        share = self.share or history.share or delay.share
        recipe = self.recipe(history, delay, share)
        arriving = spread(np.eye(len(history.driver)), recipe.weights)  # period of infection × of diagnosis
        expected = cases @ (arriving * np.reshape(recipe.shares, (-1, 1)))
        scale = 1.0
        if self.fit and not is_given:
            scale = history.target[seen].sum() / max(expected[0, :end][seen].sum(), 1e-9)
        # A fit counts only where nearly all of the cases behind it are known.
        unknown = ((periods < max(1, known[0])) | (periods > known[-1])) @ arriving[:end, :end]
        fitted = np.where(unknown < 0.05, scale * expected[0, :end], np.nan)
        errors = (np.log1p(history.target) - np.log1p(fitted))[-PERIODS_PER_YEAR[history.period] :]
        source = "" if is_given else ", as in Bova et al. (US service members, a broad definition)"
        assumptions = [f"It assumes that {100 * share:.3g}% of cases are diagnosed{source}, {recipe.words}."]
        if self.fit and not history.delay:
            what = (
                f"It assumes that {100 * share:.3g}% of cases are diagnosed. Its delay is"
                if is_given
                else "The share and the delay are"
            )
            assumptions = [f"{what} fitted to each location's periods up to the origin."]
        if end + 1 - len(recipe.weights) < known[0]:
            assumptions.append("Cases before the first known period are taken to be at its level.")
        if np.isfinite(errors).sum() < MIN_ERRORS:
            assumptions.append(
                "Too few diagnoses show how far off it runs, so the width of its ranges is assumed."
            )
        days = recipe.weights @ np.arange(len(recipe.weights)) * period_days(history.period)
        paths = _with_errors(scale * expected[:, end:], errors, random)
        return Sample(paths, fitted, {"share": scale * share, "delay_days": days}, assumptions=assumptions)


@cache
def _candidates(period: PeriodName) -> tuple[list[Delay], np.ndarray]:
    papers = replace(published_delay(), earliest=0, strata={})
    delays = [replace(papers, shape=shape, scale=scale) for shape in SHAPES for scale in SCALES]
    return delays, np.array([delay.weights(period) for delay in delays])


def _fitted_delay(history: History, cases: np.ndarray, seen: np.ndarray) -> Delay:
    """Return the Weibull delay of the highest Poisson likelihood, whatever the share."""
    delays, weights = _candidates(history.period)
    arriving = spread(cases, weights)[:, seen] + 1e-9
    return delays[
        int((np.log(arriving / arriving.sum(axis=1, keepdims=True)) @ history.target[seen]).argmax())
    ]


def _error_process(errors: np.ndarray) -> tuple[float, float]:
    """Return their size and their correlation from one period to the next, about zero: a bias is an error too."""
    known = errors[np.isfinite(errors)]
    if len(known) < MIN_ERRORS:
        return max(ASSUMED_SPREAD, np.abs(known).max(initial=0)), ASSUMED_MEMORY
    earlier, later = known[:-1], known[1:]
    memory = 2 * (earlier @ later) / (earlier @ earlier + later @ later + 1e-12)
    return float(np.sqrt(np.mean(known**2))), float(np.clip(memory, 0, MAX_MEMORY))


def _with_errors(expected: np.ndarray, errors: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draw paths around `expected` (draw × horizon) that keep its median."""
    size, memory = _error_process(errors)
    shocks = random.standard_normal(expected.shape)
    for step in range(1, shocks.shape[1]):
        shocks[:, step] = memory * shocks[:, step - 1] + np.sqrt(1 - memory**2) * shocks[:, step]
    centre = np.median(expected, axis=0)
    chance = np.sqrt(centre) / (1 + centre)
    paths = damped_expm1(np.log1p(expected) + np.maximum(size, chance) * shocks, expected)
    # Skewed cases and bent errors would move the median off the paper's formula.
    return np.maximum((1 + paths) * (1 + centre) / (1 + np.median(paths, axis=0)) - 1, 0)


def _delay_words(history: History) -> str:
    return (
        "after the delay that was given"
        if history.delay
        else "after the published Weibull delay of 1 to 12 months"
    )


@dataclass(frozen=True, kw_only=True)
class LaggedShare(Baseline):
    name: str = "lagged-share"
    lag: int | None = None  # in periods; None is the mean delay, which is five months in the paper

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, {"lag": (0, MAX_LAG)})

    def recipe(self, history: History, delay: Delay, share: float) -> Recipe:
        weights = delay.weights(history.period)
        lag = round(weights @ np.arange(len(weights))) if self.lag is None else self.lag
        return Recipe(share, np.eye(lag + 1)[lag], f"all {counted(lag, history.period)} later")


@dataclass(frozen=True, kw_only=True)
class Weibull(Baseline):
    name: str = "weibull"

    def recipe(self, history: History, delay: Delay, share: float) -> Recipe:
        return Recipe(share, delay.weights(history.period), _delay_words(history))


@dataclass(frozen=True, kw_only=True)
class WeibullAdjusted(Baseline):
    name: str = "weibull-adjusted"

    def columns(self) -> Sequence[str]:
        return [*super().columns(), STRATA]

    def recipe(self, history: History, delay: Delay, share: float) -> Recipe:
        source = delay if delay.strata and delay.share else published_delay()
        risks = {
            factor: risk
            for factor, levels in source.strata.items()
            if (risk := _factor_risk(history, factor, levels, source.share)) is not None
        }
        if not risks:
            factor, levels = next(iter(source.strata.items()))
            raise FitError(
                f"it needs cases by stratum, in columns such as {CASES}.{factor}.{next(iter(levels))}"
            )
        whose = "that were given" if source is history.delay else "of Bova et al."
        words = f"{_delay_words(history)}, and adjusts that share by the risks {whose} for {listing(risks)}"
        shares = np.mean(list(risks.values()), axis=0) * share / source.share
        return Recipe(shares, delay.weights(history.period), words)


def _factor_risk(
    history: History, factor: str, levels: Mapping[str, float], usual: float
) -> np.ndarray | None:
    """Return the mean risk of each period's cases. Those outside the known levels have the `usual` risk."""
    by_column = {header_key(f"{CASES}.{factor}.{level}"): risk for level, risk in levels.items()}
    names = [name for name in matching_columns(history.covariates, STRATA) if header_key(name) in by_column]
    names = [name for name in names if np.isfinite(history.covariates[name]).any()]
    if not names:
        return None
    counts = np.array([history.covariates[name] for name in names])
    cases = np.fmax(counts.sum(axis=0), history.covariates.get(CASES, np.nan))
    excess = np.array([by_column[header_key(name)] - usual for name in names]) @ counts
    risk = filled(usual + excess / np.where(cases > 0, cases, np.nan))
    return np.pad(risk, (0, len(cases) - len(risk)), "edge") if len(risk) else np.full(len(cases), usual)
