"""The options that the commands on a study's people share, and those of `wearables`, which makes a study."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeAlias

from longcast._core.options import Option, ParseOptions
from longcast.options.common import EarlierResult, JobsOption, Options, PathLike, ProgressHook, TableInput


class TrainedModel(Protocol):
    """The `model` of a training result."""

    kind: ClassVar[str]

    def saved(self) -> Any: ...

    @classmethod
    def load(cls, folder: PathLike) -> Self: ...


StudyInput: TypeAlias = PathLike | Mapping[str, TableInput] | EarlierResult
ModelInput: TypeAlias = PathLike | EarlierResult | TrainedModel


@dataclass(frozen=True, kw_only=True)
class StudyOptions(ParseOptions, Options):
    heading = Options.heading

    study: Annotated[
        StudyInput,
        Option("A folder of the study's tables; in Python, also a mapping of them by name.", "DIR"),
    ] = field(kw_only=False)

    @property
    def files(self) -> list[Path]:
        tables = self.study.values() if isinstance(self.study, Mapping) else ()
        return [Path(table) for table in tables if isinstance(table, str | os.PathLike)]


@dataclass(frozen=True, kw_only=True)
class PredictionOptions(StudyOptions):
    model: Annotated[ModelInput, Option("The folder that `train` wrote.", "DIR")]


@dataclass(frozen=True, kw_only=True)
class WearablesOptions(JobsOption, ParseOptions, Options):
    """Turn device exports into the study's heart rate, steps and daily tables.

    Reads Apple Health (zip or XML), Fitbit (Takeout JSON and CSV, Web API, Fitabase), Garmin (an account's
    export, Health API JSON), and the tables of MyPHD, All of Us and Welltory.
    """

    heading = Options.heading
    default_out = "study"

    export: Annotated[PathLike, Option("One person's export, or a folder with one per person.", "FILE")] = (
        field(kw_only=False)
    )
    person: Annotated[str | int | None, Option("Whose the export is, or whom to pick from it.", "ID")] = None
    timezone: Annotated[
        str | None, Option("The wearers' zone, like Europe/London. Exports in UTC need it.", "ZONE")
    ] = None
    timezones: Annotated[
        TableInput | None, Option("A table of person_id and timezone, for those who live elsewhere.", "FILE")
    ] = None
    progress: ProgressHook = None
