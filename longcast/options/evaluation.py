"""The options of `backtest`, `score` and `compare`."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Annotated, Literal

from longcast._core.options import MAIN, CountsOptions, Option
from longcast.options.common import DateInput, EarlierResult, Options, ProgressHook, TableInput
from longcast.options.modelling import ModelChoice, ModellingOptions

CovariateSets = Annotated[
    dict[str, tuple[str, ...]], Option("Each covariate set's columns, by name.", on_command_line=False)
]
Scale = Annotated[
    Literal["natural", "log"], Option("Score the values, or log(1 + value), on which all places weigh alike.")
]


@dataclass(frozen=True, kw_only=True)
class BacktestOptions(ModellingOptions):
    """Forecast from past origins with what was known then, and score the forecasts."""

    heading = "Origins and scores"

    first_origin: Annotated[DateInput | None, Option("The first origin.", "DATE")] = None
    last_origin: Annotated[
        DateInput | None, Option("The last origin; by default the last with an outcome.", "DATE")
    ] = None
    step: Annotated[int, Option("Periods between origins.", "N", 1, 1000)] = 1
    gap: Annotated[int, Option("Days from each origin's end to its as-of date.", "DAYS", 0, 730)] = 0
    by: Annotated[Sequence[str], Option("Also split scores.csv by horizon, location or origin.", "NAME")] = ()
    baseline: Annotated[str, Option("The model that relative WIS is scaled to.", "NAME")] = "flat"
    scale: Scale = "natural"
    model: Annotated[
        ModelChoice | Sequence[ModelChoice],
        Option(
            "A built-in model, a variant, or one of compare's. By default, default and every variant.",
            "NAME",
            heading=ModellingOptions.heading,
        ),
    ] = ()
    refit_delay: Annotated[
        bool | EarlierResult,
        Option(
            "Fit the delay anew at each origin, on a run file's records. In Python, give cohort's result."
        ),
    ] = False
    lag: Annotated[
        Sequence[int],
        Option("The lags of overall-ensemble, as in compare.", "N", 0, 104, on_command_line=False),
    ] = ()
    covariate_sets: CovariateSets = field(default_factory=dict)
    progress: ProgressHook = None


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(CountsOptions, Options):
    """Score anyone's hubverse forecasts against what happened."""

    heading = MAIN

    quantiles: Annotated[
        TableInput | Sequence[TableInput], Option("Hubverse forecasts, or a hub's or a run's folder.", "FILE")
    ] = field(kw_only=False)
    truth: Annotated[
        TableInput | Sequence[TableInput], Option("Counts, or hubverse target data.", "FILE")
    ] = ()
    by: Annotated[Sequence[str], Option("Also split scores.csv by this task column.", "NAME")] = ()
    baseline: Annotated[
        str | None, Option("The model that relative WIS is scaled to; flat by default.", "NAME")
    ] = None
    coverage: Annotated[Sequence[float], Option("Also give this interval's coverage.", "PERCENT")] = ()
    scale: Scale = "natural"
    only_target: Annotated[Sequence[str], Option("Keep only this target's forecasts.", "NAME")] = ()
    # Unlike a forecast, a score can read these two off its input.
    target: Annotated[
        str | None, Option("The outcome in a counts table; the run's own target by default.", "COLUMN")
    ] = None  # type: ignore[assignment]
    period: Annotated[
        Literal["day", "week", "month"] | None, Option("What horizons count, if the files leave it open.")
    ] = None  # type: ignore[assignment]


@dataclass(frozen=True, kw_only=True)
class CompareOptions(ModellingOptions):
    """Compare the forecasting paper's models, covariates and lags on the last six months of your counts."""

    model: Annotated[
        ModelChoice | Sequence[ModelChoice], Option("Add this model to the comparison.", "NAME")
    ] = ("default",)
    lag: Annotated[
        Sequence[int], Option("A covariate lag; the paper's 0, 3 and 6 by default.", "N", 0, 104)
    ] = ()
    covariate_sets: CovariateSets = field(default_factory=dict)
    progress: ProgressHook = None


def covariate_grid(
    options: BacktestOptions | CompareOptions,
) -> tuple[dict[str, tuple[str, ...]], Sequence[int]]:
    """Return the covariate sets and the lags, which are the paper's unless the options give their own."""
    paper = tomllib.loads(files("longcast.options").joinpath("compare.toml").read_text(encoding="utf-8"))
    return options.covariate_sets or paper["covariate_sets"], options.lag or paper["lag"]
