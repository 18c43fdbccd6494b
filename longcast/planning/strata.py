"""The total by stratum, from the target's own strata or from those of the cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts import ALL, CASES, Archive
from longcast._core.delay import Delay
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.notices import Notices
from longcast._core.options import PeriodName
from longcast._core.seeds import generator
from longcast._core.tables.schema import header_key
from longcast._forecasting.delays import spread
from longcast._forecasting.history import filled
from longcast._forecasting.inputs.surprise import find_surprises
from longcast.options.forecast import ForecastOptions
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import summary_rows
from longcast.planning.shares import multinomial_split, normalised, share_paths

TOLERANCE = 0.02  # for rounded and suppressed cells
SUPPRESSED = 2.5  # the most that a suppressed cell is usually off by
RECENT_PERIODS = 3  # whose cases stand for the mix to come
UNMEASURED_SD = 0.5  # of the log of a stratum's risk, where the delay gives no interval
GROUP = "group"  # the factor of columns like long_covid.cardiac
MAX_LEVELS = 100
MIN_PERIODS, LATELY = 3, 12
Factors = Mapping[str, Mapping[str, np.ndarray]]  # factor, then level, to its counts by period


@dataclass(frozen=True)
class Breakdown:
    factor: str
    adds_up: bool
    from_cases: bool


@dataclass(frozen=True)
class Strata:
    table: pd.DataFrame
    breakdowns: Sequence[Breakdown]


def partitions(parts: np.ndarray, total: np.ndarray) -> bool:
    """Return whether the parts (period × part) have added up to the total."""
    known = np.isfinite(parts.sum(axis=1) + total)
    return bool(np.abs(parts.sum(axis=1) - total)[known].sum() <= TOLERANCE * total[known].sum())


def broken_periods(parts: np.ndarray, total: np.ndarray, period: PeriodName) -> np.ndarray:
    """Mark the periods in which parts that usually add up don't, or a part has collapsed on its own."""
    gaps = np.abs(parts.sum(axis=1) - total)
    beyond_rounding = gaps > 5 * TOLERANCE * total + SUPPRESSED * parts.shape[1]
    if np.isfinite(gaps).any() and np.nanmedian(gaps - TOLERANCE * total) <= 0:
        return beyond_rounding
    falls = find_surprises(np.vstack([total, parts.T]), period).falls
    return np.asarray(falls[1:].any(axis=0) & ~falls[0])


def from_target(
    paths: np.ndarray, parts: np.ndarray, total: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Split the paths into draw × horizon × part. Parts that don't add up are each set against the rest."""
    draws, horizon = paths.shape

    def split(counts: np.ndarray) -> np.ndarray:
        return multinomial_split(paths, share_paths(counts, horizon, draws, random), random)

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
    """Split the paths by each level's cases, which run to the end of `paths`, at its fitted risk."""
    due, log_sds = [], []
    for level, values in cases.items():
        known = filled(values)
        coming = np.full(len(values) - len(known), known[-RECENT_PERIODS:].mean())
        spread_out = spread(np.append(known, coming), delay.weights(period))
        due.append(spread_out[-paths.shape[1] :] * delay.strata[factor].get(level, delay.share))
        fitted = delay.stratum_delays.get(factor, {}).get(level)
        low, high = fitted.intervals.get("share", (0, 0)) if fitted else (0, 0)
        log_sds.append(np.log(high / low) / (2 * 1.96) if low > 0 else UNMEASURED_SD)
    errors = np.exp(random.normal(0, log_sds, (len(paths), 1, len(log_sds))))
    return multinomial_split(paths, normalised(np.array(due).T * errors + 1e-12), random)


def strata_columns(options: ForecastOptions) -> list[str]:
    """Return patterns for the columns that a breakdown may use."""
    if "none" in options.strata:
        return []
    by_cases = (
        options.driver is None or CASES in options.drivers
    ) and options.target == ForecastOptions.target
    return [f"{options.target}.*", *([f"{CASES}.*.*"] if by_cases and options.delay is not None else [])]


def _factors(series: Mapping[str, np.ndarray], parent: str) -> Factors:
    factors: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, values in series.items():
        head, _, rest = name.partition(".")
        if rest and header_key(head) == header_key(parent):
            factor, dot, level = rest.partition(".")
            factors[factor if dot else GROUP][level if dot else factor] = values
    return factors


def _summed_series(run: ForecastRun, archive: Archive) -> dict[str, np.ndarray]:
    """Sum over the locations that were forecast, from the first period of the counts to the last forecast."""
    counts, forecast = archive.at(run.panel.as_of), run.primary_forecast
    places = pd.Index(counts.locations).get_indexer(forecast.locations)
    periods = pd.period_range(run.panel.counts.periods[0], forecast.periods[-1])
    shared = {feed.series for feed in archive.feeds if feed.shared}
    return {
        name: pd.Series(np.where(values < 0, np.nan, values)[places].sum(axis=0), counts.periods)
        .reindex(periods)
        .to_numpy()
        for name, values in counts.series.items()
        if name not in shared
    }


def _target_parts(
    run: ForecastRun, series: Mapping[str, np.ndarray], factors: Factors, notices: Notices
) -> Iterator[tuple[Breakdown, Sequence[str], np.ndarray]]:
    paths, target = run.primary_forecast.summed, run.task.archive.target or ""
    periods = pd.period_range(run.panel.counts.periods[0], run.panel.origin)
    for factor, levels in factors.items():
        total, parts = series[target][: -paths.shape[1]], np.array([*levels.values()]).T[: -paths.shape[1]]
        if run.task.since:
            parts[periods < run.task.archive.period(run.task.since)] = np.nan
        broken = broken_periods(parts, total, run.options.period)
        if broken.any():
            parts[broken] = np.nan
            notices.note(
                f"The breakdown by {factor} leaves out {listing(map(calendar.period_label, periods[broken]), 4)}, "
                f"where its columns don't agree with {target}. Check them."
            )
        usable = (np.isfinite(parts.sum(axis=1)) & (total > 0))[-LATELY:].sum()
        if (
            usable < MIN_PERIODS
            or len(levels) > MAX_LEVELS
            or (np.nansum(parts - total[:, None], 0) > 0).any()
        ):
            notices.note(
                f"There is no breakdown by {factor}. It needs at most {MAX_LEVELS} levels, each a part of "
                f"{target} and known everywhere in {MIN_PERIODS} of the last {LATELY} {run.period}s."
            )
            continue
        split = from_target(paths, parts, total, generator(run.task.seed, "strata", factor))
        yield Breakdown(factor, partitions(parts, total), from_cases=False), list(levels), split


def _case_parts(
    run: ForecastRun, series: Mapping[str, np.ndarray], factors: Factors, notices: Notices
) -> Iterator[tuple[Breakdown, Sequence[str], np.ndarray]]:
    delay, paths = run.task.delay, run.primary_forecast.summed
    for factor, levels in factors.items():
        parts = np.array([*levels.values()]).T
        is_recent = np.isfinite(parts.sum(axis=1))[-paths.shape[1] - MIN_PERIODS :].any()
        if not (delay and factor in delay.strata and is_recent and partitions(parts, series[CASES])):
            notices.note(
                f"There is no breakdown by {factor}. It needs recent strata that add up to {CASES}, and a "
                f"{option('delay')} with each one's risk."
            )
            continue
        order = dict.fromkeys([*delay.strata[factor], *levels])
        levels = {level: levels[level] for level in order if np.nansum(levels.get(level, 0))}
        if len(levels) > 1:
            random = generator(run.task.seed, "strata", factor)
            split = from_cases(paths, levels, delay, factor, run.options.period, random)
            yield Breakdown(factor, adds_up=True, from_cases=True), list(levels), split


def strata(run: ForecastRun, archive: Archive | None, notices: Notices) -> Strata | None:
    """Break the total down by each factor. `archive` holds the `strata_columns`, if the counts have any."""
    options, forecast = run.options, run.primary_forecast
    if "none" in options.strata or not run.kind.is_count:
        return None
    series = _summed_series(run, archive) if archive else {}
    own = _factors(series, options.target) if run.task.archive.target in series else {}
    cases = _factors(series, CASES) if CASES in series and f"{CASES}.*.*" in strata_columns(options) else {}
    for name in options.strata:
        if name not in (known := [*own, *cases]):
            raise InputError(
                f"{option('strata')}: the counts have no factor '{name}'.{suggestion(name, known)} A breakdown "
                f"needs columns like {options.target}.{name}.LEVEL, or {CASES}.{name}.LEVEL and a "
                f"{option('delay')} with each one's risk."
            )

    def chosen(factors: Factors, but: Factors) -> Factors:
        return {
            f: levels for f, levels in factors.items() if f not in but and f in (options.strata or factors)
        }

    made, wanted = len(forecast.locations), len(run.panel.counts.locations)
    where = (
        f"{made:,} of {wanted:,} locations" if made < wanted else forecast.locations[0] if made == 1 else ALL
    )
    breakdowns, parts = [], []
    for breakdown, levels, split in (
        *_target_parts(run, series, chosen(own, {}), notices),
        *_case_parts(run, series, chosen(cases, own), notices),
    ):
        breakdowns.append(breakdown)
        keys = {
            "location": [where] * len(levels),
            "factor": [breakdown.factor] * len(levels),
            "stratum": levels,
        }
        parts.append(summary_rows(forecast, np.moveaxis(split, -1, 0), keys))
    return Strata(pd.concat(parts, ignore_index=True), breakdowns) if parts else None
