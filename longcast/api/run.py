"""The whole chain from one run file, fit to be left to a scheduler."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core.caller import option, set_in_run_file
from longcast._core.counts import propose_options
from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.options import CountsOptions, as_tuple
from longcast.api.result import Result
from longcast.api.signature import api_function, takes
from longcast.options.common import specs
from longcast.options.run_file import run_file_keys
from longcast.options.scheduled import InitOptions, RunOptions
from longcast.output.folder import PathLike, output_folder
from longcast.reports.page import Bullets, Report, Section
from longcast.scheduled import after, checking
from longcast.scheduled.chain import PERSON_LEVEL, Announce, Chain
from longcast.scheduled.run import make_run
from longcast.scheduled.run_file import RunFile
from longcast.scheduled.store import RunFolders
from longcast.scheduled.stored import StoredRun, read_forecast_table
from longcast.scheduled.template import run_file_text


@dataclass(kw_only=True, eq=False, repr=False)
class RunResult(Result):
    """A run in its dated folder."""

    folder: Path | None = None  # None after `check`
    is_new: bool = False  # False if an earlier run still stands
    finding: str

    def make_report(self) -> Report:
        """The run's own report is at `report_path`; this one holds its headline and notices."""
        return Report(
            "Scheduled run", self.finding, [Section("Notes", [Bullets(self.notes)])], banners=self.problems
        )

    def page(self) -> str:
        return (self.folder / "report.html").read_text("utf-8") if self.folder else super().page()

    def summary(self) -> Sequence[Section]:
        stands = self.folder and not self.is_new
        return [Section(self.headline, ["Nothing has changed, so the last report stands."] if stands else [])]

    def write_files(self, folder: Path) -> None:
        if self.folder is None:
            return super().write_files(folder)
        shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        return None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {"forecast": self.table} if self.folder else {}

    @property
    def table(self) -> pd.DataFrame:
        """forecast.csv: the median, mean and ranges."""
        if self.folder is None:
            raise InputError("A check makes no forecast. Run without `check`.")
        return read_forecast_table(self.folder)


@takes(RunOptions)
def run(options: RunOptions) -> RunResult:
    """Make the run file's forecast in a new dated folder under its `out`, unless the newest run still stands.

    Bad input raises `InputError`, and leaves earlier runs as they were.
    """
    with set_in_run_file(run_file_keys().keys() - specs(RunOptions)):
        job = RunFile.read(options)
        return _check(job) if options.check else _run(job, options)


def _check(job: RunFile) -> RunResult:
    notes, problems = checking.check(job)
    finding = f"{job.place} is valid{', but a run would be incomplete' if problems else ''}."
    return RunResult(finding=finding, notices=Notices().note(*notes).problem(*problems))


def _run(job: RunFile, options: RunOptions) -> RunResult:
    force, accept_shrunk, announce = (
        options.force,
        options.accept_shrunk,
        options.announce or (lambda step: None),
    )
    with RunFolders.locked(job.out, announce) as store:
        job.check_follows(current := store.newest)
        inputs = job.inputs()
        prepared = Chain(
            job.settings, job.place, job.out / PERSON_LEVEL, inputs, api_function, announce, force
        ).prepare()
        stands = current and current.stands(job.fingerprint(inputs, prepared), job.day)
        if not (current and stands) or force or (accept_shrunk and current.schedule.shrunk):
            from longcast.api.forecast import make_forecast

            announce("Forecasting")
            current, stands = make_run(job, store, inputs, prepared, accept_shrunk, make_forecast), False
        # Also for a run that stands, since the process that made it may have been killed before these.
        store.point_latest_at(current)
        problems = [*current.schedule.problems, *_finish(job, store, current, announce)]
    notes = [text for text in current.record["warnings"] if text not in problems]
    return RunResult(
        out=current.folder,
        folder=current.folder,
        is_new=not stands,
        finding=current.record["headline"],
        notices=Notices().note(*notes).problem(*problems),
    )


def _finish(job: RunFile, store: RunFolders, current: StoredRun, announce: Announce) -> list[str]:
    settings, problems = job.settings, []
    if current.schedule.shrunk:
        problems.append(f"If the feed is right as it is now, run once with {option('accept_shrunk')}.")
    if settings.after and not store.is_delivered(current):
        announce("Running the `after` command")
        if failure := after.deliver(current, settings, job.run_file):
            problems.append(failure)
        else:
            store.mark_delivered(current)
    if settings.keep_runs:
        problems += store.keep_newest(settings.keep_runs, job.compared_run(store.runs))
    return problems


@takes(InitOptions)
def init(options: InitOptions) -> Path:
    """Write a commented run file, and return its path. An existing file is never replaced.

    `counts`, `records` (a folder or a database URL) and `out` are written into it, relative to the file. So
    are the options that settle how the counts are read: those that you give, and those that the files suggest.
    """
    path, records, out = Path(options.run_file), options.records, options.out
    if path.suffix != ".toml":
        raise InputError(
            f"A run file's name ends in .toml. Name your tables with {option('counts')} or {option('records')}."
        )
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Edit it, or give another name.")

    def relative(given: PathLike) -> str:
        keeps = "://" in os.fspath(given) or Path(given).is_absolute()
        return os.fspath(given) if keeps else os.path.relpath(Path(given).absolute(), path.parent.resolve())

    own_out = "runs" if path.stem == "run" else f"{path.stem}-runs"
    text = run_file_text(
        path.name,
        list(map(relative, as_tuple(options.counts))),
        relative(records) if records else None,
        relative(out) if out else own_out,
        {
            key: relative(value) if specs(CountsOptions)[key].is_file else value
            for key, value in _reading(options).items()
        },
    )
    # A database URL may hold a password.
    with output_folder(
        path.parent, private="://" in os.fspath(records or ""), replaces=lambda name: False
    ) as folder:
        (folder / path.name).write_text(text, encoding="utf-8")
    return path


def _reading(options: InitOptions) -> dict[str, Any]:
    """Return the keys that say how to read the counts, so that a schedule never has to guess."""
    values = {name: getattr(options, name) for name in specs(CountsOptions)}
    given = {name: value for name, value in values.items() if value != specs(CountsOptions)[name].default}
    tables = as_tuple(options.counts)
    has_arrived = all("*" in str(table) or Path(table).exists() for table in tables)
    if options.records or not (tables and has_arrived):
        return given
    return given | propose_options(tables, CountsOptions(**values))
