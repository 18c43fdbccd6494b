"""Numbers and flags as people spell them."""

import math
import re
from collections.abc import Iterable

from longcast._core.options import DecimalMark

BLANK_MARKS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "-", "–", "—", ".", "..", r"\n")
FLAGS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "positive", "pos", "detected"], True),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "negative", "neg", "not detected"], False),
}
MARKED = r"\d[.,]|[.,]\d"
# 1.234 is a thousand and more in Berlin, and a little over one in Boston.
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
SUPPRESSED = r"(?i)^(?:(<=?|≤)\s*(\d+)|\*+|suppressed|\[?redacted\]?|\[c\])$"


def _pattern(group: str, mark: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{group}\s'’]\d{{2,3}})*[{group}\s'’]\d{{3}}"
    return re.compile(rf"([-+]?(?:{whole}))(?:[{mark}](\d*))?([eE][-+]?\d+)?\s*(%?)")


_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {"point": _pattern(",", "."), "comma": _pattern(".", ",")}


def parse_number(text: str, decimal: DecimalMark) -> float | None:
    match = _PATTERNS[decimal].fullmatch(text.replace("−", "-"))
    if not match or not re.search(r"\d", match[1] + (match[2] or "")):
        return None
    whole = re.sub(r"[^-\d]", "", match[1])
    number = float(f"{whole}.{match[2] or 0}{match[3] or ''}") / (100 if match[4] else 1)
    return number if math.isfinite(number) else None


def parse_flag(text: str) -> bool | None:
    """Read yes or no, also as 1 and 0 in a spreadsheet's number format, such as 1,00."""
    return FLAGS.get(re.sub(r"^([01])(?:[.,]0{1,2})?(?:e\+00)?$", r"\1", text.lower()))


def evident_decimal(texts: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark that reads more of these numbers than the other, if one does."""
    lead = sum(
        (parse_number(text, "comma") is None) - (parse_number(text, "point") is None) for text in texts
    )
    return None if lead == 0 else "point" if lead > 0 else "comma"


def suppressed_value(text: str) -> float:
    """Return the middle of the range from 1 to a stated limit. NaN for a mark that states none."""
    match = re.match(SUPPRESSED, text)
    if not match or not match[2]:
        return math.nan
    largest = int(match[2]) - (match[1] == "<")
    return (1 + largest) / 2 if largest > 0 else 0.5
