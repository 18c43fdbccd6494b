"""`longcast init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from longcast.cli import terminal

app = typer.Typer()


@app.command()
def init(
    run_file: Annotated[Path, Argument(metavar="RUN.toml", help="The file to write.")] = Path("run.toml"),
    counts: Annotated[list[Path] | None, Option(metavar="FILE", help="A counts table. Repeatable.")] = None,
    records: Annotated[
        str | None, Option(metavar="DIR", help="Health records, as a folder or a database URL.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the runs will go.", show_default="runs")
    ] = None,
) -> None:
    """Write a commented run file for `longcast run`."""
    from longcast.api.run import init as write

    path = write(run_file, counts=counts or (), records=records, out=out)
    terminal.finish(path)
    edit = "Read it through" if counts or records else "Name your counts or records in it"
    terminal.say(f"{edit}, then try it with: longcast run {shlex.quote(str(path))} --check")
