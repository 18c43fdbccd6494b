"""Health records in; a counts table, a fitted delay and a report out."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import get_args

import pandas as pd

from longcast._cohort.audit import MAX_REJECTED
from longcast._cohort.build import Options, build_cohort
from longcast._cohort.definition import Definition, read_codes
from longcast._cohort.query import Rule
from longcast._cohort.result import Cohort
from longcast._cohort.stores import RecordsSource, without_password
from longcast._core.calendar import period_name
from longcast._core.caller import option
from longcast._core.delay import Delay, write_delay
from longcast._core.errors import InputError
from longcast._core.options import DateOrder, DecimalMark, ParseOptions, PeriodName
from longcast._core.tables import TableSource
from longcast._core.tables.dates import option_date, option_last_day
from longcast.output.folder import PathLike, output_folder, write_csv
from longcast.reports.cohort.report import cohort_report
from longcast.reports.page import Report

__all__ = ["CohortResult", "cohort", "without_password"]

TEST_PERIODS = {"month": 6, "week": 26}


@dataclass(frozen=True)
class CohortResult:
    counts: pd.DataFrame = field(repr=False)
    delay: Delay | None = field(repr=False)  # None if there are too few cases; `problems` then says so
    exclusions: pd.DataFrame = field(repr=False)  # what became of each table's rows
    rejected: pd.DataFrame = field(repr=False)  # the file, row and reason of the faulty ones
    report: Report = field(repr=False)
    simulated: bool
    notes: list[str]
    problems: list[str]  # what could not be produced


def cohort(
    records: RecordsSource,
    *,
    out: PathLike | None = None,
    codes: TableSource | None = None,
    period: PeriodName = "month",
    by: str | Sequence[str] = (),
    location: str | None = None,
    through: date | str | None = None,
    test_from: date | str | None = None,
    first_day: int = Definition.first_day,
    last_day: int = Definition.last_day,
    lookback_days: int = Definition.lookback_days,
    episode_days: int = Definition.episode_days,
    category_length: int = Definition.category_length,
    hospital_days: int = Definition.hospital_days,
    inpatient_encounters: bool = Definition.inpatient_encounters,
    max_rejected: float = MAX_REJECTED,
    schema: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
) -> CohortResult:
    """Count infections and new Long COVID cases in health records, and fit the delay between them.

    `records` holds the tables `people`, `infections` and `diagnoses`, or OMOP CDM 5.4. It is a folder,
    a mapping of table names to DataFrames or paths, a database URL, or an Ibis connection.
    The other arguments are the options of `longcast cohort`. With `out`, this writes counts.csv,
    delay.json, report.html, exclusions.csv and rejected.csv there.
    """
    if period not in get_args(PeriodName):
        raise InputError(f"{option('period')} is '{period}'. Give month or week.")
    definition = Definition(
        first_day, last_day, lookback_days, episode_days, category_length, hospital_days, inpatient_encounters
    )
    test_day = option_date(test_from, "test_from") if test_from else None
    options = Options(
        Rule(definition, read_codes(codes)),
        period,
        option_last_day(through, "through") if through else None,
        [by] if isinstance(by, str) else by,
        location,
        schema,
        max_rejected,
        ParseOptions(date_order=date_order, decimal=decimal),
    )
    with ThreadPoolExecutor(1) as thread:
        # These take a second to import, which can pass while the engine works.
        thread.map(import_module, ["scipy.optimize", *(["matplotlib.figure"] if out is not None else [])])
        built = build_cohort(records, options)
    result = _result(built, _first_test_period(built.periods, test_day))
    if out is not None:
        _write(result, Path(out), [codes, *(records.values() if isinstance(records, Mapping) else ())])
    return result


def _first_test_period(periods: pd.PeriodIndex, day: date | None) -> pd.Period:
    if day is None:
        return periods[-1] + 1 - TEST_PERIODS[period_name(periods)]
    if not periods[0] < (first := pd.Period(day, periods.freq)) <= periods[-1]:
        raise InputError(
            f"{option('test_from')} is {day}, which leaves no training or no test period: the counts run from "
            f"{periods[0].start_time.date()} to {periods[-1].end_time.date()}. Give a date between."
        )
    return first


def _result(built: Cohort, test_from: pd.Period) -> CohortResult:
    exclusions = [(tally.table, tally.reason, tally.count) for tally in built.tallies]
    rejected = [(tally.file, row, tally.reason) for tally in built.tallies for row in tally.rows]
    return CohortResult(
        built.counts,
        built.delay,
        pd.DataFrame(exclusions, columns=["table", "reason", "rows"]),
        pd.DataFrame(sorted(rejected), columns=["file", "row", "reason"]),
        cohort_report(built, test_from),
        built.simulated,
        [*built.notes, *built.cautions],
        built.problems,
    )


def _write(result: CohortResult, out: Path, inputs: Sequence[object]) -> None:
    with output_folder(out, inputs=inputs) as folder:
        write_csv(result.counts, folder / "counts.csv")
        write_csv(result.exclusions, folder / "exclusions.csv")
        write_csv(result.rejected, folder / "rejected.csv")
        (folder / "rejected.csv").chmod(0o600)
        result.report.write(folder / "report.html")
        if result.delay:
            write_delay(result.delay, folder / "delay.json")
    if not result.delay:
        # An earlier run's delay must not pass for this one's.
        (out / "delay.json").unlink(missing_ok=True)
