"""What a reader should know before trusting a forecast that was made without fault."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from longcast._core import calendar
from longcast._core.counts import CASES
from longcast._core.errors import counted

if TYPE_CHECKING:
    from longcast.pipeline.run import Outlook

FEWEST_PERIODS = 6


def cautions(outlook: Outlook) -> Iterator[str]:
    """For banners."""
    settings, period = outlook.job.settings, outlook.period
    looks_back = settings.origin is not None or outlook.panel.as_of is not None or settings.simulated
    if not looks_back and calendar.last_day(outlook.shown.periods[-1]) < outlook.today:
        counts = outlook.noun if outlook.task.archive.target else outlook.driver_noun
        yield (
            f"Every {period} of this forecast has passed, since the counts of {counts} end with "
            f"{calendar.period_label(outlook.panel.origin)}. To plan ahead, add newer counts."
        )
    if outlook.task.risk and outlook.task.risk.simulated and not settings.simulated:
        yield "The risks in this forecast come from simulated people, or from a model that was trained on them."
    if not outlook.task.archive.target:
        return
    recorded = outlook.observed.dropna(how="all")
    if not recorded.any(axis=None):
        yield (
            f"Every count of {outlook.noun} is 0, so the forecast is close to 0 too. If they were not recorded, "
            "it says nothing about the need."
        )
    elif len(recorded) < FEWEST_PERIODS:
        yield (
            f"This forecast rests on only {counted(len(recorded), period)} of {outlook.noun}. Treat it as a "
            "rough guide, and add earlier counts if you have them."
        )


def driver_notes(outlook: Outlook) -> Iterator[str]:
    """What became of the driver, where the user did not say."""
    archive, settings = outlook.task.archive, outlook.job.settings
    if archive.driver is None and settings.driver is None:
        yield (
            f"There is no column {CASES}, so the forecast rests on the history of {outlook.noun} alone. If "
            "another column leads them, such as cases or admissions, name it with --driver."
        )
    if rate := settings.evident_rate:
        yield (
            f"By its name, {rate} is a rate, so it is averaged over each {outlook.period}. If it is a count, "
            "name it with --new-counts."
        )
