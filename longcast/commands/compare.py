"""`longcast compare`."""

from pathlib import Path
from typing import Any

import typer

from longcast._core.errors import listing
from longcast.cli import terminal
from longcast.commands.from_settings import with_options_of
from longcast.commands.help import GroupedOptions
from longcast.options.forecast import CompareSettings

app = typer.Typer()


@app.command(cls=GroupedOptions)
@with_options_of(CompareSettings)
def compare(**options: Any) -> None:
    """Compare the forecasting paper's models, covariates and lags on the last six months of your counts."""
    from longcast.api.compare import compare

    with terminal.progress("Origins") as progress:
        result = compare(progress=progress, **options)
    if result.skipped:
        terminal.notes([f"Skipped {listing(result.skipped, 12)}. The report says which columns they need."])
    terminal.notes(result.notes)
    terminal.say(result.findings.headline, bold=True)
    terminal.table(result.findings.summary())
    terminal.finish(Path(result.out or "") / "report.html", result.findings.problems)
