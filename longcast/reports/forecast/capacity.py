"""The services at risk, their waiting lists, and what it would take to shorten them."""

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.errors import listing
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Figures
from longcast.planning.capacity import AIMS, Capacity, risk_ranks
from longcast.planning.plan import Plan
from longcast.reports.charts import ORANGE
from longcast.reports.forecast.parts import area_labels, figure_cells, last_by_area, long_table, period_header
from longcast.reports.forecast.summary import chance
from longcast.reports.formatting import capitalised, counted, fixed, percent, rounded, short_labels, whole
from longcast.reports.page import Block, Bullets, Fact, Facts, Section, Table
from longcast.reports.plots import Line, Plot
from longcast.reports.series import fan

ENDLESS = "no end"


def weeks(wait: float) -> str:
    """Show a wait, which is unknown where no slots are left to end it."""
    return ENDLESS if np.isnan(wait) else "under 1" if 0 < wait < 0.5 else whole(wait)


def _finding(capacity: Capacity) -> str:
    services = capacity.services
    at_risk = services[services["at_risk"]]
    if at_risk.empty:
        return "The slots are likely to hold" + (" in each service" if len(services) > 1 else "")
    if len(services) == 1:
        first = pd.Period(at_risk["short_from"].iloc[0], capacity.periods.freq)
        return f"The slots are likely to fall short by {calendar.period_label(first)}"
    return f"{len(at_risk):,} of {len(services):,} services {'is' if len(at_risk) == 1 else 'are'} likely to fall short"


def _whole_rows(capacity: Capacity) -> pd.DataFrame:
    """Return the rows for all locations together, which come last."""
    return capacity.table[-len(capacity.periods) :]


def _facts(run: ForecastRun, capacity: Capacity) -> list[Fact]:
    services, end = capacity.services, calendar.period_label(capacity.periods[-1])
    when = f"in some {run.period}" if len(capacity.periods) > 1 else f"in {end}"
    several = len(services) > 1
    whose = f"slots of at least one of the {len(services):,} services" if several else "slots"
    facts = [Fact(chance(capacity.chance_any), f"chance that demand exceeds the {whose} {when}")]
    if capacity.whole:
        last = _whole_rows(capacity).iloc[-1]
        today = (
            f"against {whole(last.waiting_today)} now" if capacity.has_waiting else "if nobody is waiting now"
        )
        facts.append(
            Fact(figure_cells(last, "waiting")[0], f"expected to be waiting at the end of {end}, {today}")
        )
    if len(waits := services[services["waiting_end"] > 0]):
        longest = waits.sort_values("wait_weeks").iloc[[-1]]
        where = f" at {area_labels(longest).iloc[0]}" if several else ""
        wait = weeks(longest["wait_weeks"].iloc[0])
        if wait == ENDLESS:
            facts.append(Fact("no slots", f"are left to see that list{where}"))
        else:
            unit = "week" if wait in ("under 1", "1") else "weeks"
            facts.append(Fact(f"{wait} {unit}", f"to wait for someone who joins the list then{where}"))
    return facts


def lines(run: ForecastRun, plan: Plan) -> list[str]:
    """Return the findings as sentences, for the terminal."""
    if (capacity := plan.capacity) is None:
        return []
    services = capacity.services
    short = area_labels(services[services["at_risk"]]) if len(services) > 1 else []
    finding = _finding(capacity) + (f": {listing(short, 5)}." if len(short) else ".")
    return [finding, *(f"{capitalised(fact.value)} {fact.meaning}." for fact in _facts(run, capacity))]


def _by_period(run: ForecastRun, capacity: Capacity, together: Figures) -> list[Block]:
    periods, several = capacity.periods, len(capacity.services) > 1
    demand, waiting = together["demand"][0].T, together["waiting"][0].T
    slots = Line("Slots", pd.Series(together["slots"][0], periods), ORANGE, "step")
    expected = fan(periods, demand)
    rows = [
        [
            label,
            whole(row.slots),
            text,
            chance(row.chance_over_slots),
            *figure_cells(row, "waiting"),
            weeks(row.wait_weeks),
        ]
        for label, text, row in zip(
            short_labels(periods), expected[0].texts or (), _whole_rows(capacity).itertuples(), strict=True
        )
    ]
    headers = [
        period_header(run),
        "Slots",
        "Expected to need one" if (run.options.referred or 1) < 1 else "Expected",
        "Any overflow" if several else "Chance of overflow",
        "Waiting",
        "90% range",
        "Wait, weeks",
    ]
    caption = f"The list is that at the {run.period}’s end, and the wait is for someone who joins it then."
    if several:
        caption += " The chance is that any service overflows, and the wait is the longest."
    # Summed slots above summed demand would hide the services that overflow.
    plots = (
        []
        if several
        else [Plot(f"People who need a slot per {run.period}, and the slots.", [*expected, slots])]
    )
    listed = fan(periods, waiting, together["waiting_today"].item())
    return [
        *plots,
        Plot(f"People waiting at each {run.period}’s end.", listed, height=200),
        Table(headers, rows, caption, title=f"{capitalised(run.period)} by {run.period}"),
    ]


def _by_area(run: ForecastRun, capacity: Capacity) -> list[Block]:
    areas = last_by_area(capacity.table.assign(risk=risk_ranks(capacity.table)), "risk")
    has_groups = (areas["services"] > 1).any()
    rows = [
        [
            row.label,
            f"{row.services_at_risk:,.0f} of {row.services:,.0f}"
            if row.services > 1
            else ("yes" if row.services_at_risk else "no"),
            chance(row.chance_over_slots_by_then),
            whole(row.waiting_today),
            *figure_cells(row, "waiting"),
            weeks(row.wait_weeks),
        ]
        for row in areas.itertuples()
    ]
    headers = [
        "Where",
        "At risk",
        "Chance of overflow",
        "Waiting now",
        "At the end",
        "90% range",
        "Wait, weeks",
    ]
    caption = (
        f"A service is at risk if demand is likelier than not to exceed its slots in some {run.period}. The list "
        f"and the wait are those at the end of {calendar.period_label(capacity.periods[-1])}."
    )
    if has_groups:
        caption += (
            " For a group, the chance is that any of its services overflows, and the wait is their longest."
        )
    order = "Groups first, and then the most at risk" if has_groups else "Most at risk first"
    return long_table(headers, rows, caption, order, "By service", has_total=capacity.whole is not None)


def _aims(run: ForecastRun, capacity: Capacity) -> list[Block]:
    services, period = capacity.services, run.period
    names = {
        "to_hold": "Hold the list steady",
        "for_wait": f"A wait of at most {run.options.longest_wait or 0:g} weeks",
        "to_clear": "Clear the list",
    }
    aims = [aim for aim in AIMS if f"slots_{aim}" in services]
    headers = ["Aim", f"More slots per {period}", "Making in all"]
    if "extra_staff_to_hold" in services:
        headers.append("More staff, full-time")
    if "extra_cost_to_hold" in services:
        headers.append(f"Added cost over {counted(len(capacity.periods), period)}")
    sums, rows = services.select_dtypes(float).sum(skipna=False), []
    for aim in aims:
        more, staff, cost = (sums.get(f"extra_{kind}_{aim}") for kind in ("slots", "staff", "cost"))
        rows.append([names[aim], whole(more), whole(sums["slots"] + more)])
        rows[-1] += [] if staff is None else [fixed(staff, 1)]
        rows[-1] += [] if cost is None else [rounded(cost, cost / 10)]
    caption = (
        f"By the end of {calendar.period_label(capacity.periods[-1])}. A steady list is as likely to shrink as to "
        "grow; any other aim is met nine times in ten."
    )
    if len(services) > 1:
        caption += " Each service meets the aim on its own, and one with room gives none up."
    blocks: list[Block] = [Table(headers, rows, caption, title="What it would take")]
    if len(services) > 1:
        columns = services[["slots", *(f"slots_{aim}" for aim in aims)]].to_numpy()
        rows = [[label, *map(whole, row)] for label, row in zip(area_labels(services), columns, strict=True)]
        headers = ["Service", "Slots now", *(names[aim] for aim in aims)]
        blocks += long_table(
            headers, rows, "", "Most at risk first", f"The slots that each service needs per {period}"
        )
    return blocks


def _assumptions(run: ForecastRun, capacity: Capacity) -> list[str]:
    share = run.options.referred or 1
    start = calendar.day_label(capacity.periods[0].start_time.date())
    found = [
        f"{'All' if share == 1 else f'{percent(share)} of'} {run.noun} need one slot each.",
        f"The waiting list that you gave is taken to be that of {start}."
        if capacity.has_waiting
        else f"No waiting list was given, so nobody is waiting on {start}.",
        "People are seen in turn. Unused slots are lost, and nobody leaves the list unseen.",
    ]
    if len(capacity.services) > 1:
        found.append("Services do not share slots, so one can have a list while there is room in another.")
    elif capacity.whole and len(run.primary_forecast.locations) > 1:
        found.append(
            "All locations share these slots. If they don't, some may overflow while the total holds."
        )
    return found


def _heading(capacity: Capacity) -> str:
    """State what becomes of the list, since page one has said who falls short."""
    last = last_by_area(capacity.table, "waiting_median").iloc[0]
    where = "" if capacity.whole else f" at {last.label}"
    end, when = figure_cells(last, "waiting")[0], calendar.period_label(capacity.periods[-1])
    if end == "0":
        return f"Nobody should be waiting{where} at the end of {when}"
    return f"The waiting list{where} should go from {whole(last.waiting_today)} to about {end} by the end of {when}"


def section(run: ForecastRun, plan: Plan) -> Section | None:
    if (capacity := plan.capacity) is None:
        return None
    blocks: list[Block] = [Facts(_facts(run, capacity))]
    if len(capacity.services) > 1 or not capacity.whole:
        blocks += _by_area(run, capacity)
    if capacity.whole:
        blocks += _by_period(run, capacity, capacity.whole)
    blocks += [*_aims(run, capacity), "This assumes:", Bullets(_assumptions(run, capacity))]
    return Section(_heading(capacity), blocks)
