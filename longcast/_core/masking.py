"""Keep counts of 1 to 10 people out of what is shared, along with whatever would give them back."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

SMALL = 10
MASKED = "masked"
FROM_RECORDS = "from_records"  # a column that marks counts of people in health records wherever they travel


def is_from_records(columns: Iterable[object]) -> bool:
    """Return whether a table came from `cohort`. Its first release wrote no mark, but series of its own."""
    return not {FROM_RECORDS, "first_u099_unlinked", "short_lookback_infections"}.isdisjoint(columns)


def is_small(counts: ArrayLike) -> np.ndarray:
    return np.greater(counts, 0) & np.less_equal(counts, SMALL)


def shown(count: float) -> str:
    """Spell a count that is no part of a published total."""
    return MASKED if is_small(count) else f"{count:,.0f}"


def hidden_parts(parts: ArrayLike, already: ArrayLike = False) -> np.ndarray:
    """Return which parts of a published total to hide, beside those that are `already` hidden.

    After the small ones, the next smallest are hidden until any hidden part could be large.
    """
    counts = np.asarray(parts, float)
    known = np.flatnonzero(~np.isnan(counts))
    hidden = is_small(counts) | np.asarray(already, bool)
    # Zeros go last: hiding one protects nothing once a reader guesses it.
    for i in known[np.lexsort((counts[known], counts[known] == 0))]:
        if not hidden.any() or (hidden.sum() > 1 and counts[hidden].sum() >= hidden.sum() + SMALL):
            break
        hidden[i] = True
    return np.asarray(hidden)


def hidden_cells(table: ArrayLike) -> np.ndarray:
    """Return which cells to hide in a table whose rows and columns both have published totals."""
    counts = np.asarray(table, float)
    hidden, before = is_small(counts), 0
    while hidden.sum() > before:
        before = hidden.sum()
        for lines, masks in ((counts, hidden), (counts.T, hidden.T)):
            # A line of one cell is its own total, which the caller masks as a count.
            for i in np.flatnonzero(masks.any(axis=1)) if lines.shape[1] > 1 else ():
                masks[i] = hidden_parts(lines[i], masks[i])
    return hidden
