"""Open the files and their sheets, and find the table that holds each series."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from longcast._core.caller import option
from longcast._core.counts.archive import CASES
from longcast._core.counts.layout import DATE, LOCATION, SHEET, Layout
from longcast._core.counts.reading import is_among
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.options import CountsOptions
from longcast._core.tables import Column, Schema, TableReader, TableSource, matching_columns
from longcast._core.tables.cells import Source
from longcast._core.tables.schema import header_key, plain_name
from longcast._core.tables.sources import expand_wildcards, open_sources

ROW_LABELS = "row labels"
MAX_LISTED_VALUES = 30  # a column with more is no list of series


def open_layouts(sources: Sequence[TableSource], options: CountsOptions) -> list[list[Layout]]:
    """Return each file's tables that have dates: its only one, or the sheets of a workbook."""
    if not sources:
        raise InputError("No counts were given. Name at least one table.")
    named = [
        options.target,
        *(options.drivers or [CASES]),
        options.date or DATE,
        options.location or LOCATION,
    ]
    hints = Schema("counts", tuple(map(Column, named)))
    options.first_fiscal_month  # noqa: B018 - refuses what is no month
    sources = [_with_index(source) for source in sources]
    opened = [open_sources(source, named, "counts table") for source in expand_wildcards(sources)]
    sheets = [table.sheet for tables in opened for table in tables if table.sheet]
    for name in options.sheet:
        if not is_among(name, sheets):
            raise InputError(
                f"{option('sheet')}: there is no sheet '{name}', only {listing(sheets) or 'tables'}."
            )
    files = [_layouts(tables, hints, options) for tables in opened]
    _check_columns([layout for layouts in files for layout in layouts], options)
    for layouts in files:
        if not any(layout.has_dates for layout in layouts):
            raise InputError(
                f"{layouts[0].file} has no column of dates, and none across the top. Name the column with "
                f"{option('date')}, or call it 'date'. Months need their year."
            )
        _check_years([layout for layout in layouts if not layout.has_dates], layouts, "has no dates")
    return [[layout for layout in layouts if layout.has_dates] for layouts in files]


def _layouts(sheets: Sequence[Source], hints: Schema, options: CountsOptions) -> list[Layout]:
    layouts = []
    for sheet in [sheet for sheet in sheets if is_among(sheet.sheet, options.sheet)] or sheets:
        # A pivot table's corner is blank, and so is a saved index's header.
        if not sheet.headers[0] and not all(row[0].isdecimal() for row in sheet.top if any(row)):
            sheet.headers[0] = ROW_LABELS
        named = replace(sheet, name=f"{sheet.name}, sheet '{sheet.sheet}'") if len(sheets) > 1 else sheet
        layouts.append(Layout(TableReader(named, hints, options.parsing), options, sheet.name))
    if filled := [layout for layout in layouts if any(layout.table.top.values())]:
        return filled
    raise InputError(f"{sheets[0].name} has no rows under its header. Check that it was saved whole.")


def _check_years(skipped: Sequence[Layout], layouts: Sequence[Layout], fault: str) -> None:
    """Refuse to pass over one year's sheet among those of other years."""
    years = [layout for layout in layouts if layout.table.source.sheet.isdecimal()]
    if (lost := [layout for layout in years if layout in skipped]) and len(lost) < len(years):
        raise InputError(
            f"{lost[0].name} {fault}, unlike the other years. Correct its headers, or choose sheets with "
            f"{option('sheet')}."
        )


def _with_index(source: TableSource) -> TableSource:
    """Give a name to an index of words, which labels the rows as a pivot table's first column does."""
    if isinstance(source, pd.DataFrame) and source.index.inferred_type == "string" and not source.index.name:
        return source.rename_axis(ROW_LABELS)
    return source


def _headers(layouts: Iterable[Layout]) -> list[str]:
    return list(dict.fromkeys(name for layout in layouts for name in layout.table.headers if name))


def _check_columns(layouts: Sequence[Layout], options: CountsOptions) -> None:
    named = [
        ("date", options.date),
        ("value", options.value),
        *(("where", name) for name, _ in options.pairs("where")),
    ]
    if options.location != SHEET:
        named.append(("location", options.location))
    for key, name in named:
        if name and not any(layout.header(name) for layout in layouts):
            raise no_such_series(layouts, name, f"Correct {option(key)}.")


def no_such_series(layouts: Sequence[Layout], name: str, remedy: str) -> InputError:
    """Say what the tables hold in place of a name that they lack."""
    headers = _headers(layouts)
    values: dict[str, None] = {}
    for layout in layouts:
        for cells in (layout.table.top[header] for header in layout.texts if layout.has_dates):
            values |= dict.fromkeys(cells if len(set(cells)) <= MAX_LISTED_VALUES else ())
    return InputError(
        f"{listing(dict.fromkeys(layout.file for layout in layouts))}: there is no column '{name}', "
        f"only {listing(headers, 12)}.{suggestion(name, [*headers, *values])} {remedy}"
    )


def find_series(files: Sequence[Sequence[Layout]], options: CountsOptions, extra: Iterable[str]) -> list[str]:
    """Tell each layout which series it holds, and return those that were found, the target and drivers first.

    `extra` are further names, or patterns with *, that need not exist.
    """
    layouts = [layout for layouts in files for layout in layouts]
    needed = [options.target, *options.drivers]
    wanted = [*needed, *([CASES] if options.driver in (None, (), []) else [])]
    headers = _headers(layouts)
    for pattern in extra:
        wanted += sorted(map(plain_name, matching_columns(headers, pattern))) if "*" in pattern else [pattern]
    wanted = list({header_key(name): name for name in reversed(wanted)}.values())
    wanted.sort(key=lambda name: needed.index(name) if name in needed else len(needed))

    def missing() -> list[str]:
        return [name for name in needed if not any(name in layout.series for layout in layouts)]

    for layout in layouts:
        layout.series = {name: header for name in wanted if (header := layout.series_header(name))}
    is_incomplete = bool(missing())
    for layout in layouts:
        if is_incomplete or not layout.series:
            layout.find_by_value([name for name in wanted if name not in layout.series])

    # A table of dates by places does not say what it counts, unless its sheet or file does.
    unnamed = [layout for layout in layouts if not layout.series and _spread_across(layout, options)]
    for layout in unnamed:
        if len(titled := [name for name in wanted if _is_titled(layout, name)]) == 1:
            layout.series = {titled[0]: None}
    if not unnamed and missing() == [options.target]:
        beside = next((layout for layout in layouts if layout.date_parts and not layout.location), None)
        if beside and _spread_across(beside, options):
            beside.series[options.target] = None
    if len(left := missing()) == 1:
        for layout in unnamed:
            layout.series = layout.series or {left[0]: None}
    return [name for name in wanted if any(name in layout.series for layout in layouts)]


def _spread_across(layout: Layout, options: CountsOptions) -> bool:
    if layout.date_parts and (options.column_per_location or layout.shows_a_column_per_location):
        for header in filter(None, layout.table.headers):
            layout.table.position(header)  # refuses two places of one name
        layout.location_columns = layout.place_figures
    return bool(layout.location_columns or not layout.date_parts)


def _is_titled(layout: Layout, series: str) -> bool:
    title, key = header_key(layout.title).strip("0123456789"), header_key(series).strip("0123456789")
    return len(title) > 3 and (key in title or key.endswith(title))


def tables_in_use(files: Sequence[Sequence[Layout]], found: Sequence[str]) -> list[Layout]:
    """Return the layouts that hold a series. A workbook's summary beside its sheets by location is left out."""
    used = []
    for layouts in files:
        located = {name for layout in layouts if layout.location for name in layout.series}
        held = [
            layout
            for layout in layouts
            if layout.series and (layout.location or layout.series.keys() - located)
        ]
        if not held:
            raise InputError(
                f"{layouts[0].file} has none of the series in use ({listing(found)}); it has "
                f"{listing(_headers(layouts))}. Name one with {option('driver')} or {option('target')}, or leave the "
                "file out."
            )
        _check_years([layout for layout in layouts if not layout.series], layouts, f"has no {found[0]}")
        used += held
    _give_filters(used)
    return used


def _give_filters(layouts: Sequence[Layout]) -> None:
    """Apply `where` to each table that has its column, unless only the tables of other series have its value."""
    wanted: dict[str, list[str]] = {}
    for name, value in layouts[0].options.pairs("where"):
        wanted.setdefault(header_key(name), []).append(value)
    for layout in layouts:
        layout.load_labels(list(filter(None, map(layout.header, wanted))))
    for name, values in wanted.items():
        headers = {layout: header for layout in layouts if (header := layout.header(name))}
        matched = {
            series
            for layout, header in headers.items()
            if len(layout.rows_with(header, values))
            for series in layout.series
        }
        for layout, header in headers.items():
            if not matched or matched & layout.series.keys():
                layout.filters[header] = values
