"""Other futures for a model to forecast: given cases, a past wave again, or a changed risk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._forecasting.history import History
from longcast._forecasting.inputs.task import Panel

DEEP_WINTER, WINTER_OPENS = (12, 1), 11  # months of the year
RECENT_PERIODS = 6  # for each location's part of a total


def first_unknown(panel: Panel) -> pd.Period:
    """The first period after the origin whose infections are known nowhere."""
    known = [
        history.start + int(np.flatnonzero(np.isfinite(history.driver))[-1])
        for history in panel.histories
        if history.driver is not None
    ]
    return max([panel.origin, *known]) + 1


def open_periods(panel: Panel) -> pd.PeriodIndex:
    """Those that a scenario may set."""
    return pd.period_range(first_unknown(panel), panel.origin + panel.horizon)


def with_recent_driver(panel: Panel) -> set[str]:
    """Elsewhere, a scenario's cases would be bridged to counts that stopped long ago."""
    recent = panel.horizon + calendar.PERIODS_PER_YEAR[calendar.period_name(panel.origin)] // 4 + 1
    return {
        history.location
        for history in panel.histories
        if history.driver is not None and np.isfinite(history.driver[-recent:]).any()
    }


def with_driver(panel: Panel, name: str, values: Mapping[str, np.ndarray]) -> Panel:
    """`values` holds each location's driver over `open_periods`. NaN leaves a period to the model."""

    def changed(history: History) -> History:
        if history.driver is None or history.location not in values:
            return history
        given = values[history.location]
        driver = np.append(history.driver[: -len(given)], given)
        return replace(history, driver=driver, covariates={**history.covariates, name: driver})

    return replace(panel, histories=[changed(history) for history in panel.histories])


def with_risk(panel: Panel, factor: float) -> Panel:
    """The risk of infections in `open_periods` is multiplied by `factor`."""
    count = len(open_periods(panel))

    def changed(history: History) -> History:
        length = len(history.target) + history.horizon
        # Without diagnoses or --share the risks set the level, so they start from the level in use.
        usual = np.full((1, length), history.delay.share if history.delay else 1.0)
        risk = (usual if history.risk is None else history.risk).copy()
        risk[:, length - count :] *= factor
        return replace(history, risk=risk)

    return replace(panel, histories=[changed(history) for history in panel.histories])


def last_winter(periods: pd.PeriodIndex) -> pd.Period:
    """Where a replay starts: a year before if `periods` reach into winter, and otherwise last November."""
    first = periods[0]
    if periods.end_time.month.isin(DEEP_WINTER).any():
        return first - calendar.PERIODS_PER_YEAR[calendar.period_name(periods)]
    return pd.Period(f"{first.start_time.year - 1}-{WINTER_OPENS}-01", periods.freqstr)


def replayed(panel: Panel, since: pd.Period) -> dict[str, np.ndarray]:
    """Each location's own driver from `since` on, for `open_periods`. Only those that have any of it."""
    count, replays = len(open_periods(panel)), {}
    for history in panel.histories:
        start = since.ordinal - history.start.ordinal
        if history.driver is not None and start >= 0:
            values = np.append(history.driver[start:], np.full(count, np.nan))[:count]
            if np.isfinite(values).any():
                replays[history.location] = values
    return replays


def recent_sizes(panel: Panel, name: str) -> dict[str, float]:
    """Each location's driver lately, whether or not the location can be forecast."""
    return {
        location: max(known[-RECENT_PERIODS:].mean(), 1e-9)
        for location, values in zip(panel.counts.locations, panel.counts.series.get(name, ()), strict=False)
        if len(known := values[np.isfinite(values)])
    }


def shared_out(
    total: np.ndarray, members: Sequence[str], sizes: Mapping[str, float], counts_people: bool
) -> dict[str, np.ndarray]:
    """A count is split by size. A rate, or a wider area's count, holds for every member."""
    own = {member: sizes[member] for member in members if member in sizes}
    whole = sum(own.values())
    return {member: total * (size / whole if counts_people else 1) for member, size in own.items()}
