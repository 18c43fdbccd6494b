"""Batches of cells, as every format yields them.

A batch names its columns by position. Text from a file is dictionary-encoded, so that trimming, matching
and parsing are paid once for each distinct cell.
"""

import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.errors import InputError

ROW = "_row"  # each row's number as its file's editor shows it
FAULT = "_fault"  # why a row could not be split into its cells; only in a batch that has such a row
OPEN_QUOTE = "a quote is opened and not closed. Close it or remove it"
CUT_OFF = (
    "the file stops partway through this row. Copy it again; if it is whole, end the row with a line break"
)

TOP_ROWS = 180  # that show what a column holds
MAX_PACKING = 400  # real files pack 3 to 40 times
ALWAYS_UNPACKED_BYTES = 50 << 20

# Fixed-width exports pad with NUL, and joined files leave byte-order marks inside.
_PADDING = "\0\u200b\ufeff" + "".join(filter(str.isspace, map(chr, range(0x3001))))


@dataclass(frozen=True)
class Source:
    """`batches(positions)` yields the columns at those positions, and `ROW`."""

    name: str
    headers: list[str]
    batches: Callable[[Sequence[int]], Iterator[pa.Table]]
    typed: bool = False  # made by a program: it has no titles, footnotes or totals
    separator: str = ""
    rows: int = 0  # where the format states it
    sheet: str = ""
    top: Sequence[Sequence[str]] = ()  # the first rows under the header, where they are at hand


@contextmanager
def reading(path: Path, *errors: type[Exception]) -> Iterator[None]:
    damage = (OSError, EOFError, UnicodeError, pa.ArrowException, zipfile.BadZipFile, zlib.error, *errors)
    try:
        yield
    except damage as error:
        raise InputError(
            f"{path} can't be read ({error}). Save it again as UTF-8 CSV, Excel or Parquet."
        ) from error


def check_packing(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_PACKING * packed):
        raise InputError(
            f"{path} unpacks to over {MAX_PACKING} times its size, the limit. If you trust it, unpack it yourself."
        )


def numbered(columns: Sequence[pa.Array], positions: Sequence[int], first_row: int) -> pa.Table:
    rows = np.arange(first_row, first_row + len(columns[0]))
    return pa.table([*columns, rows], names=[*map(str, positions), ROW])


def encoded(texts: Sequence[str]) -> pa.Array:
    return pa.array(texts, pa.string()).dictionary_encode()


def column_at(batch: pa.Table, position: int | str) -> pa.Array:
    column = batch[str(position)]
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def distinct(cells: pa.Array) -> pa.Array:
    return cells.dictionary if pa.types.is_dictionary(cells.type) else cells


def spread(values: pa.Array, cells: pa.Array) -> pa.Array:
    """Return one value for each cell, from one for each of `distinct(cells)`."""
    return values.take(cells.indices) if pa.types.is_dictionary(cells.type) else values


def decoded(cells: pa.Array) -> pa.Array:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def map_distinct(texts: pa.Array, convert: Callable[[str], Any], to: pa.DataType) -> pa.Array:
    """Call `convert` on each text, paid once per distinct one."""
    texts = texts.dictionary_encode()
    return spread(pa.array([convert(text) for text in texts.dictionary.to_pylist()], to), texts)


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, pattern).fill_null(False)


def is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string(), pa.string_view())


def trimmed(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return pa.DictionaryArray.from_arrays(cells.indices, trimmed(cells.dictionary), safe=False)
    return pc.utf8_trim(cells.cast(pa.string()), _PADDING) if is_text(cells) else cells


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        # Whole identifiers turn into floats beside a blank, and Arrow would print 1e+10.
        with suppress(pa.ArrowException):
            cells = cells.cast(pa.int64())
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())


def identifier(cells: pa.Array) -> pa.Array:
    """Return the cells as names: those that look the same are the same, and an empty one is null."""
    texts = as_text(cells)
    if pc.any(pc.starts_with(texts, "'")).as_py():
        # Our own CSV files put an apostrophe before what a spreadsheet would run.
        texts = pc.replace_substring_regex(texts, r"^'([-=+@])", r"\1")
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = map_distinct(
            texts, lambda text: unicodedata.normalize("NFC", text).replace("\xa0", " "), pa.string()
        )
    return blanks_as_null(texts)


def blanks_as_null(texts: pa.Array) -> pa.Array:
    blank = pc.equal(pc.binary_length(texts), 0)
    return pc.if_else(blank, None, texts) if pc.any(blank).as_py() else texts
