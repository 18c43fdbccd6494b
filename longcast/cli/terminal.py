"""The screen. Results go to standard output; notes, progress and errors to standard error."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from longcast._core.options import Progress
    from longcast.api.result import Result
    from longcast.reports.page import Table

BAD_INPUT = 2
INCOMPLETE = 3


def _inert(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def say(text: str, bold: bool = False) -> None:
    typer.secho(_inert(text), bold=bold)


def notes(texts: Iterable[str]) -> None:
    for text in texts:
        typer.secho(_inert(f"Note: {text}"), err=True, dim=True)


def announce(step: str) -> None:
    typer.secho(f"{step}...", err=True, dim=True)


def error(text: str) -> None:
    typer.secho(_inert(f"Error: {text}"), err=True, fg="red")


def table(shown: Table, most_rows: int = 64) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    rest = len(shown.rows) - most_rows
    drawn = RichTable(box=box.SIMPLE_HEAD, caption=f"and {rest:,} more in the files" if rest > 0 else None)
    for at, header in enumerate(shown.headers):
        drawn.add_column(
            Text(_inert(header)), justify="left" if at < shown.labels else "right", overflow="fold"
        )
    for row in shown.rows[:most_rows]:
        drawn.add_row(*(Text(_inert(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 160).print(drawn)


def show(result: Result, is_quiet: bool = False) -> None:
    """Print a result's notes and summary, and where it was written. With problems, exit as incomplete."""
    from longcast.reports.page import Table

    if not is_quiet:
        notes(result.notes)
        for section in result.summary():
            say(section.title, bold=True)
            for block in section.blocks:
                table(block) if isinstance(block, Table) else say(str(block))
    if result.out and (result.problems or not is_quiet):
        say(f"Written: {result.out / result.main_file}")
    for text in result.problems:
        typer.secho(_inert(f"Incomplete: {text}"), err=True, fg="yellow")
    if result.problems:
        raise typer.Exit(INCOMPLETE)


@contextmanager
def progress(description: str) -> Iterator[Progress]:
    """A progress bar that shows only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
