"""Give a batch's cells their types, and name those that can't have them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import DateOrder, DecimalMark, ParseOptions
from longcast._core.tables import dates, numbers, offsets
from longcast._core.tables.cells import (
    ROW,
    Source,
    as_text,
    blanks_as_null,
    column_at,
    decoded,
    distinct,
    identifier,
    is_text,
    map_distinct,
    matches,
    spread,
    trimmed,
)
from longcast._core.tables.schema import Column, Kind

TYPES: dict[Kind, pa.DataType] = {
    "text": pa.string(),
    "date": pa.date32(),
    "time": pa.timestamp("ms"),
    "utc_time": pa.timestamp("ms"),
    "number": pa.float64(),
    "count": pa.float64(),
    "flag": pa.bool_(),
}
RULES: dict[Kind, str] = {
    "text": "text",
    "date": "a date from 1880 to 2199, spelt like the others or like 2022-06-30",
    "time": "a local date and time like 2022-06-30 14:05",
    "utc_time": "a UTC date and time like 2022-06-30T14:05:00Z",
    "number": "a number",
    "count": "a number, a blank or a suppressed count like <5",
    "flag": "yes or no, true or false, 1 or 0",
}


def suppressed_column(name: str) -> str:
    """Return the column that says which cells of a count were suppressed."""
    return f"{name}:suppressed"


@dataclass
class Rejects:
    """Collects unreadable rows in place of stopping at the first. The caller decides what is too many."""

    counts: Counter[str] = field(default_factory=Counter)  # by reason
    rows: dict[str, list[int]] = field(default_factory=dict)  # the first few of each reason
    # A file that was cut off has lost an unknown number of rows, which not every caller can accept.
    takes_cut_off: bool = True

    def add(self, reason: str, rows: pa.Array) -> None:
        self.counts[reason] += len(rows)
        self.rows[reason] = (self.rows.get(reason, []) + rows[:20].to_pylist())[:20]


def _in_range(times: pa.Array) -> pa.Array:
    """Blank the times beyond the years that a date may have, since pandas can't hold much more."""
    first, end = (
        pa.scalar(datetime(year, 1, 1)).cast(times.type) for year in (dates.YEARS.start, dates.YEARS.stop)
    )
    inside = pc.and_(pc.greater_equal(times, first), pc.less(times, end))
    return times if pc.all(inside, min_count=0).as_py() else pc.if_else(inside, times, None)


def _with_suppressed(values: pa.Array, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return the counts with a guess for each suppressed one, and which those are."""
    if not (values.null_count and is_text(cells)):
        return values, pa.repeat(False, len(values))
    hidden = matches(cells, numbers.SUPPRESSED)
    guesses = map_distinct(pc.if_else(hidden, cells, None), numbers.suppressed_value, pa.float64())
    return pc.if_else(hidden, guesses, values), hidden


class Converter:
    """Types one table's batches, and settles its spelling the first time that a cell needs it."""

    def __init__(
        self,
        source: Source,
        columns: dict[int, Column],
        *,
        parsing: ParseOptions,
        look_ahead: Callable[[Sequence[int]], Iterator[pa.Table]],
        takes_utc: bool,
        checked: pa.Array | None = None,
    ) -> None:
        self.source = source
        self.columns = columns
        self.parsing = parsing
        self.look_ahead = look_ahead  # yields the whole table's cells at some positions
        self.takes_utc = takes_utc
        self.checked = checked  # the rows whose cells must be readable, if not all
        self.in_utc = False
        self.is_swapped: dict[int, bool] = {}
        self.batch = pa.table({})
        self.kept: pa.Array | None = None
        self.note = ""

    def convert(self, batch: pa.Table, rejects: Rejects | None) -> dict[str, pa.Array]:
        typed, self.batch, self.kept = {}, batch, None
        for at, column in self.columns.items():
            if column.kind == "raw":
                typed[column.name] = self.raw(at)
                continue
            cells = self._cells(at)
            values = self._typed(distinct(cells), column.kind)
            if column.kind == "date" and is_text(distinct(cells)):
                values = self._unswapped(at, distinct(cells), values)
            if column.kind == "count":
                values, hidden = _with_suppressed(values, distinct(cells))
                typed[suppressed_column(column.name)] = spread(hidden, cells)
            typed[column.name] = spread(values, cells)
            if values.null_count:
                self._check(at, cells, values, rejects)
        return typed

    def raw(self, at: int) -> pa.Array:
        cells = column_at(self.batch, at)
        if not self.source.typed:
            return spread(identifier(distinct(cells)), cells)
        return as_text(cells) if pa.types.is_nested(cells.type) else cells

    def _cells(self, at: int) -> pa.Array:
        cells = column_at(self.batch, at)
        if pa.types.is_nested(cells.type):
            raise InputError(
                f"{self.source.name}, column '{self.source.headers[at]}' holds lists or records. "
                "Give it one value a row."
            )
        return trimmed(cells) if self.source.typed else cells

    def _check(self, at: int, cells: pa.Array, values: pa.Array, rejects: Rejects | None) -> None:
        column, bad = self.columns[at], values.is_null()
        texts = as_text(distinct(cells).filter(bad)).fill_null("")
        if column.optional or column.blanks:
            blank = pc.is_in(pc.utf8_lower(texts), pa.array(numbers.BLANK_MARKS))
            bad = pc.replace_with_mask(bad, bad, pc.invert(blank))
        bad = spread(bad, cells) if self.kept is None else pc.and_(spread(bad, cells), self.kept)
        if self.checked is not None:
            bad = pc.and_(bad, pc.is_in(column_at(self.batch, ROW), self.checked))
        rows = self.batch[ROW].filter(bad)
        if not len(rows):
            return
        if rejects is None:
            text = as_text(decoded(cells.filter(bad)[:1]))[0].as_py()
            fault = f"'{text[:60]}' is not {RULES[column.kind]}" if text else "the cell is blank"
            more = f" ({len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
            raise InputError(
                f"{self.source.name}, row {rows[0]}, column '{self.source.headers[at]}': {fault}{more}. "
                "Correct the cell or remove the row."
            )
        rejects.add(f"blank or unreadable {column.name}", rows)
        self.kept = pc.invert(bad) if self.kept is None else pc.and_not(self.kept, bad)

    def _typed(self, cells: pa.Array, kind: Kind) -> pa.Array:
        if kind == "text":
            return identifier(cells)
        if kind == "flag":
            return map_distinct(as_text(cells), numbers.parse_flag, pa.bool_())
        if kind in ("number", "count"):
            return self._numbers(cells)
        if pa.types.is_timestamp(cells.type) and cells.type.tz:
            # Through text, so that a UTC mark meets the same rule as in a CSV file.
            in_utc = kind == "utc_time" or offsets.is_utc_zone(cells.type.tz)
            cells = cells.cast(pa.timestamp("ms", "UTC" if in_utc else cells.type.tz), safe=False)
        elif pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return _in_range(cells.cast(TYPES[kind], safe=False))
        texts = blanks_as_null(as_text(cells))
        with suppress(pa.ArrowInvalid):
            return _in_range(texts.cast(TYPES[kind]))
        return self._dates(texts) if kind == "date" else self._times(texts, kind)

    def _numbers(self, cells: pa.Array) -> pa.Array:
        if (
            pa.types.is_integer(cells.type)
            or pa.types.is_floating(cells.type)
            or pa.types.is_decimal(cells.type)
        ):
            values = cells.cast(pa.float64(), safe=False)
        else:
            values = self._spelt_numbers(blanks_as_null(as_text(cells)))
        finite = pc.is_finite(values)
        return values if pc.all(finite, min_count=0).as_py() else pc.if_else(finite, values, None)

    def _spelt_numbers(self, texts: pa.Array) -> pa.Array:
        with suppress(pa.ArrowInvalid):
            if pc.all(pc.ascii_is_decimal(texts)).as_py():
                return texts.cast(pa.float64())
        needs_mark = "decimal" in vars(self) or pc.any(matches(texts, numbers.MARKED)).as_py()
        decimal = self.decimal if needs_mark else "point"
        # Arrow refuses a number whose thousands are set apart, once their mark is no point.
        plain = (
            texts
            if decimal == "point"
            else pc.replace_substring(pc.replace_substring(texts, ".", "_"), ",", ".")
        )
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.float64())
        return map_distinct(texts, partial(numbers.parse_number, decimal=decimal), pa.float64())

    def _dates(self, texts: pa.Array) -> pa.Array:
        if pc.any(pc.match_substring(texts, ":")).as_py():
            texts = dates.split_clock(texts)[0]
        return map_distinct(
            texts,
            lambda text: dates.parse_date(text, self.order if dates.needs_order(text) else None),
            pa.date32(),
        )

    def _unswapped(self, position: int, texts: pa.Array, days: pa.Array) -> pa.Array:
        """Swap back the days and months that a spreadsheet took the wrong way round."""
        if position not in self.is_swapped:
            spelt = matches(texts, dates.ORDERED)
            if not pc.any(spelt).as_py() or pc.all(spelt).as_py():
                return days
            columns = (trimmed(distinct(column_at(batch, position))) for batch in self.look_ahead([position]))
            self.is_swapped[position] = dates.were_swapped(
                {text for column in columns for text in column.drop_null().to_pylist()}
            )
        if not self.is_swapped[position]:
            return days
        self.note = (
            f"in column '{self.source.headers[position]}', a spreadsheet had swapped day and month wherever "
            "it could, and they are swapped back."
        )
        swapped = [
            day and (day.replace(month=day.day, day=day.month) if day.day <= 12 else day)
            for day in days.to_pylist()
        ]
        return pa.array(swapped, pa.date32())

    def _times(self, texts: pa.Array, kind: Kind) -> pa.Array:
        days, clocks = dates.split_clock(texts)
        midnights = self._dates(days)
        parse_clock = partial(dates.parse_clock, utc=kind == "utc_time" or self._in_utc(midnights, clocks))
        since_midnight = pc.if_else(
            clocks.is_null(),
            map_distinct(days, dates.serial_clock, pa.duration("ms")),
            map_distinct(clocks, parse_clock, pa.duration("ms")),
        )
        return pc.add(midnights.cast(TYPES[kind]), since_midnight)

    def _in_utc(self, days: pa.Array, clocks: pa.Array) -> bool:
        """Return whether times that should be local are UTC, which only some callers can take."""
        if not (pc.any(matches(clocks.drop_null()[:1], offsets.ZERO_OFFSET)).as_py() and self.all_at_zero):
            return False
        if self.takes_utc:
            self.in_utc = True
            return True
        marked = pc.any(matches(clocks.unique(), offsets.UTC_MARK)).as_py()
        if marked or offsets.any_in_british_summer(days.unique().drop_null().to_pylist()):
            header = self.source.headers[self._positions("time")[0]]
            raise offsets.UtcTimesError(
                f"{self.source.name}, column '{header}': the times are in UTC (Z or +00:00), and each must be "
                f"{RULES['time']}. Convert them to the wearers' time zones; if their clocks do show UTC, "
                "remove the mark."
            )
        self.note = (
            "times at +00:00 are taken as the clock of a British winter. If they are UTC, convert them."
        )
        return False

    @cached_property
    def all_at_zero(self) -> bool:
        positions = self._positions("time")
        batches = chain([self.batch], self.look_ahead(positions))
        return all(
            offsets.all_at_zero(distinct(column_at(batch, at))) for batch in batches for at in positions
        )

    def _evidence(self, pattern: str, *kinds: Kind) -> Iterator[list[str]]:
        """Return the distinct matching texts in such columns: of the batch at hand, then of each in the table."""
        positions = self._positions(*kinds)
        for batch in chain([self.batch], self.look_ahead(positions)):
            columns = [trimmed(distinct(column_at(batch, at))) for at in positions]
            texts = [column.unique() for column in columns if is_text(column)]
            yield [text for column in texts for text in column.filter(matches(column, pattern)).to_pylist()]

    def _positions(self, *kinds: Kind) -> list[int]:
        return [at for at, column in self.columns.items() if column.kind in kinds]

    @cached_property
    def order(self) -> DateOrder:
        if self.parsing.date_order:
            return self.parsing.date_order
        evidence = self._evidence(dates.ORDERED, "date", "time", "utc_time")
        return dates.settle_order(evidence, self.source.name, of_counts=bool(self._positions("count")))

    @cached_property
    def decimal(self) -> DecimalMark:
        if self.parsing.decimal:
            return self.parsing.decimal
        example = ""
        for texts in self._evidence(numbers.MARKED, "number", "count"):
            if decimal := numbers.evident_decimal(texts):
                return decimal
            example = example or next((text for text in texts if re.match(numbers.AMBIGUOUS, text)), "")
        # Commas between cells rule out decimal commas, but a count of 1.234 is odd enough to ask about.
        by_commas = self.source.separator == ","
        if not example or (by_commas and ("," in example or not self._positions("count"))):
            return "point"
        raise InputError(
            f"{self.source.name}: numbers such as '{example}' are ambiguous, since the mark could separate "
            f"thousands or decimals. Name the decimal mark with {option('decimal', 'point')} or "
            f"{option('decimal', 'comma')}."
        )
