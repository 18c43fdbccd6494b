"""Arrange locations in blocks that share a driver, and fit each block's delay."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._forecasting.delays import candidate_delays, delay_matrix
from longcast._forecasting.history import History
from longcast._forecasting.models.default.delay_fit import DelayFit, fit_delays, pooled_prior
from longcast._forecasting.network.distribution import MIDDLE, Distribution
from longcast._forecasting.network.plain import forecast_logs
from longcast._forecasting.network.windows import (
    BLOCK,
    HALF_COUNT,
    WINDOW,
    Window,
    aligned,
    are_whole,
    bridged,
    ends_of,
    index_of_others,
    log_count,
    target_logs,
    units_of,
)

MAX_DRIVER_AGE = 0.25  # years; a driver that stopped earlier than this before the target is not used


@dataclass(frozen=True, kw_only=True, eq=False)
class Block:
    """Some locations, with one of their drivers or with none."""

    driver: str | None
    histories: Sequence[History]
    window: Window
    target_units: np.ndarray  # location × 1
    driver_units: np.ndarray
    risk: np.ndarray | None  # beside the window's driver: the mean risk of each period's infections
    fit: DelayFit

    @cached_property
    def driver_ends(self) -> np.ndarray:
        return ends_of(self.window.driver)

    @cached_property
    def driver_forecast(self) -> Distribution:
        """Of the periods from each location's `driver_ends` on."""
        window, steps = self.window, self.window.driver.shape[1] - self.driver_ends.min()
        season = window.season + len(self.fit.steps) * calendar.period_days(window.period) / 365.25
        return forecast_logs(window.driver, window.period, max(steps, 1), season)

    @cached_property
    def expected_driver(self) -> np.ndarray:
        """Location × period, in `driver_units`: the known values, and then the median forecast."""
        ahead = np.arange(self.window.driver.shape[1]) - self.driver_ends[:, None]
        medians = np.take_along_axis(
            self.driver_forecast.quantiles[..., MIDDLE], np.maximum(ahead, 0), axis=1
        )
        return np.exp(np.where(ahead < 0, self.window.bridged_driver, medians))

    @cached_property
    def coming(self) -> tuple[np.ndarray, np.ndarray]:
        """Step × delay × location: the expected exposure, and the part of it that known driver values make."""
        periods, driver = WINDOW[self.window.period] - 1 + self.fit.steps, self.expected_driver.T
        is_known = np.arange(len(driver))[:, None] < self.driver_ends
        known, whole = (self.fit.delays.arriving(values, periods) for values in (driver * is_known, driver))
        return whole, known / whole

    def without_risk(self) -> Window:
        """Return the window as it would be if the risk had always been as it is now."""
        if self.risk is None:
            return self.window
        past, driver = slice(WINDOW[self.window.period]), np.exp(self.window.bridged_driver.T)
        weighted, plain = (self.fit.delays.arriving(driver * risk, past) for risk in (self.risk.T, 1))
        offsets = (self.fit.delay_chances * np.log(weighted / plain)).sum(axis=1).T
        offsets = offsets - offsets[:, -1:]
        return replace(
            self.window,
            target=self.window.target - offsets,
            other_targets=self.window.other_targets - offsets,
        )

    def risk_offsets(self, row: int) -> np.ndarray | float:
        """Return draw × horizon: how far changes in risk move the log target from its last period."""
        history, length = self.histories[row], WINDOW[self.window.period]
        if history.risk is None or self.driver is None:
            return 0
        risks = np.pad(history.risk, ((0, 0), (length, 0)), "edge")[:, len(history.target) :]
        weights = self.fit.delay_chances[:, row] @ self.fit.delays.weights
        arriving = delay_matrix(weights, risks.shape[1])[:, length - 1 :]
        arriving *= self.expected_driver[row, : risks.shape[1], None]
        logs = np.log(risks @ arriving / arriving.sum(axis=0) + 1e-12)
        return (logs[:, 1:] - logs[:, :1])[np.arange(history.draws) % len(logs)]

    def values(self, row: int, logs: np.ndarray) -> np.ndarray:
        """Turn draws on the network's scale into values of the target."""
        history = self.histories[row]
        if history.kind.is_count:
            return np.floor(np.exp(logs))
        return np.maximum(np.exp(logs) - HALF_COUNT, 0) * self.target_units[row]


def stacked(rows: Iterable[np.ndarray], length: int) -> np.ndarray:
    whole = np.full((len(rows := list(rows)), length), np.nan)
    for row, values in zip(whole, rows, strict=True):
        row[: len(values)] = values
    return whole


def _seasons(start: pd.Period, ends: np.ndarray) -> np.ndarray:
    periods = pd.period_range(start, periods=ends.max())
    middles = (calendar.first_days(periods).astype(int) + calendar.last_days(periods).astype(int) + 1) / 2
    return middles[ends - 1] / 365.25 % 1


def recent_drivers(history: History) -> list[str]:
    first = len(history.target) - 1 - int(MAX_DRIVER_AGE * calendar.PERIODS_PER_YEAR[history.period])
    return [name for name, values in history.drivers.items() if np.isfinite(values[max(0, first) :]).any()]


def _locations_by_driver(histories: Sequence[History]) -> dict[str | None, list[int]]:
    found: dict[str | None, list[int]] = defaultdict(list)
    for index, history in enumerate(histories):
        for name in recent_drivers(history) or (None,):
            found[name].append(index)
    return found


def _mean_risk(histories: Sequence[History], ends: np.ndarray, before: int, after: int) -> np.ndarray | None:
    if all(history.risk is None for history in histories):
        return None
    means = (np.ones(1) if history.risk is None else history.risk.mean(axis=0) for history in histories)
    logs = np.log(stacked(means, ends.max() + after) + 1e-12)
    return np.exp(bridged(aligned(logs, ends, before, after))).astype(np.float32)


def fit_blocks(histories: Sequence[History]) -> Iterator[Block]:
    """Yield a fit for each location and each of its recent drivers. Every target must have a value."""
    first, ends = histories[0], np.array([len(history.target) for history in histories])
    before, after = WINDOW[first.period], max(history.horizon for history in histories)
    delays, steps = candidate_delays(first.period, first.delay), np.arange(after) + 1
    targets = stacked((history.completed for history in histories), ends.max())
    variances = stacked((history.report_variance for history in histories), ends.max())
    target_units = units_of(aligned(targets, ends, before), first.kind.is_count)
    targets = target_logs(targets / target_units)
    others, seasons = index_of_others(targets), _seasons(first.start, ends)

    for name, indices in _locations_by_driver(histories).items():
        drivers = stacked(
            (histories[i].drivers.get(name or "", np.empty(0)) for i in indices), ends.max() + after
        )
        # Units come from the past alone, so that a scenario can't change them.
        past = aligned(drivers, ends[indices], before)
        driver_units = units_of(past, are_whole(past[:, :-1]))
        drivers = log_count(drivers / driver_units)
        other_drivers = index_of_others(drivers[:, : ends.max()])
        blocks = []
        for part in (slice(start, start + BLOCK) for start in range(0, len(indices), BLOCK)):
            rows = indices[part]
            own, own_ends = [histories[row] for row in rows], ends[rows]
            window = Window(
                period=first.period,
                season=seasons[rows],
                is_rate=np.full(len(rows), not first.kind.is_count),
                target=aligned(targets[rows], own_ends, before),
                report_variance=np.nan_to_num(aligned(variances[rows], own_ends, before)).astype(np.float32),
                driver=aligned(drivers[part], own_ends, before, after),
                other_targets=aligned(others[rows], own_ends, before),
                other_drivers=aligned(other_drivers[part], own_ends, before),
            )
            risk = _mean_risk(own, own_ends, before, after) if name else None
            blocks.append(
                Block(
                    driver=name,
                    histories=own,
                    window=window,
                    target_units=target_units[rows],
                    driver_units=driver_units[part],
                    risk=risk,
                    fit=fit_delays(window, delays, steps, risk),
                )
            )
        for block, fit in zip(blocks, pooled_prior([block.fit for block in blocks]), strict=True):
            yield replace(block, fit=fit)
