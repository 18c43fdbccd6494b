"""Look up the models that the options name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from longcast._core.errors import InputError, listing, suggestion
from longcast._core.options import as_tuple
from longcast._forecasting.model import Model
from longcast.models import MODELS
from longcast.options.modelling import ModelChoice
from longcast.options.validation import checked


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


def models_from(
    choices: ModelChoice | Sequence[ModelChoice], variants: Mapping[str, Mapping[str, Any]]
) -> list[Model]:
    if clashes := [name for name in variants if name in MODELS]:
        raise InputError(f"Variant '{clashes[0]}' has a built-in model's name. Give it its own.")
    models: dict[str, Model] = {}
    for model in (_model(choice, variants) for choice in as_tuple(choices)):
        if models.setdefault(model.name, model) != model or type(model) is not MODELS.get(
            model.name, type(model)
        ):
            raise InputError(f"Two different models are named '{model.name}'. Give each its own name.")
    if not models:
        raise InputError("No model was named. Leave out `model` to get the default.")
    return list(models.values())
