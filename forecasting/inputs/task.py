"""A forecasting job, and the one place where its data are cut at the as-of date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.archive import Archive, Counts, Kind
from longcast._core.counts.feed import last_known
from longcast._core.delay import Delay
from longcast._core.errors import InputError, counted
from longcast._core.notices import Notices
from longcast._core.options import DEFAULT_SEED
from longcast._core.risk import Risk
from longcast._forecasting.history import History, Partial, suppression_variance
from longcast._forecasting.inputs.nowcast import expected_growth
from longcast._forecasting.inputs.risk_trend import RiskTrend, risk_trends
from longcast._forecasting.inputs.screening import Screen

MIN_FRACTION = 0.2  # of a period's days; fewer say too little about it
STILL_FILLING = 0.05  # a period that is expected to grow by more is not yet a fair outcome


@dataclass(frozen=True, kw_only=True)
class Panel:
    """Every location at one origin."""

    origin: pd.Period
    as_of: date | None  # None: all the data
    horizon: int
    kind: Kind  # of the target
    counts: Counts  # as reported, which may run past the origin
    histories: Sequence[History]
    without_rises: Sequence[
        History
    ]  # of the locations with a surprising rise, as if that had not been reported
    unusable: Mapping[str, str]  # the locations without a history, and why
    notices: Notices
    risks: Mapping[str, RiskTrend]  # by location, with `all` for everyone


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
    nouns: Mapping[str, str] = field(default_factory=dict)  # what notices call the series

    @property
    def kind(self) -> Kind:
        return self.archive.kind

    def counts(self, as_of: date | None = None) -> Counts:
        """Return the counts as they stood on that day (today by default), with the late reports to expect."""
        return self._counts_and_growth(as_of or date.today())[0]

    def panel(self, origin: pd.Period | None = None, as_of: date | None = None) -> Panel:
        """Cut the inputs at an origin, by default the last complete period.

        With an origin, `as_of` defaults to its last day.
        """
        if origin is not None:
            as_of = as_of or calendar.last_day(origin)
        self.check_as_of(as_of)
        counts, growth = self._counts_and_growth(as_of or date.today())
        origin = self._last_complete(counts) if origin is None else origin
        if origin < counts.periods[0] or (as_of and as_of < calendar.last_day(origin)):
            raise InputError(
                f"The origin, {calendar.period_label(origin)}, must be over by the as-of date, and the data "
                f"start with {calendar.period_label(counts.periods[0])}. Change {option('origin')} or "
                f"{option('as_of')}."
            )
        cut = _Cut(self, counts, growth, origin)
        risks = (
            risk_trends(self.risk, counts, cut.length + self.horizon, as_of, self.seed) if self.risk else {}
        )
        histories, unusable = cut.histories(risks)
        return Panel(
            origin=origin,
            as_of=as_of,
            horizon=self.horizon,
            kind=self.kind,
            counts=counts,
            histories=histories,
            without_rises=cut.histories(risks, without_rises=True)[0] if cut.rises else [],
            unusable=unusable,
            notices=Notices([*counts.notices, *cut.screen.notices]),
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
        """Return location × period, unknown before `since` and where a correction took it below zero."""
        if self.archive.target is None:
            return np.full((len(counts.locations), len(counts.periods)), np.nan)
        target = counts.series[self.archive.target]
        ignored = counts.periods < self.archive.period(self.since) if self.since else False
        return np.where((target < 0) | ignored, np.nan, target)

    def is_immature(self, counts: Counts) -> np.ndarray:
        """Return location × period: where the target is still filling in, by its releases, its rows or `incomplete`."""
        is_known, is_filling = np.isfinite(self.reported_target(counts)), counts.growth > STILL_FILLING
        if unfinished := counts.unfinished.get(self.archive.target or ""):
            is_filling |= np.arange(len(counts.periods)) == unfinished.index[:, None]
        if self.incomplete:
            is_filling[:, max(0, last_known(np.where(is_known, 0, np.nan)).max() + 1 - self.incomplete) :] = (
                True
            )
        return is_filling & is_known

    def outcomes(self, counts: Counts) -> np.ndarray:
        """Return the target where forecasts can be scored on it: not where it is immature or suppressed."""
        is_suppressed = counts.half_widths.get(self.archive.target or "", 0) > 0
        return np.where(self.is_immature(counts) | is_suppressed, np.nan, self.reported_target(counts))

    def _counts_and_growth(self, as_of: date) -> tuple[Counts, dict[str, np.ndarray]]:
        """Return the counts, and each watched series' `expected_growth`."""
        archive, screen = self.archive, Screen(self.archive, self.nouns)
        pieces = [piece for reported in archive.reported(as_of) for piece in screen.rows(reported, as_of)]
        counts = archive.binned(pieces, as_of)
        counts.notices.extend(screen.notices)
        growth = {
            name: expected_growth(
                [piece for piece in pieces if piece.feed.series == name], counts.periods, as_of
            )
            for name in archive.watched
        }
        for name in growth.keys() & counts.unfinished.keys():
            unfinished, spread = counts.unfinished[name], growth[name][1]
            is_unfinished = np.arange(len(counts.periods)) == unfinished.index[:, None]
            spread[:] = np.hypot(spread, np.where(is_unfinished, unfinished.spread[:, None], 0))
        if archive.target in growth:
            counts = replace(
                counts, growth=growth[archive.target][0], growth_spread=growth[archive.target][1]
            )
        return counts, growth

    def _last_complete(self, counts: Counts) -> pd.Period:
        lead = self.archive.target or self.archive.driver or ""
        known = np.isfinite(self.reported_target(counts) if self.archive.target else counts.series[lead]).any(
            axis=0
        )
        if not known.any():
            raise InputError(
                f"'{lead}' has no complete {calendar.period_name(counts.periods)}"
                f"{f' since {self.since}' if self.since else ''}. A missing row or a blank is unknown, so "
                f"write 0 for days without any; or check {option('since')} and {option('as_of')}."
            )
        return counts.periods[known][-1]


class _Cut:
    """Every series as models get it, as location × period up to the end of the horizon."""

    def __init__(
        self, task: Task, counts: Counts, growth: Mapping[str, np.ndarray], origin: pd.Period
    ) -> None:
        self.task, self.counts, self.origin = task, counts, origin
        self.length = origin.ordinal - counts.periods[0].ordinal + 1
        self.year = calendar.PERIODS_PER_YEAR[calendar.period_name(origin)]
        self.screen = Screen(task.archive, task.nouns)
        self.rises: dict[str, np.ndarray] = {}
        self.growth, self.spread = self._sized(counts.growth, 0), self._sized(counts.growth_spread, 0)
        self.target, self.is_partial = self._target(task.archive.target)
        self.covariates = {
            name: self._covariate(name, growth.get(name))
            for name in counts.series
            if name != task.archive.target
        }

    def _sized(self, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        sized = np.full((len(values), self.length + self.task.horizon), fill, float)
        sized[:, : values.shape[1]] = values[:, : sized.shape[1]]
        return _read_only(sized)

    def _with_partial(self, name: str, values: np.ndarray, last: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the values with estimates for the unfinished periods up to position `last`, and where those are."""
        if not (unfinished := self.counts.unfinished.get(name)):
            return values.copy(), np.zeros(values.shape, bool)
        index = unfinished.index
        is_usable = (unfinished.fraction >= MIN_FRACTION) & (unfinished.value >= 0) & (index <= last)
        is_usable &= np.isnan(self.counts.series[name][np.arange(len(index)), index])
        is_partial = np.arange(values.shape[1]) == np.where(is_usable, index, -1)[:, None]
        return np.where(is_partial, unfinished.value[:, None], values), is_partial

    def _screened(
        self, name: str, completed: np.ndarray, spread: np.ndarray, is_partial: np.ndarray
    ) -> np.ndarray:
        """Return where the series is unsound, and note its rises."""
        variance = spread**2
        if name in self.counts.half_widths:
            variance = variance + np.nan_to_num(
                suppression_variance(completed, self._sized(self.counts.half_widths[name], 0))
            )
        found = self.screen.periods(name, completed, variance, is_partial, self.origin, self.length)
        if found.rises.any():
            self.rises[name] = found.rises
        return found.unsound

    def _target(self, name: str | None) -> tuple[np.ndarray, np.ndarray]:
        task, length, period = self.task, self.length, calendar.period_name(self.origin)
        target = self._sized(task.reported_target(self.counts)).copy()
        target[:, length:] = np.nan
        if name is None:
            return target, np.zeros(target.shape, bool)
        whole = last_known(target)
        has_gaps = np.isfinite(target).sum(axis=1) <= whole - np.isfinite(target).argmax(axis=1)
        self.screen.note(name, has_gaps, "have gaps{}, which are taken as unknown and not as zero.")
        target, is_partial = self._with_partial(name, target, -1 if task.incomplete else length)
        last = last_known(target) + 1 - length
        self.screen.ending(
            name, last, self.origin, (whole >= 0) & (last < -task.incomplete) & (last >= -self.year)
        )
        if task.incomplete:
            target[:, max(0, length - task.incomplete) :] = np.nan
            self.screen.notices.note(
                f"The last {counted(task.incomplete, period)} of the target may still be filling in, and did not "
                "enter the fit."
            )
        elif (reported := np.nansum(target[:, length - 1])) > 0:
            growth = np.nansum(target[:, length - 1] * np.exp(self.growth[:, length - 1])) / reported - 1
            if growth > STILL_FILLING:
                self.screen.notices.note(
                    f"Earlier releases show that recent figures fill in later. The default model raises the latest "
                    f"{period} by {growth:.0%} and widens its ranges."
                )
        target[self._screened(name, target * np.exp(self.growth), self.spread, is_partial)] = np.nan
        return target, is_partial

    def _covariate(self, name: str, growth: np.ndarray | None) -> np.ndarray:
        values = self._sized(np.where(self.counts.series[name] < 0, np.nan, self.counts.series[name]))
        if growth is None:
            return values
        values, is_partial = self._with_partial(name, values, values.shape[1])
        values *= np.exp(self._sized(growth[0], 0))
        if name in self.task.archive.drivers:
            last = last_known(values)
            self.screen.note(name, last < 0, "have no complete period{}, so they were not used.")
            self.screen.ending(
                name, last + 1 - self.length, self.origin, (last >= 0) & (last < self.length - 2)
            )
        values[self._screened(name, values, self._sized(growth[1], 0), is_partial)] = np.nan
        return values

    def histories(
        self, risks: Mapping[str, RiskTrend], without_rises: bool = False
    ) -> tuple[list[History], dict[str, str]]:
        """Return each location's history, and why the others have none; or only those that lose a rise."""
        task, archive, counts = self.task, self.task.archive, self.counts
        rises = self.rises if without_rises else {}
        rows = (
            np.flatnonzero(np.any([*rises.values()], axis=(0, 2))) if rises else np.arange(len(self.target))
        )
        name, start = archive.target or "", counts.periods[0]
        with_partial = np.where(rises.get(name, False), np.nan, self.target)
        target = _read_only(np.where(self.is_partial, np.nan, with_partial))
        covariates = {
            key: _read_only(np.where(rises.get(key, False), np.nan, values))
            for key, values in self.covariates.items()
        }
        ends = last_known(target) + 1 if archive.target else np.full(len(target), self.length)
        driver = covariates.get(archive.driver or "", self._sized(target[:, :0]))
        suppressed = self._sized(counts.half_widths.get(name, target[:, :0]), 0)
        masks = (
            np.isfinite(driver),
            self.is_partial & np.isfinite(with_partial),
            np.isfinite(target) & (self.spread > 0),
            np.isfinite(target) & (suppressed > 0),
        )
        has_driver, has_partial, is_filling, is_suppressed = np.any(masks, axis=2).tolist()
        history_of = partial(
            History,
            start=start,
            driver_counts_people=archive.driver_counts_people,
            delay=task.delay,
            share=task.share,
            kind=archive.kind,
            driver_names=archive.drivers,
            headcounts=frozenset(
                key for key in covariates if archive.kind.is_count and archive.counts_people(key)
            ),
        )
        histories, unusable = [], {}
        for row, end in zip(rows.tolist(), ends[rows].tolist(), strict=True):
            location = counts.locations[row]
            if not end:
                unusable[location] = f"{name} has no value up to the origin"
            elif self.length - end > self.year:
                unusable[location] = (
                    f"{name} stops with {calendar.period_label(start + end - 1)}, over a year before the origin. "
                    f"If the location has closed, name it with {option('closed')}"
                )
            else:
                history = history_of(
                    location=location,
                    target=target[row, :end],
                    horizon=target.shape[1] - end,
                    driver=driver[row] if has_driver[row] else None,
                    covariates={key: values[row] for key, values in covariates.items()},
                    risk=risks[location].samples if risks else None,
                    growth=self.growth[row, :end] if is_filling[row] else None,
                    growth_spread=self.spread[row, :end] if is_filling[row] else None,
                    suppressed=suppressed[row, :end] if is_suppressed[row] else None,
                    partial=self._partial(name, row) if has_partial[row] else None,
                )
                histories.append(history)
        return histories, unusable

    def _partial(self, name: str, row: int) -> Partial:
        unfinished = self.counts.unfinished[name]
        index = int(unfinished.index[row])
        value = unfinished.value[row] * np.exp(self.growth[row, index])
        return Partial(
            index, unfinished.fraction[row], unfinished.so_far[row], value, self.spread[row, index]
        )


def _read_only(values: np.ndarray) -> np.ndarray:
    values.flags.writeable = False
    return values
