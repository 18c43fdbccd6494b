"""Settings from a run file and from keywords, checked once."""

import io
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args, get_origin

import pydantic

from longcast._core.errors import InputError, suggestion
from longcast._core.options import Help
from longcast._core.tables import TableSource
from longcast._core.tables.text import encoding_of
from longcast.options.forecast import BOUNDS, Settings
from longcast.options.scheduled import RUN_BOUNDS, STEP_PATHS, STEPS, RunSettings
from longcast.output.folder import PathLike

Chosen = TypeVar("Chosen", bound=Settings)
Checked = TypeVar("Checked")

MAX_RUN_FILE_BYTES = 1 << 20
MAX_KEY_PARTS = 100  # the parser's time and memory grow with their square


@dataclass(frozen=True)
class Job(Generic[Chosen]):
    counts: list[TableSource]
    out: Path | None
    settings: Chosen

    @property
    def files(self) -> list[Path]:
        """Every input that is a file."""
        sources = list(self.counts)
        for name in _keys_with(type(self.settings), "FILE"):
            value = getattr(self.settings, name)
            sources += value if isinstance(value, tuple) else [value]
        return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def _keys_with(kind: type[Settings], *metavars: str) -> list[str]:
    return [
        field.name
        for field in fields(kind)
        if any(isinstance(note, Help) and note.metavar in metavars for note in get_args(field.type))
    ]


def _every_kind(kind: type[Settings] = Settings) -> list[type[Settings]]:
    return [kind, *(below for child in kind.__subclasses__() for below in _every_kind(child))]


def run_file_keys() -> list[str]:
    return ["counts", "out", *(field.name for kind in _every_kind() for field in fields(kind))]


def check_keys(keys: Iterable[str], known: Iterable[str], place: str) -> None:
    known = list(known)
    for key in keys:
        if key not in known:
            raise InputError(f"{place}: '{key}' is not a setting.{suggestion(key, known) or ' Remove it.'}")


def checked(kind: type[Checked], values: Mapping[str, Any], place: str) -> Checked:
    """A dataclass from users' values. One value may stand for a list of one."""
    types = {field.name: field.type for field in fields(kind)}  # type: ignore[arg-type]
    check_keys(values, types, place)
    lists = {name for name, hint in types.items() if tuple in map(get_origin, (hint, *get_args(hint)[:1]))}
    values = {
        name: (value,) if name in lists and not isinstance(value, list | tuple) else value
        for name, value in values.items()
    }
    try:
        result = pydantic.TypeAdapter(kind).validate_python(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "value_error":
            raise InputError(f"{place}: {str(first['ctx']['error']).rstrip('.')}.") from error
        name = ".".join(map(str, first["loc"]))
        raise InputError(f"{place}: {name} = {first['input']!r} won't do. {first['msg']}.") from error
    for name, value in values.items():
        if isinstance(value, bool) and not isinstance(getattr(result, name), bool):
            raise InputError(f"{place}: {name} is not a switch. Give it a value, or leave it out.")
    return result


def _text_of(run_file: Path) -> str:
    with run_file.open("rb") as file:
        stored = file.read(MAX_RUN_FILE_BYTES + 1)
    if len(stored) > MAX_RUN_FILE_BYTES:
        raise InputError(f"{run_file} is over 1 MB, the limit for a run file. Check the path.")
    text = io.TextIOWrapper(io.BytesIO(stored), encoding_of(stored)).read()
    if re.search(rf"""(?:\.[\w"' \t-]+){{{MAX_KEY_PARTS}}}""", text):
        raise InputError(f"{run_file} has a key of over {MAX_KEY_PARTS} parts, the limit. Is it a run file?")
    return text


def read_run_file(path: PathLike) -> dict[str, Any]:
    """Its keys, with paths made relative to the file. One file may serve several commands."""
    path = Path(path)
    try:
        content = tomllib.loads(_text_of(path))
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check the path.") from error
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Correct that line; text needs quotes."
        ) from error
    check_keys(content, run_file_keys(), str(path))
    if isinstance(content.get("after"), str):
        raise InputError(
            f'{path}: after is a list, with one item for each argument, such as ["cp", "{{report}}", "shared"].'
        )
    paths = {"counts", "out", *(key for kind in _every_kind() for key in _keys_with(kind, "FILE", "DIR"))}
    for key, value in content.items():
        if key in paths and isinstance(value, list) and key != "out":
            content[key] = [_located(path, key, item) for item in value]
        elif key in paths or (key == "records" and not (isinstance(value, str) and "://" in value)):
            content[key] = _located(path, key, value)
        elif key in STEPS:
            content[key] = _step_table(path, key, value)
    return content


def _located(run_file: Path, key: str, value: object) -> Path:
    # The value is never quoted back, since a URL may hold a password.
    if not isinstance(value, str) or not value or "://" in value or "\0" in value:
        raise InputError(f"{run_file}: {key} must be a path in quotes. Only `records` may be a database URL.")
    return run_file.parent / os.path.expanduser(value)  # noqa: PTH111 - Path's own fails without a home


def _step_table(run_file: Path, step: str, table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{run_file}: {step} is a table. Write [{step}] on a line, and its keys below it.")
    return {
        key: _located(run_file, f"{step}.{key}", value) if key in STEP_PATHS else value
        for key, value in table.items()
    }


def _check_ranges(settings: Settings, place: str) -> None:
    for name, (low, high) in (BOUNDS | RUN_BOUNDS).items():
        if (value := getattr(settings, name, None)) is not None and not low <= value <= high:
            shown = name if name in RUN_BOUNDS else f"--{name}"
            raise InputError(f"{place}: {shown} is {value}. It must be from {low} to {high}.")
    if settings.share is not None and not 0 < settings.share <= 1:
        raise InputError(f"{place}: --share is {settings.share}. Give a fraction above 0: 0.22 means 22%.")


def job_from(
    kind: type[Chosen],
    counts: object,
    out: PathLike | None,
    config: PathLike | None,
    options: Mapping[str, Any],
) -> Job[Chosen]:
    """Keywords override the run file."""
    stored = read_run_file(config) if config else {}
    own = {field.name for field in fields(kind)}
    values = {key: value for key, value in stored.items() if key in own}
    values |= {key: value for key, value in options.items() if value is not None or key not in own}
    place = str(config or "Options")
    settings = checked(kind, values, place)
    _check_ranges(settings, place)
    sources = stored.get("counts", []) if counts is None else counts
    out = out or stored.get("out")
    job = Job(
        list(sources) if isinstance(sources, list | tuple) else [sources],
        Path(out) if out else None,
        settings,
    )
    if kind is RunSettings or not stored.keys() & {"records", *STEPS}:
        return job
    from longcast.scheduled.chain import prepared_in_memory

    chain = job_from(RunSettings, None, None, config, {}).settings
    # Counts that were named outright take the place of the records.
    return prepared_in_memory(
        job, chain if counts is None else replace(chain, records=None, cohort={}), place
    )
