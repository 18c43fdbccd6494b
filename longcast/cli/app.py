"""The `longcast` program: its commands, and what becomes of errors."""

import atexit
import gc
import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from longcast import commands
from longcast._core.errors import InputError
from longcast.cli import terminal
from longcast.commands.help import GroupedCommands

# Plain help: drawing it with Rich triples the start-up time.
app = typer.Typer(
    cls=GroupedCommands, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(getattr(importlib.import_module(f"longcast.commands.{module.name}"), "app", typer.Typer()))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"longcast {version('longcast')}")
        raise typer.Exit


@app.callback()
def longcast(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Forecast Long COVID diagnoses from health records and COVID-19 counts. Start with `longcast demo`."""


def main() -> None:
    # Importing pandas and matplotlib makes many objects that last. Sweeping them again and again costs 0.5 s.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="longcast")
    except InputError as error:
        terminal.error(str(error))
        sys.exit(terminal.BAD_INPUT)
