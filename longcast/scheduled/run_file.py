"""A run file, read and checked as far as can be done without opening the data."""

from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Any

from longcast._core.errors import InputError
from longcast._core.options import CountsOptions
from longcast._core.tables.dates import option_date
from longcast.options.forecast import ForecastSettings
from longcast.options.run_file import Job, job_from, read_run_file
from longcast.options.scheduled import STEPS, RunSettings
from longcast.output.folder import PathLike
from longcast.output.run_record import versions
from longcast.scheduled import after, chain, feeds
from longcast.scheduled.inputs import Inputs
from longcast.scheduled.store import check_out
from longcast.scheduled.stored import StoredRun

# They change nothing in a run's folder. The as-of date is held against `Schedule.holds_through` instead.
NOT_IN_FINGERPRINT = ("jobs", "scheduler", "as_of")


@dataclass(frozen=True)
class Plan:
    run_file: Path
    place: str  # the run file as the user named it
    out: Path
    job: Job[RunSettings]
    day: date  # today, or the day that is replayed

    @classmethod
    def read(cls, run_file: PathLike, out: PathLike | None, as_of: date | str | None) -> "Plan":
        if not Path(run_file).exists():
            raise InputError(f"{run_file} does not exist. Check the path, or write one with `longcast init`.")
        path, place = Path(run_file).parent.resolve() / Path(run_file).name, str(run_file)
        job = job_from(RunSettings, None, out, path, {"as_of": as_of})
        settings = job.settings
        if not (job.counts or settings.records):
            raise InputError(f'{place} names no input. Add counts = ["counts.csv"] or records = "records".')
        if job.out is None:
            raise InputError(f'{place} does not say where the runs go. Add out = "runs".')
        if settings.origin is not None:
            raise InputError(
                f"{place}: `origin` would hold every run to one forecast. Remove it; --as-of replays a past day."
            )
        day = date.today() if settings.as_of is None else option_date(settings.as_of, "--as-of")
        if day > date.today():
            raise InputError(f"--as-of is {day}, which has not come yet. Give a past day, or leave it out.")
        chain.check_paths(job.files, place)
        chain.check_chain(settings, place)
        feeds.check_limits(settings.max_age_days, place)
        after.check_placeholders(settings, place)
        if job.out.resolve() in map(Path.resolve, chain.step_paths(settings)):
            raise InputError(
                f"{place}: {job.out} is both an input and `out`. Give the runs a folder of their own."
            )
        check_out(job.out.absolute())
        return cls(path, place, job.out.resolve(), job, day)

    @property
    def settings(self) -> RunSettings:
        return self.job.settings

    def inputs(self) -> Inputs:
        return Inputs([*self.job.files, *chain.step_paths(self.settings)], self.out)

    def forecast_job(self, prepared: chain.Prepared) -> Job[ForecastSettings]:
        return Job(
            [*prepared.counts, *self.job.counts], None, self.settings.for_forecast(**prepared.settings)
        )

    def fingerprint(self, inputs: Inputs, prepared: chain.Prepared) -> str:
        job = self.forecast_job(prepared)
        settings = {key: value for key, value in vars(job.settings).items() if key not in NOT_IN_FINGERPRINT}
        said = [prepared.cautions, prepared.problems, self.settings.max_age_days, self.day < date.today()]
        return inputs.fingerprint(versions(), job.counts, settings, said)

    def reading(self, inputs: Inputs) -> str:
        """Counts that were read another way may differ without any feed being at fault."""
        meaning = {key.name: getattr(self.settings, key.name) for key in fields(CountsOptions)}
        return inputs.fingerprint(meaning, self.settings.cohort)

    def own_settings(self) -> dict[str, Any]:
        """For run.json, which must hold no password."""
        names = ("max_age_days", "keep_runs", *STEPS)
        own = {name: getattr(self.settings, name) for name in names}
        return {"records": chain.shown_records(self.settings.records), **own}

    def check_follows(self, newest: StoredRun | None) -> None:
        if newest is None:
            return
        other = self.out / newest.schedule.run_file
        if other.exists() and not other.samefile(self.run_file) and _names_out(other, self.out):
            raise InputError(
                f"{self.out} holds the runs of {other.resolve()}. Give each run file its own `out`."
            )
        if self.settings.as_of is not None and self.day < (last := newest.schedule.forecast.as_of):
            raise InputError(
                f"--as-of {self.day} is before the newest run in {self.out}, of {last}, and would take its "
                "place as `latest`. Replay into another folder, with --out."
            )


def _names_out(run_file: Path, out: Path) -> bool:
    try:
        return bool(read_run_file(run_file)["out"].resolve() == out)
    except (InputError, KeyError):
        return False
