"""Checks of the parameters that users set."""

from collections.abc import Mapping

from longcast._core.errors import InputError
from longcast._forecasting.driven_model import NONE
from longcast._forecasting.model import Model

MAX_LAG = 104


def check_ranges(model: Model, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Refuse a value out of range. Ends are included, and None leaves the choice to the model."""
    for name, (low, high) in ranges.items():
        value = getattr(model, name)
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} is {value}, and must be from {low:g} to {high:g}")


def refuse_settings(model: Model, *names: str) -> None:
    """Refuse the settings that a model would ignore."""
    for name in names:
        value = getattr(model, name)
        if not (value is None or value is False or (isinstance(value, str) and value == NONE)):
            raise InputError(
                f"The model '{model.name}' takes no {name}. Leave that out, or set it on default"
            )
