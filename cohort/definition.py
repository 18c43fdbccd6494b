"""What counts as a case, how records are read, and the series that result. It imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated, ClassVar

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import MAIN, Option, ParseOptions, PeriodName

PANDEMIC = date(2019, 1, 1)  # nothing about COVID-19 can be dated earlier
MAX_DAYS = 3650

ENCOUNTERS = ("pasc_encounters", "covid_encounters", "cli_encounters")
PASC_CASES, UNLINKED = "first_u099", "first_u099_unlinked"
POPULATION = "population"
SHORT_INFECTIONS, SHORT_CASES = "short_lookback_infections", "short_lookback_long_covid"


def factor_column(name: str) -> str:
    """Give a factor's column a prefix, so that no user's column can collide with one of the query's."""
    return f"factor_{name}"


REINFECTION = factor_column("reinfection")


def _days(text: str) -> Option:
    return Option(text, "N", 0, MAX_DAYS)


@dataclass(frozen=True, kw_only=True)
class Definition:
    """The case definition. Days count from the infection, which is day 0, and a window holds both its ends."""

    heading: ClassVar[str] = "The case definition"

    first_day: Annotated[int, _days("A diagnosis counts from this day after infection.")] = 28
    last_day: Annotated[int, _days("A diagnosis counts up to this day after infection.")] = 364
    lookback_days: Annotated[int, _days("A diagnosis this long before infection is not new.")] = 365
    episode_days: Annotated[int, _days("Positive results this close are one infection.")] = 90
    category_length: Annotated[
        int, Option("Codes that share this many characters are the same diagnosis.", "N", 1, MAX_DAYS)
    ] = 3
    confirm_days: Annotated[
        int, _days("A case needs a second code this many days after the first, or more.")
    ] = 0
    hospital_days: Annotated[int, _days("In OMOP, an admission this soon after is for COVID-19.")] = 14
    inpatient_encounters: Annotated[
        bool, Option("Count inpatient encounters as well as outpatient ones.")
    ] = False

    def __post_init__(self) -> None:
        if self.first_day > self.last_day:
            raise InputError(
                f"{option('first_day')} ({self.first_day}) comes after {option('last_day')} ({self.last_day}). "
                "Swap them."
            )


@dataclass(frozen=True, kw_only=True)
class RecordsOptions(Definition, ParseOptions):
    """How to read and count records."""

    heading = "Reading the records"

    period: Annotated[PeriodName, Option("The period to count by.", heading=MAIN)] = "month"
    by: Annotated[Sequence[str], Option("Also count infections by this column.", "COLUMN", heading=MAIN)] = ()
    location: Annotated[str | None, Option("The people's column of places, if not 'location'.", "COLUMN")] = (
        None
    )
    through: Annotated[str | date | None, Option("The last day that the records cover in full.", "DATE")] = (
        None
    )
    max_rejected: Annotated[
        float, Option("Stop if more than this share of a table is faulty.", "X", 0, 1)
    ] = 0.02
    schema: Annotated[str | None, Option("The database schema that holds the tables.", "NAME")] = None
    vocabulary_schema: Annotated[
        str | None, Option("The schema of OMOP's vocabulary, if another.", "NAME")
    ] = None
    trust_feed: Annotated[
        bool, Option("Take a fall in the diagnoses' rows, or their early end, as real.")
    ] = False
