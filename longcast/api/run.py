"""The whole chain from one run file, fit to be left to a scheduler."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import pandas as pd

from longcast._core.errors import InputError
from longcast.output.folder import PathLike, output_folder
from longcast.scheduled import after
from longcast.scheduled.chain import PERSON_LEVEL, Announce, Chain
from longcast.scheduled.run_file import Plan
from longcast.scheduled.store import Store
from longcast.scheduled.stored import StoredRun, read_forecast_table
from longcast.scheduled.template import run_file_text


@dataclass(frozen=True)
class RunResult:
    folder: Path | None  # None after `check`
    is_new: bool  # False if an earlier run still stands
    headline: str
    problems: list[str]  # the command exits with 3 if there are any
    notes: list[str] = field(repr=False)

    @property
    def report_path(self) -> Path | None:
        return self.folder / "report.html" if self.folder else None

    @property
    def table(self) -> pd.DataFrame:
        """forecast.csv: the median, mean and ranges."""
        if self.folder is None:
            raise InputError("A check makes no forecast. Run without `check`.")
        return read_forecast_table(self.folder)


def run(
    run_file: PathLike = "run.toml",
    *,
    check: bool = False,
    force: bool = False,
    accept_shrunk: bool = False,
    as_of: date | str | None = None,
    out: PathLike | None = None,
    announce: Announce = lambda step: None,
) -> RunResult:
    """Make the run file's forecast in a new dated folder under its `out`, unless the newest run still stands.

    `check` only validates the file and its inputs. `force` works even if nothing has changed.
    `accept_shrunk` takes a feed that has lost data as the new normal. `as_of` replays a past day, and `out`
    overrides the file's. `announce` is told of each step as it begins.
    Bad input raises `InputError`, and leaves earlier runs as they were.
    """
    plan = Plan.read(run_file, out, as_of)
    if check:
        from longcast.scheduled import checking

        notes, problems = checking.check(plan)
        return RunResult(
            None,
            False,
            f"{run_file} is valid{', but a run would be incomplete' if problems else ''}.",
            problems,
            notes,
        )
    with Store.locked(plan.out, announce) as store:
        plan.check_follows(current := store.newest)
        inputs = plan.inputs()
        prepared = Chain(
            plan.settings, plan.place, plan.out / PERSON_LEVEL, inputs, announce, force
        ).prepare()
        stands = current and current.stands(plan.fingerprint(inputs, prepared), plan.day)
        if not (current and stands) or force or (accept_shrunk and current.schedule.shrunk):
            from longcast.scheduled.run import make_run

            announce("Forecasting")
            current, stands = make_run(plan, store, inputs, prepared, accept_shrunk), False
        # Also for a run that stands, since the process that made it may have been killed before these.
        store.point_latest_at(current)
        problems = [*current.schedule.problems, *_finish(plan, store, current, announce)]
    notes = [text for text in current.record["warnings"] if text not in problems]
    return RunResult(current.folder, not stands, current.record["headline"], problems, notes)


def _finish(plan: Plan, store: Store, current: StoredRun, announce: Announce) -> list[str]:
    settings, problems = plan.settings, []
    if current.schedule.shrunk:
        problems.append("If the feed is right as it is now, run once with --accept-shrunk.")
    if settings.after and not store.is_delivered(current):
        announce("Running the `after` command")
        if failure := after.deliver(current, settings, plan.run_file):
            problems.append(failure)
        else:
            store.mark_delivered(current)
    return [*problems, *(store.keep_newest(settings.keep_runs) if settings.keep_runs else ())]


def init(
    run_file: PathLike = "run.toml",
    *,
    counts: PathLike | Sequence[PathLike] = (),
    records: PathLike | None = None,
    out: PathLike | None = None,
) -> Path:
    """Write a commented run file, and return its path. An existing file is never replaced.

    `counts`, `records` (a folder or a database URL) and `out` are written into it, relative to the file.
    """
    path = Path(run_file)
    if path.suffix != ".toml":
        raise InputError("A run file's name ends in .toml. Name your tables with --counts or --records.")
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Edit it, or give another name.")

    def relative(given: PathLike) -> str:
        keeps = "://" in os.fspath(given) or Path(given).is_absolute()
        return os.fspath(given) if keeps else os.path.relpath(Path(given).absolute(), path.parent.resolve())

    tables = [counts] if isinstance(counts, str | os.PathLike) else counts
    own_out = "runs" if path.stem == "run" else f"{path.stem}-runs"
    text = run_file_text(
        path.name,
        list(map(relative, tables)),
        relative(records) if records else None,
        relative(out) if out else own_out,
    )
    # A database URL may hold a password.
    with output_folder(path.parent, private="://" in os.fspath(records or "")) as folder:
        (folder / path.name).write_text(text, encoding="utf-8")
    return path
