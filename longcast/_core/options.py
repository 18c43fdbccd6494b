"""Small values that options are made of. The command line imports this, so it imports nothing heavy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

DEFAULT_SEED = 2020
MAIN = "Main options"  # the first heading of `--help`

PeriodName = Literal["month", "week"]
WeekDates = Literal["start", "end"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
# Told how many items are done, and of how many.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Option:
    """An option's description and range. It annotates a field, which gives the name, type and default."""

    text: str
    metavar: str | None = None  # a FILE or DIR in a run file is relative to that file
    low: float | None = None
    high: float | None = None
    heading: str | None = None  # in `--help`, if not that of the field's class
    on_command_line: bool = True


def as_tuple(value: object) -> tuple[Any, ...]:
    """Return the values of a repeatable option, of which one may be given alone."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)


@dataclass(frozen=True)
class Workers:
    """Where long work runs: in `jobs` local processes (None: one per core), or on a Dask cluster."""

    jobs: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True, kw_only=True)
class ParseOptions:
    """How a file writes dates and numbers. Needed only where the file itself leaves that open."""

    heading: ClassVar[str] = "Dates and numbers in files"

    date_order: Annotated[DateOrder | None, Option("How to read 03/04/2022, if a file leaves it open.")] = (
        None
    )
    decimal: Annotated[DecimalMark | None, Option("The decimal mark, if a file leaves it open (1.234).")] = (
        None
    )

    @property
    def parsing(self) -> "ParseOptions":
        """These two options, without those that a subclass adds."""
        return ParseOptions(date_order=self.date_order, decimal=self.decimal)


@dataclass(frozen=True, kw_only=True)
class CountsOptions(ParseOptions):
    """How to read counts tables."""

    heading = "Reading the counts"

    target: Annotated[str, Option("What to forecast.", "COLUMN", heading=MAIN)] = "long_covid"
    driver: Annotated[
        str | None, Option("What leads it: covid_cases if present, or 'none'.", "COLUMN", heading=MAIN)
    ] = None
    period: Annotated[PeriodName, Option("The period to forecast by.", heading=MAIN)] = "month"
    rate: Annotated[Sequence[str], Option("This column is averaged, not summed.", "COLUMN")] = ()
    cumulative: Annotated[Sequence[str], Option("This column holds running totals.", "COLUMN")] = ()
    new_counts: Annotated[
        Sequence[str], Option("This column holds new counts, though it only rises.", "COLUMN")
    ] = ()
    date: Annotated[str | None, Option("The column of dates, if several could be.", "COLUMN")] = None
    location: Annotated[str | None, Option("The column of locations, if not 'location'.", "COLUMN")] = None
    only: Annotated[Sequence[str], Option("Keep only this location.", "NAME")] = ()
    closed: Annotated[Sequence[str], Option("Leave out this location, which has closed.", "NAME")] = ()
    sum: Annotated[bool, Option("Add up a series that several files hold.")] = False
    week_dates: Annotated[
        WeekDates | None, Option("Whether a weekly row's date starts or ends its week.")
    ] = None
