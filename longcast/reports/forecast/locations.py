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
from longcast.reports.formatting import UNKNOWN, capitalised, counted, rounded, whole
from longcast.reports.page import Block, Folded, Section, Table
from longcast.reports.plots import Line

MAX_SECTIONS = 30  # of places, beside the regions
MAX_OPEN_ROWS, MAX_ROWS = 30, 200
PLOT_HEIGHT = 190


@dataclass(frozen=True)
class Places:
    view: RunView
    plan: Plan

    @cached_property
    def largest_first(self) -> np.ndarray:
        forecast = self.view.run.primary_forecast
        medians = forecast.quantiles[: len(forecast.locations), -1, -1, list(LEVELS).index(0.5)]
        return np.argsort(-medians, kind="stable")

    @cached_property
    def ranked(self) -> list[str]:
        """The places, most at risk first and then largest first. One place alone has the report to itself."""
        run = self.view.run
        names = [run.primary_forecast.locations[i] for i in self.largest_first]
        if self.plan.capacity:
            services = self.plan.capacity.services
            names = [*services.loc[services["level"] == LOCATION, "location"], *names]
        return list(dict.fromkeys(names)) if len(run.panel.counts.locations) > 1 else []

    @cached_property
    def _capacity_rows(self) -> dict[object, np.ndarray]:
        return self.plan.capacity.table.groupby(["level", "location"]).indices if self.plan.capacity else {}

    def table(self, rows: slice) -> Table:
        """Tabulate these of the places, largest first. The first rows start with the sum."""
        view, names = self.view, self.view.run.primary_forecast.locations
        places = {names[i]: view.of(names[i]) for i in self.largest_first[rows]}
        has_sum = view.whole is not None and not rows.start
        named = [*([("Together", view.whole)] if view.whole and has_sum else []), *places.items()]
        words, periods = next(iter(view.earlier.items()))
        compared = [place.compared(periods) for _, place in named]
        cells = [
            [name, before.shown if before else UNKNOWN, *place.cells[::2], before.change if before else ""]
            for (name, place), before in zip(named, compared, strict=True)
        ]
        caption = f"{capitalised(view.run.noun)} expected {view.span}."
        if any(before and before.is_late for before in compared):
            caption += " “About” marks a figure with late reports added."
        if any(before and before.is_range for before in compared):
            caption += " A recorded figure is a range where small counts in it are suppressed or masked."
        headers = ["Location", capitalised(words.removeprefix("the ")), "Expected", "90% range", "Change"]
        order = "Largest first" if view.whole else "Highest first"
        return Table(headers, cells, caption, strong=[0] if has_sum else [], order=order)

    def finding(self) -> str:
        name = self.view.run.primary_forecast.locations[self.largest_first[0]]
        return f"{name} can expect the {'most' if self.view.whole else 'highest'}, about {self.view.of(name).cells[0]}"

    def overview(self, links: Sequence[Block]) -> Section:
        """`links` lead to the pages of the places that have no section here."""
        count = len(self.largest_first)
        blocks: list[Block] = [self.table(slice(0, MAX_OPEN_ROWS))]
        if count > MAX_OPEN_ROWS:
            rest = self.table(slice(MAX_OPEN_ROWS, MAX_ROWS))
            blocks.append(Folded(f"The next {counted(len(rest.rows), 'location')}", [rest]))
        if count > MAX_SECTIONS:
            which = "most at risk" if self.plan.capacity else "largest"
            others = (
                "The others’ sections are on these pages:" if links else "The workbook has every location."
            )
            blocks += [f"The {MAX_SECTIONS} {which} have sections in this report. {others}", *links]
        return Section(f"By location: {self.finding()}", blocks)

    def sections(self) -> Iterator[Section]:
        """Yield a section for each region, widest first, and then for the places that have one here."""
        forecast = self.view.run.primary_forecast
        regions = self.plan.geography.regions if self.view.whole else ()
        levels = list(dict.fromkeys(area.level for area in regions))
        for area in sorted(regions, key=lambda area: (-levels.index(area.level), area.name)):
            if not area.lacking(forecast):
                yield self.section(area)
        yield from self.sections_of(sorted(self.ranked[:MAX_SECTIONS]))

    def sections_of(self, names: Sequence[str]) -> list[Section]:
        return [self.section(Area(LOCATION, name, (name,))) for name in names]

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
        # Slots that services don't share, or that only some patients need, can't be read against the fan.
        is_comparable = rows["services"].iloc[0] == 1 and not view.run.options.referred
        slots = [Line("Slots", rows["slots"].set_axis(periods), ORANGE, "step")] if is_comparable else []
        table = place.period_table(self._queue_columns(rows))
        return Section(
            f"{title}; {finding}", [f"{text} {queue}", place.plot(*slots, height=PLOT_HEIGHT), table], label
        )

    def _record_sentences(self, place: AreaView) -> Iterator[str]:
        view = self.view
        for words, periods in view.earlier.items():
            if (before := place.compared(periods)) and len(before.new) < len(place.area.members):
                late = " with late reports" * before.is_late
                figure = (
                    f"{before.change} against {before.shown}" if before.change else f"against {before.shown}"
                )
                yield f" That is {figure} in {words}{late}."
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
        finding = "slots likely to be enough"
        if last.services_at_risk:
            start = calendar.period_label(periods[rows["services_at_risk"].argmax()])
            finding = f"likely to be short by up to {counted(round(last.short_by), 'slot')} from {start}"
        hold = f"{whole(last.slots_to_hold)} slots a {period} would hold it steady."
        return finding, f"The chance of more demand than slots {risk} {waiting} About {hold}"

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
