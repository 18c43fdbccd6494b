"""Read one file or sheet, whatever its layout, as the long rows of each series."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import date_labels
from longcast._core.counts.layout import RELEASE, SHEET, Layout, carried_down
from longcast._core.counts.reading import NOWHERE, Reading, SeriesRows
from longcast._core.errors import InputError, counted, listing, suggestion
from longcast._core.names import place_key, says
from longcast._core.tables import Column, Schema
from longcast._core.tables.convert import RULES, suppressed_column

# A mark such as * hides a count from 1 to 4, or to 10 in a table that shows none below that.
HIDDEN_UP_TO = (4, 10)
MAX_BESIDE_HIDDEN = 50  # among larger counts, it hides something else


def read_rows(layout: Layout, reading: Reading) -> Iterator[SeriesRows]:
    """Yield each series that the table holds, less the rows that `where` leaves out."""
    kinds = {name: reading.decide_kind(name, header or "") for name, header in layout.series.items()}
    across = list(layout.location_columns or layout.date_columns)
    _check_dates_across(layout, reading)
    are_rates = {
        column: all(kinds[name] == "rate" for name, other in layout.series.items() if other == header)
        for header in layout.series.values()
        for column in ([header] if header else across)
    }
    keys = [
        Column(name, "date" if layout.has_plain_dates else "text", blanks=True) for name in layout.date_parts
    ]
    keys += [Column(name, blanks=True) for name in (layout.location, layout.year_column) if name]
    values = [
        Column(name, "number" if is_rate else "count", blanks=True) for name, is_rate in are_rates.items()
    ]
    chosen = _without_report_lines(layout, _chosen_rows(layout), reading)
    schema = Schema("counts", (*keys, *values, Column(RELEASE, "date", optional=True)))
    cells = layout.table.read(schema, checked=chosen)
    reading.notices.note(*layout.table.notes)
    cells = _with_keys(layout, cells, [key.name for key in keys], list(are_rates), chosen)
    if not layout.date_parts:
        # A heading such as 'North' has a row to itself, without figures.
        has_figures = cells[across].notna().any(axis=1) | cells.filter([*map(suppressed_column, across)]).any(
            axis=1
        )
        if has_figures.any() and not has_figures.all():
            reading.notices.note(
                f"{Path(layout.name).name}: skipped row {listing(cells.index[~has_figures], 4)}, which has no figures."
            )
            cells = cells[has_figures]
    release = (
        cells[RELEASE].to_numpy() if RELEASE in cells else np.full(len(cells), np.datetime64("NaT", "ns"))
    )
    days, places = _days(layout, cells), _places(layout, cells, reading)

    for name, header in layout.series.items():
        columns = [header] if header else across
        hidden = cells.reindex(columns=list(map(suppressed_column, columns)), fill_value=False).to_numpy(bool)
        grids = {
            "place": np.array(NOWHERE) if header and layout.location_columns else places,
            "date": days,
            "release": release[:, None],
            "value": cells[columns].to_numpy(float),
        }
        rows = pd.DataFrame(
            {key: np.broadcast_to(grid, hidden.shape).ravel() for key, grid in grids.items()}
            | {"hidden": hidden.ravel()},
            cells.index.repeat(len(columns)),
            copy=False,
        )
        if layout.label and layout.series_header(name) is None:
            rows = rows[rows.index.isin(layout.rows_with(layout.label, [name]))]
        if (early := rows["date"] > rows["release"]).any():
            if early.all():
                raise InputError(
                    f"{layout.name}: every row is dated after its own release. Check the as_of column."
                )
            reading.notices.note(
                f"{name}: {early.sum():,} rows are dated after their own release, and were dropped."
            )
            rows = rows[~early]
        yield SeriesRows(
            series=name,
            source=layout.name,
            rows=_with_intervals(rows, name, reading),
            location=layout.location,
            week_dates=layout.week_dates,
        )


def _check_dates_across(layout: Layout, reading: Reading) -> None:
    """Lose no month in silence because its header is written in another way."""
    if layout.date_parts:
        return
    if misspelt := date_labels.misspelt(layout.spare_figures, layout.date_columns):
        raise InputError(
            f"{layout.name}: {listing(map(repr, misspelt), 4)} can't be read as a date, unlike the other headers. "
            f"Write it like '{layout.date_columns[0]}', or remove the column."
        )
    if marked := [name for name in layout.spare_figures if date_labels.is_label(name.partition("(")[0])]:
        reading.notices.note(
            f"{listing(marked)}: left out, for the remark in its header. Remove that to use it."
        )


def _chosen_rows(layout: Layout) -> pd.Index | None:
    """Return the rows that pass the filters and hold a series in use, or None for all."""
    chosen = None
    if layout.label and not any(map(layout.series_header, layout.series)):
        chosen = layout.rows_with(layout.label, list(layout.series))
    for header, values in layout.filters.items():
        rows = layout.rows_with(header, values)
        if (rows := rows if chosen is None else chosen.intersection(rows)).empty:
            held = layout.labels(header).reindex(chosen).dropna().unique()
            raise InputError(
                f"{layout.name}: no row is left with '{values[0]}' in column '{header}', only {listing(held)}."
                f"{suggestion(values[0], held[:1000])} Correct {option('where')}."
            )
        chosen = rows
    return chosen


def _without_report_lines(layout: Layout, chosen: pd.Index | None, reading: Reading) -> pd.Index | None:
    """Leave out rows such as 'Average' that stand among the places of a table with its dates across the top."""
    if layout.date_parts:
        return chosen
    headers = [name for name in (layout.location, *layout.texts) if name and name not in layout.filters]
    layout.load_labels(headers)
    for header in headers:
        labels = layout.labels(header) if chosen is None else layout.labels(header).reindex(chosen)
        is_line = labels.map(layout.is_report_line, na_action="ignore").eq(True)
        if is_line.any() and not is_line.all():
            lines, chosen = labels[is_line].unique(), labels.index[~is_line]
            reading.notices.note(
                f"{listing(lines)}: left out as the table's own workings. If one is a location, pass "
                f"{option('keep', lines[0])}."
            )
    return chosen


def _with_keys(
    layout: Layout, cells: pd.DataFrame, keys: list[str], values: list[str], chosen: pd.Index | None
) -> pd.DataFrame:
    """Return the chosen rows with their dates and places: a pivot's blanks are filled, and its subtotals go."""
    for key in keys:
        cells[key] = carried_down(cells[key])
    if chosen is not None:
        cells = cells[cells.index.isin(chosen)]
    keys = [*keys, *([RELEASE] if RELEASE in cells else [])]
    unsure = cells[keys].isna().any(axis=1)
    for key in keys:
        if key != layout.location and cells[key].dtype == object:
            spelt = cells[key].dropna().unique()
            cells[key] = cells[key].replace(dict.fromkeys(filter(date_labels.sums_dates, spelt), "total"))
            unsure |= cells[key].str.contains("(?i)total", na=False)
    texts = layout.texts if unsure.any() or not layout.date_parts else []
    layout.load_labels(texts)
    words = pd.DataFrame({name: layout.labels(name).reindex(cells.index) for name in texts}, cells.index)
    is_total = (
        pd.concat([cells[keys], words], axis=1)[unsure]
        .astype(str)
        .agg(" ".join, axis=1)
        .str.contains("(?i)total")
        if unsure.any()
        else unsure
    )
    is_total = is_total.reindex(cells.index, fill_value=False)
    if not layout.date_parts:
        is_total |= _subtotals(words.join(cells[keys]))
        unsure |= is_total
    if not unsure.any():
        return cells
    if len(blank := cells[unsure & ~is_total & cells[values].notna().any(axis=1)]):
        raise InputError(
            f"{layout.name}, row {blank.index[0]}, column '{blank[keys].iloc[0].isna().idxmax()}': the cell is "
            "blank. Correct the cell or remove the row."
        )
    if unsure.all():
        raise InputError(
            f"{layout.name} has no rows with a date and a figure. Check that it was saved whole."
        )
    return cells[~unsure]


def _subtotals(labels: pd.DataFrame) -> pd.Series:
    """Return the rows such as 'North Total' that close a group, with nothing under the next heading."""
    found = pd.Series(False, labels.index)
    for name in labels.select_dtypes(object):
        groups = labels[name].str.extract(r"(?i)^(.*) total$", expand=False)
        found |= groups.isin(labels[name].dropna()) | groups.str.lower().eq("grand")
    return found & labels.isna().any(axis=1)


def _days(layout: Layout, cells: pd.DataFrame) -> np.ndarray:
    """Return the dates, in a shape that broadcasts to row × column of figures."""
    parts, year = layout.date_parts, layout.year_column
    if parts and layout.has_plain_dates:
        return cells[parts[:1]].to_numpy()
    header = " ".join(filter(None, [year, *parts]))
    labels = cells[parts[:1]].to_numpy() if parts else np.array([layout.date_columns], object)
    if layout.needs_year:
        years = cells[[year]].to_numpy() if year else layout.year_of_table or ""
        if year and says(year, date_labels.FISCAL):
            years = "FY" + cells[year].str.replace("(?i)^FY", "", regex=True).to_numpy()[:, None]
        unit = "P" if says(header, "period") and labels[0, 0].isdecimal() else ""
        labels = years + (" " + unit) + labels
        if len(parts) > 1:
            labels = labels + " " + cells[parts[1:]].to_numpy()
    codes, spelt = pd.factorize(labels.ravel())
    texts = [re.sub(r"\.0\b", "", text) for text in spelt]
    days = date_labels.read_labels(texts, header, layout.options, layout.name)
    if None in days:
        bad = days.index(None)
        row = (
            f", row {cells.index[(codes == bad).argmax() // labels.shape[1]]}"
            if len(labels) == len(cells)
            else ""
        )
        raise InputError(
            f"{layout.name}{row}: '{texts[bad].strip()}' is not {RULES['date']}. Correct or remove it."
        )
    return np.array(days, "datetime64[ns]")[codes].reshape(labels.shape)


def _places(layout: Layout, cells: pd.DataFrame, reading: Reading) -> np.ndarray:
    """Return the places, in a shape that broadcasts to row × column of figures."""
    are_leading, sheet = reading.lead in layout.series, layout.table.source.sheet
    if layout.location_columns:
        return reading.place_numbers(pd.Series(layout.location_columns), are_leading)[None, :]
    if layout.location:
        return reading.place_numbers(cells[layout.location], are_leading)[:, None]
    if sheet and place_key(layout.options.location or "") == SHEET and are_leading:
        return reading.place_numbers(pd.Series([sheet]))
    return np.array(NOWHERE)


def _with_intervals(rows: pd.DataFrame, series: str, reading: Reading) -> pd.DataFrame:
    """Give each suppressed cell the middle of its range as its value, and half that range's width."""
    value, options = rows["value"].to_numpy(), reading.options
    hidden = rows["hidden"].to_numpy() | np.isin(value, options.suppressed)
    value = np.where(np.isin(value, [*options.suppressed, *options.missing]), np.nan, value)
    if reading.kinds[series] == "rate":
        value, hidden = np.where(hidden, np.nan, value), np.zeros_like(hidden)
    if (unbounded := hidden & np.isnan(value)).any():
        shown = pd.Series(np.where(hidden, np.nan, value)).iloc[
            np.argsort(rows["date"].to_numpy(), kind="stable")
        ]
        by_place = shown.groupby(rows["place"].to_numpy()[shown.index])
        beside = np.fmin(by_place.ffill(), by_place.bfill()).sort_index().to_numpy()
        limit = HIDDEN_UP_TO[bool(shown[shown > 0].min() >= HIDDEN_UP_TO[1])]
        value[unbounded] = np.where(beside > MAX_BESIDE_HIDDEN, np.nan, (1 + limit) / 2)[unbounded]
        if unknown := np.isnan(value[unbounded]).sum():
            reading.notices.note(
                f"{series}: {unknown:,} suppressed cells stand among large counts, and are unknown."
            )
    if hidden.any():
        reading.notices.note(
            f"{series}: only the range is known of {counted(hidden.sum(), 'suppressed cell')}."
        )
    half_width = np.where(hidden, np.fmax(value - 1, 0), 0.0)
    keys = {name: rows[name].to_numpy() for name in ("place", "date", "release")}
    return pd.DataFrame(keys | {"value": value, "half_width": half_width}, rows.index, copy=False)
