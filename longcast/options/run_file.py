"""Read a run file, and combine its keys with a caller's own options."""

import io
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from longcast._core.caller import set_in_run_file
from longcast._core.errors import InputError
from longcast._core.options import as_tuple
from longcast._core.tables import expand_wildcards
from longcast._core.tables.text import encoding_of
from longcast.options.common import OptionSpec, PathLike, specs
from longcast.options.evaluation import BacktestOptions, CompareOptions
from longcast.options.modelling import ModellingOptions
from longcast.options.recorded import recorded_options
from longcast.options.scheduled import STEP_PATHS, STEPS, ScheduleOptions
from longcast.options.validation import check_keys, checked, checked_values

Chosen = TypeVar("Chosen")

MAX_RUN_FILE_BYTES = 1 << 20
MAX_KEY_PARTS = 100  # the parser's time and memory grow with their square


def run_file_keys() -> dict[str, OptionSpec]:
    """Return every key that a run file may hold."""
    every = specs(ScheduleOptions) | specs(BacktestOptions) | specs(CompareOptions)
    return {name: spec for name, spec in every.items() if name not in ("config", "progress")}


def options_from(kind: type[Chosen], given: Mapping[str, Any]) -> tuple[Chosen, set[str]]:
    """Check a caller's options, filled in from their run file `config`. Also return the keys that it set."""
    known = specs(kind)
    given = {name: value for name, value in given.items() if value is not None or name not in known}
    stored = read_run_file(given["config"], given) if "config" in given.keys() & known else {}
    stored = {key: value for key, value in stored.items() if key in known and key not in given}
    with set_in_run_file(stored):
        values = checked_values(kind, stored, str(given.get("config"))) | given
        if issubclass(kind, ModellingOptions) and "counts" in values:
            values["counts"] = expand_wildcards(as_tuple(values["counts"]))
        return checked(kind, values), set(stored)


def _text_of(run_file: Path) -> str:
    with run_file.open("rb") as file:
        stored = file.read(MAX_RUN_FILE_BYTES + 1)
    if len(stored) > MAX_RUN_FILE_BYTES:
        raise InputError(f"{run_file} is over 1 MB, the limit for a run file. Check the path.")
    text = io.TextIOWrapper(io.BytesIO(stored), encoding_of(stored)).read()
    if re.search(rf"""(?:\.[\w"' \t-]+){{{MAX_KEY_PARTS}}}""", text):
        raise InputError(f"{run_file} has a key of over {MAX_KEY_PARTS} parts, the limit. Is it a run file?")
    return text


def read_run_file(path: PathLike, given: Collection[str] = ()) -> dict[str, Any]:
    """Read a run file's keys, with paths made relative to the file. One file may serve several commands.

    An earlier result's run.json serves too, for all but the options that are `given` anew.
    """
    path = Path(path)
    if _is_record(path):
        return recorded_options(path, given)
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
    paths = {name for name, spec in run_file_keys().items() if spec.option.metavar in ("FILE", "DIR")}
    for key, value in content.items():
        if key in paths and isinstance(value, list) and key != "out":
            content[key] = [_located(path, key, item) for item in value]
        elif key in paths or (key == "records" and not (isinstance(value, str) and "://" in value)):
            content[key] = _located(path, key, value)
        elif key == "variants" and isinstance(value, dict):
            content[key] = {name: _variant(path, name, table) for name, table in value.items()}
        elif key in STEPS:
            content[key] = _step_table(path, key, value)
    return content


def _is_record(path: PathLike) -> bool:
    return Path(path).suffix == ".json"


def run_file_sets(path: PathLike, *keys: str) -> bool:
    """Say whether a run file has any of these keys. A run.json names neither `out` nor a step."""
    return not _is_record(path) and not read_run_file(path).keys().isdisjoint(keys)


def _located(run_file: Path, key: str, value: object) -> Path:
    # The value is never quoted back, since a URL may hold a password.
    if not isinstance(value, str) or not value or "://" in value or "\0" in value:
        raise InputError(f"{run_file}: {key} must be a path in quotes. Only `records` may be a database URL.")
    return run_file.parent / os.path.expanduser(value)  # noqa: PTH111 - Path's own fails without a home


def _variant(run_file: Path, name: str, table: object) -> object:
    if not isinstance(table, dict):
        return table
    return table | {
        key: _located(run_file, f"variants.{name}.{key}", table[key])
        for key in ("delay", "risk")
        if isinstance(table.get(key), str) and table[key] != "none"
    }


def _step_table(run_file: Path, step: str, table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{run_file}: {step} is a table. Write [{step}] on a line, and its keys below it.")
    return {
        key: _located(run_file, f"{step}.{key}", value) if key in STEP_PATHS else value
        for key, value in table.items()
    }
