"""Cells of any stored type as text, flags and days, in ways that every engine computes alike."""

from collections.abc import Sequence
from datetime import date

import ibis
import pandas as pd
from ibis import Table
from ibis.expr.types import BooleanValue, DateValue, IntegerValue, StringValue, Value

from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Rejects, Schema, TableReader
from longcast._core.tables.numbers import BLANK_MARKS, FLAGS

EPOCH = date(1970, 1, 1)
FAR = 1_000_000  # days from any real date


# Ibis's own `strip` also takes the letters f and v off on Spark, which misreads the escapes in its list.
@ibis.udf.scalar.builtin
def trim(text: str) -> str:
    raise NotImplementedError("The engine supplies it.")


def text(cells: Value) -> StringValue:
    """Return cells as text. Whole numbers beside a blank are stored as floats, and must not read '7.0'."""
    if cells.type().is_floating() or cells.type().is_decimal():
        return cells.cast("string").re_replace("[.]0+$", "").nullif("nan").nullif("NaN")
    return cells if cells.type().is_string() else cells.cast("string")


def number(cells: Value) -> IntegerValue:
    """Return an identifier as a whole number, or null."""
    if cells.type().is_numeric():
        return cells.cast("int64")
    written = trim(text(cells)).re_replace("[.]0+$", "")
    return written.re_search("^[0-9]{1,18}$").ifelse(written, None).cast("int64")


def word(cells: Value) -> StringValue:
    return trim(text(cells)).lower()


def is_blank(cells: Value) -> BooleanValue:
    return word(cells).fill_null("").isin(BLANK_MARKS)


def flag(cells: Value) -> IntegerValue:
    """Return 1, 0 or null."""
    if cells.type().is_boolean():
        return cells.cast("int32")
    yes, no = ([spelling for spelling, means in FLAGS.items() if means is value] for value in (True, False))
    return ibis.cases((word(cells).isin(yes), 1), (word(cells).isin(no), 0)).cast("int32")


def result(cells: Value) -> IntegerValue:
    """Return 1 for a positive test result, 0 for a negative one, and otherwise null."""
    if cells.type().is_boolean():
        return flag(cells)
    found = "(detected|positive|present|reactive)"
    positive, negative = f"^{found}($|[ ,(])", f"^(negative|absent|(not |non[- ]?|un){found})($|[ ,(])"
    said = word(cells)
    return ibis.cases((said.re_search(positive), 1), (said.re_search(negative), 0), else_=flag(cells)).cast(
        "int32"
    )


def day_number(day: date) -> int:
    return (day - EPOCH).days


def day_numbers(dates: DateValue) -> IntegerValue:
    return dates.delta(ibis.literal(EPOCH), unit="day").cast("int32")


def digits(dates: DateValue) -> IntegerValue:
    """Return 20220630 for 30 June 2022. Ages come from these, since engines subtract years differently."""
    return (dates.year() * 100 + dates.month()) * 100 + dates.day()


def parsed(column: str) -> str:
    return f"_{column}"


def with_dates(
    rows: Table, columns: Sequence[str], table: str, parsing: ParseOptions, notes: list[str]
) -> Table:
    """Add each of these columns as a date, under its `parsed` name; null where it is unreadable.

    Text's distinct spellings, a few thousand at most, go through the one reader, so that every engine
    accepts the same ones.
    """
    stored = [name for name in columns if rows[name].type().is_date() or rows[name].type().is_timestamp()]
    rows = rows.mutate(**{parsed(name): rows[name].cast("date") for name in stored})
    spelt = [name for name in columns if name not in stored]
    if not spelt:
        return rows
    written = ibis.union(*(rows.select(written=text(rows[name])) for name in spelt))
    # Times of day would make nearly every cell distinct.
    clocked = bool(written.filter(written.written.contains(":")).limit(1).count().execute())

    def day_part(cells: StringValue) -> StringValue:
        return cells.re_replace("[T ,]+[0-9]{1,2}:[0-9]{2}.*", "") if clocked else cells

    spellings = written.select(written=day_part(written.written)).distinct().drop_null().written.execute()
    frame = pd.DataFrame(dict.fromkeys(["written", "date"], sorted(spellings)), dtype="string")
    reader = TableReader(frame, Schema(table, (Column("written", "raw"), Column("date", "date"))), parsing)
    read = next(reader.scan(rejects=Rejects())).select(["written", "date"])
    notes += reader.notes
    if read["date"].cast("string").to_pylist() == frame["written"].tolist():
        # All are ISO dates, which every engine can cast, and faster than it joins.
        return rows.mutate(**{parsed(name): day_part(text(rows[name])).cast("date") for name in spelt})
    meanings = ibis.memtable(
        read.rename_columns(["_written", "_meant"]), schema={"_written": "string", "_meant": "date"}
    )
    for name in spelt:
        lookup = meanings.view()
        rows = rows.left_join(lookup, day_part(text(rows[name])) == lookup["_written"]).select(
            *(rows[column] for column in rows.columns), **{parsed(name): lookup["_meant"]}
        )
    return rows
