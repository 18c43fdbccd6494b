"""Page one: what to expect, which services fall short, and how far to trust it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._forecasting.evaluation.track_record import TrackRecord
from longcast._forecasting.forecast import quantiles_of
from longcast.planning.capacity import Capacity
from longcast.planning.plan import Plan
from longcast.reports.charts import RED
from longcast.reports.forecast import locations, track_record
from longcast.reports.forecast.summary import chance
from longcast.reports.forecast.view import AreaView, RunView, label_of
from longcast.reports.formatting import counted, short_labels, whole
from longcast.reports.page import Fact, Facts, Section, Table
from longcast.reports.plots import Line, Plot
from longcast.reports.series import fan, short_label

MAX_MAP_COLUMNS = 13


def _comparisons(place: AreaView) -> Iterator[Fact]:
    for words, periods in place.view.earlier.items():
        if (found := place.compared(periods)) is None:
            continue
        meaning = f"in {words}{', once all reports are in' * found.is_estimate}"
        if new := found.new:
            meaning += f", before {new[0] if len(new) == 1 else counted(len(new), 'location')} began"
        meaning += f"; the chance of more is {chance(found.chance_of_more)}"
        yield (
            Fact(found.change, f"against {found.shown} {meaning}")
            if found.change
            else Fact(found.shown, meaning)
        )


def main_plot(view: RunView, plan: Plan) -> Plot | None:
    """Chart all locations together. Where the forecast follows a surprising rise, show it without as well."""
    if view.whole is None:
        return None
    more = locations.Places(view, plan).slots(plan.geography.whole)
    if other := view.run.without_rises:
        median = cast(Line, fan(other.periods, other.summed, decimals=view.decimals)[0])
        more.append(replace(median, name="Without the rise", color=RED, style="dashed"))
    return view.whole.plot(*more)


def opening(view: RunView, plan: Plan) -> Section:
    if (place := view.whole) is None or (plot := main_plot(view, plan)) is None:
        return Section("", ["Rates don’t add up over locations, so each has its own figures."])
    high = Fact(place.cells[2].partition(" to ")[2], "is the high end to plan for: a 1 in 20 chance of more")
    return Section("", [Facts([*_comparisons(place), high]), plot])


def what_happened(view: RunView) -> Section | None:
    """Check a forecast that looks back against what was recorded later."""
    if view.later is None:
        return None
    forecast, run = view.run.primary_forecast, view.run
    lower, upper = np.moveaxis(quantiles_of(forecast.paths, (0.05, 0.95)), -1, 0)
    exact = view.later.exact.to_numpy()[-len(forecast.periods) :].T
    held, known = ((lower <= exact) & (exact <= upper)).sum(), np.isfinite(exact).sum()
    by_place = f"for each {run.period}{' and location' * (len(forecast.locations) > 1)}"
    ranges = [f"Of the 90% ranges {by_place}, {held:,} of {known:,} held what was recorded."] if known else []
    if not (view.whole and view.whole.happened):
        return Section("What then happened", ranges) if ranges else None
    reach = np.isfinite(view.whole.happened.value).cumprod().sum() or len(forecast.periods)
    periods = forecast.periods[:reach][-len(view.headline_periods) :]
    outcome, paths = view.later.total(forecast.locations, periods), view.whole.paths[:, :reach]
    if np.isnan(outcome.value):
        return Section("What then happened", ranges)
    low, high = np.quantile(view.draws(paths), [0.05, 0.95])
    side = "above" if outcome.lower > high else "below" if outcome.upper < low else "inside"
    median, _, ninety = view.cells(paths)
    text = (
        f"That is {calendar.span_label(periods[0], periods[-1])}, against a forecast of {median} ({ninety})."
    )
    return Section(
        f"It then came to {view.shown(*map(float, outcome))}, {side} the 90% range",
        [" ".join([text, *ranges])],
    )


def _short_chance(share: float) -> str:
    return chance(share).replace("under ", "<").replace("over ", ">")


def _service_map(view: RunView, capacity: Capacity, services: pd.DataFrame) -> Table:
    """Tabulate each service's chance of running short by period, or by a few periods if there are many."""
    periods, period = capacity.periods, view.run.period
    chances = capacity.table["chance_over_slots"].to_numpy().reshape(-1, len(periods))
    areas = pd.MultiIndex.from_frame(capacity.table[["level", "location"]][:: len(periods)])
    own = chances[areas.get_indexer(pd.MultiIndex.from_frame(services[["level", "location"]]))]
    starts = np.arange(0, len(periods), -(-len(periods) // MAX_MAP_COLUMNS))
    shades = np.maximum.reduceat(own, starts, axis=1).tolist()
    headers = [
        label if len(periods) > MAX_MAP_COLUMNS and period == "month" else label[:-5]
        for label in short_labels(periods[starts])
    ]
    rows = [
        [
            "All" if row.location == ALL else label_of(row.level, row.location),
            *map(_short_chance, by_period),
            whole(row.short_by) if row.at_risk else "",
            short_label(view.run.task.archive.period(row.short_from)) if row.at_risk else "",
        ]
        for row, by_period in zip(services.itertuples(), shades, strict=True)
    ]
    each = f"each {period}" if len(starts) == len(periods) else f"the worst of every {starts[1]} {period}s"
    caption = (
        f"The map gives the chance of more demand than slots in {each}. “Slots short” is for the worst {period}. "
        "“From” is when a first shortfall has become likelier than not."
    )
    return Table(
        ["Service", *headers, "Slots short", "From"], rows, caption, order="Most at risk first", shades=shades
    )


def services(view: RunView, capacity: Capacity) -> Section:
    """Name the services that fall short, and map their risk."""
    table, run = capacity.services, view.run
    short = table[table["at_risk"]]
    falls = [
        (
            label_of(row.level, row.location),
            counted(round(row.short_by), "slot"),
            calendar.period_label(run.task.archive.period(row.short_from)),
        )
        for row in short.nlargest(3, "short_by").itertuples()
    ]
    risk = chance(capacity.chance_any)
    if len(table) == 1:
        title = "The slots are likely to be enough"
        if falls:
            title = f"Slots are likely to run short from {falls[0][2]}, by {falls[0][1]} in the worst {run.period}"
        row, end = table.iloc[0], calendar.period_label(capacity.periods[-1])
        wait = f", a wait of about {counted(round(row.wait_weeks), 'week')}" if row.wait_weeks >= 1 else ""
        text = (
            f"The chance of more demand than slots in some {run.period} is {risk}. Expect about "
            f"{whole(row.waiting_end)} waiting at the end of {end}{wait}."
        )
    else:
        title = "No service is likely to run short of slots"
        text = f"The chance that at least one service runs short in some {run.period} is {risk}."
        if falls:
            share = "All" if len(short) == len(table) else f"{len(short):,} of"
            verb = "is" if len(short) == 1 else "are"
            title = f"{share} {len(table):,} services {verb} likely to run short of slots"
            (name, slots, when), *others = falls
            named = [f"{name} falls short from {when}, by {slots} in its worst {run.period}"]
            named += [f"{name} from {when}, by {slots}" for name, slots, when in others]
            text = f"{'The largest gaps: ' * (len(short) > len(falls))}{'; '.join(named)}. {text}"
    return Section(title, [text, _service_map(view, capacity, table[: locations.MAX_ROWS])])


def trust(view: RunView, record: TrackRecord | None) -> Section:
    run = view.run
    title, text = track_record.in_brief(record, run)
    if suppressed := int(view.suppressed.sum()):
        text += (
            f" The forecast rests partly on suppressed counts: {suppressed:,} of the latest are known only "
            "within a range."
        )
    if run.from_records:
        text += (
            " Recorded counts of 1 to 10 people are masked, and totals that hold them are given as ranges."
        )
    text += (
        " The forecast is of what gets recorded, which is less than the need for care. A new variant, or a change "
        "in coding or services, can move it outside any range."
    )
    return Section(title, [text])
