"""`longcast risk`: Long COVID risk per person."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from longcast._core.options import DEFAULT_SEED
from longcast.cli import terminal
from longcast.commands.options import DateOrderOption, DecimalOption, Jobs, Out, Scheduler, Seed

if TYPE_CHECKING:
    from longcast.api.risk import RiskEvaluation, RiskPrediction, RiskTraining
    from longcast.reports.page import Table

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Long COVID risk per person, from heart rate and symptoms.")
app.add_typer(group, name="risk")

StudyFolder = Annotated[
    Path, Argument(metavar="STUDY", help="A folder with participants, heart_rate, steps and symptoms.")
]
Features = Annotated[
    Literal["published", "select"], Option(help="The paper's features, or its way of choosing them.")
]
Window = Annotated[
    Literal["first", "best"],
    Option(help="Each person's first adequate four weeks, as in predict, or their fullest, as in the paper."),
]
Resting = Annotated[bool, Option("--resting", help="The heart rates are all at rest; no steps are needed.")]


def _show(result: RiskTraining | RiskEvaluation | RiskPrediction, table: Table, written: Path) -> None:
    terminal.notes(result.notes)
    terminal.say(result.report.headline, bold=True)
    terminal.say(result.report.standfirst)
    terminal.table(table)
    terminal.finish(written)


@group.command()
def train(
    study: StudyFolder,
    out: Out = Path("out/risk-model"),
    features: Features = "published",
    window: Window = "first",
    resting: Resting = False,
    seed: Seed = DEFAULT_SEED,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Train and calibrate the heart-rate, symptom and combined forests."""
    options = dict(locals())
    from longcast.api.risk import risk_train
    from longcast.reports.risk.report import forest_table

    with terminal.progress("Training") as progress:
        result = risk_train(**options, progress=progress)
    _show(result, forest_table(result.metrics), out / "report.html")


@group.command()
def evaluate(
    study: StudyFolder,
    out: Out = Path("out/risk-evaluation"),
    features: Features = "published",
    window: Window = "best",
    resting: Resting = False,
    trials: Annotated[int, Option(help="Random 70/30 splits of the people.")] = 1000,
    shuffle_labels: Annotated[
        bool, Option("--shuffle-labels", help="Check for leaks: the ROC-AUC should fall to about 0.5.")
    ] = False,
    seed: Seed = DEFAULT_SEED,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Test the three forests on people they have not seen, many times over."""
    options = dict(locals())
    from longcast.api.risk import risk_evaluate
    from longcast.reports.risk.evaluation import area_table

    with terminal.progress("Evaluating") as progress:
        result = risk_evaluate(**options, progress=progress)
    _show(result, area_table(result.metrics), out / "report.html")


@group.command()
def predict(
    study: StudyFolder,
    model: Annotated[Path, Option(metavar="DIR", help="The folder that `risk train` wrote.")],
    out: Out = Path("out/risk"),
    as_of: Annotated[
        str | None,
        Option(metavar="DATE", help="Use the weeks that are over by then.", show_default="the data's end"),
    ] = None,
    resting: Resting = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Give each person a risk from what is known so far, for `forecast --risk`."""
    options = dict(locals())
    from longcast.api.risk import risk_predict
    from longcast.reports.risk.report import stage_table

    with terminal.progress("Scoring") as progress:
        result = risk_predict(**options, progress=progress)
    _show(result, stage_table(result.risk), out / "risk.csv")
