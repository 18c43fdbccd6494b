"""`longcast score`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from longcast._core.options import WeekDates
from longcast.cli import terminal
from longcast.commands.options import DateOrderOption, DecimalOption, Out

app = typer.Typer()


def _several(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"{text} Repeatable.")


def _column(text: str) -> Any:
    return Option(metavar="COLUMN", help=f"In a counts table: {text}")


@app.command()
def score(
    quantiles: Annotated[list[Path], Argument(help="Hubverse quantile files, or a hub's folder.")],
    out: Out,
    truth: Annotated[list[Path] | None, _several("FILE", "Counts, or hubverse target data.")] = None,
    by: Annotated[list[str] | None, _several("NAME", "Also split scores.csv by this task column.")] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="The model that relative WIS is scaled to. Default: flat.")
    ] = None,
    coverage: Annotated[
        list[float] | None, _several("PERCENT", "Also give this interval's coverage.")
    ] = None,
    only: Annotated[list[str] | None, _several("NAME", "Keep only this location.")] = None,
    only_target: Annotated[list[str] | None, _several("NAME", "Keep only this target's forecasts.")] = None,
    period: Annotated[
        Literal["day", "week", "month"] | None,
        Option(help="What horizons count, if the files leave it open."),
    ] = None,
    target: Annotated[
        str | None, _column("the outcome. Default: the run's own target, or long_covid.")
    ] = None,
    date: Annotated[str | None, _column("the dates, if several could be.")] = None,
    location: Annotated[str | None, _column("the locations, if not 'location'.")] = None,
    cumulative: Annotated[list[str] | None, _column("running totals.")] = None,
    new_counts: Annotated[list[str] | None, _column("new counts, though they only rise.")] = None,
    add_up: Annotated[bool, Option("--sum", help="Add up a series that several counts tables hold.")] = False,
    week_dates: Annotated[
        WeekDates | None, Option(help="Whether a weekly count's date starts or ends its week.")
    ] = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Score anyone's hubverse quantile forecasts against what happened."""
    from longcast.api.score import score

    result = score(
        quantiles,
        truth=truth,
        out=out,
        by=by or (),
        baseline=baseline,
        coverage=coverage or (),
        only_target=only_target or (),
        period=period,
        only=only,
        target=target,
        date=date,
        location=location,
        cumulative=cumulative,
        new_counts=new_counts,
        sum=add_up,
        week_dates=week_dates,
        date_order=date_order,
        decimal=decimal,
    )
    terminal.notes(result.notes)
    for board in result.evaluation.boards:
        terminal.say(board.title, bold=True)
        terminal.table(board.table())
    terminal.finish(out / "report.html")
