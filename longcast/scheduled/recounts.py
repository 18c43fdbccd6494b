"""Waiting lists and caseloads that nobody has brought up to date."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import takewhile
from typing import Any

from longcast._core import calendar
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.scheduled.feeds import USUAL_LIMIT
from longcast.scheduled.stored import StoredRun, content_of


def forgotten(
    current: ForecastRun, plan: Plan, record: dict[str, Any], runs: Sequence[StoredRun], day: date
) -> Iterator[str]:
    """Each run takes them for today's, so figures that were set once and left would go wrong unseen."""
    if current.options.counted_on is not None:
        return
    kinds = {"waiting list": ("waiting", "capacity"), "caseload": ("affected", "caseload")}
    for what, (figure, name) in kinds.items():
        table = plan.table(name)
        if table is None or not table[f"{figure}_today"].any():
            continue
        since = _given_since(record, runs, figure, name)
        if since and (day - since).days > USUAL_LIMIT["month"]:
            yield (
                f"The {what} has not been updated since the run of {calendar.day_label(since)}, and this report "
                "takes it for today’s. Bring it up to date."
            )


def _given_since(record: dict[str, Any], runs: Sequence[StoredRun], figure: str, table: str) -> date | None:
    def given(one: dict[str, Any]) -> tuple[object, str | None]:
        return one["settings"][figure], content_of(one, table)

    same = takewhile(lambda run: given(run.record) == given(record), reversed(runs))
    return min((run.schedule.forecast.as_of for run in same), default=None)
