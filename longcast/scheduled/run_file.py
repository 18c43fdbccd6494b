"""A run file, read and checked as far as can be done without opening the data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.options import as_tuple
from longcast._core.tables.dates import option_date, option_last_day
from longcast.options.forecast import ForecastOptions
from longcast.options.run_file import options_from, read_run_file
from longcast.options.scheduled import STEPS, RunOptions, ScheduleOptions
from longcast.output.run_record import versions
from longcast.scheduled import after, chain
from longcast.scheduled.inputs import Inputs
from longcast.scheduled.store import check_out
from longcast.scheduled.stored import RUN_NAME, StoredRun, reading_key

# They change nothing in a run's folder. The as-of date is held against `Schedule.holds_through` instead.
NOT_IN_FINGERPRINT = ("jobs", "scheduler", "as_of")


@dataclass(frozen=True)
class RunFile:
    run_file: Path
    place: str  # the run file as the user named it
    out: Path
    settings: ScheduleOptions
    day: date  # today, or the day that is replayed

    @classmethod
    def read(cls, options: RunOptions) -> "RunFile":
        if os.name == "nt":
            raise InputError(
                "A scheduled run needs Linux or macOS, for its links and locks. On Windows, use WSL, or "
                "schedule `longcast forecast --config run.toml --out FOLDER`."
            )
        run_file = options.run_file
        if not Path(run_file).exists():
            raise InputError(f"{run_file} does not exist. Check the path, or write one with `longcast init`.")
        path, place = Path(run_file).parent.resolve() / Path(run_file).name, str(run_file)
        if path.suffix == ".json":
            raise InputError(
                f"{place} records an earlier result, and can't be scheduled. Write a run file with `longcast "
                "init`."
            )
        given = {name: getattr(options, name) for name in ("out", "as_of", "compare_with")}
        settings, keys = options_from(ScheduleOptions, given | {"config": path})
        if not (settings.counts or settings.records):
            raise InputError(f'{place} names no input. Add counts = ["counts.csv"] or records = "records".')
        if settings.out is None:
            raise InputError(f'{place} does not say where the runs go. Add out = "runs".')
        if fixed := sorted(keys & {"origin", "as_of"}):
            raise InputError(
                f"{place}: `{fixed[0]}` would hold every run to one day, and hide stale data. Remove it. To replay a "
                f"past day, pass {option('as_of')} to the run."
            )
        day = date.today() if settings.as_of is None else option_date(settings.as_of, "as_of")
        if day > date.today():
            raise InputError(
                f"{option('as_of')} is {day}, which has not come yet. Give a past day, or leave it out."
            )
        chain.check_paths(settings.files, place)
        chain.check_chain(settings, place)
        after.check_placeholders(settings, place)
        out = Path(settings.out)
        if out.resolve() in map(Path.resolve, chain.step_paths(settings)):
            raise InputError(
                f"{place}: {out} is both an input and `out`. Give the runs a folder of their own."
            )
        check_out(out.absolute())
        return cls(path, place, out.resolve(), settings, day)

    def inputs(self) -> Inputs:
        return Inputs([*self.settings.files, *chain.step_paths(self.settings)], self.out)

    def forecast_options(self, prepared: chain.Prepared) -> ForecastOptions:
        counts = (*prepared.counts, *as_tuple(self.settings.counts))
        return self.settings.for_forecast(counts=counts, **prepared.settings)

    def fingerprint(self, inputs: Inputs, prepared: chain.Prepared) -> str:
        forecast = self.forecast_options(prepared)
        settings = {key: value for key, value in vars(forecast).items() if key not in NOT_IN_FINGERPRINT}
        said = [prepared.banners, prepared.problems, self.settings.compare_with, self.day < date.today()]
        return inputs.fingerprint(versions(), settings, said)

    def reading(self, inputs: Inputs) -> str:
        return reading_key(vars(self.settings), {str(path): digest for path, digest in inputs.hashes.items()})

    def compared_run(self, runs: Sequence[StoredRun]) -> StoredRun | None:
        """Return the run that `compare_with` names, by its folder or its day; by default the newest."""
        if self.settings.compare_with is None:
            return runs[-1] if runs else None
        name = str(self.settings.compare_with)
        if not RUN_NAME.fullmatch(name) or "_" not in name:
            day = option_last_day(name, "compare_with")
            name = next((run.folder.name for run in reversed(runs) if run.schedule.forecast.as_of <= day), "")
        for run in runs:
            if run.folder.name == name:
                return run
        raise InputError(
            f"{option('compare_with')}: {self.out} has no run of {self.settings.compare_with} or before. It has "
            f"{listing(run.folder.name for run in runs) or 'none yet'}."
        )

    def own_settings(self) -> dict[str, Any]:
        """Return the keys that only a run has, for run.json, which must hold no password."""
        names = ("compare_with", "keep_runs", *STEPS)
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
                f"{option('as_of', self.day)} is before the newest run in {self.out}, of {last}, and would take its "
                f"place as `latest`. Replay into another folder, with {option('out')}."
            )


def _names_out(run_file: Path, out: Path) -> bool:
    try:
        return bool(read_run_file(run_file)["out"].resolve() == out)
    except (InputError, KeyError):
        return False
