"""Small values that options are made of. The command line imports this, so it imports nothing heavy."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Union

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.names import month_number

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_SEED = 2020
MAIN = "Main options"  # the first heading of `--help`

Names = Sequence[str]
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
    """How to read counts tables. Most are needed only where the files leave a question open."""

    heading = "Reading the counts"

    target: Annotated[
        str, Option("What to forecast: a column, or a value in a column of measures.", "NAME", heading=MAIN)
    ] = "long_covid"
    driver: Annotated[
        str | Sequence[str] | None,
        Option("What leads it: covid_cases if present, or 'none'.", "NAME", heading=MAIN),
    ] = None
    period: Annotated[PeriodName, Option("The period to forecast by.", heading=MAIN)] = "month"

    sheet: Annotated[Names, Option("Read only this sheet of a workbook.", "NAME")] = ()
    where: Annotated[Names, Option("Read only the rows that have this value.", "COLUMN=VALUE")] = ()
    date: Annotated[str | None, Option("The column of dates, if several could be.", "COLUMN")] = None
    week_dates: Annotated[
        WeekDates | None, Option("Whether a weekly row's date starts or ends its week.")
    ] = None
    fiscal_year_start: Annotated[
        str | int | None, Option("The first month of the fiscal year, such as April or 4.", "MONTH")
    ] = None
    location: Annotated[
        str | None, Option("The column of locations, or 'sheet' if each has a sheet.", "COLUMN")
    ] = None
    column_per_location: Annotated[bool, Option("Each column of figures is a location.")] = False
    value: Annotated[
        str | None, Option("The column of figures, where another column names each row's series.", "COLUMN")
    ] = None
    sum: Annotated[bool, Option("Add up rows or files that split one series, as by payer.")] = False

    rate: Annotated[Names, Option("This series is a rate: averaged, and never added up.", "NAME")] = ()
    level: Annotated[
        Names, Option("This series is a level, such as beds in use: only places add up.", "NAME")
    ] = ()
    cumulative: Annotated[Names, Option("This series holds running totals.", "NAME")] = ()
    rolling_sum: Annotated[Names, Option("Each row holds the sum of the last seven days.", "NAME")] = ()
    rolling_mean: Annotated[Names, Option("Each row holds the mean of the last seven days.", "NAME")] = ()
    new_counts: Annotated[Names, Option("This series holds new counts, whatever it looks like.", "NAME")] = ()
    absent: Annotated[
        Literal["zero", "unknown"] | None, Option("What a count's blank cell or absent row means.")
    ] = None
    suppressed: Annotated[
        Sequence[float], Option("This number marks a small count that is withheld.", "NUMBER")
    ] = ()
    missing: Annotated[Sequence[float], Option("This number marks an unknown value.", "NUMBER")] = ()

    only: Annotated[Names, Option("Keep only this location.", "NAME")] = ()
    closed: Annotated[Names, Option("Leave out this location, which has closed.", "NAME")] = ()
    rename: Annotated[Names, Option("Join a location's two names, or merge two locations.", "OLD=NEW")] = ()
    total: Annotated[Names, Option("Leave out this location, which is a sum of others.", "NAME")] = ()
    keep: Annotated[
        Names, Option("This location is its own: no total, copy or new name of another.", "NAME")
    ] = ()
    hierarchy: Annotated[
        Union[str, os.PathLike[str], "DataFrame", None],
        Option("Each location's region, nation and so on.", "FILE"),
    ] = None

    @property
    def drivers(self) -> tuple[str, ...]:
        """The drivers that were named."""
        return tuple(name for name in as_tuple(self.driver) if name not in (None, "none"))

    @property
    def first_fiscal_month(self) -> int | None:
        """`fiscal_year_start` as a number from 1 to 12."""
        if self.fiscal_year_start is None:
            return None
        if month := month_number(str(self.fiscal_year_start)):
            return month
        raise InputError(
            f"{option('fiscal_year_start')}: '{self.fiscal_year_start}' is not a month. Write it like April or 4."
        )

    def pairs(self, name: Literal["where", "rename"]) -> list[tuple[str, str]]:
        """Return the two sides of each value of `where` or `rename`."""
        form = "COLUMN=VALUE" if name == "where" else "OLD=NEW"
        pairs = []
        for text in as_tuple(getattr(self, name)):
            left, sign, right = (part.strip() for part in text.partition("="))
            if not (left and sign and (right or name == "where")):
                raise InputError(f"{option(name)}: '{text}' must be written as {form}.")
            pairs.append((left, right))
        return pairs
