"""run.json: what a run was made from, so that it can be checked and repeated."""

import hashlib
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core.delay import Delay
from longcast._core.options import as_tuple
from longcast._forecasting.driven_model import NONE, DrivenModel
from longcast._forecasting.inputs.task import Task
from longcast._forecasting.model import Model
from longcast._forecasting.models.ensemble import Combination
from longcast.options.modelling import ModellingOptions
from longcast.options.recorded import FORMAT_VERSION, IN_MEMORY, file_hash

NOT_SETTINGS = ("counts", "out", "config", "progress")
LIBRARIES = (
    "longcast",
    "numpy",
    "pandas",
    "scipy",
    "numba",
    "statsforecast",
    "statsmodels",
    "scikit-learn",
    "torch",
)


@cache
def versions() -> dict[str, str]:
    """Return the versions of Python, and of the installed libraries that can move a forecast."""
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def table_hash(table: pd.DataFrame) -> str:
    """Return the SHA-256 of a table's headers and cells."""
    # Cells such as lists can't be hashed as they are.
    cells = table.set_axis(range(table.shape[1]), axis=1)
    rows = pd.util.hash_pandas_object(
        cells.astype(dict.fromkeys(cells.select_dtypes(object), str)), index=False
    )
    return hashlib.sha256(repr(list(table.columns)).encode() + rows.to_numpy().tobytes()).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, pd.DataFrame):  # it may hold person-level rows, so its content never goes in
        return f"{IN_MEMORY}{len(value):,} rows"
    if isinstance(value, Delay):
        return asdict(value)
    if isinstance(value, Model):
        return value.name
    if isinstance(value, type):
        return getattr(value, "name", value.__name__)
    if isinstance(value, Mapping):
        return {str(key): _plain(one) for key, one in value.items()}
    if isinstance(value, os.PathLike):
        return str(Path(value))
    return [_plain(one) for one in value] if isinstance(value, list | tuple) else value


def _parameters(model: Model) -> dict[str, object]:
    return {field.name: _plain(getattr(model, field.name)) for field in fields(model)}


def _objects(choices: Sequence[object]) -> Iterator[Model]:
    """Yield the models that were given as objects and not by name, with their members."""
    for model in (choice for choice in choices if isinstance(choice, Model)):
        yield model
        yield from _objects(model.members if isinstance(model, Combination) else ())


def _family(model: Model) -> str:
    """Return the name under which a variant could make this model, or nothing."""
    return getattr(type(model), "name", "") if type(model).__module__.startswith("longcast.") else ""


def _inputs(options: ModellingOptions, models: Sequence[Model]) -> Iterator[dict[str, object]]:
    named = [(name, one) for name, value in vars(options).items() for one in as_tuple(value)]
    driven = [model for model in _objects(models) if isinstance(model, DrivenModel)]
    own = [(f"{model.name}.{key}", getattr(model, key)) for model in driven for key in ("delay", "risk")]
    files = [Path(one) for _, one in own if isinstance(one, str | os.PathLike) and one != NONE]
    for path in dict.fromkeys([*options.files, *files]):
        yield {"path": str(path), "sha256": file_hash(path)}
    for name, table in (*named, *own):
        if isinstance(table, pd.DataFrame):
            yield {"path": None, "setting": name, "rows": len(table), "sha256": table_hash(table)}


def run_record(
    command: str,
    options: ModellingOptions,
    models: Sequence[Model],
    warnings: Sequence[str],
    *,
    task: Task | None = None,
    resolved: Mapping[str, object] | None = None,
    **more: object,
) -> dict[str, Any]:
    """Describe a run. `resolved` are the values that it chose for the options that were left open."""
    settings = {name: _plain(value) for name, value in vars(options).items() if name not in NOT_SETTINGS}
    named = [choice for choice in as_tuple(options.model) if isinstance(choice, str)]
    objects = list(
        _objects(
            [
                model
                for model in models
                if model.name in as_tuple(settings["model"]) and model.name not in named
            ]
        )
    )
    variants = {
        model.name: {"model": _family(model)}
        | {key: one for key, one in _parameters(model).items() if one is not None}
        for model in objects
        if _family(model)
    }
    chosen = {"counts": _plain(as_tuple(options.counts))}
    if variants:
        chosen["variants"] = _plain(options.variants | variants)
    if task:
        chosen["driver"] = list(task.archive.drivers) or [NONE]
        more["kind"] = task.kind
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "folder": str(Path.cwd()),
        "versions": versions(),
        "seed": options.seed,
        "settings": settings,
        "resolved": {**chosen, **(resolved or {})},
        "inputs": list(_inputs(options, models)),
        "models": {
            model.name: {"class": type(model).__name__, **_parameters(model)} for model in _objects(models)
        },
        "own_models": [model.name for model in objects if not _family(model)],
        **more,
        "warnings": list(warnings),
    }
