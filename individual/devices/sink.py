"""Gather people's rows into Arrow tables of a bounded size."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from longcast._core import schemas
from longcast._core.tables.reader import TYPES

BATCH_ROWS = 1 << 18

TABLES = {
    schema.name: pa.schema({column.name: TYPES[column.kind] for column in schema.columns})
    for schema in (schemas.HEART_RATE, schemas.STEPS, schemas.DAILY)
}


class Sink:
    """Takes one person's rows at a time, and hands `write` about `BATCH_ROWS` at a time."""

    def __init__(self, schema: pa.Schema, write: Callable[[pa.Table], object]) -> None:
        self.schema, self.write = schema, write
        self.people: list[str] = []
        self.parts: list[list[np.ndarray]] = []
        self.rows = 0

    def add(self, person: str, seconds: np.ndarray, *values: np.ndarray) -> None:
        for start in range(0, len(seconds), BATCH_ROWS):
            self.people.append(person)
            self.parts.append([column[start : start + BATCH_ROWS] for column in (seconds, *values)])
            self.rows += len(self.parts[-1][0])
            if self.rows >= BATCH_ROWS:
                self.flush()

    def flush(self) -> None:
        if not self.parts:
            return
        owners = np.repeat(np.arange(len(self.people)), [len(part[0]) for part in self.parts])
        seconds, *values = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        columns = [
            pa.array(self.people, pa.string()).take(owners),
            pa.array(seconds.astype("datetime64[s]")).cast(self.schema.types[1]),
            *(pa.array(column, from_pandas=True) for column in values),
        ]
        self.write(pa.table(columns, schema=self.schema))
        self.people, self.parts, self.rows = [], [], 0
