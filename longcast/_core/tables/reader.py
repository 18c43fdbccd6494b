"""Check a table against its schema and give its columns their types, a batch at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.errors import InputError, listing, suggestion
from longcast._core.options import ParseOptions
from longcast._core.tables.cells import (
    CUT_OFF,
    FAULT,
    OPEN_QUOTE,
    ROW,
    TOP_ROWS,
    Source,
    as_text,
    column_at,
    decoded,
    trimmed,
)
from longcast._core.tables.convert import TYPES as TYPES
from longcast._core.tables.convert import Converter, Rejects
from longcast._core.tables.non_data import NonDataRows
from longcast._core.tables.schema import Column, Schema, header_key, plain_name
from longcast._core.tables.sources import SUFFIXES, TableSource, open_source

MAX_ROWS = 100_000_000  # of a table that is held whole


class TableReader:
    """An opened table. `read` gives all of it and `scan` a batch at a time; `notes` says what was skipped."""

    def __init__(
        self, source: TableSource | Source, schema: Schema, parsing: ParseOptions | None = None
    ) -> None:
        self.source = (
            source
            if isinstance(source, Source)
            else open_source(source, schema.names, f"{schema.name} table")
        )
        self.name = self.source.name
        self.headers = self.source.headers
        self.schema = schema
        self.parsing = parsing or ParseOptions()
        self.notes: list[str] = []
        self.takes_utc = False  # set by a caller that converts local times if `in_utc` turns true
        self.in_utc = False
        self._positions: dict[str, list[int]] = {}
        for i, header in enumerate(self.headers):
            self._positions.setdefault(header_key(header), []).append(i)

    def position(self, *names: str) -> int | None:
        """Return where the first of these names stands, in any letter case and spacing."""
        for name in names:
            found = self._positions.get(header_key(name), [])
            if len(found) > 1:
                raise InputError(
                    f"{self.name} has {len(found)} columns named '{name}'. Rename or remove one."
                )
            if found:
                return found[0]
        return None

    @cached_property
    def top(self) -> dict[str, list[str]]:
        """The filled cells of the first rows, as text, by header."""
        columns: Iterable[Iterable[str | None]] = zip_longest(*self.source.top)
        if self.source.typed and (first := next(self.batches(range(len(self.headers))), None)):
            columns = (as_text(cells[:TOP_ROWS]).to_pylist() for cells in first.columns[:-1])
        filled = ([cell.strip() for cell in cells if cell and cell.strip()] for cells in columns)
        return dict(zip(self.headers, chain(filled, repeat([])), strict=False))

    def read(
        self, schema: Schema | None = None, rejects: Rejects | None = None, checked: pd.Index | None = None
    ) -> pd.DataFrame:
        """Return the whole table, indexed by row number. Optional columns that it lacks stay absent.

        Outside the `checked` rows, if any are given, a cell that can't be read is blank.
        """
        self._check_length(self.source.rows)
        batches, rows = [], 0
        for batch in filter(len, self.scan(schema, rejects, checked)):
            self._check_length(rows := rows + len(batch))
            batches.append(batch)
        if not batches:
            raise InputError(f"{self.name} has no rows under its header. Check that it was saved whole.")
        try:
            frame = pa.concat_tables(batches, promote_options="permissive").to_pandas(
                date_as_object=False,
                coerce_temporal_nanoseconds=True,
                types_mapper={pa.bool_(): pd.BooleanDtype()}.get,
            )
        except pa.ArrowException as error:
            raise InputError(
                f"{self.name} has a further column that can't be read ({error}). Remove or correct it."
            ) from error
        return frame.set_index(ROW).rename_axis(None)

    def scan(
        self, schema: Schema | None = None, rejects: Rejects | None = None, checked: pd.Index | None = None
    ) -> Iterator[pa.Table]:
        """Yield typed batches with a `ROW` column, in memory that does not grow with the file."""
        schema = schema or self.schema
        columns = self._locate(schema)
        others = [at for at, name in enumerate(self.headers) if schema.others and name and at not in columns]
        converter = Converter(
            self.source,
            columns,
            parsing=self.parsing,
            look_ahead=self.batches,
            takes_utc=self.takes_utc,
            checked=None if checked is None else pa.array(checked, pa.int64()),
        )
        skipped = Rejects()
        for batch in self._batches(columns | dict.fromkeys(others, Column("", "raw")), skipped, rejects):
            typed = converter.convert(batch, rejects)
            typed |= {plain_name(self.headers[at]): converter.raw(at) for at in others}
            self.in_utc |= converter.in_utc
            self.notes = list(self._skipping_notes(skipped))
            if converter.note:
                self.notes.append(f"{Path(self.name).name}: {converter.note}")
            table = pa.table({**typed, ROW: batch[ROW]})
            yield table if converter.kept is None else table.filter(converter.kept)

    def _locate(self, schema: Schema) -> dict[int, Column]:
        located: dict[int, Column] = {}
        for column in schema.columns:
            at = self.position(*column.names)
            if at in located:
                raise InputError(
                    f"{self.name}: column '{self.headers[at]}' is named for two uses. Give it one."
                )
            if at is not None:
                located[at] = column
            elif not column.optional:
                raise InputError(
                    f"{self.name} has no column '{column.name}'; it has {listing(self.headers, 12)}."
                    f"{suggestion(column.name, self.headers)} {column.remedy or 'Add or rename the column.'}"
                )
        return located

    def batches(self, positions: Sequence[int]) -> Iterator[pa.Table]:
        """Return the cells as they are, for a look ahead. Faults wait for `scan`."""
        return self._batches(dict.fromkeys(positions, Column("", "raw")), Rejects(), Rejects())

    def _batches(
        self, columns: Mapping[int, Column], skipped: Rejects, rejects: Rejects | None
    ) -> Iterator[pa.Table]:
        if self.source.typed:
            yield from self.source.batches(list(columns))
            return
        # Footnotes and totals show in the first columns, wanted or not.
        leading = [at for at, header in enumerate(self.headers) if header][:2]
        columns = dict(sorted({**dict.fromkeys(leading, Column("", "raw")), **columns}.items()))
        non_data = NonDataRows(columns, self.headers)
        for batch in self.source.batches(list(columns)):
            cells = {str(at): trimmed(column_at(batch, at)) for at in columns}
            dropped, kinds = non_data.find(list(cells.values()))
            for kind, rows in kinds.items():
                skipped.add(kind, batch[ROW].filter(rows))
            if FAULT in batch.column_names:
                faulty = _faulty(batch[FAULT], dropped, list(kinds.values()))
                self._refuse(batch.filter(faulty), rejects)
                dropped = dropped | faulty
            if dropped.any():
                # Afresh, so that nothing in a dropped row can count as evidence of the spelling.
                cells = {
                    at: decoded(column.filter(~dropped)).dictionary_encode() for at, column in cells.items()
                }
                batch = batch.select([ROW]).filter(~dropped)
            yield pa.table({**cells, ROW: batch[ROW]})

    def _refuse(self, faulty: pa.Table, rejects: Rejects | None) -> None:
        if not len(faulty):
            return
        if rejects and not rejects.takes_cut_off:
            self._refuse(faulty.filter(pc.equal(faulty[FAULT], CUT_OFF)), None)
        if rejects is None:
            raise InputError(f"{self.name}, row {faulty[ROW][0]}: {faulty[FAULT][0]}.")
        rejects.add("cells that don't fit the header", faulty[ROW])

    def _check_length(self, rows: int) -> None:
        if rows > MAX_ROWS:
            raise InputError(f"{self.name} has over {MAX_ROWS:,} rows, the limit. Keep the ones you need.")

    def _skipping_notes(self, skipped: Rejects) -> Iterator[str]:
        for kind, count in skipped.counts.items():
            where = [*skipped.rows[kind][:4], *([f"{count - 4:,} more"] if count > 4 else [])]
            yield f"{Path(self.name).name}: skipped row {listing(where)} as {kind}."


def _faulty(faults: pa.ChunkedArray, dropped: np.ndarray, non_data: Sequence[np.ndarray]) -> np.ndarray:
    """A footnote may have any number of cells, but an open quote can make a row of data look like one."""
    reasons = faults.to_numpy()
    excused = np.any([*non_data, dropped & (reasons == CUT_OFF)], axis=0)
    return (faults.is_valid().to_numpy() & ~excused) | (reasons == OPEN_QUOTE)


def read_table(source: TableSource, schema: Schema, parsing: ParseOptions | None = None) -> pd.DataFrame:
    """Return the whole table, indexed by row number."""
    return TableReader(source, schema, parsing).read()


def find_table(folder: Path, name: str) -> Path | None:
    """Return the file in `folder` that holds the named table, in any letter case and format."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Check the path.")
    wanted = {header_key(name + suffix) for suffix in SUFFIXES}
    found = sorted(path for path in folder.iterdir() if header_key(path.name) in wanted)
    if len(found) > 1:
        raise InputError(
            f"{folder} holds the {name} table twice: {listing(p.name for p in found)}. Keep one."
        )
    return found[0] if found else None
