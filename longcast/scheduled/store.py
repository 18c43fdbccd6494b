"""The folder that holds a job's runs.

A run is written under a hidden name, flushed to disk and renamed; only then does the link `latest` move.
So whatever stops the process, each dated folder is whole.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from filelock import FileLock, Timeout

from longcast._core.errors import InputError
from longcast.output.folder import check_writable, seal
from longcast.output.manifest import MANIFEST, is_unedited, read_manifest, write_manifest
from longcast.output.run_record import files_under
from longcast.scheduled.stored import RUN_NAME, StoredRun

LATEST = "latest"
WAIT_SECONDS = 3600
# Whatever lies under these names is ours, and is cleared by the next run.
LOCK, STAGING, DELIVERED = ".longcast-lock", ".longcast-unfinished", ".longcast-delivered"


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def last_sound(runs: Sequence[StoredRun]) -> StoredRun | None:
    """The run that feeds are held against. A feed that has shrunk stays called out until it recovers."""
    return next((run for run in reversed(runs) if not run.schedule.shrunk), None)


def expected_locations(runs: Sequence[StoredRun], reading: str) -> Sequence[str]:
    sound = last_sound(runs)
    return sound.schedule.forecast.locations if sound and sound.schedule.reading == reading else ()


def stored_runs(out: Path) -> list[StoredRun]:
    """Oldest first."""
    found = filter(None, map(StoredRun.open, out.iterdir() if out.is_dir() else ()))
    return sorted(found, key=lambda run: (run.schedule.number, run.folder.name))


def check_out(out: Path) -> None:
    check_writable(out)
    if (out / LATEST).exists() and not (out / LATEST).is_symlink():
        raise InputError(f"{out / LATEST} must be a link to the newest run, and is not. Move it away.")


class RunFolders:
    """Only to be had from `locked`."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.runs = stored_runs(out)
        self.staging = out / STAGING / "run"

    @classmethod
    @contextmanager
    def locked(cls, out: Path, announce: Callable[[str], object]) -> Iterator["RunFolders"]:
        """The system frees the lock when its process dies, so a killed run blocks nobody."""
        try:
            out.mkdir(parents=True, exist_ok=True)
            lock = FileLock(out / LOCK)
            try:
                held = lock.acquire(timeout=0)
            except Timeout:
                announce("Waiting for another run of this job")
                held = lock.acquire(timeout=WAIT_SECONDS)
            with held:
                shutil.rmtree(out / STAGING, ignore_errors=True)
                try:
                    yield cls(out)
                finally:
                    shutil.rmtree(out / STAGING, ignore_errors=True)
        except Timeout as error:
            raise InputError(
                f"Another run has been working in {out} for over an hour. Wait for it, or end it."
            ) from error
        except OSError as error:
            raise InputError(
                f"Can't write to {out}: {error.strerror or error}. Earlier runs are as they were. "
                "Free some space, or choose another `out`."
            ) from error

    @property
    def newest(self) -> StoredRun | None:
        return self.runs[-1] if self.runs else None

    @property
    def last_sound(self) -> StoredRun | None:
        return last_sound(self.runs)

    def next_name(self, day: date) -> str:
        names = filter(None, (RUN_NAME.fullmatch(path.name) for path in self.out.iterdir()))
        taken = [int(name[2] or 1) for name in names if name[1] == day.isoformat()]
        return f"{day}_{max(taken) + 1}" if taken else day.isoformat()

    def publish(self, name: str) -> StoredRun:
        manifest = write_manifest(self.staging, seal(self.staging))
        for path in (manifest, *filter(Path.is_dir, self.staging.rglob("*")), self.staging):
            _flush(path)
        run = StoredRun.open(self.staging.rename(self.out / name))
        assert run, "a run reads what it has just written"
        _flush(self.out)
        self.runs.append(run)
        return run

    def point_latest_at(self, run: StoredRun) -> None:
        latest, link = self.out / LATEST, self.out / STAGING / LATEST
        if latest.is_symlink() and str(latest.readlink()) == run.folder.name:
            return
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(run.folder.name, target_is_directory=True)
        link.replace(latest)
        _flush(self.out)

    def is_delivered(self, run: StoredRun) -> bool:
        with suppress(FileNotFoundError):
            return (self.out / DELIVERED).read_bytes() == _identity(run)
        return False

    def mark_delivered(self, run: StoredRun) -> None:
        (self.out / DELIVERED).write_bytes(_identity(run))

    def keep_newest(self, count: int) -> Iterator[str]:
        """Delete older runs, and say which could not be. One with an added or edited file stays."""
        for run in self.runs[:-count]:
            names = {path.relative_to(run.folder).as_posix() for path in files_under(run.folder)}
            written = read_manifest(run.folder)
            is_ours = all(is_unedited(run.folder, name, written) for name in names - {MANIFEST, ".DS_Store"})
            if run is self.last_sound or not is_ours:
                continue
            try:
                # Renamed first, so that a kill leaves no half of a run under its date.
                (self.out / STAGING).mkdir(exist_ok=True)
                shutil.rmtree(run.folder.rename(self.out / STAGING / run.folder.name))
            except OSError as error:
                yield f"The old run {run.folder} could not be deleted: {error.strerror}."


def _identity(run: StoredRun) -> bytes:
    return f"{run.folder.name} {run.record['created']}\n".encode()
