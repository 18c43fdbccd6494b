"""`longcast severity`: the PASC score three months ahead."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from longcast._core.options import DEFAULT_SEED
from longcast._individual.severity.settings import (
    DEFAULT_BACKBONE,
    DEFAULT_INDEX,
    DEFAULT_OBJECTIVE,
    ModelName,
    Objective,
)
from longcast.cli import terminal
from longcast.commands.options import DateOrderOption, DecimalOption, Out, Seed

if TYPE_CHECKING:
    from longcast.api.severity import SeverityEvaluation

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Predict each person's PASC score in three months.")
app.add_typer(group, name="severity")

StudyFolder = Annotated[
    Path, Argument(metavar="STUDY", help="A folder with visits, and any of participants, symptoms and daily.")
]
Backbone = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="A Hugging Face model or folder, which runs on this machine; 'none' leaves the network out.",
        show_default=DEFAULT_BACKBONE,
    ),
]
IndexYear = Annotated[int, Option(metavar="YEAR", help="The RECOVER index: 2023 or 2024.")]
History = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Also use this column of participants. Repeatable.")
]
ObjectiveOption = Annotated[
    Objective, Option(help="Train the confounder head on the score (paper) or on its mean (cal).")
]
FineTune = Annotated[bool, Option("--fine-tune", help="Train the backbone too, on a GPU if there is one.")]


@contextmanager
def _stages() -> Iterator[Callable[[str, int, int], None]]:
    """One progress bar at a time."""
    with ExitStack() as stack:
        bars = {}

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                stack.close()
                bars[stage] = stack.enter_context(terminal.progress(stage))
            bars[stage](done, total)

        yield advance


def _show(result: SeverityEvaluation, out: Path) -> None:
    from longcast.reports.severity import metrics_table

    terminal.notes(result.notes)
    terminal.say(result.report.headline, bold=True)
    terminal.table(metrics_table(result.metrics))
    terminal.finish(out / "report.html")


@group.command()
def train(
    study: StudyFolder,
    out: Out = Path("out/severity-model"),
    backbone: Backbone = None,
    index: IndexYear = DEFAULT_INDEX,
    history: History = None,
    objective: ObjectiveOption = DEFAULT_OBJECTIVE,
    fine_tune: FineTune = False,
    seed: Seed = DEFAULT_SEED,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Compare the network, XGBoost and the last score on five splits, and save them."""
    options = dict(locals())
    from longcast.api.severity import severity_train

    with _stages() as progress:
        result = severity_train(**options, progress=progress)
    _show(result, out)


@group.command()
def evaluate(
    study: StudyFolder,
    out: Out = Path("out/severity-evaluation"),
    model: Annotated[Path | None, Option(help="Test this trained model, on people new to it.")] = None,
    backbone: Backbone = None,
    index: IndexYear = DEFAULT_INDEX,
    history: History = None,
    objective: ObjectiveOption = DEFAULT_OBJECTIVE,
    fine_tune: FineTune = False,
    seed: Seed = DEFAULT_SEED,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Compare the models on five splits without saving them, or test a trained one."""
    options = dict(locals())
    from longcast.api.severity import severity_evaluate

    with _stages() as progress:
        result = severity_evaluate(**options, progress=progress)
    _show(result, out)


@group.command()
def predict(
    study: StudyFolder,
    model: Annotated[Path, Option(help="The folder that `train` wrote.")],
    out: Out = Path("out/severity"),
    use: Annotated[
        ModelName | None, Option(help="The model to use.", show_default="the best in validation")
    ] = None,
    as_of: Annotated[str | None, Option(metavar="DATE", help="Ignore visits after this day.")] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="Where the backbone is, if it has moved.")
    ] = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Each person's score three months after their latest visit, with a 90% interval."""
    options = dict(locals())
    from longcast.api.severity import severity_predict
    from longcast.reports.forecast.severity_share import share_sentence
    from longcast.reports.formatting import counted

    with _stages() as progress:
        result = severity_predict(**options, progress=progress)
    terminal.notes(result.notes)
    why = "as asked" if use else "which did best in validation"
    terminal.say(
        f"Scored {counted(len(result.severity), 'person', 'people')} with {result.model}, {why}.", bold=True
    )
    if sentence := share_sentence(result.share):
        terminal.say(sentence)
    if len(result.unscored):
        terminal.say(
            f"No scored visit: {counted(len(result.unscored), 'person', 'people')}, in unscored.csv."
        )
    terminal.finish(out / "severity.csv")
