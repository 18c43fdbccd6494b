"""The one reader: CSV, TSV, Excel, Parquet or a DataFrame in, checked and typed columns out."""

from longcast._core.tables.cells import ROW
from longcast._core.tables.reader import Rejects, Table, find_table, read_table
from longcast._core.tables.schema import Column, Schema
from longcast._core.tables.sources import TableSource

__all__ = ["ROW", "Column", "Rejects", "Schema", "Table", "TableSource", "find_table", "read_table"]
