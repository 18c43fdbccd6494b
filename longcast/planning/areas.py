"""Sets of locations, and sums over them that are whole or absent."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from longcast._core.counts import ALL
from longcast._forecasting import tables
from longcast._forecasting.forecast import Forecast

LOCATION = "location"


@dataclass(frozen=True)
class Area:
    """One location, a group in the user's hierarchy, or all locations."""

    level: str
    name: str
    members: tuple[str, ...]

    def lacking(self, forecast: Forecast) -> list[str]:
        return [member for member in self.members if member not in forecast.samples]

    def paths(self, forecast: Forecast) -> np.ndarray:
        """Draw × horizon. Every member must have been forecast."""
        summed = np.zeros(forecast.paths.shape[1:])
        for member in self.members:
            summed += forecast.by_location[member]
        return summed


class Summable(Protocol):
    def __add__(self, other: Self) -> Self: ...


Figures = TypeVar("Figures", bound=Summable)


def _tiled(units: Sequence[Area], groups: Sequence[Area]) -> dict[int, list[int]]:
    """By unit: the groups that hold it, of those that whole units fill exactly."""
    unit_of = {member: index for index, unit in enumerate(units) for member in unit.members}
    holders, own = defaultdict(list), set(units)
    for index, group in enumerate(groups):
        held = Counter(unit_of.get(member, -1) for member in group.members)
        if group not in own and all(unit >= 0 and len(units[unit].members) == n for unit, n in held.items()):
            for unit in held:
                holders[unit].append(index)
    return holders


def rolled_up(
    units: Sequence[Area], groups: Sequence[Area], work: Callable[[Area], Figures]
) -> Iterator[tuple[Area, Figures]]:
    """`work` on each unit, then its sums over groups. Units must not overlap.

    A group with a member outside every unit gets no sum, since it would be too small.
    """
    holders = _tiled(units, groups)
    sums: dict[int, Figures] = {}
    for index, unit in enumerate(units):
        figures = work(unit)
        for group in holders[index]:
            sums[group] = sums[group] + figures if group in sums else figures
        yield unit, figures
    for group in sorted(sums):
        yield groups[group], sums[group]


def summary_rows(forecast: Forecast, paths: np.ndarray, **keys: str) -> pd.DataFrame:
    """forecast.csv's rows for other paths, with `keys` in place of its location."""
    table = tables.summary_table(Forecast(forecast.model, forecast.origin, (ALL,), paths[None], {}, ()))
    table = table.drop(columns="location")
    for index, (name, value) in enumerate(keys.items(), start=1):
        table.insert(index, name, value)
    return table
