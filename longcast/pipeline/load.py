"""From settings to what the forecasting package takes: a task and models."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase
from typing import Any

import pandas as pd

from longcast._core.counts import CASES, Archive, read_counts
from longcast._core.delay import Delay, read_delay
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.risk import read_risk
from longcast._core.tables.dates import option_date
from longcast._core.tables.schema import header_key
from longcast._forecasting.inputs.task import Task
from longcast._forecasting.model import Model
from longcast.models import MODELS
from longcast.options.forecast import Settings
from longcast.options.run_file import Job, checked


def optional_date(value: object, option: str) -> date | None:
    return None if value is None else option_date(value, option)


def optional_period(task: Task, value: object, option: str) -> pd.Period | None:
    return None if value is None else task.archive.period(option_date(value, option))


def _model(choice: object, variants: Mapping[str, Mapping[str, Any]]) -> Model:
    if isinstance(choice, type) and issubclass(choice, Model):
        return choice(name=getattr(choice, "name", choice.__name__))
    if isinstance(choice, Model):
        return choice
    name = str(choice)
    parameters = dict(variants.get(name, {}))
    family = parameters.pop("model", name)
    if not isinstance(family, str) or family not in MODELS:
        known = [*MODELS, *(variant for variant in variants if variant != name)]
        raise InputError(
            f"There is no model '{family}'.{suggestion(str(family), known)} Choose from {listing(known, 20)}"
            f"{', as the `model` of that variant' if name in variants else ''}."
        )
    if name not in variants:
        return MODELS[family](name=name)
    return replace(checked(MODELS[family], parameters, f"Variant '{name}'"), name=name)


def models_from(choices: Sequence[object], variants: Mapping[str, Mapping[str, Any]]) -> list[Model]:
    if clashes := [name for name in variants if name in MODELS]:
        raise InputError(f"Variant '{clashes[0]}' has a built-in model's name. Give it its own.")
    models: dict[str, Model] = {}
    for model in (_model(choice, variants) for choice in choices):
        if models.setdefault(model.name, model) != model or type(model) is not MODELS.get(
            model.name, type(model)
        ):
            raise InputError(f"Two different models are named '{model.name}'. Give each its own name.")
    if not models:
        raise InputError("No model was named. Leave out `model` to get the default.")
    return list(models.values())


def task_from(job: Job[Any], models: Iterable[Model], columns: Iterable[str] = ()) -> Task:
    """Read every input. Beside `columns`, it takes those that the models ask for."""
    return task_and_extras(job, models, columns)[0]


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(header_key(name), header_key(pattern)) for pattern in patterns)


def task_and_extras(
    job: Job[Any], models: Iterable[Model], columns: Iterable[str] = (), extras: Sequence[str] = ()
) -> tuple[Task, Archive | None]:
    """The task, and an archive that has the columns matching `extras` too. These never reach a model."""
    settings: Settings = job.settings
    delay = read_delay(settings.delay) if isinstance(settings.delay, str | os.PathLike) else settings.delay
    if not isinstance(delay, Delay | None):
        raise InputError("--delay must be the path of a delay.json, or a Delay.")
    risk = None if settings.risk is None else read_risk(settings.risk, settings.spelling)
    extra = [*columns, *(column for model in models for column in model.columns())]
    if risk:
        extra += [f"{CASES}.{factor}.*" for factor in risk.rows.columns]
    has_level = any(source is not None for source in (settings.share, delay, risk))
    if rate := settings.evident_rate:
        settings = replace(settings, rate=(*settings.rate, rate))
    whole = read_counts(job.counts, settings, [*extra, *extras], cases_alone=has_level)
    found = {name for name in whole.series if _matches(name, extras)} - {whole.target, whole.driver}
    apart = {name for name in found if not _matches(name, extra)}
    archive = replace(whole, feeds=[feed for feed in whole.feeds if feed.series not in apart])
    if risk and not archive.driver:
        raise InputError("--risk weighs infections, so it needs cases. Add covid_cases, or name a --driver.")
    since = optional_date(settings.since, "--since")
    task = Task(
        archive, settings.horizon, since, settings.incomplete, delay, settings.share, risk, settings.seed
    )
    return task, whole if found else None


def marked(job: Job[Any], task: Task) -> Job[Any]:
    """The job, with `simulated` set if its counts say that they are."""
    return replace(job, settings=replace(job.settings, simulated=True)) if task.archive.simulated else job
