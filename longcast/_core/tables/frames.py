"""Small questions and changes for tables that have been read."""

import pandas as pd

from longcast._core.tables.schema import SIMULATED


def is_simulated(rows: pd.DataFrame) -> bool:
    """Return whether any row is marked as simulated. The mark must have been read as `SIMULATED`."""
    return SIMULATED.name in rows and bool(rows[SIMULATED.name].any())


def without_categories(table: pd.DataFrame) -> pd.DataFrame:
    """Turn categorical columns into plain ones, which merge and group as users expect."""
    return table.astype(dict.fromkeys(table.select_dtypes("category"), object))
