"""From a run file's records and studies to the job that `forecast` takes.

Each step keeps its newest output in a folder that only its owner can open, and is not repeated while its
inputs stay the same.
"""

import json
import shutil
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core.caller import current_caller, set_in_run_file
from longcast._core.delay import read_delay
from longcast._core.errors import InputError, MissingExtraError
from longcast._core.options import as_tuple
from longcast._core.tables import find_table
from longcast.options.common import specs
from longcast.options.forecast import ForecastOptions
from longcast.options.modelling import ModellingOptions
from longcast.options.run_file import options_from, run_file_sets
from longcast.options.scheduled import STEPS, ScheduleOptions
from longcast.output.folder import write_json
from longcast.output.run_record import versions
from longcast.pipeline.load import Chosen
from longcast.scheduled import steps
from longcast.scheduled.inputs import Inputs
from longcast.scheduled.steps import StepResult

PERSON_LEVEL = "person-level"
STEP_FILE, ERROR_FILE = "step.json", "error.txt"
# The setting of the forecast that each step fills.
FILLS = {"risk_predict": "risk", "severity_predict": "severity"}
DOING = {
    "cohort": "Counting cases in the records",
    "wearables": "Reading the wearers’ exports",
    "risk_predict": "Predicting the wearers’ risks",
    "severity_predict": "Predicting severity",
}

Announce = Callable[[str], object]


@dataclass
class Prepared:
    counts: list[Path] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # any of delay, risk, severity and simulated
    banners: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    cohort_folder: Path | None = None


def is_database(records: object) -> bool:
    return isinstance(records, str) or (isinstance(records, Path) and not records.is_dir())


def shown_records(records: object) -> str | None:
    """Fit for run.json or a log."""
    if not is_database(records):
        return str(records) if records else None
    from longcast._cohort.stores import without_password

    return without_password(str(records))


def chosen_steps(settings: ScheduleOptions) -> list[str]:
    return [step for step in STEPS if (settings.records if step == "cohort" else getattr(settings, step))]


def step_paths(settings: ScheduleOptions) -> list[Path]:
    values = [value for step in chosen_steps(settings) for value in getattr(settings, step).values()]
    records = [] if is_database(settings.records) else [settings.records]
    return [value for value in (*records, *values) if isinstance(value, Path)]


def check_chain(settings: ScheduleOptions, place: str) -> None:
    """Whether the steps fit together, and their inputs exist."""
    if settings.cohort and not settings.records:
        raise InputError(
            f"{place}: [cohort] needs `records`. Add that above the first [table], or remove it."
        )
    if settings.wearables and not settings.risk_predict:
        raise InputError(f"{place}: [wearables] feeds [risk_predict]. Add that, with its study and model.")
    for step, key in FILLS.items():
        if getattr(settings, step) and getattr(settings, key) is not None:
            raise InputError(f"{place}: both `{key}` and [{step}] are given. Keep one.")
    if isinstance(settings.records, Path) and not settings.records.exists():
        raise InputError(
            f"{place}: the records, {shown_records(settings.records)}, don't exist. Check the path."
        )
    check_paths(step_paths(settings), place)
    study = settings.risk_predict.get("study")
    if settings.wearables and study and (own := find_table(study, "heart_rate")):
        raise InputError(f"{place}: heart rates are in both {own} and [wearables]. Keep one.")


def check_paths(paths: list[Path], place: str) -> None:
    for path in paths:
        if not path.exists():
            raise InputError(f"{place}: {path} does not exist. Paths are relative to the run file.")


def _sizes(folder: Path) -> dict[str, int]:
    """Enough to notice a file that was deleted, or cut short by a power failure."""
    return {path.name: path.stat().st_size for path in folder.iterdir() if path.name != STEP_FILE}


@dataclass(frozen=True)
class Chain:
    settings: ScheduleOptions
    place: str
    folder: Path
    inputs: Inputs
    functions: steps.Functions
    announce: Announce = lambda step: None
    force: bool = False
    strict: bool = False  # whether a broken study stops the forecast
    results: dict[str, Any] = field(default_factory=dict)  # what each step's function returned

    def prepare(self) -> Prepared:
        prepared, broken = Prepared(), set()
        for step in chosen_steps(self.settings):
            if step == "risk_predict" and "wearables" in broken:
                continue
            self.folder.mkdir(0o700, exist_ok=True)
            self.folder.chmod(0o700)
            if made := self._kept(step) or self._make(step):
                self._collect(step, made, prepared)
                continue
            broken.add(step)
            prepared.problems.append(
                f"{DOING[step]} failed, so this report goes without {FILLS.get(step, 'risk')} predictions. "
                f"The reason is in {self.folder.name}/{step}/{ERROR_FILE}, beside the runs."
            )
        return prepared

    def _key(self, step: str) -> str:
        settings = self.settings
        records = None if is_database(settings.records) else settings.records
        depends_on = {
            "cohort": [records, settings.period, steps.last_day_counted(settings)],
            "risk_predict": [settings.wearables],
            "severity_predict": [settings.as_of],
        }
        return self.inputs.fingerprint(
            versions(), getattr(settings, step), settings.parsing, depends_on.get(step)
        )

    def _kept(self, step: str) -> StepResult | None:
        # Only asking a database shows whether it has changed.
        if self.force or (step == "cohort" and is_database(self.settings.records)):
            return None
        folder = self.folder / step
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads((folder / STEP_FILE).read_bytes())
            if stored["key"] == self._key(step) and stored["sizes"] == _sizes(folder):
                return StepResult(**stored["made"])
        return None

    def _make(self, step: str) -> StepResult | None:
        options, folder = steps.arguments(step, self.settings, self.place), self.folder / step
        self.announce(DOING[step])
        folder.mkdir(0o700, exist_ok=True)
        for name in (STEP_FILE, ERROR_FILE):
            (folder / name).unlink(missing_ok=True)
        for left_by_a_kill in folder.glob(".unfinished-*"):
            shutil.rmtree(left_by_a_kill)
        try:
            with set_in_run_file(specs(STEPS[step])):
                made = steps.WORK[step](partial(self._call, step), self.settings, options, folder)
        except InputError as error:
            if self.strict or step == "cohort" or isinstance(error, MissingExtraError):
                raise
            # The message may quote a person's row, so it goes to no log or report.
            (folder / ERROR_FILE).write_text(f"{error}\n", encoding="utf-8")
            return None
        self.inputs.check_still()
        write_json(
            {"key": self._key(step), "sizes": _sizes(folder), "made": asdict(made)}, folder / STEP_FILE
        )
        return made

    def _call(self, step: str, *arguments: object, **options: object) -> Any:
        self.results[step] = self.functions(step)(*arguments, **options)
        return self.results[step]

    def _collect(self, step: str, made: StepResult, prepared: Prepared) -> None:
        folder = self.folder / step
        prepared.banners += made.banners
        prepared.problems += made.problems
        if made.simulated:
            prepared.settings["simulated"] = True
        if key := FILLS.get(step):
            prepared.settings[key] = self.inputs.add(folder / f"{key}.parquet")
        if step == "cohort":
            prepared.cohort_folder = folder
            prepared.counts.append(self.inputs.add(folder / "counts.parquet"))
            if self.settings.delay is None and (folder / "delay.json").exists():
                prepared.settings["delay"] = self.inputs.add(folder / "delay.json")


def _overridden(chain: ScheduleOptions, settings: ModellingOptions) -> ScheduleOptions:
    """With another command's options, and without the steps whose output it was given or can't use."""
    given = vars(settings)
    changes: dict[str, Any] = {"as_of": None, "origin": None}
    changes |= {key.name: given[key.name] for key in fields(ForecastOptions) if key.name in given}
    changes |= {step: {} for step, key in FILLS.items() if key not in given or given[key] is not None}
    if "risk_predict" in changes:
        changes["wearables"] = {}
    return replace(chain, **changes)


def with_earlier_steps(options: Chosen, functions: steps.Functions) -> Chosen:
    """Run the steps of the run file `config`, if it has any, in memory, and add what they give."""
    if not options.config or not run_file_sets(options.config, "records", *STEPS):
        return options
    chain, place = options_from(ScheduleOptions, {"config": options.config})[0], str(options.config)
    if options.counts and "counts" not in current_caller().run_file_keys:
        # Counts that were named outright take the place of the records.
        chain = replace(chain, records=None, cohort={})
    chain = _overridden(chain, options)
    check_chain(chain, place)
    with tempfile.TemporaryDirectory(prefix="longcast-") as scratch:
        folder = Path(scratch)
        worker = Chain(chain, place, folder, Inputs([], folder), functions, strict=True)
        prepared = worker.prepare()
        loaded = {
            key: pd.read_parquet(value) if key in FILLS.values() else value
            for key, value in prepared.settings.items()
        }
        # A delay fitted on all the records would let a backtest see the future.
        if (delay := loaded.pop("delay", None)) and isinstance(options, ForecastOptions):
            loaded["delay"] = read_delay(delay)
        if getattr(options, "refit_delay", None) is True and "cohort" in worker.results:
            loaded["refit_delay"] = worker.results["cohort"].as_input("refit_delay")
        counts = (*map(pd.read_parquet, prepared.counts), *as_tuple(options.counts))
    for text in (*prepared.problems, *prepared.banners):
        warnings.warn(text, stacklevel=1)
    return replace(options, counts=counts, **loaded)
