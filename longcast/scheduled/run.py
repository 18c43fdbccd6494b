"""One new run: the forecast, what is known from earlier runs, and the folder."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from longcast._core.counts import Counts
from longcast._core.errors import InputError
from longcast.api.forecast import ForecastResult, work_out
from longcast.output.folder import write_csv, write_json
from longcast.output.run_record import files_under
from longcast.pipeline.run import Outlook
from longcast.reports.forecast import forecast_report
from longcast.reports.forecast.changes import changes_section, no_comparison
from longcast.reports.forecast.changes_issued import issued_section
from longcast.reports.page import Section
from longcast.scheduled import feeds, outcomes, recounts
from longcast.scheduled.chain import Prepared
from longcast.scheduled.changes import changes_since
from longcast.scheduled.inputs import Inputs
from longcast.scheduled.run_file import Plan
from longcast.scheduled.store import Store, expected_locations
from longcast.scheduled.stored import Issued, Schedule, StoredRun, write_for_later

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


def make_run(plan: Plan, store: Store, inputs: Inputs, prepared: Prepared, accept: bool) -> StoredRun:
    job, past, folder = plan.forecast_job(prepared), _Past(store.runs), store.staging
    expected = () if accept else expected_locations(store.runs, plan.reading(inputs))
    result = ForecastResult(work_out(job, expected))
    outlook, issued, earlier = result.outlook, outcomes.issued_now(result.outlook), past.issued()
    predictions = feeds.prediction_dates(outlook.task, job.settings)
    ages = feeds.ages_of(outlook.task, outlook.panel, predictions, plan.settings, plan.place)
    losses = [] if accept else _losses(outlook, store.last_sound, past, plan.reading(inputs))
    own_problems = [*feeds.stale(ages, plan.day), *losses, *prepared.problems]

    record = result.record()
    record |= {
        "command": "run",
        "as_of": plan.day,
        "inputs": inputs.listed(),
        "ages": list(map(asdict, ages)),
    }
    record["settings"] |= plan.own_settings()
    banners = [*own_problems, *prepared.cautions, *recounts.forgotten(outlook, record, past.runs, plan.day)]
    record["warnings"] = [*banners, *record["warnings"]]

    folder.mkdir(parents=True)
    sections = [_changes(outlook, record, past, folder), _outcomes(outlook, earlier, folder)]
    report = forecast_report(outlook, banners, list(filter(None, sections)))
    inputs.check_still()
    result.write_files(folder, report, record)
    write_for_later(folder, outlook.panel.counts, outcomes.remembered(earlier, issued))
    if prepared.cohort_folder:
        _copy_cohort(prepared.cohort_folder, folder / "cohort")
    schedule = Schedule(
        store.next_name(plan.day),
        store.newest.schedule.number + 1 if store.newest else 1,
        os.path.relpath(plan.run_file, plan.out),
        plan.fingerprint(inputs, prepared),
        plan.reading(inputs),
        feeds.holds_through(outlook, ages, predictions, plan.day),
        issued,
        list(outlook.panel.counts.series),
        [*own_problems, *result.problems, *outlook.panel.alerts],
        bool(losses),
        [path.relative_to(folder).as_posix() for path in files_under(folder)],
    )
    written = json.loads((folder / "run.json").read_bytes())
    write_json(written | {"schedule": asdict(schedule)}, folder / "run.json")
    return store.publish(schedule.name)


def _losses(outlook: Outlook, sound: StoredRun | None, past: _Past, reading: str) -> list[str]:
    if not (sound and sound.schedule.reading == reading and (then := past.counts(sound))):
        return []
    if then.periods.freq != outlook.panel.counts.periods.freq:
        return []
    return feeds.losses(outlook, then, sound.schedule.forecast.as_of)


def _changes(outlook: Outlook, record: dict[str, Any], past: _Past, folder: Path) -> Section | None:
    if not past.runs:
        return None
    last = past.runs[-1]
    if not outcomes.comparable(last.schedule.forecast, outcomes.issued_now(outlook)):
        return no_comparison("The last run forecast another series, or by another period.")
    if not (then := past.counts(last)):
        return no_comparison(f"The last run’s counts, in {last.folder.name}, can’t be read.")
    changes = changes_since(last, then, outlook, record)
    write_csv(changes.revisions, folder / "revisions.csv")
    return changes_section(changes, outlook)


def _outcomes(outlook: Outlook, earlier: Sequence[Issued], folder: Path) -> Section | None:
    table = outcomes.outcome_table(earlier, outlook)
    write_csv(table, folder / "outcomes.csv")
    return issued_section(table, outlook) if earlier and outlook.task.archive.target else None


def _copy_cohort(source: Path, destination: Path) -> None:
    destination.mkdir()
    for name in COHORT_FILES:
        if (source / name).exists():
            shutil.copyfile(source / name, destination / name)
