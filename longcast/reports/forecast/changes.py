"""The forecast report's section on what changed since an earlier run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import listing
from longcast._forecasting.issued import Issued
from longcast.pipeline.run import ForecastRun
from longcast.reports.formatting import capitalised, counted, fixed, percent, rounded, whole
from longcast.reports.page import Block, Bullets, Folded, Section, Table
from longcast.reports.series import short_label

SHOWN_REVISIONS, SHOWN_LOCATIONS = 12, 30
# The columns of changes.csv, and their headers in the report.
CAUSES = {
    "other_inputs": "Other inputs",
    "revised_data": "Revised data",
    "new_data": "New data",
    "other_periods": "Later periods",
}


@dataclass(frozen=True)
class SeriesChange:
    name: str
    new: pd.PeriodIndex  # the periods with a value that the last run lacked
    withdrawn: pd.PeriodIndex  # those with a value that it had, and that has gone
    revised: pd.PeriodIndex
    was: float  # the revised values, added up then
    now: float  # and today


@dataclass(frozen=True, kw_only=True)
class Changes:
    last: Issued
    series: Sequence[SeriesChange]
    revisions: pd.DataFrame = field(repr=False)
    new_locations: Sequence[str]
    lost_locations: Sequence[str]
    settings: Sequence[str]  # the keys whose values differ
    other_causes: Sequence[str]  # in words: what else has changed, beside the counts
    # By location and for `all`, the median total: of the `last_run`; `remade` with today's settings; `revised` to
    # today's values of the same rows; `informed` by the new data; and of `this_run`, whose periods may differ.
    steps: pd.DataFrame | None

    def table(self) -> pd.DataFrame:
        """Return changes.csv: each location's last total, the effect of each cause, and its total now."""
        assert self.steps is not None
        effects = self.steps.diff(axis=1).iloc[:, 1:].set_axis(list(CAUSES), axis=1)
        table = pd.concat([self.steps["last_run"], effects, self.steps["this_run"]], axis=1)
        return table.round(3).rename_axis("location").reset_index()


def no_comparison(reason: str) -> Section:
    return Section("This forecast can’t be compared with the last", [reason])


def change_in_brief(changes: Changes, run: ForecastRun) -> Section:
    """Say for page one how the forecast has moved, and mainly why."""
    since = f"since {calendar.day_label(changes.last.as_of)}"
    if _is_unchanged(changes, run):
        return Section(f"The forecast has not changed {since}", [])
    if not (effects := _effects(changes, run)):
        return Section(f"What changed {since}", [_opening(changes, run)])
    change, (cause, effect) = sum(effects.values()), max(effects.items(), key=lambda item: abs(item[1]))
    finding = f"{'up' if change > 0 else 'down'} by {whole(abs(change))}" if change else "about the same"
    why = (
        f" The largest cause is {cause.partition(' (')[0][:1].lower()}{cause.partition(' (')[0][1:]} "
        f"({_signed(effect)})."
    )
    places = changes.table().set_index("location").drop(ALL)
    moves = (places["this_run"] - places["last_run"]).round()
    where = f" {moves.abs().idxmax()} moved most." if len(moves) > 1 and moves.any() else ""
    return Section(
        f"The forecast is {finding} {since}", [_opening(changes, run) + (why + where if effect else "")]
    )


def changes_section(changes: Changes, run: ForecastRun) -> Section:
    blocks: list[Block] = [_opening(changes, run)]
    if effects := _effects(changes, run):
        blocks.append(_bridge_table(changes, effects, run))
        if len(places := changes.table().query("location != @ALL")) > 1:
            blocks.append(_location_table(places))
    blocks.append(Bullets(list(_data_sentences(changes, run))))
    # A revision of counts from records is itself a small count.
    if len(changes.revisions) and not run.from_records:
        blocks.append(_revisions(changes.revisions, run))
    return Section(f"What changed since the run of {calendar.day_label(changes.last.as_of)}", blocks)


def _as_shown(value: float, points: np.ndarray | list[float]) -> int:
    """Round as the headline with these points is, so that the table starts and ends on the two headlines."""
    return int(rounded(value, points[-1] - points[0]).replace(",", ""))


def _span(periods: pd.PeriodIndex) -> str:
    return calendar.span_label(periods[0], periods[-1])


def _signed(change: float) -> str:
    return f"{'+' if change > 0 else '−' if change < 0 else ''}{whole(abs(change))}"


def _is_unchanged(changes: Changes, run: ForecastRun) -> bool:
    now = Issued.of(run.primary_forecast)
    return changes.last.periods.equals(now.periods) and np.allclose(
        changes.last.points, now.points, rtol=1e-9
    )


def _opening(changes: Changes, run: ForecastRun) -> str:
    last = changes.last
    expected = f"expected about {_as_shown(last.total[2], last.total):,}" if run.kind.is_count else "forecast"
    then = f"The run of {calendar.day_label(last.as_of)} {expected} {run.noun} {_span(last.periods)}."
    if _is_unchanged(changes, run):
        return f"{then} That forecast has not changed."
    if not len(last.periods.intersection(run.primary_forecast.periods)):
        return f"{then} This forecast covers none of that time."
    if changes.steps is None and run.kind.is_count:
        return f"{then} It can’t be made again from today’s inputs, so the change is not split by cause."
    return then


def _effects(changes: Changes, run: ForecastRun) -> dict[str, int]:
    """Return each cause's effect on the headline: a gap between two rounded totals, so that they add up."""
    last, periods = changes.last, run.primary_forecast.periods
    if changes.steps is None or not len(last.periods.intersection(periods)) or _is_unchanged(changes, run):
        return {}
    now, moved = Issued.of(run.primary_forecast).total, not last.periods.equals(periods)
    start, remade, revised, informed = (_as_shown(total, last.total) for total in changes.steps.loc[ALL][:4])
    end = _as_shown(now[2], now)
    return {
        **({_other_causes(changes): remade - start} if remade != start else {}),
        "Revised data": revised - remade,
        "New data": (informed if moved else end) - revised,
        **({_window(last.periods, periods): end - informed} if moved else {}),
    }


def _bridge_table(changes: Changes, effects: dict[str, int], run: ForecastRun) -> Table:
    last, periods = changes.last, run.primary_forecast.periods
    start = _as_shown(last.total[2], last.total)
    rows = [
        [f"That run, {_span(last.periods)}", whole(start)],
        *([cause, _signed(effect)] for cause, effect in effects.items()),
        [f"This run, {_span(periods)}", whole(start + sum(effects.values()))],
    ]
    caption = (
        "Revised data is the effect of corrections to counts that the earlier run had. New data is the effect of "
        f"later counts on the {counted(len(last.periods.intersection(periods)), run.period)} that both forecasts "
        "cover. Steps are rounded like the totals."
    )
    return Table(["", capitalised(run.noun)], rows, caption, strong=[0, len(rows) - 1])


def _location_table(places: pd.DataFrame) -> Table:
    totals = places.set_index("location").cumsum(axis=1).iloc[:, :-1].round()
    shown = totals.loc[(totals.iloc[:, -1] - totals.iloc[:, 0]).abs().nlargest(SHOWN_LOCATIONS).index]
    effects = shown.diff(axis=1).iloc[:, 1:].set_axis(list(CAUSES.values()), axis=1)
    effects = effects.loc[:, effects.any()]
    rows = [
        [name, whole(shown.iloc[row, 0]), *map(_signed, effects.iloc[row]), whole(shown.iloc[row, -1])]
        for row, name in enumerate(shown.index)
    ]
    caption = "The same by place. Each figure is a median, so the places need not add up to the whole."
    return Table(
        ["Place", "That run", *effects.columns, "This run"], rows, caption, order="Largest change first"
    )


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
    return capitalised(run.options.noun_of(name))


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
