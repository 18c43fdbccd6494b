"""Sets of locations, and sums over them that are whole or absent."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from longcast._forecasting import tables
from longcast._forecasting.forecast import Forecast

LOCATION = "location"
BATCH = 64  # areas at a time, so that their paths stay in the processor's cache

Figures = dict[str, np.ndarray]  # each has a row for every area of a batch


@dataclass(frozen=True)
class Area:
    """One location, a group in the user's hierarchy, or all locations."""

    level: str
    name: str
    members: tuple[str, ...]

    def lacking(self, forecast: Forecast) -> list[str]:
        return [member for member in self.members if member not in forecast.by_location]

    def paths(self, forecast: Forecast) -> np.ndarray:
        """Return the sum of the members' paths, as draw × horizon. Each must have been forecast."""
        if len(self.members) == 1:
            return forecast.by_location[self.members[0]].astype(float)
        summed = np.zeros(forecast.paths.shape[1:])
        for member in self.members:
            summed += forecast.by_location[member]
        return summed


def _tiled(units: Sequence[Area], groups: Sequence[Area]) -> dict[Area, np.ndarray]:
    """Return the positions of each group's units, for the groups that whole units fill exactly."""
    unit_of = {member: index for index, unit in enumerate(units) for member in unit.members}
    tiled, own = {}, set(units)
    for group in groups:
        held = Counter(unit_of.get(member, -1) for member in group.members)
        if group not in own and all(unit >= 0 and len(units[unit].members) == n for unit, n in held.items()):
            tiled[group] = np.array(list(held))
    return tiled


def rolled_up(
    units: Sequence[Area],
    groups: Sequence[Area],
    work: Callable[[Sequence[Area]], Figures],
    largest: Collection[str] = (),
) -> Iterator[tuple[Sequence[Area], Figures]]:
    """Yield `work` on batches of units, which must not overlap, and then its sum over each group.

    Of the figures named in `largest`, a group gets the largest. A group with a member outside every unit gets
    nothing, since its sum would be too small.
    """
    tiled = _tiled(units, groups)
    sums: dict[Area, Figures] = {group: {} for group in tiled}
    for start in range(0, len(units), BATCH):
        batch = units[start : start + BATCH]
        figures = work(batch)
        yield batch, figures
        for total, positions in zip(sums.values(), tiled.values(), strict=True):
            if len(rows := positions[(start <= positions) & (positions < start + BATCH)] - start):
                for name, values in figures.items():
                    combine = np.maximum if name in largest else np.add
                    part = combine.reduce(values[rows], dtype=float, keepdims=True)
                    total[name] = combine(total[name], part) if name in total else part
    yield from (([group], total) for group, total in sums.items())


def summary_rows(forecast: Forecast, paths: np.ndarray, keys: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Return forecast.csv's rows for other paths (row × draw × horizon), with `keys` in place of its location."""
    names = tuple(map(str, range(len(paths))))
    table = tables.summary_table(replace(forecast, locations=names, paths=paths, failures=()))
    table = table[table["location"].isin(names)].reset_index(drop=True)
    rows = table.pop("location").astype(int)
    for index, (name, values) in enumerate(keys.items(), start=1):
        table.insert(index, name, np.array(values, object)[rows])
    return table
