"""A forecast beside its record, for any set of locations: the figures, chart and table that sections share."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, zip_longest

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import listing
from longcast._forecasting.forecast import quantiles_of
from longcast.pipeline.recorded import MIN_SHARE_KNOWN, Bounded, Recorded
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import LOCATION, Area
from longcast.reports.charts import GREEN, PURPLE
from longcast.reports.forecast.record import is_vague, recorded_layers, recorded_text
from longcast.reports.formatting import (
    as_number,
    capitalised,
    change,
    counted,
    fixed,
    rounded,
    short_labels,
)
from longcast.reports.page import Table
from longcast.reports.plots import Band, Layer, Line, Plot
from longcast.reports.series import FAN_LEVELS, SHOWN_PERIODS, fan, range_cells

RECENT_PERIODS = 12


def label_of(level: str, name: str) -> str:
    """Name an area so that a region and a place of one name differ."""
    return name if level in (LOCATION, ALL) else f"{name} ({level.replace('_', ' ')})"


@dataclass(frozen=True)
class RunView:
    run: ForecastRun

    @cached_property
    def reported(self) -> Recorded:
        return Recorded.of(self.run)

    @cached_property
    def complete(self) -> Recorded:
        return Recorded.of(self.run, complete=True)

    @cached_property
    def later(self) -> Recorded | None:
        return Recorded.later(self.run)

    @cached_property
    def sizes(self) -> np.ndarray:
        """By location: its mean forecast, and never quite zero."""
        return self.run.primary_forecast.paths.mean(axis=(1, 2)).astype(float) + 1e-9

    @cached_property
    def suppressed(self) -> np.ndarray:
        """By location: how many of its latest counts were suppressed."""
        lower, upper = self.run.observed_bounds
        return (lower < upper)[-RECENT_PERIODS:].sum().to_numpy()

    @cached_property
    def whole(self) -> "AreaView | None":
        """All the locations that were forecast, unless their figures are rates, which have no sum."""
        names = self.run.primary_forecast.locations
        if len(names) > 1 and not self.run.kind.adds_over_locations:
            return None
        return AreaView(self, Area(ALL, ALL, names))

    @cached_property
    def decimals(self) -> int:
        """Zero for counts. For rates and levels, enough for two digits of a usual range."""
        if self.run.kind.is_count:
            return 0
        lower, median, upper = np.median(
            quantiles_of(self.run.primary_forecast.paths, (0.05, 0.5, 0.95)), (0, 1)
        )
        size = min(upper - lower, median) or median or 1
        return int(np.clip(1 - np.floor(np.log10(size)), 0, 8))

    @cached_property
    def headline_periods(self) -> pd.PeriodIndex:
        """What a headline's figure covers: every period of a count, and the last of a rate or a level."""
        periods = self.run.primary_forecast.periods
        return periods if self.run.kind.is_count else periods[-1:]

    @cached_property
    def span(self) -> str:
        return calendar.span_label(self.headline_periods[0], self.headline_periods[-1])

    @cached_property
    def earlier(self) -> dict[str, pd.PeriodIndex]:
        """The times that the headline is compared with, by their names: the latest, and a year before."""
        periods, unit = self.headline_periods, self.run.period
        latest = pd.period_range(
            end=self.run.panel.origin - self.run.options.incomplete, periods=len(periods)
        )
        length = counted(len(periods), unit) if len(periods) > 1 else unit
        is_last = latest[-1] == self.run.panel.origin
        found = {f"the last {length}" if is_last else f"the {length} to {short_labels(latest)[-1]}": latest}
        if (year_before := periods - calendar.PERIODS_PER_YEAR[unit])[-1] < latest[-1]:
            found[f"the same {unit}{'s' * (len(periods) > 1)} a year earlier"] = year_before
        return found

    @cached_property
    def period_labels(self) -> list[str]:
        labels = short_labels(self.run.primary_forecast.periods)
        return [
            f"{one} (estimate)" if passed else one
            for one, passed in zip(labels, self.run.passed, strict=True)
        ]

    @property
    def measure(self) -> str:
        """'New diagnoses per month'."""
        return f"{capitalised(self.run.noun)} {'per' if self.run.kind.is_count else 'by'} {self.run.period}"

    def draws(self, paths: np.ndarray) -> np.ndarray:
        """Return the headline's figure on each of the paths (... × draw × horizon)."""
        return paths[..., -len(self.headline_periods) :].sum(axis=-1, dtype=float)

    def cells(self, paths: np.ndarray) -> list[str]:
        """Return the headline's figure for these paths: expected, 50% range and 90% range."""
        return range_cells(quantiles_of(self.draws(paths)[:, None], FAN_LEVELS)[0], self.decimals)

    def shown(self, value: float, lower: float, upper: float) -> str:
        return recorded_text(value, lower, upper, self.decimals)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    shown: str  # the earlier figure
    change: str  # empty where a percentage would mislead
    chance_of_more: float
    is_estimate: bool  # late or missing reports have been added
    is_range: bool
    new: list[str]  # the locations whose counts start after the earlier time did


@dataclass(frozen=True)
class AreaView:
    view: RunView
    area: Area

    @cached_property
    def paths(self) -> np.ndarray:
        forecast = self.view.run.primary_forecast
        return forecast.summed if self.area.members == forecast.locations else self.area.paths(forecast)

    @cached_property
    def cells(self) -> list[str]:
        return self.view.cells(self.paths)

    @cached_property
    def late(self) -> np.ndarray:
        """Draw × period: the reports still to come for the last periods, of which there may be none."""
        run, columns = self.view.run, self.view.reported.columns(self.area.members)
        completed = run.completed[columns]
        reported = run.observed.to_numpy()[len(run.observed) - completed.shape[2] :, columns]
        late = np.nansum(completed - reported.T[:, None].astype(completed.dtype), axis=0)
        return late[:, np.logical_or.accumulate(late.any(axis=0))]

    def compared(self, periods: pd.PeriodIndex) -> Comparison | None:
        """Compare the headline's figure with the total of earlier periods, unless much of that is unknown."""
        view, members = self.view, self.area.members
        columns = np.array(view.complete.columns(members))
        is_known, sizes = np.isfinite(view.complete.totals(periods, members).value), view.sizes[columns]
        if (share_known := sizes[is_known].sum() / sizes.sum()) < MIN_SHARE_KNOWN:
            return None
        known = (
            self
            if is_known.all()
            else AreaView(view, replace(self.area, members=tuple(compress(members, is_known))))
        )
        record = view.reported.total(known.area.members, periods)
        draws, new = view.draws(self.paths), self.opened_after(periods[0])
        ages = view.run.panel.origin.ordinal - periods.asi8
        late = known.late[:, -1 - ages[ages < known.late.shape[1]]].sum(axis=1)
        earlier = (np.linspace(record.lower, record.upper, len(draws)) + late) / share_known
        is_estimate, vague = bool(late.any()) or known is not self, is_vague(record)
        shown, before = view.shown(*map(float, record)), fixed(float(record.value), view.decimals)
        if is_estimate:
            low, median, high = np.quantile(earlier, [0.05, 0.5, 0.95])
            before = rounded(median, high - low, view.decimals)
            shown = f"about {view.shown(median, low, high) if vague else before}"
        has_change = not vague and len(new) < len(members) and as_number(before)
        return Comparison(
            shown=shown,
            change=change(as_number(self.cells[0]), as_number(before)) if has_change else "",
            chance_of_more=float(np.searchsorted(np.sort(earlier), draws).mean() / len(draws)),
            is_estimate=is_estimate,
            is_range=bool(vague if is_estimate else record.lower < record.upper),
            new=new,
        )

    def opened_after(self, period: pd.Period) -> list[str]:
        """Return the members whose counts start after this period."""
        record = self.view.reported
        has_opened = record.has_opened[max(0, period.ordinal - record.periods[0].ordinal)]
        return [
            name
            for name, i in zip(self.area.members, record.columns(self.area.members), strict=True)
            if not has_opened[i]
        ]

    @cached_property
    def happened(self) -> Bounded | None:
        """By forecast period: what was recorded later, if the forecast looks back."""
        later = self.view.later.by_period(self.area.members) if self.view.later else None
        if later is None:
            return None
        later = Bounded(
            *(np.where(np.isinf(later.upper), np.nan, part)[-self.paths.shape[1] :] for part in later)
        )
        return later if np.isfinite(later.value).any() else None

    def plot(self, *more: Layer, height: int = 240) -> Plot:
        """Chart the record, its nowcast, and the fan that starts from there."""
        view, run, members = self.view, self.view.run, self.area.members
        reported = view.reported.by_period(members)
        known = np.flatnonzero(np.isfinite(reported.value))
        caption, layers, start = f"{view.measure}.", [], np.full(len(FAN_LEVELS), np.nan)
        if len(known):
            shown = slice(max(known[0], len(reported.value) - SHOWN_PERIODS[run.period]), None)
            periods, reported = view.reported.periods[shown], Bounded(*(part[shown] for part in reported))
            layers = recorded_layers("Recorded", periods, reported, view.decimals)
            # A last value that the fit set aside must not look like the forecast's starting point.
            if np.isfinite(view.complete.by_period(members).value[-1]):
                start[:] = reported.value[-1] + np.median(self.late[:, -1:].sum(axis=1))
                if self.late.size and not is_vague(reported)[-self.late.shape[1] :].any():
                    nowcast, start = self._nowcast(periods, reported.value)
                    layers += nowcast
            if new := self.opened_after(periods[0]):
                caption += f" Earlier totals are without {listing(new, 3)}, whose counts start later."
            if (np.isfinite(reported.upper) & (reported.lower < reported.upper)).any():
                caption += (
                    " Where small counts are suppressed or masked, the chart has the middle of the range."
                )
            if np.isinf(reported.upper).any():
                caption += " Some totals lack a few small locations."
        ahead = run.primary_forecast.periods
        layers += fan(ahead, self.paths, start, view.decimals)
        if self.happened:
            layers += recorded_layers("What then happened", ahead, self.happened, view.decimals, GREEN)
        return Plot(caption, [*layers, *more], height=height)

    def _nowcast(self, periods: pd.PeriodIndex, reported: np.ndarray) -> tuple[list[Layer], np.ndarray]:
        """Return the layers of the last periods when complete, and the `FAN_LEVELS` of the very last."""
        count = min(self.late.shape[1], len(periods))
        points = quantiles_of(self.late[:, -count:], FAN_LEVELS) + reported[-count:, None]
        lower, _, median, _, upper = (pd.Series(values, periods[-count:]) for values in points.T)
        cells = [range_cells(row, self.view.decimals) for row in points]
        name, before = "With late reports", reported[-count - 1] if count < len(periods) else np.nan
        line = Line(name, median, PURPLE, "dashed", [f"{a} ({b})" for a, _, b in cells], before)
        return [line, Band(name, lower, upper, PURPLE, 0.2, [""] * count, (before, before))], points[-1]

    def period_table(self, more: dict[str, list[str]] | None = None) -> Table:
        """Tabulate each period's forecast. The columns in `more` take the place of the 50% range."""
        view, run = self.view, self.view.run
        rows = [range_cells(points, view.decimals) for points in quantiles_of(self.paths, FAN_LEVELS)]
        labels, has_total, caption = view.period_labels, len(view.headline_periods) > 1, ""
        if run.passed.any():
            caption += f" A {run.period} marked as an estimate has passed, but its count is not in yet."
        if has_total:
            rows, labels = [*rows, self.cells], [*labels, "Total"]
        if has_total and self is view.whole:
            caption += (
                f" The total is worked out on its own, since the {run.period}s’ figures don’t add up exactly."
            )
        columns = dict(
            zip(("Expected", "50% range", "90% range"), map(list, zip(*rows, strict=True)), strict=True)
        )
        if more:
            del columns["50% range"]
        if self.happened and view.later:
            total = view.later.total(self.area.members, view.headline_periods)
            columns["What happened"] = [view.shown(*one) for one in (*np.transpose(self.happened), total)][
                : len(rows)
            ]
        columns |= more or {}
        return Table(
            ["Month" if run.period == "month" else "Week to", *columns],
            list(zip_longest(labels, *columns.values(), fillvalue="")),
            caption.strip(),
            strong=[len(rows) - 1] if has_total else [],
        )
