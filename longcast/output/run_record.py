"""run.json: what a run was made from, so that it can be checked and repeated."""

import hashlib
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._forecasting.model import Model
from longcast.options.modelling import ModellingOptions

FORMAT_VERSION = 1
NOT_SETTINGS = ("counts", "out", "config", "progress")
LIBRARIES = ("longcast", "numpy", "pandas")


def files_under(path: Path, skipped: Path | None = None) -> list[Path]:
    """The file itself, or the files in a folder, less those in the folder `skipped`."""
    found = [] if path.is_dir() else [path]
    for folder, inner, names in os.walk(path, followlinks=True):
        inner[:] = [name for name in inner if Path(folder, name).resolve() != skipped]
        found += filter(Path.is_file, (Path(folder, name) for name in names))
    return sorted(found)


def file_hash(path: Path, skipped: Path | None = None) -> str:
    """SHA-256 of a file, or of the files in a folder."""
    if path.is_dir():
        inner = (f"{file.relative_to(path)} {file_hash(file)}" for file in files_under(path, skipped))
        return hashlib.sha256(os.fsencode("\n".join(inner))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}


def _plain(value: object) -> object:
    # A table may hold person-level rows, so its content never goes in.
    if isinstance(value, pd.DataFrame):
        return f"a table of {len(value):,} rows"
    if isinstance(value, tuple):
        return [item.name if isinstance(item, Model) else item for item in value]
    return value


def run_record(
    command: str, options: ModellingOptions, models: Iterable[Model], warnings: Sequence[str], **more: object
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "seed": options.seed,
        "settings": {
            name: _plain(value) for name, value in vars(options).items() if name not in NOT_SETTINGS
        },
        "inputs": [{"path": str(path), "sha256": file_hash(path)} for path in options.files],
        "models": {model.name: {"class": type(model).__name__, **asdict(model)} for model in models},
        **more,
        "warnings": list(warnings),
    }
