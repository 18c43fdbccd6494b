"""`longcast.cohort`: health records in; a counts table, a fitted delay and a report out."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from ibis import BaseBackend  # noqa: F401 - the options name it without importing it

from longcast._cohort.build import Cohort, build_cohort
from longcast._cohort.code_lists import read_codes
from longcast._core.calendar import PERIODS_PER_YEAR, period_name
from longcast._core.caller import option
from longcast._core.delay import Delay, write_delay
from longcast._core.errors import FitError, InputError
from longcast._core.options import PeriodName
from longcast._core.tables.dates import option_date
from longcast._forecasting.inputs.surprise import find_surprises
from longcast.api.result import Result
from longcast.api.signature import takes
from longcast.options.cohort import CohortOptions
from longcast.reports.cohort.report import cohort_report
from longcast.reports.cohort.totals import masked_counts
from longcast.reports.page import Report, Section

SHARED = ("report.html", "masked_counts.csv")  # the other files are for their owner alone


@dataclass(kw_only=True, eq=False, repr=False)
class CohortResult(Result):
    """Counts and a delay. Give it to `forecast` as the counts and as `delay`, or to `backtest` as `refit_delay`."""

    table_names = ("counts", "masked_counts", "exclusions", "rejected")

    cohort: Cohort
    test_from: pd.Period

    @property
    def counts(self) -> pd.DataFrame:
        return self.cohort.counts

    @property
    def masked_counts(self) -> pd.DataFrame:
        """The main series with their rates per 100,000, and blanks for small counts, for sharing."""
        return masked_counts(self.cohort, self.test_from)

    @property
    def delay(self) -> Delay | None:
        """None if there are too few cases; `problems` then says so."""
        return self.cohort.delay

    @property
    def simulated(self) -> bool:
        return self.cohort.simulated

    @property
    def exclusions(self) -> pd.DataFrame:
        """What became of each table's rows."""
        rows = [(tally.table, tally.reason, tally.count) for tally in self.cohort.tallies]
        return pd.DataFrame(rows, columns=["table", "reason", "rows"])

    @property
    def rejected(self) -> pd.DataFrame:
        """The file, row and reason of the faulty rows."""
        rows = [(tally.file, row, tally.reason) for tally in self.cohort.tallies for row in tally.rows]
        return pd.DataFrame(sorted(rows), columns=["file", "row", "reason"])

    def delays_as_of(self, days: Sequence[date]) -> list[Delay | None]:
        """Fit the delay again from what was recorded by each day. None where there were too few cases."""
        delays: dict[date, Delay] = {}
        for day in set(days):
            with suppress(FitError):
                delays[day] = self.cohort.delay_as_of(day)
        return [delays.get(day) for day in days]

    def make_report(self) -> Report:
        return cohort_report(self.cohort, self.test_from)

    def summary(self) -> Sequence[Section]:
        return [Section(f"{self.headline}{', in simulated records' if self.simulated else ''}.", [])]

    def as_input(self, name: str) -> object:
        if name == "delay" and not self.delay:
            raise InputError(
                f"These records gave no delay. Leave out {option(name)} to use the published one."
            )
        given = {"counts": self.counts, "delay": self.delay, "refit_delay": self.delays_as_of}
        return given[name] if name in given else super().as_input(name)

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        if self.delay:
            write_delay(self.delay, folder / "delay.json")
        for path in folder.iterdir():
            if path.name not in SHARED:
                path.chmod(0o600)


@takes(CohortOptions)
def cohort(options: CohortOptions) -> CohortResult:
    """Count infections and new Long COVID cases in health records, and fit the delay between them.

    `records` holds the tables `people`, `infections` and `diagnoses`, or OMOP CDM 5.4. It may also be a mapping
    of table names to DataFrames or paths, or an Ibis connection. Files are written only under `out`, if given.
    """
    records, codes = options.records, read_codes(options.codes)
    test_day = option_date(options.test_from, "test_from") if options.test_from else None
    with ThreadPoolExecutor(1) as thread:
        # It takes a while to import, which can pass while the engine works.
        thread.submit(import_module, "scipy.optimize")
        built = build_cohort(records, codes, options, partial(_surprises, period=options.period))
    result = CohortResult(
        cohort=built,
        test_from=_first_test_period(built.periods, test_day),
        notices=built.notices,
        inputs=[*options.files, *(records.values() if isinstance(records, Mapping) else ())],
    )
    if options.out:
        result.write(options.out)
    return result


def _surprises(rows: np.ndarray, period: PeriodName) -> np.ndarray:
    return find_surprises(rows, period, tested=PERIODS_PER_YEAR[period]).unsound


def _first_test_period(periods: pd.PeriodIndex, day: date | None) -> pd.Period:
    if day is None:
        return periods[-1] + 1 - PERIODS_PER_YEAR[period_name(periods)] // 2
    if not periods[0] < (first := pd.Period(day, periods.freq)) <= periods[-1]:
        raise InputError(
            f"{option('test_from')} is {day}, which leaves no training or no test period: the counts run from "
            f"{periods[0].start_time.date()} to {periods[-1].end_time.date()}. Give a date between."
        )
    return first
