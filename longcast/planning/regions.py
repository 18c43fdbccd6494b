"""The hierarchy of locations, and the forecast summed up through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts.hierarchy import read_hierarchy
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.names import place_key
from longcast._core.notices import Notices
from longcast._forecasting.inputs.task import Panel, Task
from longcast.options.forecast import ForecastOptions
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area, summary_rows
from longcast.planning.geography import Geography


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
    if not (hierarchy := read_hierarchy(options, locations)):
        return plain
    rows, (header, *levels) = hierarchy.rows, hierarchy.rows.columns
    is_skipped = rows[header].map(place_key).isin(skipped)
    skipped = skipped | {*map(place_key, rows[is_skipped].to_numpy().ravel())}
    rows = rows[~is_skipped]
    notices.note(*hierarchy.notes)
    if absent := sorted(set(locations) - set(rows[header])):
        raise InputError(
            f"{hierarchy.source} has no row for {listing(absent, 5)}."
            f"{suggestion(absent[0], set(rows[header]) - set(locations))} Add each, so that no sum falls short."
        )
    regions = [
        Area(level, name, tuple(sorted(set(members))))
        for level in levels
        for name, members in rows.groupby(level)[header]
    ]
    if options.only:
        regions = [region for region in regions if set(region.members) <= set(locations)]
    return replace(plain, regions=regions, expected={*known, *rows[header]}, skipped=skipped)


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
