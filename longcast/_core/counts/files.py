"""One counts file as rows of date, location, release and series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.options import CountsOptions
from longcast._core.tables import Column, Schema, TableReader
from longcast._core.tables.reader import suppressed_column
from longcast._core.tables.schema import header_key

DATE, LOCATION, RELEASE = "date", "location", "as_of"

# What "*" stands for: the middle of 1 to 4. Among counts above the second figure it hides no small count.
STARRED_COUNT, TOO_LARGE_FOR_A_STAR = 2.5, 50


@dataclass(frozen=True)
class CountsFile:
    name: str
    rows: pd.DataFrame
    series: Sequence[str]
    notes: Sequence[str]

    @property
    def has_locations(self) -> bool:
        return LOCATION in self.rows


def read_file(table: TableReader, series: Sequence[str], options: CountsOptions) -> CountsFile:
    location = (
        options.location if options.location and table.position(options.location) is not None else LOCATION
    )
    keys = {_date_header(table, series, options): DATE, location: LOCATION, RELEASE: RELEASE}
    columns = [
        Column(header, "text" if role == LOCATION else "date")
        for header, role in keys.items()
        if role == DATE or table.position(header) is not None
    ]
    rates = {header_key(name) for name in options.rate}
    values = [
        Column(name, "number" if header_key(name) in rates else "count", blanks=True) for name in series
    ]
    rows = table.read(Schema("counts", (*columns, *values))).rename(columns=keys)
    notes, short_name = list(table.notes), Path(table.name).name
    if RELEASE in rows and (early := rows[DATE] > rows[RELEASE]).any():
        notes.append(
            f"{short_name}: {early.sum():,} rows are dated after their own release, and were dropped."
        )
        rows = rows[~early].copy()
    if rows.empty:
        raise InputError(f"{table.name}: every row is dated after its own release. Check the as_of column.")
    for column in values:
        notes += _settle_suppressed(rows, column.name)
    return CountsFile(table.name, rows, series, notes)


def _date_header(table: TableReader, series: Sequence[str], options: CountsOptions) -> str:
    for name in filter(None, [options.date, DATE]):
        if table.position(name) is not None:
            return name
    taken = {header_key(name) for name in (*series, RELEASE, options.location or LOCATION)}
    candidates = [header for header in table.date_headers() if header_key(header) not in taken]
    if len(candidates) == 1:
        return candidates[0]
    found = f"several columns of dates: {listing(candidates)}" if candidates else "no column of dates"
    raise InputError(
        f"{table.name} has {found}. Name the one to use with {option('date')}, or call it 'date'."
    )


def _settle_suppressed(rows: pd.DataFrame, name: str) -> list[str]:
    hidden = rows.get(suppressed_column(name))
    if hidden is None or not hidden.any():
        return []
    notes = [
        f"{name}: {hidden.sum():,} suppressed cells are read as small counts, at the middle of their range."
    ]
    starred = hidden.to_numpy(bool) & rows[name].isna()
    if starred.any():
        in_order = rows.sort_values(DATE)
        by_place = in_order[name].groupby(in_order.get(LOCATION, np.zeros(len(rows))))
        large = starred & (np.fmin(by_place.ffill(), by_place.bfill()) > TOO_LARGE_FOR_A_STAR)
        rows.loc[starred & ~large, name] = STARRED_COUNT
        if large.any():
            notes.append(
                f"{name}: {large.sum():,} of them stand among large counts, and are treated as unknown."
            )
    return notes


def check_unique(file: CountsFile, keys: pd.DataFrame) -> None:
    """`keys` holds each row's step, and its place and release if it has them."""
    repeated = keys[keys.duplicated(keep=False)]
    if repeated.empty:
        return
    first, second = repeated.index[(repeated == repeated.iloc[0]).all(axis=1)][:2]
    row = file.rows.loc[first]
    where = f" in {row[LOCATION]}" if file.has_locations else ""
    raise InputError(
        f"{file.name}: rows {first} and {second} are duplicates, both for {row[DATE].date()}{where} "
        f"({len(repeated):,} rows are repeated in all). Remove or add up the repeats. If they are different "
        f"places, name that column with {option('location')}; if they are releases, call their date column as_of."
    )
