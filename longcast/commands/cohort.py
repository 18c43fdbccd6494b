"""`longcast cohort`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from longcast._core.options import PeriodName
from longcast.cli import terminal
from longcast.commands.options import DateOrderOption, DecimalOption, Out

app = typer.Typer()


@app.command()
def cohort(
    records: Annotated[
        str,
        Argument(
            metavar="RECORDS",
            help="A folder with people, infections and diagnoses, or with OMOP tables; or a database URL.",
        ),
    ],
    out: Out,
    codes: Annotated[Path | None, Option(help="Your own code list, with columns group and code.")] = None,
    period: Annotated[PeriodName, Option(help="What to count by.")] = "month",
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Also count infections by this column. Repeatable.")
    ] = None,
    location: Annotated[
        str | None, Option(metavar="COLUMN", help="The people's column of places.", show_default="location")
    ] = None,
    through: Annotated[
        str | None, Option(metavar="DATE", help="The last day that the records cover in full.")
    ] = None,
    test_from: Annotated[
        str | None,
        Option(metavar="DATE", help="The report's test period begins here.", show_default="last six months"),
    ] = None,
    first_day: Annotated[int, Option(help="A diagnosis counts from this day after infection.")] = 28,
    last_day: Annotated[int, Option(help="A diagnosis counts up to this day after infection.")] = 364,
    lookback_days: Annotated[int, Option(help="A diagnosis this long before infection is not new.")] = 365,
    episode_days: Annotated[int, Option(help="Positive results this close are one infection.")] = 90,
    category_length: Annotated[int, Option(help="Codes that share this many characters are the same.")] = 3,
    hospital_days: Annotated[int, Option(help="In OMOP, an admission this soon after is for COVID-19.")] = 14,
    inpatient_encounters: Annotated[
        bool, Option("--inpatient-encounters", help="Count inpatient encounters as well as outpatient ones.")
    ] = False,
    max_rejected: Annotated[float, Option(help="Stop if more than this share of a table is faulty.")] = 0.02,
    schema: Annotated[str | None, Option(help="The database schema that holds the tables.")] = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Turn health records into a counts table and a fitted delay."""
    options: dict[str, Any] = dict(locals(), by=by or ())
    from longcast.api.cohort import cohort as build

    result = build(**options)
    terminal.notes(result.notes)
    terminal.say(
        f"{result.report.headline}{', in simulated records' if result.simulated else ''}.", bold=True
    )
    terminal.finish(out / "report.html", result.problems)
