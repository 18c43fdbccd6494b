"""Other futures: given drivers, a past wave or winter again, or a changed risk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.masking import SMALL, is_small
from longcast._forecasting.delays import spread
from longcast._forecasting.history import History, filled
from longcast._forecasting.inputs.task import Panel

DEEP_WINTER, WINTER_OPENS = (12, 1), 11  # months of the year
RECENT_PERIODS = 6  # for each location's present level
SAME_MEANING = (
    2  # a driver means what it did, if the target per unit of it has changed by less than this factor
)

Drivers = dict[str, dict[str, np.ndarray]]  # by driver and location: the values over `open_periods`


def open_periods(panel: Panel, drivers: Sequence[str]) -> pd.PeriodIndex:
    """Return the periods that a scenario may set: those after the origin whose drivers are known nowhere."""
    known = np.zeros(len(panel.counts.periods), bool)
    for name in drivers:
        known |= np.isfinite(panel.counts.series[name]).any(axis=0)
    return pd.period_range(
        max([panel.origin, *panel.counts.periods[known][-1:]]) + 1, panel.origin + panel.horizon
    )


def recent_levels(panel: Panel, name: str) -> dict[str, float]:
    """Return a driver's level lately, by location. Elsewhere, a scenario would be bridged to counts of long ago."""
    year = calendar.PERIODS_PER_YEAR[calendar.period_name(panel.origin)]
    recent = panel.counts.periods >= panel.origin - year // 4
    return {
        location: max(values[known][-RECENT_PERIODS:].mean(), 1e-9)
        for location, values in zip(panel.counts.locations, panel.counts.series[name], strict=True)
        if (known := np.isfinite(values))[recent].any()
    }


def in_proportion(given: Drivers, levels: Mapping[str, Mapping[str, float]]) -> Drivers:
    """Move the drivers that were not given as the first that was, so that they don't hold the scenario back."""
    first = next(iter(given))
    rises = {place: values / levels[first][place] for place, values in given[first].items()}
    return {
        name: given.get(name) or {place: own[place] * rise for place, rise in rises.items() if place in own}
        for name, own in levels.items()
    }


def with_drivers(panel: Panel, drivers: Drivers) -> Panel:
    """Set the last values of the drivers. NaN leaves one to the model."""

    def changed(history: History) -> History:
        columns = {
            name: np.append(history.covariates[name][: -len(given)], given)
            for name, by_location in drivers.items()
            if (given := by_location.get(history.location)) is not None
        }
        return replace(history, covariates={**history.covariates, **columns}).with_drivers(
            history.driver_names
        )

    return replace(panel, histories=[changed(history) for history in panel.histories])


def with_risk(panel: Panel, factor: float, periods: int) -> Panel:
    """Multiply the risk of infections in the last `periods` by `factor`."""

    def changed(history: History) -> History:
        length = len(history.target) + history.horizon
        # Without diagnoses or a share, the risks set the level, so they start from the level in use.
        usual = np.full((1, length), history.delay.share if history.delay else 1.0)
        risk = (usual if history.risk is None else history.risk).copy()
        risk[:, length - periods :] *= factor
        return replace(history, risk=risk)

    return replace(panel, histories=[changed(history) for history in panel.histories])


def shared_out(
    total: np.ndarray, members: Sequence[str], levels: Mapping[str, float], counts_people: bool
) -> dict[str, np.ndarray]:
    """Split a count among members by their levels. A rate, or a wider area's count, holds for each."""
    own = {member: levels[member] for member in members if member in levels}
    whole = sum(own.values())
    return {member: total * (level / whole if counts_people else 1) for member, level in own.items()}


def _reach_winter(periods: pd.PeriodIndex) -> bool:
    return bool(periods.end_time.month.isin(DEEP_WINTER).any())


def past_winter(periods: pd.PeriodIndex, years_ago: int = 1) -> pd.Period:
    """Return where a replay starts: at this time of year if `periods` reach into winter, or else in November."""
    middle = periods[0].start_time + pd.Timedelta(days=3)
    if not _reach_winter(periods):
        middle = middle.replace(month=WINTER_OPENS, day=1)
    return pd.Period(middle - pd.DateOffset(years=years_ago), periods.freqstr)


def wave_scale(
    target: pd.Series, driver: pd.Series, wave: pd.PeriodIndex, delay_weights: np.ndarray
) -> float | None:
    """Return the factor that puts a past wave of the driver into today's terms, or None if nothing can.

    Far fewer infections are recorded than once were, so each stands for more of the target. The factor is the
    change in the target per unit of the driver, between the year from the wave's start and the last year.
    """
    year = calendar.PERIODS_PER_YEAR[calendar.period_name(wave)]
    values, changes = filled(driver.to_numpy()), []
    for weights in (np.ones(1), delay_weights):
        both = pd.concat([target, pd.Series(spread(values, weights), driver.index[: len(values)])], axis=1)
        both = both[driver.notna().reindex(both.index, fill_value=False)].dropna()
        then, now = both.loc[wave[0] : wave[0] + year - 1], both[-year:]
        if len(then) >= year // 4 and (then.sum() > 0).all() and (now.sum() > 0).all():
            more_target, more_driver = then.sum() / now.sum()
            changes.append(np.log(more_target / more_driver))
    # The delay is uncertain, so only as much of a change counts as shows both with and without it.
    change = np.median([*changes, 0]) if len(changes) == 2 else np.nan
    if abs(change) < np.log(SAME_MEANING):
        return 1.0
    scale = float(np.exp(np.nan_to_num(change)))
    return (
        scale if scale * driver.reindex(wave).max() <= SAME_MEANING * driver.dropna()[-year:].max() else None
    )


def worst_winter(
    recorded: pd.DataFrame, periods: pd.PeriodIndex, from_records: bool
) -> tuple[pd.Period, np.ndarray] | None:
    """Return the start of the winter that rose furthest over its time, and its counts at the last year's level.

    `recorded` is period × location, and ends just before `periods`. A rise that never went back was growth, so a
    winter is measured against the higher of the years before and after it.
    """
    year = calendar.PERIODS_PER_YEAR[calendar.period_name(periods)]
    lifts = {}
    # Diagnoses trail a winter's infections, so a winter that is brought forward may start as late as February.
    shifts = range(1 if _reach_winter(periods) else year // 4 + 1)
    for years_ago, shift in product(range(1, len(recorded) // year + 1), shifts):
        since = past_winter(periods, years_ago) + shift
        replay = recorded.reindex(pd.period_range(since, periods=min(len(periods), year)))
        before, after = recorded.loc[since - year : since - 1], recorded.loc[replay.index[-1] + 1 :][:year]
        is_open = replay.notna().all() & (before.count() >= year // 2)
        if (level := np.fmax(before.mean()[is_open].sum(), after.mean()[is_open].sum())) > 0:
            totals = replay.loc[:, is_open].sum(axis=1).to_numpy()
            # The scenario's figures would give a small count back.
            lifts[since] = np.where(from_records & is_small(totals), SMALL / 2, totals) / level
    if not lifts:
        return None
    worst = max(lifts, key=lambda since: lifts[since].sum())
    return worst, lifts[worst] * recorded[-year:].mean().sum()
