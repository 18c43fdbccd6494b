"""What the cohort builder needs from any place that holds records."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np
from ibis import BaseBackend, Table
from ibis.expr.types import BooleanValue

from longcast._core.errors import InputError, listing, suggestion
from longcast._core.tables import Rejects
from longcast._core.tables.schema import header_key, plain_name

FINGERPRINT = "_fingerprint"  # a hash of the row, where the engine has a cheap one


@dataclass(frozen=True)
class RawTable:
    """Unchecked cells under our column names, with `ROW` and `FINGERPRINT` where the store has them."""

    name: str  # as a message should give it
    rows: Table
    ragged: Rejects = field(default_factory=Rejects)  # lines of a text file that never became rows

    def where(self, condition: BooleanValue) -> "RawTable":
        return replace(self, rows=self.rows.filter(condition))


class RecordStore(ExitStack, ABC):
    """A place that holds records. Closing it drops whatever it kept."""

    def __init__(self, backend: BaseBackend, name: str) -> None:
        super().__init__()
        self.backend = backend
        self.name = name
        self.notes: list[str] = []

    @abstractmethod
    def has(self, table: str) -> bool: ...

    @abstractmethod
    def open(
        self, table: str, required: Sequence[str], optional: Sequence[str] = (), others: bool = False
    ) -> RawTable:
        """Open a table. With `others`, the remaining columns come too, under their plain names."""

    def keep(self, rows: Table) -> Table:
        """Compute these rows once, into a temporary table beside the records."""
        kept = rows.cache()
        self.callback(kept.release)
        return kept

    def in_schema(self, schema: str) -> "RecordStore":
        """Return the tables of another schema."""
        raise InputError(
            f"A schema is part of a database, and these records are files. Leave out '{schema}'."
        )

    def shared_fingerprints(self, raw: RawTable) -> Future[np.ndarray] | None:
        """Start looking for those that several rows have. None if any row might be a repeat."""
        return None

    def no_rows(self, schema: Mapping[str, str]) -> Table:
        """Return an empty table in this store's engine."""
        nulls = ", ".join(f"NULL AS {name}" for name in schema)
        return self.backend.sql(f"SELECT {nulls} WHERE 1 = 0", schema=dict.fromkeys(schema, "null")).cast(
            schema
        )


def locate(
    headers: Sequence[str], required: Sequence[str], optional: Sequence[str], others: bool, name: str
) -> dict[str, str]:
    """Return each of our column names, with the header that it has in this table."""
    wanted = {header_key(column): column for column in (*required, *optional)}
    located: dict[str, str] = {}
    for header in filter(None, headers):
        column = wanted.get(header_key(header), plain_name(header).lstrip("_") if others else None)
        if column in located:
            raise InputError(f"{name} has two columns named '{column}'. Rename or remove one.")
        if column:
            located[column] = header
    if missing := next((column for column in required if column not in located), None):
        raise InputError(
            f"{name} has no column '{missing}'; it has {listing(headers, 12)}."
            f"{suggestion(missing, headers)} Add or rename the column."
        )
    return located
