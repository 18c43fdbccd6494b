"""Where records are kept: files and DataFrames on embedded DuckDB, or a database."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from ibis import BaseBackend

from longcast._cohort.stores.base import FINGERPRINT, RawTable, RecordStore
from longcast._cohort.stores.databases import DatabaseStore, connect, is_address, without_password
from longcast._cohort.stores.files import file_store
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.tables import TableSource

__all__ = ["FINGERPRINT", "RawTable", "RecordStore", "RecordsSource", "open_store", "without_password"]

RecordsSource: TypeAlias = str | os.PathLike[str] | Mapping[str, TableSource] | BaseBackend


@contextmanager
def open_store(records: RecordsSource, schema: str | None = None) -> Iterator[RecordStore]:
    if isinstance(records, BaseBackend):
        with DatabaseStore(records, "the database", schema) as store:
            yield store
    elif isinstance(records, str | os.PathLike) and is_address(os.fspath(records)):
        with connect(os.fspath(records), schema) as store:
            yield store
    elif schema:
        raise InputError(
            f"{option('schema')} names a schema in a database, and these records are files. Leave it out."
        )
    elif isinstance(records, str | os.PathLike | Mapping):
        with file_store(records if isinstance(records, Mapping) else Path(records)) as store:
            yield store
    else:
        raise InputError(
            "The records must be a folder, a database URL, an Ibis connection or a mapping of table names "
            f"to DataFrames, not {type(records).__name__}."
        )
