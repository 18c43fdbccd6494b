"""The forecast summed up through the hierarchy, and split into strata."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts import ALL, CASES, Archive
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.notices import Notices
from longcast._core.seeds import generator
from longcast._core.tables.schema import header_key
from longcast._forecasting import tables
from longcast._forecasting.forecast import Forecast
from longcast.options.forecast import ForecastOptions
from longcast.pipeline.run import ForecastRun
from longcast.planning import strata as splitting
from longcast.planning.geography import Geography
from longcast.planning.plan import Breakdown, Regions, Strata

GROUP = "group"  # the factor of columns like long_covid.cardiac
MAX_LEVELS = 100
FEWEST_PERIODS, LATELY = 3, 12

Factors = Mapping[str, Mapping[str, np.ndarray]]  # factor, then level, to its counts by period


def _summary(forecast: Forecast, paths: np.ndarray, **keys: str) -> pd.DataFrame:
    """forecast.csv's rows for other paths, with `keys` in place of its location."""
    table = tables.summary_table(Forecast(forecast.model, forecast.origin, (ALL,), paths[None], {}, ()))
    table = table.drop(columns="location")
    for at, (name, value) in enumerate(keys.items(), start=1):
        table.insert(at, name, value)
    return table


def regions(run: ForecastRun, geography: Geography, notices: Notices) -> Regions | None:
    if not geography.regions:
        if run.options.hierarchy is not None:
            notices.note(f"{option('only')} keeps no region of the hierarchy whole, so none is summed.")
        return None
    forecast = run.primary_forecast
    if short := [area for area in geography.regions if area.lacking(forecast)]:
        lacking = sorted({member for area in short for member in area.lacking(forecast)})
        uncounted = sorted(set(lacking) - set(geography.locations))
        remedy = f" The counts have no {listing(uncounted, 5)}; take closed sites out of the hierarchy."
        notices.problem(
            f"There is no sum for {listing((area.name for area in short), 5)}, since it would lack "
            f"{listing(lacking, 5)}.{remedy if uncounted else ''}"
        )
    parts = [
        _summary(forecast, area.paths(forecast), level=area.level, location=area.name)
        for area in geography.regions
        if not area.lacking(forecast)
    ]
    return Regions(pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(), geography.regions)


def strata_columns(options: ForecastOptions) -> list[str]:
    """Patterns for the columns that a breakdown may use."""
    if "none" in options.strata:
        return []
    by_cases = options.driver in (None, CASES) and options.target == ForecastOptions.target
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
    """Over the locations that were forecast, from the first period of the counts to the last forecast."""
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
        broken = splitting.broken_periods(parts, total, calendar.PERIODS_PER_YEAR[run.period])
        if broken.any():
            parts[broken] = np.nan
            notices.note(
                f"The breakdown by {factor} leaves out {listing(map(calendar.period_label, periods[broken]), 4)}, "
                f"where its columns don't agree with {target}. Check them."
            )
        usable = (np.isfinite(parts.sum(axis=1)) & (total > 0))[-LATELY:].sum()
        if (
            usable < FEWEST_PERIODS
            or len(levels) > MAX_LEVELS
            or (np.nansum(parts - total[:, None], 0) > 0).any()
        ):
            notices.note(
                f"There is no breakdown by {factor}. It needs at most {MAX_LEVELS} levels, each a part of "
                f"{target} and known everywhere in {FEWEST_PERIODS} of the last {LATELY} {run.period}s."
            )
            continue
        split = splitting.from_target(paths, parts, total, generator(run.task.seed, "strata", factor))
        yield Breakdown(factor, splitting.partitions(parts, total), from_cases=False), list(levels), split


def _case_parts(
    run: ForecastRun, series: Mapping[str, np.ndarray], factors: Factors, notices: Notices
) -> Iterator[tuple[Breakdown, Sequence[str], np.ndarray]]:
    delay, paths = run.task.delay, run.primary_forecast.summed
    for factor, levels in factors.items():
        parts = np.array([*levels.values()]).T
        is_recent = np.isfinite(parts.sum(axis=1))[-paths.shape[1] - FEWEST_PERIODS :].any()
        if not (
            delay and factor in delay.strata and is_recent and splitting.partitions(parts, series[CASES])
        ):
            notices.note(
                f"There is no breakdown by {factor}. It needs recent strata that add up to {CASES}, and a "
                f"{option('delay')} with each one's risk."
            )
            continue
        order = dict.fromkeys([*delay.strata[factor], *levels])
        levels = {level: levels[level] for level in order if np.nansum(levels.get(level, 0))}
        if len(levels) > 1:
            random = generator(run.task.seed, "strata", factor)
            split = splitting.from_cases(paths, levels, delay, factor, run.options.period, random)
            yield Breakdown(factor, adds_up=True, from_cases=True), list(levels), split


def strata(run: ForecastRun, archive: Archive | None, notices: Notices) -> Strata | None:
    """`archive` holds the columns of `strata_columns`, if the counts have any."""
    options, forecast = run.options, run.primary_forecast
    if "none" in options.strata:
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
        parts += [
            _summary(forecast, split[..., at], location=where, factor=breakdown.factor, stratum=level)
            for at, level in enumerate(levels)
        ]
    return Strata(pd.concat(parts, ignore_index=True), breakdowns) if parts else None
