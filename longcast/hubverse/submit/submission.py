"""One forecast as one file in a hub."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.names import place_key
from longcast._core.notices import Notices
from longcast._core.seeds import generator
from longcast._forecasting.evaluation.quantiles import LEVEL
from longcast._forecasting.history import DRAWS
from longcast.hubverse.submit import config, new, rounds
from longcast.hubverse.submit.config import ADMIN, OWN_COLUMN, TASKS, Admin, ModelTask, Target, Tasks
from longcast.hubverse.submit.days import DailyPaths
from longcast.hubverse.submit.files import FORMATS, OWN_TEAM, Submission, check_empty
from longcast.hubverse.submit.rows import offered_kinds, task_rows
from longcast.options.forecast import ForecastOptions
from longcast.options.hub import USUAL_MAX_AGE_DAYS
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area
from longcast.planning.geography import Geography

LOCATION = "location"


class _Withheld(Exception):
    """A failed forecast or stale data rule out a sound submission. The rest of the run goes on."""


def _model_id(run: ForecastRun) -> str:
    given = run.options.hub_model
    if given is None:
        return f"{OWN_TEAM}-{re.sub(r'[^A-Za-z0-9]', '_', run.primary_model.name)}"
    if not re.fullmatch(r"\w{1,50}-\w{1,50}", given, re.ASCII):
        raise InputError(
            f"{option('hub_model')} is '{given}'. Write TEAM-MODEL, each in letters, digits and underscores."
        )
    if run.primary_model is not run.models[0]:
        raise _Withheld(f"{run.models[0].name} failed, and no other model may go under its name")
    return given


def _check_fresh(run: ForecastRun) -> None:
    name = run.task.archive.target or run.task.archive.driver or ""
    age, limit = (
        (run.now - run.data_through[name]).days,
        run.options.max_age(name, USUAL_MAX_AGE_DAYS[run.options.period]),
    )
    if age > limit:
        raise _Withheld(
            f"the data are stale, since {name} is {age:,} days old and the limit is {limit:,}. Add newer "
            f"counts, or raise {option('max_age_days')}"
        )


def _named_areas(geography: Geography, options: ForecastOptions, adds_up: bool) -> dict[str, Area]:
    """Return what could be submitted, by name."""
    areas = {area.name: area for area in geography.by_key.values() if area != geography.everywhere}
    whole = options.hub_location or geography.everywhere.name
    if place_key(whole) in map(place_key, areas):
        raise InputError(
            f"{option('hub_location')}: '{whole}' is already a location or region. Leave the option out."
        )
    areas = dict(sorted(areas.items())) | {whole: geography.everywhere}
    return {name: area for name, area in areas.items() if adds_up or len(area.members) == 1}


def _fixed_columns(task: ModelTask, taken: set[str], options: ForecastOptions) -> dict[str, object]:
    """The task columns that Longcast knows nothing about, such as an age group."""
    given = dict(text.partition("=")[::2] for text in options.hub_task)
    others = [name for name in task.task_ids if name not in taken and task.allowed(name)]
    if strays := given.keys() - others:
        raise InputError(
            f"{option('hub_task')}: '{min(strays)}' is not among its other columns ({listing(others) or 'none'})."
        )
    fixed = {}
    for name in others:
        allowed = {str(value): value for value in task.allowed(name)}
        choice = given.get(name, next(iter(allowed)) if len(allowed) == 1 else "")
        if choice not in allowed:
            raise InputError(
                f"{option('hub')}: say which {name} this is, with {option('hub_task', name + '=VALUE')}. It has "
                f"{listing(allowed)}."
            )
        if extra := [value for value in task.task_ids[name].required or () if str(value) != choice]:
            raise InputError(
                f"{option('hub')}: it also requires {name} {listing(extra)}, and one run gives one {name}."
            )
        fixed[name] = allowed[choice]
    return fixed


@dataclass
class SubmissionBuilder:
    run: ForecastRun
    dated_round: rounds.DatedRound
    areas: Mapping[str, Area]
    notices: Notices
    submitted: set[str] = field(default_factory=set)

    @property
    def columns(self) -> list[str]:
        """A file has those of every task in its round."""
        return list(
            dict.fromkeys(name for task in self.dated_round.round.model_tasks for name in task.task_ids)
        )

    def places(self, task: ModelTask) -> dict[str | None, Area]:
        """By the hub's own spelling."""
        listed = {place_key(str(name)): name for name in task.allowed(LOCATION)}
        found = {listed[key]: area for name, area in self.areas.items() if (key := place_key(name)) in listed}
        required = (task.task_ids[LOCATION].required or []) if listed else [None]
        found = found if listed else {None: [*self.areas.values()][-1]}
        named = self.run.options.hub_location
        if named and place_key(named) not in listed:
            raise InputError(
                f"{option('hub_location')}: the hub has no "
                f"'{named}'.{suggestion(named, map(str, listed.values()))} It has "
                f"{listing(listed.values()) or 'no locations'}."
            )
        if absent := [name for name in required if name not in found] or (
            not found and list(listed.values())
        ):
            raise InputError(
                f"{option('hub')}: it needs the location {listing(absent, 5)}, and the counts have "
                f"{listing(self.areas, 5)}. Spell them as the hub does, or name all locations together with "
                f"{option('hub_location')}."
            )
        self.submitted |= {member for area in found.values() for member in area.members}
        failed = [name for name, area in found.items() if area.lacking(self.run.primary_forecast)]
        if set(failed) & set(required) or len(failed) == len(found):
            raise _Withheld(
                f"it requires {listing(filter(None, failed), 5) or 'the sum'}, for which a forecast is missing"
            )
        if failed:
            self.notices.problem(f"The hub submission lacks {listing(failed, 5)}: a forecast is missing.")
        return {name: area for name, area in found.items() if name not in failed}

    def rows(self, task: ModelTask, target: Target) -> Iterator[pd.DataFrame]:
        forecast, options = self.run.primary_forecast, self.run.options
        days = DailyPaths(self.run) if target.time_unit == "day" else None
        steps = rounds.steps(task, self.dated_round, days.periods if days else forecast.periods, options)
        kinds, places = offered_kinds(task), self.places(task)
        fixed: dict[str, object] = {
            self.dated_round.column: str(self.dated_round.day),
            **(target.target_keys or {}),
        }
        fixed |= _fixed_columns(task, {*fixed, *steps.columns, LOCATION}, options)
        keys = pd.DataFrame({LOCATION: list(places)}).merge(steps, how="cross").assign(**fixed)
        dated = keys.columns.intersection([self.dated_round.column, *rounds.END_COLUMNS])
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

        draws = generator(options.seed, "hub samples").permutation(DRAWS)
        return task_rows(keys, kinds, map(paths, places.values()), draws)

    def table(self) -> pd.DataFrame:
        chosen = rounds.chosen_targets(self.dated_round, self.run.options)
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
            for task in self.dated_round.tasks
            for column in {column for column, _ in given} & task.task_ids.keys()
            for value in task.task_ids[column].required or ()
            if (column, value) not in given
        ]
        if others:
            self.notices.problem(
                f"The hub also requires the target {listing(others)}. Add those rows yourself."
            )
        if unlisted := set(self.run.primary_forecast.locations) - self.submitted:
            self.notices.note(
                f"The hub does not list {listing(sorted(unlisted), 5)}, so it gets no rows for them."
            )


def prepare_submission(run: ForecastRun, geography: Geography, notices: Notices) -> Submission | None:
    """Build the rows for `hub`, if one was named. Nothing is written yet."""
    options = run.options
    if options.hub is None:
        return None
    hub, areas, files = Path(options.hub), _named_areas(geography, options, run.kind.adds_over_locations), {}
    if (hub / TASKS).exists():
        admin, tasks = config.read_config(Admin, hub / ADMIN), config.read_config(Tasks, hub / TASKS)
    else:
        check_empty(hub)
        files = new.config_files(run, list(areas))
        admin = config.parsed(Admin, files[ADMIN], hub / ADMIN)
        tasks = config.parsed(Tasks, files[TASKS], hub / TASKS)
    if not (run.kind.is_count or rounds.is_own(tasks)):
        raise InputError(
            f"{option('hub')}: the target is a {run.kind}, and Longcast can't check that its unit is the "
            "hub's. Forecast a count, or start a hub in an empty folder."
        )
    dated_round = rounds.chosen_round(tasks, run)
    formats = [name for name in FORMATS if name in (dated_round.round.file_format or admin.file_format)]
    if not formats:
        raise InputError(
            f"{hub / ADMIN} allows none of the formats {listing(FORMATS)}. Correct its file_format."
        )
    try:
        _check_fresh(run)
        model, table = _model_id(run), SubmissionBuilder(run, dated_round, areas, notices).table()
    except _Withheld as reason:
        notices.problem(f"Nothing was submitted to the hub: {reason}.")
        return None
    name = Path(admin.model_output_dir, model, f"{dated_round.name}-{model}.{formats[0]}")
    outcomes = new.target_data(run, areas) if rounds.is_own(tasks) and run.task.archive.target else None
    submission = Submission(hub, name, table, tasks.has_text_ids, files, outcomes)
    metadata = Path("model-metadata", f"{model}.yml")
    if not any((hub / metadata).with_suffix(suffix).exists() for suffix in (".yml", ".yaml")):
        if rounds.is_own(tasks):
            names = dict(zip(("team_abbr", "model_abbr"), model.split("-"), strict=True))
            submission = replace(submission, new_files=files | {metadata: names})
        elif (hub / new.METADATA_SCHEMA).exists():
            notices.note(f"The hub will want {metadata} too, which describes your team. Write it yourself.")
    if not submission.may_write(options.hub_replace):
        notices.problem(
            f"Nothing was submitted to the hub: it already has a different {submission.path.stem}. If that is "
            f"yours to replace, pass {option('hub_replace')}."
        )
        return None
    return submission
