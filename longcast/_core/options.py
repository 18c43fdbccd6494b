"""Small values that options are made of. The command line imports this, so it imports nothing heavy."""

from dataclasses import dataclass
from typing import Annotated, Literal

DEFAULT_SEED = 2020

PeriodName = Literal["month", "week"]
WeekDates = Literal["start", "end"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class Spelling:
    """How a file writes dates and numbers. Needed only where the file itself leaves that open."""

    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None


@dataclass(frozen=True)
class Workers:
    """Where long work runs: in `jobs` local processes (None: one per core), or on a Dask cluster."""

    jobs: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Help:
    """How an option appears in `--help`. A FILE or DIR in a run file is relative to that file."""

    text: str
    metavar: str | None = None


@dataclass(frozen=True, kw_only=True)
class CountsOptions:
    """How to read counts tables."""

    target: Annotated[str, Help("What to forecast.", "COLUMN")] = "long_covid"
    driver: Annotated[str | None, Help("What leads it: covid_cases if present, or 'none'.", "COLUMN")] = None
    rate: Annotated[tuple[str, ...], Help("This column is averaged, not summed.", "COLUMN")] = ()
    cumulative: Annotated[tuple[str, ...], Help("This column holds running totals.", "COLUMN")] = ()
    new_counts: Annotated[
        tuple[str, ...], Help("This column holds new counts, though it only rises.", "COLUMN")
    ] = ()
    date: Annotated[str | None, Help("The column of dates, if several could be.", "COLUMN")] = None
    location: Annotated[str | None, Help("The column of locations, if not 'location'.", "COLUMN")] = None
    only: Annotated[tuple[str, ...], Help("Keep only this location.", "NAME")] = ()
    closed: Annotated[tuple[str, ...], Help("Leave out this location, which has closed.", "NAME")] = ()
    sum: Annotated[bool, Help("Add up a series that several files hold.")] = False
    week_dates: Annotated[WeekDates | None, Help("Whether a weekly row's date starts or ends its week.")] = (
        None
    )
    date_order: Annotated[DateOrder | None, Help("How to read 03/04/2022, if a file leaves it open.")] = None
    decimal: Annotated[DecimalMark | None, Help("The decimal mark, if a file leaves it open (1.234).")] = None
    period: Annotated[PeriodName, Help("The period to forecast by.")] = "month"

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.date_order, self.decimal)
