"""Which files in a folder Longcast wrote, and nobody has edited since."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from longcast.options.recorded import file_hash
from longcast.output.first_release import first_release_files

MANIFEST = ".longcast-files.json"


@dataclass(frozen=True)
class Written:
    sha256: list[str]  # of the newest version, and of the one that it replaced
    writer: str | None  # the kind of result, whose next writing clears away the files that it no longer has


def read_manifest(folder: Path) -> dict[str, Written]:
    """Return what Longcast wrote in a folder, by relative path. A damaged manifest claims nothing."""
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())
        written = {name: Written(**entry) for name, entry in listed.items()}
    except FileNotFoundError:
        found = first_release_files(folder)
        return {
            name: Written([file_hash(folder / name)], writer) for name, writer in found if _is_inside(name)
        }
    except (ValueError, TypeError, AttributeError):
        return {}
    return {name: entry for name, entry in written.items() if _is_inside(name)}


def write_manifest(folder: Path, written: Mapping[str, Written], private: bool = False) -> Path:
    path = folder / MANIFEST
    path.touch(0o600 if private else 0o666)
    path.write_text(json.dumps({name: asdict(written[name]) for name in sorted(written)}, indent=1) + "\n")
    return path


def is_unedited(folder: Path, name: str, written: Mapping[str, Written]) -> bool:
    path = folder / name
    return name in written and path.is_file() and file_hash(path) in written[name].sha256


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts
