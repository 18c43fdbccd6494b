"""A hub's admin.json and tasks.json, in any version of their schemas."""

import json
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import pydantic

from longcast._core.errors import InputError
from longcast._core.validation import validated
from longcast.hubverse.layout import MAX_CONFIG_BYTES

ADMIN, TASKS = Path("hub-config", "admin.json"), Path("hub-config", "tasks.json")
OWN_COLUMN = "longcast_column"  # in the metadata of a target that Longcast defined

Config = TypeVar("Config")


@dataclass(frozen=True)
class Values:
    required: list[Any] | None = None
    optional: list[Any] | None = None

    @property
    def allowed(self) -> list[Any]:
        return [
            value for value in (*(self.required or ()), *(self.optional or ())) if value not in (None, "NA")
        ]


@dataclass(frozen=True)
class ValueRule:
    type: str
    minimum: float = 0
    maximum: float = float("inf")


@dataclass(frozen=True)
class SampleRule:
    type: str
    min_samples_per_task: int
    max_samples_per_task: int
    compound_taskid_set: list[str] = field(default_factory=list)
    max_length: int | None = None
    is_required: bool = False


@dataclass(frozen=True)
class OutputType:
    value: ValueRule
    output_type_id: Values = Values()
    output_type_id_params: SampleRule | None = None
    is_required: bool | None = None

    @property
    def required(self) -> bool:
        """Before version 4, a required id or the sample's own flag said so."""
        if self.is_required is not None:
            return self.is_required
        params = self.output_type_id_params
        return params.is_required if params else bool(self.output_type_id.required)


@dataclass(frozen=True)
class Target:
    target_id: str
    target_name: str = ""
    target_units: str = ""
    target_keys: dict[str, str] | None = None
    time_unit: Literal["day", "week", "month"] | None = None
    additional_metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelTask:
    task_ids: dict[str, Values]
    output_type: dict[str, OutputType]
    target_metadata: list[Target]

    def allowed(self, column: str) -> list[Any]:
        return self.task_ids.get(column, Values()).allowed


@dataclass(frozen=True)
class RelativeWindow:
    relative_to: str
    end: Annotated[int, pydantic.Field(ge=-10_000, le=10_000)]


@dataclass(frozen=True)
class FixedWindow:
    end: date


@dataclass(frozen=True)
class Round:
    round_id_from_variable: bool
    round_id: str
    model_tasks: list[ModelTask]
    submissions_due: RelativeWindow | FixedWindow
    file_format: list[str] | None = None

    def closes(self, reference: date) -> date:
        due = self.submissions_due
        return due.end if isinstance(due, FixedWindow) else reference + timedelta(days=due.end)


@dataclass(frozen=True)
class Tasks:
    rounds: list[Round]
    output_type_id_datatype: str = "auto"

    @property
    def model_tasks(self) -> list[ModelTask]:
        return [task for each in self.rounds for task in each.model_tasks]

    @property
    def has_text_ids(self) -> bool:
        """Whether readers take output_type_id for text."""
        kinds = [kind for task in self.model_tasks for kind in task.output_type.values()]
        return self.output_type_id_datatype == "character" or any(
            kind.output_type_id_params.type == "character"
            if kind.output_type_id_params
            else any(isinstance(value, str) for value in kind.output_type_id.allowed)
            for kind in kinds
        )


@dataclass(frozen=True)
class Admin:
    file_format: list[str]
    model_output_dir: Annotated[str, pydantic.Field(pattern=r"^\w[\w-]*$")] = "model-output"


def parsed(kind: type[Config], content: object, path: Path) -> Config:
    config: Config = validated(
        kind, content, f"{path} is not a hub's config: it", "Get a whole copy of the hub."
    )
    return config


def read_config(kind: type[Config], path: Path) -> Config:
    try:
        with path.open("rb") as file:
            content = json.loads(file.read(MAX_CONFIG_BYTES))
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Get a whole copy of the hub.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a hub's config: {error}. Get a whole copy of the hub.") from error
    return parsed(kind, content, path)
