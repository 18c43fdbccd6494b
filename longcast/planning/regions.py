"""The hierarchy of locations, and the forecast summed up through it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import ALL
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.names import place_key
from longcast._core.notices import Notices
from longcast._core.tables import Column, Schema, TableReader
from longcast._forecasting.inputs.task import Panel, Task
from longcast.options.forecast import ForecastOptions
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import LOCATION, Area, summary_rows
from longcast.planning.geography import Geography, location_header

# A column under such a header is free text, and no level of a hierarchy.
REMARKS = re.compile(r"(?i)(?<![a-z])(remarks?|notes?|comments?|descriptions?|details|memo)(?![a-z])")


@dataclass(frozen=True)
class Regions:
    table: pd.DataFrame
    areas: Sequence[Area]  # with those that have no sum


def read_geography(
    options: ForecastOptions, task: Task, panel: Panel, expected: Sequence[str], notices: Notices
) -> Geography:
    """Return the locations with their other names, and the regions of the hierarchy if there is one."""
    locations = panel.counts.locations
    renames = {place_key(old): new for old, new in options.pairs("rename")}
    plain = Geography(locations, is_subset=bool(options.only), renames=renames)
    skipped = {*map(plain.key, {*options.closed, *task.archive.locations}.difference(locations))}
    known = {plain.renamed(name) for name in expected if plain.key(name) not in skipped}
    plain = replace(plain, expected=known, skipped=skipped)
    if options.hierarchy is None:
        return plain
    table = TableReader(
        options.hierarchy, Schema("hierarchy", (Column(LOCATION, optional=True),)), options.parsing
    )
    names = {place_key(name): name for name in locations}
    header = location_header(table, plain)
    others = [name for name in table.headers if name and name != header]
    levels = [name for name in others if not REMARKS.search(name)]
    if header is None or not levels or locations == (ALL,):
        raise InputError(
            f"{table.name} needs a column of the counts' locations ({listing(locations, 4)}), and one for each "
            "level above them, such as: location, region, nation."
        )
    rows = table.read(Schema("hierarchy", tuple(Column(name) for name in (header, *levels))))
    rows[header] = rows[header].map(plain.renamed)
    is_skipped = rows[header].map(place_key).isin(skipped)
    skipped = skipped | {*map(place_key, rows[is_skipped].to_numpy().ravel())}
    rows = rows[~is_skipped].copy()
    notices.note(*table.notes)
    for name in others:
        if name not in levels:
            notices.note(f"The hierarchy's column '{name}' is taken for remarks, not a level.")
    # One spelling for each name, and the counts' own for a location.
    for column, cells in rows.items():
        keys = {name: place_key(name) for name in sorted(set(cells), reverse=True)}
        rows[column] = cells.map(keys).map({key: name for name, key in keys.items()})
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
    return replace(plain, regions=regions, expected={*known, *rows[header]}, skipped=skipped)


def _check_nesting(pairs: pd.DataFrame, source: str) -> None:
    lower, upper = pairs.columns
    if (repeated := pairs[lower].duplicated(keep=False)).any():
        name = pairs[lower][repeated].iloc[0]
        both = pairs[pairs[lower] == name][:2]
        raise InputError(
            f"{source}, rows {listing(both.index)}: the {lower} '{name}' is under both {listing(both[upper])} "
            f"in column '{upper}'. Give it one, rename one of them, or remove a column that is not a level."
        )


def regions(run: ForecastRun, geography: Geography, notices: Notices) -> Regions | None:
    """Sum the forecast over each region whose locations were all forecast."""
    if not run.kind.adds_over_locations:
        if geography.regions:
            notices.note(
                f"The regions have no forecast of their own, since rates such as {run.noun} don't add up."
            )
        return None
    if not geography.regions:
        if run.options.hierarchy is not None:
            notices.note(f"{option('only')} keeps no region of the hierarchy whole, so none is summed.")
        return None
    forecast = run.primary_forecast
    if short := [area for area in geography.regions if area.lacking(forecast)]:
        lacking = sorted({member for area in short for member in area.lacking(forecast)})
        uncounted = sorted(set(lacking) - set(geography.locations))
        remedy = f" The counts have no {listing(uncounted, 5)}; take closed sites out of the hierarchy."
        notices.problem(
            f"There is no sum for {listing((area.name for area in short), 5)}, since it would lack "
            f"{listing(lacking, 5)}.{remedy if uncounted else ''}"
        )
    summed = [area for area in geography.regions if not area.lacking(forecast)]
    if not summed:
        return Regions(pd.DataFrame(), geography.regions)
    keys = {"level": [area.level for area in summed], "location": [area.name for area in summed]}
    paths = np.array([area.paths(forecast) for area in summed])
    return Regions(summary_rows(forecast, paths, keys), geography.regions)
