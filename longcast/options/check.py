"""The options of `check`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from longcast._core.options import MAIN, CountsOptions, Option
from longcast.options.common import DateInput, Options, TableInput


@dataclass(frozen=True, kw_only=True)
class CheckOptions(CountsOptions, Options):
    """Say how counts tables are read, and what is surprising in them."""

    needs_out = False

    counts: Annotated[
        TableInput | Sequence[TableInput], Option("Counts tables: CSV, TSV, Excel or Parquet.", "FILE")
    ] = field(default=(), kw_only=False)
    as_of: Annotated[
        DateInput | None, Option("Use only what was known on this day.", "DATE", heading=MAIN)
    ] = None
