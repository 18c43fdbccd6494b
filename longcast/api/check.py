"""`longcast.check`: how the files are read, before anything is forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from longcast._core import calendar, masking
from longcast._core.caller import option
from longcast._core.counts import ALL, Archive, Counts
from longcast._core.counts.proposal import read_as_proposed
from longcast._core.errors import counted, listing
from longcast._core.options import as_tuple
from longcast._forecasting.inputs.task import Task
from longcast.api.result import Result
from longcast.api.signature import takes
from longcast.options.check import CheckOptions
from longcast.pipeline.load import optional_date
from longcast.reports.formatting import significant, whole
from longcast.reports.page import Report, Section

LAST_PERIODS = 3
MAX_DESCRIBED = 6
KINDS = {"count": "new counts", "cumulative": "running totals", "rate": "a rate", "level": "a level"}
STEPS = {"D": "day", "W": "week", "M": "month"}
# What a reader who disagrees with a part of the reading can pass.
CHANGES = {
    "the series": ("target", "driver"),
    "what their figures are": ("rate", "level", "cumulative", "new_counts", "absent"),
    "the rows": ("sheet", "where", "sum"),
    "the places": ("location", "total", "keep", "rename"),
}


@dataclass(kw_only=True, eq=False, repr=False)
class CheckResult(Result):
    """How the files were read. `options` are the keywords that make `forecast` read them in the same way."""

    table_names = ("counts",)

    archive: Archive
    series: Counts
    described: Sequence[str]
    options: dict[str, Any]

    @cached_property
    def counts(self) -> pd.DataFrame:
        """The files as one tidy table, by period and location."""
        return self.series.frame().assign(**({masking.FROM_RECORDS: 1} if self.archive.from_records else {}))

    def make_report(self) -> Report:
        archive = self.archive
        places = "" if archive.locations == (ALL,) else f" in {counted(len(archive.locations), 'location')}"
        headline = f"The files give {archive.target} by {calendar.period_name(self.series.periods)}{places}."
        sections = [
            Section("How they are read", list(self._reading())),
            Section("What is surprising", self.notices.banners or ["Nothing in the latest figures."]),
            Section("Options", list(self._options())),
        ]
        return Report("Check of the counts", headline, sections)

    def summary(self) -> Sequence[Section]:
        reading, *rest = self.report.sections
        return [Section(self.headline, reading.blocks), *rest[bool(self.notices.banners) :]]

    def _reading(self) -> Iterator[str]:
        yield from self.described[:MAX_DESCRIBED]
        if more := self.described[MAX_DESCRIBED:]:
            yield f"{counted(len(more), 'more table')} read likewise."
        if self.archive.locations != (ALL,):
            yield f"Locations: {listing(self.archive.locations, 6)}."
        if totals := self.options.get("total"):
            yield f"Left out as totals or copies: {listing(totals, 6)}."
        for name in (self.archive.target, *self.archive.drivers):
            yield f"{'Target' if name == self.archive.target else 'Driver'}: {self._series(str(name))}"
        if not self.archive.drivers:
            yield "Driver: none."

    def _series(self, name: str) -> str:
        """Describe a series: its kind, its span and its last values over all locations."""
        feeds = [feed for feed in self.archive.feeds if feed.series == name]
        values = self.series.series.get(name, np.zeros((0, 0)))
        if not len(known := np.flatnonzero(np.isfinite(values).any(axis=0))):
            return f"{name}, with no whole period."
        is_rate, last = feeds[0].kind == "rate", values[:, known[-LAST_PERIODS:]]
        is_mean = len(values) > 1 and (is_rate or feeds[0].shared)
        figures = np.nanmean(last, axis=0) if is_mean else np.nansum(last, axis=0)
        spell = significant if is_rate else masking.shown if self.archive.from_records else whole
        steps = listing(dict.fromkeys(STEPS[feed.steps.freqstr[0]] for feed in feeds), last="or")
        span = calendar.span_label(*self.series.periods[known[[0, -1]]])
        over = "" if len(values) == 1 else " (mean of the locations)" if is_mean else " (all locations)"
        return f"{name}, {KINDS[feeds[0].kind]} by {steps} {span}. Last values{over}: {'; '.join(map(spell, figures))}."

    def _options(self) -> Iterator[str]:
        if self.options:
            spelt = (option(name, one) for name, value in self.options.items() for one in as_tuple(value))
            yield f"To read the files in this way, pass: {' '.join(spelt)}"
        changes = (f"{what} with {listing(map(option, names), last='or')}" for what, names in CHANGES.items())
        yield f"Change {'; '.join(changes)}."


@takes(CheckOptions)
def check(options: CheckOptions) -> CheckResult:
    """Say how counts tables are read, what is surprising in them, and which options settle the reading.

    Without a `target`, it proposes one from the files. A file that can't be read raises `InputError`.
    """
    archive, reading = read_as_proposed(as_tuple(options.counts), options)
    panel = Task(archive).panel(as_of=optional_date(options.as_of, "as_of"))
    result = CheckResult(
        archive=archive,
        series=panel.counts,
        described=list(dict.fromkeys(reading.described)),
        options=reading.settled,
        notices=panel.notices,
        inputs=options.files,
    )
    result.report  # noqa: B018 - now, while options are spelt as the caller writes them
    if options.out:
        result.write(options.out)
    return result
