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
from longcast.options.recorded import files_under
from longcast.output.folder import check_writable, seal
from longcast.output.manifest import MANIFEST, is_unedited, read_manifest, write_manifest
from longcast.scheduled.stored import RUN_NAME, UNMASKED, StoredRun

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


def sound_run(runs: Sequence[StoredRun], reading: str | None = None) -> StoredRun | None:
    """Return the run that feeds are held against, so that one which has shrunk is called out until it recovers.

    None if its counts were read another way, since they may then differ without any feed being at fault.
    """
    run = next((run for run in reversed(runs) if not run.schedule.shrunk), None)
    return run if run and reading in (None, run.schedule.reading) else None


def stored_runs(out: Path) -> list[StoredRun]:
    """Open the runs in a folder, oldest first."""
    found = filter(None, map(StoredRun.open, out.iterdir() if out.is_dir() else ()))
    return sorted(found, key=lambda run: (run.schedule.number, run.folder.name))


def check_out(out: Path) -> None:
    check_writable(out)
    if (out / LATEST).exists() and not (out / LATEST).is_symlink():
        raise InputError(f"{out / LATEST} must be a link to the newest run, and is not. Move it away.")


class RunFolders:
    """The runs of one job, held under a lock: see `locked`."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.runs = stored_runs(out)
        self.staging = out / STAGING / "run"

    @classmethod
    @contextmanager
    def locked(cls, out: Path, announce: Callable[[str], object]) -> Iterator["RunFolders"]:
        """Take the lock. The system frees the lock when its process dies, so a killed run blocks nobody."""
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

    def next_name(self, day: date) -> str:
        names = filter(None, (RUN_NAME.fullmatch(path.name) for path in self.out.iterdir()))
        taken = [int(name[2] or 1) for name in names if name[1] == day.isoformat()]
        return f"{day}_{max(taken) + 1}" if taken else day.isoformat()

    def stage(self, is_masked: bool) -> tuple[Path, Path]:
        """Make the folder for a new run, and the one for its recorded counts. Unless `is_masked`, they are one."""
        self.staging.mkdir(parents=True)
        if is_masked:
            self.staging.with_name(UNMASKED).mkdir(0o700)
        return self.staging, self.staging.with_name(UNMASKED) if is_masked else self.staging

    def publish(self, name: str) -> StoredRun:
        if (unmasked := self.staging.with_name(UNMASKED)).exists():
            _seal(unmasked, private=True)
            (self.out / UNMASKED).mkdir(0o700, exist_ok=True)
            shutil.rmtree(
                self.out / UNMASKED / name, ignore_errors=True
            )  # left by a kill, since no run has the name
            unmasked.rename(self.out / UNMASKED / name)
        _seal(self.staging)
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

    def keep_newest(self, count: int, compared: StoredRun | None) -> Iterator[str]:
        """Delete older runs, and say which could not be. One with an added or edited file stays."""
        for run in self.runs[:-count]:
            folders = [folder for folder in dict.fromkeys([run.folder, run.unmasked]) if folder.exists()]
            if run is sound_run(self.runs) or run is compared or not all(map(_is_untouched, folders)):
                continue
            try:
                (self.out / STAGING).mkdir(exist_ok=True)
                for folder in folders:
                    # Renamed first, so that a kill leaves no half of a run under its date.
                    shutil.rmtree(folder.rename(self.out / STAGING / "old"))
            except OSError as error:
                yield f"The old run {run.folder} could not be deleted: {error.strerror}."


def _seal(folder: Path, private: bool = False) -> None:
    manifest = write_manifest(folder, seal(folder, private=private), private)
    for path in (manifest, *filter(Path.is_dir, folder.rglob("*")), folder):
        _flush(path)


def _is_untouched(folder: Path) -> bool:
    names, written = (
        {path.relative_to(folder).as_posix() for path in files_under(folder)},
        read_manifest(folder),
    )
    return all(is_unedited(folder, name, written) for name in names - {MANIFEST, ".DS_Store"})


def _identity(run: StoredRun) -> bytes:
    return f"{run.folder.name} {run.record['created']}\n".encode()
