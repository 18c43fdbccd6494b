"""The files of an export, on disk or in a zip, and the limits on them."""

import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from longcast._core.errors import InputError
from longcast._core.tables.cells import check_packing

MAX_FILES = 500_000
MAX_UNPACKED_BYTES = 50 << 30


@dataclass(frozen=True)
class File:
    top: Path  # the folder that holds the export
    path: tuple[str, ...]  # the names from there down to this file, through any zip
    archive: zipfile.ZipFile | None = None
    entry: zipfile.ZipInfo | None = None

    def __str__(self) -> str:
        return "/".join([str(self.top / self.path[0]), *self.path[1:]])

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def location(self) -> Path:
        """Where it is on disk, unless it is in a zip."""
        return Path(self.top, *self.path)

    @property
    def size(self) -> int:
        return self.entry.file_size if self.entry else self.location.stat().st_size

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _reading(self):
            stream = (
                self.archive.open(self.entry) if self.archive and self.entry else self.location.open("rb")
            )
            with stream:
                yield stream

    def head(self, size: int = 1 << 16) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def copy(self, folder: Path, cut: int = 0, inserted: bytes = b"") -> Path:
        """Return a copy under a name of our own, with `inserted` after its first `cut` bytes."""
        path = folder / f"table{''.join(Path(self.name[-12:]).suffixes[-2:])}"
        with self.open() as stream, path.open("wb") as copy:
            copy.write(stream.read(cut) + inserted)
            shutil.copyfileobj(stream, copy)
        return path


@contextmanager
def _reading(file: object) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is damaged or cut short ({error}). Download it again.") from error
    except OSError as error:
        raise InputError(f"{file} can't be read: {error.strerror or error}. Check the file.") from error


def is_clutter(name: str) -> bool:
    """Return whether an operating system, an editor or an unfinished run left this."""
    return name.startswith((".", "~$", "__MACOSX")) and name not in (".", "..")


def _on_disk(path: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=fail):
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        yield from (Path(folder, name) for name in sorted(names) if not is_clutter(name))


def _in_archive(zipped: File, archive: zipfile.ZipFile) -> list[File]:
    path = zipped.location
    entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
    unpacked = sum(entry.file_size for entry in entries)
    if len(entries) > MAX_FILES:
        raise InputError(f"{path} holds over {MAX_FILES:,} files, the limit. Split it by person.")
    if unpacked > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to over 50 GB, the limit. If you trust it, unpack it yourself.")
    check_packing(path, path.stat().st_size, unpacked)
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{path} has a password. Unpack it, and name the folder.")
    # Python puts no bound on what the other methods unpack in one step.
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise InputError(f"{path} is packed by an unusual method. Unpack it, and name the folder.")
    return [
        File(zipped.top, (*zipped.path, *filter(None, re.split(r"[/\\]", entry.filename))), archive, entry)
        for entry in entries
        if not entry.is_dir() and not any(map(is_clutter, entry.filename.split("/")))
    ]


@contextmanager
def opened(paths: tuple[Path, ...], failures: list[tuple[str, str]]) -> Iterator[list[File]]:
    """Give every file at or under `paths`, in order of name. A zip stands for its contents.

    What can't be opened goes into `failures`, with the reason.
    """
    with ExitStack() as archives:
        files: list[File] = []
        for entry in paths:
            with _reading(entry):
                found = list(_on_disk(entry))
            for path in found:
                file = File(entry.parent, path.relative_to(entry.parent).parts)
                try:
                    if not path.is_file():
                        raise InputError(f"{path} is a pipe or a broken link. Put the file itself there.")
                    with _reading(path):
                        is_zip = path.suffix.lower() == ".zip"
                        files += (
                            _in_archive(file, archives.enter_context(zipfile.ZipFile(path)))
                            if is_zip
                            else [file]
                        )
                except InputError as error:
                    failures.append((str(path), str(error)))
        yield files
