"""`longcast forecast`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import typer

from longcast._core.errors import InputError
from longcast.cli import terminal
from longcast.commands.from_settings import with_options_of
from longcast.commands.help import GroupedOptions
from longcast.options.forecast import ForecastSettings

if TYPE_CHECKING:
    from longcast.api.forecast import ForecastResult

app = typer.Typer()


@app.command(cls=GroupedOptions)
@with_options_of(ForecastSettings)
def forecast(**options: Any) -> None:
    """Forecast the next six months from counts, with a report."""
    from longcast.api.forecast import forecast

    show(forecast(**options))


def show(result: ForecastResult) -> None:
    from longcast.reports.forecast import capacity, caseload
    from longcast.reports.forecast.summary import data_age, period_table
    from longcast.reports.page import Facts

    terminal.notes(result.notes)
    terminal.say(result.headline, bold=True)
    terminal.table(period_table(result.outlook), most_rows=100)
    for section in (capacity.section(result.outlook), caseload.section(result.outlook)):
        for block in section.blocks if section else ():
            for fact in block.facts if isinstance(block, Facts) else ():
                terminal.say(f"{fact.value.capitalize()} {fact.meaning}.")
    terminal.say(data_age(result.outlook))
    if result.outlook.job.settings.simulated:
        terminal.say("The data are simulated.")
    if result.report_path and result.submission_path:
        terminal.say(f"Written: {result.submission_path}")
    if written := result.report_path or result.submission_path:
        terminal.finish(written, result.problems)
    elif result.outlook.job.settings.hub:
        raise InputError(" ".join(result.problems))
