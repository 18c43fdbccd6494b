"""The options that `forecast`, `backtest` and `compare` share."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, Union

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import MAIN, CountsOptions, Option
from longcast.options.common import (
    ClusterOptions,
    DateInput,
    EarlierResult,
    Options,
    PathLike,
    SeedOption,
    TableInput,
)

if TYPE_CHECKING:
    from longcast._core.delay import Delay
    from longcast._forecasting.model import Model

MAX_HORIZON = 60

ModelChoice: TypeAlias = Union[str, "Model"]
DelayInput: TypeAlias = Union[PathLike, "Delay", EarlierResult]


def in_words(column: str) -> str:
    """Turn a header into words for a sentence: 'New COVID Patients' becomes 'new COVID patients'."""
    words = re.sub(r"\b[A-Z][a-z]+\b", lambda word: word[0].lower(), column.replace("_", " "))
    return re.sub(r"(?i)\blong covid\b", "Long COVID", re.sub(r"\bcovid\b", "COVID", words))


@dataclass(frozen=True, kw_only=True)
class ModellingOptions(ClusterOptions, SeedOption, CountsOptions, Options):
    heading = "Models and their inputs"

    counts: Annotated[
        TableInput | Sequence[TableInput], Option("Counts tables: CSV, TSV, Excel or Parquet.", "FILE")
    ] = field(default=(), kw_only=False)
    config: Annotated[PathLike | None, Option("A run file; options override it.", "FILE", heading=MAIN)] = (
        None
    )
    label: Annotated[
        str | None, Option("What the report calls the target, such as 'visits'.", "TEXT", heading=MAIN)
    ] = None
    horizon: Annotated[int, Option("How many periods to forecast.", "N", 1, MAX_HORIZON, heading=MAIN)] = 6
    simulated: Annotated[bool, Option("Say on the report that the data are simulated.", heading=MAIN)] = False
    since: Annotated[
        DateInput | None, Option("Ignore the target before this date; drivers are kept.", "DATE")
    ] = None
    incomplete: Annotated[
        int, Option("The last N periods of the target are still filling in.", "N", 0, 52)
    ] = 0
    model: Annotated[
        ModelChoice | Sequence[ModelChoice], Option("A built-in model, or a run file's variant.", "NAME")
    ] = ("default",)
    variants: Annotated[
        dict[str, dict[str, Any]],
        Option("Each variant's `model` and parameters, by name.", on_command_line=False),
    ] = field(default_factory=dict)
    risk: Annotated[TableInput | None, Option("Per-person risks from `longcast risk predict`.", "FILE")] = (
        None
    )
    delay: Annotated[DelayInput | None, Option("A fitted delay from `longcast cohort`.", "FILE")] = None
    share: Annotated[float | None, Option("The share of cases that are diagnosed, such as 0.01.", "X")] = None

    def __post_init__(self) -> None:
        if self.share is not None and not 0 < self.share <= 1:
            raise InputError(f"{option('share')} is {self.share}. Give a fraction above 0: 0.22 means 22%.")

    @property
    def files(self) -> list[Path]:
        """Every input that is a file, the variants' own included."""
        own = (variant.get(key) for variant in self.variants.values() for key in ("delay", "risk"))
        paths = [Path(path) for path in own if isinstance(path, str | os.PathLike) and path != "none"]
        return list(dict.fromkeys([*super().files, *paths]))

    @property
    def noun(self) -> str:
        """What reports call the target."""
        return self.label or (
            "new diagnoses" if self.target == CountsOptions.target else in_words(self.target)
        )

    def noun_of(self, column: str) -> str:
        """Return what reports call a series."""
        return (
            self.noun
            if column == self.target
            else "COVID-19 cases"
            if column == "covid_cases"
            else in_words(column)
        )
