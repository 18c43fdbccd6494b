"""Numbers and words as a reader should see them."""

import math

from longcast._core.errors import counted as counted

UNKNOWN = "–"
SIMULATED = "These data are simulated. They describe no real people or place."


def capitalised(text: str) -> str:
    """Raise the first letter only: `str.capitalize` would lower "COVID"."""
    return text[:1].upper() + text[1:]


def whole(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) else UNKNOWN


def fixed(value: float, decimals: int = 2) -> str:
    return f"{value:,.{decimals}f}".replace("-", "−") if math.isfinite(value) else UNKNOWN


def percent(share: float, decimals: int | None = None) -> str:
    """Show 0.22 as '22%'. Small shares keep two significant digits."""
    if not math.isfinite(share):
        return UNKNOWN
    if decimals is None:
        decimals = 0 if share == 0 else min(4, max(0, 1 - math.floor(math.log10(abs(100 * share)))))
    return f"{fixed(100 * share, decimals)}%"


def rounded(value: float, interval_width: float) -> str:
    """Round `value` to the digits that its interval supports, and never fewer than two."""
    if not math.isfinite(value):
        return UNKNOWN
    place = math.floor(math.log10(max(1.0, min(interval_width, abs(value)) / 10)))
    return whole(round(value, -place))


def rounded_range(lower: float, upper: float, width: float | None = None) -> str:
    width = upper - lower if width is None else width
    return f"{rounded(lower, width)} to {rounded(upper, width)}"
