"""Find the locations that only add up others, as a nation and its regions do among clinics."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.names import names_a_total

SUBTOTAL = r" (sub-?)?total$"  # as a pivot table names them
FEWEST_ROWS, FEWEST_FOR_SUBTOTALS = 4, 8
MOST_LEVELS = 4  # of sums, above the locations themselves
LOCATIONS_PER_ROW = 5  # past this, too many mixes of locations match any other
MOST_SEARCHED, MOST_MISSES = 300, 20  # locations or rows; and locations that prove to be no sum
SMALLEST_SUM = 50  # fewer counts can match by coincidence
LARGEST_EXCESS = 1.3


def total_locations(counts: pd.DataFrame, source: str) -> list[str]:
    """`counts` has a column for each location, under its key, and zeros for what is unknown."""
    named = [key for key in counts if names_a_total(key) or re.search(SUBTOTAL, key)]
    named = named[::-1][: counts.shape[1] - 1]
    rest = counts.drop(columns=named)
    rest = rest[rest.sum().sort_values(ascending=False, kind="stable").index]
    if any(_matches(counts[key].to_numpy(), rest.to_numpy().sum(axis=1)) for key in named):
        return named
    whole_levels = _whole_levels(rest.to_numpy())
    found = [*rest.columns[:whole_levels], *_subtotals(rest.iloc[:, whole_levels:])]
    totals = [*named, *found]
    # A lone subtotal may cover only some locations, but these cover all.
    for key in (key for key in named if re.match(r"all$|grand |overall", key)):
        rows = counts[counts[key] > 0]
        if rows.drop(columns=totals).to_numpy().sum() > LARGEST_EXCESS * rows[key].sum():
            raise InputError(
                f"{source}: the locations add up to far more than '{key}', so some must be sums of others, "
                f"which would count twice. The largest are {listing(rest.columns[:4])}. Remove the sums, or "
                f"pick the locations with {option('only')}."
            )
    return totals


def _chance(counts: np.ndarray) -> float:
    """How far apart chance alone would leave two series of this size."""
    return float(np.sqrt(counts).sum())


def _matches(total: np.ndarray, summed: np.ndarray, closeness: int = 4) -> bool:
    return np.abs(total - summed).sum() < _chance(total) / closeness


def _vary_apart(parts: np.ndarray) -> bool:
    """Scaled copies of one curve add up to each other by coincidence."""
    total, first = parts.sum(axis=1), parts[:, 0]
    return first.sum() == total.sum() or not _matches(first, total * first.sum() / total.sum())


def _whole_levels(counts: np.ndarray) -> int:
    """How many of the largest columns form levels that each add up to all the smaller ones."""
    if counts.shape[1] < 3 or len(counts) < FEWEST_ROWS or counts.sum() < 2 * SMALLEST_SUM:
        return 0
    running = counts.cumsum(axis=1)
    for levels in range(1, MOST_LEVELS + 1):
        whole = running[:, -1] / (levels + 1)
        count = int(np.abs(running.sum(axis=0) - whole.sum()).argmin()) + 1
        is_plain = count == levels == 1
        is_telling = len(counts) >= FEWEST_FOR_SUBTOTALS and counts.shape[1] > 2 * count
        if (
            (is_plain or is_telling)
            and _matches(whole, running[:, count - 1])
            and _vary_apart(counts[:, count:])
        ):
            return count + (0 if levels == 1 else _whole_levels(counts[:, count:]))
    return 0


def _subtotals(counts: pd.DataFrame) -> list[str]:
    """Columns that are the sum of some smaller ones. A copy of one counts only beside a true sum."""
    searched = counts.iloc[:: -(-len(counts) // MOST_SEARCHED)]
    found = dict(_sums(searched.loc[:, searched.any()]))
    return list(found) if max(found.values(), default=0) > 1 else []


def _sums(counts: pd.DataFrame) -> Iterator[tuple[str, int]]:
    """Each with the number of its parts."""
    values, (rows, columns) = counts.to_numpy(), counts.shape
    if rows < FEWEST_FOR_SUBTOTALS or not 3 <= columns <= min(LOCATIONS_PER_ROW * rows, MOST_SEARCHED):
        return
    # Independent columns hold no sum, and seeing that spares a slow import.
    if columns < rows and np.linalg.svd(values / np.sqrt(values.sum(axis=0)), compute_uv=False)[-1] > 0.2:
        return
    from scipy.optimize import nnls

    # The more mixes there are to try, the closer one must come.
    misses, closeness = 0, 4 if 2 * columns < rows else 16
    for at in np.flatnonzero(values.sum(axis=0)[:-1] >= SMALLEST_SUM):
        smaller = values[:, at + 1 :]
        weights, _ = nnls(smaller, values[:, at], maxiter=100 * columns)
        parts = smaller[:, weights > 0.5]
        if parts.size and _matches(values[:, at], parts.sum(axis=1), closeness):
            if _vary_apart(parts):
                yield counts.columns[at], parts.shape[1]
        elif (misses := misses + 1) > MOST_MISSES:
            return
