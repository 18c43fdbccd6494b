"""What Longcast's own quantiles forecast, from the run.json beside them."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.tables import TableSource
from longcast._core.tables.schema import header_key
from longcast.hubverse.read_forecasts import forecast_files


@dataclass(frozen=True)
class RecordedTarget:
    column: str
    period: str
    file: Path = field(repr=False)

    def __str__(self) -> str:
        return f"{self.file} says that its forecasts are of '{self.column}', by {self.period}"

    def fits(self, column: str | None, period: str | None) -> bool:
        return header_key(column or self.column) == header_key(self.column) and period in (None, self.period)


def _beside(source: TableSource) -> RecordedTarget | None:
    if not (isinstance(source, str | os.PathLike) and Path(source).name.lower().startswith("quantiles")):
        return None
    path = Path(source).with_name("run.json")
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        if record.get("command") not in ("forecast", "backtest"):
            return None
        return RecordedTarget(str(record["settings"]["target"]), str(record["settings"]["period"]), path)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} does not say what was forecast ({error!r}). Restore it, or remove it and pass {option('target')}."
        ) from error


def recorded_target(
    sources: Sequence[TableSource], column: str | None, period: str | None
) -> RecordedTarget | None:
    """The runs must agree with each other, and with the `column` and `period` that the user gave."""
    runs = list(filter(None, map(_beside, forecast_files(sources))))
    for run in runs:
        if not run.fits(runs[0].column, runs[0].period):
            raise InputError(f"{runs[0]}, but {run}. Score them apart.")
        if not run.fits(column, period):
            raise InputError(
                f"{run}. Leave out {option('target')} and {option('period')}; if {option('truth')} has those "
                "counts under another name, rename its column."
            )
    return runs[0] if runs else None
