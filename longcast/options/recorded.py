"""Turn a run.json back into the options that made it, once its inputs prove to be the same."""

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from longcast._core.caller import option
from longcast._core.delay import Delay
from longcast._core.errors import InputError, listing
from longcast._core.options import as_tuple
from longcast._core.validation import validated

FORMAT_VERSION = 1
IN_MEMORY = "a table of "  # how a DataFrame's stand-in begins
# These say where a run went, and a replay must not write there again.
NOT_REPLAYED = ("out", "config", "jobs", "scheduler")


def files_under(path: Path, skipped: Path | None = None) -> list[Path]:
    """Return the file itself, or the files in a folder, less those in the folder `skipped`."""
    found = [] if path.is_dir() else [path]
    for folder, inner, names in os.walk(path, followlinks=True):
        inner[:] = [name for name in inner if Path(folder, name).resolve() != skipped]
        found += filter(Path.is_file, (Path(folder, name) for name in names))
    return sorted(found)


def file_hash(path: Path, skipped: Path | None = None) -> str:
    """Return the SHA-256 of a file, or of the files in a folder."""
    if path.is_dir():
        inner = (f"{file.relative_to(path)} {file_hash(file)}" for file in files_under(path, skipped))
        return hashlib.sha256(os.fsencode("\n".join(inner))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def recorded_options(path: Path, given: Collection[str] = ()) -> dict[str, Any]:
    """Return a run's settings, but for those that the caller has `given` anew."""
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {record['format_version']!r}. Upgrade Longcast to replay it."
            )
        return _options(record, path, given)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not the run.json of a run ({error!r}). Check the path.") from error


def _options(record: Mapping[str, Any], path: Path, given: Collection[str]) -> dict[str, Any]:
    hashes = {one["path"]: one["sha256"] for one in record["inputs"] if one["path"]}
    settings = record["settings"] | record.get("resolved", {})
    if "counts" not in settings:  # the first release lists them only among the inputs
        named = [str(Path(str(one))) for value in settings.values() for one in as_tuple(value)]
        settings["counts"] = [name for name in hashes if name not in named] or [IN_MEMORY]
    if record.get("own_models") and "model" not in given:
        raise InputError(
            f"{path}: {listing(record['own_models'])} came from Python code. Give {option('model')} again."
        )

    def restored(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [restored(name, one) for one in value]
        if isinstance(value, dict):
            return {key: restored(name, one) for key, one in value.items()}
        if isinstance(value, str) and value.startswith(IN_MEMORY):
            raise InputError(
                f"{path}: a table in {name} was in memory, and is not stored. Give {option(name)} again."
            )
        if not (isinstance(value, str) and str(Path(value)) in hashes):
            return value
        places = (Path(record.get("folder", ""), value), Path(value), path.parent / Path(value).name)
        if same := next(
            (file for file in places if file.exists() and file_hash(file) == hashes[str(Path(value))]), None
        ):
            return same
        raise InputError(
            f"{path}: {value} is missing, or has changed since that run. Restore it, or give {option(name)} again to "
            "use another file."
        )

    options = {
        name: restored(name, value)
        for name, value in settings.items()
        if value is not None and name not in (*given, *NOT_REPLAYED) and not name.startswith("hub")
    }
    if isinstance(options.get("delay"), dict):
        options["delay"] = validated(Delay, options["delay"], str(path), f"Give {option('delay')} again.")
    return options
