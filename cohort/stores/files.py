"""Files and DataFrames as DuckDB views.

DuckDB reads Parquet in place. Everything else passes through the one reader into a temporary Parquet file, so that
no table has to fit in memory. No copy of the records outlives the process, however it ends.
"""

import glob
import itertools
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import ibis
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from longcast._cohort.stores.base import FINGERPRINT, RawTable, RecordStore, locate
from longcast._core.errors import InputError
from longcast._core.tables import ROW, Column, Rejects, Schema, TableReader, TableSource, find_table
from longcast._core.tables.dates import YEARS
from longcast._core.tables.schema import header_key
from longcast._core.tables.sources import PARQUET_SUFFIXES, parquet_parts

# Past this, DuckDB works through the temporary folder.
MEMORY_LIMIT = "2GB"
ROWS_PER_GROUP = 1 << 17
# Its input ends when we do, even if we are killed.
_SWEEPER = """import shutil, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.read()
shutil.rmtree(sys.argv[1], ignore_errors=True)"""


@contextmanager
def _scratch_folder() -> Iterator[str]:
    """Make a private folder, and a process that removes it should we be stopped."""
    with tempfile.TemporaryDirectory(prefix="longcast-") as folder:
        command = [sys.executable, "-I", "-S", "-c", _SWEEPER, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as sweeper:
            try:
                yield folder
            finally:
                sweeper.kill()


@contextmanager
def file_store(tables: Path | Mapping[str, TableSource]) -> Iterator[RecordStore]:
    if isinstance(tables, Path) and tables.is_file():
        raise InputError(f"{tables} is a file. Name the folder that holds people, infections and diagnoses.")
    with _scratch_folder() as scratch:
        settings = {"temp_directory": scratch, "memory_limit": MEMORY_LIMIT}
        with duckdb.connect(config={**settings, "autoinstall_known_extensions": False}) as connection:
            connection.execute("SET enable_progress_bar = false")
            with _FileStore(connection, tables, Path(scratch)) as store:
                try:
                    yield store
                except (
                    OSError,
                    duckdb.IOException,
                    duckdb.InvalidInputException,
                    duckdb.OutOfMemoryException,
                ) as error:
                    raise InputError(
                        f"{store.name} can't be read ({str(error).splitlines()[0]}). Check that the files "
                        "are whole and that the temporary folder has room."
                    ) from error


class _FileStore(RecordStore):
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, tables: Path | Mapping[str, TableSource], scratch: Path
    ) -> None:
        name = str(tables) if isinstance(tables, Path) else "the mapping of tables"
        super().__init__(ibis.duckdb.from_connection(connection), name)
        self.connection = connection
        self.tables = tables
        self.scratch = scratch
        self.thread = self.enter_context(ThreadPoolExecutor(2))
        self.searches: dict[str, Future[np.ndarray]] = {}

    def _find(self, table: str) -> TableSource | None:
        if isinstance(self.tables, Path):
            return find_table(self.tables, table)
        return {header_key(name): source for name, source in self.tables.items()}.get(header_key(table))

    def has(self, table: str) -> bool:
        return self._find(table) is not None

    def open(
        self, table: str, required: Sequence[str], optional: Sequence[str] = (), others: bool = False
    ) -> RawTable:
        source = self._find(table)
        opened = TableReader(source, Schema(table, tuple(map(Column, (*required, *optional)))))
        columns = locate(opened.headers, required, optional, others, opened.name)
        ragged = Rejects(takes_cut_off=False)
        if parts := _readable_in_place(source):
            sizes = (pq.read_metadata(part).num_rows for part in parts[:-1])
            row = f"file_row_number + {list(itertools.accumulate(sizes, initial=1))}[file_index::BIGINT + 1]"
        else:
            # Only people's rows are audited. A line lost from a vocabulary would go unseen.
            parts, row = self._stage(opened, columns, ragged if "person_id" in required else None), ROW
            columns = {column: column for column in columns}
        cells = ", ".join(f"{_quoted(header)} AS {_quoted(column)}" for column, header in columns.items())
        paths = ", ".join(_quoted(glob.escape(str(part.absolute())), "'") for part in parts)
        self.connection.execute(
            f"CREATE VIEW {table} AS SELECT {cells}, {row} AS {ROW}, "
            f"hash({', '.join(map(_quoted, columns.values()))}) AS {FINGERPRINT} "
            f"FROM read_parquet([{paths}], hive_partitioning = false, union_by_name = true)"
        )
        return RawTable(opened.name, self.backend.table(table), ragged)

    def shared_fingerprints(self, raw: RawTable) -> Future[np.ndarray]:
        query = self.backend.compile(raw.rows.select(FINGERPRINT))
        if query not in self.searches:
            cursor = self.connection.cursor()
            self.callback(cursor.interrupt)
            self.searches[query] = self.thread.submit(_repeated_values, cursor, query)
        return self.searches[query]

    def _stage(self, opened: TableReader, columns: Mapping[str, str], ragged: Rejects | None) -> list[Path]:
        """Copy a table to Parquet files, one for each stretch in which its columns keep their types."""
        raw = tuple(Column(column, "raw", aliases=(header,)) for column, header in columns.items())
        no_rows = pa.schema([*((column, pa.string()) for column in columns), (ROW, pa.int64())]).empty_table()
        scanned = _for_duckdb(opened.scan(Schema(opened.schema.name, raw), ragged))
        first, parts = next(scanned, no_rows), []
        layout = {"use_dictionary": list(columns), "column_encoding": {ROW: "DELTA_BINARY_PACKED"}}
        for schema, batches in itertools.groupby(
            itertools.chain([first], scanned), lambda batch: batch.schema
        ):
            parts.append(self._temporary_file())
            with pq.ParquetWriter(
                parts[-1], schema, compression="none", write_statistics=False, **layout
            ) as writer:
                written = self.thread.submit(writer.write_table, next(batches), ROWS_PER_GROUP)
                try:
                    for batch in batches:  # noqa: B031 - each is read while the one before is written
                        written.result()
                        written = self.thread.submit(writer.write_table, batch, ROWS_PER_GROUP)
                finally:
                    written.result()
        self.notes += opened.notes
        return parts

    def _temporary_file(self) -> Path:
        if os.name != "posix":
            return self.scratch / uuid.uuid4().hex
        # A file without a name goes with the process, even if the sweeper is killed too.
        nameless = self.enter_context(tempfile.TemporaryFile(dir=self.scratch))  # noqa: SIM115
        return Path(f"/dev/fd/{nameless.fileno()}")


def _repeated_values(cursor: duckdb.DuckDBPyConnection, query: str) -> np.ndarray:
    """Sorting 8 bytes a row is several times as fast as grouping whole rows, and leaves few to compare."""
    found, filled = np.empty(cursor.sql(query).shape[0], np.uint64), 0
    for batch in pa.RecordBatchReader.from_stream(cursor.sql(query)):
        found[filled : filled + len(batch)] = batch[0].to_numpy()
        filled += len(batch)
    found.sort()
    return np.unique(found[1:][found[1:] == found[:-1]])


def _readable_in_place(source: TableSource) -> list[Path]:
    """The Parquet files behind a source, unless DuckDB would move their local times to UTC."""
    if not isinstance(source, str | Path) or Path(source).suffix.lower() not in PARQUET_SUFFIXES:
        return []
    parts = parquet_parts(Path(source))
    return [] if any(map(_has_zone, pq.read_schema(parts[0]).types)) else parts


def _has_zone(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) and kind.tz not in (None, "UTC")


def _for_duckdb(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Drop time zones, and type a column of dates for as long as it is all ISO, so that no query need parse it."""
    spelt_otherwise = set()
    for batch in batches:
        columns = dict(zip(batch.column_names, batch.columns, strict=True))
        for name, cells in columns.items():
            if _has_zone(cells.type):
                columns[name] = pc.local_timestamp(cells)
            elif name.endswith("date") and cells.type == pa.string() and name not in spelt_otherwise:
                with suppress(pa.ArrowInvalid):
                    days = cells.cast(pa.date32())
                    if all(
                        year is None or year in YEARS for year in pc.min_max(pc.year(days)).as_py().values()
                    ):
                        columns[name] = days
                        continue
                spelt_otherwise.add(name)
        yield pa.table(columns)


def _quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace(mark, mark * 2) + mark
