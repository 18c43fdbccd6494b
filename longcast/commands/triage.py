"""`longcast triage`: who should get scarce tests."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from longcast._core.options import DEFAULT_SEED
from longcast._individual.triage.settings import Cohort, Goal, ModelName, Signals, Window
from longcast.cli import terminal
from longcast.commands.options import DateOrderOption, DecimalOption, Jobs, Out, Seed

if TYPE_CHECKING:
    from longcast.api.triage import TriageFindings

app = typer.Typer()
commands = typer.Typer(
    no_args_is_help=True, help="Who should get scarce tests, from resting heart rate and steps."
)
app.add_typer(commands, name="triage")

StudyFolder = Annotated[
    Path, Argument(metavar="STUDY", help="A folder with tests, and daily or heart_rate and steps.")
]
CohortOption = Annotated[Cohort, Option(help="Everyone, those with raw readings, or those with a Fitbit's.")]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Keep tests with one value here, such as a household, in one fold."),
]
WindowEnd = Annotated[int, Option(help="The features' last day, counted back from the test.")]
WindowDays = Annotated[int, Option(help="How many days the features summarise.")]
SearchWindow = Annotated[
    bool, Option("--search-window", help="Choose those two from a grid, inside each fold.")
]
TuneFor = Annotated[Goal, Option(help="What the inner folds maximise. The paper's is recall.")]
MinReadings = Annotated[
    int | None, Option(metavar="N", help="Step-free readings that a night needs.", show_default="by device")
]


def _show(result: TriageFindings, out: Path) -> None:
    from longcast.reports.triage.report import metrics_table

    terminal.notes(result.notes)
    terminal.say(result.report.headline, bold=True)
    terminal.table(metrics_table(result.metrics))
    terminal.finish(out / "report.html")


@commands.command()
def train(
    study: StudyFolder,
    out: Out = Path("out/triage-model"),
    model: Annotated[ModelName, Option(help="The classifier.")] = "logistic",
    signals: Annotated[Signals, Option(help="What it learns from.")] = "both",
    cohort: CohortOption = "all",
    group: Group = None,
    window_end: WindowEnd = Window.end,
    window_days: WindowDays = Window.days,
    search_window: SearchWindow = False,
    tune_for: TuneFor = "pr-auc",
    min_readings: MinReadings = None,
    seed: Seed = DEFAULT_SEED,
    jobs: Jobs = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Fit a model to past tests, for `triage rank`."""
    options = dict(locals())
    from longcast.api.triage import triage_train

    with terminal.progress("Training") as progress:
        result = triage_train(**options, progress=progress)
    _show(result, out)


@commands.command()
def evaluate(
    study: StudyFolder,
    out: Out = Path("out/triage-evaluation"),
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="logistic, knn, svm, forest or xgboost. Repeatable.", show_default="all five"
        ),
    ] = None,
    cohort: CohortOption = "all",
    group: Group = None,
    window_end: WindowEnd = Window.end,
    window_days: WindowDays = Window.days,
    search_window: SearchWindow = False,
    tune_for: TuneFor = "pr-auc",
    min_readings: MinReadings = None,
    seed: Seed = DEFAULT_SEED,
    jobs: Jobs = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Compare models, signals and cohorts with testing at random."""
    options = dict(locals())
    from longcast.api.triage import triage_evaluate

    with terminal.progress("Evaluating") as progress:
        result = triage_evaluate(**options, progress=progress)
    _show(result, out)


@commands.command()
def rank(
    study: Annotated[Path, Argument(metavar="STUDY", help="A folder with daily, or heart_rate and steps.")],
    model: Annotated[Path, Option(metavar="DIR", help="The folder that `triage train` wrote.")],
    date: Annotated[
        str, Option("--date", metavar="DATE", help="The day of testing. Only earlier days are used.")
    ],
    tests: Annotated[int, Option(metavar="N", help="How many tests there are.")],
    out: Out = Path("out/triage"),
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Make the morning's list of people to test."""
    options = dict(locals())
    from longcast.api.triage import triage_rank

    result = triage_rank(**options)
    terminal.notes(result.notes)
    terminal.say(result.report.headline, bold=True)
    terminal.finish(out / "ranking.csv")
