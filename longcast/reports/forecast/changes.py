"""The forecast report's section on what changed since the last run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.errors import listing
from longcast._forecasting.issued import Issued
from longcast.pipeline.run import ForecastRun
from longcast.reports.forecast.summary import total_points
from longcast.reports.formatting import capitalised, counted, fixed, percent, rounded, whole
from longcast.reports.page import Block, Bullets, Folded, Section, Table
from longcast.reports.series import short_label

TITLE = "What changed since the last run"
SHOWN_REVISIONS = 12


@dataclass(frozen=True)
class SeriesChange:
    name: str
    new: pd.PeriodIndex  # the periods with a value that the last run lacked
    withdrawn: pd.PeriodIndex  # those with a value that it had, and that has gone
    revised: pd.PeriodIndex
    was: float  # the revised values, added up then
    now: float  # and today


@dataclass(frozen=True)
class Bridge:
    """Median totals, from the last forecast's periods to this one's."""

    remade: float  # the last run's counts, with today's settings, delay and risks
    revised: float  # the same periods' counts as they stand today
    shared: pd.PeriodIndex  # the periods that both forecasts cover
    shared_before: float  # their total without the new data
    shared_now: float


@dataclass(frozen=True)
class Changes:
    last: Issued
    series: Sequence[SeriesChange]
    revisions: pd.DataFrame = field(repr=False)
    new_locations: Sequence[str]
    lost_locations: Sequence[str]
    settings: Sequence[str]  # the keys whose values differ
    other_causes: Sequence[str]  # in words: what else has changed, beside the counts
    bridge: Bridge | None  # None if the last forecast can't be made again


def no_comparison(reason: str) -> Section:
    return Section(TITLE, [f"{reason} So the two can’t be compared."])


def changes_section(changes: Changes, run: ForecastRun) -> Section:
    blocks: list[Block] = [_opening(changes, run)]
    if changes.bridge and (table := _bridge_table(changes, changes.bridge, run)):
        blocks.append(table)
    blocks.append(Bullets(list(_data_sentences(changes, run))))
    if len(changes.revisions):
        blocks.append(_revisions(changes.revisions, run))
    return Section(TITLE, blocks)


def _as_shown(value: float, points: np.ndarray | list[float]) -> int:
    """Rounded as the headline with these points is, so that the table starts and ends on the two headlines."""
    return int(rounded(value, points[-1] - points[0]).replace(",", ""))


def _span(periods: pd.PeriodIndex) -> str:
    return calendar.span_label(periods[0], periods[-1])


def _signed(change: float) -> str:
    return f"{'+' if change > 0 else '−' if change < 0 else ''}{whole(abs(change))}"


def _opening(changes: Changes, run: ForecastRun) -> str:
    last, bridge, now = changes.last, changes.bridge, total_points(run.primary_forecast.summed)
    then = (
        f"The run of {calendar.day_label(last.as_of)} expected about {_as_shown(last.total[2], last.total):,} "
        f"{run.noun} {_span(last.periods)}."
    )
    if last.periods.equals(run.primary_forecast.periods) and np.allclose(last.total, now, rtol=1e-9):
        return f"{then} That forecast has not changed."
    if bridge is None:
        return f"{then} It can’t be made again from today’s inputs, so the change is not split by cause."
    if not len(bridge.shared):
        return f"{then} This forecast covers none of that time."
    return f"{then} The table leads from there to this report’s figure."


def _bridge_table(changes: Changes, bridge: Bridge, run: ForecastRun) -> Table | None:
    last, periods, now = changes.last, run.primary_forecast.periods, total_points(run.primary_forecast.summed)
    moved = not last.periods.equals(periods)
    if not len(bridge.shared) or (not moved and np.allclose(last.total, now, rtol=1e-9)):
        return None
    start, end = _as_shown(last.total[2], last.total), _as_shown(now[2], now)
    # Each step is the gap between two rounded totals, so the column adds up.
    remade, revised = (_as_shown(total, last.total) for total in (bridge.remade, bridge.revised))
    news = bridge.revised + bridge.shared_now - bridge.shared_before
    informed = _as_shown(news, last.total) if moved else end
    rows = [[f"Last run, {_span(last.periods)}", whole(start)]]
    if remade != start:
        rows.append([_other_causes(changes), _signed(remade - start)])
    rows += [["Revised data", _signed(revised - remade)], ["New data", _signed(informed - revised)]]
    if moved:
        rows.append([_window(last.periods, periods), _signed(end - informed)])
    rows.append([f"This run, {_span(periods)}", whole(end)])
    caption = (
        "Revised data is the effect of corrections to counts that the last run had. New data is the effect of "
        f"later counts on the {counted(len(bridge.shared), run.period)} that both forecasts cover. "
        "Steps are rounded like the totals."
    )
    return Table(["", capitalised(run.noun)], rows, caption, strong=[0, len(rows) - 1])


def _other_causes(changes: Changes) -> str:
    causes = [f"changed settings ({listing(changes.settings)})"] if changes.settings else []
    return capitalised(listing([*causes, *changes.other_causes]) or "other inputs")


def _periods(periods: pd.PeriodIndex) -> str:
    if len(periods) > 1 and periods[-1].ordinal - periods[0].ordinal == len(periods) - 1:
        return _span(periods).removeprefix("from ")
    return listing(map(calendar.period_label, periods), 4)


def _window(before: pd.PeriodIndex, after: pd.PeriodIndex) -> str:
    moves = {"dropping": before.difference(after), "adding": after.difference(before)}
    text = ", ".join(f"{verb} {_periods(periods)}" for verb, periods in moves.items() if len(periods))
    return capitalised(text)


def _noun(name: str, run: ForecastRun) -> str:
    archive = run.task.archive
    nouns = {archive.target: run.noun, archive.driver: run.driver_noun}
    return capitalised(nouns.get(name, name))


def _series_sentence(change: SeriesChange, run: ForecastRun) -> str:
    new = f"new counts for {_periods(change.new)}" if len(change.new) else f"no new {run.period}"
    revised = "nothing revised"
    if len(change.revised):
        size = change.now / change.was - 1 if change.was > 0 else 0
        by = f", {'up' if size > 0 else 'down'} by {percent(abs(size))} in all" if abs(size) >= 5e-4 else ""
        revised = f"{counted(len(change.revised), run.period)} revised{by}"
    withdrawn = f"; counts withdrawn for {_periods(change.withdrawn)}" if len(change.withdrawn) else ""
    return f"{_noun(change.name, run)}: {new}; {revised}{withdrawn}."


def _data_sentences(changes: Changes, run: ForecastRun) -> Iterator[str]:
    yield from (_series_sentence(change, run) for change in changes.series)
    if changes.new_locations:
        yield f"New locations, which count as new data: {listing(changes.new_locations)}."
    if changes.lost_locations:
        yield f"Locations that have gone, which counts as a revision: {listing(changes.lost_locations)}."
    if changes.settings:
        yield f"Changed in the run file: {listing(changes.settings)}."


def _figure(value: float) -> str:
    return "gone" if np.isnan(value) else fixed(value) if value < 100 and value % 1 else whole(value)


def _revisions(revisions: pd.DataFrame, run: ForecastRun) -> Folded:
    # In units of each count's own noise, so that a large series does not crowd out the others.
    sizes = (revisions["now"].fillna(0) - revisions["was"]).abs() / np.sqrt(revisions["was"].abs() + 1)
    largest = revisions.loc[sizes.nlargest(SHOWN_REVISIONS).index].sort_values(["series", "date", "location"])
    several = revisions["location"].nunique() > 1 or len(run.panel.counts.locations) > 1
    rows = [
        [
            _noun(row.series, run) + (f", {row.location}" if several else ""),
            short_label(run.task.archive.period(row.date)),
            _figure(row.was),
            _figure(row.now),
        ]
        for row in largest.itertuples()
    ]
    some = len(largest) < len(revisions)
    caption = f"revisions.csv has all {len(revisions):,}." if some else ""
    table = Table(["Series", run.period.capitalize(), "Was", "Now"], rows, caption, labels=2)
    return Folded("The largest revisions" if some else "The revisions", [table])
