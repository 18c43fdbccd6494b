"""One new run: the forecast, what is known from earlier runs, and the folder."""

import json
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

from longcast._core.counts import Counts
from longcast._core.errors import InputError
from longcast._core.notices import Level, Notices
from longcast._forecasting.issued import Issued
from longcast.options.forecast import ForecastOptions
from longcast.output.folder import write_csv, write_json
from longcast.output.run_record import files_under
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.reports.forecast.changes import changes_section, no_comparison
from longcast.reports.forecast.changes_issued import issued_section
from longcast.reports.page import Section
from longcast.scheduled import feeds, outcomes
from longcast.scheduled.chain import Prepared
from longcast.scheduled.changes import changes_since
from longcast.scheduled.inputs import Inputs
from longcast.scheduled.run_file import RunFile
from longcast.scheduled.store import RunFolders, expected_locations
from longcast.scheduled.stored import Schedule, StoredRun, write_for_later

# The cohort's files that hold no person's row.
COHORT_FILES = ("report.html", "counts.csv", "delay.json", "exclusions.csv")


@dataclass
class _Past:
    """Earlier runs, as far as they can be read. A damaged one must not stop every later run."""

    runs: Sequence[StoredRun]
    _counts: dict[Path, Counts | None] = field(default_factory=dict)

    def counts(self, run: StoredRun) -> Counts | None:
        if run.folder not in self._counts:
            self._counts[run.folder] = None
            with suppress(InputError):
                self._counts[run.folder] = run.counts()
        return self._counts[run.folder]

    def issued(self) -> list[Issued]:
        for run in reversed(self.runs):
            with suppress(InputError):
                return run.issued()
        return []


class MadeForecast(Protocol):
    """What a run needs of the result of `forecast`."""

    run: ForecastRun
    plan: Plan
    notices: Notices
    sections: Sequence[Section]

    @property
    def record(self) -> dict[str, Any]: ...

    def write_files(self, folder: Path) -> None: ...


Forecaster = Callable[[ForecastOptions, Sequence[str]], MadeForecast]


def make_run(
    job: RunFile, store: RunFolders, inputs: Inputs, prepared: Prepared, accept: bool, forecast: Forecaster
) -> StoredRun:
    options, past, folder = job.forecast_options(prepared), _Past(store.runs), store.staging
    expected = () if accept else expected_locations(store.runs, job.reading(inputs))
    result = forecast(options, expected)
    current, issued, earlier = result.run, outcomes.issued_now(result.run), past.issued()
    predictions = feeds.prediction_dates(current.task, options)
    ages = feeds.ages_of(current.task, current.panel, predictions, job.settings, job.place)
    losses = [] if accept else _losses(current, store.last_sound, past, job.reading(inputs))
    own_problems = [*feeds.stale(ages, job.day), *losses, *prepared.problems]

    record = result.record
    record |= {
        "command": "run",
        "as_of": job.day,
        "inputs": inputs.listed(),
        "ages": list(map(asdict, ages)),
    }
    record["settings"] |= job.own_settings()
    banners = [
        *own_problems,
        *prepared.cautions,
        *feeds.stale_lists(current, result.plan, record, past.runs, job.day),
    ]
    record["warnings"] = [*banners, *record["warnings"]]

    folder.mkdir(parents=True)
    sections = [_changes(current, record, past, folder), _outcomes(current, earlier, folder)]
    problems = [*own_problems, *result.notices.problems, *result.notices.texts(Level.FEED)]
    result.notices[:0] = Notices().banner(*banners)
    result.sections = list(filter(None, sections))
    inputs.check_still()
    result.write_files(folder)
    write_for_later(folder, current.panel.counts, outcomes.remembered(earlier, issued))
    if prepared.cohort_folder:
        _copy_cohort(prepared.cohort_folder, folder / "cohort")
    schedule = Schedule(
        store.next_name(job.day),
        store.newest.schedule.number + 1 if store.newest else 1,
        os.path.relpath(job.run_file, job.out),
        job.fingerprint(inputs, prepared),
        job.reading(inputs),
        feeds.holds_through(current, result.plan, ages, predictions, job.day),
        issued,
        list(current.panel.counts.series),
        problems,
        bool(losses),
        [path.relative_to(folder).as_posix() for path in files_under(folder)],
    )
    written = json.loads((folder / "run.json").read_bytes())
    write_json(written | {"schedule": asdict(schedule)}, folder / "run.json")
    return store.publish(schedule.name)


def _losses(current: ForecastRun, sound: StoredRun | None, past: _Past, reading: str) -> list[str]:
    if not (sound and sound.schedule.reading == reading and (then := past.counts(sound))):
        return []
    if then.periods.freq != current.panel.counts.periods.freq:
        return []
    return feeds.losses(current, then, sound.schedule.forecast.as_of)


def _changes(current: ForecastRun, record: dict[str, Any], past: _Past, folder: Path) -> Section | None:
    if not past.runs:
        return None
    last = past.runs[-1]
    if not outcomes.comparable(last.schedule.forecast, outcomes.issued_now(current)):
        return no_comparison("The last run forecast another series, or by another period.")
    if not (then := past.counts(last)):
        return no_comparison(f"The last run’s counts, in {last.folder.name}, can’t be read.")
    changes = changes_since(last, then, current, record)
    write_csv(changes.revisions, folder / "revisions.csv")
    return changes_section(changes, current)


def _outcomes(current: ForecastRun, earlier: Sequence[Issued], folder: Path) -> Section | None:
    table = outcomes.outcome_table(earlier, current)
    write_csv(table, folder / "outcomes.csv")
    return issued_section(table, current) if earlier and current.task.archive.target else None


def _copy_cohort(source: Path, destination: Path) -> None:
    destination.mkdir()
    for name in COHORT_FILES:
        if (source / name).exists():
            shutil.copyfile(source / name, destination / name)
