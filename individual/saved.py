"""A model folder: a JSON manifest, plain arrays and other data files.

No library's objects are stored, so a model runs no code when opened and outlives any library's version.
"""

import hashlib
import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from longcast._core.caller import option
from longcast._core.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "model.json"
ARRAYS = "model.npz"


@dataclass(frozen=True)
class SavedModel:
    kind: str  # the command that made it: "risk", "triage" or "severity"
    trained_on: str  # in words for a report, such as "126 people, 31 of them with Long COVID"
    data_through: date | None  # the first day on which all its training data, labels included, were known
    simulated: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)  # whatever JSON can hold
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)  # numbers or fixed-width text
    files: Mapping[str, bytes] = field(default_factory=dict)  # such as XGBoost's JSON or safetensors

    def write(self, folder: Path) -> None:
        packed = io.BytesIO()
        np.savez_compressed(packed, allow_pickle=False, **self.arrays)
        files = {ARRAYS: packed.getvalue(), **self.files}
        manifest = {
            "kind": self.kind,
            "format_version": FORMAT_VERSION,
            "made_with": f"longcast {version('longcast')}",
            "trained_on": self.trained_on,
            "simulated": self.simulated,
            "data_through": self.data_through and self.data_through.isoformat(),
            "details": self.details,
            "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        }
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


@contextmanager
def opening(folder: object, kind: str) -> Iterator[None]:
    """Turn the faults of a damaged model into one message. Wrap the unpacking of `details` in it too."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"The model in {folder} is damaged ({error}). Restore it, or run `longcast {kind} train` again."
        ) from error


def refuse_other_model(out: str | os.PathLike[str] | None, kind: str) -> None:
    """Refuse to replace a model that another command made."""
    if out is None:
        return
    try:
        held = json.loads((Path(out) / MANIFEST).read_bytes())["kind"]
    except (OSError, ValueError, LookupError, TypeError):
        return
    if held != kind:
        raise InputError(
            f"{out} holds a {held} model, which would be overwritten. Choose another {option('out')}."
        )


def load_model(folder: str | os.PathLike[str], kind: str) -> SavedModel:
    folder = Path(folder)
    if folder.name == MANIFEST and folder.is_file():
        folder = folder.parent
    if not (folder / MANIFEST).is_file():
        fault = f"holds no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {fault}. Name a folder that `longcast {kind} train` wrote.")
    with opening(folder, kind):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} holds a model in format {manifest['format_version']}, and this Longcast reads up "
                f"to format {FORMAT_VERSION}. Upgrade Longcast."
            )
        if manifest["kind"] != kind:
            raise InputError(
                f"{folder} holds a {manifest['kind']} model. Name one that `longcast {kind} train` wrote."
            )
        files = {name: _checked(folder, name, digest) for name, digest in manifest["sha256"].items()}
        with np.load(io.BytesIO(files.pop(ARRAYS)), allow_pickle=False) as packed:
            arrays = dict(packed)
        through = manifest["data_through"] and date.fromisoformat(manifest["data_through"])
        return SavedModel(
            kind, manifest["trained_on"], through, manifest["simulated"], manifest["details"], arrays, files
        )


def _checked(folder: Path, name: str, digest: str) -> bytes:
    content = (folder / Path(name).name).read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise ValueError(f"{name} is not the file that was saved")
    return content
