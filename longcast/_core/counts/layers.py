"""Several tables of one series: joined where they differ in place or time, and added up on request."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts.reading import Reading, SeriesRows, row_keys
from longcast._core.counts.repeats import are_copies, once
from longcast._core.counts.totals import find_totals
from longcast._core.errors import InputError, listing


def as_layers(parts: Sequence[SeriesRows], reading: Reading) -> Iterator[SeriesRows]:
    """Join the tables of one series that cover different places or times. Under `sum`, the others add up."""
    layers: list[list[SeriesRows]] = []
    is_added = reading.options.sum and bool(parts) and reading.kinds[parts[0].series] != "rate"
    for part in parts:
        layer = next(
            (layer for layer in layers if not (is_added and any(_overlap(part, other) for other in layer))),
            None,
        )
        if layer is None:
            layers.append([part])
        else:
            layer.append(part)
    if len(layers) > 1:
        _check_no_total(layers)
        reading.notices.note(
            f"{parts[0].series} is the sum of {len(layers)} tables, over the periods that they share."
        )
    names: list[str] = []
    for layer in layers:
        name = listing(dict.fromkeys(part.source for part in layer), 3)
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
        yield replace(_joined(layer), source=names[-1])


def _check_no_total(layers: Sequence[Sequence[SeriesRows]]) -> None:
    sums = [pd.concat(part.rows for part in layer).groupby("date")["value"].sum() for layer in layers]
    names = [layer[0].source for layer in layers]
    totals = find_totals(pd.concat(sums, axis=1).to_numpy().T, [""] * len(names))
    if found := [*totals.sums, *totals.unconfirmed]:
        raise InputError(
            f"{names[found[0]]} looks like the sum of the other tables, and would count twice. Use it alone, "
            "or leave it out."
        )


def _overlap(one: SeriesRows, other: SeriesRows) -> bool:
    """Return whether a place has figures in both over some stretch of time."""
    first, second = (
        part.rows.dropna(subset="value").groupby("place")["date"].agg(["min", "max"]) for part in (one, other)
    )
    first, second = first.align(second, "inner", axis=0)
    return bool(((first["min"] <= second["max"]) & (second["min"] <= first["max"])).any())


def _check_not_interleaved(rows: pd.DataFrame, parts: Sequence[SeriesRows]) -> None:
    """Refuse tables that cover the same time on different dates, whose rows would pass for more days."""
    spans = rows.groupby(["place", "owner"])["date"].agg(["min", "max"]).sort_values(["place", "min"])
    if (is_inside := spans["min"] < spans["max"].groupby(level="place").shift()).any():
        first, second = (parts[spans.index[is_inside.argmax() - back][1]] for back in (1, 0))
        raise InputError(
            f"'{first.series}' is in both {first.source} and {second.source}, for the same time. Keep it in one, or "
            f"add them up with {option('sum')}."
        )


def _joined(parts: Sequence[SeriesRows]) -> SeriesRows:
    if len(parts) == 1:
        return parts[0]
    rows = pd.concat([part.rows for part in parts])
    owner = np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
    filled = rows["value"].notna().to_numpy()
    keys = row_keys(rows[filled])
    if keys.is_unique and rows["release"].isna().all():
        _check_not_interleaved(rows[filled].assign(owner=owner[filled]), parts)
    elif not keys.is_unique and not are_copies(rows):
        values = rows["value"][filled].groupby(keys.to_numpy()).transform("nunique").to_numpy()
        clash = keys[keys.duplicated(keep=False)].iloc[values[keys.duplicated(keep=False)].argmax()]
        first, second = owner[filled][keys == clash][:2]
        raise InputError(
            f"'{parts[0].series}' is in both {parts[first].source} and {parts[second].source}, as for "
            f"{rows['date'][filled].iloc[(keys == clash).argmax()].date()}. Keep it in one. If both count the "
            f"same thing for different people, add them up with {option('sum')}."
            + (
                f" In a workbook, choose with {option('sheet')}, or pass {option('location', 'sheet')} if each "
                "sheet is a location."
                if ", sheet '" in parts[first].source
                else ""
            )
        )
    return replace(
        parts[0], rows=once(rows), week_dates=next(filter(None, (part.week_dates for part in parts)), None)
    )
