"""The `longcast` program: its commands, and what becomes of errors."""

import atexit
import gc
import signal
import sys
from collections.abc import Collection
from typing import Annotated

import typer

import longcast
from longcast._core.caller import Caller, called_by
from longcast._core.errors import InputError
from longcast.cli import terminal
from longcast.cli.commands import make_command
from longcast.cli.help import GroupedCommands, GroupedOptions
from longcast.options import check, cohort, evaluation, forecast, risk, scheduled, severity, study, triage
from longcast.options.common import Options

# Under each heading of `--help`, the Python functions and their options. `risk_train` is `longcast risk train`.
COMMANDS: dict[str, dict[str, type[Options]]] = {
    "Forecast": {
        "demo": forecast.DemoOptions,
        "forecast": forecast.ForecastOptions,
        "check": check.CheckOptions,
        "init": scheduled.InitOptions,
        "run": scheduled.RunOptions,
    },
    "Prepare data": {
        "cohort": cohort.CohortOptions,
        "wearables": study.WearablesOptions,
        "simulate": forecast.SimulateOptions,
    },
    "Compare models": {
        "backtest": evaluation.BacktestOptions,
        "score": evaluation.ScoreOptions,
        "compare": evaluation.CompareOptions,
    },
    "Per person": {
        "risk_train": risk.RiskTrainOptions,
        "risk_evaluate": risk.RiskEvaluateOptions,
        "risk_predict": risk.RiskPredictOptions,
        "triage_train": triage.TriageTrainOptions,
        "triage_evaluate": triage.TriageEvaluateOptions,
        "triage_rank": triage.TriageRankOptions,
        "severity_train": severity.SeverityTrainOptions,
        "severity_evaluate": severity.SeverityEvaluateOptions,
        "severity_predict": severity.SeverityPredictOptions,
    },
}
GROUPS = {
    "risk": "Long COVID risk per person, from heart rate and symptoms.",
    "triage": "Who should get scarce tests, from resting heart rate and steps.",
    "severity": "Predict each person's PASC score in three months.",
}


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"longcast {longcast.__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Forecast Long COVID diagnoses from health records and COVID-19 counts. Start with `longcast demo`."""


def build_app(words: Collection[str] | None = None) -> typer.Typer:
    """Build the program. Options take long to set up, so only a command among the typed `words` gets them."""
    # Plain help: drawing it with Rich triples the start-up time.
    app = typer.Typer(
        cls=GroupedCommands,
        callback=_program,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    groups = {"": app}
    for heading, functions in COMMANDS.items():
        for function, kind in functions.items():
            group, _, name = function.rpartition("_")
            if group not in groups:
                groups[group] = typer.Typer(no_args_is_help=True, help=GROUPS[group])
                app.add_typer(groups[group], name=group, rich_help_panel=heading)
            groups[group].command(name, cls=GroupedOptions, rich_help_panel=heading)(
                make_command(function, kind, with_options=words is None or name in words)
            )
    return app


def main() -> None:
    # Importing pandas and matplotlib makes many objects that last. Sweeping them again and again costs 0.5 s.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Unwind when told to stop, so that unfinished files are cleared away.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        with called_by(Caller(on_command_line=True)):
            # Tab completion passes its words in the environment, and so needs every option.
            build_app(sys.argv[1:] or None)(prog_name="longcast")
    except InputError as error:
        terminal.error(str(error))
        sys.exit(terminal.BAD_INPUT)
