"""The forecast by place: a table of them all, and a section for each place and region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._forecasting.forecast import LEVELS
from longcast.planning.areas import LOCATION, Area
from longcast.planning.plan import Plan
from longcast.reports.charts import ORANGE
from longcast.reports.forecast.capacity import weeks
from longcast.reports.forecast.summary import chance
from longcast.reports.forecast.view import AreaView, RunView, label_of
from longcast.reports.formatting import UNKNOWN, as_number, capitalised, counted, rounded, whole
from longcast.reports.page import Block, Section, Table, folded_after
from longcast.reports.plots import Line

MAX_SECTIONS = 30  # of places, beside the regions
MAX_OPEN_ROWS, MAX_ROWS = 31, 200
PLOT_HEIGHT = 170


def by_name(areas: Sequence[Area]) -> list[Area]:
    return sorted(areas, key=lambda area: area.name.casefold())


@dataclass(frozen=True)
class Places:
    view: RunView
    plan: Plan

    @cached_property
    def largest_first(self) -> list[Area]:
        """The places. One place alone has the report to itself, so it is not among them."""
        forecast = self.view.run.primary_forecast
        medians = forecast.quantiles[: len(forecast.locations), -1, -1, list(LEVELS).index(0.5)]
        names = [forecast.locations[i] for i in np.argsort(-medians, kind="stable")]
        return [
            Area(LOCATION, name, (name,)) for name in names if len(self.view.run.panel.counts.locations) > 1
        ]

    @cached_property
    def ranked(self) -> list[Area]:
        """The places, most at risk first and then largest first."""
        services = (
            self.plan.capacity.services if self.plan.capacity else pd.DataFrame(columns=["level", "location"])
        )
        ranks = {
            name: rank for rank, name in enumerate(services.loc[services["level"] == LOCATION, "location"])
        }
        return sorted(self.largest_first, key=lambda area: ranks.get(area.name, len(ranks)))

    @cached_property
    def regions(self) -> dict[str, list[Area]]:
        """By level, the widest first: the regions that have a sum."""
        found: dict[str, list[Area]] = {}
        for area in reversed(self.plan.geography.regions if self.view.whole else ()):
            if not area.lacking(self.view.run.primary_forecast):
                found.setdefault(area.level, []).append(area)
        return found

    @cached_property
    def _capacity_rows(self) -> dict[object, np.ndarray]:
        return self.plan.capacity.table.groupby(["level", "location"]).indices if self.plan.capacity else {}

    def table(self, areas: Sequence[Area], header: str = "Location") -> Table:
        """Tabulate these areas, which are in falling order, under their sum."""
        view = self.view
        named = [(label_of(area.level, area.name), AreaView(view, area)) for area in areas]
        if view.whole:
            named.insert(0, ("Together", view.whole))
        words, periods = next(iter(view.earlier.items()))
        compared = [place.compared(periods) for _, place in named]
        cells = [
            [name, before.shown if before else UNKNOWN, *place.cells[::2], before.change if before else ""]
            for (name, place), before in zip(named, compared, strict=True)
        ]
        caption = f"{capitalised(view.run.noun)} expected {view.span}."
        if any(before and before.is_estimate for before in compared):
            caption += " “About” marks a figure with late or missing reports added."
        if any(before and before.is_range for before in compared):
            caption += " A recorded figure is a range where small counts in it are suppressed or masked."
        headers = [header, capitalised(words.removeprefix("the ")), "Expected", "90% range", "Change"]
        order = "Largest first" if view.whole else "Highest first"
        return Table(headers, cells, caption, strong=[0] if view.whole else [], order=order)

    def finding(self, areas: Sequence[Area]) -> str:
        most = "most" if self.view.whole else "highest"
        return f"{areas[0].name} can expect the {most}, about {AreaView(self.view, areas[0]).cells[0]}"

    def overviews(self, links: Sequence[Block], is_listed: bool) -> Iterator[Section]:
        """Yield a table for each level of regions, and one of the places unless each `is_listed` on page one.

        `links` lead to the pages of the places that have no section here.
        """
        for level, areas in self.regions.items():
            areas = sorted(areas, key=lambda area: -as_number(AreaView(self.view, area).cells[0]))
            name = level.replace("_", " ")
            table = self.table(areas[:MAX_ROWS], capitalised(name))
            yield Section(f"By {name}: {self.finding(areas)}", folded_after(table, MAX_OPEN_ROWS))
        if len(areas := self.largest_first) > 1 and not is_listed:
            blocks = folded_after(self.table(areas[:MAX_ROWS]), MAX_OPEN_ROWS)
            if len(areas) > MAX_SECTIONS:
                which = "most at risk" if self.plan.capacity else "largest"
                others = (
                    "The others’ sections are on these pages:"
                    if links
                    else "The workbook has every location."
                )
                blocks += [f"The {MAX_SECTIONS} {which} have sections in this report. {others}", *links]
            yield Section(f"By location: {self.finding(areas)}", blocks)

    def sections(self) -> Iterator[Section]:
        """Yield a section for each region, and then for the places that have one here."""
        for areas in (*self.regions.values(), self.ranked[:MAX_SECTIONS]):
            yield from map(self.section, by_name(areas))

    def section(self, area: Area) -> Section:
        view, place, label = self.view, AreaView(self.view, area), label_of(area.level, area.name)
        median, _, ninety = place.cells
        title = f"{label}: expect about {median}"
        members = "" if area.level == LOCATION else f" in its {counted(len(area.members), 'location')}"
        text = f"Expect about {median} {view.run.noun}{members} {view.span}; 90% range {ninety}."
        if not view.run.kind.is_count:
            text = f"Expect {view.run.noun}{members} to be about {median} {view.span}; 90% range {ninety}."
        text += "".join(self._record_sentences(place))
        positions = self._capacity_rows.get((area.level, area.name))
        if positions is None or self.plan.capacity is None:
            return Section(title, [text, place.plot(height=PLOT_HEIGHT), place.period_table()], label)
        rows, periods = self.plan.capacity.table.iloc[positions], self.plan.capacity.periods
        finding, queue = self._queue_words(rows, periods)
        table = place.period_table(self._queue_columns(rows))
        return Section(
            f"{title}; {finding}",
            [f"{text} {queue}", place.plot(*self.slots(area), height=PLOT_HEIGHT), table],
            label,
        )

    def slots(self, area: Area) -> list[Line]:
        """Return a service's slots for its chart. Those of several, or for a share of the patients, would mislead."""
        capacity, positions = self.plan.capacity, self._capacity_rows.get((area.level, area.name))
        if capacity is None or positions is None or self.view.run.options.referred:
            return []
        rows = capacity.table.iloc[positions]
        return [Line("Slots", rows["slots"].set_axis(capacity.periods), ORANGE, "step")] * int(
            rows["services"].iloc[0] == 1
        )

    def _record_sentences(self, place: AreaView) -> Iterator[str]:
        view = self.view
        for words, periods in view.earlier.items():
            if (before := place.compared(periods)) and len(before.new) < len(place.area.members):
                late = " once all reports are in" * before.is_estimate
                size, side = before.change[1:], {"+": "above", "−": "below"}.get(before.change[:1])
                relation = f"is {size} {side}" if side else "compares with"
                yield f" That {relation} {words} ({before.shown}{late})."
        if view.suppressed[view.reported.columns(place.area.members)].any():
            yield " This forecast rests partly on suppressed counts, which are known only within a range."

    def _queue_words(self, rows: pd.DataFrame, periods: pd.PeriodIndex) -> tuple[str, str]:
        """Return the finding for a heading, and sentences on the slots and the waiting list."""
        last, period = rows.iloc[-1], self.view.run.period
        risk = f"in some {period} is {chance(last.chance_over_slots_by_then)}."
        waiting = (
            f"The waiting list is expected to go from {whole(last.waiting_today)} to "
            f"{rounded(last.waiting_median, last.waiting_upper_90 - last.waiting_lower_90)}."
        )
        if last.services > 1:
            finding = f"{whole(last.services_at_risk)} of {whole(last.services)} services at risk"
            return finding, f"The chance that any of its services runs short {risk} {waiting}"
        finding, gap = "slots likely to be enough", ""
        if last.services_at_risk:
            start = calendar.period_label(periods[rows["services_at_risk"].argmax()])
            finding = f"likely to run short of slots from {start}"
            gap = f" Its worst {period} should be {counted(round(last.short_by), 'slot')} short."
        hold = f"About {counted(round(last.slots_to_hold), 'slot')} a {period} would hold it steady."
        return finding, f"The chance of more demand than slots {risk}{gap} {waiting} {hold}"

    def _queue_columns(self, rows: pd.DataFrame) -> dict[str, list[str]]:
        is_one = rows["services"].iloc[0] == 1
        widths = rows["waiting_upper_90"] - rows["waiting_lower_90"]
        columns = {
            "Need a slot": map(whole, rows["demand_median"]),
            "Slots": map(whole, rows["slots"]),
            "Chance short" if is_one else "Chance any is short": map(chance, rows["chance_over_slots"]),
            "Waiting": map(rounded, rows["waiting_median"], widths),
            "Wait, weeks" if is_one else "Longest wait, weeks": map(weeks, rows["wait_weeks"]),
        }
        if not self.view.run.options.referred:
            del columns["Need a slot"]
        passed = [""] * (self.view.run.panel.horizon - len(rows))
        return {header: [*passed, *cells] for header, cells in columns.items()}
