"""The options of `forecast`, `backtest` and `compare`, defined once.

Each field is a command-line option, a keyword of the Python function and a key of a run file. Fields
without a `Help` are not on the command line. `--help` imports this, so it imports nothing heavy.
"""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from longcast._core.options import DEFAULT_SEED, CountsOptions, Help, Workers

# From Python, a FILE may also be a DataFrame, a DATE any date, and a model a `longcast.Model`.

_RATE = r"(?i)positivity|percent|%|\b(pct|rate|prevalence)\b|\bper ?(\d|million)|waste ?water|concentration"


def in_words(column: str) -> str:
    """A header as it reads inside a sentence: 'New COVID Patients' as 'new COVID patients'."""
    return re.sub(
        r"\b(?!Long\b|Covid\b)[A-Z][a-z]+\b", lambda word: word[0].lower(), column.replace("_", " ")
    )


@dataclass(frozen=True, kw_only=True)
class Settings(CountsOptions):
    label: Annotated[str | None, Help("What the report calls the target, such as 'visits'.", "TEXT")] = None
    since: Annotated[Any, Help("Ignore the target before this date; drivers are kept.", "DATE")] = None
    incomplete: Annotated[int, Help("The last N periods of the target are still filling in.", "N")] = 0
    horizon: Annotated[int, Help("How many periods to forecast.", "N")] = 6
    model: Annotated[tuple[Any, ...], Help("A built-in model, or a run file's variant.", "NAME")] = (
        "default",
    )
    risk: Annotated[Any, Help("Per-person risks from `longcast risk predict`.", "FILE")] = None
    delay: Annotated[Any, Help("A fitted delay from `longcast cohort`.", "FILE")] = None
    share: Annotated[float | None, Help("The share of cases that are diagnosed, such as 0.01.", "X")] = None
    seed: Annotated[int, Help("The same seed and input give the same numbers.", "N")] = DEFAULT_SEED
    jobs: Annotated[int | None, Help("Processes for long work; one per core by default.", "N")] = None
    scheduler: Annotated[str | None, Help("Run on this Dask cluster.", "ADDRESS")] = None
    simulated: Annotated[bool, Help("Say on the report that the data are simulated.")] = False
    variants: dict[str, dict[str, Any]] = field(default_factory=dict)  # name to `model` and its parameters

    @property
    def workers(self) -> Workers:
        return Workers(self.jobs, self.scheduler)

    @property
    def noun(self) -> str:
        return self.label or ("new diagnoses" if self.target == Settings.target else in_words(self.target))

    @property
    def evident_rate(self) -> str | None:
        """The driver, if its name shows that it can't be summed and no option says what it is."""
        said = {name.casefold() for name in (*self.rate, *self.cumulative, *self.new_counts)}
        driver = self.driver or ""
        return (
            driver if re.search(_RATE, driver.replace("_", " ")) and driver.casefold() not in said else None
        )


@dataclass(frozen=True, kw_only=True)
class ForecastSettings(Settings):
    origin: Annotated[Any, Help("The last period whose target is used.", "DATE")] = None
    as_of: Annotated[Any, Help("Use only what was known on this day.", "DATE")] = None
    severity: Annotated[Any, Help("Predicted scores from `longcast severity predict`.", "FILE")] = None
    figures: Annotated[bool, Help("Also write the report's figures as PNG, for slides.")] = False

    hierarchy: Annotated[Any, Help("Each location's region, nation and so on.", "FILE")] = None
    strata: Annotated[tuple[str, ...], Help("Break down by this factor only, or 'none'.", "NAME")] = ()

    capacity: Annotated[Any, Help("Slots and waiting lists by location and date.", "FILE")] = None
    slots: Annotated[float | None, Help("New-patient slots per period, in all.", "N")] = None
    waiting: Annotated[float | None, Help("People on today's waiting list, in all.", "N")] = None
    referred: Annotated[float | None, Help("The share that need a slot; all by default.", "X")] = None

    caseload: Annotated[Any, Help("People affected today, by location.", "FILE")] = None
    affected: Annotated[float | None, Help("People affected today, in all.", "N")] = None
    recovery: Annotated[Any, Help("The share still affected, by months since diagnosis.", "FILE")] = None
    recovery_months: Annotated[float | None, Help("Months until half have recovered.", "X")] = None
    visit_rate: Annotated[float | None, Help("Visits per affected person per month.", "X")] = None
    counted_on: Annotated[Any, Help("The day of the waiting list and caseload, if not today.", "DATE")] = None

    scenarios: Annotated[Any, Help("Your own future cases, by scenario and date.", "FILE")] = None
    wave: Annotated[tuple[Any, ...], Help("Replay the cases of 'last-winter', or from a date.", "WHEN")] = ()
    changed_risk: Annotated[tuple[float, ...], Help("Multiply coming infections' risk by this.", "X")] = ()

    hub: Annotated[Any, Help("Submit to this hubverse hub, or start one in an empty folder.", "DIR")] = None
    hub_model: Annotated[str | None, Help("The name to submit under.", "TEAM-MODEL")] = None
    hub_round: Annotated[Any, Help("The hub's round, if not the next one due.", "DATE")] = None
    hub_target: Annotated[str | None, Help("The hub's target, if it has several.", "NAME")] = None
    hub_location: Annotated[str | None, Help("The hub's name for all locations together.", "NAME")] = None
    hub_horizon: Annotated[int | None, Help("The hub's horizon for the round's own week.", "N")] = None
    hub_task: Annotated[tuple[str, ...], Help("The value of another task column.", "NAME=VALUE")] = ()
    hub_replace: Annotated[bool, Help("Replace --hub-model's earlier file for the round.")] = False


@dataclass(frozen=True, kw_only=True)
class BacktestSettings(Settings):
    first_origin: Annotated[Any, Help("The first origin.", "DATE")] = None
    last_origin: Annotated[Any, Help("The last origin; by default the last with an outcome.", "DATE")] = None
    step: Annotated[int, Help("Periods between origins.", "N")] = 1
    gap: Annotated[int, Help("Days from each origin's end to its as-of date.", "DAYS")] = 0
    by: Annotated[tuple[str, ...], Help("Also split scores.csv by horizon, location or origin.", "NAME")] = ()
    baseline: Annotated[str, Help("The model that relative WIS is scaled to.", "NAME")] = "flat"


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Settings):
    model: Annotated[tuple[Any, ...], Help("Add this model to the comparison.", "NAME")] = ("default",)
    lag: Annotated[tuple[int, ...], Help("A covariate lag; the paper's 0, 3 and 6 by default.", "N")] = ()
    covariate_sets: dict[str, tuple[str, ...]] = field(default_factory=dict)  # name to columns


# Whole-number options, with their smallest and largest values.
BOUNDS = {"horizon": (1, 60), "incomplete": (0, 52), "jobs": (1, 1024), "step": (1, 1000), "gap": (0, 730)}
