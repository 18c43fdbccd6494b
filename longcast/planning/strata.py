"""The total by stratum, from the target's own strata or from those of the cases."""

from collections.abc import Mapping

import numpy as np

from longcast._core.delay import Delay
from longcast._core.options import PeriodName
from longcast._forecasting.history import filled
from longcast._forecasting.inputs.anomalies import shrunken_tail
from longcast.planning.shares import dealt, normalised_rows, share_paths

TOLERANCE = 0.02  # for rounded and suppressed cells
SUPPRESSED = 2.5  # the most that a suppressed cell is usually off by
RECENT_PERIODS = 3  # whose cases stand for the mix to come
UNMEASURED_SPREAD = 0.5  # of the log of a stratum's risk, where the delay gives no interval


def partitions(parts: np.ndarray, total: np.ndarray) -> bool:
    """Whether the parts (period × part) have added up to the total."""
    known = np.isfinite(parts.sum(axis=1) + total)
    return bool(np.abs(parts.sum(axis=1) - total)[known].sum() <= TOLERANCE * total[known].sum())


def broken_periods(parts: np.ndarray, total: np.ndarray, year: int) -> np.ndarray:
    """Those in which parts that usually add up don't, or from which a part has collapsed on its own."""
    gaps = np.abs(parts.sum(axis=1) - total)
    beyond_rounding = gaps > 5 * TOLERANCE * total + SUPPRESSED * parts.shape[1]
    if np.isfinite(gaps).any() and np.nanmedian(gaps - TOLERANCE * total) <= 0:
        return beyond_rounding
    starts = (shrunken_tail(part, total, year) for part in parts.T)
    return np.arange(len(total)) >= min((at for at in starts if at is not None), default=len(total))


def from_target(
    paths: np.ndarray, parts: np.ndarray, total: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw × horizon × part. Parts that overlap, or leave people out, are each set against the rest."""
    draws, horizon = paths.shape

    def split(counts: np.ndarray) -> np.ndarray:
        return dealt(paths, share_paths(counts, horizon, draws, random), random)

    if partitions(parts, total):
        return split(parts)
    pairs = (np.column_stack([part, np.maximum(total - part, 0)]) for part in parts.T)
    return np.stack([split(pair)[..., 0] for pair in pairs], axis=-1)


def from_cases(
    paths: np.ndarray,
    cases: Mapping[str, np.ndarray],
    delay: Delay,
    factor: str,
    period: PeriodName,
    random: np.random.Generator,
) -> np.ndarray:
    """Draw × horizon × level: each level's cases, which run to the end of `paths`, at its fitted risk."""
    due, spreads = [], []
    for level, values in cases.items():
        known = filled(values)
        coming = np.full(len(values) - len(known), known[-RECENT_PERIODS:].mean())
        spread_out = np.convolve(np.append(known, coming), delay.weights(period))[: len(values)]
        due.append(spread_out[-paths.shape[1] :] * delay.strata[factor].get(level, delay.share))
        fitted = delay.stratum_delays.get(factor, {}).get(level)
        low, high = fitted.intervals.get("share", (0, 0)) if fitted else (0, 0)
        spreads.append(np.log(high / low) / (2 * 1.96) if low > 0 else UNMEASURED_SPREAD)
    errors = np.exp(random.normal(0, spreads, (len(paths), 1, len(spreads))))
    return dealt(paths, normalised_rows(np.array(due).T * errors + 1e-12), random)
