"""The sheets of a workbook that hold tables."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, MergedCellsNotSupported

from longcast._core.errors import InputError, listing
from longcast._core.tables.cells import TOP_ROWS, Source, check_packing, encoded, numbered, reading
from longcast._core.tables.header import HEADER_WITHIN_ROWS, header_position, header_rank, headers_at

MAX_WORKBOOK_BYTES = 1 << 30
MAX_SHEET_CELLS = 20_000_000  # rows × columns, from A1 to the farthest filled cell

_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,10})["'][^<>]*(?<!/)>""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^<>]*|/)?>")
_ODS_REPEATS = re.compile(rb'-repeated="(\d{1,10})"')


def open_workbook(path: Path, keys: set[str]) -> Source:
    """Open the sheet that has the most expected names."""

    def rank(sheet: Source) -> tuple[int, int]:
        expected, words = header_rank(sheet.headers, keys)
        # A further column must not pick one year's sheet over another's.
        return expected, 0 if expected else words

    def content(sheet: Source) -> tuple[list[str], list[pa.Table]]:
        return sheet.headers, list(sheet.batches(range(len(sheet.headers))))

    sheets = open_sheets(path, keys)
    best, *rivals = (sheet for sheet in sheets if rank(sheet) == max(map(rank, sheets)))
    if rivals := [sheet for sheet in rivals if content(sheet) != content(best)]:
        names = listing(sheet.sheet for sheet in (best, *rivals))
        raise InputError(f"{path}: sheets {names} could each be the table. Save one on its own.")
    return best


def open_sheets(path: Path, keys: set[str]) -> list[Source]:
    """Open every sheet that has a header. A sheet's cells become text only once they are asked for."""
    with reading(path, CalamineError, NotImplementedError, RuntimeError):
        if zipfile.is_zipfile(path):
            _check_archive(path)
        with CalamineWorkbook.from_path(path) as book:
            merges = path.suffix.lower() != ".ods"
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names]
    if sources := list(filter(None, (_open_sheet(sheet, keys, path) for sheet in sheets))):
        return sources
    raise InputError(f"{path} has no header. Put the column names in a row above the data.")


def _open_sheet(sheet: CalamineSheet, keys: set[str], path: Path) -> Source | None:
    _check_extent(path, *(last + 1 for last in sheet.end or (0, 0)))
    top = [list(map(_cell_text, row)) for row in _rows(sheet, TOP_ROWS)]
    if not any(header_rank(row, keys)[1] for row in top[:HEADER_WITHIN_ROWS]):
        return None
    header = header_position(top, keys, str(path))
    below = cache(lambda: _rows(sheet)[header + 1 :])

    def batches(positions: Sequence[int]) -> Iterator[pa.Table]:
        columns = [encoded([_cell_text(row[at]) for row in below()]) for at in positions]
        yield numbered(columns, positions, header + 2)

    return Source(str(path), headers_at(top, header), batches, sheet=sheet.name, top=top[header + 1 :])


def _cell_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if not isinstance(cell, float):
        return str(cell)
    # A fourth decimal keeps a true 1.234 from looking like a thousands separator.
    return str(int(cell)) if cell.is_integer() else re.sub(r"^(-?[1-9]\d*\.\d{3})$", r"\g<1>0", repr(cell))


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[list[Any]]:
    """Return the rows. A name or a date merged over several belongs to each; a number would count twice."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
    try:
        merges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return rows
    for (top, left), (bottom, _) in merges:
        cell = rows[top][left] if top < len(rows) and left < len(rows[top]) else ""
        if cell == "" or isinstance(cell, int | float):
            continue
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if rows[row][left] != "":
                break
            rows[row][left] = cell
    return rows


def _check_extent(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise InputError(
            f"{path} has a sheet that reaches row {rows:,} and column {columns:,}, and the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV or Parquet."
        )


def _check_archive(path: Path) -> None:
    """Calamine sets aside memory for every cell up to the farthest, so that one is found first."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to over 1 GB, the limit. Save it as CSV or Parquet.")
        check_packing(path, path.stat().st_size, unpacked)
        for member in archive.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise NotImplementedError("it is packed by an unusual method")
            if member.filename.lower().endswith(".xml"):
                with archive.open(member) as xml:
                    for extent in (_ods_extents if member.filename == "content.xml" else _xlsx_extents)(xml):
                        _check_extent(path, *extent)


def _whole_tags(xml: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while block := xml.read(1 << 20):
        tags, end, rest = (rest[-(1 << 20) :] + block).rpartition(b">")
        yield tags + end


def _xlsx_extents(xml: IO[bytes]) -> Iterator[tuple[int, int]]:
    rows = columns = 0
    for tags in _whole_tags(xml):
        if cells := _FILLED_CELL.findall(tags):
            letters, numbers = map(set, zip(*cells, strict=True))
            rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column_number, letters))
            yield rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _ods_extents(xml: IO[bytes]) -> Iterator[tuple[int, int]]:
    row = column = columns = 0
    for tags in _whole_tags(xml):
        for tag, attributes in _ODS_TAG.findall(tags):
            repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                row = columns = 0
            elif tag == b"table-row":
                row, column = row + repeats, 0
            else:
                column += repeats
                if b"value-type" in attributes:
                    yield row, (columns := max(columns, column))
