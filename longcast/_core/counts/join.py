"""Join counts files into one archive."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts import places as placing
from longcast._core.counts.absent import blanks_are_zeros, with_zeros
from longcast._core.counts.archive import ALL, CASES, SIMULATED_DATA, Archive
from longcast._core.counts.feed import Feed
from longcast._core.counts.hierarchy import read_hierarchy
from longcast._core.counts.kinds import check_kind, without_restarts
from longcast._core.counts.layers import as_layers
from longcast._core.counts.layout import Layout
from longcast._core.counts.reading import NOWHERE, Reading, SeriesRows, is_among, rows_where
from longcast._core.counts.repeats import location_column, without_repeats
from longcast._core.counts.rows import read_rows
from longcast._core.counts.sources import find_series, no_such_series, open_layouts, tables_in_use
from longcast._core.counts.steps import Stepped, in_steps
from longcast._core.errors import InputError, listing
from longcast._core.masking import is_from_records
from longcast._core.names import may_lead, measure_in
from longcast._core.options import CountsOptions
from longcast._core.tables import TableSource
from longcast._core.tables.numbers import parse_flag

KIND_OPTIONS = ("rate", "level", "cumulative", "rolling_sum", "rolling_mean", "new_counts")


def read_counts(
    sources: Sequence[TableSource],
    options: CountsOptions,
    extra: Iterable[str] = (),
    cases_alone: bool = False,
) -> Archive:
    """Read the target, the drivers, and those `extra` series (names, or patterns with *) that exist.

    With `cases_alone`, the target may be absent or empty.
    """
    return read_tables(open_layouts(sources, options), Reading(options), extra, cases_alone)


def read_tables(
    files: Sequence[Sequence[Layout]], reading: Reading, extra: Iterable[str] = (), cases_alone: bool = False
) -> Archive:
    """Read opened files, and record in `reading` how."""
    options, found = reading.options, find_series(files, reading.options, extra)
    every = [layout for layouts in files for layout in layouts]
    target, drivers = _roles(every, found, options, cases_alone)
    reading.lead = target or drivers[0]
    layouts = sorted(tables_in_use(files, found), key=lambda layout: reading.lead not in layout.series)
    parts = _read_parts(layouts, reading)
    if not any(part.rows["value"].notna().any() for _, part in parts if part.series == reading.lead):
        if not (target and cases_alone and drivers):
            raise InputError(
                f"Column '{reading.lead}' is empty. Fill it or name another with {option('target')}. {_share_remedy()}"
            )
        parts = [(layout, part) for layout, part in parts if part.series != target]
        target, reading.lead = None, drivers[0]
    is_simulated = any(map(_is_simulated, layouts))
    places, feeds = _Assembly(parts, drivers, reading, is_simulated).feeds()

    unused = (name for layout in layouts for name in layout.spare_figures if may_lead(name))
    if not drivers and options.driver is None and (names := listing(dict.fromkeys(unused), 4, "or")):
        reading.notices.note(
            f"No driver is used. If {names} leads the target, name it with {option('driver')}."
        )
    weeks = [
        feed.steps.freqstr for feed in feeds if feed.series == reading.lead and feed.steps.freqstr[0] == "W"
    ]
    return Archive(
        feeds=sorted(feeds, key=lambda feed: found.index(feed.series)),
        locations=(ALL,) if places == [NOWHERE] else tuple(map(reading.place_name, places)),
        frequency=weeks[0] if weeks and options.period == "week" else calendar.frequency(options.period),
        target=target,
        drivers=drivers,
        notices=reading.notices,
        simulated=is_simulated,
        from_records=any(is_from_records(layout.table.headers) for layout in layouts),
    )


def _share_remedy() -> str:
    return (
        f"To forecast from cases alone, pass {option('share')}: 0.22 (22%) is the share of US service members' "
        "infections followed by any new related diagnosis, and 0.01 (1%) the share of England's cases that "
        "got a Long COVID code."
    )


def _roles(
    layouts: Sequence[Layout], found: Sequence[str], options: CountsOptions, cases_alone: bool
) -> tuple[str | None, tuple[str, ...]]:
    """Return the target and the drivers, once every series that the options name has been found."""
    if is_among(options.target, options.drivers):
        raise InputError(
            f"'{options.target}' can't be both {option('target')} and {option('driver')}. Leave out {option('driver')}."
        )
    unnamed = any(layout.location_columns or not layout.date_parts for layout in layouts if not layout.series)
    hint = (
        " A table of dates by places holds the series that its file or sheet is named after."
        if unnamed
        else ""
    )
    for name in options.drivers:
        if not is_among(name, found):
            raise no_such_series(layouts, name, f"Correct {option('driver')}.{hint}")
    drivers = tuple(
        dict.fromkeys(name for driver in options.drivers for name in found if is_among(name, [driver]))
    )
    if options.driver in (None, (), []) and CASES in found and not is_among(options.target, [CASES]):
        drivers = (CASES,)
    has_target = options.target in found
    if not (has_target or (cases_alone and drivers and options.target == CountsOptions.target)):
        spare = (layout.spare_figures for layout in layouts if not layout.location)
        other = _share_remedy() if drivers else ""
        if any(len(names) > 1 and not any(map(measure_in, names)) for names in spare):
            other = f"If each column is a location, pass {option('column_per_location', True)}."
        raise no_such_series(
            layouts, options.target, f"Name what to forecast with {option('target')}. {other}{hint}".strip()
        )
    for key in KIND_OPTIONS:
        for name in getattr(options, key):
            if not is_among(name, found) and not any(
                layout.header(name) or layout.label for layout in layouts
            ):
                raise no_such_series(layouts, name, f"Correct {option(key)}.")
    return options.target if has_target else None, drivers


def _is_simulated(layout: Layout) -> bool:
    header = layout.header(SIMULATED_DATA)
    return bool(
        header and any(parse_flag(text) is not False for text in layout.labels(header).dropna().unique())
    )


def _read_parts(layouts: Sequence[Layout], reading: Reading) -> list[tuple[Layout, SeriesRows]]:
    """Read each table. One whose dates repeat is read again by place, and so are others with that column."""
    parts, found = {}, []
    for layout in layouts:
        parts[layout] = list(read_rows(layout, reading))
        if header := location_column(layout, parts[layout][0], reading):
            found.append(header)
            layout.location = header
            parts[layout] = list(read_rows(layout, reading))
    for layout in layouts:
        if not layout.location and (header := next(filter(None, map(layout.header, found)), None)):
            layout.location = header
            parts[layout] = list(read_rows(layout, reading))
        reading.described.append(layout.description)
    if found and not reading.options.location and found[0] == layouts[0].location:
        reading.settled["location"] = found[0]
    return [(layout, part) for layout in layouts for part in parts[layout]]


@dataclass
class _Assembly:
    """Takes each series from the tables' rows to feeds."""

    parts: Sequence[tuple[Layout, SeriesRows]]
    drivers: Sequence[str]
    reading: Reading
    is_simulated: bool

    def __post_init__(self) -> None:
        reading = self.reading
        self.moves = placing.renaming(reading)
        hierarchy = read_hierarchy(reading.options, list(map(reading.place_name, reading.places.values())))
        self.hierarchy = hierarchy.above if hierarchy else {}

    def feeds(self) -> tuple[list[int], list[Feed]]:
        """Return the locations, which the lead series decides, and every series for them."""
        reading, only = self.reading, self.reading.named_places(self.reading.options.only)
        held = self._lead_places()
        layers = self._layers(reading.lead, only if only and NOWHERE not in held else None)
        leading = [piece for layer in layers for piece in self._pieces(layer)]
        places = placing.choose_places(leading, self.hierarchy, reading)
        feeds = list(_as_feeds(leading, places, np.array(places), reading))
        for series in dict.fromkeys(part.series for _, part in self.parts if part.series != reading.lead):
            for whole in self._layers(series):
                layer, areas = placing.areas_for(whole, places, held, self.hierarchy, reading)
                strays = set(layer.rows["place"].unique().tolist()) - held - set(areas.tolist())
                if strays and series in self.drivers and not only and (areas == places).any():
                    names = listing(sorted(map(reading.place_name, strays)), 5)
                    reading.notices.note(f"{names} had no rows for {reading.lead}, and so no forecast.")
                pieces = self._pieces(
                    layer.with_rows(rows_where(layer.rows, np.isin(layer.rows["place"], areas)))
                )
                feeds += _as_feeds(list(pieces), places, areas, reading)
        if reading.gaps_are_zeros and all(reading.gaps_are_zeros):
            reading.settled["absent"] = "zero"
        return places, feeds

    def _lead_places(self) -> set[int]:
        lead, held = self.reading.lead, set()
        for part in (part for _, part in self.parts if part.series == lead):
            held |= {self.moves.get(place, place) for place in part.rows["place"].unique().tolist()}
            if NOWHERE in held and len(held) > 1:
                source = next(
                    one.source
                    for _, one in self.parts
                    if one.series == lead and NOWHERE in one.rows["place"].array
                )
                raise InputError(
                    f"{source} has {lead} without locations, unlike another table. Add the column."
                )
        placing.check_named(self.reading, set(self.reading.places.values()) if NOWHERE in held else held)
        return held

    def _layers(self, series: str, kept: Sequence[int] | None = None) -> Iterator[SeriesRows]:
        own = []
        for layout, whole in (pair for pair in self.parts if pair[1].series == series):
            rows = whole.rows
            part = (
                whole if kept is None else whole.with_rows(rows[rows["place"].replace(self.moves).isin(kept)])
            )
            if blanks_are_zeros(layout, part, self.reading):
                self.reading.written_without_zeros.add(series)
            part = part.with_rows(without_repeats(layout, part, self.reading))
            own.append(placing.renamed(part, self.moves, self.reading))
        return as_layers([part for part in own if len(part.rows)], self.reading)

    def _pieces(self, layer: SeriesRows) -> Iterator[Stepped]:
        kind = self.reading.kinds[layer.series]
        for piece in in_steps(layer, self.reading):
            if layer.series in (self.reading.lead, *self.drivers):
                check_kind(piece, self.reading, self.is_simulated)
            if kind == "count":
                yield with_zeros(piece, self.reading)
            else:
                yield without_restarts(piece) if kind == "cumulative" else piece


def _as_feeds(
    pieces: Sequence[Stepped], places: Sequence[int], areas: np.ndarray, reading: Reading
) -> Iterator[Feed]:
    """Number the rows by location, or by area if the locations take the figures of wider ones."""
    has_area = areas != len(reading.places)
    is_shared = bool((has_area & (areas != places)).any()) and len(places) > 1
    numbers = pd.Index(
        np.unique(areas[has_area]) if is_shared else np.where(has_area, areas, -2 - np.arange(len(areas)))
    )
    for piece in pieces:
        place = numbers.get_indexer(piece.rows["place"])
        if (rows := rows_where(piece.rows, place >= 0)).empty:
            continue
        yield Feed(
            series=piece.series,
            source=piece.source,
            kind=reading.kinds[piece.series],
            steps=piece.steps,
            place_count=len(places),
            place=place[place >= 0],
            step=rows["step"].to_numpy(),
            value=rows["value"].to_numpy(),
            release=rows["release"].to_numpy() if rows["release"].notna().any() else None,
            half_width=rows["half_width"].to_numpy() if rows["half_width"].any() else None,
            area=numbers.get_indexer(areas) if is_shared else None,
        )
