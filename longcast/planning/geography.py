"""The hierarchy, and which locations a name in a planner's table stands for."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL
from longcast._core.counts.places import TOTAL_NAMES, place_key
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.tables import Column, Schema, Table
from longcast._core.tables.schema import header_key
from longcast.options.forecast import ForecastOptions
from longcast.planning.areas import LOCATION, Area

LEVEL = "_level"  # a column that holds the header of the places, which may name a level of the hierarchy
# With these headers, names that all miss are an error, and not figures for all locations together.
PLACE_HEADERS = ("clinic", "site", "hospital", "practice", "trust", "service", "region", "area", "name")
# A column under such a header is free text, and no level of a hierarchy.
REMARKS = re.compile(r"(?i)(?<![a-z])(remarks?|notes?|comments?|descriptions?|details|memo)(?![a-z])")


@dataclass(frozen=True)
class Geography:
    locations: tuple[str, ...]  # of the counts
    regions: Sequence[Area] = ()  # the hierarchy's groups, the finest level first
    is_subset: bool = False  # --only left out locations that the planner's tables may name
    expected: Collection[str] = ()  # known from elsewhere, so not misspelt even if the counts lack them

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
        # Under --only, a row for all locations covers more than those that are kept.
        return lost | dict.fromkeys(() if self.is_subset else TOTAL_NAMES, self.everywhere) | named

    def rows_by_area(self, rows: pd.DataFrame, source: str) -> dict[Area, pd.Index]:
        """The row numbers of each area that a table names. Without names, they are for all together."""
        if LOCATION not in rows or (self.locations == (ALL,) and rows[LOCATION].nunique() == 1):
            return {self.everywhere: rows.index}
        found: dict[Area, pd.Index] = {}
        level = header_key(rows[LEVEL].iloc[0]) if len(rows) else None
        of_level = {place_key(area.name): area for area in self.regions if header_key(area.level) == level}
        for key, numbers in rows.groupby(rows[LOCATION].map(place_key)).groups.items():
            if area := of_level.get(key) or self.by_key.get(key):
                found[area] = found[area].union(numbers) if area in found else numbers
            elif not self.is_subset:
                name = rows[LOCATION][numbers[0]]
                raise InputError(
                    f"{source}, row {numbers[0]}: the counts have no location "
                    f"'{name}'.{suggestion(name, (area.name for area in self.by_key.values()))} They have "
                    f"{listing(self.locations, 5)}. Correct or remove the row, or add a region with "
                    f"{option('hierarchy')}."
                )
        if not found:
            raise InputError(f"{source} has no row for {listing(self.locations, 5)}. Add one.")
        _refuse_overlap(found, source)
        return found


def _refuse_overlap(areas: Mapping[Area, pd.Index], source: str) -> None:
    holder: dict[str, Area] = {}
    for area in areas:
        for member in area.members:
            if (other := holder.setdefault(member, area)) is not area:
                raise InputError(
                    f"{source}, rows {areas[other][0]} and {areas[area][0]}: '{other.name}' and '{area.name}' "
                    f"both cover {member}, which would count twice. Keep one; sums are worked out for you."
                )


def location_header(table: Table, known: Collection[str]) -> str | None:
    """The column 'location', or else the one that names most of the `known` places, such as 'clinic'."""
    if (at := table.position(LOCATION)) is not None:
        return table.headers[at]
    others = [name for name in table.headers if name]
    others = [name for name in others if not any(_is(table, name, column) for column in table.schema.columns)]
    if not others:
        return None
    cells = table.read(Schema(table.schema.name, tuple(Column(name, blanks=True) for name in others)))
    matches = {name: sum(place_key(cell) in known for cell in set(cells[name].dropna())) for name in others}
    best = max(others, key=matches.__getitem__)
    usual = (name for name in others if header_key(name) in PLACE_HEADERS)
    return best if matches[best] else next(usual, None)


def _is(table: Table, header: str, column: Column) -> bool:
    return table.position(header) == table.position(*column.names)


def read_geography(
    options: ForecastOptions, locations: tuple[str, ...], expected: Sequence[str], notes: list[str]
) -> Geography:
    if options.hierarchy is None:
        return Geography(locations, is_subset=bool(options.only), expected=expected)
    table = Table(options.hierarchy, Schema("hierarchy", (Column(LOCATION, optional=True),)), options.parsing)
    names = {place_key(name): name for name in locations}
    header = location_header(table, names)
    others = [name for name in table.headers if name and name != header]
    levels = [name for name in others if not REMARKS.search(name)]
    if header is None or not levels or locations == (ALL,):
        raise InputError(
            f"{table.name} needs a column of the counts' locations ({listing(locations, 4)}), and one for each "
            "level above them, such as: location, region, nation."
        )
    rows = table.read(Schema("hierarchy", tuple(Column(name) for name in (header, *levels))))
    rows = rows[~rows[header].map(place_key).isin(list(map(place_key, options.closed)))]
    notes += table.notes
    notes += (
        f"The hierarchy's column '{name}' is taken for remarks, not a level."
        for name in others
        if name not in levels
    )
    # One spelling for each name, and the counts' own for a location.
    rows = rows.apply(lambda cells: cells.groupby(cells.map(place_key)).transform("min"))
    rows[header] = [names.get(place_key(name), name) for name in rows[header]]
    if absent := sorted(set(locations) - set(rows[header])):
        raise InputError(
            f"{table.name} has no row for {listing(absent, 5)}."
            f"{suggestion(absent[0], set(rows[header]) - set(locations))} Add each, so that no sum falls short."
        )
    levels.sort(key=lambda level: -rows[level].nunique())
    for lower, upper in pairwise([header, *levels]):
        _check_nesting(rows[[lower, upper]].drop_duplicates(), table.name)
    regions = [
        Area(level, name, tuple(sorted(set(members))))
        for level in levels
        for name, members in rows.groupby(level)[header]
    ]
    if options.only:
        regions = [region for region in regions if set(region.members) <= set(locations)]
    return Geography(locations, regions, bool(options.only), {*expected, *rows[header]})


def _check_nesting(pairs: pd.DataFrame, source: str) -> None:
    lower, upper = pairs.columns
    if (repeated := pairs[lower].duplicated(keep=False)).any():
        name = pairs[lower][repeated].iloc[0]
        both = pairs[pairs[lower] == name][:2]
        raise InputError(
            f"{source}, rows {listing(both.index)}: the {lower} '{name}' is under both {listing(both[upper])} "
            f"in column '{upper}'. Give it one, rename one of them, or remove a column that is not a level."
        )
