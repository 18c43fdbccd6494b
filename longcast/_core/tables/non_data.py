"""The rows that people put among their data: empty ones, totals, footnotes and the header again.

A row that could be data is kept, so that it is either read or refused by name.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.names import TOTAL
from longcast._core.tables.cells import decoded, matches
from longcast._core.tables.schema import Column

_DATES = ("date", "time", "utc_time")
_ABOUT_A_TOTAL = rf"{TOTAL}|\b(sub)?totals?\b"
_FIGURE = r"^([-+<]?\d[\d\pZ,'’]*(\.\d+)?([eE][-+]?\d+)?%?|\d{1,3}(\.\d{3})+(,\d+)?|[-–—]?)$"
_UNSPLIT = r"^\d+[-/.]\d|[,;\t|]\d[^,;\t|\s]*[,;\t|]\S"  # a row of data that was saved as one cell
_COMMENT = r"(?i)^(# |(sources?|(foot)?notes?): )"
_FOOTNOTE = r"(?i)^([*#†‡©¹²³]|```|[(\[]\w\w?[)\]]\s|\pL[^:]*:(\s|$)|(\S+\s+){8}|(\S+\s+){2,}\S+[.!]$)"
_PROSE = r"^([(\[]|(\S*\pL\S*\s+){2}|(\S+\s+){4}|(?i:(foot)?notes?|sources?)$)"


def _where(cells: pa.Array, test: Callable[[pa.Array], pa.Array]) -> np.ndarray:
    passing = test(cells.dictionary).to_numpy(zero_copy_only=False)
    return passing[cells.indices.to_numpy()] if passing.any() else np.zeros(len(cells), bool)


def _match(cells: pa.Array, rows: np.ndarray, pattern: str) -> np.ndarray:
    """A pattern costs as much as parsing the row, so cheaper tests choose the `rows` to try it on."""
    found = rows.copy()
    if rows.any():
        found[rows] = _where(
            decoded(cells.filter(rows)).dictionary_encode(), partial(matches, pattern=pattern)
        )
    return found


def _is_empty(texts: pa.Array) -> pa.Array:
    return pc.equal(pc.binary_length(texts), 0)


def _names_a_total(texts: pa.Array) -> pa.Array:
    endings = pc.binary_slice(texts.cast(pa.binary()), -1)
    worded = pc.or_(pc.greater(endings, b"9"), pc.equal(endings, b")"))
    return pc.replace_with_mask(worded, worded, matches(texts.filter(worded), _ABOUT_A_TOTAL))


class NonDataRows:
    def __init__(self, columns: Mapping[int, Column], headers: Sequence[str]) -> None:
        self.columns = list(columns.values())
        self.headers = [headers[at] for at in columns]
        self.after_a_gap = False

    def find(self, cells: Sequence[pa.Array]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Return the rows to drop, and by kind those of them that deserve a note."""
        blank = np.array([_where(column, _is_empty) for column in cells])
        dropped = np.logical_and.reduce(blank)
        if len(cells) < 2 or not len(dropped):
            return dropped, {}
        repeats = [
            _where(column, partial(pc.equal, header))
            for column, header in zip(cells, self.headers, strict=True)
        ]
        kinds = {"a total": self._totals(cells, blank), "the header again": np.all(repeats, axis=0)}
        kinds["a footnote"] = self._footnotes(cells, blank, dropped | kinds["a total"]) & ~kinds["a total"]
        kinds = {kind: rows for kind, rows in kinds.items() if rows.any()}
        dropped = np.any([dropped, *kinds.values()], axis=0)
        self.after_a_gap = dropped[-1]
        return dropped, kinds

    def _totals(self, cells: Sequence[pa.Array], blank: np.ndarray) -> np.ndarray:
        """'Total' with a date or a name beside it is a place, a model or a person, for the caller to judge."""
        labels = np.array([_where(column, _names_a_total) for column in cells])
        labelled = np.logical_or.reduce(labels)
        dates = [i for i, column in enumerate(self.columns) if column.kind in _DATES]
        if dates:  # a row with all its dates is data, and ruling those out spares the patterns
            labelled &= (labels[dates] | blank[dates]).any(axis=0)
            labels &= labelled
        if not labelled.any():
            return labelled
        misfit, named, only_figures = np.zeros_like(labelled), np.zeros_like(labelled), labelled.copy()
        for column, texts, label, empty in zip(self.columns, cells, labels, blank, strict=True):
            exact = _match(texts, label, TOTAL)
            named |= exact
            if column.kind in _DATES:
                misfit |= label | (empty & labelled & (not column.optional and not column.blanks))
                only_figures &= empty
            else:
                only_figures &= exact | _match(texts, labelled, _FIGURE)
        return misfit | (named & only_figures)

    def _footnotes(self, cells: Sequence[pa.Array], blank: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """A few words alone in a column of names may be a name with blanks beside it, unless a gap sets them off."""
        found = _match(cells[0], _where(cells[0], partial(pc.match_substring, pattern=" ")), _COMMENT)
        alone = blank.sum(axis=0, dtype=np.int16) == len(cells) - 1
        alone &= ~_match(cells[0], alone, _UNSPLIT)
        if not alone.any():
            return found
        prose = np.zeros_like(alone)
        for column, texts, empty in zip(self.columns, cells, blank, strict=True):
            found |= _match(texts, alone & ~empty, _FOOTNOTE)
            if column.kind in ("text", "raw"):
                prose |= _match(texts, alone & ~empty, _PROSE)
            else:
                found |= _match(texts, alone & ~empty, _PROSE)
        is_gap = np.append(self.after_a_gap, gaps | found)
        last_other = np.maximum.accumulate(np.where(prose & ~found, 0, np.arange(1, len(prose) + 1)))
        return found | (prose & is_gap[last_other])
