"""Whether a count's absent rows and blank cells are zeros, as a grouped query leaves them, or unknown."""

from dataclasses import replace

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts.layout import Layout
from longcast._core.counts.reading import Reading, SeriesRows, row_keys
from longcast._core.counts.steps import Stepped
from longcast._core.names import names_a_running_total

MIN_ONES = 5  # a table with this many counts of 1 should have zeros too
MAX_EXPECTED = 10  # a stretch in which more were expected was not empty
MAX_BESIDE_ZERO = 50  # nor was a week or a month between larger counts, whatever else is
MAX_CLOSED_DAYS = 4


def blanks_are_zeros(layout: Layout, part: SeriesRows, reading: Reading) -> bool:
    """Return whether a running total beside the count stands still at its blanks, as in the WHO's tables."""
    rows = part.rows
    if reading.kinds[part.series] != "count" or rows["value"].notna().all():
        return False
    headers = list(filter(names_a_running_total, layout.spare_figures))
    if not headers:
        return False
    rows = rows.iloc[row_keys(rows).argsort()]
    layout.load_labels(headers)
    for header in headers:
        totals = pd.to_numeric(layout.labels(header), "coerce").reindex(rows.index)
        rises = totals.groupby(rows["place"].to_numpy()).diff()
        if rises.any() and (rises == rows["value"].fillna(0))[rises.notna()].mean() > 0.99:
            return True
    return False


def _lacks_zeros(values: np.ndarray) -> bool:
    ones = (values == 1).sum()
    return bool(ones >= MIN_ONES and 10 * (values == 0).sum() < ones)


def with_zero_parts(rows: pd.DataFrame, groups: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Fill the blanks of small `groups` that stand for zero, which would otherwise make their sum unknown."""
    values, choice = rows["value"], reading.options.absent
    if choice == "unknown" or values.notna().all() or not (choice or _lacks_zeros(values.to_numpy())):
        return rows
    usual = values.groupby([rows["place"].to_numpy(), *groups.to_numpy().T]).transform("median").fillna(0)
    has_others = values.groupby(row_keys(rows).to_numpy()).transform("count") > 0
    is_zero = values.isna() & has_others & (usual <= (MAX_BESIDE_ZERO if choice else MAX_EXPECTED))
    return rows.assign(value=np.where(is_zero, 0, values))


def with_zeros(piece: Stepped, reading: Reading) -> Stepped:
    """Add a row of zero for each gap that the options or the table's own evidence show to be one."""
    choice = reading.options.absent or ("zero" if piece.series in reading.written_without_zeros else None)
    values = piece.rows["value"].to_numpy()
    if choice == "unknown" or (
        np.isfinite(values).sum() == len(piece.places) * len(piece.steps)
        and piece.rows["release"].isna().all()
    ):
        return piece
    grid = piece.grid()
    known = np.isfinite(grid)
    index = np.arange(grid.shape[1])
    before = np.maximum.accumulate(np.where(known, index, -1), axis=1)
    after = np.minimum.accumulate(np.where(known, index, len(index))[:, ::-1], axis=1)[:, ::-1]
    is_inside, length = (before >= 0) & (after < len(index)) & ~known, after - before - 1
    dated = np.flatnonzero(known.any(axis=0))
    if not len(dated):
        return piece
    is_edge = ~known & ~is_inside & (index >= dated[0]) & (index <= dated[-1])

    padded = np.pad(grid, [(0, 0), (0, 1)], constant_values=np.nan)
    beside = np.fmin(*(np.take_along_axis(padded, side, axis=1) for side in (before, after)))
    pace = np.nansum(grid, axis=1, keepdims=True) / np.maximum(
        (known | is_inside).sum(axis=1, keepdims=True), 1
    )
    # A date that no place has is a gap in the table, unless all of them together are small.
    is_plausible = known.any(axis=0) | (
        np.where(is_inside, np.fmin(beside, pace), 0).sum(axis=0) <= MAX_EXPECTED
    )
    lacks_zeros = _lacks_zeros(grid)
    inside = is_inside & (beside <= MAX_EXPECTED) & is_plausible & lacks_zeros
    if piece.steps.freqstr == "D" and 10 * (grid == 0).sum() < is_inside.sum():
        inside |= is_inside & (length <= MAX_CLOSED_DAYS) & _closes_weekly(known, is_inside)
    if choice == "zero":
        inside = is_inside & ((beside <= MAX_BESIDE_ZERO) | (piece.steps.freqstr == "D"))
    edges = is_edge & (np.fmin(beside, pace) * length <= MAX_EXPECTED) & (lacks_zeros or choice == "zero")
    place, step = np.nonzero(inside | edges)
    if is_inside.any() or len(place):
        reading.gaps_are_zeros.append(bool(len(place) and (inside == is_inside).all()))
    if not len(place):
        return piece
    if reading.options.absent is None:
        reading.notices.note(f"{piece.series} is written without its zeros, so its gaps count as zero.")

    release = np.full(len(step), np.datetime64("NaT", "ns"))
    if len(releases := np.unique(piece.rows["release"].dropna())):
        due = np.searchsorted(releases, calendar.last_days(piece.steps)[step])
        release = releases[np.minimum(due, len(releases) - 1)]
    added = pd.DataFrame(
        {
            "place": piece.places[place],
            "date": calendar.first_days(piece.steps)[step].astype("datetime64[ns]"),
            "release": release,
            "value": 0.0,
            "half_width": 0.0,
            "step": step,
        }
    )
    rows = piece.rows[
        ~(inside | edges)[np.searchsorted(piece.places, piece.rows["place"]), piece.rows["step"]]
    ]
    return replace(piece, rows=pd.concat([rows, added]))


def _closes_weekly(known: np.ndarray, is_gap: np.ndarray) -> np.ndarray:
    """Return which places lack the same day of nearly every week, as a clinic does that is closed on Sundays."""
    gaps, days = (
        np.stack([cells[:, day::7].sum(axis=1) for day in range(7)]) for cells in (is_gap, known | is_gap)
    )
    return np.asarray(((gaps >= 0.9 * days) & (days >= 4)).any(axis=0)[:, None])
