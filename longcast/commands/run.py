"""`longcast run`."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from longcast._core.errors import InputError
from longcast.cli import terminal
from longcast.options.forecast import ForecastSettings

app = typer.Typer()


@contextmanager
def _keys_for_options() -> Iterator[None]:
    """Messages name the options of `forecast`, which `run` takes only as keys of its file."""
    try:
        yield
    except InputError as error:
        keys = {key.name for key in fields(ForecastSettings)} - {"as_of", "origin"}
        for name in re.findall(r"(?<![\w-])--([a-z][a-z-]*)", str(error)):
            if (key := name.replace("-", "_")) in keys:
                raise InputError(
                    f"{error} In the run file, options are keys: --{name} is `{key} = ...`."
                ) from None
        raise


@app.command()
def run(
    run_file: Annotated[Path, Argument(metavar="RUN.toml", help="From `longcast init`.")] = Path("run.toml"),
    check: Annotated[bool, Option("--check", help="Validate the file and its inputs, and stop.")] = False,
    force: Annotated[bool, Option("--force", help="Make a new run even if nothing has changed.")] = False,
    accept_shrunk: Annotated[
        bool, Option("--accept-shrunk", help="A feed that has lost data is right as it is now.")
    ] = False,
    as_of: Annotated[str | None, Option(metavar="DATE", help="Replay the run of this past day.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the runs here, not in the file's `out`.")
    ] = None,
    verbose: Annotated[bool, Option("--verbose", help="Speak even when there is no terminal.")] = False,
) -> None:
    """Do the whole chain from a run file, into a dated folder. Made for cron."""
    speaks = verbose or check or sys.stdout.isatty() or sys.stderr.isatty()
    if not speaks:
        # Cron mails any output, and libraries remark on such things as a missing home folder.
        logging.getLogger("matplotlib").setLevel(logging.ERROR)
        warnings.simplefilter("ignore")
    from longcast.api.run import run as run_job

    with _keys_for_options():
        result = run_job(
            run_file,
            check=check,
            force=force,
            accept_shrunk=accept_shrunk,
            as_of=as_of,
            out=out,
            announce=lambda step: typer.secho(f"{step}...", err=True, dim=True) if speaks else None,
        )
    if speaks:
        terminal.notes(result.notes)
        terminal.say(result.headline, bold=True)
    if result.report_path and (speaks or result.problems):
        if not result.is_new:
            terminal.say("Nothing has changed, so the last report stands.")
        terminal.finish(result.report_path, result.problems)
    elif result.problems:
        terminal.notes(result.problems)
        raise typer.Exit(terminal.INCOMPLETE)
