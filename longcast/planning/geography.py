"""Which locations a name in a planner's table stands for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.names import names_a_total, place_key, renamed_place
from longcast._core.tables import Column, Schema, TableReader
from longcast._core.tables.schema import header_key
from longcast.planning.areas import LOCATION, Area

LEVEL = "_level"  # a column that holds the header of the places, which may name a level of the hierarchy
# With these headers, names that all miss are an error, and not figures for all locations together.
PLACE_HEADERS = ("clinic", "site", "hospital", "practice", "trust", "service", "region", "area", "name")


@dataclass(frozen=True)
class Geography:
    locations: tuple[str, ...]  # of the counts
    regions: Sequence[Area] = ()  # the hierarchy's groups, the finest level first
    is_subset: bool = False  # `only` left out locations that the planner's tables may name
    expected: Collection[str] = ()  # known from elsewhere, so not misspelt even if the counts lack them
    skipped: Collection[str] = ()  # the keys of places that had closed, or had not yet opened
    renames: Mapping[str, str] = field(default_factory=dict)  # by the old name's key

    def renamed(self, name: str) -> str:
        return renamed_place(name, self.renames)

    def key(self, name: str) -> str:
        """Return what all the names and spellings of one place share."""
        return place_key(self.renamed(name))

    @cached_property
    def whole(self) -> Area:
        only = len(self.locations) == 1
        return Area(LOCATION if only else ALL, self.locations[0] if only else ALL, self.locations)

    @cached_property
    def lost(self) -> tuple[str, ...]:
        present = {place_key(name) for name in self.locations}
        return (
            ()
            if self.is_subset
            else tuple(sorted(name for name in self.expected if place_key(name) not in present))
        )

    @property
    def everywhere(self) -> Area:
        """What a figure without a place is for."""
        return Area(ALL, ALL, (*self.locations, *self.lost)) if self.lost else self.whole

    @property
    def groups(self) -> list[Area]:
        return [*self.regions, self.whole]

    @cached_property
    def by_key(self) -> Mapping[str, Area]:
        """A name that several levels use means the finest, unless a table's header names another."""
        own = [Area(LOCATION, name, (name,)) for name in self.locations]
        named = {place_key(area.name): area for area in reversed([*own, *self.regions])}
        lost = {place_key(name): Area(LOCATION, name, (name,)) for name in self.lost}
        return lost | named

    def rows_by_area(self, rows: pd.DataFrame, source: str) -> dict[Area, np.ndarray]:
        """Return the positions of each area's rows, in order. Rows without names are for all together."""
        if LOCATION not in rows or (self.locations == (ALL,) and rows[LOCATION].nunique() == 1):
            return {self.everywhere: np.arange(len(rows))}
        found: dict[Area, np.ndarray] = {}
        level = header_key(rows[LEVEL].iloc[0]) if len(rows) else None
        of_level = {self.key(area.name): area for area in self.regions if header_key(area.level) == level}
        keys = rows[LOCATION].map({name: self.key(name) for name in rows[LOCATION].unique()})
        for key, positions in sorted(rows.groupby(keys).indices.items()):
            area = of_level.get(key) or self.by_key.get(key)
            # Under `only`, a row for all locations covers more than those that are kept.
            if area is None and not self.is_subset and names_a_total(key):
                area = self.everywhere
            if area:
                found[area] = np.union1d(found[area], positions) if area in found else positions
            elif not self.is_subset and key not in self.skipped:
                name = rows[LOCATION].iloc[positions[0]]
                raise InputError(
                    f"{source}, row {rows.index[positions[0]]}: the counts have no location "
                    f"'{name}'.{suggestion(name, (area.name for area in self.by_key.values()))} They have "
                    f"{listing(self.locations, 5)}. Correct or remove the row, or add a region with "
                    f"{option('hierarchy')}."
                )
        if not found:
            raise InputError(f"{source} has no row for {listing(self.locations, 5)}. Add one.")
        _refuse_overlap(found, rows.index, source)
        return found


def _refuse_overlap(areas: Mapping[Area, np.ndarray], numbers: pd.Index, source: str) -> None:
    holder: dict[str, Area] = {}
    for area in areas:
        for member in area.members:
            if (other := holder.setdefault(member, area)) is not area:
                raise InputError(
                    f"{source}, rows {numbers[areas[other][0]]} and {numbers[areas[area][0]]}: '{other.name}' and "
                    f"'{area.name}' both cover {member}, which would count twice. Keep one; sums are worked out "
                    "for you."
                )


def location_header(table: TableReader, geography: Geography) -> str | None:
    """Return the column 'location', or else the one that names the most known places, such as 'clinic'."""
    if (index := table.position(LOCATION)) is not None:
        return table.headers[index]
    others = [name for name in table.headers if name]
    others = [name for name in others if not any(_is(table, name, column) for column in table.schema.columns)]
    if not others:
        return None
    cells = table.read(Schema(table.schema.name, tuple(Column(name, blanks=True) for name in others)))
    matches = {
        name: sum(
            geography.key(cell) in geography.by_key or names_a_total(cell)
            for cell in set(cells[name].dropna())
        )
        for name in others
    }
    best = max(others, key=matches.__getitem__)
    usual = (name for name in others if header_key(name) in PLACE_HEADERS)
    return best if matches[best] else next(usual, None)


def _is(table: TableReader, header: str, column: Column) -> bool:
    return table.position(header) == table.position(*column.names)
