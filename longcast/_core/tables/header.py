"""Tell a table's header from the titles above it."""

import re
from collections.abc import Sequence

from longcast._core.errors import InputError
from longcast._core.names import month_number
from longcast._core.tables.schema import header_key

HEADER_WITHIN_ROWS = 60
MAX_COLUMNS = 5_000
MIN_DATES_ACROSS = 3

Rows = Sequence[Sequence[str]]

_WORD, _FIGURE = re.compile(r"\W*[^\W\d]"), re.compile(r"\s*\d")
_NUMBER = re.compile(r"\s*-?\d[\d,.]*\s*$")
_DATE = re.compile(r"\s*(\d{4}[-/ ]|\d\d?[-/]\w|\d\d?\.\d\d?\.\d|\d\d? [A-Za-z]|20\d\d(0[1-9]|1[0-2]))")
_YEAR = re.compile(r"(?i)\b(20\d\d|FY ?\d\d)")


def header_rank(row: Sequence[str], keys: set[str]) -> tuple[int, int]:
    """Return how many of the expected names a row holds, and how many words or dates across the top."""
    cells = row[: MAX_COLUMNS + 1]
    words, days = list(filter(_WORD.match, cells)), list(filter(_DATE.match, cells))
    if len(days) >= MIN_DATES_ACROSS and 2 * len(days) > sum(map(bool, cells)):
        words += days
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
    # A row of data may name an expected series. Its header is then the fuller row above the figures.
    above = position
    while above and (any(map(_is_number, rows[above])) or not any(rows[above])):
        above -= 1
    if ranks[above][1] > ranks[position][1] and ranks[above][1] >= sum(map(bool, rows[position])) - 1:
        position = above
    if len(rows[position]) > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS:,} columns, the limit. Keep the ones you need.")
    return position


def headers_at(rows: Rows, position: int) -> list[str]:
    """Return the column names. Months across the top take their years from the row above, if it has them."""
    headers = [cell.strip() for cell in rows[position]]
    months = [cell[:1].isalpha() and month_number(cell) is not None for cell in headers]
    if not position or sum(months) < MIN_DATES_ACROSS:
        return headers
    year, above = "", rows[position - 1]
    for i, cell in enumerate(headers):
        over = above[i].strip() if i < len(above) else ""
        if months[i] and _YEAR.match(over):
            year = over
        headers[i] = f"{year} {cell}".strip() if months[i] else cell or over
    return headers


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.match(cell)) and not _DATE.match(cell)


def _keys(row: Sequence[str]) -> list[str]:
    return [header_key(cell) for cell in row if cell]
