"""`longcast wearables`."""

from pathlib import Path
from typing import Annotated

import typer

from longcast.cli import terminal
from longcast.commands.options import DateOrderOption, DecimalOption, Jobs, Out

app = typer.Typer()


@app.command()
def wearables(
    export: Annotated[
        Path, typer.Argument(metavar="EXPORT", help="One person's export, or a folder with one per person.")
    ],
    person: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose EXPORT is, or whom to pick from it.")
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="The wearers' zone, like Europe/London. Exports in UTC need it."),
    ] = None,
    timezones: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of person_id and timezone, for those who live elsewhere."),
    ] = None,
    out: Out = Path("study"),
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    jobs: Jobs = None,
) -> None:
    """Turn device exports into the study's heart rate, steps and daily tables.

    Reads Apple Health (zip or XML), Fitbit (Takeout JSON and CSV, Web API, Fitabase), Garmin Health API JSON,
    and the tables of MyPHD, All of Us and Welltory.
    """
    from longcast.api.wearables import wearables as convert
    from longcast.reports.formatting import counted

    with terminal.progress("Reading exports") as progress:
        tables = convert(
            export,
            person=person,
            timezone=timezone,
            timezones=timezones,
            out=out,
            date_order=date_order,
            decimal=decimal,
            jobs=jobs,
            progress=progress,
        )
    terminal.notes(tables.notes)
    rates, steps, days = tables.people[["heart_rate_rows", "step_rows", "days"]].sum()
    terminal.say(
        f"{counted(len(tables.people), 'person', 'people')}: {counted(rates, 'heart rate')}, "
        f"{counted(steps, 'minute')} of steps and {counted(days, 'day')}."
    )
    terminal.finish(out, tables.failures["reason"])
