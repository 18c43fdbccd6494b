"""Telling whether a run's inputs are the ones that an earlier run had."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from longcast._core.errors import InputError
from longcast.options.recorded import file_hash, files_under


class Inputs:
    """The hashes of the user's files and folders, taken before anything reads them."""

    def __init__(self, paths: Iterable[Path], out: Path) -> None:
        self._skipped = out.resolve()  # the runs may lie inside an input folder
        self._stamps = {path: self._stamp(path) for path in paths}
        self.hashes = {path: self._hash(path) for path in self._stamps}

    def _hash(self, path: Path) -> str:
        try:
            return file_hash(path, self._skipped)
        except OSError as error:
            raise InputError(
                f"{error.filename} can't be read: {error.strerror}. Check its permissions."
            ) from error

    def _stamp(self, path: Path) -> list[tuple[int, int]] | None:
        try:
            states = map(Path.stat, files_under(path, self._skipped))
            return [(state.st_size, state.st_mtime_ns) for state in states]
        except OSError:
            return None

    def fingerprint(self, *parts: object) -> str:
        """One hash of `parts`. An input's path stands for its content, so a job can move."""

        def plain(value: object) -> str:
            return self.hashes.get(value, str(value)) if isinstance(value, Path) else repr(value)

        text = json.dumps(parts, sort_keys=True, default=plain)
        return hashlib.sha256(text.encode()).hexdigest()

    def add(self, path: Path) -> Path:
        """A file that an earlier step made."""
        self.hashes[path] = self._hash(path)
        return path

    def check_still(self) -> None:
        for path, stamp in self._stamps.items():
            if self._stamp(path) != stamp:
                raise InputError(
                    f"{path} changed during the run, so it may have been read half written. "
                    "Run again once it has arrived."
                )

    def listed(self) -> list[dict[str, str]]:
        return [{"path": str(path), "sha256": digest} for path, digest in self.hashes.items()]
