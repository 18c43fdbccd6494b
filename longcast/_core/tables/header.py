"""Tell a table's header from the titles above it."""

import re
from collections.abc import Sequence

from longcast._core.errors import InputError
from longcast._core.tables.schema import header_key

HEADER_WITHIN_ROWS = 60
MAX_COLUMNS = 5_000

Rows = Sequence[Sequence[str]]

_WORD, _FIGURE = re.compile(r"\W*[^\W\d]"), re.compile(r"\s*\d")


def header_rank(row: Sequence[str], keys: set[str]) -> tuple[int, int]:
    """Return how many of the expected names a row holds, and how many words."""
    words = list(filter(_WORD.match, row[: MAX_COLUMNS + 1]))
    # A title may be a lone expected word, such as "Date".
    return (len({header_key(word) for word in words} & keys) if len(words) > 1 else 0, len(words))


def header_position(rows: Rows, keys: set[str], name: str) -> int:
    ranks = [header_rank(row, keys) for row in rows[:HEADER_WITHIN_ROWS]]
    if not ranks or max(ranks) == (0, 0):
        raise InputError(f"{name} has no header. Put the column names in a row above the data.")
    expected = max(ranks)[0]
    position, *later = (
        [at for at, rank in enumerate(ranks) if rank[0] == expected]
        if expected
        else [ranks.index(max(ranks))]
    )
    for rival in later:
        # "Location, North" may hold as many expected names as the header does, but it has no data below it.
        figures = sum(any(map(_FIGURE.match, row)) for row in rows[position + 1 : rival])
        if not figures and _keys(rows[rival]) != _keys(rows[position]):
            position = rival
    if len(rows[position]) > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS:,} columns, the limit. Keep the ones you need.")
    return position


def _keys(row: Sequence[str]) -> list[str]:
    return [header_key(cell) for cell in row if cell]
