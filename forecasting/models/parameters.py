"""Range checks for the parameters that run files set."""

from collections.abc import Mapping

from longcast._core.errors import InputError
from longcast._forecasting.model import Model

MAX_LAG = 104


def check_ranges(model: Model, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Ends are included, and None leaves the choice to the model."""
    for name, (low, high) in ranges.items():
        value = getattr(model, name)
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} is {value}, and must be from {low:g} to {high:g}")
