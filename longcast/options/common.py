"""What the options of every command are made of.

A command's options are one frozen dataclass. Its fields become the Python function's parameters, the command's
flags and the keys of a run file. Its docstring is the command's line in `--help`.
"""

import datetime
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Protocol,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    runtime_checkable,
)

from longcast._core.options import DEFAULT_SEED, MAIN, Option, Progress, Workers, as_tuple

if TYPE_CHECKING:
    from pandas import DataFrame


@runtime_checkable
class EarlierResult(Protocol):
    """The result of one function, given as the input of another."""

    def as_input(self, name: str) -> object: ...


PathLike: TypeAlias = str | os.PathLike[str]
TableInput: TypeAlias = Union[PathLike, "DataFrame", EarlierResult]
DateInput: TypeAlias = str | datetime.date

Seed = Annotated[int, Option("The same seed and input give the same numbers.", "N")]
ProgressHook = Annotated[
    Progress | None, Option("Called with how much is done, and of how much.", on_command_line=False)
]
AnnounceHook = Annotated[
    Callable[[str], object] | None,
    Option("Called with each step's name as it begins.", on_command_line=False),
]


@dataclass(frozen=True, kw_only=True)
class Options:
    heading: ClassVar[str] = MAIN  # in `--help`, of the fields that a class declares
    default_out: ClassVar[str | None] = None  # the command's; from Python, nothing is written without `out`
    needs_out: ClassVar[bool] = True

    out: Annotated[PathLike | None, Option("The folder to write to.", "DIR")] = None

    @property
    def files(self) -> list[Path]:
        """Every input that is a file."""
        given = (as_tuple(getattr(self, spec.name)) for spec in specs(type(self)).values() if spec.is_file)
        return [Path(value) for values in given for value in values if isinstance(value, str | os.PathLike)]


@dataclass(frozen=True, kw_only=True)
class SeedOption:
    seed: Seed = DEFAULT_SEED


@dataclass(frozen=True, kw_only=True)
class JobsOption:
    jobs: Annotated[int | None, Option("Processes for long work; one per core by default.", "N", 1, 1024)] = (
        None
    )

    @property
    def workers(self) -> Workers:
        return Workers(self.jobs)


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(JobsOption):
    scheduler: Annotated[str | None, Option("Run on this Dask cluster.", "ADDRESS")] = None

    @property
    def workers(self) -> Workers:
        return Workers(self.jobs, self.scheduler)


@dataclass(frozen=True, kw_only=True)
class OptionSpec:
    """One field of an options class, taken apart."""

    name: str
    hint: Any
    default: object  # `inspect.Parameter.empty` if it is required
    option: Option
    heading: str | None
    is_positional: bool

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def is_repeatable(self) -> bool:
        return any(get_origin(member) is Sequence for member in _members(self.hint))

    @property
    def is_file(self) -> bool:
        return self.option.metavar == "FILE" and self.name != "config"

    @property
    def bounds(self) -> str | None:
        low, high = self.option.low, self.option.high
        return None if low is None else f"at least {low:,}" if high is None else f"from {low:,} to {high:,}"

    @property
    def description(self) -> str:
        """The option's text, with its range."""
        return f"{self.option.text} {self.bounds.capitalize()}." if self.bounds else self.option.text

    @property
    def kinds(self) -> list[Any]:
        """The types that one value may have."""
        inner = (get_args(one)[0] if get_origin(one) is Sequence else one for one in _members(self.hint))
        return list(dict.fromkeys(kind for one in inner for kind in _members(one)))


def _members(hint: Any) -> Iterator[Any]:
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    return (member for member in members if member is not NoneType)


def specs(kind: type) -> dict[str, OptionSpec]:
    """Describe each field of a dataclass, the positional ones first and then by heading."""
    found = []
    for field in fields(kind):
        hint, option = (
            get_args(field.type) if get_origin(field.type) is Annotated else (field.type, Option(""))
        )
        owner = next(base for base in kind.__mro__ if field.name in inspect.get_annotations(base))
        default = field.default if field.default_factory is MISSING else field.default_factory()
        found.append(
            OptionSpec(
                name=field.name,
                hint=hint,
                default=inspect.Parameter.empty if default is MISSING else default,
                option=option,
                heading=option.heading or getattr(owner, "heading", None),
                is_positional=not field.kw_only,
            )
        )
    headings = list(dict.fromkeys([MAIN, *(spec.heading for spec in found if spec.heading), None]))
    found.sort(key=lambda spec: (not spec.is_positional, headings.index(spec.heading)))
    return {spec.name: spec for spec in found}
