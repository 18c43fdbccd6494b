"""Rows that share a date and a place: what tells them apart, and whether they add up."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import date_labels
from longcast._core.counts.absent import with_zero_parts
from longcast._core.counts.layout import CODE, Layout
from longcast._core.counts.reading import NOWHERE, Reading, SeriesRows, row_keys
from longcast._core.counts.totals import find_totals
from longcast._core.errors import InputError, listing
from longcast._core.names import WASTEWATER, measure_in, names_a_place, names_a_total, place_key, says

_GROUPS = "payer|age|sex|gender|type|group|category|status|scenario|year"
_SERIES_COLUMN = "indicator|measure|metric|target|variable|series|signal|outcome|pathogen|units?|statistic"


def names_a_sampling_site(name: str, series: str) -> bool:
    """Return whether a header or a place's name is that of a sewershed. 'Site' is one only for wastewater."""
    vague = says(series, WASTEWATER) and says(name, "site|sample|plot|lab|works|catchment|standort")
    return bool(vague or says(name, "sewersheds?|plant|wwtp|wrf|kl[aä]ranlage"))


def _dimensions(layout: Layout, rows: pd.DataFrame, headers: Sequence[str]) -> pd.DataFrame:
    """Return the columns that sort rows into groups, unlike measures and row numbers."""
    layout.load_labels(headers)
    most = row_keys(rows).value_counts().iloc[0]
    columns = {name: layout.labels(name).reindex(rows.index).fillna("") for name in headers}
    is_figure = {name: name in layout.figures and not names_a_place(name) for name in headers}
    kept = {
        name: cells.to_numpy()
        for name, cells in columns.items()
        if 1 < cells.nunique() <= (2 * most if is_figure[name] else max(most, len(rows) / 2))
    }
    return pd.DataFrame(kept, range(len(rows)))


def _split(keys: pd.Series, labels: pd.Series) -> pd.Series:
    return pd.Series(pd.factorize(pd.factorize(keys)[0] * (len(labels) + 1) + pd.factorize(labels)[0])[0])


def _are_unlike(header: str, labels: pd.Series) -> bool:
    """Return whether a column tells apart different things, such as cases and deaths, and not parts of one."""
    values = labels.unique()[:100]
    measures = {measure_in(value).removesuffix("s") for value in values if not names_a_place(value)}
    return bool(says(header, _SERIES_COLUMN)) or len(measures - {""}) > 1


def location_column(layout: Layout, part: SeriesRows, reading: Reading) -> str | None:
    """Return the column of places that explains why dates repeat, if its header or its names show one."""
    if part.rows.empty or part.rows["place"].iloc[0] != NOWHERE or (keys := row_keys(part.rows)).is_unique:
        return None
    headers = [name for name in layout.unused if name not in layout.figures or names_a_place(name)]
    ranks = {}
    for header, labels in _dimensions(layout, part.rows, headers).items():
        names = labels.unique()
        is_known = any(place_key(name) in reading.places for name in names if not names_a_total(name))
        is_sampled = reading.kinds[part.series] == "rate" and names_a_sampling_site(header, part.series)
        is_place = names_a_place(header) or is_sampled or all(map(names_a_place, names))
        is_sole_label = not layout.date_parts and len(headers) == 1 and not says(header, _GROUPS)
        if is_sampled and part.series != reading.lead and not is_known:
            continue
        if (is_known or is_place or is_sole_label) and "" not in names and not _are_unlike(header, labels):
            ranks[header] = (
                is_known,
                header not in layout.figures,
                _split(keys, labels).max(),
                not says(header, CODE),
            )
    best = max(ranks, key=ranks.__getitem__, default=None)
    return best if best and ranks[best][2] >= keys.nunique() else None


def combined(rows: pd.DataFrame, is_rate: bool) -> pd.DataFrame:
    """Add up the rows of each place, date and release, or average a rate's. A blank part makes a sum unknown."""
    keys = row_keys(rows).to_numpy()
    groups = rows[["value", "half_width"]].groupby(keys, sort=False)
    figures = groups.mean() if is_rate else groups.sum().where(groups.count().eq(groups.size(), axis=0))
    return rows[~pd.Index(keys).duplicated()].assign(**{name: figures[name].to_numpy() for name in figures})


def are_copies(rows: pd.DataFrame) -> bool:
    """Return whether rows that share a key always agree, on values too varied to agree by chance."""
    keys = row_keys(rows).to_numpy()
    values = rows["value"].groupby(keys)
    shared = values.count() > 1
    return bool((values.min() == values.max())[shared].all()) and values.min()[shared].max() > 3


def once(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one row of each place, date and release: a filled one, if there is one."""
    rows = rows.iloc[np.argsort(rows["value"].isna().to_numpy(), kind="stable")]
    return rows[~row_keys(rows).duplicated().to_numpy()]


def without_repeats(layout: Layout, part: SeriesRows, reading: Reading) -> pd.DataFrame:
    """Return one row for each place, date and release, or stop if the table does not show how."""
    rows, keys, options = part.rows, row_keys(part.rows), reading.options
    if np.diff(np.sort(keys)).all():
        return rows
    if not options.sum and keys[rows["value"].notna().to_numpy()].is_unique:
        return once(rows)
    labels, split = _dimensions(layout, rows, layout.unused), keys
    telling: list[str] = []
    for header in sorted(
        labels,
        key=lambda name: (name in layout.figures, -_split(keys, labels[name]).max(), labels[name].nunique()),
    ):
        if (finer := _split(split, labels[header])).nunique() > split.nunique():
            telling, split = [*telling, header], finer
    is_rate, is_told_apart = reading.kinds[part.series] == "rate", split.is_unique
    if is_told_apart and not options.sum and are_copies(rows):
        reading.described.append(f"{part.series} is repeated for each {listing(telling)}, and counts once.")
        return once(rows)
    unlike = [
        name
        for name in telling
        if _are_unlike(name, labels[name]) or all(map(date_labels.is_label, labels[name].unique()[:12]))
    ]
    are_samples = (
        all(names_a_sampling_site(name, part.series) for name in telling)
        if telling
        else says(part.series, WASTEWATER)
    )
    if is_rate and not unlike and (are_samples or (options.sum and telling and part.series != reading.lead)):
        reading.described.append(
            f"{part.series} is the mean over each date's {listing(telling) or 'samples'}."
        )
        return combined(rows, True)
    can_add = is_told_apart and not unlike and not is_rate
    if not (can_add and options.sum):
        raise _duplicates(
            part,
            keys if is_told_apart else split,
            labels[telling] if is_told_apart else labels[[]],
            unlike,
            can_add,
            reading,
        )
    reading.described.append(f"{part.series} is the sum over {listing(telling)}.")
    rows = with_zero_parts(rows, labels[telling], reading)
    for header in telling:
        kept = _without_totals(rows, labels[header], header, part.source)
        rows, labels = rows[kept], labels[kept]
    return combined(rows, False)


def _without_totals(rows: pd.DataFrame, labels: pd.Series, header: str, source: str) -> np.ndarray:
    """Return which rows to add up, so that a group such as 'All ages' is not added to its own parts."""
    groups, names = pd.factorize(labels, sort=True)
    cells, dates = pd.factorize(rows["date"], sort=True)
    grid = np.bincount(groups * len(dates) + cells, rows["value"].fillna(0), len(names) * len(dates))
    grid = grid.reshape(len(names), len(dates))
    totals = find_totals(grid, list(names))
    if unsure := totals.unconfirmed:
        raise InputError(
            f"{source}: '{names[unsure[0]]}' in column '{header}' looks like a sum of the other groups, which "
            f"would count twice. Choose the rows with {option('where', f'{header}={names[unsure[0]]}')}, or "
            "name each group that you want."
        )
    # A total over all groups also holds the people who are in none.
    whole = [i for i in totals.sums if grid[i].sum() >= np.delete(grid, totals.sums, axis=0).sum()]
    return np.asarray(groups == whole[0] if whole else ~np.isin(groups, totals.sums))


def _duplicates(
    part: SeriesRows,
    keys: pd.Series,
    labels: pd.DataFrame,
    unlike: Sequence[str],
    can_add: bool,
    reading: Reading,
) -> InputError:
    repeated = keys.duplicated(keep=False).to_numpy()
    pair = part.rows[(keys == keys[repeated].iloc[0]).to_numpy()][:2]
    place = pair["place"].iloc[0]
    opening = (
        f"{part.source}: rows {listing(pair.index)} are duplicates, both for "
        f"{pair['date'].iloc[0].date()}{'' if place == NOWHERE else f' in {reading.place_name(place)}'} "
        f"({repeated.sum():,} rows are repeated in all)."
    )
    if labels.columns.empty:
        return InputError(f"{opening} No column tells them apart. Remove the repeats.")
    # The largest group is the likeliest to be the one for everybody.
    sizes = {
        name: part.rows["value"].groupby(labels[name].to_numpy()).sum().sort_values(ascending=False)
        for name in labels
    }
    values = {
        name: sorted(own.index, key=lambda value: not names_a_total(value)) for name, own in sizes.items()
    }
    columns = listing(
        (f"'{name}' ({listing((value or 'a blank' for value in held), 4)})" for name, held in values.items()),
        5,
    )
    choices = " ".join(option("where", f"{name}={held[0]}") for name, held in values.items())
    remedies = [f"Choose rows with {choices}"]
    if can_add:
        remedies.append(f"if they are parts of one count, add them up with {option('sum')}")
    if any(date_labels.is_label(values[name][0]) for name in unlike):
        remedies.append("if they are releases, call their date column as_of")
    elif unlike and reading.lead == part.series:
        remedies.append(
            f"if they are different series, name one with {option('target', values[unlike[0]][0])}"
        )
    elif place == NOWHERE:
        remedies.append(f"if they are places, name their column with {option('location', labels.columns[0])}")
    return InputError(
        f"{opening} They differ in {'column' if len(values) == 1 else 'columns'} {columns}. {'; '.join(remedies)}."
    )
