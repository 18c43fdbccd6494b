"""Per-person risks, as the forecast takes them."""

from dataclasses import dataclass, field
from datetime import date

import pandas as pd

from longcast._core.errors import InputError
from longcast._core.options import ParseOptions
from longcast._core.schemas import RISK
from longcast._core.tables import TableReader, TableSource, is_simulated

INFECTION = ["person_id", "infection_date"]


@dataclass(frozen=True)
class Risk:
    rows: pd.DataFrame = field(repr=False)  # person-level: only aggregates may leave

    @property
    def simulated(self) -> bool:
        """Whether the people, or those that the model learned from, were simulated."""
        return is_simulated(self.rows)

    def known_on(self, as_of: date | None) -> pd.DataFrame:
        """Return the latest row of each infection that was available by then (today by default)."""
        rows = self.rows[self.rows["available_date"] <= pd.Timestamp(as_of or date.today())]
        return rows.drop_duplicates(INFECTION, keep="last")


def read_risk(source: TableSource, parsing: ParseOptions | None = None) -> Risk:
    """Read and check a table of risks."""
    table = TableReader(source, RISK, parsing)
    rows = table.read()
    rules = {
        "risk must be a probability from 0 to 1, not a percentage": ~rows["risk"].between(0, 1),
        "available_date is before infection_date": rows["available_date"] < rows["infection_date"],
        "it repeats an earlier row's person, infection and available_date": rows.duplicated(
            [*INFECTION, "available_date", *(["stage"] if "stage" in rows else [])]
        ),
    }
    for rule, broken in rules.items():
        if broken.any():
            raise InputError(f"{table.name}, row {broken.idxmax()}: {rule}. Correct or remove the row.")
    return Risk(rows.sort_values([*INFECTION, "available_date", *(["stage"] if "stage" in rows else [])]))
