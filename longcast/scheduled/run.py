"""One new run: the forecast, what is known from earlier runs, and the folder."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from longcast._core.counts.source_rows import source_rows
from longcast._core.notices import Level, Notices
from longcast._forecasting.issued import Issued
from longcast.hubverse.submit.files import Submission
from longcast.options.forecast import ForecastOptions
from longcast.options.recorded import files_under
from longcast.output.folder import write_csv, write_json
from longcast.pipeline.run import ForecastRun
from longcast.planning.plan import Plan
from longcast.reports.forecast.changes import change_in_brief, changes_section, no_comparison
from longcast.reports.forecast.changes_issued import issued_section
from longcast.reports.page import Section
from longcast.scheduled import feeds, outcomes
from longcast.scheduled.chain import Prepared
from longcast.scheduled.changes import changes_since
from longcast.scheduled.inputs import Inputs
from longcast.scheduled.revisions import Revisions, earlier_releases
from longcast.scheduled.run_file import RunFile
from longcast.scheduled.store import RunFolders, sound_run
from longcast.scheduled.stored import FORMAT_VERSION, ROWS, Schedule, StoredRun

# The cohort's files that may be published, and those with small counts.
COHORT_FILES, UNMASKED_COHORT_FILES = (
    ("report.html", "masked_counts.csv"),
    ("counts.csv", "delay.json", "exclusions.csv"),
)


class MadeForecast(Protocol):
    """What a run needs of the result of `forecast`."""

    run: ForecastRun
    plan: Plan
    notices: Notices
    hub_submission: Submission | None
    change: Section | None
    sections: Sequence[Section]

    @property
    def record(self) -> dict[str, Any]: ...

    def write_files(self, folder: Path) -> None: ...


Forecaster = Callable[[ForecastOptions, Sequence[str], Mapping[date, pd.DataFrame]], MadeForecast]


def make_run(
    job: RunFile, store: RunFolders, inputs: Inputs, prepared: Prepared, accept: bool, forecast: Forecaster
) -> StoredRun:
    """Forecast, set that beside the earlier runs, and publish the folder. `accept` takes shrunken feeds as right."""
    options, reading, compared = (
        job.forecast_options(prepared),
        job.reading(inputs),
        job.compared_run(store.runs),
    )
    sound = None if accept else sound_run(store.runs, reading)
    releases = earlier_releases(store.runs, reading)
    result = forecast(options, sound.schedule.forecast.locations if sound else (), releases)
    current, archive = result.run, result.run.task.archive
    issued = Issued.of(current.primary_forecast, archive.target, current.panel.as_of)

    predictions = feeds.prediction_dates(current.task, options)
    ages = feeds.ages_of(current.task, current.panel, predictions, job.settings, job.place)
    revisions = Revisions.since(sound, archive, job.day) if sound else None
    losses = feeds.losses(revisions, archive) if revisions else []
    if losses and result.hub_submission:
        result.hub_submission = None
        result.notices.problem("Nothing was submitted to the hub, since a feed has shrunk.")

    record = result.record
    record |= {
        "format_version": FORMAT_VERSION,
        "command": "run",
        "as_of": job.day,
        "inputs": inputs.listed(),
    }
    record |= {"settings": record["settings"] | job.own_settings(), "ages": list(map(asdict, ages))}
    own = Notices().feed(*feeds.stale(ages, job.day), *losses).problem(*prepared.problems)
    own.banner(*prepared.banners, *feeds.stale_lists(current, result.plan, record, store.runs, job.day))
    result.notices[:0] = own
    record["warnings"] = [*own.banners, *record["warnings"]]

    folder, unmasked = store.stage(current.from_records)
    if compared:
        same = revisions if compared is sound else Revisions.since(compared, archive, job.day)
        _add_changes(result, compared, same, issued, releases, folder, unmasked)
    _add_outcomes(result, store.runs, issued, folder, unmasked)
    inputs.check_still()
    result.write_files(folder)
    write_csv(current.panel.counts.frame(), unmasked / "counts.csv")
    source_rows(archive, job.day).to_parquet(unmasked / ROWS, index=False)
    if prepared.cohort_folder:
        _copy(prepared.cohort_folder, COHORT_FILES, folder / "cohort")
        _copy(prepared.cohort_folder, UNMASKED_COHORT_FILES, unmasked / "cohort")

    schedule = Schedule(
        name=store.next_name(job.day),
        number=store.newest.schedule.number + 1 if store.newest else 1,
        run_file=os.path.relpath(job.run_file, job.out),
        fingerprint=job.fingerprint(inputs, prepared),
        reading=reading,
        holds_through=feeds.holds_through(current, result.plan, ages, predictions, job.day),
        forecast=issued,
        series=list(current.panel.counts.series),
        problems=result.notices.texts(Level.PROBLEM, Level.FEED),
        shrunk=bool(losses),
        files=[path.relative_to(folder).as_posix() for path in files_under(folder)],
        masked=current.from_records,
    )
    write_json(record | {"schedule": asdict(schedule)}, folder / "run.json")
    return store.publish(schedule.name)


def _add_changes(
    result: MadeForecast,
    last: StoredRun,
    revisions: Revisions | None,
    issued: Issued,
    releases: Mapping[date, pd.DataFrame],
    folder: Path,
    unmasked: Path,
) -> None:
    if not last.schedule.forecast.is_comparable(issued):
        result.change = no_comparison("That run forecast another series, or by another period.")
    elif revisions is None:
        result.change = no_comparison(f"The counts of the run {last.folder.name} can’t be read.")
    else:
        changes = changes_since(revisions, result.run, result.record, releases)
        result.change = change_in_brief(changes, result.run)
        result.sections = [changes_section(changes, result.run)]
        write_csv(changes.revisions, unmasked / "revisions.csv")
        if changes.steps is not None:
            write_csv(changes.table(), folder / "changes.csv")


def _add_outcomes(
    result: MadeForecast, runs: Sequence[StoredRun], issued: Issued, folder: Path, unmasked: Path
) -> None:
    earlier = next((run.issued for run in reversed(runs) if run.issued), [])
    table = outcomes.outcome_table(earlier, issued, result.run)
    write_csv(table[outcomes.COLUMNS], unmasked / "outcomes.csv")
    write_json(list(map(vars, outcomes.remembered(earlier, issued))), folder / "issued.json")
    if earlier and issued.target:
        result.sections = [*result.sections, issued_section(table, result.run)]


def _copy(source: Path, names: Sequence[str], destination: Path) -> None:
    destination.mkdir(exist_ok=True)
    for name in names:
        if (source / name).exists():
            shutil.copyfile(source / name, destination / name)
