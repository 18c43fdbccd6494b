"""One forecast as one file in a hub."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core.counts.places import place_key
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.seeds import generator
from longcast._forecasting.evaluation.quantiles import LEVEL
from longcast._forecasting.history import DRAWS
from longcast.hubverse.submit import config, new, rounds
from longcast.hubverse.submit.config import ADMIN, OWN_COLUMN, TASKS, Admin, ModelTask, Target, Tasks
from longcast.hubverse.submit.days import Days
from longcast.hubverse.submit.files import FORMATS, OWN_TEAM, Submission, check_empty
from longcast.hubverse.submit.rows import offered_kinds, task_rows
from longcast.options.forecast import ForecastSettings
from longcast.pipeline.run import Outlook
from longcast.planning.areas import Area
from longcast.planning.geography import Geography
from longcast.planning.plan import Remarks

LOCATION = "location"


class _Withheld(Exception):
    """A failed forecast rules out a valid submission. The rest of the run goes on."""


def _model_id(outlook: Outlook) -> str:
    given = outlook.job.settings.hub_model
    if given is None:
        return f"{OWN_TEAM}-{re.sub(r'[^A-Za-z0-9]', '_', outlook.lead.name)}"
    if not re.fullmatch(r"\w{1,50}-\w{1,50}", given, re.ASCII):
        raise InputError(
            f"--hub-model is '{given}'. Write TEAM-MODEL, each in letters, digits and underscores."
        )
    if outlook.lead is not outlook.models[0]:
        raise _Withheld(f"{outlook.models[0].name} failed, and no other model may go under its name")
    return given


def _named_areas(geography: Geography, settings: ForecastSettings) -> dict[str, Area]:
    """What could be submitted, by name."""
    areas = {area.name: area for area in geography.by_key.values() if area != geography.whole}
    whole = settings.hub_location or geography.whole.name
    if place_key(whole) in map(place_key, areas):
        raise InputError(f"--hub-location: '{whole}' is already a location or region. Leave the option out.")
    return dict(sorted(areas.items())) | {whole: geography.whole}


def _fixed_columns(task: ModelTask, taken: set[str], settings: ForecastSettings) -> dict[str, object]:
    """The task columns that Longcast knows nothing about, such as an age group."""
    given = dict(text.partition("=")[::2] for text in settings.hub_task)
    others = [name for name in task.task_ids if name not in taken and task.allowed(name)]
    if strays := given.keys() - others:
        raise InputError(
            f"--hub-task: '{min(strays)}' is not among its other columns ({listing(others) or 'none'})."
        )
    fixed = {}
    for name in others:
        allowed = {str(value): value for value in task.allowed(name)}
        choice = given.get(name, next(iter(allowed)) if len(allowed) == 1 else "")
        if choice not in allowed:
            raise InputError(
                f"--hub: say which {name} this is, with --hub-task {name}=VALUE. It has {listing(allowed)}."
            )
        if extra := [value for value in task.task_ids[name].required or () if str(value) != choice]:
            raise InputError(
                f"--hub: it also requires {name} {listing(extra)}, and one run gives one {name}."
            )
        fixed[name] = allowed[choice]
    return fixed


@dataclass
class _Filler:
    outlook: Outlook
    call: rounds.Call
    areas: Mapping[str, Area]
    remarks: Remarks
    submitted: set[str] = field(default_factory=set)

    @property
    def columns(self) -> list[str]:
        """A file has those of every task in its round."""
        return list(dict.fromkeys(name for task in self.call.round.model_tasks for name in task.task_ids))

    def places(self, task: ModelTask) -> dict[str | None, Area]:
        """By the hub's own spelling."""
        listed = {place_key(str(name)): name for name in task.allowed(LOCATION)}
        found = {listed[key]: area for name, area in self.areas.items() if (key := place_key(name)) in listed}
        required = (task.task_ids[LOCATION].required or []) if listed else [None]
        found = found if listed else {None: [*self.areas.values()][-1]}
        named = self.outlook.job.settings.hub_location
        if named and place_key(named) not in listed:
            raise InputError(
                f"--hub-location: the hub has no '{named}'.{suggestion(named, map(str, listed.values()))} It has "
                f"{listing(listed.values()) or 'no locations'}."
            )
        if absent := [name for name in required if name not in found] or (
            not found and list(listed.values())
        ):
            raise InputError(
                f"--hub: it needs the location {listing(absent, 5)}, and the counts have {listing(self.areas, 5)}. "
                "Spell them as the hub does, or name all locations together with --hub-location."
            )
        self.submitted |= {member for area in found.values() for member in area.members}
        failed = [name for name, area in found.items() if area.lacking(self.outlook.shown)]
        if set(failed) & set(required) or len(failed) == len(found):
            raise _Withheld(
                f"it requires {listing(filter(None, failed), 5) or 'the sum'}, for which a forecast is missing"
            )
        if failed:
            self.remarks.problems.append(
                f"The hub submission lacks {listing(failed, 5)}: a forecast is missing."
            )
        return {name: area for name, area in found.items() if name not in failed}

    def rows(self, task: ModelTask, target: Target) -> Iterator[pd.DataFrame]:
        forecast, settings = self.outlook.shown, self.outlook.job.settings
        days = Days(self.outlook) if target.time_unit == "day" else None
        steps = rounds.steps(task, self.call, days.periods if days else forecast.periods, settings)
        kinds, places = offered_kinds(task), self.places(task)
        fixed: dict[str, object] = {self.call.column: str(self.call.day), **(target.target_keys or {})}
        fixed |= _fixed_columns(task, {*fixed, *steps.columns, LOCATION}, settings)
        keys = pd.DataFrame({LOCATION: list(places)}).merge(steps, how="cross").assign(**fixed)
        dated = keys.columns.intersection([self.call.column, *rounds.END_COLUMNS])
        keys = keys.assign(**{name: pd.to_datetime(keys[name]) for name in dated}).infer_objects()
        keys = keys.reindex(columns=self.columns)
        is_total = OWN_COLUMN in target.additional_metadata and target.target_id == "total"

        @cache
        def daily(location: str) -> np.ndarray:
            assert days
            return days.paths(location)[:, steps.index].astype(np.float32)

        def paths(area: Area) -> np.ndarray:
            if days:
                return np.sum([daily(member) for member in area.members], axis=0, dtype=float)
            own = area.paths(forecast)
            return (own.cumsum(axis=1) if is_total else own)[:, steps.index]

        draws = generator(settings.seed, "hub samples").permutation(DRAWS)
        return task_rows(keys, kinds, map(paths, places.values()), draws)

    def table(self) -> pd.DataFrame:
        chosen = rounds.chosen_targets(self.call, self.outlook.job.settings)
        parts, last_id = [], 0
        for rows in (rows for task, target in chosen for rows in self.rows(task, target)):
            if rows["output_type"].iloc[0] == "sample":
                rows[LEVEL] += last_id
                last_id = rows[LEVEL].max()
            parts.append(rows)
        self._remark([target for _, target in chosen])
        return pd.concat(parts, ignore_index=True)

    def _remark(self, targets: list[Target]) -> None:
        given = {pair for target in targets for pair in (target.target_keys or {}).items()}
        others = [
            value
            for task in self.call.tasks
            for column in {column for column, _ in given} & task.task_ids.keys()
            for value in task.task_ids[column].required or ()
            if (column, value) not in given
        ]
        if others:
            self.remarks.problems.append(
                f"The hub also requires the target {listing(others)}. Add those rows yourself."
            )
        if unlisted := set(self.outlook.shown.locations) - self.submitted:
            self.remarks.notes.append(
                f"The hub does not list {listing(sorted(unlisted), 5)}, so it gets no rows for them."
            )


def prepare(outlook: Outlook, geography: Geography, remarks: Remarks) -> Submission | None:
    """Nothing is written yet."""
    settings = outlook.job.settings
    hub, areas, files = Path(settings.hub), _named_areas(geography, settings), {}
    if (hub / TASKS).exists():
        admin, tasks = config.read_config(Admin, hub / ADMIN), config.read_config(Tasks, hub / TASKS)
    else:
        check_empty(hub)
        files = new.config_files(settings, outlook.panel.origin, list(areas))
        admin = config.parsed(Admin, json.dumps(files[ADMIN]), hub / ADMIN)
        tasks = config.parsed(Tasks, json.dumps(files[TASKS]), hub / TASKS)
    call = rounds.chosen_call(tasks, outlook)
    formats = [name for name in FORMATS if name in (call.round.file_format or admin.file_format)]
    if not formats:
        raise InputError(
            f"{hub / ADMIN} allows none of the formats {listing(FORMATS)}. Correct its file_format."
        )
    try:
        model, table = _model_id(outlook), _Filler(outlook, call, areas, remarks).table()
    except _Withheld as reason:
        remarks.problems.append(f"Nothing was submitted to the hub: {reason}.")
        return None
    name = Path(admin.model_output_dir, model, f"{call.name}-{model}.{formats[0]}")
    submission = Submission(hub, name, table, tasks.has_text_ids, files)
    metadata = Path("model-metadata", f"{model}.yml")
    if not any((hub / metadata).with_suffix(suffix).exists() for suffix in (".yml", ".yaml")):
        if rounds.is_own(tasks):
            names = dict(zip(("team_abbr", "model_abbr"), model.split("-"), strict=True))
            submission = replace(submission, new_files=files | {metadata: names})
        elif (hub / new.METADATA_SCHEMA).exists():
            remarks.notes.append(
                f"The hub will want {metadata} too, which describes your team. Write it yourself."
            )
    if not submission.may_write(settings.hub_replace):
        remarks.problems.append(
            f"Nothing was submitted to the hub: it already has a different {submission.path.stem}. If that is "
            "yours to replace, pass --hub-replace."
        )
        return None
    return submission
