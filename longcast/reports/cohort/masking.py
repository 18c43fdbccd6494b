"""Keep counts of 1 to 10 out of a report, along with whatever would give them back."""

import numpy as np
from numpy.typing import ArrayLike

from longcast.reports.formatting import whole

SMALL = 10
MASKED = "masked"


def is_small(count: float) -> bool:
    return 0 < count <= SMALL


def shown(count: float) -> str:
    """A count that is no part of a published total."""
    return MASKED if is_small(count) else whole(count)


def hidden_parts(parts: ArrayLike) -> np.ndarray:
    """Which parts of a published total to hide.

    After the small ones, the next smallest are hidden until any hidden part could be large.
    """
    counts = np.nan_to_num(np.asarray(parts, float))
    hidden = (counts > 0) & (counts <= SMALL)
    # Zeros go last: hiding one protects nothing once a reader guesses it.
    for position in np.lexsort((counts, counts == 0)):
        if not hidden.any() or (hidden.sum() > 1 and counts[hidden].sum() >= hidden.sum() + SMALL):
            break
        hidden[position] = True
    return hidden


def for_chart(*stretches: ArrayLike) -> np.ndarray:
    """A series whose stretches have published totals. Exact counts could be read from an SVG's points."""
    hidden = np.concatenate([hidden_parts(stretch) for stretch in stretches])
    return np.where(hidden, np.nan, 5 * np.round(np.concatenate(stretches) / 5))
