"""The options of `init` and `run`, and the keys of a run file that only `run` uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any

from longcast._core.options import MAIN, CountsOptions, Option
from longcast.options.cohort import CohortOptions
from longcast.options.common import AnnounceHook, DateInput, Options, PathLike
from longcast.options.forecast import ForecastOptions
from longcast.options.risk import RiskPredictOptions
from longcast.options.severity import SeverityPredictOptions
from longcast.options.study import WearablesOptions

# A run file's tables, each named after the function that it calls, and which of their keys are paths.
STEPS: dict[str, type[Options]] = {
    "cohort": CohortOptions,
    "wearables": WearablesOptions,
    "risk_predict": RiskPredictOptions,
    "severity_predict": SeverityPredictOptions,
}
STEP_PATHS = ("codes", "export", "timezones", "study", "model", "backbone")

CompareWith = Annotated[
    DateInput | None, Option(("Say what changed since the run of this day, not since the last."), "DATE")
]


@dataclass(frozen=True, kw_only=True)
class ScheduleOptions(ForecastOptions):
    """A run file's keys: every option of `forecast`, and these."""

    figures: Annotated[bool, Option("Write the report's figures as PNG too, for slides.")] = True
    # `records` and `after` may hold passwords.
    records: Any = field(default=None, repr=False)  # a Path, or a database URL as text
    cohort: dict[str, Any] = field(default_factory=dict)
    wearables: dict[str, Any] = field(default_factory=dict)
    risk_predict: dict[str, Any] = field(default_factory=dict)
    severity_predict: dict[str, Any] = field(default_factory=dict)
    after: Sequence[str] = field(default=(), repr=False)
    after_timeout_seconds: Annotated[int, Option("How long `after` may take.", "N", 1, 86_400)] = 600
    compare_with: CompareWith = None
    keep_runs: Annotated[int | None, Option("How many runs to keep.", "N", 1, 100_000)] = None

    def for_forecast(self, **changes: Any) -> ForecastOptions:
        own = {key.name: getattr(self, key.name) for key in fields(ForecastOptions)}
        return replace(ForecastOptions(**own), out=None, config=None, **changes)


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """Do the whole chain from a run file, into a dated folder. Made for cron."""

    needs_out = False

    run_file: Annotated[PathLike, Option("From `longcast init`.", "RUN.toml")] = field(
        default="run.toml", kw_only=False
    )
    out: Annotated[PathLike | None, Option("Keep the runs here, not in the file's `out`.", "DIR")] = None
    check: Annotated[bool, Option("Validate the file and its inputs, and stop.")] = False
    force: Annotated[bool, Option("Make a new run even if nothing has changed.")] = False
    accept_shrunk: Annotated[bool, Option("A feed that has lost data is right as it is now.")] = False
    as_of: Annotated[DateInput | None, Option("Replay the run of this past day.", "DATE")] = None
    compare_with: CompareWith = None
    verbose: Annotated[bool, Option("Have the command speak even when there is no terminal.")] = False
    announce: AnnounceHook = None


@dataclass(frozen=True, kw_only=True)
class InitOptions(CountsOptions, Options):
    """Look at your files, and write a commented run file for `longcast run`."""

    heading = MAIN
    needs_out = False

    run_file: Annotated[PathLike, Option("The file to write.", "RUN.toml")] = field(
        default="run.toml", kw_only=False
    )
    counts: Annotated[PathLike | Sequence[PathLike], Option("A counts table.", "FILE")] = ()
    records: Annotated[
        PathLike | None, Option("Health records, as a folder or a database URL.", "RECORDS")
    ] = None
    out: Annotated[PathLike | None, Option("Where the runs will go; `runs` by default.", "DIR")] = None
