"""`longcast backtest`."""

from collections import Counter
from pathlib import Path
from typing import Any

import typer

from longcast.cli import terminal
from longcast.commands.from_settings import with_options_of
from longcast.commands.help import GroupedOptions
from longcast.options.forecast import BacktestSettings

app = typer.Typer()


@app.command(cls=GroupedOptions)
@with_options_of(BacktestSettings)
def backtest(**options: Any) -> None:
    """Forecast from past origins with what was known then, and score the forecasts."""
    from longcast.api.backtest import backtest

    with terminal.progress("Origins") as progress:
        result = backtest(progress=progress, **options)
    terminal.notes(result.notes)
    for board in result.evaluation.boards:
        terminal.say(board.title, bold=True)
        terminal.table(board.table())
    failed = Counter(failure.model_id for failure in result.evaluation.failures)
    problems = [
        f"{model} failed in {count:,} of its runs; see failures.csv." for model, count in failed.items()
    ]
    terminal.finish(Path(result.out or "") / "report.html", problems)
