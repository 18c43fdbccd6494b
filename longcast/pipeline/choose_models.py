"""Look up the models that the options name, and check that each gets what it was set to use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from longcast._core.caller import option
from longcast._core.delay import Delay
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.notices import Notices
from longcast._core.options import as_tuple
from longcast._core.validation import validated
from longcast._forecasting.driven_model import DrivenModel
from longcast._forecasting.inputs.task import Task
from longcast._forecasting.model import Model
from longcast._forecasting.models.baselines import Baseline
from longcast._forecasting.models.ensemble import Combination
from longcast._forecasting.models.regression import WithCovariates
from longcast.models import MODELS, Ensemble, Flat, StatsForecast
from longcast.options.modelling import ModelChoice
from longcast.options.validation import checked

Variants = Mapping[str, Mapping[str, Any]]

FAMILIES: dict[str, type[Model]] = {**MODELS, Ensemble.name: Ensemble}


def _model(choice: object, variants: Variants, inside: Sequence[str] = ()) -> Model:
    if isinstance(choice, type) and issubclass(choice, Model):
        return choice(name=getattr(choice, "name", choice.__name__))
    if isinstance(choice, Model):
        return choice
    if not isinstance(choice, str):
        raise InputError(
            f"{option('model')} takes names and Longcast's models; got {choice!r}. Wrap another library's in "
            "longcast.models.StatsForecast or longcast.models.Regressor."
        )
    parameters, place = dict(variants.get(choice, {})), f"Variant '{choice}'"
    family = parameters.pop("model", choice)
    families = FAMILIES if choice in variants else MODELS
    if not isinstance(family, str) or family not in families:
        known = [*families, *(variant for variant in variants if choice not in variants)]
        raise InputError(
            f"There is no model '{family}'.{suggestion(str(family), known)} Choose from {listing(known, 20)}"
            f"{', as the `model` of that variant' if choice in variants else ''}."
        )
    if choice not in variants:
        return MODELS[family](name=choice)
    if choice in inside:
        raise InputError(f"{place} is among its own members. Remove it from them.")
    if "members" in parameters:
        members = as_tuple(parameters["members"])
        parameters["members"] = tuple(_model(member, variants, [*inside, choice]) for member in members)
    if isinstance(parameters.get("delay"), Mapping):
        parameters["delay"] = validated(Delay, parameters["delay"], place, "Correct its delay.")
    if family == Ensemble.name:
        parameters["name"] = choice
    return replace(checked(FAMILIES[family], parameters, place), name=choice)


def models_from(choices: ModelChoice | Sequence[ModelChoice], variants: Variants) -> list[Model]:
    """Turn names, variants, classes and models into models with distinct names."""
    if clashes := [name for name, table in variants.items() if name in MODELS and table.get("model") != name]:
        raise InputError(f"Variant '{clashes[0]}' has a built-in model's name. Give it its own.")
    models: dict[str, Model] = {}
    for model in (_model(choice, variants) for choice in as_tuple(choices)):
        first = models.setdefault(model.name, model)
        is_same = first == model and getattr(first, "risk", None) is getattr(model, "risk", None)
        if not is_same or type(model) is not MODELS.get(model.name, type(model)):
            raise InputError(f"Two different models are named '{model.name}'. Give each its own name.")
    if not models:
        raise InputError(f"No model was named. Leave out {option('model')} to get the default.")
    return list(models.values())


def _with_members(models: Sequence[Model]) -> Iterator[Model]:
    for model in models:
        yield model
        yield from _with_members(model.members if isinstance(model, Combination) else ())


def _takes_risk(model: Model) -> bool:
    """Tell whether the run's risks may reach a forecast. A user's own model gets the benefit of the doubt."""
    if isinstance(model, DrivenModel) and model.risk is not None and model.risk is not True:
        return False
    if isinstance(model, Combination):
        return any(map(_takes_risk, model.members))
    return not isinstance(model, Flat | Baseline | WithCovariates | StatsForecast)


def check_models(models: Sequence[Model], variants: Variants, task: Task) -> Notices:
    """Refuse a model that lacks an input that it names, and say which variants and inputs go unused."""
    every, columns = list(_with_members(models)), set(task.archive.series) - {task.archive.target}
    for model in (model for model in every if isinstance(model, DrivenModel)):
        for name in (name for name in model.own_drivers or () if name not in columns):
            raise InputError(
                f"The model '{model.name}' has the driver '{name}', which is no column of the counts beside the "
                f"target.{suggestion(name, task.archive.series)} Correct it, or add that column."
            )
        if model.risk is True and not task.risk:
            raise InputError(
                f"The model '{model.name}' is set to use risks. Give them with {option('risk')}."
            )
    notices, names = Notices(), {model.name for model in every}
    if unused := [name for name in variants if name not in names]:
        notices.note(f"Unused variants: {listing(unused)}. To run one, name it with {option('model')}.")
    if task.risk and not any(map(_takes_risk, models)):
        notices.banner(
            f"The risks were not used: none of these models takes them. Add {option('model', 'default')}."
        )
    return notices
