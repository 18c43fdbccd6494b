"""A forecasting job, and the one place where its data are cut at the as-of date."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts import Archive, Counts
from longcast._core.delay import Delay
from longcast._core.errors import InputError, counted, listing
from longcast._core.notices import Level, Notices
from longcast._core.options import DEFAULT_SEED
from longcast._core.risk import Risk
from longcast._forecasting.history import History
from longcast._forecasting.inputs import anomalies
from longcast._forecasting.inputs.nowcast import with_late_reports
from longcast._forecasting.inputs.risk_trend import RiskTrend, risk_trends


@dataclass(frozen=True, kw_only=True)
class Panel:
    """Every location at one origin."""

    origin: pd.Period
    as_of: date | None  # None: all the data
    horizon: int
    counts: Counts  # as reported, which may run past the origin
    histories: Sequence[History]
    unusable: Mapping[str, str]  # the locations without a history, and why
    notices: Notices
    risks: Mapping[str, RiskTrend]  # by location, with `all` for everyone

    @property
    def notes(self) -> list[str]:
        return self.notices.notes

    @property
    def alerts(self) -> list[str]:
        return self.notices.texts(Level.FEED)


@dataclass(frozen=True)
class Task:
    """The inputs of a forecast or backtest, not yet cut."""

    archive: Archive
    horizon: int = 6
    since: date | None = None
    incomplete: int = 0
    delay: Delay | None = None
    share: float | None = None
    risk: Risk | None = None
    seed: int = DEFAULT_SEED

    def counts(self, as_of: date | None = None) -> Counts:
        """Return the counts as they stood on that day (today by default), with the late reports to expect."""
        return with_late_reports(self.archive.at(as_of), self.archive, as_of or date.today())

    def panel(self, origin: pd.Period | None = None, as_of: date | None = None) -> Panel:
        """Cut the inputs at an origin, by default the last complete period.

        With an origin, `as_of` defaults to its last day.
        """
        if origin is not None:
            as_of = as_of or calendar.last_day(origin)
        self.check_as_of(as_of)
        counts = self.counts(as_of)
        target = self.reported_target(counts)
        origin = self._last_complete(counts, target) if origin is None else origin
        length = origin.ordinal - counts.periods[0].ordinal + 1
        if length < 1 or (as_of and as_of < calendar.last_day(origin)):
            raise InputError(
                f"The origin, {calendar.period_label(origin)}, must be over by the as-of date, and the data "
                f"start with {calendar.period_label(counts.periods[0])}. Change {option('origin')} or "
                f"{option('as_of')}."
            )
        builder = _Builder(self, counts, length)
        risks = risk_trends(self.risk, counts, length + self.horizon, as_of, self.seed) if self.risk else {}
        target = _sized(target, length)
        target[:, max(0, length - self.incomplete) :] = np.nan
        histories = [
            history for at in range(len(target)) if (history := builder.history(at, target[at], risks))
        ]
        notices = Notices(counts.notices).feed(*builder.notes(builder.alerts))
        notices.note(*builder.notes(builder.remarks), *self._filling_notes(counts, length))
        return Panel(
            origin=origin,
            as_of=as_of,
            horizon=self.horizon,
            counts=counts,
            histories=histories,
            unusable=builder.unusable,
            notices=notices,
            risks=risks,
        )

    def check_as_of(self, as_of: date | None) -> None:
        through = self.delay.data_through if self.delay else None
        if as_of and through and through > as_of:
            raise InputError(
                f"{option('delay')} was fitted on records through {through}, so a forecast as of {as_of} would see the "
                "future. Start later, or fit the delay on earlier records."
            )

    def reported_target(self, counts: Counts) -> np.ndarray:
        """Location × period, unknown before `since` and where a correction took it below zero."""
        if self.archive.target is None:
            return np.full((len(counts.locations), len(counts.periods)), np.nan)
        target = counts.series[self.archive.target]
        ignored = counts.periods < self.archive.period(self.since) if self.since else False
        return np.where((target < 0) | ignored, np.nan, target)

    def _last_complete(self, counts: Counts, target: np.ndarray) -> pd.Period:
        lead = self.archive.target or self.archive.driver or ""
        known = np.isfinite(target if self.archive.target else counts.series[lead]).any(axis=0)
        if not known.any():
            raise InputError(
                f"'{lead}' has no complete {calendar.period_name(counts.periods)}"
                f"{f' since {self.since}' if self.since else ''}. A missing row or a blank is unknown, so "
                f"write 0 for days without any; or check {option('since')} and {option('as_of')}."
            )
        return counts.periods[known][-1]

    def _filling_notes(self, counts: Counts, length: int) -> list[str]:
        period = calendar.period_name(counts.periods)
        if self.incomplete:
            return [
                f"The last {counted(self.incomplete, period)} of the target may still be "
                "filling in, and did not enter the fit."
            ]
        growth = counts.growth[:, :length][:, -2:].max(axis=1, initial=0).mean()
        if growth < 0.005:
            return []
        return [
            f"Earlier releases show that recent counts fill in later. The default model raises the latest "
            f"{period} by {np.expm1(growth):.0%} and widens its ranges."
        ]


def _sized(values: np.ndarray, length: int) -> np.ndarray:
    sized = np.full((len(values), length), np.nan)
    sized[:, : values.shape[1]] = values[:, :length]
    return sized


class _Builder:
    """Makes each location's history, and gathers what there is to say about them."""

    def __init__(self, task: Task, counts: Counts, length: int) -> None:
        self.task, self.counts, self.length = task, counts, length
        self.start = counts.periods[0]
        self.year = calendar.PERIODS_PER_YEAR[calendar.period_name(counts.periods)]
        self.series = {
            name: _sized(np.where(values < 0, np.nan, values), length + task.horizon)
            for name, values in counts.series.items()
            if name != task.archive.target
        }
        self.unusable: dict[str, str] = {}
        self.remarks: dict[str, list[str]] = defaultdict(list)
        self.alerts: dict[str, list[str]] = defaultdict(list)

    def notes(self, found: Mapping[str, list[str]]) -> list[str]:
        several = len(self.counts.locations) > 1
        notes = [
            f"In {listing(places, 5)}, {text}" if several else f"The series {text}"
            for text, places in found.items()
        ]
        return (
            notes
            if len(notes) <= 12
            else [*notes[:10], f"There are {len(notes) - 10} more notes like these."]
        )

    def label(self, position: int) -> str:
        return calendar.period_label(self.start + position)

    def history(self, at: int, target: np.ndarray, risks: Mapping[str, RiskTrend]) -> History | None:
        task, location = self.task, self.counts.locations[at]
        covariates = {name: values[at] for name, values in self.series.items()}
        driver = self._driver(location, covariates)
        end = self._target_end(location, target, driver) if task.archive.target else self.length
        if end is None:
            return None
        is_filling = self.counts.growth[at, :end].any()
        return History(
            location,
            self.start,
            target[:end],
            horizon=self.length - end + task.horizon,
            driver=driver,
            covariates=covariates,
            driver_counts_people=task.archive.driver_counts_people,
            delay=task.delay,
            share=task.share,
            risk=risks[location].samples if risks else None,
            growth=self.counts.growth[at, :end] if is_filling else None,
            growth_spread=self.counts.growth_spread[at, :end] if is_filling else None,
        )

    def _driver(self, location: str, covariates: Mapping[str, np.ndarray]) -> np.ndarray | None:
        name = self.task.archive.driver
        if name is None:
            return None
        driver = covariates.get(name)
        if driver is None or not np.isfinite(driver).any():
            self.remarks[f"{name} has no complete period, so it was not used."].append(location)
            return None
        # Waves of infections often end faster than any before, so a record fall is no sign here.
        if (shrunk := anomalies.shrunken_tail(driver, None, self.year, by_record=False)) is not None:
            driver[shrunk:] = np.nan
            self.alerts[self._shrunk(name, shrunk)].append(location)
        last = int(np.flatnonzero(np.isfinite(driver))[-1])
        if last < self.length - 2:
            self.remarks[f"{name} stops with {self.label(last)}, before the target does."].append(location)
        return driver

    def _shrunk(self, name: str | None, at: int) -> str:
        return (
            f"{name} falls in {self.label(at)} by far more than it usually moves. That looks like a gap in "
            "reporting, so it is not forecast as a fall. Check the feed."
        )

    def _target_end(self, location: str, target: np.ndarray, driver: np.ndarray | None) -> int | None:
        """Blank what reflects reporting, and say where the known values end."""
        name = self.task.archive.target
        if not np.isfinite(target).any():
            self.unusable[location] = f"{name} has no value up to the origin"
            return None
        reported = np.flatnonzero(np.isfinite(target))
        if self.length - 1 - self.year <= reported[-1] < self.length - 1 - self.task.incomplete:
            self.alerts[
                f"{name} stops with {self.label(reported[-1])}; the forecast bridges the gap."
            ].append(location)
        if len(reported) <= reported[-1] - reported[0]:
            self.remarks[f"{name} has gaps, which are treated as unknown and not as zero."].append(location)
        if (shrunk := anomalies.shrunken_tail(target, driver, self.year)) is not None:
            target[shrunk:] = np.nan
            self.alerts[self._shrunk(name, shrunk)].append(location)
        elif anomalies.ends_in_a_leap(target, driver, self.year):
            self.alerts[
                f"{name} ends with a rise far larger than it usually moves, and the forecast follows it. If that "
                f"is a backlog or a slip, correct it or pass {option('incomplete', 1)}."
            ].append(location)
        if not self.task.since and (start := anomalies.level_change(target, driver, self.year)) is not None:
            target[:start] = np.nan
            self.remarks[
                f"{name} changes level suddenly in {self.label(start)}, as when coding begins or changes. "
                f"Earlier values were left out of the fit; {option('since')} sets the start yourself."
            ].append(location)
        end = int(np.flatnonzero(np.isfinite(target))[-1]) + 1
        if self.length - end > self.year:
            self.unusable[location] = (
                f"{name} stops with {self.label(end - 1)}, over a year before the origin. "
                f"If the location has closed, name it with {option('closed')}"
            )
            return None
        return end
