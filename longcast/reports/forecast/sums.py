"""The forecast by quarter and fiscal year, and by stratum."""

import re

import pandas as pd

from longcast._core import calendar
from longcast.pipeline.run import ForecastRun
from longcast.planning.periods import FISCAL_YEAR, SoFar, Span
from longcast.planning.plan import Plan
from longcast.planning.strata import GROUP, Breakdown
from longcast.reports.forecast.parts import figure_and_range, final_rows, long_table
from longcast.reports.forecast.summary import places, span
from longcast.reports.forecast.view import RunView
from longcast.reports.formatting import capitalised, counted, percent
from longcast.reports.page import Block, Folded, Section, Table

OPEN_BREAKDOWNS = 3


def _title(name: str) -> str:
    return capitalised(re.sub(r"(?<=\d)_(?=\d)", "–", name).replace("_", " "))


def _span_name(span: Span) -> str:
    first, last = span.months[0], span.months[-1]
    if span.kind != FISCAL_YEAR:
        return f"{first.strftime('%B' if first.year == last.year else '%B %Y')} to {last.strftime('%B %Y')}"
    return (
        f"The year {last.year}" if first.year == last.year else f"The fiscal year to {last.strftime('%B %Y')}"
    )


def periods_section(run: ForecastRun, plan: Plan) -> Section | None:
    """Show each quarter and fiscal year that the forecast completes, for all locations together."""
    forecast, table = run.primary_forecast, plan.table("periods")
    if table is None or len(forecast.locations) < len(run.panel.counts.locations):
        return None
    together = (table["model_id"] == forecast.model) & (table["location"] == plan.geography.whole.name)
    found = {(row.target, row.target_end_date): row for row in table[together].itertuples()}
    view, record, year = RunView(run), SoFar.of(run), calendar.PERIODS_PER_YEAR[run.period]
    rows, caption = [], ["Each is what was recorded so far, plus the forecast."]
    findings: dict[str, str] = {}
    for one in plan.spans:
        if row := found.get((one.kind, one.end)):
            so_far = record.recorded.total(forecast.locations, one.periods[one.periods <= forecast.origin])
            cells = figure_and_range(row.median, row.lower_90, row.upper_90)
            before = view.complete.total(forecast.locations, one.periods - year)
            rows.append(
                [_span_name(one), view.shown(*map(float, so_far)), *cells, view.shown(*map(float, before))]
            )
            if one.kind not in findings:
                findings[one.kind] = f"{_span_name(one)} should come to about {cells[0]} {run.noun}"
        elif one.periods[-1] <= forecast.periods[-1]:
            caption.append(f"{_span_name(one)} has a gap in its counts, and so no total.")
        elif one.kind == FISCAL_YEAR and one.periods[0] <= forecast.periods[0]:
            needed = counted((one.periods[-1] - forecast.origin).n, run.period)
            caption.append(f"{_span_name(one)} needs a horizon of {needed}.")
    if record.pending[record.pending.index >= min(one.periods[0] for one in plan.spans)].any(axis=None):
        caption.append(
            f"The latest counts that are not yet sound are estimated as the forecast’s first {run.period}."
        )
    if run.period == "week":
        caption.append("A week counts where most of its days lie.")
    headers = ["Period", "So far", "Expected in all", "90% range", "A year before"]
    return Section([*findings.values()][-1], [Table(headers, rows, " ".join(caption))]) if rows else None


def _breakdown(run: ForecastRun, breakdown: Breakdown, totals: pd.DataFrame) -> list[Block]:
    everyone = run.primary_forecast.summed.sum(axis=1).mean() or float("nan")
    rows = [
        [
            _title(row.stratum),
            percent(row.mean / everyone),
            *figure_and_range(row.median, row.lower_90, row.upper_90),
        ]
        for row in totals[totals["factor"] == breakdown.factor].itertuples()
    ]
    caption = ""
    if breakdown.from_cases:
        caption = "Estimated from each stratum’s cases and the risk fitted to it, which is taken not to have changed."
    elif not breakdown.adds_up:
        caption = "These overlap or leave some out, so they do not add up to the total."
    return long_table(
        [_title(breakdown.factor), "Share", "Expected", "90% range"], rows, caption, "Largest first"
    )


def strata_section(run: ForecastRun, plan: Plan) -> Section | None:
    if (strata := plan.strata) is None:
        return None
    totals = final_rows(strata.table).sort_values("mean", ascending=False, kind="stable")
    tables = [_breakdown(run, breakdown, totals) for breakdown in strata.breakdowns]
    blocks: list[Block] = [f"How the {run.noun}{places(run)} {span(run)} divide."]
    for index, (breakdown, parts) in enumerate(zip(strata.breakdowns, tables, strict=True)):
        is_folded = index >= OPEN_BREAKDOWNS and len(parts) == 1
        blocks += [Folded(f"By {breakdown.factor.replace('_', ' ')}", parts)] if is_folded else parts
    factor = strata.breakdowns[0].factor
    largest = totals[totals["factor"] == factor].iloc[0]
    share = percent(largest["mean"] / (run.primary_forecast.summed.sum(axis=1).mean() or float("nan")))
    by = "" if factor == GROUP else f" by {factor.replace('_', ' ')}"
    return Section(
        f"The largest group{by} is “{_title(largest.stratum)}”, with {share} of the {run.noun}", blocks
    )
