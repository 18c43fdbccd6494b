"""Where a table keeps its dates, its locations and each series."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import date_labels
from longcast._core.counts.archive import SIMULATED_DATA
from longcast._core.counts.reading import is_among
from longcast._core.errors import InputError, listing
from longcast._core.masking import FROM_RECORDS
from longcast._core.names import (
    measure_in,
    month_number,
    names_a_place,
    names_a_statistic,
    names_a_total,
    names_remarks,
    says,
)
from longcast._core.options import CountsOptions, WeekDates
from longcast._core.tables import Column, Schema, TableReader, numbers
from longcast._core.tables.header import MIN_DATES_ACROSS
from longcast._core.tables.schema import header_key

DATE, LOCATION, RELEASE = "date", "location", "as_of"
SHEET = "sheet"  # as the location: each sheet holds one
CODE = "id|code|fips|(no|number)$|^(lat|long|latitude|longitude) ?$"

_PERIOD = f"(year)?month|monat|mo|mm|mth|period|{date_labels.WEEK}"
_NUMBERING = re.compile(rf"(?i)((fiscal )?({_PERIOD}|quarter|qtr|day|row)\W*)?(no\.?|number|#|id|index)?")
_FIGURE = re.compile(
    rf"[-+−]?[\d.,][\d.,\s'’]*([eE][-+]?\d+)?%?|{numbers.SUPPRESSED.removeprefix('(?i)')}", re.I
)


def _mostly(test: Sequence[object]) -> bool:
    return 2 * sum(map(bool, test)) > len(test)


def carried_down(labels: pd.Series) -> pd.Series:
    """Fill a pivot table's blanks. Such a table names a group on its first row only, and never twice running."""
    blank = labels.isna()
    if not blank.any() or blank.iloc[0]:
        return labels
    named = labels[~blank]
    opens_a_group = blank.shift(-1, fill_value=False)[~blank][~named.astype(str).str.contains("(?i)total")]
    is_pivot = opens_a_group.mean() > 0.5 and not named.eq(named.shift()).any()
    return labels.ffill() if is_pivot else labels


@dataclass(eq=False)
class Layout:
    """One file or sheet. Columns are named by their headers."""

    table: TableReader
    options: CountsOptions
    file: str
    series: dict[str, str | None] = field(default_factory=dict)  # each one's column; None if it runs across
    label: str | None = None  # the column that names each row's series
    location: str | None = None
    location_columns: Sequence[str] = ()  # where each location has a column
    filters: dict[str, list[str]] = field(default_factory=dict)  # the values to keep, by column
    _labels: dict[str, pd.Series] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.location = self.header(self.options.location) or self.header(LOCATION)

    @property
    def name(self) -> str:
        """The file and its sheet, for messages."""
        return self.table.name

    @property
    def has_dates(self) -> bool:
        return bool(self.date_parts or self.date_columns)

    def header(self, name: str | None) -> str | None:
        position = self.table.position(name) if name else None
        return None if position is None else self.table.headers[position]

    def series_header(self, name: str) -> str | None:
        """Return a series' own column, which a pivot table calls 'Sum of' it."""
        return self.header(name) or self.header(f"sum of {name}")

    @property
    def title(self) -> str:
        """The sheet's name or the file's, which may say what the table holds."""
        sheet = self.table.source.sheet
        return sheet if says(sheet, "[a-z]{4,}") and not says(sheet, "sheet|tabelle|data") else self._stem

    @property
    def _stem(self) -> str:
        return Path(self.file).name.partition(".")[0]

    @property
    def description(self) -> str:
        """How the table is read, in a sentence."""
        dates = (
            f"dates in {listing(map(repr, self.date_parts))}" if self.date_parts else "dates across the top"
        )
        places = (
            "a column for each location"
            if self.location_columns
            else f"locations in '{self.location}'"
            if self.location
            else "no column of locations"
        )
        named = f", named in '{self.label}'" if self.label else ""
        name = Path(self.file).name + self.name.removeprefix(self.file)
        return f"{name} holds {listing(self.series)}{named}, with {dates} and {places}."

    @cached_property
    def year(self) -> str | None:
        """The column of years, if there is one."""
        return next(
            (
                header
                for header, cells in self.table.top.items()
                if says(header, "year|yr|yyyy|jahr|fy")
                and _mostly(
                    [
                        re.fullmatch(r"(?i)(FY ?)?(20)?\d\d([-/–](20)?\d\d)?(\.0| total)?", cell)
                        for cell in cells
                    ]
                )
                and not says(header, _PERIOD)
            ),
            None,
        )

    @cached_property
    def year_of_table(self) -> str | None:
        return date_labels.year_in(self.table.source.sheet) or date_labels.year_in(self._stem)

    def lacks_year(self, texts: Sequence[str]) -> bool:
        """Return whether these are months, periods or weeks that need a year from elsewhere."""
        numbered = r"(?i)(p|m|w|period|month|week)? ?\d\d?(\.0)?(\W+[a-z]+)?"
        return _mostly([month_number(text) or (re.fullmatch(numbered, text)) for text in texts[:24]])

    @cached_property
    def date_columns(self) -> list[str]:
        """The headers that are dates, where those run across the top."""
        headers = list(filter(None, self.table.headers))
        found = [header for header in headers if date_labels.is_label(header)]
        # Five digits are a spreadsheet's day number, or the code of a place beside a column of dates.
        if found and all(map(str.isdecimal, found)) and (self.header(DATE) or self._dated):
            return []
        if len(found) < MIN_DATES_ACROSS and (self.year or self.year_of_table):
            found = [name for name in headers if not name.isdecimal() and self.lacks_year([name])]
        return found if len(found) >= MIN_DATES_ACROSS else []

    @cached_property
    def _dated(self) -> list[str]:
        """The columns whose first cells are whole dates."""

        def is_date(text: str, header: str) -> bool:
            if says(header, f"date|datum|day|{_PERIOD}"):
                return date_labels.is_label(text) or bool(date_labels.YEAR_AND_NUMBER.fullmatch(text))
            return not re.fullmatch(r"[\d.]{1,7}", text) and date_labels.is_label(text)

        return [
            header
            for header, cells in self.table.top.items()
            if header not in (self.year, self.location)
            and not is_among(header, [RELEASE, self.options.target, *self.options.drivers])
            and _mostly([is_date(text, header) for text in list(dict.fromkeys(cells))[:12]])
        ]

    @cached_property
    def date_parts(self) -> list[str]:
        """The column of dates; or of months or weeks, and then of days, that go with a year. None may be found."""
        named = self.header(self.options.date) or self.header(DATE)
        if self.date_columns and not named:
            return []
        found = [named] if named and named != self.year else self._dated
        if len(found) > 1:
            self.load_labels(found, with_dates=False)
            varying = [name for name in found if self.labels(name).nunique() > 1] or found
            ends = [name for name in varying if says(name, "end|ending|ended")]
            is_span = (
                len(varying) == 2
                and len(ends) == 1
                and self.labels(varying[0]).nunique() == self.labels(varying[1]).nunique()
            )
            found = ends if is_span else varying
        if len(found) > 1:
            raise InputError(
                f"{self.name} has several columns of dates: {listing(found)}. Name the one to use with "
                f"{option('date')}, or call it 'date'."
            )
        # The date of the export may stand beside the year and the month.
        is_open = not found or (not named and len(set(self.table.top[found[0]])) == 1)
        if is_open and (self.year or self.year_of_table):
            parts = [
                header
                for header, cells in self.table.top.items()
                if (says(header, _PERIOD) and self.lacks_year(cells))
                or _mostly([cell.isalpha() and month_number(cell) for cell in cells])
            ]
            # A week is finer than a month, and a month's name is plainer than its number.
            found = (
                sorted(
                    parts,
                    key=lambda name: (not says(name, date_labels.WEEK), self.table.top[name][0].isdecimal()),
                )[:1]
                or found
            )
        if (
            found
            and self.lacks_year(self.table.top[found[0]])
            and (day := self.header("day") or self.header("tag"))
        ):
            return [*found, day]
        return found

    @cached_property
    def needs_year(self) -> bool:
        return self.lacks_year(self.table.top[self.date_parts[0]] if self.date_parts else self.date_columns)

    @property
    def year_column(self) -> str | None:
        return self.year if self.needs_year else None

    @cached_property
    def has_plain_dates(self) -> bool:
        """Whether one column holds dates as any table may, and not labels that need `date_labels`."""
        header = self.date_parts[0]
        may_be_numbered = self.options.fiscal_year_start or says(
            header, f"{date_labels.WEEK}|{date_labels.FISCAL}"
        )
        return not self.needs_year and not any(
            date_labels.IN_UTC.search(text)
            or date_labels.WEEK_MARK.match(text)
            or date_labels.sums_dates(text)
            or (may_be_numbered and date_labels.YEAR_AND_NUMBER.fullmatch(text))
            or ((label := date_labels.split_label(text)) and label.is_fiscal)
            for text in set(self.table.top[header])
        )

    @cached_property
    def week_dates(self) -> WeekDates | None:
        """What a week's date means, by how the weeks are numbered, by the options or by the header."""
        header = self.date_parts[0] if self.date_parts else ""
        first = "".join((self.table.top[header] if header else self.date_columns)[:1])
        if mark := date_labels.WEEK_MARK.match(first):
            header = mark[0]
        elif says(header, date_labels.WEEK) and not (
            self.has_plain_dates or date_labels.IN_UTC.search(first)
        ):
            return "end" if says(f"{header} {self.year_column}", date_labels.MMWR) else "start"
        if self.options.week_dates:
            return self.options.week_dates
        if says(header, "(week)?end(ing|ed)?(date)?|w/e"):
            return "end"
        return "start" if says(header, "start(ing)?|begin(ning)?|commencing|wochenbeginn|w/c") else None

    @cached_property
    def _others(self) -> list[str]:
        used = {"", self.year, *self.date_parts, *self.date_columns}
        marks = [RELEASE, SIMULATED_DATA, FROM_RECORDS]
        uses = Counter(map(header_key, self.table.headers))
        return [
            name
            for name in self.table.headers
            if name not in used and uses[header_key(name)] == 1 and not is_among(name, marks)
        ]

    @cached_property
    def figures(self) -> list[str]:
        """The columns that hold numbers, or nothing so far, and are no part of the date or the location."""
        filled = {
            name: [cell for cell in self.table.top[name] if cell.lower() not in numbers.BLANK_MARKS]
            for name in self._others
            if name != self.location
        }
        return [
            name
            for name, cells in filled.items()
            if not cells or _mostly(list(map(_FIGURE.fullmatch, cells[:40])))
        ]

    @property
    def unused(self) -> list[str]:
        """The columns that the layout has no use for so far."""
        used = {self.location, self.label, *self.series.values(), *self.location_columns}
        return [name for name in self._others if name not in used]

    @property
    def texts(self) -> list[str]:
        """The unused columns that hold words."""
        figures = set(self.figures)
        return [name for name in self.unused if name not in figures]

    @property
    def spare_figures(self) -> list[str]:
        """The unused columns that hold numbers."""
        figures = set(self.figures)
        return [name for name in self.unused if name in figures]

    def labels(self, header: str) -> pd.Series:
        """Return a column as text, by row number."""
        if header not in self._labels:
            self.load_labels([header])
        return self._labels[header]

    def rows_with(self, header: str, values: Sequence[str]) -> pd.Index:
        """Return the numbers of the rows that have one of these values, in any letter case and spacing."""
        keys, texts = set(map(header_key, values)), self.labels(header).fillna("")
        return texts.index[texts.isin([text for text in texts.unique() if header_key(text) in keys])]

    def load_labels(self, headers: Sequence[str], with_dates: bool = True) -> None:
        """Read several columns in one pass."""
        if new := [header for header in headers if header not in self._labels]:
            # The dates come too, or a row whose labels are all blank would pass for an empty one.
            dated = (
                [Column(name, "raw") for name in (self.date_parts or self.date_columns)[:1]]
                if with_dates
                else []
            )
            columns = [
                *(Column(name, blanks=True) for name in new),
                *(one for one in dated if one.name not in new),
            ]
            cells = self.table.read(Schema("counts", tuple(columns)))
            self._labels |= {header: carried_down(cells[header]) for header in new}

    def find_by_value(self, wanted: Sequence[str]) -> None:
        """Take the series that a column of text names, as in an agency's long table."""
        texts = [name for name in self.texts if name not in self._dated]
        self.load_labels(texts)
        held = {name: set(map(header_key, self.labels(name).dropna().unique())) for name in texts}
        found = {name: [one for one in wanted if header_key(one) in keys] for name, keys in held.items()}
        if any(found.values()):
            self.label = max(found, key=lambda name: len(found[name]))
            self.series |= dict.fromkeys(
                found[self.label], None if self.date_columns else self._value_column()
            )

    def _value_column(self) -> str:
        if named := self.header(self.options.value):
            return named
        found = [name for name in self.spare_figures if not says(name, CODE)] or self.spare_figures
        plain = [
            name
            for name in found
            if says(name, "values?|observation|count|n") and not says(name, "cum|cumulative|rate")
        ]
        if len(found) == 1 or len(plain) == 1:
            return (plain or found)[0]
        raise InputError(
            f"{self.name}: column '{self.label}' names each row's series, but the figures could be in "
            f"{listing(found, last='or') or 'no column'}. Name their column with {option('value')}."
        )

    def is_report_line(self, name: str) -> bool:
        """Return whether a wide table's row or column is a figure of the report's own, such as 'YTD', and no place."""
        return names_a_statistic(name) and not is_among(name, [*self.options.keep, *self.options.only])

    @property
    def place_figures(self) -> list[str]:
        """The unused columns of numbers that could each be a location."""
        return [
            name
            for name in self.spare_figures
            if not (self.is_report_line(name) or names_remarks(name) or _NUMBERING.fullmatch(name))
        ]

    @property
    def shows_a_column_per_location(self) -> bool:
        """Whether the columns of figures are places: by their names, or as one of them adds up the others."""
        names = self.place_figures
        if len(names) < 2 or self.location or not self.date_parts:
            return False
        if all(names_a_place(name) or names_a_total(name) for name in names):
            return True
        if any(measure_in(name) and not (names_a_place(name) or says(name, "total")) for name in names):
            return False
        tops = (
            pd.to_numeric(pd.Series(self.table.top[name], dtype=object), "coerce").sum() for name in names
        )
        sums = np.sort(list(tops))
        return any(map(names_a_total, names)) or (len(sums) > 2 and 0 < sums[-1] == sums[:-1].sum())
