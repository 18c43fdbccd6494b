"""The one reader: CSV, TSV, Excel, Parquet or a DataFrame in, checked and typed columns out."""

from longcast._core.tables.cells import ROW
from longcast._core.tables.convert import Rejects
from longcast._core.tables.frames import is_simulated, without_categories
from longcast._core.tables.reader import TableReader, find_table, read_table
from longcast._core.tables.schema import SIMULATED, Column, Schema, matching_columns
from longcast._core.tables.sources import TableSource, expand_wildcards

__all__ = [
    "ROW",
    "SIMULATED",
    "Column",
    "Rejects",
    "Schema",
    "TableReader",
    "TableSource",
    "expand_wildcards",
    "find_table",
    "is_simulated",
    "matching_columns",
    "read_table",
    "without_categories",
]
