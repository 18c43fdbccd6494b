"""The table that says which region, nation and so on each location is in."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from longcast._core.errors import InputError, listing
from longcast._core.names import names_remarks, place_key, renamed_place
from longcast._core.options import CountsOptions
from longcast._core.tables import Column, Schema, TableReader


@dataclass(frozen=True)
class Hierarchy:
    source: str
    rows: pd.DataFrame  # the locations, and then each level above them, the finest first
    notes: list[str]

    @property
    def above(self) -> dict[str, list[str]]:
        """Each location's key, with those of the areas that it is in."""
        keys = self.rows.map(place_key).to_numpy()
        return {own: [key for key in areas if key != own] for own, *areas in keys}


def read_hierarchy(options: CountsOptions, places: Collection[str]) -> Hierarchy | None:
    """Read and check the hierarchy, if there is one. Its locations are the column with most of these `places`."""
    if options.hierarchy is None:
        return None
    table = TableReader(options.hierarchy, Schema("hierarchy", (Column("location"),)), options.parsing)
    remarks = [name for name in table.headers if names_remarks(name)]
    columns = tuple(Column(name) for name in table.headers if name and name not in remarks)
    rows = table.read(Schema("hierarchy", columns)) if len(columns) > 1 else pd.DataFrame()
    known = {place_key(name): name for name in places}
    renames = {place_key(old): new for old, new in options.pairs("rename")}
    renamed = rows.map(lambda name: renamed_place(name, renames))
    matches = {name: len(known.keys() & set(map(place_key, cells))) for name, cells in renamed.items()}
    if not any(matches.values()):
        raise InputError(
            f"{table.name} needs a column of the counts' locations ({listing(places, 4) or 'they have none'}), "
            "and one for each level above them, such as: location, region, nation."
        )
    header = max(rows, key=lambda name: (place_key(name) == "location", matches[name], rows[name].nunique()))
    rows[header] = renamed[header]
    # One spelling for each name, and the counts' own for a location.
    for name, cells in rows.items():
        spellings = {place_key(cell): cell for cell in sorted(set(cells), reverse=True)}
        rows[name] = cells.map(place_key).map(spellings | known if name == header else spellings)
    levels = sorted(rows.columns.drop(header), key=lambda level: -rows[level].nunique())
    for lower, upper in pairwise([header, *levels]):
        _check_nesting(rows[[lower, upper]].drop_duplicates(), table.name)
    notes = [f"The hierarchy's column '{name}' is taken for remarks, not a level." for name in remarks]
    return Hierarchy(table.name, rows[[header, *levels]], [*table.notes, *notes])


def _check_nesting(pairs: pd.DataFrame, source: str) -> None:
    lower, upper = pairs.columns
    if (repeated := pairs[lower].duplicated(keep=False)).any():
        name = pairs[lower][repeated].iloc[0]
        both = pairs[pairs[lower] == name][:2]
        raise InputError(
            f"{source}, rows {listing(both.index)}: the {lower} '{name}' is under both {listing(both[upper])} "
            f"in column '{upper}'. Give it one, rename one of them, or remove a column that is not a level."
        )
